"""Parses a question into weighted terms. Any string is a valid query."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from kbstore.extract.languages import ENGLISH, STOP_WORDS
from kbstore.extract.names import name_sought
from kbstore.extract.terms import fold, is_unspaced, parts, raw_words, root, roots, stem, stop_words, tokens, words

_MOST_TERMS = 128
_LONGEST_QUERY = 8000
_MOST_TYPED_WORDS = 50
# How much a term counts on each kind of line in a pasted text. A term of the title counts 1.
_ERROR_SHARE, _PROSE_SHARE, _CODE_SHARE, _FIRST_CODE_SHARE, _FRAME_SHARE = 0.9, 0.7, 0.2, 0.6, 0.15
# How much a term gains from each further line that holds it, and the most that it can weigh.
_REPEAT_SHARE, _HEAVIEST = 0.4, 1.6

Form = Literal["name", "keywords", "sentence", "pasted"]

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
QUESTION_MARKS = ("?", "؟")
_WEAK_WEIGHT = 0.35
# Chinese question words and particles, and Japanese ones in hiragana.
_UNSPACED_FILLER = re.compile(
    "为什么|怎么样|怎么办|是什么|如何|怎么|怎样|什么|哪些|哪里|可以|能否|是否|请问|一个|一下|我想|[的了吗呢吧我把]|[\u3041-\u3096]+"
)
_COMPOUND = re.compile(r"\b\w++(?:(?:[-./=]|::)\w++)+")
# A stop word is the subject in `-m`, `%s`, `__in` and "`is`", and so is "re" without an apostrophe or a hyphen.
_MEANT_AS_A_NAME = re.compile(r"(?<![\w'’-])(?:--?|%|_+|`|(?=re\b(?!-)))([A-Za-z]+)")
# A language's keyword is the subject in "the is operator" and "for loop". A manual writes it as code.
_KEYWORD = re.compile(r"(?:^|\bthe )`?(and|as|for|if|in|is|or|with)`? (?:operator|keyword|statement|loop|clause)\b")
# Flags, operators and format codes, of which the terms keep only the letters.
_LITERAL = re.compile(r"--?\w.*|.*[!#$%&*+<=>@\\^|~].*")
_CAPITALIZED = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_STACK_FRAME = re.compile(
    r'\s*(?:Traceback \(|File ".*", line \d|at \S.*[:(]|#\d+ |goroutine \d|\S+:\d+\S*(?: \+0x\w+)?$)'
)
_ERROR_LINE = re.compile(r"(?:error|exception|warning|fatal|panic|failed)\b\S*:|panicked at|\?\s*$", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['’-]\w+)?[.,:?!]?")
_SPELLINGS = [
    (re.compile(rf"(?<=[a-z]{{3}}){one}(?=(?:{endings})$)"), other)
    for british, american, endings in (
        ("enc", "ens", "e|es|ed|ing"),
        ("is", "iz", "e|es|ed|er|ing|ation|able"),
        ("ys", "yz", "e|es|ed|er|ing"),
        ("our", "or", "|s|ed|ing|ite"),
        ("tre", "ter", "|s"),
        ("ogue", "og", "|s"),
    )
    for one, other in ((british, american), (american, british))
]
# The German stemmer does not bring "prüfen", "prüft" and "geprüft" together.
_GERMAN_VERB = re.compile(r"(?:ge)?([a-z]{4,}?|[a-z]{3}(?=en))(?:e?t|en?)")
_GERMAN_VERB_FORMS = ("{}en", "{}t", "ge{}t", "ge{}et", "ge{}en")


class Term(NamedTuple):
    word: str
    # What the stemmer of the query's language leaves of the word, and the stem of that.
    root: str
    stem: str
    weight: float
    # These count as the word itself: British or American spellings, a verb's forms, and the word joined to the next.
    variants: tuple[str, ...] = ()
    # The parts of the term, if it is an identifier.
    pieces: tuple[str, ...] = ()

    @property
    def is_symbol(self) -> bool:
        return bool(self.pieces)

    @property
    def spellings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.word, self.root, *self.variants]))

    @property
    def lookup(self) -> list[list[str]]:
        return [[word] for word in self.spellings]


class Query:
    def __init__(self, text: str, language: str = ENGLISH) -> None:
        self.text = text = _shortened(text.strip())
        self.language = language
        name, self.wants_definition = name_sought(text)
        # The text to search for. For "where is X defined?" it is only X.
        self.subject = subject = name or text
        self.words, self.roots = words(subject), roots(subject, language)
        is_pasted = len(self.words) > _MOST_TYPED_WORDS or ("\n" in subject and len(self.words) > 8)
        found = _pasted_terms(subject, language) if is_pasted else _terms(subject, language, keep_all=False)
        # A query of only stop words is searched for by those.
        terms = list((found or _terms(subject, language, keep_all=True)).values())
        self.terms = (sorted(terms, key=lambda term: -term.weight) if is_pasted else terms)[:_MOST_TERMS]
        # Runs such as `os.path` and `dry-run`, as their words.
        compounds = (tuple(map(fold, re.findall(r"[^\W_]+", run))) for run in _COMPOUND.findall(subject))
        self.compounds = [compound for compound in dict.fromkeys(compounds) if len(compound) > 1][:8]
        typed = [] if is_pasted else (word.strip("`'\"“”,.?!") for word in subject.split())
        self.literals = list(dict.fromkeys(filter(_LITERAL.fullmatch, typed)))[:8]
        self.keywords: list[str] = [] if is_pasted else _KEYWORD.findall(subject)
        self.literals += [f"`{word}`" for word in self.keywords]
        # If the query is one name, `steps` are its parts as typed, and the last two give `owner` and `last_name`.
        self.steps: list[str] = re.findall(r"\w+", name)
        self.owner, self.last_name = [None, None, *("".join(parts(step)) for step in self.steps)][-2:]
        # The main terms, which leaves out weak words and the parts of identifiers.
        self.telling_terms = [term for term in self.terms if term.weight > 0.5]
        self.telling_stems = {term.stem for term in self.telling_terms}
        # An error message has stop words too, but is worded as the manual words it.
        is_asking = subject.endswith(QUESTION_MARKS) or not _ASKING_WORDS.isdisjoint(self.words)
        stops = sum(word in STOP_WORDS or word in stop_words(language) for word in self.words)
        is_prose = stops > 1
        self.is_sentence = is_prose and (is_asking or stops > 3)
        self.form: Form = (
            "pasted" if is_pasted else "name" if name else "sentence" if is_prose or is_asking else "keywords"
        )


def names_in(text: str, language: str) -> dict[str, str]:
    """Find the words written like names (`Redis`, `TLS`, `max_idle`, or in backticks), keyed by their terms."""
    typed = re.findall(r"[^\W\d]\w+", text)
    # Capitals say nothing in a title, or in a text that is all capitals.
    has_case = not text.isupper()
    capitalized = _CAPITALIZED.findall(text) if capitals_mark_names(language) and any(map(str.islower, typed)) else []
    marked = {*capitalized, *re.findall(r"`(\w+)", text)}
    names = (word for word in typed if word in marked or "_" in word or (has_case and word[1:] != word[1:].lower()))
    return {"".join(parts(name)): name for name in names if not is_unspaced(name)}


def capitals_mark_names(language: str) -> bool:
    """German writes every noun with a capital."""
    return language != "german"


def as_typed(text: str) -> dict[str, str]:
    """Map each term to its spelling in the text."""
    return {"".join(parts(token)): token for raw in raw_words(text) for token in tokens(raw)}


def _shortened(text: str) -> str:
    """Keep both ends of a long text: a ticket's point is at its start, and a traceback's at its end."""
    if len(text) <= _LONGEST_QUERY:
        return text
    start, end = text[: _LONGEST_QUERY // 2], text[-_LONGEST_QUERY // 2 :]
    return "\n".join([start.rsplit("\n", 1)[0], end.split("\n", 1)[-1]])


def _pasted_terms(text: str, language: str) -> dict[str, Term]:
    """Weigh the title and error messages most. A term gains from each further line, unless that is a stack frame."""
    terms: dict[str, Term] = {}
    for number, line in enumerate(dict.fromkeys(filter(str.strip, text.split("\n")))):
        is_frame = bool(_STACK_FRAME.match(line[:300]))
        share = _FRAME_SHARE if is_frame else _line_share(line[:300], is_first=number == 0)
        for key, term in _terms(line, language, keep_all=False).items():
            weight = term.weight * share
            if earlier := terms.get(key):
                weight = max(weight, earlier.weight) + _REPEAT_SHARE * min(weight, earlier.weight) * (not is_frame)
            terms[key] = (earlier or term)._replace(weight=min(weight, _HEAVIEST))
    return terms


def _line_share(line: str, *, is_first: bool) -> float:
    """Weigh a line of pasted text. Prose says more about the question than code does."""
    typed = line.split()
    is_prose = len(typed) > 2 and sum(bool(_PLAIN_WORD.fullmatch(word)) for word in typed) >= 0.6 * len(typed)
    is_prose |= is_unspaced(line.strip()[:1])
    if is_first and is_prose:
        return 1.0
    if _ERROR_LINE.search(line):
        return _ERROR_SHARE
    return _PROSE_SHARE if is_prose else _FIRST_CODE_SHARE if is_first else _CODE_SHARE


def _terms(text: str, language: str, *, keep_all: bool) -> dict[str, Term]:
    terms: dict[str, Term] = {}

    root_of = dict(zip(words(text), roots(text, language), strict=True))

    def add(word: str, weight: float, pieces: tuple[str, ...] = ()) -> None:
        its_root = root_of.get(word, word)
        key = stem(its_root)
        if key not in terms or terms[key].weight < weight:
            spellings = _other_spellings(word, language) if weight == 1 and not pieces else []
            terms[key] = Term(word, its_root, key, weight, tuple(spellings), pieces)

    meant = {found[1].lower() for found in _MEANT_AS_A_NAME.finditer(text)} | set(_KEYWORD.findall(text))
    # Among keywords, another language's stop word may be meant in English, as in "man dpkg". It only counts less.
    own = stop_words(language) - STOP_WORDS
    is_sentence = text.endswith(QUESTION_MARKS) or sum(word in own for word in words(text)) > 1
    fillers, weak = (STOP_WORDS | own, _WEAK_WORDS) if is_sentence else (STOP_WORDS, _WEAK_WORDS | own)
    for raw in raw_words(text if keep_all else _UNSPACED_FILLER.sub(" ", text)):
        for token in tokens(raw):
            pieces = parts(token)
            if is_unspaced(token):
                for piece in pieces:
                    add(piece, 1.0)
            elif len(pieces) > 1:
                add("".join(pieces), 1.0, tuple(pieces))
                for piece in pieces:
                    if piece not in STOP_WORDS and not token.endswith(("_plusplus", "_sharp")):
                        add(piece, 0.8 / len(pieces))
            elif pieces and (keep_all or pieces[0] in meant or not _is_filler(token, pieces[0], fillers)):
                add(pieces[0], _WEAK_WEIGHT if pieces[0] in weak else 1.0)
    # `roll back` and `auto-increment` are also written as one word.
    for first, second in pairwise(re.findall(r"[^\W\d_]+", text.lower())):
        term = terms.get(stem(root(first, language)))
        if term and term.weight == 1 and fillers.isdisjoint((fold(first), fold(second))) and not is_unspaced(first):
            terms[term.stem] = term._replace(variants=(*term.variants, root(first + second, language)))
    return terms


def _is_filler(token: str, word: str, fillers: frozenset[str]) -> bool:
    return word in fillers and not (len(token) > 1 and token.isupper())


def _other_spellings(word: str, language: str) -> list[str]:
    """Give British spellings for American ones, and the reverse. A result that is no real word matches nothing."""
    if language == "german" and (verb := _GERMAN_VERB.fullmatch(word)):
        return [root(form.format(verb[1]), language) for form in _GERMAN_VERB_FORMS]
    spellings = (pattern.sub(ending, word) for pattern, ending in _SPELLINGS)
    return [spelling for spelling in spellings if spelling != word]
