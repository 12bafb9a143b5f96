"""Find the listed trees that are stored as they are now, without a request and without opening their files."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from sqlalchemy import Connection

from kbstore import __version__
from kbstore.errors import KbstoreError
from kbstore.extract.reading import READERS
from kbstore.ingest.snapshot import git, trees
from kbstore.ingest.snapshot.path_filter import PathFilter
from kbstore.ingest.snapshot.take import Snapshot
from kbstore.project.permissions import Permissions
from kbstore.project.source_list import Entry, TreeEntry
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

# Some file systems keep times this coarsely, so a file that was just written could change again unnoticed.
SETTLING_SECONDS = 2


def find_unchanged(
    connection: Connection, entries: Iterable[Entry], permissions: Permissions
) -> tuple[dict[Entry, SourceVersion], dict[Entry, str]]:
    """Return the versions of the unchanged entries, and the stamps of the listed folders as they are now."""
    by_source = defaultdict(list)
    for stored in catalog.all_versions(connection):
        by_source[stored.source.name, stored.source.is_site].append(stored)
    unchanged: dict[Entry, SourceVersion] = {}
    stamps: dict[Entry, str] = {}
    for entry in (each for each in entries if isinstance(each, TreeEntry) and not each.elsewhere):
        snapshot = Snapshot(entry.target, entry.name, entry.ref, entry.label, entry.include, entry.exclude)
        if stamp := _folder_stamp(entry, permissions):
            stamps[entry] = stamp
        for stored in by_source[entry.source_key]:
            is_same_folder = stamp and stored.version.stamp == stamp and stored.version.list_position is not None
            if is_same_folder or snapshot.is_stored_as(stored.version):
                unchanged[entry] = stored
    return unchanged, stamps


def _folder_stamp(entry: TreeEntry, permissions: Permissions) -> str | None:
    """Make a digest of the files' names, sizes and times, and of all else that decides what a snapshot holds."""
    # The snapshot itself will report an error.
    with suppress(KbstoreError, OSError):
        if entry.locked or entry.ref or not os.path.isabs(target := permissions.target(entry)[0]):
            return None
        if not os.path.isdir(target) or git.is_bare_repository(Path(target)):
            return None
        facts: list[object] = [__version__, READERS, target, entry.label, entry.include, entry.exclude]
        now = time.time()
        for path, file in trees.folder_files(Path(target), PathFilter(entry.include, entry.exclude).is_wanted):
            status = file.stat()
            if min(abs(now - status.st_mtime), abs(now - status.st_ctime)) < SETTLING_SECONDS:
                return None
            facts.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return blake2b(ascii(facts).encode(), digest_size=16).hexdigest()
    return None
