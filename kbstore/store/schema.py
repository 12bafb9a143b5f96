"""The tables, as the newest migration leaves them. The views and full-text indexes are in the migration alone."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _owner(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=nullable, **options)


def _document(*, nullable: bool = False) -> Column[int]:
    return Column("document_id", Integer, ForeignKey("documents.id"), nullable=nullable, index=True)


corpus = Table(
    "corpus",
    metadata,
    _id(),
    _required("generation", Integer),
    _required("chunk_count", Integer),
    _required("total_length", Integer),
    Column("embedded_with", Text),
)
sources = Table(
    "sources",
    metadata,
    _id(),
    _required("name", unique=True),
    _required("kind"),
    _required("origin"),
    Column("ref", Text),
    _required("needs_login", Boolean),
    _required("created_at"),
)
documents = Table(
    "documents",
    metadata,
    _id(),
    _required("digest", unique=True),
    _required("kind"),
    _required("state"),
    _required("title"),
    _required("length", Integer),
    Column("archived_text", Text),
    Index("ix_documents_code", "id", sqlite_where=text("kind = 'code'")),
    Index("ix_documents_older", "id", sqlite_where=text("state = 'older'")),
)
chunks = Table(
    "chunks",
    metadata,
    _id(),
    _required("document_id", Integer),
    _required("kind"),
    _required("start_line", Integer),
    _required("link_share", Integer),
    _required("digest", Integer),
    _required("anchor"),
    _required("heading"),
    _required("extra_terms"),
    _required("text"),
)
snapshots = Table(
    "snapshots",
    metadata,
    _id(),
    _owner("source_id", "sources"),
    _required("label"),
    Column("commit_hash", Text),
    _required("created_at"),
    _required("is_newest", Boolean),
    UniqueConstraint("source_id", "label"),
)
files = Table(
    "files",
    metadata,
    _owner("snapshot_id", "snapshots", primary_key=True),
    _required("path", primary_key=True),
    _document(),
    _required("fingerprint"),
    sqlite_with_rowid=False,
)
urls = Table(
    "urls",
    metadata,
    _id(),
    _required("url", unique=True),
    _required("state"),
    _document(nullable=True),
    Column("redirect", Text),
    _required("settings"),
    Column("etag", Text),
    Column("last_modified", Text),
    _required("fetched_at"),
    _required("description"),
    _required("map_hints"),
    _required("links"),
)
url_history = Table(
    "url_history",
    metadata,
    _owner("url_id", "urls", primary_key=True),
    _required("replaced_at", primary_key=True),
    _required("fetched_at"),
    _document(),
)
source_urls = Table(
    "source_urls",
    metadata,
    _owner("source_id", "sources", primary_key=True),
    _owner("url_id", "urls", primary_key=True, index=True),
    sqlite_with_rowid=False,
)
site_maps = Table(
    "site_maps",
    metadata,
    _owner("source_id", "sources", primary_key=True),
    _required("url", primary_key=True),
    _required("fetched_at"),
    _required("content"),
)
crawls = Table(
    "crawls",
    metadata,
    _id(),
    _required("uid", unique=True),
    _owner("source_id", "sources"),
    _required("kind"),
    _required("start_url"),
    Column("scope", Text),
    Column("query", Text),
    Column("strategy", Text),
    _required("config"),
    _required("status"),
    Column("stop_reason", Text),
    Column("error", Text),
    _required("started_at"),
    Column("finished_at", Text),
    Column("verdict", Text),
    sqlite_autoincrement=True,
)
rounds = Table(
    "rounds",
    metadata,
    _owner("crawl_id", "crawls", primary_key=True),
    _required("number", Integer, primary_key=True),
    _required("pages", Integer),
    *(Column(name, Float) for name in ("confidence", "coverage", "consistency", "saturation")),
    _required("committed_at"),
)
fetches = Table(
    "fetches",
    metadata,
    _owner("crawl_id", "crawls", index=True),
    _required("round", Integer),
    _required("url"),
    Column("status", Integer),
    Column("error", Text),
    _required("elapsed_ms", Integer),
    _required("fetched_at"),
)
frontier = Table(
    "frontier",
    metadata,
    _owner("crawl_id", "crawls"),
    _required("url"),
    _required("depth", Integer),
    _required("anchor_text"),
    _required("state"),
    Column("reason", Text),
    _required("score", Float),
    _required("is_map", Boolean),
    UniqueConstraint("crawl_id", "url"),
    Index("ix_frontier_queue", "crawl_id", "state", "is_map", "depth"),
)
crawl_pages = Table(
    "crawl_pages",
    metadata,
    _owner("crawl_id", "crawls", primary_key=True),
    _required("position", Integer, primary_key=True),
    _required("round", Integer),
    _owner("url_id", "urls", index=True),
    _required("outcome"),
    Column("new_terms", Integer),
    Column("chosen_because", Text),
    sqlite_with_rowid=False,
)
terms = Table(
    "terms",
    metadata,
    _owner("crawl_id", "crawls", primary_key=True),
    _required("term", primary_key=True),
    _required("tf", Integer),
    _required("df", Integer),
    sqlite_with_rowid=False,
)
crawl_notes = Table(
    "crawl_notes",
    metadata,
    _owner("crawl_id", "crawls", primary_key=True),
    _required("name", primary_key=True),
    _required("value"),
)
vectors = Table(
    "vectors",
    metadata,
    _required("model", primary_key=True),
    _required("digest", Integer, primary_key=True),
    _owner("crawl_id", "crawls", nullable=True),
    _required("vector", LargeBinary),
)
