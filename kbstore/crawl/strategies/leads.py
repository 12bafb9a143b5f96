"""All that is known of pages not yet read: how other pages and the site's maps describe them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from kbstore.analysis.query import Query
from kbstore.analysis.terms import words
from kbstore.crawl.strategies.hubs import hub_promises, is_sideline
from kbstore.crawl.strategies.term_finder import Floats, Rows, TermFinder
from kbstore.urls import readable_path
from kbstore.values import Link, SiteMap

# What each kind of lead adds to a page's relevance.
_BEST_MENTION, _ALL_MENTIONS, _SEARCH_INDEX, _GOOD_PASSAGE, _GOOD_PARENT = 0.7, 0.6, 1.2, 0.3, 0.1
# Against one mention in a link's text, what the words around a link and those in its URL count.
_CONTEXT_SHARE, _URL_SHARE = 0.5, 2.0
_SIDELINE_FACTOR = 0.4

# Columns of what is known of each URL apart from its terms.
_MENTIONS, _HUB, _PARENT, _PASSAGE, _SIDELINE, _INDEXED_TERMS = range(6)


class LeadScores(NamedTuple):
    """A value for each URL, from 0 to about 1."""

    relevance: Floats
    best_mention: Floats
    indexed: Floats
    hub: Floats
    popularity: Floats


class LeadBoard:
    def __init__(self, query: Query) -> None:
        self._finder = TermFinder(query, with_prefixes=True)
        self._meanings = TermFinder(query).meanings
        width = len(query.terms)
        self._initials = "".join(term.word[0] for term in query.terms if term.weight == 1)[:3]
        self.urls: list[str] = []
        self._first_texts: list[str] = []
        self._row_of: dict[str, int] = {}
        self._seen_links: set[int] = set()
        self._facts = Rows(6)
        self._term_counts = Rows(width)
        self._indexed = Rows(width)
        # Only the mentions that hold a term: their terms, then the URL's row.
        self._mentions = Rows(width + 1)
        self._mention_links: list[Link] = []
        self._has_read_index = False
        self._followed = np.zeros(width)
        self.mention_count = 0
        self.mentions_with_term = np.zeros(width)
        self.indexed_pages = 0
        self.indexed_with_term = np.zeros(width)

    def unknown(self, urls: Iterable[str]) -> list[str]:
        return list(filterfalse(self._row_of.__contains__, urls))

    def add_index_page(self, links: Sequence[Link]) -> None:
        self._has_read_index = bool(self.urls)
        self.add_mentions(links)

    def add_page(self, url: str, links: Sequence[Link], good_passages: Sequence[tuple[str, float]]) -> None:
        """`good_passages` are the page's best texts with their coverage, best first."""
        is_first = not self.urls
        if (own_row := self._row_of.get(url)) is not None:
            mentions = self._facts.values[own_row, _MENTIONS]
            self._followed += np.minimum(1, self._term_counts.values[own_row] / (1 + mentions / 5))
        rows = self.add_mentions(links)
        facts = self._facts.values
        for hub, promise in hub_promises(links, self._initials).items():
            row = self._row_of[hub]
            facts[row, _HUB] = max(facts[row, _HUB], promise * (1 if is_first or promise > 0.5 else 0.7))
        if good_passages:
            np.maximum.at(facts[:, _PARENT], rows, good_passages[0][1] / (1 + len(links) / 100))
        for text, coverage in good_passages:
            inside = [row for row, link in zip(rows, links, strict=True) if len(link.text) > 3 and link.text in text]
            np.maximum.at(facts[:, _PASSAGE], inside, coverage)

    def add_mentions(self, links: Sequence[Link]) -> list[int]:
        rows = self._rows([link.url for link in links], [link.text for link in links])
        # A menu says the same on every page, and counts once.
        fresh = {link: row for link, row in zip(links, rows, strict=True) if hash(link) not in self._seen_links}
        if not fresh:
            return rows
        self._seen_links.update(map(hash, fresh))
        at = np.array(list(fresh.values()))
        around = _CONTEXT_SHARE * self._finder.presence([link.context for link in fresh])
        terms = np.maximum(self._finder.presence([link.text for link in fresh]), around)
        np.add.at(self._facts.values[:, _MENTIONS], at, 1)
        np.add.at(self._term_counts.values, at, terms)
        matching = terms.sum(axis=1) > 0
        self._mentions.extend(np.column_stack([terms, at])[matching])
        self._mention_links += [link for link, matches in zip(fresh, matching, strict=True) if matches]
        self.mention_count += len(fresh)
        self.mentions_with_term += (terms >= _CONTEXT_SHARE).sum(axis=0)
        return rows

    def add_map(self, site_map: SiteMap) -> None:
        rows = np.array(self._rows(site_map.urls), dtype=np.intp)
        self.add_mentions([Link(site_map.urls[position], label) for position, label in site_map.labels])
        if not site_map.pages_by_term:
            return
        listed = np.fromiter((at for pages in site_map.pages_by_term.values() for at in pages), dtype=np.intp)
        self._facts.values[rows, _INDEXED_TERMS] = np.bincount(listed, minlength=len(rows))
        for word, (column, share) in self._meanings.items():
            for spelling in _index_spellings(word):
                np.maximum.at(self._indexed.values[:, column], rows[site_map.pages_by_term.get(spelling, [])], share)
        self.indexed_pages += len(rows)
        self.indexed_with_term = (self._indexed.values == 1).sum(axis=0)

    def _rows(self, urls: Sequence[str], texts: Sequence[str] = ()) -> list[int]:
        if new := [url for url in dict.fromkeys(urls) if url not in self._row_of]:
            self._row_of.update(zip(new, range(len(self.urls), len(self.urls) + len(new)), strict=True))
            self.urls += new
            for matrix in (self._facts, self._term_counts, self._indexed):
                matrix.grow_to(len(self.urls))
            first_text = dict(zip(reversed(urls), reversed(texts), strict=False))
            self._first_texts += [first_text.get(url, "") for url in new]
            self._facts.values[-len(new) :, _SIDELINE] = list(map(is_sideline, new, self._first_texts[-len(new) :]))
            in_paths = self._finder.presence_in_paths(list(map(readable_path, new)))
            self._term_counts.values[-len(new) :] = _URL_SHARE * in_paths
        return list(map(self._row_of.__getitem__, urls))

    def score(self, weights: Floats) -> LeadScores:
        """`weights`, one for each term, sum to 1."""
        facts, mentions, counts = self._facts.values, self._mentions.values, self._term_counts.values
        indexed = self._indexed.values @ weights
        # A term that no link mentions cannot tell links apart, and one that has been followed often is used up.
        weights = weights * np.where(counts.any(axis=0), 1, 0.3) / (1 + self._followed / 20)
        weights /= weights.sum()
        best = np.zeros(len(self.urls))
        np.maximum.at(best, mentions[:, -1].astype(np.intp), mentions[:, :-1] @ weights)
        # BM25, taking all mentions of a page as one document.
        damping = 0.5 + facts[:, _MENTIONS, None] / 220
        together = counts / (counts + damping) @ weights
        relevance = _BEST_MENTION * best + _ALL_MENTIONS * together
        relevance += _GOOD_PARENT * facts[:, _PARENT] + _GOOD_PASSAGE * facts[:, _PASSAGE]
        if self.indexed_pages:
            # A long page holds many words by chance.
            sizes = facts[:, _INDEXED_TERMS]
            indexed /= 1 + np.log1p(sizes / max(1, sizes.sum() / self.indexed_pages)) / 4
            relevance = (relevance + _SEARCH_INDEX * indexed) / (1 + _SEARCH_INDEX / 2)
        standing = np.where(facts[:, _SIDELINE], _SIDELINE_FACTOR, 1.0)
        # A search index says all that a hub could.
        need_for_hubs = 0 if self.indexed_pages else 0.5 if self._has_read_index else 1
        hub = facts[:, _HUB] * (facts[:, _SIDELINE] == 0) * need_for_hubs
        popularity = np.minimum(1, np.log1p(facts[:, _MENTIONS]) / 5)
        return LeadScores(standing * relevance, standing * best, standing * indexed, hub, standing * popularity)

    def best_mention(self, row: int, weights: Floats) -> Link:
        mentions = self._mentions.values
        own = np.flatnonzero(mentions[:, -1] == row)
        return self._mention_links[int(own[np.argmax(mentions[own, :-1] @ weights)])]

    def description(self, url: str, weights: Floats) -> str:
        """A short text that stands for the page."""
        row = self._row_of[url]
        is_mentioned = bool((self._mentions.values[:, -1] == row).any())
        link = self.best_mention(row, weights) if is_mentioned else Link(url)
        name = " ".join(words(readable_path(url))[-4:])
        return " ".join(dict.fromkeys([self._first_texts[row], link.text, link.context[:100], name])).strip() or url


def _index_spellings(word_stem: str) -> Iterator[str]:
    """Sphinx stems by Porter's first or second algorithm, which mostly differ in these endings."""
    yield word_stem
    yield from (word_stem + "e", word_stem.removesuffix("li"), word_stem.removesuffix("i") + "y")
