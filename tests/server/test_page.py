"""The web page, in one real browser."""

import re
import shutil
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from helpers import Answer, Site, change, filler, kill, page, run, serving, start, tree_site, write_tree
from playwright.sync_api import expect, sync_playwright

from kbstore import KnowledgeBase
from kbstore.search.parts import PART_CHARS

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 390, "height": 700}
SETTINGS = "".join(
    f'<dl class="py data"><dt id="{name}">{name}</dt><dd><p>{text}</p></dd></dl>'
    for name, text in [
        *((f"OPTION_{n}", filler(n, 90)) for n in range(12)),
        ("SECRET_KEY", 'Signs the session cookie. See <a href="guide.html#limits"><code>limits()</code></a>.'),
        ("TIMEOUT", f'{filler(20, 300)} <a href="lost.html">Lost page</a>'),
    ]
)
GUIDE = f"""<h1>Guide</h1><p>{filler(30, 400)}</p><h2 id="limits">Wombat limits</h2><p>A wombat has limits.</p>
<table><tr><th>Name</th><th>Most</th></tr><tr><td>burrows</td><td>7</td></tr></table>
<pre><code class="language-python">def dig():\n    return "wombat"</code></pre>"""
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
def browser():
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=shutil.which("chromium"))) as browser,
    ):
        expect.set_options(timeout=30_000)
        yield browser


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A served file. Its site is gone by the time that it is read."""
    folder = tmp_path_factory.mktemp("library")
    home = page("Home", "Welcome.", ["config.html", "guide.html", "https://elsewhere.invalid/"])
    site = Site({"/": home, "/config.html": f"<h1>Settings</h1>{SETTINGS}", "/guide.html": GUIDE})
    long = "".join(f"# Chapter {n}\n\n{filler(n, 2000)}\n\n" for n in range(PART_CHARS // 10_000 + 5))
    with KnowledgeBase(folder / "kb.db") as kb:
        kb.crawl(site.url(), name="docs")
        kb.digest(site.url(), "kubernetes autoscaling", name="docs")
        site.stop()
        files = {"app.py": f"{FUNCTIONS}def make_reply():\n    return 1\n", "notes.md": HOSTILE}
        kb.snapshot(write_tree(folder / "lib", files), label="1.0")
        files["app.py"] = files["app.py"].replace("():\n    return 1", "(tone):\n    return 2")
        kb.snapshot(write_tree(folder / "lib", files), label="2.0")
        kb.add_text(long, "book.md", name="book")
        kb.add_text(LISTING, "C#/list.md", name="book")
        for n in range(14):
            kb.add_text(f"def feed_numbat():\n    return '{filler(n, 180)}'\n", f"{n}.py", name="book")
    with serving("--db", folder / "kb.db", "--rate-limit", "9999/minute") as client:
        yield SimpleNamespace(url=str(client.base_url), db=folder / "kb.db", site=site)


@pytest.fixture
def visit(browser):
    """No view may raise an error, break the page's policy, or ask for anything beyond its own address."""
    tabs, faults = [], []

    def visit(base, options=None, **fields):
        tabs.append(tab := browser.new_page(**options or {}))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        tab.goto(f"{base}#{urlencode(fields)}" if fields else base)
        expect(tab.locator("#view")).to_have_attribute("aria-busy", "false")
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert faults == []


def submit(tab, field, text):
    tab.fill(field, text)
    tab.press(field, "Enter")


def test_an_entry_is_shown_first_and_opens_in_the_reader_whose_links_work_offline(library, visit):
    tab = visit(library.url, query="SECRET_KEY")
    expect(tab).to_have_title("SECRET_KEY · kbstore")
    expect(tab.locator("#view h1")).to_contain_text("Answered")
    first = tab.locator("article").first
    expect(first.locator("mark").first).to_have_text("SECRET_KEY")
    expect(first.locator(".text")).to_have_text(re.compile(r"^Signs the session cookie"))
    first.locator(".citation").click()
    expect(tab.locator(".cited")).to_have_text("SECRET_KEY")
    expect(tab.locator(".cited")).to_be_in_viewport()
    expect(tab.locator(".outline [aria-current]")).to_have_text("SECRET_KEY")
    tab.click(".text a:has(code)")
    expect(tab.locator(".cited")).to_have_text("Wombat limits")
    tab.go_back()
    expect(tab.locator(".cited")).to_have_text("SECRET_KEY")
    tab.click(".outline >> text=OPTION_2")
    expect(tab.locator(".cited")).to_have_text("OPTION_2")
    expect(tab.locator(".cited")).to_be_in_viewport()
    tab.click("text=Lost page")
    expect(tab.locator("text=Open it on the web")).to_have_attribute("href", library.site.url("/lost.html"))


def test_passages_have_tables_and_highlighted_code(library, visit):
    first = visit(library.url, query="wombat limits").locator("article").first
    expect(first.locator("td")).to_have_text(["burrows", "7"])
    expect(first.locator("pre .k").first).to_have_text("def")
    expect(first.locator("pre mark")).to_have_text("wombat")
    assert first.locator("pre").inner_text() == 'def dig():\n    return "wombat"'


def test_a_citation_of_code_opens_its_file_at_those_lines(library, visit):
    tab = visit(library.url, query="make_reply", source="lib@1.0")
    tab.locator(".citation").first.click()
    expect(tab.locator(".cited").last).to_have_text("return 1")
    expect(tab.locator(".cited").last).to_be_in_viewport()
    expect(tab.locator(".cited").last).to_have_attribute("data-line", "162")
    expect(tab.locator(".line")).to_have_count(162)


def test_a_traceback_of_another_version_opens_its_function_with_a_warning(library, visit):
    tab = visit(library.url, read='File "/srv/lib/app.py", line 2, in make_reply')
    expect(tab.locator(".cited").last).to_have_text("return 2")
    expect(tab.locator(".warning")).to_contain_text("line 2 is not in make_reply here")
    expect(tab.locator(".warning")).to_be_in_viewport()
    tab.click(".outline >> text=step_39")
    expect(tab.locator(".warning")).to_have_count(0)


def test_a_citation_opens_a_path_with_a_hash_sign_deep_in_a_block_of_code(library, visit):
    tab = visit(library.url, read="C#/list.md:204-205")
    expect(tab.locator(".text .nf")).to_be_in_viewport()
    tab = visit(library.url, read="C#/list.md#call-print-in-a-loop")
    expect(tab.locator(".cited")).to_have_text("Call print() in a loop")


def test_an_excerpt_marks_its_gaps_and_a_long_document_comes_in_parts(library, visit):
    tab = visit(library.url, query="feed_numbat", source="book")
    expect(tab.locator("#view")).to_contain_text("[…]")
    tab.goto(f"{library.url}#read=book.md%23chapter-43")
    expect(tab.locator(".cited")).to_have_text("Chapter 43")
    expect(tab.locator(".pager").first).to_contain_text("Part 2 of 2")
    later = tab.locator(".text h1").count()
    tab.locator("text=Previous").first.click()
    expect(tab.locator(".text h1")).to_have_count(45 - later)


@pytest.mark.parametrize(
    "fields", [{"query": "quokka"}, {"read": "notes.md"}, {"diff": "notes.md", "changes": "lib@1.0"}]
)
def test_stored_text_stays_text(library, visit, fields):
    view = visit(library.url, **fields).locator("#view")
    expect(view).to_contain_text(f"A quokka {MARKUP} <script>alert(1)</script> calls __init__")
    expect(view).to_contain_text(f"</pre>{MARKUP}")
    assert view.locator("img, script, [style], [onerror]").count() == 0
    addresses = view.locator("a[href]").evaluate_all("links => links.map(each => each.getAttribute('href'))")
    assert {each for each in addresses if each[0] != "#"} <= {"https://elsewhere.invalid/%22x"}


def test_sources_versions_and_changes_can_be_browsed(library, visit):
    tab = visit(library.url)
    tab.click(".cards >> text=lib >> nth=-1")
    tab.click("text=since 1.0")
    expect(tab.locator("#view h2")).to_have_text(["1 changed"])
    tab.click("#view >> text=app.py")
    expect(tab.locator(".added").last).to_have_text("+    return 2")
    tab.click("#sidebar >> text=lib")
    tab.click("#view >> text=Quokka")
    tab.click(".text a >> text=code")
    expect(tab).to_have_title("app.py · kbstore")


def test_a_question_about_an_upgrade_leads_to_the_public_names(library, visit):
    tab = visit(library.url)
    submit(tab, "#query", "what breaks from lib 1.0 to 2.0?")
    tab.click("text=The public names that differ")
    expect(tab.locator("#view li")).to_contain_text(["app.make_reply changed: needs `tone`"])
    tab.click("#view >> text=app.make_reply")
    expect(tab).to_have_title("app.py · kbstore")


def test_asking_again_and_changing_a_filter_search_anew(library, visit):
    tab = visit(library.url)
    held = []
    tab.route("**/page/answer*", lambda route: route.abort(), times=1)
    submit(tab, "#query", "make_reply")
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    tab.route("**/page/answer*", lambda route: held.append(route), times=1)
    tab.press("#query", "Enter")
    expect(tab.locator("#view")).to_have_css("opacity", "0.5")
    held[0].continue_()
    expect(tab.locator("article").first).to_contain_text("return 2")
    tab.select_option("#source", "lib@1.0")
    expect(tab.locator("article").first).to_contain_text("return 1")
    tab.select_option("#type", "doc")
    expect(tab.locator("#view h1")).to_contain_text("Not found")
    assert tab.url.endswith("#query=make_reply&context_type=doc&source=lib%401.0")


def test_a_crawl_says_all_that_status_says(library, visit):
    said = run("status", 2, "--db", library.db).stdout.partition("\n\n")[0].splitlines()
    assert {"Never seen on a stored page", "Left out"} <= {line.partition(":")[0] for line in said}
    tab = visit(library.url, crawl=2)
    expect(tab.locator(".report p")).to_have_text([line for line in said if not line.startswith("Failed: ")])
    expect(tab.locator("#failures_from td")).to_have_text([library.site.url("/lost.html"), "HTTP 404 Not Found"])


def test_a_crawl_is_a_tap_or_a_few_keys_from_a_search(library, visit):
    tab = visit(library.url, {"viewport": PHONE, "has_touch": True}, query="feed_numbat")
    tab.mouse.wheel(0, 2000)
    tab.tap("#menu")
    tab.tap("#sidebar >> text=kubernetes")
    expect(tab.locator(".report")).to_be_in_viewport()
    expect(tab.locator("#sidebar")).to_be_hidden()
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    tab = visit(library.url, query="feed_numbat")
    for key in ["/", *["Tab"] * 8, "Enter"]:
        tab.keyboard.press(key)
    expect(tab).to_have_title("Crawl 2: kubernetes autoscaling · kbstore")
    expect(tab.locator("#view")).to_be_focused()


def test_a_bad_address_is_explained(library, visit):
    tab = visit(library.url)
    for fields, said in (
        ({"query": "a", "context_type": "x"}, "Bad value for context_type: Input should be 'code', 'doc' or 'all'"),
        ({"crawl": "x"}, "Bad value for crawl"),
        ({"browse": "nope"}, "nope"),
    ):
        tab.goto(f"{library.url}#{urlencode(fields)}")
        expect(tab.get_by_role("alert")).to_contain_text(said)


def contrast(*colours):
    def luminance(colour):
        channels = [((int(each) / 255 + 0.055) / 1.055) ** 2.4 for each in re.findall(r"\d+", colour)]
        return 0.05 + sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    return max(map(luminance, colours)) / min(map(luminance, colours))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_placeholders_and_chart_labels_can_be_read(library, visit, scheme):
    tab = visit(library.url, {"color_scheme": scheme, "viewport": PHONE}, crawl=1)
    paper = tab.locator("body").evaluate("node => getComputedStyle(node).backgroundColor")
    placeholder = tab.locator("#query").evaluate("node => getComputedStyle(node, '::placeholder').color")
    label = tab.locator("svg text").first
    assert (
        min(contrast(paper, placeholder), contrast(paper, label.evaluate("node => getComputedStyle(node).fill"))) > 4.5
    )
    assert label.bounding_box()["height"] >= 12


def test_a_token_behind_a_proxy_under_a_path_prefix(library, visit, serve):
    with serving("--db", library.db, KBSTORE_API_TOKEN="sesame") as client:

        def forward(request):
            """It rewrites the Host, as nginx does by default."""
            headers = {name: request.headers[name] for name in ("Authorization", "Origin") if name in request.headers}
            reply = client.get(
                request.path.removeprefix("/team/kb"),
                headers={name: each.encode("latin-1") for name, each in headers.items()},
            )
            policy = {name: each for name, each in reply.headers.items() if name == "content-security-policy"}
            return Answer(reply.content, reply.status_code, policy, reply.headers["content-type"])

        tab = visit(serve({"*": forward}).url("/team/kb/"), query="make_reply")
        submit(tab, "#token", "wr“ong")
        expect(tab.get_by_role("alert")).to_have_text("That token is wrong.")
        tab.reload()
        submit(tab, "#token", " “sesame” ")
        tab.locator(".citation").first.click()
        tab.reload()
        expect(tab.locator(".cited").last).to_have_text("return 2")
        tab.close()


def test_a_missing_file_fills_and_its_crawl_is_followed_through_a_kill(visit, serve):
    routes, gate = tree_site(6, fanout=1), threading.Event()
    site = serve(routes | {"/p3": lambda _: gate.wait(60) and routes["/p3"]})
    with serving() as client:
        tab = visit(str(client.base_url), crawl=1)
        expect(tab.locator("#view")).to_contain_text(f"kbstore crawl URL --db {Path('kb.db').resolve()}")
        assert not Path("kb.db").exists()
        Path("kb.db").touch()
        tab.reload()
        expect(tab.locator("#view h1")).to_have_text("Nothing is stored yet")
        crawler = start("crawl", site.url())
        try:
            expect(tab.locator(".report")).to_contain_text(re.compile("3 stored.*running"))
        finally:
            kill(crawler)
            gate.set()
        expect(tab.locator(".command")).to_have_text(f"kbstore resume 1 --db {Path('kb.db').resolve()}")
        run("resume", 1)
        expect(tab.locator(".report")).to_contain_text("6 stored")
        expect(tab.locator("#pages_from tbody tr")).to_have_count(6)

        change(
            "WITH RECURSIVE n(at) AS (SELECT 1 UNION ALL SELECT at + 1 FROM n WHERE at < 1100) "
            "INSERT INTO frontier (crawl_id, url, depth, anchor_text, score, is_map, state, reason) "
            "SELECT 1, 'http://gone.invalid/' || at, 1, '', 0, 0, 'failed', 'HTTP 404' FROM n"
        )
        failures = tab.locator("#failures_from")
        for first in range(1, 1001, 100):
            expect(failures).to_contain_text(f"{first}–{first + 99:,} of 1,100")
            failures.get_by_text("Next").click()
        expect(failures.locator("a.outside").last).to_have_text("http://gone.invalid/1100")
        expect(failures.get_by_text("Next")).to_have_count(0)
    expect(tab.locator("#notice")).to_contain_text("Not up to date")
