"""The bodies of private keys, however their lines are quoted, commented or joined."""

import re
from collections.abc import Iterator

from kbstore.screening.patterns import Span, compiled

# These open on a rare letter, which makes the search fast.
_KEY_MARK = re.compile(rb"vate(?:(?: |\+|%20)key(?: block)? ?----|-lines: \d+)")
_WEB_KEY_MARK = re.compile(rb"kty\\?[\"']")
# The letter of an escape such as `\n` is not part of the line after it.
_LINE = r"(?<!\\)[A-Za-z\d+/]{16,}={0,2}"
_SHORT_LINE = r"\\{1,4}[nr]|&#?\w+;|</?\w+ ?/?>|%0[AD]|\bb[\"']|(?<!\S)(?://+|\+)(?!\S)|([A-Za-z\d+/=]+)"
_WEB_KEY_PART = r"""["'](?:d|p|q|dp|dq|qi|k)\\?["']\s{0,9}:\s{0,9}\\?["']([\w-]{22,})"""
# Room for the headers of an encrypted key, and for code around each line.
_LONGEST_GAP = 300


def private_keys(text: str, folded: bytes) -> Iterator[Span]:
    marks = list(_KEY_MARK.finditer(folded))
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if _footer_start(folded, mark) is None:
            footer = _footer_start(folded, following) if following else None
            limit = footer or (following.start() if following else len(text))
            if body := _body(text, mark.end(), limit, is_closed=footer is not None):
                yield *body, "private key"
    if _WEB_KEY_MARK.search(folded):
        yield from ((*part.span(1), "private key") for part in compiled(_WEB_KEY_PART).finditer(text))


def _footer_start(folded: bytes, mark: re.Match[bytes]) -> int | None:
    window = max(0, mark.start() - 40)
    footer = re.search(rb"-+ ?end[a-z\d +%]*$", folded[window : mark.start()])
    return window + footer.start() if footer else None


def _body(text: str, start: int, limit: int, *, is_closed: bool) -> tuple[int, int] | None:
    """From the first line of base64 to the last. With no footer to go by, a few words between two lines end it."""
    first, end = None, start
    for line in compiled(_LINE).finditer(text, start, limit):
        gap = line.start() - end
        if gap > _LONGEST_GAP or (first and not is_closed and len("".join(text[end : line.start()].split())) > 16):
            break
        if first or _is_key_material(line[0]):
            first, end = first or line.start(), line.end()
    if first is None:
        return None
    if is_closed and limit - end <= _LONGEST_GAP:
        end = max((rest.end() for rest in compiled(_SHORT_LINE).finditer(text, end, limit) if rest[1]), default=end)
    return first, end


def _is_key_material(line: str) -> bool:
    """Not a long name in code that only handles the header, nor a row of x's."""
    capitals, small = sum(map(str.isupper, line)), sum(map(str.islower, line))
    return small > 0 and capitals >= 0.25 * len(line) and len(set(line)) >= 8
