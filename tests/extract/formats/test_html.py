import pytest
from hypothesis import given
from readers import pieces, read

from kbstore.errors import ContentError


def test_main_content_keeps_code_tables_and_scripts_and_drops_menus():
    page = read(
        """<nav><a href="/x">Menu</a></nav><div class="sidebar left">Side words</div><header>Banner</header>
        <h1 id="top">Guide</h1><p>Привет 你好 <a href="b.html">inline link</a></p>
        <section id="use"><h2>Use<a class="headerlink" href="#use">¶</a></h2>
        <pre><code class="language-py">if a &lt; b:\n    go()</code></pre>
        <table><tr><th>Name</th><th>Default</th></tr><tr><td>size</td><td>5</td></tr></table></section>
        <footer>Copyright</footer>"""
    )
    assert page.content == (
        "# Guide\n\nПривет 你好 inline link\n\n## Use\n\n```py\nif a < b:\n    go()\n```\n\n"
        "| Name | Default |\n| --- | --- |\n| size | 5 |\n"
    )
    assert [(c.heading, c.anchor) for c in page.document.chunks] == [("Guide", "top"), ("Guide > Use", "use")]
    assert [link.url for link in page.links] == ["http://site.test/x", "http://site.test/docs/b.html"]


def test_api_entries_are_sections_that_end_with_their_list():
    page = read(
        '<h1>Api</h1><p>Intro.</p><dl><dt id="m.f">\nm.f(<em>x</em>)</dt><dd><p>Does.</p></dd></dl><p>After.</p>'
    )
    assert [(c.heading, c.anchor) for c in page.document.chunks] == [("Api", ""), ("Api > m.f(x)", "m.f"), ("Api", "")]


def test_tabs_details_and_layout_tables_keep_their_text():
    page = read(
        """<div role="tabpanel" hidden>second tab</div><details><summary>More</summary>folded text</details>
        <table><tr><td class="linenos"><pre>1\n2</pre></td><td><h2>Inner</h2><pre>a\n  b</pre></td></tr></table>"""
    )
    assert all(text in page.content for text in ("second tab", "folded text", "## Inner", "```\na\n  b\n```"))
    assert "1\n2" not in page.content


def test_broken_markup_and_base():
    page = read('<base href="/other/"><base href="/no/"><p>one<p>two <b>bold <a href=c.html>link</i></div>')
    assert "one\n\ntwo" in page.content
    assert page.links[0].url == "http://site.test/other/c.html"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>café €</p>".encode("cp1252"), "text/html"),
        ("<p>café €</p>".encode("cp1252"), "text/html; charset=ISO-8859-1"),
        ("<meta charset=gb18030><p>café €</p>".encode("gb18030"), "text/html"),
        ("<p>café €</p>".encode("utf-16"), "text/html; charset=utf-8"),
        ('<?xml version="1.0" encoding="iso-8859-15"?><p>café €</p>'.encode("iso-8859-15"), "application/xhtml+xml"),
        ("<p>café €</p>".encode(), "text/html; charset=nonsense"),
    ],
)
def test_encodings(body, content_type):
    assert read(body, content_type).content.strip() == "café €"


@pytest.mark.parametrize(
    ("html", "is_shell"),
    [
        ('<div id="root"></div><script src="a.js"></script>', True),
        ("<h1>App</h1><p>Loading...</p><script>go()</script>", True),
        ('<p>Short page.</p><script src="analytics.js"></script>', False),
        ("<div></div>", False),
    ],
)
def test_shells(html, is_shell):
    assert read(html).is_shell is is_shell


@pytest.mark.parametrize("depth", [1500, 200_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(ContentError, match="nested"):
        read("<div>" * depth + "text")


@given(
    pieces(
        "<h1>",
        "</h1>",
        "<dl><dt>",
        "<dd>",
        "<table><td>",
        "<pre>",
        "<a href=x>",
        "</a>",
        "<nav>",
        "<main>",
        "&#xFDD0;",
        "&#xFDD1;7&#xFDD2;",
        "<p>",
    )
)
def test_any_markup_is_read_without_markers_left(html):
    assert not set(read(html).content) & set("\0\ufdd0\ufdd1\ufdd2\ufdd3")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<pre class="chroma"><span class="ln">1</span>x = 1\n<span class="ln">2</span>5 + y</pre>',
            "```\nx = 1\n5 + y\n```",
        ),
        (
            '<table><tr><th class="filename">a.py<tr><td class="linenos">1<td><pre>a\n  b</pre></table>',
            "```\na\n  b\n```",
        ),
        (
            '<pre><code><table><td class="gutter"><pre>1</pre><td><pre>a\n b</pre></table></code></pre>',
            "```\na\n b\n```",
        ),
        ("<article><div><aside>Never run as root.</aside></div></article>", "Never run as root."),
        ('<div class="section" id="navigation"><h2>Navigation</h2><p>Use keys.</p></div>', "Use keys."),
        ("<main><p>Click <button>Save</button> now.</p><button>Copy</button></main>", "Click Save now.\n"),
        ("<header><h1>Title</h1><p>Lead.</p></header><main><p>Body.</p></main>", "# Title\n\nLead.\n\nBody."),
        (
            "<label>Linux</label><label>macOS</label><p><span>timeout</span><span>integer</span>",
            "Linux macOS\n\ntimeout integer",
        ),
    ],
)
def test_markup_that_site_generators_produce(html, expected):
    assert expected in read(html).content


def test_what_only_looks_like_a_redirect_or_a_title():
    page = read(
        '<noscript><meta http-equiv="refresh" content="0;/no"></noscript><svg><title>Icon</title></svg><h1>C#</h1>x'
    )
    assert (page.redirect, page.document.title) == (None, "C#")
