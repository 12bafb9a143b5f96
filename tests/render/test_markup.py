"""Stored text as HTML, without a browser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from kbstore.core.content import LinkSpan
from kbstore.render import highlighting
from kbstore.render.markdown import passage_markdown
from kbstore.render.markup import markdown_html, source_html, with_places

PAGE = "https://docs.invalid/a/b.html"
ADDRESSES = ["javascript:alert(1)", " JaVaScript:x", "data:text/html,x", '"onclick="x', "//b.invalid/", "c.html#d", ""]
PIECES = [*"[]()<>`*_|\"'&\\!#- \n", "\n\n", "```", "](", "|-|", "<img src=x>", "&lt;", "word", *ADDRESSES]
TAGS = "html head body p a mark em strong s code pre span br hr ul ol li blockquote table thead tbody tr th td".split()
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(texts, texts, texts, st.sampled_from(ADDRESSES), st.sampled_from([PAGE, "a/b.md"]))
def test_any_text_gives_only_harmless_markup(before, label, after, address, location):
    link = LinkSpan(len(before), len(before + label), address)
    html = markdown_html(before + label + after, location, '"><b', links=[link], entry_lines=[3])
    html = with_places(html, [(2, '"><b')], (1, 3), r"\bword\b|\blt\b|\bhref\b")
    for node in LexborHTMLParser(html).css("*"):
        assert node.tag in (*TAGS, *(f"h{level}" for level in range(1, 7)))
        assert node.attributes.keys() <= {"class", "data-cited", "data-line", "href", "id", "rel", "start"}
        assert node.attributes.get("href", "?").startswith(("?", "https://"))


@given(texts, st.sampled_from(["a.py", "a.rst", "a.unknown"]))
def test_a_file_keeps_every_line(text, location):
    lines = LexborHTMLParser(source_html(text, location, 1, "code")).css(".line")
    assert [line.text()[:-1] for line in lines] == text.removesuffix("\n").split("\n")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Usage\n[…]\n# a comment\nrun()\n```\n\nThen stop.", "# a comment\nrun()"),
        ("Usage\n[…]\nFirst:\n\n```\nrun()\n```\n\nThen stop.", "run()"),
        ("---\ntitle: Usage\n---\n\nThen stop.", "title: Usage"),
    ],
)
def test_code_that_a_passage_starts_in_and_front_matter_stay_apart_from_prose(text, code):
    shown = LexborHTMLParser(markdown_html(passage_markdown({"text": text, "heading": "Guide > Usage"}), PAGE, "docs"))
    assert [block.text() for block in shown.css("pre")] == [code]
    assert shown.css("p")[-1].text() == "Then stop."


@pytest.mark.parametrize("deep", ["".join(f"{'  ' * depth}- item\n" for depth in range(30)), f"{'>' * 50} item"])
def test_deep_nesting_loses_no_text(deep):
    shown = LexborHTMLParser(markdown_html(f"{deep}\n\n# After", PAGE, "docs"))
    assert shown.text().count("item") == deep.count("item")
    assert shown.css_first("h1").text() == "After"


def test_code_that_takes_too_long_to_highlight_is_shown_whole_and_plain(monkeypatch):
    monkeypatch.setattr(highlighting, "_LEXING_SECONDS", -1)
    text = "var a;\nvar b = '<b>';\n"
    shown = LexborHTMLParser(source_html(text, "a.js", 1, "code"))
    assert shown.text() == text
    assert [each.text() for each in shown.css(".line span")] == ["var"]


def test_a_short_text_cannot_make_a_huge_page():
    links = markdown_html(f"[a]: https://a.invalid/{'a' * 20_000}\n\n" + "[a] " * 2000, "a.md", "docs")
    assert (links.count("</a>"), len(links) < 10**7) == (2000, True)
    ragged = "|a" * 150 + "\n" + "|-" * 150 + "\n" + "a|\n" * 150 + "\n"
    assert markdown_html(ragged * 5 + "# After", "a.md", "docs").count("<table") == 1


@pytest.mark.parametrize(
    ("label", "block", "linked"),
    [
        ("3. Rules", "li", "Rules"),
        ("## Card\n\nIts text.", "h2", "Card"),
        ("#331", "p", "#331"),
        ("[date97]", "p", "[date97]"),
        ("\n`stats`", "p", "stats"),
    ],
)
def test_a_link_that_starts_like_a_block_stays_a_link(label, block, linked):
    html = markdown_html(label, PAGE, "docs", links=[LinkSpan(0, len(label), "c.html")])
    assert [each.text() for each in LexborHTMLParser(html).css(f"{block} > a[href]")] == [linked]
