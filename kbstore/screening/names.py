"""What a variable, field or option holds, going by its name."""

from functools import lru_cache
from typing import Literal

from kbstore.screening.patterns import compiled
from kbstore.screening.values import words_of

# A person may choose a password or secret. A token is long. A key is as often something else, so must look random.
# `pass` is also a verb and a test's verdict.
Holding = Literal["password", "pass", "secret", "token", "key"]

# Words after the one that matters, as in `DB_PASSWORD_PROD`.
_QUALIFIERS = "value data base string str text b hex raw plain prod production live dev staging test old new"
_HOLDINGS: dict[str, Holding | None] = {
    # Markers of a place in a list, and keys that are meant to be seen.
    r"(?:next|prev|previous|page|paging|pagination|continuation|sync|cancel|cancellation|request|idempotency|public"
    r"|pub|publishable|site|host|cache|sort|partition|primary|foreign|object|row|range|gpg|peer|change) ?(?:token|key)"
    r"$|(?:^| )(?:hashed|proxy pass)(?: |$)": None,
    r"(?:pass ?(?:word|wort|wd|phrase|code)|pwd|(?:db|require|store|key|ssh|user|admin|root|smtp)pass)$": "password",
    r"(?:^| )pass$": "pass",
    r"secret(?: ?(?:access )?key)?$": "secret",
    r"(?:api|access|private|auth|signing|encryption|master|app|client|license|account|subscription|admin) ?key$"
    r"|[a-z] ?token$|authorization$": "token",
    r"(?:. key|^token|(?:^| )(?:auth|credentials?|sig|amz signature|goog signature)|sess(?:ion)? ?id)$": "key",
    r"(?:^| )(?:password|secret|token|api key) (?!.*(?:id|arn|name|url|uri|path|file|hash|sha|digest|address)$)": "key",
}


@lru_cache(maxsize=1024)
def holding_of(name: str) -> Holding | None:
    words = [word for word in words_of(name) if not word.isdigit()]
    while len(words) > 1 and words[-1] in _QUALIFIERS.split():
        words.pop()
    phrase = " ".join(words)
    return next((holding for pattern, holding in _HOLDINGS.items() if compiled(pattern).search(phrase)), None)
