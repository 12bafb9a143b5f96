"""Learn which parts of a site are in another language or version than the start page.

Sites declare both carelessly, so no declaration counts alone. The page's address, or its `hreflang` links, must agree.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain

from kbstore.core.scope import Scope
from kbstore.core.url_marks import UrlMark, marks_of
from kbstore.core.urls import family_of
from kbstore.core.values import Lead, Page, Visit

_MOST_PARTS = 500
# Where each page has a numbered folder, there are as many parts as pages. Forgetting one only has it tried again.
_REMEMBERED_PARTS = 20_000
# Looking for a version's rivals reads much of the frontier.
_PAGES_TO_FIND_A_RIVAL = 5


def _differs(language: str, own: str) -> bool:
    """`en` is as `en-gb`, but `en-us` is not."""
    shorter, longer = sorted((f"{language}-", f"{own}-"), key=len)
    return bool(language and own) and language != "x-default" and not longer.startswith(shorter)


class VariantFinder:
    """Adds the parts that it finds to the scope's `variant.left_out`."""

    def __init__(self, scope: Scope, urls_beneath: Callable[[str], Iterable[str]]) -> None:
        self._scope = scope
        self._variant = scope.variant
        self._urls_beneath = urls_beneath
        self._visits: Counter[str] = Counter()
        # Parts that look like another language's, and hold a page in the start page's.
        self._mixed: set[str] = set()

    def without_doubtful(self, leads: Iterable[Lead], underway: Collection[Lead]) -> Iterator[Lead]:
        """Of a part that may be another language or version, one page goes ahead, and the others wait for it."""
        asked = {key for lead in underway for key in self._untried(lead.url)}
        for lead in leads:
            if asked.isdisjoint(untried := self._untried(lead.url)):
                asked.update(untried)
                yield lead

    def _untried(self, url: str) -> list[str]:
        marks = (mark for mark in self._scope.foreign_marks(url) if mark.key not in self._visits)
        # Folders named by a bare number are too many to wait for, and seldom versions.
        return [
            mark.key for mark in marks if (self._variant.language if mark.is_language else not mark.word.isdecimal())
        ]

    def learn(self, visit: Visit) -> bool:
        """Whether a further part is left out."""
        known, page = len(self._variant.left_out), visit.page
        if len(self._visits) > _REMEMBERED_PARTS:
            self._visits.clear()
            self._mixed.clear()
        self._visits.update(self._untried(visit.requested) if visit.redirects else ())
        for mark in self._scope.foreign_marks(visit.url):
            self._visits[mark.key] += 1
            if page is None:
                continue
            if self._is_other_language(mark, page.language):
                self._leave_out(mark, "other_language")
            elif mark.is_language and page.language:
                self._mixed.add(mark.key)
            elif self._visits[mark.key] <= _PAGES_TO_FIND_A_RIVAL and self._is_other_version(mark, page):
                self._leave_out(mark, "other_version")
        for language, address in self.translations_of(page).items() if page else ():
            for mark in self._scope.foreign_marks(address):
                if mark.names_language(language):
                    self._leave_out(mark, "other_language")
        return len(self._variant.left_out) > known

    def _leave_out(self, mark: UrlMark, reason: str) -> None:
        if mark.key not in self._mixed and len(self._variant.left_out) < _MOST_PARTS:
            self._variant.left_out[mark.key] = reason

    def refusal(self, page: Page) -> str | None:
        """Why a page that has been read is left out."""
        if self._scope.is_asked_for(page.url):
            return None
        marks = self._scope.foreign_marks(page.url)
        if self._is_translation(page) or any(self._is_other_language(mark, page.language) for mark in marks):
            return "other_language"
        return self._scope.variant_refusal(page.url)

    def translations_of(self, page: Page) -> dict[str, str]:
        """By language, if the page names itself as the one in the start page's language."""
        if not page.alternates:
            return {}
        own = self._variant.language
        others = {language: url for language, url in page.alternates.items() if _differs(language, own)}
        ours = {url for language, url in page.alternates.items() if language not in others and language != "x-default"}
        if not any(_is_at(page, url) for url in ours):
            return {}
        return {language: url for language, url in others.items() if url not in ours and url != page.url}

    def _is_other_language(self, mark: UrlMark, declared: str) -> bool:
        return mark.names_language(declared) and _differs(declared, self._variant.language)

    def _is_translation(self, page: Page) -> bool:
        """It names itself for its own language, and another page in the scope for the start page's."""
        own = self._variant.language
        if not (_differs(page.language, own) and _is_at(page, page.alternates.get(page.language, ""))):
            return False
        ours = [url for name, url in page.alternates.items() if name != "x-default" and not _differs(name, own)]
        return any(url != page.url and url.startswith(self._scope.folder) for url in ours)

    def _is_other_version(self, mark: UrlMark, page: Page) -> bool:
        """A version is left out only in favour of one that the site is seen to have."""
        if not mark.names_version(page.version):
            return False
        start = self._variant
        is_beside_start = start.url.startswith(mark.parent) and start.url != mark.parent
        if is_beside_start and start.version not in ("", page.version):
            return True
        # In the start page's own version, `dev` or `next` is a chapter's name.
        if not mark.parent or (mark.is_unreleased and page.version == start.version):
            return False
        linked = [page.url, *(link.url for link in page.links)]
        own = {family_of(url).removeprefix(mark.key[:-1]) for url in linked if url.startswith(mark.key)}
        # The folder above a version is there on any site, and so is no sign of a rival.
        own -= {""} if page.version == start.version or len(own) > 1 else set()
        others = (url for url in chain(linked, self._urls_beneath(mark.parent)) if url.startswith(mark.parent))
        return any(self._place_in_rival(url, mark) in own for url in others)

    def _place_in_rival(self, url: str, mark: UrlMark) -> str | None:
        """A URL's path within its version, if that is to be preferred. One with no mark is the site's current one."""
        rival = next((each for each in marks_of(url, mark.parent) if each.parent == mark.parent), None)
        if rival is None or rival.is_language:
            return family_of(url).removeprefix(mark.parent[:-1])
        version = self._variant.version
        theirs, ours = ((each.names_version(version) and each.rank[0] == 1, each.rank) for each in (rival, mark))
        return family_of(url).removeprefix(rival.key[:-1]) if theirs > ours else None


def _is_at(page: Page, url: str) -> bool:
    return url == page.url or ("?" not in url + page.url and family_of(url) == family_of(page.url))
