"""Passages stand alone."""

import pytest
from helpers import filler, page, texts, write_tree
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROWS = "".join(f"| option{n} | {filler(n, 12)} |\n" for n in range(80))
TABLE = f"# Options\n\nAll of them.\n\n| Name | Meaning |\n|---|---|\n{ROWS}"
LONG = "\n\n".join(f"{filler(n, 200)} marker{n}" for n in range(3))
API = f"""<html><body><h1>API</h1>
<dl><dt id="TESTING">TESTING</dt><dd><p>Enables test mode.</p><p>Default: False</p></dd></dl>
<dl><dt id="SECRET_KEY">SECRET_KEY</dt><dd><p>Signs the cookie.</p><p>Default: None</p></dd></dl>
<dl><dt id="web.jsonify">web.jsonify(*args)</dt><dd><p>Serializes.</p><p>{filler(1, 200)}</p><p>{filler(2, 200)}</p>
<dl><dt>Parameters:</dt><dd><p>args, the values.</p></dd>
<dt>Return type:</dt><dd><p><a href="#Response">Response</a></p></dd></dl><p>New in 0.2.</p></dd></dl>
<dl><dt id="web.dump">web.dump(value)</dt><dd><p>Writes a file.</p></dd></dl></body></html>"""


def test_an_entry_opens_its_passage_and_stays_whole(kb):
    kb.snapshot(write_tree("d", {"api.html": API}))
    assert texts(kb.ask("SECRET_KEY")) == ["SECRET_KEY\n\nSigns the cookie.\n\nDefault: None"]
    entry, *others = texts(kb.ask("web.jsonify", max_chars=3000))
    assert entry.startswith("web.jsonify(*args)")
    assert entry.endswith("Return type:\n\nResponse\n\nNew in 0.2.")
    assert not any("Return type" in text for text in others)


def test_the_middle_of_a_section_names_it_and_with_room_takes_in_the_rest(kb):
    kb.snapshot(write_tree("d", {"a.md": f"# Before\n\nOther.\n\n# Long\n\n{LONG}\n\n# After\n\nOther."}))
    assert texts(kb.ask("marker1", max_chars=1100)) == [f"Long\n[…]\n{filler(1, 200)} marker1"]
    assert texts(kb.ask("marker1")) == [f"# Long\n\n{LONG}"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.integers(0, 79), st.integers(400, 3000))
def test_a_row_keeps_its_tables_header(kb, row, max_chars):
    if not kb.database.path.exists():
        kb.snapshot(write_tree("d", {"t.md": TABLE}))
    [text] = texts(kb.ask(f"option{row}", max_chars=max_chars, max_results=1))
    assert text.count("| Name | Meaning |\n|---|---|\n| option") == 1
    assert f"| option{row} |" in text
    assert len(text) <= max_chars


def test_a_passage_that_must_be_cut_keeps_the_stretch_with_most_of_the_query(kb):
    lines = ["A pool is named first.", *(filler(n, 12) for n in range(10)), "The pool timeout is ten seconds."]
    kb.snapshot(write_tree("d", {"a.md": "\n".join(lines)}))
    assert "ten seconds" in texts(kb.ask("pool timeout seconds", max_chars=250))[0]


@pytest.mark.parametrize("line", ["Last updated on 2024-05-01.", "Warning: this API is experimental."])
@pytest.mark.parametrize("subheading", ["", "<h2>Description</h2>"])
async def test_a_line_that_pages_repeat_under_their_heading_stays_with_the_entry(serve, crawl, kb, line, subheading):
    names = ["open_kiln", "close_kiln", "fire_batch", "cool_batch", "mix_glaze", "read_cone"]
    routes = {
        f"/{name}": f"<title>{name}</title><h1>{name}</h1><p>{line}</p>{subheading}<p>Does job{n}. {filler(n, 150)}</p>"
        for n, name in enumerate(names)
    }
    await crawl(serve({"/": page("Home", links=routes), **routes}).url())
    best = texts(kb.ask("what does fire_batch do?", max_chars=3000))[0]
    assert best.startswith(f"# fire_batch\n\n{line}\n\n")
    assert "Does job2." in best


async def test_a_repeated_ending_that_is_all_of_a_section_stays_with_its_heading(serve, crawl, kb):
    routes = {
        f"/p{n}": f"<h1>Part {n}</h1><p>{filler(n)}</p><h2>old_call{n}</h2><p>Do not use it.</p>" for n in range(6)
    }
    await crawl(serve({"/": page("Home", links=routes), **routes}).url())
    assert texts(kb.ask("old_call3"))[0] == "## old_call3\n\nDo not use it."
