"""The search indexes and menus that site generators write. Their scripts are read as text, and never run."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from html import unescape
from itertools import chain
from typing import Any

from kbstore.core.text import storable
from kbstore.core.urls import folder_of, resolve
from kbstore.extract.terms import fold, stem
from kbstore.fetch.map_builder import MapBuilder

_BARE_KEY = re.compile(r'("(?:[^"\\]|\\.)*")|(?<=[{,])([\w$]+)(?=:)')
_TAG = re.compile(r"<[^<>]*>")
_STRING_ESCAPE = re.compile(r"\\([\\'])|\\\n")
_MENU_ENTRY = re.compile(r'(?:\{text:|\[ )"([^"\n]{0,300})",(?:url:| )"([^"\n]*)"')
_DOXYGEN_SUBPAGES = re.compile(r'\.html", "(?!modules|topics|namespace|annotated|hierarchy|functions|files|globals)\w')
_DOXYGEN_NAME = re.compile(r"^ *\['[^'\n]*',\['([^'\n]*)',(.*)", re.MULTILINE)
_DOXYGEN_PLACE = re.compile(r"\['([^'\n]*)',\d,'([^'(\n]*)")
_DOXYGEN_ROW = re.compile(r'([\d_]+)".*?<a class="el" href="([^"]+)"[^<>]*>([^<]*)')
_DOXYGEN_LISTS = r"(?:pages|modules|topics|annotated)\.html"
_JAVADOC_ROW = re.compile(r'class="col(?:-first|First)')
_JAVADOC_CLASS = re.compile(r'<a href="([^"]+)" title="[\w ]+ in ([\w.]+)">(?:<span[^<>]*>)?([^<]*)')
_RUSTDOC_ITEM = re.compile(r'<li><a href="([^"]+)">([^<]*)</a>')
# The kinds of item, in the order of their numbers in the search index. A kind marked `-` has no page of its own.
_RUSTDOC_KINDS = (
    "mod - - struct enum fn type static trait - - - - - macro primitive - constant - union - keyword".split()
)

_SCRIBBLE_ENTRY = re.compile(r'^\["([^"\n]*)",">([^"#\n]*)["#]', re.MULTILINE)
# These kinds of symbol have one name in the index and another in their pages' file names.
_GI_DOCGEN_KINDS = {"bitfield": "flags", "constant": "const", "domain": "error", "function": "func"}
_GI_DOCGEN_KINDS |= {"function_macro": "func", "interface": "iface", "record": "struct"}


def _plain(html: str) -> str:
    return unescape(_TAG.sub("", html))


def _quoted_json(text: str) -> str:
    """The text that a script passes to `JSON.parse`, with the rest of the script after it."""
    return _STRING_ESCAPE.sub(r"\1", text.partition("JSON.parse('")[2])


def _first_value(text: str, start: int = 0) -> Any:
    return json.JSONDecoder().raw_decode(text, start)[0]


def _read_search_index(text: str, builder: MapBuilder) -> None:
    (_read_mdbook if "window.search" in text[:100] else _read_sphinx)(text, builder)


def _read_sphinx(text: str, builder: MapBuilder) -> None:
    source = text[text.index("{") : text.rindex("}") + 1]
    if not source.startswith('{"'):
        # Sphinx before version 5 wrote JavaScript, with keys unquoted.
        source = _BARE_KEY.sub(lambda match: match[1] or f'"{match[2]}"', source)
    index: dict[str, Any] = json.loads(source)
    positions = []
    for name, title in zip(index["docnames"], index["titles"], strict=True):
        path = re.sub(r"(^|/)index/$", r"\1./", name + builder.page_suffix)
        positions.append(builder.add(path, _plain(title)))
    for title, places in index.get("alltitles", {}).items():
        builder.map.labels += [(at, title) for place in places if (at := positions[place[0]]) is not None]
    position_of = {number: at for number, at in enumerate(positions) if at is not None}
    by_term = builder.map.pages_by_term
    for term, documents in chain(index["terms"].items(), index["titleterms"].items()):
        numbers = [documents] if isinstance(documents, int) else documents
        known = numbers if len(position_of) == len(positions) else filter(position_of.__contains__, numbers)
        # Sphinx has stemmed its terms already. An identifier is filed under its joined form.
        key = stem(fold(term).replace("_", "")) if "_" in term else fold(term)
        by_term.setdefault(key if key.isalnum() else storable(key), []).extend(map(position_of.__getitem__, known))


def _add_sections(sections: Iterable[tuple[str, str, str]], builder: MapBuilder) -> None:
    texts: dict[int, list[str]] = defaultdict(list)
    for reference, title, body in sections:
        if (position := builder.add(reference, title)) is not None:
            texts[position] += [title, body]
    builder.index(texts)


def _read_mkdocs(text: str, builder: MapBuilder) -> None:
    _add_sections(
        ((f"../{each['location']}", each["title"], each["text"]) for each in json.loads(text)["docs"]), builder
    )


def _read_zensical(text: str, builder: MapBuilder) -> None:
    items = json.loads(text)["items"]
    _add_sections(
        ((f"./{each['location']}", _plain(each["title"]), unescape(_TAG.sub(" ", each["text"]))) for each in items),
        builder,
    )


def _read_mdbook(text: str, builder: MapBuilder) -> None:
    """Decode only two values, since most of the file is a trie of terms, which is not needed."""
    text = _quoted_json(text) if "JSON.parse('" in text[:100] else text
    addresses = _first_value(text, text.index('"doc_urls":') + len('"doc_urls":'))
    sections = _first_value(text, text.index('"documentStore":') + len('"documentStore":'))["docs"]
    _add_sections(((addresses[int(at)], each["title"], each["body"]) for at, each in sections.items()), builder)


def _read_doxygen_menu(text: str, builder: MapBuilder) -> None:
    builder.map.is_menu = True
    for label, reference in _MENU_ENTRY.findall(text):
        builder.add(reference.removeprefix("^"), label)
    builder.map.child_maps = [url for url in builder.map.urls if re.search(f"/{_DOXYGEN_LISTS}$", url)]
    # A tree leaves the subpages of a page to further scripts, while the list of pages has them all.
    if _DOXYGEN_SUBPAGES.search(text):
        builder.map.child_maps += filter(None, [resolve(builder.base, "pages.html")])


def _read_doxygen_list(text: str, builder: MapBuilder) -> None:
    """A tree of pages, topics or classes. A row's id starts with that of its parent."""
    titles: dict[str, str] = {}
    for row in text.split('<tr id="row_')[1:]:
        entry, _, summary = row.partition("</tr>")[0].partition('<td class="desc">')
        if match := _DOXYGEN_ROW.match(entry[:2000]):
            number, reference, title = match[1].rstrip("_"), match[2], unescape(match[3])
            titles[number] = title
            builder.add(reference, title, f"{_plain(summary)} {titles.get(number.rpartition('_')[0], '')}".strip())
            builder.map.is_contents = True


def _read_doxygen_initials(text: str, builder: MapBuilder) -> None:
    for initials in re.findall(r'\b0: "([^"]*)"', text)[:1]:
        parts = ((letter, resolve(builder.base, f"all_{at:x}.js")) for at, letter in enumerate(initials[:200]))
        builder.map.maps_by_initial = {storable(letter): url for letter, url in parts if url}


def _read_doxygen_names(text: str, builder: MapBuilder) -> None:
    for name, places in _DOXYGEN_NAME.findall(text):
        for reference, owner in _DOXYGEN_PLACE.findall(places):
            builder.add(reference, unescape(owner if owner.endswith(name) else f"{owner} {name}"))


def _read_javadoc_classes(text: str, builder: MapBuilder) -> None:
    for row in _JAVADOC_ROW.split(text)[1:]:
        if not (match := _JAVADOC_CLASS.search(row)):
            continue
        reference, package, name = match.groups()
        summary = row.partition('<div class="block">')[2].partition("</div>")[0]
        builder.map.is_contents = True
        position = builder.add(reference, unescape(name).partition("<")[0], _plain(summary))
        # The index of members leaves a package's module out of its address.
        if position is not None and (folder := resolve(builder.base, f"{package.replace('.', '/')}/")):
            builder.map.moved_folders[folder] = folder_of(builder.map.urls[position])


def _read_javadoc_members(text: str, builder: MapBuilder) -> None:
    for member in _first_value(text, text.index("[")):
        path = f"{member.get('p', '').replace('.', '/')}/{member['c']}.html"
        builder.add(path.lstrip("/"), f"{member['c']}.{member['l'].partition('(')[0]}")


def _read_rustdoc_items(text: str, builder: MapBuilder) -> None:
    for reference, name in _RUSTDOC_ITEM.findall(text):
        builder.add(reference, name)
        builder.map.is_contents = True


def _read_rustdoc_index(text: str, builder: MapBuilder) -> None:
    for crate in _first_value(_quoted_json(text)).values():
        module = ""
        for kind, name, path, summary, owner in zip(*(crate[column] for column in "tnqdi"), strict=True):
            module = path.replace("::", "/") or module
            page_kind, page_name = crate["p"][owner - 1] if owner else (kind, name)
            sort = _RUSTDOC_KINDS[page_kind] if page_kind < len(_RUSTDOC_KINDS) else "-"
            # Nearly every type has `from` and `into`, with the same summary.
            if summary and sort != "-" and name not in ("from", "into"):
                page = f"{page_name}/index.html" if sort == "mod" else f"{sort}.{page_name}.html"
                builder.add(f"{module}/{page}", f"{page_name}::{name}" if owner else name, _plain(summary))


def _read_scribble_index(text: str, builder: MapBuilder) -> None:
    for name, reference in _SCRIBBLE_ENTRY.findall(text):
        builder.add(f"../{reference}", name)


def _read_gi_docgen_index(text: str, builder: MapBuilder) -> None:
    for symbol in json.loads(text)["symbols"]:
        names = list(filter(None, (symbol.get("struct_for") or symbol.get("type_name"), symbol["name"])))
        page = ".".join([_GI_DOCGEN_KINDS.get(symbol["type"], symbol["type"]), *names, "html"])
        builder.add(symbol.get("href") or page, symbol.get("ident") or " ".join(names), symbol.get("summary", ""))


_READERS = {
    r"searchindex(?:-\w+)?\.js": _read_search_index,
    r"search_index\.json": _read_mkdocs,
    r"search\.json": _read_zensical,
    r"(?:menu|navtree)data\.js": _read_doxygen_menu,
    _DOXYGEN_LISTS: _read_doxygen_list,
    r"searchdata\.js": _read_doxygen_initials,
    r"all_\w+\.js": _read_doxygen_names,
    r"allclasses-index\.html": _read_javadoc_classes,
    r"member-search-index\.js": _read_javadoc_members,
    r"all\.html": _read_rustdoc_items,
    r"search-index.*\.js": _read_rustdoc_index,
    r"plt-index\.js": _read_scribble_index,
    r"index\.json": _read_gi_docgen_index,
}


def reader_of(file_name: str) -> Callable[[str, MapBuilder], None] | None:
    return next((reader for pattern, reader in _READERS.items() if re.fullmatch(pattern, file_name)), None)
