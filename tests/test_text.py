"""Pages, Markdown, code and terms: the pure layer."""

import gzip
import json
import zlib

import pytest
from helpers import pdf
from hypothesis import given
from hypothesis import strategies as st

from kbstore.errors import ContentError
from kbstore.text import terms, urls
from kbstore.text.chunks import LARGEST_CHUNK
from kbstore.text.files import file_format, read_file, read_text
from kbstore.text.packed import PackedFile, is_packed, pack, unpack
from kbstore.text.pages import Reading, read_page
from kbstore.text.site_maps import read_site_map


def read(html, content_type="text/html", **reading):
    body = html if isinstance(html, bytes) else html.encode()
    return read_page("http://site.test/docs/a.html", body, content_type, "", Reading(**reading))


def headings(text, name):
    return list(dict.fromkeys(chunk.heading for chunk in read_text(text, name).chunks if chunk.heading))


def pieces(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=8), max_size=60).map("".join)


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


def test_a_heading_inside_a_fence_is_not_a_section():
    assert len(read_text("# Run\n\nText.\n\n~~~sh\n# build\nmake\n~~~\n", "markdown").chunks) == 1


def test_code_blocks_and_rows_stay_whole():
    block = "```\n" + "line of code\n\n" * 120 + "```\n"
    rows = [f"| row {n} | {'cell ' * 20}|\n" for n in range(60)]
    chunks = read_text(f"# T\n\n{'word ' * 100}\n\n{block}\n{''.join(rows)}", "markdown").chunks
    assert all(any(whole in chunk.text for chunk in chunks) for whole in (block, *rows))


def test_python_is_cut_with_decorators_comments_and_qualified_names():
    methods = "".join(f"    def method_{n}(self):\n        return {'1 + ' * 40}1\n\n" for n in range(4))
    source = f"import os\n\n# Why.\n@cached\ndef first():\n    pass\n\n\nclass Big:\n    'Doc.'\n\n{methods}LIMIT = 3\n"
    chunks = {chunk.heading: chunk for chunk in read_text(source, "python").chunks}
    assert list(chunks) == ["", "first", "Big", *(f"Big > method_{n}" for n in range(4))]
    assert chunks["first"].text.strip() == "# Why.\n@cached\ndef first():\n    pass"
    assert "LIMIT = 3" in chunks[""].text


LONG = "/* " + "x " * 300 + "*/"


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.js", f"// é\nexport const go = () => 1;\nclass A {{\n  run() {{ {LONG} }}\n}}\n", ["go", "A", "A > run"]),
        ("a.ts", "interface Shape { a: number }\nexport function area(s: Shape) {}\n", ["Shape", "area"]),
        (
            "a.d.ts",
            'declare module "m" {\n  function f(): void;\n}\ndeclare function g(): void;\n',
            ["m", "m > f", "g"],
        ),
        ("a.js", "(function () {\n  function inner() {}\n})();\n", ["inner"]),
        ("a.h", "class Later;\n/* Opens. */\nextern FILE *fopen (const char *name);\nint count;\n", ["fopen"]),
        ("a.tsx", "function View() { return <p/> }\n", ["View"]),
        ("a.go", "package a\ntype T struct{}\nfunc (t *T) Run() {}\nfunc Go() {}\n", ["T", "T.Run", "Go"]),
        ("a.rs", f"#[derive(X)]\nstruct S;\nimpl<T> B<T> {{\n  fn new() {{ {LONG} }}\n}}\n", ["S", "B", "B > new"]),
        ("A.java", f"class A {{\n  @Test\n  void run() {{ {LONG} }}\n}}\n", ["A", "A > run"]),
        ("a.c", "#ifdef X\nstatic char *name(void) { return 0; }\n#endif\n", ["name"]),
        ("a.cpp", "namespace n {\ntemplate <class T>\nT &A::get() { }\n}\n", ["n", "n > A::get"]),
        (
            "a.rst",
            "Top\n===\n\nText.\n\nSub\n---\n\nMore.\n\n.. function:: f(x)\n\n   Does.\n",
            ["Top", "Top > Sub", "Top > Sub > f(x)"],
        ),
        ("a.py", "def broken(:\n    pass\n", []),
    ],
)
def test_outlines(path, source, expected):
    assert headings(source, file_format(path)) == expected


def test_pdf_pages_are_anchors():
    chunks = read_file(pdf("First page text", "Second page text"), "pdf").chunks
    assert "".join(chunk.text for chunk in chunks).split() == "First page text Second page text".split()
    assert [chunk.anchor for chunk in chunks] == ["page=1", "page=2"]
    with pytest.raises(ContentError, match="PDF"):
        read_file(b"%PDF-1.4 rubbish", "pdf")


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
        "&#1;",
        "&#3;",
        "<p>",
    )
)
def test_any_markup_is_read_without_markers_left(html):
    assert not set(read(html, link_context=True).content) & set("\0\1\2\3")


def test_terms():
    assert terms.words("loadUserPrefs Café 失败重试") == "load user prefs loaduserprefs cafe 失败 败重 重试 试".split()
    assert terms.words("हिन्दी C++") == ["हिन्दी", "c", "plusplus", "cplusplus"]


@given(
    st.lists(
        pieces("retries", "retrying ", "hoping", "keys ", "Café", "_", " ", "possibility", "重试", "getURL"), max_size=3
    )
)
def test_finding_stems_agrees_with_splitting(texts):
    wanted = set(terms.stems("key retry hope cafe possible 重试 url"))
    found = [[each for _, each in places] for places in terms.find_stems(texts, wanted)]
    assert found == [[each for each in terms.stems(text) if each in wanted] for text in texts]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("c?utm_source=x&id=%7e#top", "http://site.test/a/c?id=~"),
        ("HTTP://user:pw@Site.Test:80/x;jsessionid=1/../y z", "http://site.test/y%20z"),
        ("?PHPSESSID=1", "http://site.test/a/b"),
        ("mailto:a@b", None),
        ("http://[", None),
    ],
)
def test_url_spelling(reference, expected):
    assert urls.resolve("http://site.test/a/b", reference) == expected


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


def test_site_maps():
    base = "http://site.test/docs/"
    sitemap = f"<urlset><url><loc> {base}a?x=1&amp;y=2 </loc><image:loc>{base}i.png</image:loc></url></urlset>"
    assert read_site_map(base + "s.xml.gz", gzip.compress(sitemap.encode())).urls == [base + "a?x=1&y=2"]
    assert read_site_map(base + "llms.txt", b"# T\n- [Retry](r.md): backoff\n").labels == [(0, "Retry backoff")]
    old_sphinx = b'Search.setIndex({docnames:["a","b/index"],titles:["A","B"],terms:{retri:1,job:[0,1]},titleterms:{}})'
    sphinx = read_site_map(base + "searchindex.js", old_sphinx, "/")
    assert (sphinx.urls, sphinx.pages_by_term["retri"]) == ([base + "a/", base + "b/"], [1])
    inventory = b"#\n#\n#\n#\n" + zlib.compress(b"m.f py:function 1 api.html#$ -\n")
    assert read_site_map(base + "objects.inv", inventory).labels == [(0, "m.f")]
    mkdocs = json.dumps({"docs": [{"location": "g/#x", "title": "T", "text": "retries"}]}).encode()
    assert read_site_map(base + "search/search_index.json", mkdocs).urls == [base + "g/"]
    assert read_site_map(base + "llms.txt", b"<!DOCTYPE html><a href=x>[a](b)</a>").urls == []


JSON = st.recursive(st.none() | st.integers(-2, 3) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3))
INDEXES = st.fixed_dictionaries(
    dict.fromkeys(("docnames", "titles", "docs"), JSON)
    | dict.fromkeys(("terms", "titleterms", "alltitles"), st.dictionaries(st.text(max_size=2), JSON, max_size=2))
)


@given(
    st.binary()
    | pieces("<url>", "<loc>", "http://a/", "\x1f\x8b").map(str.encode)
    | INDEXES.map(json.dumps).map(str.encode),
    st.sampled_from(["sitemap.xml", "llms.txt", "searchindex.js", "objects.inv", "search_index.json"]),
)
def test_any_map_is_read_as_consistent_data(body, name):
    site_map = read_site_map(f"http://site.test/{name}", body)
    positions = [at for at, _ in site_map.labels] + [at for pages in site_map.pages_by_term.values() for at in pages]
    assert all(0 <= at < len(site_map.urls) for at in positions)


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
