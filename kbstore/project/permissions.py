"""Check a list's use of the user's secrets and files against what `--allow` permits."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kbstore.core.config import FetchConfig
from kbstore.core.urls import origin_of
from kbstore.errors import KbstoreError
from kbstore.fetch.packages import parse_package
from kbstore.ingest.snapshot import git
from kbstore.ingest.snapshot.exclusions import VERSION_CONTROL
from kbstore.project.source_list import SiteEntry, TreeEntry

# A permission is VARIABLE=ORIGIN, git=URL, or else a path.
_NOT_A_PATH = re.compile(r"\w+=https?://.*|git=.*")


class Permissions:
    def __init__(self, list_folder: Path, allowed: Sequence[str]) -> None:
        self._list_folder = _real(list_folder)
        self._allowed = {each.rstrip("/") for each in allowed}
        self._folders = [_real(Path(each)) for each in allowed if each and not _NOT_A_PATH.fullmatch(each)]

    def fetch_config(self, entry: SiteEntry) -> FetchConfig:
        """Return the entry's fetch settings, with the credentials from its environment variables."""
        origin = origin_of(entry.url)
        variables = [*entry.header_env.values(), *filter(None, [entry.storage_state_env])]
        if refused := [each for each in variables if f"{each}={origin}" not in self._allowed]:
            raise _refusal(f"send ${' and $'.join(refused)} to {origin}", *(f"{each}={origin}" for each in refused))
        if unset := [each for each in variables if not os.environ.get(each)]:
            raise KbstoreError(f"the environment variable {unset[0]} is not set")
        headers = {name: os.environ[variable].strip() for name, variable in entry.header_env.items()}
        state = entry.storage_state_env and os.environ[entry.storage_state_env]
        return replace(entry.fetch, headers={**entry.fetch.headers, **headers}, storage_state=state)

    def target(self, entry: TreeEntry) -> tuple[str, bool]:
        """Return what to snapshot, and whether git must run without the user's logins."""
        target = entry.target
        if parse_package(target):
            return target, False
        is_file_url = target.startswith("file://")
        if git.is_git_url(target) and not is_file_url:
            is_anonymous = target.startswith(("http://", "https://")) and not entry.login
            if not is_anonymous and f"git={target.rstrip('/')}" not in self._allowed:
                raise _refusal(f"use your git logins and keys for {target}", f"git={target}")
            return target, is_anonymous
        path = _real(self._list_folder / os.path.expanduser(git.local_path(target)))
        is_own = self._came_with_list(path) and not _may_point_outside(path, is_fetched=is_file_url or bool(entry.ref))
        self._check(path, is_own=is_own)
        return path.as_uri() if is_file_url else str(path), False

    def readable(self, path: Path) -> Path:
        """Resolve the path of a lock file, or of a file that one leads to, and refuse it if it is not allowed."""
        real = _real(path)
        self._check(real, is_own=self._came_with_list(real))
        return real

    def _check(self, path: Path, *, is_own: bool) -> None:
        if not is_own and not any(map(path.is_relative_to, self._folders)):
            raise _refusal(f"read {path}", str(path))

    def _came_with_list(self, path: Path) -> bool:
        """Files under the list's folder came with it, except `.git`, which is the user's and may hold a token."""
        inner = path.as_posix().removeprefix(self._list_folder.as_posix()).lower().split("/")
        return path.is_relative_to(self._list_folder) and VERSION_CONTROL.isdisjoint(inner)


def _may_point_outside(path: Path, *, is_fetched: bool) -> bool:
    """Tell whether git might read objects from outside `path`.

    A bare repository can be committed like any folder, and can point elsewhere for its objects. So can one at
    `NAME.git`, which git tries when `NAME` is not a repository, and a `.git` that came in an archive.
    """
    git_folder = path / ".git"
    pointers = (git_folder / "commondir", git_folder / "objects/info/alternates")
    is_plain = all(_real(each) == each and each.is_dir() for each in (git_folder, git_folder / "objects"))
    return git.is_bare_repository(path) or (is_fetched and (not is_plain or any(map(os.path.lexists, pointers))))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _refusal(act: str, *permissions: str) -> KbstoreError:
    flags = " ".join(f"--allow {shlex.quote(each)}" for each in permissions)
    return KbstoreError(f"the list asks to {act}; if you trust it, give {flags}")
