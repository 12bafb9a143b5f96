"""The first format."""

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
PRAGMA application_id = 1262637908;

CREATE TABLE corpus (
    id INTEGER NOT NULL PRIMARY KEY,
    generation INTEGER NOT NULL, -- changes whenever a search could give another result
    chunk_count INTEGER NOT NULL,
    total_length INTEGER NOT NULL,
    embedded_with TEXT -- the model of the last complete embed
);
INSERT INTO corpus VALUES (1, 0, 0, 0, NULL);

CREATE TABLE sources (
    id INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL, -- web, folder, file, packed, git or imported
    origin TEXT NOT NULL,
    ref TEXT,
    needs_login BOOLEAN NOT NULL,
    created_at TEXT NOT NULL,
    UNIQUE (name)
);

CREATE TABLE documents (
    id INTEGER NOT NULL PRIMARY KEY,
    digest TEXT NOT NULL,
    kind TEXT NOT NULL, -- code or doc
    state TEXT NOT NULL, -- current, older (only in earlier snapshots) or history (not indexed)
    title TEXT NOT NULL,
    length INTEGER NOT NULL,
    archived_text TEXT, -- for history. Other documents are the sum of their chunks
    UNIQUE (digest)
);
CREATE INDEX ix_documents_code ON documents (id) WHERE kind = 'code';
CREATE INDEX ix_documents_older ON documents (id) WHERE state = 'older';

CREATE TABLE chunks (
    id INTEGER NOT NULL PRIMARY KEY, -- document_id * 65536 + position
    document_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    start_line INTEGER NOT NULL,
    link_share INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    anchor TEXT NOT NULL,
    heading TEXT NOT NULL,
    extra_terms TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE VIRTUAL TABLE chunks_fts USING fts5(
    heading, text, extra_terms, document_id UNINDEXED, kind UNINDEXED,
    content = 'chunks', content_rowid = 'id',
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
INSERT INTO chunks_fts (chunks_fts, rank) VALUES ('hashsize', 16777216);
CREATE VIRTUAL TABLE chunks_vocabulary USING fts5vocab(chunks_fts, row);
CREATE VIRTUAL TABLE paths_fts USING fts5(
    words, -- of a file's path. The rowid is its document's id
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);

CREATE TABLE snapshots (
    id INTEGER NOT NULL PRIMARY KEY,
    source_id INTEGER NOT NULL,
    label TEXT NOT NULL,
    commit_hash TEXT,
    created_at TEXT NOT NULL,
    is_newest BOOLEAN NOT NULL,
    UNIQUE (source_id, label),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE TABLE files (
    snapshot_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, path),
    FOREIGN KEY (snapshot_id) REFERENCES snapshots (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_files_document_id ON files (document_id);

CREATE TABLE urls (
    id INTEGER NOT NULL PRIMARY KEY,
    url TEXT NOT NULL,
    state TEXT NOT NULL, -- page, duplicate, redirect, noindex, unselected or gone
    document_id INTEGER REFERENCES documents (id),
    redirect TEXT,
    settings TEXT NOT NULL, -- the rendering, selector and header names under which it was read
    etag TEXT,
    last_modified TEXT,
    fetched_at TEXT NOT NULL,
    description TEXT NOT NULL,
    map_hints TEXT NOT NULL,
    links TEXT NOT NULL, -- JSON: [[url, text, context], ...]
    UNIQUE (url)
);
CREATE INDEX ix_urls_document_id ON urls (document_id);

CREATE TABLE url_history (
    url_id INTEGER NOT NULL,
    replaced_at TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    PRIMARY KEY (url_id, replaced_at),
    FOREIGN KEY (url_id) REFERENCES urls (id) ON DELETE CASCADE
);
CREATE INDEX ix_url_history_document_id ON url_history (document_id);

CREATE TABLE source_urls (
    source_id INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    PRIMARY KEY (source_id, url_id),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE,
    FOREIGN KEY (url_id) REFERENCES urls (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_source_urls_url_id ON source_urls (url_id);

CREATE TABLE site_maps (
    source_id INTEGER NOT NULL,
    url TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (source_id, url),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE TABLE crawls (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL, -- the same in every file that holds this crawl
    source_id INTEGER NOT NULL,
    kind TEXT NOT NULL, -- digest, crawl, refresh or import
    start_url TEXT NOT NULL,
    scope TEXT,
    query TEXT,
    strategy TEXT,
    config TEXT NOT NULL,
    status TEXT NOT NULL, -- running, interrupted, failed or finished
    stop_reason TEXT,
    error TEXT,
    started_at TEXT NOT NULL,
    finished_at TEXT,
    verdict TEXT,
    UNIQUE (uid),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE TABLE rounds (
    crawl_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    pages INTEGER NOT NULL,
    confidence FLOAT,
    coverage FLOAT,
    consistency FLOAT,
    saturation FLOAT,
    committed_at TEXT NOT NULL,
    PRIMARY KEY (crawl_id, number),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);

CREATE TABLE fetches (
    crawl_id INTEGER NOT NULL,
    round INTEGER NOT NULL,
    url TEXT NOT NULL,
    status INTEGER,
    error TEXT,
    elapsed_ms INTEGER NOT NULL,
    fetched_at TEXT NOT NULL,
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);
CREATE INDEX ix_fetches_crawl_id ON fetches (crawl_id);

CREATE TABLE frontier (
    crawl_id INTEGER NOT NULL,
    url TEXT NOT NULL,
    depth INTEGER NOT NULL,
    anchor_text TEXT NOT NULL,
    state TEXT NOT NULL, -- pending, done, failed or skipped
    reason TEXT,
    score FLOAT NOT NULL,
    is_map BOOLEAN NOT NULL,
    UNIQUE (crawl_id, url),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);
CREATE INDEX ix_frontier_queue ON frontier (crawl_id, state, is_map, depth);

CREATE TABLE crawl_pages (
    crawl_id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    round INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    outcome TEXT NOT NULL, -- new, changed, unchanged or reused
    new_terms INTEGER,
    chosen_because TEXT,
    PRIMARY KEY (crawl_id, position),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE,
    FOREIGN KEY (url_id) REFERENCES urls (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_crawl_pages_url_id ON crawl_pages (url_id);

CREATE TABLE terms (
    crawl_id INTEGER NOT NULL,
    term TEXT NOT NULL,
    tf INTEGER NOT NULL,
    df INTEGER NOT NULL,
    PRIMARY KEY (crawl_id, term),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE crawl_notes (
    crawl_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (crawl_id, name),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);

CREATE TABLE vectors (
    model TEXT NOT NULL,
    digest INTEGER NOT NULL, -- of the embedded text, as in chunks
    crawl_id INTEGER, -- the crawl that needed it, if any
    vector BLOB NOT NULL, -- little-endian 16-bit floats, of length 1
    PRIMARY KEY (model, digest),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);

CREATE VIEW document_texts AS
SELECT d.id, d.kind, d.title, coalesce(d.archived_text, (
    SELECT group_concat(text, '') FROM (
        SELECT text FROM chunks WHERE id BETWEEN d.id * 65536 AND d.id * 65536 + 65535 ORDER BY id
    )
), '') AS content
FROM documents d;

CREATE VIEW pages AS
SELECT u.id, u.url, t.title, t.content, u.fetched_at, u.document_id
FROM urls u JOIN document_texts t ON t.id = u.document_id
WHERE u.state = 'page';

CREATE VIEW page_history AS
SELECT u.url, t.title, t.content, h.fetched_at, h.replaced_at
FROM url_history h JOIN urls u ON u.id = h.url_id JOIN document_texts t ON t.id = h.document_id;

CREATE VIEW pending_links AS
SELECT crawl_id, url, depth, anchor_text, score FROM frontier WHERE state = 'pending' AND is_map = 0;

CREATE VIEW skipped_links AS
SELECT crawl_id, url, depth, anchor_text, reason FROM frontier WHERE state = 'skipped' AND is_map = 0;

CREATE VIEW failed_links AS
SELECT crawl_id, url, depth, anchor_text, reason FROM frontier WHERE state = 'failed' AND is_map = 0;

CREATE VIEW corpus_terms AS
SELECT term, cnt AS tf, doc AS df FROM chunks_vocabulary;
"""


def upgrade() -> None:
    for statement in SCHEMA.split(";"):
        if statement.strip():
            op.get_bind().exec_driver_sql(statement)
