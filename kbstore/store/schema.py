"""The tables, as the newest migration leaves them. The views and full-text indexes are in the migrations alone."""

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


def _document() -> Column[int]:
    return Column("document_id", Integer, ForeignKey("documents.id"), nullable=False, index=True)


corpus = Table(
    "corpus",
    metadata,
    _id(),
    _required("generation", Integer),
    _required("chunk_count", Integer),
    _required("total_length", Integer),
    Column("embedded_with", Text),
    # The version of the analysis that made the chunks and the index.
    _required("analysis", Integer),
    # Set while the file's free pages may hold text that was deleted on purpose.
    Column("unscrubbed", Text),
    # The version of the rules that last masked the file's secrets.
    _required("masking", Integer),
)
sources = Table(
    "sources",
    metadata,
    _id(),
    _required("name"),
    _required("kind"),
    _required("origin"),
    _required("needs_login", Boolean),
    _required("created_at"),
    Column("description", Text),
    UniqueConstraint("name", "kind"),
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
    _required("text_digest", Integer),
    # How many secrets were masked in it.
    _required("masked", Integer),
    Column("status", Text),
    Index("ix_documents_code", "id", sqlite_where=text("kind = 'code'")),
    Index("ix_documents_older", "id", sqlite_where=text("state = 'older'")),
)
contents = Table(
    "contents", metadata, _owner("document_id", "documents", primary_key=True), _required("packed", LargeBinary)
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
    _required("is_boilerplate", Boolean),
)
versions = Table(
    "versions",
    metadata,
    _id(),
    _owner("source_id", "sources", nullable=True),
    Column("label", Text),
    _required("has_own_label", Boolean),
    _required("is_default", Boolean),
    _required("spec"),
    Column("commit_hash", Text),
    _required("created_at"),
    Column("checked_at", Text),
    Column("staging_for", Text),
    # Its place among its source's entries in the project's list, at the last sync.
    Column("list_position", Integer),
    # It came from another file, and has not been asked for here.
    _required("is_imported", Boolean),
    Column("stamp", Text),
    UniqueConstraint("source_id", "label"),
)
files = Table(
    "files",
    metadata,
    _owner("snapshot_id", "versions", primary_key=True),
    _required("path", primary_key=True),
    _document(),
    _required("fingerprint"),
    # For a text from `add_text`: when it was written, or where that is unknown, the latest that it can have been.
    Column("edited_at", Text),
    Column("edited_before", Text),
    sqlite_with_rowid=False,
)
urls = Table(
    "urls",
    metadata,
    _id(),
    _owner("version_id", "versions"),
    _required("url"),
    _required("state"),
    Column("document_id", Integer, ForeignKey("documents.id")),
    Column("identity", Integer),
    Column("redirect", Text),
    _required("settings"),
    _required("reader"),
    Column("etag", Text),
    Column("last_modified", Text),
    _required("fetched_at"),
    _required("depth", Integer),
    _required("description"),
    _required("map_hints"),
    _required("links"),
    _required("declared"),
    _required("trust"),
    UniqueConstraint("url", "version_id"),
    Index("ix_urls_document_id", "document_id", "state"),
    Index("ix_urls_version_id", "version_id", "state", "identity"),
)
url_history = Table(
    "url_history",
    metadata,
    _owner("url_id", "urls", primary_key=True),
    _required("replaced_at", primary_key=True),
    _required("fetched_at"),
    _document(),
)
site_maps = Table(
    "site_maps",
    metadata,
    _owner("version_id", "versions", primary_key=True),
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
    Column("version_id", Integer, ForeignKey("versions.id")),
    # What can be done about `error`, as JSON.
    _required("advice"),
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
CRAWL_PARTS = (rounds, fetches, frontier, terms, crawl_notes)
