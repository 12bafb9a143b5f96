"""Download a package's archive with pip or npm, which know the user's indexes and logins, and check digests.

None of the package's code runs: pip is allowed only wheels, and npm no scripts.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from http.client import HTTPException
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version

from kbstore.errors import ContentError, FetchError, NotFoundError, UsageError
from kbstore.network.trust import tls_context
from kbstore.urls import without_user_info

REGISTRIES = ("pypi", "npm")
LARGEST_DOWNLOAD = 2**30
_LARGEST_LISTING = 2**26
_TIME_LIMIT = 900
# No slash may pass: pip would take what holds one for a folder, and run its build code.
_TARGETS = {
    "pypi": re.compile(r"([a-z\d](?:[\w.-]*[a-z\d])?) *(?:==(?=[^=*,]+$))?([\w.!+*,<>=~ -]*)", re.I | re.ASCII),
    "npm": re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([\w^~<>=*][\w.+^~<>=*| -]*))?", re.ASCII),
}
_NPM_RELEASE = re.compile(r"\d+\.\d+\.\d+(?:[-+][\w.+-]+)?", re.ASCII)
# npm takes a name or version with such an end for a local file.
_NPM_FILE = re.compile(r"\.(?:tgz|tar|tar\.gz)(?:@|$)", re.IGNORECASE)
_REFUSED_SOURCE = re.compile(r"No sources permitted for \S+ (\S+)(?: \(from (\S+)\))?")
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
    """None for a target that names no registry. `ref` stands in for a version."""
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


def find_release(package: Package, folder: Path) -> str:
    """The version that the index has for what is wanted. `folder` is an empty one to work in."""
    if package.registry == "npm":
        listed = json.loads(_npm(package, folder, "view", package.target.removeprefix("npm:"), "version") or "[]")
        releases = [each for each in ([listed] if isinstance(listed, str) else listed) if _NPM_RELEASE.fullmatch(each)]
        if not releases:
            raise NotFoundError(f"the index has no release that matches {package.target}")
        return str(max(releases, key=lambda each: ([*map(int, re.findall(r"\d+", each)[:3])], "-" not in each)))
    done = _pip(folder, "index", "versions", "--pre", package.name)
    known = re.search(r"^Available versions: (.+)", done.stdout, re.MULTILINE)
    if known is None:
        raise _failure(package, done)
    releases = known[1].split(", ")
    if matching := list((_specifiers(package) or SpecifierSet()).filter(releases)):
        return str(max(matching, key=Version))
    # pip lists no release that was withdrawn, but still gives one that is asked for by its number.
    if package.is_pinned and package.wanted:
        return package.wanted
    raise NotFoundError(f"the index has no release that matches {package.target}; it has {', '.join(releases[:8])}")


def download(package: Package, release: str, folder: Path) -> Path:
    if package.registry == "npm":
        _npm(package, folder, "pack", f"{package.name}@{release}")
        return next(folder.glob("*.tgz"))
    log = folder / "log"
    only_wheel = ("--no-deps", "--only-binary=:all:", "--progress-bar=off", f"--log={log}", f"--dest={folder}")
    done = _pip(folder, "download", *only_wheel, f"{package.name}=={release}")
    if not done.returncode:
        return next(folder.glob("*.whl"))
    # pip would run a source archive's build code. Its log says where it found the one that it passed over.
    links = _REFUSED_SOURCE.findall(log.read_text(errors="replace") if log.exists() else "")
    found = next((each for each in links if _release_of(each[0]) == Version(release)), None)
    if found is None or "No matching distribution" not in done.stderr:
        raise _failure(package, done)
    link, page = map(without_user_info, found)
    try:
        return _download_checked(link, page, folder / "source")
    except (OSError, HTTPException) as error:
        advice = "download its source archive yourself, and snapshot that"
        raise FetchError(f"{package.target} has no wheel and cannot be downloaded ({error}); {advice}") from None


def _release_of(link: str) -> Version | None:
    try:
        return parse_sdist_filename(unquote(urlsplit(link).path).rpartition("/")[2])[1]
    except (InvalidSdistFilename, ValueError):
        return None


def _download_checked(link: str, page: str, file: Path) -> Path:
    url, _, fragment = link.partition("#")
    name = urlsplit(url).path.rpartition("/")[2]
    if not fragment and page:
        # pip has read the index's page as JSON. As HTML, it has each digest in a link.
        with _open(page, Accept="text/html") as answer:
            listing = answer.read(_LARGEST_LISTING).decode(errors="replace")
        fragment = "".join(re.findall(rf"{re.escape(name)}(?:\?[^#\s]*)?#(\w+=\w+)", listing)[:1])
    algorithm, _, expected = fragment.partition("=")
    if algorithm not in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        raise ContentError(f"the index gives no digest for {name}; download it yourself, and snapshot that file")
    digest = hashlib.new(algorithm)
    with _open(url) as answer, file.open("wb") as stream:
        while piece := answer.read(2**20):
            digest.update(piece)
            stream.write(piece)
            if stream.tell() > LARGEST_DOWNLOAD:
                raise ContentError(f"{name} is larger than {LARGEST_DOWNLOAD >> 20:,} MB")
    if digest.hexdigest() != expected.lower():
        raise ContentError(f"{name} does not match the digest that the index gives for it")
    return file


def _open(url: str, **headers: str) -> IO[bytes]:
    context = tls_context() if url.startswith("https:") else None
    answer: IO[bytes] = urlopen(Request(url, headers=headers), timeout=60, context=context)
    return answer


def _pip(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    always = ("--ignore-requires-python", "--no-input", "--disable-pip-version-check", "--no-color", "--retries=2")
    return _run([sys.executable, "-m", "pip", *arguments, *always], folder, _PIP_OVERRIDES | {"PIP_QUIET": "0"})


def _npm(package: Package, folder: Path, *arguments: str) -> str:
    program = shutil.which("npm")
    if program is None:
        raise ContentError(f"npm is not installed, and {package.origin} is downloaded with it")
    # Or npm would take its settings from some project in a folder above.
    (folder / "package.json").write_text("{}")
    done = _run([program, *arguments, "--json", "--ignore-scripts", "--no-update-notifier"], folder, {})
    if done.returncode:
        raise _failure(package, done)
    return done.stdout.strip()


def _run(command: list[str], folder: Path, variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise FetchError(f"the package index took over {_TIME_LIMIT // 60} minutes", "timeout") from None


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
