"""Mask the secrets in a reader's content, and keep the rest in place."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate

from kbstore.core.content import Content, LinkSpan, Mark
from kbstore.core.urls import REDACTED
from kbstore.extract.secrets.finder import Secret, find_secrets, merged, replaced
from kbstore.extract.secrets.values import looks_chosen, looks_generated, words_of

# Each repeated value costs one search of the text.
_LONGEST_REPEATED, _MOST_REPEATED = 2000, 200
# Where two secrets touch, masking one can reveal the other.
_MOST_PASSES = 5


def masked(content: Content) -> tuple[Content, list[str]]:
    """Also gives the values that were masked."""
    values: list[str] = []
    for _ in range(_MOST_PASSES):
        content, more = _masked_once(content)
        if not more:
            break
        values += more
    return content, values


def _masked_once(content: Content) -> tuple[Content, list[str]]:
    addresses = (link.address for link in content.links if "?" in link.address or ":" in link.address)
    outside = "\n".join([content.title, *(mark.title for mark in content.outline), *addresses])
    found, values_outside = find_secrets(content.text), _values(outside, find_secrets(outside))
    if not (found or values_outside):
        return content, []
    repeated = _random_ones(_values(content.text, found) + values_outside)
    secrets = merged(found + _repeats(content.text, repeated))
    values = _values(content.text, secrets)
    starts, ends = [each.start for each in secrets], [0, *(each.end for each in secrets)]
    shifts = list(accumulate((len(_mask(value)) - len(value) for value in values), initial=0))
    strike = without(repeated)

    def moved(offset: int) -> int:
        passed = bisect_left(starts, offset)
        return max(offset, ends[passed]) + shifts[passed]

    def masked_mark(mark: Mark) -> Mark:
        # An anchor spells its title in other characters, so a secret of the title cannot be found in it.
        title = strike(mark.title)
        return Mark(moved(mark.offset), mark.level, title, strike(mark.anchor) if title == mark.title else "")

    text, outline = replaced(content.text, secrets, _mask), list(map(masked_mark, content.outline))
    links = [LinkSpan(moved(start), moved(end), strike(address)) for start, end, address in content.links]
    return Content(content.kind, text, strike(content.title), outline, links), values + sorted(
        {*values_outside} - {*values}
    )


def without(values: Iterable[str]) -> Callable[[str], str]:
    """A function that masks a text's own secrets, and those of these values that are too random to be a word."""
    repeated = _random_ones(values)
    return lambda text: replaced(text, merged(find_secrets(text) + _repeats(text, repeated)), _mask)


def in_address(address: str) -> str:
    return replaced(address, find_secrets(address), _mask)


def _values(text: str, secrets: list[Secret]) -> list[str]:
    return [text[start:end] for start, end, _ in secrets]


def _random_ones(values: Iterable[str]) -> list[str]:
    short = (value for value in dict.fromkeys(values) if len(value) < _LONGEST_REPEATED)
    return list(filter(_is_random, short))[:_MOST_REPEATED]


def _is_random(value: str) -> bool:
    """A strong password changes between letters, digits and symbols too often to be a word."""
    return looks_generated(value) or (looks_chosen(value) and 10 <= len(value) <= 2.4 * len(words_of(value)))


def _repeats(text: str, values: list[str]) -> list[Secret]:
    """In either case, since anchors are made in lower case."""
    folded = text.encode("ascii", "replace").lower()
    present = (each for value in values if (each := value.encode("ascii", "replace").lower()) in folded)
    return [Secret(*match.span(), "repeat") for each in present for match in re.finditer(re.escape(each), folded)]


def _mask(value: str) -> str:
    """Line ends stay, so that a citation's line numbers are still those of the file."""
    return REDACTED + "\n" * value.count("\n")
