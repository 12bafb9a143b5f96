"""What is known of a site's pages before they are read: their addresses, and how links and site maps describe them."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain, compress, filterfalse

import numpy as np

from kbstore.core.urls import readable_name, readable_path
from kbstore.core.values import SiteMap
from kbstore.crawl.strategies import page_types
from kbstore.crawl.strategies.manuals import Manuals
from kbstore.crawl.strategies.mentions import Mention
from kbstore.crawl.strategies.similarity import QueryMatcher, cosines
from kbstore.extract.terms import stem
from kbstore.search.ranking.lexicon import Floats, Numbers
from kbstore.search.ranking.priors import CHANGELOG
from kbstore.search.ranking.query import Query, Term

# A term in a link's text counts 1. These are its weights near the link, and inside a longer word of the URL.
_CONTEXT_SHARE, _RUN_IN_SHARE = 0.75, 0.6

# The columns of `LinkTable.facts`. The last four identify groups: pages with the same number belong together.
Fact = IntEnum(
    "Fact",
    "MENTIONS LINKING_PAGES IN_CONTENT FIRST_LINKED PLACE DEPTH INDEX OVERVIEW LETTER LISTING CHANGELOG FRONT_PAGE "
    "MINOR NAME_LENGTH IN_CONTENTS SUMMARISED FOLDERS INDEXED_TERMS READ PROJECT_PAGE IN_MANUAL "
    "ON_MANUAL_FRONT PARENT FOLDER BOOK NAME",
    start=0,
)
_ADDRESS_FACTS = [
    Fact[name]
    for name in "LISTING MINOR CHANGELOG FRONT_PAGE PROJECT_PAGE IN_MANUAL NAME_LENGTH FOLDERS FOLDER BOOK NAME".split()
]


class GrowingMatrix:
    """A matrix to which rows are added in amortised constant time."""

    def __init__(self, width: int) -> None:
        self._data = np.zeros((64, width), np.float32)
        self._count = 0

    @property
    def values(self) -> Floats:
        return self._data[: self._count]

    def grow_to(self, count: int) -> None:
        if count > len(self._data):
            self._data = np.concatenate([self._data, np.zeros((count, self._data.shape[1]), np.float32)])
        self._count = count

    def extend(self, rows: Floats) -> None:
        start = self._count
        self.grow_to(start + len(rows))
        self._data[start : self._count] = rows


class LinkTable:
    """Each URL has a row in the matrices whose columns are facts, terms or wordings."""

    def __init__(self, wordings: Sequence[Query]) -> None:
        self.matcher = QueryMatcher(wordings)
        width = len(self.matcher.terms)
        self._initials = (wordings[0].last_name or "")[:1] or "".join(
            term.word[0] for term in wordings[0].terms if term.weight == 1
        )
        self.urls: list[str] = []
        self.row_of: dict[str, int] = {}
        self.read_rows: list[int] = []
        self.contents_count = 0
        self.facts = GrowingMatrix(len(Fact))
        self.term_counts, self.terms_held, self.in_path, self.indexed = (GrowingMatrix(width) for _ in range(4))
        self.text_meaning, self.mention_meaning, self.meaning_sum = (GrowingMatrix(len(wordings)) for _ in range(3))
        self.path_meaning = GrowingMatrix(len(wordings))
        # These have a row for each mention in `matching`, which are those that hold a term.
        # `mention_facts` gives the row of the mention's URL, and the share of its text that the query holds.
        self.in_texts, self.in_mentions, self.mention_facts = (
            GrowingMatrix(width),
            GrowingMatrix(width),
            GrowingMatrix(2),
        )
        self.matching: list[Mention] = []
        # For each page read: the rows of the URLs that its text links, and the offsets of those links.
        self.links_of: dict[str, tuple[Numbers, Numbers]] = {}
        self._seen: set[int] = set()
        self._groups: dict[str, int] = {}
        # Only the part of an address after this prefix is matched.
        self.root = ""
        self.manuals = Manuals()

    @property
    def page_count(self) -> int:
        return len(self.read_rows)

    def unknown(self, urls: Iterable[str]) -> list[str]:
        return list(filterfalse(self.row_of.__contains__, urls))

    def add_page(self, url: str, found: Sequence[Mention], *, has_maps: bool) -> None:
        self.read_rows.append(own := int(self._rows([url])[0]))
        rows = self.add_mentions(found)
        facts = self.facts.values
        offsets = np.array([-1 if each.offset is None else each.offset for each in found], np.int64)
        self.links_of[url] = rows[offsets >= 0], offsets[offsets >= 0]
        is_new = (facts[rows, Fact.LINKING_PAGES] == 0) & (facts[rows, Fact.READ] == 0)
        new = rows[is_new]
        facts[new, Fact.PARENT], facts[new, Fact.DEPTH] = own, facts[own, Fact.DEPTH] + 1
        facts[new, Fact.FIRST_LINKED] = self.page_count
        # Authors put first what matters most, unless the alphabet decides.
        is_sorted = page_types.is_alphabetical([each.text for each in compress(found, is_new)])
        facts[new[::-1], Fact.PLACE] = len(new) / 2 if is_sorted else np.arange(len(new))[::-1]
        facts[rows, Fact.LINKING_PAGES] += 1
        facts[rows[offsets >= 0], Fact.IN_CONTENT] = facts[own, Fact.READ] = 1
        self._mark_indexes(found)
        if self.manuals.take_in(
            url, found, self.root, is_indexed=facts[own, Fact.INDEXED_TERMS] > 0, has_maps=has_maps
        ):
            self._add_manual(self.manuals.folders[-1], found)

    def _add_manual(self, folder: str, on_front: Sequence[Mention]) -> None:
        facts, urls = self.facts.values, [url for url in self.urls if url.startswith(folder)]
        rows = self._rows(urls)[:, None]
        facts[rows, _ADDRESS_FACTS] = [self._address_facts(url, self._path(url)) for url in urls]
        for each in on_front:
            if each.url.startswith(folder):
                facts[self.row_of[each.url], Fact.ON_MANUAL_FRONT] = 1
                if page_types.is_named_index(each.text):
                    facts[self.row_of[each.url], Fact.INDEX] = 1

    def add_map(self, site_map: SiteMap) -> None:
        rows = self._rows(site_map.urls)
        found = [Mention(site_map.urls[at], *label.partition("\n")[::2]) for at, label in site_map.labels]
        # A sitemap has no labels, so a page's own name stands in.
        found = found or [Mention(url, readable_name(url)) for url in site_map.urls]
        self.add_mentions(found)
        if site_map.is_contents:
            self.contents_count += 1
            self.facts.values[rows, Fact.IN_CONTENTS] = 1
        self.facts.values[rows[[at for at, label in site_map.labels if "\n" in label]], Fact.SUMMARISED] = 1
        if site_map.is_menu:
            self._mark_indexes(found)
        if not site_map.pages_by_term:
            return
        listed = np.fromiter(chain.from_iterable(site_map.pages_by_term.values()), np.intp)
        self.facts.values[rows, Fact.INDEXED_TERMS] = 1 + np.bincount(listed, minlength=len(rows))
        for column, term in enumerate(self.matcher.terms):
            for spelling in _index_spellings(term):
                self.indexed.values[rows[site_map.pages_by_term.get(spelling, [])], column] = 1

    def add_mentions(self, found: Sequence[Mention]) -> Numbers:
        rows = self._rows([each.url for each in found])
        # A menu says the same on every page, and counts once.
        fresh = {key: at for at, each in enumerate(found) if (key := hash(each[:3])) not in self._seen}
        self._seen.update(fresh)
        if fresh:
            self._add_fresh([found[at] for at in fresh.values()], rows[list(fresh.values())])
        return rows

    def _add_fresh(self, found: Sequence[Mention], rows: Numbers) -> None:
        text = self.matcher.measure([each.text for each in found])
        around = self.matcher.measure([each.context for each in found])
        terms = np.maximum(text.terms, _CONTEXT_SHARE * around.terms)
        meaning = cosines(text.dot_products + around.dot_products / 2, text.squared_norms + around.squared_norms / 4)
        np.add.at(self.facts.values[:, Fact.MENTIONS], rows, np.float32(1))
        _accumulate(np.maximum, self.text_meaning.values, rows, cosines(text.dot_products, text.squared_norms))
        _accumulate(np.maximum, self.mention_meaning.values, rows, meaning)
        _accumulate(np.add, self.meaning_sum.values, rows, meaning)
        kept = np.flatnonzero(terms.max(axis=1) > 0.15)
        rows, terms = rows[kept], terms[kept]
        _accumulate(np.add, self.term_counts.values, rows, terms**2)
        _accumulate(np.maximum, self.terms_held.values, rows, terms)
        self.in_texts.extend(text.terms[kept])
        self.in_mentions.extend(terms)
        self.mention_facts.extend(np.column_stack([rows, text.asked[kept]]))
        self.matching += map(found.__getitem__, kept.tolist())

    def _mark_indexes(self, found: Sequence[Mention]) -> None:
        facts, links = self.facts.values, dict.fromkeys((each.url, each.text) for each in found)
        for url, text in links:
            is_index, is_overview = page_types.index_and_overview(text)
            if is_index or is_overview:
                facts[self.row_of[url], Fact.INDEX if is_index else Fact.OVERVIEW] = 1
        for url in page_types.letter_pages(links, self._initials[:3]):
            facts[self.row_of[url], Fact.LETTER] = 1

    def _rows(self, urls: Sequence[str]) -> Numbers:
        if new := self.unknown(dict.fromkeys(urls)):
            start = len(self.urls)
            self.row_of.update(zip(new, range(start, start + len(new)), strict=True))
            self.urls += new
            by_term = (self.term_counts, self.terms_held, self.in_path, self.indexed)
            by_wording = (self.text_meaning, self.mention_meaning, self.meaning_sum, self.path_meaning)
            for matrix in (self.facts, *by_term, *by_wording):
                matrix.grow_to(len(self.urls))
            self._read_addresses(new, start)
        return np.fromiter(map(self.row_of.__getitem__, urls), np.int64, len(urls))

    def _read_addresses(self, urls: Sequence[str], start: int) -> None:
        paths = list(map(self._path, urls))
        self.facts.values[start:, _ADDRESS_FACTS] = list(map(self._address_facts, urls, paths))
        in_path, _, dot_products, squared_norms = self.matcher.measure([path.removesuffix("index") for path in paths])
        self.path_meaning.values[start:] = cosines(dot_products, squared_norms)
        lowered = list(map(str.lower, paths))
        for column, term in enumerate(self.matcher.terms):
            if len(letters := term.stem.removesuffix("i")) > 3:
                rows = [at for at, path in enumerate(lowered) if letters in path]
                in_path[rows, column] = np.maximum(in_path[rows, column], _RUN_IN_SHARE)
        self.in_path.values[start:] = in_path

    def _path(self, url: str) -> str:
        return readable_path(f"http://site/{url.removeprefix(self.root).rpartition('://')[2]}")

    def _address_facts(self, url: str, path: str) -> tuple[float, ...]:
        address = "/" + url.removeprefix(self.root).partition("?")[0]
        folder, _, name = path.rpartition("/")
        is_front = page_types.is_front_page(address)
        book, folders = "/".join(folder.split("/", 2)[:2]) + "//", folder.count("/")
        if manual := next(filter(url.startswith, self.manuals.folders), ""):
            # A manual counts as a top folder, however deep it lies.
            book, folders = manual, 1 + url.removeprefix(manual).count("/")
        is_project_page = not manual and page_types.is_project_page(address)
        keys = (f"{folder}/", book, path if is_front else name)
        groups = (self._groups.setdefault(key, len(self._groups)) for key in keys)
        types = page_types.is_listing(address), page_types.is_minor(address), bool(CHANGELOG.search(path)), is_front
        return *types, is_project_page, bool(manual), len(name), folders, *groups


def _accumulate(combine: np.ufunc, totals: Floats, rows: Numbers, values: Floats) -> None:
    """Combine `values` into some rows of `totals`. NumPy does this many times faster column by column."""
    for column in range(values.shape[1]):
        combine.at(totals[:, column], rows, values[:, column].astype(np.float32))


def _index_spellings(term: Term) -> Iterator[str]:
    """Sphinx stems English by Porter's first or second algorithm, which mostly differ in these endings."""
    yield from (term.stem, term.stem + "e", term.stem.removesuffix("li"), term.stem.removesuffix("i") + "y")
    if term.root != term.word:
        yield from (term.root, stem(term.word))
