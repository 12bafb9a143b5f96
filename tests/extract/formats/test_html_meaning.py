import pytest
from hypothesis import given
from readers import entries, markdown, pieces, read

ROOT = "<math><msqrt><mi>h</mi></msqrt></math>"
ANNOTATED = '<math><semantics><mi>h</mi><annotation encoding="application/x-tex">h_0</annotation></semantics></math>'
HIDDEN_ADDRESS = "11" + bytes(byte ^ 0x11 for byte in b"kiln@3").hex()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f'<span class="katex"><span>{ANNOTATED}</span><span aria-hidden="true">h0</span></span>', "$h_0$"),
        (f"<mjx-container><svg></svg><mjx-assistive-mml>{ROOT}</mjx-assistive-mml></mjx-container>", r"$\sqrt{h}$"),
        (f'<span class="mwe-math-element"><span style="display:none">{ROOT}</span><img alt="h"></span>', r"$\sqrt{h}$"),
        ('<span class="MathJax">h2</span><script type="math/tex; mode=display">h^2</script>', "$$h^2$$"),
        ("<math><mfrac><msup><mi>a</mi><mn>2</mn></msup><mi>b</mi></mfrac></math>", r"$\frac{a^{2}}{b}$"),
        (
            "<math><mover><mi>v</mi><mo>→</mo></mover><mroot><mi>x</mi><mn>3</mn></mroot></math>",
            r"$\vec{v}\sqrt[3]{x}$",
        ),
        ("<ul><li><input type=checkbox checked> Gas<li><input type=checkbox>Wood</ul>", "- [x] Gas\n- [ ] Wood"),
        ('<p>Runs on <svg aria-label="Linux"></svg> only.</p>', "Runs on Linux only."),
        ('<p><a href="/x">More<svg aria-label="external"></svg></a></p>', "More"),
        (f'<code>i <a data-cfemail="{HIDDEN_ADDRESS}">[email protected]</a></code>', "`i kiln@3`"),
        ('<h2>Gas <a href="#gas">\u200b</a></h2>', "## Gas"),
        ('<p><span data-cfemail="zz">[email protected]</span></p>', "[email protected]"),
        ("<p>ther&shy;mo\u200bco<wbr>u\u200dple می\u200cشود</p>", "thermocouple می\u200cشود"),
        ('<div class="alert alert-warning">It burns.</div>', "**Warning**\n\nIt burns."),
        ('<div class="admonition danger"><p class="title">Hot</p><p>Wait.</p></div>', "**Danger: Hot**\n\nWait."),
        ('<div class="warning"><p class="title">Warning</p><p>Wait.</p></div>', "**Warning**\n\nWait."),
        (
            '<div class="admonitionblock tip"><table><td><i title="Tip"></i><td>Wait.</table></div>',
            "Tip\n\nWait.",
        ),
        ('<div class="note"><h3>Note</h3><p>Wait.</p></div>', "**Note**\n\nWait."),
        ("<div><button><span>post</span><span>/firings</span></button><button>Copy</button></div>", "post /firings"),
        ('<button aria-expanded="false" aria-controls="a">Glazes</button><p id="a" hidden>Ash.</p>', "Glazes\n\nAsh."),
        ('<p>Shown.</p><p hidden>Thanks!</p><p style="display: none">Saved</p>', "Shown."),
    ],
)
def test_what_is_not_plain_text(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    ("icon", "text"),
    [
        ("<svg><title>Yes</title></svg>", "Yes"),
        ('<span role="img" aria-label="Yes"></span>', "Yes"),
        ('<svg></svg><span class="sr-only">Yes</span>', "Yes"),
        ('<i class="fa fa-check"></i>', "✓"),
        ('<svg class="lucide lucide-x"></svg>', "✗"),
    ],
)
def test_an_icon_fills_its_cell(icon, text):
    assert markdown(f"<table><tr><th>Gas<tr><td>{icon}</table>").endswith(f"| {text} |")


@pytest.mark.parametrize(
    "html",
    [
        """<div><input id=a type=radio><input id=b type=radio><div><label for=a>Gas</label><label for=b>Wood</label>
        </div><div><div>900</div><div>1200</div></div></div>""",
        """<div><input id=a type=radio><label for=a>Gas</label><div>900</div>
        <input id=b type=radio><label for=b>Wood</label><div>1200</div></div>""",
        """<div><ul role=tablist><li role=tab>Gas<li role=tab>Wood</ul>
        <div><div role=tabpanel>900</div><div role=tabpanel hidden>1200</div></div></div>""",
        """<nav><button role=tab aria-controls=b>Wood</button><button role=tab aria-controls=a>Gas</button></nav>
        <div id=a>900</div><div id=b style="display:none">1200</div>""",
        """<ul class=nav><li><a data-toggle=tab href=#a>Gas</a><li><a data-toggle=tab href=#b>Wood</a></ul>
        <div><div id=a>900</div><div id=b>1200</div></div>""",
    ],
)
def test_each_tab_is_named_before_its_panel(html):
    assert markdown(html) == "**Gas**\n\n900\n\n**Wood**\n\n1200"


@pytest.mark.parametrize(
    ("html", "title", "anchor"),
    [
        ('<h2 id="a">fire(<em>*args</em>, **kwargs)<a href="#a">¶</a></h2>', "fire(*args, **kwargs)", "a"),
        ('<h2><a href="#a" id="a">#</a> <b>Fire</b></h2>', "Fire", "a"),
        ('<h2 id="a">Fire<a href="#a"><i>link</i></a></h2>', "Fire", "a"),
        ('<h2><a href="#a">\\fire</a></h2>', "\\fire", "a"),
        ('<a id="a"></a><h2><span><a href="#a">◆&nbsp;</a></span>fire()</h2>', "fire()", "a"),
        ('<section id="m.a"><a href="s.html">Code</a><h4>fn fire</h4></section>', "fn fire", "m.a"),
        ('<dl><dt id="a">fire</dt><dd><dl class="field-list"><dt>Returns</dt><dd>Ash</dd></dl></dd></dl>', "fire", "a"),
        ('<div><h2>Yard</h2><a id="user-content-yard" href="#yard"><svg></svg></a></div>', "Yard", "yard"),
        ('<div id="yard"><h2>Yard</h2><a id="next"></a></div>', "Yard", "yard"),
    ],
)
def test_headings_and_their_anchors(html, title, anchor):
    found = entries(read(f"<p>Lead.</p>{html}<p>Text.</p>").document)
    assert [entry for entry in found if entry[1]] == [(title, anchor)]


@pytest.mark.parametrize(
    "boilerplate",
    [
        '<div id="gdprBanner"><h2>Your privacy</h2><p>We count visits.</p></div>',
        '<div class="site_cookie_notice">We count visits.</div>',
        '<ol class="docs-breadcrumbs"><li><a href="/">Home</a><li>Kiln</ol>',
        "<div><p>Was this page helpful?</p><button>Yes</button><button>No</button></div>",
        "<div><p><b>Was this page helpful?</b></p></div>",
        "<h4>Did this article help you?</h4>",
        '<p>Next: <a rel="next" href="b.html">Glazes</a>, Up: <a rel="up" href="./">Top</a></p>',
        '<div class="flex print:hidden"><a href="a.html">Clay</a><a href="b.html">Glazes</a></div>',
        '<a class="theme-edit-this-page" href="/edit">Edit</a>',
        '<ul class="table-of-contents"><li><a href="#use">Use</a></ul>',
        '<div id="MSearchResultsWindow">No Matches</div>',
        '<div><a href="a.html">← Previous: Clay</a> | <a href="b.html"><b>Next</b><i>Glazes</i></a> </div>',
        '<div aria-label="Breadcrumb"><a href="/">Home</a> / Kiln</div>',
        '<div class="pager">Page 1 of 3 <a href="b.html">Next</a></div>',
        '<div class="feedback">Was this page helpful? Tell us. <a href="#">Yes</a></div>',
    ],
)
def test_boilerplate_goes(boilerplate):
    assert read(f"<h1>Kiln</h1><p>Fire it slowly.</p>{boilerplate}").content == "# Kiln\n\nFire it slowly.\n"


@pytest.mark.parametrize(
    "html",
    [
        '<div id="pagination"><h2>Pagination</h2><p>Kept words</p></div>',
        '<div class="section" id="cookie-consent"><p>Kept words</p></div>',
        '<div id="pagination"><p>Kept words come in pages of fifty.</p></div>',
        '<section class="feedback-loop"><h2>The loop</h2><p>Kept words.</p></section>',
        '<p><a href="b.html">Next steps: Kept words</a></p>',
        "<p>Kept words ask: <q>Was this page helpful?</q></p>",
        '<p class="helpful-tip">Kept words.</p>',
        '<table><tr><td id="opt-pagination">Kept words<td>true</table>',
        '<div id="menu"><h2>Menu</h2><a href="a">Kept words</a> <a href="b">MenuItem</a></div>',
        '<div class="has-breadcrumbs"><p>Kept words</p></div>',
        '<div class="feedback"><pre>Kept words</pre></div>',
        '<p>Kept words, and see <a rel="next" href="b.html">glazes</a>.</p>',
        '<div class="toc"><a href="b.html">Kept words</a></div>',
    ],
)
def test_what_only_sounds_like_boilerplate_stays(html):
    assert "Kept words" in markdown(f"<p>{'Fire it slowly. ' * 9}</p>{html}")


def test_streamed_parts_take_their_places():
    page = read(
        """<main><h1>Kiln</h1><!--$?--><template id="B:0"></template><p>Loading</p><!--/$--><p>Last.</p></main>
        <div hidden id="S:0"><p>First.</p><template id="P:1"></template></div>
        <div hidden id="S:1"><p>Second.</p></div><script>$RS("S:1","P:1");$RC("B:0","S:0")</script>"""
    )
    assert (page.content, page.is_shell) == ("# Kiln\n\nFirst.\n\nSecond.\n\nLast.\n", False)


def test_a_declared_shadow_root_is_read_with_its_slots_filled():
    page = read(
        """<x-card><template shadowrootmode="open"><h2><slot name="title">Untitled</slot></h2><template>No</template>
        <slot></slot><p><a href="b.html">Inner</a></p></template><p>Body.</p><span slot="title">Kiln</span></x-card>"""
    )
    assert page.content == "## Kiln\n\nBody.\n\nInner\n"
    assert [link.url for link in page.links] == ["http://site.test/docs/b.html"]


@pytest.mark.parametrize(
    ("html", "is_shell"),
    [
        ('<h1>Contents</h1><ul><li><a href="a">Loading clay</a><li><a href="b">Firing</a></ul>', False),
        ('<h1>Contents</h1><nav><a href="a">Clay</a><a href="b">Firing</a></nav>', False),
        ('<div id="side-nav"></div><h1>clay.h</h1><div class="navpath"><a href="a">src</a></div>', False),
        ('<frameset><frame src="a"><frame src="b"></frameset>', False),
        ('<h1>App</h1><nav><a href="a">Clay</a><a href="b">Firing</a></nav><main></main>', True),
        ('<a href="a">Clay</a><a href="b">Firing</a><div id="root"></div>', True),
        ('<p>Loading...</p><a href="a">Home</a>', True),
    ],
)
def test_a_static_contents_page_is_no_shell(html, is_shell):
    assert read(f'<script src="count.js"></script>{html}').is_shell is is_shell


def test_an_index_of_letters_is_text():
    letters = [chr(code) for code in range(65, 91)] * 20
    assert read(" ".join(f'<a href="{letter}.html">{letter}</a>' for letter in letters)).content.split() == letters


def test_what_a_page_declares_of_itself():
    page = read(
        """<html lang="pt_BR"><meta name="docsearch:version" content="2.1"><link rel="canonical" href="/a">
        <link rel="alternate" hreflang="EN" href="/en/a"><link rel="alternate" href="/feed"><p>Forno."""
    )
    assert (page.language, page.version, page.canonical) == ("pt-br", "2.1", "http://site.test/a")
    assert page.alternates == {"en": "http://site.test/en/a"}


@given(
    pieces(
        *("<pre>", "</pre>", "<code>", "<br>", "<div class=line>", "<div class=fragment>", "</div>", "<h2>", "<li>"),
        *("<table><td class=gutter>1<td>", "<table class=memberdecls><td>", "<math>", "<mfrac>", "<mi>", "</math>"),
        *("<p role=tab aria-controls=a>", "<div id=a>", "<div class=warning>", "<button>", "<i title=x>", "<svg>"),
        *("<template shadowrootmode=open>", "<slot>", "</template>", '<template id="a">', '$RC("a","a")', "<main>"),
        *("<ul class=member-list>", "<div hidden>", "&#xFDD1;0&#xFDD1;", "&#64976;", "\\", "<a href=x>", "<dt>"),
    )
)
def test_any_mixture_is_read_with_no_marker_left(html):
    assert not set(read(html).content) & set("\0\ufdd0\ufdd1\ufdd2")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<p><a href="/a">Manual<span class="nx-sr-only"> (opens in a new tab)</span></a></p>', "Manual"),
        ('<p class="not-sr-only">Seen.</p>', "Seen."),
        (
            '<p>End.</p><div class="section_buttons"><table><tr><th>Next<tr><td><a href="b">Tips</a></table></div>',
            "End.",
        ),
        ('<div>File <a href="a"><div class="icon"></div></a><a href="b">a.hpp</a></div>', "File a.hpp"),
    ],
)
def test_aids_to_navigation_go(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(("text", "target"), [("", "http://site.test/docs/b.html"), ("It is explained in ", None)])
def test_a_page_that_is_only_a_link_to_its_canonical_address_leads_there(text, target):
    assert read(f'<link rel=canonical href="b.html"><p>{text}<a href="b.html">b.html</a></p>').redirect == target


def test_an_empty_search_box_makes_no_shell():
    search = '<div id="MSearchResultsWindow"><div id="SRResults"></div></div>'
    assert not read(f'<script src="a.js"></script><nav><a href="b">b</a></nav>{search}<h1>a.md</h1>').is_shell


def test_a_secret_that_only_the_description_or_a_menu_holds_is_masked():
    token = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY1z2A"
    assert read(f'<meta name="description" content="Use {token}"><h1>Kiln</h1>').description == "Use REDACTED"
    [link] = read(f'<nav><a href="/keys">{token}</a></nav><main><h1>Kiln</h1><p>It fires clay.</p></main>').links
    assert link.text == "REDACTED"


def test_a_table_that_only_lays_out_a_note_is_undone():
    note = '<div class="admonitionblock"><table><tr><td>Note</td><td>Fire it slowly.</td></tr></table></div>'
    assert read(f"<h1>Kiln</h1>{note}").content == "# Kiln\n\nNote\n\nFire it slowly.\n"
