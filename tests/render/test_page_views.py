"""What the page is sent of an answer and of a document."""

import pytest
from helpers import Answer, filler, write_tree
from selectolax.lexbor import LexborHTMLParser

from kbstore.render.agents import answer_reply
from kbstore.render.page import answer_view, document_view
from kbstore.search.parts import Wanted, open_part

GUIDE = """\
======
Firing
======

Call :meth:`~Kiln.fire` with ``<b>``.

Vents
-----

Wear **gloves**.

.. code-block:: python

    def vent(): pass
"""


def opened(kb, location, part=0):
    with kb.database.read() as connection:
        return document_view(open_part(connection, location, None, Wanted(part)))


def test_the_page_shows_the_best_passages_of_not_found(kb):
    kb.snapshot(write_tree("d", {f"{n}.md": f"# Pool {n}\n\nThe pool timeout. {filler(n, 60)}" for n in range(30)}))
    query = "How do I configure Kubernetes ingress TLS termination for a pool?"
    view = answer_view(kb.answer(query), query)
    assert (view["verdict"], len(view["passages"]), len(view["places"])) == ("not_found", 3, 3)


def test_restructured_text_is_highlighted_source_with_an_outline_and_cited_lines(kb):
    kb.add_text(GUIDE, "docs/firing.rst", name="kiln")
    view = opened(kb, "docs/firing.rst#vents")
    page = LexborHTMLParser(view["html"])
    assert page.text() == GUIDE
    assert page.css_first('[data-line="7"] .gh').text() == "Vents"
    assert [each["title"] for each in view["outline"]] == ["Firing", "Vents"]
    assert page.css_first(f"#{view['outline'][1]['id']}").parent.attrs["data-line"] == "7"
    assert [int(each.attrs["data-line"]) for each in page.css("[data-cited]")] == list(range(7, 15))
    passage = answer_view(kb.answer("gloves"), "gloves")["passages"][0]
    assert LexborHTMLParser(passage["html"]).css_first(".gs").text() == "**gloves**"


async def test_the_reader_shows_the_links_of_markdown_that_has_no_suffix(kb, serve, crawl):
    site = serve({"/": Answer("# Kiln\n\nSee [the cones](https://cones.invalid/).", type="text/markdown")})
    await crawl(site.url())
    assert LexborHTMLParser(opened(kb, site.url())["html"]).css_first("p").text() == "See the cones."


@pytest.mark.parametrize(
    ("block", "selector"),
    [("| Name |\n|---|\n" + "| row |\n" * 200, "td"), ("```\n" + "# row\n" * 250 + "```\n", "pre")],
    ids=["table", "code"],
)
def test_a_block_goes_on_in_the_next_part(kb, block, selector, monkeypatch):
    monkeypatch.setattr("kbstore.search.parts.PART_CHARS", 1000)
    text = f"# Rows\n\n{block}\n## After\n"
    kb.add_text(text, "a.md", name="book")
    shown = [LexborHTMLParser(opened(kb, "a.md", part)["html"]) for part in (1, 2)]
    assert sum(node.text().count("row") for each in shown for node in each.css(selector)) == block.count("row")
    assert shown[1].css_first("h2").attributes["data-line"] == str(text.count("\n"))


def test_an_outline_shortens_signatures_but_not_sentences(kb):
    titles = ["Call print() in a loop", "File(s) to keep", "send(data, size=(1, 2)) -> int"]
    kb.add_text("".join(f"# {title}\n\nText.\n\n" for title in titles), "a.md", name="book")
    outline = opened(kb, "a.md")["outline"]
    assert [each["title"] for each in outline] == [*titles[:2], "send()"]


def test_the_page_and_an_agent_are_told_why_nothing_was_found(kb):
    kb.add_text("Fire the kiln.", "a.md")
    answer = kb.answer("kiln", type="code")
    warning = "what was searched holds nothing of type code"
    assert answer_view(answer, "kiln")["warning"] == warning
    assert f"Warning: {warning}" in answer_reply(answer, has_wordings=False)
