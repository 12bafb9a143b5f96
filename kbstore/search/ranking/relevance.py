"""The features that compare one wording with each candidate. Each lies between about 0 and 1."""

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from kbstore.search.ranking.candidates import CandidateBatch, same_words
from kbstore.search.ranking.index import Size
from kbstore.search.ranking.lexicon import Floats, Numbers, Words, look_up
from kbstore.search.ranking.name_features import name_features
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.retrieval import Matches

Column = NDArray[np.floating]
K1, B = 1.2, 0.7
# Two words whose vectors have a lower cosine than this count as unrelated.
_UNRELATED = 0.2
_MOST_PAIRS = 400


class CorpusBM25(BM25Okapi):  # type: ignore[misc]
    """Scores a few documents by the whole corpus's statistics. From them alone, BM25Okapi would get negative IDFs."""

    def __init__(self, counts: Column, lengths: Column, idf: Column, average_length: float) -> None:
        self.doc_freqs = [dict(enumerate(row)) for row in counts.tolist()]
        self.doc_len, self.corpus_size = lengths, len(counts)
        self.idf, self.avgdl = dict(enumerate(idf.tolist())), average_length
        self.k1, self.b = K1, B

    def scores(self) -> Column:
        scores: Column = self.get_scores(self.idf)
        return scores


def relevance(batch: CandidateBatch, matches: Matches, size: Size) -> dict[str, Column]:
    terms = matches.words
    shares = (matches.weights / matches.weights.sum()).astype(np.float32)
    # These have a row for each distinct word and a column for each term, and say how well the two match.
    same = same_words(batch.distinct, matches.terms)
    alike = likeness(batch.distinct, terms, same)
    held = alike.take(batch.words, axis=0)
    in_headings = np.maximum.reduceat(held, batch.heading_starts[:-1]).reshape(2, batch.size, -1).max(axis=0)
    counts, average_length = batch.counts @ same, size.characters / size.chunks
    vector, retrieved = matches.vector, matches.scores_of(batch.ids)
    return {
        "words": _relative(CorpusBM25(counts, batch.lengths, shares, average_length).scores()),
        "similar_words": _relative(_saturated(batch.counts @ alike, batch.lengths / average_length) @ shares),
        "coverage": np.minimum(counts, 1) @ shares,
        "close_together": _best_window(batch, held, in_headings, shares),
        "word_pairs": word_pairs(batch.distinct, batch.words, batch.chunk_of_word, batch.size, matches),
        "phrase": np.minimum(1, 2 * retrieved.phrases / matches.weights.sum()),
        "quoted": _quoted(batch, matches.query),
        "literal": _literal(batch, matches.query),
        "meaning": batch.vectors @ vector,
        "place_meaning": batch.location_vectors @ vector,
        "heading": in_headings @ shares,
        "heading_asked": _heading_asked(batch, same),
        **name_features(batch.candidates, matches.query, matches.class_hierarchy),
        "document_words": _relative(retrieved.document),
        "document_meaning": batch.document_vectors @ vector,
        "path_spelled": retrieved.is_spelled * _compound_share(matches.query),
    }


def likeness(words: Words, terms: Words, same: Floats) -> Floats:
    """How close each word is to each term in meaning, from 0 to 1. `same` says where they are one word."""
    alike: Floats = np.maximum(same, (words.directions @ terms.directions.T - _UNRELATED) / (1 - _UNRELATED))
    return alike


def _relative(scores: Column) -> Column:
    return scores / max(float(scores.max()), 1e-9)


def _saturated(counts: Floats, relative_lengths: Floats) -> Column:
    """Apply BM25's saturation: each further occurrence adds less, and a long text needs more of them."""
    return counts / (counts + (K1 * (1 - B + B * relative_lengths))[:, None])


def _best_window(batch: CandidateBatch, held: Floats, in_headings: Floats, shares: Floats) -> Column:
    """Measure how much of the query the best sentence-sized window of each chunk holds, with its headings."""
    windows = np.maximum.reduceat(held[: batch.text_starts[-1]], batch.window_starts)
    totals = np.maximum(windows, in_headings[batch.chunk_of_word[batch.window_starts]]) @ shares
    best: Column = np.maximum.reduceat(totals, batch.window_starts.searchsorted(batch.text_starts[:-1]))
    return best


def _pairs(stems: Numbers) -> Numbers:
    """Hash each run of two neighbouring stems."""
    return stems[:-1] ^ (stems[1:] >> 1)


def _triples(stems: Numbers) -> Numbers:
    return _pairs(stems[:-1]) ^ (stems[2:] >> 2)


def word_pairs(distinct: Words, words: Numbers, text_of_word: Numbers, count: int, matches: Matches) -> Column:
    """Measure the share of the query's pairs of neighbouring words that each text holds, weighted by rarity."""
    asked = look_up(matches.query.roots[:_MOST_PAIRS]).stems
    if len(asked) < 2:
        return np.zeros(count)
    rarities = (asked[:, None] == matches.words.stems) @ matches.weights + 0.3
    pairs, firsts = np.unique(_pairs(asked), return_index=True)
    weights = (rarities[:-1] + rarities[1:])[firsts]
    is_asked = (distinct.stems[:, None] == asked).any(axis=1)[words]
    places = np.flatnonzero(is_asked[:-1] & is_asked[1:])
    found, which = np.nonzero(_pairs(distinct.stems[words])[places, None] == pairs)
    held = np.zeros((count, len(pairs)))
    held[text_of_word[places[found]], which] = 1
    share: Column = held @ weights / weights.sum()
    return share


def _quoted(batch: CandidateBatch, query: Query) -> Column:
    """Count the runs of three words that each chunk shares with a pasted text, such as an error message."""
    if query.form != "pasted":
        return np.zeros(batch.size)
    asked = np.unique(_triples(look_up(query.roots[:_MOST_PAIRS]).stems))
    runs = _triples(batch.distinct.stems[batch.words])
    places = np.flatnonzero(np.isin(runs, asked))
    held = np.zeros((batch.size, len(asked)))
    held[batch.chunk_of_word[places], asked.searchsorted(runs[places])] = 1
    quoted: Column = np.log1p(held.sum(axis=1)) / 2
    return quoted


def _literal(batch: CandidateBatch, query: Query) -> Column:
    held = np.array([[each in chunk.text for chunk in batch.chunks] for each in query.literals], float)
    return held.mean(axis=0) if query.literals else np.zeros(batch.size)


def _heading_asked(batch: CandidateBatch, same: Floats) -> Column:
    """Measure the share of each chunk's own heading that the query holds."""
    starts = batch.heading_starts[: batch.size + 1]
    words = batch.words[starts[0] : starts[-1]]
    lengths = batch.distinct.lengths[words]
    asked, whole = np.add.reduceat([lengths * same[words].max(axis=1), lengths], starts[:-1] - starts[0], axis=1)
    share: Column = asked / np.maximum(whole, 1e-9)
    return share


def _compound_share(query: Query) -> float:
    """Measure how much of the query its longest compound is. A path alone says more than one in a traceback."""
    return min(1.0, max(map(len, query.compounds), default=0) / max(1, len(query.words)))
