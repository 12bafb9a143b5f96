"""Check out one commit of a repository."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kbstore.errors import ContentError, UsageError
from kbstore.urls import without_user_info

_GIT_URL = re.compile(r"(?:https?|ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+")
_TIME_LIMIT = 1800


def is_git_url(target: str) -> bool:
    return bool(_GIT_URL.fullmatch(target))


def public_url(url: str) -> str:
    """Without a password or token. An SSH user name is part of the address."""
    return (
        without_user_info(url).partition("?")[0]
        if url.startswith("http")
        else re.sub(r"(://[^/:@]*):[^/@]*@", r"\1@", url)
    )


def _git(folder: Path, *arguments: str, anonymous: bool = False) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    environment |= {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LFS_SKIP_SMUDGE": "1",
        "GIT_ALLOW_PROTOCOL": "http:https:ssh:git:file",
    }
    if anonymous:
        # No credential helper, extra header or ~/.netrc.
        kept = {name: value for name, value in environment.items() if name.startswith(("PATH", "SSL_", "SYSTEM"))}
        environment = kept | {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        environment["GIT_ALLOW_PROTOCOL"] = "http:https"
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except FileNotFoundError:
        raise ContentError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise ContentError(f"git took over {_TIME_LIMIT // 60} minutes") from None
    if done.returncode:
        lines = without_user_info(done.stderr).strip().splitlines() or ["it failed"]
        raise ContentError(f"git: {next((line for line in lines if line.startswith('fatal')), lines[-1])}")
    return done.stdout.strip()


@contextmanager
def checkout(url: str, ref: str | None, *, anonymous: bool = False) -> Iterator[tuple[Path, str]]:
    """Yield a temporary folder with the files at `ref`, and the commit's hash."""
    if ref is not None and not re.fullmatch(r"[^\s:+^*-][^\s:*~^]*", ref):
        raise UsageError(f"{ref!r} is not a branch, tag or commit")
    with TemporaryDirectory(prefix="kbstore-") as temporary:
        folder = Path(temporary)
        _git(folder, "init", "--quiet", "--template=")
        try:
            _git(folder, "fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD", anonymous=anonymous)
            revision = "FETCH_HEAD"
        except ContentError:
            # A shortened hash can be found only in the full history, and plain HTTP servers offer nothing less.
            refspecs = ("+HEAD:refs/kbstore/HEAD", "+refs/heads/*:refs/remotes/*", "+refs/tags/*:refs/tags/*")
            _git(folder, "fetch", "--quiet", "--", url, *refspecs, anonymous=anonymous)
            revision = ref or "refs/kbstore/HEAD"
        try:
            commit = _git(folder, "rev-parse", "--verify", f"{revision}^{{commit}}")
        except ContentError:
            raise ContentError(f"{public_url(url)} has no branch, tag or commit {ref!r}") from None
        # No filter or line-ending setting of the user's may act on a stranger's files.
        _git(folder, "checkout", "--quiet", "--detach", commit, anonymous=True)
        yield folder, commit
