"""What `status` tells of a file and of a crawl."""

import re
from collections.abc import Iterable
from typing import cast

from sqlalchemy import Connection, select

from kbstore.core.advice import Advice, Adviser, Site
from kbstore.core.values import CrawlVerdict
from kbstore.extract.languages import STOP_WORDS, languages_of
from kbstore.extract.terms import stop_words
from kbstore.reports import (
    CrawlDetails,
    CrawlOutcomes,
    CrawlOverview,
    HistoryReport,
    PageReport,
    RoundReport,
    SourceReport,
    TermReport,
    VersionReport,
)
from kbstore.store import crawls, frontier, pages, sources, versions
from kbstore.store.crawls import Crawl, CrawlKind
from kbstore.store.database import Database
from kbstore.store.schema import rounds, terms

MOST_LISTED = 1000
_STORED_COMMANDS = re.compile(r"\. If the site [a-z ]+, run `kbstore .*")


def source_reports(connection: Connection) -> list[SourceReport]:
    counts: dict[int, int] = dict(
        connection.exec_driver_sql(
            "SELECT version_id, count(*) FROM urls WHERE state = 'page' GROUP BY 1 "
            "UNION ALL SELECT snapshot_id, count(*) FROM files GROUP BY 1"
        ).all()
    )
    reports = []
    for source in sources.all_sources(connection):
        listed = [
            VersionReport(
                label=each.label,
                is_default=each.is_default,
                commit_hash=each.commit_hash,
                created_at=each.created_at,
                checked_at=each.checked_at,
                files=counts.get(each.id, 0),
            )
            for each in versions.versions_of(connection, source.id)
        ]
        reports.append(
            SourceReport(
                name=source.name,
                description=source.description,
                kind=source.kind,
                origin=source.origin,
                needs_login=source.needs_login,
                documents=sum(each["files"] for each in listed if each["is_default"]),
                snapshots=listed,
            )
        )
    return reports


def history_report(connection: Connection) -> HistoryReport:
    other_versions, earlier_pages = connection.exec_driver_sql(
        "SELECT count(*), (SELECT count(*) FROM url_history) FROM versions WHERE NOT is_default AND staging_for IS NULL"
    ).one()
    return HistoryReport(other_versions=other_versions, earlier_pages=earlier_pages)


def explained(connection: Connection, adviser: Adviser, crawl: Crawl, cause: str, advice: Iterable[Advice]) -> str:
    """A problem of a crawl, with what can be done about it."""
    source, settings = sources.source_by_id(connection, crawl.source_id), crawl.settings
    site = Site(
        name=source.name,
        label=versions.version_by_id(connection, crawl.version_id).label if crawl.version_id else versions.LATEST,
        has_own_name=source.name != sources.site_name(crawl.scope or source.origin),
        has_own_label=settings.label is not None,
        start_url=crawl.start_url,
        fetch=settings.fetch,
        login=settings.login,
        is_crawl=crawl.kind is CrawlKind.CRAWL,
    )
    return adviser.explain(cause, advice, site)


def crawl_error(connection: Connection, adviser: Adviser, crawl: Crawl) -> str | None:
    # Format 0002 stored its advice within the error, with commands that name no file.
    cause = crawl.error and _STORED_COMMANDS.sub("", crawl.error)
    return cause and explained(connection, adviser, crawl, cause, crawl.advice)


def crawl_overview(database: Database, connection: Connection, crawl: Crawl) -> CrawlOverview:
    round_count, page_count = crawls.progress_of(connection, crawl.id)
    was_killed = crawl.status == "running" and not crawls.is_running(database, crawl)
    overview = CrawlOverview(
        crawl_id=crawl.id,
        status="interrupted" if was_killed else crawl.status,
        stop_reason=crawl.stop_reason,
        pages_crawled=page_count,
        pages_failed=frontier.count_leads(connection, crawl.id, "failed"),
        pending_links=frontier.count_leads(connection, crawl.id, "pending"),
        rounds=round_count,
        source=sources.source_by_id(connection, crawl.source_id).name,
        kind=crawl.kind.value,
        start_url=crawl.start_url,
        scope=crawl.scope,
        error=crawl_error(connection, database.adviser, crawl),
        started_at=crawl.started_at,
        finished_at=crawl.finished_at,
    )
    if not crawl.query:
        return overview
    verdict = crawl.verdict or CrawlVerdict()
    if verdict.wordings:
        overview["wordings"] = verdict.wordings
    if verdict.parts:
        overview["parts"] = verdict.parts
    if verdict.warning:
        overview["warning"] = verdict.warning
    return {
        **overview,
        "query": crawl.query,
        "strategy": crawl.strategy,
        "is_sufficient": verdict.is_sufficient,
        "confidence": round(verdict.confidence, 4),
        "coverage": round(verdict.coverage, 4),
        "consistency": round(verdict.consistency, 4),
        "saturation": round(verdict.saturation, 4),
        "unseen_terms": [term for term, count in verdict.query_terms.items() if not count],
    }


def crawl_outcomes(connection: Connection, crawl: Crawl) -> CrawlOutcomes:
    """What failed, what was left out, and what changed."""
    failed = frontier.all_leads(connection, crawl.id, "failed", MOST_LISTED)
    skipped = frontier.skipped_by_reason(connection, crawl.id)
    changes = connection.exec_driver_sql(
        "SELECT outcome, count(*) FROM crawl_pages WHERE crawl_id = ? GROUP BY 1", (crawl.id,)
    )
    removed = connection.exec_driver_sql(
        "SELECT count(*) FROM url_history h CROSS JOIN urls u ON u.id = h.url_id AND u.fetched_at = h.replaced_at "
        "JOIN frontier f ON f.crawl_id = ? AND f.url = u.url "
        "WHERE u.version_id = ? AND u.state != 'page' AND h.replaced_at BETWEEN ? AND ?",
        (crawl.id, crawl.version_id, crawl.started_at, crawl.finished_at or "9"),
    ).scalar()
    return CrawlOutcomes(
        failures=[{"url": lead.url, "error": lead.reason} for lead in failed],
        skipped={reason: {"count": count, "example": example} for reason, (count, example) in skipped.items()},
        changes=dict(changes.all()) | ({"removed": removed} if removed else {}),
        masked=pages.masked_pages(connection, crawl.id, MOST_LISTED),
    )


def round_history(connection: Connection, crawl_id: int) -> list[RoundReport]:
    query = select(*list(rounds.c)[1:]).where(rounds.c.crawl_id == crawl_id).order_by(rounds.c.number)
    return [cast(RoundReport, row._asdict()) for row in connection.execute(query)]


def crawl_details(connection: Connection, crawl: Crawl, listed: range | None) -> CrawlDetails:
    verdict = crawl.verdict or CrawlVerdict()
    is_telling = (terms.c.crawl_id == crawl.id, terms.c.term.not_in(STOP_WORDS), terms.c.term >= "a")
    top = select(terms.c.term, terms.c.tf, terms.c.df).where(*is_telling).order_by(terms.c.tf.desc()).limit(200)
    rows = connection.execute(top).all()
    # A site's commonest words show its language, whose stop words say nothing about the site.
    fillers = set().union(*map(stop_words, languages_of(" ".join(row.term for row in rows[:40]), least_signs=4)))
    return CrawlDetails(
        config=crawl.settings.as_dict(),
        query_terms=verdict.query_terms,
        top_terms=[TermReport(term=row.term, tf=row.tf, df=row.df) for row in rows if row.term not in fillers][:20],
        pages=_page_reports(connection, crawl.id, listed),
        strategy_details=verdict.details,
    )


def _page_reports(connection: Connection, crawl_id: int, listed: range | None) -> list[PageReport]:
    rows = connection.exec_driver_sql(
        "SELECT (SELECT url FROM urls WHERE id = url_id), round, outcome, new_terms, chosen_because "
        "FROM crawl_pages WHERE crawl_id = ? ORDER BY position LIMIT ? OFFSET ?",
        (crawl_id, *((-1, 0) if listed is None else (len(listed), listed.start))),
    )
    return [
        PageReport(url=url, round=number, outcome=outcome, new_terms=new_terms, chosen_because=because)
        for url, number, outcome, new_terms, because in rows
    ]
