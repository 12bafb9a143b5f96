"""Store a version of a tree, reading only the files that changed."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.errors import ContentError, NotFoundError, UsageError
from kbstore.plain import storable
from kbstore.snapshot import git, trees
from kbstore.snapshot.reading import read_screened
from kbstore.snapshot.trees import Entry, Skipped
from kbstore.store import snapshots, sources
from kbstore.store.database import Database
from kbstore.store.documents import add_documents
from kbstore.store.snapshots import StoredFile
from kbstore.values import Document, timestamp
from kbstore.workers import WorkerPool

_BATCH_BYTES = 2 * 2**20
_BATCH_FILES = 200


class Tree(NamedTuple):
    kind: str
    origin: str
    default_name: str
    entries: Iterator[Entry | Skipped]
    commit: str | None = None


def _open_tree(target: str, ref: str | None, cleanup: ExitStack, anonymous: bool) -> Tree:
    path = Path(os.path.abspath(os.path.expanduser(target)))
    if git.is_git_url(target) or (ref and path.is_dir()) or git.is_bare_repository(path):
        url = target if git.is_git_url(target) else path.as_uri()
        folder, commit = cleanup.enter_context(git.checkout(url, ref, anonymous=anonymous))
        origin = git.public_url(url)
        name = origin.rstrip("/").removesuffix(".git").rstrip("/").replace(":", "/").rpartition("/")[2]
        return Tree("git", origin, name, trees.folder_entries(folder), commit)
    if not target or not path.exists():
        raise NotFoundError(f"there is no file or folder {target!r}, and it is not a git URL")
    if ref:
        raise UsageError("a ref applies only to a git repository")
    origin, name = storable(str(path)), storable(path.name)
    if path.is_dir():
        return Tree("folder", origin, name, trees.folder_entries(path.resolve()))
    if os.access(path, os.R_OK) and trees.is_packed_file(path):
        return Tree("packed", origin, storable(path.stem), trees.packed_entries(path))
    return Tree("file", origin, name, iter([trees.file_entry(path, name)]))


async def take_snapshot(
    database: Database,
    target: str,
    *,
    name: str | None = None,
    ref: str | None = None,
    label: str | None = None,
    anonymous: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> dict[str, Any]:
    """One transaction: it commits whole or not at all. `anonymous` keeps the user's git credentials out of it."""
    for what, value in (("name", name), ("label", label)):
        if value is not None and not (value.strip() and value.isprintable()):
            raise UsageError(f"the {what} must be printable text")
    with ExitStack() as cleanup:
        tree = _open_tree(target, ref, cleanup, anonymous)
        connection = cleanup.enter_context(database.write(create=True))
        source_name = name or _source_name(connection, tree)
        source_id = sources.ensure_source(connection, source_name, tree.kind, tree.origin, ref=ref)
        earlier = snapshots.snapshots_of(connection, source_id)
        before = snapshots.files_of(connection, earlier[-1].id) if earlier else {}
        known = snapshots.documents_by_fingerprint(connection, source_id)
        contents, skipped = await _store_files(connection, tree.entries, known, on_progress)
        if not contents:
            why = "".join(f"; {each.path}: {each.reason}" for each in skipped[:3])
            raise ContentError(f"{tree.origin} holds no file that can be stored{why}")
        label = label or ref
        is_repeat = contents == before and tree.commit == earlier[-1].commit_hash and label in (None, earlier[-1].label)
        if is_repeat:
            label = earlier[-1].label
        else:
            taken = {snapshot.label for snapshot in earlier}
            label = (
                label
                or (tree.commit or "")[:12]
                or next(f"v{n}" for n in count(len(earlier) + 1) if f"v{n}" not in taken)
            )
            snapshots.save_snapshot(connection, source_id, label, tree.commit, timestamp(), contents)
    unchanged = sum(before.get(path) == file for path, file in contents.items())
    added = len(contents.keys() - before.keys())
    return {
        "source": source_name,
        "label": label,
        "commit_hash": tree.commit,
        "files": len(contents),
        "added": added,
        "changed": len(contents) - added - unchanged,
        "removed": len(before.keys() - contents.keys()),
        "unchanged": unchanged,
        "skipped": [each._asdict() for each in sorted(skipped)],
    }


def _source_name(connection: Connection, tree: Tree) -> str:
    own = [source.name for source in sources.all_sources(connection) if _place(source.origin) == _place(tree.origin)]
    return own[-1] if own else sources.free_name(connection, tree.default_name or "root", lambda _: False)


def _place(origin: str) -> str:
    """A folder and a ref of its repository are one source."""
    return unquote(origin.removeprefix("file://")) if origin.startswith("file://") else origin


async def _store_files(
    connection: Connection,
    entries: Iterator[Entry | Skipped],
    known: dict[str, int],
    on_progress: Callable[[int], None] | None,
) -> tuple[dict[str, StoredFile], list[Skipped]]:
    contents: dict[str, StoredFile] = {}
    skipped: list[Skipped] = []
    workers = WorkerPool()

    def changed_batches() -> Iterator[list[tuple[Entry, str]]]:
        batch: list[tuple[Entry, str]] = []
        size = 0
        for entry in entries:
            if isinstance(entry, Skipped):
                skipped.append(entry)
                continue
            fingerprint = blake2b(entry.data, digest_size=16, person=entry.format.encode()).hexdigest()
            if fingerprint in known:
                contents[entry.path] = StoredFile(known[fingerprint], fingerprint)
                continue
            batch.append((entry, fingerprint))
            size += len(entry.data)
            if size >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
                yield batch
                batch, size = [], 0
        yield batch
        yield []

    async def read(entry: Entry, fingerprint: str) -> tuple[str, str, Document] | None:
        try:
            return entry.path, fingerprint, await workers.run(read_screened, entry.data, entry.format)
        except ContentError as error:
            skipped.append(Skipped(entry.path, str(error)))
            return None

    def store(read_files: list[tuple[str, str, Document]]) -> None:
        ids = add_documents(connection, (document for _, _, document in read_files))
        contents.update({path: StoredFile(ids[document.digest], mark) for path, mark, document in read_files})

    try:
        # The workers read one batch while a thread indexes the batch before.
        ready: list[tuple[str, str, Document]] = []
        with ThreadPoolExecutor(1) as writer:
            for batch in changed_batches():
                storing = asyncio.get_running_loop().run_in_executor(writer, store, ready)
                ready = list(filter(None, await asyncio.gather(*(read(*each) for each in batch))))
                await storing
                if on_progress:
                    on_progress(len(contents))
    finally:
        await workers.close()
    return contents, skipped
