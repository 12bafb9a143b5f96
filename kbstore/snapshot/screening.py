"""Whether a text holds a private key."""

from kbstore.screening.secrets import find_secrets


def holds_private_key(text: str) -> bool:
    return any(secret.kind == "private key" for secret in find_secrets(text))
