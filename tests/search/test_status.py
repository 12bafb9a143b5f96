import pytest
from helpers import change, filler, page, run, write_tree
from hypothesis import given
from mcp import Client
from readers import pieces, read_text

from kbstore import KnowledgeBase
from kbstore.render.answers import address
from kbstore.render.page import answer_view
from kbstore.server.tools import build_mcp_server

SAYS = {
    "superseded": [
        "# 3. Ledger\n\nDate: 2020-01-01\n\n## Status\n\nSuperceded by [7. Other](0007.md)\n\n## Context\n\nA.",
        "# Ledger\n\n## Context\n\nA.\n\n## Status\n\nAccepted\n\nSuperseded by ADR 7",
        "# Ledger\n\n* **Status:** ~~Accepted~~ superseded by [ADR-7](7.md)",
        "PEP: 9\nTitle: Ledger\nStatus: Final\nSuperseded-By: 12\n\nAbstract\n========\n\nA.",
        "---\nsuperseded_by: 7.md\n---\nA.",
        "# Ledger\n\n> **Note:** This document has been replaced by the handbook.",
        "# Ledger\n\n**Superseded by [ADR 7](7.md).** It is kept for history.",
    ],
    "deprecated": [
        "---\ntitle: Ledger\nstatus:\n  - deprecated\n---\nA.",
        "# Ledger\n\n| Owner | Zoe |\n|---|---|\n| **Status** | OBSOLETE |",
        "# [DEPRECATED] Ledger\n\nA.",
        "# Kasse\n\nStatus: veraltet",
    ],
    "draft": [
        "---\ndraft: true\n---\nA.",
        '+++\ntitle = "Ledger"\ndraft = true\n+++\nA.',
        "# Ledger\n\n## Document control\n\n| Owner | Status |\n|---|---|\n| Zoe | Draft |\n\n## Scope\n\nA.",
        "# Ledger\n\n**Date**: 2026-01-01 | **Status**: Draft v0.2 | **Owner**: Zoe",
        "= Ledger\n:status: draft\n\nA.",
        "# Ledger\n\n## Status: Proposed\n\nA.",
    ],
    "rejected": ["# Ledger\n\nStatus:\n\nRejected"],
    None: [
        "# Ledger\n\n`sign()` is deprecated. This function is superseded by `seal()`.",
        "# Ledger\n\n## sign()\n\nStatus: deprecated",
        "# Ledger\n\n## sign()\n\n### Status\n\nDeprecated",
        "# Ledger\n\n## Status\n\nAccepted\n\nSupersedes [3](3.md)",
        "# Ledger\n\nStatus: Accepted (partly superseded by ADR 9)",
        "# Ledger\n\nStatus: Draft Standard",
        "# Template\n\nStatus: proposed | accepted | superseded",
        "# Posts\n\nHide one so:\n\n```yaml\ndraft: true\n```",
        "# Posts\n\nstatus: draft, published or archived",
        "# Posts\n\n## Status\n\n- Draft: not yet shown\n- Live: shown",
        "# Decisions\n\n| Title | Status |\n|---|---|\n| A | Superseded |\n| B | Accepted |",
        "# Deprecated features\n\nA.",
        "# Draft pull requests\n\nA.",
        "---\ndraft: false\nsuperseded_by: null\nsidebar:\n  status: draft\n---\nA.",
    ],
}
OLD = "# 3. Keep the ledger in MySQL\n\nStatus: Superseded by 7\n\nThe database for the ledger is MySQL, with MyISAM."
NEW = "# 7. Move to Postgres\n\nStatus: Accepted\n\nThe ledger now uses Postgres as its database."
OLD_PATH, NEW_PATH = "adr/0003-mysql.md", "adr/0007-postgres.md"
# The documents that are not current are worded more like the questions, as often happens.
POLICIES = {
    "leave.md": "# Parental leave policy\n\nStatus: Draft\n\nParental leave is 26 weeks at full pay.",
    "handbook.md": "# Handbook\n\n## Time off\n\nNew parents get 16 weeks of leave at full pay.",
    "expenses.md": "# [DEPRECATED] Expenses\n\n## Hotel limit\n\nThe hotel limit is 120 euros per night.",
    "travel.md": "# Travel\n\nA night in a hotel may cost 150 euros. Above that limit, ask first.",
}


@pytest.mark.parametrize(("status", "text"), [(status, text) for status, texts in SAYS.items() for text in texts])
def test_what_a_document_says_of_itself(status, text):
    assert read_text(text, "markdown").status == status


@given(pieces("\n", "## Status", "Status:", " draft", "|", "---", "~~", "`", " by", "# ["))
def test_code_has_no_status_and_any_document_has_a_known_one(text):
    text = text.replace("\0", "")
    assert read_text(text, "").status is None
    assert read_text(text, "markdown").status in (*SAYS, "withdrawn")


@pytest.fixture
def decisions(kb):
    others = {f"{n}.md": f"# Note {n}\n\n{filler(n)}" for n in range(20)}
    kb.snapshot(write_tree("team", {OLD_PATH: OLD, NEW_PATH: NEW} | POLICIES | others))
    return kb


def found(kb, query):
    return [(each["location"], each.get("status")) for each in kb.answer(query, score_ratio=0)["passages"]][:2]


@pytest.mark.parametrize(
    ("query", "old", "new"),
    [
        ("ledger database", OLD_PATH, NEW_PATH),
        ("parental leave", "leave.md", "handbook.md"),
        ("How long is parental leave?", "leave.md", "handbook.md"),
        ("What is the hotel limit per night?", "expenses.md", "travel.md"),
    ],
)
def test_a_current_document_comes_first(decisions, query, old, new):
    assert [location for location, _ in found(decisions, query)] == [new, old]
    change("UPDATE documents SET status = NULL")
    with KnowledgeBase("kb.db") as unaware:
        assert found(unaware, query)[0] == (old, None)


@pytest.mark.parametrize("query", ["ADR 3 ledger", "superseded ledger database", "Keep the ledger in MySQL", "MyISAM"])
def test_the_old_document_is_found_by_those_who_ask_for_it(decisions, query):
    assert found(decisions, query)[0] == (OLD_PATH, "superseded")


def test_a_question_that_only_holds_a_title_does_not_ask_for_that_document(decisions):
    for query in ("parental leave policy", "Is it true that we keep the ledger in MySQL today, or Postgres?"):
        passages = decisions.answer(query, score_ratio=0, explain=True)["passages"]
        assert next(each for each in passages if "status" in each)["parts"]["not_current"] <= -3


async def test_each_interface_says_so(decisions):
    answer, cited = decisions.answer("MyISAM"), f"{OLD_PATH}:1  (team@v1)  [superseded]"
    assert address(answer["passages"][0]) == cited
    assert answer_view(answer, "MyISAM")["passages"][0]["status"] == "superseded"
    assert "(team@v1)  [superseded]" in run("ask", "MyISAM").stdout
    async with Client(build_mcp_server(decisions)) as client:
        for tool, arguments in (("ask", {"query": "MyISAM"}), ("read", {"location": cited})):
            assert "(team@v1)  [superseded]" in (await client.call_tool(tool, arguments)).content[0].text


async def test_a_crawled_page_says_so(kb, serve, crawl):
    site = serve(
        {"/": page("Ledger", "<table><tr><th>Status</th><td>Draft</td></tr></table><p>Sign with a quill.</p>")}
    )
    await crawl(site.url())
    assert f"{site.url()}  [draft]" in run("ask", "quill").stdout


@pytest.mark.parametrize("damage", ["", "UPDATE corpus SET analysis = 0"], ids=["reindex", "upgrade"])
def test_the_status_is_derived_and_travels(decisions, damage):
    change("UPDATE documents SET status = iif(status IS NULL, 'draft', NULL)")
    change(damage) if damage else decisions.reindex()
    with KnowledgeBase("kb.db") as kb, KnowledgeBase("theirs.db") as theirs:
        assert found(kb, "ledger database") == [(NEW_PATH, None), (OLD_PATH, "superseded")]
        kb.export("copy.db")
        theirs.import_file("copy.db")
        assert found(theirs, "ledger database") == found(kb, "ledger database")
