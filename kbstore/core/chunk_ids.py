"""A chunk's id packs its document's id and its position, so that a plain list of ids tells which documents match."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_Ids = TypeVar("_Ids", int, "NDArray[np.int64]")
_POSITION_BITS = 16
MOST_CHUNKS: int = 2**_POSITION_BITS - 1


def first_chunk(document_id: _Ids) -> _Ids:
    return document_id << _POSITION_BITS


def document_of(chunk_id: _Ids) -> _Ids:
    return chunk_id >> _POSITION_BITS


def position_of(chunk_id: _Ids) -> _Ids:
    return chunk_id & MOST_CHUNKS


def belongs_to(chunk_id: str, document_id: str) -> str:
    """An SQL condition on two expressions, which finds a document's chunks by their ids alone."""
    first = f"({document_id} << {_POSITION_BITS})"
    return f"{chunk_id} BETWEEN {first} AND {first} + {MOST_CHUNKS}"
