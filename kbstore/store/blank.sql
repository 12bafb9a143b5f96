-- Written by scripts/blank-schema from the migrations. Do not edit.
PRAGMA application_id = 1262637908;

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

CREATE TABLE chunks (
    id INTEGER NOT NULL,
    document_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    start_line INTEGER NOT NULL,
    link_share INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    anchor TEXT NOT NULL,
    heading TEXT NOT NULL,
    extra_terms TEXT NOT NULL,
    text TEXT NOT NULL,
    is_boilerplate BOOLEAN NOT NULL,
    PRIMARY KEY (id)
);

CREATE VIRTUAL TABLE chunks_fts USING fts5(heading, text, extra_terms, document_id UNINDEXED, kind UNINDEXED, content = 'chunks', content_rowid = 'id', tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'");

CREATE VIRTUAL TABLE chunks_vocabulary USING fts5vocab(chunks_fts, row);

CREATE TABLE contents (
    document_id INTEGER NOT NULL PRIMARY KEY,
    packed BLOB NOT NULL, -- zlib: a line of JSON (kind, title, outline, links), then the text
    FOREIGN KEY (document_id) REFERENCES documents (id) ON DELETE CASCADE
);

CREATE TABLE corpus (
    id INTEGER NOT NULL PRIMARY KEY,
    generation INTEGER NOT NULL, -- changes whenever a search could give another result
    chunk_count INTEGER NOT NULL,
    total_length INTEGER NOT NULL,
    embedded_with TEXT -- the model of the last complete embed
, analysis INTEGER NOT NULL DEFAULT 1, unscrubbed TEXT, masking INTEGER NOT NULL DEFAULT 0);

CREATE TABLE crawl_notes (
    crawl_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (crawl_id, name),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);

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
    verdict TEXT, version_id INTEGER REFERENCES versions (id), advice TEXT NOT NULL DEFAULT '[]',
    UNIQUE (uid),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE TABLE documents (
    id INTEGER NOT NULL PRIMARY KEY,
    digest TEXT NOT NULL,
    kind TEXT NOT NULL, -- code or doc
    state TEXT NOT NULL, -- current, older (only in earlier snapshots) or history (not indexed)
    title TEXT NOT NULL,
    length INTEGER NOT NULL,
    archived_text TEXT, text_digest INTEGER NOT NULL DEFAULT 0, masked INTEGER NOT NULL DEFAULT 0, status TEXT, -- for history. Other documents are the sum of their chunks
    UNIQUE (digest)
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

CREATE TABLE files (
    snapshot_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    fingerprint TEXT NOT NULL, edited_at TEXT, edited_before TEXT, -- of its bytes, and of the reader that read them
    PRIMARY KEY (snapshot_id, path),
    FOREIGN KEY (snapshot_id) REFERENCES versions (id) ON DELETE CASCADE
) WITHOUT ROWID;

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

CREATE VIRTUAL TABLE paths_fts USING fts5(words, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'");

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

CREATE TABLE site_maps (
    version_id INTEGER NOT NULL,
    url TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (version_id, url),
    FOREIGN KEY (version_id) REFERENCES versions (id) ON DELETE CASCADE
);

CREATE TABLE sources (
    id INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL, -- one site and one tree may share it
    kind TEXT NOT NULL, -- web, or for a tree: folder, file, packed, git or imported
    origin TEXT NOT NULL, -- of its default version
    needs_login BOOLEAN NOT NULL,
    created_at TEXT NOT NULL, description TEXT,
    UNIQUE (name, kind)
);

CREATE TABLE terms (
    crawl_id INTEGER NOT NULL,
    term TEXT NOT NULL,
    tf INTEGER NOT NULL,
    df INTEGER NOT NULL,
    PRIMARY KEY (crawl_id, term),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE url_history (
    url_id INTEGER NOT NULL,
    replaced_at TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    PRIMARY KEY (url_id, replaced_at),
    FOREIGN KEY (url_id) REFERENCES urls (id) ON DELETE CASCADE
);

CREATE TABLE urls (
    id INTEGER NOT NULL PRIMARY KEY,
    version_id INTEGER NOT NULL,
    url TEXT NOT NULL,
    state TEXT NOT NULL, -- page, duplicate, redirect, noindex, unselected or gone. In a draft, also detour
    document_id INTEGER REFERENCES documents (id),
    identity INTEGER, -- equal for spellings of one address that give one text
    redirect TEXT,
    settings TEXT NOT NULL, -- the rendering, selector and kinds of login under which it was read
    reader TEXT NOT NULL, -- the format and version of the reader
    etag TEXT,
    last_modified TEXT,
    fetched_at TEXT NOT NULL,
    depth INTEGER NOT NULL,
    description TEXT NOT NULL,
    map_hints TEXT NOT NULL,
    links TEXT NOT NULL, -- JSON: [[url, text, context], ...]
    declared TEXT NOT NULL, trust TEXT NOT NULL DEFAULT 'full', -- JSON: the language, version, canonical URL and alternates that the page names
    UNIQUE (url, version_id),
    FOREIGN KEY (version_id) REFERENCES versions (id) ON DELETE CASCADE
);

CREATE TABLE vectors (
    model TEXT NOT NULL,
    digest INTEGER NOT NULL, -- of the embedded text, as in chunks
    crawl_id INTEGER, -- the crawl that needed it, if any
    vector BLOB NOT NULL, -- little-endian 16-bit floats, of length 1
    PRIMARY KEY (model, digest),
    FOREIGN KEY (crawl_id) REFERENCES crawls (id) ON DELETE CASCADE
);

CREATE TABLE versions (
    id INTEGER NOT NULL PRIMARY KEY,
    source_id INTEGER,
    label TEXT, -- NULL for a draft
    has_own_label BOOLEAN NOT NULL, -- the user chose it
    is_default BOOLEAN NOT NULL,
    spec TEXT NOT NULL, -- JSON: all that is needed to fetch it again, less credentials
    commit_hash TEXT,
    created_at TEXT NOT NULL,
    checked_at TEXT, -- NULL until a crawl of it has finished
    staging_for TEXT, list_position INTEGER, is_imported BOOLEAN NOT NULL DEFAULT 0, stamp TEXT, -- the uid of the crawl, or the lock of the snapshot, whose changes it holds back
    UNIQUE (source_id, label),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE INDEX ix_crawl_pages_url_id ON crawl_pages (url_id);

CREATE INDEX ix_documents_code ON documents (id) WHERE kind = 'code';

CREATE INDEX ix_documents_older ON documents (id) WHERE state = 'older';

CREATE INDEX ix_fetches_crawl_id ON fetches (crawl_id);

CREATE INDEX ix_files_document_id ON files (document_id);

CREATE INDEX ix_frontier_queue ON frontier (crawl_id, state, is_map, depth);

CREATE INDEX ix_url_history_document_id ON url_history (document_id);

CREATE INDEX ix_urls_document_id ON urls (document_id, state);

CREATE INDEX ix_urls_version_id ON urls (version_id, state, identity);

CREATE VIEW corpus_terms AS
SELECT term, cnt AS tf, doc AS df FROM chunks_vocabulary WHERE term NOT GLOB '0language0*';

CREATE VIEW document_texts AS
SELECT d.id, d.kind, d.title, coalesce(d.archived_text, (
    SELECT group_concat(text, '') FROM (
        SELECT text FROM chunks WHERE id BETWEEN d.id * 65536 AND d.id * 65536 + 65535 ORDER BY id
    )
), '') AS content
FROM documents d;

CREATE VIEW failed_links AS
SELECT crawl_id, url, depth, anchor_text, reason FROM frontier WHERE state = 'failed' AND is_map = 0;

CREATE VIEW locations AS
SELECT version_id, url AS location, document_id, 1 AS is_page FROM urls WHERE state = 'page'
UNION ALL
SELECT snapshot_id, path, document_id, 0 FROM files;

CREATE VIEW page_history AS
SELECT url, t.title, t.content, h.fetched_at, replaced_at
FROM (
    SELECT url, h.document_id, max(h.fetched_at) AS fetched_at, replaced_at
    FROM url_history h JOIN urls u ON u.id = url_id GROUP BY url, replaced_at, h.document_id
) h JOIN document_texts t ON t.id = h.document_id;

CREATE VIEW pages AS
SELECT u.id, u.url, t.title, t.content, u.fetched_at, u.document_id
FROM urls u JOIN document_texts t ON t.id = u.document_id
WHERE u.state = 'page' AND u.id = (
    SELECT min(o.id) FROM urls o INDEXED BY sqlite_autoindex_urls_1 CROSS JOIN versions v ON v.id = o.version_id
    WHERE o.url = u.url AND o.document_id = u.document_id AND o.state = 'page' AND v.staging_for IS NULL
);

CREATE VIEW pending_links AS
SELECT crawl_id, url, depth, anchor_text, score FROM frontier WHERE state = 'pending' AND is_map = 0;

CREATE VIEW skipped_links AS
SELECT crawl_id, url, depth, anchor_text, reason FROM frontier WHERE state = 'skipped' AND is_map = 0;

CREATE VIEW snapshots AS
SELECT v.id, source_id, label, commit_hash, v.created_at, is_default AS is_newest
FROM versions v JOIN sources s ON s.id = source_id WHERE kind != 'web' AND staging_for IS NULL;

INSERT INTO chunks_fts (chunks_fts, rank) VALUES ('hashsize', 16777216);

INSERT INTO alembic_version VALUES ('0003');

INSERT INTO corpus (id, generation, chunk_count, total_length) VALUES (1, 0, 0, 0)
