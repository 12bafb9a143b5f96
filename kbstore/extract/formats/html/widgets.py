"""Write out what a page shows by other means than text: checkboxes, icons, boxes and protected addresses."""

import re

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.nodes import (
    HEADINGS,
    Rule,
    Survey,
    attribute,
    bold_line,
    children,
    element,
    inside,
    name_in_words,
    outermost,
    words,
)

_KINDS = "note|tip|hint|info|important|attention|caution|warning|danger"
_SERIOUS_KINDS = ("caution", "warning", "danger")
_BOX_NAME = rf"(?:.*(?:admonition|alert|callout|aside|notice|hint)-)?({_KINDS})"
_BOXES = Rule("[data-callout], [data-callout-type]", _BOX_NAME, tags="div aside blockquote details")
_BOX_TITLE = re.compile("title|heading|label", re.IGNORECASE)
_CHECKBOXES = Rule("input[type=checkbox], [role=checkbox]")
_ICONS = Rule(
    "svg, [role=img], span[aria-label], i[aria-label], i",
    r"(?:.*-)?(?:icon|emoji|check|checkmark)(?:-.*)?",
    tags="span i",
)
_ICON_NAMES = {"✓": re.compile(r"\b(?:check|checkmark|tick)\b"), "✗": re.compile(r"\b(?:xmark|times|cross|x|close)\b")}
_PROTECTED = Rule("[data-cfemail]")
_TITLES = Rule(generators.TITLES)
_DOTS = Rule(generators.DOTS)


def write_out(survey: Survey) -> None:
    for node in survey.select(_PROTECTED):
        node.replace_with(_unprotected(attribute(node, "data-cfemail")) or node.text())
    for box in survey.select(_CHECKBOXES):
        if inside(box, "li", "td", "p", most=3) and not box.text(strip=True):
            is_checked = "checked" in box.attrs or attribute(box, "aria-checked") == "true"
            box.replace_with("[x] " if is_checked else "[ ] ")
    for icon in outermost(node for node in survey.select(_ICONS) if node.tag == "svg" or not _has_words(node)):
        if label := _icon_label(icon):
            icon.replace_with(f" {label} ")


def tidy_blocks(survey: Survey) -> None:
    for box in survey.select(_BOXES):
        _label_box(box)
    for title in survey.select(_TITLES):
        title.replace_with(element(title, "h1", " ".join(title.text(separator=" ").split())))
    for dot in survey.select(_DOTS):
        dot.replace_with(dot.text() or ".")


def _unprotected(code: str) -> str:
    """Cloudflare hides whatever looks like an address: in hexadecimal, each byte combined with the first."""
    try:
        key, *rest = bytes.fromhex(code)
        text = bytes(byte ^ key for byte in rest).decode()
    except ValueError:
        return ""
    return text if text.isprintable() else ""


def _has_words(node: LexborNode) -> bool:
    return bool(node.text(strip=True)) and not node.css_first("svg")


def _icon_label(icon: LexborNode) -> str:
    # Beside the words of a link, a button or a heading, an icon only adorns.
    holder = inside(icon, "a", "button", "pre", *HEADINGS, most=4)
    if holder and not (holder.tag == "a" and inside(holder, "td", most=2)):
        return ""
    drawing = icon.css_first("svg") or icon
    title = drawing.css_first("svg > title")
    labels = (attribute(node, name) for node in (icon, drawing) for name in ("aria-label", "title"))
    label = next(filter(None, labels), words(title) if title else "")
    cell = inside(icon, "td", most=3)
    if label or cell is None or cell.text(strip=True):
        return label if attribute(icon, "aria-hidden") != "true" or cell else ""
    names = name_in_words(attribute(icon, "class") + " " + attribute(drawing, "class"))
    return next((sign for sign, pattern in _ICON_NAMES.items() if pattern.search(names)), "")


def _label_box(box: LexborNode) -> None:
    """A box says what kind it is. Its heading becomes a plain line, since it does not govern the text after the box."""
    names = (attribute(box, "data-callout"), attribute(box, "data-callout-type"), *attribute(box, "class").split())
    kinds = [match[1] for name in names if (match := re.fullmatch(_BOX_NAME, name_in_words(name)))]
    first = next((child for child in children(box) if child.text(strip=True)), None)
    text = box.text(separator=" ").lstrip()
    if not kinds or not text or not box.first_child or box.css_first("h1"):
        return
    kind, is_named = kinds[0].title(), re.match(rf"\W*(?:{_KINDS})\b", text[:40], re.IGNORECASE)
    if first and (first.tag in (*HEADINGS, "summary") or _BOX_TITLE.search(attribute(first, "class"))):
        if len(title := words(first)) < 200:
            needs_kind = kinds[0] in _SERIOUS_KINDS and not is_named
            first.replace_with(bold_line(box, f"{kind}: {title}" if needs_kind else title))
    elif not is_named and kinds[0] != "info":
        box.first_child.insert_before(bold_line(box, kind))
