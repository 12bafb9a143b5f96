"""The maps that sites publish of themselves, read as data. A broken one gives an empty map."""

import re
import zlib
from html import unescape

from kbstore.core.text import decode_page, storable
from kbstore.core.urls import resolve
from kbstore.core.values import SiteMap
from kbstore.extract.reading import content_links
from kbstore.fetch.generator_maps import reader_of
from kbstore.fetch.map_builder import MapBuilder

LARGEST_MAP = 50 * 2**20
_LOCATION = re.compile(r"<(?:\w+:)?(url|sitemap)[\s>]|<(?!image|video)(?:\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<]*)")
_FEED = re.compile(r"<(?:rss|feed|rdf:RDF)[\s>]")
_FEED_ENTRY = re.compile(r"<(?:item|entry)[\s>]")
_FEED_FIELD = re.compile(r"<(title|link)(\s[^<>]*)?>\s*(?:<!\[CDATA\[)?([^<]*)")
_LINK_ATTRIBUTE = re.compile(r"""\s(rel|href)\s*=\s*["']([^"']*)""")
_INVENTORY_LINE = re.compile(r"^(.{1,300}?) \S+:\S+ -?\d+ (\S*) (.*)", re.MULTILINE)


def read_site_map(url: str, body: bytes, page_suffix: str = ".html") -> SiteMap:
    """`page_suffix` turns a Sphinx document name into a URL: `.html`, or `/` on sites with folder URLs."""
    builder = MapBuilder(url, page_suffix)
    name = url.partition("?")[0].rpartition("/")[2]
    try:
        if name == "objects.inv":
            _read_inventory(_inflate(body.split(b"\n", 4)[4]).decode(), builder)
            return builder.map
        text = decode_page(_inflate(body) if body.startswith(b"\x1f\x8b") else body, "")
        if reader := reader_of(name):
            reader(text, builder)
        elif re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):
            pass  # Many sites answer every path with a page.
        elif name == "llms.txt":
            _read_llms_txt(text, url, builder)
        elif _FEED.search(text):
            _read_feed(text, builder)
        else:
            _read_sitemap(text, url, builder)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
        return SiteMap()
    return builder.map


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, LARGEST_MAP)


def _read_sitemap(text: str, url: str, builder: MapBuilder) -> None:
    if "<" not in text:
        for line in text.split():
            if line.startswith("http"):
                builder.add(line)
    element = ""
    for opened, location in _LOCATION.findall(text):
        location = _xml_text(location)
        if opened:
            element = opened
        elif element == "url":
            builder.add(location)
        elif element == "sitemap" and (child := resolve(url, location)):
            builder.map.child_maps.append(child)


def _read_feed(text: str, builder: MapBuilder) -> None:
    """RSS has an entry's address as the text of its link, and Atom as an attribute."""
    for entry in _FEED_ENTRY.split(text)[1:]:
        fields: dict[str, str] = {}
        for name, attributes, value in _FEED_FIELD.findall(entry):
            link = dict(_LINK_ATTRIBUTE.findall(attributes))
            if link.get("rel", "alternate") == "alternate":
                fields.setdefault(name, _xml_text(link.get("href", value)))
        if fields.get("link"):
            builder.add(fields["link"], fields.get("title", ""))


def _xml_text(text: str) -> str:
    # A CDATA section is not unescaped, or the `&copy` of `?a=1&copy=2` would be read as an entity.
    text = text.strip()
    return text.removesuffix("]]>").strip() if text.endswith("]]>") else unescape(text)


def _read_llms_txt(text: str, url: str, builder: MapBuilder) -> None:
    from kbstore.extract.formats.markdown import read_markdown

    for link in content_links(read_markdown(storable(text)), url):
        builder.add(link.url, link.text, link.context)


def _read_inventory(text: str, builder: MapBuilder) -> None:
    for name, location, label in _INVENTORY_LINE.findall(text):
        builder.add(location.replace("$", name), name if label == "-" else label)
