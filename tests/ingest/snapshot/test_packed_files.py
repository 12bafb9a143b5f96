from pathlib import Path

import pytest
from helpers import write_tree
from hypothesis import given
from hypothesis import strategies as st

from kbstore import KnowledgeBase
from kbstore.errors import ContentError
from kbstore.extract.formats.packed import PackedFile, is_packed, pack
from kbstore.ingest.snapshot.trees import Entry, Skipped, is_packed_file, packed_entries

BLOCK = "## File: config.yaml\n\n```yaml\n" + "retries: 3\n" * 200 + "```\n"
PROSE = "Quokkas retry a request three times before they give up.\n\n"
OUTSIDE = "text outside any file's block"


def saved(text):
    Path("context.md").write_text(text)
    return Path("context.md")


def outline(text):
    assert is_packed_file(saved(text))
    return [entry.path if isinstance(entry, Entry) else entry for entry in packed_entries(Path("context.md"))]


GUIDES = {
    "long, ending in a block": "# Guide\n\n" + PROSE * 200 + BLOCK,
    "one sentence": "# Guide\n\n" + PROSE + BLOCK,
    "no spaces": "# 指南\n\n请把下面的内容保存到配置文件里，然后重新启动服务。\n\n" + BLOCK,
    "ending in two blocks": PROSE * 200 + BLOCK + BLOCK,
    "prose after": BLOCK + PROSE,
    "prose under a heading with no block": "## File: layout\n\n" + PROSE * 200 + BLOCK,
    "an unclosed block": PROSE + BLOCK.removesuffix("```\n"),
    "the format as an example": f"````\n{BLOCK}{BLOCK}````\n",
}


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_is_a_document(name):
    assert not is_packed_file(saved(GUIDES[name]))


def test_a_guides_prose_is_found(kb):
    kb.snapshot(saved(GUIDES["long, ending in a block"]))
    assert "Quokkas" in str(kb.ask("quokkas"))


@pytest.mark.parametrize("count", [1, 3])
def test_crawl4ais_context_files_are_packed(count):
    blocks = "".join(f"## File: {n}.md\n\n```md\nText\n```py\nx = 1\n```\n```\n\n\n" for n in range(count))
    caption, *files = outline(f"# Crawl4AI Doc Context\n\nGenerated on 2025-04-21\n\n{blocks}")
    assert (caption.reason, files) == (OUTSIDE, [f"{n}.md" for n in range(count)])


def test_a_note_among_many_files_is_reported_without_its_secret():
    note = "Log in to staging first, password: " + "Tr0ub4" + "dor&3\n\n"
    before, *files, after = outline(note + BLOCK * 3 + PROSE)
    assert before == Skipped("Log in to staging first, password: ", OUTSIDE)
    assert (files, after) == (["config.yaml"] * 3, Skipped(PROSE.strip(), OUTSIDE))


def test_a_packed_file_that_is_cut_short_is_refused():
    with pytest.raises(ContentError, match="cut short"):
        outline(BLOCK + BLOCK.removesuffix("```\n"))


def test_packed_files_are_checked_for_secrets_by_their_whole_path():
    paths = ["a/.ssh/config", "secrets/db.txt", "a/node_modules/b/c.js", "https://example.org/secrets.yaml"]
    entries = outline("".join(pack(PackedFile(path, "x")) for path in paths))
    assert entries == [*map(Skipped, paths, ["secret", "secret", "dependency folder"]), paths[-1]]


def test_an_export_of_one_file_reads_back(kb):
    Path("a.py").write_text("x = 1\n")
    kb.snapshot("a.py")
    kb.export("export.md")
    assert outline(Path("export.md").read_text()) == ["a.py"]
    with KnowledgeBase("again.db") as again:
        assert again.snapshot("export.md")["skipped"] == []


@given(st.lists(st.lists(st.sampled_from([PROSE, "```\n", "## File: x\n", "\n"])).map("".join), min_size=1, max_size=3))
def test_whatever_we_pack_is_packed(texts):
    assert is_packed("".join(pack(PackedFile("a.md", text)) for text in texts).splitlines(keepends=True))


@pytest.mark.parametrize("exported", ["out.md", "out.jsonl"])
def test_an_openapi_file_comes_back_as_a_manual(kb, exported):
    api = '{"openapi": "3.0.0", "info": {"title": "Kiln"}, "paths": {"/firings": {"get": {}}}}'
    kb.snapshot(write_tree("api", {"api.json": api, "plain.json": "{}"}))
    kb.export(exported)
    with KnowledgeBase("other.db") as other:
        (other.snapshot if exported.endswith(".md") else other.import_file)(exported)
        assert [entry["title"] for entry in other.outline("api.json")["entries"]] == ["Kiln", "GET /firings"]
        assert other.ask("plain.json")["code_results"]
