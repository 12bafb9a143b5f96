"""End a crawl: run the loss check on what it has staged, and apply all of it or none."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlalchemy import Connection

from kbstore.activity import activity
from kbstore.core.advice import NEEDS_LOGIN, Advice, Remedy
from kbstore.core.scope import Scope, joined
from kbstore.core.values import timestamp
from kbstore.ingest.copies import Copy, CopyFinder
from kbstore.ingest.decision import Policy
from kbstore.ingest.loss_check import LossCheck, Losses, shortfall
from kbstore.ingest.writing import apply_staged
from kbstore.store import boilerplate, crawls, frontier, pages, versions
from kbstore.store.bulk import batches
from kbstore.store.crawls import Crawl, CrawlKind
from kbstore.store.database import Database
from kbstore.store.staging import Staging, drop_staged, find_staging
from kbstore.store.versions import Version

_log = logging.getLogger(__name__)
# A site's own broken links are no failure of ours.
BROKEN_LINKS = ("HTTP 404", "HTTP 410")
_UNREAD = {"robots": "forbidden by robots.txt", "file_type": "no longer of a type that kbstore reads"}
_INTERSTITIAL = "it has turned into the same page as others, or into an empty one; only a forced refresh replaces it"


@activity("Checking the changes")
def check_losses(database: Database, crawl: Crawl) -> Losses:
    """This only reads, so that other writers need not wait for it."""
    losses, counts_new_pages = Losses(), not crawl.kind.revisits_all
    with database.read() as connection:
        staging = _staging_of(connection, crawl)
        for state, reason, count in frontier.revisits(connection, crawl.id, staging and staging.id):
            if state == "failed" or reason in _UNREAD:
                losses.failed[_UNREAD.get(reason) or f"failed ({reason})"] += count
            elif state != "done" and reason != "duplicate":
                continue
            losses.seen += count
        if staging:
            LossCheck(connection, staging, losses).run(counts_new_pages=counts_new_pages)
        if counts_new_pages and losses.failed:
            losses.seen += crawls.count_added(connection, crawl)
    return losses


@activity("Applying the changes")
def conclude(connection: Connection, crawl: Crawl, stop_reason: str, losses: Losses) -> None:
    assert crawl.version_id
    version_id, staging, force = crawl.version_id, _staging_of(connection, crawl), crawl.settings.force
    if cause := losses.refusal(force=force):
        if staging:
            drop_staged(connection, staging.id, None, "its change was not applied, since the site's were refused")
        _refuse(connection, crawl, f"nothing was changed: {cause}", *_advice(crawl, losses))
        return
    if staging:
        # Dropping these marks their links as failed, so that the crawl reports them.
        drop_staged(connection, staging.id, [] if force else losses.interstitials, _INTERSTITIAL)
        apply_staged(connection, staging, losses.added_to(Policy(force=force)))
    _join_copies(connection, crawl, version_id)
    # Marking boilerplate cuts pages anew, and a digest's notes name chunks by their positions.
    if not crawl.query and crawls.has_changes(connection, crawl.id):
        boilerplate.mark_in_version(connection, version_id)
    crawl = crawls.update_crawl(connection, crawl, status="finished", stop_reason=stop_reason, finished_at=timestamp())
    spec = versions.version_by_id(connection, version_id).site
    if crawl.kind.sets_scope:
        spec = joined(spec, crawl.spec)
    spec = replace(spec, login=crawl.settings.login or spec.login)
    versions.update_version(connection, version_id, spec=spec.to_json())
    _settle_default(connection, crawl, versions.version_by_id(connection, version_id))


def _join_copies(connection: Connection, crawl: Crawl, version_id: int) -> None:
    specs = (versions.version_by_id(connection, version_id).site, crawl.spec)
    finder = CopyFinder(connection, version_id, [Scope(each.scope, each.fetch, None, each.variant) for each in specs])

    def join(found: Iterable[Copy], *, may_return: bool = True) -> None:
        # A digest's verdict may cite the copy's text.
        keeps_text = bool(crawl.query)
        shrunk: set[int] = set()
        for copies in batches((each for each in found if each.row.is_page), 200):
            shrunk |= pages.join_copies(connection, crawl.id, copies, keeps_text=keeps_text, may_return=may_return)
        for each in shrunk:
            crawls.recount_rounds(connection, each)

    join(finder.markdown_copies(), may_return=False)
    join(finder.sphinx_sources())
    join(finder.canonical_copies())
    # A digest reads too little of a manual to hold all of its chapters.
    if not crawl.query:
        join(finder.whole_manuals())


def _refuse(connection: Connection, crawl: Crawl, error: str, *advice: Advice) -> None:
    _log.info("crawl %d is refused: %s", crawl.id, error)
    ending = {"status": "failed", "stop_reason": "refused", "error": error, "advice": advice, "verdict": None}
    crawls.update_crawl(connection, crawl, finished_at=timestamp(), **ending)


def _settle_default(connection: Connection, crawl: Crawl, version: Version) -> None:
    """A version may become the default when its first crawl ends, or if it was imported, when the user crawls it."""
    is_candidate = crawl.kind is CrawlKind.CRAWL if version.is_imported else version.checked_at is None
    if is_candidate and not keeps_old_default(connection, crawl, version):
        versions.update_version(connection, version.id, checked_at=crawl.finished_at, is_imported=False)
        versions.reconsider_default(connection, crawl.source_id)
        return
    if not is_candidate:
        versions.update_version(connection, version.id, checked_at=crawl.finished_at)
    versions.elect_default(connection, crawl.source_id)


def keeps_old_default(connection: Connection, crawl: Crawl, version: Version) -> bool:
    """It stays if the new version is only begun, or was read on a bad day. The crawl then says so."""
    rival = None if crawl.settings.force else versions.default_displaced_by(connection, version)
    cause = rival and (shortfall(connection, version.id, rival.id) or _unread_pages(connection, crawl, version, rival))
    if not (rival and cause):
        return False
    message = f"{version.label} is stored, but {rival.label} stays the default version: {cause}"
    if crawl.spec.is_whole:
        pages.distrust(connection, version.id)
        _refuse(connection, crawl, message, Advice(Remedy.ACCEPT_CHANGES))
    else:
        _log.warning("%s", message)
    return True


def _unread_pages(connection: Connection, crawl: Crawl, version: Version, rival: Version) -> str | None:
    """A sync runs unattended, so it is stricter: a smaller new version must have been read without failures."""
    if version.list_position is None:
        return None
    failed = frontier.all_leads(connection, crawl.id, "failed")
    unread = sum(not (lead.reason or "").startswith(BROKEN_LINKS) for lead in failed)
    is_smaller = pages.count_pages(connection, version.id) < pages.count_pages(connection, rival.id)
    return f"{unread:,} of its pages could not be read" if unread and is_smaller else None


def _staging_of(connection: Connection, crawl: Crawl) -> Staging | None:
    staging_id = find_staging(connection, crawl.uid)
    return Staging(staging_id, crawl.version_id) if staging_id and crawl.version_id else None


def _advice(crawl: Crawl, losses: Losses) -> Iterator[Advice]:
    if crawl.settings.force or losses.failed.total() > losses.lost.total():
        if any(sign in cause for cause in losses.failed for sign in ("HTTP 401", "HTTP 403", NEEDS_LOGIN)):
            yield Advice(Remedy.LOG_IN)
        if losses.refusal(force=True) is None:
            yield Advice(Remedy.ACCEPT_FAILURES)
    elif losses.moved_to and not losses.moved_to.startswith(crawl.scope or ""):
        yield Advice(Remedy.FOLLOW_MOVE, losses.moved_to)
    else:
        yield Advice(Remedy.ACCEPT_CHANGES)


def supersede_refreshes(database: Database, connection: Connection, version_id: int) -> None:
    """A new refresh asks for every page again, so what a stopped one has staged is of no more use."""
    for crawl in crawls.all_crawls(connection):
        is_open = crawl.version_id == version_id and crawl.kind.revisits_all and crawl.status != "finished"
        if is_open and crawl.stop_reason != "refused" and not crawls.is_running(database, crawl):
            if staging := _staging_of(connection, crawl):
                drop_staged(connection, staging.id, None, None)
            crawls.update_crawl(connection, crawl, status="finished", stop_reason="superseded", finished_at=timestamp())
