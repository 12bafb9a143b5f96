"""What a worker process does with a snapshot's files."""

from kbstore.errors import ContentError
from kbstore.formats.reader import Body
from kbstore.reading import read_file
from kbstore.snapshot.screening import holds_private_key
from kbstore.values import Document


def read_screened(data: bytes, file_format: str) -> Document:
    document = read_file(Body(data, file_format))
    if holds_private_key(document.text):
        raise ContentError("secret")
    return document
