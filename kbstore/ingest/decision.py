"""Decide what becomes of the rows that a crawl, a refresh or an import brings. Nothing here touches the file."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from kbstore.core.specs import is_same_login, login_in
from kbstore.core.url_rows import Change, Trust, UrlRow, UrlState
from kbstore.core.values import timestamp


class Action(Enum):
    APPLY = auto()
    # Keep it out of search until the loss check has seen the whole site.
    STAGE = auto()
    # Apply it, as another URL of a page that is stored once.
    DUPLICATE = auto()
    IGNORE = auto()


class Stages(Enum):
    """Which changes wait for the loss check."""

    NOTHING = auto()
    # What replaces or removes a page. New pages wait too while the site may be showing an interstitial.
    LOSSES = auto()
    ALL_CHANGES = auto()


@dataclass(frozen=True)
class Policy:
    stages: Stages = Stages.NOTHING
    force: bool = False
    is_import: bool = False
    # The rows only move within the file, so none is refused. They may still be duplicates where they land.
    is_copy: bool = False
    # The ids of staged rows that the loss check found to be interstitials, and of those that may be.
    interstitials: Collection[int] = ()
    doubted: Collection[int] = ()
    now: str = field(default_factory=timestamp)


class Stored(NamedTuple):
    """What the version holds that bears on the arriving rows."""

    at_url: Mapping[str, UrlRow]
    # Its pages that share an identity with one of them.
    same_pages: Collection[UrlRow] = ()
    # Whether this crawl has staged anything so far, and whether it has found a stored page unchanged.
    has_staged: bool = False
    has_seen_intact_page: bool = False


class Decision(NamedTuple):
    action: Action
    change: Change
    # As it is to be written.
    row: UrlRow


class Decisions(NamedTuple):
    by_url: dict[str, Decision]
    # Stored pages that become duplicates, since a preferred URL has arrived.
    displaced: list[UrlRow]

    def rows(self, *actions: Action) -> list[UrlRow]:
        return [each.row for each in self.by_url.values() if each.action in actions]


def decide(arrived: Iterable[UrlRow], stored: Stored, policy: Policy) -> Decisions:
    """Of several rows for one URL, the latest counts."""
    latest = {row.url: row for row in sorted(arrived, key=lambda row: row.fetched_at)}
    decisions = {url: _decide_row(row, stored.at_url.get(url), policy) for url, row in latest.items()}
    if policy.stages is Stages.LOSSES and _may_show_interstitial(decisions.values(), stored):
        new = [url for url, each in decisions.items() if each.change is Change.NEW]
        decisions |= {url: Decision(Action.STAGE, Change.NEW, latest[url]) for url in new}
    return _with_duplicates(decisions, stored.same_pages)


def _decide_row(row: UrlRow, before: UrlRow | None, policy: Policy) -> Decision:
    change = _change(row, before)
    if policy.is_copy:
        return Decision(Action.APPLY, change, row)
    if not is_newer(row, before, policy):
        return Decision(Action.IGNORE, Change.UNCHANGED, row)
    is_still_doubted = before and before.trust is Trust.ETAG_ONLY and before.document_id == row.document_id
    if row.trust is Trust.FULL and (row.id in policy.doubted or is_still_doubted):
        row = row._replace(trust=Trust.ETAG_ONLY)
    is_loss = change in (Change.CHANGED, Change.REMOVED)
    if (policy.stages is Stages.LOSSES and is_loss) or (
        policy.stages is Stages.ALL_CHANGES and change is not Change.UNCHANGED
    ):
        return Decision(Action.STAGE, change, row)
    # None of these is good evidence that a stored page has gone.
    is_weak = row.state in (UrlState.DETOUR, UrlState.UNSELECTED) or row.id in policy.interstitials
    if is_weak and before and before.is_page and not policy.force:
        return Decision(Action.IGNORE, Change.UNCHANGED, row)
    applied = row._replace(state=UrlState.REDIRECT) if row.state is UrlState.DETOUR else row
    return Decision(Action.APPLY, change, applied)


def is_newer(row: UrlRow, before: UrlRow | None, policy: Policy) -> bool:
    """Whether a row says more about its URL than the stored one does."""
    if before is None:
        # A 404 at first sight is only a failed request. Another file's history may refer to its row, though.
        return row.state is not UrlState.GONE or policy.is_import
    if before.has_login and before.is_page:
        # What a visitor without the login is shown says nothing about the page behind it.
        if not row.has_login:
            return False
        if not (policy.force or is_same_login(login_in(before.settings), login_in(row.settings))):
            return False
    # A stored time in the future came from a fast clock, and must not block what has just been fetched.
    return row.fetched_at >= before.fetched_at or (not policy.is_import and before.fetched_at > policy.now)


def _change(row: UrlRow, before: UrlRow | None) -> Change:
    if not (before and before.is_page):
        return Change.UNCHANGED if before and row.identity == before.identity else Change.NEW
    is_same_text_from_another_reader = row.identity == before.identity and row.reader != before.reader
    if row.document_id == before.document_id or is_same_text_from_another_reader:
        return Change.UNCHANGED
    return Change.CHANGED if row.document_id else Change.REMOVED


def _may_show_interstitial(decisions: Collection[Decision], stored: Stored) -> bool:
    """True once a crawl has found a stored page changed, until it finds one unchanged."""
    is_intact = (
        each.action is Action.APPLY and each.change is Change.UNCHANGED for each in decisions if each.row.identity
    )
    has_staged = stored.has_staged or any(each.action is Action.STAGE for each in decisions)
    return has_staged and not (stored.has_seen_intact_page or any(is_intact))


def _with_duplicates(decisions: dict[str, Decision], same_pages: Iterable[UrlRow]) -> Decisions:
    """Of the URLs with one identity, the preferred one is the page, in whichever order they came."""
    applied = {url: each.row for url, each in decisions.items() if each.action is Action.APPLY}
    others = [row for row in same_pages if row.url not in applied]
    originals: dict[int, UrlRow] = {}
    for row in (*others, *applied.values()):
        if row.identity and (row.identity not in originals or row.preference < originals[row.identity].preference):
            originals[row.identity] = row

    def as_page_or_duplicate(row: UrlRow) -> UrlRow:
        if not row.identity:
            return row
        original = originals[row.identity]
        return row._replace(
            state=UrlState.PAGE if original is row else UrlState.DUPLICATE, document_id=original.document_id
        )

    for url, row in zip(applied, map(as_page_or_duplicate, applied.values()), strict=True):
        action = Action.DUPLICATE if row.state is UrlState.DUPLICATE else Action.APPLY
        decisions[url] = Decision(action, decisions[url].change, row)
    return Decisions(decisions, [row for row in map(as_page_or_duplicate, others) if not row.is_page])
