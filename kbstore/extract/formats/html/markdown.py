"""Turn a page's content into Markdown, with the outline and anchors that the markup gave it."""

import re
from functools import lru_cache
from html import unescape
from itertools import accumulate

import html_to_markdown as converter

from kbstore.core.content import ALIAS_LEVEL, Content, LinkSpan, Mark
from kbstore.core.steps import Steps
from kbstore.core.text import visible
from kbstore.core.urls import citable
from kbstore.errors import ContentError
from kbstore.extract.formats.html.anchors import ANCHOR, anchor_marks, mark_anchors
from kbstore.extract.formats.html.content import DEEPEST_NESTING, TOO_DEEP
from kbstore.extract.formats.html.inline import EMPHASIS_TAG, hide_signs, show_signs
from kbstore.extract.formats.html.markers import BACKSLASH, PLACE, number_in
from kbstore.extract.formats.html.sections import SECTION, Head
from kbstore.extract.formats.html.verbatim import Verbatim

_LINK_END = f"{PLACE}e{PLACE}"
# These patterns read the parser's own spelling of a page, which escapes `<` and `>` in attributes.
_LINK_TAG = re.compile(r'<a(?=[ >])(?:[^>]*? href="([^"]*)")?[^>]*>(?:(\s*(?:[¶#§◆🔗⚓\uf0c1\u200b]\ufe0f?\s*)?)</a>)?')
_PERMALINK_WORD = re.compile(r'<a [^>]*href="#[^>]*>(?:<i[^>]*>)?(?:[Pp]erma)?link(?:</i>)?</a>(?=\s*</h\d)')
# A span with an id stays until its anchor has been marked.
_SPAN_START = re.compile(r'<span(?: class="[^"]*+")?+(?! id=)[^>]*+>')
# Two spans of whole words touch only in the source. A style sheet puts space between them.
_WORDS_IN_SPANS = re.compile(r"</span><span(?<=[A-Za-z]{3}</span><span)[^>]*>(?=[A-Za-z]{3})")
_DRAWN_ICON = re.compile(r"<div[^>]*></div>(?=</a>)")
_IMAGE_TAG = re.compile(r'<img(?:[^>]*? alt="([^"]*)")?[^>]*>')
_FILE_NAME = re.compile(r"\.{0,2}/\S*|\S*\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)
_NAMING_LINE = re.compile(rf"{PLACE}{SECTION}\d+{PLACE}[^<]*(?:<(?!/?(?:d[tdl]|h\d|p|div)\b)[^<]*)*")
_ESCAPE = re.compile(r"\\(?=[^\w\s])")
_REPLACEMENTS = {
    "<wbr>": "",
    "</label>": "</label> ",
    # The converter would wrap a summary in bold, headings and all.
    "<summary": "<div",
    "</summary>": "</div>",
    "<tt> </tt>": " ",
}
_REPLACED_TAG = re.compile("|".join(_REPLACEMENTS))
# Defaults are spelled out as enums, because the library would look its default strings up again for each page.
_OPTIONS = converter.ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    br_in_tables=True,
    autolinks=False,
    expand_abbreviations=False,
    sup_symbol="^",
    max_depth=DEEPEST_NESTING,
    heading_style=converter.HeadingStyle.ATX,
    list_indent_type=converter.ListIndentType.SPACES,
    highlight_style=converter.HighlightStyle.NONE,
    whitespace_mode=converter.WhitespaceMode.NORMALIZED,
    newline_style=converter.NewlineStyle.SPACES,
    code_block_style=converter.CodeBlockStyle.BACKTICKS,
    inline_data_media=converter.InlineDataMedia.KEEP,
    hidden_content=converter.HiddenContent.DROP,
    url_escape_style=converter.UrlEscapeStyle.ANGLE,
    link_style=converter.LinkStyle.INLINE,
    output_format=converter.OutputFormat.MARKDOWN,
    tier_strategy=converter.TierStrategy.AUTO,
    preprocessing=converter.PreprocessingOptions(enabled=False, preset=converter.PreprocessingPreset.MINIMAL),
)


def to_content(html: str, sections: list[Head], held: Verbatim, title: str, base: str | None) -> Steps[Content]:
    """`base` is the URL in the page's `<base>` tag, if it has one."""
    html, anchors = mark_anchors(_simplify(html), sections, held)
    html, addresses = _mark_links(html, base)
    html = held.set_apart(hide_signs(html))
    yield
    try:
        result = converter.convert(f"<div>{html}</div>", _OPTIONS)
    except converter.ConversionError as error:
        raise ContentError(f"the markup cannot be converted: {error}") from None
    if any("depth" in warning.message.lower() for warning in result.warnings):
        raise ContentError(TOO_DEEP)
    yield
    marked = held.restore(show_signs(visible(result.content or "")))
    text, marks, links, places = _take_markers(visible(marked), sections, addresses, anchors)
    if marks and marks[0].title in title:
        # Some sites put a page's name at the same level as its sections.
        marks[0] = marks[0]._replace(level=0)
    marks = sorted([*marks, *anchor_marks(text, places)], key=lambda mark: mark.offset)
    return Content("doc", text, title or next((mark.title for mark in marks if mark.title), ""), marks, links)


def _alt_text(image: re.Match[str]) -> str:
    return image[1] if image[1] and not _FILE_NAME.fullmatch(image[1]) else ""


def _simplify(html: str) -> str:
    """Reduce images to their text, and drop the markup that would only clutter a passage."""
    html = _SPAN_START.sub("", _WORDS_IN_SPANS.sub(" ", html)).replace("</span>", "").replace("&nbsp;", " ")
    html = _REPLACED_TAG.sub(lambda tag: _REPLACEMENTS[tag[0]], html)
    html = _IMAGE_TAG.sub(_alt_text, html)
    if "</div></a>" in html:
        html = _DRAWN_ICON.sub("", html)
    if "link</" in html:
        html = _PERMALINK_WORD.sub("", html)
    # With no emphasis in a heading, its asterisks are its own.
    return _NAMING_LINE.sub(lambda line: EMPHASIS_TAG.sub("", line[0]), html)


def _mark_links(html: str, base: str | None) -> tuple[str, list[str]]:
    """Addresses are kept beside the text, since in it they would spend a passage's budget and pollute its terms."""
    addresses: list[str] = []

    def marker(tag: re.Match[str]) -> str:
        href, mark = tag.groups()
        if mark is not None:
            return "" if href and "#" in href and mark.strip() else mark
        if href is None:
            return ""
        addresses.append(_address(href, base))
        return f"{PLACE}{len(addresses) - 1}{PLACE}"

    return _LINK_TAG.sub(marker, html).replace("</a>", _LINK_END), addresses


@lru_cache(maxsize=4096)
def _address(href: str, base: str | None) -> str:
    return citable(unescape(href), base)


def _take_markers(
    marked: str, sections: list[Head], addresses: list[str], anchors: list[list[str]]
) -> tuple[str, list[Mark], list[LinkSpan], list[tuple[int, list[str]]]]:
    parts = marked.split(PLACE)
    pieces, codes = parts[::2], parts[1:-1:2]
    heads = {
        index: sections[number]
        for index, code in enumerate(codes)
        if code[:1] == SECTION and (number := number_in(code[1:], len(sections))) is not None
    }
    for index, (level, *_) in heads.items():
        if level > 0 or pieces[index][-1:] in ("", "\n"):
            pieces[index + 1] = pieces[index + 1].lstrip(None if level > 0 else "\n")
    ends = list(accumulate(map(len, pieces)))
    starts = [(ends[index], section) for index, section in heads.items()]
    # An anchor's marker may lie within a link, which the next marker would otherwise end.
    places = []
    if named := {f"{ANCHOR}{number}": names for number, names in enumerate(anchors)}:
        places = [(end, named[code]) for code, end in zip(codes, ends, strict=False) if code in named]
        ends = [end for code, end in zip(codes, ends, strict=False) if code not in named]
        codes = [code for code in codes if code not in named]
    by_code = {str(number): address for number, address in enumerate(addresses)}
    links = [
        LinkSpan(start, end, by_code[code])
        for code, start, end, closer in zip(codes, ends, ends[1:], codes[1:], strict=False)
        if code in by_code and start < end and closer[:1] != SECTION
    ]
    text = "".join(pieces)
    return text.replace(BACKSLASH, "\\"), _outline(text, starts), links, places


def _outline(text: str, starts: list[tuple[int, Head]]) -> list[Mark]:
    """A section starts with its marker's line, and is named by the rest of that line."""
    marks = []
    line_start = searched = 0
    for offset, (level, anchor, aliases) in starts:
        line_start, searched = text.rfind("\n", searched, offset) + 1 or line_start, offset
        if level < 0:
            marks.append(Mark(line_start, -level))
        elif text.find("|", line_start, offset) < 0:
            title = text[offset : offset + 400].partition("\n")[0]
            title = _ESCAPE.sub("", title).replace("`", "").replace("¶", "").replace(BACKSLASH, "\\")
            marks.append(Mark(line_start, level, title.removesuffix(" #").strip("§ "), anchor))
            marks += [Mark(line_start, ALIAS_LEVEL, "", alias) for alias in aliases]
    return marks
