"""Write the first list for a project: its own files, and the lock files that it has."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from kbstore.core.advice import Adviser
from kbstore.core.project_folder import LIST_FILE
from kbstore.core.text import one_line, printable
from kbstore.errors import KbstoreError
from kbstore.fetch.packages import Package
from kbstore.ingest.snapshot.ignores import Ignores, ignores_at
from kbstore.project.locks.folder import LockFolder, subfolders
from kbstore.project.locks.formats import FORMATS, LockFormat, format_of, read_lock
from kbstore.project.permissions import Permissions
from kbstore.project.write_list import as_toml
from kbstore.reports import InitReport, LockReport
from kbstore.store.sources import LONGEST_DESCRIPTION

# With a label of its own, each sync replaces the project's last snapshot, so versions do not pile up.
OWN_LABEL = "working"
_DEEPEST = 2
# These folders hold no part of the project that has a lock file of its own.
_ASIDE = re.compile(
    r"_*(?:(?:test|fixture|example|sample|demo|doc|template)s?|e2e|bench\w*|third.party|requirements)_*"
)
_REQUIREMENTS = re.compile(r"(?:.*/)?(?:[^/]*requirements[^/]*|requirements/[^/]+)\.(?:txt|lock)")
_UNREAD = ("Pipfile.lock", "pdm.lock", "bun.lock", "bun.lockb", "deno.lock", "Cargo.lock", "go.sum", "Gemfile.lock")


def init(folder: Path, database: Path) -> InitReport:
    path, permissions = folder / LIST_FILE, Permissions(folder, ())
    if os.path.lexists(path):
        raise KbstoreError(f"{path} exists, and init overwrites nothing; edit it, or delete it to start again")
    search = _Search(folder, permissions)
    search.visit(folder, ignores_at(folder), set())
    own_files = [f"/{database.relative_to(folder).as_posix()}*"] if database.is_relative_to(folder) else []
    name, description = _about(LockFolder(folder, permissions.readable))
    own = {"name": name, "description": description, "version": OWN_LABEL, "snapshot": "."}
    # Other lock files are left out of any snapshot.
    unwanted = [f"/{each['path']}" for each in search.locks if re.search("pylock|shrinkwrap", each["path"])]
    parts = [
        "# `kbstore sync` stores these sources. A lock gives one for each direct dependency: choose among them\n"
        '# with `only = ["name"]` or `skip = ["pattern*"]`, and crawl their sites too with `docs = true`.\n',
        as_toml(own | {"exclude": own_files + unwanted}),
        *(as_toml({"lock": each["path"]}) for each in search.locks),
        *("".join(f"# {line}\n" for line in as_toml({"lock": each}).splitlines()) for each in search.broken),
    ]
    with path.open("x", encoding="utf-8") as file:
        file.write("\n".join(parts))
    script = Path(sys.executable).with_name(f"kbstore{'.exe' * (os.name == 'nt')}")
    # Without -P, Python would import from the agent's current folder first.
    program = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "kbstore"]
    command = [*program, "mcp", "--db", str(database)]
    return InitReport(
        path=str(path),
        source=name,
        locks=search.locks,
        notes=search.notes,
        sync_command=Adviser(database).command("sync"),
        gitignore=own_files,
        mcp_command=shlex.join(command),
        mcp_config={"mcpServers": {"kbstore": {"command": command[0], "args": command[1:]}}},
    )


def _about(folder: LockFolder) -> tuple[str, str | None]:
    """Take the project's name and description from its manifest, or else name it after its folder."""
    for name, keys in (("pyproject.toml", ["project"]), ("pyproject.toml", ["tool", "poetry"]), ("package.json", [])):
        with suppress(KbstoreError, OSError, LookupError, TypeError, AttributeError, ValueError, RecursionError):
            table: Any = folder.load(name)
            for key in keys:
                table = table[key]
            if own_name := _plain(table["name"]):
                return own_name, _plain(table.get("description", "")) or None
    return _plain(folder.path.name) or "project", None


def _plain(text: str) -> str:
    return "".join(filter(str.isprintable, one_line(printable(text), LONGEST_DESCRIPTION))).strip()


class _Search:
    def __init__(self, root: Path, permissions: Permissions) -> None:
        self._root = root
        self._permissions = permissions
        self.locks: list[LockReport] = []
        self.broken: list[str] = []
        self.notes: list[str] = []

    def visit(self, folder: Path, ignores: Ignores, covered: set[str]) -> None:
        """`covered` holds the registries that a folder above has a file for. This folder may be in its workspace."""
        names = sorted(
            file.relative_to(folder).as_posix() for each in ("*", "requirements/*") for file in folder.glob(each)
        )
        found, known = set(), set[tuple[str, str, bool]]()
        locked: set[str] = set()
        for kind, file in self._candidates(folder, names):
            is_manifest = file.suffix in (".toml", ".json") and not kind.is_lock
            if kind.registry in locked or (is_manifest and kind.registry in covered):
                continue
            locked |= {kind.registry} if kind.is_lock else set()
            path = file.relative_to(self._root).as_posix()
            try:
                dependencies = read_lock(file, self._permissions.readable)[1]
            except KbstoreError as error:
                self.broken.append(path)
                self.notes.append(f"{path} is listed only as a comment: {error}.")
                continue
            # A file is worth listing if it names another package, or pins one that had only a range.
            facts = {(kind.registry, each.name, False) for each in dependencies}
            facts |= {(kind.registry, each.name, Package(kind.registry, *each[:2]).is_pinned) for each in dependencies}
            if kind.is_lock or facts - known:
                self.locks.append(LockReport(path=path, dependencies=len(dependencies)))
                found.add(kind.registry)
                known |= facts
                if is_manifest:
                    self.notes.append(
                        f"{path} has packages that no lock file pins, so the newest that it allows are taken."
                    )
        unread = ((folder / name).relative_to(self._root).as_posix() for name in _UNREAD if name in names)
        self.notes += [f"{path} is not a kind of lock file that kbstore reads." for path in unread]
        if "setup.py" in names and "pypi" not in covered | found:
            path = (folder / "setup.py").relative_to(self._root).as_posix()
            self.notes.append(
                f"{path} is never run, so its dependencies are not listed. To follow them, write a requirements file,"
                " as `pip freeze` does, and list it as a `lock`."
            )
        for child in subfolders(folder) if len(folder.parts) - len(self._root.parts) < _DEEPEST else ():
            # A nested repository is another project.
            is_aside = _ASIDE.fullmatch(child.name.lower()) or os.path.exists(child / ".git")
            if child.name.isprintable() and not (is_aside or ignores.reason_to_skip(child, is_folder=True)):
                self.visit(child, ignores.inside(child), covered | found)

    @staticmethod
    def _candidates(folder: Path, names: list[str]) -> Iterator[tuple[LockFormat, Path]]:
        for kind in FORMATS:
            for pattern in kind.names:
                for name in (each for each in names if fnmatchcase(each, pattern) and each.isprintable()):
                    is_requirements = "*.txt" in kind.names
                    if _REQUIREMENTS.fullmatch(name) if is_requirements else format_of(name) is kind:
                        yield kind, folder / name
