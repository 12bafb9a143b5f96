"""The layout of docs/architecture.md, checked against the imports that the source really makes."""

import ast
import re
from graphlib import TopologicalSorter

from helpers import ROOT

LAYERS = [
    "__init__ __main__",
    "cli",
    "server",
    "knowledge_base",
    "project",
    "crawl",
    "render",
    "ingest",
    "search",
    "fetch store models",
    "extract",
    "reports",
    "core",
    "errors activity",
]
RANK = {name: at for at, layer in enumerate(LAYERS) for name in layer.split()}
# Libraries that only some parts may use.
KEPT_TO = {
    "sqlite3": {"store"},
    "sqlalchemy": {"store", "search", "ingest", "crawl", "project"},
    "aiohttp": {"fetch"},
    "playwright": {"fetch"},
    "click": {"cli"},
    "rich": {"cli"},
}
FILES = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in (ROOT / "kbstore").rglob("*.py")}


def imports_of(file):
    """Also those inside functions. `from package import module` names the module."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            for alias in node.names:
                is_module = {f"{node.module}.{alias.name}{end}" for end in ("", ".__init__")} & FILES.keys()
                yield f"{node.module}.{alias.name}" if is_module else node.module


def test_imports_run_downward():
    wrong = []
    for name, file in FILES.items():
        own = name.split(".")[1]
        for imported in imports_of(file):
            top, other, *_ = [*imported.split("."), own]
            is_upward = top == "kbstore" and other != own and RANK[other] <= RANK[own]
            if is_upward or own not in KEPT_TO.get(top, {own}):
                wrong.append((name, imported))
    assert wrong == []


def test_no_modules_import_each_other():
    graph = {name: {each for each in imports_of(file) if each in FILES} for name, file in FILES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_the_sql_runs_on_sqlite_3_34():
    """A quick guard against later syntax. CONTRIBUTING.md tells how to run the tests on the real library."""
    later = re.compile(
        r"RETURNING|\.returning\(|MATERIALIZED|DROP COLUMN|ON CONFLICT DO UPDATE|\) STRICT|(RIGHT|FULL)( OUTER)? JOIN"
        r"|DISTINCT FROM|->> ?'|contentless_delete|'secure-delete'|\b(unixepoch|octet_length|concat_ws|string_agg)\("
    )
    files = (*FILES.values(), *(ROOT / "migrations").rglob("*.py"))
    assert [(file.name, found[0]) for file in files if (found := later.search(file.read_text()))] == []
