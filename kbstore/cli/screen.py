"""Markdown and code as a terminal shows them. These imports are slow, so output to a pipe never loads this."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderableType
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from kbstore.core.text import printable
from kbstore.render.answers import passage_text
from kbstore.render.highlighting import lexer_for, matches_pattern
from kbstore.render.markdown import is_markdown, open_block, parser_for, passage_markdown
from kbstore.reports import Passage

# The terminal's own colours, on its own background, can be read whether that is light or dark.
_THEME = Theme({"markdown.code": "cyan", "markdown.item.bullet": "bold", "markdown.block_quote": "italic"})


def _code(code: str, **origin: str) -> Text:
    text = Syntax("", lexer_for(code, **origin), theme="ansi_light").highlight(code.expandtabs(4))
    text.rstrip()
    text.no_wrap, text.justify = False, "default"
    return text


def _wrapped(console: Console, code: Text, width: int) -> Iterator[Text]:
    """A long line goes on under its own start, so that the indentation still shows the structure."""
    for line in code.split(allow_blank=True):
        indent = min(len(line) - len(line.plain.lstrip(" ")), width // 2)
        if line.cell_len <= width:
            yield line
            continue
        for at, piece in enumerate(line[indent:].wrap(console, max(1, width - indent - 2))):
            yield Text(" " * (indent + 2 * bool(at))) + piece


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for line in _wrapped(console, _code(self.text.plain, language=self.lexer_name), options.max_width - 2):
            yield Text.assemble(("│ ", "dim"), line)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text(self.text.plain, style="bold underline" if self.tag in ("h1", "h2") else "bold")


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        """Where the columns would cut a word, each row becomes a list."""
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            columns = [[each.header, *each.cells] for each in table.columns]
            widths = [max(console.measure(cell).minimum for cell in cells) for cells in columns]
            if sum(widths) + 3 * len(widths) > options.max_width:
                if not table.row_count:
                    yield from (cells[0] for cells in columns)
                for row in list(zip(*columns, strict=True))[1:]:
                    named = zip(columns, row, strict=True)
                    yield from (Text.assemble((f"{cells[0]}: ", "bold"), str(cell)) for cells, cell in named)
                    yield Text()
                continue
            spare = options.max_width - sum(widths) - 3 * len(widths)
            wishes = [max(console.measure(cell).maximum for cell in cells) for cells in columns]
            wanted = max(1, sum(wishes) - sum(widths), spare)
            for column, least, most in zip(table.columns, widths, wishes, strict=True):
                column.width = least + (most - least) * spare // wanted
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, text: str, location: str) -> None:
        super().__init__("", hyperlinks=False)
        # Rich's own parser would drop whatever looks like a tag, such as `<name>`.
        self.parsed = parser_for(location).parse(text)
        # Rich would move an image in front of its paragraph, and cut off the end of that line.
        for token in (each for block in self.parsed for each in block.children or () if each.type == "image"):
            token.type, token.tag, token.children, token.content = "text", "", None, f"[{token.content or 'image'}]"


def show_passage(passage: Passage, query: str) -> None:
    as_markdown = is_markdown(passage["location"], passage["kind"])
    text = passage_markdown(passage) if as_markdown else passage_text(passage)
    _show(text, passage["location"], as_markdown, matches_pattern(text, query), indent=4)


def show_document(text: str, location: str, text_before: Callable[[], str] = lambda: "") -> None:
    """`text_before` fetches the document up to this part. Only Markdown needs it, to reopen a code block or table."""
    as_markdown = is_markdown(location, None)
    if as_markdown:
        text = open_block(parser_for(location), text_before(), text) + text
    _show(text, location, as_markdown)


def _show(text: str, location: str, as_markdown: bool, marked: str = "", indent: int = 0) -> None:
    """`marked` is a regular expression for the words to stand out."""
    console = Console(theme=_THEME, highlight=False)
    width = max(20, min(console.width, 100 + indent if as_markdown else console.width) - indent)
    if as_markdown:
        markdown = _Markdown(printable(text), location)
        rendered = console.render_lines(markdown, console.options.update(width=width), pad=False)
        # Markdown can spell a control character as an entity.
        lines = [Text.assemble(*((printable(each.text), each.style or "") for each in line)) for line in rendered]
    else:
        lines = list(_wrapped(console, _code(printable(text), location=location), width))
    for line in lines:
        line.rstrip()
        if marked:
            line.highlight_regex(marked, "bold yellow")
    console.print(Text("\n").join(Text(" " * indent) + line for line in lines), soft_wrap=True)
