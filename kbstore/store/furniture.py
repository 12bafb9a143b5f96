"""Keep what a site repeats on its pages out of their passages. Only chunks change, and never the stored content."""

from sqlalchemy import Connection, select

from kbstore.analysis import repeats
from kbstore.chunk_ids import MOST_CHUNKS
from kbstore.store.bulk import batches
from kbstore.store.documents import drop_chunks, index_chunks, load_content, load_documents
from kbstore.store.schema import urls

_SAMPLE = 40
_AT_ONCE = 100


def set_furniture_apart(connection: Connection, version_id: int) -> None:
    pages = select(urls.c.document_id).where(urls.c.version_id == version_id, urls.c.state == "page")
    # Identities are hashes, so these are a fair sample, in whichever order the pages came.
    sample = set(connection.scalars(pages.order_by(urls.c.identity).limit(_SAMPLE)))
    texts = [load_content(connection, each).text for each in sample]
    repeated = repeats.repeated_blocks(texts)
    if not any(repeats.furniture_in(text, repeated) for text in texts if repeated):
        return
    for ids in batches(sorted(set(connection.scalars(pages))), _AT_ONCE):
        changed = {}
        for number, document in load_documents(connection, ids).items():
            chunks = repeats.set_apart(document.chunks, repeats.furniture_in(document.text, repeated))
            if chunks != document.chunks and len(chunks) <= MOST_CHUNKS:
                changed[number] = (document.kind, chunks)
        if changed:
            drop_chunks(connection, list(changed))
            index_chunks(connection, changed)
