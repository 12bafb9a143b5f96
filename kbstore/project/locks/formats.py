"""The table of lock formats, and the checks on what any of them gives."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from kbstore.errors import ContentError, UsageError
from kbstore.fetch.packages import Package, parse_package
from kbstore.project.locks import javascript, package_json, pyproject, python, requirements
from kbstore.project.locks.dependency import Dependency
from kbstore.project.locks.folder import LockFolder

MOST_DEPENDENCIES = 2000


class LockFormat(NamedTuple):
    registry: str
    # Patterns for the file's name.
    names: tuple[str, ...]
    read: Callable[[LockFolder, str], Iterable[Dependency]]
    # False for a file that may give ranges.
    is_lock: bool = True


# Of a folder's files for one registry, `init` prefers the first.
FORMATS = (
    LockFormat("pypi", ("uv.lock",), python.read_uv_lock),
    LockFormat("pypi", ("poetry.lock",), python.read_poetry_lock),
    LockFormat("pypi", ("pylock.toml", "pylock.*.toml"), python.read_pylock),
    LockFormat("pypi", ("*.txt", "*.in", "requirements*.lock"), requirements.read_requirements, is_lock=False),
    LockFormat("pypi", (pyproject.PYPROJECT,), pyproject.read_pyproject, is_lock=False),
    LockFormat("npm", ("pnpm-lock.yaml",), javascript.read_pnpm_lock),
    LockFormat("npm", ("yarn.lock",), javascript.read_yarn_lock),
    LockFormat("npm", ("npm-shrinkwrap.json", "package-lock.json"), javascript.read_package_lock),
    LockFormat("npm", (package_json.PACKAGE_JSON,), package_json.read_package_json, is_lock=False),
)


def format_of(name: str) -> LockFormat | None:
    return next((each for each in FORMATS if any(fnmatchcase(name, pattern) for pattern in each.names)), None)


def read_lock(file: Path, permit: Callable[[Path], Path]) -> tuple[str, list[Dependency]]:
    """Return the file's registry, and its direct dependencies."""
    found = format_of(file.name)
    if found is None:
        known = ", ".join(name for each in FORMATS for name in each.names)
        raise UsageError(f"{file.name} is not a kind of lock file that kbstore reads; it reads {known}")
    try:
        listed = [_checked(each, found) for each in found.read(LockFolder(file.parent, permit), file.name)]
        dependencies = _one_of_each(listed) if found.registry == "pypi" else list(dict.fromkeys(listed))
    except OSError as error:
        raise ContentError(f"{error.filename or file.name} cannot be read: {error.strerror}") from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError, StopIteration) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is not of the expected kind"
        raise ContentError(f"{file.name} or a manifest beside it is damaged: {cause}") from None
    if len(dependencies) > MOST_DEPENDENCIES:
        raise ContentError(f"{file.name} has over {MOST_DEPENDENCIES:,} direct dependencies")
    return found.registry, dependencies


def _checked(dependency: Dependency, found: LockFormat) -> Dependency:
    """Nothing but a plain name and version may reach pip or npm."""
    if not all(isinstance(each, str | None) for each in dependency[:4]) or not dependency.name.isprintable():
        raise TypeError
    if dependency.address or dependency.is_missing:
        return dependency._replace(wanted=None, index_url=None)
    try:
        bare = parse_package(f"{found.registry}:{dependency.name}")
        package = parse_package(Package(found.registry, dependency.name, dependency.wanted).target)
    except UsageError:
        bare = package = None
    if not (bare and package) or bare.wanted or bare.name != package.name or (found.is_lock and not package.is_pinned):
        raise ContentError(f"the name or version of its dependency {dependency.name[:60]!r} is not valid")
    return dependency._replace(name=package.name, wanted=package.wanted)


def _one_of_each(dependencies: list[Dependency]) -> list[Dependency]:
    """A Python lock may give a package a version for each platform. The highest is taken.

    If any of them is not from the public index, that one is, so that its name is not looked up there.
    """

    def rank(each: Dependency) -> tuple[bool, bool, Version, bool]:
        is_pinned = Package("pypi", each.name, each.wanted).is_pinned
        return bool(each.address), bool(each.index_url), Version((is_pinned and each.wanted) or "0"), bool(each.wanted)

    by_name = defaultdict(list)
    for each in dependencies:
        by_name[each.name].append(each)
    return [max(candidates, key=rank) for candidates in by_name.values()]
