"""The errors that a user can act on. Any other exception is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class KbstoreError(Exception):
    """The base class of these errors. The message is written for the user."""


class UsageError(KbstoreError, ValueError):
    """An argument or option is wrong in itself."""


class NotFoundError(KbstoreError):
    """A file, source, crawl or document does not exist."""


class StoreError(KbstoreError):
    """The database is not kbstore's, or is too new, damaged, locked or out of space."""


class ContentError(KbstoreError):
    """A page, file or import cannot be read."""


class ReaderError(ContentError):
    """A reader crashed, hung or has a bug, which says nothing about the page or file itself."""


class CrawlError(KbstoreError):
    """A crawl cannot start or go on. What it committed is kept."""


class RefusedError(CrawlError):
    """So much of a site has vanished, failed or turned into one page that none of it was applied."""


class ModelError(KbstoreError):
    """A local model or a model endpoint failed."""


class FetchError(KbstoreError):
    """One request got no usable answer. `connection` and `timeout` errors are retried."""

    def __init__(self, message: str, kind: Literal["connection", "timeout", "final"] = "final") -> None:
        super().__init__(message)
        self.kind = kind


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise KbstoreError(
            f"this needs the '{extra}' extra ({error.name} is missing): in kbstore's folder, pip install '.[{extra}]'"
        ) from error
