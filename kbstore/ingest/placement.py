"""Find or make the source and version that a crawl fills, once its start page has shown its scope."""

from dataclasses import replace

from sqlalchemy import Connection

from kbstore.core.urls import host_of
from kbstore.errors import CrawlError
from kbstore.store import crawls, sources, staging, versions
from kbstore.store.crawls import Crawl, CrawlKind
from kbstore.store.versions import LATEST, Version


def place_crawl(connection: Connection, crawl: Crawl, scope: str) -> Crawl:
    settings, provisional = crawl.settings, crawl.source_id
    name, label, version = _home(connection, crawl, scope)
    if version and host_of(version.site.scope) != host_of(scope):
        raise CrawlError(f"{name}@{label} is a crawl of {version.site.scope}; give another --label or --name")
    source_id = sources.ensure_source(connection, name, "web", scope)
    spec = replace(crawl, scope=scope).spec.to_json()
    details = {"has_own_label": label != LATEST, "is_imported": crawl.kind is CrawlKind.IMPORT}
    version_id = version.id if version else versions.add_version(connection, source_id, label, spec, **details)
    settings = replace(settings, label=None if label == LATEST else label)
    home = {"scope": scope, "source_id": source_id, "version_id": version_id}
    crawl = crawls.update_crawl(connection, crawl, settings=settings, **home)
    if settings.login:
        sources.mark_needs_login(connection, source_id)
    versions.elect_default(connection, source_id)
    if source_id != provisional:
        staging.move_staging(connection, crawl.uid, source_id)
        sources.drop_if_unused(connection, provisional)
    return crawl


def version_for(connection: Connection, crawl: Crawl, scope: str) -> int | None:
    """The version that a crawl is about to be placed in, if there is one already."""
    version = _home(connection, crawl, scope)[2]
    return version.id if version else None


def _home(connection: Connection, crawl: Crawl, scope: str) -> tuple[str, str, Version | None]:
    name = crawl.settings.name or _name_for(connection, scope, bool(crawl.settings.login))
    source = sources.source_named(connection, name, is_site=True)
    known = versions.versions_of(connection, source.id) if source else []
    label = crawl.settings.label or label_for(known, scope)
    return name, label, next((each for each in known if each.label == label), None)


def _name_for(connection: Connection, scope: str, has_login: bool) -> str:
    """A site is named after its address, unless the file holds it under a name that the user gave it."""
    candidates = versions.sources_that_mention(connection, scope)
    holders = [
        source.name
        for source in sources.all_sources(connection)
        if source.id in candidates and source.is_site and source.needs_login == has_login
        if any(version.site.scope == scope for version in versions.versions_of(connection, source.id))
    ]
    address = sources.site_name(scope)
    return holders[0] if holders and address not in holders else address


def label_for(known: list[Version], scope: str) -> str:
    """A crawl with no label adds to the version that holds its scope. A small new version would hide that one."""
    related = [each for each in known if scope.startswith(each.site.scope)]
    return max(related, key=lambda each: (len(each.site.scope), each.is_default)).label if related else LATEST
