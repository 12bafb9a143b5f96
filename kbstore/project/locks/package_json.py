"""Read what a package.json and its workspace ask for, and which registries the project's settings name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kbstore.project.locks.dependency import Dependency, other_index
from kbstore.project.locks.folder import LockFolder

PACKAGE_JSON = "package.json"
_PNPM_SETTINGS, _YARN_SETTINGS = "pnpm-workspace.yaml", ".yarnrc.yml"
_GROUPS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_ALIAS = re.compile(r"npm:((?:@[^/@]+/)?[^\d^~<>=*@][^/@]*)(?:@(.*))?")
_NOT_A_RANGE = re.compile(r"[:/\\]|^\.|\.(?:tgz|tar|tar\.gz)$")
_REGISTRY_LINE = re.compile(r"""^[ \t]*["']?(?:(@[^:\s]+):)?registry["']?[ \t=]+["']?([^\s"']+)""", re.MULTILINE)


class Declared(NamedTuple):
    """One line of a manifest."""

    name: str
    spec: str
    # A lock file need not hold an optional dependency or a peer.
    is_required: bool


def declared(manifest: dict[str, Any]) -> list[Declared]:
    """Aliases come last, so that the release under a package's own name is its default."""
    found: dict[str, Declared] = {}
    for group in _GROUPS:
        for name, spec in (manifest.get(group) or {}).items():
            text = str(spec["specifier"] if isinstance(spec, dict) else spec)
            found.setdefault(name, Declared(name, text, group in _GROUPS[:2]))
    return sorted(found.values(), key=lambda each: bool(_ALIAS.fullmatch(each.spec)))


def workspace_patterns(manifest: dict[str, Any]) -> list[str]:
    listed = manifest.get("workspaces") or []
    return list(listed.get("packages", []) if isinstance(listed, dict) else listed)


class Project:
    """The settings that npm, pnpm and Yarn keep beside a lock file. Many locks do not say which registry they used."""

    def __init__(self, folder: LockFolder) -> None:
        self._folder = folder
        self._pnpm, yarn = folder.load_if_present(_PNPM_SETTINGS), folder.load_if_present(_YARN_SETTINGS)
        self._catalogs = {"default": (self._pnpm | yarn).get("catalog", {})} | (self._pnpm | yarn).get("catalogs", {})
        # Packages are fetched with npm, which does not know of the registries that the user has given to Yarn.
        home = LockFolder(Path(os.path.expanduser("~")), Path)
        self._registries = _registries(home, ".yarnrc")
        # Yarn also reads the settings of every folder above.
        for each in reversed([folder, *folder.above()]):
            self._registries |= _registries(each, ".yarnrc", ".npmrc")
        named = {"default": self._pnpm.get("registry")} | self._pnpm.get("registries", {})
        self._registries |= {scope.removeprefix("default"): url for scope, url in named.items() if url}

    def declarations(self) -> Iterator[Declared]:
        """Yield what the root and each member ask for, apart from each other."""
        root = self._folder.load(PACKAGE_JSON)
        patterns = [*workspace_patterns(root), *(self._pnpm.get("packages") or ())]
        manifests = [root, *self._folder.members(patterns, PACKAGE_JSON)]
        members = {each.get("name") for each in manifests[1:]}
        for each in (line for manifest in manifests for line in declared(manifest)):
            if each.spec.startswith("catalog:"):
                catalog = self._catalogs.get(each.spec.removeprefix("catalog:") or "default", {})
                each = each._replace(spec=str(catalog.get(each.name, each.spec)))
            if each.name not in members and not each.spec.startswith("workspace:"):
                yield each

    def dependency(self, name: str, spec: str, version: str | None = None, resolved: str | None = None) -> Dependency:
        """`version` and `resolved`, the address of its archive, are what a lock file says."""
        if alias := _ALIAS.fullmatch(spec):
            name, spec = alias[1], alias[2] or ""
        spec = spec.removeprefix("npm:")
        if _NOT_A_RANGE.search(spec) or not (resolved or "http:").startswith(("http:", "https:")):
            return Dependency(name, address=resolved or spec)
        registry = self._registries.get(name.partition("/")[0]) or self._registries.get("")
        return Dependency(name, version or spec.strip() or None, other_index(resolved or registry))


def _registries(folder: LockFolder, *line_files: str) -> dict[str, str]:
    """Map each scope to its registry. The empty scope stands for all others."""
    found: dict[str, str] = {}
    for name in filter(folder.has, line_files):
        found |= dict(_REGISTRY_LINE.findall(folder.text(name)))
    yarn = folder.load_if_present(_YARN_SETTINGS)
    scopes = {"": yarn} | {f"@{scope}": settings for scope, settings in yarn.get("npmScopes", {}).items()}
    return found | {scope: each["npmRegistryServer"] for scope, each in scopes.items() if "npmRegistryServer" in each}


def read_package_json(folder: LockFolder, _: str) -> Iterator[Dependency]:
    project = Project(folder)
    return (project.dependency(name, spec) for name, spec, _ in project.declarations())
