"""The loss check: are the staged changes a site's real ones, or only what it answers on a bad day?"""

from collections import Counter
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from kbstore.core.text import counted, one_line
from kbstore.core.url_rows import UrlRow, UrlState
from kbstore.core.urls import family_of, origin_of
from kbstore.ingest.decision import Policy, is_newer
from kbstore.ingest.interstitials import Interstitial, InterstitialFinder, PageText, Revisit
from kbstore.store import pages
from kbstore.store.bulk import batches
from kbstore.store.documents import load_content
from kbstore.store.staging import Staging, staged_batches
from kbstore.store.versions import Version

# Losses are accepted up to this number or this share of the pages seen again, but never beyond half of them.
FEW_LOSSES, TOLERATED_SHARE = 3, 0.2
_REMOVALS = {
    UrlState.GONE: "gone (HTTP 404 or 410)",
    UrlState.NOINDEX: "marked noindex",
    UrlState.UNSELECTED: "without what the selector matches",
}
_MOST_HOPS = 5


@dataclass
class Losses:
    # The number of stored pages that were seen again. By cause, those that would be lost or could not be read.
    seen: int = 0
    lost: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    # The ids of staged rows that are interstitials or empty, and of those that may be interstitials.
    interstitials: list[int] = field(default_factory=list)
    doubted: set[int] = field(default_factory=set)
    # The shortest few of the URLs that stored pages now redirect to.
    destinations: set[str] = field(default_factory=set)

    @property
    def tolerated(self) -> float:
        return max(FEW_LOSSES, TOLERATED_SHARE * self.seen)

    @property
    def moved_to(self) -> str | None:
        """Where the site now starts. If all pages lead to a single page, the site has not moved there."""
        has_moved = len(set(map(family_of, self.destinations))) > 1 or self.seen == 1
        return min(self.destinations, key=len, default=None) if has_moved else None

    def refusal(self, *, force: bool = False) -> str | None:
        """Why nothing may be applied. `force` accepts what the site now says, unless most of it could not be read."""
        causes = self.failed if force else self.lost + self.failed
        total = causes.total()
        if total <= self.seen / 2 and (force or total <= self.tolerated):
            return None
        named = [f"{count:,} {cause}" for cause, count in causes.most_common(2)]
        if others := total - sum(count for _, count in causes.most_common(2)):
            named.append(f"{others:,} lost in other ways")
        return f"of {counted(self.seen, 'page')}, {'; '.join(named)}"

    def added_to(self, policy: Policy) -> Policy:
        return replace(policy, interstitials=set(self.interstitials), doubted=self.doubted)


def shortfall(connection: Connection, new_version: int, default_version: int) -> str | None:
    """Why a new version should not yet take the default one's place in search."""
    new, old = (pages.count_pages(connection, each) for each in (new_version, default_version))
    if new < old / 2 and old - new > FEW_LOSSES:
        return f"its pages number {new:,}, against {old:,}"
    return LossCheck(connection, Staging(new_version, default_version), Losses()).run().refusal()


def count_interstitials(connection: Connection, new: Version, old: Version) -> int:
    """How many of a site's pages have turned into an interstitial at its new address."""
    finder, new_scope, old_scope = InterstitialFinder(), new.site.scope, old.site.scope
    for batch in batches(pages.addresses_of(connection, new.id), 200):
        former = {url: old_scope + url.removeprefix(new_scope) for url, _ in batch}
        before = pages.rows_at(connection, old.id, former.values())
        for url, row in pages.rows_at(connection, new.id, former).items():
            was = before[former[url]].document_id if former[url] in before else None
            if was and row.document_id and was != row.document_id:
                finder.add(row.id, Revisit(url, _text(connection, row.document_id), _text(connection, was)))
    return sum(len(each.replaced) for each in finder.found())


def _text(connection: Connection, document_id: int) -> PageText:
    return PageText(load_content(connection, document_id))


class LossCheck:
    """Adds to `losses`, which starts with what is known about stored pages that have no staged row."""

    def __init__(self, connection: Connection, staging: Staging, losses: Losses) -> None:
        self._connection = connection
        self._staging = staging
        self._losses = losses
        self._finder = InterstitialFinder()
        self._redirects: set[int] = set()
        self._new_pages = 0
        self._last_suspect: Interstitial | None = None

    def run(self, *, is_import: bool = False, counts_new_pages: bool = False) -> Losses:
        """`counts_new_pages` is for a crawl that sees only some stored pages again: its new pages count as seen."""
        losses, policy = self._losses, Policy(is_import=is_import)
        # Rows that would replace a page come first, so each new page is compared with every suspect.
        for rows in staged_batches(self._connection, self._staging):
            stored = pages.rows_at(self._connection, self._staging.version_id, [row.url for row in rows])
            for row in (row for row in rows if is_newer(row, stored.get(row.url), policy)):
                if row.url in stored and stored[row.url].is_page:
                    self._add_revisit(row, stored[row.url])
                elif row.document_id:
                    self._add_new_page(row, row.document_id)
        found = self._finder.found() or self._lone_interstitial()
        for each in found:
            self._add_interstitial(each, counts_new_pages)
        # If most pages have changed beyond recognition, the site was rewritten, and no single page is in doubt.
        if len(losses.doubted) > losses.tolerated and not found:
            losses.doubted.clear()
        losses.seen += self._new_pages if counts_new_pages else 0
        return losses

    def _add_new_page(self, row: UrlRow, document_id: int) -> None:
        self._new_pages += 1
        if self._finder.has_suspects:
            self._finder.add(row.id, Revisit(row.url, _text(self._connection, document_id), None))

    def _add_revisit(self, row: UrlRow, before: UrlRow) -> None:
        losses = self._losses
        losses.seen += 1
        document_id = self._document_behind(row)
        if document_id is None:
            losses.lost[_REMOVALS.get(row.state) or self._note_move(row)] += 1
            return
        if document_id == before.document_id or before.document_id is None:
            return
        revisit = Revisit(row.url, _text(self._connection, document_id), _text(self._connection, before.document_id))
        if row.redirect:
            self._redirects.add(row.id)
        elif not revisit.new.length:
            losses.lost["empty"] += 1
            losses.interstitials.append(row.id)
            return
        self._finder.add(row.id, revisit)
        if revisit.is_suspect:
            losses.doubted.add(row.id)
            self._last_suspect = Interstitial(revisit, [row.id])

    def _add_interstitial(self, found: Interstitial, counts_new_pages: bool) -> None:
        ids = found.replaced + found.added
        name = one_line(found.example.new.title, 80) or "it has no title"
        what = "one and the same page" if len(ids) > 1 else "quite another page"
        self._losses.lost[f'turned into {what} ("{name}")'] += len(found.replaced)
        if counts_new_pages and found.added:
            self._losses.lost["more that give that page"] += len(found.added)
        # Redirects are still applied, since a site may well merge a few pages into one.
        self._losses.interstitials += [each for each in ids if each not in self._redirects]

    def _document_behind(self, row: UrlRow) -> int | None:
        """The row's own document, or the one at the end of its redirects."""
        for _ in range(_MOST_HOPS):
            if not row.redirect:
                break
            found = pages.rows_at(self._connection, self._staging.id, [row.redirect])
            found = found or pages.rows_at(self._connection, self._staging.version_id, [row.redirect])
            if not found:
                break
            row = found[row.redirect]
        return row.document_id

    def _note_move(self, row: UrlRow) -> str:
        target = row.redirect or row.url
        self._losses.destinations = set(sorted({*self._losses.destinations, target}, key=len)[:10])
        return f"redirected to {origin_of(target)}" if origin_of(target) != origin_of(row.url) else "redirected away"

    def _lone_interstitial(self) -> list[Interstitial]:
        """An interstitial has few links, so a crawl that meets one at its start has no second page to compare."""
        if self._last_suspect is None or self._losses.seen != 1 or self._new_pages > 1:
            return []
        # A page that it links to, such as a status page, is no sign that the site is well.
        self._new_pages = 0
        return [self._last_suspect]
