"""`changes --api`, and the questions that lead to it."""

import pytest
from helpers import run, run_json, serving, write_tree
from mcp import Client

from kbstore import NotFoundError
from kbstore.server.tools import build_mcp_server

OLD = """\
from typing import Optional
from markup import escape
from .parts import helper
def gone(): pass
def fetch(url, verify=True, timeout=None): pass
def grow(a): pass
def typed(a: Optional[int] = None) -> int: pass
def _private(): pass
class Table(dict):
    def keys(self): pass
class Client:
    def __init__(self, host): pass
    def send(self): pass
    def close(self): pass
    def size(self): pass
class Child(Client): pass
def __getattr__(name):
    if name == "shimmed": return 1
"""
NEW = """\
from .parts import Base
def fetch(url, *, timeout=5): pass
def grow(a, b=1): pass
def typed(a: int | None = None) -> "int": pass
def fresh(x): pass
class Table(dict): pass
class Client(Base):
    def __init__(self, host, port): pass
    @property
    def size(self): pass
class Child(Client): pass
"""
CHANGELOG = """\
# Changelog
## 3.0.0
Not yet.
## 2.0.1
Mended the quokka pump.
## 2.0.0
Removed `gone`.
### Drop Python 3.7
It is old.
## 1.5.0
Deprecated `gone`.
## 1.4.2
Ancient.
"""


@pytest.fixture
def upgraded(kb):
    old = {
        "depot/__init__.py": OLD,
        "depot/parts.py": "def helper(): pass\ndef roam(): pass\n",
        "tests/test_a.py": "a = 1",
    }
    new = {
        "depot/__init__.py": NEW,
        "depot/parts.py": "def helper(): pass\nclass Base:\n    def send(self): pass\n",
        "depot/other.py": "def roam(): pass\n",
        "CHANGELOG.md": CHANGELOG,
    }
    kb.snapshot(write_tree("new", new), name="depot", label="2.0.1")
    kb.snapshot(write_tree("old", old), name="depot", label="1.4.2")
    return kb


def rows_of(kb, *names):
    return {row["name"]: row for row in kb.changes(*names, api=True)["api"]}


def compared(kb, old, new):
    for label, files in (("1.0", old), ("2.0", new)):
        kb.snapshot(write_tree(label, files), name="lib", label=label)
    return [(name, row["change"], row["note"]) for name, row in rows_of(kb, "lib").items()]


def test_python(upgraded):
    rows = rows_of(upgraded, "depot@1.4.2", "depot@2.0.1")
    assert [(name, row["change"], row["note"]) for name, row in rows.items()] == [
        ("depot.escape", "removed", ""),
        ("depot.gone", "removed", ""),
        ("depot.shimmed", "removed", ""),
        ("depot.Client.close", "removed", ""),
        ("depot.helper", "moved", "now depot.parts.helper"),
        ("depot.parts.roam", "moved", "now depot.other.roam"),
        ("depot.Child", "changed", "needs `port`"),
        ("depot.Client", "changed", "needs `port`"),
        ("depot.fetch", "changed", "lost `verify`; `timeout` is now keyword-only; `timeout` has another default"),
        ("depot.Client.size", "changed", "it is now an attribute"),
        ("depot.Base", "added", ""),
        ("depot.fresh", "added", ""),
        ("depot.other", "added", ""),
        ("depot.grow", "changed", ""),
    ]
    assert rows["depot.Client.close"]["also"] == ["depot.Child.close"]
    assert (rows["depot.grow"]["before"], rows["depot.grow"]["after"]) == ("grow(a)", "grow(a, b=1)")
    for name in ("gone", "fresh"):
        row = rows[f"depot.{name}"]
        assert upgraded.read(row["location"], source=row["source"])["text"].startswith(f"def {name}(")
    assert rows_of(upgraded, "depot") == rows
    with pytest.raises(NotFoundError, match=r"no version before depot@1\.4\.2"):
        upgraded.changes("depot@1.4.2", api=True)


def test_what_the_project_mentions_comes_first(upgraded):
    files = {
        "main.py": "import depot as d\nfrom depot import (\n    fetch,\n)\nfrom markup import escape\nd.grow()",
        "other.py": "def gone(file):\n    file.close()\n",
    }
    upgraded.snapshot(write_tree("app", files))
    first, second, *rest = rows_of(upgraded, "depot").values()
    assert (first["name"], first["used_at"]) == ("depot.fetch", ["main.py:3  (app@v1)"])
    assert (second["name"], upgraded.read(second["used_at"][0])["location"]) == ("depot.grow", "main.py")
    assert not any(row["used_at"] for row in rest)


def test_mentions_in_javascript(kb):
    index = "exports.app = require('./app');\nexports.mime = 1;\n"
    compared(kb, {"index.js": index, "app.js": "exports.del = 1;"}, {"index.js": index[:32], "app.js": ""})
    kb.snapshot(write_tree("app", {"a.ts": "import lib from 'lib';\nlib().del('/');\n", "b.js": "cache.del(mime);"}))
    assert {name: row["used_at"] for name, row in rows_of(kb, "lib").items()} == {
        "lib.app.del": ["a.ts:2  (app@v1)"],
        "lib.mime": [],
    }


def test_the_changelog_and_paging(upgraded):
    report = upgraded.changes("depot", api=True, max_entries=4)
    assert [each["release"] for each in report["changelog"]] == ["2.0.0", "1.5.0", "2.0.1"]
    assert report["changelog"][0]["text"].endswith("It is old.")
    later = upgraded.changes("depot", api=True, offset=report["next_offset"])
    assert (report["api"] + later["api"], later["changelog"]) == (list(rows_of(upgraded, "depot").values()), [])
    cut = upgraded.changes("depot", api=True, max_chars=70)["changelog"]
    assert [each["truncated"] for each in cut] == [False, True, True]
    assert "quokka" in upgraded.read(cut[2]["location"], source=cut[2]["source"])["text"]


def test_typescript_declarations(kb):
    old = """export function gone(): void;
        export function open(path: string, mode?: string): void;
        export function renamed(a: string): void;
        export const style: Options;
        export interface Options { retries?: number; proxy?: string }
        export class Client { send(): void; private hidden(): void }"""
    new = """export function open(path: string, mode: string): void;
        export function renamed(text: string | number): void;
        export interface Options { retries?: number; signal?: object }
        export const style: Options;
        declare class Base { send(): void }
        export class Client extends Base {}
        export {};"""
    assert compared(kb, {"index.d.ts": old}, {"index.d.ts": new}) == [
        ("lib.gone", "removed", ""),
        ("lib.Options.proxy", "removed", ""),
        ("lib.open", "changed", "`mode` is now required"),
        ("lib.Options.signal", "added", ""),
        ("lib.Client", "changed", "only its types differ"),
        ("lib.renamed", "changed", "only its types differ"),
    ]


def test_a_method_that_a_base_class_elsewhere_may_have_is_not_removed(kb):
    old, new = "class A:\n    def f(self): pass\n", "import far\nclass A(far.Base): pass\n"
    assert compared(kb, {"m.py": old}, {"m.py": new}) == [
        ("m.A.f", "moved", "it may now come from far.Base, which is not stored")
    ]


def test_other_languages_by_their_definitions(kb):
    old = {"net/a.go": "package net\nfunc Dial(a string) {}\nfunc Gone() {}\nfunc Same() {}\nfunc hidden() {}\n"}
    new = {"net/b.go": "package net\n// Dial dials.\nfunc Dial(a string, b int) {}\nfunc Same() { work() }\n"}
    assert compared(kb, old, new) == [("lib.net.Gone", "removed", ""), ("lib.net.Dial", "changed", "")]


@pytest.mark.parametrize(
    ("question", "first", "missing"),
    [
        ("what breaks from Depot 1.4 to 2.0?", "2.0.0", []),
        ("upgrading depot 1.4.2 -> 2.0.1", "2.0.0", []),
        ("What changed in depot 2?", "2.0.0", []),
        ("what changed about the quokka pump between depot 1.4 and 2.0?", "2.0.1", []),
        ("what changed from depot 1.3 to 1.5?", "1.5.0", ["depot@1.3", "depot@1.5"]),
    ],
)
def test_a_question_about_an_upgrade(upgraded, question, first, missing):
    answer = upgraded.answer(question, excerpts=True)
    assert (answer["passages"][0]["heading"], answer["upgrade"]["missing"]) == (f"Changelog > {first}", missing)
    assert answer["upgrade"]["commands"] == ["kbstore changes depot@1.4.2 depot@2.0.1 --api"] * (not missing)


@pytest.mark.parametrize(
    "question", ["depot timeout from 0.5 to 1.5", "depot 2.0 with Python 3.12", "what changed in Rust 1.4?"]
)
def test_other_questions_with_numbers(upgraded, question):
    assert "upgrade" not in upgraded.answer(question)


async def test_every_interface(upgraded):
    question, rows = "what breaks from depot 1.4 to 2.0?", upgraded.changes("depot", api=True)["api"]
    printed = run("changes", "depot", "--api").stdout
    assert printed.startswith("depot@2.0.1, against depot@1.4.2: 4 removed, 5 changed, 2 moved, 3 added.\n\nRemoved:\n")
    assert "    - fetch(url, verify=True, timeout=None)\n    + fetch(url, *, timeout=5)\n" in printed
    assert run_json("changes", "depot", "--api")["api"] == rows
    assert "run `kbstore changes depot@1.4.2 depot@2.0.1 --api`" in run("ask", question).stdout
    assert "depot@1.0 is not stored" in run("ask", "what breaks from depot 1.0 to 2.0?").stdout
    async with Client(build_mcp_server(upgraded)) as client:
        assert (await client.call_tool("changes", {"old": "depot", "api": True})).content[0].text == printed.rstrip()
        reply = (await client.call_tool("ask", {"query": question})).content[0].text
        assert 'changes(old="depot@1.4.2", new="depot@2.0.1", api=true)' in reply
    with serving() as client:
        assert client.get("/changes", params={"old": "depot", "api": True}).json()["api"] == rows
        assert client.get("/ask", params={"query": question}).json()["upgrade"]["new"] == "depot@2.0.1"


def test_components_are_searched_but_not_bundles_or_built_in_methods(kb):
    old = "export function tick(): void;\nexport class Note { toString(): string }\n"
    compared(kb, {"index.d.ts": old}, {"index.d.ts": "export class Note {}\n"})
    own = {"A.svelte": "<script>\nimport { tick } from 'lib';\n</script>\n", "b.ts": "count.toString();\n"}
    own["c.js"] = f"import {{ tick }} from 'lib';{'a();' * 300}\n"
    kb.snapshot(write_tree("app", own))
    used = {name: row["used_at"] for name, row in rows_of(kb, "lib").items()}
    assert used == {"lib.tick": ["A.svelte:2  (app@v1)"], "lib.Note.toString": []}


def test_a_question_of_what_breaks_gets_those_notes_first(kb):
    fixes = "".join(f"- Mended fault {number} of the pump, which leaked when it ran.\n" for number in range(60))
    notes = f"# Changelog\n## 2.0.0\n### Fixes\n{fixes}## 2.0.0rc1\n### Breaking changes\nThe valve is gone.\n"
    for label in ("1.0.0", "2.0.0"):
        kb.snapshot(write_tree("lib", {"CHANGELOG.md": notes}), name="python-depot", label=label)
    assert kb.changes("python-depot", api=True)["changelog"][0]["release"] == "2.0.0rc1"
    answer = kb.answer("what breaks from depot 1 to 2?", excerpts=True)
    assert ("valve" in answer["passages"][0]["text"], answer["upgrade"]["has_changelog"]) == (True, True)


def test_a_missing_changelog_is_said(kb):
    for label in ("1.0", "2.0"):
        kb.snapshot(write_tree("lib", {"lib.py": f"release = {label}\n"}), label=label)
    assert "No stored changelog" in run("changes", "lib@1.0", "lib@2.0", "--api").stdout
    assert "No stored changelog" in run("ask", "what breaks from lib 1 to 2?").stdout


def test_an_import_of_one_entry_does_not_mention_the_members_of_another(kb):
    manifest = '{"name": "kit", "exports": {".": "./index.js", "./build": "./build.js"}}'
    for label, member in (("1.0", "map() {}"), ("2.0", "")):
        files = {"package.json": manifest, "index.js": "", "build.js": f"export class Result {{ {member} }}"}
        kb.snapshot(write_tree("kit", files), label=label)
    own = {f"{name}.ts": f"import x from '{path}';\nx.map();\n" for name, path in (("a", "kit"), ("b", "kit/build"))}
    kb.snapshot(write_tree("app", own))
    assert rows_of(kb, "kit")["kit/build.Result.map"]["used_at"] == ["b.ts:2  (app@v1)"]
