"""Have LibreOffice and pandoc write office/. It also needs openpyxl, python-pptx and msoffcrypto-tool."""

import lzma
import subprocess
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from msoffcrypto.format.ooxml import OOXMLFile
from openpyxl import Workbook
from openpyxl.comments import Comment
from pptx import Presentation

OUT = Path(__file__).parent / "office"
NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "table", "style")
)
CHANGE = "<office:change-info><dc:creator>A</dc:creator><dc:date>2026-01-05T10:00:00</dc:date></office:change-info>"
HANDBOOK = rf"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {NAMESPACES} xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xlink="http://www.w3.org/1999/xlink"
 office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.text">
<office:meta><dc:title>Kiln handbook</dc:title></office:meta>
<office:styles>
<style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph"
 style:default-outline-level="1"/>
<style:style style:name="Heading_20_2" style:display-name="Heading 2" style:family="paragraph"
 style:default-outline-level="2"/>
<style:style style:name="Preformatted_20_Text" style:display-name="Preformatted Text" style:family="paragraph"/>
</office:styles>
<office:automatic-styles>
<style:style style:name="T1" style:family="text"><style:text-properties style:text-position="super 58%"/></style:style>
<text:list-style style:name="L1"><text:list-level-style-number text:level="1" style:num-suffix="."
 style:num-format="1"/>
<text:list-level-style-number text:level="2" style:num-suffix="." style:num-format="a"/></text:list-style>
</office:automatic-styles>
<office:body><office:text>
<text:tracked-changes>
<text:changed-region text:id="c1"><text:deletion>{CHANGE}<text:p>nine</text:p></text:deletion></text:changed-region>
<text:changed-region text:id="c2"><text:insertion>{CHANGE}</text:insertion></text:changed-region>
</text:tracked-changes>
<text:h text:style-name="Heading_20_1" text:outline-level="1">Kiln handbook</text:h>
<text:p>Logs go to C:\kiln\[day]_*.log, and 2*3*4 &lt; 25. Größe ändern.</text:p>
<text:h text:style-name="Heading_20_2" text:outline-level="2">Firing</text:h>
<text:p>Cool for <text:change text:change-id="c1"/><text:change-start text:change-id="c2"/>twelve<text:change-end
 text:change-id="c2"/> hours.<text:note text:id="n1"
 text:note-class="footnote"><text:note-citation>1</text:note-citation
><text:note-body><text:p>Longer in winter.</text:p></text:note-body></text:note><office:annotation><dc:creator
>A</dc:creator><text:p>Is this still true?</text:p></office:annotation></text:p>
<text:p>A relay lasts 10<text:span text:style-name="T1">6</text:span> cycles, says
 <text:a xlink:type="simple" xlink:href="https://relays.test/life">its maker</text:a>.</text:p>
<text:list text:style-name="L1"><text:list-item><text:p>Load the shelves.</text:p>
<text:list><text:list-item><text:p>Tall pots first.</text:p></text:list-item></text:list></text:list-item>
<text:list-item><text:p>Close the lid.</text:p></text:list-item></text:list>
<text:p text:style-name="Preformatted_20_Text">kiln fire --cone 6</text:p>
<table:table><table:table-column table:number-columns-repeated="2"/>
<table:table-row><table:table-cell><text:p>Clay</text:p></table:table-cell>
<table:table-cell><text:p>Cone</text:p></table:table-cell></table:table-row>
<table:table-row><table:table-cell table:number-rows-spanned="2"><text:p>Stoneware</text:p></table:table-cell>
<table:table-cell><text:p>6</text:p></table:table-cell></table:table-row>
<table:table-row><table:covered-table-cell/><table:table-cell><text:p>10</text:p></table:table-cell></table:table-row>
</table:table>
<text:p>Sweep up.</text:p>
</office:text></office:body></office:document>"""


def talk(path):
    deck = Presentation()
    first, untitled, _, last = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (0, 6, 6, 1))
    first.shapes.title.text = "Studio review"
    words = untitled.shapes.add_textbox(0, 0, 5_000_000, 500_000).text_frame.paragraphs[0]
    words.text = "We fired 10"
    raised = words.add_run()
    raised.text = "4"
    raised.font._element.set("baseline", "30000")
    last.shapes.title.text = "Next year"
    last.placeholders[1].text = "Buy a gas kiln\nHire a glazer"
    last.notes_slide.notes_text_frame.text = "The landlord must approve the flue."
    deck.save(path)


def stock(path):
    book = Workbook()
    sheet = book.active
    sheet.title = "Glazes & clays"
    rows = [
        ["Stock at the year's end"],
        [],
        ["Kind", "Name", "Bought", "Waste", "Kilos", None],
        [None, None, None, None, "Each", "In all"],
        ["Glaze", "Tenmoku", date(2026, 3, 4), 0.125, 2, "=E5*3"],
        [None, "Celadon", date(2026, 11, 30), 0.5, 4, "=E6*3"],
    ]
    for row in rows:
        sheet.append(row)
    for cells in ("A1:F1", "E3:F3", "A5:A6"):
        sheet.merge_cells(cells)
    for row in (5, 6):
        sheet[f"C{row}"].number_format, sheet[f"D{row}"].number_format = "yyyy-mm-dd", "0.0%"
    sheet["B5"].comment = Comment("Is this still true?", "A")
    hidden = book.create_sheet("Wages")
    hidden.append(["Potter", 31_000])
    hidden.sheet_state = "hidden"
    orders = book.create_sheet("Open orders")
    for row in (["Customer", "Pots"], ["Harbour Cafe", 40], ["Mill Hotel", 12]):
        orders.append(row)
    book.save(path)


with TemporaryDirectory() as folder:
    sources = [Path(folder, name) for name in ("handbook.fodt", "talk.pptx", "stock.xlsx")]
    sources[0].write_text(HANDBOOK, encoding="utf-8")
    talk(sources[1])
    stock(sources[2])
    made = Path(folder, "made")
    for source, kinds in zip(sources, ("docx doc odt rtf", "pptx ppt odp", "xlsx xls ods csv"), strict=True):
        for kind in kinds.split():
            target = "csv:Text - txt - csv (StarCalc):44,34,76" if kind == "csv" else kind
            subprocess.run(["soffice", "--headless", "--convert-to", target, "--outdir", made, source], check=True)
    book = ["pandoc", made / "handbook.docx", "--metadata", "title=Kiln handbook", "-o", made / "handbook.epub"]
    subprocess.run(book, check=True)
    with (made / "handbook.docx").open("rb") as plain, (made / "locked.docx").open("wb") as locked:
        OOXMLFile(plain).encrypt("kiln", locked)
    for path in made.iterdir():
        (OUT / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
