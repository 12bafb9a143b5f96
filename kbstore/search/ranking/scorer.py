"""Ranks chunks. A score is a weighted sum of features, so `--explain` can show what each one adds."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

import numpy as np
from threadpoolctl import ThreadpoolController

from kbstore.core.content import Kind
from kbstore.core.values import StoredChunk
from kbstore.search.ranking.candidates import CandidateBatch, query_vector
from kbstore.search.ranking.fusion import phrase_bonus, single_wording_bonus, wording_weights
from kbstore.search.ranking.index import Candidate, Index, Size
from kbstore.search.ranking.lexicon import look_up
from kbstore.search.ranking.name_features import EXACT_ENDING
from kbstore.search.ranking.priors import is_not_current, priors
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.relevance import Column, relevance
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.weights import WEIGHTS

# How many chunks the scorer reads for a name, a pasted text, any other question, and each other wording.
_NAME_CANDIDATES, _PASTED_CANDIDATES, _CANDIDATES, _WORDING_CANDIDATES = 30, 100, 44, 30
# If few chunks match and the index has at most this many, the others become candidates when they have this cosine.
_MOST_UNMATCHED, _LEAST_MEANING = 400, 0.25
# A chunk with this cosine to a better hit gets these points.
_REPEAT_COSINE, _REPEAT_POINTS = 0.9, -2.0
# Documents that are not current lose at least the first number of points. If they lead by less than the second, they
# lose enough to fall behind by the third. The benchmarks hold too few such documents for these to be fitted.
_NOT_CURRENT_POINTS, _DECISIVE_LEAD, _BEHIND_CURRENT = 3.0, 9.0, 2.0

_thread_pools = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@dataclass(slots=True)
class Hit:
    chunk: StoredChunk
    location: str
    score: float
    features: dict[str, float] = field(default_factory=dict)
    # What each feature adds to the score.
    parts: dict[str, float] = field(default_factory=dict)
    # The features for the question alone. `features` has the weighted mean over all wordings.
    own_features: dict[str, float] = field(default_factory=dict)
    # The title of the chunk's document.
    title: str = ""

    @property
    def section(self) -> tuple[str, str, str]:
        return self.location, self.chunk.heading, self.chunk.anchor

    @property
    def is_exact(self) -> bool:
        """Whether the chunk defines the name that was asked for."""
        return self.features.get("name", 0) >= EXACT_ENDING


@dataclass(frozen=True)
class Ranking:
    """The hits, best first and without duplicate texts. The first of `wordings` is the question itself."""

    hits: list[Hit]
    wordings: list[Matches]
    # How much each wording counts. They sum to 1.
    shares: list[float]
    size: Size


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Run matrix products on one thread, since ours are so small that waking others takes longer than the work.

    The limit holds for the whole process, so the last caller to leave lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@_one_blas_thread()
def rank(
    index: Index,
    question: Query,
    also: Sequence[Query] = (),
    *,
    kinds: Sequence[Kind] = ("code", "doc"),
    count: int = 20,
    least_candidates: int = 0,
    nearby: Sequence[int] = (),
) -> Ranking:
    """Score the chunks in `nearby`, and at least `count` matching ones of each kind and `least_candidates` in all."""
    wordings = [Matches(index, query, kinds) for query in (question, *also) if query.terms]
    candidates = _candidates(index, wordings, kinds, count, least_candidates, nearby) if wordings else []
    if not candidates:
        return Ranking([], wordings, [1 / len(wordings) for _ in wordings], index.size)
    batch = CandidateBatch(candidates, question.language)
    of_texts = priors(batch, question)
    columns = [relevance(batch, matches, index.size) | of_texts for matches in wordings]
    names = list(columns[0])
    features = np.array([list(each.values()) for each in columns])
    weights = np.array([[WEIGHTS["scorer"][name][each.query.form] for name in names] for each in wordings])
    parts = features * weights[:, :, None]
    scores = parts.sum(axis=1)
    trust = wording_weights(wordings, scores)
    shares = trust / trust.sum()
    points = dict(zip(names, np.tensordot(shares, parts, 1), strict=True))
    if len(wordings) > 1:
        points["best_of_one_wording"] = single_wording_bonus(scores, trust)
        points["phrases_of_a_wording"] = phrase_bonus(features[:, names.index("word_pairs")], shares)
    points["not_current"] = -_NOT_CURRENT_POINTS * is_not_current(batch, question)
    points["like_a_better_hit"] = _REPEAT_POINTS * _is_repeat(batch, np.sum(list(points.values()), axis=0))
    values, rows = np.tensordot(shares, features, 1).T.tolist(), np.array(list(points.values())).T.tolist()
    hits = [
        Hit(
            each.chunk,
            each.location,
            sum(row),
            _named(names, mean),
            _named(points, row),
            _named(names, own),
            each.title,
        )
        for each, mean, own, row in zip(candidates, values, features[0].T.tolist(), rows, strict=True)
    ]
    return Ranking(_best_first(hits), wordings, shares.tolist(), index.size)


def _named(names: Iterable[str], values: list[float]) -> dict[str, float]:
    return dict(zip(names, values, strict=True))


def _is_repeat(batch: CandidateBatch, scores: Column) -> Column:
    """Mark the near-duplicates of better hits. A reply has room for few passages, so each should say something new."""
    scores = scores.round(3) - np.argsort(np.argsort(batch.ids)) * 1e-7
    return np.where(((batch.cosines > _REPEAT_COSINE) & (scores > scores[:, None])).any(axis=1), 1.0, 0.0)


def _candidates(
    index: Index,
    wordings: list[Matches],
    kinds: Sequence[Kind],
    count: int,
    least_candidates: int,
    nearby: Sequence[int],
) -> list[Candidate]:
    first, *others = wordings
    is_name = first.query.form == "name"
    size = max(
        {"name": _NAME_CANDIDATES, "pasted": _PASTED_CANDIDATES}.get(first.query.form, _CANDIDATES),
        count + count // 2,
        least_candidates,
    )
    lists = [first.best(size, count), *(each.best(_WORDING_CANDIDATES, 0) for each in others), nearby]
    ids = dict.fromkeys(chain.from_iterable(lists))
    candidates = index.load(list(ids))
    if len(ids) < _NAME_CANDIDATES and not is_name and index.size.chunks <= _MOST_UNMATCHED:
        unmatched = index.load([each for each in index.chunk_ids(kinds) if each not in ids])
        candidates += [each for cosine, each in by_meaning(unmatched, first.query) if cosine >= _LEAST_MEANING][:count]
    return candidates


def by_meaning(candidates: Sequence[Candidate], query: Query) -> list[tuple[float, Candidate]]:
    """Sort candidates by the cosine between their static vectors and the query's, closest first."""
    vector = query_vector(query.terms, look_up((term.root for term in query.terms), query.language))
    starts = range(0, len(candidates), _CANDIDATES)
    batches = (CandidateBatch(candidates[at : at + _CANDIDATES], query.language) for at in starts)
    cosines = chain.from_iterable((batch.vectors @ vector).tolist() for batch in batches)
    return sorted(zip(cosines, candidates, strict=True), key=lambda pair: -pair[0])


def with_sentence_model(ranking: Ranking, cosines: Mapping[int, float]) -> Ranking:
    """Rerank by a sentence model's cosines, given by chunk id. They are standardised, since models differ in range."""
    if not cosines:
        return ranking
    lowest, spread = min(cosines.values()), max(float(np.std(list(cosines.values()))), 0.03)
    weight = WEIGHTS["sentence_model"][ranking.wordings[0].query.form]
    hits = []
    for hit in ranking.hits:
        cosine = cosines.get(hit.chunk.id, lowest)
        points = weight * (cosine - lowest) / spread
        features, parts = hit.features | {"sentence_model": cosine}, hit.parts | {"sentence_model": points}
        hits.append(replace(hit, score=hit.score + points, features=features, parts=parts))
    return replace(ranking, hits=_best_first(hits))


def _behind_current(hits: list[Hit]) -> list[Hit]:
    """Put the hits that are not current behind the best that is, since an old document is often worded more like the
    question. A decisive lead means that only the old one answers."""
    old = {at: hit.score - hit.parts["not_current"] for at, hit in enumerate(hits) if hit.parts.get("not_current")}
    if not 0 < len(old) < len(hits):
        return hits
    lead = max(old.values()) - max(hit.score for at, hit in enumerate(hits) if at not in old)
    points = -max(_NOT_CURRENT_POINTS, lead + _BEHIND_CURRENT if lead < _DECISIVE_LEAD else 0)
    return [
        replace(hit, score=old[at] + points, parts=hit.parts | {"not_current": points}) if at in old else hit
        for at, hit in enumerate(hits)
    ]


def _best_first(hits: list[Hit]) -> list[Hit]:
    by_text: dict[str, Hit] = {}
    for hit in sorted(_behind_current(hits), key=lambda hit: (-round(hit.score, 4), hit.chunk.id)):
        by_text.setdefault(hit.chunk.text.strip(), hit)
    return [hit for text, hit in by_text.items() if text]
