"""What a version of a site knows about one URL."""

import json
from enum import StrEnum
from typing import NamedTuple

from kbstore.core.duplicates import Preference, preference_of
from kbstore.core.specs import WITH_LOGIN
from kbstore.core.values import Page, Validators

# The `settings` of a page that came from a JSONL or state file.
IMPORTED = "imported"


class UrlState(StrEnum):
    PAGE = "page"
    # The same page is stored under a URL that is preferred to this one.
    DUPLICATE = "duplicate"
    REDIRECT = "redirect"
    # A redirect that is temporary or leaves the site, as to a login form. Only a staged row has this state.
    DETOUR = "detour"
    NOINDEX = "noindex"
    # The crawl's selector matched nothing in the page.
    UNSELECTED = "unselected"
    GONE = "gone"


class Trust(StrEnum):
    """Which of a row's validators the next request may send."""

    FULL = "full"
    # The page may be an interstitial, whose date would be later than that of the real page when it comes back.
    ETAG_ONLY = "etag_only"
    # The page must be fetched whole.
    NONE = "none"


class Change(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    REMOVED = "removed"
    # The stored page was recent enough to be used without a request.
    REUSED = "reused"


class Saved(NamedTuple):
    """The row that a crawled page ended up in. For a duplicate, that is the row of its original."""

    url_id: int
    change: Change


class UrlRecord(NamedTuple):
    """What one request found. It becomes a `UrlRow` once its document is stored."""

    url: str
    state: UrlState
    settings: str
    fetched_at: str
    page: Page | None = None
    redirect: str | None = None
    validators: Validators = Validators()
    depth: int = 1


class UrlRow(NamedTuple):
    """A row of the table `urls`, in the order of its columns."""

    id: int
    version_id: int
    url: str
    state: UrlState
    document_id: int | None
    # Equal for a page and its duplicates.
    identity: int | None
    redirect: str | None
    settings: str
    reader: str
    etag: str | None
    last_modified: str | None
    fetched_at: str
    depth: int
    description: str
    map_hints: str
    links: str
    # The page's language, version, canonical URL and translations, as JSON.
    declared: str
    trust: Trust

    @property
    def is_page(self) -> bool:
        return self.state is UrlState.PAGE

    @property
    def has_login(self) -> bool:
        return self.settings.startswith(WITH_LOGIN)

    @property
    def preference(self) -> tuple[bool, Preference]:
        """Duplicates take their original's document, so one read with a login must not stand for a public row."""
        return self.has_login, preference_of(self.url, json.loads(self.declared).get("canonical"))
