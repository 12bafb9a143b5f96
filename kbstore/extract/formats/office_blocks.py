"""From anydoc's blocks to content. They go by way of HTML, so that their text is stored as a page's would be."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from html import escape

from anydoc import Block, Document, Inline, List, Table

from kbstore.core.content import SLIDE_ANCHOR, Content, distinct_anchor
from kbstore.core.steps import at_once
from kbstore.extract.formats.html import content, conversion, markers
from kbstore.extract.formats.markdown import slug
from kbstore.extract.formats.office_parts import CODE_END, CODE_START
from kbstore.extract.formats.sheets import Merged, check_size, filled

_SLIDE_ANCHOR = re.compile(rf"{SLIDE_ANCHOR}(\d+)")
_STYLE_TAGS = {"code": "code", "strike": "del", "italic": "em", "bold": "strong"}
_ROMAN_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def document_content(document: Document, *, is_slides: bool) -> Content:
    writer = _HtmlWriter(document)
    html = "".join(writer.slides(document.blocks) if is_slides else writer.with_notes(document.blocks))
    html = html.replace(CODE_END + CODE_START, "").replace(CODE_START, "<code>").replace(CODE_END, "</code>")
    root, _ = content.main_content(content.parse(markers.without_reserved(f"<main> {html}</main>")), None)
    assert root is not None
    converted = at_once(conversion.convert(root, "", None, is_marked=True))
    if is_slides:
        converted.title = re.sub(r"^Slide \d+(?:: |$)", "", converted.title)
    return converted


def plain_text(blocks: Iterable[Block]) -> str:
    """A line for each paragraph."""
    return "\n".join(_words(block.content or ()) + plain_text(_inner_blocks(block)) for block in blocks).strip()


def _inner_blocks(block: Block) -> list[Block]:
    return [inner for item in block.list.items for inner in item.blocks] if block.list else block.blocks or []


def _words(inlines: Iterable[Inline]) -> str:
    return "".join(each.text or _words(each.content or ()) or _sign(each) for each in inlines)


def _sign(inline: Inline) -> str:
    return {"line_break": "\n", "checkbox": "[x]" if inline.checked else "[ ]"}.get(inline.kind, "")


def grid_rows(table: Table, write: Callable[[list[Block]], str]) -> list[list[str]]:
    """A merged cell's text stands in each place that it covers, so that a row can be read alone."""
    rows: list[list[str]] = []
    for slots in table.grid:
        rows.append(row := [])
        for slot in slots:
            if slot.cell:
                row.append(write(slot.cell.blocks))
            elif slot.origin_col == len(row):
                row.append(rows[slot.origin_row or 0][len(row)])
            else:
                row.append(row[-1] if isinstance(row[-1], Merged) else Merged(row[-1]))
    check_size(rows)
    for row in rows:
        # A title across the row is said once.
        if len(filled(row)) == 1:
            row[:] = ["" if isinstance(cell, Merged) else cell for cell in row]
    return rows


class _HtmlWriter:
    def __init__(self, document: Document) -> None:
        self._notes = {note.id: note.blocks for note in document.notes}
        self._note_numbers: dict[str, int] = {}
        self._notes_due: list[str] = []
        self._anchors: Counter[str] = Counter()

    def with_notes(self, blocks: Iterable[Block]) -> Iterator[str]:
        """A footnote follows the block that refers to it, so that one passage holds both."""
        for block in blocks:
            yield self._block(block)
            while self._notes_due:
                note = self._notes_due.pop(0)
                html, label = self._blocks(self._notes[note]), f"[{self._note_numbers[note]}] "
                yield f"<p>{label}{html.removeprefix('<p>')}"

    def slides(self, blocks: list[Block]) -> Iterator[str]:
        """The old binary format's slides come with no numbers."""
        slide: list[Block] = []
        slides = {"": slide}
        for block in blocks:
            anchor = block.anchor or (block.content and block.content[0].anchor) or ""
            if (start := _SLIDE_ANCHOR.fullmatch(anchor)) and start[1] not in slides:
                slides[start[1]] = slide = []
            else:
                slide.append(block)
        for number, slide in slides.items():
            title = next((block for block in slide if block.kind == "heading" and number), None)
            body = "".join(self._on_slide(block) for block in slide if block is not title)
            if number and (title or body):
                name = f"Slide {number}: {plain_text([title])}" if title else f"Slide {number}"
                yield f'<h1 id="{SLIDE_ANCHOR}{number}">{escape(name)}</h1>'
            yield body

    def _on_slide(self, block: Block) -> str:
        is_notes = block.kind == "block_quote"
        return f"<p><b>Speaker notes</b></p>{self._blocks(block.blocks or [])}" if is_notes else self._block(block)

    def _blocks(self, blocks: list[Block]) -> str:
        return "".join(map(self._block, blocks))

    def _block(self, block: Block) -> str:
        if block.list:
            return self._list(block.list)
        if block.table:
            return self._table(block.table)
        match block.kind:
            case "heading":
                return self._heading(block)
            case "block_quote":
                return f"<blockquote>{self._blocks(block.blocks or [])}</blockquote>"
            case "code_block":
                code = (block.text or "").replace(CODE_START, "").replace(CODE_END, "")
                return f'<pre class="language-{escape(block.lang or "")}">{escape(code)}</pre>'
            case "math":
                return f'<p><math display="block" alttext="{escape(block.text or "")}"></math></p>'
        text = self._inlines(block.content or ()).strip()
        return text and f"<p>{text}</p>"

    def _heading(self, block: Block) -> str:
        """The document's own links lead to a heading by its bookmarks."""
        inlines, level = block.content or [], min(block.level or 1, 6)
        bookmarks = filter(None, [block.anchor, *(each.anchor for each in inlines)])
        targets = "".join(f'<a id="{escape(bookmark)}"></a>' for bookmark in bookmarks)
        anchor = distinct_anchor(slug(" ".join(_words(inlines).split())), self._anchors)
        return f'{targets}<h{level} id="{anchor}">{self._inlines(inlines).replace("<br>", " ")}</h{level}>'

    def _list(self, listed: List) -> str:
        """Markdown counts only in plain numbers, so a label such as `b.` or `4.2` becomes part of its item's text."""
        items, is_labelled = [], False
        for number, item in enumerate(listed.items, listed.start):
            html = self._blocks(item.blocks)
            if label := item.marker_label or _label(listed.marker, number):
                html, is_labelled = f"<p>{escape(label)} {html.removeprefix('<p>')}", True
            # The first paragraph needs no tags, and with them the list would have empty lines.
            items.append(f"<li>{html[3:].replace('</p>', '', 1) if html.startswith('<p>') else html}</li>")
        tag = "ul" if is_labelled or listed.marker == "bullet" else "ol"
        return f'<{tag} start="{listed.start}">{"".join(items)}</{tag}>'

    def _table(self, table: Table) -> str:
        rows = [row for row in grid_rows(table, self._blocks) if any(row)]
        # Markdown's cells cannot hold tables, and one cell alone is only a frame.
        is_layout = table.kind == "layout" or any("<table>" in cell for row in rows for cell in row)
        if is_layout or sum(map(len, rows)) == 1:
            return "".join(dict.fromkeys(cell for row in rows for cell in row))
        return "<table>" + "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows) + "</table>"

    def _inlines(self, inlines: Iterable[Inline]) -> str:
        html = "".join(map(self._inline, inlines))
        # Word splits a styled phrase wherever it was edited.
        for tag in reversed(_STYLE_TAGS.values()):
            html = html.replace(f"</{tag}><{tag}>", "")
        return html

    def _inline(self, inline: Inline) -> str:
        if inline.target:
            address = "#" * (inline.target.kind == "anchor") + inline.target.value
            return f'<a href="{escape(address)}">{self._inlines(inline.content or ())}</a>'
        if inline.note_id in self._notes:
            if inline.note_id not in self._note_numbers:
                self._note_numbers[inline.note_id] = len(self._note_numbers) + 1
                self._notes_due.append(inline.note_id)
            return f"[{self._note_numbers[inline.note_id]}]"
        if inline.alt:
            return f'<img alt="{escape(inline.alt)}">'
        html = escape(inline.text or _sign(inline))
        if inline.kind == "math":
            return f'<math alttext="{html}"></math>'
        for style, tag in _STYLE_TAGS.items() if inline.style else ():
            html = f"<{tag}>{html}</{tag}>" if getattr(inline.style, style) else html
        return "<br>" if inline.kind == "line_break" else html


def _label(marker: str, number: int) -> str:
    """An item's label in a list that counts in letters or Roman numerals."""
    if marker in ("bullet", "decimal"):
        return ""
    if not 0 < number < 40:
        return f"{number}."
    letters = chr(ord("a") + (number - 1) % 26) * (1 + (number > 26))
    label = letters if marker.endswith("alpha") else "x" * (number // 10) + _ROMAN_ONES[number % 10]
    return f"{label.upper() if marker.startswith('upper') else label}."
