"""Where a secret is masked, once it is found."""

import pytest
from readers import entries, read, read_text

from kbstore.core.content import Content, LinkSpan, Mark
from kbstore.extract.secrets.masking import in_address, masked, masked_wordings, without

RANDOM = "q7Zk2Lw9" + "Xv4Tb8Nc1Rd5"


@pytest.mark.parametrize("word", ["keycloak", "postgres15", "ClusterAdminConsoleWindowsServer22"])
def test_a_password_that_is_also_a_word_is_masked_only_where_it_is_assigned(word):
    page = read(
        f'<title>Run {word}</title><meta name="description" content="About {word}">'
        f'<main><h1 id="{word}">Run {word}</h1><pre>POSTGRES_PASSWORD={word}</pre>'
        f'<p>Open /opt/{word}/bin, or <a href="/{word}/setup">set up {word}</a>.</p></main>'
    )
    assert page.content.count("REDACTED") == 1
    assert "POSTGRES_PASSWORD=REDACTED" in page.content
    assert page.description == f"About {word}"
    assert entries(page.document) == [(f"Run {word}", word)]
    assert [(link.url, link.text) for link in page.links] == [(f"http://site.test/{word}/setup", f"set up {word}")]


def test_a_random_value_is_masked_wherever_it_is_repeated():
    text = f"# Use {RANDOM}\n\napi_key = '{RANDOM}'\n\nSee this."
    link = LinkSpan(len(text) - 5, len(text) - 1, f"/keys/{RANDOM}")
    marks = [Mark(0, 1, f"Use {RANDOM}", f"use-{RANDOM.lower()}"), Mark(link.start, 2, "See", RANDOM.lower())]
    content, values = masked(Content("doc", text, RANDOM, marks, [link]))
    assert RANDOM.lower() not in repr(content).lower()
    assert values == [RANDOM, RANDOM]
    assert [content.text[start:end] for start, end, _ in content.links] == ["this"]
    assert masked(content) == (content, [])


def test_only_a_random_password_is_masked_in_the_other_wordings_of_a_question():
    assert masked_wordings(f"password={RANDOM} fails", f"is {RANDOM} wrong")[1] == "is REDACTED wrong"
    assert masked_wordings("DB_PASSWORD=postgres15 on postgres15") == ["DB_PASSWORD=REDACTED on postgres15"]


def test_a_password_in_a_heading_leaves_no_trace_in_its_anchor():
    document = read_text("# Setup\n\n## Set DB_PASSWORD=Tr0ub4" + "dor!x\n\nThen start it.\n", "markdown")
    assert entries(document)[-1] == ("Setup > Set DB_PASSWORD=REDACTED", "setup")


def test_a_password_in_an_address_is_masked_but_not_the_same_word_in_its_path():
    address = "https://me:sunflower@h.test/sunflower"
    assert in_address(address) == without(["sunflower"])(address) == "https://me:REDACTED@h.test/sunflower"
