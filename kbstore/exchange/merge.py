"""Merge everything in another kbstore file into this one. Doing it twice changes nothing."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection

from kbstore.exchange.admission import admit, import_report
from kbstore.reports import ImportReport
from kbstore.scoping.scope import joined
from kbstore.specs import TEXTS
from kbstore.store import crawls, drafts, files, sources, versions
from kbstore.store.copying import Copier
from kbstore.store.sources import Source
from kbstore.store.versions import Version
from kbstore.urls import host_of
from kbstore.values import timestamp


class Merge:
    def __init__(self, theirs: Connection, ours: Connection, *, force: bool) -> None:
        self._theirs = theirs
        self._ours = ours
        self._force = force
        self._copier = Copier(theirs, ours)
        self._changes: Counter[str] = Counter()

    def run(self, running: Collection[str]) -> ImportReport:
        """`running` holds the uids of crawls that are under way here, which are left alone."""
        source_ids, version_ids = {}, {}
        for source in sources.all_sources(self._theirs):
            source_ids[source.id] = source_id = self._source_here(source)
            merge_version = self._site_version if source.is_site else self._snapshot
            for version in versions.versions_of(self._theirs, source.id):
                version_ids[version.id] = merge_version(version, source_id)
            if source.kind == TEXTS.kind and len(known := versions.versions_of(self._ours, source_id)) > 1:
                self._join_texts(known)
        for crawl in crawls.all_crawls(self._theirs):
            home = (source_ids[crawl.source_id], version_ids.get(crawl.version_id or 0))
            self._copier.crawl(crawl, *home, is_running_here=crawl.uid in running)
        self._copier.vectors()
        names = [sources.source_by_id(self._ours, each).name for each in source_ids.values()]
        return import_report("db", names, self._changes, list(self._copier.crawl_ids.values()))

    def _source_here(self, source: Source) -> int:
        theirs = versions.versions_of(self._theirs, source.id)

        def is_same(ours: Source) -> bool:
            known = versions.versions_of(self._ours, ours.id)
            if source.is_site:
                # Or a teammate's file could point one of our names, and so our credentials, at another host.
                is_same_site = _hosts(source, theirs) <= _hosts(ours, known)
                # What they read with a login gets a source of its own.
                return is_same_site and (ours.needs_login or not source.needs_login)
            shares_past = {each.created_at for each in known} & {each.created_at for each in theirs}
            return bool(shares_past) or ours.origin == source.origin

        name = sources.free_name(self._ours, source.name, is_same, is_site=source.is_site)
        source_id = sources.ensure_source(self._ours, name, source.kind, source.origin)
        if source.needs_login:
            sources.mark_needs_login(self._ours, source_id)
        return source_id

    def _site_version(self, theirs: Version, source_id: int) -> int:
        ours = next((each for each in versions.versions_of(self._ours, source_id) if each.label == theirs.label), None)
        if ours is None:
            version_id = versions.add_version(self._ours, source_id, theirs.label, theirs.spec, **_dates(theirs))
        else:
            version_id, spec = ours.id, joined(theirs.site, ours.site)
            checked_at = max(ours.checked_at or "", theirs.checked_at or "") or None
            versions.update_version(self._ours, version_id, spec=spec.to_json(), checked_at=checked_at)
        versions.elect_default(self._ours, source_id)
        draft_id = drafts.open_draft(self._ours, "import", source_id)
        self._copier.stage_urls(theirs.id, draft_id)
        self._changes += admit(self._ours, draft_id, version_id, force=self._force)
        self._copier.match_urls(theirs.id, version_id)
        self._copier.history(theirs.id)
        self._copier.maps(theirs.id, version_id)
        return version_id

    def _snapshot(self, theirs: Version, source_id: int) -> int:
        """Of two snapshots with one label both are kept: the newer under it, and the older with its time added."""
        here = versions.versions_of(self._ours, source_id)
        if same := next((each for each in here if each.created_at == theirs.created_at), None):
            self._changes["unchanged"] += len(files.files_of(self._theirs, theirs.id))
            return same.id
        label = theirs.label
        for rival in (each for each in here if each.label == theirs.label):
            if rival.created_at > theirs.created_at:
                label = _dated(theirs)
            else:
                versions.update_version(self._ours, rival.id, label=_dated(rival))
        # An import never changes where one of our own sources is read from.
        source = sources.source_by_id(self._ours, source_id)
        spec = replace(theirs.tree, kind=source.kind, origin=source.origin)
        held = self._copier.files(theirs.id)
        self._changes["new"] += len(held)
        return files.save_snapshot(
            self._ours, source_id, label, spec, held, commit_hash=theirs.commit_hash, **_dates(theirs)
        )

    def _join_texts(self, oldest_first: list[Version]) -> None:
        """Each side has added to its texts, so neither replaces the other's. At one location the newer side wins."""
        newest = oldest_first[-1]
        held = {path: file for each in oldest_first for path, file in files.files_of(self._ours, each.id).items()}
        if held != files.files_of(self._ours, newest.id):
            versions.update_version(self._ours, newest.id, label=_dated(newest))
            created_at = max(timestamp(), newest.created_at)
            files.save_snapshot(self._ours, newest.source_id, versions.LATEST, TEXTS, held, created_at=created_at)


def _dated(version: Version) -> str:
    return f"{version.label}+{version.created_at}"


def _hosts(source: Source, its_versions: list[Version]) -> set[str]:
    return {host_of(each.site.scope) for each in its_versions} or {host_of(source.origin)}


def _dates(version: Version) -> dict[str, object]:
    return {"has_own_label": version.has_own_label, "created_at": version.created_at, "checked_at": version.checked_at}
