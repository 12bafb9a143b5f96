"""JavaScript pages, in a real Chromium."""

import json
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import Answer, column, page, paths, redirect


def shell(script):
    return f'<body><div id="root"></div><script>const root = document.body.firstChild; {script}</script></body>'


FROM_API = shell("fetch('/api').then(r => r.text()).then(t => setTimeout(() => root.innerHTML = t, 300))")


async def test_only_shells_are_rendered(serve, crawl):
    site = serve(
        {
            "/": FROM_API,
            "/api": redirect("/api2"),
            "/api2": '<h1>Rendered é</h1><p>By a script.</p><a href="/plain">on</a><a href="/leaves">on</a>',
            "/plain": page("Plain", "Served whole.", head='<script src="/tracker.js"></script>'),
            "/leaves": shell("location = '/target'"),
            "/target": page("Target"),
        }
    )
    await crawl(site.url())
    assert paths(site) == ["/", "/plain", "/target"]
    assert column("SELECT content FROM pages")[0].startswith("# Rendered é\n\nBy a script.")
    assert site.requested().count("/") == 1
    assert "/tracker.js" not in site.requested()


async def test_render_always_and_wait_for(serve, crawl):
    late = "<script>setTimeout(() => document.body.innerHTML += '<p id=late>Came late.</p>', DELAY)</script>"
    text = "Enough text to be a page."
    site = serve({f"/{delay}/": page("Home", text, head=late.replace("DELAY", delay)) for delay in ("0", "1500")})
    await crawl(site.url("/0/"), render="always")
    await crawl(site.url("/1500/"), wait_for="#late")
    assert ["Came late." in content for content in column("SELECT content FROM pages")] == [True, True]


@pytest.mark.parametrize(("render", "advice"), [("auto", "playwright install chromium"), ("never", "--render auto")])
async def test_without_a_browser_the_shell_is_not_stored(serve, crawl, monkeypatch, render, advice):
    monkeypatch.setenv("KBSTORE_BROWSER", "no-such-browser")
    site = serve({"/": page("Home", links=["/app"]), "/app": FROM_API})
    report = await crawl(site.url(), render=render)
    assert paths(site) == ["/"]
    assert advice in report["failures"][0]["error"]


async def test_a_crashed_browser_is_restarted(serve, crawl):
    crashed = []

    def api(_):
        if not crashed:
            crashed.extend(each for each in psutil.Process().children(recursive=True) if "chrom" in each.name())
            for process in crashed:
                with suppress(psutil.Error):
                    process.kill()
        return "<p>It survived the crash of the browser.</p>"

    await crawl(serve({"/": FROM_API, "/api": api}).url())
    assert crashed
    assert "survived" in column("SELECT content FROM pages")[0]


async def test_a_rendered_page_cannot_reach_private_addresses_or_leak_credentials(serve, crawl):
    private, third_party = serve({"*": "secret"}), serve({"*": Answer("", type="text/javascript")})
    script = f"""
        for (const url of ['{private.url("/fetch")}', '/bounce', '{third_party.url("/lib.js")}'])
            fetch(url).catch(() => 0);
        new WebSocket('ws://{private.name}/socket');
        new Image().src = '{private.url("/image")}';
        document.head.innerHTML += '<link rel=prefetch href="{private.url("/prefetch")}">';
        document.body.append(Object.assign(document.createElement('iframe'), {{src: '{private.url("/frame")}'}}));
        window.open('{private.url("/popup")}');
        root.textContent = 'The page is signed in as ' + localStorage.getItem('user');"""
    public = serve({"/": shell(script), "/bounce": redirect(private.url("/redirected"))})
    storage = {"origin": public.url(""), "localStorage": [{"name": "user", "value": "tester"}]}
    Path("state.json").write_text(json.dumps({"cookies": [], "origins": [storage]}))
    login = {"headers": {"X-Key": "k-123456"}, "storage_state": "state.json"}
    await crawl(public.url(), is_public=lambda _, port: port != private.port, **login)
    assert "signed in as tester" in column("SELECT content FROM pages")[0]
    assert private.seen == []
    assert [each.headers["X-Key"] for each in third_party.seen] == [None]
    assert {each.headers["X-Key"] for each in public.seen} == {"k-123456"}


async def test_the_sandbox_is_not_blamed_for_another_failure_to_start(serve, crawl, monkeypatch):
    monkeypatch.setenv("KBSTORE_BROWSER", "false")
    report = await crawl(serve({"/": page("Home", links=["/app"]), "/app": FROM_API}).url())
    assert "false did not start: " in report["failures"][0]["error"]
