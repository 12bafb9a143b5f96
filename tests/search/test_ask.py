import math

import pytest
from helpers import filler, run, run_json, texts, write_tree
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from kbstore import KbstoreError, UsageError


def sections(*bodies):
    return "".join(f"## Part {n}\n\n{body}\n\n" for n, body in enumerate(bodies))


METHODS = "".join(f"    def step_{n}(self):\n        return '{filler(n, 30)}'\n\n" for n in range(5))
FILES = {
    "flags.md": "Pass --dry-run to see the plan.",
    "prefs.md": "Call load_user_prefs first, or fetchRemoteData.",
    "os.md": "The os module is what's needed for this.",
    "cpp.md": "Written in C++ for speed.",
    "c.md": "Plain C is fine, a dry C run.",
    "retry.md": "set the retry delay",
    "legal.md": "The license covers each color that we serialize.",
    "accents.md": "Le café est fermé.",
    "zh.md": "任务失败后会自动重试，使用apt命令。",
    "ja.md": "ジョブは自動的に再試行されます。",
    "hi.md": "हिन्दी में लिखा",
    "guide.md": "# Guide\n\n" + sections("Before it.", "The Scheduler holds a quokka.", "After it.", "Far away."),
    "core.py": f"import os\n\n\nclass Scheduler:\n    '''Orders jobs.'''\n\n{METHODS}",
    "use.py": "def main():\n    a = Scheduler()\n    b = Scheduler()\n    return Scheduler, 'scheduler quokka'\n",
}


@pytest.fixture
def lib(kb):
    kb.snapshot(write_tree("lib", FILES))
    return kb


def locations(kb, query, kind="doc", **options):
    return [each["location"] for each in kb.ask(query, **options)[f"{kind}_results"]]


def test_terms_of_every_kind_find_their_text(lib):
    expected = {
        "flags.md": ["dry-run", "--dry-run"],
        "prefs.md": ["load_user_prefs", "loadUserPrefs", "user prefs", "remote data", "fetch_remote_data"],
        "os.md": ["os", "what's \"this"],
        "cpp.md": ["C++"],
        "retry.md": ["retry delay zebra", "retrying delays"],
        "legal.md": ["licence", "colours", "serialise"],
        "accents.md": ["cafe", "FERMÉ"],
        "zh.md": ["重试", "如何自动重试？", "败", "apt"],
        "ja.md": ["再試行", "ジョブ"],
        "hi.md": ["हिन्दी"],
    }
    for path, queries in expected.items():
        assert {query: locations(lib, query)[:1] for query in queries} == {query: [path] for query in queries}
    for query in ("zebra", "", "?!", "\0"):
        assert (texts(found := lib.ask(query)), found["verdict"], found["confidence"]) == ([], "not_found", 0)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters()) | st.text("\"'*^:()-+_ \0NEAROT{}quokká重"), st.integers(1, 3000))
@example("word " * 50_000, 100)
@example("Scheduler quokka", 5)
def test_any_string_is_a_query_and_the_budget_holds(lib, query, max_chars):
    assert sum(map(len, texts(lib.ask(query, max_chars=max_chars)))) <= max_chars


def test_a_class_name_gives_its_whole_definition(lib):
    best = lib.ask("Scheduler", type="code")["code_results"][0]
    assert best["text"].startswith("# File: core.py\nclass Scheduler:")
    lines = FILES["core.py"].split("\n")[best["start_line"] - 1 : best["end_line"]]
    assert best["text"].split("\n")[1:] == lines
    assert "step_4" in best["text"]
    assert lib.ask("Scheduler.step_3")["code_results"][0]["title"] == "Scheduler.step_3"


def test_code_and_documents_share_one_list_and_one_budget(lib):
    passages = lib.answer("Scheduler quokka")["passages"]
    assert {"guide.md", "use.py"} <= {each["location"] for each in passages}
    assert {("guide.md", "doc"), ("use.py", "code")} <= {(each["location"], each["kind"]) for each in passages}
    assert [each["score"] for each in passages] == sorted((each["score"] for each in passages), reverse=True)
    [cut] = lib.answer("Scheduler quokka", max_chars=30)["passages"]
    assert (cut["location"], cut["truncated"]) == (passages[0]["location"], True)
    assert list(lib.ask("quokka", type="code")) == ["code_results", "verdict", "confidence"]


def test_the_terminal_gets_a_small_reply_and_json_keeps_its_limit(kb):
    kb.snapshot(write_tree("d", {f"{n}.md": f"# Pool {n}\n\nThe pool timeout. {filler(n, 200)}" for n in range(30)}))
    shown, _, further = run("ask", "pool timeout").stdout.partition("Further:\n")
    assert shown.count("The pool timeout.") > 3 and len(shown) < 3000
    assert len(further.splitlines()) <= 3
    assert 3800 < len(run("ask", "pool timeout", "--whole").stdout) < 4500
    assert 19_000 < sum(map(len, texts(run_json("ask", "pool timeout")))) <= 20_000


def test_not_found_still_shows_its_best_passages(kb):
    kb.snapshot(write_tree("d", {f"{n}.md": f"# Pool {n}\n\nThe pool timeout. {filler(n, 60)}" for n in range(30)}))
    reply = run("ask", "How do I configure Kubernetes ingress TLS termination for a pool?").stdout
    assert reply.startswith("not_found")
    assert "Kubernetes, ingress, TLS" in reply.splitlines()[0]
    assert 1 <= reply.count("The pool timeout.") <= 3


def test_explain_gives_the_parts_of_each_score(lib):
    for passage in lib.answer("Scheduler", also=["orders jobs"], explain=True)["passages"]:
        assert sum(passage["parts"].values()) == pytest.approx(passage["score"], abs=0.1)
    assert "name +" in run("ask", "Scheduler", "--explain").stdout
    assert "need a QUERY" in run("ask", "--explain", status=2).stderr


def test_another_wording_finds_what_the_question_cannot(lib):
    assert run_json("ask", "zebra", "--also", "retry delay")["doc_results"][0]["location"] == "retry.md"
    assert locations(lib, "?", also="retry delay")[0] == "retry.md"


def test_the_best_hit_comes_first_wherever_it_stands(kb):
    weak = [f"{filler(n)} retry" for n in range(30)]
    kb.snapshot(write_tree("d", {"long.md": sections(*weak, "The retry delay doubles.")}))
    assert "retry delay doubles" in texts(kb.ask("retry delay"))[0]
    everything = kb.ask("retry delay", score_ratio=0, max_results=100)["doc_results"]
    assert len(everything) == 31
    assert len(kb.ask("retry delay", score_ratio=0, max_results=4)["doc_results"]) == 4
    assert len(kb.ask("retry delay", score_ratio=1)["doc_results"]) == 1
    assert "".join(each["text"] for each in everything).count("## Part 29") == 1


def test_release_notes_link_lists_and_copies_do_not_crowd_out_the_reference(kb):
    notes = "# Release notes\n\n" + sections(*(f"Fixed the pool timeout, again {n}." for n in range(15)))
    links = "".join(f"- [pool timeout {n}](p{n}.md)\n" for n in range(9))
    reference = f"# Pools\n\nThe pool timeout is how long a caller waits. {filler(1, 20)}"
    kb.snapshot(write_tree("d", {"notes.md": notes, "toc.md": links, "ref.md": reference, "v2/ref.md": reference}))
    found = locations(kb, "pool timeout")
    assert (found[0], found.count("v2/ref.md")) == ("ref.md", 0)


def test_filters_apply_before_the_limit(kb):
    kb.snapshot(write_tree("big", {f"{n}.md": f"# Retry\n\nretry retry {n}" for n in range(150)}))
    kb.snapshot(write_tree("small", {"a.md": f"{filler(1)} retry"}))
    assert locations(kb, "retry", source="small") == ["a.md"]
    with pytest.raises(KbstoreError, match="big, small"):
        kb.ask("retry", source="other")


def test_without_a_query_everything_is_packed(lib):
    whole = run_json("ask")
    assert whole == lib.ask()
    assert f"## File: use.py\n```python\n{FILES['use.py']}\n```" in whole["code_context"]
    assert run("ask", "--type", "doc").stdout == whole["doc_context"]


def test_read_goes_on_from_a_citation(lib):
    first = lib.read("core.py", start_line=4, max_chars=16)
    assert first["text"] == "class Scheduler:"
    assert lib.read("core.py", offset=first["next_offset"])["text"].startswith("\n    '''Orders")


@pytest.mark.parametrize(
    "options",
    [
        {"score_ratio": 2},
        {"score_ratio": math.nan},
        {"max_chars": 0},
        {"type": "x"},
        {"also": [1]},
        {"also": ["x"] * 9},
        {"llm": "x"},
    ],
)
def test_bad_options_are_named(lib, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lib.ask("x", **options)


@pytest.mark.parametrize("source", [7, [7], b"lib"])
def test_a_source_that_is_no_name_is_refused_by_every_reading_method(lib, source):
    for method in (lib.ask, lib.read, lib.outline):
        with pytest.raises(UsageError, match="source must be a name"):
            method("core.py", source=source)


def test_a_class_with_many_methods_is_found_by_name_and_a_file_by_path(kb):
    methods = "".join(f"    def step_{n}(self):\n        return Handler\n\n" for n in range(120))
    files = {
        "web/core.py": f"x = 1\n\nclass Handler:\n    '''Serves.'''\n\n{methods}",
        "notes.py": "# web.core.Handler",
    }
    kb.snapshot(write_tree("lib", files | {"web/empty.py": ""}))
    assert [kb.ask(query)["code_results"][0]["title"] for query in ("Handler", "web.core.Handler")] == ["Handler"] * 2
    assert locations(kb, "web/core.py", "code")[0] == "web/core.py"
    assert "web/empty.py" not in locations(kb, "web/empty.py", "code")


def test_a_cut_keeps_the_match_and_a_files_hit_can_be_read_on(kb):
    kb.snapshot(write_tree("d", {"m.md": sections(filler(1), f"{filler(2, 200)} quokka")}))
    [hit] = kb.ask("quokka", max_chars=300)["doc_results"]
    assert hit["truncated"]
    assert hit["text"].endswith("quokka")
    assert hit["text"].removeprefix("Part 1\n[…]\n") in kb.read("m.md", start_line=hit["line"], max_chars=1100)["text"]
