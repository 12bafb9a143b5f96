"""What stays out of a snapshot, since the file gets shared."""

import re

from kbstore.formats.table import FORMATS

VERSION_CONTROL = {".git", ".hg", ".svn"}
_DEPENDENCY_FOLDERS = {
    *("node_modules", "bower_components", "vendor", "site-packages", "dist-packages", ".venv", ".tox", ".nox"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".terraform", ".next", "Pods"),
}
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker"}
_SECRET_NAME = re.compile(
    r"\.env(?:[._-].*|rc)?|.*\.env|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.htpasswd"
    r"|\.git-credentials|credentials(?:\.json)?|.*\.(?:key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)",
    re.IGNORECASE,
)
_GENERATED_NAME = re.compile(r".*\.(?:min\.(?:js|css)|(?:js|css)\.map|lock)|package-lock\.json|pnpm-lock\.yaml|go\.sum")
_BINARY_NAME = re.compile(
    r".*\.(?:png|jpe?g|gif|webp|ico|svg|mp[34]|woff2?|[ot]tf|zip|gz|xz|bz2|tar|whl|jar|so|a|o|dll|exe|class|py[co]"
    r"|db|db-wal|db-shm|sqlite3?)",
    re.IGNORECASE,
)
# The header with key material after it, so that code which only mentions the header is kept.
_PRIVATE_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----.{0,300}?(?=[A-Za-z+/]{0,40}\d)[A-Za-z0-9+/]{40}|PuTTY-User-Key-File-\d", re.DOTALL
)


def folder_refusal(name: str) -> str | None:
    if name in _SECRET_FOLDERS:
        return "secret"
    return "dependency folder" if name in _DEPENDENCY_FOLDERS or name.endswith(".egg-info") else None


def file_refusal(name: str, size: int, file_format: str) -> str | None:
    patterns = {"secret": _SECRET_NAME, "generated": _GENERATED_NAME, "binary": _BINARY_NAME}
    if reason := next((reason for reason, pattern in patterns.items() if pattern.fullmatch(name)), None):
        return reason
    limit = FORMATS[file_format].largest
    return f"larger than {limit >> 20} MB" if size > limit else None


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text)) if "PRIVATE KEY" in text or "PuTTY" in text else False
