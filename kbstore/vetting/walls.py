"""Recognise a wall: one page that a site serves in place of many, such as a maintenance notice or a sign-in form.

No wording is looked for, so it works in any language. A wall shows in that pages which differed have become alike.
"""

import re
from dataclasses import dataclass, field
from itertools import filterfalse
from urllib.parse import unquote

from kbstore.content import Content, text_digest
from kbstore.urls import path_of

_READ_LENGTH = 20_000
_SHORT_PAGE = 2000
# A page that keeps this share of its words is still itself.
_INTACT_SHARE = 0.95
# The share of their words in which two walls may differ; more where both have lost their text and their title.
_MOST_DIFFERENCE, _MOST_DIFFERENCE_OF_NOTICES = 0.3, 0.75
_MOST_GROUPS = 20
_SHORTEST_ID = 10
_TOKEN = re.compile(r"[^\W_]+")
_ID = re.compile(r".*\d.*|[a-f]{8,}")

Words = frozenset[str]


def _tokens(text: str) -> Words:
    return frozenset(_TOKEN.findall(text.lower()))


def _without_ids(tokens: Words) -> Words:
    """Times and request ids differ between two copies of one wall."""
    return frozenset(filterfalse(_ID.fullmatch, tokens))


class Wording:
    def __init__(self, content: Content) -> None:
        self.title, self.length, self.digest = content.title, len(content.text), text_digest(content.text)
        self.start = content.text[:_READ_LENGTH]
        self.tokens = _tokens(self.start)
        self.words = _without_ids(self.tokens)


class Sighting:
    """What a URL gives now, and what it gave before, if anything."""

    def __init__(self, url: str, new: Wording, old: Wording | None) -> None:
        self.new, self.old = new, old
        self.keeps_title = old is not None and old.title == new.title
        # A wall may repeat the address that was asked for, or stand under the page's own title.
        path = unquote(path_of(url))
        repeats_address = path in unquote(f"{new.title} {new.start}").replace("\\", "")
        self.echoes = _tokens(f"{f'{url} {unquote(url)}' * repeats_address} {new.title * self.keeps_title}")
        self.kept_share = _kept_share(old.tokens, new.tokens) if old else 0.0
        self.has_shrunk = old is not None and 2 * new.length < old.length

    @property
    def may_be_wall(self) -> bool:
        """As far as one page can show it."""
        return self.kept_share < 0.5 and (self.has_shrunk or not self.keeps_title)

    @property
    def is_notice(self) -> bool:
        return self.may_be_wall and (self.has_shrunk or self.new.length < _SHORT_PAGE)

    def keeps_what_set_it_apart(self, other: "Sighting") -> bool:
        own = self.old.tokens - other.old.tokens - self.echoes if self.old and other.old else frozenset()
        return _kept_share(own, self.new.tokens) >= 0.5

    def news_beside(self, other: "Sighting") -> Words:
        """Its new words that the other lacks. A teaser only repeats the page's old ones, the last perhaps cut short."""
        old = self.old.words if self.old else frozenset()
        news = self.new.words - other.new.words - old - self.echoes
        is_cut_word = len(news) == 1 and any(word.startswith(min(news)) for word in old)
        return frozenset() if is_cut_word else news


def _kept_share(old: Words, new: Words) -> float:
    return len(old & new) / len(old) if old else 0.0


def _have_become_one(first: Sighting, second: Sighting) -> bool:
    if first.new.digest == second.new.digest:
        return not (first.old and second.old and first.old.digest == second.old.digest)
    if max(first.kept_share, second.kept_share) >= _INTACT_SHARE or first.keeps_what_set_it_apart(second):
        return False
    echoes = first.echoes | second.echoes
    different, shared = len((first.new.words ^ second.new.words) - echoes), len(first.new.words & second.new.words)
    are_notices = first.is_notice and second.is_notice
    if first.old and second.old and first.keeps_title and second.keeps_title:
        # Pages made from one template were alike before, too.
        were_alike = len((first.old.words ^ second.old.words) - echoes) <= 2
        gain_shared_words = not (first.new.words & second.new.words) <= first.old.words & second.old.words
        news = len(first.news_beside(second) | second.news_beside(first))
        return not were_alike and (gain_shared_words or are_notices) and news <= shared // 10
    if in_titles := _without_ids(_tokens(first.new.title) ^ _tokens(second.new.title)) - echoes:
        # Titles tell pages apart, unless all that differs is one long word each, which may be an id.
        return are_notices and different <= len(in_titles) <= 2 < shared and min(map(len, in_titles)) >= _SHORTEST_ID
    allowed = _MOST_DIFFERENCE_OF_NOTICES if are_notices else _MOST_DIFFERENCE
    return not different or (shared > 0 and different <= max(2, allowed * (shared + different)))


@dataclass
class Wall:
    example: Sighting
    # The keys of the pages that it replaces, and of new URLs that give it too.
    replaced: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)


class WallFinder:
    """Give it the changed pages, and then the new ones. It keeps the words of only a few."""

    def __init__(self) -> None:
        self._groups: list[Wall] = []

    @property
    def has_suspects(self) -> bool:
        return bool(self._groups)

    def add(self, key: int, sighting: Sighting) -> None:
        group = next((each for each in self._groups if _have_become_one(sighting, each.example)), None)
        if group:
            (group.replaced if sighting.old else group.added).append(key)
        elif sighting.old:
            if len(self._groups) == _MOST_GROUPS:
                self._groups.remove(min(self._groups, key=lambda each: len(each.replaced)))
            self._groups.append(Wall(sighting, [key]))

    def walls(self) -> list[Wall]:
        # One changed page that also turns up at one new URL has only been copied.
        return [each for each in self._groups if len(each.replaced) > 1 or len(each.added) > 1]
