"""Tell whether the log or journal beside a file is its own.

A kill leaves one behind. If another file is then copied to that path, SQLite would apply it to that file. Both hold
copies of the header of the file that they were written for, and these are compared with the header that is there now.
Where there is no evidence, a side file counts as the file's own.
"""

import logging
import os
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self
from uuid import uuid4

from kbstore.errors import StoreError
from kbstore.store.sqlite import APPLICATION_ID, opening

_log = logging.getLogger(__name__)
_HEADER_SIZE = 100
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
# The number of different stamps. Two of them, and two marker bits, fill the 32 bits of `user_version`.
_STAMPS = 2**15
# Closing any descriptor of a file drops the locks that SQLite holds on it in this process. So the descriptors that read
# headers are kept, by device and inode, at least until nothing else in the process has their file open.
_descriptors: dict[tuple[int, int], int] = {}


class _Header(NamedTuple):
    # 1 for rollback mode, and 2 for WAL mode.
    mode: int
    change_counter: int
    schema_cookie: int
    user_version: int
    application_id: int

    @classmethod
    def parse(cls, data: bytes) -> Self:
        return cls(*struct.unpack_from(">18xB5xI12xI16xi4xI", data.ljust(_HEADER_SIZE, b"\0")))

    @property
    def is_stamped(self) -> bool:
        return self.user_version < -(2**30)

    @property
    def stamp(self) -> int:
        return self.user_version % _STAMPS

    @property
    def stamp_before(self) -> int:
        return self.user_version // _STAMPS % _STAMPS

    def is_restored_over(self, earlier: Self) -> bool:
        """SQLite's backup API brings in another file's stamp, but continues the target's own counters."""
        return self.schema_cookie == earlier.schema_cookie + 1 and self.is_within_a_commit_of(earlier)

    def is_within_a_commit_of(self, earlier: Self) -> bool:
        """A commit adds one to the change counter, but in WAL mode it may leave the counter as it is."""
        return (self.change_counter - earlier.change_counter) % 2**32 <= 1


def stamp(connection: sqlite3.Connection) -> None:
    """Put a random number in the header's `user_version`, beside the last one. Each transaction begins with this.

    A side file thus names each state of the file that it may be applied to. The top bits mark the value as a stamp.
    """
    before = connection.execute("PRAGMA user_version").fetchone()[0] % _STAMPS
    connection.execute(f"PRAGMA user_version = {before * _STAMPS + uuid4().int % _STAMPS - 2**31}")


def stale(path: Path) -> list[str]:
    """The suffixes of the side files that were written for another file."""
    found = []
    for suffix, belongs in (("-wal", _log_belongs), ("-journal", _journal_belongs)):
        try:
            with open(f"{path}{suffix}", "rb") as side_file:
                header, written = _header_of(path), os.fstat(side_file.fileno()).st_mtime_ns
                if header.application_id != APPLICATION_ID or belongs(side_file, header):
                    continue
                # A writer that is at work may have moved on between the two reads.
                if (header, written) == (_header_of(path), os.stat(side_file.name).st_mtime_ns):
                    found.append(suffix)
        except OSError:
            continue
    return found


def set_aside(path: Path) -> None:
    """Rename the stale side files, whose own file may still exist elsewhere. The caller holds the write lock."""
    for suffix in stale(path):
        aside = f"{path}-stale-{uuid4().hex[:8]}{suffix}"
        try:
            if suffix == "-wal":
                # The shared-memory file is only an index of the log.
                Path(f"{path}-shm").unlink(missing_ok=True)
            os.rename(f"{path}{suffix}", aside)
        except OSError as error:
            raise StoreError(f"{path}{suffix} is another file's, and cannot be moved away: {error.strerror}") from None
        _log.warning("%s was replaced, so what its predecessor left is set aside as %s; you may delete it", path, aside)


def _header_of(path: Path) -> _Header:
    # On Windows, a lock belongs to one handle, so closing another does no harm.
    if os.name == "nt":
        with path.open("rb") as file:
            return _Header.parse(file.read(_HEADER_SIZE))
    with opening:
        if (inode := _inode_of(path)) not in _descriptors:
            _close_unused_descriptors()
            descriptor = os.open(path, os.O_RDONLY)
            # The file may have been replaced just now.
            _descriptors[inode := _inode_of(descriptor)] = descriptor
        return _Header.parse(os.pread(_descriptors[inode], _HEADER_SIZE, 0))


def _inode_of(file: Path | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _close_unused_descriptors() -> None:
    times_open: Counter[tuple[int, int]] = Counter()
    for entry in Path("/dev/fd").glob("*") if _descriptors else ():
        with suppress(OSError):
            times_open[_inode_of(int(entry.name))] += 1
    for inode in [inode for inode in _descriptors if times_open[inode] == 1]:
        os.close(_descriptors.pop(inode))


def _log_belongs(log: BinaryIO, header: _Header) -> bool:
    if len(start := log.read(32)) < 32:
        return True
    # SQLite marks a file as in WAL mode before it starts a log, and removes the log before it removes the mark.
    if header.mode == 1:
        return False
    has_commits = False
    for logged in _committed_headers(log, start):
        # The file is in the state before the log's first commit, or in one that a checkpoint copied from the log.
        is_in_sequence = header.stamp in (logged.stamp, logged.stamp_before)
        if is_in_sequence or not logged.is_stamped or logged.is_restored_over(header):
            return True
        has_commits = True
    return not has_commits


def _committed_headers(log: BinaryIO, start: bytes) -> Iterator[_Header]:
    """The file's header after each commit in the log. A frame with another salt predates the log's last restart."""
    page_size, salt = struct.unpack_from(">8xI4x8s", start)
    latest, size = None, os.fstat(log.fileno()).st_size
    for offset in range(32, size - 23 - page_size, 24 + page_size) if page_size >= 512 else ():
        log.seek(offset)
        frame = log.read(24 + _HEADER_SIZE)
        if frame[8:16] != salt:
            return
        page, is_commit = struct.unpack_from(">II", frame)
        latest = _Header.parse(frame[24:]) if page == 1 else latest
        if latest and is_commit:
            yield latest


def _journal_belongs(journal: BinaryIO, header: _Header) -> bool:
    """A journal's own file has the header that the journal saved, or the one that its transaction then wrote."""
    start = journal.read(24)
    if len(start) < 24 or not start.startswith(_JOURNAL_MAGIC):
        return True
    pages_before, sector_size = struct.unpack_from(">16xII", start)
    journal.seek(sector_size)
    record = journal.read(4 + _HEADER_SIZE) if pages_before else b""
    if pages_before and not record.startswith(b"\0\0\0\1SQLite format 3"):
        return True
    saved = _Header.parse(record[4:])
    follows = not header.is_stamped or header.user_version == saved.user_version or header.stamp_before == saved.stamp
    return header.is_restored_over(saved) or (follows and header.is_within_a_commit_of(saved))
