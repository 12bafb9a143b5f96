"""Event loops, paths, SQLite builds and endpoints that differ from this machine's."""

import asyncio
import errno
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from helpers import Answer, closed_port, column, page, write_tree

from kbstore import KbstoreError, KnowledgeBase, LLMConfig, activity
from kbstore.cli import _run
from kbstore.core.workers import WorkerPool
from kbstore.ingest.snapshot import git
from kbstore.models.endpoints import EndpointEmbedder, ask_for_lines
from kbstore.store import sqlite

# What Jupyter has on Windows: selectors, and no subprocesses.
PLAIN_LOOP = asyncio.selector_events.BaseSelectorEventLoop


def test_an_event_loop_without_subprocesses_reads_and_renders(serve, crawl):
    script = "fetch('/api').then(r => r.text()).then(t => document.body.innerHTML = t)"
    shell = f'<body><div id="root"></div><script>{script}</script></body>'
    site = serve(
        {"/": page("Home", links=["/app"]), "/app": shell, "/api": "<h1>Rendered</h1><p>By a script, late.</p>"}
    )
    with asyncio.Runner(loop_factory=PLAIN_LOOP) as runner:
        with pytest.raises(NotImplementedError):
            runner.run(asyncio.create_subprocess_exec(sys.executable, "-V"))
        runner.run(crawl(site.url()))
    assert column("SELECT title FROM pages") == ["Home", "Rendered"]


def test_a_windows_share_opens():
    """Here the two leading slashes mean the root, so SQLite really opens the file."""
    with KnowledgeBase("a #1 100%? é.db") as kb:
        kb.snapshot(write_tree("tree", {"a.md": "Text"}))
    share = PureWindowsPath(f"/{Path('a #1 100%? é.db').resolve()}")
    assert share.drive.startswith("\\\\")
    with closing(sqlite.connect(share, "ro")) as connection:
        assert connection.execute("SELECT path FROM files").fetchall() == [("a.md",)]
    assert sqlite._uri(PureWindowsPath(r"C:\my files\kb.db")) == "file:///C:/my%20files/kb.db"


def test_windows_expands_nothing_in_an_argument(kb, monkeypatch, capsys):
    kb.snapshot(write_tree(".", {"a.md": "Set $HOME first.", "b.md": "Then list *.md there."}))
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    # A command sets these for the whole process.
    monkeypatch.setattr("kbstore.cli.options.start_log", lambda verbose: None)
    monkeypatch.setattr("kbstore.activity.watcher", activity.watcher)
    for text in ("$HOME", "*.md"):
        monkeypatch.setattr(sys, "argv", ["kbstore", "grep", "-F", text])
        assert (_run(), text in capsys.readouterr().out) == (0, True)


async def test_windows_keeps_ctrl_c_from_the_workers(monkeypatch):
    flags, start = [], asyncio.create_subprocess_exec

    def start_here(*command, creationflags, **options):
        flags.append(creationflags)
        return start(*command, **options)

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(asyncio, "create_subprocess_exec", start_here)
    pool = WorkerPool(1)
    assert (await pool.run(abs, -1), flags) == (1, [0x200])
    await pool.close()


def test_git_takes_long_paths_even_without_the_users_settings(tmp_path):
    assert git._git(tmp_path, "config", "core.longpaths", anonymous=True) == "true"


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///C:/my%20lib", r"C:\my lib"),
        ("file://c:/lib", r"c:\lib"),
        ("file://host/share/lib", r"\\host\share\lib"),
    ],
)
def test_a_file_url_names_a_windows_drive_or_share(url, path, monkeypatch):
    monkeypatch.setattr(git, "sys", SimpleNamespace(platform="win32"))
    assert git.local_path(url) == path


@pytest.mark.parametrize(
    ("kind", "winerror", "cause"),
    [(ConnectionRefusedError, 1225, "connection refused"), (OSError, 1231, "the network cannot be reached")],
)
async def test_a_failed_connection_on_windows_is_no_invalid_argument(crawl, monkeypatch, kind, winerror, cause):
    async def fail(*_, **__):
        error = kind(errno.EINVAL, "The network cannot be reached")
        error.winerror = winerror
        raise error

    monkeypatch.setattr("aiohappyeyeballs.start_connection", fail)
    with pytest.raises(KbstoreError, match=f"{cause} at 127.0.0.1"):
        await crawl(f"http://127.0.0.1:{closed_port()}/")


def test_too_old_a_sqlite_is_refused(kb, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(KbstoreError, match=r"needs 3\.34 or later"):
        kb.snapshot(write_tree("tree", {"a.md": "Text"}))
    assert not Path("kb.db").exists()


@pytest.mark.parametrize(
    "data",
    [
        [{"embedding": [1, 0]}, {"index": 1, "embedding": [0, 1]}],
        [{"index": 1, "embedding": [0, 1]}, {"embedding": [1, 0]}],
        [{"embedding": [1, 0]}, {"embedding": [0, 1]}],
    ],
)
def test_embeddings_may_come_without_an_index(serve, data):
    site = serve({"/embeddings": Answer(json.dumps({"data": data}), type="application/json")})
    embedder = EndpointEmbedder(LLMConfig("mock/model", "key", site.url("")))
    assert embedder.embed(["a", "b"]).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(KbstoreError, match="malformed"):
        embedder.embed(["a", "b", "c"])


def as_json(value, status=200):
    return Answer(json.dumps(value), status, type="application/json")


@pytest.mark.parametrize(("most", "status", "refusals"), [(32, 413, 1), (10, 400, 3), (1, 422, 6)])
def test_an_endpoint_gets_no_more_texts_at_once_than_it_takes(serve, most, status, refusals):
    def embed(request):
        texts = json.loads(request.body)["input"]
        data = [{"embedding": [int(text), 1]} for text in texts]
        return as_json({"data": data}) if len(texts) <= most else as_json({"message": "No."}, status)

    site = serve({"/embeddings": embed})
    embedder = EndpointEmbedder(LLMConfig("mock/model", "key", site.url("")))
    for _ in range(2):
        assert [round(x / y) for x, y in embedder.embed(list(map(str, range(70))))] == list(range(70))
    assert [each.status for each in site.seen].count(status) == refusals
    most = 0
    with pytest.raises(KbstoreError, match=f"HTTP {status}"):
        embedder.embed(["1", "2", "3"])


def chat_reply(content, finish_reason="stop"):
    return as_json({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    "thoughts",
    ["", "<think>\nHm.\n\nSo.\n</think>\n\n", " <Thinking>Hm.</Thinking>", "[THINK]Hm.[/THINK]", "Hm.\n</think>\n"],
)
def test_a_models_thoughts_are_no_wordings(serve, thoughts):
    site = serve({"*": chat_reply(f"{thoughts}strip <think> and </think>\nthe tag </think>")})
    lines = ask_for_lines(LLMConfig("mock/model", "key", site.url("")), "q")
    assert lines == ["strip <think> and </think>", "the tag </think>"]


def test_a_model_that_is_cut_off_in_thought_says_so(serve):
    site = serve({"*": chat_reply("<think>\nHm.\nSo", "length")})
    with pytest.raises(KbstoreError, match="raise max_tokens"):
        ask_for_lines(LLMConfig("mock/model", "key", site.url("")), "q")


def test_a_model_gets_its_limit_under_the_name_it_knows_and_other_refusals_are_named(serve):
    def chat(request):
        sent = json.loads(request.body)
        if refused := sent.keys() & {"max_tokens", "temperature"}:
            return as_json({"error": {"message": f"Unsupported parameter: {min(refused)}"}}, 400)
        return chat_reply(f"at most {sent['max_completion_tokens']}")

    url = serve({"*": chat}).url("")
    assert ask_for_lines(LLMConfig("mock/model", "key", url, max_tokens=50), "q") == ["at most 50"]
    with pytest.raises(KbstoreError, match="rejects this temperature"):
        ask_for_lines(LLMConfig("mock/model", "key", url, temperature=0, max_tokens=50), "q")
