"""The second stage: read the candidates, and rank them with rank-bm25 on the whole corpus's statistics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rank_bm25 import BM25Okapi

from kbstore.analysis.query import Query
from kbstore.analysis.signals import CHANGELOG, Heading, read_heading, squeezed
from kbstore.analysis.terms import find_stems, stem
from kbstore.chunk_ids import position_of
from kbstore.search.candidates import Candidate, Matches
from kbstore.search.searcher import Searcher
from kbstore.store import index
from kbstore.store.index import StoredChunk

K1, B = 1.0, 0.6
# Query terms within this many bytes of each other add this share of their weight again.
NEARNESS_WINDOW, NEARNESS_WEIGHT = 50, 0.3
NAME_WEIGHT = 0.5
# How surely a name is the one asked for: the whole query, or the end of `package.module.name`.
_EXACT, _EXACT_ENDING = 2.0, 1.5
# A document's opening says what the rest is about.
OPENING_BONUS = 0.12
LINK_PENALTY = 0.8
# A question in plain words is usually answered by prose, and not by a listing.
LISTING_PENALTY = 0.2
CHANGELOG_FACTOR = 0.65
COPY_FACTOR = 0.7


@dataclass(slots=True)
class Hit:
    chunk: StoredChunk
    score: float
    # The chunk defines the very name that was asked for.
    is_exact: bool = False


class CorpusBM25(BM25Okapi):  # type: ignore[misc]
    """Scores a few documents as part of a corpus. Built on them alone, BM25Okapi would get each IDF backwards."""

    def __init__(
        self, counts: Sequence[dict[str, float]], lengths: list[int], idf: dict[str, float], average_length: float
    ) -> None:
        self.doc_freqs, self.doc_len, self.corpus_size = counts, lengths, len(counts)
        self.idf, self.avgdl = idf, average_length
        self.k1, self.b = K1, B


def rerank(searcher: Searcher, query: Query, matches: Matches, candidates: Sequence[Candidate]) -> list[Hit]:
    """Best first, and each text once."""
    loaded = index.load_chunks(searcher.connection, [candidate.id for candidate in candidates]) if candidates else {}
    # An empty file is found by its path, but has no chunk.
    if not (candidates := [candidate for candidate in candidates if candidate.id in loaded]):
        return []
    chunks = [loaded[candidate.id] for candidate in candidates]
    # A term and its related words count as one, the related ones for less.
    meanings = {
        stem(word): (term.stem, related_idf / (term.weight * rarity))
        for term, rarity, related_idf in zip(query.terms, matches.idf, matches.related_idf, strict=True)
        for word in term.related
    } | {term.stem: (term.stem, 1.0) for term in query.terms}
    weights = {term.stem: weight for term, weight in zip(query.terms, matches.weights, strict=True)}
    headings = [read_heading(chunk.heading, chunk.kind == "code") for chunk in chunks]
    occurrences = find_stems([chunk.text for chunk in chunks], meanings)
    tallies = (_tally(*each, meanings, weights) for each in zip(occurrences, headings, strict=True))
    counts, nearness = zip(*tallies, strict=True)
    corpus = searcher.corpus
    bm25 = CorpusBM25(counts, [len(chunk.text) for chunk in chunks], weights, corpus.total_length / corpus.chunk_count)

    names = _asked_names(query)
    wants_changes = bool(CHANGELOG.search(query.text))
    total_weight = sum(weights.values())
    hits = []
    scores = bm25.get_scores(weights).tolist()
    for chunk, heading, candidate, score, near in zip(chunks, headings, candidates, scores, nearness, strict=True):
        named = max(map(names.__getitem__, filter(names.__contains__, heading.names)), default=0.0)
        score += candidate.context_score + NEARNESS_WEIGHT * near + NAME_WEIGHT * named * total_weight
        score *= 1 + OPENING_BONUS / (1 + position_of(chunk.id) / 3)
        if chunk.kind == "doc":
            score *= 1 - LINK_PENALTY * (chunk.link_share / 100) ** 2
            score *= CHANGELOG_FACTOR if heading.is_changelog and not wants_changes else 1
            if query.is_sentence:
                score *= 1 - LISTING_PENALTY * sum(map(len, chunk.text.split("```")[1::2])) / len(chunk.text)
        hits.append(Hit(chunk, score, is_exact=named >= _EXACT_ENDING))
    if query.last_name and chunks[0].kind == "code":
        _lift_definitions(hits)
    return without_copies(hits)


def _lift_definitions(hits: list[Hit]) -> None:
    """A name's definition comes before any mention of it, however exact."""
    definitions = [hit for hit in hits if hit.is_exact]
    shortfall = max(hit.score for hit in hits) / max((hit.score for hit in definitions), default=1)
    for hit in definitions if shortfall > 1 else ():
        hit.score *= 1.01 * shortfall


def _tally(
    occurrences: list[tuple[int, str]],
    heading: Heading,
    meanings: dict[str, tuple[str, float]],
    weights: dict[str, float],
) -> tuple[dict[str, float], float]:
    """How often each term occurs, and the weight of those that stand near another."""
    counts: dict[str, float] = {}
    near: set[str] = set()
    last_term, last_position = "", -NEARNESS_WINDOW
    for position, word in occurrences:
        term, share = meanings[word]
        counts[term] = counts.get(term, 0) + share
        if position - last_position < NEARNESS_WINDOW and term != last_term:
            near.update((term, last_term))
        last_term, last_position = term, position
    for word in heading.stems.intersection(meanings):
        term, share = meanings[word]
        counts[term] = counts.get(term, 0) + share
    return counts, sum(map(weights.__getitem__, near))


def _asked_names(query: Query) -> dict[str, float]:
    """Names that the query may be asking for. A part of the query counts by its share of it."""
    pieces = [squeezed(piece) for piece in re.split(r"[\s.:]+", query.text)[:12]]
    total = sum(map(len, pieces))
    runs = ("".join(pieces[start:end]) for start in range(len(pieces)) for end in range(start + 1, len(pieces) + 1))
    names = {run: (len(run) / total) ** 3 for run in runs if run}
    if query.last_name:
        names |= {"".join(pieces[start:]): _EXACT_ENDING for start in range(len(pieces))}
    return names | {"".join(pieces): _EXACT, "": 0.0}


def without_copies(hits: list[Hit]) -> list[Hit]:
    """Sort, drop repeated texts, and lower those that start like a better one."""
    texts, openings = set(), set()
    kept = []
    for hit in sorted(hits, key=_order):
        text = hit.chunk.text.strip()
        if text and text not in texts:
            hit.score *= COPY_FACTOR if text[:150] in openings else 1
            texts.add(text)
            openings.add(text[:150])
            kept.append(hit)
    return sorted(kept, key=_order)


def _order(hit: Hit) -> tuple[float, int]:
    return -hit.score, hit.chunk.id
