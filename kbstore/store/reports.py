"""What `status` tells of a file and of a crawl."""

from typing import Any

from sqlalchemy import Connection, func, select

from kbstore.analysis.query import STOP_WORDS
from kbstore.store import crawls, frontier, snapshots, sources
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.schema import files, rounds, source_urls, terms, urls

MOST_LISTED = 1000


def source_reports(connection: Connection) -> list[dict[str, Any]]:
    live = select(source_urls.c.source_id, func.count()).join(urls).where(urls.c.state == "page")
    page_counts = dict(connection.execute(live.group_by(source_urls.c.source_id)).all())
    file_counts = dict(
        connection.execute(select(files.c.snapshot_id, func.count()).group_by(files.c.snapshot_id)).all()
    )
    reports = []
    for source in sources.all_sources(connection):
        versions = [
            {
                "label": s.label,
                "commit_hash": s.commit_hash,
                "created_at": s.created_at,
                "files": file_counts.get(s.id, 0),
            }
            for s in snapshots.snapshots_of(connection, source.id)
        ]
        reports.append(
            {
                "name": source.name,
                "kind": source.kind,
                "origin": source.origin,
                "needs_login": source.needs_login,
                "documents": versions[-1]["files"] if versions else page_counts.get(source.id, 0),
                "snapshots": versions,
            }
        )
    return reports


def crawl_summary(database: Database, connection: Connection, crawl: Crawl) -> dict[str, Any]:
    round_count, page_count = crawls.progress_of(connection, crawl.id)
    was_killed = crawl.status == "running" and not crawls.is_running(database, crawl)
    summary = {
        "crawl_id": crawl.id,
        "status": "interrupted" if was_killed else crawl.status,
        "stop_reason": crawl.stop_reason,
        "pages_crawled": page_count,
        "pages_failed": frontier.count_leads(connection, crawl.id, "failed"),
        "pending_links": frontier.count_leads(connection, crawl.id, "pending"),
        "rounds": round_count,
        "source": sources.source_by_id(connection, crawl.source_id).name,
        **{name: getattr(crawl, name) for name in ("kind", "start_url", "scope", "error", "started_at", "finished_at")},
    }
    if not crawl.query:
        return summary
    verdict = crawl.verdict or {}
    return summary | {
        "query": crawl.query,
        "strategy": crawl.strategy,
        "is_sufficient": verdict.get("is_sufficient", False),
        **{name: round(verdict.get(name, 0.0), 4) for name in crawls.METRICS},
        "unseen_terms": [term for term, count in verdict.get("query_terms", {}).items() if not count],
    }


def crawl_outcomes(connection: Connection, crawl: Crawl) -> dict[str, Any]:
    """What failed, what was left out, and what changed."""
    failed = frontier.all_leads(connection, crawl.id, "failed", MOST_LISTED)
    skipped = frontier.skipped_by_reason(connection, crawl.id)
    changes = connection.exec_driver_sql(
        "SELECT outcome, count(*) FROM crawl_pages WHERE crawl_id = ? GROUP BY 1", (crawl.id,)
    )
    removed = connection.exec_driver_sql(
        "SELECT count(*) FROM url_history h JOIN urls u ON u.id = h.url_id AND u.fetched_at = h.replaced_at "
        "JOIN frontier f ON f.crawl_id = ? AND f.url = u.url WHERE u.state != 'page' AND h.replaced_at BETWEEN ? AND ?",
        (crawl.id, crawl.started_at, crawl.finished_at or "9"),
    ).scalar()
    return {
        "failures": [{"url": lead.url, "error": lead.reason} for lead in failed],
        "skipped": {reason: {"count": count, "example": example} for reason, (count, example) in skipped.items()},
        "changes": dict(changes.all()) | ({"removed": removed} if removed else {}),
    }


def round_history(connection: Connection, crawl_id: int) -> list[dict[str, Any]]:
    query = select(*list(rounds.c)[1:]).where(rounds.c.crawl_id == crawl_id).order_by(rounds.c.number)
    return [row._asdict() for row in connection.execute(query)]


def crawl_details(connection: Connection, crawl: Crawl) -> dict[str, Any]:
    verdict = crawl.verdict or {}
    is_telling = (terms.c.crawl_id == crawl.id, terms.c.term.not_in(STOP_WORDS), terms.c.term >= "a")
    top = select(terms.c.term, terms.c.tf, terms.c.df).where(*is_telling).order_by(terms.c.tf.desc()).limit(20)
    return {
        "config": crawl.config,
        "query_terms": verdict.get("query_terms", {}),
        "top_terms": [row._asdict() for row in connection.execute(top)],
        "pages": [
            {name: getattr(row, name) for name in ("url", "round", "outcome", "new_terms", "chosen_because")}
            for row in crawls.pages_of(connection, crawl.id)
        ],
        "strategy_details": verdict.get("details", {}),
    }
