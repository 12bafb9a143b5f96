"""Split a passage into the units that an excerpt is made of, and say which of them cannot be read without others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Literal

from kbstore.extract.formats.front_matter import front_matter

# A frame is a code fence, a table's header, a note's title or a lone bracket. It is never shown for itself.
Role = Literal["sentence", "label", "heading", "row", "statement", "comment", "frame"]

# A longer sentence, row or line is cut between words, and a longer statement or comment between lines.
_LONGEST_UNIT, _LONGEST_ROW, _LONGEST_STATEMENT = 360, 480, 220
# A paragraph this short with no full stop names what follows it, as a definition list's term does.
_LONGEST_LABEL = 120
# A block of code or a list that is this short is shown whole after the sentence that introduces it.
_SHORT_BLOCK = 240
# Of sentences that each refer back to the one before, at most this many are shown for the sake of the last.
_LONGEST_CHAIN = 5
_CODE_INDENT = 4

_LINE = re.compile(r"^([ \t]*)(\S.*)", re.MULTILINE)
_FENCE = re.compile(r"(?:(?:[-*+]|\d+[.)]) +|> ?)*(`{3,}|~{3,})([^`]*)$")
# In reStructuredText, what is indented under such a line is code.
_BEFORE_LITERAL = re.compile(r"\.\. (?:code|code-block|sourcecode|doctest|testcode)::.*|(?!\.\. ).*::\s*")
_ITEM = re.compile(r"(?:[-*+]|\d{1,3}[.)]) ")
_HEADING = re.compile(r"#{1,6} ")
_UNDERLINE = re.compile(r"([-=~^*#])\1{2,}\s*$")
_ADMONITION = re.compile(r"\*\*\w+(?: \w+)?\*\*|:::.*|> \[!\w+\]|<!--.*-->")
_TABLE_RULE = re.compile(r"\|[-:| ]+\|\s*$")
# The last group that matches is the space before the next sentence. A table's cell has `<br>` between paragraphs.
_SENTENCE_END = re.compile(
    r"""[.!?。！？؟।<](?:(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!etc\.)(?<!vs\.)["')*]*(\s+)(?![a-zß-ÿά-ώа-џ])"""
    r"|(?<=[。！？؟।])(\s*)|(?<=<)br>())"
)
_REFERS_BACK = re.compile(
    r"\W*(?:This|That|These|Those|It|Its|They|Such|Both|Otherwise|However|But|Instead|Then|So|Thus|Therefore"
    r"|(?:In|If|For|To do|Doing|With|Without) (?:this|that|these|so|not|it)|The (?:default|former|latter))\b"
)
_EXCEPTION = re.compile(
    r"\W*(?:However|[Bb]ut|[Uu]nless|[Ee]xcept|Otherwise|The (?:only )?exception|Note,? (?:however|though)"
    r"|(?:This|It) (?:does not|doesn't|is not|is ignored|has no effect|only|applies only))\b"
)
_FULL_STOP = re.compile(r"""(?:[.!?]["')*]*|[。！？؟।]|<br>)$""")
# What follows such a lead-in means the opposite without it, as an example of what not to do does.
_WARNS = re.compile(
    r"(?i)\b(?:not|never|cannot|avoid|wrong|bad|incorrect|invalid|unsafe|deprecated|instead of)\b|n['’]t\b"
)
_WORD_EDGE = re.compile(r".*\W", re.DOTALL)
_COMMENT = re.compile(r"#(?!\w|\[)|//|/\*|\*(?:[ /]|$)|--(?: |$)|;;")
_DOCSTRING = re.compile("\"\"\"|'''")
# Such a line goes on with the statement before it: a further branch, or the rest of a long signature.
_CONTINUATION = re.compile(r"(?:else|elif|except|catch|finally)\b|[)\]}>]")
# In a program's printed table, such a line stands between the header and the rows.
_PRINTED_RULE = re.compile(r"-{4}[-+ ]*")
_HAS_WORDS = re.compile(r"\w")
_CONDITION = re.compile(r"\}? ?(?:if|else|elif|unless|except|catch|case|default|while|when)\b")


@dataclass(slots=True)
class Unit:
    start: int
    end: int
    role: Role
    # Equal for the units of one paragraph, table or block of code, or of a statement and the comment above it.
    block: int
    # The positions of the units that are shown whenever this one is, such as a row's header.
    needs: list[int] = field(default_factory=list)
    # Those that are shown too if this one is chosen for itself, such as a rule's exception.
    leads_to: list[int] = field(default_factory=list)
    # For the opening fence of a block that the text ends in, the line that would close it.
    missing_fence: str = ""


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a range that is too long for one unit at line ends, or else between words."""
    while end - start > _LONGEST_UNIT:
        low, high = start + _LONGEST_UNIT // 3, start + _LONGEST_UNIT
        cut = next((at for sign in ("\n", "; ", ", ", " ") if (at := text.rfind(sign, low, high)) > 0), 0)
        if not cut:
            # Minified code and Chinese have signs between words, but no spaces.
            cut = edge.end() - 1 if (edge := _WORD_EDGE.match(text, low, high)) else high
        cut += text[cut] in ";,"
        yield start, cut
        start = cut + (text[cut] in " \n")
    yield start, end


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    # The number of a list item is no sentence.
    for found in _SENTENCE_END.finditer(text, start + 6, end):
        gap_start, gap_end = found.span(found.lastindex or 0)
        if start < gap_start and gap_end < end:
            yield from _pieces(text, start, gap_start)
            start = gap_end
    yield from _pieces(text, start, end)


class _Splitter:
    def __init__(self, text: str) -> None:
        self.text = text
        self.units: list[Unit] = []
        self.block = 0

    def add(self, start: int, end: int, role: Role, needs: list[int]) -> int:
        self.units.append(Unit(start, end, role, self.block, [*needs]))
        return len(self.units) - 1

    def add_code(self, lines: list[re.Match[str]], needs: list[int], *, is_one_block: bool = False) -> None:
        """A statement needs those that enclose it by indentation. A comment leads to the statement below it."""
        enclosing: list[tuple[int, int]] = []
        comments: list[int] = []
        for start, end, indent, role in _statements(lines):
            sibling = None
            while enclosing and enclosing[-1][0] >= indent:
                sibling = enclosing.pop()[1]
            self.block += not (is_one_block or comments)
            context = [enclosing[-1][1]] if enclosing else needs
            if sibling is not None and _CONTINUATION.match(self.text, start + indent):
                context = [sibling]
            if self.units and _PRINTED_RULE.fullmatch(self.text, start, end):
                context = [len(self.units) - 1]
            shown_as = role if _HAS_WORDS.search(self.text, start, end) else "frame"
            first, *rest = (self.add(*piece, shown_as, context) for piece in _pieces(self.text, start, end))
            for each in rest:
                self.units[each].needs = [first]
            if role == "comment":
                comments += [first, *rest]
                continue
            # A docstring is about the definition above it.
            if comments and _COMMENT.match(self.text[self.units[comments[0]].start : start].lstrip()):
                for each in comments:
                    self.units[each].leads_to = [first]
            if enclosing and _CONDITION.match(self.text, self.units[enclosing[-1][1]].start + enclosing[-1][0]):
                # A condition says little without the start of what it guards.
                leads_to = self.units[enclosing[-1][1]].leads_to
                if len(leads_to) < 2:
                    leads_to.append(first)
            enclosing.append((indent, first))
            comments = []


def _statements(lines: list[re.Match[str]]) -> Iterator[tuple[int, int, int, Role]]:
    """Join the lines of a short statement, and those of a comment's sentence. Gives ranges, indents and roles."""
    at, in_docstring = 0, False
    while at < len(lines):
        first = last = lines[at]
        is_comment = bool(in_docstring or _DOCSTRING.match(first[2]) or _COMMENT.match(first[2]))
        in_docstring ^= len(_DOCSTRING.findall(first[2])) % 2 == 1
        at += 1
        if is_comment:
            while (
                at < len(lines)
                and _goes_on(last, lines[at], in_docstring)
                and last.end() - first.start() < _LONGEST_STATEMENT
            ):
                last = lines[at]
                in_docstring ^= len(_DOCSTRING.findall(last[2])) % 2 == 1
                at += 1
        elif not in_docstring and (depth := _open_brackets(first[2])) > 0:
            for ahead in range(at, len(lines)):
                if lines[ahead].end() - first.start() > _LONGEST_STATEMENT:
                    break
                if (depth := depth + _open_brackets(lines[ahead][2])) <= 0:
                    last, at = lines[ahead], ahead + 1
                    break
        # The lines of a `/* */` comment are indented one further than its start.
        indent = len(first[1]) - (is_comment and first[2].startswith("*"))
        yield first.start(), last.end(), max(0, indent), "comment" if is_comment else "statement"


def _goes_on(line: re.Match[str], following: re.Match[str], in_docstring: bool) -> bool:
    """Whether a comment's sentence goes on in the next line."""
    if following.start() > line.end() + 1 or not (in_docstring or _COMMENT.match(following[2])):
        return False
    words = following[2].lstrip("#/*;\"' ")
    return not words or not (line[2].rstrip().endswith((".", "*/", "*")) or words.startswith(("@", "- ", ":")))


def _open_brackets(line: str) -> int:
    """A brace that ends a line opens a block, whose statements are units of their own."""
    opened = line.count("(") + line.count("[") - line.count(")") - line.count("]")
    return 0 if line.endswith("{") and opened >= 0 else opened


def code_units(text: str) -> list[Unit]:
    splitter = _Splitter(text)
    splitter.add_code(list(_LINE.finditer(text)), [])
    return splitter.units


class _ProseSplitter(_Splitter):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._heading: list[int] = []
        self._label: list[int] = []
        # A title such as "Warning", which holds only for the paragraph under it.
        self._admonition: list[int] = []
        # The first sentence of each open list item, with its indent.
        self._items: list[tuple[int, int]] = []
        # The sentence that introduces the current list.
        self._lead_in: list[int] = []
        # The item that holds the current inner list, and any warning that introduces that list.
        self._list_in_item: tuple[int, list[int]] = (-1, [])

    def run(self, lines: list[re.Match[str]]) -> list[Unit]:
        at = 0
        while at < len(lines):
            self.block += 1
            line = lines[at]
            if fence := _FENCE.match(line[2]):
                end = next((n for n in range(at + 1, len(lines)) if _closes(fence[1], lines[n][2])), len(lines))
                self._add_fenced(line, lines[at + 1 : end], lines[end : end + 1])
                at = end + 1
                continue
            if literal := _literal_block(lines, at):
                self._add_unfenced(literal)
                at += len(literal)
                continue
            end = at + 1
            while end < len(lines) and _continues(lines[end - 1], lines[end], line):
                end += 1
            if line[2].startswith("|"):
                self._add_table(lines[at:end])
            elif _HEADING.match(line[2]) or (end == at + 2 and _UNDERLINE.match(lines[at + 1][2])):
                self._items, self._label, self._lead_in = [], [], []
                self._heading = [self.add(line.start(), line.end(), "heading", [])]
            elif self._looks_like_code(lines[at:end]):
                self._add_unfenced(lines[at:end])
            else:
                self._add_paragraph(line, lines[end - 1].end())
            at = end
        return self.units

    def _context(self, indent: int) -> list[int]:
        """The list item, the label or the heading under which a block stands."""
        self._items = [each for each in self._items if each[0] < indent]
        return [self._items[-1][1]] if self._items else self._label or self._heading

    def _introduction(self) -> list[int]:
        """The last unit, if it ends in a colon and so introduces the next block."""
        if not self.units or (last := self.units[-1]).role not in ("sentence", "label"):
            return []
        return [len(self.units) - 1] if self.text[last.start : last.end].rstrip("* ").endswith(":") else []

    def _warning(self) -> list[int]:
        """The introduction, if the next block would mislead without it."""
        return [at for at in self._introduction() if _WARNS.search(self.text, self.units[at].start, self.units[at].end)]

    def _introduce(self, lead_in: list[int], first: int) -> None:
        """Have a lead-in bring the start of its block."""
        for each in lead_in:
            leads_to = self.units[each].leads_to
            origin = self.units[leads_to[0] if leads_to else first].start
            later = [at for at in range(first, len(self.units)) if self.units[at].role != "frame"]
            leads_to += [at for at in later if self.units[at].end - origin <= _SHORT_BLOCK]
            if not leads_to:
                leads_to += later[:1]

    def _add_fenced(self, opening: re.Match[str], lines: list[re.Match[str]], closing: list[re.Match[str]]) -> None:
        lead_in, context = self._introduction(), self._context(len(opening[1]))
        frame = self.add(*opening.span(), "frame", context + self._warning())
        if not closing and (fence := _FENCE.match(opening[2])):
            self.units[frame].missing_fence = " " * (len(opening[1]) + fence.start(1)) + fence[1]
        self.add_code(lines, [frame], is_one_block=True)
        inside = range(frame + 1, len(self.units))
        if lines and lines[-1].end() - lines[0].start() <= _SHORT_BLOCK // 2:
            self.units[frame].needs += inside
        self._introduce(lead_in, frame)
        self.units[frame].needs += [self.add(*line.span(), "frame", []) for line in closing]

    def _looks_like_code(self, lines: list[re.Match[str]]) -> bool:
        """Whether a paragraph is no sentence or item, and is indented as a block or within itself."""
        indents = {len(line[1]) for line in lines}
        is_prose = _ITEM.match(lines[0][2]) or _FULL_STOP.search(lines[-1][2]) or lines[-1][2].endswith(":")
        is_in_item = any(indent < min(indents) for indent, _ in self._items)
        return not (is_prose or is_in_item) and (len(indents) > 1 or min(indents) >= _CODE_INDENT)

    def _add_unfenced(self, lines: list[re.Match[str]]) -> None:
        lead_in, first = self._introduction(), len(self.units)
        self.add_code(lines, self._context(len(lines[0][1])) + self._warning(), is_one_block=True)
        self._introduce(lead_in, first)

    def _add_table(self, lines: list[re.Match[str]]) -> None:
        needs = self._context(len(lines[0][1])) + self._warning()
        if len(lines) > 1 and _TABLE_RULE.match(lines[1][2]):
            needs, lines = [self.add(lines[0].start(), lines[1].end(), "frame", needs)], lines[2:]
        for line in lines:
            first, *rest = _sentences(self.text, *line.span()) if len(line[0]) > _LONGEST_ROW else [line.span()]
            row = self.add(*first, "row", needs)
            for piece in rest:
                self.add(*piece, "row", [row])

    def _add_paragraph(self, line: re.Match[str], end: int) -> None:
        text, indent, is_item = self.text, len(line[1]), bool(_ITEM.match(line[2]))
        if is_item and not self._items:
            self._lead_in = self._introduction()
        needs = self._context(indent)
        if is_item and not self._items:
            needs = self._lead_in or needs
        elif is_item and self._items[-1][1] != self._list_in_item[0]:
            self._list_in_item = self._items[-1][1], self._warning()
        if is_item and self._items:
            needs = needs + self._list_in_item[1]
        sentences = list(_sentences(text, line.start() if is_item else line.start(2), end))
        is_label = len(sentences) == 1 and _is_label(text[line.start(2) : end])
        if is_label and _ADMONITION.fullmatch(line[2]):
            self._admonition = [self.add(*sentences[0], "frame", [])]
            return
        needs, self._admonition = needs + self._admonition, []
        if is_label and not (is_item or self._items):
            # Several labels in a row share one description.
            before = self._label if self.units and self.units[-1].role == "label" else self._heading
            self._label = [self.add(*sentences[0], "label", before)]
            return
        first = len(self.units)
        self._add_sentences(sentences, needs, is_item=is_item)
        if first and self.units[first - 1].role in ("label", "heading"):
            self.units[first - 1].leads_to.append(first)
        if is_item:
            self._introduce([] if self._items else self._lead_in, first)
            self._items.append((indent, first))

    def _add_sentences(self, sentences: list[tuple[int, int]], needs: list[int], *, is_item: bool) -> None:
        text, first, chain = self.text, len(self.units), 0
        for at, (start, stop) in enumerate(sentences, first):
            self.add(start, stop, "sentence", [first] if is_item and at > first else needs)
            depends = at > first and (
                _REFERS_BACK.match(text, start)
                or text[start].islower()
                or not _FULL_STOP.search(text, self.units[at - 1].start, self.units[at - 1].end)
            )
            chain = (chain + 1) % _LONGEST_CHAIN if depends else 0
            if chain:
                self.units[at].needs.append(at - 1)
            if at and self.units[at - 1].role == "sentence" and _EXCEPTION.match(text, start):
                self.units[at - 1].leads_to.append(at)


def _literal_block(lines: list[re.Match[str]], at: int) -> list[re.Match[str]]:
    if not (at and _BEFORE_LITERAL.fullmatch(lines[at - 1][2])):
        return []
    return list(takewhile(lambda line: len(line[1]) > len(lines[at - 1][1]), islice(lines, at, None)))


def _is_label(paragraph: str) -> bool:
    """An option or a signature is a label even if it is long, or ends in the dots that mean "and more"."""
    if paragraph.startswith(("`", "-", "<")) and not _ITEM.match(paragraph):
        return paragraph.removesuffix("...")[-1] not in ".:!?。"
    return len(paragraph) <= _LONGEST_LABEL and paragraph[-1] not in ".:!?。"


def _closes(fence: str, line: str) -> bool:
    return line.lstrip("> ").startswith(fence) and not line.strip("`~> \t")


def _continues(before: re.Match[str], line: re.Match[str], first: re.Match[str]) -> bool:
    """Whether a line belongs to the paragraph or table that `first` opens."""
    if line.start() > before.end() + 1 or _HEADING.match(first[2]) or _UNDERLINE.match(before[2]):
        return False
    if first[2].startswith("|") or line[2].startswith("|"):
        return first[2][0] == line[2][0]
    return not (_ITEM.match(line[2]) or _HEADING.match(line[2]) or _FENCE.match(line[2]))


def prose_units(text: str, *, is_document_start: bool) -> list[Unit]:
    matter = front_matter(text) if is_document_start else None
    return _ProseSplitter(text).run(list(_LINE.finditer(text, matter.end() if matter else 0)))
