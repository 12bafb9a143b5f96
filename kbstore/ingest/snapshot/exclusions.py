"""Which folders and files stay out of a snapshot, and why."""

import re
from codecs import BOM_UTF8

from kbstore.extract.formats.table import FORMATS, MANUAL_PAGE
from kbstore.extract.secrets.credential_files import has_credentials_name
from kbstore.extract.secrets.finder import find_secrets

VERSION_CONTROL = {".git", ".hg", ".svn"}
_DEPENDENCY_FOLDERS = {
    *("node_modules", "bower_components", "vendor", "site-packages", "dist-packages", ".venv", ".tox", ".nox"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".terraform", ".next", "Pods"),
}
_GENERATED_NAME = re.compile(r".*\.(?:min\.(?:js|css)|(?:js|css)\.map|lock)|package-lock\.json|pnpm-lock\.yaml|go\.sum")
# Office programs keep such a file beside a document while it is open.
_OFFICE_LOCK = re.compile(r"~\$.*\.\w{3,4}|\.~lock\..*#")
# What a package ships for tools, or for its own use at run time.
_PACKAGE_CLUTTER = {
    "source map": re.compile(r"(?:\.(?:[cm]?[jt]sx?|css)|\*)\.map$"),
    "translations": re.compile(r"\.(?:po|pot|mo)$"),
    "third-party script": re.compile(r"(?:^|/)_?(?:vendor(?:s|ed)?|third[-_]?party)/.*\.(?:[cm]?js|css)$"),
}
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
    return "secret" if has_credentials_name(path) else "dependency folder" if _is_dependency_folder(path) else None


def reason_to_skip_file(path: str, size: int, file_format: str) -> str | None:
    return _secret(path) or _generated(path) or _unreadable(path, size, file_format)


def reason_to_skip_path(path: str, size: int, file_format: str) -> str | None:
    """Check a file and each folder above it. A packed file lists whole paths, with no walk."""
    in_folders = filter(None, map(reason_to_skip_folder, _folders(path)))
    return next(in_folders, None) or reason_to_skip_file(path, size, file_format)


def reason_to_skip_member(path: str, size: int, file_format: str, *, is_asked_for: bool) -> str | None:
    """Check a file in an archive. One that is asked for is stored even if it is clutter."""
    if any(map(has_credentials_name, _folders(path))):
        return "secret"
    return _secret(path) or (None if is_asked_for else _clutter(path)) or _unreadable(path, size, file_format)


def is_clutter(path: str) -> bool:
    return bool(_clutter(path))


def _clutter(path: str) -> str | None:
    if any(map(_is_dependency_folder, _folders(path))):
        return "dependency folder"
    return next((reason for reason, kind in _PACKAGE_CLUTTER.items() if kind.search(path)), None) or _generated(path)


def _folders(path: str) -> list[str]:
    return [path[: end + 1] for end, character in enumerate(path) if character == "/"]


def _is_dependency_folder(path: str) -> bool:
    name = path.split("/")[-2]
    return name in _DEPENDENCY_FOLDERS or name.endswith(".egg-info")


def _secret(path: str) -> str | None:
    return "secret" if has_credentials_name(path) else "its name holds a secret" if find_secrets(path) else None


def _generated(path: str) -> str | None:
    return "generated" if _GENERATED_NAME.fullmatch(path.rpartition("/")[2]) else None


def _unreadable(path: str, size: int, file_format: str) -> str | None:
    if _BINARY_NAME.fullmatch(path.rpartition("/")[2]) and not MANUAL_PAGE.search(path):
        return "binary"
    if _OFFICE_LOCK.fullmatch(path.rpartition("/")[2]):
        return "lock file of an open document"
    limit = FORMATS[file_format].largest
    return f"larger than {limit >> 20} MB" if size > limit else None


def is_lfs_pointer(data: bytes) -> bool:
    return bool(_LFS_POINTER.fullmatch(data.removeprefix(BOM_UTF8)))
