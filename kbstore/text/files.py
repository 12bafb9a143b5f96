"""A file's bytes to a document, by its name."""

from importlib.util import decode_source
from pathlib import PurePosixPath

from w3lib.encoding import read_bom

from kbstore.errors import ContentError
from kbstore.models import Document
from kbstore.text.chunks import build_document
from kbstore.text.pages import Reading, read_html
from kbstore.text.plain import decode_file, decode_page, file_encoding, storable

_SUFFIXES = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp hxx",
    "markdown": "md markdown mdx",
    "rst": "rst rest",
    "text": "txt text adoc asciidoc org",
    "html": "html htm xhtml",
    "pdf": "pdf",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_PROSE_NAMES = {"readme", "license", "licence", "copying", "changelog", "changes", "news", "authors", "notes", "todo"}


def file_format(path: str) -> str:
    """The reader for a path; the empty string for other text, which is cut by lines."""
    name = PurePosixPath(path.lower())
    if name.name == "cmakelists.txt":
        return ""
    return "text" if name.name in _PROSE_NAMES else _FORMATS.get(name.suffix[1:], "")


def stored_format(path: str) -> str:
    """The format of a document's stored text: web pages, HTML and PDF have become Markdown."""
    original = file_format(path)
    return "markdown" if original in ("html", "pdf") or "://" in path else original


def read_file(data: bytes, name: str) -> Document:
    """`name` is a format from `file_format`."""
    if name == "pdf":
        from kbstore.text.pdf import read_pdf

        return read_pdf(data)
    has_mark = bool(read_bom(data)[0])
    if "\0" in data[:8192].decode(file_encoding(data), "replace"):
        raise ContentError("holds NUL bytes, so it is binary or in an unusual encoding" if name else "binary")
    if name == "html":
        return read_html("http://localhost/", decode_page(data, ""), Reading())[0].document
    declares_encoding = name == "python" and b"coding" in data[:200] and not has_mark
    try:
        return read_text(decode_source(data) if declares_encoding else decode_file(data), name)
    except (SyntaxError, UnicodeDecodeError) as error:
        raise ContentError(f"its declared encoding does not fit: {error}") from None


def read_text(text: str, name: str) -> Document:
    text = storable(text)
    if name == "markdown":
        from kbstore.text.markdown import read_markdown

        return read_markdown(text)
    if name in ("rst", "text"):
        from kbstore.text.rst import read_rst

        return read_rst(text)
    if name == "python":
        from kbstore.text.python_code import python_outline

        return build_document(text, python_outline(text), "code")
    if name:
        from kbstore.text.syntax_tree import syntax_outline

        return build_document(text, syntax_outline(text, name), "code")
    return build_document(text, [], "code")
