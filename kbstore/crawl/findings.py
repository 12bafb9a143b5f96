"""Search on a crawl's behalf: the passages that it shows, and the stored pages that it should read first."""

from collections.abc import Sequence

from kbstore.analysis.query import Query
from kbstore.analysis.terms import stems
from kbstore.chunk_ids import document_of
from kbstore.search.ask import rank_by_words
from kbstore.search.budget import fit
from kbstore.search.rerank import Hit
from kbstore.search.searcher import Searcher
from kbstore.store import index
from kbstore.store.database import Database
from kbstore.store.index import Selection
from kbstore.values import LINK_LIST_SHARE, Passage

_DIGEST_CHARS = 6000


def _page_hits(searcher: Searcher, query: Query, count: int) -> list[tuple[str, Hit]]:
    hits = rank_by_words(searcher, query, ["doc"], count)["doc"] if query.terms else []
    places = index.places(searcher.connection, searcher.selection, {document_of(hit.chunk.id) for hit in hits})
    return [(places[document_of(hit.chunk.id)].location, hit) for hit in hits]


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
