"""Vectors as the rows of a matrix, and as the bytes that are stored."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


def unit_rows(rows: Matrix) -> Matrix:
    """Scale rows to length 1, and round them as storage does, so that a resumed crawl sees the same numbers."""
    scaled = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    rounded: Matrix = scaled.astype("<f2").astype(np.float32)
    return rounded


def to_bytes(row: Matrix) -> bytes:
    return row.astype("<f2").tobytes()


def from_bytes(data: bytes | bytearray, rows: int) -> Matrix:
    return np.frombuffer(data, dtype="<f2").astype(np.float32).reshape(rows, -1 if rows else 0)
