"""The labelled versions of sites and trees, and which of them is searched by default."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, union, update

from kbstore.core.default_version import Candidate, choose_default
from kbstore.core.specs import SiteSpec, TreeSpec
from kbstore.core.values import timestamp
from kbstore.errors import NotFoundError
from kbstore.store.bulk import each_of, id_list
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.schema import crawls, files, sources, url_history, urls, versions
from kbstore.store.sources import Source, all_sources, find_sources, source_by_id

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
    list_position: int | None
    is_imported: bool
    # For a listed folder: a digest of its files' names, sizes and times when it was last read.
    stamp: str | None = None

    @property
    def site(self) -> SiteSpec:
        return SiteSpec.from_json(self.spec)

    @property
    def tree(self) -> TreeSpec:
        return TreeSpec.from_json(self.spec)


_VERSIONS = select(*(versions.c[name] for name in Version._fields))


def versions_of(connection: Connection, source_id: int) -> list[Version]:
    """Oldest first, and without staging."""
    query = _VERSIONS.where(versions.c.source_id == source_id, versions.c.staging_for.is_(None))
    return [Version(*row) for row in connection.execute(query.order_by(versions.c.created_at, versions.c.id))]


def versions_by_source(connection: Connection) -> dict[int, list[Version]]:
    """As `versions_of`, for all sources in one query."""
    found = defaultdict(list)
    query = _VERSIONS.where(versions.c.staging_for.is_(None)).order_by(versions.c.created_at, versions.c.id)
    for row in connection.execute(query):
        found[row.source_id].append(Version(*row))
    return found


def version_by_id(connection: Connection, version_id: int) -> Version:
    return Version(*connection.execute(_VERSIONS.where(versions.c.id == version_id)).one())


def sources_that_mention(connection: Connection, address: str) -> set[int]:
    """The ids of the sources that have this address anywhere in a version's spec."""
    mentions = versions.c.spec.contains(json.dumps(address), autoescape=True)
    return set(connection.scalars(select(versions.c.source_id).where(mentions)))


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
    values = {"has_own_label": False, "is_default": False, "is_imported": False, "created_at": timestamp()} | details
    statement = insert(versions).values(source_id=source_id, label=label, spec=spec, **values)
    return connection.execute(statement).lastrowid


def mark_checked(connection: Connection, version_ids: Collection[int]) -> None:
    connection.execute(update(versions).where(versions.c.id.in_(each_of(version_ids))).values(checked_at=timestamp()))


def update_version(connection: Connection, version_id: int, **values: Any) -> None:
    connection.execute(update(versions).where(versions.c.id == version_id).values(values))


def documents_of(connection: Connection, version_ids: Collection[int]) -> Sequence[int]:
    ours = urls.c.version_id.in_(version_ids)
    held = union(
        select(files.c.document_id).where(files.c.snapshot_id.in_(version_ids)),
        select(urls.c.document_id).where(ours, urls.c.document_id.is_not(None)),
        select(url_history.c.document_id).join(urls).where(ours),
    )
    return id_list(connection.scalars(held))


def delete_versions(connection: Connection, version_ids: Collection[int]) -> int:
    """With their crawls. Gives the number of documents that nothing else held; their bytes stay until a scrub."""
    their_crawls = select(crawls.c.uid).where(crawls.c.version_id.in_(version_ids))
    doomed = [*version_ids, *connection.scalars(select(versions.c.id).where(versions.c.staging_for.in_(their_crawls)))]
    touched = documents_of(connection, doomed)
    connection.execute(delete(crawls).where(crawls.c.version_id.in_(doomed)))
    connection.execute(delete(versions).where(versions.c.id.in_(doomed)))
    return settle_documents(connection, touched)


def elect_default(connection: Connection, source_id: int) -> None:
    """Call after a source's versions have changed. A default that is still there stays."""
    default = default_version(connection, source_id)
    reconsider_default(connection, source_id, among=[default.id] if default else None)


def reconsider_default(connection: Connection, source_id: int, among: Collection[int] | None = None) -> None:
    """Choose the default anew, among all versions or some. Only for a change by the user or the list."""
    known = versions_of(connection, source_id)
    if not known:
        return
    source = source_by_id(connection, source_id)
    elected = preferred(source, [each for each in known if among is None or each.id in among])
    kind, origin = ("web", elected.site.scope) if source.is_site else (elected.tree.kind, elected.tree.origin)
    connection.execute(update(sources).where(sources.c.id == source_id).values(kind=kind, origin=origin))
    if changed := [each.id for each in known if each.is_default != (each == elected)]:
        connection.execute(update(versions).where(versions.c.id.in_(changed)).values(is_default=~versions.c.is_default))
        settle_documents(connection, documents_of(connection, changed))
    mark_changed(connection)


def default_displaced_by(connection: Connection, version: Version) -> Version | None:
    """The default version whose place this one would take, once it counts as whole and as the user's own."""
    accepted = version._replace(checked_at=timestamp(), is_imported=False)
    known = [accepted if each.id == version.id else each for each in versions_of(connection, version.source_id)]
    if preferred(source_by_id(connection, version.source_id), known).id != version.id:
        return None
    return next((each for each in known if each.is_default and each.id != version.id), None)


def preferred(source: Source, oldest_first: Sequence[Version]) -> Version:
    by_candidate = {_candidate(source, each): each for each in oldest_first}
    return by_candidate[choose_default(list(by_candidate))]


def _candidate(source: Source, version: Version) -> Candidate:
    tree = None if source.is_site else version.tree
    return Candidate(
        label=version.label,
        has_own_label=version.has_own_label,
        is_default=version.is_default,
        is_whole=version.checked_at is not None,
        is_imported=version.is_imported,
        list_position=version.list_position,
        commit_hash=version.commit_hash,
        request=tree and (tree.origin, tree.ref, tree.include, tree.exclude),
        release=tree.release if tree else None,
    )


def mark_listed(connection: Connection, version: Version, position: int) -> None:
    """It takes that place in the list from the version that had it."""
    held = (versions.c.source_id == version.source_id, versions.c.list_position == position)
    connection.execute(update(versions).where(*held).values(list_position=None))
    update_version(connection, version.id, list_position=position, is_imported=False)
