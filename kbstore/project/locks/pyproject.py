"""Read what a pyproject.toml and its workspace allow, in the standard tables and in those of uv, Poetry and PDM."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from kbstore.errors import ContentError
from kbstore.project.locks.dependency import Dependency, other_index
from kbstore.project.locks.folder import LockFolder
from kbstore.project.locks.requirements import parse_requirement

PYPROJECT = "pyproject.toml"
_POETRY_CLAUSE = re.compile(r"(\^|~=?|[<>!=]=?|) *(\d[\w.*+!-]*)")


def read_pyproject(folder: LockFolder, name: str = PYPROJECT) -> Iterator[Dependency]:
    root = folder.load(name)
    workspace = _at(root, "tool", "uv", "workspace")
    patterns = [*workspace.get("members", ()), *(f"!{each}" for each in workspace.get("exclude", ()))]
    manifests = [root, *folder.members(patterns, PYPROJECT)]
    own_names = {canonicalize_name(project_name(each)) for each in manifests}
    shared = _at(root, "tool", "uv") | folder.load_if_present("uv.toml")
    for manifest in manifests:
        indexes, usual = _indexes(manifest, shared)
        sources = chain(shared.get("sources", {}).items(), _at(manifest, "tool", "uv", "sources").items())
        details = {canonicalize_name(key): value for key, value in sources}
        for dependency, given in chain(_standard(manifest), _poetry(manifest)):
            if dependency.name not in own_names:
                for each in _several(given or details.get(canonicalize_name(dependency.name), {})):
                    yield _with_origin(dependency, each, indexes, usual)


def project_name(manifest: dict[str, Any]) -> str:
    return str(_at(manifest, "project").get("name") or _at(manifest, "tool", "poetry").get("name", ""))


def _at(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key, {})
    return table


def _several(value: Any) -> list[Any]:
    """Where a dependency differs by platform, a list stands in place of one value."""
    return value if isinstance(value, list) else [value]


def _standard(manifest: dict[str, Any]) -> Iterator[tuple[Dependency, None]]:
    groups = (
        _at(manifest, "project").get("dependencies", ()),
        *_at(manifest, "project", "optional-dependencies").values(),
        *_at(manifest, "dependency-groups").values(),
        _at(manifest, "tool", "uv").get("dev-dependencies", ()),
        *_at(manifest, "tool", "pdm", "dev-dependencies").values(),
    )
    # A table among the texts only includes another group.
    for at, text in (
        (at, each) for at, group in enumerate(groups) for each in _several(group or []) if isinstance(each, str)
    ):
        if not (dependency := parse_requirement(text.removeprefix("-e "))):
            raise ContentError(f"{PYPROJECT} lists a dependency that is not a valid requirement")
        yield dependency._replace(is_conditional=dependency.is_conditional or at > 0), None


def _poetry(manifest: dict[str, Any]) -> Iterator[tuple[Dependency, dict[str, Any]]]:
    poetry = _at(manifest, "tool", "poetry")
    groups = (_at(group, "dependencies") for group in _at(poetry, "group").values())
    for table in (_at(poetry, "dependencies"), _at(poetry, "dev-dependencies"), *groups):
        for name, value in table.items():
            for each in _several(value) if name.lower() != "python" else ():
                details = {"version": each} if isinstance(each, str) else each
                wanted, conditions = _poetry_range(details.get("version", "")), {"python", "platform", "markers"}
                yield (
                    Dependency(canonicalize_name(name), wanted, is_conditional=bool(conditions & set(details))),
                    details,
                )


def _poetry_range(constraint: str) -> str | None:
    """Turn Poetry's notation into the standard one. That has no `||`, so the last alternative is taken."""
    clauses = []
    for operator, version in _POETRY_CLAUSE.findall(constraint.rpartition("|")[2]):
        if operator in ("^", "~"):
            version = version.removesuffix(".*")
            parts = Version(version).release
            last = len(parts) - 1
            fixed = min(1, last) if operator == "~" else next((at for at, part in enumerate(parts) if part), last)
            clauses += [f">={version}", f"<{'.'.join(map(str, (*parts[:fixed], parts[fixed] + 1)))}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses) or None


def _indexes(manifest: dict[str, Any], shared: dict[str, Any]) -> tuple[dict[str, str | None], str | None]:
    """Return the indexes by name, and one that a dependency may come from without naming it."""
    uv = shared | _at(manifest, "tool", "uv")
    others = (each for tool in ("poetry", "pdm") for each in _at(manifest, "tool", tool).get("source", ()))
    tables = [*uv.get("index", ()), *others]
    usual = [each.get("url") for each in tables if not each.get("explicit") and each.get("priority") != "explicit"]
    usual += [uv.get("index-url"), *uv.get("extra-index-url", ()), *uv.get("find-links", ())]
    return {"pypi": None} | {each.get("name", "").lower(): each.get("url") for each in tables}, other_index(*usual)


def _with_origin(
    dependency: Dependency, details: dict[str, Any], indexes: dict[str, str | None], usual: str | None
) -> Dependency:
    address = next((details[key] for key in ("git", "path", "url", "file") if key in details), dependency.address)
    if details.get("workspace"):
        address = "its workspace"
    named = details.get("index") or details.get("source")
    return dependency._replace(
        address=address, index_url=other_index(indexes.get(named.lower(), named)) if named else usual
    )
