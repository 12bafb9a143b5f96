"""Copy everything in another kbstore file into this one. Doing it twice changes nothing."""

import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, insert, select, update

from kbstore.errors import ContentError
from kbstore.store import crawls, schema, snapshots, sources
from kbstore.store.bulk import batches, insert_rows
from kbstore.store.documents import add_documents, load_documents, mark_changed
from kbstore.store.pages import UrlRecord, save_urls
from kbstore.store.snapshots import StoredFile
from kbstore.store.sources import Source
from kbstore.urls import absolute
from kbstore.values import Document, Page, Validators

_CRAWL_PARTS = (schema.rounds, schema.fetches, schema.frontier, schema.terms, schema.crawl_notes)
_BATCH_LENGTH = 4 * 2**20


class Merge:
    def __init__(self, theirs: Connection, ours: Connection) -> None:
        self._theirs = theirs
        self._ours = ours
        self._url_ids: dict[int, int] = {}
        self._crawl_ids: dict[int, int] = {}
        self._report: dict[str, Any] = {"sources": [], "added": 0, "updated": 0, "unchanged": 0}

    def run(self, running: set[str]) -> dict[str, Any]:
        """`running` holds the uids of crawls that are under way here, which are left alone."""
        for source in sources.all_sources(self._theirs):
            source_id = self._source_here(source)
            self._report["sources"].append(sources.source_by_id(self._ours, source_id).name)
            self._urls(source, source_id)
            self._snapshots(source, source_id)
            self._maps(source, source_id)
            self._crawls(source, source_id, running)
        self._history()
        self._vectors()
        return self._report | {"crawl_ids": list(self._crawl_ids.values())}

    def _source_here(self, source: Source) -> int:
        if source.kind == "web":
            if not absolute(source.origin) or source.name != sources.web_source_name(source.origin):
                raise ContentError(f"the source {source.name!r} has the address of another site")
            return sources.ensure_web_source(self._ours, source.origin, needs_login=source.needs_login)
        past = {snapshot.created_at for snapshot in snapshots.snapshots_of(self._theirs, source.id)}

        def is_same(ours: Source) -> bool:
            shares_past = any(each.created_at in past for each in snapshots.snapshots_of(self._ours, ours.id))
            return shares_past or ours.origin == source.origin

        name = sources.free_name(self._ours, source.name, is_same)
        return sources.merged_source(self._ours, name, source.kind, source.origin, source.ref)

    def _with_documents(self, query: Any) -> Iterator[list[tuple[Row[Any], Document | None]]]:
        """Rows that have a `document_id` and its `length`, in batches of bounded size."""
        batch: list[Row[Any]] = []
        length = 0

        def loaded() -> list[tuple[Row[Any], Document | None]]:
            documents = load_documents(self._theirs, [row.document_id for row in batch if row.document_id])
            return [(row, documents.get(row.document_id)) for row in batch]

        for row in self._theirs.execute(query):
            batch.append(row)
            length += (row.length or 0) + 4000
            if length > _BATCH_LENGTH:
                yield loaded()
                batch, length = [], 0
        yield loaded()

    def _urls(self, source: Source, source_id: int) -> None:
        urls, documents = schema.urls, schema.documents
        query = select(urls, documents.c.length).select_from(schema.source_urls.join(urls).outerjoin(documents))
        for batch in self._with_documents(query.where(schema.source_urls.c.source_id == source.id)):
            records = [_record(row, document) for row, document in batch if absolute(row.url) == row.url]
            saved = save_urls(self._ours, source_id, records)
            ours = select(urls.c.url, urls.c.id).where(urls.c.url.in_([row.url for row, _ in batch]))
            ids = dict(self._ours.execute(ours).all())
            for row, _ in batch:
                if row.url in ids and row.id not in self._url_ids:
                    self._url_ids[row.id] = ids[row.url]
                    if row.state == "page":
                        self._report[
                            {"new": "added", "changed": "updated"}.get(saved[row.url].change, "unchanged")
                        ] += 1

    def _snapshots(self, source: Source, source_id: int) -> None:
        here = snapshots.snapshots_of(self._ours, source_id)
        for snapshot in snapshots.snapshots_of(self._theirs, source.id):
            query = select(schema.files, schema.documents.c.length).join(schema.documents)
            query = query.where(schema.files.c.snapshot_id == snapshot.id)
            if any(each.created_at == snapshot.created_at for each in here):
                self._report["unchanged"] += len(snapshots.files_of(self._theirs, snapshot.id))
                continue
            contents: dict[str, StoredFile] = {}
            for batch in self._with_documents(query):
                ids = add_documents(self._ours, (document for _, document in batch if document))
                contents |= {row.path: StoredFile(ids[doc.digest], row.fingerprint) for row, doc in batch if doc}
            snapshots.merge_snapshot(self._ours, snapshot._replace(source_id=source_id), contents)
            self._report["added"] += len(contents)

    def _maps(self, source: Source, source_id: int) -> None:
        newer = (
            "DO UPDATE SET fetched_at = excluded.fetched_at, content = excluded.content "
            "WHERE excluded.fetched_at > fetched_at"
        )
        for row in self._theirs.execute(select(schema.site_maps).where(schema.site_maps.c.source_id == source.id)):
            insert_rows(self._ours, schema.site_maps, [(source_id, *row[1:])], newer)

    def _crawls(self, source: Source, source_id: int, running: set[str]) -> None:
        table = schema.crawls
        for row in self._theirs.execute(select(table).where(table.c.source_id == source.id)).all():
            values = row._asdict() | {"source_id": source_id, "status": row.status.replace("running", "interrupted")}
            del values["id"]
            crawl_id = self._ours.scalar(select(table.c.id).where(table.c.uid == row.uid))
            if crawl_id is None:
                crawl_id = self._ours.execute(insert(table).values(values).returning(table.c.id)).scalar_one()
                self._copy_crawl(row.id, crawl_id)
            elif row.uid not in running and _progress(self._theirs, row.id) > _progress(self._ours, crawl_id):
                # The same crawl, taken further by the teammate.
                self._ours.execute(update(table).where(table.c.id == crawl_id).values(values))
                for part in (*_CRAWL_PARTS, schema.crawl_pages):
                    self._ours.execute(delete(part).where(part.c.crawl_id == crawl_id))
                self._copy_crawl(row.id, crawl_id)
            self._crawl_ids[row.id] = crawl_id

    def _rows_of(self, table: Table, crawl_id: int) -> Iterator[Any]:
        order = "" if table in (schema.terms, schema.crawl_pages) else " ORDER BY rowid"
        names = ", ".join(table.columns.keys()[1:])
        # A table scan keeps row order without a sort.
        scan = " NOT INDEXED" if table is schema.frontier else ""
        return iter(
            self._theirs.exec_driver_sql(
                f"SELECT {names} FROM {table.name}{scan} WHERE crawl_id = ?{order}", (crawl_id,)
            )
        )

    def _copy_crawl(self, their_id: int, our_id: int) -> None:
        for table in _CRAWL_PARTS:
            insert_rows(self._ours, table, ((our_id, *row) for row in self._rows_of(table, their_id)))
        pages = self._rows_of(schema.crawl_pages, their_id)
        insert_rows(
            self._ours, schema.crawl_pages, ((our_id, *row[:2], self._url_ids[row[2]], *row[3:]) for row in pages)
        )

    def _history(self) -> None:
        documents, history = schema.documents, schema.url_history
        texts = "SELECT content FROM document_texts WHERE id = ?"
        for row in self._theirs.execute(select(history, documents).join(documents)):
            text = self._theirs.exec_driver_sql(texts, (row.document_id,)).scalar()
            archived = (row.digest, row.kind, "history", row.title, row.length, text)
            insert_rows(self._ours, documents, [archived], "DO NOTHING", skip=1)
            document_id = self._ours.scalar(select(documents.c.id).where(documents.c.digest == row.digest))
            url_id = self._url_ids[row.url_id]
            is_known = select(history).where(history.c.url_id == url_id, history.c.document_id == document_id)
            if not self._ours.execute(is_known.where(history.c.fetched_at == row.fetched_at)).first():
                insert_rows(self._ours, history, [(url_id, row.replaced_at, row.fetched_at, document_id)], "DO NOTHING")

    def _vectors(self) -> None:
        for batch in batches(self._theirs.execute(select(schema.vectors)), 1000):
            rows = ((row.model, row.digest, self._crawl_ids.get(row.crawl_id), row.vector) for row in batch)
            insert_rows(self._ours, schema.vectors, rows, "DO NOTHING")
        corpus = schema.corpus
        model = self._theirs.scalar(select(corpus.c.embedded_with))
        self._ours.execute(update(corpus).where(corpus.c.embedded_with.is_(None)).values(embedded_with=model))
        mark_changed(self._ours)


def _progress(connection: Connection, crawl_id: int) -> tuple[int, int]:
    round_count, page_count = crawls.progress_of(connection, crawl_id)
    return page_count, round_count


def _record(row: Row[Any], document: Document | None) -> UrlRecord:
    page = Page(
        row.url,
        document or Document("doc", "", [], "", 0, b""),
        packed_links=row.links,
        description=row.description,
        map_hints=json.loads(row.map_hints),
    )
    # A duplicate whose original has moved on has no indexed text to bring.
    is_page = row.state == "page" or (row.state == "duplicate" and page.document.chunks)
    state = "page" if is_page else "gone" if row.state == "duplicate" else row.state
    return UrlRecord(
        row.url,
        state,
        row.settings,
        row.fetched_at,
        page,
        row.redirect,
        Validators(row.etag, row.last_modified),
        is_imported=True,
    )
