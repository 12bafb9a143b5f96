"""Writes secrets-0001.db.xz. It must be run by kbstore 0.1.0, from /tmp/sample; the tests import only its values."""

import asyncio
import json
import lzma
import random
import string
from pathlib import Path

from kbstore import AdaptiveConfig, AdaptiveCrawler, FetchConfig, KnowledgeBase, Response

SITE = "https://vault.invalid"


def made_up(seed, length=36):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


PLACES = "text rotated title description anchor link query path other_path map question file file_name other_name"
TOKENS = {place: "ghp_" + made_up(place) for place in PLACES.split()}
# Only the URL that it stands in gives it away.
PASSWORD = made_up("password", 18)
ANSWER = "A depot overflows at forty parcels."


def html(title, body, description=""):
    return f'<title>{title}</title><meta name="description" content="{description}"><h1>{title}</h1>{body}'


class Vault:
    """A site in memory."""

    def __init__(self, key):
        links = [
            ("keys", f"The key {TOKENS['anchor']}"),
            ("limits", "Depot overflows"),
            ("database", "Database"),
            ("spelled", "One spelling"),
            ("spelled/", "Another"),
            ("plain", "Plain"),
            (f"plain?token={TOKENS['query']}", "Signed"),
            (f"missing?token={TOKENS['link']}", "Missing"),
            (f"hooks/{TOKENS['path']}", "First hook"),
            (f"hooks/{TOKENS['other_path']}", "Second hook"),
        ]
        keys = " ".join([TOKENS["text"]] * 30)
        login = f'<pre>postgres://app:{PASSWORD}@db.invalid/app</pre><p><a href="console">Enter {PASSWORD}</a></p>'
        self.pages = {
            "/": html("Vault", "".join(f'<p><a href="{href}">{text}</a></p>' for href, text in links)),
            "/keys": html(f"Key {TOKENS['title']}", f"<p>Sign in with {key}.</p>", TOKENS["description"]),
            "/limits": html("Limits", f"<p>{keys}</p><h2>Depot overflows</h2><p>{ANSWER}</p><h2>End</h2><p>Bye.</p>"),
            "/database": html("Database", login, PASSWORD),
            "/spelled": html("Spelled", f"<p>Quokkas use {TOKENS['text']}.</p>"),
            "/spelled/": html("Spelled", f"<p>Quokkas use {TOKENS['rotated']}.</p>"),
            "/plain": html("Plain", "<p>Nothing to hide.</p>"),
            f"/hooks/{TOKENS['path']}": html("First", "<p>It wakes the wombat.</p>"),
            f"/hooks/{TOKENS['other_path']}": html("Second", "<p>It feeds the numbat.</p>"),
            "/llms.txt": f"# Vault\n\n- [Keys]({SITE}/keys?token={TOKENS['map']}): such as {TOKENS['map']}\n",
        }

    async def fetch(self, request):
        path = request.url.removeprefix(SITE).partition("?")[0]
        kind = {"Content-Type": "text/plain" if path.endswith(".txt") else "text/html"}
        return Response(200, kind, self.pages[path].encode()) if path in self.pages else Response(404)


async def crawl(kb):
    await AdaptiveCrawler(kb, fetcher=Vault(TOKENS["rotated"])).crawl(f"{SITE}/")
    await AdaptiveCrawler(kb, fetcher=Vault(TOKENS["file"]), fetch=FetchConfig(ignore_robots=True)).crawl(f"{SITE}/")
    options = {"fetcher": Vault(TOKENS["text"]), "fetch": FetchConfig(render="never")}
    await AdaptiveCrawler(kb, **options).crawl(f"{SITE}/")
    await AdaptiveCrawler(kb, **options).digest(f"{SITE}/", "depot overflows")
    config = AdaptiveConfig(strategy="embedding", max_pages=4)
    await AdaptiveCrawler(kb, config, **options).digest(f"{SITE}/", f"why is the key {TOKENS['question']} refused")


if __name__ == "__main__":
    with KnowledgeBase("sample.db") as kb:
        asyncio.run(crawl(kb))
        Path("lib").mkdir()
        for place in ("file_name", "other_name"):
            Path(f"lib/{TOKENS[place]}.md").write_text(f"# The {place}\n")
        for label, place in (("1.0", "file"), ("2.0", "rotated")):
            Path("lib/client.json").write_text(json.dumps({"github": TOKENS[place]}))
            kb.snapshot("lib", label=label)
        kb.embed()
    Path("secrets-0001.db.xz").write_bytes(lzma.compress(Path("sample.db").read_bytes()))
