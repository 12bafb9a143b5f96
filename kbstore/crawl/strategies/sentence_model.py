"""Compares a few texts with the question by the default sentence model, if it is already on the machine."""

import asyncio
from collections.abc import Sequence

from kbstore.crawl.context import CrawlContext
from kbstore.errors import KbstoreError
from kbstore.models.embedders import Embedder, load_embedder
from kbstore.models.matrices import Matrix

_HAS_MODEL = "has a sentence model"


class SentenceModel:
    """The model is loaded at its first use, since many digests never need it. Each text is embedded once."""

    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._embedder: Embedder | None = None
        self._vectors: dict[str, Matrix] = {}

    async def cosines(self, texts: Sequence[str]) -> list[float]:
        """Return each text's cosine to the question, or an empty list if there is no model."""
        if not texts or not (embedder := await self._load()):
            return []
        question = self._context.query
        if new := [text for text in dict.fromkeys([question, *texts]) if text not in self._vectors]:
            self._vectors.update(zip(new, await asyncio.to_thread(embedder.embed, new), strict=True))
        return [round(float(self._vectors[text] @ self._vectors[question]), 3) for text in texts]

    async def _load(self) -> Embedder | None:
        # A digest that began without the model goes on without it, so that a resume chooses the same pages.
        if self._embedder is None and self._context.recall(_HAS_MODEL, True):
            try:
                self._embedder = await asyncio.to_thread(load_embedder, None, download=False)
            except KbstoreError:
                self._context.remember(_HAS_MODEL, False)
        return self._embedder
