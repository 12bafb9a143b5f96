"""Choose the units to show: those whose chance of answering is worth the characters that they take to read."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kbstore.core.config import EXCERPT_CHARS
from kbstore.extract.formats.table import file_format
from kbstore.extract.names import squeezed
from kbstore.reports import Passage
from kbstore.search.excerpts.chances import chances
from kbstore.search.excerpts.quoted import QuotedText
from kbstore.search.quotes import Quote
from kbstore.search.ranking.scorer import Ranking

# With the default budget, 100 characters are shown if they have at least this chance of holding the answer.
LEAST_CHANCE = 0.007
# The factor on every chance when the verdict is `not_found`, or words of the question are missing.
_DOUBT = 0.3
# A hit that is this many times less likely than the best is not split into units.
_LONGEST_ODDS = 400
# A row of a spreadsheet that is this many times less likely than another is not shown.
_LONGEST_ODDS_OF_A_ROW = 10
# Trying a unit takes time in proportion to those already chosen, so even a huge budget tries no more than this.
_MOST_TRIED = 1000
# What a citation costs the reader, and what the marks of a gap cost, in characters.
_CITATION_CHARS, _GAP_CHARS = 80, 8
# A unit that is this long and equal to one that is shown is a second copy. A shorter one may well recur.
_SHORTEST_COPY = 30
# A definition that shares this much of its words with another of its name is a second copy.
_SHARED_BY_A_COPY = 0.6
# Whoever asks for a name wants its entry from the top, and perhaps that of its namesake. These shares of the default
# budget go to the two. Of a larger budget, they get twice these shares of what is added.
_ENTRY_SHARES = (0.35, 0.1)
_CLOSE_POINTS = 4


class Excerpt(NamedTuple):
    quote: Quote
    text: str
    first_line: int
    last_line: int


class _Choice:
    def __init__(self, texts: Sequence[QuotedText], ranking: Ranking) -> None:
        self._texts = texts
        self._places: list[tuple[int, int]] = [
            (number, at) for number, text in enumerate(texts) for at in range(len(text.units))
        ]
        found = chances(texts, ranking)
        self._chances = dict(zip(self._places, found.tolist(), strict=True))
        for number, text in enumerate(texts):
            if file_format(text.quote.place.location).is_spreadsheet:
                self._rule_out_other_rows(number)
        lengths = np.array([each.end - each.start for text in texts for each in text.units])
        # The best value for its length comes first.
        self._order: list[tuple[int, int]] = [
            self._places[at] for at in np.argsort(-found / (lengths + _CITATION_CHARS), kind="stable").tolist()
        ]
        self._shown_texts: set[str] = set()
        self.chosen: list[set[int]] = [set() for _ in texts]
        self._sizes = [0] * len(texts)
        self.shown_chances = [0.0] * len(texts)

    def _rule_out_other_rows(self, number: int) -> None:
        """A sheet's rows are separate records, so lying near the row that answers does not make one worth showing."""
        rows = [(number, at) for at, unit in enumerate(self._texts[number].units) if unit.role == "row"]
        best = max((self._chances[row] for row in rows), default=0.0)
        self._chances |= {row: 0.0 for row in rows if self._chances[row] < best / _LONGEST_ODDS_OF_A_ROW}

    def take(self, number: int, at: int, room: int, least_worth: float = 0.0, *, may_repeat: bool = False) -> bool:
        """Add a unit with its context, if the excerpts stay within `room` and each character is worth enough."""
        text, chosen = self._texts[number], self.chosen[number]
        if at in chosen:
            return True
        new = text.with_context(at) - chosen
        length = sum(text.units[each].end - text.units[each].start for each in new)
        cost = length + (_GAP_CHARS if chosen else _CITATION_CHARS)
        chance = sum(self._chances[number, each] for each in new)
        if not new or chance < least_worth * cost:
            return False
        if not may_repeat and squeezed(text.text_of(text.units[at])) in self._shown_texts:
            return False
        size = len(text.excerpt(chosen | new))
        if sum(self._sizes) - self._sizes[number] + size > room:
            return False
        chosen |= new
        self.shown_chances[number] += chance
        self._sizes[number] = size
        copies = (squeezed(text.text_of(text.units[each])) for each in new)
        self._shown_texts.update(each for each in copies if len(each) >= _SHORTEST_COPY)
        return True

    def take_entry(self, number: int, name: str, room: int) -> None:
        """Take a text from where it defines the name, with the comment above. Constants may share a chunk."""
        text, room = self._texts[number], room + sum(self._sizes)
        spelled = re.compile(rf"\b{re.escape(name)}\b")
        defining = (
            each.block for each in text.units if each.role == "statement" and spelled.search(text.text_of(each))
        )
        is_code = text.quote.hit.chunk.kind == "code"
        block = next(defining, 0) if is_code else 0
        # In a document, a table's header or a fence comes only with what it holds.
        wanted = [at for at, each in enumerate(text.units) if each.block >= block and (is_code or each.role != "frame")]
        for at in wanted[:_MOST_TRIED]:
            if not self.take(number, at, room, may_repeat=True) and (number or self.chosen[number]):
                return

    def take_worthwhile(self, room: int, least_worth: float) -> None:
        candidates = [place for place in self._order if self._chances[place] > least_worth * _GAP_CHARS]
        # Once a passage's citation is paid for, more of its units are worth showing.
        for _ in range(2):
            for number, at in candidates[:_MOST_TRIED]:
                self.take(number, at, room, least_worth)

    def take_one_of_each(self) -> None:
        for number, at in self._order:
            if not self.chosen[number] and self._texts[number].units[at].role != "frame":
                self.take(number, at, sys.maxsize, may_repeat=True)

    def best_unit(self) -> tuple[int, int]:
        """The number of its text, and its position there."""
        return self._order[0]


def _eagerness(max_chars: int) -> float:
    """A caller who allows more than the default wants units that are this many times less likely, too."""
    return min(max(1.0, max_chars / EXCERPT_CHARS), 100.0) ** 8


def may_be_shown(points_behind: float, max_chars: int) -> bool:
    """Whether a hit this far behind the best is worth splitting into units. A score is the logarithm of a chance."""
    return points_behind <= math.log(_LONGEST_ODDS * _eagerness(max_chars))


def _without_copies(texts: Iterable[QuotedText]) -> Iterator[QuotedText]:
    """Drop a definition that repeats a better one of its name from another file, as a compiled build does."""
    earlier: dict[str, tuple[str, set[str]]] = {}
    for text in texts:
        hit = text.quote.hit
        if hit.chunk.kind == "code" and hit.chunk.heading:
            words = set(text.text.split())
            location, its_words = earlier.setdefault(hit.chunk.heading, (hit.location, words))
            is_alike = len(words & its_words) >= _SHARED_BY_A_COPY * min(len(words), len(its_words))
            if is_alike and location != hit.location:
                continue
        yield text


def choose_excerpts(
    quotes: Sequence[Quote], ranking: Ranking, max_chars: int, *, of_each: bool = False, is_doubted: bool = False
) -> list[Excerpt]:
    """At most one excerpt for each quote, the likeliest first. With `of_each`, all get one, whatever the budget.

    Where one unit stands out, little else is worth showing. Where none does, several passages are shown briefly.
    `is_doubted` says that the answer is probably in none of them.
    """
    texts = [text for text in map(QuotedText, quotes) if text.units]
    texts = texts if of_each else list(_without_copies(texts))
    if not texts:
        return []
    choice = _Choice(texts, ranking)
    for number, (text, share) in enumerate(zip(texts, _ENTRY_SHARES, strict=False)):
        if text.quote.hit.is_exact and not (number and text.quote.hit.score < texts[0].quote.hit.score - _CLOSE_POINTS):
            room = share * (max_chars + max(0, max_chars - EXCERPT_CHARS))
            choice.take_entry(number, "".join(ranking.wordings[0].query.steps[-1:]), int(room))
    best, its_unit = choice.best_unit()
    choice.take(best, its_unit, max_chars, may_repeat=True)
    if not (any(choice.chosen) or of_each):
        words = texts[best].start_of(its_unit, max_chars)
        return [Excerpt(texts[best].quote, words, *texts[best].lines_of([its_unit]))] if words else []
    least_worth = LEAST_CHANCE / 100 / _eagerness(max_chars)
    choice.take_worthwhile(max_chars, least_worth / _DOUBT if is_doubted else least_worth)
    if of_each:
        choice.take_one_of_each()
    order = [number for number, chosen in enumerate(choice.chosen) if chosen]
    if not texts[0].quote.hit.is_exact:
        order.sort(key=lambda number: -choice.shown_chances[number])
    shown = ((texts[number], choice.chosen[number]) for number in order)
    return [Excerpt(text.quote, text.excerpt(chosen), *text.lines_of(chosen)) for text, chosen in shown]


def as_passage(excerpt: Excerpt) -> Passage:
    return excerpt.quote.cite(excerpt.text, excerpt.first_line, excerpt.last_line)


def with_excerpts(quotes: Sequence[Quote], ranking: Ranking) -> list[Passage]:
    """The whole passages, each with its excerpt."""
    texts = {
        each.quote.hit.chunk.id: each.text for each in choose_excerpts(quotes, ranking, EXCERPT_CHARS, of_each=True)
    }
    return [
        quote.passage(ranking.wordings[0].query) | {"excerpt": texts.get(quote.hit.chunk.id, "")} for quote in quotes
    ]
