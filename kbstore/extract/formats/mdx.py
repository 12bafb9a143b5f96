"""MDX: Markdown among components, whose tags and indentation do not hide what is inside them."""

import re

from kbstore.extract.formats.markdown import read_markdown
from kbstore.extract.formats.reader import Body, Parsed

_TAG_LINE = re.compile(r"^[ \t]*(?:</?[A-Za-z][^<>\n]*+>[ \t]*)++$", re.MULTILINE)
_INDENTED = re.compile(r"\n([ \t]++)(?=#{1,6} |```|~~~)")
_COMMENTED_ID = re.compile(r"\{/\* *(#[\w-]+) *\*/\} *$|\\\{(#[\w-]+)\\?\} *$", re.MULTILINE)


def _in_place_of(match: re.Match[str], text: str = "") -> str:
    return text + " " * (len(match[0].encode()) - len(text.encode()))


def read(body: Body) -> Parsed:
    text = body.text()
    plain = _TAG_LINE.sub(_in_place_of, text)
    plain = _INDENTED.sub(r"\1\n", plain)
    plain = _COMMENTED_ID.sub(lambda match: _in_place_of(match, f"{{{match[1] or match[2]}}}"), plain)
    return Parsed(read_markdown(text, parsed_as=plain))
