"""Let imported pages into a site's version, on the same terms as crawled ones, and keep count of an import."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection

from kbstore.core.urls import path_of
from kbstore.errors import RefusedError
from kbstore.ingest.decision import Policy
from kbstore.ingest.loss_check import LossCheck, Losses
from kbstore.ingest.writing import apply_staged
from kbstore.reports import ImportReport, KeptDefault, KeptText
from kbstore.store import catalog, sources, versions
from kbstore.store.staging import Staging
from kbstore.store.versions import Version


def label_for_import(known: Iterable[Version], label: str, scope: str) -> str:
    """Pages from another folder, such as `/v1/` beside `/v2/`, must not join our version of that label."""
    theirs = f"{sources.site_name(scope)}/"
    ours = next((f"{sources.site_name(each.site.scope)}/" for each in known if each.label == label), theirs)
    return label if ours.startswith(theirs) or theirs.startswith(ours) else f"{label}+{path_of(scope).strip('/')}"


def admit(connection: Connection, staging_id: int, version_id: int, *, force: bool) -> Counter[str]:
    """Gives the number of pages for each kind of change."""
    staging = Staging(staging_id, version_id)
    losses = LossCheck(connection, staging, Losses()).run(is_import=True)
    if cause := losses.refusal(force=force):
        name = sources.source_by_id(connection, versions.version_by_id(connection, version_id).source_id).name
        raise RefusedError(f"nothing was imported, since {name} would lose too much: {cause}. --force accepts that")
    return apply_staged(connection, staging, losses.added_to(Policy(force=force, is_import=True)))


class ImportTally:
    """Counts what an import brings, and settles its default versions. Create it before anything is stored."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._had_default = {each.source.id for each in catalog.selected_versions(connection, None)}
        # For each source, the ids of the imported versions, and whether each was the other file's default.
        self._versions: dict[int, dict[int, bool]] = defaultdict(dict)
        self._kept_texts: list[KeptText] = []
        self.changes: Counter[str] = Counter()

    def add_version(self, source_id: int, version_id: int, *, was_default: bool) -> None:
        arrived = self._versions[source_id]
        arrived[version_id] = was_default or arrived.get(version_id, False)

    def add_texts(self, source_id: int, changes: Counter[str], kept: list[str]) -> None:
        name = sources.source_by_id(self._connection, source_id).name
        self.changes += changes
        self._kept_texts += [KeptText(source=name, location=each) for each in kept]

    def finish(self, file_format: str, source_ids: list[int], crawl_ids: list[int]) -> ImportReport:
        """A source that is new here takes the other file's default. Any other keeps its own."""
        connection, kept = self._connection, []
        for source_id, arrived in self._versions.items():
            source, known = sources.source_by_id(connection, source_id), versions.versions_of(connection, source_id)
            offered = [each._replace(is_default=False, is_imported=False, list_position=None) for each in known]
            offered = [each for each in offered if each.id in arrived]
            theirs = next((each for each in offered if arrived[each.id]), None) or versions.preferred(source, offered)
            ours = next(each for each in known if each.is_default)
            if theirs.id != ours.id and source_id in self._had_default:
                kept.append(KeptDefault(source=source.name, default=ours.label, theirs=theirs.label))
            elif theirs.id != ours.id:
                versions.reconsider_default(connection, source_id, among=[theirs.id])
        return ImportReport(
            format=file_format,
            sources=list(dict.fromkeys(sources.source_by_id(connection, each).name for each in source_ids)),
            added=self.changes["new"],
            updated=self.changes["changed"],
            unchanged=self.changes["unchanged"],
            crawl_ids=crawl_ids,
            kept_defaults=kept,
            kept_texts=self._kept_texts,
        )
