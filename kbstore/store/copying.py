"""Copy rows from another kbstore file into this one, under this one's ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, delete, insert, select, update

from kbstore.activity import counting
from kbstore.core.url_rows import UrlRow, UrlState
from kbstore.core.urls import absolute
from kbstore.store import crawls, schema, staging, versions
from kbstore.store.bulk import batches, insert_rows, sized_batches
from kbstore.store.crawls import Crawl
from kbstore.store.documents import add_documents, load_documents, mark_changed, settle_documents
from kbstore.store.files import StoredFile
from kbstore.store.pages import rows_at, url_row
from kbstore.store.schema import documents, url_history, urls


class Copier:
    def __init__(
        self, theirs: Connection, ours: Connection, stage: Callable[[Connection, int, list[UrlRow]], object]
    ) -> None:
        """`stage` writes rows into a staging version."""
        self._stage = stage
        self._theirs = theirs
        self._ours = ours
        # From their ids to ours.
        self._url_ids: dict[int, int] = {}
        self.crawl_ids: dict[int, int] = {}

    def _with_documents(self, query: Select[Any]) -> Iterator[tuple[list[Row[Any]], dict[int, int]]]:
        """Batches of rows that have a `document_id` and its `length`, with the ids that those documents have here."""
        for batch in sized_batches(counting(self._theirs.execute(query), "documents"), lambda row: row.length or 0):
            loaded = load_documents(self._theirs, {row.document_id for row in batch if row.document_id})
            ids = add_documents(self._ours, loaded.values())
            yield batch, {number: ids[document.digest] for number, document in loaded.items()}

    def files(self, their_version: int) -> dict[str, StoredFile]:
        query = (
            select(schema.files, documents.c.length).join(documents).where(schema.files.c.snapshot_id == their_version)
        )
        return {
            row.path: StoredFile(ids[row.document_id], row.fingerprint, row.edited_at, row.edited_before)
            for batch, ids in self._with_documents(query)
            for row in batch
        }

    def stage_urls(self, their_version: int, staging_id: int) -> None:
        query = select(urls, documents.c.length, documents.c.state.label("held_as")).outerjoin(documents)
        query = query.where(urls.c.version_id == their_version)
        # Pages go first, so that their duplicates stay duplicates.
        for part in (urls.c.state == "page", urls.c.state != "page"):
            for batch, ids in self._with_documents(query.where(part)):
                self._stage(self._ours, staging_id, [_copied_row(row, ids) for row in batch if absolute(row.url)])
                settle_documents(self._ours, [ids[row.document_id] for row in batch if row.held_as == "history"])

    def match_urls(self, their_version: int, our_version: int) -> None:
        listed = self._theirs.execute(select(urls.c.url, urls.c.id).where(urls.c.version_id == their_version))
        for batch in batches(listed, 500):
            ours = rows_at(self._ours, our_version, [row.url for row in batch])
            self._url_ids |= {row.id: ours[row.url].id for row in batch if row.url in ours}

    def history(self, their_version: int) -> None:
        query = select(url_history, documents.c.length).select_from(url_history.join(documents))
        query = query.join(urls, urls.c.id == url_history.c.url_id)
        for batch, ids in self._with_documents(query.where(urls.c.version_id == their_version)):
            for row in (row for row in batch if row.url_id in self._url_ids):
                entry = (self._url_ids[row.url_id], row.replaced_at, row.fetched_at, ids[row.document_id])
                known = select(url_history.c.document_id, url_history.c.fetched_at).where(
                    url_history.c.url_id == entry[0]
                )
                if (entry[3], entry[2]) not in self._ours.execute(known).all():
                    insert_rows(self._ours, url_history, [entry], "DO NOTHING")
            settle_documents(self._ours, ids.values())

    def maps(self, their_version: int, our_version: int) -> None:
        newer = (
            "DO UPDATE SET fetched_at = excluded.fetched_at, content = excluded.content "
            "WHERE excluded.fetched_at > fetched_at"
        )
        for row in self._theirs.execute(select(schema.site_maps).where(schema.site_maps.c.version_id == their_version)):
            insert_rows(self._ours, schema.site_maps, [(our_version, *row[1:])], newer)

    def crawl(self, theirs: Crawl, source_id: int, version_id: int | None, *, is_running_here: bool) -> None:
        """A crawl that is here already is replaced only if the other file has taken it further."""
        table = schema.crawls
        values = self._theirs.execute(select(table).where(table.c.id == theirs.id)).one()._asdict()
        values |= {
            "source_id": source_id,
            "version_id": version_id,
            "status": theirs.status.replace("running", "interrupted"),
        }
        del values["id"]
        crawl_id = self._ours.scalar(select(table.c.id).where(table.c.uid == theirs.uid))
        if crawl_id is None:
            crawl_id = self._ours.execute(insert(table).values(values)).lastrowid
            self._crawl_parts(theirs, crawl_id, source_id)
        elif not is_running_here and _progress(self._theirs, theirs.id) > _progress(self._ours, crawl_id):
            self._ours.execute(update(table).where(table.c.id == crawl_id).values(values))
            for part in (*schema.CRAWL_PARTS, schema.crawl_pages):
                self._ours.execute(delete(part).where(part.c.crawl_id == crawl_id))
            if stale := staging.find_staging(self._ours, theirs.uid):
                versions.delete_versions(self._ours, [stale])
            self._crawl_parts(theirs, crawl_id, source_id)
        self.crawl_ids[theirs.id] = crawl_id

    def _crawl_parts(self, theirs: Crawl, crawl_id: int, source_id: int) -> None:
        if their_staging := staging.find_staging(self._theirs, theirs.uid):
            staging_id = staging.open_staging(self._ours, theirs.uid, source_id)
            self.stage_urls(their_staging, staging_id)
            self.match_urls(their_staging, staging_id)
        for table in schema.CRAWL_PARTS:
            insert_rows(self._ours, table, ((crawl_id, *row) for row in self._rows_of(table, theirs.id)))
        pages = self._rows_of(schema.crawl_pages, theirs.id)
        insert_rows(
            self._ours, schema.crawl_pages, ((crawl_id, *row[:2], self._url_ids[row[2]], *row[3:]) for row in pages)
        )

    def _rows_of(self, table: Table, crawl_id: int) -> Iterator[Sequence[Any]]:
        order = "" if table in (schema.terms, schema.crawl_pages) else " ORDER BY rowid"
        names = ", ".join(table.columns.keys()[1:])
        # A table scan keeps row order without a sort.
        scan = " NOT INDEXED" if table is schema.frontier else ""
        query = f"SELECT {names} FROM {table.name}{scan} WHERE crawl_id = ?{order}"
        return iter(self._theirs.exec_driver_sql(query, (crawl_id,)))

    def vectors(self) -> None:
        for batch in batches(self._theirs.execute(select(schema.vectors)), 1000):
            rows = ((row.model, row.digest, self.crawl_ids.get(row.crawl_id), row.vector) for row in batch)
            insert_rows(self._ours, schema.vectors, rows, "DO NOTHING")
        corpus = schema.corpus
        model = self._theirs.scalar(select(corpus.c.embedded_with))
        self._ours.execute(update(corpus).where(corpus.c.embedded_with.is_(None)).values(embedded_with=model))
        mark_changed(self._ours)


def _copied_row(row: Row[Any], document_ids: Mapping[int, int]) -> UrlRow:
    copied = url_row(row)
    # This duplicate's original has changed since, so its text is only history, and the URL has no current page.
    if row.held_as == "history":
        return copied._replace(state=UrlState.GONE, document_id=None, identity=None)
    return copied._replace(document_id=document_ids.get(row.document_id))


def _progress(connection: Connection, crawl_id: int) -> tuple[int, int]:
    round_count, page_count = crawls.progress_of(connection, crawl_id)
    return page_count, round_count
