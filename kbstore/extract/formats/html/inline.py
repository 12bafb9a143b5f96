"""Keep the signs that a page's author wrote apart from the Markdown signs that the converter adds.

A page may say `2*3*4`, or start a line with `#`. Backslash escapes would spoil such text for search and for quoting.
So the work is done in two steps, one on each side of the converter:

1. `hide_signs` replaces the page's signs with stand-in characters. Any `*` or backtick that is left is then markup.
2. `show_signs` puts them back. Where they would be read as markup, it wraps them in a code span.

Both steps see the markers of `markers.py`, which will be removed later and so must not count as text.
"""

import re

from kbstore.extract.formats.converted import BLOCK_SIGN, CELL_BREAK, CODE, EMPHASIS
from kbstore.extract.formats.fences import inline_opening
from kbstore.extract.formats.html.markers import ANGLE, BACKSLASH, BACKTICK, HELD, PLACE, STAR, TILDE

_STAND_INS = {"\\": BACKSLASH, "*": STAR, "`": BACKTICK, "~~": TILDE * 2, "&lt;br": f"{ANGLE}br"}
# The stand-ins that could be read as inline markup once they are put back.
_HIDDEN = STAR + BACKTICK + TILDE + ANGLE
_MARKER = re.compile(rf"{PLACE}\w+{PLACE}")
_ANY_MARKERS = rf"(?:{_MARKER.pattern})*+"
# The converter escapes `-`, `+`, `#`, `>` and `___` at the start of some blocks. This marker before them prevents it.
_NO_ESCAPE = f"{PLACE}own{PLACE}"

# Patterns for HTML. Each starts with a fixed character, which `re` finds much faster than a choice of several.
EMPHASIS_TAG = re.compile(r"</?(?:em|i|b|strong|var|dfn)(?: [^>]*)?>")
_PLAIN_CODE = re.compile(r"<code[^>]*+>(?!\s)([^<\n]++)(?<!\s)</code>")
_CODE_TAG = re.compile(r"<(?P<closing>/?)(?:code|kbd|samp|tt)(?: [^>]*)?>")
_BLOCK_TAG = re.compile(rf"<(?:p|div|table|[uod]l|h\d|blockquote|hr)[ >]|{HELD}\(")
_NEWLINE_BEFORE_SIGN = re.compile(rf"\n(?=[ \t]*+{_ANY_MARKERS}(?:[-+#=_|{STAR}{BACKTICK}{TILDE}]|&gt;|\d+[.)]))")
_BEFORE_ESCAPABLE_SIGN = [re.compile(rf"{tag_end}\s*+(?=[-+#]|&gt;|___)") for tag_end in (PLACE, ">")]

# Patterns for Markdown.
_CELL_BREAKS = re.compile(r"<br>(?:\s|<br>)*+(?P<cell_end>\|)?")
_BEFORE_BACKSLASH = f"(?={_ANY_MARKERS}{BACKSLASH})"
_LINE_OPENING = rf"\n(?:[ >]|[-*+] |\d+\. )*+(?:#+ {_BEFORE_BACKSLASH})?"
_CELL_OPENING = rf"\| {_BEFORE_BACKSLASH}"
# A sign is the page's own if it follows a marker, or if it is a stand-in.
_OWN_SIGNS = rf"(?:(?<={PLACE})|(?=[{BACKSLASH}{_HIDDEN}]))[-+#>_={BACKSLASH}{_HIDDEN}]+"
_SIGN_AFTER_MARKER = re.compile(f"{PLACE}[-+#>_=]")
_LEADING_SIGNS = [
    re.compile(rf"(?P<opening>{opening}\**+(?:{_MARKER.pattern} ?)*+)(?P<signs>{_OWN_SIGNS})")
    for opening in (_LINE_OPENING, _CELL_OPENING)
]
_BLOCK_SIGN = re.compile(BLOCK_SIGN)
# A whole stretch of emphasis, or else a run of asterisks that has no partner.
_ASTERISKS = re.compile(r"\*(?:(\*{0,2})(?![\s*])[^*]++(?<!\s)\*\1|\**)")
_EMPHASIS_SIGNS = re.compile(r"\*+(?=\S)|(?<=\S)\*+")
_TOUCHING_CODE_SPANS = re.compile(rf"`({_ANY_MARKERS})`")
_HIDDEN_SIGN = re.compile(f"[{_HIDDEN}]")
# Inline markup cannot reach past the end of a paragraph, a list item or a cell.
_BLOCK_END = re.compile(r"(\n(?=[ >]*+(?:\n|\||[-+*] |\d+\. ))|\|(?<= \|) )")
_WORD = re.compile(r"(?:`[^`]*+`|(?!<br>)[^\s`])++|<br>")
_MARKUP_OUTSIDE_CODE = (EMPHASIS, re.compile("(?s)~~.+?~~"), re.compile(CELL_BREAK))
# A longer block is not checked, since that could take quadratic time. Its signs always become code.
_LONGEST_CHECKED = 10_000


def hide_signs(html: str) -> str:
    """Replace the page's signs with stand-ins, and write its inline code with backticks."""
    for sign, stand_in in _STAND_INS.items():
        html = html.replace(sign, stand_in)
    # A sentence that happens to wrap before "1. " or "- " must not start a list.
    html = _NEWLINE_BEFORE_SIGN.sub(" ", html)
    # Most code elements hold only text, and one split handles them all.
    html = "`".join(_PLAIN_CODE.split(html))
    html = _flatten_code(html)
    for pattern in _BEFORE_ESCAPABLE_SIGN:
        html = pattern.sub(lambda before: before[0] + _NO_ESCAPE, html)
    return html


def _flatten_code(html: str) -> str:
    """Markdown's code cannot hold markup, so each outermost code element becomes plain code."""
    pieces = []
    depth = done = 0
    for tag in _CODE_TAG.finditer(html):
        is_closing = bool(tag["closing"])
        depth += -1 if is_closing else 1
        if depth == (0 if is_closing else 1):
            before = html[done : tag.start()]
            pieces.append(_code_spans(before) if is_closing else before)
            done = tag.end()
    return "".join(pieces) + html[done:]


def _code_spans(html: str) -> str:
    """Write the inside of a code element as one span for each line. One that holds whole blocks is not inline code."""
    html = _CODE_TAG.sub("", html)
    if _BLOCK_TAG.search(html):
        return html
    lines = EMPHASIS_TAG.sub("", html).replace("`", "").replace("\n", " ").split("<br>")
    if len(lines) == 1 and "\n" not in html and lines[0]:
        # Spaces that were typed at its edges are part of the code, as in `-- `.
        return f"`{lines[0]}`"
    return "<br>".join(line.replace(code, f"`{code}`", 1) if (code := line.strip()) else line for line in lines)


def show_signs(markdown: str) -> str:
    """Put the page's signs back. Backslashes stay hidden until the headings have been read."""
    # A cell keeps one break of each run, and none at its end.
    markdown = _CELL_BREAKS.sub(lambda breaks: " |" if breaks["cell_end"] else CELL_BREAK, markdown)
    has_hidden_signs = any(sign in markdown for sign in _HIDDEN)
    if has_hidden_signs or BACKSLASH in markdown or _SIGN_AFTER_MARKER.search(markdown):
        for pattern in _LEADING_SIGNS:
            markdown = pattern.sub(_protect_leading_signs, f"\n{markdown}")[1:]
    markdown = markdown.replace(_NO_ESCAPE, "")
    markdown = _ASTERISKS.sub(_keep_valid_emphasis, markdown)
    markdown = _TOUCHING_CODE_SPANS.sub(r"\1", markdown)
    if not has_hidden_signs:
        return markdown
    blocks = _BLOCK_END.split(markdown)
    return "".join(_show_in_block(block) if _HIDDEN_SIGN.search(block) else block for block in blocks)


def _protect_leading_signs(found: re.Match[str]) -> str:
    """Make code of signs that would open a heading, a list or a quotation, or would look like the escape of one."""
    line = _without_markers(found.string[found.start("signs") : found.end() + 200]).removeprefix(BACKSLASH)
    return f"{found['opening']}`{found['signs']}`" if _BLOCK_SIGN.match(_revealed(line)) else found[0]


def _keep_valid_emphasis(found: re.Match[str]) -> str:
    """Drop the asterisks that a reader would see as such, like those around a part of a word."""
    text, start, end = found[0], found.start(), found.end()
    before = _without_markers(found.string[max(0, start - 40) : start])[-1:]
    after = _without_markers(found.string[end : end + 40])[:2]
    is_bullet = before + text + after[:1] == " * "
    is_emphasis = "\n\n" not in text and EMPHASIS.match(before + _without_markers(text) + after, len(before))
    return text if is_bullet or is_emphasis else text.replace("*", "")


def _show_in_block(block: str) -> str:
    """If the page's signs would change the block's markup, drop its emphasis and make code of the words with signs."""
    meant = _without_markers(block)
    if len(block) > _LONGEST_CHECKED or _markup_spans(meant) != _markup_spans(_revealed(meant)):
        block = _TOUCHING_CODE_SPANS.sub(r"\1", _EMPHASIS_SIGNS.sub("", block))
        block = _WORD.sub(_as_code_if_signed, block)
    if BACKTICK in block:
        block = re.sub("`([^`]*)`", _with_enough_backticks, block)
    return _revealed(block)


def _markup_spans(text: str) -> list[list[tuple[int, int]]]:
    """Where a renderer would find each kind of inline markup."""
    code = [found.span() for found in CODE.finditer(text)]
    blanked = CODE.sub(lambda found: f"`{'x' * (len(found[0]) - 2)}`", text)
    return [code, *([found.span() for found in markup.finditer(blanked)] for markup in _MARKUP_OUTSIDE_CODE)]


def _as_code_if_signed(word: re.Match[str]) -> str:
    outside_code = "".join(word[0].split("`")[::2])
    if not _HIDDEN_SIGN.search(outside_code):
        return word[0]
    # Code needs none of the converter's escapes, except that of `|` in a cell.
    return "`" + re.sub(r"`|\\(?!\|)", "", word[0]) + "`"


def _with_enough_backticks(code: re.Match[str]) -> str:
    """Code that holds a backtick needs more of them around it."""
    opening = inline_opening(_revealed(_without_markers(code[1])))
    return opening + code[1] + opening[::-1]


def _without_markers(text: str) -> str:
    return _MARKER.sub("", text)


def _revealed(text: str) -> str:
    return text.replace(STAR, "*").replace(BACKTICK, "`").replace(TILDE, "~").replace(ANGLE, "<")
