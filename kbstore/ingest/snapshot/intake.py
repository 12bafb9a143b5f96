"""Read a tree's changed files in worker processes, and store them a batch at a time in a draft.

Only the storing holds the write lock, so a large snapshot does not hold up a crawl.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b

from kbstore.core.values import Document
from kbstore.core.workers import MemoryLimitError, WorkerPool
from kbstore.errors import ContentError, ReaderError
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS, MB
from kbstore.extract.reading import READERS, read_file
from kbstore.ingest.snapshot.trees import Entry, Skipped
from kbstore.store import files, staging
from kbstore.store.bulk import sized_batches
from kbstore.store.database import Database
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile

_Read = tuple[str, str, Document]
# To save memory, a larger file is not read until the batch before it is stored.
_LARGE_FILE = 8 * MB


class Intake:
    def __init__(self, database: Database, owner: str, known: Mapping[str, int]) -> None:
        """`owner` names the draft, and `known` gives the document for each fingerprint that needs no reading."""
        self._database = database
        self._owner = owner
        self._known = known
        self._workers = WorkerPool()
        self.files: dict[str, StoredFile] = {}
        self.skipped: list[Skipped] = []
        self.failed: list[Skipped] = []

    async def run(self, entries: Iterator[Entry | Skipped], on_progress: Callable[[int], None] | None) -> None:
        try:
            # The workers read one batch while a thread stores the batch before.
            ready: list[_Read] = []
            with ThreadPoolExecutor(1) as writer:
                for batch in sized_batches(self._changed(entries), lambda each: 2 * len(each[0].data)):
                    storing = asyncio.get_running_loop().run_in_executor(writer, self._store, ready)
                    if any(len(entry.data) > _LARGE_FILE for entry, _ in batch):
                        await storing
                        ready = []
                    ready = list(filter(None, await asyncio.gather(*(self._read(*each) for each in batch))))
                    batch.clear()
                    await storing
                    if on_progress:
                        on_progress(len(self.files))
            self._store(ready)
        finally:
            await self._workers.close()

    def _changed(self, entries: Iterator[Entry | Skipped]) -> Iterator[tuple[Entry, str]]:
        for entry in entries:
            if isinstance(entry, Skipped):
                self.skipped.append(entry)
                continue
            fingerprint = blake2b(entry.data, digest_size=16, key=READERS[entry.format].encode()).hexdigest()
            if fingerprint in self._known:
                self.files[entry.path] = StoredFile(self._known[fingerprint], fingerprint)
            else:
                yield entry, fingerprint

    async def _read(self, entry: Entry, fingerprint: str) -> _Read | None:
        try:
            return entry.path, fingerprint, await self._document(entry)
        except ContentError as error:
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

    def _store(self, batch: list[_Read]) -> None:
        if not batch:
            return
        with self._database.write() as connection:
            ids = add_documents(connection, (document for _, _, document in batch))
            new = {path: StoredFile(ids[document.digest], fingerprint) for path, fingerprint, document in batch}
            files.add_files(connection, staging.open_staging(connection, self._owner, None), new)
        self.files |= new
