"""Write the list that would build a file's sources again."""

import json
import os
import re
from pathlib import Path
from typing import Any

from kbstore.core.config import AdaptiveConfig, FetchConfig
from kbstore.errors import KbstoreError
from kbstore.fetch.packages import REGISTRIES, Package
from kbstore.reports import ListReport
from kbstore.store import catalog, crawls
from kbstore.store.catalog import SourceVersion
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database


def is_listable(stored: SourceVersion) -> bool:
    """Imported trees and added texts cannot be listed, since they have no address."""
    return stored.kind not in ("imported", "text")


def write_list(database: Database, path: Path, *, force: bool) -> ListReport:
    if path.exists() and (path.samefile(database.path) or not force):
        raise KbstoreError(f"{path} exists; name another file, or use --force to replace a list")
    with database.read() as connection:
        all_versions, history = catalog.all_versions(connection), crawls.all_crawls(connection)
    # A list makes a source's first entry its default version.
    all_versions.sort(key=lambda each: (each.source.id, not each.version.is_default))
    left_out = [each for each in all_versions if not is_listable(each)]
    folder = Path(os.path.realpath(path.absolute().parent))
    tables = [
        {"name": each.source.name, "description": each.source.description if each.version.is_default else None}
        | (_site_table(each, history) if each.source.is_site else _tree_table(each, folder))
        for each in all_versions
        if each not in left_out and (each.source.is_site or each.version.has_own_label or each.version.is_default)
    ]
    if not tables:
        raise KbstoreError(f"{database.path} holds no source that a list could name")
    path.write_text("\n".join(map(as_toml, tables)), "utf-8")
    return ListReport(path=str(path), sources=len(tables), left_out=[each.full_name for each in left_out])


def _site_table(stored: SourceVersion, history: list[Crawl]) -> dict[str, Any]:
    version, spec = stored.version, stored.version.site
    own = [each for each in history if each.version_id == version.id and each.kind.sets_scope]
    whole = [each for each in own if not each.query and each.start_url == spec.start_url]
    questions = [] if whole or spec.is_whole else [each.query for each in own if each.query]
    table = {
        "version": version.label if version.has_own_label else None,
        "crawl": spec.start_url,
        "questions": list(dict.fromkeys(questions)),
        "max_depth": spec.max_depth,
    }
    # The limits come from the latest whole-site crawl, or else from the latest digest.
    if last := whole[-1:] or (own[-1:] if questions else []):
        usual = AdaptiveConfig() if questions else AdaptiveConfig(max_pages=None, max_depth=None)
        limits = {name: getattr(last[0].settings.adaptive, name) for name in ("max_pages", "max_depth")}
        table |= {name: value for name, value in limits.items() if value != getattr(usual, name)}
    defaults = FetchConfig().stored()
    table |= {name: value for name, value in spec.fetch.stored().items() if value != defaults[name]}
    table.pop("allow_private_start", None)
    # The defaults of an earlier release were not the user's choice.
    if spec.fetch.user_agent.startswith("kbstore/") and table.pop("user_agent", None) and spec.fetch.concurrency == 4:
        del table["concurrency"]
    # The file records only the kind of a login: a header's name, or a phrase such as "storage state".
    headers = {kind if " " not in kind else "Authorization" for kind in spec.login if kind != "storage state"}
    return table | {
        "header_env": {name: _variable_name(stored, name) for name in sorted(headers)},
        "storage_state_env": _variable_name(stored, "storage state") if "storage state" in spec.login else None,
    }


def _variable_name(stored: SourceVersion, purpose: str) -> str:
    return re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", f"{stored.source.name} {purpose}".upper())


def _tree_table(stored: SourceVersion, folder: Path) -> dict[str, Any]:
    version, spec = stored.version, stored.version.tree
    target, ref = spec.origin, spec.ref
    if spec.kind in REGISTRIES:
        wanted = ref if version.is_default else spec.release
        target, ref = Package(spec.kind, target.partition(":")[2], wanted).target, None
    elif os.path.isabs(target) and (real := Path(os.path.realpath(target))).is_relative_to(folder):
        target = f"./{real.relative_to(folder).as_posix()}".removesuffix("/.")
    has_label = version.has_own_label and version.label != (spec.release or spec.ref)
    patterns = {"include": spec.include, "exclude": spec.exclude}
    return {"version": version.label if has_label else None, "snapshot": target, "ref": ref} | patterns


def as_toml(table: dict[str, Any]) -> str:
    given = {key: value for key, value in table.items() if value not in (None, (), [], {})}
    return "[[source]]\n" + "".join(f"{key} = {_toml_value(value)}\n" for key, value in given.items())


def _toml_value(value: object) -> str:
    """TOML spells texts, numbers and lists as JSON does."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml_value(key)} = {_toml_value(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
