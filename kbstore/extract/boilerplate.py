"""Find the paragraphs with which most of a site's pages start or end, and give them chunks of their own."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, islice, pairwise, takewhile

from kbstore.core.chunk_ids import MOST_CHUNKS
from kbstore.core.content import text_digest
from kbstore.core.values import Chunk
from kbstore.extract.chunker import fence_edges
from kbstore.extract.terms import extra_terms, marked_languages

_FEWEST_PAGES, _LEAST_SHARE = 5, 0.6
# A longer stretch is content that pages share, such as inherited methods.
_LONGEST_RUN = 1500
_MOST_BLOCKS = 8
_BLOCK = re.compile(r"(?s).[^\n]*+(?:\n(?!\n)[^\n]*+)*+\n*")
_NUMBER = re.compile(r"\d+")
_DATED = re.compile(r"\b(?:19|20)\d\d\b")

Span = tuple[int, int]


@lru_cache(maxsize=256)
def _key(block: str) -> str:
    """What blocks are compared by. Numbers are ignored in a dated line, such as "Updated on 2024-05-01"."""
    return _NUMBER.sub("0", block.strip()) if _DATED.search(block) else block.strip()


def _edges(text: str) -> tuple[list[re.Match[str]], list[re.Match[str]]]:
    """The first blocks, and the last ones in reverse, up to any code or table."""

    def is_prose(block: re.Match[str]) -> bool:
        return not (fence_edges(block[0]) or block[0].startswith("|"))

    first = islice(_BLOCK.finditer(text, 0, 2 * _LONGEST_RUN), _MOST_BLOCKS)
    last = list(_BLOCK.finditer(text, max(0, len(text) - 2 * _LONGEST_RUN)))
    return list(takewhile(is_prose, first)), list(takewhile(is_prose, last[::-1][:_MOST_BLOCKS]))


def repeated_blocks(texts: Collection[str]) -> set[str]:
    """The keys of the blocks that most texts start or end with. Empty if no text would have one set apart."""
    counts = Counter(key for text in texts for key in {_key(block[0]) for edge in _edges(text) for block in edge})
    repeated = {key for key, count in counts.items() if count >= max(_FEWEST_PAGES, _LEAST_SHARE * len(texts))}
    return repeated if repeated and any(boilerplate_in(text, repeated) for text in texts) else set()


def boilerplate_in(text: str, repeated: Collection[str]) -> list[Span]:
    """The repeated blocks that start or end a text, except those right under one of the page's own headings."""
    first, last = _edges(text)
    ending = _repeated_run(last, repeated)[::-1]
    if len(ending) < len(last) and last[len(ending)][0].startswith("#"):
        ending = list(dropwhile(lambda block: not block[0].startswith("#"), ending))
    spans: list[Span] = []
    for run in (_repeated_run(first, repeated), ending):
        # A heading belongs to what follows it.
        while run and run[-1][0].startswith("#") and run[-1].end() < len(text):
            run.pop()
        start, end = (run[0].start(), run[-1].end()) if run else (0, 0)
        if end - start <= _LONGEST_RUN and any(map(str.isalpha, text[start:end])):
            spans += (block.span() for block in run)
    return sorted(spans)


def _repeated_run(blocks: Iterable[re.Match[str]], repeated: Collection[str]) -> list[re.Match[str]]:
    return list(takewhile(lambda block: _key(block[0]) in repeated, blocks))


def set_apart(chunks: Sequence[Chunk], spans: Sequence[Span]) -> list[Chunk]:
    """Give each span a chunk of its own, marked as boilerplate."""
    parted: list[Chunk] = []
    start = 0
    for chunk in chunks:
        end = start + len(chunk.text)
        inside = [(first - start, last - start) for first, last in spans if first < end and start < last]
        parted += _pieces(chunk, inside) if inside else [chunk]
        start = end
    return parted if len(parted) <= MOST_CHUNKS else list(chunks)


def _pieces(chunk: Chunk, spans: list[Span]) -> Iterator[Chunk]:
    cuts = {0, len(chunk.text), *(edge for span in spans for edge in span if 0 < edge < len(chunk.text))}
    for low, high in pairwise(sorted(cuts)):
        piece = chunk._replace(text=chunk.text[low:high], start_line=chunk.start_line + chunk.text.count("\n", 0, low))
        if any(first <= low < last for first, last in spans):
            piece = piece._replace(heading="", anchor="", is_boilerplate=True)
        whole = f"{piece.heading}\n{piece.text}"
        terms = chunk.table_header * (not low) + extra_terms(whole, marked_languages(chunk.extra_terms))
        yield chunk if piece == chunk else piece._replace(extra_terms=terms, digest=text_digest(whole))
