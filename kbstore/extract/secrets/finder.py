"""Find the secrets in a text, so that they can be masked and the rest kept."""

from collections.abc import Callable

from kbstore.extract.secrets.places import assigned_secrets, column_values, field_values, logins
from kbstore.extract.secrets.shapes import private_keys, vendor_tokens
from kbstore.extract.secrets.values import Span

_FINDERS = (private_keys, vendor_tokens, logins, assigned_secrets, field_values, column_values)


def find_secrets(text: str) -> list[Span]:
    """The spans of the values alone, sorted and apart. Takes time in proportion to the text's length."""
    folded = fold(text)
    return merged([span for finder in _FINDERS for span in finder(text, folded)])


def fold(text: str) -> bytes:
    """Lower case, with one byte for each character so that offsets agree. `str.lower` may change the length."""
    return text.encode("ascii", "replace").lower()


def secret_values(text: str) -> list[str]:
    return [text[start:end] for start, end in find_secrets(text)]


def merged(found: list[Span]) -> list[Span]:
    """Sort the spans, and join those that overlap."""
    apart: list[Span] = []
    for start, end in sorted(found):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


def replaced(text: str, secrets: list[Span], mask: Callable[[str], str]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in secrets:
        pieces += text[position:start], mask(text[start:end])
        position = end
    return "".join(pieces) + text[position:]
