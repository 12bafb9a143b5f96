"""Read uv.lock, poetry.lock and pylock.toml."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from packaging.utils import canonicalize_name

from kbstore.errors import ContentError
from kbstore.project.locks.dependency import Dependency, other_index
from kbstore.project.locks.folder import LockFolder
from kbstore.project.locks.pyproject import PYPROJECT, read_pyproject

# The lines that list a release's files are most of a lock, and would take most of the time to parse.
_FILE_LINE = re.compile(r'\n    \{ ?(?:url|file) = ".*\},(?=\n)')


def read_uv_lock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    lock = _load(folder, name)
    if lock["version"] != 1:
        raise ContentError("only version 1 of uv's format is known")
    packages, manifest = _by_name(lock["package"]), lock.get("manifest", {})
    roots = [each["name"] for each in lock["package"] if "." in each["source"].values()]
    members = dict.fromkeys([*roots, *manifest.get("members", ())])
    # A workspace's root need not be a package, and then its groups are in the manifest.
    groups = list(manifest.get("dependency-groups", {}).values())
    if not (members or groups) or not all(packages[each] for each in members):
        raise ContentError("it lacks the project itself, or a member of its workspace")
    for member in (package for each in members for package in packages[each]):
        groups += [member.get("dependencies", ()), *member.get("optional-dependencies", {}).values()]
        groups += member.get("dev-dependencies", {}).values()
    for wanted in (each for group in groups for each in group if each["name"] not in members):
        found = [each for each in packages[wanted["name"]] if wanted.get("version") in (None, each.get("version"))]
        if not found:
            yield Dependency(wanted["name"], is_missing=True)
        for package in found:
            source = package["source"]
            address = None if "registry" in source else next(iter(source.values()))
            yield Dependency(package["name"], package.get("version"), other_index(source.get("registry")), address)


def read_poetry_lock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    lock = _load(folder, name)
    if not lock["metadata"].get("lock-version", "1.").startswith(("1.", "2.")):
        raise ContentError("only versions 1 and 2 of Poetry's format are known")
    packages = _by_name(lock.get("package", ()))
    for wanted in read_pyproject(folder):
        direct = wanted.name
        if not (packages[direct] or wanted.is_conditional):
            yield Dependency(direct, is_missing=True)
        for package in packages[direct]:
            source = package.get("source", {})
            if not source or source.get("type", "legacy") == "legacy":
                yield Dependency(direct, package["version"], other_index(source.get("url")))
            else:
                yield Dependency(direct, address=source["url"])


def read_pylock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    """The format does not mark direct dependencies, so the manifest beside it decides, if it lists any."""
    from packaging.pylock import Pylock, PylockValidationError

    try:
        packages = Pylock.from_dict(folder.load(name)).packages
    except PylockValidationError as error:
        raise ContentError(f"it is not valid at {error.context or 'its top'}") from None
    direct = {each.name for each in read_pyproject(folder)} if folder.has(PYPROJECT) else set()
    for package in (each for each in packages if each.name in direct or not direct):
        origin = package.vcs or package.directory or package.archive
        files: list[Any] = [*(package.wheels or ()), *filter(None, [package.sdist])]
        if origin or not (package.index or files[0].url):
            place = origin or files[0]
            if (address := getattr(place, "url", None) or place.path) != ".":
                yield Dependency(package.name, address=address)
        else:
            index = other_index(package.index) if package.index else other_index(*(each.url for each in files))
            yield Dependency(package.name, str(package.version or ""), index)


def _load(folder: LockFolder, name: str) -> Any:
    # The line ends stay, so that an error has the right line number.
    return folder.load(name, _FILE_LINE.sub("\n", folder.text(name)))


def _by_name(packages: Iterable[Any]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = defaultdict(list)
    for package in packages:
        found[canonicalize_name(package["name"])].append(package)
    return found
