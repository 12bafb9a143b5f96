"""List the files of a folder, a single file or a packed context file."""

import os
import stat
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pathspec import GitIgnoreSpec

from kbstore.errors import ContentError
from kbstore.formats.packed import PackedFile, is_packed, unpack
from kbstore.formats.table import file_format
from kbstore.plain import file_encoding, storable
from kbstore.snapshot import screening

DEEPEST_FOLDER = 100


class Entry(NamedTuple):
    path: str
    format: str
    data: bytes


class Skipped(NamedTuple):
    path: str
    reason: str


# Each .gitignore in force, outermost first, with the folder that it governs.
_Rules = list[tuple[str, GitIgnoreSpec]]


def folder_entries(root: Path) -> Iterator[Entry | Skipped]:
    yield from _walk(root, "", _inherited_rules(root))


def _inherited_rules(root: Path) -> _Rules:
    """A subfolder of a repository is subject to the rules above it, unless they ignore the folder itself."""
    repository = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if repository is None:
        return []
    rules = _rules_in(repository, ".git/info/exclude")
    for folder in reversed(root.parents):
        if folder.is_relative_to(repository):
            rules += _rules_in(folder, ".gitignore")
    inner = [root, *(folder for folder in root.parents if folder.is_relative_to(repository))]
    return [] if any(_is_ignored(f"{folder.as_posix()}/", rules) for folder in inner) else rules


def _rules_in(folder: Path, name: str) -> _Rules:
    file = folder / name
    if not file.is_file() or file.is_symlink():
        return []
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ContentError(f"{file} cannot be read, so what it ignores is unknown: {error.strerror}") from None
    patterns: list[Any] = []
    for line in data.decode(file_encoding(data), "replace").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            continue  # Git, too, passes over a pattern that it cannot read.
    return [(f"{folder.as_posix().rstrip('/')}/", GitIgnoreSpec(patterns))]


def _is_ignored(path: str, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        if (
            path.startswith(base)
            and path != base
            and (verdict := spec.check_file(path[len(base) :]).include) is not None
        ):
            return verdict
    return False


def _walk(folder: Path, prefix: str, rules: _Rules) -> Iterator[Entry | Skipped]:
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        if not prefix:
            raise ContentError(f"{folder} cannot be read: {error.strerror}") from None
        yield Skipped(prefix, f"unreadable: {error.strerror}")
        return
    if prefix and any(child.name == "pyvenv.cfg" for child in children):
        yield Skipped(prefix, "dependency folder")
        return
    rules = rules + _rules_in(folder, ".gitignore")
    for child in children:
        is_folder = child.is_dir(follow_symlinks=False)
        suffix = "/" if is_folder else ""
        path = prefix + storable(child.name) + suffix
        if child.name in screening.VERSION_CONTROL:
            continue
        if _is_ignored(Path(child.path).as_posix() + suffix, rules):
            yield Skipped(path, "ignored by .gitignore")
        elif child.is_symlink():
            # What a link within the tree leads to is stored, or screened out, under its own name.
            yield Skipped(path, "symbolic link")
        elif not is_folder:
            yield file_entry(Path(child.path), path)
        elif reason := screening.folder_refusal(child.name):
            yield Skipped(path, reason)
        elif path.count("/") > DEEPEST_FOLDER:
            yield Skipped(path, f"nested over {DEEPEST_FOLDER} folders deep")
        else:
            yield from _walk(Path(child.path), path, rules)


def file_entry(file: Path, path: str) -> Entry | Skipped:
    name = file_format(path).name
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            return Skipped(path, "not a regular file")
        reason = screening.file_refusal(file.name, status.st_size, name)
        return Skipped(path, reason) if reason else Entry(path, name, file.read_bytes())
    except OSError as error:
        return Skipped(path, f"unreadable: {error.strerror}")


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
            for packed in unpack(lines):
                yield _packed_entry(packed)
                if packed.text_after:
                    yield Skipped(storable(packed.text_after[:60]), "text outside any file's block")
        except UnicodeDecodeError:
            raise ContentError(f"{file} is not UTF-8, and names no encoding: save it as UTF-8") from None


def _packed_entry(packed: PackedFile) -> Entry | Skipped:
    path, name, data = storable(packed.path), file_format(packed.path).name, packed.text.encode()
    is_page = "://" in path
    # Pages and converted files were packed as Markdown.
    if is_page or packed.language in ("markdown", "md") or name == "pdf":
        name = "markdown"
    *folders, file_name = [""] if is_page else path.split("/")
    reasons = (*map(screening.folder_refusal, folders), screening.file_refusal(file_name, len(data), name))
    if reason := next(filter(None, reasons), None):
        return Skipped(path, reason)
    # The mark says that this is UTF-8 now, whatever encoding the text declares.
    return Entry(path, name, BOM_UTF8 + data)
