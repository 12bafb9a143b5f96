"""List the files of a folder, a single file or a packed context file."""

import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from kbstore.errors import ContentError
from kbstore.snapshot import screening
from kbstore.text.files import file_format
from kbstore.text.packed import is_packed, unpack
from kbstore.text.plain import file_encoding, storable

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
    name = file_format(path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            return Skipped(path, "not a regular file")
        reason = screening.name_refusal(file.name) or screening.size_refusal(status.st_size, name)
        return Skipped(path, reason) if reason else Entry(path, name, file.read_bytes())
    except OSError as error:
        return Skipped(path, f"unreadable: {error.strerror}")


def is_packed_file(file: Path) -> bool:
    if not file.is_file() or file_format(file.name) not in ("markdown", "text"):
        return False
    with file.open("rb") as stream:
        start = stream.read(256 * 1024)
    return is_packed(start.decode(file_encoding(start), "replace").replace("\r", "\n"))


def packed_entries(file: Path) -> Iterator[Entry | Skipped]:
    with file.open("rb") as stream:
        lines = io.TextIOWrapper(stream, file_encoding(stream.peek(4)))
        try:
            for packed in unpack(lines):
                name = file_format(packed.path)
                # Pages and converted files were packed as Markdown.
                if packed.language in ("markdown", "md") or name == "pdf" or "://" in packed.path:
                    name = "markdown"
                data = packed.text.encode()
                reason = screening.name_refusal(packed.path.rpartition("/")[2]) or screening.size_refusal(
                    len(data), name
                )
                # The mark says that this is UTF-8 now, whatever encoding the text declares.
                entry = Entry(storable(packed.path), name, b"\xef\xbb\xbf" + data)
                yield Skipped(entry.path, reason) if reason else entry
        except UnicodeDecodeError:
            raise ContentError(f"{file} is not UTF-8, and names no encoding: save it as UTF-8") from None
        finally:
            lines.detach()
