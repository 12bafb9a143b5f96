"""Keep the anchors that no heading has, such as those of tables, examples, steps and footnotes."""

import re
from html import unescape

from kbstore.core.content import ALIAS_LEVEL, Mark
from kbstore.extract.formats.html.markers import HELD, PLACE
from kbstore.extract.formats.html.sections import Head
from kbstore.extract.formats.html.verbatim import Verbatim

ANCHOR = "a"
# The pattern starts with fixed characters, which `re` finds fastest. In text, no `>` follows without a `<`.
_NAME = re.compile(r'="(?:(?<= id=")|(?<= name="))([^"<>]{1,200}+)"[^<>]{0,500}+>')
# Between two letters, a marker cannot change how the text around it is converted.
_UP_TO_WORD = re.compile(
    rf"(?:<[^>]*+>|&\w++;|{PLACE}\w++{PLACE}|(?![^\W\d_]{{2}}|{HELD}\().)*+(?:{HELD}\((\d+)\)|.)?", re.DOTALL
)
_NAMED_SPAN = re.compile("<span [^>]*+>")


def mark_anchors(html: str, sections: list[Head], held: Verbatim) -> tuple[str, list[list[str]]]:
    """Put a marker in the first word or block of code after each anchor. Also give the anchors of each marker."""
    known = {name for head in sections for name in (head.anchor, *head.aliases)}
    groups: list[list[str]] = []
    pieces = []
    done = reached = 0
    for found in _NAME.finditer(html):
        name = unescape(found[1])
        if name in known:
            continue
        known.add(name)
        if found.end() > reached:
            word = _UP_TO_WORD.match(html, found.end())
            assert word
            marker, reached = f"{PLACE}{ANCHOR}{len(groups)}{PLACE}", word.end()
            if reached == len(html):
                break
            groups.append([])
            if word[1]:
                held.mark(int(word[1]), marker)
            else:
                pieces += [html[done:reached], marker]
                done = reached
        groups[-1].append(name)
    return _NAMED_SPAN.sub("", "".join(pieces) + html[done:]), groups


def anchor_marks(text: str, places: list[tuple[int, list[str]]]) -> list[Mark]:
    """An anchor stands at the start of its marker's line, or of the fence just above that."""
    marks = []
    start = searched = 0
    for offset, names in places:
        if line_start := text.rfind("\n", searched, offset) + 1:
            start = text.rfind("\n", 0, line_start - 1) + 1
            start = start if "```" in text[start:line_start] else line_start
        searched = offset
        marks += [Mark(start, ALIAS_LEVEL, "", name) for name in names]
    return marks
