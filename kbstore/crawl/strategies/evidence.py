"""The default strategy. "Sufficient" means that a stored passage answers the query."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from kbstore.analysis.mentions import mentions
from kbstore.analysis.query import Query
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice, CrawlStrategy
from kbstore.crawl.strategies.hubs import is_index
from kbstore.crawl.strategies.leads import LeadBoard, LeadScores
from kbstore.crawl.strategies.passages import PassageLog, Support, is_prose
from kbstore.crawl.strategies.previews import LinkPreviews
from kbstore.crawl.strategies.site_guides import SiteGuides
from kbstore.crawl.strategies.term_finder import Floats
from kbstore.values import Link, Page, SiteMap

_MOST_RARITY = 3.5
# Under this coverage, support and spent leads count for less: they cannot make a poor passage an answer.
_FAIR_COVERAGE = 0.6
_FULL_COVERAGE = 0.9
# Sets the scale so that the default threshold of 0.7 is right at least 92% of the time.
_CALIBRATION = 1.17
# The plain words of a sentence meet in one passage by chance more often than keywords do.
_PROSE_FACTOR = 0.9
_UNSEEN_PENALTY = 0.25
_IRRELEVANT_SHARE, _PLAINLY_IRRELEVANT_SHARE = 0.5, 0.85
_PASSAGES_TO_JUDGE = 100
_PAGES_BEFORE_GIVING_UP = 7


class EvidenceStrategy(CrawlStrategy):
    name = "evidence"

    async def start(self, context: CrawlContext) -> None:
        await super().start(context)
        self._query = Query(context.query)
        self._typed_weights = np.array([term.weight for term in self._query.terms])
        self._passages = PassageLog(self._query)
        self._leads = LeadBoard(self._query)
        self._guides = SiteGuides(context)
        self._previews = LinkPreviews(context)
        self._page_count = 0
        self._pending_count = 0
        self._ranking: tuple[LeadScores, list[int]] | None = None

    async def take_in(self, pages: Sequence[Page]) -> None:
        self._ranking = None
        for page in pages:
            self._page_count += 1
            await self._take_in_page(page)
            # A resume must meet everything in the first run's order, to rank as that run would have.
            self._add_guides(self._guides.take_in(page), self._previews.take_in(page))

    def _add_guides(self, maps: Sequence[SiteMap], previews: Mapping[str, str]) -> None:
        for site_map in maps:
            self._leads.add_map(site_map)
        self._leads.add_mentions([Link(url, text) for url, text in previews.items()])

    async def _take_in_page(self, page: Page) -> None:
        links, chunks = mentions(page), page.document.chunks
        if is_index(links, len(page.content)):
            self._leads.add_index_page(links)
            return
        # Plain weights here, so that what a page adds does not depend on what was known when it was read.
        coverage = self._passages.add(page) @ self._typed_weights / self._typed_weights.sum()
        order = [int(at) for at in np.argsort(-coverage, kind="stable")]
        good = [(chunks[at].text, coverage[at]) for at in order[:3] if coverage[at] > 0.3]
        self._leads.add_page(page.url, links, good)
        await self._take_in_passages(page, [at for at in order if is_prose(chunks[at])])

    async def _take_in_passages(self, page: Page, positions: Sequence[int]) -> None:
        """For subclasses: the positions of a page's passages, those with most of the query first."""

    def _weights(self) -> Floats:
        """Each term's share of the query, by its rarity in all that has been seen of the site."""
        leads, passages = self._leads, self._passages
        total, holding = passages.count + leads.mention_count / 4, passages.with_term + leads.mentions_with_term / 4
        rarity = np.minimum(_MOST_RARITY, np.log((total + 20) / (holding + 0.5)))
        if leads.indexed_pages:
            by_index = np.log((leads.indexed_pages + 1) / (leads.indexed_with_term + 0.5))
            rarity = (rarity + np.minimum(_MOST_RARITY, by_index)) / 2
        weights: Floats = self._typed_weights * np.maximum(rarity, 0.1)
        return weights / float(weights.sum())

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        self._pending_count = len(pending)
        # Links that came with an import were on no stored page.
        self._leads.add_mentions([pending[url] for url in self._leads.unknown(pending)])
        support = self._passages.best(self._weights())
        if not (support and self._is_complete(support)):
            self._add_guides(await self._guides.new_maps(has_links=bool(pending)), await self._previews.read(pending))
        self._ranking = None
        scores, rows = self._ranked()
        total, weights = self._total(scores), self._weights()
        return [Choice(self._leads.urls[row], float(total[row]), self._reason(scores, row, weights)) for row in rows]

    def _total(self, scores: LeadScores) -> Floats:
        """Here novelty is the promise of new leads, and authority is how often a page is linked."""
        config = self.context.config
        return (
            config.relevance_weight * scores.relevance
            + config.novelty_weight * scores.hub
            + config.authority_weight * scores.popularity / 10
        )

    def _ranked(self) -> tuple[LeadScores, list[int]]:
        if self._ranking is None:
            scores, urls = self._leads.score(self._weights()), self._leads.urls
            order = map(int, np.argsort(-self._total(scores), kind="stable"))
            is_open = self.context.is_open
            self._ranking = scores, list(islice((row for row in order if is_open(urls[row])), self._ranking_size()))
        return self._ranking

    def _reason(self, scores: LeadScores, row: int, weights: Floats) -> str:
        if scores.hub[row] > 1.5 * scores.relevance[row]:
            return "an index or overview, for more leads"
        if scores.indexed[row] > scores.best_mention[row]:
            return "the site's search index has the query's terms on it"
        if scores.best_mention[row]:
            link = self._leads.best_mention(row, weights)
            return f'linked as "{link.text[:60]}"' + (f' near "{link.context[:60]}"' if link.context else "")
        return (
            "its address or a relevant page points to it" if scores.relevance[row] else "no lead matches; often linked"
        )

    async def assess(self) -> Assessment:
        weights = self._weights()
        support = self._passages.best(weights)
        if support is None:
            return Assessment(0.0)
        coverage = min(1.0, support.coverage)
        consistency = min(1.0, 0.45 * support.in_others + 0.3 * support.in_heading)
        saturation = self._saturation(support)
        confidence = (
            _CALIBRATION * self._weighted(coverage, consistency, saturation) * min(1, coverage / _FAIR_COVERAGE)
        )
        confidence *= 1 - _UNSEEN_PENALTY * float(weights @ ~self._passages.has_seen)
        confidence = min(1.0, confidence * (_PROSE_FACTOR if self._query.is_prose else 1))
        is_sufficient = confidence >= self.context.config.confidence_threshold
        return Assessment(confidence, is_sufficient, coverage, consistency, saturation, (support.url, support.position))

    def _is_complete(self, support: Support) -> bool:
        """Whether a passage has the whole query, and not by the chance that a sentence's plain words give."""
        return support.coverage > _FULL_COVERAGE and (not self._query.is_sentence or support.in_heading > 0.5)

    def _saturation(self, support: Support) -> float:
        """How little the best pending link promises. Promises count for less once many have been followed."""
        scores, rows = self._ranked()
        promise = float(scores.best_mention[rows].max(initial=0))
        saturation = 1 - 2.4 * promise * (1 - min(0.5, self._page_count / 40))
        if self._is_complete(support):
            # Only a link that names nearly the whole query could lead to better.
            saturation = max(saturation, 1.3 * (support.coverage - promise))
        return max(0.0, min(1.0, saturation))

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        config = self.context.config
        if assessment.is_sufficient:
            return "confident"
        # A site that the budget can finish is read to the end, since a blank link may hide the answer.
        can_finish = self._pending_count <= (config.max_pages or 0) - self._page_count
        has_looked = self._page_count >= (1 if self._leads.indexed_pages else _PAGES_BEFORE_GIVING_UP)
        if not ranked or can_finish or not has_looked:
            return None
        if self._is_off_topic() and ranked[0].score < 3 * config.min_gain_threshold:
            return "irrelevant"
        is_spent = self._page_count >= 2 * _PAGES_BEFORE_GIVING_UP and ranked[0].score < config.min_gain_threshold / 10
        return "low_gain" if is_spent else None

    def _is_off_topic(self) -> bool:
        """Most of the query is nowhere: in no passage, link or map. A rare symbol alone does not show that."""
        leads = self._leads
        is_unknown = ~(self._passages.has_seen | (leads.mentions_with_term > 0) | (leads.indexed_with_term > 0))
        plain = [
            term for term, unknown in zip(self._query.terms, is_unknown, strict=True) if unknown and not term.is_symbol
        ]
        # After only a little text, a word's absence says little.
        has_read_enough = leads.indexed_pages or self._passages.count >= _PASSAGES_TO_JUDGE
        needed = _IRRELEVANT_SHARE if has_read_enough else _PLAINLY_IRRELEVANT_SHARE
        has_symbol = bool(self._query.compounds and len(self._query.terms) < 6)
        return len(plain) >= 2 and not has_symbol and float(self._weights() @ is_unknown) >= needed
