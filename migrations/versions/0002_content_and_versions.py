"""Keep each document's content apart from its chunks, and give sites versions as trees have.

It imports no logic from kbstore, so that it goes on doing the same. The index is rebuilt afterwards, in the same
transaction, since `corpus.analysis` is left at 1.
"""

import json
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, cast

from alembic import op
from sqlalchemy import Connection

from kbstore.activity import counting, report_step
from kbstore.errors import ContentError

revision = "0002"
down_revision = "0001"

NEW_TABLES = """
DROP VIEW pages;
DROP VIEW page_history;
PRAGMA legacy_alter_table = ON;
ALTER TABLE sources RENAME TO old_sources;
ALTER TABLE snapshots RENAME TO old_snapshots;
ALTER TABLE files RENAME TO old_files;
ALTER TABLE urls RENAME TO old_urls;
ALTER TABLE url_history RENAME TO old_url_history;
ALTER TABLE site_maps RENAME TO old_site_maps;
PRAGMA legacy_alter_table = OFF;
DROP INDEX ix_files_document_id;
DROP INDEX ix_urls_document_id;
DROP INDEX ix_url_history_document_id;

ALTER TABLE corpus ADD COLUMN analysis INTEGER NOT NULL DEFAULT 1;
ALTER TABLE corpus ADD COLUMN unscrubbed TEXT;
ALTER TABLE documents ADD COLUMN text_digest INTEGER NOT NULL DEFAULT 0;
ALTER TABLE documents ADD COLUMN masked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE crawls ADD COLUMN version_id INTEGER REFERENCES versions (id);

CREATE TABLE contents (
    document_id INTEGER NOT NULL PRIMARY KEY,
    packed BLOB NOT NULL, -- zlib: a line of JSON (kind, title, outline, links), then the text
    FOREIGN KEY (document_id) REFERENCES documents (id) ON DELETE CASCADE
);

CREATE TABLE sources (
    id INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL, -- one site and one tree may share it
    kind TEXT NOT NULL, -- web, or for a tree: folder, file, packed, git or imported
    origin TEXT NOT NULL, -- of its default version
    needs_login BOOLEAN NOT NULL,
    created_at TEXT NOT NULL,
    UNIQUE (name, kind)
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
    draft_for TEXT, -- the uid of the crawl, or the lock of the snapshot, whose changes it holds back
    UNIQUE (source_id, label),
    FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
);

CREATE TABLE files (
    snapshot_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    fingerprint TEXT NOT NULL, -- of its bytes, and of the reader that read them
    PRIMARY KEY (snapshot_id, path),
    FOREIGN KEY (snapshot_id) REFERENCES versions (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_files_document_id ON files (document_id);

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
    declared TEXT NOT NULL, -- JSON: the language, version, canonical URL and alternates that the page names
    UNIQUE (url, version_id),
    FOREIGN KEY (version_id) REFERENCES versions (id) ON DELETE CASCADE
);
CREATE INDEX ix_urls_document_id ON urls (document_id, state);
CREATE INDEX ix_urls_version_id ON urls (version_id, state, identity);

CREATE TABLE url_history (
    url_id INTEGER NOT NULL,
    replaced_at TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    document_id INTEGER NOT NULL REFERENCES documents (id),
    PRIMARY KEY (url_id, replaced_at),
    FOREIGN KEY (url_id) REFERENCES urls (id) ON DELETE CASCADE
);
CREATE INDEX ix_url_history_document_id ON url_history (document_id);

CREATE TABLE site_maps (
    version_id INTEGER NOT NULL,
    url TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (version_id, url),
    FOREIGN KEY (version_id) REFERENCES versions (id) ON DELETE CASCADE
);

INSERT INTO sources SELECT id, name, kind, origin, needs_login, created_at FROM old_sources;
INSERT INTO versions
SELECT v.id, source_id, label,
    coalesce(instr(commit_hash, label) != 1, label NOT GLOB 'v[0-9]*' OR substr(label, 2) GLOB '*[^0-9]*'), is_newest,
    json_object(
        'kind', iif(commit_hash IS NULL, kind, 'git'), 'origin', origin, 'ref', iif(is_newest, ref, commit_hash)
    ),
    commit_hash, v.created_at, v.created_at, NULL
FROM old_snapshots v JOIN old_sources s ON s.id = source_id;
INSERT INTO files SELECT * FROM old_files
"""

# A URL's row was shared between sources. The first of them keeps its id, and each other one gets a copy. Where one of
# them has a login, the others get only the texts that their own crawls fetched without one.
MOVE_PAGES = """
UPDATE sources SET needs_login = 1 WHERE id IN (
    SELECT m.source_id FROM source_urls m JOIN old_urls u ON u.id = m.url_id WHERE u.settings LIKE 'login %'
    AND NOT EXISTS (
        SELECT 1 FROM source_urls o JOIN sources s ON s.id = o.source_id WHERE o.url_id = u.id AND s.needs_login
    )
);
CREATE TEMP TABLE moves (
    new_id INTEGER PRIMARY KEY, old_id INTEGER, version_id INTEGER, is_barred, UNIQUE (old_id, version_id)
);
INSERT INTO moves
SELECT iif(row_number() OVER (PARTITION BY u.id ORDER BY s.needs_login DESC, s.id) = 1, u.id, NULL) AS kept,
    u.id, v.id, u.settings LIKE 'login %' AND NOT s.needs_login
FROM old_urls u JOIN source_urls m ON m.url_id = u.id JOIN sources s ON s.id = m.source_id
JOIN versions v ON v.source_id = s.id ORDER BY kept IS NULL, u.id;

INSERT INTO urls
SELECT new_id, version_id, url, u.state, document_id, page_identity(url, text_digest), redirect, settings, '',
    etag, last_modified, fetched_at, coalesce((
        SELECT min(depth) FROM crawls c CROSS JOIN frontier f INDEXED BY sqlite_autoindex_frontier_1
        WHERE c.version_id = m.version_id AND f.crawl_id = c.id AND f.url = u.url
    ), 1), description, map_hints, links, '{}'
FROM moves m JOIN old_urls u ON u.id = old_id LEFT JOIN documents d ON d.id = document_id WHERE NOT is_barred;

INSERT INTO url_history
SELECT new_id, replaced_at, h.fetched_at, document_id
FROM old_url_history h JOIN moves m ON old_id = url_id JOIN versions v ON v.id = m.version_id
JOIN sources s ON s.id = v.source_id
WHERE s.needs_login OR NOT EXISTS (
    SELECT 1 FROM source_urls o JOIN sources t ON t.id = o.source_id WHERE o.url_id = h.url_id AND t.needs_login
) OR (
    SELECT max(c.source_id = s.id) AND NOT max(json_array_length(config, '$.login')) FROM crawls c
    WHERE h.fetched_at BETWEEN started_at AND (SELECT max(committed_at) FROM rounds WHERE crawl_id = c.id)
);

CREATE TEMP TABLE first_fetches (
    url TEXT, version_id INTEGER, has_login, fetched_at TEXT, PRIMARY KEY (url, version_id, has_login)
);
INSERT INTO first_fetches
SELECT url, version_id, json_array_length(config, '$.login') > 0, min(fetched_at)
FROM fetches JOIN crawls c ON c.id = crawl_id WHERE EXISTS (SELECT 1 FROM moves WHERE is_barred) GROUP BY 1, 2, 3;
INSERT INTO urls
SELECT new_id, version_id, url, iif(d.id IS NULL, 'gone', 'page'), d.id, page_identity(url, text_digest), NULL, '', '',
    NULL, NULL, coalesce(h.fetched_at, u.fetched_at), 1, '', '[]', '[]', '{}'
FROM moves JOIN old_urls u ON u.id = old_id
LEFT JOIN url_history h ON h.url_id = new_id
    AND replaced_at = (SELECT max(replaced_at) FROM url_history WHERE url_id = new_id)
LEFT JOIN documents d ON d.id = iif(EXISTS (
    SELECT 1 FROM first_fetches f WHERE f.url = u.url AND f.version_id = moves.version_id AND NOT has_login
    AND NOT EXISTS (SELECT 1 FROM first_fetches WHERE url = u.url AND has_login AND fetched_at < f.fetched_at)
    AND NOT EXISTS (SELECT 1 FROM old_url_history WHERE url_id = u.id AND replaced_at > f.fetched_at)
) AND u.state = 'page', u.document_id, h.document_id) WHERE is_barred;
UPDATE crawl_pages SET url_id = (
    SELECT new_id FROM crawls c JOIN moves m ON old_id = url_id AND m.version_id = c.version_id WHERE c.id = crawl_id
);
INSERT INTO site_maps SELECT v.id, url, fetched_at, content FROM old_site_maps JOIN versions v USING (source_id);
UPDATE corpus SET unscrubbed = '' WHERE EXISTS (SELECT 1 FROM sources);

DROP TABLE moves;
DROP TABLE first_fetches;
DROP TABLE source_urls;
DROP TABLE old_site_maps;
DROP TABLE old_url_history;
DROP TABLE old_urls;
DROP TABLE old_files;
DROP TABLE old_snapshots;
DROP TABLE old_sources;

CREATE VIEW snapshots AS
SELECT v.id, source_id, label, commit_hash, v.created_at, is_default AS is_newest
FROM versions v JOIN sources s ON s.id = source_id WHERE kind != 'web' AND draft_for IS NULL;

CREATE VIEW locations AS
SELECT version_id, url AS location, document_id, 1 AS is_page FROM urls WHERE state = 'page'
UNION ALL
SELECT snapshot_id, path, document_id, 0 FROM files;

CREATE VIEW pages AS
SELECT u.id, u.url, t.title, t.content, u.fetched_at, u.document_id
FROM urls u JOIN document_texts t ON t.id = u.document_id
WHERE u.state = 'page' AND u.id = (
    SELECT min(o.id) FROM urls o INDEXED BY sqlite_autoindex_urls_1 CROSS JOIN versions v ON v.id = o.version_id
    WHERE o.url = u.url AND o.document_id = u.document_id AND o.state = 'page' AND v.draft_for IS NULL
);

CREATE VIEW page_history AS
SELECT url, t.title, t.content, h.fetched_at, replaced_at
FROM (
    SELECT url, h.document_id, max(h.fetched_at) AS fetched_at, replaced_at
    FROM url_history h JOIN urls u ON u.id = url_id GROUP BY url, replaced_at, h.document_id
) h JOIN document_texts t ON t.id = h.document_id
"""

DAMAGE = {
    "a document's chunks do not add up to its text": """
        SELECT 1 FROM documents d WHERE length != (SELECT length(content) FROM document_texts WHERE id = d.id)""",
    "a page belongs to no source": """
        SELECT 1 FROM urls WHERE state = 'page' AND id NOT IN (SELECT url_id FROM source_urls)
        UNION ALL SELECT 1 FROM crawl_pages p JOIN crawls c ON c.id = crawl_id
        WHERE NOT EXISTS (SELECT 1 FROM source_urls m WHERE m.url_id = p.url_id AND m.source_id = c.source_id)""",
    "a crawl's settings are missing": """
        SELECT 1 FROM crawls WHERE NOT json_valid(config) OR json_type(config, '$.max_pages') IS NULL""",
    "its totals are missing": "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM corpus)",
    "some of its rows refer to missing ones": "SELECT 1 FROM pragma_foreign_key_check",
}
FETCH_SETTINGS = "concurrency delay timeout include exclude render wait_for selector user_agent ignore_robots".split()
# Format 0001 took any header for a login.
NO_LOGIN = ("Accept", "User-Agent", "Referer", "Origin", "From", "Cache-Control", "Pragma", "Content-Type", "Dnt")


def upgrade() -> None:
    connection = op.get_bind()
    for damage, query in DAMAGE.items():
        if connection.exec_driver_sql(query).first():
            raise ContentError(damage)
    _driver(connection).create_function("page_identity", 2, _identity)
    _run(connection, NEW_TABLES)
    _keep_contents(connection)
    _clear_false_logins(connection)
    _add_site_versions(connection)
    _name_supporting_passages(connection)
    report_step("moving the pages")
    _run(connection, MOVE_PAGES)


def _driver(connection: Connection) -> sqlite3.Connection:
    """For statements that run once a document, where SQLAlchemy would cost more than they do."""
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _run(connection: Connection, script: str) -> None:
    for statement in script.split(";"):
        connection.exec_driver_sql(statement)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _identity(url: str, text_digest: int | None) -> int | None:
    family = re.sub(r"/(?:(?:index|default)\.(?:html?|php|aspx?))?$", "", url.partition("?")[0])
    return None if text_digest is None else _digest(f"{family} {text_digest}")


def _chunks(connection: Connection, document_id: int) -> Sequence[Any]:
    query = "SELECT heading, anchor, link_share, text FROM chunks WHERE id BETWEEN ?1 AND ?1 + 65535 ORDER BY id"
    return _driver(connection).execute(query, (document_id << 16,)).fetchall()


def _keep_contents(connection: Connection) -> None:
    execute = _driver(connection).execute
    numbers = [number for (number,) in execute("SELECT id FROM documents ORDER BY id")]
    for number in counting(numbers, "documents converted", len(numbers)):
        chunks = _chunks(connection, number)
        [(kind, title, archived)] = execute("SELECT kind, title, archived_text FROM documents WHERE id = ?", (number,))
        text = archived or "".join(piece for *_, piece in chunks)
        head = [kind, title, list(_outline(chunks)), list(_links(chunks))]
        data = f"{json.dumps(head, ensure_ascii=False, separators=(',', ':'))}\n{text}".encode()
        execute("INSERT INTO contents VALUES (?, ?)", (number, zlib.compress(data, 2)))
        execute(
            "UPDATE documents SET digest = ?, text_digest = ? WHERE id = ?",
            (blake2b(data, digest_size=16).hexdigest(), _digest(text), number),
        )


def _outline(chunks: Sequence[Any]) -> Iterator[tuple[int, int, str, str]]:
    """Marks that give each chunk its heading and anchor again."""
    path: list[str] = []
    offset, last = 0, ("", "")
    for heading, anchor, _, text in chunks:
        if (heading, anchor) != last:
            steps = heading.split(" > ")
            kept = 0
            while kept < min(len(path), len(steps) - 1) and path[kept] == steps[kept]:
                kept += 1
            for level, step in enumerate(steps[kept:], kept + 1):
                yield offset, level, step, anchor if level == len(steps) else ""
            path, last = steps, (heading, anchor)
        offset += len(text)


def _links(chunks: Sequence[Any]) -> Iterator[tuple[int, int, str]]:
    """Only each chunk's share of link text was kept. That share of each line keeps a menu from passing for prose."""
    offset = 0
    for _, _, share, text in chunks:
        for line in re.finditer(r"\w[^\n]*", text) if share else ():
            length = len(line[0]) if share >= 90 else len(line[0]) * share // 100
            if length:
                yield offset + line.start(), offset + line.start() + length, ""
        offset += len(text)


def _clear_false_logins(connection: Connection) -> None:
    for crawl_id, config in connection.exec_driver_sql("SELECT id, config FROM crawls").all():
        settings = json.loads(config)
        settings["login"] = [kind for kind in settings.get("login", ()) if not kind.startswith(NO_LOGIN)]
        settings.pop("remote_embedding_model", None)
        connection.exec_driver_sql("UPDATE crawls SET config = ? WHERE id = ?", (json.dumps(settings), crawl_id))
    for settings in connection.exec_driver_sql("SELECT DISTINCT settings FROM old_urls").scalars().all():
        if settings.startswith("login ") and all(kind.startswith(NO_LOGIN) for kind in json.loads(settings[6:])[3]):
            connection.exec_driver_sql("UPDATE old_urls SET settings = ? WHERE settings = ?", (settings[6:], settings))
    connection.exec_driver_sql(
        "UPDATE sources SET needs_login = 0 WHERE NOT EXISTS "
        "(SELECT 1 FROM crawls WHERE source_id = sources.id AND json_array_length(config, '$.login')) "
        "AND NOT EXISTS (SELECT 1 FROM source_urls JOIN old_urls u ON u.id = url_id "
        "WHERE source_id = sources.id AND settings LIKE 'login %')"
    )


def _add_site_versions(connection: Connection) -> None:
    """A site's spec is what format 0001 would have worked out from its crawls at the next refresh."""
    for source in connection.exec_driver_sql("SELECT * FROM sources WHERE kind = 'web'").all():
        query = "SELECT * FROM crawls WHERE source_id = ? AND scope IS NOT NULL ORDER BY id"
        crawls = [(row, json.loads(row.config)) for row in connection.exec_driver_sql(query, (source.id,))]
        if not crawls:
            continue
        whole = [(c, s) for c, s in crawls if c.kind == "crawl" and (c.stop_reason == "no_links" or not s["max_pages"])]
        model, settings = ([(c, s) for c, s in crawls if s["login"]] or whole or crawls)[-1]
        spec = {name: settings[name] for name in (*FETCH_SETTINGS, "login") if name in settings} | {
            "start_url": model.start_url,
            "scope": model.scope,
            "is_whole": bool(whole),
            "max_depth": whole[-1][1].get("max_depth") if whole else None,
        }
        checked_at = max((c.finished_at for c, _ in crawls if c.status == "finished"), default=None)
        version_id = connection.exec_driver_sql(
            "INSERT INTO versions VALUES (NULL, ?, 'latest', 0, 1, ?, NULL, ?, ?, NULL)",
            (source.id, json.dumps(spec), source.created_at, checked_at),
        ).lastrowid
        connection.exec_driver_sql(
            "UPDATE crawls SET version_id = ? WHERE source_id = ? AND scope IS NOT NULL", (version_id, source.id)
        )


def _name_supporting_passages(connection: Connection) -> None:
    """A verdict named a chunk by its position, which says nothing once the page has changed."""
    for crawl in connection.exec_driver_sql("SELECT * FROM crawls WHERE verdict IS NOT NULL").all():
        verdict = json.loads(crawl.verdict)
        url, position = verdict.get("support") or ("", 0)
        page = connection.exec_driver_sql(
            "SELECT d.id, text_digest FROM old_urls u JOIN documents d ON d.id = u.document_id WHERE url = ? "
            "AND NOT EXISTS (SELECT 1 FROM old_url_history WHERE url_id = u.id "
            "AND replaced_at > (SELECT max(committed_at) FROM rounds WHERE crawl_id = ?))",
            (url, crawl.id),
        ).first()
        lengths = [len(text) for *_, text in _chunks(connection, page.id)] if page else []
        is_known = page and position < len(lengths)
        verdict["support"] = [url, page.text_digest, sum(lengths[:position])] if page and is_known else None
        connection.exec_driver_sql("UPDATE crawls SET verdict = ? WHERE id = ?", (json.dumps(verdict), crawl.id))
