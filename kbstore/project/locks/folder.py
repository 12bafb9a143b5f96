"""Read the files around a lock file. They came with a repository, so each is checked before it is opened."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from kbstore.core.text import decode_file
from kbstore.errors import ContentError, KbstoreError
from kbstore.extract.formats.structured import load_json
from kbstore.ingest.snapshot.exclusions import reason_to_skip_folder

LARGEST_FILE = 32 * 2**20
_CONFLICT = re.compile(r"\n<{7} ")


class LockFolder:
    def __init__(self, path: Path, permit: Callable[[Path], Path]) -> None:
        """`permit` resolves a path, and raises an error if the list may not read it."""
        self.path = path
        self._permit = permit

    def above(self) -> Iterator["LockFolder"]:
        """The folders above this one, nearest first, as far as the list may read."""
        with suppress(KbstoreError):
            for each in self._permit(self.path).parents:
                yield LockFolder(self._permit(each), self._permit)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def text(self, name: str) -> str:
        file = self._permit(self.path / name)
        if not file.is_file():
            raise ContentError(f"there is no file {name}")
        if file.stat().st_size > LARGEST_FILE:
            raise ContentError(f"{name} is larger than {LARGEST_FILE >> 20} MB")
        text = decode_file(file.read_bytes())
        if _CONFLICT.search(f"\n{text}"):
            raise ContentError(f"{name} holds a merge conflict")
        return text

    def load(self, name: str, text: str | None = None) -> Any:
        """Parse a JSON, YAML or TOML file, or `text` in its place."""
        text = self.text(name) if text is None else text
        try:
            if name.endswith((".yaml", ".yml")):
                from kbstore.extract.formats.limited_yaml import load_yaml

                return load_yaml(text) or {}
            return load_json(text) if name.endswith(".json") else tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ContentError(f"{name} is not valid TOML: {error}") from None
        except ContentError as error:
            raise ContentError(f"{name} cannot be read: {error}") from None

    def load_if_present(self, name: str) -> Any:
        return self.load(name) if self.has(name) else {}

    def members(self, patterns: Iterable[str], manifest: str) -> list[Any]:
        """Load the manifests of a workspace's members. A pattern that starts with `!` leaves folders out."""
        found: set[Path] = set()
        for pattern in patterns:
            matches = {self.path}
            for part in Path(pattern.removeprefix("!")).parts:
                matches = {each for folder in matches for each in self._matching(folder, part)}
            found = found - matches if pattern.startswith("!") else found | matches
        names = (os.path.relpath(folder / manifest, self.path) for folder in sorted(found))
        return [self.load(name) for name in names if self.has(name)]

    def _matching(self, folder: Path, part: str) -> Iterator[Path]:
        if not re.search(r"[*?\[]", part):
            yield folder / part
        elif part == "**":
            yield folder
            yield from (each for child in subfolders(self._permit(folder)) for each in self._matching(child, part))
        else:
            yield from (child for child in subfolders(self._permit(folder)) if fnmatchcase(child.name, part))


def subfolders(folder: Path) -> list[Path]:
    """List the folders that may hold a project's own code. Links are not followed."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    own = (folder / name for name in sorted(names) if name[0] != "." and not reason_to_skip_folder(f"{name}/"))
    return [each for each in own if not each.is_symlink() and not os.path.exists(each / "pyvenv.cfg")]
