"""Tells which languages other than English a text is in, by their stop words, letters and scripts."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

ENGLISH = "english"
STOP_WORDS = frozenset(
    """a about am an and any anyone anything are aren as at be because been being but by can cannot could couldn d did
    didn do does doesn doing don for from had has have having he her him his how i if in into is isn it its itself
    just ll m may me might mine my myself of on or our please re s shall she should so some someone something such t
    than that the their them then there these they this those to too us ve very was wasn we were what when where
    whether which who whom whose why will with won would you your""".split()
)
# Stop words of other languages that English text or code has too, and which therefore prove nothing.
ALSO_ENGLISH = frozenset(
    """also bat care ci come comment con del door hat hay ini man men met non op os per plus pot pour pro sig sin son su
    ten van vi war""".split()
)
# A paragraph for each language: a line with its name in PyStemmer and its special letters, then its stop words.
# Of two languages that fit a text equally well, the earlier one is chosen.
_FILE = Path(__file__).with_name("languages.txt")
# A sign of a language is one of its stop words, or a word with one of its special letters. A text in Latin script is
# in that language if this share of its distinct words, or this many, are signs.
_LEAST_SHARE, _ENOUGH_SIGNS = 0.08, 6
# A document that has "the" once in this many characters is at least partly English, and needs more signs.
_CHARS_TO_A_THE, _SIGNS_BESIDE_ENGLISH = 1000, 10
_SAMPLES, _SAMPLE_CHARS = 4, 400
_TABLE_ROW = re.compile(r"\n\|.*")


class Language(NamedTuple):
    letters: str
    stop_words: list[str]


@cache
def known_languages() -> dict[str, Language]:
    languages = {}
    for paragraph in _FILE.read_text(encoding="utf-8").split("\n\n"):
        head, _, words = paragraph.partition("\n")
        name, _, letters = head.partition(" ")
        languages[name] = Language(letters, words.split())
    return languages


@cache
def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


class _Signs:
    """The languages that use each stop word, each letter and each script."""

    def __init__(self) -> None:
        self.words: dict[str, set[str]] = defaultdict(set)
        self.letters: dict[str, set[str]] = defaultdict(set)
        self.scripts: dict[str, dict[str, None]] = defaultdict(dict)
        for name, (letters, words) in known_languages().items():
            for letter in letters:
                self.letters[letter].add(name)
            for word in words:
                self.scripts[_script(word[0])][name] = None
                # Single letters are also the names of variables.
                if word not in ALSO_ENGLISH and word not in STOP_WORDS and (len(word) > 1 or not word.isascii()):
                    self.words[word].add(name)


_signs = cache(_Signs)


def shares_script(text: str, language: str) -> bool:
    return any(language in _signs().scripts.get(_script(character), ()) for character in set(text))


def languages_of(text: str, usual: Collection[str] = (), *, least_signs: int = 1) -> list[str]:
    """List a text's languages. `usual` are those of its document: they need no signs, and are listed first."""
    signs, typed = _signs(), set(text.split())
    words = set(map(str.lower, typed))
    # A word in capitals, such as MIT or DES, is an acronym.
    stops = (word for word in words & signs.words.keys() if word in typed or word.title() in typed)
    counts = Counter(name for word in stops for name in signs.words[word])
    beyond_ascii = [word for word in words if not word.isascii()]
    for letters, count in Counter(map(frozenset(signs.letters).intersection, beyond_ascii)).items():
        counts.update({name: count for letter in letters for name in signs.letters[letter]})
    # A Greek letter by itself is a symbol.
    scripts = {"LATIN", *(_script(word[1]) for word in beyond_ascii if len(word) > 2)} & signs.scripts.keys()
    least = max(least_signs, min(_ENOUGH_SIGNS, max(_LEAST_SHARE * len(words), len(words & STOP_WORDS))))
    found = [name for name in usual if counts[name] or "the" not in words]
    found = [name for name in found if any(name in signs.scripts[script] for script in scripts)]
    for script in sorted(scripts):
        # Related languages share many words, so a passage must differ clearly from its document.
        best = max(signs.scripts[script], key=lambda name: (counts[name] + 1) * (2 if name in usual else 1))
        if best not in found and (script != "LATIN" or counts[best] >= least):
            found.append(best)
    return found


def usual_languages(text: str) -> list[str]:
    """List the languages of a whole document, from a few samples of it."""
    if (text.count(" the ") - 1) * _CHARS_TO_A_THE > len(text):
        return languages_of(_sample(text), least_signs=_SIGNS_BESIDE_ENGLISH)
    found = languages_of(_sample(text))
    if found or "\n|" not in text:
        return found
    # A table has few signs, and a long one outweighs the sentences around it.
    return languages_of(_sample(_TABLE_ROW.sub("", text)), least_signs=2)


def _sample(text: str) -> str:
    step = max(_SAMPLE_CHARS, len(text) // _SAMPLES)
    return "".join(text[at : at + _SAMPLE_CHARS] for at in range(0, len(text), step))
