"""Mask the secrets in a digest's question, which is stored, exported and may be sent to a model."""

import re

from kbstore.core.urls import REDACTED
from kbstore.extract.secrets.finder import find_secrets

# A password may be an ordinary word, which means no harm where it stands by itself.
_NO_WORD = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{8,}")


def masked_wordings(*wordings: str) -> list[str]:
    """Takes a question with its other wordings, since a secret that one of them shows may stand bare in another."""
    masked, values = [], set()
    for text in wordings:
        for start, end, _ in reversed(find_secrets(text)):
            values.add(text[start:end])
            text = text[:start] + REDACTED + text[end:]
        masked.append(text)
    for value in sorted(filter(_NO_WORD.fullmatch, values), key=lambda each: (-len(each), each)):
        masked = [text.replace(value, REDACTED) for text in masked]
    return masked
