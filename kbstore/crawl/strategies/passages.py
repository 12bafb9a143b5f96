"""How well the passages read so far answer the query."""

from typing import NamedTuple

import numpy as np

from kbstore.analysis.names import squeezed
from kbstore.analysis.query import Query
from kbstore.analysis.signals import CHANGELOG, is_changelog
from kbstore.crawl.strategies.hubs import is_sideline
from kbstore.crawl.strategies.term_finder import Floats, Rows, TermFinder
from kbstore.values import LINK_LIST_SHARE, Chunk, Page

_SIDELINE_FACTOR = 0.7
_BROKEN_COMPOUND_LOSS = 0.3


class Support(NamedTuple):
    url: str
    position: int
    # The share of the query in the passage, in its heading, and on average in the next two best passages.
    coverage: float
    in_heading: float
    in_others: float


class PassageLog:
    def __init__(self, query: Query) -> None:
        self._finder = TermFinder(query)
        self._wants_changes = bool(CHANGELOG.search(query.text))
        self._compounds = ["".join(compound) for compound in query.compounds]
        self._typed_words = len(query.text.split())
        width = len(query.terms)
        # Only the passages that hold a term.
        self._terms = Rows(width)
        self._heading_terms = Rows(width)
        self._places: list[tuple[str, int]] = []
        self.count = 0
        self.with_term = np.zeros(width)
        self.has_seen = np.zeros(width, dtype=bool)

    def add(self, page: Page) -> Floats:
        """Gives the terms of each of the page's chunks. Menus and link lists are leads, never evidence."""
        chunks = page.document.chunks
        headings = self._finder.presence([chunk.heading for chunk in chunks])
        own = self._finder.presence([chunk.text for chunk in chunks])
        prose = np.array([is_prose(chunk) for chunk in chunks], dtype=bool)
        terms: Floats = np.maximum(own, headings) * prose[:, None]
        self.count += int(prose.sum())
        self.with_term += (own[prose] == 1).sum(axis=0)
        self.has_seen |= terms.any(axis=0)
        kept = np.flatnonzero(terms.any(axis=1)).tolist()
        is_aside = is_sideline(page.url, "")
        standing = np.array([self._standing(chunks[at], is_aside) for at in kept])
        self._terms.extend(terms[kept] * standing[:, None])
        self._heading_terms.extend(headings[kept])
        self._places += [(page.url, at) for at in kept]
        return terms

    def _standing(self, chunk: Chunk, is_aside: bool) -> float:
        is_aside = is_aside or is_changelog(chunk.heading)
        standing = _SIDELINE_FACTOR if is_aside and not self._wants_changes else 1.0
        if not self._compounds:
            return standing
        text = squeezed(chunk.heading + chunk.text)
        broken = sum(compound not in text for compound in self._compounds)
        return standing * (1 - _BROKEN_COMPOUND_LOSS * min(1, broken / self._typed_words))

    def best(self, weights: Floats) -> Support | None:
        if not self._places:
            return None
        coverage, in_heading = self._terms.values @ weights, self._heading_terms.values @ weights
        at = int(np.argmax(coverage + 0.1 * in_heading))
        others = np.sort(np.delete(coverage, at))[-2:]
        return Support(*self._places[at], float(coverage[at]), float(in_heading[at]), float(others.sum() / 2))


def is_prose(chunk: Chunk) -> bool:
    is_lone_heading = chunk.text.startswith("#") and "\n" not in chunk.text.strip()
    return chunk.link_share < LINK_LIST_SHARE and not is_lone_heading
