import random
from io import BytesIO
from zipfile import ZipFile

import pytest
from helpers import column, write_tree

from kbstore.render.answers import address


def zipped(files):
    data = BytesIO()
    with ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


PAGES = {
    "OPS/index.html": '<h1>Depots</h1><p>See <a href="Overflow_102.html">the overflow</a> first.</p>',
    "OPS/Overflow_102.html": "<h1>Overflow</h1><p>The surplus goes to the yard.</p>",
}
WIKI = zipped(PAGES)


def snapshot(kb, files, **options):
    report = kb.snapshot(write_tree("team", {"a.md": "A"} | files), **options)
    return column("SELECT path FROM files WHERE path != 'a.md' ORDER BY 1"), {
        each["path"]: each["reason"] for each in report["skipped"]
    }


def test_a_wiki_export_is_read_like_a_folder(kb):
    snapshot(kb, {"docs/wiki.zip": WIKI})
    best = kb.ask("surplus yard")["doc_results"][0]
    assert best["location"] == "docs/wiki.zip/Overflow_102.html"
    assert "to the yard" in kb.read(address(best))["text"]
    assert kb.read("docs/wiki.zip/index.html")["links"][0]["location"] == best["location"]


def test_the_usual_exclusions_hold_inside(kb):
    others = {"OPS/passwords.txt": "x", "OPS/more.zip": WIKI, "OPS/site.css": "a{}", "../b.md": "B"}
    stored, skipped = snapshot(kb, {"w.zip": zipped(PAGES | others | {"OPS/node_modules/c.md": "C"})})
    assert stored == ["w.zip/Overflow_102.html", "w.zip/index.html"]
    assert skipped == {
        "w.zip/passwords.txt": "secret",
        "w.zip/more.zip": "binary",
        "w.zip/site.css": "in a zip, and not a document",
        "w.zip/../b.md": "outside the archive's folder",
        "w.zip/node_modules/c.md": "dependency folder",
    }


@pytest.mark.parametrize(
    ("path", "data", "reason"),
    [
        ("tests/fixtures/w.zip", WIKI, "among tests"),
        ("tool.zip", zipped({"README.md": "A", "a.py": "", "b.py": ""}), "not mostly documents"),
        ("secrets.zip", zipped({"bank.txt": "1234"}), "not mostly documents"),
        ("backup.zip", zipped({".ssh/notes.txt": "1234"}), "not mostly documents"),
        ("export.zip", zipped({"export-Part-1.zip": WIKI}), "unpack the outer one"),
        ("ignored.zip", WIKI, "ignored"),
        ("torn.zip", WIKI[:-30], "cannot be unpacked"),
    ],
    ids=range(7),
)
def test_other_zips_stay_closed(kb, path, data, reason):
    stored, skipped = snapshot(kb, {path: data, ".gitignore": "ignored.zip"})
    assert (stored, list(skipped)) == ([".gitignore"], [path])
    assert reason in skipped[path]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": ["index.html"]}, ["w.zip/index.html"]),
        ({"include": ["tests/t.zip"]}, ["tests/t.zip/a.py"]),
        ({"exclude": ["Overflow*"]}, ["w.zip/index.html"]),
        ({"exclude": ["*.zip"]}, []),
    ],
)
def test_patterns_reach_inside(kb, options, expected):
    assert snapshot(kb, {"w.zip": WIKI, "tests/t.zip": zipped({"a.py": "x = 1"})}, **options)[0] == expected


def test_the_limits_for_archives_hold(kb, monkeypatch):
    monkeypatch.setattr("kbstore.ingest.snapshot.archives.MOST_MEMBERS", 1)
    assert "holds over 1 files" in snapshot(kb, {"w.zip": WIKI})[1]["w.zip"]


def test_names_that_macos_wrote(kb):
    data = zipped({"GrXXe.md": "Size"}).replace(b"XX", "ö".encode())
    assert snapshot(kb, {"w.zip": data})[0] == ["w.zip/Gröe.md"]


def test_a_damaged_zip_does_not_stop_the_snapshot(kb):
    chance, files = random.Random(1), {}
    for number in range(200):
        files[f"{number}.zip"] = data = bytearray(WIKI)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
    stored, skipped = snapshot(kb, files)
    assert {path.partition("/")[0] for path in (*stored, *skipped)} == set(files)


def test_sync_notices_a_new_export_and_only_that(kb, monkeypatch):
    monkeypatch.setattr("kbstore.project.unchanged.SETTLING_SECONDS", 0)
    write_tree(".", {"kbstore.toml": '[[source]]\nsnapshot = "team"\nname = "team"\ninclude = ["*.html"]\n'})
    write_tree("team", {"w.zip": WIKI})
    kb.sync()
    assert not kb.sync()["sources"][0].get("skipped")
    write_tree("team", {"w.zip": zipped(PAGES | {"OPS/new.html": "<p>New.</p>"})})
    assert kb.sync()["sources"][0]["changes"]["added"] == 1
