import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import pieces

from kbstore.errors import ContentError
from kbstore.extract.formats.packed import PackedFile, is_packed, pack, unpack

PACKED_TEXT = pieces("```", "````", "\n", "## File: x\n", "```py\n", "\n```\n").map(lambda text: text.replace("\r", ""))


@given(st.lists(PACKED_TEXT, min_size=1, max_size=4))
def test_packed_files_come_back_the_same(contents):
    files = [PackedFile(f"dir/f {n}.md", text, "markdown") for n, text in enumerate(contents)]
    packed = "A preface.\n\n" + "".join(map(pack, files))
    lines = [line + "\n" for line in packed.split("\n")]
    assert is_packed(lines)
    assert list(unpack(lines)) == files


def test_crawl4ai_packs_markdown_in_three_backticks():
    inner = "# Doc\n\n```sh\nrun\n```\n\n## File: notes\n\nProse.\n\n```\nlast\n```"
    packed = f"## File: a.md\n\n```md\n{inner}\n```\n\n\n## File: b.py\n```py\nx = 1\n```\n"
    assert [file[:2] for file in unpack(packed.splitlines(True))] == [("a.md", inner), ("b.py", "x = 1")]
    with pytest.raises(ContentError, match="closing fence"):
        list(unpack(["## File: a\n", "```\n", "cut"]))
