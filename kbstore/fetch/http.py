"""The default fetcher: one HTTP request, with its limits, its credentials and the address guard."""

import os
import re
import time
from collections import defaultdict
from functools import cache

import aiohttp
from yarl import URL

from kbstore.core.certificates import tls_context
from kbstore.core.config import FetchConfig
from kbstore.core.proxies import machine_proxy
from kbstore.core.text import storable
from kbstore.core.urls import origin_of, without_user_info
from kbstore.errors import FetchError
from kbstore.extract.formats.table import ACCEPT, FORMATS, page_format
from kbstore.fetch.addresses import REFUSAL, AddressGuard
from kbstore.fetch.challenges import IS_CHALLENGE, declares_challenge
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.messages import Request, Response
from kbstore.fetch.site_maps import LARGEST_MAP

LARGEST_PAGE = FORMATS["html"].largest
_ENOUGH_TO_READ = {"preview": 64 * 1024, "robots": 500 * 1024}
_LONGEST_HEADER = 64 * 1024
# JSON or YAML is a page only if it describes an API. The download stops if its start shows no sign of that.
_API_SHOWS_WITHIN = 64 * 1024
_API_KEY = re.compile(rb"""\b(?:openapi|swagger|basePath|paths|components|definitions|webhooks)["']?\s*:""")


class HttpFetcher:
    def __init__(self, config: FetchConfig, credentials: Credentials) -> None:
        self._config = config
        self._credentials = credentials
        self._guard = AddressGuard(credentials.origin, config)
        # aiohttp's own use of the environment would also send passwords from ~/.netrc.
        self._machine_proxy = cache(machine_proxy)
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        # A jar for each origin, since one jar shares cookies between ports and subdomains.
        self._jars: dict[str, aiohttp.CookieJar] = defaultdict(lambda: aiohttp.CookieJar(unsafe=True))

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def fetch(self, request: Request) -> Response:
        try:
            return await self._exchange(request)
        except TimeoutError:
            raise FetchError(f"no complete answer within {self._config.timeout:g} s", "timeout") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._explain(error) from None

    async def _exchange(self, request: Request) -> Response:
        await self._guard.prepare()
        origin = origin_of(request.url)
        proxy = self._config.proxy or self._machine_proxy(origin)
        if proxy:
            await self._guard.check(request.url)
        is_trusted = request.with_credentials and origin == self._credentials.origin
        url = URL(self._credentials.signed(request.url) if is_trusted else request.url, encoded=True)
        async with self._session(proxied=bool(proxy)).request(
            request.method,
            url,
            headers=self._headers(request, url, origin, is_trusted),
            data=request.body,
            proxy=proxy,
            ssl=tls_context() if "https:" in (origin[:6], (proxy or "")[:6]) else True,
            allow_redirects=False,
        ) as answer:
            # This error is final, and keeps a challenge's scripts and cookies from the browser. A robots.txt that is
            # refused with a 403 only means that the site has no rules.
            if declares_challenge(answer.headers) and (request.purpose, answer.status) != ("robots", 403):
                raise FetchError(IS_CHALLENGE)
            if "Set-Cookie" in answer.headers:
                self._jars[origin].update_cookies(answer.cookies, url)
            headers = {name.lower(): storable(value) for name, value in answer.headers.items()}
            # Rules for all robots go first, or once joined they would seem to be for a robot named before them.
            if len(robots := answer.headers.getall("X-Robots-Tag", [])) > 1:
                headers["x-robots-tag"] = storable(", ".join(sorted(robots, key=lambda rule: ":" in rule)))
            response = Response(answer.status, headers | _cache_marks(answer))
            # A proxy may resolve the name to another address than this machine does.
            response.answered_at, response.is_private = time.monotonic(), not proxy and self._guard.is_private(origin)
            response.body = await _read_body(answer, request)
            return response

    def _headers(self, request: Request, url: URL, origin: str, is_trusted: bool) -> dict[str, str]:
        headers = {name.title(): value for name, value in request.headers.items()}
        cookies: dict[str, str] = {}
        if is_trusted:
            headers |= self._credentials.headers
            cookies = self._credentials.cookies_for(request.url)
        if request.with_credentials and origin in self._jars:
            cookies |= _cookies_as_set(self._jars[origin], url)
        if cookies := cookies | dict(request.cookies if request.with_credentials else {}):
            pairs = [headers.get("Cookie"), *(f"{name}={value}" for name, value in cookies.items())]
            headers["Cookie"] = "; ".join(filter(None, pairs))
        return headers

    def _session(self, *, proxied: bool) -> aiohttp.ClientSession:
        if proxied not in self._sessions:
            self._sessions[proxied] = aiohttp.ClientSession(
                # The user's own proxy may well be private.
                connector=aiohttp.TCPConnector(limit=0, socket_factory=None if proxied else self._guard.open_socket),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": self._config.user_agent, "Accept": ACCEPT},
                timeout=aiohttp.ClientTimeout(total=self._config.timeout),
                max_line_size=_LONGEST_HEADER,
                max_field_size=_LONGEST_HEADER,
            )
        return self._sessions[proxied]

    def _explain(self, error: Exception) -> FetchError:
        if REFUSAL in f"{error} {getattr(error, 'os_error', '')}":
            return FetchError(REFUSAL)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", None) or error.certificate_error
            advice = "if a private authority issued it, name that authority's certificate in SSL_CERT_FILE"
            return FetchError(f"its TLS certificate is not valid ({cause}); {advice}", "connection")
        if isinstance(error, aiohttp.ClientConnectorDNSError):
            return FetchError(f"the host name {error.host} could not be resolved", "connection")
        if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(error, aiohttp.ClientSSLError):
            cause = _connection_failure(error.os_error)
            place = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
            return FetchError(f"{cause} at {place}{error.host}:{error.port}", "connection")
        detail = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        message = self._credentials.scrub(without_user_info(" ".join(detail.split())))[:300] or type(error).__name__
        return FetchError(storable(message), "final" if isinstance(error, ValueError) else "connection")


def _connection_failure(error: OSError) -> str:
    """Windows gives its network errors the errno of an invalid argument, so there the type or message must tell."""
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    cause = error.strerror if getattr(error, "winerror", None) else error.errno and os.strerror(error.errno)
    return (cause or "no connection").lower()


def _cache_marks(answer: aiohttp.ClientResponse) -> dict[str, str]:
    """Each cache on the way may add a line of its own."""
    names = (name for name in ("cache-status", "x-cache") if name in answer.headers)
    return {name: storable(", ".join(answer.headers.getall(name))) for name in names}


def _cookies_as_set(jar: aiohttp.CookieJar, url: URL) -> dict[str, str]:
    """Each cookie's value exactly as the site set it. `filter_cookies` alone would drop quotes, or add them."""
    as_set = {(morsel.key, morsel.value): morsel.coded_value for morsel in jar}
    return {name: as_set.get((name, morsel.value), morsel.value) for name, morsel in jar.filter_cookies(url).items()}


async def _read_body(answer: aiohttp.ClientResponse, request: Request) -> bytes:
    limit = LARGEST_MAP if request.purpose == "map" else LARGEST_PAGE
    if request.purpose != "resource" and answer.status >= 300:
        # A short body is read so that the connection can be used again.
        return await answer.content.read(4096) if answer.content.is_eof() else b""
    must_be_api = False
    if request.purpose in ("page", "preview"):
        found = page_format(request.url, answer.headers.get("Content-Type", ""))
        if found is None:
            return b""
        limit, must_be_api = found.largest, found.name in ("json", "yaml")
    enough = _ENOUGH_TO_READ.get(request.purpose)
    too_large = FetchError(f"larger than the limit of {limit >> 20} MB")
    if not (enough or must_be_api) and (answer.content_length or 0) > limit:
        raise too_large
    pieces = []
    size = 0
    # The size is counted after decompression, so a small compressed body cannot pass the limit.
    async for piece in answer.content.iter_any():
        pieces.append(piece)
        size += len(piece)
        if enough and size >= enough:
            return b"".join(pieces)[:enough]
        if must_be_api and size >= _API_SHOWS_WITHIN:
            if not _API_KEY.search(start := b"".join(pieces)):
                return start
            must_be_api = False
        if size > limit:
            raise too_large
    return b"".join(pieces)
