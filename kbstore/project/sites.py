"""Bring one listed site up to date: begin a missing crawl, resume an unfinished one, or else refresh."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from kbstore.activity import report_step
from kbstore.core.advice import NEEDS_LOGIN
from kbstore.core.config import AdaptiveConfig, FetchConfig
from kbstore.core.specs import CrawlSettings
from kbstore.core.text import counted
from kbstore.core.urls import folder_of
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.crawl.state import CrawlState
from kbstore.errors import CrawlError, KbstoreError
from kbstore.ingest.conclusion import BROKEN_LINKS
from kbstore.project.defaults import stored_version
from kbstore.project.source_list import SiteEntry, list_adviser
from kbstore.reports import SyncOutcome
from kbstore.store import crawls, reports, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database

# These change how a site is reached, and not what is stored.
_ACCESS = ("concurrency", "delay", "timeout", "user_agent", "allow_private_start")


class Step(NamedTuple):
    action: Literal["added", "resumed", "refreshed"]
    crawl_id: int


def _report_progress(progress: Progress) -> None:
    report_step(counted(progress.pages, "page") + (f"; limited by {progress.limit}" if progress.limit else ""))


async def sync_site(
    database: Database, entry: SiteEntry, fetch: FetchConfig, outcome: SyncOutcome, broken_links: list[str]
) -> None:
    """Fill in `outcome`, and add the links that gave 404 or 410 to `broken_links`."""
    changes: Counter[str] = Counter()
    adviser = list_adviser(database)
    for step in await _run_crawls(database, entry, fetch):
        summary = CrawlState(database, step.crawl_id).summary()
        with database.read() as connection:
            crawl = crawls.find_crawl(connection, step.crawl_id)
            if summary["status"] != "finished":
                error = reports.crawl_error(connection, adviser, crawl)
                raise KbstoreError(error or f"crawl {crawl.id} is {summary['status']}")
            # A crawl with no label may have joined a labelled version.
            version = versions.version_by_id(connection, crawl.version_id) if crawl.version_id else None
        outcome["version"] = version.label if version else None
        changes.update({"added" if name == "new" else name: count for name, count in summary["changes"].items()})
        for failure in summary["failures"]:
            if (failure["error"] or "").startswith(BROKEN_LINKS):
                changes["not found"] += 1
                broken_links.append(failure["url"])
            else:
                outcome["problems"].append(f"{failure['url']}: {failure['error']}")
        if any(NEEDS_LOGIN in problem for problem in outcome["problems"]):
            outcome["problems"].insert(0, f"Give the login {adviser.how_to_log_in()}")
        outcome["action"], outcome["changes"] = step.action, dict(+changes)
        outcome["masked"] |= summary["masked"]
        outcome["skipped_links"] |= summary["skipped"]


async def _run_crawls(database: Database, entry: SiteEntry, fetch: FetchConfig) -> list[Step]:
    runner, steps = Runner(database, on_progress=_report_progress, adviser=list_adviser(database)), []
    changes = {name: value for name, value in vars(fetch).items() if name in (*_ACCESS, "headers", "storage_state")}

    async def resumed(crawl: Crawl) -> Step:
        return Step("resumed", await runner.resume(crawl.id, changes, url=entry.url, query=None, retry_failed=True))

    stored, earlier = _version_and_crawls(database, entry)
    if stored and all(each.start_url != entry.url for each in earlier):
        _check_same_site(stored, entry.url)
    # Each question is a digest. An entry with none is one crawl of the whole site.
    for query in entry.questions or (None,):
        limits = entry.limits if query else {"max_pages": None, "max_depth": None} | entry.limits
        settings = CrawlSettings(AdaptiveConfig.restore({}, limits), fetch, name=entry.name, label=entry.label)
        last = next((each for each in earlier if each.kind.sets_scope and each.query == query), None)
        is_same = last and last.start_url == entry.url and _what_to_store(last.settings) == _what_to_store(settings)
        if not (last and is_same) or last.stop_reason == "refused":
            steps.append(Step("added", await runner.begin(entry.url, query, settings)))
        elif last.status != "finished":
            steps.append(await resumed(last))
    if steps:
        return steps
    if earlier[0].kind.revisits_all and earlier[0].status != "finished" and earlier[0].stop_reason != "refused":
        return [await resumed(earlier[0])]
    if stored is None:
        remove = database.adviser.command("remove", entry.name)
        raise CrawlError(f"{entry.name} has no stored page; run `{remove}`, and sync again")
    # The stored settings may come from someone else's file, and allow more than the list does.
    changes |= {name: getattr(fetch, name) for name in ("exclude", "ignore_robots")}
    return [Step("refreshed", await runner.refresh(*stored, changes, url=entry.url, force=False))]


def _version_and_crawls(database: Database, entry: SiteEntry) -> tuple[SourceVersion | None, list[Crawl]]:
    """Find the entry's version, and its crawls, newest first. A crawl that never read a page has no version."""
    with database.read() as connection:
        stored = stored_version(connection, entry, entry.label)
        return stored, [
            each
            for each in reversed(crawls.all_crawls(connection))
            if (stored and each.version_id == stored.version.id)
            or (each.version_id, each.settings.name, each.settings.label) == (None, entry.name, entry.label)
        ]


def _check_same_site(stored: SourceVersion, url: str) -> None:
    """Refuse an address outside the stored version's scope, which would mix two releases in one version."""
    spec = stored.version.site
    if not (url == spec.start_url or f"{url}/".startswith(spec.scope) or spec.scope.startswith(folder_of(url))):
        raise CrawlError(f"{stored.full_name} is a crawl of {spec.scope}; list another `version`, or remove it first")


def _what_to_store(settings: CrawlSettings) -> dict[str, Any]:
    """Return the settings that decide which pages a crawl stores, and how they are read."""
    limits = {"max_pages": settings.adaptive.max_pages, "max_depth": settings.adaptive.max_depth}
    return limits | {name: value for name, value in settings.fetch.stored().items() if name not in _ACCESS}
