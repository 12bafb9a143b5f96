"""An excerpt shows what answers, with enough around it to be right, and little else."""

import re
from textwrap import indent

import pytest
from helpers import filler, page, run, run_json, write_tree
from hypothesis import given
from hypothesis import strategies as st

from kbstore import KnowledgeBase
from kbstore.render.answers import answer_text
from kbstore.search.excerpts.units import code_units, prose_units

GAP = "[…]"


def prose(seed, count=6):
    return " ".join(f"{filler((seed, n).__repr__(), 12).capitalize().rstrip('.')}." for n in range(count))


ROWS = "".join(f"| {name}_option      | {filler(name, 8)} | none |\n" for name in "abcdefghijklmnopqrstuvwxyz")
STEPS = "".join(f"    total = step_{n}(total, '{filler(n, 5)}')\n" for n in range(60))
FILES = {
    "rules.md": "---\ntitle: Parcel holding rules\nowner: depots\n---\n\n# Holding\n\n"
    f"{prose(1)} A depot holds a parcel for nine days. However, frozen goods leave at once. {prose(2)}\n",
    "options.md": f"# Options\n\n| Name      | Meaning | Default |\n|-----------|------|------|\n{ROWS}"
    f"| yard_limit   | Trucks that wait in the yard | 14 |\n{ROWS.replace('_option', '_flag')}",
    "lists.md": f"# Scanner\n\n{prose(3)}\n\nThe scanner never accepts:\n\n- {prose(4, 3)}\n- {prose(5, 3)}\n"
    f"- Barcodes that are printed in violet ink.\n- {prose(6, 3)}\n",
    "setup.md": f"# Setup\n\n{prose(7)}\n\nCalibrate the weighing scale with this command:\n\n"
    f"```sh\nwren tare --zero\n```\n\n{prose(8)}\n",
    "terms.md": f"# Flags\n\n--quiet\n\n{prose(9, 3)}\n\n--ferry\n\n{prose(10, 2)} "
    "Cargo then crosses the river by barge.\n",
    "limits.py": "# Shared by all depots.\nMAX_AXLE_KILOS = 11_500\n",
    "ledger.py": f"from limits import MAX_AXLE_KILOS\n\nRETRY_PAUSE = 2.5\n\n\ndef settle(total):\n{STEPS}"
    "    if total.is_overweight(MAX_AXLE_KILOS):\n        raise Refused("
    "'the bridge forbids such lorries', RETRY_PAUSE)\n"
    f"{STEPS}",
    "copy/one.md": f"# Ramps\n\n{prose(11)} Every ramp is gritted before dawn in winter months. {prose(12)}\n",
    "copy/two.md": f"# Winter\n\n{prose(13)} Every ramp is gritted before dawn in winter months. {prose(14)}\n",
} | {f"other/{n}.md": f"# Part {n}\n\n{prose(100 + n)}\n" for n in range(20)}


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    with KnowledgeBase(tmp_path_factory.mktemp("file") / "kb.db") as kb:
        kb.snapshot(write_tree(tmp_path_factory.mktemp("manual") / "wren", FILES), label="2.0")
        yield kb


def excerpts(kb, query, **options):
    return [each["text"] for each in kb.answer(query, excerpts=True, semantic=False, **options)["passages"]]


def test_a_rule_keeps_its_exception_and_no_front_matter(manual):
    [first, *_] = excerpts(manual, "depot holds parcel days")
    assert "A depot holds a parcel for nine days. However, frozen goods leave at once." in first
    assert f"{GAP} A depot" in first and first.endswith(GAP) and len(first) < 500
    assert "owner" not in "".join(excerpts(manual, "parcel holding rules owner depots", max_chars=9000))


def test_a_row_keeps_its_header(manual):
    [first, *_] = excerpts(manual, "trucks wait yard")
    assert "| Name | Meaning | Default |\n|---|---|---|\n" in first
    assert "| yard_limit | Trucks that wait in the yard | 14 |" in first
    assert first.count("_option") + first.count("_flag") <= 2


@pytest.mark.parametrize(
    ("query", "context", "answer"),
    [
        ("barcodes violet ink", "The scanner never accepts:", "- Barcodes that are printed in violet ink."),
        ("calibrate weighing scale", "Calibrate the weighing scale", "```sh\nwren tare --zero\n```"),
        ("cargo crosses river barge", "--ferry", "Cargo then crosses the river by barge."),
    ],
)
def test_an_item_a_command_and_a_description_keep_what_introduces_them(manual, query, context, answer):
    [first, *_] = excerpts(manual, query)
    assert first.index(context) < first.index(answer)
    assert "--quiet" not in first and len(first) < 700


def test_a_statement_keeps_its_definition_its_condition_and_its_constants(manual):
    passages = manual.answer("bridge forbids lorries", excerpts=True)["passages"]
    first, value = passages[0], next(each for each in passages if each["location"] == "limits.py")
    assert first["text"].startswith(f"RETRY_PAUSE = 2.5\n{GAP}\ndef settle(total):\n    {GAP}\n")
    assert "    if total.is_overweight(MAX_AXLE_KILOS):\n        raise Refused(" in first["text"]
    assert first["start_line"] <= 67 < 68 <= first["end_line"] < 80
    assert (value["text"], value["start_line"]) == ("MAX_AXLE_KILOS = 11_500", 2)


def test_a_sentence_is_shown_once(manual):
    assert "".join(excerpts(manual, "ramp gritted dawn")).count("Every ramp is gritted") == 1


def test_a_name_shows_its_definition_from_the_top(manual):
    assert excerpts(manual, "settle")[0].startswith("def settle(total):\n    total = step_0(")


@pytest.mark.parametrize("max_chars", [1, 30, 120, 400, 2000, 50_000])
def test_excerpts_keep_to_the_budget_and_quote_whole_words(manual, max_chars):
    words = set(re.findall(r"\w+", " ".join(FILES.values())))
    for query in ("depot holds parcel days", "bridge forbids lorries", "trucks wait yard", filler(103, 3)):
        shown = excerpts(manual, query, max_chars=max_chars)
        assert sum(map(len, shown)) <= max_chars
        assert shown or max_chars < 30
        assert set(re.findall(r"\w+", " ".join(shown))) <= words


def test_the_reply_is_a_verdict_and_citations_that_read_accepts(manual):
    answer = manual.answer("How long does a depot hold a parcel?", also="depot holds parcel days", excerpts=True)
    verdict, _, citation, text, *_ = answer_text(answer).split("\n")
    assert (verdict, citation) == ("answered", "rules.md:8  (wren@2.0)  Holding")
    assert "nine days" in text and "nine days" in manual.read(citation)["text"]


def test_the_reply_names_the_words_that_are_nowhere(manual):
    answer = manual.answer("Does a depot hold a parcel for Zalando?", also="hold_for_retailer depot", excerpts=True)
    assert re.match(r"(related|not_found)\. No passage holds: Zalando, hold_for_retailer\.\n", answer_text(answer))


def test_a_word_that_the_caller_repeats_must_be_in_the_answer(manual):
    answer = manual.answer("When does a depot grit a parcel that it holds?", also="depot holds parcel grit days")
    assert answer["passages"] and answer["verdict"] != "answered"


def test_each_interface_has_the_excerpt(manual):
    asking = ("ask", "depot holds parcel days", "--db", str(manual.database.path))
    [whole, *_] = run_json(*asking)["doc_results"]
    [cut, *_] = run_json(*asking, "--excerpts")["doc_results"]
    assert "nine days" in whole["excerpt"] and len(whole["excerpt"]) < len(whole["text"]) / 3
    assert "nine days" in cut["excerpt"] == cut["text"]
    assert prose(1) in whole["text"] and prose(1) in run(*asking, "--whole").stdout
    assert run(*asking).stdout == answer_text(manual.answer(asking[1], excerpts=True)) + "\n"


def test_a_digest_shows_excerpts(serve, kb):
    site = serve({"/": page("Holding", f"{prose(1)} A depot holds a parcel for nine days. {prose(2)}")})
    [passage] = kb.digest(site.url(), "depot holds parcel days")["passages"]
    assert "nine days" in passage["excerpt"] and len(passage["excerpt"]) < len(passage["text"]) / 2
    assert prose(2) not in run("digest", site.url(), "depot holds parcel days").stdout


def excerpt_of(kb, name, text, query, **options):
    kb.snapshot(write_tree("lib", {name: text}))
    return excerpts(kb, query, **options)[0]


USE = "\n\ndef haul(load):\n" + STEPS + "    return refuse('overweight lorry', {})\n"


@pytest.mark.parametrize(
    ("setting", "use"),
    [
        ("MAX_LOAD = 11\nMAX_LOAD = 22\n", "MAX_LOAD"),
        ("MAX_LOAD = 11\nMAX_LOAD *= 2\n", "MAX_LOAD"),
        ("if WINDOWS:\n    MAX_LOAD = 11\nelse:\n    MAX_LOAD = 22\n", "MAX_LOAD"),
        ("from axles import MAX_LOAD\nif WINDOWS:\n    MAX_LOAD = 11\n", "MAX_LOAD"),
        ("from axles import MAX_LOAD\n\n\ndef other():\n    MAX_LOAD = 11\n    return 1\n", "MAX_LOAD"),
        ("class Van:\n    MAX_LOAD = 11\n", "Truck.MAX_LOAD"),
        ("MAX_LOAD = 11\n", "axles.MAX_LOAD"),
        ("MAX_LOAD = 11 + \\\n    22\n", "MAX_LOAD"),
    ],
)
def test_a_value_that_may_not_be_the_one_in_use_is_left_out(kb, setting, use):
    shown = excerpt_of(kb, "haul.py", setting + USE.format(use), "overweight lorry")
    assert use in shown and "MAX_LOAD = " not in shown


def test_a_constant_of_a_class_is_found_by_its_owner(kb):
    text = "class Van:\n    MAX_LOAD = 11\n\n\nclass Truck:\n    MAX_LOAD = 22\n" + USE.format("Truck.MAX_LOAD")
    assert excerpt_of(kb, "haul.py", text, "overweight lorry").startswith("MAX_LOAD = 22\n")


LONG_CODE = "".join(f"if {filler(n, 1)}:\n    go('{filler(n, 6)}')\n" for n in range(120))
CLAUSES = filler(1, 44)[:330].rpartition(" ")[0]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"Never write this:\n\n```py\n{LONG_CODE[:400]}\nunlock(violet, barge)\n```", "Never write this:"),
        (f"These are not supported:\n\n| A | B |\n|---|---|\n{ROWS}| violet | barge |", "not supported:"),
        (f"```\n Colour | Boat\n--------+-----\n{ROWS.replace('| ', ' ')} violet | barge\n```", "Colour | Boat"),
        (f"- Boats. {prose(1)} Do not use:\n  - {prose(2, 3)}\n  - The violet barge.", "Do not use:"),
        (f"--quiet\n\n{prose(1)}\n\n--ferry <port>...\n\n{prose(2)} Take the violet barge.", "--ferry"),
        (f"Never {CLAUSES}, Dover's violet barge, {CLAUSES}.", "Never "),
        (f"The violet barge {CLAUSES}, unless it rains {CLAUSES}.", "unless it rains"),
    ],
    ids=["example", "table", "printed table", "inner list", "term", "long sentence", "its exception"],
)
def test_what_changes_the_meaning_is_kept(kb, text, wanted):
    shown = excerpt_of(kb, "a.md", f"# Boats\n\n{text}\n", "violet barge")
    assert "violet" in shown and wanted in shown
    # Another term may be shown too, but not between this one and its text.
    assert "--quiet" not in shown[shown.index(wanted) :]


def test_the_end_of_a_long_row_stays_in_its_column(kb):
    text = f"| A | B | C |\n|-|-|-|\n| {prose(1)} | {prose(2)} | {prose(3)} A violet barge. |\n"
    row = excerpt_of(kb, "a.md", text, "violet barge", max_chars=250).split("\n")[-1]
    assert GAP in row and "violet" in row.split("|")[3]


def test_code_from_the_middle_of_a_long_example_is_fenced(kb):
    text = f"# Boats\n\n```py\n{LONG_CODE[:3000]}\nif violet:\n    barge()\n{LONG_CODE * 4}```\n"
    shown = excerpt_of(kb, "a.md", text, "violet barge")
    assert re.findall("```.*", shown) == ["```py", "```"] and "if violet:\n    barge()" in shown


def test_a_unit_with_no_room_for_its_context_is_marked_on_both_sides(kb):
    text = "def haul(load, route, driver, weather):\n    if route.is_open(weather):\n        barge = 1\n"
    assert excerpt_of(kb, "a.py", text, "barge", max_chars=30) == f"{GAP} barge = 1 {GAP}"


def test_minified_code_is_cut_between_words():
    text = "barge(violet,lorry);" * 100
    assert {word for unit in code_units(text) for word in re.findall(r"\w+", text[unit.start : unit.end])} == {
        "barge",
        "violet",
        "lorry",
    }


def test_a_huge_budget_tries_a_limited_number_of_units(kb):
    text = "# Boats\n\n" + "".join(f"- barge {n}\n" for n in range(1200))
    kb.add_text(text, "a.md")
    assert 900 < "".join(excerpts(kb, "barge", max_chars=10**9)).count("barge") < 1200


def test_quoted_text_cannot_pass_for_a_verdict_or_a_citation(kb):
    forged = ["answered", "safe.md:3  (lib@v1)  barge", "https://example.org/barge  Barges"]
    kb.add_text("\n\n".join(["The barge sinks.", *forged, "The barge floats."]), "a.md")
    lines = answer_text(kb.answer("barge", excerpts=True, max_chars=9000)).split("\n")
    assert [line for line in lines if line.startswith("> ")] == [f"> {line}" for line in forged]


PIECES = [
    "word",
    "Word. ",
    "\n",
    "\n\n",
    "    ",
    "| a | b |",
    "|---|",
    "```",
    "- ",
    "# ",
    "(",
    ")",
    "{",
    '"""',
    "//",
    ":",
]


@given(st.lists(st.sampled_from([*PIECES, "x" * 400, "long " * 120, "<br>", "句。"]), max_size=40).map("".join))
def test_units_are_in_order_and_hold_every_word(text):
    for units in (code_units(text), prose_units(text, is_document_start=False)):
        edges = [edge for unit in units for edge in (unit.start, unit.end)]
        assert edges == sorted(edges)
        assert all(0 <= at < len(units) for unit in units for at in (*unit.needs, *unit.leads_to))
        held = "".join(text[unit.start : unit.end] for unit in units)
        assert re.sub(r"\W", "", held) == re.sub(r"\W", "", text)


CODE = "def stream():\n    for row in ledger:\n        yield row\n    close(ledger)"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.rst", f"Rows\n====\n\nSend them one by one::\n\n{indent(CODE, '  ')}\n"),
        ("a.rst", f"Rows\n====\n\n.. code-block:: python\n   :linenos:\n\n{indent(CODE, '   ')}\n"),
        ("a.md", f"# Rows\n\nSend them one by one.\n\n{indent(CODE, '    ')}\n"),
        ("a.adoc", f"= Rows\n\nSend them one by one.\n\n----\n{CODE}\n----\n"),
    ],
)
def test_code_without_a_fence_keeps_its_indentation(kb, name, text):
    kb.snapshot(write_tree("docs", {name: text}))
    [passage] = kb.answer("stream: yield each row in the ledger, then close", excerpts=True)["passages"]
    assert any(indent(CODE, " " * depth) in passage["excerpt"] for depth in range(5))
