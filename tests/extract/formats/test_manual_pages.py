import gzip
import random

import pytest
from helpers import ROOT, write_tree
from readers import entries, read_text

from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_file

GZIPPED = (ROOT / "tests/samples/kiln.1.gz").read_bytes()
MDOC = r""".Dd May 1, 2026
.Dt KILN 8
.Sh NAME
.Nm kiln
.Nd fire pots
.Sh SYNOPSIS
.Nm
.Op Fl v Ar level
.Sh DESCRIPTION
.Bl -tag -width Ds
.It Fl L Xo
.Sm off
.Oo Ar host : Oc
.Ar port
.Sm on
.Xc
Listens, as
.Xr nc 1
does, until a dot
.Pq Ql \&. .
.El
Call
.Fn fire "int cone" "int hours" .
"""


def test_a_gzipped_page_has_words_sections_and_options():
    document = read_file(Body(GZIPPED, "man"))
    assert document.text == (
        "# KILN(1)\n\n## NAME\n\nkiln - fire pots at a steady heat\n\n## OPTIONS\n\n--cone=NUMBER\n\n"
        'Stops at this cone. The default is 6, which is "mid fire".\n\n--vent\n\nOpens the damper:\n\n'
        "```\n    kiln --vent < schedule.txt\n```\n\nOptions may be given in any order.\n\n"
    )
    assert [heading.removeprefix("KILN(1) > ") for heading, _ in entries(document)] == [
        "NAME",
        "OPTIONS > --cone=NUMBER",
        "OPTIONS > --vent",
        "OPTIONS",
    ]


def test_mdoc():
    assert read_text(MDOC, "man").text == (
        "# KILN(8)\n\n## NAME\n\nkiln - fire pots\n\n## SYNOPSIS\n\nkiln [-v level]\n\n## DESCRIPTION\n\n"
        "-L [host:]port\n\nListens, as nc(1) does, until a dot (‘.’).\n\nCall fire(int cone, int hours).\n\n"
    )


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"\fBre\%route\fP \-\-dry\-run \s-1API\s0 \(em \(:a\[u00E9] a\eb \" why", "reroute --dry-run API — äé a\\b"),
        ('.BR ls (1),\n.B "two ""words"""\nun\\c\n.I done', 'ls(1), two "words" undone'),
        (".ie t \\{\\\nprint\n.\\}\n.el screen\n.ig\nnote\n..\n.so /etc/passwd\n.sy date", "screen"),
        (".de Op2\n\\\\$1\n..\n.Op2 kept 4n\n.ds X kiln\n\\*X", "kept kiln"),
        (".IP \\(bu 2\nOne\n.TP\n*\nTwo", "- One\n\n- Two"),
        (
            ".TS\ntab(:);\nl l.\nCone:Heat\n_\n6:T{\n.B 1222\nC\nT}\n.TE",
            "| Cone | Heat |\n| --- | --- |\n| 6 | 1222 C |",
        ),
    ],
    ids=range(6),
)
def test_what_roff_prints(source, text):
    assert read_text(f".SH A\n{source}\n", "man").text == f"## A\n\n{text}\n\n"


def test_only_a_manual_page_is_read_as_one(kb):
    files = {
        "kiln.1.gz": GZIPPED,
        "notes-1.2": ".5 \\fB",
        "log.2.gz": gzip.compress(b"x"),
        "oven.1": ".so man1/kiln.1\n",
    }
    skipped = kb.snapshot(write_tree("lib", files))["skipped"]
    assert [each["reason"] for each in skipped] == ["binary", "another name for a manual page"]
    assert kb.read("notes-1.2")["text"] == ".5 \\fB"
    assert kb.ask("--vent")["doc_results"][0]["heading"].endswith("--vent")
    kb.export("all.md")
    assert kb.snapshot("all.md")["files"] == 2
    assert kb.read("kiln.1.gz#name", source="all")["text"].startswith("## NAME\n\nkiln - fire")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b" " * 3 * 2**20), "when unzipped"),
        (GZIPPED[:-30], "cut short"),
        (b".SH A\n.ds a xx\n" + b".ds a \\*a\\*a\n" * 60, "strings expand"),
    ],
    ids=range(3),
)
def test_a_bad_page_is_refused(data, cause):
    with pytest.raises(ContentError, match=cause):
        read_file(Body(data, "man"))


def test_any_page_gives_clean_text():
    chance = random.Random(1)
    words = (gzip.decompress(GZIPPED).decode() + MDOC).split() + "\\[uD800] \\N'0' \\c \\& \\ T{ T} l.".split()
    macros = "TS TE TP IP It Fo Fa Fc Xo Xc RS RE Sm nf fi SH Dl if ie el ds UR UE Bl El B".split()
    for _ in range(500):
        lines = (f".{chance.choice(macros)} " * chance.randrange(2) for _ in range(30))
        source = "\n".join(start + " ".join(chance.choices(words, k=chance.randrange(3))) for start in lines)
        text = read_text(f".SH A\n{source}", "man").text
        assert text.startswith("## A") and not {"\0", "\x01"} & set(text)
