"""Find the secrets in a text, so that they can be masked and the rest kept."""

from collections.abc import Callable
from typing import NamedTuple

from kbstore.extract.secrets.places import assigned_secrets, field_values, logins
from kbstore.extract.secrets.shapes import private_keys, vendor_tokens

# The most specific first: of two that find the same span, the first names its kind.
_FINDERS = (private_keys, vendor_tokens, logins, assigned_secrets, field_values)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def find_secrets(text: str) -> list[Secret]:
    """The spans of the values alone, sorted and apart. Takes time in proportion to the text's length."""
    # One byte for each character, so offsets agree with the text's. `str.lower` may change the length.
    folded = text.encode("ascii", "replace").lower()
    return merged([Secret(*span) for finder in _FINDERS for span in finder(text, folded)])


def merged(found: list[Secret]) -> list[Secret]:
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda each: each.start):
        if apart and secret.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(secret.end, apart[-1].end))
        else:
            apart.append(secret)
    return apart


def replaced(text: str, secrets: list[Secret], mask: Callable[[str], str]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, _ in secrets:
        pieces += text[position:start], mask(text[start:end])
        position = end
    return "".join(pieces) + text[position:]
