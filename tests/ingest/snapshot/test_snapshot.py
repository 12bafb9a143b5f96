import os
import subprocess
from pathlib import Path

import pytest
from helpers import column, pdf, run, texts, write_tree

from kbstore import KbstoreError, KnowledgeBase

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXk" * 4


def stored(path="kb.db"):
    pairs = column(
        "SELECT path || char(0) || content FROM files JOIN document_texts t ON t.id = document_id "
        "JOIN snapshots s ON s.id = snapshot_id WHERE is_newest",
        path=path,
    )
    return dict(pair.split("\0") for pair in pairs)


def test_what_must_not_be_shared_is_skipped_and_named(kb):
    skipped = {
        ".env.local": "secret",
        "notes/deploy.txt": "secret",
        "id_rsa": "secret",
        "a.log": "ignored by .gitignore",
        "sub/local.py": "ignored by .gitignore",
        "data.bin": "binary",
        "big.py": "larger than 2 MB",
        "latin.txt": "line 2 is not UTF-8, though other parts of the file are: save it as UTF-8",
    }
    kept = {".gitignore": "\ufeff*.log\r\nbuild/\r\n", "sub/.gitignore": "local.py\n!keep.log", "sub/keep.log": "x"}
    kept |= {"broken.py": "def quokka(:\n", "empty.py": "", "pem.py": "HEADER = '-----BEGIN PRIVATE KEY-----'\n"}
    contents = {
        "notes/deploy.txt": KEY,
        "data.bin": b"\0\1",
        "big.py": "x" * 2**21 + "x",
        "latin.txt": b"\xc3\xa9\n\xe9",
    }
    folders = {"node_modules/m/i.js": "x", "build/out.js": "x", "env/pyvenv.cfg": "x"}
    root = write_tree("lib", dict.fromkeys(skipped, "x") | contents | kept | folders)
    (root / "outside").symlink_to(write_tree("elsewhere", {"private.md": "x"}).resolve())
    os.mkfifo(root / "pipe")
    reasons = {each["path"]: each["reason"] for each in kb.snapshot(root)["skipped"]}
    assert reasons == skipped | {
        "node_modules/": "dependency folder",
        "env/": "dependency folder",
        "build/": "ignored by .gitignore",
        "outside": "symbolic link",
        "pipe": "not a regular file",
    }
    assert stored().keys() == kept.keys()
    assert kb.ask("quokka")["code_results"][0]["location"] == "broken.py"


def test_a_subfolder_obeys_its_repositorys_gitignore(kb):
    write_tree("repo", {".git/HEAD": "", ".gitignore": "/src/local.py", "src/local.py": "x", "src/a.py": "y"})
    kb.snapshot("repo/src")
    assert list(stored()) == ["a.py"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.py", "a.md", "a.go"])
def test_files_as_people_save_them(kb, name, encoding):
    text = "# Café\n\ndef f():\n    return 1\n"
    kb.snapshot(write_tree("lib", {name: text.replace("\n", "\r\n").encode(encoding)}))
    assert stored() == {name: text}


def test_python_may_declare_its_encoding(kb):
    kb.snapshot(write_tree("lib", {"a.py": "# coding: latin-1\nx = 'café'\n".encode("latin-1")}))
    assert "café" in stored()["a.py"]


def test_versions(kb):
    root = write_tree("lib", {"a.py": "oldname = 1", "b.py": "same = 1", "c.py": "dropped = 1"})
    kb.snapshot(root, label="1.0")
    assert kb.snapshot(root)["label"] == "1.0"
    (root / "c.py").unlink()
    report = kb.snapshot(write_tree(root, {"a.py": "newname = 1", "d.py": "added = 1"}), label="2.0")
    assert [report[key] for key in ("added", "changed", "removed", "unchanged")] == [1, 1, 1, 1]
    assert len(column("SELECT id FROM documents")) == 5
    assert [bool(texts(kb.ask(word))) for word in ("oldname", "newname", "dropped")] == [False, True, False]
    assert kb.ask("oldname", source="lib@1.0")["code_results"][0]["source"] == "lib@1.0"
    assert not texts(kb.ask("newname", source="lib@1.0"))
    with pytest.raises(KbstoreError, match=r"1\.0, 2\.0"):
        kb.ask("x", source="lib@3")
    assert kb.check()["ok"]


def test_two_folders_of_one_name_are_two_sources(kb):
    names = [kb.snapshot(write_tree(f"{each}/docs", {"a.md": each}))["source"] for each in ("one", "two", "one")]
    assert names == ["docs", "docs-2", "docs"]


def test_a_git_url_at_a_ref(kb):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", "-C", "repo", *identity, *arguments], text=True).strip()

    url = write_tree("repo", {"a.py": "first = 1"}).resolve().as_uri()
    git("init", "-q")
    commits = []
    for tag in ("one", "two"):
        write_tree("repo", {"a.py": f"{tag} = 1"})
        git("add", ".")
        git("commit", "-qm", tag)
        git("tag", tag)
        commits.append(git("rev-parse", "HEAD"))
    for ref, commit in (("one", commits[0]), (None, commits[1]), (commits[0][:8], commits[0])):
        assert kb.snapshot(url, ref=ref)["commit_hash"] == commit
    assert stored() == {"a.py": "one = 1"}
    assert "no branch, tag or commit 'nope'" in run("snapshot", url, "--ref", "nope", status=1).stderr
    run("snapshot", url, "--ref=--upload-pack=x", status=2)


def test_a_packed_export_reads_back_as_the_same_files(kb):
    files = {"a.py": "# coding: latin-1\nx = 'é'".encode("latin-1"), "empty.py": "", "p.pdf": pdf("Printed")}
    files |= {"doc/r.md": "# T\n\n```\n## File: x\n```\n\n", "page.html": "<h1>Page</h1><p>a &lt;b&gt;</p>"}
    kb.snapshot(write_tree("lib", files))
    kb.export("context.md")
    with KnowledgeBase("again.db") as again:
        assert again.snapshot("context.md")["files"] == 5
    assert stored("again.db") == stored()


def test_a_single_file_and_bad_targets(kb):
    Path("notes.md").write_text("# Notes\n\nquokka")
    assert "notes.md@v1: 1 file" in run("snapshot", "notes.md").stdout
    assert "no file or folder" in run("snapshot", "missing", status=1).stderr
    assert "no file that can be stored" in run("snapshot", write_tree("keys", {".env": "A=1"}), status=1).stderr
    assert column("SELECT name FROM sources") == ["notes.md"]


@pytest.mark.parametrize("joint", ['\\n"\n    b"', "\n// ", "\\\\n", "&#10;", "\n> "])
def test_a_private_key_inside_other_text_is_found(kb, joint):
    skipped = kb.snapshot(write_tree("lib", {"a.txt": KEY.replace("\n", joint), "b.txt": "fine"}))["skipped"]
    assert skipped == [{"path": "a.txt", "reason": "secret"}]


def test_a_guide_with_a_file_heading_is_a_document(kb):
    Path("guide.md").write_text("# Guide\n\n## File: app.py\n\n```py\nx = 1\n```\n\nThen deploy it.\n")
    kb.snapshot("guide.md")
    assert list(stored()) == ["guide.md"]
