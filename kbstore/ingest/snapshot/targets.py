"""Open what `snapshot` is given: a folder, file, archive, git repository or package."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from kbstore.core.text import storable
from kbstore.core.urls import without_user_info
from kbstore.errors import NotFoundError, UsageError
from kbstore.fetch import packages
from kbstore.fetch.packages import Package
from kbstore.ingest.snapshot import archives, git, trees
from kbstore.ingest.snapshot.ignores import GLOB_BACKEND
from kbstore.ingest.snapshot.trees import Entry, Skipped


class Tree(NamedTuple):
    kind: str
    origin: str
    default_name: str
    entries: Iterator[Entry | Skipped]
    commit: str | None = None
    # The version of a package or archive.
    release: str | None = None


class PathFilter:
    """Chooses paths by .gitignore patterns. An empty `include` includes everything."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        try:
            self._include = GitIgnoreSpec.from_lines(include, backend=GLOB_BACKEND) if include else None
            self._exclude = GitIgnoreSpec.from_lines(exclude, backend=GLOB_BACKEND)
        except (ValueError, TypeError, re.error) as error:
            raise UsageError(f"a pattern to include or exclude is wrong: {error}") from None

    def is_wanted(self, path: str) -> bool:
        return (self._include is None or self._include.match_file(path)) and not self._exclude.match_file(path)

    def apply(self, entries: Iterable[Entry | Skipped]) -> Iterator[Entry | Skipped]:
        return (entry for entry in entries if self.is_wanted(entry.path))


def open_tree(target: str, ref: str | None, path_filter: PathFilter, cleanup: ExitStack, anonymous: bool) -> Tree:
    path = Path(os.path.abspath(os.path.expanduser(target)))
    if git.is_git_url(target) or (ref and path.is_dir()) or git.is_bare_repository(path):
        url = target if git.is_git_url(target) else path.as_uri()
        folder, commit = cleanup.enter_context(git.checkout(url, ref, anonymous=anonymous))
        origin = git.public_url(url)
        name = origin.rstrip("/").removesuffix(".git").rstrip("/").replace(":", "/").rpartition("/")[2]
        return Tree("git", origin, name, trees.folder_entries(folder, path_filter.is_wanted), commit)
    if not target or not path.exists():
        shown = without_user_info(target)
        raise NotFoundError(f"there is no file or folder {shown!r}, and it is not a git URL, pypi:NAME or npm:NAME")
    if ref:
        raise UsageError("a ref applies only to a git repository")
    origin, name = storable(str(path)), storable(path.name)
    if path.is_dir():
        return Tree("folder", origin, name, trees.folder_entries(path.resolve(), path_filter.is_wanted))
    if archives.is_archive(path):
        name, release = archives.name_and_release(name)
        return Tree("archive", origin, name, path_filter.apply(archives.archive_entries(path, origin)), release=release)
    if os.access(path, os.R_OK) and trees.is_packed_file(path):
        return Tree("packed", origin, storable(path.stem), path_filter.apply(trees.packed_entries(path)))
    return Tree("file", origin, name, path_filter.apply([trees.file_entry(path, name)]))


def open_package(package: Package, release: str, path_filter: PathFilter, folder: Path) -> Tree:
    entries = archives.archive_entries(packages.download(package, release, folder), package.target)
    return Tree(package.registry, package.origin, package.name, path_filter.apply(entries), release=release)
