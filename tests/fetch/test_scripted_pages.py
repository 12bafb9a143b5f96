"""Hash routes, shadow roots, frames, cookies and shared assets, in a real Chromium."""

import json
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import Answer, column, filler, page, paths, run, run_json


def script(source):
    return Answer(source, type="text/javascript")


def content(site, path):
    return column("SELECT content FROM pages WHERE url = ?", site.url(path))[0]


@pytest.mark.parametrize("sign", ["#/", "#!/"])
def test_each_hash_route_is_a_page(serve, sign):
    routes = ["", "limits", "limits?id=overflow", "item?id=7", "home", "nowhere", "broken"]
    menu = "".join(f'<a href="{sign}{route}">on</a>' for route in routes)
    app = f"""fetch('/text/' + (location.hash.slice({len(sign)}) || 'home')).then(r => r.ok ? r.text() :
        r.status == 404 ? '404 - Not found' : 'Something has gone wrong on our side.')
        .then(text => app.innerHTML = '<nav>{menu}</nav><main>' + text + '</main>')"""
    site = serve({"/": '<div id="app"></div><script src="/app.js"></script>', "/app.js": script(app)})
    site.routes |= {f"/text/{name}": f"<h2 id=top>{name}</h2>{filler(name)}" for name in ("home", "limits", "item")}
    site.routes["/text/broken"] = Answer("", 500)
    report = run_json("crawl", site.url())
    assert paths(site) == ["/", f"/{sign}item?id=7", f"/{sign}limits"]
    errors = {each["url"].rpartition("/")[2]: each["error"] for each in report["failures"]}
    assert errors == {
        "nowhere": "HTTP 404 Not Found",
        "broken": f"its scripts could not load {site.url('/text/broken')} (HTTP 500)",
    }
    assert (site.requested().count("/"), site.requested().count("/app.js")) == (1, 1)
    assert run_json("ask", filler("limits", 5))["doc_results"][0]["location"] == site.url(f"/{sign}limits")
    run("export", "pages.jsonl")
    run("import", "pages.jsonl", "--db", "other.db")
    assert paths(site, path="other.db") == paths(site)


async def test_shadow_roots_and_frames_are_read(serve, crawl):
    define = """customElements.define('wren-note', class extends HTMLElement { connectedCallback() {
        this.attachShadow({mode: 'MODE'}).innerHTML = '<p>Drawn in the shade, <slot></slot>.</p>' } })"""
    written = "<iframe></iframe><script>frames[0].document.body.innerHTML = '<p>Written in a frame.</p>'</script>"
    routes = {
        "/long": f"<main><p>{filler(1, 99)}</p><wren-note>slotted</wren-note></main>"
        f"<script>{define.replace('MODE', 'open')}</script>",
        "/short": '<main><h1>Note</h1><p>Read this.</p><wren-note></wren-note></main><script src="/note.js"></script>',
        "/carried": '<main><h1>Carried</h1><iframe srcdoc="<main><p>Carried by a frame.</p></main>"></iframe></main>',
        "/written": f'<div id="app"></div><p>The frame is to be found beneath.</p>{written}',
        "/framed": """<div id="app"></div><script>app.innerHTML = '<iframe src="/inner"></iframe>'</script>""",
    }
    site = serve({"/": page("Home", links=routes), "/inner": page("Inner"), **routes})
    site.routes["/note.js"] = script(define.replace("MODE", "closed"))
    assert (await crawl(site.url()))["failures"] == []
    assert "Drawn in the shade, slotted." in content(site, "/long")
    assert "Drawn in the shade" in content(site, "/short")
    assert content(site, "/carried") == "# Carried\n\nCarried by a frame.\n"
    assert "Written in a frame." in content(site, "/written")
    assert "/inner" in paths(site)


async def test_each_asset_is_requested_once_and_an_api_each_time(serve, crawl):
    head = '<link rel=stylesheet href="/a.css"><script src="/a.js"></script>'
    routes = {f"/p{n}": page(f"Page {n}", filler(n), head=head) for n in range(6)}
    site = serve({"/": page("Home", filler(9), routes), "/api": "now", "/menu.json": "[]", **routes})
    add = "addEventListener('load', () => fetch('/api').then(r => r.text()).then(t => document.body.append(t)))"
    site.routes |= {"/a.js": script(f"fetch('/menu.json'); {add}"), "/a.css": Answer("", type="text/css")}
    await crawl(site.url(), render="always")
    counts = Counter(site.requested())
    assert [counts[path] for path in ("/a.js", "/a.css", "/menu.json", "/api")] == [1, 1, 1, 6]
    assert all(content(site, path).strip().endswith("now") for path in routes)


async def test_a_page_with_many_scripts_loads_six_at_once(serve, crawl):
    seven = threading.Barrier(7, timeout=1)
    met = []

    def module(_):
        with suppress(threading.BrokenBarrierError):
            met.append(seven.wait())
        return script("document.body.append('loaded ')")

    head = "".join(f'<script type=module src="/m{n}.js"></script>' for n in range(20))
    site = serve({"/": page("Home", filler(1), head=head)} | {f"/m{n}.js": module for n in range(20)})
    await crawl(site.url(), render="always")
    assert (met, content(site, "/").count("loaded")) == ([], 20)


async def test_a_cookie_that_a_script_sets_is_kept_for_its_site(serve, crawl):
    other = serve({"*": script("")})
    gate = '<div id="app"></div><script>document.cookie = "seen=yes"; location.reload()</script>'
    app = f"""<div id="app"></div><script>document.cookie = "zone=north"; fetch('{other.url("/lib.js")}',
        {{credentials: 'include'}}).catch(() => 0); fetch('/api', {{method: 'POST', body: 'é'}})
        .then(r => r.text()).then(t => app.textContent = t)</script>"""

    def gated(html):
        return lambda request: html if "seen=yes" in request.headers.get("Cookie", "") else gate

    def api(request):
        return f"{request.body.decode()} {sorted(each.partition('=')[0] for each in request.headers['Cookie'].split())}"

    site = serve({"/": gated(page("Home", links=["/app"])), "/app": gated(app), "/api": api})
    cookie = {"name": "login", "value": "tester", "domain": "127.0.0.1", "path": "/"}
    Path("state.json").write_text(json.dumps({"cookies": [cookie]}))
    await crawl(site.url(), storage_state="state.json")
    assert content(site, "/app") == "é ['login', 'seen', 'zone']\n"
    assert [each.headers["Cookie"] for each in other.seen] == [None]
