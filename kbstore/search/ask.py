"""The one road for questions: terms, FTS5 candidates, the BM25 rerank, and the budget."""

from collections.abc import Callable, Sequence

from kbstore.models import LINK_LIST_SHARE, POSITION_BITS, Kind, Passage
from kbstore.search.budget import fit
from kbstore.search.candidates import Matches
from kbstore.search.rerank import Hit, rerank
from kbstore.search.searcher import Searcher, select_sources
from kbstore.store import index
from kbstore.store.database import Database
from kbstore.store.index import Selection
from kbstore.text.query import Query
from kbstore.text.terms import stems

# The wide number is for sentences, where the first stage is least sure: of code, and before a rerank by meaning.
CANDIDATES, WIDE_CANDIDATES = 40, 100
_DIGEST_CHARS = 6000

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


def _page_hits(searcher: Searcher, query: Query, count: int) -> list[tuple[str, Hit]]:
    hits = rank_by_words(searcher, query, ["doc"], count)["doc"] if query.terms else []
    places = index.places(searcher.connection, searcher.selection, {hit.chunk.id >> POSITION_BITS for hit in hits})
    return [(places[hit.chunk.id >> POSITION_BITS].location, hit) for hit in hits]


def crawl_passages(
    database: Database, crawl_id: int, text: str, support: Sequence[str | int] | None, count: int
) -> list[Passage]:
    """The best passages of one crawl's pages. `support`, a URL and a chunk's position, goes first."""
    with database.read() as connection:
        searcher, query = Searcher(database, connection, Selection(crawl=crawl_id)), Query(text)
        hits = [hit for _, hit in _page_hits(searcher, query, count)]
        hits = [hit for hit in hits if hit.score >= hits[0].score / 2]
        if support and (chunk := index.page_chunk(connection, str(support[0]), int(support[1]))):
            hits = [Hit(chunk, hits[0].score if hits else 1.0), *(hit for hit in hits if hit.chunk.id != chunk.id)]
        return fit(searcher, query, {"doc": hits[:count]}, _DIGEST_CHARS)["doc"]


def best_pages(database: Database, crawl_id: int, text: str) -> dict[str, float]:
    """The score of each matching page's best passage."""
    with database.read() as connection:
        hits = _page_hits(Searcher(database, connection, Selection(crawl=crawl_id)), Query(text), 200)
    return {url: round(hit.score, 4) for url, hit in reversed(hits)}


def promising_pages(database: Database, query: Query, scope: str, count: int = 5) -> list[str]:
    """Stored pages of a site with a passage that holds much of the query, those that hold most first."""
    from kbstore.store.sources import all_sources

    def share(hit: Hit) -> float:
        held = set(stems(f"{hit.chunk.heading} {hit.chunk.text}"))
        return sum(term.weight for term in query.terms if term.stem in held) / sum(term.weight for term in query.terms)

    with database.read() as connection:
        related = [s.id for s in all_sources(connection) if s.origin.startswith(scope) or scope.startswith(s.origin)]
        hits = _page_hits(Searcher(database, connection, Selection(tuple(related))), query, 20) if related else []
    shares = sorted(
        ((share(hit), url) for url, hit in hits[:20] if hit.chunk.link_share < LINK_LIST_SHARE),
        key=lambda pair: -pair[0],
    )
    return list(dict.fromkeys(url for held, url in shares if held >= 0.5))[:count]
