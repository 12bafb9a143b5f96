"""The labelled versions of sites and trees, and which of them is searched by default."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from packaging.version import InvalidVersion
from packaging.version import Version as VersionNumber
from sqlalchemy import Connection, delete, insert, select, union, update

from kbstore.errors import NotFoundError
from kbstore.specs import SiteSpec, TreeSpec
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.schema import crawls, files, sources, url_history, urls, versions
from kbstore.store.sources import Source, all_sources, find_sources, source_by_id
from kbstore.values import timestamp

# The label of a site that was given none.
LATEST = "latest"


class Version(NamedTuple):
    id: int
    source_id: int
    label: str
    has_own_label: bool
    is_default: bool
    spec: str
    commit_hash: str | None
    created_at: str
    checked_at: str | None

    @property
    def site(self) -> SiteSpec:
        return SiteSpec.from_json(self.spec)

    @property
    def tree(self) -> TreeSpec:
        return TreeSpec.from_json(self.spec)


_VERSIONS = select(*(versions.c[name] for name in Version._fields))


def versions_of(connection: Connection, source_id: int) -> list[Version]:
    """Oldest first, and without drafts."""
    query = _VERSIONS.where(versions.c.source_id == source_id, versions.c.draft_for.is_(None))
    return [Version(*row) for row in connection.execute(query.order_by(versions.c.created_at, versions.c.id))]


def version_by_id(connection: Connection, version_id: int) -> Version:
    return Version(*connection.execute(_VERSIONS.where(versions.c.id == version_id)).one())


def default_version(connection: Connection, source_id: int) -> Version | None:
    """None for a site whose start page was never read."""
    return next((each for each in versions_of(connection, source_id) if each.is_default), None)


def find_versions(connection: Connection, name: str) -> list[tuple[Source, Version | None]]:
    """What `NAME` or `NAME@LABEL` means, with no version for a bare name. Names and labels may both hold an @."""
    known = all_sources(connection)
    holders = [each for each in known if name.startswith(f"{each.name}@")]
    if not holders or any(each.name == name for each in known):
        return [(source, None) for source in find_sources(connection, name)]
    labelled = [(source, version) for source in holders for version in versions_of(connection, source.id)]
    if found := [(source, version) for source, version in labelled if name == f"{source.name}@{version.label}"]:
        return [*found]
    labels = ", ".join(dict.fromkeys(version.label for _, version in labelled)) or "none"
    label = name[len(holders[0].name) + 1 :]
    raise NotFoundError(f"{holders[0].name} has no version labelled {label!r}; its labels are: {labels}")


def chosen_versions(connection: Connection, name: str) -> list[tuple[Source, Version | None]]:
    """As `find_versions`, but a bare name means the default versions."""
    return [
        (each, version or default_version(connection, each.id)) for each, version in find_versions(connection, name)
    ]


def add_version(connection: Connection, source_id: int | None, label: str | None, spec: str, **details: Any) -> int:
    values = {"has_own_label": False, "is_imported": False, "created_at": timestamp()} | details
    statement = insert(versions).values(source_id=source_id, label=label, spec=spec, is_default=False, **values)
    return connection.execute(statement).lastrowid


def update_version(connection: Connection, version_id: int, **values: Any) -> None:
    connection.execute(update(versions).where(versions.c.id == version_id).values(values))


def documents_of(connection: Connection, version_ids: Collection[int]) -> Sequence[int]:
    ours = urls.c.version_id.in_(version_ids)
    return connection.scalars(
        union(
            select(files.c.document_id).where(files.c.snapshot_id.in_(version_ids)),
            select(urls.c.document_id).where(ours, urls.c.document_id.is_not(None)),
            select(url_history.c.document_id).join(urls).where(ours),
        )
    ).all()


def delete_versions(connection: Connection, version_ids: Collection[int]) -> int:
    """With their crawls. Gives the number of documents that nothing else held; their bytes stay until a scrub."""
    their_crawls = select(crawls.c.uid).where(crawls.c.version_id.in_(version_ids))
    doomed = [*version_ids, *connection.scalars(select(versions.c.id).where(versions.c.draft_for.in_(their_crawls)))]
    touched = documents_of(connection, doomed)
    connection.execute(delete(crawls).where(crawls.c.version_id.in_(doomed)))
    connection.execute(delete(versions).where(versions.c.id.in_(doomed)))
    return settle_documents(connection, touched)


def elect_default(connection: Connection, source_id: int) -> None:
    """Call after a source's versions have changed."""
    known = versions_of(connection, source_id)
    if not known:
        return
    # A version that is still being crawled must not take a whole one out of search.
    elected = _highest_or_newest([each for each in known if each.checked_at] or known)
    source = source_by_id(connection, source_id)
    kind, origin = ("web", elected.site.scope) if source.is_site else (elected.tree.kind, elected.tree.origin)
    connection.execute(update(sources).where(sources.c.id == source_id).values(kind=kind, origin=origin))
    if changed := [each.id for each in known if each.is_default != (each == elected)]:
        connection.execute(update(versions).where(versions.c.id.in_(changed)).values(is_default=~versions.c.is_default))
        settle_documents(connection, documents_of(connection, changed))
    mark_changed(connection)


def default_displaced_by(connection: Connection, version: Version) -> Version | None:
    """The default version whose place a new one would take, once it counts as checked."""
    known = [each for each in versions_of(connection, version.source_id) if each.checked_at or each.id == version.id]
    if version.checked_at or _highest_or_newest(known).id != version.id:
        return None
    return next((each for each in known if each.is_default and each.id != version.id), None)


def _highest_or_newest(oldest_first: list[Version]) -> Version:
    if all(each.has_own_label for each in oldest_first):
        try:
            return max(
                reversed(oldest_first), key=lambda each: VersionNumber(each.label.partition("+")[0].removesuffix(".x"))
            )
        except InvalidVersion:
            pass
    return oldest_first[-1]
