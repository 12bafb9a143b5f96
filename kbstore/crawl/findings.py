"""Search on a crawl's behalf: the passages that it shows, and the stored pages that it should read first."""

from kbstore.analysis.query import Query
from kbstore.analysis.terms import stems
from kbstore.chunk_ids import document_of
from kbstore.ranking.scorer import Hit, rank
from kbstore.search.budget import fit
from kbstore.search.searcher import Searcher
from kbstore.store import crawls, documents, index, sources, versions
from kbstore.store.database import Database
from kbstore.store.index import Selection
from kbstore.values import LINK_LIST_SHARE, Chunk, Passage, PassageRef

_DIGEST_CHARS = 6000


def _page_hits(searcher: Searcher, query: Query, count: int) -> list[tuple[str, Hit]]:
    return [(hit.location, hit) for hit in rank(searcher, query, kinds=["doc"], count=count).hits]


def crawl_passages(
    database: Database, crawl_id: int, text: str, support: PassageRef | None, count: int
) -> list[Passage]:
    """The best passages of one crawl's pages. `support` goes first, as it was when it was judged."""
    with database.read() as connection:
        searcher, query = Searcher(database, connection, Selection(crawl=crawl_id)), Query(text)
        hits = [hit for _, hit in _page_hits(searcher, query, count)]
        hits = [hit for hit in hits if hit.score >= hits[0].score / 2]
        score = hits[0].score if hits else 1.0
        judged = documents.passage_at(connection, support) if support else None
        earlier = []
        if support and judged:
            chunk_id, title, chunk = judged
            if index.places(connection, searcher.selection, [document_of(chunk_id)]):
                first = Hit(index.load_chunks(connection, [chunk_id])[chunk_id], support.url, score)
                hits = [first, *(hit for hit in hits if hit.chunk.id != chunk_id)]
            else:
                crawl = crawls.find_crawl(connection, crawl_id)
                source = sources.source_by_id(connection, crawl.source_id).name
                earlier = [
                    _earlier_passage(support.url, source, crawl.settings.label or versions.LATEST, title, chunk, score)
                ]
                hits = [hit for hit in hits if hit.chunk.digest != chunk.digest]
        excerpts, _ = fit(searcher, hits[: count - len(earlier)], _DIGEST_CHARS)
        return earlier + [excerpt.passage(query) for excerpt in excerpts]


def _earlier_passage(url: str, source: str, version: str, title: str, chunk: Chunk, score: float) -> Passage:
    """From a page that has changed since."""
    location = f"{url}#{chunk.anchor}" if chunk.anchor else url
    return Passage(
        text=chunk.text.strip("\n"),
        score=round(score, 4),
        source=source,
        version=version,
        location=location,
        title=title,
        heading=chunk.heading,
    )


def best_pages(database: Database, crawl_id: int, text: str) -> dict[str, float]:
    """From 0 to 1, by each page's best passage. The best scores the share of the query that it holds."""
    query = Query(text)
    with database.read() as connection:
        hits = _page_hits(Searcher(database, connection, Selection(crawl=crawl_id)), query, 200)
    hits = [(url, hit) for url, hit in hits if hit.score > 0]
    scale = _share(query, hits[0][1]) / hits[0][1].score if hits else 0
    return {url: round(hit.score * scale, 4) for url, hit in reversed(hits)}


def _share(query: Query, hit: Hit) -> float:
    held = set(stems(f"{hit.chunk.heading} {hit.chunk.text}"))
    return sum(term.weight for term in query.terms if term.stem in held) / sum(term.weight for term in query.terms)


def promising_pages(database: Database, query: Query, scope: str, count: int = 5) -> list[str]:
    """Stored pages of a site with a passage that holds much of the query, those that hold most first."""
    with database.read() as connection:
        sites = (each for each in sources.all_sources(connection) if each.is_site)
        related = [
            version.id
            for site in sites
            for version in versions.versions_of(connection, site.id)
            if version.site.scope.startswith(scope) or scope.startswith(version.site.scope)
        ]
        hits = _page_hits(Searcher(database, connection, Selection(tuple(related))), query, 20) if related else []
    shares = sorted(
        ((_share(query, hit), url) for url, hit in hits[:20] if hit.chunk.link_share < LINK_LIST_SHARE),
        key=lambda pair: -pair[0],
    )
    return list(dict.fromkeys(url for held, url in shares if held >= 0.5))[:count]
