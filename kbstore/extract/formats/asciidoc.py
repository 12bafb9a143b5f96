"""The outline of AsciiDoc, with the anchors that Asciidoctor gives its sections."""

import re
from collections import Counter

from kbstore.core.content import Content, Mark
from kbstore.core.text import one_line
from kbstore.extract.formats.reader import Body, Parsed

_LONGEST_TITLE = 300
_LINE = re.compile(r"^.*$", re.MULTILINE)
_HEADING = re.compile(r"(={1,6}|#{1,6})[ \t]+(\S.*)")
# Older manuals underline their headings. Each sign stands for a level.
_UNDERLINES = "=-~^+"
_DELIMITER = re.compile(r"([-./+=*_])\1{3,}|[|,:!]={3,}|```")
_ATTRIBUTE = re.compile(r":([\w-]+):(?:[ \t]+(.*))?")
_ID = re.compile(r"""\[(?:\[|\w*#|(?:[^\]]*, ?)?id=["']?)([^\W\d][\w:{}-]*(?:\.[\w:.-]+(?=\]\]|["']))?)""")
_INLINE_ID = re.compile(r"\[\[([^\W\d][\w:.-]*)(?:,[^\]]*)?\]\]")


def read(body: Body) -> Parsed:
    text = body.text()
    marks = _outline(text)
    return Parsed(Content("doc", text, marks[0].title if marks else "", marks))


def _outline(text: str) -> list[Mark]:
    marks: list[Mark] = []
    attributes = {"idprefix": "_", "idseparator": "_"}
    used: Counter[str] = Counter()
    # The line that will close the open block, and the start and id of the `[...]` lines above this one.
    closing, start, anchor = "", None, ""
    is_in_paragraph = False
    lines = _LINE.finditer(text)
    for found in lines:
        line = found[0].rstrip()[: 2 * _LONGEST_TITLE]
        if closing:
            closing = "" if line == closing else closing
            continue
        heading = _heading(line, "" if is_in_paragraph else _line_after(text, found.end()))
        if _DELIMITER.fullmatch(line) or line.startswith("```"):
            closing = "```" if line.startswith("`") else line
        elif line.startswith("[") and line.endswith("]"):
            start, is_in_paragraph = found.start() if start is None else start, False
            anchor = named[1] if (named := _ID.match(line)) else anchor
            continue
        elif defined := _ATTRIBUTE.fullmatch(line):
            attributes[defined[1]] = defined[2] or ""
            continue
        elif line.startswith("//") or not line:
            is_in_paragraph &= bool(line)
            continue
        elif heading:
            if not _HEADING.match(line):
                next(lines)
            level, written = heading
            anchor = inline[1] if (inline := _INLINE_ID.search(written)) else anchor
            title = one_line(_filled(_INLINE_ID.sub("", written), attributes).replace("`", ""), _LONGEST_TITLE)
            anchor = _filled(anchor, attributes) or _made_id(title, attributes, used)
            marks.append(Mark(found.start() if start is None else start, level, title, anchor))
        start, anchor, is_in_paragraph = None, "", not (heading or closing)
    return marks


def _line_after(text: str, end: int) -> str:
    return text[end + 1 : end + _LONGEST_TITLE].partition("\n")[0].rstrip()


def _heading(line: str, below: str) -> tuple[int, str] | None:
    """A heading's level and title."""
    if marked := _HEADING.match(line):
        return len(marked[1]), marked[2].removesuffix(f" {marked[1]}")
    is_underlined = len(below) > 1 and below[0] in _UNDERLINES and not below.strip(below[0])
    # A line of another length opens a block, as does one under a block's title or a sentence that introduces it.
    if is_underlined and abs(len(below) - len(line)) < 2 and re.match(r"""[\w"'`].*(?<!:)$""", line):
        return _UNDERLINES.index(below[0]) + 1, line
    return None


def _filled(text: str, attributes: dict[str, str]) -> str:
    return re.sub(r"\{([\w-]+)\}", lambda name: attributes.get(name[1], name[0]), text)[:_LONGEST_TITLE]


def _made_id(title: str, attributes: dict[str, str], used: Counter[str]) -> str:
    separator = attributes["idseparator"][:1]
    words = re.split(rf"[ .\-{re.escape(separator)}]+", re.sub(r"[^\w .-]", "", title.lower()))
    made = attributes["idprefix"] + separator.join(filter(None, words))
    used[made] += 1
    return f"{made}{separator}{used[made]}" if used[made] > 1 else made
