"""Small inputs that expand, and dense ones: each is stored or refused within a bound on every process's memory."""

import json
import subprocess
import sys
import tracemalloc
from itertools import chain
from pathlib import Path

import pytest
from helpers import write_tree
from indexes import tarred, zipped
from readers import docx, paragraph

from kbstore import ContentError
from kbstore.extract.formats.limited_yaml import load_yaml
from kbstore.extract.formats.packed import unpack
from kbstore.ingest.snapshot.archives import archive_entries

MB = 2**20
# A process starts with its parent's peak, so a small one stands between the test and the command.
MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-P", "-m", "kbstore", "snapshot", sys.argv[1]], stderr=sys.stdout)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""
RUN = (
    '<w:r w:rsidR="00C3"><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="22"/>'
    '<w:szCs w:val="22"/><w:lang w:val="en-GB"/></w:rPr><w:t xml:space="preserve">Some words. </w:t></w:r>'
)
CASES = {
    "prose.md": (lambda: "Some words in a short paragraph.\n\n" * 550_000, "1 added"),
    "headings.md": (lambda: "# a\n" * (4 * MB), "MB of memory"),
    "blocks.html": (lambda: "<p>a</p>" * (2 * MB), "MB of memory"),
    "statements.py": (lambda: "a\n" * 900_000, "1 added"),
    "styled.docx": (lambda: docx(f"<w:p>{RUN * 10}</w:p>" * 3500), "1 added"),
    "dense.docx": (lambda: docx(paragraph("a") * 200_000), "MB of memory"),
    "pictures.ipynb": (
        lambda: json.dumps(
            {"cells": [{"outputs": [{"data": {"image/png": "A" * MB}}]}] * 48 + [{"source": "🔥"}]}, ensure_ascii=False
        ),
        "1 added",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
@pytest.mark.parametrize("name", CASES)
def test_a_dense_file_is_stored_or_refused_within_the_bound(name):
    make, outcome = CASES[name]
    Path("files.zip").write_bytes(zipped({name: make()}))
    *report, peak = subprocess.check_output([sys.executable, "-c", MEASURED, "files.zip"], text=True).splitlines()
    assert outcome in "".join(report)
    # On a busy machine, a worker that is being stopped gets further than 400 MB.
    assert int(peak) < {"prose.md": 400, "styled.docx": 400, "pictures.ipynb": 300}.get(name, 550)


def test_a_stored_file_that_now_takes_too_much_memory_keeps_its_copy(kb):
    kb.snapshot(write_tree("lib", {"a.md": "The quokka.", "b.md": "Another."}), label="1")
    report = kb.snapshot(write_tree("lib", {"a.md": CASES["headings.md"][0]()}), label="1")
    assert ([each["path"] for each in report["failed"]], report["removed"]) == (["a.md"], 0)
    assert "quokka" in kb.read("a.md")["text"]


def peak_of(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_yaml_takes_little_more_than_its_values():
    text = "".join(f"p{n}: {{in: query, tags: [a, b]}}\n" for n in range(3000))
    assert peak_of(lambda: load_yaml(text)) < 60 * len(text)


def test_a_packed_file_of_short_lines_takes_little_more_than_its_size():
    lines = chain(["## File: a.txt\n", "```\n"], (f"{n % 99}\n" for n in range(200_000)), ["```\n"])
    assert peak_of(lambda: list(unpack(lines))) < 8 * MB


def test_an_archive_of_huge_names_is_refused(monkeypatch):
    monkeypatch.setattr("kbstore.ingest.snapshot.archives._LONG_HEADERS", MB)
    Path("a.tgz").write_bytes(tarred({f"{n}{'a' * 100_000}": "" for n in range(20)}))
    with pytest.raises(ContentError, match="MB of headers"):
        list(archive_entries(Path("a.tgz"), "a.tgz"))


def test_yaml_keeps_its_aliases_merges_and_tags():
    text = "a: &a {x: 1, y: no}\nb: &b {x: 2, z: ~}\nc: {<<: [*a, *b], y: 1.10}\nd: [!!str 1, '2', 2.5, true]\n"
    assert load_yaml(text)["c"] == {"x": 1, "y": "1.10", "z": None}
    assert load_yaml(text)["d"] == ["1", "2", 2.5, True]
    for wrong in ("a: *b", "a: !!python/object:os.system x", "? [a]\n: b", "<<: [1]"):
        with pytest.raises(ContentError, match="not valid YAML"):
            load_yaml(wrong)
