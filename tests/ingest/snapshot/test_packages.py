import hashlib
import json
import os
import random
import shutil
import ssl
from base64 import b64encode
from pathlib import Path

import pytest
import trustme
from helpers import Answer, bytes_in, column, run, write_tree
from indexes import Index, tarred, wheel, zipped

from kbstore import ContentError, NotFoundError, UsageError
from kbstore.fetch.simple_index import default_index
from kbstore.ingest.snapshot.archives import archive_entries


@pytest.fixture
def index(serve, monkeypatch):
    return Index(serve(), monkeypatch)


def stored(kb, name):
    return [entry["location"] for entry in kb.outline(name)["entries"]]


def test_a_package_is_named_after_itself_and_downloaded_once(kb, index):
    files = {"tool/core.py": "def work():\n    pass\n", "tool/tests/test_core.py": "x = 1\n"}
    index.add_wheel("tool", "1.0.0", files)
    assert run("snapshot", "pypi:Tool", "--exclude", "tests/").stdout.startswith("tool@1.0.0: 2 files (2 added).\n")
    assert kb.refresh("tool")[0]["unchanged"] == 2
    index.add_wheel("tool", "1.1.0", files | {"tool/new.py": "y = 2\n"})
    index.add_wheel("tool", "2.0.0rc1", files)
    asked = len(index.site.seen)
    assert (kb.refresh()[0]["status"], len(index.site.seen)) == ("skipped", asked)
    assert kb.refresh("tool")[0]["label"] == "1.1.0"
    assert stored(kb, "tool") == ["METADATA", "tool/core.py", "tool/new.py"]
    assert stored(kb, "tool@1.0.0") == ["METADATA", "tool/core.py"]
    assert index.downloads() == ["tool-1.0.0-py3-none-any.whl", "tool-1.1.0-py3-none-any.whl"]


@pytest.mark.parametrize("speaks_json", [False, True])
def test_a_source_archive_is_checked_and_never_built(kb, index, speaks_json):
    data = tarred({"old-0.5/setup.py": f"open({str(Path('ran').absolute())!r}, 'w')\n", "old-0.5/old.py": "a = 1\n"})
    index.add_file("old", "old-0.5.tar.gz", data)
    if speaks_json:
        html, kind = index.site.routes["/simple/old/"], "application/vnd.pypi.simple.v1+json"
        hashes = {"sha256": hashlib.sha256(data).hexdigest()}
        listing = json.dumps({"files": [{"url": "/files/old-0.5.tar.gz", "hashes": hashes}]})
        index.site.routes["/simple/old/"] = lambda r: (
            Answer(listing, type=kind) if kind in r.headers["Accept"] else html
        )
    else:
        index.serve("old-0.5.tar.gz", tarred({"old-0.5/old.py": "a = 2\n"}))
        with pytest.raises(ContentError, match="does not match the digest"):
            kb.snapshot("pypi:old==0.5")
        index.serve("old-0.5.tar.gz", data)
    kb.snapshot("pypi:old==0.5")
    assert (stored(kb, "old@0.5"), Path("ran").exists()) == (["old.py", "setup.py"], False)


def test_a_wheel_that_was_swapped_or_is_missing(kb, index):
    index.add_wheel("tool", "1.0", {"tool.py": "a = 1\n"})
    index.serve("tool-1.0-py3-none-any.whl", wheel("tool", "1.0", {"tool.py": "a = 2\n"}))
    with pytest.raises(ContentError, match="does not match the digest"):
        kb.snapshot("pypi:tool==1.0")
    with pytest.raises(NotFoundError, match=r"it has 1\.0"):
        kb.snapshot("pypi:tool>=2")
    assert not Path("kb.db").exists()


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm(kb, index):
    scripts = dict.fromkeys(("prepack", "prepare", "install"), f"touch {Path('ran').absolute()}")
    for version in ("1.9.0", "1.10.0", "2.0.0"):
        index.add_npm("pad", version, {"lib/pad.js": "function pad() {}\n"}, scripts=scripts)
    kb.snapshot("npm:pad@1", include="lib/")
    assert (stored(kb, "pad@1.10.0"), Path("ran").exists()) == (["lib/pad.js"], False)
    index.serve("pad-2.0.0.tgz", tarred({"package/package.json": "{}"}))
    with pytest.raises(ContentError, match="does not match the digest"):
        kb.snapshot("npm:pad@2.0.0")


def test_versions_that_predate_the_standard_are_passed_over(kb, index):
    index.add_file("zones", "zones-2013d.tar.gz", tarred({"zones/old.py": "a = 1\n"}))
    index.add_wheel("zones", "2024.1", {"zones.py": "a = 2\n"})
    assert kb.snapshot("pypi:zones")["label"] == "2024.1"


def test_a_release_for_another_platform_counts_and_a_yanked_one_does_not(kb, index):
    index.add_wheel("tool", "1.0", {"tool.py": "a = 1\n"})
    index.add_file("tool", "tool-2.0-cp27-cp27m-win32.whl", wheel("tool", "2.0", {"tool.py": "a = 2\n"}))
    index.site.routes["/simple/tool/"] += '<a href="/files/tool-3.0.tar.gz" data-yanked="">tool-3.0.tar.gz</a>'
    assert (kb.snapshot("pypi:tool")["label"], stored(kb, "tool")) == ("2.0", ["METADATA", "tool.py"])


@pytest.mark.parametrize("kept_in", ["pip.conf", "netrc"])
def test_an_indexs_login_is_sent_to_it_alone(kb, index, serve, monkeypatch, kept_in):
    data, login = tarred({"old-0.5/old.py": "a = 1\n"}), f"Basic {b64encode(b'ann:p@ss').decode()}"
    storage = serve({"/old": Answer(data)})
    index.add_file("old", "old-0.5.tar.gz", data)
    index.site.routes["/files/old-0.5.tar.gz"] = Answer("", status=302, headers={"Location": storage.url("/old")})
    for path, answer in index.site.routes.items():
        index.site.routes[path] = lambda request, answer=answer: (
            answer if request.headers.get("Authorization") == login else Answer("", status=401)
        )
    url = index.site.url("/simple/").replace("://", "://ann:p%40ss@" if kept_in == "pip.conf" else "://")
    Path("pip.conf").write_text(f"[global]\nindex-url = {url}\n")
    Path("netrc").write_text("machine 127.0.0.1 login ann password p@ss\n" * (kept_in == "netrc"))
    monkeypatch.delenv("PIP_INDEX_URL")
    # This hides any further index that the machine's own settings name.
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", url)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(Path("pip.conf").absolute()))
    monkeypatch.setenv("NETRC", str(Path("netrc").absolute()))
    assert kb.snapshot("pypi:old")["files"] == 1
    assert [request.headers.get("Authorization") for request in storage.seen] == [None]


def test_no_index_is_asked_if_pip_is_told_so(kb, index, monkeypatch):
    folder = Path("wheels").absolute()
    folder.mkdir()
    (folder / "tool-1.0-py3-none-any.whl").write_bytes(wheel("tool", "1.0", {"tool.py": "a = 1\n"}))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    assert (kb.snapshot("pypi:tool")["label"], index.site.requested()) == ("1.0", [])


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_range_gives_the_release_that_npm_would_install(kb, index):
    index.add_npm("pad", "1.9.0", {}, deprecated="It is broken.")
    for version in ("1.8.0", "3.0.0-beta.9", "3.0.0-beta.10", "2.1.0", "2.0.0"):
        index.add_npm("pad", version, {})
    chosen = {"1": "1.8.0", "^3.0.0-beta.1": "3.0.0-beta.10", "2": "2.0.0"}
    assert {wanted: kb.snapshot(f"npm:pad@{wanted}")["label"] for wanted in chosen} == chosen


@pytest.mark.skipif(not shutil.which("npm") or os.name == "nt", reason="needs npm and sh")
@pytest.mark.parametrize("wanted", ["^4", ">=4 <5", "1 || 4"])
def test_no_shell_reads_a_range_where_npm_is_a_batch_file(kb, index, monkeypatch, wanted):
    folder, heard = Path("nodejs").absolute(), Path("heard").absolute()
    folder.mkdir()
    # As cmd.exe does, the launcher reads its arguments as part of a command.
    for name in ("npm", "npm.cmd"):
        (folder / name).write_text(f'#!/bin/sh\necho "$*" >> "{heard}"\neval "{shutil.which("npm")} $*"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("PATHEXT", ".COM;.EXE;.BAT;.CMD")
    for version in ("4.1.0", "5.0.0"):
        index.add_npm("pad", version, {})
    assert kb.snapshot(f"npm:pad@{wanted}")["label"] == "4.1.0"
    assert "pad" not in heard.read_text()


@pytest.mark.parametrize(
    "target",
    [
        "pypi:",
        "pypi:-r",
        "pypi:a @ file:///a",
        "pypi:a==",
        "pypi:a[b]",
        "npm:a/b",
        "npm:a@..",
        "npm:a@file:b",
        "npm:a.tgz",
        "npm:a@4|whoami",
        "pypi:a 1.0,===/../../b",
        "pypi:a===../b",
        "pypi:a 1.0,===b.zip",
    ],
)
def test_only_a_name_and_a_version_reach_pip_or_npm(kb, index, target):
    with pytest.raises(UsageError, match="is not a package"):
        kb.snapshot(target)


def test_archives_are_versions_of_one_source_and_stay_in_their_folder(kb):
    files = {"lib-1.0/a.py": "a = 1\n", "../escaped.py": "b = 1\n", "/rooted.py": "c = 1\n", "lib-1.0/.env": "A=b\n"}
    Path("lib-1.0.tar.gz").write_bytes(tarred(files, [("lib-1.0/link.py", "../elsewhere")]))
    Path("lib-2.0-py3-none-any.whl").write_bytes(wheel("lib", "2.0", {"lib/a.py": "a = 2\n"}))
    kb.snapshot("lib-2.0-py3-none-any.whl")
    skipped = [each["path"] for each in kb.snapshot("lib-1.0.tar.gz")["skipped"]]
    assert skipped == ["../escaped.py", ".env", "/rooted.py", "link.py"]
    assert (stored(kb, "lib"), stored(kb, "lib@1.0")) == (["METADATA", "lib/a.py"], ["a.py"])


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_an_archive_that_is_damaged_or_unpacks_to_too_much(name, pack, monkeypatch):
    data, chance = pack({f"{n}.py": f"a = {n}\n" * 2000 for n in range(5)}), random.Random(1)
    refused = 0
    for _ in range(150):
        at = chance.randrange(len(data))
        Path(name).write_bytes(data[:at] + chance.choice([b"", chance.randbytes(2) + data[at + 2 :]]))
        try:
            list(archive_entries(Path(name), name))
        except ContentError:
            refused += 1
    assert refused > 75
    Path(name).write_bytes(data)
    monkeypatch.setattr("kbstore.ingest.snapshot.archives.LARGEST_UNPACKED", 30_000)
    with pytest.raises(ContentError, match=r"over .* MB"):
        next(archive_entries(Path(name), name))


def test_a_refresh_repeats_a_folders_patterns(kb):
    kb.snapshot(write_tree("lib", {"a.py": "a\n", "b.md": "b\n", "c.py": "c\n"}), include="*.py", exclude=["c.*"])
    write_tree("lib", {"d.py": "d\n", "e.md": "e\n"})
    kb.refresh("lib")
    assert stored(kb, "lib") == ["a.py", "d.py"]
    with pytest.raises(ContentError, match="that the patterns choose"):
        kb.snapshot("lib", include="*.rs")


def test_a_text_of_ones_own(kb):
    kb.add_text("# Deploys\n\nNever on a quokkaday.", "deploys")
    kb.add_text("def rollback():\n    pass\n", "snippets/undo.py")
    assert kb.ask("quokkaday")["doc_results"][0]["heading"] == "Deploys"
    kb.add_text("# Deploys\n\nAny day.", "deploys")
    assert b"quokkaday" not in bytes_in()
    assert kb.ask("rollback")["code_results"][0]["location"] == "snippets/undo.py"
    assert (column("SELECT count(*) FROM files"), kb.check()["ok"], kb.refresh("notes")[0]["status"]) == (
        [2],
        True,
        "skipped",
    )
    kb.snapshot(write_tree("lib", {"a.py": "a\n"}))
    with pytest.raises(UsageError, match="lib is a snapshot"):
        kb.add_text("Text.", "a.md", name="lib")


def test_a_pattern_that_git_cannot_read_is_passed_over(kb):
    write_tree("lib", {".gitignore": "[z-a]\nb.py\n", "a.py": "a = 1\n", "b.py": "b = 1\n"})
    kb.snapshot("lib")
    assert stored(kb, "lib") == [".gitignore", "a.py"]


def test_an_archive_is_read_as_it_would_be_unpacked(kb):
    Path("lib.zip").write_bytes(zipped({"./lib//a.py": "a = 1\n", "lib/./b.py": "b = 1\n", "__MACOSX/lib/._a": "\0"}))
    assert (kb.snapshot("lib.zip")["skipped"], stored(kb, "lib")) == ([], ["a.py", "b.py"])


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
@pytest.mark.parametrize("first", ["PKG-INFO", "BZIP.md"])
def test_a_members_name_is_not_taken_for_a_format(first, compression):
    Path("lib.tar").write_bytes(tarred({first: "Text.\n"}, compression=compression))
    assert [each.path for each in archive_entries(Path("lib.tar"), "lib.tar")] == [first]


def test_a_tar_from_macos_loses_its_wrapper_too(kb):
    Path("lib.tgz").write_bytes(tarred({"._lib": "\0", ".DS_Store": "\0", "lib/._a.py": "\0", "lib/a.py": "a = 1\n"}))
    assert (kb.snapshot("lib.tgz")["skipped"], stored(kb, "lib")) == ([], ["a.py"])


def test_a_file_that_the_patterns_leave_out_is_not_read(kb, monkeypatch):
    root, opened, read_bytes = write_tree("lib", {"a.py": "a\n", "data/b.json": "{}"}), [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: opened.append(file.name) or read_bytes(file))
    assert kb.snapshot(root, exclude="data/")["files"] == 1
    assert {"a.py", "b.json"} & set(opened) == {"a.py"}


def test_a_source_archive_comes_from_an_index_with_its_own_authority(kb, serve, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("company.pem")
    Index(serve(tls=context), monkeypatch).add_file("old", "old-0.5.tar.gz", tarred({"old-0.5/old.py": "a = 1\n"}))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(Path("company.pem").absolute()))
    assert kb.snapshot("pypi:old")["files"] == 1


def test_pips_default_index_is_known():
    assert default_index().startswith("https://") and default_index().endswith("/simple")
