"""Read the indexes that pip is set to use, by their simple API.

pip cannot fetch a source archive without running its build code, and it hides the wheels of other platforms.
"""

import hashlib
import re
import ssl
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from importlib import import_module
from ipaddress import ip_address
from netrc import NetrcParseError, netrc
from os import getenv
from pathlib import Path
from typing import IO, NamedTuple
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from selectolax.lexbor import LexborHTMLParser

from kbstore.core.certificates import tls_context
from kbstore.core.urls import without_user_info
from kbstore.errors import ContentError
from kbstore.fetch.programs import find_program, run_program

LARGEST_DOWNLOAD = 2**30
_LARGEST_LISTING = 2**26


class IndexFile(NamedTuple):
    name: str
    version: Version
    is_yanked: bool
    # The URL's fragment holds the file's digest.
    url: str
    # The URL of the page that lists the file, with any login that pip's setting has in it.
    page: str

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


@cache
def default_index() -> str:
    """The index that pip uses when none is set. Only its help says which."""
    usage = run_program([sys.executable, "-P", "-m", "pip", "download", "--help", "--isolated"]).stdout
    found = re.search(r"\(default(https://[^)]+)\)", "".join(usage.split()))
    return found[1] if found else ""


def listed_files(project: str, settings: Mapping[str, str]) -> Iterator[IndexFile]:
    """`settings` are pip's. Like pip, this passes over an index that is insecure or cannot be read."""
    indexes = [settings.get("index-url") or default_index(), *settings.get("extra-index-url", "").split()]
    if settings.get("no-index", "").lower() in ("1", "true", "t", "yes", "y", "on"):
        indexes = []
    pages = [f"{url.rstrip('/')}/{project}/{'index.html' * url.startswith('file:')}" for url in indexes]
    for page in pages + settings.get("find-links", "").split():
        if not _is_secure(page, settings):
            continue
        with suppress(OSError, HTTPException, ValueError), _open(page, page, settings) as answer:
            for link in LexborHTMLParser(answer.read(_LARGEST_LISTING)).css("a[href]"):
                url = urljoin(getattr(answer, "url", page), link.attrs["href"])
                name = unquote(urlsplit(url).path).rpartition("/")[2]
                # Installers, eggs and versions that predate PEP 440 have names that do not parse.
                with suppress(ValueError):
                    owner, version, *_ = (parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename)(name)
                    if owner == project:
                        yield IndexFile(name, version, "data-yanked" in link.attributes, url, page)


def download_file(file: IndexFile, settings: Mapping[str, str], folder: Path, limit: int = LARGEST_DOWNLOAD) -> Path:
    url, _, fragment = file.url.partition("#")
    algorithm, _, expected = fragment.partition("=")
    if algorithm not in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        raise ContentError(f"the index gives no digest for {file.name}; download it yourself, and snapshot that file")
    digest, saved = hashlib.new(algorithm), folder / ("package.whl" if file.is_wheel else "source")
    with _open(url, file.page, settings) as answer, saved.open("wb") as stream:
        size = getattr(answer, "length", None) or 0
        while size <= limit and (piece := answer.read(2**20)):
            digest.update(piece)
            stream.write(piece)
            size = max(size, stream.tell())
    if size > limit:
        raise ContentError(f"{file.name} is larger than {limit >> 20:,} MB")
    if digest.hexdigest() != expected.lower():
        raise ContentError(f"{file.name} does not match the digest that the index gives for it")
    return saved


def _is_trusted_host(url: str, settings: Mapping[str, str]) -> bool:
    parts = urlsplit(without_user_info(url).lower())
    return not {parts.hostname, parts.netloc}.isdisjoint(settings.get("trusted-host", "").lower().split())


def _is_secure(url: str, settings: Mapping[str, str]) -> bool:
    """pip uses plain HTTP only with this machine and with its trusted hosts."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme != "http" or parts.hostname == "localhost" or _is_trusted_host(url, settings):
            return True
        return ip_address(parts.hostname or "").is_loopback
    return False


class _TlsHandler(HTTPSHandler):
    """Applies pip's TLS settings host by host, since a redirect may lead away from a trusted host."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__()
        self._settings = settings

    def https_open(self, req: Request) -> HTTPResponse:
        client_certificate = self._settings.get("client-cert")
        if not _is_trusted_host(req.full_url, self._settings):
            context = tls_context(self._settings.get("cert"), client_certificate)
        else:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if client_certificate:
                context.load_cert_chain(client_certificate)
        return self.do_open(HTTPSConnection, req, context=context)


def _open(url: str, page: str, settings: Mapping[str, str]) -> IO[bytes]:
    """The index's login goes only to the scheme, host and port of `page`."""
    url = without_user_info(url)
    if urlsplit(url)[:2] != urlsplit(without_user_info(page))[:2]:
        return _request(url, None, settings)
    try:
        return _request(url, _login(page), settings)
    except HTTPError as error:
        if error.code != 401 or not (login := _keyring_login(page, settings.get("keyring-provider"))):
            raise
    return _request(url, login, settings)


def _request(url: str, login: str | None, settings: Mapping[str, str]) -> IO[bytes]:
    request = Request(url, headers={"Accept": "text/html, */*;q=0.1"})
    if login:
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    proxies = dict.fromkeys(("http", "https"), settings["proxy"]) if settings.get("proxy") else None
    try:
        answer: IO[bytes] = build_opener(_TlsHandler(settings), ProxyHandler(proxies)).open(request, timeout=30)
    except HTTPError as error:
        # It holds the connection open, for a body that nobody reads.
        error.close()
        raise
    return answer


def _login(page: str) -> str | None:
    """As pip does, prefer a password in the URL, then .netrc, then a token in the place of the URL's user."""
    parts = urlsplit(page)
    with suppress(OSError, NetrcParseError):
        if parts.password is None and (entry := netrc(getenv("NETRC")).authenticators(parts.hostname or "")):
            return f"{entry[0]}:{entry[2]}"
    return unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None


def _keyring_login(page: str, provider: str | None) -> str | None:
    """Ask for the index's URL, and then for its host. Like `pip --no-input`, ask only a provider that was named."""
    user, index = unquote(urlsplit(page).username or ""), urljoin(without_user_info(page), "..")
    for service in (index, urlsplit(index).netloc):
        if provider == "import":
            # The package may be missing, and each of its backends has errors of its own.
            with suppress(Exception):
                if found := import_module("keyring").get_credential(service, user or None):
                    return f"{found.username}:{found.password}"
        elif provider == "subprocess" and user and (program := find_program("keyring")):
            done = run_program([str(program), "get", service, user])
            if not done.returncode:
                return f"{user}:{done.stdout.strip()}"
    return None
