"""A seeded manual of any size, in folders of 100 short pages. Its words are drawn from PostgreSQL's, so are Zipf's."""

import asyncio
import re
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from itertools import islice
from multiprocessing import get_context
from socket import create_server
from urllib.request import urlopen

import numpy as np
from common import WORK, folder_of

PAGES_IN_FOLDER = 100
FOLDERS_IN_AREA = 100
LAYOUT = """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title></head><body>
<nav><a href="/index.html">Manual</a> <a href="index.html">Up</a></nav>\
<main><h1>{title}</h1>{body}</main></body></html>"""


@cache
def _words():
    texts = (re.sub(r"<[^>]*>|&\w+;", " ", page.read_text()) for page in sorted(folder_of("postgres").glob("*.html")))
    return np.array([word for text in texts for word in re.findall(r"\b[a-z][a-z_]{1,24}\b", text)], dtype=object)


@cache
def _names():
    return sorted({word for word in _words() if word.isalpha() and 4 < len(word) < 10})


def name_of(number):
    """Each page documents a function with a name of its own."""
    names = _names()
    return f"{names[number * 37 % len(names)]}_{names[number // len(names) * 101 % len(names)]}"


def _folder(number):
    return f"{_names()[number // FOLDERS_IN_AREA * 53 % len(_names())]}/{_names()[number % FOLDERS_IN_AREA * 29]}"


def path_of(number):
    return f"{_folder(number // PAGES_IN_FOLDER)}/{name_of(number)}.html"


def page(number, size, edition=0):
    chance = np.random.default_rng([number, edition])
    words = iter(_words()[chance.integers(len(_words()), size=160)])

    def phrase(length):
        return " ".join(islice(words, length)).capitalize()

    def paragraph():
        return f"<p>{' '.join(f'{phrase(length)}.' for length in chance.integers(8, 16, size=2))}</p>"

    links = ", ".join(f'<a href="/{path_of(each)}">{name_of(each)}</a>' for each in chance.integers(size, size=2))
    code = f'<pre><code class="language-python">result = {name_of(number)}({next(words)}=True)</code></pre>'
    body = (
        f'{paragraph()}<h2 id="usage">{phrase(3)}</h2>{paragraph()}{code}'
        f'<h2 id="notes">{phrase(2)}</h2>{paragraph()}<p>See {links}.</p>'
    )
    return LAYOUT.format(title=f"{name_of(number)}: {phrase(3)}", body=body)


def _contents_pages(paths):
    """By its path, the page that lists what each folder holds."""
    below = defaultdict(set)
    for path in paths:
        area, folder, name = path.split("/")
        below["."].add(f"{area}/index.html")
        below[area].add(f"{folder}/index.html")
        below[f"{area}/{folder}"].add(name)
    pages = {}
    for folder, links in below.items():
        items = "".join(f'<li><a href="{each}">{re.split("[./]", each)[0]}</a></li>' for each in sorted(links))
        path = f"{folder}/index.html".removeprefix("./")
        pages[path] = LAYOUT.format(title=f"Contents of /{folder}", body=f"<ul>{items}</ul>")
    return pages


def made_site(size):
    """Its folder, which is kept between runs."""
    root = WORK / "sites" / f"made-{size}"
    if not (root / "index.html").exists():
        for number in range(size):
            file = root / path_of(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(page(number, size))
        # The start page comes last, since it shows that the site is whole.
        for path, text in reversed(_contents_pages(map(path_of, range(size))).items()):
            (root / path).write_text(text)
    return root


def revise(size, edition):
    """Rewrite the first folder's pages, and give the site's folder."""
    root = made_site(size)
    for number in range(PAGES_IN_FOLDER):
        (root / path_of(number)).write_text(page(number, size, edition))
    return root


def _serve(size, listener, served):
    """As little of HTTP as a crawl needs, so that the server takes little of the machine."""
    numbers = {path_of(number): number for number in range(size)}
    contents = _contents_pages(numbers)

    class Answering(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.request = transport, b""

        def data_received(self, data):
            self.request += data
            if self.request.endswith(b"\r\n\r\n"):
                path, self.request = self.request.split(maxsplit=2)[1][1:].decode(), b""
                body = (page(numbers[path], size) if path in numbers else contents.get(path, "")).encode()
                head = f"HTTP/1.1 {200 if body else 404} \r\nContent-Type: text/html\r\nContent-Length: {len(body)}"
                self.transport.write(f"{head}\r\n\r\n".encode() + body)
                served.value += path in numbers

    async def serve():
        await (await asyncio.get_running_loop().create_server(Answering, sock=listener)).serve_forever()

    asyncio.run(serve())


@contextmanager
def generated_site(size):
    """Serve the site with nothing on disk. Yields its origin, and a count of the pages served, in `value`."""
    context = get_context("fork")
    with create_server(("127.0.0.1", 0)) as listener:
        served = context.RawValue("q")
        server = context.Process(target=_serve, args=(size, listener, served), daemon=True)
        server.start()
        try:
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            # This waits until it is ready.
            urlopen(f"{origin}/index.html").close()
            yield origin, served
        finally:
            server.terminate()
