"""A question as weighted terms. Any string is a valid query."""

import re
from itertools import pairwise
from typing import NamedTuple

from kbstore.analysis.related_words import related_words
from kbstore.analysis.terms import fold, is_unspaced, parts, raw_words, stem, tokens, words

MOST_TERMS = 48
_LONGEST_QUERY = 4000

STOP_WORDS = frozenset(
    """a about am an and any anyone anything are aren as at be because been being but by can cannot could couldn d did
    didn do does doesn doing don for from had has have having he her him his how i if in into is isn it its itself
    just ll m may me might mine my myself of on or our please re s shall she should so some someone something such t
    than that the their them then there these they this those to too us ve very was wasn we were what when where
    whether which who whom whose why will with won would you your""".split()
)
# Words that say a little, but that a passage can lack and still answer.
_WEAK_WORDS = frozenset(
    """after again against ago all already also always another around away back before best between both correct
    correctly different down each easy else even ever every everything few find fix get gets getting give go going
    good got happen happens help here instead keep keeps know let like look make makes many more most much need never
    no not now off once one only other out over own possible problem properly put really right same see seem seems
    several show shows since still take tell thing things through try trying two under until up use used using via
    want way ways while without work works wrong yet""".split()
)
_ASKING_WORDS = frozenset("how why what when where which who i my we our".split())
_WEAK_WEIGHT = 0.35
# Chinese question words and particles, and Japanese ones in hiragana.
_UNSPACED_FILLER = re.compile(
    "为什么|怎么样|怎么办|是什么|如何|怎么|怎样|什么|哪些|哪里|可以|能否|是否|请问|一个|一下|我想|[的了吗呢吧我把]|[\u3041-\u3096]+"
)
_COMPOUND = re.compile(r"\w+(?:(?:[-./=]|::)\w+)+")


class Term(NamedTuple):
    word: str
    stem: str
    weight: float
    # Other words for the same thing.
    related: tuple[str, ...] = ()
    # Typed as an identifier, which a passage should hold whole.
    is_symbol: bool = False


class Query:
    def __init__(self, text: str) -> None:
        self.text = text = text[:_LONGEST_QUERY].strip()
        found = _terms(text, keep_all=False) or _terms(text, keep_all=True)
        self.terms: list[Term] = list(found.values())[:MOST_TERMS]
        # Runs such as `os.path` and `dry-run`, as their words.
        compounds = ([fold(word) for word in re.findall(r"[^\W_]+", run)] for run in _COMPOUND.findall(text))
        self.compounds: list[list[str]] = [compound for compound in compounds if len(compound) > 1][:8]
        self.words = words(text)[: 4 * MOST_TERMS]
        is_name = re.fullmatch(r"\w+(?:(?:\.|::)\w+)*(?:\(\))?", text)
        # For a query that is one name, perhaps qualified: its last part, as a term.
        self.last_name = "".join(parts(re.findall(r"\w+", text)[-1])) if is_name else None
        self.telling_stems = {term.stem for term in self.terms if term.weight > 0.5}
        # A pasted error message has stop words too, but is worded as the manual words it.
        is_asking = text.endswith("?") or not _ASKING_WORDS.isdisjoint(self.words)
        stop_words = sum(word in STOP_WORDS for word in self.words)
        self.is_prose = stop_words > 1
        self.is_sentence = self.is_prose and (is_asking or stop_words > 3)


def _terms(text: str, *, keep_all: bool) -> dict[str, Term]:
    terms: dict[str, Term] = {}

    def add(word: str, weight: float, *, is_symbol: bool = False) -> None:
        key = stem(word)
        if key not in terms or terms[key].weight < weight:
            terms[key] = Term(word, key, weight, related_words(key) if weight == 1 and not is_symbol else (), is_symbol)

    for raw in raw_words(text if keep_all else _UNSPACED_FILLER.sub(" ", text)):
        for token in tokens(raw):
            pieces = parts(token)
            if is_unspaced(token):
                for piece in pieces:
                    add(piece, 1.0)
            elif len(pieces) > 1:
                add("".join(pieces), 1.0, is_symbol=True)
                for piece in pieces:
                    if piece not in STOP_WORDS and not token.endswith(("_plusplus", "_sharp")):
                        add(piece, 0.8 / len(pieces))
            elif pieces and (keep_all or pieces[0] not in STOP_WORDS or (len(token) > 1 and token.isupper())):
                add(pieces[0], _WEAK_WEIGHT if pieces[0] in _WEAK_WORDS else 1.0)
    # `roll back` and `auto-increment` are also written as one word.
    for first, second in pairwise(re.findall(r"[a-z]+", text.lower())):
        if (term := terms.get(stem(first))) and first not in STOP_WORDS and second not in STOP_WORDS:
            terms[term.stem] = term._replace(related=(*term.related, first + second))
    return terms
