"""Text to search terms: words, identifiers whole and in parts, and bigrams for scripts written without spaces.

A term has three forms. For "Häuser" in German and "Houses" in English:
- The word has no case or accents: hauser, houses.
- The root is what the language's own stemmer gives: haus. An English word is its own root.
- The stem is Porter's stem of the root, since FTS5 applies that to all that it indexes or looks up: hau, hous.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, groupby
from string import ascii_lowercase, digits
from typing import Generic, TypeVar

import Stemmer

from kbstore.extract.languages import ENGLISH, STOP_WORDS, known_languages, languages_of

_Value = TypeVar("_Value")
_LONGEST_WORD = 100
_CACHE_SIZE = 150_000

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_SCRIPT_RUNS = re.compile(f"([{_UNSPACED}]+)")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Accents, except that of й; Hebrew points; Arabic vowel marks and tatweel; Hindi's nukta.
_MARKS = re.compile(
    "[\u0300-\u0305\u0307-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u093c]|(?<!и)\u0306"
)
# Letters that people type for one another, and that Unicode does not decompose.
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"}
    | dict(zip("øłđðħı\u0671\u0649\u06cc\u06a9\u0629\u0901", "olddhi\u0627\u064a\u064a\u0643\u0647\u0902", strict=True))
)
_SOFT_HYPHEN = "\xad"
# PyStemmer has none of its own for these. Russian has many of their endings, and Porter leaves Hebrew alone.
_BORROWED_STEMMERS = {"ukrainian": "russian", "bulgarian": "russian", "hebrew": "porter"}
_PLUS_PLUS = re.compile(rb"\+\+(?<=[A-Za-z]\+\+)")
_SHARP = re.compile(rb"#(?<=\b[CFcf]#)(?!\w)")
_RESPELLED = re.compile(rb"(?i)plusplus|sharp")
_LETTERS_BEYOND_ASCII = bytes(1 if b > 0xC2 and b != 0xE2 else 0 for b in range(256))
_ASCII_PUNCTUATION_TO_SPACE = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else 32 for b in range(256))
# Maps each byte to its class: `A` for a capital, `a` for another letter or a digit, `_` for one that marks a compound.
_SHAPES = bytes(
    ord("_" if b > 127 or b == ord("_") else "A" if chr(b).isupper() else "a" if chr(b).isalnum() else " ")
    for b in range(256)
)
_REST_OF_COMPOUND = re.compile(rb"_[^ ]*")


class _WordCache(dict[bytes, _Value], Generic[_Value]):
    """Remembers a result for each raw word, so that `map` can look up a whole text without running Python code."""

    def __init__(self, compute: Callable[[bytes], _Value]) -> None:
        self._compute = compute

    def __missing__(self, word: bytes) -> _Value:
        if len(self) > _CACHE_SIZE:
            self.clear()
        value = self._compute(word)
        if len(word) <= _LONGEST_WORD:
            self[word] = value
        return value


def _spaced(text: str) -> bytes:
    """Turn ASCII punctuation into spaces. `C++` and `C#` are respelled as identifiers so that they survive."""
    data = _SHARP.sub(b"_sharp ", _PLUS_PLUS.sub(b"_plusplus ", text.encode(errors="replace")))
    return data.translate(_ASCII_PUNCTUATION_TO_SPACE)


def raw_words(text: str) -> list[bytes]:
    return _spaced(text).split()


def _is_word_character(character: str) -> bool:
    return character == "_" or unicodedata.category(character)[0] in "LNM"


def fold(word: str) -> str:
    if word.isascii():
        return word.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", bare.translate(_PLAIN_LETTERS))


@cache
def stop_words(language: str) -> frozenset[str]:
    return STOP_WORDS if language == ENGLISH else frozenset(map(fold, known_languages()[language].stop_words))


def _runs(text: str) -> list[str]:
    return ["".join(characters) for is_word, characters in groupby(text, _is_word_character) if is_word]


def is_unspaced(word: str) -> bool:
    return bool(_SCRIPT_RUNS.match(word))


def tokens(raw: bytes) -> Iterator[str]:
    """The words, identifiers and unspaced runs in a raw word, with their case."""
    text = raw.decode()
    if text.isascii():
        yield text
        return
    for run in _runs(unicodedata.normalize("NFKC", text.replace(_SOFT_HYPHEN, ""))):
        yield from filter(None, _SCRIPT_RUNS.split(run))


def parts(token: str) -> list[str]:
    """`getURL_now` gives get, url, now; an unspaced run gives its bigrams."""
    if is_unspaced(token):
        return [token[at : at + 2] for at in range(max(1, len(token) - 1))]
    return [part for part in map(fold, _CAMEL_CASE_BOUNDARY.sub("_", token).split("_")) if part]


def words_of(raw: bytes) -> tuple[str, ...]:
    if raw.isalpha() and (raw.islower() or raw.istitle() or raw.isupper()):
        return (raw.decode().lower(),)
    found = []
    for token in tokens(raw):
        pieces = parts(token)
        if is_unspaced(token):
            # With the last character added, each character starts a term, and a prefix query finds it.
            found += pieces if len(token) == 1 else [*pieces, token[-1]]
        elif len(token) <= _LONGEST_WORD:
            found += pieces if len(pieces) < 2 else [*pieces, "".join(pieces)]
    return tuple(found)


def _missed_words(raw: bytes) -> tuple[str, ...]:
    """The terms of a raw word that FTS5's tokenizer would not find in it."""
    # Most words have no capital after their first letter, and take a shorter way.
    if raw.isascii() and len(raw) <= _LONGEST_WORD and raw[1:] == raw[1:].lower() and not _RESPELLED.search(raw):
        pieces = raw.lower().decode().split("_")
        return ("".join(pieces),) if len(pieces) - pieces.count("") > 1 else ()
    words = words_of(raw)
    if len(words) == 1 and raw.isascii():
        return ()
    seen_by_index = _runs(raw.decode().lower().replace("_", " "))
    return tuple(word for word in words if word not in seen_by_index or word in ("plusplus", "sharp"))


def root(word: str, language: str) -> str:
    """The stemmers need a word's accents, so it is folded only afterwards."""
    if language == ENGLISH:
        return fold(word)
    lowered = (word.replace("I", "ı") if language == "turkish" else word).replace("İ", "i").lower()
    found = fold(Stemmer.Stemmer(_BORROWED_STEMMERS.get(language, language), 0).stemWord(lowered))
    # A root of one letter, or one that spells a stop word as "sich" of "sichern" does, would match almost any text.
    return found if len(found) > 1 and found not in stop_words(language) else fold(word)


def roots_of(raw: bytes, language: str) -> tuple[str, ...]:
    """The root of each of `words_of(raw)`."""
    if language == ENGLISH:
        return words_of(raw)
    written = {fold(token): token for token in tokens(raw)}
    return tuple(root(written.get(word, word), language) for word in words_of(raw))


@lru_cache(maxsize=_CACHE_SIZE)
def stem(word: str) -> str:
    # A stemmer is not safe to share between threads, and is cheap to make.
    return word if len(word) < 3 else str(Stemmer.Stemmer("porter", 0).stemWord(word))


def stems_of(words: Sequence[str]) -> list[str]:
    """As `stem`, for many words that are new."""
    found = Stemmer.Stemmer("porter", 0).stemWords(words)
    return [word if len(word) < 3 else each for word, each in zip(words, found, strict=True)]


_WORDS = _WordCache(words_of)
_MISSED_WORDS = _WordCache(_missed_words)


@cache
def _roots(language: str) -> _WordCache[tuple[str, ...]]:
    return _WORDS if language == ENGLISH else _WordCache(lambda raw: roots_of(raw, language))


@cache
def _stems(language: str) -> _WordCache[tuple[str, ...]]:
    return _WordCache(lambda raw: tuple(map(stem, roots_of(raw, language))))


def words(text: str) -> list[str]:
    """The terms of a text in order, lower-cased and without accents."""
    return list(chain.from_iterable(map(_WORDS.__getitem__, raw_words(text))))


def roots(text: str, language: str) -> list[str]:
    return list(chain.from_iterable(map(_roots(language).__getitem__, raw_words(text))))


def stems(text: str, language: str = ENGLISH) -> list[str]:
    return list(chain.from_iterable(map(_stems(language).__getitem__, raw_words(text))))


def find_stems(texts: Sequence[str], wanted: Collection[str], language: str = ENGLISH) -> list[list[tuple[int, str]]]:
    """For each text, the byte offset and stem of each wanted term.

    Several times faster than `stems`, since only the words that hold a stem's letters are looked at.
    """
    pieces = [b"%b " % _spaced(text) for text in texts]
    data = b"".join(pieces)
    lowered = data.lower()
    # A word starts with its stem, except that the stemmer may change a last e, i or l. Words with accents or in other
    # scripts cannot be found that way, so all of them are looked at.
    starts = {each[:-1] if len(each) > 2 and each[-1] in "eil" else each for each in wanted if each.isascii()}
    # Nor can those with a soft hyphen, and the stemmers of other languages may change any letter.
    starts = {*starts, _SOFT_HYPHEN} if language == ENGLISH else {*ascii_lowercase, *digits}
    searches = [(lowered, start.encode()) for start in starts] + [(data.translate(_LETTERS_BEYOND_ASCII), b"\1")]
    word_starts = {}
    for haystack, needle in searches:
        end = 0
        while (at := haystack.find(needle, end)) >= 0:
            end = data.find(32, at)
            word_starts[end] = data.rfind(32, 0, at) + 1
    ends = list(accumulate(map(len, pieces)))
    found: list[list[tuple[int, str]]] = [[] for _ in texts]
    for end, start in sorted(word_starts.items()):
        for each in _stems(language)[data[start:end]]:
            if each in wanted:
                found[bisect_right(ends, start)].append((start, each))
    return found


def matching_words(text: str, wanted: Collection[str], language: str = ENGLISH) -> set[str]:
    """The words of a text, as written, that hold a wanted stem: what to highlight."""
    runs = {run for word in set(text.split()) for each in _runs(word) for run in _SCRIPT_RUNS.split(each)}
    unspaced = {each for each in wanted if is_unspaced(each) and each in text}
    spaced = (run for run in runs if not is_unspaced(run))
    return unspaced | {run for run in spaced if any(each in wanted for each in {*stems(run), *stems(run, language)})}


def _compound_words(text: str) -> list[bytes]:
    """The raw words that have an underscore, a camelCase boundary or a character beyond ASCII. Few words do."""
    data = _spaced(text)
    shapes = data.translate(_SHAPES).replace(b"aA", b"a_").replace(b"AAaa", b"A_aa")
    return [data[data.rfind(32, 0, rest.start()) + 1 : rest.end()] for rest in _REST_OF_COMPOUND.finditer(shapes)]


def language_term(language: str) -> str:
    """A made-up word that is indexed with each chunk in this language, so that a search can list those chunks."""
    return f"0language0{language}"


def marked_languages(terms: str) -> list[str]:
    """List the languages that `extra_terms` found when it gave these terms."""
    return [name for name in known_languages() if language_term(name) in terms]


def extra_terms(text: str, usual_languages: Collection[str] = ()) -> str:
    """The terms of a text that FTS5's own tokenizer would miss, and in a language other than English, its roots."""
    compounds = _compound_words(text)
    found = dict.fromkeys(chain.from_iterable(map(_MISSED_WORDS.__getitem__, compounds)))
    if usual_languages or 1 in b"".join(compounds).translate(_LETTERS_BEYOND_ASCII):
        for language in languages_of(text, usual_languages):
            found[language_term(language)] = None
            indexed = set(words(text))
            found |= dict.fromkeys(each for each in roots(text, language) if each not in indexed)
    return " ".join(found)
