"""Bring one listed site up to date: begin what is missing, resume what was cut short, and else refresh."""

from dataclasses import replace
from typing import Any, NamedTuple

from kbstore.activity import report_step
from kbstore.core.advice import Adviser
from kbstore.core.config import AdaptiveConfig, FetchConfig
from kbstore.core.specs import CrawlSettings
from kbstore.core.text import counted
from kbstore.core.urls import folder_of
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.errors import CrawlError
from kbstore.ingest.placement import label_for
from kbstore.project.source_list import SiteEntry
from kbstore.store import crawls, sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database

# These change how fast a site is read, and not what is stored.
_PACING = ("concurrency", "delay", "timeout", "user_agent")


class Step(NamedTuple):
    # added, resumed or refreshed
    action: str
    crawl_id: int


def list_adviser(database: Database) -> Adviser:
    return replace(database.adviser, for_list=True)


def _report(progress: Progress) -> None:
    report_step(counted(progress.pages, "page"))


async def sync_site(database: Database, entry: SiteEntry, fetch: FetchConfig) -> list[Step]:
    runner, steps = Runner(database, on_progress=_report, adviser=list_adviser(database)), []
    changes = {name: value for name, value in vars(fetch).items() if name in (*_PACING, "headers", "storage_state")}

    async def resumed(crawl: Crawl) -> Step:
        return Step("resumed", await runner.resume(crawl.id, changes, url=entry.url, query=None, retry_failed=True))

    home, past = _stored(database, entry)
    if home and all(each.start_url != entry.url for each in past):
        _check_same_site(home, entry.url)
    for query in entry.questions or (None,):
        limits = entry.limits if query else {"max_pages": None, "max_depth": None} | entry.limits
        settings = CrawlSettings(AdaptiveConfig.restore({}, limits), fetch, name=entry.name, label=entry.label)
        last = next((each for each in past if each.kind.sets_scope and each.query == query), None)
        is_same = last and last.start_url == entry.url and _extent(last.settings) == _extent(settings)
        if not (last and is_same) or last.stop_reason == "refused":
            steps.append(Step("added", await runner.begin(entry.url, query, settings)))
        elif last.status != "finished":
            steps.append(await resumed(last))
    if steps:
        return steps
    if past[0].kind.revisits_all and past[0].status != "finished" and past[0].stop_reason != "refused":
        return [await resumed(past[0])]
    if home is None:
        remove = database.adviser.command("remove", entry.name)
        raise CrawlError(f"{entry.name} has no stored page; run `{remove}`, and sync again")
    # The stored settings may come from someone else's file, and allow more than the list does.
    changes |= {name: getattr(fetch, name) for name in ("exclude", "ignore_robots")}
    return [Step("refreshed", await runner.refresh(*home, changes, url=entry.url, force=False))]


def _stored(database: Database, entry: SiteEntry) -> tuple[SourceVersion | None, list[Crawl]]:
    """Find the entry's version, and its crawls, newest first. A crawl that never read a page has no version."""
    with database.read() as connection:
        source = sources.source_named(connection, entry.name, is_site=True)
        known = versions.versions_of(connection, source.id) if source else []
        label = entry.label or label_for(known, entry.url)
        home = next((SourceVersion(source, each) for each in known if source and each.label == label), None)
        return home, [
            each
            for each in reversed(crawls.all_crawls(connection))
            if (home and each.version_id == home.version.id)
            or (each.version_id, each.settings.name, each.settings.label) == (None, entry.name, entry.label)
        ]


def _check_same_site(home: SourceVersion, url: str) -> None:
    """Refuse an address outside the stored version's scope, which would mix two releases in one version."""
    spec = home.version.site
    if not (url == spec.start_url or f"{url}/".startswith(spec.scope) or spec.scope.startswith(folder_of(url))):
        raise CrawlError(f"{home.full_name} is a crawl of {spec.scope}; list another `version`, or remove it first")


def _extent(settings: CrawlSettings) -> dict[str, Any]:
    """The settings that decide what a crawl stores."""
    limits = {"max_pages": settings.adaptive.max_pages, "max_depth": settings.adaptive.max_depth}
    return limits | {name: value for name, value in settings.fetch.stored().items() if name not in _PACING}
