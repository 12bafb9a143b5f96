"""Decide which files are ignored. Git is asked where it can answer, and otherwise the ignore files are read."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final
from unicodedata import normalize

from pathspec import GitIgnoreSpec

from kbstore.core.text import file_encoding
from kbstore.errors import ContentError
from kbstore.ingest.snapshot import git

# pathspec would choose RE2, which fails on a file name that is not UTF-8.
GLOB_BACKEND: Final = "simple"
# Each ignore file in force, weakest first, with the folder that it governs.
_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


@dataclass(frozen=True)
class Ignores:
    """The ignore rules that apply within one folder."""

    by_git: frozenset[str] = frozenset()
    submodules: frozenset[str] = frozenset()
    # None if git has listed what is ignored, so that no ignore file need be read.
    rules: _Rules | None = None

    def reason_to_skip(self, path: Path, *, is_folder: bool) -> str | None:
        # If everything in a folder is ignored, git lists only the folder, even when that is the root.
        key = _key(path)
        if key in self.by_git or os.path.dirname(key) in self.by_git:
            return "ignored by git"
        is_matched = self.rules and _matches(path.as_posix() + ("/" if is_folder else ""), self.rules)
        return "ignored by .gitignore" if is_matched else None

    def is_submodule(self, folder: Path) -> bool:
        return _key(folder) in self.submodules

    def inside(self, folder: Path) -> "Ignores":
        """Return the rules for a subfolder. A nested repository has its own."""
        if _is_repository(folder):
            return _ask_git(folder, folder) or replace(self, rules=(self.rules or ()) + _rules_down_to(folder, folder))
        return self if self.rules is None else replace(self, rules=self.rules + _own_rules(folder))


def ignores_at(root: Path) -> Ignores:
    """Return the rules for a snapshot's root. Rules from above it apply too, unless they ignore the root itself."""
    repository = next(filter(_is_repository, (root, *root.parents)), None)
    if repository is None:
        return Ignores(rules=_own_rules(root))
    if not git.is_ignored_folder(repository, root):
        if answer := _ask_git(repository, root):
            return answer
        rules = _rules_down_to(repository, root)
        if not any(_matches(f"{folder.as_posix()}/", rules) for folder in (root, *root.parents)):
            return Ignores(rules=rules)
    return Ignores(rules=_read_rules(git.global_ignore_file(), root) + _own_rules(root))


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def _key(path: Path) -> str:
    """Normalise Unicode, because on macOS git reports composed accents and the file system decomposed ones."""
    return normalize("NFC", str(path))


def _ask_git(repository: Path, folder: Path) -> Ignores | None:
    listing = git.listing(repository, folder)
    if listing is None:
        return None
    return Ignores(
        by_git=frozenset(_key(folder / path) for path in listing.ignored),
        submodules=frozenset(_key(folder / path) for path in listing.submodules),
    )


def _rules_down_to(repository: Path, folder: Path) -> _Rules:
    rules = _read_rules(git.global_ignore_file(), repository)
    rules += _read_rules(repository / ".git/info/exclude", repository)
    for each in (*reversed(folder.parents), folder):
        if each.is_relative_to(repository):
            rules += _own_rules(each)
    return rules


def _own_rules(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    return () if os.path.islink(file) else _read_rules(file, folder)


def _read_rules(file: Path, folder: Path) -> _Rules:
    if not os.path.isfile(file):
        return ()
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ContentError(f"{file} cannot be read, so what it ignores is unknown: {error.strerror}") from None
    patterns: list[Any] = []
    for line in data.decode(file_encoding(data), "replace").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line], backend=GLOB_BACKEND).patterns
        except (ValueError, re.error):
            continue  # Git, too, passes over a pattern that it cannot read.
    return ((f"{folder.as_posix().rstrip('/')}/", GitIgnoreSpec(patterns, backend=GLOB_BACKEND)),)


def _matches(path: str, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        is_inside = path.startswith(base) and path != base
        if is_inside and (is_ignored := spec.check_file(path.removeprefix(base)).include) is not None:
            return is_ignored
    return False
