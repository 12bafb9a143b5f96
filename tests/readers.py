"""Ways to run a reader on a string, and to make up its input."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from hypothesis import strategies as st

from kbstore.extract.formats.reader import Body, Reading
from kbstore.extract.reading import read_file, read_page


def read(html, content_type="text/html", **reading):
    body = html if isinstance(html, bytes) else html.encode()
    return read_page(Body(body, "html", "http://site.test/docs/a.html", content_type, Reading(**reading)))


def markdown(fragment):
    """Of a fragment in a page's main content."""
    return read(f"<main><h1>Kiln</h1>{fragment}</main>").content.removeprefix("# Kiln\n").strip("\n")


def entries(document):
    return list(dict.fromkeys((chunk.heading, chunk.anchor) for chunk in document.chunks))


def read_text(text, name):
    return read_file(Body(text.encode("utf-8-sig"), name))


def paragraph(text, style=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def docx(body, prologue=""):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    data = BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        document = f'{prologue}<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return data.getvalue()


def pieces(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=8), max_size=60).map("".join)
