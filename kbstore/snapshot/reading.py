"""What a worker process does with a snapshot's files."""

from kbstore.errors import ContentError
from kbstore.models import Document
from kbstore.snapshot.screening import holds_private_key
from kbstore.text.files import read_file


def read_screened(data: bytes, file_format: str) -> Document:
    document = read_file(data, file_format)
    if holds_private_key(document.text):
        raise ContentError("secret")
    return document
