"""Every URL that a crawl has met, and what became of it."""

from collections.abc import Callable, Collection, Iterable, Iterator

from sqlalchemy import Connection, Integer, func, literal_column, select, update

from kbstore.core.specs import WITH_LOGIN
from kbstore.core.values import Lead
from kbstore.store.bulk import batches, each_of, insert_rows
from kbstore.store.schema import frontier

_LEADS = select(*(frontier.c[name] for name in Lead._fields))
_ROWID = literal_column("rowid", Integer)


def add_leads(connection: Connection, crawl_id: int, leads: Iterable[Lead]) -> None:
    """A URL met again keeps its state, unless a better way to it lifts the reason for which it was skipped."""
    reopens = "state = 'skipped' AND reason IN ('too_deep', 'trap') AND excluded.state = 'pending'"
    insert_rows(
        connection,
        frontier,
        ((crawl_id, *lead) for lead in leads),
        f"""(crawl_id, url) DO UPDATE SET depth = min(depth, excluded.depth),
            state = iif({reopens}, 'pending', state), reason = iif({reopens}, NULL, reason)
            WHERE excluded.depth < depth OR {reopens}""",
    )


def update_leads(connection: Connection, crawl_id: int, leads: Iterable[Lead]) -> None:
    insert_rows(
        connection,
        frontier,
        ((crawl_id, *lead) for lead in leads),
        "(crawl_id, url) DO UPDATE SET state = excluded.state, reason = excluded.reason, score = excluded.score",
    )


def next_pending(connection: Connection, crawl_id: int, limit: int, *, maps: bool = False) -> list[Lead]:
    """Shallowest first, then in the order met."""
    rows = connection.exec_driver_sql(
        "SELECT url, depth, anchor_text, score FROM frontier WHERE crawl_id = ? AND state = 'pending' AND is_map = ? "
        "ORDER BY depth, rowid LIMIT ?",
        (crawl_id, maps, limit),
    )
    return [Lead(url, depth, text, score=score, is_map=maps) for url, depth, text, score in rows.all()]


def all_leads(connection: Connection, crawl_id: int, state: str | None = None, limit: int | None = None) -> list[Lead]:
    query = _LEADS.where(frontier.c.crawl_id == crawl_id)
    if state:
        query = query.where(frontier.c.state == state, ~frontier.c.is_map)
    return list(map(Lead._make, connection.execute(query.order_by(_ROWID).limit(limit))))


def find_leads(connection: Connection, crawl_id: int, urls: Collection[str]) -> list[Lead]:
    query = _LEADS.where(frontier.c.crawl_id == crawl_id, frontier.c.url.in_(each_of(urls)))
    return list(map(Lead._make, connection.execute(query)))


def urls_beneath(connection: Connection, crawl_id: int, folder: str) -> Iterator[str]:
    beneath = frontier.c.url.between(folder, f"{folder}\x7f")
    with connection.scalars(select(frontier.c.url).where(frontier.c.crawl_id == crawl_id, beneath)) as found:
        yield from found


def open_leads(connection: Connection, crawl_id: int, reasons: Collection[str], *, pending: bool) -> Iterator[Lead]:
    """Those skipped for one of `reasons`, and perhaps the pending ones. They may be changed along the way."""
    is_open = (frontier.c.state == "skipped") & frontier.c.reason.in_(reasons)
    is_open = is_open | (frontier.c.state == "pending") if pending else is_open
    query = _LEADS.where(frontier.c.crawl_id == crawl_id, is_open, ~frontier.c.is_map).order_by(frontier.c.url)
    after = ""
    while leads := list(map(Lead._make, connection.execute(query.where(frontier.c.url > after).limit(5000)))):
        yield from leads
        after = leads[-1].url


def count_leads(connection: Connection, crawl_id: int, state: str) -> int:
    ours = (frontier.c.crawl_id == crawl_id, frontier.c.state == state, ~frontier.c.is_map)
    return connection.scalar(select(func.count()).where(*ours)) or 0


def skipped_by_reason(connection: Connection, crawl_id: int) -> dict[str, tuple[int, str]]:
    """For each reason, how many links, and one of them."""
    rows = connection.exec_driver_sql(
        "SELECT reason, count(*), min(url) FROM skipped_links WHERE crawl_id = ? GROUP BY reason ORDER BY 2 DESC",
        (crawl_id,),
    )
    return {reason: (count, example) for reason, count, example in rows}


def revisits(connection: Connection, crawl_id: int, staging_id: int | None) -> list[tuple[str, str, int]]:
    """What became of the pages that a crawl's version held before it, and that it has staged no row for.

    Gives each state and reason with its count. Pages that were read with a login count only for a crawl that has one.
    A page whose failure a forced crawl has accepted does not count again.
    """
    rows = connection.exec_driver_sql(
        """
        SELECT f.state, f.reason, count(*) FROM crawls c CROSS JOIN frontier f ON f.crawl_id = c.id
        CROSS JOIN urls u ON u.url = f.url AND u.version_id = c.version_id
        WHERE c.id = ?1 AND f.state != 'pending' AND NOT f.is_map AND +u.state = 'page'
        AND (instr(u.settings, ?3) != 1 OR json_array_length(c.config, '$.login'))
        AND NOT EXISTS (SELECT 1 FROM urls WHERE url = f.url AND version_id = ?2)
        AND NOT EXISTS (SELECT 1 FROM crawl_pages WHERE url_id = u.id AND +crawl_id = c.id AND outcome = 'new')
        AND NOT (f.state != 'done' AND EXISTS (
            SELECT 1 FROM crawls e CROSS JOIN frontier g ON g.crawl_id = e.id AND g.url = f.url
            WHERE e.version_id = c.version_id AND e.status = 'finished' AND json_extract(e.config, '$.force')
            AND e.started_at > u.fetched_at
        ))
        GROUP BY 1, 2
        """,
        (crawl_id, staging_id, WITH_LOGIN),
    )
    return [(state, reason, count) for state, reason, count in rows]


def retry_failed(connection: Connection, crawl_id: int) -> None:
    failed = (frontier.c.crawl_id == crawl_id, frontier.c.state == "failed")
    connection.execute(update(frontier).where(*failed).values(state="pending", reason=None))


def reconsider(
    connection: Connection, crawl_id: int, reasons: Collection[str], refusal_of: Callable[[Lead], str | None]
) -> None:
    """Apply changed settings to the pending links and to those skipped for one of `reasons`."""
    for leads in batches(open_leads(connection, crawl_id, reasons, pending=True), 5000):
        updated = ((lead, lead.with_refusal(refusal_of(lead))) for lead in leads)
        update_leads(connection, crawl_id, (new for old, new in updated if new.reason != old.reason))
