"""The text of a PDF, cut at its pages and named by its bookmarks."""

import pypdfium2

from kbstore.core.content import Content, Mark
from kbstore.core.text import one_line, storable, unix_lines
from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body, Parsed

MOST_PAGES = 10_000
_PAGE_LEVEL = 100


def read(body: Body) -> Parsed:
    try:
        with pypdfium2.PdfDocument(body.data) as pdf:
            if len(pdf) > MOST_PAGES:
                raise ContentError(f"the PDF has over {MOST_PAGES:,} pages")
            title = one_line(storable(pdf.get_metadata_value("Title")), 300)
            bookmarks = _bookmarks(pdf)
            pages = [_page_text(page) for page in pdf]
    except pypdfium2.PdfiumError as error:
        raise ContentError(f"the PDF cannot be read: {error}") from None
    if not any(map(str.strip, pages)):
        raise ContentError("the PDF holds no text; it may be a scan")

    marks = []
    offset = 0
    for index, text in enumerate(pages):
        anchor = f"page={index + 1}"
        marks.append(Mark(offset, _PAGE_LEVEL, f"page {index + 1}", anchor))
        found = 0
        for level, heading in bookmarks.get(index, ()):
            found = max(found, text.rfind("\n", 0, max(0, text.find(heading, found))) + 1)
            marks.append(Mark(offset + found, level, heading, anchor))
        offset += len(text)
    return Parsed(Content("doc", "".join(pages), title, marks))


def _page_text(page: pypdfium2.PdfPage) -> str:
    text = page.get_textpage().get_text_bounded()
    page.close()
    # PDFium puts these where a word was hyphenated at the end of a line.
    return storable(unix_lines(text)).replace("\ufffe", "").replace("\x02", "") + "\n\n"


def _bookmarks(pdf: pypdfium2.PdfDocument) -> dict[int, list[tuple[int, str]]]:
    by_page: dict[int, list[tuple[int, str]]] = {}
    for bookmark in pdf.get_toc():
        if destination := bookmark.get_dest():
            by_page.setdefault(destination.get_index(), []).append((bookmark.level + 1, storable(bookmark.get_title())))
    return by_page
