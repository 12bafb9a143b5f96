"""Read a tree's changed files in worker processes, and stage them a batch at a time.

The write lock is held only while a batch is stored, so a large snapshot does not hold up a crawl.
"""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b

from sqlalchemy import Connection

from kbstore.activity import report_step
from kbstore.core.text import counted
from kbstore.core.values import Document
from kbstore.core.workers import MemoryLimitError, WorkerPool
from kbstore.errors import ContentError, ReaderError
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS, MB
from kbstore.extract.reading import READERS, read_file
from kbstore.ingest.snapshot.trees import Entry, Skipped
from kbstore.store import files, staging
from kbstore.store.bulk import sized_batches
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile
from kbstore.store.writer import Writer

# A file that has been read: its path, its fingerprint and its document.
_Read = tuple[str, str, Document]
# To save memory, a larger file is not read until the batch before it is stored.
_LARGE_FILE = 8 * MB
_NO_TEXT = "a page with no text; it may be a scan"


class Intake:
    def __init__(self, writer: Writer, owner: str, known: Mapping[str, int]) -> None:
        """`owner` names the staging version. `known` maps the fingerprints of stored files to their documents."""
        self._writer = writer
        self._workers = WorkerPool()
        self.owner = owner
        self.known = known
        self.files: dict[str, StoredFile] = {}
        # A skipped file cannot be stored. A failed one broke its reader, and may be fine next time.
        self.skipped: list[Skipped] = []
        self.failed: list[Skipped] = []
        self._over_memory: set[str] = set()

    async def run(self, entries: Iterator[Entry | Skipped]) -> None:
        ready: list[_Read] = []
        try:
            for batch in sized_batches(self._changed(entries), lambda each: 2 * len(each[0].data)):
                if any(len(entry.data) > _LARGE_FILE for entry, _ in batch):
                    await self._store(ready)
                    ready = []
                # The workers read this batch while the writer stores the one before.
                reads = (self._read(*each) for each in batch)
                ready = list(filter(None, await asyncio.gather(self._store(ready), *reads)))
                batch.clear()
                report_step(counted(len(self.files), "file"))
            await self._store(ready)
        finally:
            await self._workers.close()

    def count_as_failed(self, stored_paths: Collection[str]) -> None:
        """A stored file that now takes too much memory to read must keep its copy, like one whose reader broke."""
        failing = self._over_memory.intersection(stored_paths)
        self.failed += [each for each in self.skipped if each.path in failing]
        self.skipped = [each for each in self.skipped if each.path not in failing]

    def _changed(self, entries: Iterator[Entry | Skipped]) -> Iterator[tuple[Entry, str]]:
        for entry in entries:
            if isinstance(entry, Skipped):
                self.skipped.append(entry)
                continue
            fingerprint = blake2b(entry.data, digest_size=16, key=READERS[entry.format].encode()).hexdigest()
            if fingerprint in self.known:
                self.files[entry.path] = StoredFile(self.known[fingerprint], fingerprint)
            else:
                yield entry, fingerprint

    async def _read(self, entry: Entry, fingerprint: str) -> _Read | None:
        try:
            document = await self._document(entry)
            for anchor, reason in document.unread.items():
                self.skipped.append(Skipped(f"{entry.path}#{anchor}", _NO_TEXT if reason == "no_text" else reason))
            return entry.path, fingerprint, document
        except ContentError as error:
            if isinstance(error, MemoryLimitError):
                self._over_memory.add(entry.path)
            (self.failed if isinstance(error, ReaderError) else self.skipped).append(Skipped(entry.path, str(error)))
            return None

    async def _document(self, entry: Entry) -> Document:
        try:
            return await self._workers.run(read_file, Body(entry.data, entry.format), entry.path)
        except MemoryLimitError:
            if not FORMATS[entry.format].reader.startswith("code."):
                raise
            # Code whose syntax tree is too large is cut by lines, like code that does not parse.
            return await self._workers.run(read_file, Body(entry.data, ""), entry.path)

    async def _store(self, batch: list[_Read]) -> None:
        def save(connection: Connection) -> dict[str, StoredFile]:
            ids = add_documents(connection, (document for _, _, document in batch))
            new = {path: StoredFile(ids[document.digest], fingerprint) for path, fingerprint, document in batch}
            files.add_files(connection, staging.open_staging(connection, self.owner, None), new)
            return new

        if batch:
            self.files.update(await self._writer.commit(save))
