"""The parts of an address that may name a language or a version, such as `/de/`, `.de.html` or `/v2.1/`."""

import re
from functools import lru_cache
from typing import NamedTuple

_LANGUAGE = r"[a-z]{2}(?:[-_](?:[a-z]{2}|han[st]|latn|cyrl|419)){0,2}"
_RELEASED = ("stable", "latest", "current")
_UNRELEASED = ("next", "dev", "devel", "nightly", "canary", "beta", "unstable", "main", "master")
_VERSION = (
    rf"(?:v|version-)?\d+(?:\.(?:\d+|x))*(?:-?(?:a|b|rc|alpha|beta|dev)\.?\d*)?|{'|'.join(_RELEASED + _UNRELEASED)}"
)
_WORD = rf"(?P<language>{_LANGUAGE})|{_VERSION}"
_FOLDER = re.compile(rf"(?<=/)(?:{_WORD})(?=/|$)", re.IGNORECASE)
_SUFFIX = re.compile(rf"\.({_LANGUAGE})\.\w+$|\.html?\.({_LANGUAGE})$", re.IGNORECASE)
_PARAMETER = re.compile(rf"[?&](?:lang|language|locale|hl|version)=(?:{_WORD})(?=&|$)", re.IGNORECASE)
# Sites often name a language by its country.
_COUNTRIES = {"cn": "zh", "tw": "zh", "hk": "zh", "jp": "ja", "kr": "ko", "br": "pt", "ua": "uk", "cz": "cs"}


class UrlMark(NamedTuple):
    # Equal for all addresses that are marked alike: a folder's URL, `.de` or `lang=de`.
    key: str
    word: str
    is_language: bool

    @property
    def parent(self) -> str:
        """The folder that holds it, if it is a folder."""
        return self.key[: -len(self.word) - 1] if self.key.endswith("/") else ""

    def names_language(self, declared: str) -> bool:
        named = self.word.partition("-")[0]
        return self.is_language and declared.partition("-")[0] in (named, _COUNTRIES.get(named))

    def names_version(self, declared: str) -> bool:
        """A folder `next` may declare any version, and a folder `v2` declares `2.4`."""
        if self.is_language or not declared:
            return False
        numbers = _numbers(self.word)
        return self.word == declared.lower() or _numbers(declared)[: len(numbers)] == numbers

    def is_version_beside(self, own: "UrlMark") -> bool:
        """`main` is as often a site's main part, beside `dev` or `2024`."""
        return not self.is_language and not (own.word == "main" and (self.is_unreleased or self.word.isdecimal()))

    @property
    def is_unreleased(self) -> bool:
        return self.word in _UNRELEASED

    @property
    def rank(self) -> tuple[int, ...]:
        """Highest for the version that a reader most likely wants."""
        return (2,) if self.word in _RELEASED else (0,) if self.is_unreleased else (1, *_numbers(self.word))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


@lru_cache(maxsize=4096)
def marks_of(url: str, folder: str) -> tuple[UrlMark, ...]:
    """Those beneath the folder. A hash route counts as a path."""
    if not url.startswith(folder):
        return ()
    address = url.partition("?")[0]
    marks = [
        _mark(f"{address[: each.end()]}/", each[0], each["language"]) for each in _FOLDER.finditer(address, len(folder))
    ]
    if suffix := _SUFFIX.search(address, len(folder)):
        word = suffix[1] or suffix[2]
        marks.append(_mark(f".{word}", word, word))
    for each in _PARAMETER.finditer(url, len(address)):
        marks.append(_mark(each[0][1:], each[0].partition("=")[2], each["language"]))
    return tuple(marks)


def _mark(key: str, word: str, language: str | None) -> UrlMark:
    return UrlMark(key, word.lower().replace("_", "-"), bool(language))
