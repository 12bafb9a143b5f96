"""The one table of formats, for pages and files alike."""

import re
from importlib import import_module
from pathlib import PurePosixPath
from typing import NamedTuple

from kbstore.core.steps import Steps, as_steps, at_once
from kbstore.extract.formats.reader import Body, Parsed

MB = 2**20
# A syntax tree takes a hundred times the memory of its source.
LARGEST_CODE = 2 * MB


class Format(NamedTuple):
    name: str
    # The module in this folder that has its `read`. It is imported on use, since most jobs need only one.
    reader: str
    # Raise it whenever the reader would make something else of the same bytes. `refresh` then reads them again.
    version: int
    # Suffixes with their dot, and whole file names without one; in lower case.
    names: str
    # A format with no media type is not crawled.
    media_types: str = ""
    largest: int = LARGEST_CODE
    # Its stored text is Markdown, and not the file's own text.
    is_converted: bool = False

    @property
    def is_document(self) -> bool:
        return self.is_converted or self.reader in ("markdown", "rst", "asciidoc")

    @property
    def is_spreadsheet(self) -> bool:
        return self.name in ("csv", "xlsx", "xls", "ods")

    @property
    def has_named_parts(self) -> bool:
        """Whether people find their way in it by page, slide or sheet, and not by line."""
        return self.is_spreadsheet or self.name in ("pdf", "pptx", "odp")

    def read(self, body: Body) -> Parsed:
        return at_once(self.read_in_steps(body))

    def read_in_steps(self, body: Body) -> Steps[Parsed]:
        return as_steps(import_module(f"kbstore.extract.formats.{self.reader}").read(body))


_PROSE_NAMES = "readme license licence copying changelog changes news authors notes todo"
_FOR_MODELS = "llms.txt llms-full.txt llms-small.txt"
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_SLIDES = "application/vnd.openxmlformats-officedocument.presentationml.presentation application/vnd.ms-powerpoint"
_EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_OPEN = "application/vnd.oasis.opendocument"
_JSON = "application/json application/openapi+json application/vnd.oai.openapi+json"
_YAML = "application/yaml application/x-yaml text/yaml text/x-yaml application/openapi+yaml application/vnd.oai.openapi"
_ROWS = (
    Format("html", "html.reader", 2, ".html .htm .xhtml", "text/html application/xhtml+xml", 20 * MB, True),
    Format("pdf", "pdf.reader", 2, ".pdf", "application/pdf", 50 * MB, True),
    Format("docx", "office", 3, ".docx .docm .dotx", _WORD, 50 * MB, True),
    Format("pptx", "office", 1, ".pptx .pptm .ppsx .ppt", _SLIDES, 50 * MB, True),
    Format("xlsx", "office", 1, ".xlsx .xlsm", _EXCEL, 50 * MB, True),
    Format("xls", "doc_and_xls", 1, ".xls", "application/vnd.ms-excel", 50 * MB, True),
    Format("odt", "office", 1, ".odt", f"{_OPEN}.text", 50 * MB, True),
    Format("odp", "office", 1, ".odp", f"{_OPEN}.presentation", 50 * MB, True),
    Format("ods", "office", 1, ".ods", f"{_OPEN}.spreadsheet", 50 * MB, True),
    Format("rtf", "office", 1, ".rtf", "application/rtf text/rtf", 50 * MB, True),
    Format("epub", "office", 1, ".epub", "application/epub+zip", 50 * MB, True),
    # A larger one is a data set, whose rows would crowd out the documents.
    Format("csv", "delimited", 1, ".csv .tsv", "text/csv application/csv text/tab-separated-values", 2 * MB, True),
    Format("notebook", "notebook", 2, ".ipynb", "application/x-ipynb+json", 50 * MB, True),
    Format("mail", "mail", 1, ".eml .mbox .mbx mbox", "", 50 * MB, True),
    Format("mhtml", "mail", 1, ".mht .mhtml", "", 50 * MB, True),
    Format("doc", "doc_and_xls", 1, ".doc", "application/msword", 50 * MB, True),
    Format("markdown", "markdown", 1, f".md .markdown {_FOR_MODELS}", "text/markdown text/x-markdown", 20 * MB),
    Format("mdx", "markdown", 1, ".mdx", "text/mdx", 20 * MB),
    # What is not OpenAPI is code in a tree, and no page in a crawl.
    Format("json", "openapi.reader", 2, ".json", _JSON, 20 * MB),
    Format("yaml", "openapi.reader", 2, ".yaml .yml", _YAML, 20 * MB),
    Format("rst", "rst", 1, ".rst .rest", "text/x-rst", 20 * MB),
    Format("asciidoc", "asciidoc", 1, ".adoc .asciidoc", "text/asciidoc text/x-asciidoc", 20 * MB),
    # Its other names are in `MANUAL_PAGE`. What is not a manual page is any other text.
    Format("man", "man.reader", 1, ".man .mdoc"),
    Format("text", "rst", 1, f".txt .text .org {_PROSE_NAMES}", "text/plain", 20 * MB),
    Format("python", "code.python", 2, ".py .pyi .pyw"),
    Format("javascript", "code.languages", 2, ".js .jsx .mjs .cjs"),
    Format("typescript", "code.languages", 2, ".ts .mts .cts"),
    Format("tsx", "code.languages", 2, ".tsx"),
    Format("go", "code.languages", 2, ".go"),
    Format("rust", "code.languages", 2, ".rs"),
    Format("java", "code.languages", 2, ".java"),
    Format("c", "code.languages", 2, ".c"),
    Format("cpp", "code.languages", 2, ".h .cc .cpp .cxx .hh .hpp .hxx"),
    Format("csharp", "code.languages", 2, ".cs .csx"),
    Format("ruby", "code.languages", 2, ".rb .rake .gemspec rakefile gemfile"),
    Format("php", "code.languages", 2, ".php .phtml"),
    Format("kotlin", "code.languages", 2, ".kt .kts"),
    Format("shell", "code.languages", 2, ".sh .bash .zsh .ksh .bashrc .zshrc"),
    Format("vue", "code.components", 1, ".vue"),
    Format("svelte", "code.components", 1, ".svelte"),
    # Any other text.
    Format("", "code.lines", 2, "cmakelists.txt"),
)
FORMATS = {row.name: row for row in _ROWS}
_BY_NAME = {name: row for row in _ROWS for name in row.names.split()}
_BY_MEDIA_TYPE = {media_type: row for row in _ROWS for media_type in row.media_types.split()}
# As in `ls.1`, `Carp.3perl.gz` and `tool.8.in`.
MANUAL_PAGE = re.compile(r"\.[1-9][a-z]{0,8}(?:\.gz|\.in)?$")
# A server that is offered another type by name may send that instead, without the page's menus.
ACCEPT = ",".join([*FORMATS["html"].media_types.split(), "*/*;q=0.5"])


def file_format(path: str) -> Format:
    name = PurePosixPath(path.lower())
    named = _BY_NAME.get(name.name) or _BY_NAME.get(name.suffix)
    return named or FORMATS["man" if MANUAL_PAGE.search(name.name) else ""]


def page_format(url: str, content_type: str) -> Format | None:
    """None for a type that is not crawled."""
    media_type = content_type.partition(";")[0].strip().lower()
    name = url.partition("?")[0].rpartition("/")[2].lower()
    by_name = (_BY_NAME.get(name) or _BY_NAME.get("." + name.rpartition(".")[2])) if "." in name else None
    if by_name and not by_name.media_types:
        by_name = None
    # Servers give these types to whatever they do not know.
    if media_type in ("", "application/octet-stream"):
        return by_name or (None if media_type else FORMATS["html"])
    if media_type in ("text/plain", "application/json") and by_name and by_name.name not in ("html", "text"):
        return by_name
    # Most office formats are zip files, and Windows gives CSV the type of Excel.
    if media_type in ("application/zip", "application/vnd.ms-excel") and by_name and by_name.is_converted:
        return by_name
    return _BY_MEDIA_TYPE.get(media_type)


def stored_format(location: str, *, is_code: bool = True) -> Format:
    """The format of a document's stored text. What is not code was OpenAPI or a manual page, if it could be."""
    original = file_format(location)
    is_manual = original.reader in ("openapi.reader", "man.reader") and not is_code
    return FORMATS["markdown"] if original.is_converted or is_manual or "://" in location else original
