"""Join the words that a line's end broke. The document's other words say whether the hyphen belongs to them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

_BREAK = re.compile(r"(?<!\S)(\S*\w)([-‐\xad_])\n(\w[\w-]*+)")
_WORD = re.compile(r"\w+(?:-\w+)*")
_LAST_PART = re.compile(r"(?<![^\W_])[^\W_]*+$")
# As in "pre- and post-processing".
_CONJUNCTIONS = {"and", "or", "und", "oder", "bzw"}
# Shorter halves, as in "in-put" and "for-mat", are words by chance.
_SHORTEST_HALF = 4


class Hyphens:
    def __init__(self, lines: Iterable[str]) -> None:
        tokens: Counter[str] = Counter()
        is_broken = False
        for line in lines:
            words = line.lower().split()
            ends_broken = line.endswith(("-", "‐", "\xad"))
            # The halves of broken words are no evidence.
            tokens.update(words[is_broken : len(words) - ends_broken])
            is_broken = ends_broken
        self._counts: Counter[str] = Counter()
        for token, count in tokens.items():
            for word in _WORD.findall(token):
                parts = word.split("-")
                for each in (*parts, *map("-".join, pairwise(parts))):
                    self._counts[each] += count

    def joined(self, text: str) -> str:
        is_broken = "-\n" in text or "_\n" in text or not text.isascii()
        return _BREAK.sub(lambda found: found[1] + self._joint(*found.groups()) + found[3], text) if is_broken else text

    def _joint(self, before: str, sign: str, after: str) -> str:
        if sign in "_\xad":
            return sign.strip("\xad")
        head, tail = _LAST_PART.findall(before)[0], after.partition("-")[0]
        halves = head.lower(), tail.lower()
        closed, hyphenated = self._counts["".join(halves)], self._counts["-".join(halves)]
        if closed != hyphenated:
            return sign * (hyphenated > closed)
        if after in _CONJUNCTIONS:
            return f"{sign} "
        is_one_word = (head + tail).isalpha() and (tail.islower() or (head + tail).isupper()) and len(head) > 1
        is_compound = all(len(half) >= _SHORTEST_HALF and self._counts[half] for half in halves)
        return sign * (not is_one_word or is_compound or before.startswith("-"))
