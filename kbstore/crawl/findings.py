"""Search on a crawl's behalf: the passages that it shows, and the stored pages that it should read first."""

from collections.abc import Sequence

from kbstore.core.values import LINK_LIST_SHARE, SHOWN_PASSAGES, CrawlVerdict, PassageRef, StoredChunk, navigation_share
from kbstore.extract.terms import stems
from kbstore.reports import Passage
from kbstore.search.budget import fit
from kbstore.search.excerpts.choice import with_excerpts
from kbstore.search.quotes import Quote
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.scorer import Hit, Ranking, rank
from kbstore.search.searcher import Searcher
from kbstore.store import crawls, documents, sources, versions
from kbstore.store.database import Database
from kbstore.store.index import Place, Selection

# For each passage asked for. Five fill about a screen.
_CHARS_A_PASSAGE = 600


def _page_hits(searcher: Searcher, query: Query, count: int) -> list[Hit]:
    return rank(searcher, query, kinds=["doc"], count=count).hits


def crawl_passages(database: Database, crawl_id: int, text: str, verdict: CrawlVerdict, count: int) -> list[Passage]:
    """Those behind the verdict, as they were when they were judged, and then the best others of the crawl's pages."""
    with database.read() as connection:
        searcher = Searcher(database, connection, Selection(crawl=crawl_id))
        query = searcher.query(text, verdict.wordings)
        needs_more = not verdict.shown or count > SHOWN_PASSAGES
        others = _page_hits(searcher, query, count) if needs_more else []
        judged = verdict.shown
        if not judged and verdict.support and verdict.is_sufficient:
            judged = [(verdict.support, others[0].score if others else 1.0)]
        hits, earlier = _load(searcher, judged[:count], crawls.find_crawl(connection, crawl_id))
        known = {hit.chunk.id for hit in hits}
        hits += [hit for hit in others if hit.chunk.id not in known and hit.score >= others[0].score / 2]
        room = _CHARS_A_PASSAGE * max(count, SHOWN_PASSAGES, 2 * len(verdict.parts))
        quotes, _ = fit(searcher, hits[: count - len(earlier)], room)
        for at, quote in earlier.items():
            quotes.insert(at, quote)
        queries = [query, *(Query(each, query.language) for each in verdict.wordings)]
        wordings = [Matches(searcher, each, ["doc"]) for each in queries if each.terms]
    return with_excerpts(quotes, Ranking(hits, wordings, [1 / len(wordings) for _ in wordings], searcher.size))


def _load(
    searcher: Searcher, judged: Sequence[tuple[PassageRef, float]], crawl: crawls.Crawl
) -> tuple[list[Hit], dict[int, Quote]]:
    """Those that are still searched, and by their places in the list, those whose pages have changed."""
    hits, earlier = [], {}
    for at, (reference, score) in enumerate(judged):
        if found := documents.passage_at(searcher.connection, reference):
            chunk_id, title, chunk = found
            if current := searcher.load([chunk_id]):
                hits.append(Hit(current[0].chunk, current[0].location, score))
            else:
                source = sources.source_by_id(searcher.connection, crawl.source_id).name
                version = crawl.settings.label or versions.LATEST
                values = {name: getattr(chunk, name) for name in StoredChunk._fields[2:]}
                stored = StoredChunk(chunk_id, "doc", **values)
                place = Place(source, version, reference.url, title, is_page=True)
                earlier[at] = Quote(Hit(stored, reference.url, score), place, [stored])
    return hits, earlier


def best_pages(database: Database, crawl_id: int, text: str) -> dict[str, float]:
    """From 0 to 1, by each page's best passage. The best scores the share of the query that it holds."""
    with database.read() as connection:
        searcher = Searcher(database, connection, Selection(crawl=crawl_id))
        query = searcher.query(text)
        hits = _page_hits(searcher, query, 200)
    hits = [hit for hit in hits if hit.score > 0]
    scale = _share(query, hits[0]) / hits[0].score if hits else 0
    return {hit.location: round(hit.score * scale, 4) for hit in reversed(hits)}


def _share(query: Query, hit: Hit) -> float:
    held = set(stems(f"{hit.chunk.heading} {hit.chunk.text}", query.language))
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
        ((_share(query, hit), hit.location) for hit in hits[:20] if navigation_share(hit.chunk) < LINK_LIST_SHARE),
        key=lambda pair: -pair[0],
    )
    return list(dict.fromkeys(url for held, url in shares if held >= 0.5))[:count]
