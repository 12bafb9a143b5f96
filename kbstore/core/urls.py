"""One spelling for each URL. It has a fragment only if that is a hash route, such as `#/guide`."""

import re
from functools import lru_cache
from urllib.parse import unquote

from ada_url import join_url

from kbstore.errors import UsageError

LONGEST_URL = 2000
REDACTED = "REDACTED"

_NOISE_PARAMETER = re.compile(
    rf"(?:utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|_ga|jsessionid|phpsessid|aspsessionid\w*)=.*|.*={REDACTED}"
    # Any other numbers or names the sessions of a conference, and not those of a visitor.
    r"|session_?id=.*\b(?=\d*[a-z])(?=[a-z]*\d)[a-z\d]{16}.*",
    re.IGNORECASE,
)
_PATH_SESSION = re.compile(r";jsessionid=[^?/]*", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://)[^/?#\s]*@")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_INDEX_FILE = re.compile(r"/(?:(?:index|default)\.(?:html?|php|aspx?))?$")
_ROUTE = re.compile(r"!?/[^#]*")
# docsify names a heading so.
_ROUTE_ANCHOR = re.compile(r"(?<=[?&])id=(?!\d+(?:&|$))[^&]*")


def _canonical_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    return character if character.isascii() and (character.isalnum() or character in "-_~") else match[0].upper()


def without_user_info(text: str) -> str:
    return _USER_INFO.sub("", text)


@lru_cache(maxsize=20_000)
def _resolve(base: str, reference: str) -> str | None:
    try:
        url = join_url(base, reference).partition("#")[0]
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")) or len(url) > LONGEST_URL:
        return None
    return _without_private_parts(_ESCAPE.sub(_canonical_escape, url) if "%" in url else url)


def _without_private_parts(url: str) -> str:
    if "@" in url:
        url = without_user_info(url)
    if ";" in url:
        url = _PATH_SESSION.sub("", url)
    if "?" in url:
        address, _, query = url.partition("?")
        kept = "&".join(pair for pair in query.split("&") if pair and not _NOISE_PARAMETER.fullmatch(pair))
        url = f"{address}?{kept}" if kept else address
    return url


def resolve(base: str, reference: str) -> str | None:
    """An absolute web URL with no fragment, password or tracking parameter; None for anything else."""
    reference = reference.partition("#")[0].strip()
    # Pages of one folder share most of their links, and so their cache entries.
    return _resolve(base if reference[:1] in ("", "?") else folder_of(base), reference)


def with_route(url: str, reference: str) -> str:
    """`url` with the reference's fragment, if that is a hash route which leads past the first page."""
    match = _ROUTE.match(reference.partition("#")[2].strip())
    if match is None:
        return url
    bang, _, rest = _ROUTE_ANCHOR.sub("", match[0]).partition("/")
    # Spelled as a path is.
    spelled = absolute(f"http://route/{rest}")
    route = spelled.removeprefix("http://route/") if spelled else ""
    return f"{url}#{bang}/{route}" if route and len(url + route) < LONGEST_URL else url


def without_route(url: str) -> str:
    return url.partition("#")[0]


def split_location(location: str) -> tuple[str, str]:
    """A page's URL, and the anchor in it."""
    address, _, anchor = location.partition("#")
    routed = with_route(address, location)
    return (address, anchor) if routed == address else (routed, anchor.partition("#")[2])


def citable(reference: str, base: str | None = None) -> str:
    """A link's address as it is kept with a text: relative if it was, and with no password or session id."""
    address, hash_sign, fragment = reference.strip()[:LONGEST_URL].partition("#")
    if base:
        address = resolve(base, address) or address
    if address[:11].lower().startswith(("data:", "javascript:")):
        return ""
    return _without_private_parts(address) + hash_sign + fragment


def absolute(url: str) -> str | None:
    return _resolve(url, url) if url[:8].lower().startswith(("http://", "https://")) else None


def with_scheme(typed: str) -> str:
    """Accept `example.com/docs` as a browser's address bar does."""
    typed = typed.strip()
    if re.match(r"(localhost|[\d.]{7,})(:\d+)?(/|$)", typed):
        return f"http://{typed}"
    return f"https://{typed}" if re.match(r"[\w-]+(\.[\w-]+)+(:\d+)?(/|$)", typed) else typed


def start_url(typed: str) -> str:
    url = absolute(with_scheme(typed))
    if url is None:
        shown = re.sub(r"[^/\s]*@", "", typed).partition("?")[0][:200]
        raise UsageError(f"{shown!r} is not a valid web address; give one like https://example.com/docs/")
    return url


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """With its port, if it names one."""
    return origin_of(url).partition("://")[2]


def path_of(url: str) -> str:
    return without_route(url)[url.index("/", 8) :].partition("?")[0]


def folder_of(url: str) -> str:
    address = without_route(url).partition("?")[0]
    return address[: address.rfind("/") + 1]


def family_of(url: str) -> str:
    """Equal for URLs that are often one page: they differ in the query, the route, an index file or a last slash."""
    return _INDEX_FILE.sub("", without_route(url).partition("?")[0])


def readable_path(url: str) -> str:
    return re.sub(r"\.\w{2,5}$", "", unquote(url[url.index("/", 8) :]))


def readable_name(url: str) -> str:
    return readable_path(url).rstrip("/").rpartition("/")[2]
