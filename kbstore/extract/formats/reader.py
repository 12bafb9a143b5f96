"""What a format's `read` takes and gives."""

from collections.abc import Mapping
from typing import NamedTuple

from kbstore.core.content import Content
from kbstore.core.text import decode_file, decode_page, file_encoding, storable, unix_lines
from kbstore.core.values import PageFacts
from kbstore.errors import ContentError


class Reading(NamedTuple):
    """How to read pages."""

    selector: str | None = None
    obey_robots: bool = True
    rendered: bool = False


class Body(NamedTuple):
    """A file's bytes, or with `url` a page's."""

    data: bytes
    # The name of its format, for a reader that serves several.
    format: str
    url: str | None = None
    content_type: str = ""
    reading: Reading = Reading()

    def text(self) -> str:
        if self.url:
            return storable(unix_lines(decode_page(self.data, self.content_type, self.url)))
        self.refuse_binary()
        self._refuse_mixed_encodings()
        return storable(decode_file(self.data))

    def refuse_binary(self) -> None:
        if "\0" in self.data[:8192].decode(file_encoding(self.data), "replace"):
            raise ContentError(
                "holds NUL bytes, so it is binary or in an unusual encoding" if self.format else "binary"
            )

    def _refuse_mixed_encodings(self) -> None:
        """No one encoding reads such a file right. A legacy encoding's bytes are seldom valid UTF-8 by chance."""
        try:
            self.data.decode(file_encoding(self.data))
        except UnicodeDecodeError as error:
            valid = self.data.decode(errors="ignore")
            if len(valid) - len(valid.encode("ascii", "ignore")) >= len(self.data) - len(valid.encode()):
                line = self.data.count(b"\n", 0, error.start) + 1
                raise ContentError(
                    f"line {line} is not UTF-8, though other parts of the file are: save it as UTF-8"
                ) from None


class Parsed(NamedTuple):
    content: Content
    # Without these, a page leads to the links in its content, and says nothing else of itself.
    facts: PageFacts | None = None
    # The anchor of each part that is left out, with the reason: "no_text" for a scanned page, or "secret".
    unread: Mapping[str, str] = {}
