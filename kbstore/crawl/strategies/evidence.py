"""The default strategy. "Sufficient" means that the passages shown answer the query."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbstore.core.values import SHOWN_PASSAGES, Link, Page, PartVerdict, SiteMap
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice, CrawlStrategy
from kbstore.crawl.strategies.estimate import Outlook
from kbstore.crawl.strategies.link_features import Flags
from kbstore.crawl.strategies.link_table import Fact, LeadBoard
from kbstore.crawl.strategies.lookahead import LinkPreviews, SiteGuides
from kbstore.crawl.strategies.mentions import Mention, mentions
from kbstore.crawl.strategies.passages import PassageLog
from kbstore.crawl.strategies.question_parts import compared_subjects, surveyed_subject
from kbstore.search.ranking.lexicon import Floats
from kbstore.search.ranking.query import Query

# Beside the chance that a page holds the answer: what it is worth to be linked often.
_POPULARITY = 0.001
_LEAST_BET = 0.01
_PAGES_BEFORE_GIVING_UP, _PROMISING_LINKS, _OFF_TOPIC_SHARE = 7, 6, 0.75
_PAGES_OF_A_SURVEY, _PAGES_OF_A_PART = 5, 4
# A link out of scope is named if it holds this much of the question.
_TELLING_MENTION = 0.45


def _best_few(values: Floats) -> float:
    return float(np.sort(values)[-_PROMISING_LINKS:].sum())


class EvidenceStrategy(CrawlStrategy):
    name = "evidence"

    async def start(self, context: CrawlContext) -> None:
        await super().start(context)
        self._subject = surveyed_subject(context.query)
        self._parts = compared_subjects(context.query)
        texts = dict.fromkeys([self._subject or context.query, *context.also, *await context.written_wordings()])
        whole = dict(enumerate(query for query in map(Query, texts) if query.terms))
        # The whole question, and then each of its parts, as wordings by their number on the board.
        self._aims = [whole, *({at: Query(part)} for at, part in enumerate(self._parts, len(whole)))]
        self.board = LeadBoard([query for aim in self._aims for query in aim.values()])
        self._passages = PassageLog()
        self._guides = SiteGuides(context, list(whole.values()))
        self._previews = LinkPreviews(context)
        self._view: tuple[Flags, list[Outlook]] | None = None

    async def take_in(self, pages: Sequence[Page]) -> None:
        self._view, self.board.root = None, self.context.scope
        for page in pages:
            self._passages.add(page)
            self.board.add_page(page.url, mentions(page))
            # A resume must meet everything in the first run's order, to rank as that run would have.
            self._add_guides(self._guides.take_in(page), self._previews.take_in(page))

    def _add_guides(self, maps: Sequence[SiteMap], previews: Mapping[str, str]) -> None:
        for site_map in maps:
            self.board.add_map(site_map)
        if maps or previews:
            self.board.add_mentions([Mention(url, text) for url, text in previews.items()])
            self._view = None

    def look(self) -> tuple[Flags, list[Outlook]]:
        """Which pages are open, and how the whole question and each of its parts stand."""
        if self._view is None:
            is_open = np.fromiter(map(self.context.is_open, self.board.urls), bool, len(self.board.urls))
            is_open[[self.board.row_of[url] for url in self._guides.contents_pages if url in self.board.row_of]] = False
            self._view = is_open, [Outlook(aim, self.board, self._passages, is_open) for aim in self._aims]
        return self._view

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        # Links that came with an import were on no stored page.
        self.board.add_mentions([Mention(*pending[url]) for url in self.board.unknown(pending)])
        self._view = None
        if not self.board.urls:
            return []
        if not self._verdict().is_sufficient:
            self._add_guides(await self._guides.new_maps(has_links=bool(pending)), await self._previews.read(pending))
        (is_open, outlooks), aims = self.look(), self._unmet()
        scores = np.max([self._scores(outlook) for outlook in aims], axis=0)
        # Contents pages could fill every round, and one part could starve another. So the best bets come second.
        bets = self._best_bets(aims)
        scores[bets] = np.maximum(scores[bets], 0.999 * scores[is_open].max(initial=0))
        scores[self._own_pages()] += 1
        order = np.argsort(-scores, kind="stable")
        rows = self._unlike(order[is_open[order]][: self._ranking_size()].tolist())
        said = outlooks[0].best_mentions(rows)
        return [Choice(self.board.urls[row], float(scores[row]), self._reason(row, said.get(row))) for row in rows]

    def _unmet(self) -> list[Outlook]:
        """The parts that lack an answer, or else the whole."""
        whole, *parts = self.look()[1]
        return [part for part in parts if not self._is_met(part)] or [whole]

    def _scores(self, outlook: Outlook) -> Floats:
        """With the usual weights, about the chance that the page is worth reading."""
        config = self.context.config
        scores: Floats = 2 * (
            config.relevance_weight * outlook.holds
            + config.novelty_weight * outlook.need * outlook.leads
            + config.authority_weight * _POPULARITY * outlook.features["mentions"]
        )
        return scores

    def _unlike(self, rows: list[int]) -> list[int]:
        """Pages of one name in several folders are often copies, so all but the best of them wait."""
        names = self.board.facts.values[rows, Fact.NAME].tolist()
        firsts = dict(zip(reversed(names), reversed(rows), strict=True))
        return sorted(rows, key=set(firsts.values()).__contains__, reverse=True)

    def _best_bets(self, aims: Sequence[Outlook]) -> list[int]:
        """The page that is most likely to hold the answer to each."""
        is_wanted = self.context.config.relevance_weight > 0
        return [int(aim.holds.argmax()) for aim in aims if is_wanted and aim.holds.max() >= _LEAST_BET]

    def _own_pages(self) -> list[int]:
        """The unread pages that are named after Z of "everything about Z", or after a part that nothing defines."""
        whole, *parts = self.look()[1]
        if self._subject:
            return whole.own_pages(_PAGES_OF_A_SURVEY)
        return [row for part in parts for row in self._pages_to_define(part)]

    @staticmethod
    def _pages_to_define(part: Outlook) -> list[int]:
        return [] if part.definition else part.own_pages(_PAGES_OF_A_PART)

    def _is_met(self, part: Outlook) -> bool:
        config = self.context.config
        return part.confidence(config)["confidence"] >= config.confidence_threshold and not self._pages_to_define(part)

    def _reason(self, row: int, mention: Mention | None) -> str:
        outlook = self.look()[1][0]
        features = {name: outlook.features[name][row] for name in ("index", "letter", "search_index", "mention")}
        if features["index"] or features["letter"]:
            return "an index, for more leads"
        if features["search_index"] > features["mention"]:
            return "the site's search index has the query's terms on it"
        if mention:
            return f'linked as "{mention.text[:60]}"' + (f' near "{mention.context[:60]}"' if mention.context else "")
        return "its address or its place in the site"

    async def assess(self) -> Assessment:
        return self._verdict() if self.board.urls else Assessment(0.0)

    def _verdict(self) -> Assessment:
        config, (whole, *parts) = self.context.config, self.look()[1]
        measures = [outlook.confidence(config) for outlook in parts or [whole]]
        weakest = min(measures, key=lambda each: each["confidence"])
        firsts = list({hit.chunk.id: hit for part in parts if (hit := part.main_passage)}.values())
        known = {hit.chunk.id for hit in firsts}
        others = [hit for hit in whole.ranking.hits[:SHOWN_PASSAGES] if hit.chunk.id not in known]
        shown = [(*self._passages.place(hit)[:2], hit.score) for hit in (*firsts, *others)]
        is_sufficient = weakest["confidence"] >= config.confidence_threshold and not self._own_pages()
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
                    is_sufficient=self._is_met(outlook),
                    confidence=round(each["confidence"], 4),
                    url=hit.location if (hit := outlook.main_passage) else None,
                )
                for part, outlook, each in zip(self._parts, parts, measures, strict=False)
            ],
            has_promise=self._has_promise() and not (outside_lead and self._is_spent()),
            outside_lead=outside_lead,
        )

    def _has_promise(self) -> bool:
        """Whether pending links say something of the question, or one is an index."""
        is_open, least = self.look()[0], self.context.config.min_gain_threshold
        return bool(self._own_pages()) or any(
            _best_few(outlook.holds) >= least / 2 or outlook.features["index"][is_open].max(initial=0) > 0.9
            for outlook in self._unmet()
        )

    def _is_spent(self) -> bool:
        """No link promises anything, or is a likely way to one that does."""
        best = max(_best_few(self._scores(outlook)) for outlook in self._unmet())
        return best < self.context.config.min_gain_threshold and not self._own_pages()

    def _outside_lead(self) -> Link | None:
        """A link out of scope, if no page in scope is spoken of as well."""
        is_open, (outlook, *_) = self.look()
        said = outlook.features["text"] + outlook.features["mention"]
        rows = np.flatnonzero(said >= max(2 * _TELLING_MENTION, said[is_open].max(initial=0)))
        for row in rows[np.argsort(-said[rows], kind="stable")].tolist():
            if self.context.is_out_of_scope(url := self.board.urls[row]):
                return Link(url, outlook.best_mentions([row])[row].text)
        return None

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        if assessment.is_sufficient:
            return "confident"
        if not ranked or not self._may_give_up():
            return None
        if self._is_off_topic() and not assessment.has_promise and not self._has_unopened_books():
            return "irrelevant"
        return "low_gain" if self.board.page_count >= 2 * _PAGES_BEFORE_GIVING_UP and self._is_spent() else None

    def _may_give_up(self) -> bool:
        """A site that the budget can finish is read to the end, since a blank link may hide the answer."""
        config, pages = self.context.config, self.board.page_count
        can_finish = self.look()[0].sum() <= (config.max_pages or 0) - pages
        return config.min_gain_threshold > 0 and pages >= _PAGES_BEFORE_GIVING_UP and not can_finish

    def _has_unopened_books(self) -> bool:
        """The start page links manuals, of which nothing is known but their titles."""
        is_open, (outlook, *_) = self.look()
        features = outlook.features
        is_book = (
            features["front_page"] * features["on_start_page"] * features["folders"] * (1 - features["is_indexed"])
        )
        return bool(is_book[is_open].any())

    def _is_off_topic(self) -> bool:
        """A single rare word that is nowhere does not show it."""
        count, share = self.look()[1][0].unknown_words
        return count > 1 and share >= _OFF_TOPIC_SHARE
