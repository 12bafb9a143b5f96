"""What a reader makes of a page or file. It is stored whole, and all that is searched is derived from it."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal, NamedTuple, Self

from kbstore.errors import ContentError

Kind = Literal["code", "doc"]
# What a document that is not current says of itself.
Status = Literal["superseded", "deprecated", "draft", "rejected", "withdrawn"]
# A mark of this level closes nothing, and only gives an anchor to the section or the line that starts where it stands.
ALIAS_LEVEL = 1000
# In code, a short constant has this level, and shares a chunk with the constants beside it.
CONSTANT_LEVEL = 100
# In code, a definition of this level or a deeper one stays in the chunk around it, as a small class's method does.
UNCUT_LEVEL = 200
# With a number after it, the anchor of a page of a PDF.
PAGE_ANCHOR = "page="
# With a number after it, the anchor of a slide.
SLIDE_ANCHOR = "slide-"
_LARGEST_PACKED = 2**28


class Mark(NamedTuple):
    """Where a section starts. A mark with no title closes the open sections of its level and below."""

    offset: int
    level: int
    title: str = ""
    anchor: str = ""


class LinkSpan(NamedTuple):
    """A stretch of the text that is a link. A relative address stays relative, so that copies of a page are equal."""

    start: int
    end: int
    address: str


@dataclass(slots=True)
class Content:
    """Offsets count characters of `text`. Marks and links are in the text's order, and links do not overlap."""

    kind: Kind
    text: str
    title: str = ""
    outline: list[Mark] = field(default_factory=list)
    links: list[LinkSpan] = field(default_factory=list)

    def pack(self) -> tuple[bytes, str]:
        """The stored form, which is a line of JSON and then the text, compressed; and the digest of it all."""
        head = json.dumps([self.kind, self.title, self.outline, self.links], ensure_ascii=False, separators=(",", ":"))
        data = f"{head}\n{self.text}".encode()
        return zlib.compress(data, 2), blake2b(data, digest_size=16).hexdigest()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            inflater = zlib.decompressobj()
            head, _, text = inflater.decompress(packed, _LARGEST_PACKED).decode().partition("\n")
            if not inflater.eof:
                raise ValueError("it is cut short, or too large")
            kind, title, outline, links = json.loads(head)
            return cls(kind, text, title, list(map(Mark._make, outline)), list(map(LinkSpan._make, links)))
        except (zlib.error, ValueError, TypeError) as error:
            raise ContentError(f"a document's stored content is damaged ({error})") from None


def text_digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def character_offsets(data: bytes, byte_offsets: Iterable[int]) -> list[int]:
    """Convert the UTF-8 byte offsets that parsers give, which must be in ascending order."""
    converted = []
    position = offset = 0
    for byte_offset in byte_offsets:
        offset += len(data[position:byte_offset].decode())
        position = max(position, byte_offset)
        converted.append(offset)
    return converted


def in_characters(data: bytes, marks: Iterable[Mark]) -> list[Mark]:
    listed = list(marks)
    offsets = character_offsets(data, (mark.offset for mark in listed))
    return [mark._replace(offset=offset) for mark, offset in zip(listed, offsets, strict=True)]


def distinct_anchor(anchor: str, used: Counter[str]) -> str:
    """Number an anchor that was used before, as GitHub does: `usage`, `usage-1`."""
    used[anchor] += 1
    return f"{anchor}-{used[anchor] - 1}" if anchor and used[anchor] > 1 else anchor
