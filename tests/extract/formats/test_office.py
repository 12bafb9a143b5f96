import lzma
import random
import re
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_BZIP2, ZipFile

import pytest
from helpers import Answer, column, page, write_tree
from hypothesis import given
from indexes import zipped
from readers import docx, entries, paragraph, pieces

from kbstore.core.content import Content
from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_file
from kbstore.render.answers import address, short_citation
from kbstore.render.markdown import parser_for

SAMPLES = {each.stem: lzma.decompress(each.read_bytes()) for each in Path(__file__).parents[2].glob("samples/office/*")}
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
HANDBOOK = r"""# Kiln handbook

Logs go to C:\kiln\[day]_*.log, and 2*3*4 < 25. Größe ändern.

## Firing

Cool for twelve hours.[1]

[1] Longer in winter.

A relay lasts 10^6 cycles, says its maker.

1. Load the shelves.
   - a. Tall pots first.
2. Close the lid.

```
kiln fire --cone 6
```

| Clay | Cone |
| --- | --- |
| Stoneware | 6 |
| Stoneware | 10 |

Sweep up.
"""
TALK = """# Slide 1: Studio review

# Slide 2

We fired 10^4

# Slide 4: Next year

- Buy a gas kiln
- Hire a glazer

**Speaker notes**

The landlord must approve the flue.
"""
STOCK = """# Glazes & clays

Stock at the year's end

| Kind | Name | Bought | Waste | Kilos Each | Kilos In all |
| --- | --- | --- | --- | --- | --- |
| Glaze | Tenmoku | 2026-03-04 | 12.5% | 2 | 6 |
| Glaze | Celadon | 2026-11-30 | 50.0% | 4 | 12 |

# Open orders

| Customer | Pots |
| --- | --- |
| Harbour Cafe | 40 |
| Mill Hotel | 12 |
"""


def read(data):
    """The bytes tell the format, so one name serves for all."""
    return read_file(Body(data, "docx"))


def parts_of(data):
    with ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(sample, part, pattern, replacement):
    parts = parts_of(SAMPLES[sample])
    parts[part], count = re.subn(pattern, replacement, parts[part])
    assert count
    return zipped(parts)


def with_styles(body, styles):
    return zipped(parts_of(docx(body)) | {"word/styles.xml": f"<w:styles {W}>{styles}</w:styles>"})


def style(name, settings=""):
    return f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/>{settings}</w:style>'


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("handbook.docx handbook.odt handbook.rtf", HANDBOOK),
        ("talk.pptx talk.odp", TALK),
        ("stock.xlsx stock.ods stock.xls", STOCK),
    ],
    ids=["text", "slides", "sheets"],
)
def test_a_document_reads_the_same_in_each_format(names, text):
    """The samples also have a tracked deletion, comments, an empty slide, a hidden sheet and formulas."""
    assert {name: read(SAMPLES[name]).text for name in names.split()} == dict.fromkeys(names.split(), text)


@pytest.mark.parametrize(
    ("name", "heading", "words"),
    [
        ("handbook.epub", "Kiln handbook > Firing", "A relay lasts 10^6 cycles"),
        ("handbook.doc", "Kiln handbook > Firing", "[1] Longer in winter."),
        ("talk.ppt", "Next year", "The landlord must approve the flue."),
    ],
)
def test_books_and_old_formats_have_sections(name, heading, words):
    assert [chunk.heading for chunk in read(SAMPLES[name]).chunks if words in chunk.text] == [heading]


def test_a_word_document_keeps_headings_and_tables():
    rows = "".join(f"<w:tr><w:tc>{paragraph(text)}</w:tc></w:tr>" for text in ("Fuel", "Gas"))
    body = paragraph("Kiln", "Heading1") + paragraph("Fire &lt;slowly&gt;.") + f"<w:tbl>{rows}</w:tbl>"
    document = read(with_styles(body, style("Heading1").replace('val="Heading1"', 'val="heading 1"')))
    assert (document.title, document.text) == ("Kiln", "# Kiln\n\nFire <slowly>.\n\n| Fuel |\n| --- |\n| Gas |\n")


def test_only_a_word_documents_looks_are_dropped():
    looks = '<w:rFonts w:ascii="Arial"/><w:b/><w:sz w:val="22"/>'
    text = '&lt;w:r w:rsidR="00C3"&gt;&lt;w:sz/&gt;'
    bold = f'<w:r w:rsidR="00C3"><w:rPr>{looks}</w:rPr><w:t>Bold</w:t></w:r>'
    body = f'<w:p>{bold}<w:r><w:t xml:space="preserve"> {text}</w:t></w:r></w:p>'
    assert read_file(Body(docx(body), "docx")).text == '**Bold** <w:r w:rsidR="00C3"><w:sz/>\n'


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"not a zip", "cannot be read"),
        (lambda: docx("<w:p>"), "cannot be read"),
        (lambda: b"\xd0\xcf\x11\xe0", "password"),
        (lambda: docx(" " * 21 * 2**20), "unzipped"),
        (lambda: SAMPLES["locked.docx"], "password"),
        (lambda: SAMPLES["handbook.docx"][:-300], "cannot be read"),
        (lambda: b"%PDF-1.7", "not the format"),
        (lambda: docx("<w:sdt><w:sdtContent>" * 200), "nesting"),
        (lambda: zipped({f"{n}.xml": "" for n in range(10_001)}), "parts"),
        (lambda: packed_with_bzip2(), "compressed"),
        (lambda: docx("", '<!DOCTYPE a [<!ENTITY b "c">]>'), "document type"),
    ],
)
def test_a_bad_document_is_refused(make, cause):
    with pytest.raises(ContentError, match=cause):
        read_file(Body(make(), "docx"))


def packed_with_bzip2():
    with ZipFile(data := BytesIO(), "w", ZIP_BZIP2) as archive:
        archive.writestr("word/document.xml", "<a/>")
    return data.getvalue()


def test_pictures_count_towards_no_limit():
    parts = parts_of(docx(paragraph("Clay"))) | {"word/media/a.bmp": bytes(21 * 2**20)}
    assert read(zipped(parts)).text == "Clay\n"


def test_a_templates_own_styles_make_headings_and_code():
    styles = style("Chapter", '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>') + style("Code")
    styles += style("heading 2") + style("Topic", '<w:basedOn w:val="heading 2"/>')
    body = paragraph("Kilns", "Chapter") + paragraph("Gas", "Topic") + paragraph("fire()", "Code")
    assert read(with_styles(body, styles)).text == "# Kilns\n\n## Gas\n\n```\nfire()\n```\n"


def test_an_equation_is_tex_and_a_hyphen_that_does_not_break_stays():
    half = "<m:f><m:num><m:r><m:t>w</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    math = f'<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math">{half}</m:oMath>'
    body = f"<w:p><w:r><w:t>Pre</w:t><w:noBreakHyphen/><w:t>heat for </w:t></w:r>{math}</w:p>"
    assert read(docx(body)).text == "Pre-heat for $\\frac{w}{2}$\n"


@pytest.mark.parametrize("end", ["/>", " />"])
@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ('w:rStyle w:val="VerbatimChar"', "Type 10`6 *a*` now."),
        ("w:vanish", "Type 10 now."),
        ('w:vanish w:val="0"', "Type 106 `*a*` now."),
        ('w:vertAlign w:val="superscript"', "Type 10^6 `*a*` now."),
    ],
)
def test_words_that_are_code_hidden_or_raised(setting, end, text):
    runs = [("", "Type 10"), (f"<{setting}{end}", "6 *a*"), ("", " now.")]
    body = "".join(f'<w:r><w:rPr>{own}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>' for own, words in runs)
    assert read(docx(f"<w:p>{body}</w:p>")).text.strip() == text


def test_code_in_a_heading_or_a_block_leaves_no_marks():
    code = '<w:r><w:rPr><w:rStyle w:val="VerbatimChar"/></w:rPr><w:t>fire</w:t></w:r>'
    body = "".join(f'<w:p><w:pPr><w:pStyle w:val="{name}"/></w:pPr>{code * 2}</w:p>' for name in ("Part", "Code"))
    document = read(with_styles(body, style("Part", '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>') + style("Code")))
    assert document.text.strip() == "# `firefire`\n\n```\nfirefire\n```"
    assert entries(document) == [("firefire", "firefire")]


def test_only_the_sheet_that_lists_logins_is_left_out(kb):
    workbook = edited("stock.xlsx", "xl/sharedStrings.xml", b">Customer<", b">Password<")
    report = kb.snapshot(write_tree("lab", {"stock.xlsx": workbook}))
    assert report["skipped"] == [{"path": "stock.xlsx#open-orders", "reason": "secret"}]
    text = kb.read("stock.xlsx")["text"]
    assert "Tenmoku" in text and "Harbour" not in text


def test_a_link_to_a_bookmark_can_be_read(kb):
    link = '<w:p><w:hyperlink w:anchor="_Toc1"><w:r><w:t>See gas</w:t></w:r></w:hyperlink></w:p>'
    heading = paragraph("Gas", "heading 1").replace("<w:r>", '<w:bookmarkStart w:name="_Toc1"/><w:r>')
    kb.snapshot(write_tree("lab", {"a.docx": with_styles(link + heading + paragraph("Hot."), style("heading 1"))}))
    assert kb.read(kb.read("a.docx")["links"][0]["location"])["text"] == "# Gas\n\nHot.\n"
    assert Content.unpack(read(SAMPLES["handbook.odt"]).packed).links[0].address == "https://relays.test/life"


def test_a_lone_sheet_has_its_name():
    data = edited("stock.xlsx", "xl/workbook.xml", rb'<sheet name="Glazes[^>]*>', b"")
    assert entries(read(data)) == [("Open orders", "open-orders")]


def test_rows_that_a_filter_hides_are_read():
    data = edited("stock.xlsx", "xl/worksheets/sheet3.xml", rb'(<row [^>]*)hidden="false"', rb'\1hidden="true"')
    assert read(data).text == STOCK


def test_an_answer_names_its_slide_or_sheet_and_read_takes_it(kb):
    files = {name: SAMPLES[name] for name in ("talk.pptx", "stock.ods")}
    locks = {"~$talk.pptx": "\x05Maria", ".~lock.stock.ods#": ",maria,studio"}
    report = kb.snapshot(write_tree("lab", files | locks))
    reasons = {each["path"]: each["reason"] for each in report["skipped"]}
    assert reasons == dict.fromkeys(locks, "lock file of an open document")
    for question, heading, location, words in [
        ("approve the flue", "Slide 4: Next year", "talk.pptx#slide-4", "landlord"),
        ("Harbour Cafe pots", "Open orders", "stock.ods#open-orders", "Mill Hotel"),
    ]:
        best = kb.answer(question)["passages"][0]
        assert best["heading"] == heading
        assert address(best) == f"{location}  (lab@v1)"
        section = kb.read(short_citation(best))["text"]
        assert section.startswith(f"# {heading}\n") and words in section
        assert kb.read(f"{best['location']}:{best['line']}")["text"] == section


def test_a_slide_with_only_a_title_is_cited_as_itself(kb):
    kb.snapshot(write_tree("lab", {"talk.pptx": SAMPLES["talk.pptx"]}))
    assert kb.answer("Studio review")["passages"][0]["anchor"] == "slide-1"
    assert kb.grep("Studio review")["matches"][0]["anchor"] == "slide-1"


async def test_a_crawl_reads_them_by_media_type_or_name(serve, crawl):
    served = {
        "/a.pptx": ("talk.pptx", "application/zip", "landlord"),
        "/b": ("stock.ods", "application/vnd.oasis.opendocument.spreadsheet", "Mill Hotel"),
        "/c.csv": ("stock.csv", "application/vnd.ms-excel", "| Celadon |"),
        "/d": ("handbook.epub", "application/epub+zip", "relay"),
        "/e.rtf": ("handbook.rtf", "text/rtf", "relay"),
    }
    answers = {path: Answer(SAMPLES[name], type=kind) for path, (name, kind, _) in served.items()}
    await crawl(serve(answers | {"/": page("Kiln", "Fire it.", served)}).url())
    texts = column("SELECT content FROM pages ORDER BY url")[1:]
    assert all(words in text for text, (*_, words) in zip(texts, served.values(), strict=True))


async def test_a_book_of_the_whole_site_is_read_only_if_asked_for(serve, crawl):
    book = Answer(SAMPLES["handbook.epub"], type="application/epub+zip")
    site = serve({"/": page("Kiln", "Fire it.", ["/a", "/all.epub"]), "/a": page("Clay"), "/all.epub": book})
    assert (await crawl(site.url()))["skipped"]["whole_site"]["count"] == 1
    await crawl(site.url("/all.epub"))
    assert len(column("SELECT url FROM pages WHERE content LIKE '%relay%'")) == 1


@given(pieces("*", "**", "`", "~~", "\\", "<br>", "# ", "1. ", "- ", "|", "_", "[a](b)", "&amp;", " ", "a", "a"))
def test_any_words_are_shown_as_they_were_typed(text):
    text = "".join(each for each in text if " " <= each <= "~") + "z"
    stored = read(docx(paragraph(text.replace("&", "&amp;").replace("<", "&lt;")))).text
    tokens = parser_for("a.pptx").parse(stored)
    shown = "".join(token.info + token.markup * bool(token.info) for token in tokens)
    shown += "".join(child.content for token in tokens for child in token.children or ())
    assert shown.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"locked.docx", "stock.csv"}))
def test_a_damaged_file_is_read_or_refused(name):
    chance = random.Random(name)

    def damaged(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 8)):
            at, other = chance.randrange(len(data)), chance.randrange(len(data))
            data[at : at + 4] = chance.choice([chance.randbytes(4), data[other : other + 4], b"9999"])
        return bytes(data)

    outcomes = []
    for _ in range(20):
        data = damaged(SAMPLES[name])
        if data.startswith(b"PK") and chance.random() < 0.8:
            parts = parts_of(SAMPLES[name])
            data = zipped(
                {key: damaged(part) if part and chance.random() < 0.2 else part for key, part in parts.items()}
            )
        with suppress(ContentError):
            outcomes.append(read(data))
    assert outcomes
    assert all(each.text == Content.unpack(each.packed).text for each in outcomes)
