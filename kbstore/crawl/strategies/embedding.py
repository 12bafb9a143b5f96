"""The embedding strategy, which reads on until stored text lies close to each variation of the query."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbstore.core.config import LLMConfig
from kbstore.core.content import text_digest
from kbstore.core.urls import readable_path
from kbstore.core.values import Link, Page
from kbstore.crawl.context import WORDINGS, CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice
from kbstore.crawl.strategies.evidence import EvidenceStrategy
from kbstore.crawl.strategies.mentions import Mention
from kbstore.crawl.strategies.passages import is_prose
from kbstore.errors import ModelError, needs_extra
from kbstore.extract.terms import words
from kbstore.models.embedders import load_embedder, passage_text
from kbstore.models.matrices import Matrix, from_bytes, to_bytes
from kbstore.search.ranking.query import Query

# Embedding is slow, so only a shortlist that the evidence strategy chooses is embedded.
PASSAGES_PER_PAGE = 3
SHORTLIST = 100
DUPLICATE_SIMILARITY = 0.95
# A link's score is multiplied by e to the power of these points times its similarity to the gaps.
_MEANING_POINTS, _LEAST_SCORE = 4, 0.001
_VARIATIONS, _HISTORY = "variations", "confidence by page count"
_TEMPLATES = ("{}", "How to {}", "{} explained", "Example of {}", "What is {}?", "Reference for {}", "{}: how it works")


def _template_variations(query: Query, also: Sequence[str], count: int) -> list[str]:
    """Vary a query without a language model: its keywords in templates or with one left out, and the other wordings."""
    terms = [term for term in query.terms if term.weight == 1] or query.terms
    is_plain = query.is_sentence and not any(term.is_symbol for term in terms)
    keywords = " ".join(term.word for term in terms) if is_plain else query.text
    shortened = [keywords.replace(term.word, "") for term in terms if len(terms) > 3]
    templated = [template.format(keywords) for template in _TEMPLATES]
    # The three kinds take turns, so that even a few variations have some of each.
    by_turn = sorted(
        (at, " ".join(text.split())) for kind in (templated, also, shortened) for at, text in enumerate(kind)
    )
    spare = [template.format(text) for _, text in by_turn for template in _TEMPLATES[1:]]
    return [text for text in dict.fromkeys([*(text for _, text in by_turn), *spare]) if text != query.text][:count]


def _split_variations(query: str, variations: list[str]) -> tuple[list[str], list[str]]:
    """Hold out a fifth of the variations for validation. The rest, led by the query itself, steer the crawl."""
    held_out = variations[4::5] or variations[-1:]
    return [query, *(text for text in variations if text not in held_out)], held_out


async def _make_variations(context: CrawlContext) -> list[str]:
    llm, count = context.config.query_llm_config, context.config.n_query_variations
    if llm is None:
        return _template_variations(Query(context.query), context.also, count)
    with needs_extra("semantic"):
        from kbstore.models.endpoints import ask_for_variations
    return await asyncio.to_thread(ask_for_variations, llm, context.query, count)


class EmbeddingStrategy(EvidenceStrategy):
    name = "embedding"

    def __init__(
        self,
        embedding_model: str | None = None,
        llm_config: LLMConfig | None = None,
        query_llm_config: LLMConfig | None = None,
    ) -> None:
        """These are Crawl4AI's arguments. They stand for fields of the crawler's `AdaptiveConfig`."""
        given = {
            "embedding_model": embedding_model,
            "embedding_llm_config": llm_config,
            "query_llm_config": query_llm_config,
        }
        self.settings = {name: value for name, value in given.items() if value}

    async def start(self, context: CrawlContext) -> None:
        config = context.config
        self._embedder = await asyncio.to_thread(load_embedder, config.embedding_llm_config or config.embedding_model)
        if context.recall("model", self._embedder.name) != self._embedder.name:
            raise ModelError(
                f"this crawl's vectors are from {context.recall('model')}, and cannot be compared with those of "
                f"{self._embedder.name}; give that model or endpoint again"
            )
        self._vectors: dict[int, Matrix] = {}
        if context.recall(_VARIATIONS) is None:
            context.keep_note(_VARIATIONS, await _make_variations(context))
            # A language model's variations serve as the other wordings too, so that it is asked only once.
            context.keep_note(WORDINGS, context.recall(_VARIATIONS)[:3] if config.query_llm_config else [])
        await super().start(context)
        self._working_texts, self._validation_texts = _split_variations(context.query, context.recall(_VARIATIONS))
        points = await self._embed([*self._working_texts, *self._validation_texts])
        context.keep_note("model", self._embedder.name)
        self._working, self._validation = np.split(points, [len(self._working_texts)])
        self._known: Matrix = np.zeros((0, points.shape[1]), np.float32)
        self._known_places: list[tuple[str, int]] = []
        self._best_gain = 0.0

    async def _embed(self, texts: Sequence[str], digests: Sequence[int] = ()) -> Matrix:
        """Take each vector from memory or from the file if possible, and ask the model only for the rest."""
        digests = digests or list(map(text_digest, texts))
        missing = {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in self._vectors}
        stored = self.context.stored_vectors(self._embedder.name, missing)
        if new := {digest: text for digest, text in missing.items() if digest not in stored}:
            rows = await asyncio.to_thread(self._embedder.embed, list(new.values()))
            computed = dict(zip(new, map(to_bytes, rows), strict=True))
            self.context.keep_vectors(self._embedder.name, computed)
            stored |= computed
        self._vectors |= {digest: from_bytes(data, 1)[0] for digest, data in stored.items()}
        return np.array([self._vectors[digest] for digest in digests])

    async def take_in(self, pages: Sequence[Page]) -> None:
        await super().take_in(pages)
        for page in pages:
            await self._take_in_passages(page)

    async def _take_in_passages(self, page: Page) -> None:
        """Embed a page's best passages. Choosing them ignores rarity, which would depend on the pages read before."""
        prose = {at: f"{c.heading}\n{c.text}" for at, c in enumerate(page.document.chunks) if is_prose(c)}
        if not prose:
            return
        held = self.table.matcher.measure(list(prose.values())).terms @ self.table.matcher.term_weights.sum(axis=1)
        positions = np.array(list(prose))[np.argsort(-held.round(4), kind="stable")[:PASSAGES_PER_PAGE]].tolist()
        chunks = [page.document.chunks[at] for at in positions]
        rows = await self._embed([passage_text(c.heading, c.text) for c in chunks], [c.digest for c in chunks])
        for position, row in zip(positions, rows, strict=True):
            if (self._known @ row).max(initial=0) < DUPLICATE_SIMILARITY:
                self._known = np.vstack([self._known, row])
                self._known_places.append((page.url, position))

    def _closeness(self, points: Matrix) -> Matrix:
        """Return each point's best cosine similarity to stored text."""
        closeness: Matrix = (points @ self._known.T).max(axis=1, initial=0)
        return closeness

    def _gaps(self) -> Matrix:
        """Return how far each working variation lies outside the coverage radius of stored text."""
        radius = self.context.config.embedding_coverage_radius
        gaps: Matrix = np.maximum(0, 1 - self._closeness(self._working) - radius)
        return gaps

    def _ranking_size(self) -> int:
        return max(SHORTLIST, super()._ranking_size())

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        shortlist = await super().rank_links(pending)
        if not shortlist:
            return []
        config = self.context.config
        rows = await self._embed(self._descriptions([choice.url for choice in shortlist], pending))
        gaps = self._gaps()
        similarity = rows @ self._working.T
        closing = similarity @ gaps / gaps.sum() if gaps.any() else np.zeros(len(rows))
        overlap = np.maximum(0, self._closeness(rows) - config.embedding_overlap_threshold)
        self._best_gain = float(closing.max())
        choices = [
            Choice(
                choice.url,
                max(choice.score, _LEAST_SCORE) * math.exp(_MEANING_POINTS * (gain - penalty)),
                f"{gain:.2f} similar to the gaps; {choice.reason}",
            )
            for choice, gain, penalty in zip(shortlist, closing.tolist(), overlap.tolist(), strict=True)
        ]
        return sorted(choices, key=lambda choice: -choice.score)

    def _descriptions(self, urls: Sequence[str], pending: Mapping[str, Link]) -> list[str]:
        """Describe each unread page in a short text to embed."""
        rows = [self.table.row_of[url] for url in urls]
        said = self.frontier()[1][0].best_mentions(rows)
        found = (
            said.get(row) or Mention(url, pending[url].text if url in pending else "")
            for url, row in zip(urls, rows, strict=True)
        )
        return [
            " ".join([text, context[:100], *words(readable_path(url))[-4:]]).strip() or url
            for url, text, context, _ in found
        ]

    async def assess(self) -> Assessment:
        config, by_words = self.context.config, await super().assess()
        coverage = float(self._closeness(self._working).mean())
        validation = float(self._closeness(self._validation).mean())
        history = self.context.recall(_HISTORY, {}) | {str(self.table.page_count): coverage}
        self.context.remember(_HISTORY, history)
        earlier = [value for count, value in history.items() if int(count) < self.table.page_count]
        gain = coverage - earlier[-1] if earlier else coverage
        is_exhausted = not self.table.urls or not self.frontier()[0].any()
        has_converged = gain < config.embedding_min_relative_improvement * coverage or is_exhausted
        # Similar text is often on the subject without being the answer, so the evidence strategy must confirm it.
        is_confirmed = by_words.confidence + self._meaning_credit(validation) >= config.confidence_threshold
        is_validated = has_converged and validation >= config.embedding_validation_min_score and is_confirmed
        closest = int(np.argmax(self._known @ self._working[0])) if self._known_places else None
        support = by_words.support if by_words.is_sufficient or closest is None else self._known_places[closest]
        details = {
            "variations": self._working_texts,
            "held_out_variations": self._validation_texts,
            "gaps": [f"{gap:.2f} {text}" for text, gap in zip(self._working_texts, self._gaps(), strict=True) if gap],
            "validation_score": round(validation, 4),
        }
        confidence = 0.7 + 0.25 * min(1.0, validation) if is_validated else coverage
        shown = sorted(by_words.shown, key=lambda each: each[:2] != support)
        if support and is_validated and support not in (each[:2] for each in shown):
            shown.insert(0, (*support, shown[0][2] if shown else 1.0))
        return replace(
            by_words,
            confidence=confidence,
            is_sufficient=is_validated,
            coverage=coverage,
            consistency=validation,
            support=support,
            details=details,
            shown=shown if is_validated else by_words.shown,
        )

    def _meaning_credit(self, validation: float) -> float:
        return max(-0.1, min(0.1, (validation - 0.5) / 2))

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        if assessment.is_sufficient:
            return "converged_validated"
        least = self.context.config.embedding_min_confidence_threshold
        is_far = assessment.confidence < least and self._best_gain < 2 * least
        by_words = least > 0 and super().stop_reason(assessment, ranked) == "irrelevant"
        return "irrelevant" if is_far or by_words else None
