"""Find the listed trees that are stored as they are now, without a request and without opening their files."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore import __version__
from kbstore.errors import KbstoreError
from kbstore.extract.formats.table import file_format
from kbstore.extract.reading import READERS
from kbstore.ingest.snapshot import exclusions, git, trees
from kbstore.ingest.snapshot.path_filter import PathFilter, is_zip
from kbstore.ingest.snapshot.take import Snapshot, skipped_files
from kbstore.project.permissions import Permissions
from kbstore.project.source_list import Entry, TreeEntry
from kbstore.reports import SkippedFile
from kbstore.store import catalog, files
from kbstore.store.catalog import SourceVersion

# Some file systems keep times this coarsely, so a file that was just written could change again unnoticed.
SETTLING_SECONDS = 2


class Unchanged(NamedTuple):
    stored: SourceVersion
    skipped: Sequence[SkippedFile] = ()


class _Listing(NamedTuple):
    """A folder as it is now."""

    stamp: str
    sizes: dict[str, int]
    skipped: list[trees.Skipped]


def find_unchanged(
    connection: Connection, entries: Iterable[Entry], permissions: Permissions
) -> tuple[dict[Entry, Unchanged], dict[Entry, str]]:
    """Return the versions of the unchanged entries, and the stamps of the listed folders as they are now."""
    by_source = defaultdict(list)
    for stored in catalog.all_versions(connection):
        by_source[stored.source.name, stored.source.is_site].append(stored)
    unchanged: dict[Entry, Unchanged] = {}
    stamps: dict[Entry, str] = {}
    for entry in (each for each in entries if isinstance(each, TreeEntry) and not each.elsewhere):
        snapshot = Snapshot(entry.target, entry.name, entry.ref, entry.label, entry.include, entry.exclude)
        if listing := _list_folder(entry, permissions):
            stamps[entry] = listing.stamp
        for stored in by_source[entry.source_key]:
            if listing and stored.version.stamp == listing.stamp and stored.version.list_position is not None:
                unchanged[entry] = Unchanged(stored, _skipped(connection, listing, stored))
            elif snapshot.is_stored_as(stored.version):
                unchanged[entry] = Unchanged(stored)
    return unchanged, stamps


def _skipped(connection: Connection, listing: _Listing, stored: SourceVersion) -> list[SkippedFile]:
    """Work the reasons out again. The names of ignored files are not stored, since the file may be shared."""
    left_out = []
    paths = files.files_of(connection, stored.id).keys()
    for path in listing.sizes.keys() - paths:
        reason = exclusions.reason_to_skip_file(path, listing.sizes[path], file_format(path).name)
        if is_zip(path) and reason == "binary":
            if any(each.startswith(f"{path}/") for each in paths):
                continue
            reason = None
        left_out.append(trees.Skipped(path, reason or "as before, for its content"))
    return skipped_files(listing.skipped + left_out)


def _list_folder(entry: TreeEntry, permissions: Permissions) -> _Listing | None:
    """Its stamp is a digest of the files' names, sizes and times, and of all else that decides what is stored."""
    # The snapshot itself will report an error.
    with suppress(KbstoreError, OSError):
        if entry.locked or entry.ref or not os.path.isabs(target := permissions.target(entry)[0]):
            return None
        if not os.path.isdir(target) or git.is_bare_repository(Path(target)):
            return None
        facts: list[object] = [__version__, READERS, target, entry.label, entry.include, entry.exclude]
        now, sizes, skipped = time.time(), {}, []
        for found in trees.folder_listing(Path(target), PathFilter(entry.include, entry.exclude).may_hold_wanted):
            if isinstance(found, trees.Skipped):
                skipped.append(found)
                continue
            path, status = found[0], found[1].stat()
            sizes[path] = status.st_size
            if min(abs(now - status.st_mtime), abs(now - status.st_ctime)) < SETTLING_SECONDS:
                return None
            facts.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return _Listing(blake2b(ascii(facts).encode(), digest_size=16).hexdigest(), sizes, skipped)
    return None
