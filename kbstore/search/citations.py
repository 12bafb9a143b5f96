"""Take apart a location as people and programs write it: a citation, a link, or a line of a traceback."""

import re
from typing import NamedTuple
from urllib.parse import quote

from kbstore.core.text import CONTROL, storable
from kbstore.core.urls import split_location
from kbstore.errors import UsageError

_LONGEST_LOCATION = 4000
_NUMBER = r"(\d{1,9})"
_PYTHON_FRAME = re.compile(rf'File "([^"]+)", line {_NUMBER}(?:, in (\w+)[ \r]*$)?', re.MULTILINE)
_JAVASCRIPT_FRAME = re.compile(r"at (?:[^(]*\()?(.+:\d+:\d+)\)?")
# This is how pytest prints a frame.
_SHORT_FRAME = re.compile(rf"(.+\.py):{_NUMBER}: in (\w+)")
_LINE_ANCHOR = re.compile(rf"L{_NUMBER}(?:-L?{_NUMBER})?")
_LINES = re.compile(rf"(.+?):{_NUMBER}(?:-{_NUMBER}|:\d+)?(?::(?: .*)?)?")
# `ask` prints a place with its source in brackets, and perhaps a heading after that.
_WITH_SOURCE = re.compile(r"(.*?\S)  (?:\(([^()]+)\))?.*")
# In a path, these would end the line or the citation, or could not be printed.
_UNCITABLE = re.compile(rf"{CONTROL.pattern}|[\t\n\u2028\u2029]|^\s|\s$|(?<= ) ")


class Citation(NamedTuple):
    address: str
    anchor: str = ""
    first_line: int | None = None
    last_line: int | None = None
    # `NAME@LABEL`, where the citation ends in it as `ask` prints it.
    source: str | None = None
    # The function that a traceback names with its line.
    function: str | None = None


def escaped(location: str) -> str:
    """A location as a citation spells it. A path with a line break, or the like, is percent-encoded as a URL is."""
    if not _UNCITABLE.search(location):
        return location
    return _UNCITABLE.sub(lambda match: quote(match[0], errors="replace"), location.replace("%", "%25"))


def checked_location(typed: str) -> str:
    if not isinstance(typed, str) or not typed.strip() or len(typed) > _LONGEST_LOCATION:
        raise UsageError(f"a location must be a URL or a path, of {_LONGEST_LOCATION:,} characters at most")
    return storable(typed)


def parse_citation(typed: str, hashes_in_path: int = 0) -> Citation:
    """`hashes_in_path` says how many `#` belong to the path itself, before the one that starts the anchor."""
    text, source = typed.strip(), None
    if frame := _PYTHON_FRAME.match(text) or _SHORT_FRAME.fullmatch(text):
        return Citation(frame[1], first_line=int(frame[2]), function=frame[3])
    if frame := _JAVASCRIPT_FRAME.fullmatch(text):
        text = frame[1]
    elif cited := _WITH_SOURCE.fullmatch(text):
        text, source = cited.groups()
    text = text.removeprefix("file://")
    if "://" in text:
        return Citation(*split_location(text), source=source)
    separator = "::" if "::" in text and "#" not in text else "#"
    pieces = text.split(separator)
    address, anchor = separator.join(pieces[: hashes_in_path + 1]), separator.join(pieces[hashes_in_path + 1 :])
    if lines := _LINE_ANCHOR.fullmatch(anchor):
        return Citation(address, "", int(lines[1]), int(lines[2]) if lines[2] else None, source)
    return with_lines(Citation(address, anchor, source=source))


def with_lines(citation: Citation) -> Citation:
    """Take any `:LINE` or `:FIRST-LAST` off the end of its address."""
    if lines := _LINES.fullmatch(citation.address):
        return Citation(lines[1], "", int(lines[2]), int(lines[3]) if lines[3] else None, citation.source)
    return citation


def steps_of(path: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", path) if step not in ("", ".", "...", "…")]
