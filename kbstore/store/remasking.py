"""Mask what older rules let into a file, in every table and in its history.

What they masked wrongly cannot be had from the file. The rules' version is part of each page's reader and each file's
fingerprint, so the next refresh reads those again.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Integer, Row, Table, Text, column, delete, func, select, text, tuple_, update

from kbstore.activity import counting, report_step
from kbstore.core.content import Content, Mark, text_digest
from kbstore.core.duplicates import identity_of
from kbstore.core.url_rows import UrlRow, UrlState
from kbstore.core.values import CrawlVerdict, PassageRef
from kbstore.extract.secrets.masking import masked
from kbstore.extract.terms import stem, words
from kbstore.store import schema
from kbstore.store.bulk import each_of
from kbstore.store.documents import load_content, settle_documents
from kbstore.store.masker import Masker, decoded, in_json, numbered
from kbstore.store.pages import put_rows, rows_at, rows_by_id, url_row
from kbstore.store.rebuild import rebuild_index
from kbstore.store.schema import chunks, contents, crawl_pages, crawls, documents, files, url_history, urls, vectors

# These have steps of their own. Any other table is searched column by column, so a new one needs no mention here.
_MASKED_APART = {"corpus", "documents", "contents", "chunks", "terms", "vectors", "urls"}
_JSON = {"spec", "config", "verdict", "links", "map_hints", "declared", "advice", "content", "value"}
# These columns quote pages or questions, and so may hold a secret without the words that gave it away.
_PROSE = {"description", "links", "anchor_text", "chosen_because", "content", "value", "query", "config", "verdict"}
_PROSE |= {"error", "reason"}
# If masking makes two rows of these tables equal, one is deleted. In other tables both stay, with numbered masks.
_DISPENSABLE = {"frontier", "site_maps", "crawl_notes"}
_ROWID = column("rowid", Integer)


def mask_and_reindex(connection: Connection) -> int:
    """Return the number of distinct secrets. Their bytes stay in the file until it is scrubbed."""
    return _Remasking(connection).run()


class _Remasking:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._masker = Masker()
        self._changed_documents: set[int] = set()
        # The offsets of the passages that verdicts quote, by their text's old digest.
        self._quoted: dict[int, set[int]] = defaultdict(set)
        # The new digest and offset for each old pair.
        self._moved: dict[tuple[int, int], tuple[int, int]] = {}

    def run(self) -> int:
        connection = self._connection
        for _, verdict in self._verdicts():
            for place in filter(None, [verdict.support, *(place for place, _ in verdict.shown)]):
                self._quoted[place.text_digest].add(place.offset)
        ids = connection.scalars(select(documents.c.id).order_by(documents.c.id)).all()
        for document_id in counting(ids, "documents searched for secrets", len(ids)):
            self._mask_document(document_id)
        report_step("searching links and crawls for secrets")
        self._mend_verdicts()
        self._mask_urls()
        for table in schema.metadata.tables.values():
            if table.name not in _MASKED_APART:
                self._mask_table(table)
        rebuild_index(connection)
        if self._masker.found:
            self._join_equal_pages()
            self._drop_derived()
        return len(self._masker.found)

    def _mask_document(self, document_id: int) -> None:
        execute = self._connection.execute
        old = load_content(self._connection, document_id)
        new, count = self._masker.content(old)
        if new == old:
            return
        self._move_passages(old, text_digest(new.text))
        (packed, digest), its_row = new.pack(), documents.c.id == document_id
        # A text that was added by hand has its digest for a fingerprint.
        by_hand = files.c.fingerprint == select(documents.c.digest).where(its_row).scalar_subquery()
        execute(update(files).where(files.c.document_id == document_id, by_hand).values(fingerprint=digest))
        equal = self._connection.scalar(select(documents.c.id).where(documents.c.digest == digest))
        self._changed_documents.add(equal or document_id)
        if equal:
            for table in (files, urls, url_history):
                execute(update(table).where(table.c.document_id == document_id).values(document_id=equal))
            execute(delete(contents).where(contents.c.document_id == document_id))
            execute(delete(documents).where(its_row))
        else:
            values = {"digest": digest, "text_digest": text_digest(new.text), "masked": documents.c.masked + count}
            execute(update(documents).where(its_row).values(title=new.title, length=len(new.text), **values))
            execute(update(contents).where(contents.c.document_id == document_id).values(packed=packed))

    def _move_passages(self, old: Content, new_digest: int) -> None:
        digest = text_digest(old.text)
        if offsets := sorted(self._quoted.get(digest, ())):
            # Masking keeps marks in their places.
            marks = masked(replace(old, outline=[Mark(offset, 1) for offset in offsets]))[0].outline
            self._moved |= {(digest, at): (new_digest, mark.offset) for at, mark in zip(offsets, marks, strict=True)}

    def _verdicts(self) -> Iterator[tuple[Row[Any], CrawlVerdict]]:
        for _, row in self._rows(crawls):
            try:
                if row.verdict:
                    yield row, CrawlVerdict.from_json(row.verdict)
            except (LookupError, TypeError) as error:
                raise ValueError(f"the verdict of crawl {row.id} cannot be read") from error

    def _mend_verdicts(self) -> None:
        def moved(place: PassageRef) -> PassageRef:
            return PassageRef(place.url, *self._moved.get(place[1:], place[1:]))

        for row, old in self._verdicts():
            # A question's terms hold its secret in pieces, which no rule would know.
            lost = {*words(row.query or "")} - {*words(self._masker.prose(row.query or ""))}
            new = replace(
                old,
                support=old.support and moved(old.support),
                shown=[(moved(place), score) for place, score in old.shown],
                query_terms={term: count for term, count in old.query_terms.items() if lost.isdisjoint(words(term))},
            )
            if new != old:
                self._connection.execute(update(crawls).where(crawls.c.id == row.id).values(verdict=new.to_json()))

    def _mask_urls(self) -> None:
        # A duplicate shares its page's identity, which its own address need not give.
        identities: dict[int, int] = {}
        for part in (urls.c.state == "page", urls.c.state != "page"):
            for _, stored in self._rows(urls, part):
                old = url_row(stored)
                row = old._replace(**self._changes(stored))
                if row.url != old.url:
                    if (url := self._free_address(old.url, row)) is None:
                        continue
                    row = row._replace(url=url)
                is_moved = (row.url, row.declared) != (old.url, old.declared)
                if old.identity and (is_moved or row.document_id in self._changed_documents):
                    address = decoded(row.declared).get("canonical") or row.url
                    own = identity_of(address, self._text_digest(row) or 0)
                    row = row._replace(identity=identities.setdefault(old.identity, own))
                elif old.identity in identities:
                    row = row._replace(identity=identities[old.identity])
                if row != old:
                    self._connection.execute(update(urls).where(urls.c.id == row.id).values(row._asdict()))

    def _free_address(self, old_url: str, row: UrlRow) -> str | None:
        """Choose the address of a row whose URL was masked. None means that it was merged into a row with that URL."""
        other = rows_at(self._connection, row.version_id, [row.url]).get(row.url)
        if other is None:
            return row.url
        if row.state == other.state == "page" and self._text_digest(row) != self._text_digest(other):
            # Only their secrets told these two pages apart, and both must stay.
            self._masker.addresses[old_url] = numbered(old_url, row.id)
            return self._masker.addresses[old_url]
        kept, dropped = (row, other) if row.state == "page" != other.state else (other, row)
        for table in (crawl_pages, url_history):
            move = update(table).prefix_with("OR REPLACE").where(table.c.url_id == dropped.id)
            self._connection.execute(move.values(url_id=kept.id))
        self._connection.execute(delete(urls).where(urls.c.id == dropped.id))
        return row.url if kept is row else None

    def _text_digest(self, row: UrlRow) -> int | None:
        query = select(documents.c.text_digest).where(documents.c.id == row.document_id)
        digest: int | None = self._connection.scalar(query)
        return digest

    def _mask_table(self, table: Table) -> None:
        for number, (key, row) in enumerate(self._rows(table), 1):
            if not (changes := self._changes(row)):
                continue
            its_row = tuple_(*_key_of(table)) == key
            if self._connection.execute(update(table).prefix_with("OR IGNORE").where(its_row).values(changes)).rowcount:
                continue
            apart = changes | {name: numbered(getattr(row, name), number) for name in changes.keys() - _JSON}
            statement = delete(table) if table.name in _DISPENSABLE else update(table).values(apart)
            self._connection.execute(statement.where(its_row))

    def _changes(self, row: Row[Any]) -> dict[str, Any]:
        texts = {name: value for name, value in zip(row._fields, row, strict=True) if isinstance(value, str)}
        if not self._masker.may_change([decoded(value) if name in _JSON else value for name, value in texts.items()]):
            return {}
        changes = {}
        for name, old in texts.items():
            mask = self._masker.prose if name in _PROSE else self._masker.text
            if (new := in_json(old, mask) if name in _JSON else mask(old)) != old:
                changes[name] = new
        return changes

    def _rows(self, table: Table, *conditions: Any) -> Iterator[tuple[tuple[Any, ...], Row[Any]]]:
        """Each row with its key. They are fetched a few at a time, and may be changed along the way."""
        key = _key_of(table)
        query = select(table, *(each for each in key if each is _ROWID)).where(*conditions).order_by(*key).limit(50)
        batch = self._connection.execute(query).all()
        while batch:
            keys = [tuple(getattr(row, each.name) for each in key) for row in batch]
            yield from zip(keys, batch, strict=True)
            batch = self._connection.execute(query.where(tuple_(*key) > keys[-1])).all()

    def _join_equal_pages(self) -> None:
        """Spellings of one address whose texts differed in a secret alone are now a page and its duplicates."""
        groups = select(urls.c.version_id, func.json_group_array(urls.c.id)).where(urls.c.state == "page")
        groups = groups.group_by(urls.c.version_id, urls.c.identity).having(func.count(urls.c.identity) > 1)
        for version_id, ids in self._connection.execute(groups).all():
            page, *others = sorted(rows_by_id(self._connection, decoded(ids)), key=lambda row: row.preference)
            duplicates = [row._replace(state=UrlState.DUPLICATE, document_id=page.document_id) for row in others]
            put_rows(self._connection, version_id, duplicates, {row.url: row for row in others})
            settle_documents(self._connection, {row.document_id for row in others if row.document_id})

    def _drop_derived(self) -> None:
        """Delete the terms and vectors that came from a secret, unless a text that is still indexed gives them too."""
        execute, lost = self._connection.execute, self._masker.lost_terms
        vocabulary = select(column("term", Text)).select_from(text("chunks_vocabulary"))
        indexed = set(self._connection.scalars(vocabulary.where(column("term").in_(each_of(map(stem, lost))))))
        execute(delete(schema.terms).where(schema.terms.c.term.in_(each_of(w for w in lost if stem(w) not in indexed))))
        execute(delete(vectors).where(vectors.c.digest.not_in(select(chunks.c.digest))))


def _key_of(table: Table) -> list[Any]:
    return list(table.primary_key) or [_ROWID]
