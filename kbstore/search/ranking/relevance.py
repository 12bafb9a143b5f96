"""The features that compare a wording with each candidate. Each lies between about 0 and 1."""

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from kbstore.search.ranking.candidates import Pool
from kbstore.search.ranking.index import Size
from kbstore.search.ranking.lexicon import Floats, Numbers, Words, look_up
from kbstore.search.ranking.name_features import naming
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.retrieval import Matches

Column = NDArray[np.floating]
K1, B = 1.2, 0.7
# Words whose vectors have a lower cosine have nothing to do with each other.
_UNRELATED = 0.2
_MOST_PAIRS = 400


class CorpusBM25(BM25Okapi):  # type: ignore[misc]
    """Scores a few documents as part of a corpus. Built on them alone, BM25Okapi would get each IDF backwards."""

    def __init__(self, counts: Column, lengths: Column, idf: Column, average_length: float) -> None:
        self.doc_freqs = [dict(enumerate(row)) for row in counts.tolist()]
        self.doc_len, self.corpus_size = lengths, len(counts)
        self.idf, self.avgdl = dict(enumerate(idf.tolist())), average_length
        self.k1, self.b = K1, B

    def scores(self) -> Column:
        scores: Column = self.get_scores(self.idf)
        return scores


def relevance(pool: Pool, matches: Matches, size: Size) -> dict[str, Column]:
    terms = matches.words
    shares = (matches.weights / matches.weights.sum()).astype(np.float32)
    # For each distinct word of the pool and each term: how far the one stands for the other.
    same = _same_words(pool.distinct, matches)
    alike = np.maximum(same, (pool.distinct.directions @ terms.directions.T - _UNRELATED) / (1 - _UNRELATED))
    held = alike.take(pool.words, axis=0)
    in_headings = np.maximum.reduceat(held, pool.heading_starts[:-1]).reshape(2, pool.size, -1).max(axis=0)
    counts, average_length = pool.counts @ same, size.characters / size.chunks
    meaning, context = matches.meaning, matches.context(pool.ids)
    return {
        "words": _relative(CorpusBM25(counts, pool.lengths, shares, average_length).scores()),
        "similar_words": _relative(_saturated(pool.counts @ alike, pool.lengths / average_length) @ shares),
        "coverage": np.minimum(counts, 1) @ shares,
        "close_together": _best_window(pool, held, in_headings, shares),
        "word_pairs": _word_pairs(pool, matches),
        "phrase": np.minimum(1, 2 * context.phrases / matches.weights.sum()),
        "quoted": _quoted(pool, matches.query),
        "literal": _literal(pool, matches.query),
        "meaning": pool.vectors @ meaning,
        "place_meaning": pool.place_vectors @ meaning,
        "heading": in_headings @ shares,
        "heading_asked": _heading_asked(pool, same),
        **naming(pool.candidates, matches.query, matches.lineage),
        "document_words": _relative(context.document),
        "document_meaning": pool.document_vectors @ meaning,
        "path_spelled": context.is_spelled * _compound_share(matches.query),
    }


def _relative(scores: Column) -> Column:
    return scores / max(float(scores.max()), 1e-9)


def _saturated(counts: Floats, relative_lengths: Floats) -> Column:
    """Each further mention adds less, and a long text needs more of them."""
    return counts / (counts + (K1 * (1 - B + B * relative_lengths))[:, None])


def _same_words(distinct: Words, matches: Matches) -> Floats:
    same: Floats = (distinct.stems[:, None] == matches.words.stems).astype(np.float32)
    owners = np.array([at for at, term in enumerate(matches.terms) for _ in term.related], np.int64)
    related = look_up(word for term in matches.terms for word in term.related)
    rows, found = np.nonzero(distinct.stems[:, None] == related.stems)
    np.maximum.at(same, (rows, owners[found]), matches.related_shares[owners[found]])
    return same


def _best_window(pool: Pool, held: Floats, in_headings: Floats, shares: Floats) -> Column:
    """How much of the query one stretch of about a sentence holds, with its headings."""
    windows = np.maximum.reduceat(held[: pool.text_starts[-1]], pool.window_starts)
    totals = np.maximum(windows, in_headings[pool.chunk_of_word[pool.window_starts]]) @ shares
    best: Column = np.maximum.reduceat(totals, pool.window_starts.searchsorted(pool.text_starts[:-1]))
    return best


def _triples(stems: Numbers) -> Numbers:
    return _pairs(stems[:-1]) ^ (stems[2:] >> 2)


def _pairs(stems: Numbers) -> Numbers:
    return stems[:-1] ^ (stems[1:] >> 1)


def _word_pairs(pool: Pool, matches: Matches) -> Column:
    """The share of the query's pairs of neighbouring words that a chunk holds, by their rarity."""
    asked = look_up(matches.query.words[:_MOST_PAIRS]).stems
    if len(asked) < 2:
        return np.zeros(pool.size)
    rarities = (asked[:, None] == matches.words.stems) @ matches.weights + 0.3
    pairs, firsts = np.unique(_pairs(asked), return_index=True)
    weights = (rarities[:-1] + rarities[1:])[firsts]
    is_asked = (pool.distinct.stems[:, None] == asked).any(axis=1)[pool.words]
    places = np.flatnonzero(is_asked[:-1] & is_asked[1:])
    found, which = np.nonzero(_pairs(pool.distinct.stems[pool.words])[places, None] == pairs)
    held = np.zeros((pool.size, len(pairs)))
    held[pool.chunk_of_word[places[found]], which] = 1
    share: Column = held @ weights / weights.sum()
    return share


def _quoted(pool: Pool, query: Query) -> Column:
    """How many runs of three words a chunk shares with a pasted text. A manual quotes its error messages."""
    if query.form != "pasted":
        return np.zeros(pool.size)
    asked = np.unique(_triples(look_up(query.words[:_MOST_PAIRS]).stems))
    runs = _triples(pool.distinct.stems[pool.words])
    places = np.flatnonzero(np.isin(runs, asked))
    held = np.zeros((pool.size, len(asked)))
    held[pool.chunk_of_word[places], asked.searchsorted(runs[places])] = 1
    quoted: Column = np.log1p(held.sum(axis=1)) / 2
    return quoted


def _literal(pool: Pool, query: Query) -> Column:
    held = np.array([[each in chunk.text for chunk in pool.chunks] for each in query.literals], float)
    return held.mean(axis=0) if query.literals else np.zeros(pool.size)


def _heading_asked(pool: Pool, same: Floats) -> Column:
    """The share of a chunk's own heading that the query holds."""
    starts = pool.heading_starts[: pool.size + 1]
    words = pool.words[starts[0] : starts[-1]]
    lengths = pool.distinct.lengths[words]
    asked, whole = np.add.reduceat([lengths * same[words].max(axis=1), lengths], starts[:-1] - starts[0], axis=1)
    share: Column = asked / np.maximum(whole, 1e-9)
    return share


def _compound_share(query: Query) -> float:
    """A path that is the whole query says more than one in a traceback."""
    return min(1.0, max(map(len, query.compounds), default=0) / max(1, len(query.words)))
