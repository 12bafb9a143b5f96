"""Recognise a wall: one page that a site serves in place of many, such as a maintenance notice or a sign-in form.

No wording is looked for, so it works in any language. A wall shows in that pages which differed have become alike.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import unquote

from kbstore.content import Content, text_digest

_READ_LENGTH = 20_000
_SHORT_PAGE = 2000
# A page that keeps this share of its words is still itself.
_INTACT_SHARE = 0.8
_MOST_DIFFERENCE = 0.3
_MOST_GROUPS = 20
_WORD = re.compile(r"[^\W_]+")

Words = frozenset[str]


def _words(text: str) -> Words:
    """Without those that hold a digit, as times and request ids do."""
    return frozenset(word for word in set(_WORD.findall(text.lower())) if not any(map(str.isdigit, word)))


class Wording(NamedTuple):
    title: str
    words: Words
    length: int
    digest: int

    @classmethod
    def of(cls, content: Content) -> Self:
        return cls(content.title, _words(content.text[:_READ_LENGTH]), len(content.text), text_digest(content.text))


class Sighting:
    """What a URL gives now, and what it gave before, if anything."""

    def __init__(self, url: str, new: Wording, old: Wording | None) -> None:
        self.new, self.old = new, old
        self.keeps_title = old is not None and old.title == new.title
        # A wall may repeat the address that was asked for, or stand under the page's own title.
        self.echoes = _words(f"{url} {unquote(url)} {new.title if self.keeps_title else ''}")
        self.kept_share = _kept_share(old.words, new.words) if old else 0.0

    @property
    def is_intact(self) -> bool:
        return self.kept_share >= _INTACT_SHARE

    @property
    def has_shrunk(self) -> bool:
        return self.old is not None and 2 * self.new.length < self.old.length

    @property
    def may_be_wall(self) -> bool:
        """As far as one page can show it."""
        is_other_notice = not self.keeps_title and self.new.length < _SHORT_PAGE
        return self.kept_share < 0.5 and (self.has_shrunk or is_other_notice)


def _kept_share(old: Words, new: Words) -> float:
    return len(old & new) / len(old) if old else 0.0


def _are_alike(first: Words, second: Words, echoes: Words) -> bool:
    different = len((first ^ second) - echoes)
    shared = len(first & second)
    return not different or (shared > 0 and different <= max(2, _MOST_DIFFERENCE * (shared + different)))


def _have_become_one(first: Sighting, second: Sighting) -> bool:
    if first.new.digest == second.new.digest:
        return not (first.old and second.old and first.old.digest == second.old.digest)
    echoes = first.echoes | second.echoes
    if not _are_alike(first.new.words, second.new.words, echoes):
        return False
    if first.old and second.old:
        if _kept_share(first.old.words - second.old.words - echoes, first.new.words) >= 0.5:
            return False
        # Pages made from one template were alike before, too.
        if first.keeps_title and second.keeps_title:
            return not _are_alike(first.old.words, second.old.words, echoes)
    return not (_words(first.new.title) ^ _words(second.new.title)) - echoes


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
        if sighting.is_intact:
            return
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
