"""End a crawl: judge what it has held back, and apply all of it or none."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection

from kbstore.activity import activity
from kbstore.core.advice import NEEDS_LOGIN, Advice, Remedy
from kbstore.core.scope import joined
from kbstore.core.values import timestamp
from kbstore.ingest.loss_check import WALL_REASON, Judgement, judge, shortfall
from kbstore.ingest.markdown_copies import fold_twins
from kbstore.store import boilerplate, crawls, frontier, pages, staging, versions
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.staging import Draft
from kbstore.store.versions import Version

_log = logging.getLogger(__name__)
# A site's own broken links are no failure of ours.
BROKEN_LINKS = ("HTTP 404", "HTTP 410")
_UNREAD = {"robots": "forbidden by robots.txt", "file_type": "no longer of a type that kbstore reads"}


@activity("Judging the changes")
def weigh(database: Database, crawl: Crawl) -> Judgement:
    """Only reads, so that other writers need not wait for it."""
    judgement = Judgement()
    with database.read() as connection:
        draft = _draft_of(connection, crawl)
        for state, reason, count in frontier.revisits(connection, crawl.id, draft and draft.id):
            if state == "failed" or reason in _UNREAD:
                judgement.failures[_UNREAD.get(reason) or f"failed ({reason})"] += count
            elif state != "done" and reason != "duplicate":
                continue
            judgement.seen += count
        if draft:
            judge(connection, draft, judgement, counts_new_pages=crawl.kind != "refresh")
        if crawl.kind != "refresh" and judgement.failures:
            judgement.seen += crawls.count_added(connection, crawl)
    return judgement


@activity("Applying the changes")
def conclude(connection: Connection, crawl: Crawl, stop_reason: str, judgement: Judgement) -> None:
    assert crawl.version_id
    draft, force = _draft_of(connection, crawl), crawl.settings.force
    if cause := judgement.refusal(force=force):
        if draft:
            staging.drop_held(connection, draft.id, None, "its change was not applied, since the site's were refused")
        _refuse(connection, crawl, f"nothing was changed: {cause}", *_advice(crawl, judgement))
        return
    if draft:
        staging.drop_held(connection, draft.id, [] if force else judgement.walled, WALL_REASON)
        staging.apply_draft(connection, draft, force=force, doubted=judgement.doubted)
    fold_twins(connection, crawl)
    # A digest's notes name chunks by their positions.
    if not crawl.query and crawls.has_news(connection, crawl.id):
        boilerplate.mark_in_version(connection, crawl.version_id)
    crawls.update_crawl(connection, crawl, status="finished", stop_reason=stop_reason, finished_at=timestamp())
    spec = versions.version_by_id(connection, crawl.version_id).site
    if crawl.kind in ("crawl", "digest"):
        spec = joined(spec, crawl.spec)
    spec = replace(spec, login=crawl.settings.login or spec.login)
    versions.update_version(connection, crawl.version_id, spec=spec.to_json())
    _settle_default(connection, crawl, versions.version_by_id(connection, crawl.version_id))


def _refuse(connection: Connection, crawl: Crawl, error: str, *advice: Advice) -> None:
    _log.info("crawl %d is refused: %s", crawl.id, error)
    ending = {"status": "failed", "stop_reason": "refused", "error": error, "advice": advice, "verdict": None}
    crawls.update_crawl(connection, crawl, finished_at=timestamp(), **ending)


def _settle_default(connection: Connection, crawl: Crawl, version: Version) -> None:
    """Only a version that is whole for the first time, or an imported one that the user crawls, can move it."""
    is_news = crawl.kind == "crawl" if version.is_imported else version.checked_at is None
    if is_news and not hold_back(connection, crawl, version):
        versions.update_version(connection, version.id, checked_at=crawl.finished_at, is_imported=False)
        versions.reconsider_default(connection, crawl.source_id)
        return
    if not is_news:
        versions.update_version(connection, version.id, checked_at=crawl.finished_at)
    versions.elect_default(connection, crawl.source_id)


def hold_back(connection: Connection, crawl: Crawl, version: Version) -> bool:
    """Keep a new version from the default's place if it is only begun, or was read on a bad day."""
    rival = None if crawl.settings.force else versions.default_displaced_by(connection, version)
    cause = rival and (shortfall(connection, version.id, rival.id) or _unread_pages(connection, crawl, version, rival))
    if not (rival and cause):
        return False
    news = f"{version.label} is stored, but {rival.label} stays the default version: {cause}"
    if crawl.spec.is_whole:
        pages.distrust(connection, version.id)
        _refuse(connection, crawl, news, Advice(Remedy.ACCEPT_CHANGES))
    else:
        _log.warning("%s", news)
    return True


def _unread_pages(connection: Connection, crawl: Crawl, version: Version, rival: Version) -> str | None:
    """Nobody watches a sync, so a listed version that is smaller than the default must have been read in full."""
    if version.list_position is None:
        return None
    failed = frontier.all_leads(connection, crawl.id, "failed")
    unread = sum(not (lead.reason or "").startswith(BROKEN_LINKS) for lead in failed)
    is_smaller = pages.count_pages(connection, version.id) < pages.count_pages(connection, rival.id)
    return f"{unread:,} of its pages could not be read" if unread and is_smaller else None


def _draft_of(connection: Connection, crawl: Crawl) -> Draft | None:
    staging_id = staging.find_staging(connection, crawl.uid)
    return Draft(staging_id, crawl.version_id) if staging_id and crawl.version_id else None


def _advice(crawl: Crawl, judgement: Judgement) -> Iterator[Advice]:
    if crawl.settings.force or judgement.failures.total() > judgement.losses.total():
        if any(sign in cause for cause in judgement.failures for sign in ("HTTP 401", "HTTP 403", NEEDS_LOGIN)):
            yield Advice(Remedy.LOG_IN)
        if judgement.refusal(force=True) is None:
            yield Advice(Remedy.ACCEPT_FAILURES)
    elif judgement.moved_to and not judgement.moved_to.startswith(crawl.scope or ""):
        yield Advice(Remedy.FOLLOW_MOVE, judgement.moved_to)
    else:
        yield Advice(Remedy.ACCEPT_CHANGES)


def supersede_refreshes(database: Database, connection: Connection, version_id: int) -> None:
    """A new refresh asks for every page again, so what a stopped one holds back is of no more use."""
    for crawl in crawls.all_crawls(connection):
        is_open = crawl.version_id == version_id and crawl.kind == "refresh" and crawl.status != "finished"
        if is_open and crawl.stop_reason != "refused" and not crawls.is_running(database, crawl):
            if draft := _draft_of(connection, crawl):
                staging.drop_held(connection, draft.id, None, None)
            crawls.update_crawl(connection, crawl, status="finished", stop_reason="superseded", finished_at=timestamp())
