from pathlib import Path

import pytest
from helpers import Answer
from indexes import Index, tarred, wheel

README = "Description-Content-Type: text/x-rst\n\nTool\n====\n\nUsage\n~~~~~\n\nFeed the quokka.\n"
SOURCES = {
    "README.md": "# Tool\n\nFeed the quokka.\n",
    "CHANGES.rst": "1.0\n---\n\nThe first.\n",
    "docs/en/guide.md": "# Guide\n",
    "docs/de/guide.md": "# Anleitung\n",
    "docs/old/notes.md": "# Notes\n",
    "docs/conf.py": "a = 1\n",
    "docs/requirements.txt": "sphinx\n",
    "setup.py": "open('ran', 'w')\n",
    "src/tool.py": "a = 1\n",
}
ARCHIVE = tarred({f"tool-1.0/{path}": text for path, text in SOURCES.items()})


@pytest.fixture
def index(serve, monkeypatch):
    index = Index(serve(), monkeypatch)
    index.add_wheel("tool", "1.0", {"tool.py": "a = 1\n"}, README)
    return index


def stored(kb):
    return {entry["location"] for entry in kb.outline("tool")["entries"]}


def test_a_wheel_gets_the_documents_of_its_source_archive(kb, index):
    index.add_file("tool", "tool-0.9.tar.gz", tarred({"tool-0.9/NEWS": "Old.\n"}))
    index.add_file("tool", "tool-1.0.tar.gz", ARCHIVE)
    assert kb.snapshot("pypi:tool==1.0", exclude="old/")["skipped"] == []
    assert stored(kb) == {"METADATA", "README.md", "CHANGES.rst", "docs/en/guide.md", "tool.py"}
    assert "quokka" not in kb.read("METADATA")["text"]


@pytest.mark.parametrize("reason", ["lists none", "404", "digest", "larger than", "cannot be unpacked"])
def test_a_source_archive_that_fails_is_reported_and_not_asked_for_again(kb, index, monkeypatch, reason):
    if reason != "lists none":
        index.add_file("tool", "tool-1.0.tar.gz", ARCHIVE[:99] if reason == "cannot be unpacked" else ARCHIVE)
    if reason == "404":
        index.site.routes["/files/tool-1.0.tar.gz"] = Answer("", status=404)
    elif reason == "digest":
        index.serve("tool-1.0.tar.gz", tarred({"tool-1.0/NEWS": "Swapped.\n"}))
    elif reason == "larger than":
        monkeypatch.setattr("kbstore.fetch.packages.LARGEST_FOR_MANUAL", 100)
    [skipped] = kb.snapshot("pypi:tool==1.0")["skipped"]
    assert reason in skipped["reason"]
    assert stored(kb) == {"METADATA", "README.rst", "tool.py"}
    assert "quokka" in kb.read("README.rst#usage")["text"]
    asked = len(index.site.seen)
    assert (kb.snapshot("pypi:tool==1.0")["unchanged"], len(index.site.seen)) == (3, asked)


def test_a_forced_refresh_asks_for_the_source_archive_again(kb, index):
    kb.snapshot("pypi:tool==1.0")
    index.add_file("tool", "tool-1.0.tar.gz", ARCHIVE)
    kb.refresh("tool", force=True)
    assert "CHANGES.rst" in stored(kb)


def test_a_private_wheel_does_not_get_the_manual_of_its_namesake(kb, index, monkeypatch):
    index.add_file("tool", "tool-1.0.tar.gz", ARCHIVE)
    Path("wheels").mkdir()
    Path("wheels/tool-1.0-1-py3-none-any.whl").write_bytes(wheel("tool", "1.0", {"ours.py": "a = 2\n"}))
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path("wheels").absolute()))
    kb.snapshot("pypi:tool==1.0")
    assert (stored(kb), index.downloads()) == ({"METADATA", "ours.py"}, [])
