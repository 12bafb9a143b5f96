"""How stored text is to be shown, in the terminal and on the page alike."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Text
from pygments.util import ClassNotFound

from kbstore.core.content import Kind
from kbstore.core.values import GAP, HEADING_SEPARATOR
from kbstore.extract.formats.table import Format, file_format
from kbstore.extract.terms import matching_words
from kbstore.reports import Passage
from kbstore.search.ranking.query import Query

# Some lexers take the square of a line's length.
_LONGEST_HIGHLIGHTED_LINE = 2000
# Others take the square of the whole, as with comments that never close. Sound code needs a fraction of this.
_LEXING_SECONDS, _LEXING_SECONDS_A_CHAR = 0.2, 10e-6
# For a block that names no language, as Sphinx leaves its Python. Pygments' own guess is slow, and poor on short code.
_TELLTALES = {
    "pycon": re.compile(r"^>>> ", re.MULTILINE),
    "console": re.compile(r"\A\$ "),
    "python": re.compile(r"^ *(?:from [\w.]+ import |(?:async def|def|class|with|for) \w.*:$)", re.MULTILINE),
}
_FENCE = re.compile(r"^( *)(`{3,}|~{3,})(.*)$", re.MULTILINE)
_TABLE_HEADER = re.compile(r"\|.*\n\|[-:| ]+\n")


def format_by_name(location: str) -> Format:
    return file_format(urlsplit(location).path if "://" in location else location)


def is_markdown(location: str, kind: Kind | None) -> bool:
    """Whether a text is rendered as Markdown, and not shown line for line. With no `kind`, the name alone decides."""
    found = format_by_name(location)
    if "://" in location or kind == "doc":
        return found.name not in ("rst", "text")
    return kind is None and (found.is_converted or found.name in ("markdown", "mdx"))


def lexer_for(code: str, *, language: str = "", location: str = "") -> Lexer:
    if max(map(len, code.split("\n"))) > _LONGEST_HIGHLIGHTED_LINE:
        return _lexer("", "")
    if not language and not location:
        language = next((name for name, telltale in _TELLTALES.items() if telltale.search(code)), "")
    return _lexer("".join(language.split()[:1]), location.rpartition("/")[2].partition("#")[0])


class _Hurried(Lexer):
    """Leaves the rest plain once its lexer has taken too long."""

    def __init__(self, lexer: Lexer) -> None:
        super().__init__(stripnl=False)
        self._lexer = lexer

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        done, deadline = 0, time.thread_time() + _LEXING_SECONDS + _LEXING_SECONDS_A_CHAR * len(text)
        for _, kind, piece in self._lexer.get_tokens_unprocessed(text):
            yield done, kind, piece
            done += len(piece)
            if time.thread_time() > deadline:
                yield done, Text, text[done:]
                return


@lru_cache(maxsize=256)
def _lexer(language: str, file_name: str) -> Lexer:
    with suppress(ClassNotFound):
        if language:
            return _Hurried(get_lexer_by_name(language))
        if file_name:
            return _Hurried(get_lexer_for_filename(file_name))
    return TextLexer(stripnl=False)


def passage_markdown(passage: Passage) -> str:
    """Without the heading that its title repeats, and with the start of a block of code that it was cut out of."""
    first, _, rest = passage["text"].partition("\n")
    last_step = passage["heading"].rpartition(HEADING_SEPARATOR)[2]
    is_continued = rest.startswith(f"{GAP}\n")
    is_repeated = last_step and first.replace("`", "").lstrip("#").strip() == last_step and "(" not in first
    text = rest.removeprefix(f"{GAP}\n") if is_continued or (is_repeated and rest.strip()) else passage["text"]
    fence = _FENCE.search(text)
    # Only a closing fence has no language and no blank line above it.
    if is_continued and fence and not fence[3] and text[: fence.start()].removesuffix("\n").rpartition("\n")[2].strip():
        text = f"{fence[0]}\n{text}"
    return f"{GAP}\n\n{text}" if is_continued else text


def open_block(before: str) -> str:
    """The lines that open the code or table in which a text ends, without which its rest would be shown as prose."""
    opening = None
    for fence in _FENCE.finditer(before):
        if not opening and "`" not in fence[3]:
            opening = fence
        elif opening and fence[2].startswith(opening[2]) and not fence[3].strip():
            opening = None
    if opening:
        return f"{opening[0]}\n"
    header = _TABLE_HEADER.match(before.rpartition("\n\n")[2])
    return header[0] if header else ""


def matched_words(text: str, query: str) -> list[str]:
    """The words of a text that match the query, spelt as the text has them."""
    return sorted(matching_words(text, Query(query).telling_stems))


def matches_pattern(text: str, query: str) -> str:
    """A regular expression for `matched_words` that works in both Python and JavaScript."""
    # The words hold only letters, digits and underscores, so none needs escaping.
    return "|".join(rf"\b{word}\b" if word.isascii() else word for word in reversed(matched_words(text, query)))
