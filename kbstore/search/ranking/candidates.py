"""Encodes and embeds the candidates of a search once, for all of its wordings."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import HEADING_SEPARATOR
from kbstore.search.ranking.index import Candidate
from kbstore.search.ranking.lexicon import Floats, Words, encode, look_up, unit
from kbstore.search.ranking.query import Term

# A window of this many words is about a sentence.
_WINDOW = 20
# The vectors were trained so that their first half works alone, and that is enough for whole texts.
_DIMENSIONS = 128


class CandidateBatch:
    """`words` holds all the chunks' texts, then their own headings, then their file names with their upper headings."""

    def __init__(self, candidates: Sequence[Candidate], language: str) -> None:
        self.candidates = candidates
        self.chunks = chunks = [candidate.chunk for candidate in candidates]
        self.size = size = len(chunks)
        self.ids = np.array([chunk.id for chunk in chunks], np.int64)
        self.lengths = np.array([len(chunk.text) for chunk in chunks], np.float32)
        above, _, own = zip(*(chunk.heading.rpartition(HEADING_SEPARATOR) for chunk in chunks), strict=True)
        above = tuple(f"{_file_name(each.location)} {steps}" for each, steps in zip(candidates, above, strict=True))
        # The rows of a long table mean little without the names of its columns.
        texts = (chunk.table_header + chunk.text for chunk in chunks)
        self.distinct, self.words, starts = encode([*texts, *own, *above], language)
        self.text_starts, self.heading_starts = starts[: size + 1], starts[size:]
        self.chunk_of_word = np.repeat(np.arange(3 * size) % size, np.diff(starts))

        width = len(self.distinct.stems)
        self.counts = np.zeros((size, width), np.float32)
        np.add.at(self.counts.reshape(-1), self.chunk_of_word * width + self.words, np.float32(1))
        directions, lengths = self.distinct.directions[:, :_DIMENSIONS], self.distinct.lengths
        self.vectors = unit((np.sqrt(self.counts) * lengths) @ directions)
        self.cosines = self.vectors @ self.vectors.T
        documents = document_of(self.ids)
        self.document_vectors = unit((documents[:, None] == documents).astype(np.float32) @ self.vectors)

        # A chunk's location is its file name and its upper headings.
        in_locations = self.words[starts[2 * size] :]
        weighted = directions[in_locations] * lengths[in_locations, None]
        self.location_vectors = unit(np.add.reduceat(weighted, starts[2 * size : -1] - starts[2 * size]))

        in_texts = self.chunk_of_word[: starts[size]]
        self.window_starts = np.flatnonzero((np.arange(len(in_texts)) - starts[in_texts]) % _WINDOW == 0)


@lru_cache(maxsize=10_000)
def _file_name(location: str) -> str:
    """Return the last folder and the file's name, without its suffix."""
    path = location.partition("://")[2].partition("/")[2] if "://" in location else location
    return " ".join(path.split("/")[-2:]).rsplit(".", 1)[0][:200]


def same_words(words: Words, terms: Sequence[Term]) -> Floats:
    """Return a matrix with a row for each word and a column for each term. It has 1 where the word spells the term."""
    spellings = look_up(word for term in terms for word in term.spellings)
    starts = np.cumsum([0, *(len(term.spellings) for term in terms[:-1])])
    is_spelling = (words.stems[:, None] == spellings.stems) | (words.plain_stems[:, None] == spellings.stems)
    same: Floats = np.logical_or.reduceat(is_spelling, starts, axis=1).astype(np.float32)
    return same


def query_vector(terms: Sequence[Term], words: Words) -> Floats:
    """Embed a query as the weighted sum of its terms' vectors. `words` has a row for each term."""
    weights = words.lengths * np.array([term.weight for term in terms], np.float32)
    return unit(weights @ words.directions[:, :_DIMENSIONS])
