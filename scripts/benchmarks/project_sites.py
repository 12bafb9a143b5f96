"""Puts real manuals under a project's home page, with news, a blog, downloads and community pages beside them."""

import gzip
import re
import shutil
from html import escape
from pathlib import Path
from typing import NamedTuple

POSTS, LINES_A_POST = 40, 30
OTHER_PAGES = (
    "About, Features, Download, Older releases, Install on Windows, Install on Linux, Source code, Community, "
    "Mailing lists, Report a bug, Contribute, Donate, Sponsors, Events, License, Security, Authors, Publications"
).split(", ")


class Manual(NamedTuple):
    """`source` is a folder or an Info file under usr/share, and `start` is its front page on the site."""

    package: str
    source: str
    start: str
    title: str
    summary: str = ""


class Project(NamedTuple):
    name: str
    # The address and the menu's name of the page that lists the manuals.
    hub: tuple[str, str]
    # A change log, as doc/PACKAGE/FILE, whose text fills the pages that are not manuals.
    changes: str
    manuals: list[Manual]
    # The address of any other page.
    address: str = "{}.html"
    # The sitemap lists only the pages outside the manuals, as that of a static site generator would.
    has_sitemap: bool = False


def _sphinx(name, summary):
    package = f"python-{name.lower()}-doc"
    return Manual(package, f"doc/{package}/html", f"{name.lower()}/index.html", name, summary)


def _info(name, title):
    return Manual("binutils-doc", f"info/{name}.info.gz", f"docs-2.40/{name}/index.html", title)


def _scheme(name, title):
    folder = f"mit-scheme-{name}"
    return Manual("mit-scheme-doc", f"doc/mit-scheme-doc/html/{folder}", f"v11/{folder}/index.html", title)


def _pascal(start, title):
    return Manual("fp-docs-3.2.2", f"doc/fp-docs/3.2.2/{start.partition('/')[0]}", f"docs-html/{start}", title)


def _debian(package, source, start, title):
    return Manual(package, source, f"doc/manuals/{package}/{start}", title)


PROJECTS = {
    "pallets": Project(
        "Pallets",
        ("projects/index.html", "Projects"),
        "doc/python-werkzeug-doc/changelog.gz",
        [
            _sphinx("Flask", "A lightweight web application framework."),
            _sphinx("Werkzeug", "A library of WSGI utilities."),
            _sphinx("Jinja2", "A template engine."),
            _sphinx("Click", "A toolkit for command line interfaces."),
            _sphinx("ItsDangerous", "Passes data safely through untrusted places."),
        ],
        "{}/index.html",
        has_sitemap=True,
    ),
    "debian": Project(
        "Debian",
        ("doc/index.html", "Documentation"),
        "doc/maint-guide/changelog.gz",
        [
            _debian("debian-faq", "doc/debian/FAQ", "index.en.html", "Debian GNU/Linux FAQ"),
            _debian("debian-reference-en", "debian-reference", "index.en.html", "Debian Reference"),
            _debian("debian-policy", "doc/debian-policy/policy.html", "index.html", "Debian Policy Manual"),
            _debian("developers-reference", "developers-reference", "index.html", "Developer's Reference"),
            _debian("maint-guide", "doc/maint-guide/html", "index.en.html", "New Maintainers' Guide"),
            _debian(
                "debian-kernel-handbook",
                "doc/debian-kernel-handbook/kernel-handbook.html",
                "index.html",
                "Linux Kernel Handbook",
            ),
        ],
        "intro/{}.html",
    ),
    "fpc": Project(
        "Free Pascal",
        ("docs.html", "Docs"),
        "doc/fp-docs-3.2.2/changelog.Debian.gz",
        [
            _pascal("user/user.html", "User's guide"),
            _pascal("prog/prog.html", "Programmer's guide"),
            _pascal("ref/ref.html", "Language reference guide"),
            _pascal("rtl/index.html", "Run-Time Library reference"),
            _pascal("fcl/index.html", "Free Component Library reference"),
            _pascal("fpdoc/fpdoc.html", "Documentation tool"),
        ],
    ),
    "binutils": Project(
        "GNU Binutils",
        ("manuals.html", "Manuals"),
        "doc/binutils-doc/changelog.Debian.gz",
        [
            _info("as", "Assembler"),
            _info("binutils", "Binary utilities"),
            _info("gprof", "Profiler"),
            _info("gprofng", "Next generation profiler"),
            _info("ld", "Linker"),
            Manual("gettext-doc", "doc/gettext", "docs-2.40/gettext/gettext_toc.html", "gettext"),
        ],
        has_sitemap=True,
    ),
    "scheme": Project(
        "MIT/GNU Scheme",
        ("learn.html", "Learn"),
        "doc/mit-scheme-doc/changelog.Debian.gz",
        [
            _scheme("user", "User's Manual"),
            _scheme("ref", "Reference Manual"),
            _scheme("sos", "SOS"),
            _scheme("ffi", "FFI"),
        ],
        "web/{}.html",
    ),
    "gap": Project(
        "GAP",
        ("Doc/doc.html", "Documentation"),
        "doc/gap-doc/changelog.gz",
        [
            Manual("gap-doc", "gap/doc/tut", "Manuals/tut/chap0.html", "Tutorial", "A first introduction."),
            Manual("gap-doc", "gap/doc/ref", "Manuals/ref/chap0.html", "Reference Manual", "All functions."),
            Manual("gap-doc", "gap/doc/hpc", "Manuals/hpc/chap0.html", "HPC-GAP", "Parallel programming."),
        ],
        "Info/{}.html",
        has_sitemap=True,
    ),
}


def assemble(project, root, unpacked):
    """Write the site into `root`. `unpacked(package, path)` gives a path under usr/share."""
    for manual in project.manuals:
        source, folder = unpacked(manual.package, manual.source), (root / manual.start).parent
        if source.is_dir():
            shutil.copytree(source, folder, ignore=_dangling)
        else:
            _split_info(gzip.decompress(source.read_bytes()).decode(errors="replace"), folder)
    changes = gzip.decompress(unpacked(project.changes.split("/")[1], project.changes).read_bytes())
    _write_own_pages(project, root, [line for line in changes.decode(errors="replace").splitlines() if len(line) > 30])


def _dangling(folder, names):
    return [name for name in names if not Path(folder, name).exists()]


def _write(path, title, body, head=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<!doctype html><meta charset=utf-8><title>{escape(title)}</title>{head}<body>{body}</body>")


def _listed(entries):
    return (
        "<ul>" + "".join(f'<li><a href="/{to}">{escape(text)}</a> {more}</li>' for to, text, more in entries) + "</ul>"
    )


def _write_own_pages(project, root, lines):
    def prose(number, count=LINES_A_POST):
        own = (lines[(number * LINES_A_POST + at) % len(lines)] for at in range(count))
        return f"<p>{escape(' '.join(line.strip(' *-') for line in own))}</p>"

    posts = [
        (f"news/{2022 - at // 4}/release-{at}.html", f"{project.name} {POSTS - at}.0 released", prose(at, 2))
        for at in range(POSTS)
    ]
    articles = []
    for at in range(POSTS, 2 * POSTS):
        words = re.findall(r"[A-Za-z]{2,}", lines[at * LINES_A_POST % len(lines)])[:8]
        articles.append((f"blog/{'-'.join(words).lower()}-{at}/index.html", " ".join(words), prose(at, 2)))
    others = [(project.address.format(name.lower().replace(" ", "-")), name, "") for name in OTHER_PAGES]
    sections = [("news/index.html", "News", ""), ("blog/index.html", "Blog", ""), (*project.hub, "")]
    pages = {to: (text, prose(at)) for at, (to, text, _) in enumerate([*posts, *articles, *others])}
    pages |= {
        "index.html": (project.name, f"<h2>News</h2>{_listed(posts[:6])}<h2>From the blog</h2>{_listed(articles[:6])}"),
        "news/index.html": ("News", _listed(posts)),
        "blog/index.html": ("Blog", _listed(articles)),
        project.hub[0]: (project.hub[1], _listed((each.start, each.title, each.summary) for each in project.manuals)),
    }
    menu, footer = _listed([*others[:3], *sections, others[7]]), _listed(others[3:])
    for to, (title, body) in pages.items():
        _write(root / to, title, f"<nav>{menu}</nav><main><h1>{title}</h1>{body}</main><footer>{footer}</footer>")
    if project.has_sitemap:
        (root / "sitemap.xml").write_text(f"<urlset>{''.join(f'<url><loc>/{to}</loc></url>' for to in pages)}</urlset>")


def _split_info(text, folder):
    """Write a page for each node of an Info file, as `makeinfo --html` does. The front page lists them all."""

    def link(node, label=None):
        return f'<a href="{file_of(node)}">{escape(label or node)}</a>'

    def file_of(node):
        return "index.html" if node == "Top" else re.sub(r"\W+", "-", node) + ".html"

    def block(paragraph):
        if entries := re.findall(r"^\* (?:([^:\n]+)::|(.+?): +([^.\n]+)\.)(.*)", paragraph, re.MULTILINE):
            rows = (
                link(node) + escape(about) if node else f"{link(place, term)}: {link(place)}"
                for node, term, place, about in entries
            )
            return f"<ul>{''.join(f'<li>{row}</li>' for row in rows)}</ul>"
        if heading := re.fullmatch(r"(.+)\n[*=.-]{4,}", paragraph):
            return f"<h2>{escape(heading[1])}</h2>"
        linked = re.sub(r"\*[Nn]ote\s([^:]+)::", lambda match: link(" ".join(match[1].split())), escape(paragraph))
        return f"<p>{linked}</p>"

    nodes = re.findall(r"\x1f\nFile: \S+  Node: ([^,\n]+)(.*)\n\n([^\x1f]*)", text)
    titles = {node: body.partition("\n")[0] for node, _, body in nodes}
    contents = f"<h2>Table of Contents</h2><ul>{''.join(f'<li>{link(*each)}</li>' for each in titles.items())}</ul>"
    index = next((node for node in titles if node.endswith("Index")), "Top")
    for node, neighbours, body in nodes:
        around = ", ".join(f"{way}: {link(to)}" for way, to in re.findall(r"(\w+): ([^,(]+)", neighbours))
        header = f'<div class="header"><p>{around} [{link("Top", "Contents")}][{link(index, "Index")}]</p></div>'
        body = "".join(map(block, re.sub(r"\0.*", "", body).split("\n\n"))) + contents * (node == "Top")
        _write(folder / file_of(node), titles[node], header + body, '<meta name="Generator" content="makeinfo">')
