"""List the files of a folder, a single file or a packed context file."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from kbstore.core.text import as_file, file_encoding, storable
from kbstore.errors import ContentError
from kbstore.extract.formats.packed import PackedFile, is_packed, split_preface, unpack
from kbstore.extract.formats.table import file_format
from kbstore.extract.secrets.finder import find_secrets
from kbstore.ingest.snapshot import exclusions, git
from kbstore.ingest.snapshot.ignores import Ignores, ignores_at

DEEPEST_FOLDER = 100


class Entry(NamedTuple):
    """A file to store."""

    path: str
    format: str
    data: bytes


class Skipped(NamedTuple):
    path: str
    reason: str


class _Unread(NamedTuple):
    path: str
    file: Path


def folder_entries(root: Path, is_wanted: Callable[[str], bool] = bool) -> Iterator[Entry | Skipped]:
    """Walk a folder. A file that is not wanted is never opened."""
    for found in _walk(root, "", ignores_at(root)):
        if is_wanted(found.path):
            yield file_entry(found.file, found.path) if isinstance(found, _Unread) else found


def folder_listing(root: Path, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Path] | Skipped]:
    """Walk as `folder_entries` does, but give each file's path in the tree and on the disk, and open none."""
    return (each for each in _walk(root, "", ignores_at(root)) if is_wanted(each.path))


def _walk(folder: Path, prefix: str, ignores: Ignores) -> Iterator[_Unread | Skipped]:
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        if not prefix:
            raise ContentError(f"{folder} cannot be read: {error.strerror}") from None
        yield Skipped(prefix, f"unreadable: {error.strerror}")
        return
    if prefix:
        if reason := _reason_to_skip_by_contents(folder, {child.name for child in children}, ignores):
            yield Skipped(prefix, reason)
            return
        ignores = ignores.inside(folder)
    for child in children:
        if child.name not in exclusions.VERSION_CONTROL:
            yield from _child_entries(child, prefix, ignores)


def _reason_to_skip_by_contents(folder: Path, names: set[str], ignores: Ignores) -> str | None:
    if "pyvenv.cfg" in names:
        return "dependency folder"
    if "HEAD" in names and git.is_bare_repository(folder):
        return "bare git repository"
    return "submodule that is not checked out" if not names and ignores.is_submodule(folder) else None


def _child_entries(child: os.DirEntry[str], prefix: str, ignores: Ignores) -> Iterator[_Unread | Skipped]:
    is_folder = child.is_dir(follow_symlinks=False)
    path = prefix + storable(child.name) + ("/" if is_folder else "")
    if reason := ignores.reason_to_skip(Path(child.path), is_folder=is_folder):
        yield Skipped(path, reason)
    elif child.is_symlink():
        # If the link's target is in the tree, it is stored or skipped under its own name.
        yield Skipped(path, "symbolic link")
    elif not is_folder:
        yield _Unread(path, Path(child.path))
    elif reason := exclusions.reason_to_skip_folder(path):
        yield Skipped(path, reason)
    elif path.count("/") > DEEPEST_FOLDER:
        yield Skipped(path, f"nested over {DEEPEST_FOLDER} folders deep")
    else:
        yield from _walk(Path(child.path), path, ignores)


def file_entry(file: Path, path: str) -> Entry | Skipped:
    name = file_format(path).name
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            return Skipped(path, "not a regular file")
        if reason := exclusions.reason_to_skip_file(path, status.st_size, name):
            return Skipped(path, reason)
        return checked_entry(path, name, file.read_bytes())
    except OSError as error:
        return Skipped(path, f"unreadable: {error.strerror}")


def checked_entry(path: str, format_name: str, data: bytes) -> Entry | Skipped:
    return Skipped(path, "Git LFS pointer") if exclusions.is_lfs_pointer(data) else Entry(path, format_name, data)


def is_packed_file(file: Path) -> bool:
    if not file.is_file() or file_format(file.name).name not in ("markdown", "text"):
        return False
    with _open_text(file, errors="replace") as lines:
        return is_packed(lines)


def _open_text(file: Path, errors: str = "strict") -> TextIO:
    with file.open("rb") as stream:
        return file.open(encoding=file_encoding(stream.read(4)), errors=errors)


def packed_entries(file: Path) -> Iterator[Entry | Skipped]:
    with _open_text(file) as lines:
        try:
            preface, blocks = split_preface(lines)
            if preface:
                yield _stray_text(" ".join(preface))
            for packed in unpack(blocks):
                yield _packed_entry(packed)
                if packed.text_after:
                    yield _stray_text(packed.text_after)
        except UnicodeDecodeError:
            raise ContentError(f"{file} is not UTF-8, and names no encoding: save it as UTF-8") from None


def _stray_text(text: str) -> Skipped:
    # The report quotes the start of the text, so the quote must end before any secret.
    end = min([60, *(start for start, _ in find_secrets(text[:1000]))])
    return Skipped(storable(text[:end]), "text outside any file's block")


def _packed_entry(packed: PackedFile) -> Entry | Skipped:
    path, name, data = storable(packed.path), file_format(packed.path).name, as_file(packed.text)
    is_page = "://" in path
    # Pages and converted files were packed as Markdown.
    if is_page or packed.language in ("markdown", "md") or name == "pdf":
        name = "markdown"
    reason = exclusions.reason_to_skip_path("" if is_page else path, len(data), name)
    return Skipped(path, reason) if reason else checked_entry(path, name, data)
