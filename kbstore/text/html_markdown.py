"""Turn a page's content into Markdown, with the outline and anchors that the markup gave it."""

import re

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from kbstore.errors import ContentError
from kbstore.models import Document
from kbstore.text.chunks import LINK_END, LINK_START, Mark, build_document
from kbstore.text.html_content import DEEPEST_NESTING, TOO_DEEP, next_element

# Conversion drops ids, so a numbered marker rides through it at the start of each section.
_MARKER = "\x03"
_RESERVED = re.compile(f"[\x00{LINK_START}{LINK_END}{_MARKER}]")
_ENTRY_LEVEL = 7
# The heading of such a box does not govern the text after the box.
_ASIDES = {"note", "tip", "warning", "caution", "important"}
_ATTRIBUTES = r'(?: [^">]*(?:"[^"]*"[^">]*)*)?>'
_LINK_TAG = re.compile(rf"<a{_ATTRIBUTES}")
_SPAN_TAG = re.compile(rf"</?span{_ATTRIBUTES}")
# Style sheets set such words apart.
_WORDS_IN_SPANS = re.compile(rf"</span>(?<=[A-Za-z]{{3}}</span>)<span{_ATTRIBUTES}(?=[A-Za-z]{{3}})")
_IMAGE_TAG = re.compile(rf"<img{_ATTRIBUTES}")
_ALT = re.compile(r' alt="([^"]*)"')
_SIGNATURE = re.compile(r"<dt[ >][^<]*(?:<(?!/?d[tdl])[^<]*)*")
_EMPHASIS_TAG = re.compile(rf"</?(?:em|i|b|strong){_ATTRIBUTES}")
_HEADING_NOISE = re.compile(rf"[`{LINK_START}{LINK_END}¶\u200b]|\*\*|\\(?=\W)")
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
    return _RESERVED.sub("", html) if any(character in html for character in "\x00\x01\x02\x03") else html


def to_document(roots: list[LexborNode], title: str) -> Document:
    sections: list[tuple[int, str]] = []
    for root in roots:
        _mark_sections(root, sections)
    html = _simplify("\n".join(f"<div>{root.html if root.tag != 'body' else root.inner_html}</div>" for root in roots))
    try:
        result = convert(html, _OPTIONS)
    except ConversionError as error:
        raise ContentError(f"the markup cannot be converted: {error}") from None
    if any("depth" in warning.message.lower() for warning in result.warnings):
        raise ContentError(TOO_DEEP)
    text, marks = _take_markers(result.content or "", sections)
    if marks and marks[0].title in title:
        # Some sites put a page's name at the same level as its sections.
        marks[0] = marks[0]._replace(level=0)
    return build_document(text, marks, "doc", title or next((mark.title for mark in marks), ""), marked=True)


def _mark_sections(root: LexborNode, sections: list[tuple[int, str]]) -> None:
    def marker(level: int, anchor: str) -> str:
        sections.append((level, anchor))
        return f"{_MARKER}{len(sections) - 1}{_MARKER}"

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
    """Reduce links and images to their text, since addresses would spend a passage's budget and pollute its terms."""
    html = _SPAN_TAG.sub("", _WORDS_IN_SPANS.sub(" ", html)).replace("</label>", "</label> ").replace("&nbsp;", " ")
    # The converter would wrap a summary in bold, headings and all.
    html = html.replace("<summary", "<div").replace("</summary>", "</div>")
    html = _IMAGE_TAG.sub(_alt_text, html)
    html = _SIGNATURE.sub(lambda term: _EMPHASIS_TAG.sub("", term[0]), html)
    return _LINK_TAG.sub(LINK_START, html).replace("</a>", LINK_END).replace(LINK_START + LINK_END, "")


def _take_markers(marked: str, sections: list[tuple[int, str]]) -> tuple[str, list[Mark]]:
    pieces = marked.split(_MARKER)
    kept = [pieces[0]]
    length = len(pieces[0])
    marks = []
    for number, after in zip(pieces[1::2], pieces[2::2], strict=False):
        level, anchor = sections[int(number)] if number.isdigit() and int(number) < len(sections) else (0, "")
        line_so_far = kept[-1][kept[-1].rfind("\n") + 1 :]
        if level < 0:
            after = after.lstrip("\n") if not line_so_far else after
            marks.append(Mark(length - len(line_so_far), -level))
        elif level and "|" not in line_so_far:
            after = after.lstrip()
            title = _HEADING_NOISE.sub("", after[:400].partition("\n")[0]).removesuffix(" #").strip("§ ")
            marks.append(Mark(length - len(line_so_far), level, title, anchor))
        kept.append(after)
        length += len(after)
    return "".join(kept), marks
