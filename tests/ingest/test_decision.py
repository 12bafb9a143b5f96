"""The write path's decision, as a table of cases."""

import random

import pytest

from kbstore.core.url_rows import Change, Trust, UrlRow, UrlState
from kbstore.ingest.decision import Action, Policy, Stages, Stored, decide

APPLY, STAGE, DUPLICATE, IGNORE = Action.APPLY, Action.STAGE, Action.DUPLICATE, Action.IGNORE
NEW, CHANGED, UNCHANGED, REMOVED = Change.NEW, Change.CHANGED, Change.UNCHANGED, Change.REMOVED
URL = "https://docs.example.com/guide"
EARLIER, LATER, NOW, FUTURE = "2026-01", "2026-02", "2026-03", "2030-01"
COOKIE, TOKEN = 'login ["auto", null, null, ["Cookie"]]', 'login ["auto", null, null, ["Authorization"]]'

CRAWL = Policy(Stages.LOSSES, now=NOW)
REFRESH = Policy(Stages.ALL_CHANGES, now=NOW)
CHECKED = Policy(now=NOW)
FORCED = Policy(force=True, now=NOW)
IMPORT = Policy(is_import=True, now=NOW)


def row(state="page", text=1, url=URL, **fields):
    """`text` stands for both the document and the identity."""
    held = text if state in ("page", "duplicate") else None
    columns = (7, 1, url, UrlState(state), held, held, None, "[]", "html 1", None, None, LATER, 1, "", "[]", "[]", "{}")
    return UrlRow(*columns, Trust.FULL)._replace(**fields)


def old(*arguments, **fields):
    return row(*arguments, **{"id": 3, "fetched_at": EARLIER} | fields)


def stored(*rows, **facts):
    return Stored({each.url: each for each in rows}, [each for each in rows if each.is_page], **facts)


CASES = {
    "a new page": (row(), None, CRAWL, APPLY, NEW),
    "a new page in a refresh": (row(), None, REFRESH, STAGE, NEW),
    "the same page": (row(), old(), CRAWL, APPLY, UNCHANGED),
    "the same page in a refresh": (row(), old(), REFRESH, APPLY, UNCHANGED),
    "the same text from a new reader": (row(document_id=2, reader="html 2"), old(), REFRESH, APPLY, UNCHANGED),
    "a changed page": (row(text=2), old(), CRAWL, STAGE, CHANGED),
    "a changed page, once checked": (row(text=2), old(), CHECKED, APPLY, CHANGED),
    "a page that has gone": (row("gone"), old(), CRAWL, STAGE, REMOVED),
    "a page that has gone, once checked": (row("gone"), old(), CHECKED, APPLY, REMOVED),
    "a page that is back": (row(), old("gone"), CRAWL, APPLY, NEW),
    "a 404 at first sight": (row("gone"), None, CRAWL, IGNORE, UNCHANGED),
    "another file's gone page": (row("gone"), None, IMPORT, APPLY, NEW),
    "a page that has moved": (row("redirect"), old(), CHECKED, APPLY, REMOVED),
    "a temporary redirect is counted by the check": (row("detour"), old(), REFRESH, STAGE, REMOVED),
    "a temporary redirect removes nothing": (row("detour"), old(), CHECKED, IGNORE, UNCHANGED),
    "a temporary redirect, forced": (row("detour"), old(), FORCED, APPLY, REMOVED),
    "a selector that matches no more": (row("unselected"), old(), CHECKED, IGNORE, UNCHANGED),
    "noindex": (row("noindex"), old(), CHECKED, APPLY, REMOVED),
    "an interstitial": (row(text=2), old(), Policy(interstitials={7}), IGNORE, UNCHANGED),
    "an interstitial, forced": (row(text=2), old(), Policy(force=True, interstitials={7}), APPLY, CHANGED),
    "an older page": (row(text=2, fetched_at="2025"), old(), IMPORT, IGNORE, UNCHANGED),
    "a stored time from a fast clock": (row(text=2), old(fetched_at=FUTURE), CHECKED, APPLY, CHANGED),
    "an import against such a time": (row(text=2), old(fetched_at=FUTURE), IMPORT, IGNORE, UNCHANGED),
    "no login": (row(text=2), old(settings=COOKIE), FORCED, IGNORE, UNCHANGED),
    "the same login": (row(text=2, settings=COOKIE), old(settings=COOKIE), CRAWL, STAGE, CHANGED),
    "another login": (row(text=2, settings=TOKEN), old(settings=COOKIE), CRAWL, IGNORE, UNCHANGED),
    "another login, forced": (row(text=2, settings=TOKEN), old(settings=COOKIE), FORCED, APPLY, CHANGED),
    "a copy is never refused": (row(text=2, fetched_at="2025"), old(), Policy(is_copy=True), APPLY, CHANGED),
}


@pytest.mark.parametrize(("arrived", "before", "policy", "action", "change"), CASES.values(), ids=CASES)
def test_one_url(arrived, before, policy, action, change):
    decision = decide([arrived], stored(*filter(None, [before])), policy).by_url[URL]
    assert (decision.action, decision.change) == (action, change)


def test_a_detour_is_a_redirect_once_applied():
    assert decide([row("detour")], stored(), CRAWL).by_url[URL].row.state is UrlState.REDIRECT
    assert decide([row("detour")], stored(old()), CRAWL).by_url[URL].row.state is UrlState.DETOUR


@pytest.mark.parametrize(
    ("arrived", "before", "policy", "trust"),
    [
        (row(text=2), old(), Policy(doubted={7}), Trust.ETAG_ONLY),
        (row(), old(trust=Trust.ETAG_ONLY), REFRESH, Trust.ETAG_ONLY),
        (row(text=2), old(trust=Trust.ETAG_ONLY), CHECKED, Trust.FULL),
        (row(), old(trust=Trust.NONE), REFRESH, Trust.FULL),
    ],
)
def test_a_doubted_page_loses_its_date_until_it_changes(arrived, before, policy, trust):
    assert decide([arrived], stored(before), policy).by_url[URL].row.trust is trust


@pytest.mark.parametrize(
    ("beside", "facts", "action"),
    [
        ([], {}, APPLY),
        ([row(text=2)], {}, STAGE),
        ([], {"has_staged": True}, STAGE),
        ([row(text=2)], {"has_seen_intact_page": True}, APPLY),
        ([row()], {"has_staged": True}, APPLY),
    ],
)
def test_new_pages_wait_while_every_stored_page_has_changed(beside, facts, action):
    new = row(text=9, url=f"{URL}/new")
    assert decide([new, *beside], stored(old(), **facts), CRAWL).by_url[new.url].action is action


def test_a_plainer_url_displaces_the_stored_page():
    decisions = decide([row(document_id=2)], stored(old(url=f"{URL}?tab=1")), CRAWL)
    assert decisions.by_url[URL].action is APPLY
    assert [(each.url, each.state, each.document_id) for each in decisions.displaced] == [
        (f"{URL}?tab=1", "duplicate", 2)
    ]


def test_the_canonical_url_stands_for_its_duplicates_in_any_order():
    canonical = f"{URL}/index.html"
    urls, declared = [URL, f"{URL}/", f"{URL}?tab=1", canonical], f'{{"canonical": "{canonical}"}}'
    chooser = random.Random(1)
    for _ in range(20):
        chooser.shuffle(urls)
        rows = [row(url=url, declared=declared, document_id=len(url)) for url in urls]
        decisions = decide(rows, stored(), CRAWL)
        assert [each.url for each in decisions.rows(APPLY)] == [canonical]
        assert [each.document_id for each in decisions.rows(DUPLICATE)] == [len(canonical)] * 3


def test_a_public_row_never_takes_the_document_of_one_read_with_a_login():
    public = row(url=f"{URL}/", document_id=2)
    decisions = decide([public], stored(old(settings=COOKIE)), CRAWL)
    assert decisions.rows(APPLY) == [public]
    assert [(each.url, each.document_id) for each in decisions.displaced] == [(URL, 2)]


def test_the_latest_row_for_a_url_counts():
    assert decide([row(text=2), old()], stored(), IMPORT).by_url[URL].row.document_id == 2
