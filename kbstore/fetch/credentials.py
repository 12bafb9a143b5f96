"""What the user gave to log in with. It goes to one origin, and is never stored."""

import json
import os
import re
import time
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from kbstore.core.config import FetchConfig
from kbstore.core.urls import REDACTED, origin_of, path_of, start_url, with_scheme
from kbstore.errors import UsageError

_SECRET_PARAMETER = re.compile(
    r"[\w.-]*(?:token|(?:api|access|secret)[_-]?key|password|secret|signature|credential)=.+|(?:auth|jwt|key|sig)=.{16,}",
    re.IGNORECASE,
)
# Headers that any browser sends. Any other may be a login.
_HARMLESS_HEADERS = re.compile(
    r"accept(?:-\w+)?|user-agent|referer|origin|from|cache-control|pragma|content-type|dnt|priority|sec-(?:fetch|ch|gpc).*"
    r"|upgrade-insecure-requests|x-requested-with",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"token|sess|auth|secret|key|sid|jwt|csrf|xsrf|pass|login|cred", re.IGNORECASE)
_RANDOM_RUN = re.compile(r"(?<![A-Za-z0-9])(?![A-Za-z][a-z]{0,24}\d{0,4}(?![A-Za-z0-9]))[A-Za-z0-9]{8,}")


@dataclass
class Credentials:
    origin: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    parameters: list[str] = field(default_factory=list, repr=False)
    cookies: list[dict[str, str]] = field(default_factory=list, repr=False)
    local_storage: list[dict[str, str]] = field(default_factory=list, repr=False)
    secrets: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def gather(cls, typed_url: str, config: FetchConfig) -> tuple[str, Self]:
        """Split a typed URL into its public part and the credentials in it and in the settings."""
        url = start_url(typed_url)
        found = cls(origin_of(url), {name.title(): value for name, value in config.headers.items()})
        values = [value for name, value in found.headers.items() if not _HARMLESS_HEADERS.fullmatch(name)]
        if user_info := re.match(r"[^/]*//([^/?#]*)@", with_scheme(typed_url)):
            user, _, password = map(unquote, user_info[1].partition(":"))
            found.headers["Authorization"] = "Basic " + b64encode(f"{user}:{password}".encode()).decode()
            # Many services take a token in the user's place.
            values += [found.headers["Authorization"], password or user, *_secrets_in("", user)]
        url, found.parameters = split_tokens(url)
        if config.storage_state:
            found._read_storage_state(config.storage_state)
        values += [pair.partition("=")[2] for pair in found.parameters]
        values += [
            part for item in found.cookies + found.local_storage for part in _secrets_in(item["name"], item["value"])
        ]
        # A value may be `Bearer TOKEN`, or cookies as `name=TOKEN; name=TOKEN`.
        parts = [part for value in values for part in re.split(r"(?:^|;)\s*[\w.-]+=(?=[^=])|[\s;]+", value)]
        pieces = {spelling for part in parts for spelling in (part, unquote(part)) if spelling not in url}
        found.secrets = sorted(filter(_is_distinctive, pieces), key=len, reverse=True)
        return url, found

    def _read_storage_state(self, path: str | os.PathLike[str]) -> None:
        try:
            state = json.loads(Path(os.path.expanduser(path)).read_bytes())
            self.cookies = [
                _cookie(cookie)
                for cookie in state["cookies"]
                if is_in_domain(self.origin, cookie["domain"])
                and not 0 < float(cookie.get("expires") or -1) < time.time()
            ]
            for entry in state.get("origins", ()):
                if entry["origin"] == self.origin:
                    self.local_storage = [
                        {"name": str(item["name"]), "value": str(item["value"])} for item in entry["localStorage"]
                    ]
        except OSError as error:
            raise UsageError(f"the storage state {path} cannot be read: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{path} is not a Playwright storage state (JSON with `cookies` and `origins`)") from None
        if not self.cookies and not self.local_storage:
            raise UsageError(f"the storage state {path} holds no valid cookie or storage for {self.origin}")

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of the kinds of credentials that were given, without their values."""
        others = {"URL token": self.parameters, "storage state": self.cookies or self.local_storage}
        headers = (name for name in self.headers if not _HARMLESS_HEADERS.fullmatch(name))
        return tuple(sorted([*headers, *(name for name, given in others.items() if given)]))

    def cookies_for(self, url: str) -> dict[str, str]:
        return cookies_on_path(self.cookies, url)

    def signed(self, url: str) -> str:
        return f"{url}{'&' if '?' in url else '?'}{'&'.join(self.parameters)}" if self.parameters else url

    def scrub(self, text: str) -> str:
        """Mask the credentials in a text. Sites echo tokens in links, errors and debug pages."""
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text

    def scrub_bytes(self, body: bytes) -> bytes:
        for secret in self.secrets:
            body = body.replace(secret.encode(), REDACTED.encode())
        return body


def _cookie(saved: dict[str, Any]) -> dict[str, str]:
    cookie = {"name": saved["name"], "value": str(saved["value"]), "path": saved.get("path") or "/"}
    if not "".join(cookie.values()).isprintable():
        raise ValueError("it would break its header's line")
    return cookie


def cookies_on_path(cookies: Iterable[Mapping[str, str]], url: str) -> dict[str, str]:
    return {cookie["name"]: cookie["value"] for cookie in cookies if path_of(url).startswith(cookie["path"])}


def is_in_domain(origin: str, domain: str) -> bool:
    """Whether a cookie with this domain is sent to the origin."""
    return f".{urlsplit(origin).hostname}".endswith("." + domain.lstrip("."))


def split_tokens(url: str) -> tuple[str, list[str]]:
    """The URL without the parameters that are credentials, and those parameters."""
    address, _, query = url.partition("?")
    tokens = [pair for pair in query.split("&") if _SECRET_PARAMETER.fullmatch(pair)]
    rest = "&".join(pair for pair in query.split("&") if pair not in tokens)
    return (f"{address}?{rest}".rstrip("?") if tokens else url), tokens


def _secrets_in(name: str, value: str) -> list[str]:
    """The secret parts of a cookie or stored value. Others, such as a theme's name, may rightly appear in pages."""
    if value.startswith(("/", "%2F", "http://", "https://", "http%3A", "https%3A")):
        pairs = re.split(r"[?&#]", unquote(value))[1:]
        return [pair.partition("=")[2] for pair in pairs if _SECRET_PARAMETER.fullmatch(pair)]
    if value.startswith(("{", "[")):
        return [each for pair in re.findall(r'"([^"]*)"\s*:\s*"([^"]*)"', value) for each in _secrets_in(*pair)]
    return [value] if len(value) > 11 and (_SECRET_NAME.search(name) or _RANDOM_RUN.search(value)) else []


def _is_distinctive(value: str) -> bool:
    """Whether a value can be masked in pages without masking ordinary words and numbers."""
    is_words = re.fullmatch(r"[A-Z]?[a-z]{1,13}(?:[-_/][A-Z]?[a-z]{1,13})?|[\d.-]{1,13}", value)
    return len(value) >= 6 and not is_words
