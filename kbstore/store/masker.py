"""Mask the secrets in a file's stored values, and the copies of them that a crawl derived."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from kbstore.core.content import Content
from kbstore.core.urls import LONGEST_URL, REDACTED, citable
from kbstore.extract.secrets.finder import find_secrets, secret_values
from kbstore.extract.secrets.masking import in_address, masked
from kbstore.extract.secrets.values import looks_random
from kbstore.extract.terms import words

_RUN = re.compile(r"[A-Za-z\d]+")
_URL = re.compile(r"https?://\S+")
# A copy may be cut short, or stemmed. This many characters at either end give it away.
_END = 12


class Masker:
    """Remembers what it has masked. Copies are looked up by word, so its time does not grow with their number."""

    def __init__(self) -> None:
        # Hashes of the distinct values.
        self.found: set[int] = set()
        # The words that masking took out of texts.
        self.lost_terms: set[str] = set()
        # The new address of each URL whose masked form another page has already.
        self.addresses: dict[str, str] = {}
        # Each random value under its longest run of letters and digits, and the first and last characters of each.
        self._by_longest_run: dict[str, set[str]] = defaultdict(set)
        self._ends: set[str] = set()

    def content(self, old: Content) -> tuple[Content, int]:
        """Return the masked content, and the number of secrets in it."""
        new, values = masked(old)
        if new != old:
            before, after = (f"{each.title}\n{each.text}" for each in (old, new))
            self.lost_terms |= set(words(before)) - set(words(after))
            self._remember(values)
        return new, len(values)

    def text(self, old: str) -> str:
        """Mask only what the text itself shows to be a secret, so that equal names and URLs stay equal."""
        if not (values := secret_values(old)):
            return old
        if not _URL.fullmatch(old):
            return self.content(Content("doc", old))[0].text
        self._remember(values)
        return self.addresses.get(old) or citable(in_address(old))

    def prose(self, old: str) -> str:
        """Mask the text's own secrets, and copies of those that were masked elsewhere."""
        new = self.text(old)
        if _URL.fullmatch(old) or not (copies := self._copies_in(new)):
            return new
        return re.sub("|".join(map(re.escape, sorted(copies, key=len, reverse=True))), REDACTED, new, flags=re.I)

    def may_change(self, values: list[Any]) -> bool:
        """One search of all the strings in these values is much quicker than one of each."""
        joined = "\n".join(_strings(values))
        return bool(find_secrets(joined) or self._copies_in(joined))

    def _remember(self, values: list[str]) -> None:
        self.found.update(map(hash, values))
        # A password that is a word must not be masked wherever that word stands.
        for value in values:
            # A copy may hold only a part, such as one line of a private key.
            whole = [value] if len(value) < LONGEST_URL else []
            pieces = list(filter(looks_random, whole + _RUN.findall(value)))
            for piece in pieces:
                self._by_longest_run[max(_RUN.findall(piece), key=len, default="").lower()].add(piece)
            self._ends.update(end.lower() for run in pieces for end in (run[:_END], run[-_END:]) if looks_random(end))

    def _copies_in(self, text: str) -> list[str]:
        runs = set(_RUN.findall(text.lower())) if self._by_longest_run else set()
        whole = [value for run in runs for value in self._by_longest_run.get(run, ())]
        return whole + [run for run in runs if run[:_END] in self._ends or run[-_END:] in self._ends]


def numbered(name: str, number: int) -> str:
    """A URL or name with its secret masked, told apart from others that differ only in theirs."""
    return masked(Content("doc", name))[0].text.replace(REDACTED, f"{REDACTED}-{number}", 1)


def decoded(stored: str) -> Any:
    """JSON's escapes would hide a secret from the rules. What is damaged counts as plain text."""
    try:
        return json.loads(stored)
    except ValueError:
        return stored


def in_json(stored: str, mask: Callable[[str], str]) -> str:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): walk(each) for key, each in value.items()}
        return list(map(walk, value)) if isinstance(value, list) else mask(value) if isinstance(value, str) else value

    new = walk(old := decoded(stored))
    return stored if new == old else json.dumps(new)


def _strings(value: Any) -> Iterator[str]:
    for each in (*value, *value.values()) if isinstance(value, dict) else value:
        if isinstance(each, str):
            yield each
        elif isinstance(each, list | dict):
            yield from _strings(each)
