"""Download a package's archive with pip or npm, which know the user's indexes and logins, and check digests.

None of the package's code runs: pip is allowed only wheels, and npm no scripts.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from ast import literal_eval
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kbstore.core.urls import without_user_info
from kbstore.errors import ContentError, FetchError, NotFoundError, UsageError
from kbstore.fetch.programs import find_program, run_program
from kbstore.fetch.simple_index import IndexFile, download_file, listed_files

REGISTRIES = ("pypi", "npm")
# The limit on a source archive that is downloaded only for its documents.
LARGEST_FOR_MANUAL = 100 * 2**20
# No slash may pass: pip would take what holds one for a folder, and run its build code.
_TARGETS = {
    "pypi": re.compile(r"([a-z\d](?:[\w.-]*[a-z\d])?) *(?:==(?=[^=*,]+$))?([\w.!+*,<>=~ -]*)", re.I | re.ASCII),
    "npm": re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([\w^~<>=*](?:[\w.+^~<>=* -]|\|\|)*))?", re.ASCII),
}
_NPM_RELEASE = re.compile(r"\d+\.\d+\.\d+(?:[-+][\w.+-]+)?", re.ASCII)
# npm takes a name or version with such an end for a local file.
_NPM_FILE = re.compile(r"\.(?:tgz|tar|tar\.gz)(?:@|$)", re.IGNORECASE)
_NPM_WHERE = "console.log(JSON.stringify([process.env.npm_node_execpath, process.env.npm_execpath]))"
# These settings of the user's are about what to install, and would only refuse what is to be read.
_PIP_OVERRIDES = {"PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_HASHES": "0", "PIP_REQUIRE_VIRTUALENV": "0"}


class Package(NamedTuple):
    registry: str
    name: str
    # A version, a range or one of npm's tags. None means the newest release.
    wanted: str | None

    @property
    def origin(self) -> str:
        return f"{self.registry}:{self.name}"

    @property
    def is_pinned(self) -> bool:
        return bool(re.fullmatch(_NPM_RELEASE if self.registry == "npm" else r"\w[\w.!+-]*", self.wanted or ""))

    @property
    def target(self) -> str:
        separator = "@" if self.registry == "npm" else "==" * self.is_pinned
        return f"{self.origin}{separator}{self.wanted}" if self.wanted else self.origin


def parse_package(target: str, ref: str | None = None) -> Package | None:
    """Return None for a target that names no registry. `ref` is a version that was given apart from the target."""
    registry, colon, rest = target.partition(":")
    if not colon or registry not in REGISTRIES:
        return None
    if ref:
        return parse_package(Package(registry, rest, ref).target)
    match = _TARGETS[registry].fullmatch(rest)
    if match and registry == "npm" and not _NPM_FILE.search(rest):
        return Package(registry, match[1], match[2])
    if match and registry == "pypi":
        package = Package(registry, canonicalize_name(match[1]), match[2].strip() or None)
        if _specifiers(package) is not None:
            return package
    raise UsageError(f"{without_user_info(target)!r} is not a package; write pypi:NAME==VERSION or npm:NAME@VERSION")


def _specifiers(package: Package) -> SpecifierSet | None:
    try:
        return SpecifierSet(package.target.removeprefix(package.origin))
    except InvalidSpecifier:
        return None


class Download:
    """The fetching of one package. It reads pip's settings and each index's listing at most once."""

    def __init__(self, package: Package, folder: Path) -> None:
        """`folder` is an empty one to work in."""
        self.package = package
        self._folder = folder

    @cached_property
    def _settings(self) -> dict[str, str]:
        return _pip_settings(self._folder)

    @cached_property
    def _files(self) -> list[IndexFile]:
        return list(listed_files(self.package.name, self._settings))

    def find_release(self) -> str:
        """The version that the index has for what is wanted."""
        package = self.package
        if package.registry == "npm":
            is_exact = package.is_pinned and "+" not in package.target
            return str(package.wanted) if is_exact else _find_npm_release(package, self._folder)
        specifiers = _specifiers(package) or SpecifierSet()
        releases = {file.version for file in self._files if not file.is_yanked}
        if package.is_pinned and (matching := list(specifiers.filter(releases))):
            return str(max(matching))
        # pip also reads local folders of wheels.
        done = _pip(self._folder, "index", "versions", "--pre", "--ignore-requires-python", package.name)
        for text in "".join(re.findall(r"^Available versions: (.+)", done.stdout, re.MULTILINE)).split(", "):
            with suppress(InvalidVersion):
                releases.add(Version(text))
        if matching := list(specifiers.filter(releases)):
            return str(max(matching))
        # A release that was withdrawn is still given when it is asked for by its number.
        if package.is_pinned and package.wanted:
            return package.wanted
        if not releases:
            raise _failure(package, done)
        newest = ", ".join(map(str, sorted(releases, reverse=True)[:8]))
        raise NotFoundError(f"the index has no release that matches {package.target}; it has {newest}")

    def archive(self, release: str) -> Path:
        """From a Python index, take this machine's wheel, or else the source archive, or else another wheel."""
        package, folder = self.package, self._folder
        if package.registry == "npm":
            _npm(package, folder, "pack", f"{package.name}@{release}")
            return next(folder.glob("*.tgz"))
        only_wheel = ("--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--progress-bar=off")
        done = _pip(folder, "download", *only_wheel, f"--dest={folder}", f"{package.name}=={release}")
        if not done.returncode:
            return next(folder.glob("*.whl"))
        files = [file for file in self._files if file.version == Version(release)]
        if not files or "No matching distribution" not in done.stderr:
            raise _failure(package, done)
        try:
            return download_file(min(files, key=lambda file: (file.is_yanked, file.is_wheel)), self._settings, folder)
        except (OSError, HTTPException, ValueError) as error:
            advice = "download it yourself, and snapshot that file"
            raise FetchError(f"{package.target} cannot be downloaded ({error}); {advice}") from None

    def source_archive(self, wheel: Path) -> Path:
        """Take it only from an index that has this very wheel. Another's package of that name may be a stranger's."""
        with wheel.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        releases = {
            (file.page, file.version)
            for file in self._files
            if file.url.lower().endswith(f"#sha256={digest}")
            or (file.name == wheel.name and "#sha256=" not in file.url)
        }
        for file in self._files:
            if not file.is_wheel and (file.page, file.version) in releases:
                try:
                    return download_file(file, self._settings, self._folder, LARGEST_FOR_MANUAL)
                except (OSError, HTTPException, ValueError) as error:
                    raise FetchError(f"{file.name} cannot be downloaded: {without_user_info(str(error))}") from None
        raise NotFoundError("the wheel's index lists none")


def _find_npm_release(package: Package, folder: Path) -> str:
    """Choose as npm does: a release that is not deprecated; then the one tagged `latest`; then the highest."""

    def rank(release: dict[str, Any]) -> tuple[object, ...]:
        numbers, _, prerelease = release["version"].partition("+")[0].partition("-")
        parts = [(0, int(part)) if part.isdecimal() else (1, part) for part in prerelease.split(".")]
        is_latest = release["version"] == release.get("dist-tags.latest")
        return not release.get("deprecated"), is_latest, [*map(int, numbers.split("."))], not prerelease, parts

    # With `name` there are always two fields, so npm gives objects and not bare values.
    fields = ("name", "version", "deprecated", "dist-tags.latest")
    listed = json.loads(_npm(package, folder, "view", package.target.removeprefix("npm:"), *fields) or "[]")
    listed = listed if isinstance(listed, list) else [listed]
    if releases := [each for each in listed if _NPM_RELEASE.fullmatch(each["version"])]:
        return str(max(releases, key=rank)["version"])
    raise NotFoundError(f"the index has no release that matches {package.target}")


def configured_indexes(registry: str) -> dict[str, list[str]]:
    """The indexes on the network that pip or npm is set to ask, by npm's scope. The empty scope is for all others."""
    with TemporaryDirectory(prefix="kbstore-") as folder:
        if registry == "npm":
            listed = json.loads(_npm(Package(registry, "", None), Path(folder), "config", "list") or "{}")
            return {key.rpartition(":")[0]: [url] for key, url in listed.items() if key.split(":")[-1] == "registry"}
        settings = _pip_settings(Path(folder))
    # An empty address stands for pip's default index.
    urls = [settings.get("index-url", ""), *settings.get("extra-index-url", "").split()]
    return {"": [url for url in urls if not url.startswith("file:")]}


def _pip(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    always = ("--no-input", "--disable-pip-version-check", "--no-color", "--retries=2")
    return run_program([sys.executable, "-m", "pip", *arguments, *always], folder, PIP_QUIET="0", **_PIP_OVERRIDES)


def _pip_settings(folder: Path) -> dict[str, str]:
    """The settings that `pip download` goes by. A later section overrides an earlier one."""
    listed = _pip(folder, "config", "list").stdout
    return {
        name: literal_eval(value)
        for section in ("global", "download", ":env:")
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.+)", listed, re.MULTILINE)
    }


def _npm(package: Package, folder: Path, *arguments: str) -> str:
    # Without this file, npm would take its settings from some project in a folder above.
    (folder / "package.json").write_text(json.dumps({"scripts": {"where": "node where.js"}}))
    command = [*_npm_command(package, folder), *arguments, "--json", "--ignore-scripts", "--no-update-notifier"]
    done = run_program(command, folder)
    if done.returncode:
        raise _failure(package, done)
    return done.stdout.strip()


def _npm_command(package: Package, folder: Path) -> list[str]:
    """A command whose arguments no shell reads.

    On Windows, npm is a batch file or a version manager's launcher. Both pass their arguments through cmd.exe, which
    acts on `|`, `>` and `^`. So the launcher is only asked where Node.js and npm's script are.
    """
    program = find_program("npm")
    if program is None:
        raise ContentError(f"npm is not installed, and {package.origin} is downloaded with it")
    if not program.suffix:
        return [str(program)]
    (folder / "where.js").write_text(_NPM_WHERE)
    done = run_program([str(program), "run", "where", "--silent", "--no-update-notifier"], folder)
    with suppress(ValueError, IndexError, TypeError):
        node, script = json.loads(done.stdout.splitlines()[-1])
        return [os.fspath(node), os.fspath(script)]
    raise ContentError(
        f"{program} does not say where Node.js and npm are installed, so {package.origin} is not fetched"
    )


def _failure(package: Package, done: subprocess.CompletedProcess[str]) -> Exception:
    said = without_user_info(done.stderr)
    if "DO NOT MATCH THE HASHES" in said or "EINTEGRITY" in said:
        return ContentError(f"{package.target} does not match the digest that the index gives for it")
    if "Retrying (" in said:
        return FetchError(f"the index cannot be reached for {package.target}", "connection")
    if "No matching distribution" in said or "E404" in said or "ETARGET" in said:
        return NotFoundError(f"the index has no {package.target}, or shows it only with a login")
    lines = [line for line in said.splitlines() if "err" in line.lower()] or said.splitlines()[-1:]
    return FetchError(f"{package.target} cannot be downloaded: {' '.join(lines[:2])[:300]}")
