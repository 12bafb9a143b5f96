"""Read package-lock.json, pnpm-lock.yaml and yarn.lock."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from kbstore.errors import ContentError
from kbstore.project.locks.dependency import Dependency
from kbstore.project.locks.folder import LockFolder
from kbstore.project.locks.package_json import PACKAGE_JSON, Project, declared, workspace_patterns

_NAME = r"(?:@[^/@]+/)?[^/@:]+"
_RELEASE = r"\d+\.\d+\.\d+[0-9A-Za-z.+-]*"
# An alias has the package's name before the release, and peers follow it.
_PNPM_VERSION = re.compile(rf"(?:/?({_NAME})[@/])??({_RELEASE})(?:[(_].*)?")
_PNPM_TARBALL = re.compile(r"""\btarball: ['"]?([^\s,}'"]+)""")
_YARN_FIELD = re.compile(r'^  (version|resolved|resolution):? "?([^"\n]*)', re.MULTILINE)
# A patched package is stored as its registry has it.
_YARN_RELEASE = re.compile(rf"(?:{_NAME}@patch:)*({_NAME})@npm:({_RELEASE})(?:::__archiveUrl=([^&#]+))?")


def read_package_lock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    lock, project = folder.load(name), Project(folder)
    if lock["lockfileVersion"] not in (1, 2, 3):
        raise ContentError("only versions 1 to 3 of npm's format are known")
    packages = lock.get("packages") or _packages_of_version_1(folder, lock)
    patterns = [posixpath.normpath(each) for each in workspace_patterns(packages[""])]
    folders = (path for path in packages if path and "node_modules" not in path.split("/"))
    members = ["", *(path for path in folders if any(fnmatchcase(path, each) for each in patterns))]
    for member in members:
        for wanted in declared(packages[member]):
            # Node looks in the package's own folder first, and then in each one above.
            places = (each / "node_modules" / wanted.name for each in PurePosixPath(member, "_").parents)
            found = next((packages[place] for place in map(str, places) if place in packages), None)
            if found is None:
                yield from [Dependency(wanted.name, is_missing=True)] * wanted.is_required
            elif not (found.get("link") and found["resolved"] in members):
                version = found.get("version", "")
                resolved = found.get("resolved") or (None if re.fullmatch(_RELEASE, version) else version or "?")
                yield project.dependency(found.get("name", wanted.name), wanted.spec, version, resolved)


def _packages_of_version_1(folder: LockFolder, lock: dict[str, Any]) -> dict[str, Any]:
    packages = {"": folder.load(PACKAGE_JSON)}
    for name, found in lock.get("dependencies", {}).items():
        packages[f"node_modules/{name}"] = found | {"version": re.sub(rf"^npm:{_NAME}@", "", found["version"])}
    return packages


def read_pnpm_lock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    # A document for pnpm's own tools may come first. The packages are most of the file, and few of them are needed.
    head, _, rest = folder.text(name).rpartition("\n---\n")[2].partition("\npackages:\n")
    lock, packages = folder.load(name, head), _blocks(rest.partition("\nsnapshots:\n")[0], "  ")
    if str(lock["lockfileVersion"]).partition(".")[0] not in ("5", "6", "7", "9"):
        raise ContentError("only versions 5 to 9 of pnpm's format are known")
    project, members = Project(folder), lock.get("importers", {".": lock})
    for path, member in members.items():
        groups = (member.get(key, {}) for key in ("optionalDependencies", "devDependencies", "dependencies"))
        locked = {
            key: each["version"] if isinstance(each, dict) else each for one in groups for key, each in one.items()
        }
        for wanted in declared(member):
            version = str(locked[wanted.name])
            linked = posixpath.normpath(posixpath.join(path, version.removeprefix("link:")))
            if found := _PNPM_VERSION.fullmatch(version):
                real = found[1] or wanted.name
                keys = (f"{real}@{found[2]}", f"/{real}@{version}", f"/{real}/{version}", version)
                if (block := next((packages[key] for key in keys if key in packages), None)) is None:
                    yield Dependency(real, is_missing=True)
                else:
                    tarball = _PNPM_TARBALL.search(block)
                    yield project.dependency(real, "", found[2], tarball[1] if tarball else None)
            elif linked not in members and not wanted.spec.startswith("workspace:"):
                yield Dependency(wanted.name, address=version)


def read_yarn_lock(folder: LockFolder, name: str) -> Iterator[Dependency]:
    """Yarn 1 has a format of its own and later ones use YAML, but both have a block for each package."""
    text = folder.text(name)
    if "# yarn lockfile v1" not in text and not re.search(r"^__metadata:", text, re.MULTILINE):
        raise ContentError("it lacks the header that Yarn writes")
    by_name: dict[str, dict[str, str]] = defaultdict(dict)
    for key, block in _blocks(text, "").items():
        for descriptor in (each.strip('" ') for each in key.split(",")):
            at = descriptor.find("@", 1)
            by_name[descriptor[:at]][descriptor[at + 1 :]] = block
    project, forced = Project(folder), folder.load(PACKAGE_JSON).get("resolutions", {})
    for wanted in project.declarations():
        blocks = by_name[wanted.name]
        specs = (f"{prefix}{spec}" for spec in (forced.get(wanted.name), wanted.spec) for prefix in ("", "npm:"))
        # Later versions add to a path or patch what it is relative to.
        matches = [block for spec in specs for key, block in blocks.items() if key.partition("::")[0] == spec]
        if not matches and len(set(blocks.values())) != 1:
            yield from [Dependency(wanted.name, is_missing=True)] * wanted.is_required
            continue
        fields = dict(_YARN_FIELD.findall([*matches, *blocks.values()][0]))
        spec = "" if wanted.spec.startswith("patch:") else wanted.spec
        if "resolution" not in fields:
            address = fields.get("resolved") or forced.get(wanted.name)
            yield project.dependency(wanted.name, spec, fields["version"], address)
        elif found := _YARN_RELEASE.match(unquote(fields["resolution"])):
            yield project.dependency(found[1], spec, found[2], found[3])
        else:
            yield Dependency(wanted.name, address=fields["resolution"].removeprefix(f"{wanted.name}@").split("::")[0])


def _blocks(text: str, indent: str) -> dict[str, str]:
    """Map each key at this depth to the lines beneath it. YAML writes `? ` before a very long key."""
    parts = re.split(rf"\n{indent}(?![\s#:])(.+)", f"\n{text}")
    keys = (key.removeprefix("? ").removesuffix(" {}").removesuffix(":").strip("'\"") for key in parts[1::2])
    return dict(zip(keys, parts[2::2], strict=True))
