"""The maps that sites publish of themselves, read as data. A broken one gives an empty map."""

import json
import re
import zlib
from html import unescape
from typing import Any

from kbstore.analysis.terms import stem, stems
from kbstore.formats.pages import content_links
from kbstore.plain import decode_page, one_line, storable
from kbstore.urls import resolve
from kbstore.values import SiteMap

LARGEST_MAP = 50 * 2**20
_LOCATION = re.compile(r"<(?:\w+:)?(url|sitemap)[\s>]|<(?!image|video)(?:\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<]*)")
_FEED = re.compile(r"<(?:rss|feed|rdf:RDF)[\s>]")
_FEED_ENTRY = re.compile(r"<(?:item|entry)[\s>]")
_FEED_FIELD = re.compile(r"<(title|link)(\s[^<>]*)?>\s*(?:<!\[CDATA\[)?([^<]*)")
_LINK_ATTRIBUTE = re.compile(r"""\s(rel|href)\s*=\s*["']([^"']*)""")
_BARE_KEY = re.compile(r'("(?:[^"\\]|\\.)*")|(?<=[{,])([\w$]+)(?=:)')
_INVENTORY_LINE = re.compile(r"^(.{1,300}?) \S+:\S+ -?\d+ (\S*) (.*)", re.MULTILINE)


class _Builder:
    def __init__(self, base: str) -> None:
        self.map = SiteMap()
        self._base = base
        self._positions: dict[str, int] = {}

    def add(self, reference: str, label: str = "") -> int | None:
        url = resolve(self._base, reference)
        if url is None:
            return None
        if url not in self._positions:
            self._positions[url] = len(self.map.urls)
            self.map.urls.append(url)
        if label:
            self.map.labels.append((self._positions[url], one_line(storable(label), 300)))
        return self._positions[url]


def read_site_map(url: str, body: bytes, page_suffix: str = ".html") -> SiteMap:
    """`page_suffix` turns a Sphinx document name into a URL: `.html`, or `/` on sites with folder URLs."""
    builder = _Builder(url)
    name = url.partition("?")[0].rpartition("/")[2]
    try:
        if name == "objects.inv":
            _read_inventory(_inflate(body.split(b"\n", 4)[4]).decode(), builder)
            return builder.map
        text = decode_page(_inflate(body) if body.startswith(b"\x1f\x8b") else body, "")
        if name == "searchindex.js":
            _read_sphinx_index(text, page_suffix, builder)
        elif name == "search_index.json":
            _read_mkdocs_index(text, builder)
        elif re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):
            pass  # Many sites answer every path with a page.
        elif name == "llms.txt":
            _read_llms_txt(text, url, builder)
        elif _FEED.search(text):
            _read_feed(text, builder)
        else:
            _read_sitemap(text, url, builder)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
        return SiteMap()
    return builder.map


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, LARGEST_MAP)


def _read_sitemap(text: str, url: str, builder: _Builder) -> None:
    if "<" not in text:
        for line in text.split():
            if line.startswith("http"):
                builder.add(line)
    element = ""
    for opened, location in _LOCATION.findall(text):
        location = _xml_text(location)
        if opened:
            element = opened
        elif element == "url":
            builder.add(location)
        elif element == "sitemap" and (child := resolve(url, location)):
            builder.map.child_maps.append(child)


def _read_feed(text: str, builder: _Builder) -> None:
    """RSS has an entry's address as the text of its link, and Atom as an attribute."""
    for entry in _FEED_ENTRY.split(text)[1:]:
        fields: dict[str, str] = {}
        for name, attributes, value in _FEED_FIELD.findall(entry):
            link = dict(_LINK_ATTRIBUTE.findall(attributes))
            if link.get("rel", "alternate") == "alternate":
                fields.setdefault(name, _xml_text(link.get("href", value)))
        if fields.get("link"):
            builder.add(fields["link"], fields.get("title", ""))


def _xml_text(text: str) -> str:
    # Not `unescape` alone, which reads the `&copy` of `?a=1&copy=2` in a CDATA section as an entity.
    text = text.strip()
    return text.removesuffix("]]>").strip() if text.endswith("]]>") else unescape(text)


def _read_llms_txt(text: str, url: str, builder: _Builder) -> None:
    from kbstore.formats.markdown import read_markdown

    for link in content_links(read_markdown(storable(text)), url):
        builder.add(link.url, f"{link.text} {link.context}")


def _read_inventory(text: str, builder: _Builder) -> None:
    for name, location, label in _INVENTORY_LINE.findall(text):
        builder.add(location.replace("$", name), name if label == "-" else label)


def _read_sphinx_index(text: str, page_suffix: str, builder: _Builder) -> None:
    source = text[text.index("{") : text.rindex("}") + 1]
    if not source.startswith('{"'):
        # Sphinx before version 5 wrote JavaScript, with keys unquoted.
        source = _BARE_KEY.sub(lambda match: match[1] or f'"{match[2]}"', source)
    index: dict[str, Any] = json.loads(source)
    positions = []
    for name, title in zip(index["docnames"], index["titles"], strict=True):
        path = re.sub(r"(^|/)index/$", r"\1./", name + page_suffix)
        positions.append(builder.add(path, unescape(re.sub(r"<[^<>]*>", "", title))))
    for title, places in index.get("alltitles", {}).items():
        builder.map.labels += [(at, title) for place in places if (at := positions[place[0]]) is not None]
    for section in ("terms", "titleterms"):
        for term, documents in index[section].items():
            pages = [positions[number] for number in ([documents] if isinstance(documents, int) else documents)]
            # Sphinx has stemmed its terms already. An identifier is filed under its joined form.
            key = stem(term.lower().replace("_", "")) if "_" in term else term.lower()
            builder.map.pages_by_term.setdefault(storable(key), []).extend(at for at in pages if at is not None)


def _read_mkdocs_index(text: str, builder: _Builder) -> None:
    pages_by_term: dict[str, set[int]] = {}
    for section in json.loads(text)["docs"]:
        position = builder.add(f"../{section['location']}", section["title"])
        if position is not None:
            for term in stems(f"{section['title']} {section['text']}"):
                pages_by_term.setdefault(term, set()).add(position)
    builder.map.pages_by_term = {term: sorted(pages) for term, pages in pages_by_term.items()}
