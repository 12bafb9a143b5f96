import random
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import Answer, page, pdf, run, write_tree

from kbstore.errors import ContentError
from kbstore.extract.formats.pdf import reader
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_file
from kbstore.render.answers import short_citation

SAMPLE = Path(__file__).parents[2] / "samples/depot.pdf"
PROSE = "The handle stays valid until the depot is closed, and must not be freed."
PICTURE = "q 400 0 0 400 72 72 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def at(x, y, text, size=10, font="Helvetica"):
    escaped = text.replace("(", r"\(").replace(")", r"\)")
    return f"BT /{font} {size} Tf {x} {y} Td ({escaped}) Tj ET"


def lines(*texts, x=72, y=700, **style):
    return [at(x, y - 12 * n, text, **style) for n, text in enumerate(texts)]


def cells(rows, y=700):
    return [at(76 + 110 * c, y - 20 * r, text) for r, row in enumerate(rows) for c, text in enumerate(row) if text]


def document(*pages, **options):
    return read_file(Body(pdf(*pages, **options), "pdf"))


def text_of(*pages, **options):
    return document(*pages, **options).text


def test_a_real_manual(kb):
    kb.snapshot(SAMPLE)
    text = kb.read("depot.pdf")["text"]
    assert "Zoë Müller for the office in Besançon" in text
    assert "| Role | Read | Write | Delete |\n| --- | --- | --- | --- |\n| Driver | yes |  |  |\n" in text
    assert "```\n# See what would be sent.\nfor each in north south; do\n    depot send --dry-run $each\n" in text
    assert text.count("Internal use only") == 1
    best = kb.ask("parcel_reroute")["doc_results"][0]
    assert best["heading"] == "2. Functions > parcel_reroute"
    assert best["text"].strip().endswith("Sends the parcel to another depot, and tells the driver.")


def test_pages_are_anchors():
    chunks = document("First page text", "Second page text").chunks
    assert [(chunk.anchor, chunk.text.strip()) for chunk in chunks] == [
        ("page=1", "First page text"),
        ("page=2", "Second page text"),
    ]


def test_every_page_of_a_long_file_is_read():
    pages = [f"Parcel {5000 + n}" for n in range(501)]
    assert [chunk.text.strip() for chunk in document(*pages).chunks] == pages


def test_reading_a_page_goes_on_past_its_headings(kb):
    kb.snapshot(SAMPLE)
    text = kb.read("depot.pdf#page=2")["text"]
    assert "2. Functions" in text and "tells the driver" in text and "Nightly" not in text


def test_a_sentence_is_not_cut_at_the_end_of_a_page():
    first, second = document(lines("The job starts the trans-"), lines("fer at noon.", PROSE)).chunks
    assert (first.text.strip(), second.anchor) == ("The job starts the transfer at noon.", "page=2")


def test_a_bookmark_starts_at_its_heading_and_not_at_a_mention():
    body = [*lines("Limits are described below.", PROSE), at(72, 600, "2.1 Limits"), *lines(PROSE, y=580)]
    before, section = document(body, bookmark="Limits").chunks
    assert before.text.startswith("Limits are")
    assert (section.heading, section.text) == ("Limits", f"# 2.1 Limits\n\n{PROSE}\n\n")


def test_an_entry_ends_with_its_indentation():
    entry = [at(72, 700, "--dry-run", font="Courier"), at(100, 688, "Sends nothing."), at(72, 660, PROSE)]
    assert [chunk.heading for chunk in document(entry).chunks] == ["--dry-run", "page 1"]


def test_an_entry_goes_on_after_a_signature_that_wraps():
    signature = [at(72, 700, "parcel_hold", font="Courier"), at(140, 688, "(int days)")]
    [chunk] = document([*signature, at(100, 664, "Keeps a parcel."), at(100, 640, PROSE)]).chunks
    assert chunk.heading == "parcel_hold"


def test_an_answer_cites_its_page_and_the_outline_lists_no_page_twice(kb):
    entry = [at(72, 720, "Sending", 14), at(72, 700, "--dry-run", font="Courier"), at(100, 688, "Sends nothing.")]
    pages = [*entry, at(72, 660, PROSE)], lines("Vans leave at dawn.", "They return by noon.")
    kb.snapshot(write_tree("team", {"a.pdf": pdf(*pages)}))
    cited = short_citation(kb.answer("vans dawn")["passages"][0])
    assert cited == "a.pdf#page=2  (team@v1)  Sending"
    assert kb.read(cited)["text"].startswith("Vans leave")
    assert [each["title"] for each in kb.outline("a.pdf")["entries"]] == ["Sending", "--dry-run", "page 2"]


@pytest.mark.parametrize(
    ("end", "start", "elsewhere", "joined"),
    [
        ("trans-", "fer", "", "transfer"),
        ("--dry-", "run", "", "--dry-run"),
        ("Content-", "Type", "", "Content-Type"),
        ("UTF-", "8", "", "UTF-8"),
        ("re-", "sign", "Both re-sign it.", "re-sign"),
        ("well-", "known", "It is known well.", "well-known"),
        ("data-", "base", "The base data is in the database.", "database"),
        ("pre-", "and", "", "pre- and"),
        ("MAX_", "SIZE", "", "MAX_SIZE"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line(end, start, elsewhere, joined):
    assert f"See {joined} here." in text_of(lines(f"See {end}", f"{start} here. {elsewhere}"))


def test_accents_that_are_drawn_apart_join_their_letters():
    # In the fonts' standard encoding, these codes are a diaeresis, an acute accent, a dotless i and the ligature fi.
    tex = r"BT /Helvetica 10 Tf 72 700 Td [(M) -110 (\310) 443 (oller, Mart) 28 (\302) 305 (\365n, \256le \301a)] TJ ET"
    assert text_of([tex]).strip() == "Möller, Martín, file `a"


def test_an_underscore_that_is_drawn_as_a_rule():
    assert text_of([at(72, 700, "max"), "91.5 700 3.5 0.4 re f", at(95.5, 700, "size is")]).strip() == "max_size is"


def test_words_that_ghostscript_parts_by_spacing_alone():
    spaced = "BT /Helvetica 10 Tf 72 700 Td (close t) Tj 3 Tc (ot) Tj 0 Tc -3 0 Td ET"
    assert text_of([spaced], producer="GPL Ghostscript").strip() == "close to t"


ROLES = [("Role", "Read", "Write"), ("Driver", "yes", ""), ("Porter", "", "yes"), ("Keeper", "a|b", "no")]
ROLES_TABLE = r"""| Role | Read | Write |
| --- | --- | --- |
| Driver | yes |  |
| Porter |  | yes |
| Keeper | a\|b | no |

"""
UPRIGHT = [f"{72 + 110 * c} 634 m {72 + 110 * c} 714 l S" for c in range(4)]


def across(*heights):
    return [f"72 {y} 330 0.5 re f" for y in heights]


@pytest.mark.parametrize(
    "rules",
    [
        [f"{72 + 110 * c} {694 - 20 * r} 110 20 re S" for r in range(4) for c in range(3)],
        [*across(714, 694, 634), *UPRIGHT],
        across(714, 694, 634),
        across(694, 674, 654, 634),
    ],
    ids=["boxes", "columns", "three rules", "under each row"],
)
def test_a_ruled_table_keeps_its_columns(rules):
    assert text_of([*rules, *cells(ROLES)]) == ROLES_TABLE
    assert text_of(["0 1 -1 0 760 0 cm", *rules, *cells(ROLES)]) == ROLES_TABLE


def test_a_cell_of_several_lines_stays_one_cell():
    wrapped = lines("A driver who", "works by", "night", x=76, y=680)
    drawn = [*across(714, 694, 634), *UPRIGHT, *cells(ROLES[:1]), *wrapped, at(186, 680, "yes")]
    assert "| A driver who works by night | yes |  |\n" in text_of(drawn)


def test_frames_and_rules_around_prose_make_no_table():
    drawn = [
        "60 600 450 120 re S",
        *across(580, 560, 540),
        *lines(PROSE, PROSE),
        at(72, 566, PROSE),
        at(72, 546, PROSE),
    ]
    assert "|" not in text_of(drawn)


def test_running_lines_are_stored_at_most_once():
    def numbered(n):
        return [at(72, 760, "Chapter 1: Depots"), *lines(PROSE, PROSE), at(72, 40, f"Confidential, page {n} of 5")]

    text = text_of([at(72, 730, "1 Depots", 16), *lines(PROSE)], *map(numbered, range(2, 6)))
    assert (text.count("Depots"), text.count("Confidential"), text.count(PROSE)) == (1, 1, 9)


@pytest.mark.parametrize(
    ("tops", "size"),
    [
        ([f"Invoice {n}" for n in range(1001, 1007)], 10),
        ([f"Step {n}" for n in range(1, 7)], 18),
        (["Approved", "Approved", "Rejected", "Approved", "Approved", "Rejected"], 10),
    ],
)
def test_what_a_page_says_at_its_top_is_kept(tops, size):
    chunks = document(*([at(72, 760, top, size), *lines(PROSE, PROSE)] for top in tops)).chunks
    assert all(top in chunk.text for top, chunk in zip(tops, chunks, strict=True))


@pytest.mark.parametrize("entry", ["{} . . . . . . . . {}", "{}, {}", "{} {}"])
def test_contents_and_indexes_rank_below_the_text(kb, entry):
    names = ["depot_open", "depot_close", "parcel_weigh", "parcel_hold", "parcel_reroute", "ledger_sign"]
    listing = lines(*(entry.format(name, n) for n, name in enumerate(names, 2)))
    pages = [[at(72, 720, name, 14), *lines(f"Step {n} calls seal_{n}.", PROSE)] for n, name in enumerate(names)]
    chunks = document(listing, *pages).chunks
    assert all(chunk.link_share == (100 if chunk.anchor == "page=1" else 0) for chunk in chunks)
    Path("a.pdf").write_bytes(pdf(listing, *pages))
    kb.snapshot("a.pdf")
    assert "Step 4" in kb.ask("parcel_reroute")["doc_results"][0]["text"]
    assert kb.grep("parcel_reroute")["total"] == 2


def test_a_list_of_values_with_leaders_is_no_index():
    [chunk] = document(lines(*(f"Size {name} . . . . . . {n}0" for n, name in enumerate("ABCDEF", 1)))).chunks
    assert chunk.link_share == 0


def test_a_snapshot_reports_a_scanned_page_but_not_a_blank_one():
    folder = write_tree("papers", {"a.pdf": pdf(PROSE, [PICTURE], []), "scan.pdf": pdf([PICTURE])})
    printed = run("snapshot", folder).stdout
    assert "Skipped (a page with no text; it may be a scan): a.pdf#page=2\n" in printed
    assert "Skipped (the PDF holds no text; it may be a scan): scan.pdf" in printed


async def test_a_crawl_reports_a_scanned_page(serve, crawl):
    site = serve({"/": page("Home", links=["/a.pdf"]), "/a.pdf": Answer(pdf(PROSE, [PICTURE]), type="application/pdf")})
    report = await crawl(site.url())
    assert report["skipped"]["no_text"] == {"count": 1, "example": site.url("/a.pdf#page=2")}
    assert report["pages_crawled"] == 2


def test_limits(monkeypatch):
    with pytest.raises(ContentError, match="cannot be read"):
        read_file(Body(b"%PDF-1.4 rubbish", "pdf"))
    with pytest.raises(ContentError, match="over 10,000 pages"):
        document(*[[]] * 10_001)
    monkeypatch.setattr(reader, "MOST_CHARACTERS", 100)
    with pytest.raises(ContentError, match="over 100 characters"):
        document(PROSE, PROSE)


def random_page(chance):
    words = ["a-", "Depot", "1", "iv", ". . . .", "\\310", "\\301", "\\014", "\\000", "#", "|", "```", "_", "x, 2", " "]

    def place():
        return chance.choice([72, 100, 182, 660, 680, 700, chance.uniform(-50, 900)])

    def drawing():
        text, font = " ".join(chance.choices(words, k=chance.randint(1, 5))), chance.choice(["Courier", "Helvetica"])
        written = at(place(), place(), text, chance.choice([0, 10, 10, 10, 20, -10]), font)
        turned = f"q {' '.join(str(chance.randint(-1, 1)) for _ in range(4))} 0 0 cm {written} Q"
        rule = f"{place()} {place()} {chance.choice([0, 4, 110, 330])} {chance.choice([0, 20, 60])} re S"
        return chance.choice([written, written, turned, rule])

    return [drawing() for _ in range(chance.randint(0, 40))]


@pytest.mark.parametrize("seed", range(4))
def test_random_input_is_read_or_refused(seed):
    chance, count = random.Random(seed), 0
    for _ in range(25):
        pages = [random_page(chance) for _ in range(chance.randint(1, 4))]
        damaged = bytearray(SAMPLE.read_bytes())
        for _ in range(10):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        for data in (pdf(*pages, bookmark="Depot", producer=chance.choice(["", "Ghostscript"])), bytes(damaged)):
            with suppress(ContentError):
                chunks = read_file(Body(data, "pdf")).chunks
                assert all(chunk.anchor.startswith("page=") and "\0" not in chunk.text for chunk in chunks)
                count += 1
    assert count > 25
