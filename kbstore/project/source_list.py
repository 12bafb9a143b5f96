"""Read and check a list of sources. It may have come with a repository, so it holds no secret and runs nothing."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from kbstore.core.advice import Adviser
from kbstore.core.config import STORED_HEADERS, AdaptiveConfig, FetchConfig, check_names
from kbstore.core.project_folder import LIST_FILE
from kbstore.errors import KbstoreError, NotFoundError, UsageError
from kbstore.fetch.packages import parse_package
from kbstore.ingest.snapshot import archives, git
from kbstore.ingest.snapshot.path_filter import PathFilter
from kbstore.store.database import Database
from kbstore.store.sources import LONGEST_DESCRIPTION
from kbstore.store.versions import LATEST

LARGEST_LIST = 2**20
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LOGIN_IN_URL = re.compile(r"https?://[^/]*@", re.IGNORECASE)
_COMMON_KEYS = {"name": str, "version": str, "description": str, "include": list, "exclude": list}
_TREE_KEYS = _COMMON_KEYS | {"snapshot": str, "ref": str, "login": bool}
_SITE_KEYS = _COMMON_KEYS | {
    "crawl": str,
    "questions": list,
    **dict.fromkeys(("max_pages", "max_depth", "concurrency"), int),
    **dict.fromkeys(("delay", "timeout"), float),
    **dict.fromkeys(("render", "wait_for", "selector", "user_agent", "storage_state_env"), str),
    "ignore_robots": bool,
    **dict.fromkeys(("headers", "header_env"), dict),
}
_LOCK_KEYS = {"lock": str, "only": list, "skip": list, "docs": bool}
_KEYS: dict[str, dict[str, Any]] = {"crawl": _SITE_KEYS, "snapshot": _TREE_KEYS, "lock": _LOCK_KEYS}
_TYPE_NAMES = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list of texts",
    dict: "a table of texts",
}


class Locked(NamedTuple):
    """What a lock file says of an entry that it gave."""

    path: str
    docs: bool
    # These are as in `Dependency`, without any login.
    index_url: str | None
    address: str | None
    is_missing: bool


@dataclass(frozen=True, eq=False)
class _Entry:
    is_site: ClassVar[bool]
    name: str
    label: str | None
    description: str | None = field(default=None, kw_only=True)
    locked: Locked | None = field(default=None, kw_only=True)

    @property
    def source_key(self) -> tuple[str, bool]:
        return self.name, self.is_site

    @property
    def elsewhere(self) -> str | None:
        """The path or URL of a dependency that comes from no index. It is only reported."""
        return self.locked.address if self.locked else None


@dataclass(frozen=True, eq=False)
class SiteEntry(_Entry):
    """A `[[source]]` table with the key `crawl`."""

    is_site: ClassVar[bool] = True
    url: str
    # If there are questions, the site is read only as far as they need.
    questions: tuple[str, ...]
    # `max_pages` and `max_depth`, where they are given.
    limits: dict[str, int]
    fetch: FetchConfig
    # The environment variables that hold each header's value, and the path of a storage state.
    header_env: dict[str, str]
    storage_state_env: str | None


@dataclass(frozen=True, eq=False)
class TreeEntry(_Entry):
    """A `[[source]]` table with the key `snapshot`."""

    is_site: ClassVar[bool] = False
    target: str
    ref: str | None
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    # Whether git may use the user's own logins.
    login: bool


class LockEntry(NamedTuple):
    """A `[[source]]` table with the key `lock`."""

    path: str
    only: tuple[str, ...] | None
    skip: tuple[str, ...]
    docs: bool


Entry = SiteEntry | TreeEntry


def list_adviser(database: Database) -> Adviser:
    """Advice in the errors of a sync names keys of the list, in place of command-line options."""
    return replace(database.adviser, for_list=True)


def read_list(path: Path, adviser: Adviser) -> list[Entry | LockEntry]:
    if not path.is_file():
        write = adviser.command("sync", *([] if str(path) == LIST_FILE else [path]), write=True)
        advice = f"`{adviser.command('init')}` writes one for a project, and `{write}` for a knowledge base"
        raise NotFoundError(f"there is no file {path}; {advice}")
    entries: dict[object, Entry | LockEntry] = {}
    for number, table in enumerate(_tables(path), 1):
        name = f" ({table['name']})" if isinstance(table.get("name"), str) else ""
        with errors_at(f"{path}: source {number}{name}"):
            entry = _entry(table)
            if entries.setdefault(_identity(entry), entry) is not entry:
                raise UsageError("key `version`: an earlier source has the same name and version; change one of them")
    return list(entries.values())


def _identity(entry: Entry | LockEntry) -> object:
    """Two entries with the same identity would fill the same version."""
    if isinstance(entry, LockEntry):
        # A lock may be listed twice, to give some of its packages `docs`.
        return object()
    if isinstance(entry, SiteEntry):
        return "site", entry.name, entry.label
    package = parse_package(entry.target, entry.ref)
    release = package.wanted if package else entry.ref or archives.release_in(entry.target)
    # Two unlabelled trees of one name count as duplicates, since each would replace the other in search.
    return "tree", entry.name, entry.label or release


def _tables(path: Path) -> list[dict[str, Any]]:
    if path.stat().st_size > LARGEST_LIST:
        raise UsageError(f"{path} is larger than {LARGEST_LIST >> 20} MB")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("source", [])
    if document:
        raise UsageError(f"{path}: key `{min(document)}` is unknown; each source starts with [[source]]")
    if not (tables and isinstance(tables, list) and all(isinstance(each, dict) for each in tables)):
        raise UsageError(f"{path}: key `source`: list at least one source, and start each with [[source]]")
    return tables


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Put the place in the list before the message of any error."""
    try:
        yield
    except KbstoreError as error:
        raise UsageError(f"{place}: {error}") from None


def _entry(table: dict[str, Any]) -> Entry | LockEntry:
    if "crawl" in table and "snapshot" in table:
        raise UsageError("key `snapshot`: a site and a tree are two [[source]] tables, which may share a name")
    kind = next((each for each in _KEYS if each in table), None)
    for key, value in table.items():
        with errors_at(f"key `{key}`"):
            _check_type(key, value, _KEYS[kind] if kind else _SITE_KEYS | _TREE_KEYS | _LOCK_KEYS)
    if kind is None:
        raise UsageError("key `crawl` (a site's URL), `snapshot` (a path, git URL or package) or `lock` is missing")
    if kind == "lock":
        only = tuple(table["only"]) if "only" in table else None
        return LockEntry(table["lock"], only, tuple(table.get("skip", ())), table.get("docs", False))
    if len(table.get("description", "")) > LONGEST_DESCRIPTION:
        raise UsageError(f"key `description`: it may have {LONGEST_DESCRIPTION} characters at most")
    if "name" not in table:
        raise UsageError("key `name` is missing")
    with errors_at("key `name`"):
        check_names(table["name"], None)
    with errors_at("key `version`"):
        check_names(None, table.get("version"))
    return replace(_site(table) if kind == "crawl" else _tree(table), description=table.get("description"))


def _check_type(key: str, value: Any, known: dict[str, Any]) -> None:
    if key in _KEYS and key not in known:
        raise UsageError("it needs a [[source]] table of its own")
    if key not in known and (kinds := [f"`{kind}`" for kind, keys in _KEYS.items() if key in keys]):
        raise UsageError(f"it goes only with {' or '.join(kinds)}")
    if key not in known:
        near = get_close_matches(key, known, 1)
        raise UsageError(f"it is unknown; {f'did you mean `{near[0]}`?' if near else 'known: ' + ', '.join(known)}")
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_right = type(value) is known[key] or (type(value), known[key]) == (int, float)
    if not (is_right and all(isinstance(each, str) for each in items)):
        raise UsageError(f"it must be {_TYPE_NAMES[known[key]]}")
    if any(isinstance(each, str) and not (each.strip() and each.isprintable()) for each in (value, *items)):
        raise UsageError("its text must be printable, and not empty")


def _site(table: dict[str, Any]) -> SiteEntry:
    # The crawler is slow to import, and many lists have no site.
    from kbstore.crawl.runner import checked_query
    from kbstore.fetch.credentials import Credentials

    fetch, limits = {}, {}
    # The configs are built again after each key, so that an error names the key that caused it.
    for key, value in table.items():
        with errors_at(f"key `{key}`"):
            _check_site_value(key, value)
            if key == "crawl" and Credentials.gather(value, FetchConfig())[1].kinds:
                raise UsageError("the URL holds a password or token; name its variable in `header_env`")
            for question in value if key == "questions" else ():
                checked_query(question)
            if key in ("max_pages", "max_depth"):
                limits[key] = value
                AdaptiveConfig.restore({}, limits)
            elif key in vars(FetchConfig()):
                fetch[key] = value
                FetchConfig(**fetch)
    return SiteEntry(
        table["name"],
        None if table.get("version") == LATEST else table.get("version"),
        Credentials.gather(table["crawl"], FetchConfig())[0],
        tuple(dict.fromkeys(map(checked_query, table.get("questions", ())))),
        limits,
        FetchConfig(**fetch),
        table.get("header_env", {}),
        table.get("storage_state_env"),
    )


def _check_site_value(key: str, value: Any) -> None:
    if key == "headers" and any(name.title() not in STORED_HEADERS for name in value):
        raise UsageError(f"only {' and '.join(STORED_HEADERS)} may stand here; name a variable in `header_env`")
    if key == "header_env" and (stored := FetchConfig(headers=dict.fromkeys(value, "")).stored()["headers"]):
        raise UsageError(f"{min(stored)} is stored with the pages, so it can hold no secret; give it in `headers`")
    variables = value.values() if key == "header_env" else [value] if key == "storage_state_env" else []
    if not all(map(_VARIABLE.fullmatch, variables)):
        raise UsageError("give the name of an environment variable, and never its value")
    if key in ("selector", "wait_for"):
        from kbstore.extract.formats.html.content import check_selector

        check_selector(value)


def _tree(table: dict[str, Any]) -> TreeEntry:
    target, ref = table["snapshot"], table.get("ref")
    with errors_at("key `snapshot`"):
        parse_package(target)
        if _LOGIN_IN_URL.search(target) or (git.is_git_url(target) and git.public_url(target) != target):
            raise UsageError("the URL holds a password or token; set `login = true`, and git will use your own")
        if "%00" in target and target.startswith("file://"):
            raise UsageError("a path cannot hold a NUL")
    with errors_at("key `ref`"):
        if not parse_package(target, ref):
            git.check_ref(ref)
    for key in ("include", "exclude"):
        with errors_at(f"key `{key}`"):
            PathFilter(table.get(key, ()), ())
    include, exclude = tuple(table.get("include", ())), tuple(table.get("exclude", ()))
    return TreeEntry(table["name"], table.get("version"), target, ref, include, exclude, table.get("login", False))
