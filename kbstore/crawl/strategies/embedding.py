"""A strategy that compares meanings: it reads on until stored text lies close to each variation of the query."""

import asyncio
from collections.abc import Mapping, Sequence

import numpy as np

from kbstore.config import LLMConfig
from kbstore.content import text_digest
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.strategies.base import Assessment, Choice
from kbstore.crawl.strategies.evidence import EvidenceStrategy
from kbstore.crawl.strategies.variations import make_variations, split_variations
from kbstore.errors import ModelError, needs_extra
from kbstore.meaning.embedders import load_embedder, passage_text
from kbstore.meaning.matrices import Matrix, from_bytes, to_bytes
from kbstore.values import Link, Page

# Embedding is slow, so words draw up a shortlist, and meaning decides within it.
PASSAGES_A_PAGE = 3
SHORTLIST = 100
DUPLICATE_SIMILARITY = 0.95
_VARIATIONS, _HISTORY = "variations", "confidence by page count"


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
        await super().start(context)
        config = context.config
        self._embedder = await asyncio.to_thread(load_embedder, config.embedding_llm_config or config.embedding_model)
        if context.recall("model", self._embedder.name) != self._embedder.name:
            raise ModelError(
                f"this crawl's vectors are from {context.recall('model')}, and cannot be compared with those of "
                f"{self._embedder.name}; give that model or endpoint again"
            )
        self._vectors: dict[int, Matrix] = {}
        if context.recall(_VARIATIONS) is None:
            context.keep_note(_VARIATIONS, await self._make_variations(config.query_llm_config))
        self._working_texts, self._validation_texts = split_variations(context.query, context.recall(_VARIATIONS))
        points = await self._embed([*self._working_texts, *self._validation_texts])
        context.keep_note("model", self._embedder.name)
        self._working, self._validation = np.split(points, [len(self._working_texts)])
        self._known: Matrix = np.zeros((0, points.shape[1]), np.float32)
        self._known_places: list[tuple[str, int]] = []
        self._best_promise = 0.0

    async def _make_variations(self, llm: LLMConfig | None) -> list[str]:
        count = self.context.config.n_query_variations
        if llm is None:
            return make_variations(self._query, count)
        with needs_extra("semantic"):
            from kbstore.meaning.endpoints import ask_for_variations
        return await asyncio.to_thread(ask_for_variations, llm, self.context.query, count)

    async def _embed(self, texts: Sequence[str], digests: Sequence[int] = ()) -> Matrix:
        """From memory, else from the file, else from the model."""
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

    async def _take_in_passages(self, page: Page, positions: Sequence[int]) -> None:
        positions = positions[:PASSAGES_A_PAGE]
        chunks = [page.document.chunks[at] for at in positions]
        rows = await self._embed([passage_text(c.heading, c.text) for c in chunks], [c.digest for c in chunks])
        for position, row in zip(positions, rows, strict=True):
            if (self._known @ row).max(initial=0) < DUPLICATE_SIMILARITY:
                self._known = np.vstack([self._known, row])
                self._known_places.append((page.url, position))

    def _closeness(self, points: Matrix) -> Matrix:
        """For each point, its best cosine similarity to stored text."""
        closeness: Matrix = (points @ self._known.T).max(axis=1, initial=0)
        return closeness

    def _gaps(self) -> Matrix:
        """For each working point, by how much it lies outside the coverage radius."""
        radius = self.context.config.embedding_coverage_radius
        gaps: Matrix = np.maximum(0, 1 - self._closeness(self._working) - radius)
        return gaps

    def _ranking_size(self) -> int:
        return max(SHORTLIST, super()._ranking_size())

    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        shortlist = await super().rank_links(pending)
        if not shortlist:
            return []
        config, weights = self.context.config, self._weights()
        rows = await self._embed([self._leads.description(choice.url, weights) for choice in shortlist])
        gaps = self._gaps()
        similarity = rows @ self._working.T
        closing = similarity @ gaps / gaps.sum() if gaps.any() else np.zeros(len(rows))
        overlap = np.maximum(0, self._closeness(rows) - config.embedding_overlap_threshold)
        self._best_promise = float(closing.max())
        choices = [
            Choice(
                choice.url,
                choice.score + gain - penalty,
                f"{gain:.2f} similar to the gaps; {choice.reason}",
            )
            for choice, gain, penalty in zip(shortlist, closing.tolist(), overlap.tolist(), strict=True)
        ]
        return sorted(choices, key=lambda choice: -choice.score)

    async def assess(self) -> Assessment:
        config, by_words = self.context.config, await super().assess()
        coverage = float(self._closeness(self._working).mean())
        validation = float(self._closeness(self._validation).mean())
        history = self.context.recall(_HISTORY, {}) | {str(self._page_count): coverage}
        self.context.remember(_HISTORY, history)
        earlier = [value for count, value in history.items() if int(count) < self._page_count]
        gain = coverage - earlier[-1] if earlier else coverage
        has_converged = gain < config.embedding_min_relative_improvement * coverage or not self._ranked()[1]
        # Similar text is often on the subject without being the answer, so its words must bear it out.
        is_borne_out = by_words.confidence + self._meaning_credit(validation) >= config.confidence_threshold
        is_validated = has_converged and validation >= config.embedding_validation_min_score and is_borne_out
        closest = int(np.argmax(self._known @ self._working[0])) if self._known_places else None
        support = by_words.support if by_words.is_sufficient or closest is None else self._known_places[closest]
        details = {
            "variations": self._working_texts,
            "held_out_variations": self._validation_texts,
            "gaps": [f"{gap:.2f} {text}" for text, gap in zip(self._working_texts, self._gaps(), strict=True) if gap],
            "validation_score": round(validation, 4),
        }
        confidence = 0.7 + 0.25 * min(1.0, validation) if is_validated else coverage
        return Assessment(confidence, is_validated, coverage, validation, by_words.saturation, support, details)

    def _meaning_credit(self, validation: float) -> float:
        return max(-0.1, min(0.1, (validation - 0.5) / 2))

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        if assessment.is_sufficient:
            return "converged_validated"
        least = self.context.config.embedding_min_confidence_threshold
        is_far = assessment.confidence < least and self._best_promise < 2 * least
        by_words = least > 0 and super().stop_reason(assessment, ranked) == "irrelevant"
        return "irrelevant" if is_far or by_words else None
