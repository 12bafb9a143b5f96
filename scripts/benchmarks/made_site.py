"""A seeded manual of any size, in folders of 100 short pages. Its words are drawn from PostgreSQL's, so are Zipf's."""

import re
from functools import cache
from itertools import islice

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
    return f"{_names()[number // FOLDERS_IN_AREA * 53]}/{_names()[number % FOLDERS_IN_AREA * 29]}"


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


def _write_contents(root, folder):
    below = sorted(each for each in folder.iterdir() if each.name != "index.html")
    items = (f'<li><a href="{each.name}{"/index.html" * each.is_dir()}">{each.stem}</a></li>' for each in below)
    title = f"Contents of /{folder.relative_to(root)}"
    (folder / "index.html").write_text(LAYOUT.format(title=title, body=f"<ul>{''.join(items)}</ul>"))


def made_site(size):
    """Its folder, which is kept between runs."""
    root = WORK / "sites" / f"made-{size}"
    if not (root / "index.html").exists():
        for number in range(size):
            file = root / path_of(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(page(number, size))
        for folder in (*root.glob("*/*/"), *root.glob("*/"), root):
            _write_contents(root, folder)
    return root


def revise(size, edition):
    """Rewrite the first folder's pages, and give the site's folder."""
    root = made_site(size)
    for number in range(PAGES_IN_FOLDER):
        (root / path_of(number)).write_text(page(number, size, edition))
    return root
