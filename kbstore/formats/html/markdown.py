"""Turn a page's content into Markdown, with the outline and anchors that the markup gave it."""

import re
from html import unescape

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from kbstore.content import Content, LinkSpan, Mark
from kbstore.errors import ContentError
from kbstore.formats.html.content import DEEPEST_NESTING, TOO_DEEP, next_element
from kbstore.urls import citable

# Conversion drops ids and would spell out addresses, so numbered markers ride through it at the start of each section
# and link. They are made of noncharacters, which Unicode keeps for such private use.
_SECTION, _LINK, _NUMBER_END, _LINK_END = _MARKERS = "\ufdd0\ufdd1\ufdd2\ufdd3"
_RESERVED = re.compile(f"[\x00{_MARKERS}]")
_MARKER = re.compile(rf"([{_SECTION}{_LINK}])(\d{{1,9}}){_NUMBER_END}|[{_MARKERS}]")
_ENTRY_LEVEL = 7
# The heading of such a box does not govern the text after the box.
_ASIDES = {"note", "tip", "warning", "caution", "important"}
_ATTRIBUTES = r'(?: [^">]*(?:"[^"]*"[^">]*)*)?>'
_LINK_TAG = re.compile(rf"<a{_ATTRIBUTES}(</a>)?")
_HREF = re.compile(r' href="([^"]*)"')
_SPAN_TAG = re.compile(rf"</?span{_ATTRIBUTES}")
# Style sheets set such words apart.
_WORDS_IN_SPANS = re.compile(rf"</span>(?<=[A-Za-z]{{3}}</span>)<span{_ATTRIBUTES}(?=[A-Za-z]{{3}})")
_IMAGE_TAG = re.compile(rf"<img{_ATTRIBUTES}")
_ALT = re.compile(r' alt="([^"]*)"')
_SIGNATURE = re.compile(r"<dt[ >][^<]*(?:<(?!/?d[tdl])[^<]*)*")
_EMPHASIS_TAG = re.compile(rf"</?(?:em|i|b|strong){_ATTRIBUTES}")
_HEADING_NOISE = re.compile(r"[`¶\u200b]|\*\*|\\(?=\W)")
_OPTIONS = ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    autolinks=False,
    hidden_content="reachable",
    highlight_style="none",
    expand_abbreviations=False,
    sup_symbol="^",
    max_depth=DEEPEST_NESTING,
    preprocessing=PreprocessingOptions(enabled=False),
)


def without_reserved(html: str) -> str:
    return _RESERVED.sub("", html) if any(character in html for character in f"\x00{_MARKERS}") else html


def to_content(roots: list[LexborNode], title: str, base: str | None) -> Content:
    """`base` is that of a page which names one."""
    sections: list[tuple[int, str]] = []
    for root in roots:
        _mark_sections(root, sections)
    html = _simplify("\n".join(f"<div>{root.html if root.tag != 'body' else root.inner_html}</div>" for root in roots))
    html, addresses = _mark_links(html, base)
    try:
        result = convert(html, _OPTIONS)
    except ConversionError as error:
        raise ContentError(f"the markup cannot be converted: {error}") from None
    if any("depth" in warning.message.lower() for warning in result.warnings):
        raise ContentError(TOO_DEEP)
    text, marks, links = _take_markers(result.content or "", sections, addresses)
    if marks and marks[0].title in title:
        # Some sites put a page's name at the same level as its sections.
        marks[0] = marks[0]._replace(level=0)
    return Content("doc", text, title or next((mark.title for mark in marks), ""), marks, links)


def _mark_sections(root: LexborNode, sections: list[tuple[int, str]]) -> None:
    def marker(level: int, anchor: str) -> str:
        sections.append((level, anchor))
        return f"{_SECTION}{len(sections) - 1}{_NUMBER_END}"

    for node in root.css("h1, h2, h3, h4, h5, h6, dt"):
        first = node.first_child
        if first is None:
            continue
        if node.tag != "dt":
            if node.parent and node.parent.attrs.get("class") in _ASIDES:
                continue
            first.insert_before(marker(int((node.tag or "h1")[1]), _anchor(node)))
        elif definition := _definition_of(node):
            level = _ENTRY_LEVEL + _list_depth(node)
            first.insert_before(marker(level, node.id or _inner_anchor(node)))
            if definition.tag == "dd" and next_element(definition) is None and node.parent:
                node.parent.insert_after(marker(-level, ""))


def _definition_of(term: LexborNode) -> LexborNode | None:
    """The element after a `<dt>` that heads an entry; None in contents lists, whose terms are links."""
    following = next_element(term)
    if following is None or (term.id is None and term.css_first("a[href]:not([href^='#'])")):
        return None
    child = following.first_child
    return None if following.tag == "dd" and child and child.tag == "dl" and not term.id else following


def _list_depth(node: LexborNode) -> int:
    depth = 0
    ancestor = node.parent
    while ancestor:
        depth += ancestor.tag == "dd"
        ancestor = ancestor.parent
    return depth


def _inner_anchor(node: LexborNode) -> str:
    target = node.css_first("[id], a[name]")
    return (target.id or target.attrs.get("name") or "") if target else ""


def _anchor(heading: LexborNode) -> str:
    """The id on the heading, inside it, just before it, or on a section that it opens."""
    if anchor := _inner_anchor(heading):
        return anchor
    node = heading
    while (parent := node.parent) and parent.tag != "body":
        before = node.prev
        while before:
            if before.text(strip=True):
                return ""
            if before.tag == "a" and (name := before.id or before.attrs.get("name")):
                return name
            before = before.prev
        if parent.id:
            return parent.id
        node = parent
    return ""


def _alt_text(image: re.Match[str]) -> str:
    alt = _ALT.search(image[0])
    return alt[1].replace("<", "&lt;") if alt else ""


def _simplify(html: str) -> str:
    """Reduce images to their text, and drop the markup that would only clutter a passage."""
    html = _SPAN_TAG.sub("", _WORDS_IN_SPANS.sub(" ", html)).replace("</label>", "</label> ").replace("&nbsp;", " ")
    # The converter would wrap a summary in bold, headings and all.
    html = html.replace("<summary", "<div").replace("</summary>", "</div>")
    html = _IMAGE_TAG.sub(_alt_text, html)
    return _SIGNATURE.sub(lambda term: _EMPHASIS_TAG.sub("", term[0]), html)


def _mark_links(html: str, base: str | None) -> tuple[str, list[str]]:
    """Addresses are kept beside the text, since in it they would spend a passage's budget and pollute its terms."""
    addresses: list[str] = []

    def marker(tag: re.Match[str]) -> str:
        href = _HREF.search(tag[0])
        if href is None or tag[1]:
            return ""
        addresses.append(citable(unescape(href[1]), base))
        return f"{_LINK}{len(addresses) - 1}{_NUMBER_END}"

    return _LINK_TAG.sub(marker, html).replace("</a>", _LINK_END), addresses


def _take_markers(
    marked: str, sections: list[tuple[int, str]], addresses: list[str]
) -> tuple[str, list[Mark], list[LinkSpan]]:
    first, *rest = _MARKER.split(marked)
    kept, length = [first], len(first)
    starts: list[tuple[int, int, str]] = []
    links: list[LinkSpan] = []
    open_link: tuple[int, str] | None = None
    for kind, number, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if kind == _SECTION and int(number) < len(sections):
            level, anchor = sections[int(number)]
            starts.append((length, level, anchor))
            after = after.lstrip() if level > 0 else after.lstrip("\n") if kept[-1][-1:] in ("", "\n") else after
        else:
            if open_link and open_link[0] < length:
                links.append(LinkSpan(open_link[0], length, open_link[1]))
            open_link = (length, addresses[int(number)]) if kind == _LINK and int(number) < len(addresses) else None
        kept.append(after)
        length += len(after)
    text = "".join(kept)
    return text, _outline(text, starts), links


def _outline(text: str, starts: list[tuple[int, int, str]]) -> list[Mark]:
    """A section starts with its marker's line, and is named by the rest of that line."""
    marks = []
    line_start = searched = 0
    for offset, level, anchor in starts:
        line_start, searched = text.rfind("\n", searched, offset) + 1 or line_start, offset
        if level < 0:
            marks.append(Mark(line_start, -level))
        elif text.find("|", line_start, offset) < 0:
            title = _HEADING_NOISE.sub("", text[offset : offset + 400].partition("\n")[0])
            marks.append(Mark(line_start, level, title.removesuffix(" #").strip("§ "), anchor))
    return marks
