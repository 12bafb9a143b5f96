"""The default strategy. "Sufficient" means that the passages shown answer the query."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbstore.core.values import NO_MAPS, SHOWN_PASSAGES, Link, Page, PartVerdict, SiteMap
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice, CrawlStrategy
from kbstore.crawl.strategies.estimate import Estimate
from kbstore.crawl.strategies.link_features import Flags
from kbstore.crawl.strategies.link_table import Fact, LinkTable
from kbstore.crawl.strategies.lookahead import LinkPreviews, SiteMaps
from kbstore.crawl.strategies.mentions import Mention, mentions
from kbstore.crawl.strategies.passages import PassageIndex
from kbstore.crawl.strategies.question_parts import compared_subjects, surveyed_subject
from kbstore.crawl.strategies.sentence_model import SentenceModel
from kbstore.extract.languages import ENGLISH
from kbstore.search.ranking.lexicon import Floats
from kbstore.search.ranking.query import Query

# The weight of being linked often, relative to the chance of holding the answer.
_POPULARITY = 0.001
_LEAST_ANSWER_CHANCE = 0.01
_PAGES_BEFORE_GIVING_UP, _PROMISING_LINKS, _OFF_TOPIC_SHARE = 7, 6, 0.75
_PAGES_OF_A_SURVEY, _PAGES_OF_A_PART = 5, 4
# A link out of scope is named if it holds this much of the question.
_LEAST_OUTSIDE_MATCH = 0.45
# The sentence model compares this many manuals' titles with the question. By it or by word vectors, a cosine of 1
# is worth these points.
_COMPARED_ENTRANCES, _LONGEST_TITLE, _TITLE_POINTS = 20, 200, 15


def _best_few(values: Floats) -> float:
    return float(np.sort(values)[-_PROMISING_LINKS:].sum())


class EvidenceStrategy(CrawlStrategy):
    name = "evidence"

    async def start(self, context: CrawlContext) -> None:
        await super().start(context)
        self._subject = surveyed_subject(context.query)
        self._parts = compared_subjects(context.query)
        self._texts = dict.fromkeys([self._subject or context.query, *context.also, *await context.written_wordings()])
        self._parse_wordings()
        self._passages = PassageIndex()
        self._maps = SiteMaps(context, list(self._queries[0].values()))
        self._previews = LinkPreviews(context)
        self._model = SentenceModel(context)
        self._cached_frontier: tuple[Flags, list[Estimate]] | None = None

    def _parse_wordings(self) -> None:
        self._language = language = self.context.language
        queries = (Query(text, language) for text in self._texts)
        whole = dict(enumerate(query for query in queries if query.terms))
        # The wordings of the whole question and then of each part, keyed by their columns in the link table.
        self._queries = [whole, *({at: Query(part, language)} for at, part in enumerate(self._parts, len(whole)))]
        self.table = LinkTable([query for each in self._queries for query in each.values()])

    async def take_in(self, pages: Sequence[Page]) -> None:
        if self._language != self.context.language:
            self._parse_wordings()
        self._cached_frontier, self.table.root = None, self.context.scope
        for page in pages:
            self._passages.add(page)
            self.table.add_page(page.url, mentions(page), has_maps=any(hint != NO_MAPS for hint in page.map_hints))
            # A resume must add everything in the same order as the first run, so that it ranks links alike.
            self._add_lookahead(self._maps.take_in(page), self._previews.take_in(page))

    def _add_lookahead(self, maps: Sequence[SiteMap], previews: Mapping[str, str]) -> None:
        for site_map in maps:
            self.table.add_map(site_map)
        if maps or previews:
            self.table.add_mentions([Mention(url, text) for url, text in previews.items()])
            self._cached_frontier = None

    def frontier(self) -> tuple[Flags, list[Estimate]]:
        """Return which pages may still be fetched, and the estimates for the whole question and each of its parts."""
        if self._cached_frontier is None:
            is_open = np.fromiter(map(self.context.is_open, self.table.urls), bool, len(self.table.urls))
            is_open[[self.table.row_of[url] for url in self._maps.contents_pages if url in self.table.row_of]] = False
            self._cached_frontier = (
                is_open,
                [Estimate(each, self.table, self._passages, is_open) for each in self._queries],
            )
        return self._cached_frontier

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        # Links that came with an import were on no stored page.
        self.table.add_mentions([Mention(*pending[url]) for url in self.table.unknown(pending)])
        self._cached_frontier = None
        if not self.table.urls:
            return []
        if not self._verdict().is_sufficient:
            maps = await self._maps.new_maps(self.table.manuals.folders, has_links=bool(pending))
            self._add_lookahead(maps, await self._previews.read(pending))
        (is_open, estimates), unanswered = self.frontier(), self._unanswered()
        scores = np.max([self._scores(estimate) for estimate in unanswered], axis=0)
        # The likeliest answers rank second, or else contents pages or a single part could fill every round.
        likeliest = self._likeliest_answers(unanswered)
        scores[likeliest] = np.maximum(scores[likeliest], 0.999 * scores[is_open].max(initial=0))
        first = await self._ways_into_manuals()
        if first:
            # The budget is kept for the manuals. News does not fill the round, nor do weak links before one is open.
            least = 0 if self.table.manuals.folders else self.context.config.min_gain_threshold / 2
            is_open = is_open & (scores >= least) & (estimates[0].features["project_page"] == 0)
            is_open[[*first, *self._subject_pages()]] = True
        scores[first] = scores[is_open].max(initial=0) + 1 / np.arange(2, len(first) + 2)
        scores[self._subject_pages()] += 1
        order = np.argsort(-scores, kind="stable")
        rows = self._copies_last(order[is_open[order]][: self._ranking_size()].tolist())
        said = estimates[0].best_mentions(rows)
        return [Choice(self.table.urls[row], float(scores[row]), self._reason(row, said.get(row))) for row in rows]

    async def _ways_into_manuals(self) -> list[int]:
        """Choose entrances, and then an index. Once a manual is open, a place is left for the likeliest answer."""
        places = max(1, self.context.config.top_k_links - bool(self.table.manuals.folders))
        entrances, estimate = self._entrances(), self.frontier()[1][0]
        log_chances = np.log(estimate.path_chance + 1e-9)
        # The path model alone prefers a "Guide" or a "Reference", whatever it is about.
        by_words = log_chances + _TITLE_POINTS * estimate.features["mention_meaning"]
        rows = sorted(entrances, key=lambda row: -by_words[row])[:_COMPARED_ENTRANCES]
        titles = [f"{entrances[row].text} {entrances[row].context}"[:_LONGEST_TITLE] for row in rows]
        if len(rows) > places and self._language == ENGLISH and (cosines := await self._model.cosines(titles)):
            points = log_chances[rows] + _TITLE_POINTS * np.array(cosines)
            rows = [rows[at] for at in np.argsort(-points, kind="stable")]
        return [*rows, *self._next_index()][:places]

    def _entrances(self) -> dict[int, Mention]:
        """Give, by their rows, the links that may lead to a manual that is neither open nor in a search index."""
        is_open, (estimate, *_) = self.frontier()
        by_row = {self.table.row_of[each.url]: each for each in self.table.manuals.unread_entrances}
        return {row: each for row, each in by_row.items() if is_open[row] and not estimate.features["is_indexed"][row]}

    def _next_index(self) -> list[int]:
        """Of the manuals whose indexes are all unread, choose the likeliest to answer, and return its best index."""
        is_open, (estimate, *_) = self.frontier()
        facts = self.table.facts.values.T
        rows = np.flatnonzero((estimate.features["index"] == 1) & (facts[Fact.IN_MANUAL] > 0) & is_open)
        books = facts[Fact.BOOK].astype(np.int64)
        # An index adds most to a large manual, whose contents say little of what each page holds.
        worth = np.bincount(books, estimate.answer_chance) ** 0.5 * np.bincount(books)
        return sorted(rows.tolist(), key=lambda row: (-worth[books[row]], -estimate.path_chance[row]))[:1]

    def _unanswered(self) -> list[Estimate]:
        """Return the estimates of the parts that lack an answer, or else that of the whole question."""
        whole, *parts = self.frontier()[1]
        return [part for part in parts if not self._is_answered(part)] or [whole]

    def _scores(self, estimate: Estimate) -> Floats:
        """Score each page. With the default weights, this is about the chance that the page is worth reading."""
        config = self.context.config
        scores: Floats = 2 * (
            config.relevance_weight * estimate.answer_chance
            + config.novelty_weight * estimate.path_need * estimate.path_chance
            + config.authority_weight * _POPULARITY * estimate.features["mentions"]
        )
        return scores

    def _copies_last(self, rows: list[int]) -> list[int]:
        """Pages of one name in several folders are often copies, so all but the best of them wait."""
        names = self.table.facts.values[rows, Fact.NAME].tolist()
        firsts = dict(zip(reversed(names), reversed(rows), strict=True))
        return sorted(rows, key=set(firsts.values()).__contains__, reverse=True)

    def _likeliest_answers(self, unanswered: Sequence[Estimate]) -> list[int]:
        """Return the row of the page that is most likely to answer each."""
        is_wanted = self.context.config.relevance_weight > 0
        return [
            int(each.answer_chance.argmax())
            for each in unanswered
            if is_wanted and each.answer_chance.max() >= _LEAST_ANSWER_CHANCE
        ]

    def _subject_pages(self) -> list[int]:
        """List the unread pages named after the Z of "everything about Z", or after a part with no definition yet."""
        whole, *parts = self.frontier()[1]
        if self._subject:
            return whole.subject_pages(_PAGES_OF_A_SURVEY)
        return [row for part in parts for row in self._pages_to_define(part)]

    @staticmethod
    def _pages_to_define(part: Estimate) -> list[int]:
        return [] if part.definition else part.subject_pages(_PAGES_OF_A_PART)

    def _is_answered(self, part: Estimate) -> bool:
        config = self.context.config
        return part.confidence(config)["confidence"] >= config.confidence_threshold and not self._pages_to_define(part)

    def _reason(self, row: int, mention: Mention | None) -> str:
        estimate = self.frontier()[1][0]
        features = {name: estimate.features[name][row] for name in ("index", "letter", "search_index", "mention")}
        if features["index"] or features["letter"]:
            return "an index, for more leads"
        if features["search_index"] > features["mention"]:
            return "the site's search index has the query's terms on it"
        if mention:
            return f'linked as "{mention.text[:60]}"' + (f' near "{mention.context[:60]}"' if mention.context else "")
        return "its address or its place in the site"

    async def assess(self) -> Assessment:
        return self._verdict() if self.table.urls else Assessment(0.0)

    def _verdict(self) -> Assessment:
        config, (whole, *parts) = self.context.config, self.frontier()[1]
        measures = [estimate.confidence(config) for estimate in parts or [whole]]
        weakest = min(measures, key=lambda each: each["confidence"])
        firsts = list({hit.chunk.id: hit for part in parts if (hit := part.main_passage)}.values())
        known = {hit.chunk.id for hit in firsts}
        others = [hit for hit in whole.ranking.hits[:SHOWN_PASSAGES] if hit.chunk.id not in known]
        shown = [(*self._passages.place(hit)[:2], hit.score) for hit in (*firsts, *others)]
        has_more_to_read = self._subject_pages() or self._entrances()
        is_sufficient = weakest["confidence"] >= config.confidence_threshold and not has_more_to_read
        outside_lead = None if is_sufficient else self._outside_lead()
        return Assessment(
            weakest["confidence"],
            is_sufficient,
            weakest["coverage"],
            weakest["consistency"],
            weakest["saturation"],
            support=shown[0][:2] if shown else None,
            shown=shown,
            parts=[
                PartVerdict(
                    question=part,
                    is_sufficient=self._is_answered(estimate),
                    confidence=round(each["confidence"], 4),
                    url=hit.location if (hit := estimate.main_passage) else None,
                )
                for part, estimate, each in zip(self._parts, parts, measures, strict=False)
            ],
            has_promise=self._has_promise() and not (outside_lead and self._is_exhausted()),
            outside_lead=outside_lead,
        )

    def _has_promise(self) -> bool:
        """Whether any pending link matches the question or is an index."""
        is_open, least = self.frontier()[0], self.context.config.min_gain_threshold
        return bool(self._subject_pages() or self._entrances()) or any(
            _best_few(estimate.answer_chance) >= least / 2 or estimate.features["index"][is_open].max(initial=0) > 0.9
            for estimate in self._unanswered()
        )

    def _is_exhausted(self) -> bool:
        """Whether no pending link is likely to hold the answer or to lead there."""
        best = max(_best_few(self._scores(estimate)) for estimate in self._unanswered())
        return best < self.context.config.min_gain_threshold and not self._subject_pages()

    def _outside_lead(self) -> Link | None:
        """Find a link out of scope that matches the question at least as well as any in scope."""
        is_open, (estimate, *_) = self.frontier()
        said = estimate.features["text"] + estimate.features["mention"]
        rows = np.flatnonzero(said >= max(2 * _LEAST_OUTSIDE_MATCH, said[is_open].max(initial=0)))
        for row in rows[np.argsort(-said[rows], kind="stable")].tolist():
            if self.context.is_out_of_scope(url := self.table.urls[row]):
                return Link(url, estimate.best_mentions([row])[row].text)
        return None

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        if assessment.is_sufficient:
            return "confident"
        if not ranked or not self._may_give_up() or self._entrances():
            return None
        if self._is_off_topic() and not assessment.has_promise and not self._has_unread_manuals():
            return "irrelevant"
        return "low_gain" if self.table.page_count >= 2 * _PAGES_BEFORE_GIVING_UP and self._is_exhausted() else None

    def _may_give_up(self) -> bool:
        """A site that the budget can finish is read to the end, since a blank link may hide the answer."""
        config, pages = self.context.config, self.table.page_count
        can_finish = self.frontier()[0].sum() <= (config.max_pages or 0) - pages
        return config.min_gain_threshold > 0 and pages >= _PAGES_BEFORE_GIVING_UP and not can_finish

    def _has_unread_manuals(self) -> bool:
        """Whether the start page links manuals of which only the titles are known."""
        is_open, (estimate, *_) = self.frontier()
        features = estimate.features
        is_manual = (
            features["front_page"] * features["on_start_page"] * features["folders"] * (1 - features["is_indexed"])
        )
        return bool(is_manual[is_open].any())

    def _is_off_topic(self) -> bool:
        """Whether most of the question's words occur nowhere on the site. One missing word is not enough."""
        count, share = self.frontier()[1][0].unknown_words
        return count > 1 and share >= _OFF_TOPIC_SHARE
