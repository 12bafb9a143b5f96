"""Merge everything in another kbstore file into this one. Doing it twice changes nothing."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from kbstore.core.scope import joined
from kbstore.core.specs import TEXTS
from kbstore.core.urls import host_of
from kbstore.ingest import writing
from kbstore.ingest.exchange.admission import ImportTally, admit, label_for_import
from kbstore.ingest.exchange.trees import add_snapshot, join_texts
from kbstore.reports import ImportReport
from kbstore.store import crawls, files, sources, staging, versions
from kbstore.store.copying import Copier
from kbstore.store.sources import Source
from kbstore.store.versions import Version


class Merge:
    def __init__(self, theirs: Connection, ours: Connection, *, force: bool) -> None:
        self._theirs = theirs
        self._ours = ours
        self._force = force
        self._copier = Copier(theirs, ours, writing.stage)
        self._tally = ImportTally(ours)

    def run(self, running: Collection[str]) -> ImportReport:
        """`running` holds the uids of crawls that are under way here, which are left alone."""
        source_ids, version_ids = {}, {}
        for source in sources.all_sources(self._theirs):
            source_ids[source.id] = source_id = self._source_here(source)
            if source.kind == TEXTS.kind and (ours := versions.default_version(self._ours, source_id)):
                self._texts(source, ours)
                continue
            merge_version = self._site_version if source.is_site else self._snapshot
            for version in versions.versions_of(self._theirs, source.id):
                version_ids[version.id], changes = merge_version(version, source_id)
                self._tally.changes += changes
                self._tally.add_version(source_id, version_ids[version.id], was_default=version.is_default)
        for crawl in crawls.all_crawls(self._theirs):
            home = (source_ids[crawl.source_id], version_ids.get(crawl.version_id or 0))
            self._copier.crawl(crawl, *home, is_running_here=crawl.uid in running)
        self._copier.vectors()
        return self._tally.finish("db", list(source_ids.values()), list(self._copier.crawl_ids.values()))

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
        sources.describe(self._ours, source_id, source.description, only_if_missing=True)
        if source.needs_login:
            sources.mark_needs_login(self._ours, source_id)
        return source_id

    def _site_version(self, theirs: Version, source_id: int) -> tuple[int, Counter[str]]:
        known = versions.versions_of(self._ours, source_id)
        if (label := label_for_import(known, theirs.label, theirs.site.scope)) != theirs.label:
            theirs = theirs._replace(label=label, has_own_label=True)
        ours = next((each for each in known if each.label == label), None)
        if ours is None:
            details = _details(theirs) | {"is_imported": True}
            version_id = versions.add_version(self._ours, source_id, theirs.label, theirs.spec, **details)
        else:
            version_id, spec = ours.id, joined(theirs.site, ours.site)
            checked_at = max(ours.checked_at or "", theirs.checked_at or "") or None
            versions.update_version(self._ours, version_id, spec=spec.to_json(), checked_at=checked_at)
        versions.elect_default(self._ours, source_id)
        staging_id = staging.open_staging(self._ours, "import", source_id)
        self._copier.stage_urls(theirs.id, staging_id)
        changes = admit(self._ours, staging_id, version_id, force=self._force)
        self._copier.match_urls(theirs.id, version_id)
        self._copier.history(theirs.id)
        self._copier.maps(theirs.id, version_id)
        return version_id, changes

    def _snapshot(self, theirs: Version, source_id: int) -> tuple[int, Counter[str]]:
        here = versions.versions_of(self._ours, source_id)
        if same := next((each for each in here if each.created_at == theirs.created_at), None):
            return same.id, Counter(unchanged=len(files.files_of(self._theirs, theirs.id)))
        # An import never changes where one of our own sources is read from.
        source = sources.source_by_id(self._ours, source_id)
        spec = replace(theirs.tree, kind=source.kind, origin=source.origin)
        return add_snapshot(
            self._ours, source_id, theirs.label, spec, self._copier.files(theirs.id), **_details(theirs)
        )

    def _texts(self, source: Source, ours: Version) -> None:
        """Their earlier versions come first, so that no text is put away twice."""
        for theirs in sorted(versions.versions_of(self._theirs, source.id), key=lambda each: each.is_default):
            if theirs.is_default:
                held, stored_later = self._copier.files(theirs.id), self._stored_later(source, theirs, ours)
                self._tally.add_texts(ours.source_id, *join_texts(self._ours, ours, held, stored_later))
            else:
                self._snapshot(theirs, ours.source_id)

    def _stored_later(self, source: Source, theirs: Version, ours: Version) -> set[str]:
        """Two copies of one file number their documents alike, and an edit gives a text a higher number."""
        if source.created_at != sources.source_by_id(self._ours, ours.source_id).created_at:
            return set()
        here, there = files.files_of(self._ours, ours.id), files.files_of(self._theirs, theirs.id)
        return {path for path in here.keys() & there.keys() if there[path].document_id > here[path].document_id}


def _hosts(source: Source, its_versions: list[Version]) -> set[str]:
    return {host_of(each.site.scope) for each in its_versions} or {host_of(source.origin)}


def _details(version: Version) -> dict[str, Any]:
    return {name: getattr(version, name) for name in ("has_own_label", "commit_hash", "created_at", "checked_at")}
