"""reStructuredText as HTML."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from kbstore.server.page.rst import rst_html
from kbstore.server.page.views import answer_view, document_view

GUIDE = """\
.. _firing:

======
Firing
======

Call :meth:`~Kiln.fire` with ``<b>``, *slowly*, as `the table <cones.rst>`_ says::

    # no heading
    fire()

Vents
-----

-   Open them.

    .. code-block:: python

        def vent(): pass

.. warning:: It is hot.

    Wear **gloves**.

====  =====
Cone  Heat
====  =====
6     1222

7     1239
====  =====

:param size: In litres.
"""


def shown(text):
    return LexborHTMLParser(rst_html(text, "docs/a.rst", "kiln"))


def test_a_file_is_shown_as_a_document_with_its_lines(kb):
    kb.add_text(GUIDE, "docs/firing.rst", name="kiln")
    page = LexborHTMLParser(document_view(kb, "docs/firing.rst", None, None, "")["html"])

    def found(selector):
        return [(node.text(), node.attributes.get("data-line")) for node in page.css(selector)]

    assert found("h1, h2") == [("Firing", "3"), ("Vents", "12")]
    assert found("body > p") == [
        ("Call Kiln.fire with <b>, slowly, as the table says:", "7"),
        (":param size: In litres.", "33"),
    ]
    table = GUIDE[GUIDE.index("====  =====") : GUIDE.index("\n\n:param")]
    assert found("pre") == [("# no heading\nfire()", "8"), ("def vent(): pass", "18"), (table, "24")]
    assert [text for text, _ in found("li pre .k, .directive strong")] == ["def", "pass", "It is hot.", "gloves"]
    assert page.css_first("a").attributes["href"] == "#read=docs%2Fcones.rst&source=kiln"
    assert "<strong>gloves" in answer_view(kb.answer("gloves"), "gloves")["passages"][0]["html"]


@pytest.mark.parametrize("start", ["", "Vents\n[…]\n"])
def test_a_passage_that_starts_in_code_keeps_its_lines(start):
    assert shown(f"{start}    if hot:\n        vent()\n\nThen wait.").css_first("pre").text() == "if hot:\n    vent()"


def test_deep_nesting_loses_no_text():
    assert shown("".join(f"{'  ' * depth}- item\n\n" for depth in range(600))).text().count("item") == 600


PIECES = [*'`*_-:|"\n', "\n\n", "\n   ", "``", "::", ".. ", "===", " word ", "<img src=x>", "`a <javascript:b>`_"]
PIECES += [".. note:: ", ".. raw:: html\n", "\n.. code:: python\n", "- ", "1. ", ">>> ", "== =="]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_keeps_its_words_and_gives_only_harmless_markup(text):
    page = shown(text)
    for node in page.css("body *"):
        assert re.fullmatch(r"p|a|em|strong|code|pre|span|div|ul|li|h\d", node.tag)
        assert node.attributes.keys() <= {"class", "data-line", "href"}
        assert node.attributes.get("href", "#").startswith("#")
    # Labels, the targets of links and a block's language are not shown.
    if not re.search(r"\.\. _|<|code::", text):
        assert page.text().count("word") == text.count("word")
