"""The one road for questions: terms, FTS5 candidates, the BM25 rerank, and the budget."""

from collections.abc import Callable, Sequence

from kbstore.analysis.query import Query
from kbstore.content import Kind
from kbstore.search.budget import fit
from kbstore.search.candidates import Matches
from kbstore.search.rerank import Hit, rerank
from kbstore.search.searcher import Searcher, select_sources
from kbstore.store.database import Database
from kbstore.values import Passage

# The wide number is for sentences, where the first stage is least sure: of code, and before a rerank by meaning.
CANDIDATES, WIDE_CANDIDATES = 40, 100

Ranker = Callable[[Searcher, Query, Sequence[Kind], int], dict[Kind, list[Hit]]]


def rank_by_words(searcher: Searcher, query: Query, kinds: Sequence[Kind], count: int) -> dict[Kind, list[Hit]]:
    matches = Matches(searcher, query)
    ranked = {}
    for kind in kinds:
        usual = WIDE_CANDIDATES if query.is_sentence and kind == "code" else CANDIDATES
        ranked[kind] = rerank(searcher, query, matches, matches.best(kind, max(usual, 2 * count)))
    return ranked


def ask(
    database: Database,
    text: str,
    kinds: Sequence[Kind],
    *,
    score_ratio: float,
    max_results: int,
    max_chars: int,
    source: str | Sequence[str] | None,
    choose_ranker: Callable[[Searcher], Ranker],
) -> dict[Kind, list[Passage]]:
    query = Query(text)
    with database.read() as connection:
        searcher = Searcher(database, connection, select_sources(connection, source))
        if not query.terms:
            return {kind: [] for kind in kinds}
        ranked = choose_ranker(searcher)(searcher, query, kinds, max_results)
        kept = {
            kind: [hit for hit in hits[:max_results] if hit.score >= score_ratio * hits[0].score]
            for kind, hits in ranked.items()
        }
        return fit(searcher, query, kept, max_chars)
