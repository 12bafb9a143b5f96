"""Turn the list's lock files into an entry for each direct dependency."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain, count
from pathlib import Path

from packaging.utils import canonicalize_name

from kbstore.core.text import one_line, storable
from kbstore.core.urls import without_user_info
from kbstore.extract.secrets.masking import in_address
from kbstore.fetch.packages import Package, parse_package
from kbstore.project.locks.dependency import Dependency
from kbstore.project.locks.formats import read_lock
from kbstore.project.permissions import Permissions
from kbstore.project.source_list import Entry, Locked, LockEntry, TreeEntry, errors_at
from kbstore.render.lists import listed

_Key = tuple[str, str]


def expand(
    tables: Sequence[Entry | LockEntry], path: Path, permissions: Permissions, stored_origins: Mapping[str, str]
) -> tuple[list[Entry], list[str]]:
    """Return the entries, and notes for the user. `stored_origins` has the origin of each stored tree."""
    entries: list[Entry] = []
    notes: list[str] = []
    chosen = {each: _chosen(each, path, permissions, notes) for each in tables if isinstance(each, LockEntry)}
    own = [each for each in tables if isinstance(each, TreeEntry)]
    origins = {**stored_origins, **{each.name: _origin(each) for each in own}}
    # A range gives way to whatever another file has settled for the same package.
    settled = {key for found in chosen.values() for key, each in found if not _is_open(key, each)}
    foreign = {key for found in chosen.values() for key, each in found if each.address or each.index_url}
    with_docs = {key for table, found in chosen.items() if table.docs for key, _ in found}
    seen: set[object] = {(each.name, parse_package(each.target, each.ref)) for each in own}
    for table in tables:
        if not isinstance(table, LockEntry):
            entries.append(table)
            continue
        ranges = []
        for key, dependency in chosen[table]:
            # A source of the list's own stands in for a dependency that a lock cannot supply.
            is_replaced = (key in foreign or dependency.is_missing) and any(each.name == key[1] for each in own)
            is_public_namesake = (
                key in foreign and not (dependency.address or dependency.index_url) and key[0] == "pypi"
            )
            if is_replaced or is_public_namesake or (_is_open(key, dependency) and key in settled):
                continue
            package = Package(*key, dependency.wanted)
            name = _free_name(package, origins)
            if (identity := (name, dependency.address or package)) not in seen:
                seen.add(identity)
                origins[name] = package.origin
                entries.append(_entry(name, package, dependency, table._replace(docs=key in with_docs)))
                if _is_open(key, dependency):
                    settled.add(key)
                    ranges.append(name)
        if ranges:
            notes.append(f"{table.path} does not lock {listed(ranges)}, so the newest that it allows is taken.")
    return entries, notes


def _chosen(table: LockEntry, path: Path, permissions: Permissions, notes: list[str]) -> list[tuple[_Key, Dependency]]:
    with errors_at(f"{path}: lock {table.path}"):
        registry, dependencies = read_lock(path.absolute().parent / table.path, permissions.readable)

    def matching(patterns: Sequence[str]) -> Iterator[Dependency]:
        plain = [canonicalize_name(each) if registry == "pypi" else each for each in patterns]
        return (each for each in dependencies if any(fnmatchcase(each.name, pattern) for pattern in plain))

    if unmatched := [each for each in table.only or () if not any(matching([each]))]:
        notes.append(f"{table.path} has no direct dependency {listed(unmatched)}, which `only` names.")
    skipped = set(matching(table.skip))
    wanted = dependencies if table.only is None else matching(table.only)
    return [((registry, each.name), each) for each in wanted if each not in skipped]


def _is_open(key: _Key, dependency: Dependency) -> bool:
    return not (dependency.address or dependency.is_missing or Package(*key, dependency.wanted).is_pinned)


def _origin(entry: TreeEntry) -> str:
    package = parse_package(entry.target)
    return package.origin if package else entry.target


def _free_name(package: Package, origins: Mapping[str, str]) -> str:
    """Name it after the package. If another tree has that name, such as its namesake in another registry, add to it."""
    longer = f"{package.name}-{package.registry}"
    if origins.get(longer) == package.origin:
        return longer
    names = chain([package.name, longer], (f"{longer}-{number}" for number in count(2)))
    return next(name for name in names if origins.get(name, package.origin) == package.origin)


def _entry(name: str, package: Package, dependency: Dependency, table: LockEntry) -> TreeEntry:
    address, index = (each and _without_login(each) for each in (dependency.address, dependency.index_url))
    locked = Locked(table.path, table.docs, index, address, dependency.is_missing)
    return TreeEntry(name, None, package.target, None, (), (), login=False, locked=locked)


def _without_login(address: str) -> str:
    """A lock's address is shown in reports, and may hold a token."""
    return one_line(in_address(without_user_info(storable(address)).partition("?")[0]), 300)
