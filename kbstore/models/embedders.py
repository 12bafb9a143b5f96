"""Turns text into vectors, with a local ONNX model or an OpenAI-compatible endpoint."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from kbstore.core.config import DEFAULT_MODEL, LLMConfig
from kbstore.errors import needs_extra
from kbstore.models.matrices import Matrix

_LONGEST_TEXT = 2000


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors are compared only with others of the same name."""

    def embed(self, texts: Sequence[str]) -> Matrix:
        """Return a unit vector for each text."""


def passage_text(heading: str, text: str) -> str:
    return f"{heading[-200:]}\n{' '.join(text.split())}"[:_LONGEST_TEXT]


def load_embedder(model: str | LLMConfig | None, *, download: bool = True) -> Embedder:
    """`model` is a hub name, a folder or an endpoint."""
    with needs_extra("semantic"):
        if isinstance(model, LLMConfig):
            from kbstore.models.endpoints import EndpointEmbedder

            return EndpointEmbedder(model)
        return _local_embedder(os.fspath(model or DEFAULT_MODEL), download)


@lru_cache(maxsize=4)
def _local_embedder(model: str, download: bool) -> Embedder:
    from kbstore.models.local_model import LocalEmbedder

    return LocalEmbedder(model, download=download)
