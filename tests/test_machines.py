"""Event loops, paths, SQLite builds and endpoints that differ from this machine's."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from helpers import Answer, column, page, write_tree

from kbstore import KbstoreError, KnowledgeBase, LLMConfig
from kbstore.models.endpoints import EndpointEmbedder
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
