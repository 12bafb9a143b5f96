import pytest
from helpers import page, redirect, run, write_tree
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kbstore import KbstoreError, NotFoundError, UsageError
from kbstore.core.text import printable
from kbstore.render.answers import answer_text
from kbstore.render.browsing import outline_lines, read_heading
from kbstore.render.grep import grep_text
from kbstore.search.citations import parse_citation

PADDING = "".join(f"        step_{n} = {n}\n" for n in range(80))
APP = (
    f"import os\n\n\nclass App:\n    def start(self):\n{PADDING}\n    def stop(self):\n        return 'stopped'\n\n\n"
    "class Small:\n    def go(self):\n        pass\n"
)
GUIDE = """<h1>Guide</h1><p>Start here.</p>
<section id="retries"><span id="retry-label"></span><h2>Retries</h2>
<p>Failed calls are tried again, as <a href="../api/#Client.send">the send method</a> explains at some length.</p>
<h3 id="jitter">Jitter</h3><p>Delays vary.</p></section><h2 id="limits">Limits</h2><p>Ten at most.</p>"""


@pytest.fixture
def lib(kb):
    files = {"src/web/app.py": APP, "src/web/util.py": "x = 1\n", "docs/a.md": "# A\n\nSee [b](../b%20c.md#b).\n"}
    kb.snapshot(write_tree("web", files | {"b c.md": "# B\n\nText.\n", "odd#name:3.txt": "Odd.\n"}), label="2.0")
    kb.snapshot(write_tree("router", {"lib/util.js": "let a = 1;\nlet b = 2;\n", "util.py": "y = 2\n"}))
    return kb


@pytest.fixture
async def site(serve, crawl):
    api = '<h1>API</h1><dl><dt id="Client.send">send(request)</dt><dd>Sends it.</dd></dl>'
    links = ["/guide/intro", "/old"]
    site = serve({"/": page("Home", links=links), "/guide/intro": GUIDE, "/api/": api, "/old": redirect("/api/", 301)})
    await crawl(site.url())
    return site


@pytest.mark.parametrize(
    "location",
    [
        "src/web/app.py#App.stop",
        "app.py#stop",
        "web/app.py::App::stop",
        "src/web/app.py:87-88  (web@2.0)",
        "src/web/app.py:87  (web@2.0)  App > stop",
        "src/web/app.py#L87-L88",
        '  File "/srv/.venv/lib/python3.12/site-packages/web/app.py", line 88, in stop',
        r"C:\Python\Lib\site-packages\web\app.py:88: in stop",
        "/home/ci/checkout/src/web/app.py:88:9",
        "web.app.App.stop",
        "web.app#App.stop",
    ],
)
def test_a_definition_is_found_however_it_is_cited(lib, location):
    found = lib.read(location)
    assert found["text"] == "    def stop(self):\n        return 'stopped'\n"
    assert (found["location"], found["version"], found["start_line"]) == ("src/web/app.py", "2.0", 87)


@pytest.mark.parametrize(
    "frame",
    [
        'File "/site-packages/web/app.py", line 20, in stop',
        'File ".../app.py", line 1486, in stop',
        "web/app.py:1: in stop",
    ],
)
def test_a_frame_of_another_release_gives_the_function_that_it_names(lib, frame):
    lib.snapshot(write_tree("other", {"app.py": "x = 1\n"}))
    found = lib.read(frame)
    assert found["text"] == "    def stop(self):\n        return 'stopped'\n"
    assert "is not in stop here" in found["warning"]
    assert found["warning"] in run("read", frame).stderr


def test_a_frame_is_doubted_only_if_its_function_is_not_at_its_line(lib):
    def read(line, function):
        return lib.read(f'File "web/app.py", line {line}, in {function}\n    pass')

    assert not any("warning" in read(*frame) for frame in [(88, "stop"), (93, "go"), (1, "<module>")])
    assert "def go" in read(20, "go")["text"]
    assert "defines no restart" in read(88, "restart")["warning"]


def test_a_path_is_never_taken_for_another_packages_file(lib):
    assert lib.read("    at next (/app/node_modules/router/lib/util.js:2:5)")["source"] == "router"
    for foreign in ("/app/node_modules/other/lib/util.js:2", "/home/me/mine/app.py:3"):
        with pytest.raises(NotFoundError, match="did you mean"):
            lib.read(foreign)


def test_a_module_is_found_by_its_dotted_name(lib):
    lib.snapshot(write_tree("pack", {"__init__.py": "a = 1\n", "json/__init__.py": "b = 1\n"}))
    found = [lib.read(name)["location"] for name in ("web.util", "pack", "pack.json")]
    assert found == ["src/web/util.py", "__init__.py", "json/__init__.py"]
    with pytest.raises(NotFoundError, match=r"no stored document .* did you mean src/web/app\.py"):
        lib.read("app.js")


def test_a_slip_is_mended_also_among_more_names_than_are_compared(kb, monkeypatch):
    monkeypatch.setattr("kbstore.search.locations._MOST_COMPARED", 3)
    kb.snapshot(write_tree("lib", {f"{name}.md": name for name in (*"abcdef", "Throttling")}))
    for slip in ("trottling.md", "throtlting.md", "throttlign.md"):
        with pytest.raises(NotFoundError, match=r"did you mean Throttling\.md"):
            kb.read(slip)


def test_what_is_not_there_is_said(lib):
    with pytest.raises(NotFoundError, match=r"no section #App\.stpo; did you mean #App\.stop"):
        lib.read("app.py#App.stpo")
    with pytest.raises(NotFoundError, match=r"did you mean src/web/app\.py"):
        lib.read("src/web/apps.py")
    with pytest.raises(NotFoundError, match="ends at line 93"):
        lib.read("app.py:500")
    with pytest.raises(UsageError, match="must not end before"):
        lib.read("app.py:9-3")


def test_a_line_in_a_long_definition_is_within_the_excerpt(lib):
    assert "step_60 = 60" in lib.read("app.py:66", max_chars=200)["text"]
    assert lib.read("app.py#Small.go")["text"].startswith("    def go")
    assert lib.read("odd#name:3.txt")["text"] == "Odd.\n"


def test_reading_on_gives_the_rest_of_a_section(lib):
    part = lib.read("app.py#App.start", max_chars=1000)
    rest = lib.read("app.py#App.start", offset=part["next_offset"])
    assert (part["truncated"], rest["truncated"]) == (True, False)
    assert part["text"] + rest["text"] == f"    def start(self):\n{PADDING}"


def test_links_lead_on(lib, site):
    section = lib.read(site.url("/guide/intro#retries"))
    assert "Delays vary" in section["text"] and "Ten at most" not in section["text"]
    assert lib.read(site.url("/guide/intro#retry-label")) == section
    assert section["links"] == [{"text": "the send method", "location": site.url("/api/#Client.send")}]
    assert "Sends it" in lib.read(section["links"][0]["location"])["text"]
    assert "Sends it" in lib.read(site.url("/api/#Client.send.params.request"))["text"]
    with pytest.raises(NotFoundError, match=r"did you mean #Client\.send"):
        lib.read(site.url("/api/#Client.send.params.body"))
    assert {lib.read(site.url(path))["location"] for path in ("/old", "/api/index.html")} == {site.url("/api/")}
    assert lib.read(lib.read("docs/a.md")["links"][0]["location"])["text"] == "# B\n\nText.\n"


@pytest.mark.parametrize("limit", [1, 2, 3, 5, 100])
def test_outlines_reach_every_document_and_section_however_they_are_folded(lib, site, limit):
    def leaves(location, source, offset=0):
        report = lib.outline(location, source=source, offset=offset, max_entries=limit)
        assert len(report["entries"]) <= limit
        for entry in report["entries"]:
            if ("folded" in entry and entry["location"] != location) or (location is None and "folded" in entry):
                yield from leaves(entry["location"], entry.get("source", source))
            else:
                yield entry["location"]
        if report["next_offset"]:
            yield from leaves(location, source, report["next_offset"])

    documents = list(leaves(None, None))
    assert len(documents) == 10 and all(lib.read(each)["location"] == each for each in documents)
    anchors = [each.partition("#")[2] for each in leaves("src/web/app.py", None)]
    assert anchors == ["App", "App.start", "App.stop", "Small", "Small.go"]


def test_a_hash_route_is_a_page_and_no_anchor():
    assert parse_citation("http://a.test/#/guide#retries")[:2] == ("http://a.test/#/guide", "retries")


def test_the_commands_print_them(lib):
    assert run("read", "app.py#stop").stdout.startswith("src/web/app.py:87-88  (web@2.0)\n\n    def stop")
    assert "    #App.stop  lines 87-88\n" in run("outline", "app.py").stdout
    assert run("outline", "router").stdout == "router@v1\n  lib/util.js\n  util.py\n"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["app.py", "src/", "#", ":", "-", "0", "7", "App", "*", " (", ")", "://", "\0", "at "]))
)
def test_any_location_gets_an_answer_or_a_clear_error(lib, parts):
    try:
        assert len(lib.read("".join(parts), max_chars=50)["text"]) <= 50
        assert len(lib.outline("".join(parts), max_entries=2)["entries"]) <= 2
    except KbstoreError as error:
        assert str(error)


@pytest.mark.parametrize(("name", "section"), [("a.md", "## Usage\n\n{}\n\n"), ("a.html", "<h2>Usage</h2><p>{}</p>")])
def test_sections_with_one_title_each_have_a_location(kb, name, section):
    kb.snapshot(write_tree("twice", {name: section.format("First.") + section.format("Second.")}))
    locations = [entry["location"] for entry in kb.outline(name)["entries"]]
    assert [kb.read(each)["text"].split()[-1] for each in locations] == ["First.", "Second."]


@pytest.mark.parametrize("method", ["read", "outline"])
@pytest.mark.parametrize(
    ("location", "source", "said"),
    [("a.md", 5, "source must be"), ("a.md", [5], "source must be"), (5, None, "location")],
)
def test_arguments_of_the_wrong_type_are_explained(kb, method, location, source, said):
    kb.add_text("Text.", "a.md")
    with pytest.raises(UsageError, match=said):
        getattr(kb, method)(location, source=source)


@pytest.mark.parametrize("name", ["a\nb.md", "a  b.md", " a\tb.md", "a\x1b%20b.md", "a%0Ab.md", "a\u2028b.md"])
def test_an_odd_file_name_is_cited_on_one_line_that_read_accepts(kb, name):
    kb.snapshot(write_tree("lib", {name: "Quokkas hop.\n"}))
    replies = [
        (answer_text(kb.answer("quokkas")), 2),
        (grep_text(kb.grep("hop")), 0),
        (read_heading(kb.read(name)), 0),
        ("\n".join(outline_lines(kb.outline())), 1),
    ]
    for reply, line in replies:
        assert kb.read(printable(reply).splitlines()[line])["location"] == name


@pytest.mark.parametrize("location", ["kiln.md", "https://site.test:8080/kiln"])
def test_the_citation_of_a_line_gives_the_text_that_was_quoted(kb, location):
    text = "# Handbook\n\n# Firing\n\nCool the kiln for twelve hours.\n"
    kb.snapshot(write_tree("lab", {"all.md": f"## File: {location}\n```markdown\n{text}```\n"}) / "all.md")
    best = kb.answer("cool the kiln")["passages"][0]
    assert "twelve hours" in kb.read(f"{best['location']}:{best['line']}")["text"]
