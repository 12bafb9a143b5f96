"""Bring one listed site up to date: begin what is missing, resume what was cut short, and else refresh."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kbstore.config import AdaptiveConfig, FetchConfig
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.errors import CrawlError
from kbstore.specs import CrawlSettings
from kbstore.store import catalog, crawls
from kbstore.store.catalog import Edition
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.versions import LATEST
from kbstore.sync.entries import SiteEntry

# These change how fast a site is read, and not what is stored.
_PACING = ("concurrency", "delay", "timeout", "user_agent")


class Step(NamedTuple):
    # added, resumed or refreshed
    action: str
    crawl_id: int


async def sync_site(
    database: Database, entry: SiteEntry, fetch: FetchConfig, on_progress: Callable[[Progress], None]
) -> list[Step]:
    runner, steps = Runner(database, on_progress=on_progress), []
    changes = {name: value for name, value in vars(fetch).items() if name in (*_PACING, "headers", "storage_state")}

    async def resumed(crawl: Crawl) -> Step:
        return Step("resumed", await runner.resume(crawl.id, changes, url=entry.url, query=None, retry_failed=True))

    edition, past = _stored(database, entry)
    for query in entry.questions or (None,):
        limits = entry.limits if query else {"max_pages": None, "max_depth": None} | entry.limits
        settings = CrawlSettings(AdaptiveConfig.restore({}, limits), fetch, name=entry.name, label=entry.label)
        last = next((each for each in past if each.kind in ("crawl", "digest") and each.query == query), None)
        is_same = last and last.start_url == entry.url and _extent(last.settings) == _extent(settings)
        if not (last and is_same) or last.stop_reason == "refused":
            steps.append(Step("added", await runner.begin(entry.url, query, settings)))
        elif last.status != "finished":
            steps.append(await resumed(last))
    if steps:
        return steps
    if past[0].kind == "refresh" and past[0].status != "finished" and past[0].stop_reason != "refused":
        return [await resumed(past[0])]
    if edition is None:
        raise CrawlError(f"{entry.name} has no stored page; remove it, and sync again")
    # A stored spec may be a teammate's, and wider than the list's.
    changes |= {name: getattr(fetch, name) for name in ("exclude", "ignore_robots")}
    return [Step("refreshed", await runner.refresh(*edition, changes, url=entry.url, force=False))]


def _stored(database: Database, entry: SiteEntry) -> tuple[Edition | None, list[Crawl]]:
    """Its version, and its crawls with the newest first. One that never read its start page has no version."""
    with database.read() as connection:
        sites = (each for each in catalog.all_editions(connection) if each.source.is_site)
        wanted = (entry.name, entry.label or LATEST)
        edition = next((each for each in sites if (each.source.name, each.version.label) == wanted), None)
        return edition, [
            each
            for each in reversed(crawls.all_crawls(connection))
            if (edition and each.version_id == edition.version.id)
            or (each.version_id, each.settings.name, each.settings.label) == (None, entry.name, entry.label)
        ]


def _extent(settings: CrawlSettings) -> dict[str, Any]:
    limits = {"max_pages": settings.adaptive.max_pages, "max_depth": settings.adaptive.max_depth}
    return limits | {name: value for name, value in settings.fetch.stored().items() if name not in _PACING}
