"""Recognise an interstitial: one page that a site serves in place of many, such as a maintenance notice or a login.

No particular words are looked for, so this works in any language. The sign is that different pages have become alike.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from urllib.parse import unquote

from kbstore.core.content import Content, text_digest
from kbstore.core.urls import path_of

_READ_LENGTH = 20_000
_SHORT_PAGE = 2000
# A page that keeps this share of its words is still itself.
_INTACT_SHARE = 0.95
# The share of their words in which two copies of an interstitial may differ. Short notices may differ more.
_MOST_DIFFERENCE, _MOST_DIFFERENCE_OF_NOTICES = 0.3, 0.75
_MOST_GROUPS = 20
_SHORTEST_ID = 10
_TOKEN = re.compile(r"[^\W_]+")
_LONG_ID = re.compile(r"(?=.*\d)[a-z\d]{8,}|[a-f]{8,}")
_FIRST_HEADING = re.compile(r"^#+ .*", re.MULTILINE)
_ID = re.compile(r".*\d.*|[a-f]{8,}")

Words = frozenset[str]


def _tokens(text: str) -> Words:
    return frozenset(_TOKEN.findall(text.lower()))


def _without_ids(tokens: Words) -> Words:
    """Times and request ids differ between two copies of one interstitial."""
    return frozenset(filterfalse(_ID.fullmatch, tokens))


class PageText:
    def __init__(self, content: Content) -> None:
        self.title, self.length, self.digest = content.title, len(content.text), text_digest(content.text)
        self.start = content.text[:_READ_LENGTH]
        self.tokens = _tokens(self.start)
        self.words = _without_ids(self.tokens)

    @cached_property
    def body(self) -> Words:
        """Its tokens, but for those that only stand in its title."""
        text = _FIRST_HEADING.sub("", self.start, count=1)
        return _tokens(text.replace(self.title, " ") if self.title else text)


class Revisit:
    """What a URL gives now, and what it gave before, if anything."""

    def __init__(self, url: str, new: PageText, old: PageText | None) -> None:
        self.new, self.old = new, old
        self.keeps_title = old is not None and old.title == new.title
        # An interstitial may repeat the address that was asked for, or stand under the page's own title.
        path = unquote(path_of(url))
        repeats_address = path in unquote(f"{new.title} {new.start}").replace("\\", "")
        self.address = _tokens(f"{url} {unquote(url)}" * repeats_address)
        self.echoes = self.address | _tokens(old.title if old and old.title in new.title else "")
        self.kept_share = _kept_share(old.tokens, new.tokens) if old else 0.0
        self.has_shrunk = old is not None and 2 * new.length < old.length

    @property
    def is_suspect(self) -> bool:
        """It has lost most of its words, and its length or title too. One page alone can show no more than that."""
        return self.kept_share < 0.5 and (self.has_shrunk or not self.keeps_title)

    @property
    def is_notice(self) -> bool:
        return self.is_suspect and (self.has_shrunk or self.new.length < _SHORT_PAGE)

    def keeps_what_set_it_apart(self, other: "Revisit") -> bool:
        own = self.old.tokens - other.old.tokens - self.echoes if self.old and other.old else frozenset()
        return _kept_share(own, self.new.tokens) >= 0.5

    def new_words_beside(self, other: "Revisit") -> Words:
        """Its new words that the other lacks. A teaser only repeats the page's old ones, the last perhaps cut short."""
        old = self.old.words if self.old else frozenset()
        added = self.new.words - other.new.words - old - self.echoes
        is_cut_word = len(added) == 1 and any(word.startswith(min(added)) for word in old)
        return frozenset() if is_cut_word else added


def _kept_share(old: Words, new: Words) -> float:
    return len(old & new) / len(old) if old else 0.0


def _have_become_one(first: Revisit, second: Revisit) -> bool:
    if first.new.digest == second.new.digest:
        return not (first.old and second.old and first.old.digest == second.old.digest)
    if max(first.kept_share, second.kept_share) >= _INTACT_SHARE or first.keeps_what_set_it_apart(second):
        return False
    echoes = first.echoes | second.echoes
    different, shared = len((first.new.words ^ second.new.words) - echoes), len(first.new.words & second.new.words)
    are_notices = first.is_notice and second.is_notice
    if first.old and second.old:
        keep_titles = first.keeps_title and second.keeps_title
        gain_shared_words = not (first.new.words & second.new.words) <= first.old.words & second.old.words
        # Pages made from one template were alike before, too, so their likeness shows nothing.
        were_alike = len(_without_ids(first.old.body ^ second.old.body) - echoes) <= 2
        if were_alike and (keep_titles or first.new.title != second.new.title):
            return _have_lost_their_values(first, second, gain_shared_words)
        if keep_titles:
            added = len(first.new_words_beside(second) | second.new_words_beside(first))
            return (gain_shared_words or are_notices) and added <= shared // 10
    if in_titles := _without_ids(_tokens(first.new.title) ^ _tokens(second.new.title)) - echoes:
        # Titles tell pages apart, unless all that differs is one long word each, which may be an id.
        return are_notices and different <= len(in_titles) <= 2 < shared and min(map(len, in_titles)) >= _SHORTEST_ID
    allowed = _MOST_DIFFERENCE_OF_NOTICES if are_notices else _MOST_DIFFERENCE
    return not different or (shared > 0 and different <= max(2, allowed * (shared + different)))


def _have_lost_their_values(first: Revisit, second: Revisit, gain_shared_words: bool) -> bool:
    """Two pages of one template differ only in their values. An edit keeps some, and an interstitial has none."""
    assert first.old and second.old
    old_values = _count_values(first.old.body ^ second.old.body)
    new_values = _count_values((first.new.body ^ second.new.body) - first.address - second.address)
    if any(_kept_share(each.old.body, each.new.body) >= 0.5 for each in (first, second) if each.old):
        return gain_shared_words and old_values > 0 and new_values == 0
    # A notice has numbers of its own, such as times and request ids. They cannot be told from a page's values.
    return new_values == 0 or all(each.has_shrunk for each in (first, second))


def _count_values(differing: Words) -> int:
    return sum(not _LONG_ID.fullmatch(token) for token in differing)


@dataclass
class Interstitial:
    example: Revisit
    # The ids of the rows where it replaces a page, and of new URLs that give it too.
    replaced: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)


class InterstitialFinder:
    """Give it the changed pages, and then the new ones. It keeps the words of only a few, to bound its memory."""

    def __init__(self) -> None:
        self._groups: list[Interstitial] = []

    @property
    def has_suspects(self) -> bool:
        return bool(self._groups)

    def add(self, key: int, revisit: Revisit) -> None:
        group = next((each for each in self._groups if _have_become_one(revisit, each.example)), None)
        if group:
            (group.replaced if revisit.old else group.added).append(key)
        elif revisit.old:
            if len(self._groups) == _MOST_GROUPS:
                self._groups.remove(min(self._groups, key=lambda each: len(each.replaced)))
            self._groups.append(Interstitial(revisit, [key]))

    def found(self) -> list[Interstitial]:
        # One changed page that also turns up at one new URL has only been copied.
        return [each for each in self._groups if len(each.replaced) > 1 or len(each.added) > 1]
