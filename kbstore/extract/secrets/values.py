"""Tell a value that someone could log in with from a placeholder, a name or a word."""

import re
from functools import cache

# Where a secret starts and ends in a text.
Span = tuple[int, int]

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
# Variables and blanks to fill in. Most must open the value, since a generated password may hold any one of these signs.
_TEMPLATE = (
    r"^(?:\$[A-Z_][A-Z\d_]*|\$[a-z_][A-Za-z_]*\d?|\$\d|\$env:\w+|%\w+%|@\w+@|__\w+__|:[a-z_]+|[<\[{].*[>\]}])$"
    r"|^(?:[$#]\{|\$\(|\{[{%]|<[%?]|%\(|%[a-z](?![A-Za-z\d])|ENC[(\[]|&lt;|\\[<\[])"
    r"|[$#]\{[\w.:-]{1,60}\}|\{\{ ?[\w.]{1,60} ?\}\}|\{[a-z_.]{0,60}\}|<[A-Za-z_ -]{3,60}>|\.\.\.|…|\*\*\*|•••"
)
_STAND_IN = (
    r"(?i:example|placeholder|redacted|change[_-]?(?:me|it|this)|replace[_-]?(?:me|with|this)|x{5})"
    r"|(?<![A-Za-z\d])(?:your|YOUR|Your|dummy|DUMMY|fake|FAKE|sample|SAMPLE|xxx|XXX)(?:[_ -]|$|[A-Z][a-z]{2})"
)
# Words that end in what they stand for, such as `GITHUB_TOKEN`.
_NAME_OF_SECRET = (
    r"^(?:(?:[a-z]+[_-])+(?:token|key|password|secret)|(?:[A-Z]+_)+(?:TOKEN|KEY|PASSWORD|SECRET)"
    r"|[A-Za-z][a-z]+(?:[A-Z][a-z]+)*(?:Token|Key|Password|Secret))$"
)
# A value made of these alone describes a secret, or is a manual's stock example.
_STOCK_TEXT = """
    a abc access account admin administrator an and anonymous api app auth bad bar basic baz bearer blank boolean change
    client code correct credential credentials current database db def default demo dev development disabled dummy empty
    enabled encrypted enter env fake false foo foobar goes good guest here hidden id incorrect insert insecure invalid
    is jwt key local long mariadb masked md5 me missing my mysql name new nil no none not null oauth of old open
    optional or other pass passphrase passwd password passwords phrase plaintext postgres private prompt proxy pw pwd
    qwerty random real refresh required root s sample secret secrets secure sekret sesame set some something string
    strong super test testing text the this tiger to todo token top true undefined unknown unset user username valid
    value very word wrong x xxx xyz yes your 0 1 2 3 12 123 456 1234 12345 123456 1234567 12345678 123456789 1234567890
"""
_STOCK_WORDS = frozenset(_STOCK_TEXT.split())
_LONGEST_STOCK_WORD = max(map(len, _STOCK_WORDS))
# A URL, path or file name only says where a secret is kept. An Ethereum address, often named `token`, is public.
_ADDRESS = (
    r"^(?:[a-z][a-z\d+]{1,15}://|arn:|(?:~|\.\.?|[A-Z]:)[/\\]|/[A-Z]?[a-z._-]+/|@?[a-z._-]{4,}/"
    r"|[\w./-]+\.[a-z]{2,12}$|0x[\dA-Fa-f]{40}$)"
)
_REGULAR_EXPRESSION = r"\[\^?[\w-]*(?:a-[zf]|A-[ZF]|0-9)|\\[dwsSb][+*{]|\(\?[:=!iP<]|\.[*+][?)$]"
# The numbers in the names of types, encodings and algorithms.
_TECHNICAL_NUMBER = r"(?i)(?<!\d)(?:8|16|32|64|128|192|256|384|512|509|25519)(?!\d)|(?:sha|md|pkcs|oauth|kdf|\bv)\d+"
# A word and a number, a digit in place of a letter, or a symbol among letters and digits.
_CHOSEN = r"^[A-Za-z]+\d+$|[A-Za-z]\d\d|[A-Za-z][013457][a-z]|[A-Za-z\d][!@#$%^&*]+[A-Za-z\d]|\d[!@#$%^&*]"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiling every rule takes longer than searching a page, and most pages need few of them."""
    return re.compile(pattern, re.ASCII)


def words_of(name: str) -> list[str]:
    """`dbPassword2` and `DB_PASSWORD_2` both give `db`, `password` and `2`."""
    return [word.lower() for word in compiled(_WORD).findall(name)]


def is_stand_in(value: str) -> bool:
    """Whether the value calls itself an example, or ends in a run such as `0000`."""
    return len(set(value[-16:])) <= min(2, len(value) // 3) or bool(compiled(_STAND_IN).search(value[:100]))


def is_placeholder(value: str) -> bool:
    descriptions = (_TEMPLATE, _NAME_OF_SECRET, _ADDRESS, _REGULAR_EXPRESSION)
    is_description = any(compiled(each).search(value[:200]) for each in descriptions)
    return is_description or is_stand_in(value) or _is_stock_phrase(value)


def _is_stock_phrase(value: str) -> bool:
    """Whether stock words spell it, with or without breaks, as in `mysecretpassword`."""
    if len(value) > 60:
        return False
    letters = compiled(r"[\s_.:-]").sub("", value.lower())
    reached = {0}
    for start in range(len(letters)):
        if start in reached:
            ends = range(start + 1, min(start + _LONGEST_STOCK_WORD, len(letters)) + 1)
            reached.update(end for end in ends if letters[start:end] in _STOCK_WORDS)
    return len(letters) in reached


def looks_random(value: str) -> bool:
    """Whether it is too random to be a word or a name: a generated token, or a strong password."""
    changes_often = 10 <= len(value) <= 2.4 * len(words_of(value[:200]))
    return looks_generated(value) or (changes_often and (value.isalnum() or looks_chosen(value)))


def looks_generated(value: str) -> bool:
    """A token is long, and changes between digits, capitals and small letters far more often than names do."""
    sample = value[:200]
    if len(sample) < 16 or not compiled(r"[A-Za-z\d]{10}").search(sample) or compiled(r"[^!-~]|%20").search(sample):
        return False
    words = compiled(_WORD).findall(sample)
    # Without mixed case there are few changes to count, but a name this long would have underscores.
    if len(words) >= 4 and compiled(r"[a-z\d]{24,}|[A-Z\d]{24,}=*").fullmatch(sample):
        return True
    in_real_words = sum(len(word) for word in words if compiled(r"(?i)(?=.*[aeiouy])(?=.*[g-z])[a-z]{4}").match(word))
    length = sum(map(len, words))
    return len(words) >= 5 and (length < 2.6 * len(words) or (length < 5 * len(words) and in_real_words < 0.6 * length))


def looks_chosen(value: str) -> bool:
    """Like a password that a person made up under the usual rules, and unlike a word or a name."""
    is_one_word = compiled(r"(?=.*[A-Za-z])[^\s\\|]{6,100}").fullmatch(value)
    return bool(is_one_word and compiled(_CHOSEN).search(compiled(_TECHNICAL_NUMBER).sub(" ", value)))
