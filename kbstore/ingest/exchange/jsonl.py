"""Write pages and files as JSONL, with Crawl4AI's keys. What kbstore needs beyond them goes under `metadata`."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import Connection

from kbstore.core.content import Content, text_digest
from kbstore.core.urls import origin_of
from kbstore.core.values import unpack_links
from kbstore.ingest.exchange.records import origin_mark
from kbstore.store import files, index, sources, versions
from kbstore.store.documents import load_content
from kbstore.store.index import Selection
from kbstore.store.page_export import exported_pages
from kbstore.store.sources import Source
from kbstore.store.versions import Version


def jsonl_lines(connection: Connection, selection: Selection) -> Iterator[str]:
    yield from _page_lines(connection, selection)
    for source in sources.all_sources(connection) if selection.crawl is None else ():
        for version in () if source.is_site else versions.versions_of(connection, source.id):
            if version.is_default if selection.versions is None else version.id in selection.versions:
                yield from _file_lines(connection, source, version)


def _about(source: Source) -> dict[str, object]:
    return {"source": source.name, **({"source_description": source.description} if source.description else {})}


def _file_lines(connection: Connection, source: Source, version: Version) -> Iterator[str]:
    origin, held = origin_mark(version.tree.origin), files.files_of(connection, version.id)
    home = _about(source) | {"label": version.label, "is_default": version.is_default, "origin": origin}
    for document_id, place in index.all_places(connection, Selection((version.id,))):
        file, content = held[place.location], load_content(connection, document_id)
        metadata = home | {"edited_at": file.edited_at} if file.edited_at else home
        yield _line(f"file:{place.location}", content, metadata, {}, None, file.edited_by or version.created_at, {})


def _page_lines(connection: Connection, selection: Selection) -> Iterator[str]:
    @cache
    def home_of(version_id: int) -> dict[str, object]:
        version = versions.version_by_id(connection, version_id)
        source = sources.source_by_id(connection, version.source_id)
        return _about(source) | {
            "label": version.label,
            "is_default": version.is_default,
            "scope": version.site.scope,
            "needs_login": source.needs_login,
        }

    for row in exported_pages(connection, selection):
        origin = f"{origin_of(row.url)}/"
        links: dict[str, list[dict[str, str]]] = {"internal": [], "external": []}
        for link in unpack_links(row.links):
            links["internal" if link.url.startswith(origin) else "external"].append(
                {"href": link.url, "text": link.text}
            )
        progress = {
            "crawl_order": row.position,
            "confidence_at_crawl": row.confidence,
            "total_documents": row.total_documents,
        }
        metadata = {"description": row.description, **home_of(row.version_id)}
        yield _line(row.url, Content.unpack(row.packed), metadata, links, row.query, row.fetched_at, progress)


def _line(url: str, content: Content, metadata: dict[str, Any], *rest: object) -> str:
    # The digest tells an importer whether someone has edited the text since, and so moved the offsets.
    structure = {
        "kind": content.kind,
        "outline": content.outline,
        "links": content.links,
        "of": f"{text_digest(content.text):x}",
    }
    values = (url, content.text, {"title": content.title, **metadata, "structure": structure}, *rest)
    keys = ("url", "content", "metadata", "links", "query", "timestamp", "crawl_metadata")
    line = json.dumps(dict(zip(keys, values, strict=True)) | {"success": True}, ensure_ascii=False)
    # Some readers take these for line ends.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"
