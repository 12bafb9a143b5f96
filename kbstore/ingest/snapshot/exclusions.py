"""Which folders and files stay out of a snapshot, and why."""

import re
from codecs import BOM_UTF8

from kbstore.extract.formats.table import FORMATS
from kbstore.extract.secrets.credential_files import has_credentials_name
from kbstore.extract.secrets.finder import find_secrets

VERSION_CONTROL = {".git", ".hg", ".svn"}
_DEPENDENCY_FOLDERS = {
    *("node_modules", "bower_components", "vendor", "site-packages", "dist-packages", ".venv", ".tox", ".nox"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".terraform", ".next", "Pods"),
}
_GENERATED_NAME = re.compile(r".*\.(?:min\.(?:js|css)|(?:js|css)\.map|lock)|package-lock\.json|pnpm-lock\.yaml|go\.sum")
_BINARY_NAME = re.compile(
    r".*\.(?:png|jpe?g|gif|webp|ico|svg|mp[34]|woff2?|[ot]tf|zip|gz|xz|bz2|tar|whl|jar|so|a|o|dll|exe|class|py[co]"
    r"|db|db-wal|db-shm|sqlite3?)",
    re.IGNORECASE,
)
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:\w{64}\s+size \d+\s*"
)


def reason_to_skip_folder(path: str) -> str | None:
    """`path` ends in a slash."""
    if has_credentials_name(path):
        return "secret"
    name = path.split("/")[-2]
    return "dependency folder" if name in _DEPENDENCY_FOLDERS or name.endswith(".egg-info") else None


def reason_to_skip_file(path: str, size: int, file_format: str) -> str | None:
    if has_credentials_name(path):
        return "secret"
    if find_secrets(path):
        return "its name holds a secret"
    name = path.rpartition("/")[2]
    if _GENERATED_NAME.fullmatch(name):
        return "generated"
    if _BINARY_NAME.fullmatch(name):
        return "binary"
    limit = FORMATS[file_format].largest
    return f"larger than {limit >> 20} MB" if size > limit else None


def reason_to_skip_path(path: str, size: int, file_format: str) -> str | None:
    """Check a file and each folder above it. Archives and packed files list whole paths, with no walk."""
    folders = (path[: end + 1] for end, character in enumerate(path) if character == "/")
    return next(filter(None, map(reason_to_skip_folder, folders)), None) or reason_to_skip_file(path, size, file_format)


def is_lfs_pointer(data: bytes) -> bool:
    return bool(_LFS_POINTER.fullmatch(data.removeprefix(BOM_UTF8)))
