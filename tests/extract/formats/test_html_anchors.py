"""Anchors that no heading has."""

import re

import pytest
from helpers import filler, write_tree

BLOCKS = {
    '<div id="it"><p>Table 1. Cones</p><table><tr><th>Name<tr><td>six</table></div>': "Table 1. Cones",
    '<table><tr><th>Name<tr><td>five<tr id="it"><td>six</table>': "| six |",
    '<div id="it"><pre>fire()\ncool()</pre></div>': "```\nfire()",
    '<ol><li>Load<li id="it">Fire</ol>': "2. Fire",
    '<div id="it"><p><a href="#back"><sup>[1]</sup></a> Slowly.</p></div>': "[1]",
    '<span class="target" id="it"></span><p>&amp; 1. <a href="b.html">Vent</a> it</p>': "& 1. Vent it",
    '<a id="other"></a><a name="it"></a><p>- <em>Glaze</em> it</p>': "`-` *Glaze* it",
}


@pytest.mark.parametrize(("block", "start"), BLOCKS.items())
def test_read_starts_at_any_anchor_and_the_text_and_its_chunks_are_as_without_it(kb, block, start):
    html = f'<h1>Kiln</h1><p>{filler(1, 30)}</p>{block}<p>Done.</p><h2>Next</h2><p>More.</p><a id="end"></a>'
    kb.snapshot(write_tree("d", {"a.html": html, "plain.html": re.sub(r' (id|name)="\w+"', "", html)}))
    text = kb.read("a.html#it")["text"]
    assert text.lstrip("^").startswith(start)
    assert text.rstrip().endswith("Done.")
    whole, plain = kb.read("a.html"), kb.read("plain.html")
    assert (whole["text"], len(kb.sql("SELECT * FROM chunks"))) == (plain["text"], 4)
    assert [link["text"] for link in whole["links"]] == [link["text"] for link in plain["links"]]
