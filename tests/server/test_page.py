"""The web page, in one real browser."""

import re
import shutil
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from helpers import Answer, Site, change, filler, kill, page, run, serving, start, tree_site, wait_until, write_tree
from playwright.sync_api import expect, sync_playwright
from selectolax.lexbor import LexborHTMLParser

from kbstore import KnowledgeBase
from kbstore.search.parts import PART_CHARS

CITED = "[data-cited]"
MARKUP = "<img src=x onerror=alert(1)>"
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 700}
both_sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
SETTINGS = "".join(
    f'<dl class="py data"><dt id="{name}">{name}</dt><dd><p>{text}</p></dd></dl>'
    for name, text in [
        *((f"OPTION_{n}", filler(n, 90)) for n in range(12)),
        ("SECRET_KEY", 'Signs the session cookie. See <a href="guide.html#limits"><code>limits()</code></a>.'),
        ("TIMEOUT", f'{filler(20, 300)}</p><p id="lost"><a href="lost.html">Lost page</a>'),
    ]
)
GUIDE = f"""<h1>Guide</h1><p>{filler(30, 400)}</p><h2 id="limits">Wombat limits</h2><p>A wombat has limits.</p>
<table><tr><th>Name</th><th>Most</th></tr><tr><td>burrows</td><td>7</td></tr></table>
<pre><code class="language-python">def dig():\n    return "wombat"</code></pre>
<p>See <a href="#calls">the table</a>, <a href="config.html#lost">a note</a>
and <a href="ELSEWHERE">the other site</a>.</p>
<h2>Calls</h2><p>{filler(31, 400)}</p><div id="calls"><p>Table 1. Calls</p><table><tr><th>Name</th><th>Does</th></tr>
{"".join(f"<tr><td>call_{n}</td><td>{filler(n, 20)}</td></tr>" for n in range(80))}</table></div>
<p>{filler(32, 400)}</p>"""
HOSTILE = f"""# Quokka {MARKUP}

A quokka {MARKUP} <script>alert(1)</script> calls __init__, ![a picture](http://pictures.invalid/a.png),
[one](javascript:alert(1)), [two](vbscript:x),
[three](tel:1), [web](https://elsewhere.invalid/"x) and [code](app.py#L3).

| a |
|--:|
| `</code>{MARKUP}` |

```"><img src=x>
</pre>{MARKUP}
```
"""
LISTING = (
    "# Call print() in a loop\n\n```python\n"
    + "step = 1\n" * 200
    + "def echidna(): ...\n"
    + "step = 2\n" * 50
    + "```\n"
)
FUNCTIONS = "".join(f"def step_{n}():\n    return '{filler(n, 50)}'\n\n\n" for n in range(40))


@pytest.fixture(scope="module")
def browser(pytestconfig):
    with sync_playwright() as playwright:
        if firefox := pytestconfig.getoption("firefox"):
            # Playwright cannot follow a page out of the back-forward cache. In Chromium, it turns that off by itself.
            uncached = {"browser.sessionhistory.max_total_viewers": 0}
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=firefox, firefox_user_prefs=uncached
            )
        else:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=30_000)
        with closing(browser):
            yield browser


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A served file, which tests may add to. Its first site is gone by the time that it is read."""
    folder = tmp_path_factory.mktemp("library")
    other = Site({"/": page("Burrows", "A burrow is deep.")})
    home = page("Home", "Welcome.", ["config.html", "guide.html", "https://elsewhere.invalid/"])
    guide = GUIDE.replace("ELSEWHERE", other.url())
    site = Site({"/": home, "/config.html": f"<h1>Settings</h1>{SETTINGS}", "/guide.html": guide})
    long = "".join(f"# Chapter {n}\n\n{filler(n, 2000)}\n\n" for n in range(PART_CHARS // 10_000 + 5))
    with KnowledgeBase(folder / "kb.db") as kb:
        kb.crawl(site.url(), name="docs")
        kb.digest(site.url(), "kubernetes autoscaling", name="docs")
        kb.crawl(other.url(), name="lib")
        site.stop()
        files = {"app.py": f"{FUNCTIONS}def make_reply(tone):\n    return 2\n", "notes.md": HOSTILE}
        kb.snapshot(write_tree(folder / "lib", files), label="2.0")
        files |= {
            "app.py": f"{FUNCTIONS}def make_reply():\n    return 1\n",
            "gone.md": "---\nstatus: deprecated\n---\n# Dropped\n\nNo bilby.",
        }
        kb.snapshot(write_tree(folder / "lib", files), label="1.0")
        twice = "def twice(): ...\n\n\n" + FUNCTIONS + "def twice(again): ...\n\n\n" + FUNCTIONS
        texts = {f"{n}.py": f"def feed_numbat():\n    return '{filler(n, 180)}'\n" for n in range(24)}
        kb.snapshot(write_tree(folder / "book", texts | {"book.md": long, "C#/list.md": LISTING, "twice.py": twice}))
        with serving("--db", folder / "kb.db", "--rate-limit", "9999/minute") as client:
            yield SimpleNamespace(url=str(client.base_url), client=client, kb=kb, site=site, other=other)
    other.stop()


@pytest.fixture(scope="module")
def window(browser):
    with closing(browser.new_context()) as context:
        yield context


@pytest.fixture
def visit(window, library):
    """No view may raise an error, break the page's policy, or ask for anything beyond its own address."""
    tab, faults, bases = window.new_page(), [], []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    tab.on("request", lambda request: request.url.startswith(("data:", *bases)) or faults.append(request.url))

    def visit(size=DESKTOP, base=library.url, **fields):
        bases.append(base)
        tab.set_viewport_size(size)
        tab.goto(f"{base}?{urlencode(fields)}")
        return tab

    yield visit
    tab.close()
    assert faults == []


@pytest.fixture
def fetch(library):
    """Views are whole documents, so what they say can be checked without the browser."""
    return lambda address="", **fields: LexborHTMLParser(library.client.get(address or f"?{urlencode(fields)}").text)


def said(view, selector):
    return [" ".join(node.text().split()) for node in view.css(selector)]


def link(view, text):
    return next(node.attrs["href"] for node in view.css("main a") if text in node.text())


def submit(tab, field, text):
    tab.fill(field, text)
    tab.press(field, "Enter")


def scroll(tab, to):
    tab.evaluate("to => scrollTo(0, to)", to)
    is_at(tab, to)


def is_at(tab, position):
    wait_until(lambda: abs(tab.evaluate("scrollY") - position) < 2, 30)


def select(tab, selector):
    tab.locator(selector).first.evaluate("node => getSelection().selectAllChildren(node)")
    selected = selection(tab)
    assert selected
    return selected


def selection(tab):
    return tab.evaluate("String(getSelection())")


def test_an_entry_is_shown_first_and_opens_in_the_reader_whose_links_work_offline(library, visit):
    tab = visit(query="SECRET_KEY")
    expect(tab).to_have_title("SECRET_KEY · kbstore")
    expect(tab.locator("#view h1")).to_contain_text("Answered")
    first = tab.locator("article").first
    expect(first.locator("mark").first).to_have_text("SECRET_KEY")
    expect(first.locator(".text")).to_have_text(re.compile(r"^Signs the session cookie"))
    first.locator("h2 a").click()
    expect(tab.locator(CITED)).to_have_text("SECRET_KEY")
    expect(tab.locator(CITED)).to_be_in_viewport()
    expect(tab.locator("#outline [aria-current]")).to_have_text("SECRET_KEY")
    tab.click(".text a:has(code)")
    expect(tab.locator(CITED)).to_have_text("Wombat limits")
    tab.click("text=the table")
    expect(tab.locator("text=Table 1. Calls")).to_be_in_viewport()
    expect(tab.locator("#outline [aria-current]")).to_have_text("Calls")
    tab.click("text=a note")
    expect(tab.locator(CITED)).to_have_text("Lost page")
    expect(tab.locator(CITED)).to_be_in_viewport()
    tab.click("text=Lost page")
    expect(tab.locator("text=Open it on the web")).to_have_attribute("href", library.site.url("/lost.html"))


@both_sizes
def test_a_result_opens_at_its_text_and_the_place_lasts_through_typing_reload_and_back(library, visit, size):
    tab = visit(size, query="call_61", source="docs")
    tab.locator("article h2 a").first.click()
    expect(tab.locator(f"tr{CITED} mark").first).to_have_text("call_61")
    expect(tab.locator(CITED)).to_be_in_viewport()
    scroll(tab, 900)
    tab.keyboard.press("/")
    tab.keyboard.type("feed_numbat")
    assert tab.evaluate("scrollY") == 900
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("feed_numbat · kbstore")
    tab.go_back()
    expect(tab).to_have_title("Guide · kbstore")
    is_at(tab, 900)
    expect(tab.locator("#query")).to_have_value("call_61")
    expect(tab.locator("#source")).to_have_value("docs")

    tab.locator("text=the other site").focus()
    position = tab.evaluate("scrollY")
    tab.reload()
    expect(tab.locator("text=the other site")).to_be_focused()
    is_at(tab, position)
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Burrows · kbstore")
    assert tab.url.startswith(library.url)
    tab.go_back()
    expect(tab.locator("text=the other site")).to_be_focused()
    is_at(tab, position)


@both_sizes
def test_the_outline_moves_the_place_and_the_keyboard_and_back_returns(library, visit, size):
    tab = visit(size, read=library.site.url("/config.html"))
    for key in ("Tab", "Enter", "Tab"):
        tab.keyboard.press(key)
    expect(tab.locator("main .tag")).to_be_focused()
    scroll(tab, 500)
    if size == PHONE:
        tab.locator("#show-outline").press("Enter")
    tab.locator("#outline >> text=TIMEOUT").press("Enter")
    expect(tab.locator(".entry >> text=TIMEOUT")).to_be_in_viewport()
    expect(tab.locator("#outline")).to_be_visible(visible=size == DESKTOP)
    tab.keyboard.press("Tab")
    expect(tab.locator("text=Lost page")).to_be_focused()
    selected = select(tab, ".text p >> nth=1")
    tab.evaluate("history.back()")
    is_at(tab, 500)
    assert selection(tab) == selected


def test_two_definitions_of_one_name_each_have_their_place(visit):
    tab = visit(read="twice.py")
    tab.locator("#outline >> text=twice").last.click()
    expect(tab.locator(".line:has(:target)")).to_have_text("def twice(again): ...")
    expect(tab.locator(".line:has(:target)")).to_be_in_viewport()


def test_a_phones_menu_opens_over_the_place_and_escape_closes_it(visit):
    tab = visit(PHONE, query="feed_numbat")
    scroll(tab, 100)
    tab.click("#menu")
    expect(tab.locator("#sidebar")).to_be_visible()
    tab.keyboard.press("Escape")
    expect(tab.locator("#sidebar")).to_be_hidden()
    is_at(tab, 100)
    tab.click("#menu")
    tab.click("#sidebar a[href*=crawl]")
    expect(tab.locator("#report")).to_be_in_viewport()
    expect(tab.locator("#sidebar")).to_be_hidden()


def test_an_address_without_a_fragment_or_with_its_fields_there_opens_at_the_cited_lines(library, visit):
    tab = visit(read="C#/list.md:204-205")
    expect(tab.locator(".text .nf")).to_be_in_viewport()
    tab.goto(f"{library.url}#" + urlencode({"read": 'File "/srv/lib/app.py", line 2, in make_reply'}))
    expect(tab.locator(CITED).last).to_have_text("return 2")
    expect(tab.locator(CITED).last).to_be_in_viewport()
    expect(tab.locator(".warning")).to_contain_text("line 2 is not in make_reply here")
    expect(tab.locator(".warning")).to_be_in_viewport()


def test_a_filter_searches_anew_keeps_the_focus_and_matches_the_search(visit):
    tab = visit(query="make_reply", source="lib@2.0")
    expect(tab.locator("#source")).to_have_value("lib@2.0")
    tab.select_option("#source", "lib@1.0")
    expect(tab.locator("article").first).to_contain_text("return 1")
    expect(tab.locator("#source")).to_be_focused()
    tab.select_option("#type", "grep")
    expect(tab.locator("#view h1")).to_have_text("1 line in 1 document.")
    tab.reload()
    expect(tab.locator("#type")).to_have_value("grep")
    expect(tab.locator("#source")).to_have_value("lib@1.0")
    tab.click(".matches mark")
    expect(tab.locator(CITED)).to_have_text("def make_reply():")
    expect(tab.locator(f"{CITED} mark")).to_have_text("make_reply")


def test_a_grep_option_keeps_the_focus_and_the_count_in_view(visit):
    tab = visit(query="feed", context_type="grep")
    tab.locator("#fixed").press("Space")
    tab.wait_for_url(re.compile("fixed=1"))
    expect(tab.locator("#fixed")).to_be_focused()
    assert tab.evaluate("scrollY") == 0


def test_a_site_is_read_from_its_start_page_and_its_numbered_contents_are_links(library, visit, serve):
    contents = '<h1>Contents</h1><p><a href="fire.html">1. Firing</a></p><p>See <a href="fire.html#cone">#12</a>.</p>'
    firing = f"""<h1>Oven</h1><h2 id="cone">soak()</h2><p>Holds the heat for a number of minutes.</p>
    <p>{filler(40, 100)}</p><p>An oven may soak twice.</p>"""
    site = serve({"/": contents, "/fire.html": firing})
    library.kb.crawl(site.url(), name="oven")
    tab = visit(browse="oven")
    tab.click("text=its start page")
    expect(tab.locator(".text a")).to_have_text(["Firing", "#12"])
    tab.click(".text a >> text=#12")
    expect(tab.locator(CITED)).to_have_text("soak()")
    # A question that names a section opens at its top, though a later line has the same words.
    visit(query="Oven.soak", source="oven").locator("article h2 a").first.click()
    expect(tab.locator(CITED)).to_have_text("soak()")


def test_rows_that_arrive_above_the_readers_place_leave_it_and_the_selection_alone(library, visit, tmp_path):
    def store(step):
        library.kb.snapshot(write_tree(tmp_path / "shelf", {f"{n}.txt": f"Jar {n}." for n in range(100, 190, step)}))

    store(3)
    tab = visit(PHONE, browse="shelf")
    row = "#documents a >> text=145.txt"
    tab.locator(row).evaluate("row => row.scrollIntoView()")
    selected = select(tab, row)
    store(1)
    expect(tab.locator("#documents li")).to_have_count(90)
    expect(tab.locator(row)).to_be_in_viewport()
    assert selection(tab) == selected


def test_passages_have_tables_highlighted_code_and_marked_gaps(fetch):
    first = fetch(query="wombat limits").css_first("article")
    assert said(first, "td") == ["burrows", "7"]
    assert (said(first, "pre .k")[0], said(first, "pre mark")) == ("def", ["wombat"])
    assert first.css_first("pre").text() == 'def dig():\n    return "wombat"'
    assert "[…]" in fetch(query="call_61", source="docs").text()


def test_citations_open_code_a_path_with_a_hash_sign_and_a_later_part(fetch):
    code = fetch(link(fetch(query="make_reply", source="lib@1.0"), "make_reply"))
    assert (said(code, CITED), len(code.css(".line"))) == (["def make_reply():", "return 1"], 162)
    assert said(fetch(read="C#/list.md#call-print-in-a-loop"), CITED) == ["Call print() in a loop"]
    later = fetch(read="book.md#chapter-43")
    assert (said(later, CITED), said(later, ".pager")[0]) == (["Chapter 43"], "Part 2 of 2 Previous")
    assert len(fetch(link(later, "Previous")).css(".text h1") + later.css(".text h1")) == 45


def test_a_cited_page_of_a_pdf_opens_at_the_section_that_is_quoted(library, fetch, tmp_path):
    (tmp_path / "depot").mkdir()
    shutil.copy(Path(__file__).parents[1] / "samples/depot.pdf", tmp_path / "depot")
    library.kb.snapshot(tmp_path / "depot")
    assert said(fetch(link(fetch(query="Keeper role delete", source="depot"), "Roles")), CITED) == ["1. Roles"]


def test_a_question_in_other_words_can_be_given_more_words_or_narrowed(fetch):
    view = fetch(query="how do I protect what the visitor's browser remembers")
    assert "Answered" not in said(view, "h1")[0]
    assert {"docs", "lib", "book"} <= set(said(view, ".pager a"))
    fields = {each.attrs["name"]: each.attrs["value"] or "" for each in view.css("#other-words input")}
    assert "SECRET_KEY" in said(fetch(**fields | {"also": "signs the session cookie"}), "article h2")[0]
    assert said(fetch(link(view, "book")), ".pager a") == ["Search everything"]


def test_grep_counts_all_pages_through_the_documents_and_explains_a_bad_pattern(fetch):
    first = fetch(link(fetch(query="feed_numbat"), "Every line"))
    assert said(first, "h1") == ["24 lines in 24 documents."]
    second = fetch(link(first, "Next"))
    assert said(second, ".pager") == ["Documents 21–24 of 24 Previous"]
    assert len({*said(first, "article h2"), *said(second, "article h2")}) == 24
    assert said(fetch(query="FEED_n.m", context_type="grep", ignore_case=1, path="7.py"), "mark") == ["feed_num"]
    assert said(fetch(query="burrows", context_type="grep", source="docs"), ".matches .note") == [
        "Guide › Wombat limits"
    ]
    assert "not a regular expression" in said(fetch(query="(", context_type="grep"), "h1")[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"query": "quokka"},
        {"query": "img", "context_type": "grep"},
        {"read": "notes.md", "query": "img src lt"},
        {"diff": "notes.md", "changes": "lib@2.0"},
        {"query": f'">{MARKUP}', "also": f'">{MARKUP}'},
        {"query": "a", "source": f'">{MARKUP}'},
        {"read": f"javascript://{MARKUP}"},
    ],
)
def test_stored_and_typed_text_stays_text(fetch, fields):
    view = fetch(**fields).body
    assert MARKUP in view.text() + view.css_first("#query").attrs["value"]
    assert view.css("img, script, [style], [onerror]") == []
    assert all(re.match(r"[?#]|\./|https?://", each.attrs["href"]) for each in view.css("a[href]"))


def test_a_site_and_its_code_are_one_library_whose_versions_compare_in_order(fetch):
    view = fetch(browse="lib")
    assert said(view, "#sidebar [aria-current] small") == ["Site · latest · 1 document", "Files · 2.0 · 2 documents"]
    assert said(fetch(link(view, "app.py")), "#source [selected]") == ["lib"]
    assert said(view, "#part-folder li > a") == ["2.0", "1.0"]
    chosen = {each.attrs["name"]: (each.css("[selected]") or each.css("option"))[0] for each in view.css("main select")}
    changes = fetch(**{name: option.attrs["value"] for name, option in chosen.items()})
    assert said(changes, "main h2") == said(fetch(link(view, "since 1.0")), "main h2") == ["1 changed", "1 removed"]
    assert said(fetch(link(changes, "app.py")), ".added")[-1] == "+ return 2"
    removed = fetch(link(changes, "gone.md"))
    assert said(removed, ".pager a") == ["All changes", "Read the old text"]
    old = fetch(link(removed, "old text"))
    assert (said(old, "h1"), said(old, ".status")) == (["Dropped"], ["deprecated"])
    assert said(fetch(query="bilby", source="lib@1.0"), "article .status") == ["deprecated"]


def test_a_question_about_an_upgrade_leads_to_the_public_names(fetch):
    names = fetch(link(fetch(query="what breaks from lib 1.0 to 2.0?"), "The public names that differ"))
    assert said(names, "main li") == ["app.make_reply: needs tone - make_reply() + make_reply(tone)"]
    assert said(fetch(link(names, "app.make_reply")), CITED)[0] == "def make_reply(tone):"


def test_a_crawl_says_all_that_status_says(library, fetch):
    lines = run("status", 2, "--db", library.kb.database.path).stdout.partition("\n\n")[0].splitlines()
    assert {"Never seen on a stored page", "Left out"} <= {line.partition(":")[0] for line in lines}
    view = fetch(crawl=2)
    assert said(view, "#report p") == [line for line in lines if not line.startswith("Failed: ")]
    assert said(view, "#failures li *") == [library.site.url("/lost.html"), "HTTP 404 Not Found"]


def test_a_bad_address_is_explained(fetch):
    for fields, message in (
        ({"query": "a", "context_type": "x"}, "bad value for context_type: Input should be 'all', 'doc'"),
        ({"crawl": "x"}, "bad value for crawl"),
        ({"browse": "nope"}, "nope"),
    ):
        assert message in said(fetch(**fields), "main [role=alert]")[0]


def test_changes_follow_a_refresh_while_links_keep_to_what_they_showed(library, visit, fetch, serve):
    kb, texts = library.kb, {name: f"{name} is cold. {filler(n)}" for n, name in enumerate("abcdefgh")}
    site = serve({f"/{name}": page(name, text) for name, text in texts.items()} | {"/": page("Home", "", texts)})
    first = kb.crawl(site.url(), name="kiln", label="1.0")["crawl_id"]
    site.routes["/a"] = page("a", texts["a"].replace("cold", "warm"))
    del site.routes["/c"]
    kb.refresh("kiln")
    tab = visit(changes="kiln")
    changed, removed = (tab.get_attribute(f"main li >> text={site.url(path)}", "href") for path in ("/a", "/c"))
    site.routes |= {f"/{name}": page(name, texts[name].replace("cold", "hot")) for name in "ab"}
    kb.refresh("kiln")
    expect(tab.locator("main li")).to_have_text([site.url("/a"), site.url("/b")])
    expect(tab.locator("main")).not_to_contain_text(re.compile(r"\dT\d|UTC"))

    kb.crawl(site.url(), name="kiln", label="2.0")
    diff = fetch(changed)
    assert [line[:11] for line in said(diff, ".removed, .added")] == ["-a is cold.", "+a is warm."]
    assert said(fetch(link(diff, "All changes")), "main li") == [site.url("/a"), site.url("/c")]
    assert "a is warm" in fetch(link(diff, "new text")).text()
    assert "c is cold" in fetch(link(fetch(removed), "old text")).text()
    then = fetch(link(fetch(crawl=first), site.url("/a")))
    assert ("a is cold" in then.text(), said(then, "main .tag")) == (True, ["kiln@1.0"])
    assert "a is hot" in fetch(link(then, "Open today's")).text()


@pytest.mark.skipif(not AXE.exists(), reason="axe-core is missing; scripts/test installs it with npm")
@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def test_every_view_passes_the_accessibility_checker_and_fits_the_window(library, visit, size, scheme):
    compared = {"old": "lib@1.0", "changes": "lib@2.0"}
    for fields in (
        {},
        {"query": "where does a wombat sleep"},
        {"query": "step_1\\b", "context_type": "grep"},
        {"read": library.site.url("/guide.html#limits")},
        {"read": "7.py:1-2"},
        {"browse": "lib"},
        compared | {"api": 1},
        compared | {"diff": "app.py"},
        {"crawl": 2},
    ):
        tab = visit(size, **fields)
        tab.evaluate("scheme => { document.documentElement.style.colorScheme = scheme }", scheme)
        tab.evaluate(AXE.read_text())
        found = tab.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)")
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == [], fields
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_token_behind_a_proxy_reaches_no_other_port_and_polls_tell_of_a_failure_or_a_change(library, browser, serve):
    db = library.kb.database.path
    with (
        serving("--db", db, KBSTORE_API_TOKEN="sesame") as first,
        serving("--db", db, KBSTORE_API_TOKEN="barley") as second,
    ):
        behind = [first]

        def forward(request):
            """It rewrites the Host, as nginx does by default."""
            if not behind:
                return Answer("Bad gateway", 502)
            headers = {name: each.encode("latin-1") for name, each in request.headers.items() if name != "Host"}
            reply = behind[0].get(request.path.removeprefix("/team/kb"), headers=headers)
            kept = {
                name: each
                for name, each in reply.headers.items()
                if re.search("policy|cookie|cache|authenticate", name)
            }
            return Answer(reply.content, reply.status_code, kept, reply.headers.get("content-type", ""))

        proxy = serve({"*": forward})
        neighbour = serve({"*": f'<a href="{proxy.url("/team/kb/")}">kb</a>'})
        typed = {"username": "", "password": "sesame", "origin": proxy.url("")}
        with closing(browser.new_context(http_credentials=typed)) as context:
            tab = context.new_page()
            tab.goto(proxy.url("/team/kb/?read=app.py:161-162"))
            expect(tab.locator(CITED).last).to_have_text("return 2")
            expect(tab.locator(CITED).last).to_be_in_viewport()
            tab.goto(neighbour.url("/team/kb/"))
            assert not any({"Cookie", "Authorization"} & set(each.headers) for each in neighbour.seen)
            tab.click("a")
            expect(tab.locator("#view h1")).to_have_text("Sources")

            behind[:] = []
            expect(tab.locator("#notice")).to_contain_text("HTTP 502")
            behind[:] = [first]
            expect(tab.locator("#notice")).to_be_hidden()
            behind[:] = [second]
            expect(tab.locator("#notice")).to_contain_text("The token has changed")
            expect(tab.locator("#view h1")).to_have_text("Sources")


def test_a_missing_file_fills_and_its_crawl_is_followed_through_a_kill_with_the_readers_place_kept(visit, serve):
    routes, gate = tree_site(6, fanout=1), threading.Event()
    site = serve(routes | {"/p3": lambda _: gate.wait(60) and routes["/p3"]})
    with serving() as client:
        tab = visit(PHONE, str(client.base_url), crawl=1)
        expect(tab.locator("#view")).to_contain_text(f"kbstore crawl URL --db {Path('kb.db').resolve()}")
        expect(tab.locator("#sidebar")).to_contain_text("None yet.")
        assert not Path("kb.db").exists()
        Path("kb.db").touch()
        tab.reload()
        expect(tab.locator("#view h1")).to_have_text("Nothing is stored yet")
        crawler = start("crawl", site.url())
        try:
            expect(tab.locator("#report")).to_contain_text(re.compile("3 stored.*running"))
        finally:
            kill(crawler)
            gate.set()
        expect(tab.locator(".command")).to_have_text(f"kbstore resume 1 --db {Path('kb.db').resolve()}")

        tab.click("summary >> text=Rounds")
        table, row = tab.locator("details table").first, tab.locator("#pages li a").first
        tab.set_viewport_size({"width": 220, "height": 700})
        table.evaluate("table => { table.scrollLeft = 20 }")
        row.focus()
        selected = select(tab, "#pages li a")
        run("resume", 1)
        expect(tab.locator("#pages li")).to_have_count(6)
        expect(row).to_be_focused()
        expect(row).to_be_in_viewport()
        expect(table).to_be_visible()
        assert (selection(tab), table.evaluate("table => table.scrollLeft")) == (selected, 20)

        tab.set_viewport_size(DESKTOP)
        tab.locator("#sidebar a").first.focus()
        selected = select(tab, "#report p")
        change(
            "WITH RECURSIVE n(at) AS (SELECT 1 UNION ALL SELECT at + 1 FROM n WHERE at < 1100) "
            "INSERT INTO frontier (crawl_id, url, depth, anchor_text, score, is_map, state, reason) "
            "SELECT 1, 'http://gone.invalid/' || at, 1, '', 0, 0, 'failed', 'HTTP 404' FROM n"
        )
        expect(tab.locator("#failures")).to_contain_text("1–100 of 1,100")
        expect(tab.locator("#sidebar a").first).to_be_focused()
        assert selection(tab) == selected
        tab = visit(PHONE, str(client.base_url), crawl=1, failures_from=900)
        tab.click("#failures >> text=Next")
        expect(tab.locator("#failures .pager")).to_have_text("1,001–1,100 of 1,100 Previous")
        expect(tab.locator("#failures .pager")).to_be_in_viewport()
    expect(tab.locator("#notice")).to_contain_text("Not up to date")
