"""Run git: check out one commit of a repository, or ask a working tree what it ignores."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from kbstore.core.urls import without_user_info
from kbstore.errors import ContentError, UsageError

_GIT_URL = re.compile(r"(?:https?|ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+")
_TIME_LIMIT = 1800
_LISTING_TIME_LIMIT = 300
# Git sets these for its hooks. They would make our commands act on the repository that the hook runs in.
_REPOSITORY_VARIABLE = re.compile(
    r"GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES"
    r"|QUARANTINE_PATH|\w+_PATHSPECS)"
)
# An anonymous run keeps only the variables for paths, proxies and trusted certificates.
_ANONYMOUS_VARIABLE = re.compile(
    r"(?:PATH|SSL_|SYSTEM).*|GIT_(?:PROXY_)?SSL_CA(?:INFO|PATH)|CURL_CA_BUNDLE|(?i:(?:https?|all|no)_proxy)"
)


class Listing(NamedTuple):
    """Paths within the folder that was asked about. An ignored folder ends in a slash and stands for all in it."""

    ignored: list[str]
    submodules: list[str]


def is_git_url(target: str) -> bool:
    return bool(_GIT_URL.fullmatch(target))


def public_url(url: str) -> str:
    """Remove any password or token. An SSH user name stays, as part of the address."""
    if url.startswith("http"):
        return without_user_info(url).partition("?")[0]
    return re.sub(r"(://[^/:@]*):[^/@]*@", r"\1@", url)


def local_path(target: str) -> str:
    """Turn a `file://` URL into its path, and leave any other target as it is."""
    if not target.startswith("file://"):
        return target
    path = unquote(target.removeprefix("file://"))
    if sys.platform == "win32":
        # A drive follows a third slash, as in `file:///C:/x`. With only two, a server's name comes first.
        path = str(PureWindowsPath(path.lstrip("/") if re.match("/?[A-Za-z]:", path) else re.sub("^(?!/)", "//", path)))
    return path


def is_bare_repository(path: Path) -> bool:
    """Apply git's own test, which a `.git` folder passes too."""
    try:
        if not ((path / "objects").is_dir() and (path / "refs").is_dir() and (path / "HEAD").is_file()):
            return False
        with (path / "HEAD").open("rb") as head:
            return bool(re.match(rb"ref: *refs/|[0-9a-f]{40}", head.read(64)))
    except OSError:
        return False


def _environment(protocols: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLE.fullmatch(name)}
    return inherited | _restrictions(protocols)


def _anonymous_environment(home: Path) -> dict[str, str]:
    """Leave git no way to find a credential helper, extra header, client certificate or ~/.netrc."""
    inherited = {name: value for name, value in os.environ.items() if _ANONYMOUS_VARIABLE.fullmatch(name)}
    return inherited | _restrictions("http:https") | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}


def _restrictions(protocols: str) -> dict[str, str]:
    # Lazy fetching is off because a partial clone would run whatever command its configuration names.
    return {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LFS_SKIP_SMUDGE": "1",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": protocols,
    }


def _run(
    folder: Path, arguments: Sequence[str], environment: dict[str, str], time_limit: int
) -> subprocess.CompletedProcess[bytes]:
    # Git for Windows needs this for deep paths, and an anonymous run does not read it from the user's settings.
    command = ["git", "-C", str(folder), "-c", "core.longpaths=true", *arguments]
    try:
        return subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=time_limit
        )
    except subprocess.TimeoutExpired:
        raise ContentError(f"git took over {time_limit // 60} minutes") from None


def _git(folder: Path, *arguments: str, anonymous: bool = False) -> str:
    environment = _anonymous_environment(folder) if anonymous else _environment("http:https:ssh:git:file")
    try:
        done = _run(folder, arguments, environment, _TIME_LIMIT)
    except FileNotFoundError:
        raise ContentError("git is not installed") from None
    if done.returncode:
        lines = without_user_info(done.stderr.decode(errors="replace")).strip().splitlines() or ["it failed"]
        raise ContentError(f"git: {next((line for line in lines if line.startswith('fatal')), lines[-1])}")
    return done.stdout.decode(errors="replace").strip()


def _query(folder: Path, *arguments: str) -> list[str] | None:
    """Run a read-only command and split its output at NULs. Return None if it fails or there is no git.

    The repository may be a stranger's. Its configuration can name commands, and listing files would run two kinds:
    a file system monitor, and the transport of a partial clone.
    """
    harmless = ("--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
    try:
        done = _run(folder, [*harmless, *arguments], _environment(protocols=""), _LISTING_TIME_LIMIT)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _repository_options(repository: Path) -> tuple[str, str]:
    """Name the repository, so that git neither uses an outer one nor follows `core.worktree`."""
    return f"--git-dir={repository / '.git'}", f"--work-tree={repository}"


def listing(repository: Path, folder: Path) -> Listing | None:
    """Ask git for a folder's ignored paths and submodules. Return None if git cannot answer."""
    options = _repository_options(repository)
    ignored = _query(folder, *options, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    tracked = _query(folder, *options, "ls-files", "-z", "--stage")
    if ignored is None or tracked is None:
        return None
    return Listing(ignored, [entry.partition("\t")[2] for entry in tracked if entry.startswith("160000 ")])


def is_ignored_folder(repository: Path, folder: Path) -> bool:
    """A folder that holds a tracked file does not count as ignored."""
    options = _repository_options(repository)
    return folder != repository and _query(folder, *options, "check-ignore", "--quiet", ".") is not None


def global_ignore_file() -> Path:
    named = _query(Path(os.sep), "config", "-z", "--path", "--get", "core.excludesFile")
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(named[0]) if named else Path(settings, "git/ignore")


def check_ref(ref: str | None) -> None:
    if ref is not None and not re.fullmatch(r"[^\s:+^*-][^\s:*~^]*", ref):
        raise UsageError(f"{ref!r} is not a branch, tag or commit")


@contextmanager
def checkout(url: str, ref: str | None, *, anonymous: bool = False) -> Iterator[tuple[Path, str]]:
    """Yield a temporary folder with the files at `ref`, and the commit's hash."""
    check_ref(ref)
    with TemporaryDirectory(prefix="kbstore-") as temporary:
        folder = Path(temporary)
        _git(folder, "init", "--quiet", "--template=")
        revision = _fetch_tip(folder, url, ref, anonymous) or _fetch_by_other_means(folder, url, ref, anonymous)
        try:
            commit = _git(folder, "rev-parse", "--verify", f"{revision}^{{commit}}")
        except ContentError:
            raise ContentError(f"{public_url(url)} has no branch, tag or commit {ref!r}") from None
        # No filter or line-ending setting of the user's may act on a stranger's files.
        _git(folder, "checkout", "--quiet", "--detach", commit, anonymous=True)
        yield folder, commit


def _fetch_tip(folder: Path, url: str, ref: str | None, anonymous: bool) -> str | None:
    try:
        _git(folder, "fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD", anonymous=anonymous)
    except ContentError:
        return None
    return "FETCH_HEAD"


def _fetch_by_other_means(folder: Path, url: str, ref: str | None, anonymous: bool) -> str:
    """List the remote's refs to learn why a shallow fetch failed, fetch another way, and return the revision."""
    lines = _git(folder, "ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*", anonymous=anonymous)
    hashes = {name: value for value, name in (line.split("\t", 1) for line in lines.splitlines())}
    if not hashes:
        raise ContentError(f"{public_url(url)} has no commits")
    if ref is None and "HEAD" not in hashes:
        ref = _only_branch(url, hashes)
    # Both repositories must use one hash function.
    object_format = "sha256" if len(next(iter(hashes.values()))) == 64 else "sha1"
    shutil.rmtree(folder / ".git")
    _git(folder, "init", "--quiet", "--template=", f"--object-format={object_format}")
    if revision := _fetch_tip(folder, url, ref, anonymous):
        return revision
    # A shortened hash can be found only in the full history, and plain HTTP servers offer nothing less.
    head = ["+HEAD:refs/kbstore/HEAD"] if "HEAD" in hashes else []
    refspecs = (*head, "+refs/heads/*:refs/remotes/*", "+refs/tags/*:refs/tags/*")
    _git(folder, "fetch", "--quiet", "--", url, *refspecs, anonymous=anonymous)
    return ref or "refs/kbstore/HEAD"


def _only_branch(url: str, refs: Iterable[str]) -> str:
    """Return the only branch. A bare repository's HEAD often names `master` though only `main` was pushed."""
    branches = [name.removeprefix("refs/heads/") for name in refs if name.startswith("refs/heads/")]
    if len(branches) != 1:
        choices = ", ".join(branches[:5]) or "a tag"
        raise ContentError(f"{public_url(url)} has no default branch: give a ref, such as {choices}")
    return branches[0]
