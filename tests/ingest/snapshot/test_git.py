import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from kbstore.errors import ContentError
from kbstore.ingest.snapshot.git import checkout, is_bare_repository
from kbstore.ingest.snapshot.trees import Entry, Skipped, folder_entries


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_")) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    write("home", {".config/git/ignore": "*.private\n"})


def write(root, files):
    for name, text in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(text)
    return Path(root).resolve()


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", "-C", folder, *settings, *arguments], text=True).strip()


def repository(name, tracked, untracked=None, options=()):
    root = write(name, tracked)
    git(root, "init", "-q", "--initial-branch=main", *options)
    git(root, "add", "--force", ".")
    git(root, "commit", "-qm", "first")
    return write(root, untracked or {})


def kept(root):
    return {entry.path for entry in folder_entries(root) if isinstance(entry, Entry)}


def skipped(root):
    return dict(entry for entry in folder_entries(root) if isinstance(entry, Skipped))


def test_the_global_ignore_file_counts_and_tracked_files_stay():
    tracked = {".gitignore": "*.log\nbuild/\n", "kept.log": "x", "build/kept.md": "x"}
    untracked = {"notes.private": "x", "new/a.log": "x", "new/é [1].md": "x", "build/out.md": "x"}
    root = repository("lib", tracked, untracked)
    assert kept(root) == {*tracked, "new/é [1].md"}
    assert skipped(root) == dict.fromkeys(["notes.private", "new/a.log", "build/out.md"], "ignored by git")


def test_a_checkout_keeps_every_tracked_file():
    root = repository("lib", {".gitignore": "*.log", "a.log": "x", "b.private": "x"})
    with checkout(root.as_uri(), None) as (folder, _):
        assert kept(folder) == {".gitignore", "a.log", "b.private"}


def test_a_subfolder_obeys_the_rules_above_it():
    untracked = {"src/local.py": "x", "src/b.private": "x", "new/deep/a.md": "x", "new/deep/b.private": "x"}
    root = repository("lib", {".gitignore": "/src/local.py", "src/a.py": "x"}, untracked | {"only/a.private": "x"})
    assert [kept(root / each) for each in ("src", "new/deep", "only")] == [{"a.py"}, {"a.md"}, set()]


@pytest.mark.parametrize("pattern", ["out/", "*", "/out"])
@pytest.mark.parametrize("folder", ["out", "out/html"])
def test_an_ignored_folder_is_read_when_asked_for(pattern, folder):
    root = repository("lib", {".gitignore": pattern})
    inner = write(root / folder, {"a.md": "x", ".gitignore": "b.md", "b.md": "x", "c.private": "x"})
    assert kept(inner) == {"a.md", ".gitignore"}


def test_a_nested_repository_answers_for_itself():
    root = repository("lib", {".gitignore": "*.log\nhidden/"})
    repository("lib/inner", {".gitignore": "*.tmp"}, {"a.log": "x", "b.tmp": "x", "c.private": "x"})
    repository("lib/hidden", {"a.md": "x"})
    assert kept(root) == {".gitignore", "inner/.gitignore", "inner/a.log"}


def test_repositories_in_a_plain_folder():
    root = write("all", {".gitignore": "*.log", "a.log": "x", "a.private": "x"})
    git(root, "clone", "-q", "--bare", repository("all/one", {"b.log": "x"}, {"b.private": "x"}), "two.git")
    assert kept(root) == {".gitignore", "a.private", "one/b.log"}
    assert skipped(root)["two.git/"] == "bare git repository"


def test_a_linked_worktree():
    root = repository("lib", {".gitignore": "*.log", "a.log": "x"}, {".git/info/exclude": "mine.md"})
    git(root, "worktree", "add", "-q", "../other")
    assert kept(write("other", {"mine.md": "x", "b.log": "x"})) == {".gitignore", "a.log"}


def test_a_submodule_is_read_or_reported():
    root = repository("lib", {"a.md": "x"})
    git(root, "submodule", "add", "-q", repository("part", {"b.md": "x"}).as_uri(), "parts/one")
    git(root, "commit", "-qm", "second")
    assert kept(write(root, {"parts/one/c.private": "x"})) == {".gitmodules", "a.md", "parts/one/b.md"}
    with checkout(root.as_uri(), None) as (folder, _):
        assert skipped(folder) == {"parts/one/": "submodule that is not checked out"}


@pytest.mark.parametrize("trouble", ["no git", "damaged index"])
def test_the_ignore_files_still_count_when_git_cannot_say(monkeypatch, trouble):
    untracked = {"src/a.log": "x", "src/b.private": "x", "src/mine.md": "x", ".git/info/exclude": "mine.md"}
    root = repository("lib", {".gitignore": "*.log", "src/a.md": "x"}, untracked)
    if trouble == "no git":
        monkeypatch.setenv("PATH", "")
    else:
        write(root, {".git/index": "damaged"})
    assert (kept(root), kept(root / "src")) == ({".gitignore", "src/a.md"}, {"a.md"})


def test_a_repositorys_configuration_runs_no_command(tmp_path):
    root = repository("lib", {".gitattributes": "* filter=x", "src/a.md": "x"}, {"src/a.md": "y", "src/b.private": "x"})
    for setting in ("core.fsmonitor", "core.pager", "filter.x.clean", "pager.ls-files"):
        git(root, "config", setting, f"touch {tmp_path}/ran;")
    git(root, "config", "core.worktree", str(tmp_path / "home"))
    assert skipped(root) == {"src/b.private": "ignored by git"}
    assert kept(root / "src") == {"a.md"}
    assert not (tmp_path / "ran").exists()


def test_a_partial_clone_fetches_nothing(tmp_path):
    root = repository("lib", {".gitignore": "*.log", "a.md": "x"}, {"src/b.md": "x"})
    blob = git(root, "rev-parse", "HEAD:.gitignore")
    git(root, "update-index", "--skip-worktree", ".gitignore")
    (root / ".gitignore").unlink()
    (root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    for setting, value in {"url": str(root), "promisor": "true", "uploadpack": f"touch {tmp_path}/ran;"}.items():
        git(root, "config", f"remote.origin.{setting}", value)
    assert (kept(root), kept(root / "src")) == ({"a.md", "src/b.md"}, {"b.md"})
    assert not (tmp_path / "ran").exists()


def test_a_hooks_variables_do_not_redirect_git(monkeypatch):
    root, other = repository("lib", {".gitignore": "*.log", "a.log": "x"}), repository("other", {"b.md": "x"})
    index = (other / ".git/index").read_bytes()
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    with checkout(root.as_uri(), None) as (folder, _):
        assert kept(root) == kept(folder) == {".gitignore", "a.log"}
    assert (other / ".git/index").read_bytes() == index


PATHS = st.sampled_from([folder + name for folder in ("", "a/", "a/b/", "c/", "c/b/") for name in ("x.md", "y.log")])
PATTERNS = st.sampled_from(["*.log", "b/", "/a", "a/*", "!x.md", "!b/", "*", "!*/", "c/**/x.md", "!*.log"])


@settings(max_examples=60)
@given(st.sets(PATHS), st.sets(PATHS, min_size=1), st.lists(PATTERNS, max_size=4))
def test_what_is_kept_is_what_git_would_add(tracked, untracked, patterns):
    files = dict.fromkeys(tracked, "x") | {".gitignore": "\n".join(patterns)}
    root = repository(mkdtemp(dir="."), files, dict.fromkeys(untracked, "x"))
    expected = git(root, "ls-files", "--cached", "--others", "--exclude-standard").split()
    assert kept(root) == set(expected)
    if inner := {path.removeprefix("a/") for path in expected if path.startswith("a/")}:
        assert kept(root / "a") == inner


def test_a_bare_repository_gives_its_files(kb):
    root = repository("work", {"a.md": "# Quokka"})
    git(".", "clone", "-q", "--bare", root, "lib.git")
    report = kb.snapshot("lib.git")
    assert (report["source"], report["files"], report["commit_hash"]) == ("lib", 1, git(root, "rev-parse", "HEAD"))
    lookalike = write("notes", {"HEAD": "Heads", "objects/a.md": "x", "refs/b.md": "x"})
    assert not any(map(is_bare_repository, (root, lookalike, root / "a.md", Path("missing"))))


def test_a_bare_repository_whose_default_branch_was_never_pushed():
    root, bare = repository("work", {"a.md": "x"}), Path("lib.git").resolve()
    git(".", "init", "-q", "--bare", "--initial-branch=master", bare)
    with pytest.raises(ContentError, match="no commits"), checkout(bare.as_uri(), None):
        pass
    git(root, "push", "-q", bare, "main")
    with checkout(bare.as_uri(), None) as (folder, _):
        assert kept(folder) == {"a.md"}
    git(root, "push", "-q", bare, "main:next")
    with pytest.raises(ContentError, match="main, next"), checkout(bare.as_uri(), None):
        pass


def test_a_sha256_repository():
    root = repository("lib", {"a.md": "x"}, {"b.private": "x"}, options=["--object-format=sha256"])
    head = git(root, "rev-parse", "HEAD")
    assert kept(root) == {"a.md"}
    for ref in (None, "main", head[:10]):
        with checkout(root.as_uri(), ref) as (folder, commit):
            assert (kept(folder), commit) == ({"a.md"}, head)


def test_lfs_pointers_are_reported():
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
    root = write("lib", {"manual.pdf": pointer, "data.csv": pointer, "lfs.md": f"{pointer}\nThat is a pointer."})
    assert skipped(root) == dict.fromkeys(["manual.pdf", "data.csv"], "Git LFS pointer")


class QuietFiles(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        # A proxy is sent the whole URL.
        return super().translate_path(path[path.index("/served.git") :])

    def log_message(self, *arguments):
        pass


@contextmanager
def served_repository(context=None):
    git(".", "clone", "-q", "--bare", repository("work", {"a.md": "x"}), "served.git")
    git("served.git", "update-server-info")
    shutil.rmtree("work")
    with HTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=os.getcwd())) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_anonymous_fetch_trusts_the_users_certificate_authority(monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("GIT_SSL_CAINFO", str(tmp_path / "authority.pem"))
    with (
        served_repository(context) as host,
        checkout(f"https://{host}/served.git", None, anonymous=True) as (folder, _),
    ):
        assert kept(folder) == {"a.md"}


def test_an_anonymous_fetch_goes_through_the_users_proxy(monkeypatch):
    with served_repository() as proxy, HTTPServer(("127.0.0.1", 0), QuietFiles, bind_and_activate=False) as closed:
        closed.server_bind()
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        with checkout(f"http://127.0.0.1:{closed.server_port}/served.git", None, anonymous=True) as (folder, _):
            assert kept(folder) == {"a.md"}
