"""Host, Origin, rate and token checks, in front of every route."""

import hmac
import math
import socket
import time
from base64 import b64decode
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

import limits
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kbstore.errors import UsageError
from kbstore.server.page import STATIC_FILES, locked_page

# These give no stored content, so they need no token.
_OPEN_PATHS = {"/health", "/openapi.json"}


@dataclass(frozen=True)
class ServerConfig:
    host: str = "127.0.0.1"
    token: str | None = None
    allowed_hosts: tuple[str, ...] = ()
    rate_limit: str = "600/minute"
    allow_crawl: bool = False
    allow_private: bool = False

    def __post_init__(self) -> None:
        if not self.token and not _is_loopback(self.host):
            raise UsageError(
                f"set KBSTORE_API_TOKEN to listen on {self.host!r}: without a token, only loopback is allowed"
            )
        try:
            limits.parse(self.rate_limit)
        except ValueError:
            raise UsageError(f"the rate limit must look like 600/minute, not {self.rate_limit!r}") from None


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _typed_fields(scheme: str, credentials: str) -> list[str]:
    """The user name and password from a browser's own prompt, which does not say which of them takes the token.

    A browser sends these to one port only, whereas a cookie would reach every server on the host.
    """
    try:
        typed = b64decode(credentials).decode() if scheme.lower() == "basic" else ""
    except ValueError:
        return []
    # Chat programs put spaces and curly quotes around what is copied.
    return [each.strip().strip("“”‘’„") for each in (typed.removesuffix(":"), typed.partition(":")[2])]


class Guard:
    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config
        self._named_hosts = {_hostname(f"//{name}") for name in config.allowed_hosts}
        self._limit = limits.parse(config.rate_limit)
        self._limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] != "lifespan" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._is_our_name(_hostname(f"//{host}")):
            return _refuse(421, "this server does not answer to that Host; see --allow-host")
        # The page's own files skip the Origin check, since a proxy may have rewritten the Host that it must match.
        if scope["path"] in STATIC_FILES:
            return None
        if self._is_from_elsewhere(headers):
            return _refuse(403, "requests from other origins are refused")
        if scope["path"] in _OPEN_PATHS:
            return None
        # The rate is checked before the token, so that guesses at the token are limited too.
        client = (scope.get("client") or ("",))[0]
        if not self._limiter.hit(self._limit, client):
            wait = self._limiter.get_window_stats(self._limit, client).reset_time - time.time()
            return _refuse(429, f"over the limit of {self._limit}", {"Retry-After": str(max(1, math.ceil(wait)))})
        scheme, _, given = headers.get("authorization", "").partition(" ")
        token = self._config.token
        if not token or (scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), token.encode())):
            return None
        # A browser sends a password unasked, so that opens only the page, which cannot write.
        if scope["path"] == "/":
            is_right = any(hmac.compare_digest(each.encode(), token.encode()) for each in _typed_fields(scheme, given))
            return None if is_right else locked_page()
        return _refuse(401, "give the server's token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Bearer"})

    def _is_from_elsewhere(self, headers: Headers) -> bool:
        if (origin := headers.get("origin")) is not None:
            return origin.partition("://")[2] != headers.get("host") and _hostname(origin) not in self._named_hosts
        # Images and scripts are fetched with no Origin. Another site could start searches with them, unseen.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return is_foreign and headers.get("sec-fetch-dest") != "document"

    def _is_our_name(self, name: str) -> bool:
        """Guard against DNS rebinding, where a web page reaches a private server by pointing its own name there."""
        if _is_loopback(name) or name in self._named_hosts:
            return True
        own_names = (self._config.host.lower(), socket.gethostname().lower())
        return not _is_loopback(self._config.host) and (_is_address(name) or name in own_names)


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
