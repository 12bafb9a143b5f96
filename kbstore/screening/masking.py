"""Strike the secrets from a reader's content, and keep the rest in place."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, islice

from kbstore.content import Content, LinkSpan
from kbstore.screening.secrets import Secret, find_secrets, merged
from kbstore.urls import REDACTED

# No title or address holds a longer one.
_LONGEST_VALUE = 2000
_SHORTEST_REPEAT, _MOST_REPEATED = 8, 200


def masked(content: Content) -> tuple[Content, list[str]]:
    """Also gives the values that were struck."""
    outside = "\n".join(
        [content.title, *(link.address for link in content.links if "?" in link.address or ":" in link.address)]
    )
    values = [outside[start:end] for start, end, _ in find_secrets(outside)]
    secrets = _with_repeats(content.text, find_secrets(content.text))
    if not (secrets or values):
        return content, []
    inside = [content.text[start:end] for start, end, _ in secrets]
    values = inside + [value for value in dict.fromkeys(values) if value not in inside]
    # Line ends stay, so that a citation's line numbers are still those of the file.
    masks = [REDACTED + "\n" * value.count("\n") for value in inside]
    starts, ends = [each.start for each in secrets], [0, *(each.end for each in secrets)]
    shifts = list(accumulate((len(mask) - len(value) for mask, value in zip(masks, inside, strict=True)), initial=0))

    def moved(offset: int) -> int:
        passed = bisect_right(starts, offset - 1)
        return max(offset, ends[passed]) + shifts[passed]

    kept = (content.text[start:end] for start, end in zip(ends, [*starts, len(content.text)], strict=True))
    text = "".join(piece + mask for piece, mask in zip(kept, [*masks, ""], strict=True))
    struck = without(values)
    outline = [
        mark._replace(offset=moved(mark.offset), title=struck(mark.title), anchor=struck(mark.anchor))
        for mark in content.outline
    ]
    links = [LinkSpan(moved(start), moved(end), in_address(address)) for start, end, address in content.links]
    return Content(content.kind, text, struck(content.title), outline, links), values


def _with_repeats(text: str, found: list[Secret]) -> list[Secret]:
    """A value that is known by its context in one place may stand bare in another."""
    values = {text[start:end]: kind for start, end, kind in found if _SHORTEST_REPEAT <= end - start < _LONGEST_VALUE}
    repeats = (
        Secret(*match.span(), kind)
        for value, kind in islice(values.items(), _MOST_REPEATED)
        for match in re.finditer(re.escape(value), text)
    )
    return merged([*found, *repeats])


def in_address(address: str) -> str:
    """Only what the address itself shows to be a secret, since a password may also be a word of the site's paths."""
    if "?" not in address and ":" not in address:
        return address
    return without(address[start:end] for start, end, _ in find_secrets(address))(address)


def without(values: Iterable[str]) -> Callable[[str], str]:
    """A function that strikes these values from any text, in any case, since anchors are made in lower case."""
    longest_first = sorted({value for value in values if len(value) < _LONGEST_VALUE}, key=len, reverse=True)
    return partial(re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE).sub, REDACTED)
