"""Find where a project's own code mentions the names that differ. It goes by words, and infers no types."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kbstore.extract.api.symbols import JAVASCRIPT, PYTHON
from kbstore.extract.formats.table import file_format
from kbstore.search.api.compare import Difference
from kbstore.search.api.package import Package

_MOST_PLACES = 5
_WORD = re.compile(r"[\w$]+")
_IMPORT = re.compile(
    r"^[ \t]*from +(?P<python>[\w.]+) +import\b(?: *\([^()]{0,3000}\)|.*)"
    r"""|\b(?:import|export|const|let|var)\b[^;'"()]{0,1000}?(?:\bfrom *|\b(?:require|import)\()["'](?P<npm>[^"'\n]+)"""
    r"|^[ \t]*import +(?P<module>[\w.]+).*",
    re.MULTILINE,
)
# Such a name is unlikely to be another library's too.
_DISTINCTIVE = re.compile(r"[a-z](?:_[a-z]|[A-Z])|\w{8}")
# JavaScript's own objects have these, so a mention says nothing of a library.
_BUILT_IN = {"toString", "toLocaleString", "toJSON", "valueOf", "hasOwnProperty", "forEach", "indexOf", "includes"}
# These files have JavaScript among their markup.
_COMPONENTS = (".svelte", ".vue", ".astro")
# A longer line is a bundle's.
_LONGEST_LINE = 1000
_BEFORE_NAME = re.compile(r"(?:([\w$]*)\??(\.)|\b(def) +)?$")


def _language(path: str) -> object:
    if path.endswith(_COMPONENTS):
        return JAVASCRIPT
    return next((each for each in (PYTHON, JAVASCRIPT) if path.endswith(each)), posixpath.splitext(path)[1])


def _imported_words(text: str, name: str) -> set[str]:
    """The words of the statements that import a package, or one entry of an npm package."""
    return {
        word
        for found in _IMPORT.finditer(text)
        if found[found.lastgroup or 0].partition(".")[0] == name
        for word in _WORD.findall(found[0])
    }


def _is_meant(difference: Difference, name: str, before: str, imported: set[str], is_followed: bool) -> bool:
    """Whether the name's last word means it here. `before` is what precedes that word in its line."""
    *_, owner, own = "", *_WORD.findall(name)
    found = _BEFORE_NAME.search(before[-80:])
    qualifier, has_dot, is_defined = found.groups() if found else ("", "", "")
    if not is_followed:
        return bool(has_dot or _DISTINCTIVE.search(own))
    if difference.is_member:
        is_distinctive = bool(_DISTINCTIVE.search(own)) and own not in _BUILT_IN
        return bool(imported or is_distinctive) if has_dot else bool(imported and (is_distinctive or is_defined))
    if has_dot:
        return bool(imported) and (qualifier == owner or (qualifier in imported and owner in imported))
    return {owner, own} <= imported


def note_mentions(differences: Iterable[Difference], projects: Sequence[Package]) -> None:
    """Fill in `used_at`, and put the name that is mentioned first."""
    sought: dict[object, dict[str, list[Difference]]] = defaultdict(lambda: defaultdict(list))
    for each in differences:
        if each.old:
            sought[_language(each.old.symbol.path)][_WORD.findall(f"_ {each.names[0]}")[-1]].append(each)
    for project in projects:
        for path in project.files:
            by_word = sought.get(_language(path))
            if by_word and (path.endswith(_COMPONENTS) or file_format(path).reader.startswith("code.")):
                _note_in_file(project, path, by_word)


def _note_in_file(project: Package, path: str, by_word: dict[str, list[Difference]]) -> None:
    text, is_followed = project.content(path).text, _language(path) in (PYTHON, JAVASCRIPT)
    if by_word.keys().isdisjoint(_WORD.findall(text)):
        return
    imported: dict[str, set[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        is_written_code = len(line) <= _LONGEST_LINE and not line.lstrip().startswith(("#", "//", "*"))
        for word in _WORD.finditer(line) if is_written_code else ():
            for difference in by_word.get(word[0], ()):
                place = f"{path}:{number}  ({project.version.full_name})"
                for name in difference.names if len(difference.used_at) < _MOST_PLACES else ():
                    if (top := name.partition(".")[0]) not in imported:
                        imported[top] = _imported_words(text, top)
                    if _is_meant(difference, name, line[: word.start()], imported[top], is_followed):
                        if not difference.used_at:
                            difference.names.sort(key=lambda each: not set(_WORD.findall(each)[:-1]) <= imported[top])
                        difference.used_at += [place] * (place not in difference.used_at)
                        break
