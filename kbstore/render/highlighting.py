"""Highlight code, and the words that match a query, for the terminal and the page alike."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Text
from pygments.util import ClassNotFound

from kbstore.extract.languages import ENGLISH, languages_of
from kbstore.extract.terms import matching_words, stem
from kbstore.search.ranking.query import Query

# The time that some lexers take grows with the square of a line's length.
_LONGEST_HIGHLIGHTED_LINE = 2000
# Others are as slow over a whole text, as when a comment never closes. Ordinary code needs a fraction of this time.
_LEXING_SECONDS, _LEXING_SECONDS_A_CHAR = 0.2, 10e-6
# These tell the language of a block that names none. Pygments' own guess is slow, and poor on short code.
_LANGUAGE_SIGNS = {
    "pycon": re.compile(r"^>>> ", re.MULTILINE),
    "console": re.compile(r"\A\$ "),
    "python": re.compile(r"^ *(?:from [\w.]+ import |(?:async def|def|class|with|for) \w.*:$)", re.MULTILINE),
}


def lexer_for(code: str, *, language: str = "", location: str = "") -> Lexer:
    if max(map(len, code.split("\n"))) > _LONGEST_HIGHLIGHTED_LINE:
        return _lexer("", "")
    if not language and not location:
        language = next((name for name, sign in _LANGUAGE_SIGNS.items() if sign.search(code)), "")
    return _lexer("".join(language.split()[:1]), location.rpartition("/")[2].partition("#")[0])


class _TimeLimitedLexer(Lexer):
    """Wraps a lexer, and leaves the rest of the text plain once that has taken too long."""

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
            return _TimeLimitedLexer(get_lexer_by_name(language))
        if file_name:
            return _TimeLimitedLexer(get_lexer_for_filename(file_name))
    return TextLexer(stripnl=False)


def matched_words(text: str, query: str) -> list[str]:
    """The words of a text that match the query, spelt as the text has them."""
    found = set()
    for language in languages_of(f"{text} {query}") or [ENGLISH]:
        terms = Query(query, language).telling_terms
        found |= matching_words(text, {stem(each) for term in terms for each in term.spellings}, language)
    return sorted(found)


def matches_pattern(text: str, query: str) -> str:
    """A regular expression for `matched_words` that works in both Python and JavaScript."""
    # The words hold only letters, marks, digits and underscores, so none needs escaping.
    return "|".join(rf"\b{word}\b" if word.isascii() else word for word in reversed(matched_words(text, query)))
