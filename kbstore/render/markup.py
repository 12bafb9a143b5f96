"""Stored text as HTML. All of it is escaped: the only tags are those written here and by the Markdown renderer."""

import re
import secrets
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import urlencode

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer

from kbstore.core.content import Kind, LinkSpan
from kbstore.render.highlighting import lexer_for
from kbstore.render.markdown import parser_for
from kbstore.search.read import link_target

# A converted page keeps its links beside its text. They pass through the parser between brackets that no text holds.
_KEY = secrets.token_hex(8)
_LINK_EDGE = re.compile(rf"⸢{_KEY}(\d*)⸣")
# A bracket would break a block's syntax, so a link starts after the block's signs, and ends with its first block.
_MARKABLE = re.compile(r"(?:[>\s]|(?:#+|[-*+]|\d+[.)]) )*+(?!\|)((?:(?!```|\n\s*\n).)+)", re.DOTALL)
# A row cannot hold an element of its own, so its tag is taken with that of its first cell.
_LINE_TAG = re.compile(r'(<\w+(?: \w+="[^"]*")* data-line="(\d+)"[^>]*>(?:\n<t[dh](?: [^>]*)?>)?)')
_TIME = re.compile(r"(\d{4}-[01]\d-[0-3]\d)T(\d\d:\d\d):[\d.]+Z")
# A short text can use one long address many times. Past this much of addresses, links are plain text.
_MOST_LINK_CHARS = 8_000_000
_SPANS = HtmlFormatter(nowrap=True)


def page_address(**fields: object) -> str:
    """It is relative, so that the page works under any path."""
    return "?" + urlencode({name: value for name, value in fields.items() if value}, safe="/:@")


def reader_address(location: str, source: str, **fields: object) -> str:
    return page_address(read=location, source=source, **fields) + "#cited"


def marked(html: str, words: str) -> str:
    """Mark what the pattern `words` finds in the text of some HTML."""
    if not words:
        return html
    return re.sub(
        rf"<[^>]*>|&#?\w+;|({words})", lambda found: f"<mark>{found[1]}</mark>" if found[1] else found[0], html
    )


def with_times(text: str) -> str:
    """Escape a text, and make an element of each time in it, which the page's script shows in the local zone."""
    return _TIME.sub(r'<time datetime="\g<0>">\1 \2 UTC</time>', escape(text))


def with_code(text: str) -> str:
    """Escape a message, and show what it has between backticks as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def with_places(html: str, ids: Sequence[tuple[int, str]], cited: tuple[int, int] | None, words: str) -> str:
    """Put an empty element with each id at its line. Point out the `cited` lines, and mark `words` in them."""
    before, *pieces = _LINE_TAG.split(html)
    tags, lines, texts = pieces[::3], list(map(int, pieces[1::3])), pieces[2::3]
    if not lines:
        return html

    def index_of(line: int) -> int:
        """The innermost element that holds a line."""
        return max(0, bisect_right(lines, line) - 1)

    if cited:
        first, last = map(index_of, cited)
        texts[first : last + 1] = [marked(text, words) for text in texts[first : last + 1]]
        # Source is pointed out line by line, and a section of prose by its start.
        for at in range(first, last + 1) if html.startswith('<pre class="source') else [first]:
            tags[at] = tags[at].replace(" data-line", " data-cited data-line", 1)
    for line, name in [*ids, *([(cited[0], "cited")] if cited else [])]:
        tags[index_of(line)] += f'<span id="{escape(name)}"></span>'
    return before + "".join(tag + text for tag, text in zip(tags, texts, strict=True))


def _link_tag(address: str, location: str, source: str, addresses: Mapping[str, str]) -> str:
    """Within the site or tree, a link opens the stored copy. With an unknown scheme, it leads nowhere."""
    target = link_target(location, address)
    is_web = target.lower().startswith(("http://", "https://"))
    is_own = (
        target.split("/")[:3] == location.split("/")[:3] if "://" in location else not re.match(r"[^/#]*:|//", target)
    )
    if is_own or target in addresses:
        return f'<a href="{escape(addresses.get(target) or reader_address(target, source))}">'
    if is_web or target.lower().startswith("mailto:"):
        return f'<a class="outside" rel="noreferrer" href="{escape(target)}">'
    return "<a>"


def _highlighted(code: str, lexer: Lexer) -> str:
    """No element of the result spans two lines, so it can be split into lines."""
    return str(highlight(code, lexer, _SPANS)).removesuffix("\n")


def source_html(text: str, location: str, first_line: int | None, kind: Kind) -> str:
    """Show highlighted source. Its lines are numbered if the first one's number is known."""
    lines = _highlighted(text, lexer_for(text, location=location)).split("\n")
    numbers = (f' data-line="{first_line + at}"' if first_line else "" for at in range(len(lines)))
    rows = "".join(f'<span class="line"{number}>{line}\n</span>' for number, line in zip(numbers, lines, strict=True))
    return f'<pre class="source {"prose" if kind == "doc" else "code"}"><code>{rows}</code></pre>'


def diff_html(diff: str) -> str:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    lines = diff.removesuffix("\n").split("\n")
    rows = "".join(f'<span class="line {kinds.get(line[:1], "")}">{escape(line)}\n</span>' for line in lines)
    return f'<pre class="source diff"><code>{rows}</code></pre>'


def markdown_html(
    text: str,
    location: str,
    source: str,
    *,
    first_line: int = 1,
    links: Sequence[LinkSpan] = (),
    entry_lines: Collection[int] = (),
    format_name: str = "",
    addresses: Mapping[str, str] | None = None,
) -> str:
    """Each block has the number of its line. A paragraph on one of `entry_lines` is the signature of an API entry.

    `addresses` says where the links to some targets lead instead.
    """
    parser = parser_for(location, format_name)
    if "link" in parser.get_active_rules()["inline"]:
        # The parser finds Markdown's own links.
        links = [each for each in links if not text.startswith(("[", "<"), each.start)]
    tokens = parser.parse("".join(_with_link_edges(text, links)))
    for at, token in enumerate(tokens):
        if token.map and token.type != "inline":
            token.attrSet("data-line", line := first_line + token.map[0])
            if token.type == "paragraph_open" and line in entry_lines:
                token.attrSet("class", "entry")
                tokens[at + 1].children = [Token("text", "", 0, content=tokens[at + 1].content.replace("`", ""))]
        # The page's content security policy forbids inline styles.
        if alignment := token.attrs.pop("style", None):
            token.attrSet("class", str(alignment).rpartition(":")[2])
    return _Renderer(location, source, links, addresses or {}).render(tokens, parser.options, {})


def _with_link_edges(text: str, links: Sequence[LinkSpan]) -> Iterable[str]:
    done = 0
    for number, (start, end, address) in enumerate(links):
        if address and (found := _MARKABLE.match(text, start, end)):
            yield f"{text[done : found.start(1)]}⸢{_KEY}{number}⸣{found[1]}⸢{_KEY}⸣"
            done = found.end()
    yield text[done:]


class _Renderer(RendererHTML):
    """markdown-it calls each public method for the tokens of that name."""

    def __init__(self, location: str, source: str, links: Sequence[LinkSpan], addresses: Mapping[str, str]) -> None:
        super().__init__()
        self._location, self._source, self._links, self._addresses = location, source, links, addresses
        self._room = _MOST_LINK_CHARS

    def _link(self, address: str) -> str:
        tag = _link_tag(address, self._location, self._source, self._addresses) if self._room > 0 else "<a>"
        self._room -= len(tag) + len(address)
        return tag

    def _linked(self, text: str) -> str:
        return _LINK_EDGE.sub(
            lambda edge: self._link(self._links[int(edge[1])].address) if edge[1] else "</a>", escape(text)
        )

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._linked(tokens[idx].content)

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"<code>{self._linked(tokens[idx].content)}</code>"

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._link(str(tokens[idx].attrs["href"]))

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f'<span class="image">{self._linked(tokens[idx].content) or "image"}</span>'

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        code = _LINK_EDGE.sub("", token.content)
        lines = _highlighted(code, lexer_for(code, language=token.info)).split("\n")
        first = int(token.attrs["data-line"]) + (token.type == "fence")
        html = "\n".join(f'<span data-line="{number}">{line}</span>' for number, line in enumerate(lines, first))
        return f"<pre{self.renderAttrs(token)}><code>{html}</code></pre>\n"

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)
