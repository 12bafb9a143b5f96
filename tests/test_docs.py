"""The manual's examples run, and the package installs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli_reference import reference
from helpers import ROOT, column, demo_routes, kill, run, start, tree_site, wait_until, write_tree

from kbstore.core.advice import Adviser
from kbstore.project.source_list import read_list

DOCS = ROOT / "docs"
EXAMPLE_SITE = "https://docs.example.com/"


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / name).read_text())


@pytest.fixture
def site(serve):
    routes = demo_routes()
    return serve(routes | {"/": routes["/index.html"]})


def test_the_cli_reference_is_current():
    assert (DOCS / "cli.md").read_text() == reference(), "run scripts/cli-reference"


def test_links_lead_somewhere():
    for file in (*ROOT.glob("*.md"), *DOCS.glob("*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", file.read_text()):
            assert (file.parent / path).exists(), (file, path)
            headings = re.findall(r"(?m)^#+ (.*)", (file.parent / path).read_text()) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (file, anchor)


def test_the_shell_examples(site):
    write_tree("src", {"jobs.py": "def send_invoice():\n    pass\n"})
    lines = [
        line for name in ("crawling.md", "asking.md", "sharing.md") for line in "".join(blocks(name, "sh")).splitlines()
    ]
    assert len(lines) > 12
    for line in lines:
        assert run(
            *shlex.split(line.replace(EXAMPLE_SITE, site.url()).replace("docs.example.com", site.name))[1:]
        ).stdout


def test_the_python_examples(site):
    first, retriever, second = (block.replace(EXAMPLE_SITE, site.url()) for block in blocks("python.md", "python"))
    assert subprocess.check_output([sys.executable, "-c", first], text=True).startswith("True")
    assert "[policies/retries.md, version latest]" in subprocess.check_output(
        [sys.executable, "-c", retriever], text=True
    )
    subprocess.run([sys.executable, "-c", second], check=True)


def test_the_example_list_is_valid():
    Path("kbstore.toml").write_text(blocks("libraries.md", "toml")[0])
    assert [entry.name for entry in read_list(Path("kbstore.toml"), Adviser(Path("kb.db")))] == [
        "flask",
        "flask",
        "wiki",
        "ours",
    ]


async def test_the_ten_queries_run_in_the_plain_shell_during_a_crawl(site, serve, digest, kb):
    await digest(site.url(), "retry backoff jitter", top_k_links=1)
    site.routes |= {"/retries.html": site.routes["/retries.html"] + "Changed.", "/": None}
    kb.refresh()
    busy = serve(tree_site(500))
    crawl = start("crawl", busy.url(), "--delay", 0.1)
    try:
        wait_until(lambda: len(busy.seen) > 3)
        queries = blocks("sharing.md", "sql")[0].split("\n\n")
        assert len(queries) == 10
        for query in queries:
            done = subprocess.run(["sqlite3", "kb.db"], input=query, capture_output=True, text=True)
            assert (done.stderr, bool(done.stdout)) == ("", True), query
        assert crawl.poll() is None
    finally:
        kill(crawl)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_works_when_installed_outside_the_checkout(site, origin):
    for name in ("kbstore", "migrations"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    pip, only_this = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-build-isolation"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", *only_this, "./source"], check=True)
        package = next(Path().glob("*.whl"))
    else:
        for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm all"):
            subprocess.run(["git", "-C", "source", *command.split()], check=True)
        package = f"git+{Path('source').resolve().as_uri()}"
    subprocess.run([*pip, "install", *only_this, "--target", "installed", package], check=True)
    shutil.rmtree("source")
    environment = os.environ | {"PYTHONPATH": str(Path("installed").resolve())}
    where = "from kbstore.store.migrate import MIGRATIONS; print(MIGRATIONS)"
    assert "installed" in subprocess.check_output([sys.executable, "-c", where], env=environment, text=True)
    assert "Sufficient" in run("digest", site.url(), "retry backoff jitter", env=environment).stdout
    assert site.url("/retries.html") in column("SELECT url FROM pages")
    assert Path("installed/kbstore/server/templates/frame.html").exists()
