"""Nothing that a site answers on one bad day takes good pages out of search, and real changes still apply."""

import re
import secrets
import threading
import time
from email.utils import formatdate, parsedate_to_datetime
from pathlib import Path

import pytest
from helpers import (
    Answer,
    age_pages,
    change,
    column,
    filler,
    kill,
    killed_at,
    page,
    paths,
    redirect,
    run,
    run_json,
    searched,
    start,
    wait_until,
)

from kbstore import AdaptiveCrawler, FetchConfig, KbstoreError, KnowledgeBase

NAMES = "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo".split()


def dated(html, when):
    def answer(request):
        since = request.headers["If-Modified-Since"]
        if since and parsedate_to_datetime(since).timestamp() >= when:
            return Answer(status=304)
        return Answer(
            html(request) if callable(html) else html, headers={"Last-Modified": formatdate(when, usegmt=True)}
        )

    return answer


def manual(edition="first", when=1e9, folder="/"):
    pages = {folder + name: page(f"{edition} {name}", filler(edition + name), [folder]) for name in NAMES}
    pages[folder] = page(f"{edition} home", filler(edition), pages)
    return {path: dated(html, when) for path, html in pages.items()}


@pytest.fixture
async def site(serve, crawl):
    site = serve(manual())
    await crawl(site.url())
    age_pages()
    return site


def interstitial(html):
    return {"*": dated(html, 2e9)}


def letters():
    return "".join(secrets.choice("abcdefghijklmnop") for _ in range(12))


NOINDEX = '<meta name="robots" content="noindex">'
BAD_DAYS = {
    "not found": ({}, "HTTP 404"),
    "unauthorised": ({"*": Answer("", 401), "/robots.txt": None}, "HTTP 401"),
    "forbidden": ({"*": Answer("", 403)}, "--header"),
    "maintenance": (interstitial(page("Maintenance", "We will be back soon.")), '"Maintenance"'),
    "request id": (
        interstitial(lambda _: page("Wartung", f"Bitte später. Anfrage {secrets.token_hex(8)} {letters()}")),
        "same",
    ),
    "soft 404": (
        interstitial(lambda r: page(f"Нет {r.path}", f"Страница {r.path} не найдена", ["/status"])),
        "same page",
    ),
    "chinese": (interstitial(lambda _: page("维护中", f"系统正在升级，请稍后再试。编号{time.time_ns()}")), "same page"),
    "long consent": (interstitial(page("Your privacy", filler("consent", 900))), "same page"),
    "own titles": (interstitial(lambda r: page(f"first {r.path[1:] or 'home'}", "Subscribe to read on.")), "same page"),
    "teaser": (
        interstitial(
            lambda r: page(
                f"first {r.path[1:] or 'home'}", f"{filler('first' + r.path[1:])[:42]}... Sign in to read on."
            )
        ),
        "same page",
    ),
    "suggestions": (
        interstitial(lambda r: page("Not found", f"Nothing is here. Did you mean: {filler(r.path, 6)}")),
        "same page",
    ),
    "titles alone": (interstitial(lambda r: page(f"first {r.path[1:] or 'home'}")), "same page"),
    "id in the title": (interstitial(lambda _: page(f"Blocked {letters()}", "Try again in a while.")), "same page"),
    "noindex": (interstitial(page("One moment", head=NOINDEX)), "noindex"),
    "empty": (interstitial(""), "empty"),
    "single sign-on": (
        {"*": lambda r: redirect(f"/gate?next={r.path}"), "/gate": page("Your account", "Go on.")},
        "same",
    ),
    "moved for good": ({"*": redirect("/sorry", 301), "/sorry": page("Sorry", "Back at noon.")}, "same page"),
    "robots": ({"/robots.txt": Answer("User-agent: *\nDisallow: /", type="text/plain")}, "robots.txt"),
}


@pytest.mark.parametrize("day", BAD_DAYS)
def test_a_refresh_on_a_bad_day_changes_nothing(site, kb, day):
    before, (site.routes, cause) = searched(), BAD_DAYS[day]
    [report] = kb.refresh()
    assert (report["status"], searched()) == ("failed", before)
    assert cause in report["error"]
    assert column("SELECT count(*) FROM page_history") == [0]
    assert column("SELECT count(*) FROM documents") == [12]
    site.routes = manual()
    assert kb.refresh()[0]["changes"] == {"unchanged": 12}
    assert kb.check()["ok"]


def test_the_exit_status_and_force(site):
    site.routes = {path: answer for path, answer in site.routes.items() if len(path) < 6}
    assert "8 gone" in run("refresh", status=1).stderr
    assert len(searched()) == 12
    site.seen.clear()
    assert run_json("refresh", "--force")[0]["changes"] == {"unchanged": 4, "removed": 8}
    assert not any(each.headers["If-Modified-Since"] for each in site.seen)
    site.routes = {"*": Answer("", 403)}
    run("refresh", "--force", status=1)
    site.routes = manual()
    run("refresh")
    assert len(searched()) == 12


def test_a_move_to_another_host_names_the_command_that_follows_it(site, serve):
    elsewhere = serve(manual())
    site.routes = {"*": lambda request: redirect(elsewhere.url(request.path), 301)}
    assert f"`kbstore crawl {elsewhere.url()}`" in run("refresh", status=1).stderr
    assert len(searched()) == 12


@pytest.mark.parametrize(
    "day", ["maintenance", "long consent", "soft 404", "noindex", "single sign-on", "moved for good"]
)
@pytest.mark.parametrize("query", [None, "zebra quokka"])
async def test_nor_does_a_second_crawl_or_a_digest(site, kb, day, query):
    before, site.routes = searched(), BAD_DAYS[day][0]
    crawler = AdaptiveCrawler(kb)
    with pytest.raises(KbstoreError, match="nothing was changed"):
        await (crawler.digest(site.url(), query) if query else crawler.crawl(site.url()))
    assert searched() == before
    assert kb.check()["ok"]


@pytest.mark.parametrize("name", ["theirs.db", "theirs.jsonl"])
@pytest.mark.parametrize("has_sitemap", [True, False])
async def test_nor_does_an_import(site, kb, name, has_sitemap):
    before, site.routes = searched(), dict(BAD_DAYS["request id"][0])
    if has_sitemap:
        site.routes["/sitemap.xml"] = "\n".join(site.url(f"/{name}") for name in NAMES)
    with KnowledgeBase("other.db") as other:
        await AdaptiveCrawler(other).crawl(site.url())
        other.export(name)
    assert "Wartung" in run("import", name, status=1).stderr
    assert searched() == before
    kb.import_file(name, force=True)
    assert "Wartung" in searched()[0]


def test_an_interstitial_on_a_few_pages_spares_them_and_the_rest_applies(site, kb):
    site.routes = manual("second", 1.5e9) | dict.fromkeys(["/alpha", "/bravo"], BAD_DAYS["maintenance"][0]["*"])
    [report] = kb.refresh()
    assert (report["status"], report["changes"], report["pages_failed"]) == ("finished", {"changed": 10}, 2)
    spared = column("SELECT title FROM pages WHERE title NOT LIKE 'second%' ORDER BY url")
    assert spared == ["first alpha", "first bravo"]
    assert kb.check()["ok"]


def test_an_interstitial_on_one_page_does_not_stay_by_its_later_date(site, kb):
    before = searched()
    site.routes["/alpha"] = BAD_DAYS["maintenance"][0]["*"]
    kb.refresh()
    kb.refresh()
    site.routes = manual()
    kb.refresh()
    assert searched() == before


REAL_CHANGES = {
    "rewrite": (manual("second", 2e9), {"changed": 12}),
    "a few removals": (manual() | dict.fromkeys(["/alpha", "/bravo", "/charlie"]), {"unchanged": 9, "removed": 3}),
    "two pages merged": (
        manual() | dict.fromkeys(["/alpha", "/bravo"], redirect("/kilo", 301)),
        {"unchanged": 10, "removed": 2},
    ),
    "every page moved": (
        manual(folder="/en/") | {path: redirect(f"/en{path}", 301) for path in manual()},
        {"new": 12, "removed": 12},
    ),
}


@pytest.mark.parametrize("kind", REAL_CHANGES)
def test_real_changes_apply_by_themselves_once_a_bad_day_is_over(site, kb, kind):
    site.routes = {}
    assert kb.refresh()[0]["status"] == "failed"
    site.routes, changes = REAL_CHANGES[kind]
    [report] = kb.refresh()
    assert (report["status"], report["changes"]) == ("finished", changes)
    assert kb.check()["ok"]


async def test_pages_from_one_template_may_all_change_alike(serve, crawl, kb):
    def reports(words):
        return {f"/r{n}": page(f"Report {n}", f"{words} {n * 7}") for n in range(9)}

    site = serve(reports("Errors on that day") | {"/": page("Home", links=reports(""))})
    await crawl(site.url())
    site.routes |= {path: html.replace("Report", "Day") for path, html in reports("The number of faults was").items()}
    assert kb.refresh()[0]["changes"] == {"changed": 9, "unchanged": 1}


def measured(n, shift=0):
    return (
        f"The station measured {n * 7 + 100 + shift} litres of rain and {n * 13 + 300 + shift} hours of sun. "
        f"Its mast stands {n * 3 + 700 + shift} metres above the sea, and the weather service checks it in spring."
    )


TITLES = {"numbered": lambda n: f"Station {n}", "named": lambda n: f"Station {NAMES[n]}"}
TEMPLATES = {
    "figures": measured,
    "one line": lambda n: f"Errors on that day {n * 7 + 100}",
    "the title's number": lambda n: f"Readings of mast number {n}, taken daily.",
}


async def refreshed_stations(serve, crawl, kb, old, new):
    """`old` and `new` make a page of a number."""
    stations = {f"/s{n}": old(n) for n in range(9)}
    site = serve(stations | {"/": page("Home", links=stations)})
    await crawl(site.url())
    before = searched()
    site.routes |= {f"/s{n}": new(n) for n in range(9)}
    return before, kb.refresh()[0]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "notice",
    [
        lambda title, n: page(title, "Sign in to read this page"),
        lambda title, n: page(title, f"请登录后阅读 {title}。 编号 {n}f3a9c1d7e"),
        lambda title, n: page(f"{title} | Anmelden", f"Bitte anmelden, um /s{n} zu lesen."),
    ],
)
async def test_an_interstitial_under_the_titles_of_templated_pages(serve, crawl, kb, title, template, notice):
    title, template = TITLES[title], TEMPLATES[template]
    before, report = await refreshed_stations(
        serve, crawl, kb, lambda n: page(title(n), template(n)), lambda n: notice(title(n), n)
    )
    assert (report["status"], searched()) == ("failed", before)
    assert "9 turned into one and the same page" in report["error"]


@pytest.mark.parametrize(
    "text",
    [
        lambda n: f"Back soon. It is 10:15:{n + 20}.",
        lambda n: "The station measured… Subscribe to read on.",
        lambda n: f"Bitte anmelden. Anfrage {n * 7919 + 100} um 12:{n + 10}:{n + 30}",
        lambda n: f"Sign in. {n * 13 + 5} members read it by 2026-{n + 1}-{n + 12}. Ref {n + 991}.",
        lambda n: re.sub(r"\d+", "(members only)", measured(n)),
    ],
)
async def test_an_interstitial_that_takes_the_values_out_of_a_template(serve, crawl, kb, text):
    before, report = await refreshed_stations(
        serve, crawl, kb, lambda n: page(f"Station {n}", measured(n)), lambda n: page(f"Station {n}", text(n))
    )
    assert (report["status"], searched()) == ("failed", before)


TEMPLATE_EDITS = {
    "new values": lambda title, n: page(title, measured(n, 1000)),
    "a notice is added": lambda title, n: page(title, f"{measured(n, 1000)} Sign in to leave a comment."),
    "reworded": lambda title, n: page(
        title, "Regen: {}. Sonne: {}. Höhe: {}.".format(*re.findall(r"\d+", measured(n)))
    ),
    "reworded, with new values": lambda title, n: page(
        title, f"Gemessen wurden {n + 40} mm Regen und {n + 60} Stunden Sonne. Der Mast steht {n + 80} m über dem Meer."
    ),
    "retitled, with new values": lambda title, n: page(f"{title} | Weather", measured(n, 1000)),
    "a sentence is dropped": lambda title, n: page(title, measured(n).partition(". ")[0]),
    "written out": lambda title, n: page(title, filler(n)),
}


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize("edit", TEMPLATE_EDITS)
async def test_an_edit_of_every_templated_page_applies(serve, crawl, kb, title, edit):
    title, edit = TITLES[title], TEMPLATE_EDITS[edit]
    _, report = await refreshed_stations(
        serve, crawl, kb, lambda n: page(title(n), measured(n)), lambda n: edit(title(n), n)
    )
    assert (report["status"], report["changes"]) == ("finished", {"changed": 9, "unchanged": 1})


async def test_a_digests_page_that_was_gone_once_is_restored(serve, digest, kb):
    site = serve({"/": page("Home", links=[("/a", "retry delay")]), "/a": page("Retries", "Set the retry delay.")})
    await digest(site.url(), "retry delay")
    answer = site.routes.pop("/a")
    kb.refresh()
    assert paths(site) == ["/"]
    site.routes["/a"] = answer
    kb.refresh()
    assert paths(site) == ["/", "/a"]


@pytest.mark.parametrize("command", ["resume", "refresh"])
def test_a_killed_refresh_has_changed_nothing_and_goes_on(site, kb, command):
    before, release = searched(), threading.Event()
    site.routes = manual("second", 2e9)
    last = site.routes["/kilo"]
    site.routes["/kilo"] = lambda request: release.wait(60) and last(request)
    process = start("refresh")
    wait_until(lambda: column("SELECT count(*) FROM crawl_pages WHERE crawl_id = 2") == [11])
    kill(process)
    release.set()
    assert searched() == before
    assert not kb.ask("second")["doc_results"]
    site.seen.clear()
    run(command)
    assert len(site.requested()) == (1 if command == "resume" else 12)
    assert (
        column("SELECT count(*) FROM pages WHERE title LIKE 'second%'")
        == column("SELECT count(*) FROM page_history")
        == [12]
    )
    assert column("SELECT DISTINCT status FROM crawls") == ["finished"]
    assert kb.check()["ok"]


def test_a_kill_while_the_changes_are_applied_applies_none(site):
    before, site.routes = searched(), manual("second", 2e9)
    killed_at("UPDATE crawl_pages", "refresh", nth=5)
    assert searched() == before
    assert run_json("resume")["changes"] == {"changed": 12}


@pytest.mark.parametrize(
    "answer",
    [
        Answer("", 202),
        Answer(page("Cut", "the first half"), 206),
        page("Attention", "Please enable cookies."),
        page("One moment", "Checking your browser before accessing the site."),
        page("One moment", f"Checking your browser before accessing the site. {filler(1)}"),
        page("Attention", "Please enable cookies.", ["/", "/logo.png", "/errors"]),
    ],
)
async def test_an_answer_that_is_not_the_page_is_a_failure(serve, crawl, answer):
    manual_page = page("Errors", "<code>Please enable cookies</code> means that the jar is off.")
    site = serve({"/": page("Home", links=["/a", "/errors"]), "/a": answer, "/errors": manual_page})
    await crawl(site.url())
    assert (paths(site), paths(site, "failed_links")) == (["/", "/errors"], ["/a"])


async def test_a_short_page_about_cookies_is_no_challenge(serve, crawl):
    text = (
        "Cookies must be enabled for the depot's domain. If they are not, each click signs you out again. "
        "In Safari, also turn off the setting that prevents cross-site tracking."
    )
    routes = {"/": page("Home", links=["/faq"]), "/faq": page("Signed out", text, ["/", "/a", "/b"])}
    site = serve(routes | {"/a": page("A"), "/b": page("B")})
    await crawl(site.url())
    assert paths(site) == ["/", "/a", "/b", "/faq"]


def members_only(stranger_sees):
    def guarded(answer):
        return lambda request: answer(request) if request.headers["X-Key"] else stranger_sees

    routes = manual()
    return routes | {path: guarded(routes[path]) for path in ("/alpha", "/bravo")}


@pytest.mark.parametrize(
    ("name", "stranger_sees"),
    [("theirs.db", page("Members only")), ("theirs.jsonl", page("Members only")), ("theirs.db", redirect("/", 301))],
)
async def test_a_teammates_crawl_without_the_login_displaces_nothing(serve, crawl, kb, name, stranger_sees):
    site = serve(members_only(stranger_sees))
    await crawl(site.url(), headers={"X-Key": "k3y-0f-m1ne"})
    age_pages()
    before = searched()
    with KnowledgeBase("other.db") as other:
        await AdaptiveCrawler(other).crawl(site.url())
        other.export(name)
        other.import_file("kb.db")
    kb.import_file(name)
    assert searched() == before
    assert column("SELECT needs_login FROM sources ORDER BY id", path="other.db") == [0, 1]
    assert kb.check()["ok"]


@pytest.mark.parametrize("header", ["Accept-Language: en", "X-Sent-By: cron"])
async def test_another_header_does_not_pass_for_the_login(serve, crawl, header):
    site = serve(members_only(page("Members only", "Join us.")))
    await crawl(site.url(), headers={"X-Key": "k3y-0f-m1ne"})
    before = searched()
    assert "give them again" in run("refresh", site.name, "--header", header, status=1).stderr
    run("crawl", site.url(), "--header", header)
    assert searched() == before


async def test_a_refresh_asks_in_the_language_that_the_crawl_did(serve, kb):
    site = serve({"/": lambda request: page("Home", f"in {request.headers['Accept-Language']}")})
    await AdaptiveCrawler(
        kb, fetch=FetchConfig(headers={"accept-language": "de", "Referer": "http://a/?k=zzsecret"})
    ).crawl(site.url())
    change("UPDATE urls SET etag = NULL")
    assert kb.refresh()[0]["changes"] == {"unchanged": 1}
    assert b"zzsecret" not in Path("kb.db").read_bytes()


@pytest.mark.parametrize("request_id", [str, lambda: secrets.token_hex(4)])
async def test_an_interstitial_inside_the_sites_own_template(serve, crawl, kb, request_id):
    def framed(text):
        return page("Wren", f"{filler('template', 150)} {text}", [f"/{name}" for name in NAMES])

    site = serve({"*": lambda request: framed(filler(request.path, 25))})
    await crawl(site.url())
    site.routes = {"*": lambda _: framed(f"Back at noon. {request_id()}")}
    assert "same page" in kb.refresh()[0]["error"]


async def test_an_interstitial_on_a_source_of_one_page_and_on_one_that_borrows_it(serve, crawl, kb):
    site = serve({"/": dated(page("Manual", filler(1)), 1e9)})
    await crawl(site.url())
    age_pages()
    before, site.routes = searched(), BAD_DAYS["long consent"][0]
    assert "quite another page" in kb.refresh()[0]["error"]
    run("crawl", site.url(), "--name", "other", status=1)
    assert searched() == before


async def test_a_new_version_displaces_a_good_one_only_once_it_is_comparable(site, kb):
    def default():
        return column("SELECT label FROM versions WHERE is_default")

    begun = run("digest", site.url(), filler("first", 3), "--label", "begun", "--max-pages", "2")
    assert "latest stays the default" in begun.stderr
    site.routes = BAD_DAYS["maintenance"][0]
    assert "latest stays the default" in run("crawl", site.url(), "--label", "2.0", status=1).stderr
    assert default() == ["latest"]
    site.routes = manual("second")
    await AdaptiveCrawler(kb).crawl(site.url(), label="2.0")
    assert default() == ["2.0"]


def test_pages_that_fail_for_good_hold_a_source_up_only_until_it_is_forced(site, kb):
    forbidden = dict.fromkeys(["/alpha", "/bravo", "/charlie", "/delta", "/echo"], Answer("", 403))
    site.routes = manual("second", 1.5e9) | forbidden
    assert "--force" in kb.refresh()[0]["error"]
    assert kb.refresh(force=True)[0]["changes"] == {"changed": 7}
    site.routes = manual("third", 2e9) | forbidden
    assert kb.refresh()[0]["changes"] == {"changed": 7}
    assert len(searched()) == 12


def test_a_status_page_on_another_host_is_no_move(site, serve, kb):
    site.routes = {"*": redirect(serve().url("/incident"))}
    assert "remove" not in kb.refresh()[0]["error"]
