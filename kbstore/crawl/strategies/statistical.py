"""Crawl4AI's scoring: term statistics over whole pages."""

import heapq
import math
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from kbstore.core.urls import path_of
from kbstore.core.values import Link, Page
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice, CrawlStrategy
from kbstore.crawl.strategies.lookahead import LinkPreviews
from kbstore.extract.terms import stems
from kbstore.search.ranking.query import Query

# Each page is compared with all earlier ones up to this many, and with a sample beyond.
EXACT_PAGES = 300
_SAMPLE = 50
_K1, _B, _USUAL_LINK_TERMS = 1.2, 0.75, 5
_AUTHORITY = (
    (re.compile(r"/(?:docs?|documentation)(?:[/.]|$)"), 0.2),
    (re.compile(r"/(?:api|reference)(?:[/.]|$)"), 0.2),
    (re.compile(r"/(?:guides?|tutorials?)(?:[/.]|$)"), 0.1),
    (re.compile(r"/(?:images?|img)/|\.(?:png|jpe?g|gif|svg)$"), -0.3),
)


def authority(url: str) -> float:
    path = path_of(url).lower()
    return 0.5 + sum(change for pattern, change in _AUTHORITY if pattern.search(path))


def relevance(query_terms: Sequence[str], link_terms: Sequence[str]) -> float:
    """Compute BM25 with equal term weights, scaled so that a typical link with each query term once scores 1."""
    damping = _K1 * (1 - _B + _B * len(link_terms) / _USUAL_LINK_TERMS)
    counts = [link_terms.count(term) for term in query_terms]
    return min(1.0, sum(count * (_K1 + 1) / (count + damping) for count in counts) / len(query_terms))


class StatisticalStrategy(CrawlStrategy):
    name = "statistical"

    async def start(self, context: CrawlContext) -> None:
        await super().start(context)
        self._query_terms: list[str] = []
        self._previews = LinkPreviews(context)
        self._totals: Counter[str] = Counter()
        self._page_counts: Counter[str] = Counter()
        self._highest_total = 0
        # Each page's terms as the bits of a number, which makes comparing pages cheap.
        self._bit_of_term: dict[str, int] = {}
        self._term_sets: list[int] = []
        self._similarity_sum = 0.0
        self._new_terms: list[int] = []
        # A link's score changes only when one of its terms is seen for the first time.
        self._scores: dict[str, Choice] = {}
        self._links_awaiting: dict[str, list[str]] = {}

    async def take_in(self, pages: Sequence[Page]) -> None:
        self._query_terms = [term.stem for term in Query(self.context.query, self.context.language).terms]
        for page in pages:
            self._previews.take_in(page)
            counts = Counter(stems(page.content, self.context.language))
            unseen = [term for term in counts if term not in self._bit_of_term]
            for term in unseen:
                self._bit_of_term[term] = len(self._bit_of_term)
                for url in self._links_awaiting.pop(term, ()):
                    self._scores.pop(url, None)
            self._new_terms.append(len(unseen))
            self._totals.update(counts)
            self._page_counts.update(counts.keys())
            self._highest_total = max([self._highest_total, *map(self._totals.__getitem__, counts)])
            self._compare(counts)

    def _compare(self, counts: Counter[str]) -> None:
        bits = bytearray(len(self._bit_of_term) // 8 + 1)
        for bit in map(self._bit_of_term.__getitem__, counts):
            bits[bit >> 3] |= 1 << (bit & 7)
        terms, earlier = int.from_bytes(bits, "little"), self._term_sets
        compared = earlier if len(earlier) <= EXACT_PAGES else random.Random(len(earlier)).sample(earlier, _SAMPLE)
        if compared:
            total = sum((terms & other).bit_count() / max(1, (terms | other).bit_count()) for other in compared)
            self._similarity_sum += total * len(earlier) / len(compared)
        earlier.append(terms)

    async def assess(self) -> Assessment:
        pages = len(self._term_sets)
        if not pages:
            return Assessment(0.0)
        scale = math.log1p(self._highest_total) or 1.0
        per_term = [
            self._page_counts[term] / pages * (1 + 0.5 * math.log1p(self._totals[term]) / scale)
            for term in self._query_terms
        ]
        coverage = min(1.0, math.sqrt(sum(per_term) / len(per_term)))
        consistency = self._similarity_sum / math.comb(pages, 2) if pages > 1 else 1.0
        saturation = max(0.0, 1 - self._new_terms[-1] / max(1, self._new_terms[0])) if pages > 1 else 0.0
        config = self.context.config
        confidence = (
            config.coverage_weight * coverage
            + config.consistency_weight * consistency
            + config.saturation_weight * saturation
        )
        return Assessment(confidence, confidence >= config.confidence_threshold, coverage, consistency, saturation)

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        if not (await self.assess()).is_sufficient:
            for url in await self._previews.read(pending):
                self._scores.pop(url, None)
        for url in pending.keys() - self._scores.keys():
            self._scores[url] = self._score(pending[url])
        choices = map(self._scores.__getitem__, pending)
        return heapq.nlargest(self._ranking_size(), choices, key=lambda choice: choice.score)

    def _score(self, link: Link) -> Choice:
        terms = stems(f"{link.text} {self._previews.texts.get(link.url, '')}", self.context.language)
        unseen = {term for term in terms if term not in self._bit_of_term}
        for term in unseen:
            self._links_awaiting.setdefault(term, []).append(link.url)
        match, prior = relevance(self._query_terms, terms), authority(link.url)
        novelty = len(unseen) / max(1, len(set(terms)))
        config = self.context.config
        score = config.relevance_weight * match + config.novelty_weight * novelty + config.authority_weight * prior
        return Choice(link.url, score, f"relevance {match:.2f}, novelty {novelty:.2f}, authority {prior:.2f}")

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        config = self.context.config
        if assessment.is_sufficient:
            return "confident"
        if not ranked:
            return "no_links"
        if len(self._term_sets) > 1 and assessment.saturation >= config.saturation_threshold < 1:
            return "saturated"
        return "low_gain" if ranked[0].score < config.min_gain_threshold else None
