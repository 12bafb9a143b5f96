"""Decide whether a draft's changes are a site's real ones, or what it answers on a bad day."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection

from kbstore.core.text import one_line
from kbstore.core.urls import family_of, origin_of
from kbstore.ingest.interstitials import Sighting, WallFinder, Wording
from kbstore.store import pages, staging
from kbstore.store.documents import load_content
from kbstore.store.pages import UrlRow
from kbstore.store.staging import Draft

# Losses apply by themselves up to this number or this share of the pages seen again, but never beyond half of them.
FEW_LOSSES, TOLERATED_SHARE = 3, 0.2
WALL_REASON = "it has turned into the same page as others, or into an empty one; only a forced refresh replaces it"
_REMOVALS = {
    "gone": "gone (HTTP 404 or 410)",
    "noindex": "marked noindex",
    "unselected": "without what the selector matches",
}
_MOST_HOPS = 5


@dataclass
class Judgement:
    # The stored pages that were seen again, and by cause, those of them that would be lost or could not be read.
    seen: int = 0
    losses: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    # Held rows that are not to be applied, and those that may be a wall all the same.
    walled: list[int] = field(default_factory=list)
    doubted: set[int] = field(default_factory=set)
    # Some of the places to which stored pages redirect away, the shortest among them.
    destinations: set[str] = field(default_factory=set)

    @property
    def moved_to(self) -> str | None:
        """Where the site now starts. Pages that all lead to one place have not moved there."""
        has_moved = len(set(map(family_of, self.destinations))) > 1 or self.seen == 1
        return min(self.destinations, key=len, default=None) if has_moved else None

    def refusal(self, *, force: bool = False) -> str | None:
        """Force accepts what the site now says, unless most of it could not be read at all."""
        causes = self.failures if force else self.losses + self.failures
        lost = causes.total()
        if lost <= self.seen / 2 and (force or lost <= max(FEW_LOSSES, TOLERATED_SHARE * self.seen)):
            return None
        named = [f"{count:,} {cause}" for cause, count in causes.most_common(2)]
        if others := lost - sum(count for _, count in causes.most_common(2)):
            named.append(f"{others:,} lost in other ways")
        return f"of {self.seen:,} page{'s' * (self.seen != 1)}, {'; '.join(named)}"


def shortfall(connection: Connection, new_version: int, default_version: int) -> str | None:
    """Why a new version should not yet take the default one's place in search."""
    new, old = (pages.count_pages(connection, each) for each in (new_version, default_version))
    if new < old / 2 and old - new > FEW_LOSSES:
        return f"its pages number {new:,}, against {old:,}"
    return judge(connection, Draft(new_version, default_version), Judgement()).refusal()


def judge(connection: Connection, draft: Draft, judgement: Judgement, *, counts_new_pages: bool = False) -> Judgement:
    """`judgement` starts with what is known of stored pages that the draft has no row for.

    `counts_new_pages` is for a crawl that sees only some of the stored pages again: its new ones count too.
    """
    return _Judge(connection, draft, judgement).run(counts_new_pages)


class _Judge:
    def __init__(self, connection: Connection, draft: Draft, judgement: Judgement) -> None:
        self._connection = connection
        self._draft = draft
        self._judgement = judgement
        self._finder = WallFinder()
        self._redirects: set[int] = set()
        self._new_pages = 0
        self._suspect: tuple[int, Sighting] | None = None

    def run(self, counts_new_pages: bool) -> Judgement:
        # Rows that would replace a page come first, so each new page meets every suspect.
        for row, before in staging.held_rows(self._connection, self._draft):
            if not pages.is_news(row, before, is_imported=self._draft.is_imported):
                continue
            if before and before.state == "page":
                self._judgement.seen += 1
                self._weigh_change(row, before)
            elif row.document_id:
                self._new_pages += 1
                if self._finder.has_suspects:
                    self._finder.add(row.id, Sighting(row.url, self._wording(row.document_id), None))
        walls = [(wall.example, wall.replaced, wall.added) for wall in self._finder.walls()] or self._lone_wall()
        for example, replaced, added in walls:
            name = one_line(example.new.title, 80) or "it has no title"
            what = "one and the same page" if len(replaced + added) > 1 else "quite another page"
            self._judgement.losses[f'turned into {what} ("{name}")'] += len(replaced)
            if counts_new_pages and added:
                self._judgement.losses["more that give that page"] += len(added)
            # A few pages may well be merged into one.
            self._judgement.walled += [key for key in replaced + added if key not in self._redirects]
        # After a whole rewrite, no single page is in doubt.
        if len(self._judgement.doubted) > max(FEW_LOSSES, TOLERATED_SHARE * self._judgement.seen) and not walls:
            self._judgement.doubted.clear()
        self._judgement.seen += self._new_pages if counts_new_pages else 0
        return self._judgement

    def _wording(self, document_id: int) -> Wording:
        return Wording(load_content(self._connection, document_id))

    def _weigh_change(self, row: UrlRow, before: UrlRow) -> None:
        judgement = self._judgement
        document_id = self._document_behind(row) if row.redirect else row.document_id
        if document_id is None:
            judgement.losses[_REMOVALS.get(row.state) or self._note_move(row)] += 1
            return
        if document_id == before.document_id or before.document_id is None:
            return
        sighting = Sighting(row.url, self._wording(document_id), self._wording(before.document_id))
        if row.redirect:
            self._redirects.add(row.id)
        elif not sighting.new.length:
            judgement.losses["empty"] += 1
            judgement.walled.append(row.id)
            return
        self._finder.add(row.id, sighting)
        if sighting.may_be_wall:
            judgement.doubted.add(row.id)
            self._suspect = (row.id, sighting)

    def _document_behind(self, row: UrlRow) -> int | None:
        for _ in range(_MOST_HOPS):
            if not row.redirect:
                break
            found = pages.rows_at(self._connection, self._draft.id, [row.redirect])
            found = found or pages.rows_at(self._connection, self._draft.version_id, [row.redirect])
            if not found:
                break
            row = found[row.redirect]
        return row.document_id

    def _note_move(self, row: UrlRow) -> str:
        target = row.redirect or row.url
        self._judgement.destinations = set(sorted({*self._judgement.destinations, target}, key=len)[:10])
        return f"redirected to {origin_of(target)}" if origin_of(target) != origin_of(row.url) else "redirected away"

    def _lone_wall(self) -> list[tuple[Sighting, list[int], list[int]]]:
        """A wall has no links, so a crawl that meets one at its start has no second page to compare."""
        if self._suspect is None or self._judgement.seen != 1 or self._new_pages > 1:
            return []
        key, sighting = self._suspect
        # A link on the wall, to a status page perhaps, does not speak for the site.
        self._new_pages = 0
        return [(sighting, [key], [])]
