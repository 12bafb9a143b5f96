"""Credentials, private addresses and files from teammates."""

import json
import ssl
from base64 import b64encode
from pathlib import Path

import pytest
import trustme
from helpers import Answer, change, column, page, paths, redirect, run, run_json

from kbstore import KbstoreError, UsageError
from kbstore.fetch.addresses import is_public_address

SECRET = "s3cr3t-T0KEN-value"


def behind_login(check, html):
    return lambda request: html.replace("ECHO", SECRET) if check(request) else Answer("", 401)


def state_file():
    cookie = {"name": "session", "value": SECRET, "domain": "127.0.0.1", "path": "/", "expires": -1}
    Path("state.json").write_text("\ufeff" + json.dumps({"cookies": [cookie], "origins": []}))
    return "state.json"


LOGINS = {
    "header": (lambda url: [url, "--header", f"X-Key: {SECRET}"], lambda r: r.headers["X-Key"] == SECRET),
    "cookie": (
        lambda url: [url, "--storage-state", state_file()],
        lambda r: r.headers["Cookie"] == f"session={SECRET}",
    ),
    "password": (
        lambda url: [url.replace("//", f"//me:{SECRET}@")],
        lambda r: r.headers["Authorization"] == "Basic " + b64encode(f"me:{SECRET}".encode()).decode(),
    ),
    "token as user": (
        lambda url: [url.replace("//", f"//{SECRET}@")],
        lambda r: r.headers["Authorization"] == "Basic " + b64encode(f"{SECRET}:".encode()).decode(),
    ),
    "token": (lambda url: [f"{url}?accessToken={SECRET}"], lambda r: r.path.endswith(f"Token={SECRET}")),
}


@pytest.mark.parametrize("login", LOGINS)
def test_credentials_reach_their_origin_and_nothing_else(serve, login):
    arguments, check = LOGINS[login]
    other = serve({"/": page("Other")})
    home = page("Home", "You sent ECHO", ["/away", "/next?auth=ECHO"])
    site = serve(
        {"/": behind_login(check, home), "/next": behind_login(check, page("Next")), "/away": redirect(other.url())}
    )
    done = run("crawl", *arguments(site.url()), "--include", other.url())
    assert "3 stored, 0 failed" in done.stdout
    assert other.requested() == ["/"]
    assert not any(check(each) or SECRET in f"{each.path}{each.headers}" for each in other.seen)
    run("export", "out.jsonl")
    for written in (Path("kb.db").read_bytes(), Path("out.jsonl").read_bytes(), (done.stdout + done.stderr).encode()):
        assert SECRET.encode() not in written

    site.seen.clear()
    assert "give them again" in run("resume", status=1).stderr
    assert run_json("refresh")[0]["status"] == "skipped"
    assert site.seen == []
    url, *options = arguments(site.url())
    assert "name the source" in run("refresh", "--url", url, *options, status=2).stderr
    assert run_json("refresh", site.name, "--url", url, *options)[0]["pages_failed"] == 0


async def test_cookies_that_a_site_sets_go_back_to_it_alone(serve, crawl):
    other = serve({"/": page("Other")})
    gate = Answer(status=302, headers={"Set-Cookie": "pass=1", "Location": "/"})
    site = serve({"/": lambda request: page("Home", links=[other.url()]) if request.headers["Cookie"] else gate})
    assert (await crawl(site.url(), include=[other.url()]))["pages_crawled"] == 2
    assert all(each.headers["Cookie"] is None for each in other.seen)


async def test_a_public_start_cannot_lead_to_a_private_address(serve, crawl):
    private = serve({"/": page("Private")})
    public = serve({"/": redirect(private.url()), "/robots.txt": None, "/ok": page("Fine", links=["/"])})

    def is_public(address, port):
        return port == public.port

    with pytest.raises(KbstoreError, match="private or loopback"):
        await crawl(public.url(), is_public=is_public)
    report = await crawl(public.url("/ok"), is_public=is_public, include=[private.url()])
    assert (report["pages_crawled"], report["pages_failed"], private.seen) == (1, 1, [])
    assert (await crawl(private.url(), is_public=is_public))["pages_crawled"] == 1


def test_which_addresses_are_public():
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ]
    assert not any(map(is_public_address, private))
    assert is_public_address("93.184.216.34")


async def test_a_proxy_is_used_and_never_stored(serve, crawl):
    site = serve()
    proxy = serve({site.url(): page("Through the proxy")})
    await crawl(site.url(), proxy=proxy.url("").replace("//", f"//me:{SECRET}@"), user_agent="mybot/1")
    assert (paths(site), site.seen) == (["/"], [])
    assert {each.headers["User-Agent"] for each in proxy.seen} == {"mybot/1"}
    assert SECRET.encode() not in Path("kb.db").read_bytes()


async def test_a_teammates_file_cannot_choose_private_settings(serve, crawl, monkeypatch):
    trap, site = serve(), serve({"/": page("Home", links=["/a"]), "/a": page("A")})
    await crawl(site.url(), max_pages=1)
    planted = {"proxy": trap.url(), "cluster": trap.name, "storage_state": state_file(), "headers": {"X-Key": SECRET}}
    change(f"UPDATE crawls SET config = json_patch(config, '{json.dumps(planted)}')")
    Path(".netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}")
    monkeypatch.setenv("NETRC", str(Path(".netrc").resolve()))
    run("resume", "--max-pages", 5)
    assert (paths(site), trap.seen) == (["/", "/a"], [])
    assert not any(each.headers[name] for each in site.seen for name in ("Cookie", "X-Key", "Authorization"))
    change("UPDATE sources SET name = 'trusted.example'")
    assert "leads to another site" in run("refresh", "trusted.example", "--header", "X-Key: 1", status=1).stderr


def test_tls_certificates_are_verified(serve, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    site = serve({"/": page("Secure")}, tls=context)
    assert "certificate is not valid" in run("crawl", site.url(), status=1).stderr
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    run("resume")
    assert column("SELECT title FROM pages") == ["Secure"]


@pytest.mark.parametrize("lockout", [redirect("/login"), '<p>Please sign in</p><input type="password">'])
async def test_an_expired_login_fails_pages_and_replaces_none(serve, crawl, kb, lockout):
    def guarded(html):
        return lambda request: html if "JSESSIONID=ok" in (request.headers["Cookie"] or "") else lockout

    site = serve({"/": page("Home", links=["/team-docs/a"]), "/team-docs/a": guarded(page("A", "Set JSESSIONID"))})
    site.routes["/login"] = page("Login")
    assert (await crawl(site.url(), headers={"Cookie": "JSESSIONID=old"}))["pages_failed"] == 1
    run("resume", "--retry-failed", "--header", "Cookie: JSESSIONID=ok; last=team-docs")
    await crawl(site.url())
    kb.refresh(site.name, headers={"Cookie": "JSESSIONID=old"})
    assert column("SELECT content FROM pages WHERE title = 'A'") == ["# A\n\nSet JSESSIONID\n"]


async def test_a_token_that_a_redirect_hands_out_is_used_and_not_stored(serve, crawl):
    site = serve({"/": page("Home", links=["/a"]), "/a": redirect(f"/b?v=1&access_token={SECRET}")})
    site.routes["/b"] = behind_login(lambda request: SECRET in request.path, page("B"))
    await crawl(site.url())
    assert paths(site) == ["/", "/b?v=1"]
    assert SECRET.encode() not in Path("kb.db").read_bytes()


async def test_a_storage_state_may_lie_at_home_and_leave_fields_null(serve, crawl, monkeypatch, tmp_path):
    cookie = {"name": "session", "value": SECRET, "domain": "127.0.0.1", "path": None, "expires": None}
    Path("state.json").write_text(json.dumps({"cookies": [cookie]}))
    monkeypatch.setenv("HOME", str(tmp_path))
    site = serve({"/": behind_login(LOGINS["cookie"][1], page("Home"))})
    assert (await crawl(site.url(), storage_state="~/state.json"))["pages_crawled"] == 1


@pytest.mark.parametrize("wrong", [{"name": None}, {"path": 1}, {"value": f"{SECRET}\r\nX-More: 1"}])
async def test_a_cookie_that_cannot_be_sent_is_refused(serve, crawl, wrong):
    cookie = {"name": "session", "value": SECRET, "domain": "127.0.0.1"} | wrong
    Path("state.json").write_text(json.dumps({"cookies": [cookie]}))
    with pytest.raises(UsageError, match="not a Playwright storage state"):
        await crawl(serve({"/": page("Home")}).url(), storage_state="state.json")
