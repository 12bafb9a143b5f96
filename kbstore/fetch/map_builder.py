"""Gather a site's map from the addresses and labels in a file."""

from collections.abc import Mapping

from kbstore.core.text import one_line, storable
from kbstore.core.urls import resolve
from kbstore.core.values import SiteMap
from kbstore.extract.languages import ENGLISH, usual_languages
from kbstore.extract.terms import stems

_LONGEST_LABEL = 300


class MapBuilder:
    def __init__(self, base: str, page_suffix: str) -> None:
        self.map = SiteMap()
        self.base, self.page_suffix = base, page_suffix
        self._positions: dict[str, int] = {}
        self._labels: set[tuple[int, str, str]] = set()

    def add(self, reference: str, label: str = "", description: str = "") -> int | None:
        """Return the page's position in the map, or None if the reference is no web address."""
        url = resolve(self.base, reference)
        if url is None:
            return None
        if url not in self._positions:
            self._positions[url] = len(self.map.urls)
            self.map.urls.append(url)
        position = self._positions[url]
        if label and (position, label, description) not in self._labels:
            self._labels.add((position, label, description))
            lines = (one_line(storable(line), _LONGEST_LABEL) for line in (label, description) if line)
            self.map.labels.append((position, "\n".join(lines)))
        return position

    def index(self, texts: Mapping[int, list[str]]) -> None:
        """Record which pages hold each term. `texts` is keyed by a page's position in the map."""
        for position, own in texts.items():
            text = " ".join(own)
            for term in dict.fromkeys(stems(text, [ENGLISH, *usual_languages(text)][-1])):
                self.map.pages_by_term.setdefault(term, []).append(position)
