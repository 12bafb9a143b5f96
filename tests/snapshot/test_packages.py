import hashlib
import json
import random
import shutil
import ssl
from pathlib import Path

import pytest
import trustme
from helpers import Answer, bytes_in, column, run, write_tree
from indexes import Index, tarred, wheel, zipped

from kbstore import ContentError, NotFoundError, UsageError
from kbstore.snapshot.archives import archive_entries


@pytest.fixture
def index(serve, monkeypatch):
    return Index(serve(), monkeypatch)


def stored(kb, name):
    return [entry["location"] for entry in kb.outline(name)["entries"]]


def test_a_package_is_named_after_itself_and_downloaded_once(kb, index):
    files = {"tool/core.py": "def work():\n    pass\n", "tool/tests/test_core.py": "x = 1\n"}
    index.add_wheel("tool", "1.0.0", files)
    assert run("snapshot", "pypi:Tool", "--exclude", "tests/").stdout == "tool@1.0.0: 2 files (2 added).\n"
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
    monkeypatch.setattr("kbstore.snapshot.archives.LARGEST_UNPACKED", 30_000)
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
