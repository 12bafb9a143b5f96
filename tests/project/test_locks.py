"""A project from `init` to an upgrade."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import KBSTORE, ROOT, column, page, redirect, run, run_json, write_tree
from indexes import Index, zipped
from lists import states, write_list

from kbstore import KbstoreError, KnowledgeBase, UsageError


@pytest.fixture
def index(serve, monkeypatch):
    return Index(serve(), monkeypatch)


def publish(index, *releases, headers=""):
    for release in releases:
        records = {
            "METADATA": f"Metadata-Version: 2.1\nName: tool\nVersion: {release}\nSummary: Tool {release}.\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        records["METADATA"] += headers.format(release)
        files = {f"tool-{release}.dist-info/{path}": text for path, text in records.items()}
        data = zipped(files | {"tool.py": f"quokka = '{release}'\n"})
        index.add_file("tool", f"tool-{release}-py3-none-any.whl", data)


def lock(text):
    Path("requirements.txt").write_text(text)


def labels(name="tool", kind="pypi"):
    """A star marks the default."""
    query = "SELECT label || iif(is_default, '*', '') FROM versions JOIN sources s ON s.id = source_id"
    return sorted(column(f"{query} WHERE name = '{name}' AND kind = '{kind}'"))


def test_from_init_to_an_upgrade(kb, index, monkeypatch):
    publish(index, "1.0", "2.0", "3.0")
    manifest = '[project]\nname = "shop"\ndescription = "Sells."\ndependencies = ["tool"]\n'
    write_tree(".", {"pyproject.toml": manifest, "src/app.py": "import tool\n", "requirements.txt": "tool==2.0\n"})
    said = run("init").stdout
    assert ("/kb.db*" in said, f"mcp --db {Path('kb.db').resolve()}" in said) == (True, True)
    assert (index.site.seen, Path("kb.db").exists()) == ([], False)
    assert "kb.db" not in run("sync", cwd="src").stdout
    described = {each["name"]: each["description"] for each in run_json("status", cwd="src")["sources"]}
    assert (described, Path("src/kb.db").exists()) == ({"shop": "Sells.", "tool": "Tool 2.0."}, False)

    lock("tool==1.0\n")
    assert "kbstore changes tool@2.0 tool@1.0" in run("sync", "--prune").stdout
    assert (labels(), kb.ask("quokka")["code_results"][0]["version"]) == (["1.0*", "2.0"], "1.0")
    index.site.seen.clear()
    assert (kb.sync(prune=True)["removed"], index.site.seen, labels()) == ([], [], ["1.0*", "2.0"])

    lock("tool==3.0\n")
    before = Path("kb.db").read_bytes()
    plan = kb.sync(dry_run=True, prune=True)
    assert (plan["unlisted"], plan["sources"][1]["previous"]) == (["tool@2.0 (pypi)"], "1.0")
    assert (index.site.seen, Path("kb.db").read_bytes() == before) == ([], True)
    assert kb.sync(prune=True)["removed"] == plan["unlisted"]
    assert (labels(), labels("shop", "folder")) == (["1.0", "3.0*"], ["working*"])
    assert "Tool 3.0." in run("status").stdout

    for text in ("tool==9.0\n", "tool==1.0\n"):
        lock(text)
        assert kb.sync(prune=True)["removed"] == []
    assert labels() == ["1.0*", "3.0"]
    lock("tool==3.0\n<<<<<<< ours\n")
    assert "merge conflict" in run("sync", "--prune", status=2).stderr
    assert (labels(), kb.check()["ok"]) == (["1.0*", "3.0"], True)


def test_an_idle_sync_opens_no_file_of_the_project_and_loads_no_crawler(kb, index, monkeypatch):
    publish(index, "1.0")
    write_tree(".", {"app.py": "one = 1\n", ".env": "A=b\n", "requirements.txt": "tool==1.0\n"})
    monkeypatch.setattr("kbstore.project.unchanged.SETTLING_SECONDS", 0)
    kb.init()
    kb.sync()
    program = """if True:
        import sys, kbstore, kbstore.project.unchanged
        kbstore.project.unchanged.SETTLING_SECONDS = 0
        sys.addaudithook(lambda event, details: event == "open" and str(details[0]).endswith("/app.py") and print(1))
        assert kbstore.KnowledgeBase().sync()["ok"]
        print(*{"kbstore.crawl.runner", "aiohttp", "numpy"} & sys.modules.keys(), end="")
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == ""
    assert kb.sync()["sources"][0]["skipped"] == [{"path": ".env", "reason": "secret"}]
    written = os.stat("app.py")
    Path("app.py").write_text("two = 2\n")
    os.utime("app.py", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert (kb.sync()["sources"][0]["changes"]["changed"], kb.read("app.py")["text"]) == (1, "two = 2\n")


def test_another_index_is_used_only_if_it_is_the_users_own(kb, index, serve, monkeypatch):
    publish(index, "1.0")
    other = serve()
    write_list({"lock": "requirements.txt"})
    lock(f"-i {other.url('/simple')}\ntool==1.0\n")
    assert f"Not fetched, since it may come from {other.url('/simple')}" in run("sync").stdout
    lock(f"-i {index.site.url('/simple')}\ntool==1.0\n")
    with monkeypatch.context() as settings:
        settings.setenv("PIP_EXTRA_INDEX_URL", other.url("/simple"))
        assert states(kb.sync()) == ["skipped"]
    assert (index.site.seen, other.seen) == ([], [])
    assert states(kb.sync()) == ["added"]


def test_a_further_index_skips_every_package_and_the_advice_works(kb, index, serve):
    publish(index, "1.0")
    other = serve()
    write_list({"lock": "requirements.txt"})
    lock(f"--extra-index-url {other.url('/simple')}\n./libs/near\ntool==1.0\n")
    assert ('`snapshot = "pypi:tool==1.0"`' in run("sync").stdout, index.site.seen) == (True, [])
    write_list({"lock": "requirements.txt"}, {"name": "tool", "snapshot": "pypi:tool==1.0"})
    assert (states(kb.sync()), other.seen) == (["skipped", "added"], [])


def test_init_says_that_a_setup_script_is_not_read(kb):
    write_tree(".", {"setup.py": "open('ran', 'w')\n", "api/setup.py": "", "api/requirements.txt": "a==1\n"})
    assert ([note.split()[0] for note in kb.init()["notes"]], Path("ran").exists()) == (["setup.py"], False)


def test_namesakes_in_two_registries_keep_their_names(kb, index):
    publish(index, "1.0")
    index.add_npm("tool", "5.0.0", {"index.js": "exports.a = 1\n"})
    locked = {"version": "5.0.0", "resolved": index.site.url("/files/tool-5.0.0.tgz")}
    packages = {"": {"dependencies": {"tool": "^5"}}, "node_modules/tool": locked}
    write_tree("web", {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})})
    lock("tool==1.0\n")
    write_list({"lock": "requirements.txt"}, {"lock": "web/package-lock.json"})
    assert [each["source"] for each in kb.sync(source="web/package-lock.json")["sources"]] == ["tool-npm"]
    write_list({"lock": "web/package-lock.json"}, {"lock": "requirements.txt"})
    assert (kb.sync()["unlisted"], labels(), labels("tool-npm", "npm")) == ([], ["1.0*"], ["5.0.0*"])


def test_a_listed_source_stands_in_for_a_path_dependency(kb):
    write_tree("libs/near", {"near.py": "a = 1\n"})
    lock("./libs/near\n")
    write_list({"lock": "requirements.txt"}, {"name": "near", "snapshot": "libs/near"})
    assert states(kb.sync()) == ["added"]


def test_a_manual_at_a_private_address_is_never_requested(kb, index, serve):
    site = serve({"/docs/": page("Manual", "Private.")})
    publish(index, "1.0", headers=f"Project-URL: Documentation, {site.url('/docs/')}\n")
    lock("tool==1.0\n")
    write_list({"lock": "requirements.txt", "docs": True})
    report = kb.sync()
    assert (states(report), labels()) == (["added", "failed"], ["1.0*"])
    assert "private or loopback" in report["sources"][1]["problems"][0]
    with pytest.raises(KbstoreError, match="private or loopback"):
        kb.resume(1)
    assert (states(kb.sync()), site.seen) == (["refreshed", "failed"], [])


@pytest.mark.parametrize("way", ["/docs/", "/docs/next", "/robots.txt", "/sitemap.xml"])
def test_a_public_manual_cannot_lead_to_a_private_address(kb, index, serve, monkeypatch, way):
    private = serve({"/docs/": page("Private", "Secret.")})
    links = f'<a href="next">Next</a> <a href="{private.url("/docs/")}">Inside</a>'
    site = serve({"/docs/": page("Manual", links), way: redirect(private.url("/docs/"))})
    monkeypatch.setattr("kbstore.fetch.addresses.is_public_address", lambda address, port: port == site.port)
    publish(index, "1.0", headers=f"Project-URL: Documentation, {site.url('/docs/')}\n")
    lock("tool==1.0\n")
    write_list({"lock": "requirements.txt", "docs": True})
    kb.sync()
    assert (way in [each.path for each in site.seen], private.seen, labels()) == (True, [], ["1.0*"])


@pytest.mark.parametrize(("folder", "expected"), [("{}", ["1.0", "2.0*"]), ("stable", ["latest*"])])
def test_a_manual_is_read_once_for_each_release(kb, index, serve, monkeypatch, folder, expected):
    site = serve({f"/en/{each}/": page("Manual", f"About {each}.") for each in ("1.0", "2.0", "stable")})
    monkeypatch.setattr("kbstore.fetch.addresses.is_public_address", lambda address, port: port == site.port)
    publish(index, "1.0", "2.0", headers=f"Project-URL: Documentation, {site.url('/en/')}{folder}/\n")
    write_list({"lock": "requirements.txt", "docs": True})
    for release in ("1.0", "2.0"):
        lock(f"tool=={release}\n")
        assert (kb.sync(prune=True)["ok"], bool(site.seen)) == (True, True)
        site.seen.clear()
        assert (states(kb.sync(prune=True)), site.seen) == (["refreshed"] * 2, [])
    assert labels(kind="web") == expected
    kb.write_list("again.toml")
    assert kb.sync("again.toml", dry_run=True)["ok"]


def test_source_limits_a_sync_and_its_pruning(kb):
    tables = [{"name": name, "version": "1", "snapshot": str(write_tree(name, {"a.md": name}))} for name in ("a", "b")]
    write_list(*tables)
    assert run("sync", "--dry-run").stdout.startswith("a@1 (a): would be added.")
    assert not list(Path().glob("kb.db*"))
    assert run("sync", "--quiet").stdout == ""
    write_list(tables[0] | {"version": "2"}, {"name": "gone", "snapshot": "nowhere"})
    assert run("sync", "--source", "a", "--prune").stdout.endswith("not listed: a@1 (folder)\n")
    assert run("sync", "--quiet", status=1).stdout.startswith("gone (nowhere): FAILED.")
    with pytest.raises(UsageError, match="did you mean gone"):
        kb.sync(source="gon")


def test_a_description_follows_the_list_and_travels(kb, serve):
    tree = {"name": "lib", "snapshot": str(write_tree("lib", {"a.md": "Text."}))}
    site = {"name": "docs", "crawl": serve({"/": page("Home", "Text.")}).url()}

    def descriptions(kb):
        return {each["name"]: each["description"] for each in kb.status()["sources"]}

    write_list(tree | {"description": "Our code"}, site | {"description": "Our manual"})
    kb.sync()
    kb.write_list("copy.toml")
    for name in ("copy.db", "copy.jsonl", "copy.toml"):
        with KnowledgeBase(f"from-{name}.db") as other:
            other.sync(name) if name.endswith("toml") else other.import_file(kb.export(name)["path"])
            assert descriptions(other) == {"lib": "Our code", "docs": "Our manual"}
    write_list(tree, site | {"description": "The manual"})
    kb.sync()
    assert descriptions(kb) == {"lib": None, "docs": "The manual"}


def test_init_finds_each_part_of_a_project_and_overwrites_nothing(kb):
    manifest = json.dumps({"dependencies": {"web": "^2"}})
    files = dict.fromkeys(("web/package.json", "web/inner/package.json", "examples/package.json"), manifest)
    files |= {"ignored/package.json": manifest, "node_modules/package.json": manifest, ".gitignore": "ignored/\n"}
    files |= {"api/requirements.txt": "a>=1", "api/requirements/dev.txt": "b==1", "api/notes.txt": "Some words."}
    write_tree(".", files | {"api/Pipfile.lock": "{}", "old/uv.lock": "<"})
    report = run_json("init")
    assert [each["path"] for each in report["locks"]] == [
        *("api/requirements.txt", "api/requirements/dev.txt", "web/package.json")
    ]
    assert [note.split()[0] for note in report["notes"]] == ["api/Pipfile.lock", "old/uv.lock", "web/package.json"]
    assert len(kb.sync(dry_run=True)["sources"]) == 4
    Path("kbstore.toml").write_text("# Mine.")
    assert "overwrites nothing" in run("init", status=1).stderr
    assert (Path("kbstore.toml").read_text(), Path(".gitignore").read_text()) == ("# Mine.", "ignored/\n")


def test_a_subfolder_with_its_own_file_is_not_synced_from_the_list_above(kb, monkeypatch):
    write_list({"name": "lib", "snapshot": str(write_tree("lib", {"a.md": "Text."}))})
    with KnowledgeBase("lib/kb.db") as own:
        own.add_text("Mine.", "mine.md")
    assert "there is no file kbstore.toml" in run("sync", "--prune", cwd="lib", status=1).stderr


def test_the_recipe_for_ci_or_cron(index):
    recipe = (ROOT / "docs/libraries.md").read_text().split("```sh\n")[1].split("```")[0]
    publish(index, "1.0")
    write_tree("project", {"requirements.txt": "tool==1.0\n"})
    run("init", cwd="project")
    Path("shared").mkdir()
    script = f'kbstore() {{ {shlex.join(KBSTORE)} "$@"; }}\n{recipe}'
    variables = os.environ | {name.upper(): str(Path(name).absolute()) for name in ("project", "shared")}
    for requirement, succeeds in (("tool==1.0", True), ("tool==9.0", False)):
        Path("project/requirements.txt").write_text(requirement)
        done = subprocess.run(["sh", "-c", script], env=variables, capture_output=True, text=True)
        assert (not done.returncode, not done.stdout + done.stderr) == (succeeds, succeeds)
        with KnowledgeBase("shared/team.db") as team:
            assert team.read("requirements.txt")["text"].strip() == "tool==1.0"
