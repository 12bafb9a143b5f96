"""Open what `snapshot` is given: a folder, file, archive, git repository or package."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from kbstore.core.text import storable
from kbstore.core.urls import without_user_info
from kbstore.errors import ContentError, FetchError, NotFoundError, UsageError
from kbstore.fetch.packages import Download
from kbstore.ingest.snapshot import archives, git, trees, zipped_documents
from kbstore.ingest.snapshot.manuals import is_readme
from kbstore.ingest.snapshot.path_filter import PathFilter
from kbstore.ingest.snapshot.trees import Entry, Skipped

# A report shows this in the place of a path.
_SOURCE_ARCHIVE = "the source archive, for its changelog and docs"


class Tree(NamedTuple):
    kind: str
    origin: str
    default_name: str
    entries: Iterator[Entry | Skipped]
    commit: str | None = None
    # The version of a package or archive.
    release: str | None = None


def open_tree(target: str, ref: str | None, path_filter: PathFilter, cleanup: ExitStack, anonymous: bool) -> Tree:
    path = Path(os.path.abspath(os.path.expanduser(target)))
    if git.is_git_url(target) or (ref and path.is_dir()) or git.is_bare_repository(path):
        url = target if git.is_git_url(target) else path.as_uri()
        folder, commit = cleanup.enter_context(git.checkout(url, ref, anonymous=anonymous))
        origin = git.public_url(url)
        name = origin.rstrip("/").removesuffix(".git").rstrip("/").replace(":", "/").rpartition("/")[2]
        return Tree("git", origin, name, zipped_documents.folder_entries(folder, path_filter), commit)
    if not target or not path.exists():
        shown = without_user_info(target)
        raise NotFoundError(f"there is no file or folder {shown!r}, and it is not a git URL, pypi:NAME or npm:NAME")
    if ref:
        raise UsageError("a ref applies only to a git repository")
    origin, name = storable(str(path)), storable(path.name)
    if path.is_dir():
        return Tree("folder", origin, name, zipped_documents.folder_entries(path.resolve(), path_filter))
    if archives.is_archive(path):
        name, release = archives.name_and_release(name)
        return Tree("archive", origin, name, archives.archive_entries(path, origin, path_filter), release=release)
    if os.access(path, os.R_OK) and trees.is_packed_file(path):
        return Tree("packed", origin, storable(path.stem), path_filter.apply(trees.packed_entries(path)))
    return Tree("file", origin, name, path_filter.apply([trees.file_entry(path, name)]))


def open_package(download: Download, release: str, path_filter: PathFilter) -> Tree:
    package, file = download.package, download.archive(release)
    entries = archives.archive_entries(file, package.target, path_filter)
    if file.suffix == ".whl":
        try:
            manual = archives.manual_entries(download.source_archive(file), "it", path_filter)
        except (ContentError, FetchError, NotFoundError) as error:
            manual = iter([Skipped(_SOURCE_ARCHIVE, str(error))])
        entries = _with_manual(entries, manual)
    return Tree(package.registry, package.origin, package.name, entries, release=release)


def _with_manual(wheel: Iterator[Entry | Skipped], manual: Iterator[Entry | Skipped]) -> Iterator[Entry | Skipped]:
    """Add the documents that a wheel lacks. The README from its metadata is used only if there is no other."""
    readmes, paths = [], set()
    for entry in wheel:
        if is_readme(entry.path):
            readmes.append(entry)
        else:
            paths.add(entry.path)
            yield entry
    try:
        for entry in manual:
            if is_readme(entry.path):
                if isinstance(entry, Skipped):
                    continue
                readmes.clear()
            if entry.path not in paths:
                yield entry
    except ContentError as error:
        yield Skipped(_SOURCE_ARCHIVE, str(error))
    yield from readmes
