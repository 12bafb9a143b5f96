"""Writes format-0001.db.xz. It must be run by kbstore 0.1.0, from /tmp/sample; the tests import only its site."""

import asyncio
import lzma
from pathlib import Path

from kbstore import AdaptiveConfig, AdaptiveCrawler, FetchConfig, KnowledgeBase, Response

SITE = "https://wren.invalid"
LOGIN = {"X-Key": "k3y-0f-th3-t3am"}


def html(title, text, *links):
    menu = "".join(f'<li><a href="{link}">All about {link.strip("/")}</a></li>' for link in links)
    return f'<title>{title}</title><h1 id="top">{title}</h1><p>{text}</p><h2 id="more">More</h2><ul>{menu}</ul>'


class Wren:
    """A site in memory."""

    def __init__(self, limit="forty"):
        self.requested = []
        self.pages = {
            "/": html("Wren", "Wren moves parcels.", "/docs/", "/staff", "/old", "/missing"),
            "/staff": html("Staff", "The rota is pinned by the door."),
            "/docs/": html("Manual", "Start here.", "limits", "routes", "notes", "index.html"),
            "/docs/limits": html("Limits", f"A depot overflows at {limit} parcels."),
            "/docs/routes": html("Routes", "Each route has a timetable."),
            "/docs/notes": html("Notes", "Nothing secret."),
            "/blog/": html("Blog", "News.", "first", "second", "third"),
            **{f"/blog/{name}": html(name.title(), f"The {name} post.") for name in ("first", "second", "third")},
        }
        self.pages["/docs/index.html"] = self.pages["/docs/"]

    async def fetch(self, request):
        path = request.url.removeprefix(SITE)
        self.requested.append(path)
        if path == "/old":
            return Response(301, {"Location": "/staff"})
        headers = {"Content-Type": "text/html", "ETag": f'"{len(self.pages.get(path, ""))}"'}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Response(304)
        return Response(200, headers, self.pages[path].encode()) if path in self.pages else Response(404)


async def crawl(kb):
    await AdaptiveCrawler(kb, fetcher=Wren("nine")).crawl(f"{SITE}/docs/")
    await AdaptiveCrawler(kb, fetcher=Wren(), fetch=FetchConfig(render="never")).crawl(f"{SITE}/docs/")
    await AdaptiveCrawler(kb, fetcher=Wren(), fetch=FetchConfig(render="never")).digest(
        f"{SITE}/docs/", "depot overflows"
    )
    staff = Wren()
    staff.pages["/docs/notes"] = html("Notes", "The safe's code is on the calendar.")
    private = FetchConfig(headers=LOGIN, exclude=["/docs/limits", "/docs/routes"])
    await AdaptiveCrawler(kb, fetcher=staff, fetch=private).crawl(f"{SITE}/")
    await AdaptiveCrawler(kb, fetcher=Wren(), fetch=FetchConfig(headers={"Accept-Language": "en"})).crawl(
        f"{SITE}/blog/", max_pages=2
    )
    await AdaptiveCrawler(kb, AdaptiveConfig(max_pages=1), fetcher=Wren()).digest(f"{SITE}/blog/", "third post")


if __name__ == "__main__":
    with KnowledgeBase("sample.db") as kb:
        asyncio.run(crawl(kb))
        Path("lib").mkdir()
        Path("lib/guide.md").write_text("# Guide\n\nHold a parcel.\n\n## Later\n\nRelease it.\n")
        for label, name in (("1.0", "hold_parcel"), ("2.0", "keep_parcel")):
            Path("lib/depot.py").write_text(f"import os\n\n\ndef {name}():\n    pass\n")
            kb.snapshot("lib", label=label)
        kb.embed()
    Path("format-0001.db.xz").write_bytes(lzma.compress(Path("sample.db").read_bytes()))
