"""The one table of formats, for pages and files alike."""

from importlib import import_module
from pathlib import PurePosixPath
from typing import NamedTuple

from kbstore.formats.reader import Body, Parsed

MB = 2**20
# A syntax tree takes a hundred times the memory of its source.
_LARGEST_CODE = 2 * MB


class Format(NamedTuple):
    name: str
    # The module under `kbstore.formats` that has its `read`. It is imported on use, since most jobs need only one.
    reader: str
    # Raise it whenever the reader would make something else of the same bytes. `refresh` then reads them again.
    version: int
    # Suffixes with their dot, and whole file names without one; in lower case.
    names: str
    # Only formats that have some are crawled.
    media_types: str = ""
    largest: int = _LARGEST_CODE
    # Its stored text is Markdown, and not the file's own text.
    is_converted: bool = False

    def read(self, body: Body) -> Parsed:
        parsed: Parsed = import_module(f"kbstore.formats.{self.reader}").read(body)
        return parsed


_PROSE_NAMES = "readme license licence copying changelog changes news authors notes todo"
_ROWS = (
    Format("html", "html.reader", 1, ".html .htm .xhtml", "text/html application/xhtml+xml", 20 * MB, True),
    Format("pdf", "pdf", 1, ".pdf", "application/pdf", 50 * MB, True),
    Format("markdown", "markdown", 1, ".md .markdown .mdx", "text/markdown text/x-markdown", 20 * MB),
    Format("rst", "rst", 1, ".rst .rest", "text/x-rst", 20 * MB),
    Format("text", "rst", 1, f".txt .text .adoc .asciidoc .org {_PROSE_NAMES}", "text/plain", 20 * MB),
    Format("python", "code.python", 1, ".py .pyi .pyw"),
    Format("javascript", "code.syntax_tree", 1, ".js .jsx .mjs .cjs"),
    Format("typescript", "code.syntax_tree", 1, ".ts .mts .cts"),
    Format("tsx", "code.syntax_tree", 1, ".tsx"),
    Format("go", "code.syntax_tree", 1, ".go"),
    Format("rust", "code.syntax_tree", 1, ".rs"),
    Format("java", "code.syntax_tree", 1, ".java"),
    Format("c", "code.syntax_tree", 1, ".c"),
    Format("cpp", "code.syntax_tree", 1, ".h .cc .cpp .cxx .hh .hpp .hxx"),
    # Any other text.
    Format("", "code.lines", 1, "cmakelists.txt"),
)
FORMATS = {row.name: row for row in _ROWS}
_BY_NAME = {name: row for row in _ROWS for name in row.names.split()}
_BY_MEDIA_TYPE = {media_type: row for row in _ROWS for media_type in row.media_types.split()}


def file_format(path: str) -> Format:
    name = PurePosixPath(path.lower())
    return _BY_NAME.get(name.name) or _BY_NAME.get(name.suffix) or FORMATS[""]


def page_format(url: str, content_type: str) -> Format | None:
    """None for a type that is not crawled."""
    media_type = content_type.partition(";")[0].strip().lower()
    by_suffix = _BY_NAME.get("." + url.partition("?")[0].rpartition(".")[2].lower())
    if by_suffix and not by_suffix.media_types:
        by_suffix = None
    # Servers give these types to whatever they do not know.
    if media_type in ("", "application/octet-stream"):
        return by_suffix or (None if media_type else FORMATS["html"])
    if media_type == "text/plain" and by_suffix and not by_suffix.is_converted:
        return by_suffix
    return _BY_MEDIA_TYPE.get(media_type)


def stored_format(location: str) -> Format:
    """The format of a document's stored text."""
    original = file_format(location)
    return FORMATS["markdown"] if original.is_converted or "://" in location else original
