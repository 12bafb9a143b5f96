"""What a terminal shows of Markdown."""

import pytest

from kbstore.cli.screen import show_document

WORDS = [f"word{n}" for n in range(14)]


@pytest.mark.parametrize(
    "text",
    [
        f"{' '.join(WORDS[:12])} ![{WORDS[12]}](a.png) {WORDS[13]}",
        f"|{'|'.join(WORDS)}|\n|{'-|' * len(WORDS)}",
        "".join(f"{'  ' * depth}- {word}\n" for depth, word in enumerate(WORDS[:-1])) + f"\n{WORDS[-1]}",
    ],
    ids=["image", "wide table with no rows", "deep list"],
)
def test_every_word_is_shown_in_order(text, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    show_document(text, "a.md")
    assert [each.strip("[]") for each in capsys.readouterr().out.split() if "word" in each] == WORDS


def test_only_markdown_fetches_the_text_before_its_part(capsys):
    show_document("x = 1", "a.py", lambda: pytest.fail("code needs no text before it"))
    show_document("# a comment\n```", "a.md", lambda: "```python\n")
    assert capsys.readouterr().out.splitlines()[-1] == "│ # a comment"


@pytest.mark.parametrize(
    "before",
    ["| Name |\n|---|\n| row |\n", "- ```sh\n  make\n  ```\n\n", "Type:\n\n    ```\n\n", "- a\n\n  ```\n  make\n\n"],
    ids=["table", "code that opens a list item", "fence in indented code", "code that ends with its list"],
)
def test_a_section_shows_nothing_of_a_block_that_has_ended(before, capsys):
    show_document("## Next\n\nText.", "a.md", lambda: before)
    assert capsys.readouterr().out.split() == ["Next", "Text."]


def test_rows_are_shown_under_their_header(capsys):
    show_document("| second |", "a.md", lambda: "Rows:\n| Name |\n|---|\n| first |\n")
    assert [each for each in capsys.readouterr().out.split() if each.isalpha()] == ["Name", "second"]
