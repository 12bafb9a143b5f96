"""Strip what is not a page's own content, as far as one page can tell."""

import re

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.nodes import (
    HEADINGS,
    Rule,
    Survey,
    ancestors,
    attribute,
    children,
    inside,
    name_in_words,
    remove,
    words,
)

_NEVER_TEXT = Rule("script, style, noscript, template, svg, iframe, select, input, canvas")
_CERTAIN = Rule(
    f"""nav, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog],
    [role=alertdialog], [role=doc-pagelist], {generators.BOILERPLATE}"""
)
_NAMED = Rule(
    names=r"""(?!(?:has|with|no|is|show|hide)-)(?:.*-)?
    (?: (?:bread)?crumbs? | prev-?next | (?:prev|previous|next)-(?:page|link)
      | (?:cookies?|consent|gdpr|privacy)-?(?:banner|bar|consent|notice|popup|law|dialog|message|notification)
      | onetrust | cookiebot | (?:announcement|version|promo)-(?:banner|bar|badge)
      | social-share | share-buttons
      | edit-(?:this-)?(?:page|link|meta) | page-meta | last-?(?:updated?|mod) | skip-?(?:link|to|nav) | back-to-top
      | no-?print | print-none | hidden-print | print:(?:\w+-)?hidden | toc-mobile | copy-?(?:button|btn)
    )(?:-.*)?""",
    tags="div ul ol p td table form aside section footer a span",
    ids=True,
)
# These names are also the subjects of real sections, so the name alone proves nothing.
_TOPICAL = Rule(
    names=r"(?!(?:has|with|no|is|show|hide)-)(?:.*-)?(?:feedback|helpful|pagination|pager|newsletter)(?:-.*)?",
    tags="div ul ol p table form aside section footer a",
    ids=True,
)
_LIKELY = Rule(
    "aside, header, footer",
    r"(?:(?:site|page|main|top|left|right|side|docs?|global)-?)?(?:nav|navbar|navigation|menu|sidebar|footer)",
    tags="div ul td",
    ids=True,
)
_CONTENTS = Rule(names=r"(?:.*-)?(?:toc|table-of-contents)", tags="div ul ol")
_LABELLED = Rule("div[aria-label], ol[aria-label], ul[aria-label]")
_PAGER_LINKS = Rule("a[rel=prev], a[rel=previous], a[rel=next], a[rel=up]")
_BUTTONS = Rule("button")
_FORMS = Rule("form, fieldset")
_SCREEN_READER_ONLY = Rule(names=r"(?!not-)(?:\w+-|x:)?sr-only|visually-?hidden|screen-reader-(?:text|only)")
_HIDDEN = Rule("[hidden], [style*=none], [style*=hidden]")
_ARIA_HIDDEN = Rule("[aria-hidden]")

_CONTENT_CLASS = re.compile(
    r"(?:^| )(?:(?:ref)?sect(?:ion|\d)|chapter|content|footnote|note|admonition|callout|warning|tip)s?(?: |$)"
)
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_UNFOLDS = re.compile(r"\b(?:tab|tabpanel|panel|pane|collaps\w*|accordion|answer|until-found)\b")
_COMMAND = re.compile(
    r"\W*(?:copy|copied|toggle|expand|collapse|show|hide|close|menu|search|on this page|ask ai)\b", re.I
)
_ASKS_FOR_FEEDBACK = re.compile(r"\W*(?:was|is|did) this \w+ ?(?:help|useful)", re.IGNORECASE)
_ONLY_ASKS_FOR_FEEDBACK = re.compile(rf"{_ASKS_FOR_FEEDBACK.pattern}\w*(?: you)?\?", re.IGNORECASE)
_PAGER_WORDS = re.compile(r"\W*(?:Previous|Prev|Next)(?: [Pp]age)?(?:\W*$| ?[:\n])")
_LONGEST_NAMED = 1200


def drop_non_text(survey: Survey) -> None:
    remove(survey.select(_NEVER_TEXT))


def strip(survey: Survey, *, is_marked: bool) -> None:
    """`is_marked` says that the page or the user has named the root as the main content."""
    remove(node for node in survey.select(_CERTAIN) if not _is_unclosed_nav(node))
    if named := [*survey.select(_NAMED), *filter(_has_controls, survey.select(_TOPICAL))]:
        longest = min(_LONGEST_NAMED, 0.9 * len(survey.root.text(strip=True)))
        remove(node for node in named if _is_what_its_name_says(node, longest))
    remove(node for node in survey.select(_LIKELY) if _is_boilerplate(node, is_marked))
    remove(node for node in survey.select(_LABELLED) if _is_breadcrumbs(node))
    remove(filter(_lists_own_sections, survey.select(_CONTENTS)))
    lines = (inside(link, "p", "div", "td", "li", most=3) for link in survey.select(_PAGER_LINKS))
    remove(filter(_is_pager, survey.each_once(lines)))
    remove(_last_pager_links(survey.root))
    remove(node for node in survey.select(_SCREEN_READER_ONLY) if not _is_whole_cell(node))
    _strip_controls(survey)
    _strip_hidden(survey)
    remove(_last_feedback_request(survey.root))


def _is_unclosed_nav(node: LexborNode) -> bool:
    """A `<nav>` that was never closed holds the rest of the page."""
    return node.tag == "nav" and bool(node.css_first("h1 ~ p, article"))


def _is_what_its_name_says(node: LexborNode, longest: float) -> bool:
    """False for a section that is about breadcrumbs, say, and for a large wrapper that only contains some."""
    if _holds_content(node) or len(node.text(strip=True)) > longest or inside(node, "pre", "code", *HEADINGS):
        return False
    return not _is_titled_as_its_id(node)


def _is_titled_as_its_id(node: LexborNode) -> bool:
    heading, name = node.css_first("h2, h3, h4, h5, h6"), re.sub(r"\W", "", name_in_words(node.id or ""))
    return bool(heading and name and name in re.sub(r"\W", "", heading.text().lower()))


def _has_controls(node: LexborNode) -> bool:
    """Whether it is a widget. Prose with no button and few links only writes about one."""
    if node.css_first("button, form, textarea") or _asks_for_feedback(node):
        return True
    links, linked, other = _lengths(node)
    return "." not in node.text() or (links > 0 and other < 60 + linked)


def _holds_content(node: LexborNode) -> bool:
    return bool(_CONTENT_CLASS.search(attribute(node, "class")) or node.css_first("h1, pre, article"))


def _lengths(node: LexborNode) -> tuple[int, int, int]:
    """The number of its links, and the lengths of its linked and its other text."""
    links = node.css("a[href]")
    linked = sum(len(link.text(strip=True)) for link in links)
    return len(links), linked, len(node.text(strip=True)) - linked


def _is_boilerplate(node: LexborNode, inside_main: bool) -> bool:
    if _holds_content(node) or (inside_main and _is_titled_as_its_id(node)):
        return False
    links, linked, other = _lengths(node)
    if inside_main or inside(node, "article", "section", "blockquote", "figure"):
        return linked > 0.7 * (linked + other) and links > 1 and node.tag != "header"
    return linked > 0.4 * (linked + other) or other < 300 or node.tag == "footer"


def _lists_own_sections(node: LexborNode) -> bool:
    if node.css_first("a[href]:not([href^='#']), h1, pre"):
        return False
    links, _, other = _lengths(node)
    return links > 0 and other < 30


def _is_breadcrumbs(node: LexborNode) -> bool:
    return attribute(node, "aria-label").lower() in ("breadcrumb", "breadcrumbs") and not _holds_content(node)


def _is_pager(line: LexborNode) -> bool:
    """Whether a line that links to the next or previous page is no sentence, and no entry of the contents."""
    if line.tag == "li" or line.css_first("h1, h2, h3, h4, pre, li"):
        return False
    return _lengths(line)[2] < 30 and not words(line).endswith(".")


def _last_node(root: LexborNode) -> LexborNode | None:
    """The link or the text with which the page ends."""
    node: LexborNode | None = root
    while node and node.tag != "a" and node.is_element_node:
        node = node.last_child
        while node and not node.is_element_node and not node.text().strip():
            node = node.prev
    return node


def _last_feedback_request(root: LexborNode) -> list[LexborNode]:
    """A closing "Was this page helpful?", whose buttons a script would draw."""
    node = _last_node(root)
    if not (node and node.is_text_node and node.text().rstrip().endswith("?")) or inside(node, "pre", "li", "td", "h1"):
        return []
    line = inside(node, "p", "div", *HEADINGS)
    return [line] if line and line.mem_id != root.mem_id and _ONLY_ASKS_FOR_FEEDBACK.fullmatch(words(line)) else []


def _last_pager_links(root: LexborNode) -> list[LexborNode]:
    """Links that end the page, stand in no sentence or list, and call themselves the previous or the next."""
    node = _last_node(root)
    if not (node and node.tag == "a" and node.parent and _is_pager_link(node)) or inside(node, "li", "pre", "td"):
        return []
    if any(map(str.isalnum, node.parent.text(deep=False))):
        return []
    parts = node.parent.iter(include_text=True)
    return [each for each in parts if each.is_text_node or (each.tag == "a" and _is_pager_link(each))]


def _is_pager_link(link: LexborNode) -> bool:
    return bool(_PAGER_WORDS.match(link.text(separator="\n")))


def _is_whole_cell(node: LexborNode) -> bool:
    """Text for screen readers that fills a cell is the label of the cell's icon, and so is content."""
    cell = inside(node, "td", "th", most=3)
    return cell is not None and words(cell) == words(node)


def _strip_controls(survey: Survey) -> None:
    buttons = survey.select(_BUTTONS)
    boxes = survey.each_once(box for button in buttons for box in ancestors(button, 3))
    remove(filter(_asks_for_feedback, [*boxes, *survey.select(_FORMS)]))
    for button in buttons:
        if not _is_content_button(button):
            remove([button])
            continue
        # Only the style sheet puts space between a button's parts, and between two buttons.
        is_followed = button.next is not None and button.next.is_element_node
        for part in children(button)[:-1] + [button] * is_followed:
            part.insert_after(" ")


def _asks_for_feedback(node: LexborNode) -> bool:
    text = words(node)
    return len(text) < 400 and bool(_ASKS_FOR_FEEDBACK.match(text)) and not node.css_first("h1, pre")


def _is_content_button(button: LexborNode) -> bool:
    """A word in a sentence, a question that unfolds, or a row of data; but not "Copy"."""
    text, parent = words(button), button.parent
    if parent and parent.tag in ("p", "li", "td", "dt", *HEADINGS):
        return parent.tag not in HEADINGS or words(parent) == text or not _COMMAND.match(text)
    if attribute(button, "role") == "tab" or "?" in text:
        return True
    if _COMMAND.match(text) and len(text) < 30:
        return False
    parts = sum(bool(child.text(strip=True)) for child in children(button))
    return "aria-expanded" in button.attrs or parts > 1 or text.count(" ") > 2 or bool(re.search(r"[\d/_]", text))


def _strip_hidden(survey: Survey) -> None:
    """What a click would show stays. The converter drops whatever is still marked as hidden."""
    for node in survey.select(_HIDDEN):
        if "hidden" not in node.attrs and not _HIDING_STYLE.search(attribute(node, "style")):
            continue
        names = name_in_words(" ".join(attribute(node, name) for name in ("role", "class", "id", "hidden")))
        is_named = "aria-labelledby" in node.attrs or _UNFOLDS.search(names)
        if is_named or node.css_first("pre, table, dl, h1, h2, h3, h4") or node.id in survey.controlled_ids:
            _unset(node, "hidden", "style")
        else:
            remove([node])
    for node in survey.select(_ARIA_HIDDEN):
        _unset(node, "aria-hidden")


def _unset(node: LexborNode, *names: str) -> None:
    for name in names:
        if name in node.attrs:
            del node.attrs[name]
