import pytest
from helpers import write_tree
from hypothesis import given
from readers import entries, pieces, read_text

GUIDE = """= Kiln
:product: Big Kiln

Lead.

[[vents]]
== Vents

[source]
----
== Not a heading
----

////
== Nor this
////

[#gas.wide]
=== Gas `valve`

.Steps
-----
turn
-----

== Firing the {product}

Hot.

== Firing the {product}

Again.

Cooling
-------
Slowly.
"""
VUE = """<template>
  <p>Größe: function no() {}</p>
</template>
<!--
<script>function old() {}</script>
-->
<script lang="ts" generic="T extends Map<K, V>">
export default defineComponent({
  methods: {
    weigh(parcel: T) {
      return parcel.grams
    },
  },
})
</script>
<script setup lang="tsx">
// Keeps it back.
const hold = () => <b>held</b>
</script>
"""
SVELTE = "<script>\n\texport let size\n\n\tfunction hold() {\n\t\tsize = 0\n\t}\n</script>\n\n<p>{size}</p>\n"


def test_asciidoc_has_sections_with_the_anchors_of_asciidoctor():
    document = read_text(GUIDE, "asciidoc")
    assert (document.title, document.text) == ("Kiln", GUIDE)
    assert entries(document)[1:] == [
        ("Kiln > Vents", "vents"),
        ("Kiln > Vents > Gas valve", "gas"),
        ("Kiln > Firing the Big Kiln", "_firing_the_big_kiln"),
        ("Kiln > Firing the Big Kiln", "_firing_the_big_kiln_2"),
        ("Kiln > Cooling", "_cooling"),
    ]


def test_a_document_may_choose_the_form_of_its_anchors():
    assert entries(read_text(":idprefix:\n:idseparator: -\n\n== Slow firing\n\nA.", "asciidoc"))[-1][1] == "slow-firing"


@pytest.mark.parametrize(
    ("location", "text"),
    [
        ("A.vue#weigh", "    weigh(parcel: T) {\n      return parcel.grams\n    },\n"),
        ("A.vue#hold", "// Keeps it back.\nconst hold = () => <b>held</b>\n"),
        ("B.svelte#hold", "\tfunction hold() {\n\t\tsize = 0\n\t}\n"),
    ],
)
def test_a_components_script_has_definitions(kb, location, text):
    kb.snapshot(write_tree("app", {"A.vue": VUE, "B.svelte": SVELTE}))
    assert kb.read(location)["text"] == text
    assert not {"old", "no"} & {each["title"] for each in kb.outline("A.vue")["entries"]}


@pytest.mark.parametrize("name", ["asciidoc", "vue"])
@given(
    pieces("\n", "== é", "--", "[[a]]", "[#", "]", ":idseparator: ", "{a}", "<script>", "</script>", "function é(){}")
)
def test_any_text_is_kept(name, text):
    text = text.replace("\0", "").replace("\r", "")
    assert read_text(text, name).text == text
