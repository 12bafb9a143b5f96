"""Keep a page's own signs apart from the markup that conversion adds, so that neither is taken for the other."""

import re

from kbstore.extract.formats.converted import BLOCK_SIGN, CELL_BREAK, CODE, EMPHASIS
from kbstore.extract.formats.fences import inline_opening
from kbstore.extract.formats.html.markers import ANGLE, BACKSLASH, BACKTICK, HELD, PLACE, STAR, TILDE

EMPHASIS_TAG = re.compile(r"</?(?:em|i|b|strong|var|dfn)(?: [^>]*)?>")
_MARKER = re.compile(rf"{PLACE}\w+{PLACE}")
_MARKERS = rf"(?:{_MARKER.pattern})"
# The converter is slow at inline code, of which manuals are full.
_PLAIN_CODE = re.compile(r"<code[^>]*>(?!\s)([^<\n]++)(?<!\s)</code>")
_CODE_TAG = re.compile(r"<(/?)(?:code|kbd|samp|tt)(?: [^>]*)?>")
_BLOCK_TAG = re.compile(rf"<(?:p|div|table|[uod]l|h\d|blockquote|hr)[ >]|{HELD}\(")
_WRAPPED_SIGN = re.compile(rf"\n(?=[ \t]*+{_MARKERS}*+(?:[-+#=_|{STAR}{BACKTICK}{TILDE}]|&gt;|\d+[.)]))")
_OPENING_SIGN = re.compile(rf"[>{PLACE}]\s*+(?=[-+#]|&gt;|___)")
# It stands before such a sign, which the converter would escape at the start of some blocks and not of others.
_PAGES_OWN = f"{PLACE}own{PLACE}"

_ASTERISKS = re.compile(r"\*(?:(\*{0,2})(?![\s*])[^*]++(?<!\s)\*\1|\**)")
_CODE_SEAM = re.compile(rf"`({_MARKERS}*)`")
_SIGNS = STAR + BACKTICK + TILDE + ANGLE
_SIGN = re.compile(f"[{_SIGNS}]")
_BLOCK_END = re.compile(r"(\n(?=[ >]*+(?:\n|\||[-+*] |\d+\. ))| \| )")
_CODE_OR_WORD = re.compile(r"(?:`[^`]*+`|(?!<br>)[^\s`])++|<br>")
_MARKUP = (CODE, EMPHASIS, re.compile("(?s)~~.+?~~"), re.compile(CELL_BREAK))
_BEFORE_BACKSLASH = f"(?={_MARKERS}*+{BACKSLASH})"
# The start of a line, or that of a heading or a cell, and the page's own signs that follow it.
_LINE_START = re.compile(
    rf"((?:\n(?:[ >]|[-*+] |\d+\. )*+(?:#+ {_BEFORE_BACKSLASH})?|\| {_BEFORE_BACKSLASH})\**+(?:{_MARKERS} ?)*+)"
    rf"((?:(?<={PLACE})|(?=[{BACKSLASH}{_SIGNS}]))[-+#>_={BACKSLASH}{_SIGNS}]+)"
)
_BLOCK_SIGN = re.compile(BLOCK_SIGN)
_SPARE_BREAKS = re.compile(r"<br>(?:\s|<br>)*+(\|)?")
_LONGEST_CHECKED = 10_000


def hide_signs(html: str) -> str:
    """Afterwards, every asterisk and backtick is markup. The converter would also double the backslashes."""
    for sign, marker in (("\\", BACKSLASH), ("*", STAR), ("`", BACKTICK), ("~~", TILDE * 2), ("&lt;br", f"{ANGLE}br")):
        html = html.replace(sign, marker)
    # Where the source wraps a sentence before "1. " or "- ", no list starts.
    html = _with_flat_code("`".join(_PLAIN_CODE.split(_WRAPPED_SIGN.sub(" ", html))))
    return _OPENING_SIGN.sub(lambda tag: tag[0] + _PAGES_OWN, html)


def _with_flat_code(html: str) -> str:
    """Code cannot hold markup in Markdown, so the outermost element is one span."""
    pieces = []
    depth = done = 0
    for tag in _CODE_TAG.finditer(html):
        depth += -1 if tag[1] else 1
        if depth == (0 if tag[1] else 1):
            pieces.append(_code_spans(html[done : tag.start()]) if tag[1] else html[done : tag.start()])
            done = tag.end()
    return "".join(pieces) + html[done:]


def _code_spans(html: str) -> str:
    html = _CODE_TAG.sub("", html)
    if _BLOCK_TAG.search(html):
        return html
    lines = EMPHASIS_TAG.sub("", html).replace("`", "").replace("\n", " ").split("<br>")
    return "<br>".join(line.replace(code, f"`{code}`", 1) if (code := line.strip()) else line for line in lines)


def show_signs(markdown: str) -> str:
    """Backslashes stay hidden."""
    markdown = _SPARE_BREAKS.sub(lambda found: " |" if found[1] else CELL_BREAK, markdown)
    markdown = _LINE_START.sub(_opening_as_code, f"\n{markdown}")[1:].replace(_PAGES_OWN, "")
    markdown = _CODE_SEAM.sub(r"\1", _ASTERISKS.sub(_emphasis_of_whole_words, markdown))
    if not _SIGN.search(markdown):
        return markdown
    return "".join(_as_written(block) if _SIGN.search(block) else block for block in _BLOCK_END.split(markdown))


def _emphasis_of_whole_words(found: re.Match[str]) -> str:
    """Any other would be shown with its asterisks. One between two spaces is a bullet."""
    before = _MARKER.sub("", found.string[max(0, found.start() - 40) : found.start()])[-1:]
    after = _MARKER.sub("", found.string[found.end() : found.end() + 40])[:2]
    is_whole = "\n\n" not in found[0] and EMPHASIS.match(before + _MARKER.sub("", found[0]) + after, len(before))
    return found[0] if is_whole or before + found[0] + after[:1] == " * " else found[0].replace("*", "")


def _opening_as_code(start: re.Match[str]) -> str:
    """For a sign that would open a block, or would look like the escape of one."""
    line = _MARKER.sub("", start.string[start.start(2) : start.end() + 200]).removeprefix(BACKSLASH)
    return f"{start[1]}`{start[2]}`" if _BLOCK_SIGN.match(_revealed(line)) else start[0]


def _revealed(text: str) -> str:
    return text.replace(STAR, "*").replace(BACKTICK, "`").replace(TILDE, "~").replace(ANGLE, "<")


def _as_written(block: str) -> str:
    """Where the page's own signs would be read as markup, the words that hold them become code."""
    meant = _MARKER.sub("", block)
    shown = _revealed(meant)
    if len(block) > _LONGEST_CHECKED or any(_spans(each, meant) != _spans(each, shown) for each in _MARKUP):
        plain = re.sub(r"\*+(?=\S)|(?<=\S)\*+", "", block)
        block = _CODE_OR_WORD.sub(_as_code, _CODE_SEAM.sub(r"\1", plain))
    return _revealed(re.sub("`([^`]*)`", _refenced, block) if BACKTICK in block else block)


def _spans(markup: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """What code holds is no markup."""
    text = text if markup is CODE else CODE.sub(lambda code: f"`{'x' * (len(code[0]) - 2)}`", text)
    return [found.span() for found in markup.finditer(text)]


def _as_code(word: re.Match[str]) -> str:
    is_in_prose = _SIGN.search("".join(word[0].split("`")[::2]))
    return "`" + re.sub(r"`|\\(?!\|)", "", word[0]) + "`" if is_in_prose else word[0]


def _refenced(code: re.Match[str]) -> str:
    """Code that holds a backtick needs more of them around it."""
    opening = inline_opening(_revealed(_MARKER.sub("", code[1])))
    return opening + code[1] + opening[::-1]
