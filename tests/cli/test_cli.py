"""Messages, exit statuses and output formats."""

import csv
import io
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from helpers import KBSTORE, Answer, closed_port, demo_routes, page, run, run_json, write_tree


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["digest", "ht!tp://[x", "q"], "not a valid web address"),
        (["crawl", "ftp://me:hunter22@host/"], "'ftp://host/' is not"),
        (["digest", "http://127.0.0.1:1/", "  ?"], "question is empty"),
        (["digest", "http://127.0.0.1:1/", "q", "--coverage-weight", "0.9"], "must sum to 1, not 1.5"),
        (["crawl", "http://127.0.0.1:1/", "--header", "no colon"], "Name: value"),
        (["crawl", "http://127.0.0.1:1/", "--header", "A: b\r\nC: d"], "on one line"),
        (["crawl", "http://127.0.0.1:1/", "--selector", "p >> ["], "not a valid CSS selector"),
        (["crawl", "http://127.0.0.1:1/", "--storage-state", "none.json"], "cannot be read"),
        (["crawl", "http://127.0.0.1:1/", "--concurrency", "0"], "concurrency must be"),
        (["serve", "--host", "0.0.0.0"], "KBSTORE_API_TOKEN"),
    ],
)
def test_bad_usage_is_one_line_and_makes_no_file(arguments, message):
    errors = run(*arguments, status=2).stderr
    assert message in errors
    assert errors.count("\n") == 1
    assert list(Path().iterdir()) == []


def test_an_unreachable_start_page(serve):
    url = f"http://127.0.0.1:{closed_port()}/"
    errors = run("digest", url, "q", status=1).stderr
    assert errors == f"Error: cannot read {url}: connection refused at {url[7:-1]}\n"
    assert run_json("crawl", serve().url(), status=1)["stop_reason"] == "unreachable"
    assert "not HTML" in run("crawl", serve({"/": Answer("x", type="image/png")}).url(), status=1).stderr


def test_digest_ask_and_status_as_json(serve, monkeypatch):
    monkeypatch.setenv("KBSTORE_DB", "named.db")
    site = serve(demo_routes())
    report = run_json("digest", site.url("/index.html"), "revive a job from the moult pile")
    assert {"crawl_id", "status", "stop_reason", "pages_crawled", "pages_failed", "rounds", "confidence"} < set(report)
    assert (report["is_sufficient"], report["passages"][0]["location"]) == (True, site.url("/retries.html#moulting"))
    assert {"text", "score", "source", "location", "title"} < set(run_json("ask", "moult")["doc_results"][0])
    assert run_json("status")["sources"][0]["name"] == site.name
    assert "Top terms" in run("status", "--detailed").stdout
    assert run("ask", "zebra").stdout == "not_found. No passage holds: zebra.\n"
    assert [each.name for each in Path().iterdir()] == ["named.db"]


def in_terminal(*arguments, on_output=bool):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*KBSTORE, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
                on_output(shown)
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_progress_and_highlights_but_no_crawled_escapes(serve):
    hostile = page("[red]Title\x1b]0;owned\x07", "The quokka \x1b[2J\x9b hops.")
    progress, was_shown = "1 page, 1 in the frontier, confidence", threading.Event()
    site = serve({"/": page("Home", links=["/slow"]), "/slow": lambda _: was_shown.wait(25) and hostile})
    shown = in_terminal(
        "digest", site.url(), "quokka", on_output=lambda out: progress.encode() in out and was_shown.set()
    )
    assert progress in shown
    assert "\x1b[1;33mquokka" in shown
    assert "frontierScope" not in re.sub(r"\x1b\[[\d;]*m", "", shown)
    for output in (
        shown,
        in_terminal("sql", "SELECT * FROM pages"),
        in_terminal("read", site.url("/slow")),
        in_terminal("ask", "quokka", "--json"),
    ):
        assert "hops" in output
        assert not any(escape in output for escape in ("\x1b]0;", "\x1b[2J", "\x9b"))


def test_a_terminal_gets_rendered_text_and_the_verdict_last_while_a_pipe_gets_it_plain():
    words = [f"unbroken_{n}" for n in range(30)]
    table = f"|{'|'.join(words[:12])}|\n|{'-|' * 12}\n|{'|'.join(words[12:24])}|"
    code = "```python\nif quokka:\n    hop()\n```"
    text = f"# Quokka\n\nA **quokka** has <name>, __init__ and &#x202e;. {' '.join(words)}\n\n{code}\n\n{table}"
    run("snapshot", write_tree("lib", {"a.md": text}))
    answer, document = (
        re.sub(r"\x1b\[[\d;]*m", "", in_terminal(*each))
        for each in (["ask", "quokka", "--max-chars", "9000"], ["read", "a.md"])
    )
    for shown in (answer, document):
        assert "A quokka has <name>, __init__ and \ufffd." in shown
        assert "│     hop()" in shown
        assert max(map(len, shown.splitlines())) <= 100
        assert sorted(re.findall(r"\bunb\w*", shown)) == sorted(words + words[:24])
    assert answer.splitlines()[-1].startswith(answer.splitlines()[0])
    assert run("read", "a.md").stdout.endswith(f"{text}\n")
    assert "\nA **quokka** has" in run("ask", "quokka").stdout


@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_a_terminal_shows_code_as_code_from_inside_its_block(fence):
    run("snapshot", write_tree("lib", {"a.md": f"# Hop\n\n{fence}python\nx = 1\n# **far**\n{fence}\n\nIt **hops**.\n"}))
    shown = re.sub(r"\x1b\[[\d;]*m", "", in_terminal("read", "a.md", "--start-line", "5"))
    assert "│ # **far**" in shown
    assert "\nIt hops." in shown


def test_a_terminal_is_told_what_a_command_waits_for(kb):
    kb.add_text("Quokkas hop.", "a.md")
    with ExitStack() as writing:
        writing.enter_context(kb.database.lock("write"))
        shown = in_terminal("reindex", on_output=lambda shown: b"Waiting for another" in shown and writing.close())
    assert "Indexed 1 passage of 1 document." in shown.rpartition("Waiting for another")[2]


def test_sql_formats():
    run("snapshot", write_tree("lib", {"a.md": '=cmd(),\n"two"'}))
    statement = "SELECT text, -1 AS n, x'ff' AS n FROM chunks"
    assert run_json("sql", statement) == [{"text": '=cmd(),\n"two"', "n": -1, "n:1": "ff"}]
    assert list(csv.reader(io.StringIO(run("sql", statement, "--csv").stdout)))[1] == ['\'=cmd(),\n"two"', "-1", "ff"]
    assert run("sql", statement).stdout.splitlines()[1].split() == ['=cmd(),\\n"two"', "-1", "ff"]
    assert run_json("sql", "SELECT 1 WHERE 0") == []
    assert "no such table: nope" in run("sql", "SELECT * FROM nope", status=2).stderr


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("fastapi", ["serve"], "serve"),
        ("onnxruntime", ["ask", "x", "--semantic"], "semantic"),
        ("distributed", ["crawl", "http://127.0.0.1:1/", "--cluster", "127.0.0.1:1"], "cluster"),
    ],
)
def test_a_missing_extra_says_what_to_install(kb, module, arguments, extra):
    kb.snapshot(write_tree("lib", {"a.md": "x"}))
    script = f"import sys; sys.modules['{module}'] = None; from kbstore.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"pip install '.[{extra}]'" in done.stderr
