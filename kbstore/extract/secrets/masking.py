"""Mask the secrets in a reader's content, and keep the rest in place."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate

from kbstore.core.content import Content, LinkSpan, Mark
from kbstore.core.urls import REDACTED
from kbstore.extract.secrets.finder import find_secrets, fold, merged, replaced, secret_values
from kbstore.extract.secrets.values import Span, looks_random

# Each repeated value costs one search of the text.
_LONGEST_REPEATED, _MOST_REPEATED = 2000, 200
# Where two secrets touch, masking one can reveal the other.
_MOST_PASSES = 5


def masked(content: Content) -> tuple[Content, list[str]]:
    """Return the masked content, and the values that were masked."""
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
    found, values_outside = find_secrets(content.text), secret_values(outside)
    if not (found or values_outside):
        return content, []
    repeated = _random_ones([content.text[start:end] for start, end in found] + values_outside)
    secrets = merged(found + _repeats(content.text, repeated))
    values = [content.text[start:end] for start, end in secrets]
    starts, ends = [start for start, _ in secrets], [0, *(end for _, end in secrets)]
    shifts = list(accumulate((len(_mask(value)) - len(value) for value in values), initial=0))
    mask = without(repeated)

    def moved(offset: int) -> int:
        """Where an offset lies in the masked text. One inside a secret moves to the end of its mask."""
        passed = bisect_left(starts, offset)
        return max(offset, ends[passed]) + shifts[passed]

    def masked_mark(mark: Mark) -> Mark:
        # An anchor respells its title, so the title's secret could not be found in it. It is dropped instead.
        title = mask(mark.title)
        return Mark(moved(mark.offset), mark.level, title, mask(mark.anchor) if title == mark.title else "")

    text, outline = replaced(content.text, secrets, _mask), list(map(masked_mark, content.outline))
    links = [LinkSpan(moved(start), moved(end), mask(address)) for start, end, address in content.links]
    values += sorted({*values_outside} - {*values})
    return Content(content.kind, text, mask(content.title), outline, links), values


def without(values: Iterable[str]) -> Callable[[str], str]:
    """A function that masks a text's own secrets, and those of these values that are too random to be a word."""
    repeated = _random_ones(values)
    return lambda text: replaced(text, merged(find_secrets(text) + _repeats(text, repeated)), _mask)


def masked_wordings(*wordings: str) -> list[str]:
    """Mask a question with its other wordings, since a secret that one of them shows may stand bare in another."""
    return list(map(without(value for text in wordings for value in secret_values(text)), wordings))


def in_address(address: str) -> str:
    return replaced(address, find_secrets(address), _mask)


def _random_ones(values: Iterable[str]) -> list[str]:
    short = (value for value in dict.fromkeys(values) if len(value) < _LONGEST_REPEATED)
    return list(filter(looks_random, short))[:_MOST_REPEATED]


def _repeats(text: str, values: list[str]) -> list[Span]:
    """Case is ignored, since anchors are made in lower case."""
    folded = fold(text)
    present = (each for each in map(fold, values) if each in folded)
    return [match.span() for each in present for match in re.finditer(re.escape(each), folded)]


def _mask(value: str) -> str:
    """Line ends stay, so that a citation's line numbers are still those of the file."""
    return REDACTED + "\n" * value.count("\n")
