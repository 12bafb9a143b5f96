"""Read the indexes that pip is set to use, by their simple API.

pip cannot fetch a source archive without running its build code, and it hides the wheels of other platforms.
"""

import hashlib
import ssl
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException
from netrc import NetrcParseError, netrc
from os import getenv
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from selectolax.lexbor import LexborHTMLParser

from kbstore.core.certificates import tls_context
from kbstore.core.urls import without_user_info
from kbstore.errors import ContentError

LARGEST_DOWNLOAD = 2**30
_LARGEST_LISTING = 2**26


class IndexFile(NamedTuple):
    name: str
    version: Version
    is_yanked: bool
    # Its digest is in the fragment.
    url: str
    # The page that lists it, with the login that its setting holds.
    page: str


def listed_files(project: str, settings: Mapping[str, str]) -> Iterator[IndexFile]:
    """`settings` are pip's. Like pip, this passes over an index that cannot be read."""
    indexes = [settings.get("index-url", "https://pypi.org/simple"), *settings.get("extra-index-url", "").split()]
    if settings.get("no-index", "").lower() in ("1", "true", "t", "yes", "y", "on"):
        indexes = []
    pages = [f"{url.rstrip('/')}/{project}/{'index.html' * url.startswith('file:')}" for url in indexes]
    for page in pages + settings.get("find-links", "").split():
        with suppress(OSError, HTTPException, ValueError), _open(page, page, settings) as answer:
            for link in LexborHTMLParser(answer.read(_LARGEST_LISTING)).css("a[href]"):
                url = urljoin(getattr(answer, "url", page), link.attrs["href"])
                name = unquote(urlsplit(url).path).rpartition("/")[2]
                # Installers, eggs and versions that predate PEP 440 have names that do not parse.
                with suppress(ValueError):
                    owner, version, *_ = (parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename)(name)
                    if owner == project:
                        yield IndexFile(name, version, "data-yanked" in link.attributes, url, page)


def download_file(file: IndexFile, settings: Mapping[str, str], folder: Path) -> Path:
    url, _, fragment = file.url.partition("#")
    algorithm, _, expected = fragment.partition("=")
    if algorithm not in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        raise ContentError(f"the index gives no digest for {file.name}; download it yourself, and snapshot that file")
    digest, saved = hashlib.new(algorithm), folder / ("package.whl" if file.name.endswith(".whl") else "source")
    with _open(url, file.page, settings) as answer, saved.open("wb") as stream:
        while piece := answer.read(2**20):
            digest.update(piece)
            stream.write(piece)
            if stream.tell() > LARGEST_DOWNLOAD:
                raise ContentError(f"{file.name} is larger than {LARGEST_DOWNLOAD >> 20:,} MB")
    if digest.hexdigest() != expected.lower():
        raise ContentError(f"{file.name} does not match the digest that the index gives for it")
    return saved


def _open(url: str, page: str, settings: Mapping[str, str]) -> IO[bytes]:
    request = Request(without_user_info(url), headers={"Accept": "text/html, */*;q=0.1"})
    # The login goes to the index's own scheme, host and port, and does not follow a redirect.
    if urlsplit(request.full_url)[:2] == urlsplit(without_user_info(page))[:2] and (login := _login(page)):
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    context = ssl.create_default_context(cafile=settings["cert"]) if settings.get("cert") else tls_context()
    proxies = dict.fromkeys(("http", "https"), settings["proxy"]) if settings.get("proxy") else None
    answer: IO[bytes] = build_opener(HTTPSHandler(context=context), ProxyHandler(proxies)).open(request, timeout=30)
    return answer


def _login(page: str) -> str | None:
    parts = urlsplit(page)
    if parts.username:
        return unquote(f"{parts.username}:{parts.password or ''}")
    with suppress(OSError, NetrcParseError):
        if entry := netrc(getenv("NETRC")).authenticators(parts.hostname or ""):
            return f"{entry[0]}:{entry[2]}"
    return None
