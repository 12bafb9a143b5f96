import random
import re
from types import SimpleNamespace

import pytest
from helpers import page, run, run_json, serving, write_tree

from kbstore import NotFoundError, UsageError
from kbstore.render.grep import grep_text
from kbstore.search import grep, patterns

PADDING = "".join(f"        step_{n} = {n}\n" for n in range(80))
APP = f"class App:\n    def start(self):\n{PADDING}\n    def stop(self):\n        return retry(1)\n\n\nprint(retry)\n"
FILES = {
    "src/app.py": APP,
    "src/util.py": "import os\n\n\ndef retry(times):\n    return times\n",
    "dist/util.js": "function retry() {}\nretry();\nretry();\n",
    "tests/test_app.py": "retry(2)\n",
    "guide.md": "# Guide\n\nIntro.\n\n## Failures\n\nCall retry to try a failed request again.\n",
}


@pytest.fixture
def lib(kb):
    kb.snapshot(write_tree("web", FILES), label="2.0")
    return kb


def locations(report):
    return [each["location"] for each in report["documents"]]


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_what_a_plain_scan_finds(kb, monkeypatch, seed):
    # Most texts are searched in several pieces, and only some stay in memory.
    monkeypatch.setattr(patterns, "_PIECE", 200)
    monkeypatch.setattr(grep, "_MOST_KEPT", 9000)
    chance = random.Random(seed)
    pieces = ["ab", "Ab", "b", "a_b", "été", "É", "中", "1", ".", "(", "-", " ", " ", " "]

    def line():
        return "".join(chance.choices(pieces, k=chance.choice([0, 0, 2, 5, 20, 20, 20, 2500])))

    files = {f"{n}.txt": "a\n" + "\n".join(line() for _ in range(chance.randint(1, 25))) for n in range(8)}
    kb.snapshot(write_tree("made", files | {"copy.txt": files["0.txt"]}))
    stored = {name: kb.read(name, max_chars=10**7)["text"] for name in [*files, "copy.txt"]}
    atoms = ["ab", "b", "é", "中", ".", r"\.", " ", "[^a]", "b+", "x*", "(a|1)", "^", "$", "-?", "|É"]
    for _ in range(60):
        ignore_case, fixed, word = (chance.random() < 0.3 for _ in range(3))
        pattern = "".join(chance.choices(pieces if fixed else atoms, k=chance.randint(1, 3)))
        plain = re.escape(pattern) if fixed else pattern
        scan = re.compile(rf"(?<!\w)(?:{plain})(?!\w)" if word else plain, re.IGNORECASE * ignore_case)
        expected = {
            (name, number): line
            for name, text in stored.items()
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1)
            if scan.search(line)
        }
        options = {"ignore_case": ignore_case, "fixed": fixed, "word": word}
        whole = kb.grep(pattern, max_chars=10**9, **options)
        assert {(m["location"], m["line"]): m["text"] for m in whole["matches"]} == expected, (pattern, options)
        cut = kb.grep(pattern, max_chars=300, context=chance.randint(0, 2), **options)
        assert (cut["total"], cut["files"]) == (len(expected), len({name for name, _ in expected}))
        assert all(m["text"].strip("…") in expected[m["location"], m["line"]] for m in cut["matches"])
        assert grep_text(cut)


def test_a_match_across_a_chunk_border_is_found(kb):
    kb.add_text("x" * 1195 + "needle_name" + "y" * 4000, "long.txt")
    assert not kb.sql("SELECT 1 FROM chunks WHERE text LIKE '%needle_name%'")
    [match] = kb.grep("needle_name", max_chars=500)["matches"]
    assert re.fullmatch("…x+needle_namey+…", match["text"])


def test_the_text_puts_definitions_first_and_builds_last_in_a_form_that_read_accepts(lib):
    assert grep_text(lib.grep("retry")).split("\n") == [
        "8 lines in 5 files (web@2.0)",
        "src/util.py#retry",
        "4:def retry(times):",
        "src/app.py#App.stop",
        "85:return retry(1)",
        "(top level)",
        "88:print(retry)",
        "guide.md#failures",
        "7:Call retry to try a failed request again.",
        "tests/test_app.py",
        "1:retry(2)",
        "dist/util.js#retry",
        "1:function retry() {}",
        "(top level)",
        "2:retry();",
        "3:retry();",
    ]
    for line in grep_text(lib.grep("retry", max_chars=200)).split("\n")[1:-1]:
        assert line[0].isdigit() or "retry" in lib.read(line)["text"]


def test_context_lines_come_once_in_order_and_keep_their_nesting(kb):
    kb.add_text("def a():\n    if x:\n        hit()\ndef hit():\n    pass\n\n\nz = 1\n", "a.py")
    assert grep_text(kb.grep("hit", context=2)).split("\n") == [
        *("a.py#a  (notes@latest)", "1-def a():", "2-    if x:", "3:        hit()"),
        *("#hit", "4:def hit():", "5-    pass"),
    ]


def test_a_long_line_is_cut_between_words(kb):
    kb.add_text("früher " * 200 + "needle " + "später " * 200, "a.txt")
    [match] = kb.grep("NEEDLE", ignore_case=True, max_chars=500)["matches"]
    assert re.fullmatch("…(früher )+needle( später)+…", match["text"])


def test_a_small_budget_is_spread_over_the_files_and_the_rest_can_be_paged(kb):
    files = {f"m{n:02}.py": f"first = {n}\n" + "call(name, 1234567890)\n" * 30 for n in range(20)}
    kb.snapshot(write_tree("many", files))
    report = kb.grep("name", max_chars=1000)
    assert {each["location"] for each in report["matches"]} == files.keys()
    assert len(text := grep_text(report)) < 1100
    assert f"Not shown: {600 - len(report['matches'])} lines." in text
    listed, offset = [], 0
    while offset is not None:
        report = kb.grep("name", files_only=True, max_chars=100, offset=offset)
        assert (report["total"], report["files"], report["matches"]) == (600, 20, [])
        listed, offset = listed + locations(report), report["next_offset"]
        assert offset is None or f"offset {offset}." in grep_text(report)
    assert listed == list(files)


def test_a_short_list_has_the_order_of_a_whole_one(kb):
    # The more remote a file is, the more matches it has. Each in `twin` is a copy.
    folders = {"src": 1, "twin": 1, "tests": 2, "dist": 3}
    files = {f"{name}/m{n:02}.py": f"name = {n}\n" * lines for name, lines in folders.items() for n in range(12)}
    kb.snapshot(write_tree("many", files))
    expected = [each for name in ("src", "tests", "dist", "twin") for each in files if each.startswith(name)]
    assert locations(kb.grep("name", files_only=True)) == expected
    assert [locations(kb.grep("name", files_only=True, max_chars=20, offset=n))[0] for n in range(48)] == expected


def test_it_follows_changes_and_versions(lib):
    assert lib.grep("retry")["total"] == 8
    lib.snapshot(write_tree("next", {"src/util.py": "again = retry\n"}), name="web", label="3.0")
    assert [each["text"] for each in lib.grep("retry")["matches"]] == ["again = retry"]
    text = grep_text(lib.grep("retry", source=["web@2.0", "web@3.0"], path="util.py"))
    assert "src/util.py#retry  (web@2.0)\n" in text and "src/util.py  (web@3.0)\n" in text


@pytest.mark.parametrize("pattern", ["", "a\nb", "f(", "a)(b", "(?=a)", r"(a)\1", r"a\C", r"\pL{99}", "a" * 2001, None])
def test_a_bad_pattern_is_refused(lib, pattern):
    with pytest.raises(UsageError, match="the pattern"):
        lib.grep(pattern)


@pytest.mark.parametrize("typed", ["quokka", "quok+a"])
def test_the_time_to_load_many_short_texts_does_not_count_against_the_pattern(typed, monkeypatch):
    loaded = 0
    monkeypatch.setattr(patterns, "time", SimpleNamespace(thread_time=lambda: loaded * 50e-6))
    monkeypatch.setattr(patterns, "_SECONDS", 0)
    pattern = patterns.LinePattern(typed, ignore_case=False, fixed=False, word=False)
    while (loaded := loaded + 1) < 5000:
        assert not pattern.lines(b"A short page.\n")
    assert len(pattern.lines(b"A quokka.\n" * 4000)) == 4000


def test_no_pattern_hangs_it(kb, monkeypatch):
    kb.add_text(("a" * 99 + "!\n") * 1000, "a" * 60 + ".txt")
    assert kb.grep("(a+)+$")["total"] == 0
    with pytest.raises(NotFoundError):
        kb.grep("a", path="*a" * 25 + "b")
    monkeypatch.setattr(patterns, "_SECONDS", -1)
    with pytest.raises(UsageError, match="too slow"):
        kb.grep("(a+)+$")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("*.md", {"guide.md"}),
        ("./src", {"src/app.py", "src/util.py"}),
        (["util.*", "tests/"], {"src/util.py", "dist/util.js", "tests/test_app.py"}),
        (["*.py", "!tests/", "!app.py"], {"src/util.py"}),
        (["/g??de.[a-m]d", r"dist/**/uti\l.js "], {"guide.md", "dist/util.js"}),
        ("!*.py", {"guide.md", "dist/util.js"}),
    ],
)
def test_paths_narrow_grep_and_ask(lib, path, expected):
    assert set(locations(lib.grep("retry", path=path))) == expected
    assert {each["location"] for each in lib.answer("retry", path=path, score_ratio=0)["passages"]} == expected
    packed = "".join(lib.ask(path=path).values())
    assert {name for name in FILES if name in packed} == expected


def test_a_copy_is_cited_at_the_path_that_was_asked_for(kb):
    kb.snapshot(write_tree("tree", {"a.md": "Retry it.\n", "docs/longer.md": "Retry it.\n"}))
    assert [each["location"] for each in kb.answer("retry", path="docs/")["passages"]] == ["docs/longer.md"]


async def test_a_page_matches_by_its_path_in_the_scope_or_on_the_host_or_by_its_url(kb, serve, crawl):
    pages = {f"/v1/{name}": page(name, f"Retry in {name}.") for name in ("api/deep/a.html", "guide/api/b.html")}
    site = serve(pages | {"/v1/": page("Home", "Retry at home.", links=pages)})
    await crawl(site.url("/v1/"))
    for path in ("/api/", "api/*", "/v1/api", site.url("/v1/api/*"), "a.html"):
        assert locations(kb.grep("Retry", path=path)) == [site.url("/v1/api/deep/a.html")]
    with pytest.raises(NotFoundError):
        kb.grep("Retry", path="127.*")


@pytest.mark.parametrize("path", ["!", "[z-a]", "# note", [""], [1], 1])
def test_a_bad_path_is_refused(lib, path):
    with pytest.raises(UsageError, match="path"):
        lib.grep("retry", path=path)


def test_the_command_and_the_route(lib):
    expected = lib.grep("RETRY(", ignore_case=True, fixed=True, context=1, path="src/")
    assert expected["total"] == 2
    assert run_json("grep", "-iF", "-C", 1, "RETRY(", "--path", "src/") == expected
    assert run("grep", "-lw", "times").stdout == "2 lines in 1 file (web@2.0)\nsrc/util.py\n"
    assert "-F" in run("grep", "retry(", status=2).stderr
    assert "no stored document" in run("ask", "retry", "--path", "nowhere", status=1).stderr
    with serving() as client:
        given = {"pattern": "RETRY(", "ignore_case": True, "fixed": True, "context": 1, "path": "src/"}
        assert client.get("/grep", params=given).json() == expected
        assert client.get("/grep", params={"pattern": "("}).status_code == 422
        asked = client.get("/ask", params={"query": "retry", "path": "*.md"}).json()
        assert (len(asked["doc_results"]), asked["code_results"]) == (1, [])
        assert client.get("/ask", params={"path": "nowhere"}).status_code == 404
