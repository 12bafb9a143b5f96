"""What a page said is what is stored, and what the web page and the terminal show."""

import re
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers import markdown
from selectolax.lexbor import LexborHTMLParser

from kbstore.cli.screen import show_document
from kbstore.render.markup import markdown_html

PAGE = "https://docs.invalid/a.html"
PROSE = [
    "2*3*4",
    "src/*/test/*.py",
    r"\\host\share\*.txt",
    "&lt; and &#60;",
    "[a](b) or ![c](d)",
    "/*...*/",
    "count(*) and sum(*)",
    "*args and **kwargs",
    "_private_ or __all of it__",
    "<https://a.invalid/>",
    r"^\d+\.\[x\]$",
]


def shown(text, location=PAGE):
    return LexborHTMLParser(markdown_html(text, location, "docs")).body


def words(node):
    return " ".join(node.text().split())


def test_inline_code_keeps_its_spaces():
    assert (
        markdown("<p>Split at <code> </code>, or after <code>-- </code>.</p>").strip()
        == "Split at ` `, or after `-- `."
    )


@pytest.mark.parametrize("prose", PROSE)
def test_prose_is_stored_and_shown_as_written(prose, capsys):
    stored = markdown(f"<p>Use {escape(prose)} <em>here</em>.</p>")
    assert stored == f"Use {prose} *here*."
    assert words(shown(stored)) == words(shown(stored, "manual/a.html")) == f"Use {prose} here."
    assert shown(stored).css_first("em").text() == "here"
    show_document(stored, PAGE)
    assert capsys.readouterr().out.strip() == f"Use {prose} here."


@pytest.mark.parametrize("prose", ["is *not* so", "test_* or *tmp*", "`a' and `b'", "a ~~ b or ~~c~~", "**a b**"])
def test_what_reads_just_like_markup_gains_no_backslash(prose):
    stored = markdown(f"<p>It {escape(prose)}</p>")
    assert "\\" not in stored
    assert words(shown(stored)) == f"It {prose}"


@pytest.mark.parametrize("sign", ["1.", "-", "*", "+", "#", "&gt;", "```", "~~~", "===", "---"])
@pytest.mark.parametrize("html", ["<p>value of\n{} Assigning", "<ul><li>of\n{}\nit", "<p>{} x", "<p>x<br>{}", "<p>{}"])
def test_a_sign_at_the_start_of_a_line_opens_no_block(html, sign):
    html = html.format(sign)
    assert words(shown(markdown(html))) == words(LexborHTMLParser(html.replace("<br>", " ")).body)


@pytest.mark.parametrize("name", [">=", "-", "*", r"\*", r"\>", r"\."])
@pytest.mark.parametrize("html", ["<dl><dt>{}<dd>x</dl>", "<h2>{}</h2>x", "<table><tr><th>{}<tr><td>x</table>"])
def test_an_operator_that_names_an_entry_gains_no_backslash(html, name):
    stored = markdown(html.format(escape(name)))
    assert stored.count("\\") == name.count("\\")
    assert words(shown(stored)) == f"{name} x"


def test_a_wrapped_sentence_that_is_already_stored_is_no_list():
    assert words(shown("a value of\n1. Assigning it")) == "a value of 1. Assigning it"


def test_paragraphs_keep_their_numbers():
    stored = markdown("<p><a href=a>2. Two</a><p><a href=b>3. Three</a><p><a href=c>7. Seven</a>")
    assert [(each.attrs["start"], len(each.css("li"))) for each in shown(stored).css("ol")] == [("2", 2), ("7", 1)]


@pytest.mark.parametrize("location", ["a.md", "a.ipynb", "https://docs.invalid/a.md", "https://docs.invalid/llms.txt"])
def test_markdown_is_still_markdown(location):
    from_html = shown("[a](b) &lt; _c_").text().strip()
    body = shown("[a](b) &lt; _c_ un*believ*able \\*\n\n| x |\n|---|\n| y<br>z |", location)
    assert from_html == "[a](b) &lt; _c_"
    assert words(body.css_first("p")) == "a < c unbelievable *"
    assert [node.tag for node in body.css("p *, td *")] == ["a", "em", "em", "br"]


@pytest.mark.parametrize(
    ("html", "stored"),
    [
        ("<code>varchar(<em><code>n</code></em>)</code>", "`varchar(n)`"),
        ("<code>-h <em class=replaceable><code>host</code></em></code>", "`-h host`"),
        ("<kbd><kbd>Ctrl</kbd>+<kbd>C</kbd></kbd>", "`Ctrl+C`"),
        ("<tt>a <b>b</b> <a href=c><samp>c</samp></a></tt>", "`a b c`"),
        ("<code>a</code><a href=b><code class=x>b</code></a>", "`ab`"),
        ("<code>2<sup>31</sup></code>", "`2^31^`"),
        ("<code>`<var>a</var>`</code>", "`` `a` ``"),
        ("the <em>n</em>th <em><code>n</code></em>", "the nth *`n`*"),
    ],
)
def test_inline_code_is_one_span_with_no_markup(html, stored):
    assert markdown(f"<p>See {html} now") == f"See {stored} now"


@pytest.mark.parametrize(
    ("cell", "stored", "lines"),
    [
        ("<p>One\nline.</p>\n<p>Two.</p>", "One line.<br>Two.", ["One line.", "Two."]),
        ("<pre>if x:\n    y()\nz()</pre>", "`if x:`<br>`    y()`<br>`z()`", ["if x:", "    y()", "z()"]),
        ("<code>a<br>b</code><br>", "`a`<br>`b`", ["a", "b"]),
        ("<dl><dt>a<dd>b<dt>c<dd>d</dl>", "a<br>b<br>c<br>d", ["a", "b", "c", "d"]),
        ("<ul><li><p>a</p><li><p><b>b</b></p></ul>", "a<br>**b**", ["a", "b"]),
        ("The &lt;br&gt; tag", "The `<br>` tag", ["The <br> tag"]),
    ],
)
def test_a_cell_keeps_its_breaks(cell, stored, lines, capsys):
    table = markdown(f"<table><tr><th>Use<tr><td>{cell}</table>")
    assert table == f"| Use |\n| --- |\n| {stored} |"
    assert shown(table).css_first("td").text().split("\n") == lines
    show_document(table, PAGE)
    printed = [line.strip() for line in capsys.readouterr().out.strip().split("\n")]
    assert printed[-len(lines) :] == [line.strip() for line in lines]


SIGNS = [*'*`_\\[]()|#-+>~/."x', "**", "~~", " ", " ", "\n", "word", "<br>", "&amp;", "é"]
TAGS = ["em", "b", "code", "a href=b", "kbd"]
inline = st.recursive(
    st.lists(st.sampled_from(SIGNS), min_size=1, max_size=6).map("".join).map(escape),
    lambda inner: st.lists(
        inner | st.builds(lambda tag, html: f"<{tag}>{html}</{tag.split()[0]}>", st.sampled_from(TAGS), inner),
        min_size=1,
        max_size=4,
    ).map("".join),
    max_leaves=8,
)


@settings(max_examples=300, derandomize=True)
@given(inline, st.sampled_from(["<p>{} end", "<ul><li>{} end", "<h2>{} end", "<table><tr><th>A<tr><td>{} end</table>"]))
def test_any_prose_is_shown_as_written(html, block):
    html = block.format(html)
    # A link that says only "#" is a permalink.
    if not re.search(r"<a href=b>\s*#\s*</a>", html):
        assert "".join(shown(markdown(html)).text().split()) == "".join(LexborHTMLParser(html).body.text().split())
