"""A PDF as Markdown, cut at its pages and headings."""

import re
from contextlib import closing
from itertools import chain

import pypdfium2
from pypdfium2 import raw

from kbstore.core.content import PAGE_ANCHOR, Content, LinkSpan, Mark
from kbstore.core.text import one_line, storable
from kbstore.errors import ContentError
from kbstore.extract.formats.fences import fenced
from kbstore.extract.formats.pdf import navigation, outline
from kbstore.extract.formats.pdf.hyphens import Hyphens
from kbstore.extract.formats.pdf.lines import Line, Page, read_page
from kbstore.extract.formats.pdf.outline import TERM_LEVEL, Bookmark, Headings
from kbstore.extract.formats.reader import Body, Parsed

MOST_PAGES = 10_000
MOST_CHARACTERS = 20_000_000
_PAGE_LEVEL = 100
# PDFium keeps what it has parsed until the file is closed.
_PAGES_AT_ONCE = 500
# At the start of a line of prose, these would open a heading, a quotation or a block of code.
_BLOCK_SIGN = re.compile(r"^(?=#{1,6}(?!\S)|>|```|~~~)", re.MULTILINE)
# The width of a monospaced character, as a share of its size.
_CHARACTER_WIDTH = 0.55
_DEEPEST_INDENT = 40


def read(body: Body) -> Parsed:
    try:
        with pypdfium2.PdfDocument(body.data) as pdf:
            if len(pdf) > MOST_PAGES:
                raise ContentError(f"the PDF has over {MOST_PAGES:,} pages")
            title = one_line(storable(pdf.get_metadata_value("Title")), 300)
            # Ghostscript parts some words by the spacing of letters alone, which PDFium does not take for a space.
            lacks_spaces = "Ghostscript" in pdf.get_metadata_value("Producer")
            bookmarks, count = _bookmarks(pdf), len(pdf)
        pages = _pages(body.data, count, lacks_spaces=lacks_spaces)
    except (pypdfium2.PdfiumError, UnicodeDecodeError) as error:
        raise ContentError(f"the PDF cannot be read: {error}") from None
    by_page = [page.lines for page in pages]
    if not any(by_page):
        raise ContentError("the PDF holds no text; it may be a scan")

    lines = list(chain(*by_page))
    usual = outline.measure(lines)
    large = [line.text for line in lines if line.size >= usual.heading_size]
    titles = set(map(navigation.title_key, [*large, *(each.title for each in bookmarks)])) - {""}
    navigation.drop_running_lines(pages, titles, usual.heading_size)
    unread = {
        f"{PAGE_ANCHOR}{at}": "no_text" for at, page in enumerate(pages, 1) if page.has_picture and not page.lines
    }
    if not (lines := list(chain(*by_page))):
        raise ContentError("the PDF holds no text but page numbers; it may be a scan")
    navigation.mark_listings(lines, titles, len(pages))

    headings = outline.bookmarked(by_page, bookmarks)
    paragraphs = outline.paragraphs_of(lines, headings, usual)
    outline.add_large_text(paragraphs, headings, usual)
    outline.add_terms(paragraphs, headings, usual)
    return Parsed(_content(title, paragraphs, headings, usual), unread=unread)


def _pages(data: bytes, count: int, *, lacks_spaces: bool) -> list[Page]:
    pages, characters = [], 0
    for first in range(0, count, _PAGES_AT_ONCE):
        with pypdfium2.PdfDocument(data) as pdf:
            for number in range(first, min(first + _PAGES_AT_ONCE, count)):
                with closing(pdf[number]) as page:
                    pages.append(read_page(page, number, lacks_spaces=lacks_spaces))
                characters += sum(len(line.text) for line in pages[-1].lines)
                if characters > MOST_CHARACTERS:
                    raise ContentError(f"the PDF has over {MOST_CHARACTERS:,} characters")
    return pages


def _bookmarks(pdf: pypdfium2.PdfDocument) -> list[Bookmark]:
    bookmarks = []
    for each in pdf.get_toc():
        destination, title = each.get_dest(), one_line(storable(each.get_title()), 300)
        if title and destination and (page := destination.get_index()) is not None and page < len(pdf):
            mode, place = destination.get_view()
            y = place[1] if mode == raw.PDFDEST_VIEW_XYZ and len(place) > 1 else None
            bookmarks.append(Bookmark(each.level + 1, title, page, y or None))
    return bookmarks


def _content(title: str, paragraphs: list[list[Line]], headings: Headings, usual: outline.Usual) -> Content:
    """A page's mark stands before the first paragraph that starts on it, so that no sentence is cut in two."""
    hyphens = Hyphens(part for each in paragraphs for line in each for part in line.text.splitlines())
    content, pieces = Content("doc", "", title), []
    offset, page = 0, -1
    for block, is_code in _blocks(paragraphs, headings):
        first, own = block[0], headings.get(block[0], [])
        page_mark = Mark(offset, _PAGE_LEVEL, f"page {first.page + 1}", f"{PAGE_ANCHOR}{first.page + 1}")
        marks = [Mark(offset, level, name, page_mark.anchor if name else "") for level, name in own]
        # What follows the end of an entry is cited by its page.
        ends_entry = own == [(TERM_LEVEL, "")]
        content.outline += [*marks, page_mark] if ends_entry else [page_mark] * (first.page != page) + marks
        if first.rows:
            text = _table(first.rows, hyphens)
        else:
            text = _code(block, usual) if is_code else _prose(block, headings, usual, hyphens)
        if first.is_navigation:
            # Lines that are links get chunks of their own, which rank low.
            content.links += [
                LinkSpan(offset + each.start(), offset + each.end(), "") for each in re.finditer(".+", text)
            ]
        pieces.append(f"{text}\n\n")
        offset, page = offset + len(pieces[-1]), first.page
    content.text = "".join(pieces)
    return content


def _blocks(paragraphs: list[list[Line]], headings: Headings) -> list[tuple[list[Line], bool]]:
    """Each paragraph, and whether it is code. Paragraphs of code that follow each other on a page are joined."""
    # A document that was typed in a monospaced font is not code.
    has_prose = sum(not each[0].is_code for each in paragraphs) > len(paragraphs) / 10
    blocks: list[tuple[list[Line], bool]] = []
    for each in paragraphs:
        first, starts_section = each[0], any(title for _, title in headings.get(each[0], ()))
        is_code = has_prose and all(line.is_code for line in each) and not (first.is_navigation or starts_section)
        if is_code and blocks and blocks[-1][1] and blocks[-1][0][0].page == first.page and first not in headings:
            blocks[-1][0].extend(each)
        else:
            blocks.append((each, is_code))
    return blocks


def _prose(lines: list[Line], headings: Headings, usual: outline.Usual, hyphens: Hyphens) -> str:
    text = hyphens.joined("\n".join(line.text for line in lines))
    level, title = headings.get(lines[0], [(TERM_LEVEL, "")])[-1]
    if level < TERM_LEVEL and outline.is_title(lines, headings, usual):
        return f"{'#' * min(level, 4)} {one_line(text, len(text))}"
    if title and len(lines) > 1 and "\n" not in text:
        # The chunker takes a section of one line for a heading with nothing under it.
        text = text.replace(f"{title} ", f"{title}\n", 1)
    return _BLOCK_SIGN.sub(r"\\", text)


def _code(lines: list[Line], usual: outline.Usual) -> str:
    margin, shown = min(line.x for line in lines), []
    for before, line in zip([lines[0], *lines], lines, strict=False):
        indent = min(round((line.x - margin) / (_CHARACTER_WIDTH * (line.size or 1))), _DEEPEST_INDENT)
        shown.append("\n" * (before.y - line.y > 1.5 * usual.leading) + " " * indent + line.text)
    return fenced("\n".join(shown))


def _table(rows: list[list[str]], hyphens: Hyphens) -> str:
    cells = [[hyphens.joined(cell).replace("\n", " ").replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], ["---"] * len(cells[0]), *cells[1:]])
