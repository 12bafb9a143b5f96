import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import pieces, read_text

from kbstore.extract.chunker import LARGEST_CHUNK


def test_code_blocks_and_rows_stay_whole():
    block = "```\n" + "line of code\n\n" * 120 + "```\n"
    rows = [f"| row {n} | {'cell ' * 20}|\n" for n in range(60)]
    chunks = read_text(f"# T\n\n{'word ' * 100}\n\n{block}\n{''.join(rows)}", "markdown").chunks
    assert all(any(whole in chunk.text for chunk in chunks) for whole in (block, *rows))


@pytest.mark.parametrize("width", [2, 130])
def test_each_chunk_of_a_long_table_knows_its_header(width):
    header = "| column " * width + "|\n" + "| --- " * width + "|\n"
    rows = "".join(f"| {n} | {'cell ' * (900 if n == 5 else 20)}|\n" for n in range(60))
    chunks = read_text(f"# T\n\n{header}{rows}\n{'Prose. ' * 600}", "markdown").chunks
    assert all(header in chunk.table_header + chunk.text for chunk in chunks if "cell" in chunk.text)
    assert not chunks[0].table_header and not chunks[-1].table_header


SOURCES = pieces(
    *(
        "# ",
        "\n",
        "\n\n",
        "```",
        "~~~",
        "===\n",
        "def f():\n",
        "    pass\n",
        "class A:\n",
        "@d\n",
        "{",
        "}",
        "fn a() {}\n",
    ),
    *("word " * 200, "é" * 900, "\x0c", "\u2028", "int f() {}\n", "// c\n", "| a | b |\n"),
)


@given(SOURCES, st.sampled_from(["markdown", "rst", "python", "rust", "cpp", "javascript", ""]))
def test_chunking_loses_no_text(text, name):
    text = text.replace("\0", "").replace("\r", "")
    document = read_text(text, name)
    assert document.text == text
    line = 1
    for chunk in document.chunks:
        assert 0 < len(chunk.text) <= LARGEST_CHUNK + 10
        assert chunk.start_line == line
        line += chunk.text.count("\n")
