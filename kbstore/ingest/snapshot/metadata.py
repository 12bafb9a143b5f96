"""What a stored package says about itself, in its METADATA, PKG-INFO or package.json."""

import json
import re
from email.parser import HeaderParser
from typing import NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import Connection

from kbstore.core.text import one_line, storable
from kbstore.core.url_marks import marks_of
from kbstore.core.urls import absolute, without_user_info
from kbstore.store import files
from kbstore.store.documents import load_content
from kbstore.store.versions import Version

_LONGEST_SUMMARY = 300
# These match a link's label in lower case, without its spaces and punctuation.
_MANUAL_LABEL = re.compile(
    r"(?:online|user|api|project)?(?:doc(?:s|umentation)?|manual|guide|reference)(?:rtd|stable|latest|site|url)?"
    r"|readthedocs"
)
_HOME_LABEL = re.compile(r"home(?:page)?|website")
_MANUAL_ADDRESS = re.compile(
    r"\b(?:docs?|documentation|manual|guide|reference|readthedocs|rtfd|latest|stable|git(?:hub|lab)\.io)\b"
)
# These match a host and path. A registry is known by the path of its page for a package, whoever runs it.
_CODE_HOST = re.compile(
    r"(?:www\.|raw\.|gist\.)?(?:git(?:hub(?:usercontent)?|lab|ee|ea)?|bitbucket|codeberg|sourceforge|launchpad|hg)"
    r"\.(?!readthedocs\.|github\.io/)"
)
_REGISTRY_PAGE = re.compile(r"[^/]+/(?:project|package|pypi|p)/(?:@[^/]+/)?[^/]+(?:/v)?(?:/\d[^/]*)?/?$")
_BADGE = re.compile(r"(?:img\.shields|badgen?)\.|.*(?:/badges?(?:/|$)|\.(?:svg|png)$)")


class DocumentationSite(NamedTuple):
    url: str
    # The address names this release or its series. Any other may show a later one.
    is_of_release: bool


class _Metadata(NamedTuple):
    summary: str = ""
    # Addresses that may be the manual, the likeliest first.
    addresses: tuple[str, ...] = ()


def summary(connection: Connection, version: Version) -> str:
    """Return the package's one-line description, or an empty string."""
    return one_line(storable(_metadata(connection, version).summary), _LONGEST_SUMMARY)


def documentation_site(connection: Connection, version: Version) -> DocumentationSite | None:
    for address in _metadata(connection, version).addresses:
        if not (url := absolute(without_user_info(storable(address).strip()))):
            continue
        parts = urlsplit(url)
        place = f"{parts.hostname}{parts.path}".lower()
        if not any(pattern.match(place) for pattern in (_CODE_HOST, _REGISTRY_PAGE, _BADGE)):
            numbered = (mark for mark in marks_of(url, f"{parts.scheme}://") if re.search(r"\d", mark.word))
            return DocumentationSite(url, any(mark.names_version(version.tree.release or "") for mark in numbered))
    return None


def _metadata(connection: Connection, version: Version) -> _Metadata:
    for path, parse in (("METADATA", _from_headers), ("PKG-INFO", _from_headers), ("package.json", _from_manifest)):
        if file := files.file_at(connection, version.id, path):
            return parse(load_content(connection, file.document_id).text)
    return _Metadata()


def _from_headers(text: str) -> _Metadata:
    headers = HeaderParser().parsestr(text)
    pairs = (each.partition(",") for each in headers.get_all("Project-URL", []))
    links = [(_letters(label), url) for label, _, url in pairs]
    manuals = [url for label, url in links if _MANUAL_LABEL.fullmatch(label)]
    homes = [url for label, url in links if _HOME_LABEL.fullmatch(label)] + headers.get_all("Home-page", [])
    # A home page may be its author's or a company's. One that is named after the package is the package's own.
    name = _letters(headers.get("Name", ""))
    own = [url for url in homes if _MANUAL_ADDRESS.search(url.lower()) or (name and name in _letters(url))]
    # Old build tools write this word where the author gave nothing.
    return _Metadata(headers.get("Summary", "").removeprefix("UNKNOWN"), (*manuals, *own))


def _from_manifest(text: str) -> _Metadata:
    try:
        manifest = {key: value for key, value in json.loads(text).items() if isinstance(value, str)}
    except (ValueError, AttributeError, RecursionError):
        return _Metadata()
    return _Metadata(manifest.get("description", ""), (manifest.get("homepage", ""),))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
