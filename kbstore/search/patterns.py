"""The patterns that users type, for lines and for paths. RE2 runs them, since it never backtracks."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import re2

from kbstore.core.text import one_line, storable
from kbstore.errors import UsageError
from kbstore.store.index import Place

if TYPE_CHECKING:
    from kbstore.store.catalog import SourceVersion

_LONGEST_PATTERN = 2000
_MOST_PATHS = 100
# RE2's time for each character can grow with the number of instructions in the compiled pattern.
_LARGEST_PROGRAM = 20_000
# A search may take this much CPU time, and more for each text and byte that it reads and each line that it finds.
_SECONDS, _SECONDS_A_TEXT, _SECONDS_A_BYTE, _SECONDS_A_LINE = 3, 100e-6, 0.2e-6, 10e-6
# The time is checked after each piece of about this many bytes.
_PIECE = 2**15
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
# RE2's `\C` matches any byte, even a line break.
_ANY_BYTE = re.compile(r"(?<!\\)(?:\\\\)*\\C")
# RE2's own `\b` knows only ASCII.
_NOT_IN_WORD = r"[^\pL\pM\pN_]"


def _checked(name: str, typed: object) -> str:
    if not isinstance(typed, str) or not 0 < len(typed) <= _LONGEST_PATTERN or "\n" in typed:
        raise UsageError(f"{name} must be one line of text, of 1 to {_LONGEST_PATTERN:,} characters")
    return storable(typed)


def _compiled(expression: str, *, ignore_case: bool = False) -> Any:
    """Compile for UTF-8 bytes. Raises ValueError with the cause."""
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    options.never_nl = options.never_capture = True
    try:
        compiled = re2.compile(expression.encode(), options)
    except re2.error as error:
        raise ValueError(one_line(error.args[0].decode(errors="replace"), 200)) from None
    if compiled.programsize > _LARGEST_PROGRAM:
        raise ValueError("it repeats too much")
    if _ANY_BYTE.search(expression):
        raise ValueError(r"invalid escape sequence: \C")
    return compiled


class LinePattern:
    """Finds the lines of a UTF-8 text that match. It serves one search, in one thread, and limits its time."""

    def __init__(self, typed: str, *, ignore_case: bool, fixed: bool, word: bool) -> None:
        typed = _checked("the pattern", typed)
        expression = re2.escape(typed) if fixed else typed
        try:
            # It is checked alone first, since `a)(b` would be valid inside brackets.
            _compiled(expression)
            bounded = f"(?:^|{_NOT_IN_WORD})(?:{expression})(?:$|{_NOT_IN_WORD})" if word else f"(?:{expression})"
            # Each match runs on to the end of its line, so that a line is found once.
            self._lines = _compiled(f"(?m){bounded}.*$", ignore_case=ignore_case)
            self._quick = _compiled(f"(?m){expression}", ignore_case=ignore_case)
        except ValueError as error:
            advice = "" if fixed else "; to find the text as it is, use -F (fixed)"
            raise UsageError(f"the pattern is not a regular expression that RE2 can run ({error}){advice}") from None
        self._deadline, self._unclocked = time.thread_time() + _SECONDS, 0
        # The words and identifiers in it, which leave out the letters of escapes such as `\b`.
        self.names = re.findall(r"\w{2,}", typed if fixed else re.sub(r"\\.", " ", typed))
        # Plain text cannot make Python's own engine backtrack, and that one is several times faster for each match.
        self._is_plain = not ignore_case and (fixed or not _SPECIAL.search(typed))
        if self._is_plain:
            self._quick = re.compile(re.escape(typed.encode()))
            self._lines = self._lines if word else re.compile(self._quick.pattern + b".*")

    def lines(self, text: bytes) -> dict[int, int]:
        """For each matching line in order, the offset of its end and that of its first match."""
        found: dict[int, int] = {}
        self._deadline += _SECONDS_A_TEXT + len(text) * _SECONDS_A_BYTE
        if self._is_plain and not self._quick.search(text):
            return found
        start, last = 0, len(text) - text.endswith(b"\n")
        while text and start <= last:
            if (end := text.find(b"\n", start + _PIECE)) < 0:
                end = last
            # Most pieces have no match, and the bare pattern is the fastest way to learn that.
            if first := self._quick.search(text, start, end):
                for match in self._lines.finditer(text, text.rfind(b"\n", 0, first.start()) + 1, end):
                    match_start, line_end = match.span()
                    found.setdefault(line_end, match_start)
                    self._deadline += _SECONDS_A_LINE
            # Reading the clock takes longer than searching a short text.
            self._unclocked += end - start
            if self._unclocked >= _PIECE:
                self._check_time()
            start = end + 1
        return found

    def _check_time(self) -> None:
        self._unclocked = 0
        if time.thread_time() > self._deadline:
            raise UsageError("the pattern is too slow to search with: use fewer or shorter repeats")

    def first_match(self, line: bytes) -> tuple[int, int]:
        """The range of the first match in one line, which is empty if there is none."""
        whole = self._lines.search(line)
        match = whole and self._quick.search(line, whole.start())
        return (match.start(), match.end()) if match else (0, 0)

    def width_at(self, text: bytes, start: int, end: int) -> int:
        """The length in bytes of the match that `lines` found at `start`."""
        match = self._quick.search(text, start, end)
        return int(match.end() - start) if match else 0


class _Rule(NamedTuple):
    # RE2's module caches what it compiles, so the same pattern gives an equal rule.
    regex: Any
    includes: bool
    is_for_urls: bool


@dataclass(frozen=True)
class PathPatterns:
    """Says whether `.gitignore` patterns select a place. The last one that matches decides."""

    # Last first.
    rules: tuple[_Rule, ...]
    # The scope of each searched site, by its name in citations and its label.
    scopes: tuple[tuple[tuple[str, str], str], ...]

    @cached_property
    def _scope_of(self) -> dict[tuple[str, str], str]:
        return dict(self.scopes)

    def __call__(self, place: Place) -> bool:
        paths = [place.location]
        if place.is_page:
            # The host is left out, or else `*.rs` would select all of docs.rs.
            paths = place.location.split("/", 3)[3:]
            if (scope := self._scope_of.get((place.source, place.version))) and place.location.startswith(scope):
                paths.append(place.location.removeprefix(scope))
        for rule in self.rules:
            if any(rule.regex.search(each.encode()) for each in ([place.location] if rule.is_for_urls else paths)):
                return rule.includes
        return not any(rule.includes for rule in self.rules)


def path_patterns(typed: str | Sequence[str], versions: Sequence["SourceVersion"]) -> PathPatterns:
    listed = [typed] if isinstance(typed, str) else typed
    if not isinstance(listed, Sequence) or len(listed) > _MOST_PATHS:
        raise UsageError(f"path must be a pattern, or a list of at most {_MOST_PATHS}")
    scopes = (((each.name, each.label), each.version.site.scope) for each in versions if each.source.is_site)
    return PathPatterns(tuple(map(_rule, reversed(listed))), tuple(scopes))


def _rule(typed: str) -> _Rule:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    # In git, `folder/*` reaches all that lies beneath, by way of the subfolders that it matches.
    glob = re.sub(r"/\*$", "/**", re.sub(r"^(!?)\./", r"\1/", _checked("a path", typed)))
    try:
        expression, includes = GitIgnoreBasicPattern.pattern_to_regex(glob)
        if expression is None:
            raise ValueError("it is blank, or a comment")
        return _Rule(_compiled(expression), bool(includes), "://" in glob)
    except ValueError as error:
        raise UsageError(f"the path {typed!r} is not a .gitignore pattern ({error})") from None
