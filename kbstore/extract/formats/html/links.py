"""What a page says about other pages: links, redirects, robots rules and the site's maps."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kbstore.core.text import one_line, visible
from kbstore.core.urls import resolve, with_route
from kbstore.core.values import NO_MAPS, Link
from kbstore.extract.formats.html import generators

MOST_LINKS = 100_000
_LONGEST_TEXT = 150
_REFRESH = re.compile(r"""\s*(\d+)[\d.]*\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_JAVADOC_MAPS = ("allclasses-index.html", "member-search-index.js")
# An asset that a site generator always ships, and where that generator keeps its maps, relative to the asset.
_GENERATOR_MAPS = (
    (re.compile(r"(.*)_static/(?:documentation_options|doctools)\.js"), ("searchindex.js", "objects.inv")),
    (re.compile(r"(.*)(?:search/main|assets/javascripts/bundle\.[\w.]+)\.js"), ("search/search_index.json",)),
    (re.compile(r"((?:.*/)?)book\.js$"), ("searchindex.js",)),
    (re.compile(r"((?:.*/)?)menudata\.js$"), ("menudata.js",)),
    (re.compile(r"((?:.*/)?)navtreedata\.js$"), ("navtreedata.js",)),
    (re.compile(r"((?:.*/)?)search/searchdata\.js$"), ("search/searchdata.js",)),
    (re.compile(r"((?:.*/)?)root-info\.js$"), ("search/plt-index.js",)),
    (re.compile(r"((?:.*/)?)urlmap\.js$"), ("index.json",)),
    # Javadoc before version 12 does not name itself.
    (re.compile(r"(.*)jquery/jszip/dist/jszip\.min\.js$"), _JAVADOC_MAPS),
)
# Zensical names its script as MkDocs Material does, but keeps its index elsewhere.
_ZENSICAL_MAPS = ((re.compile(r"(.*)assets/javascripts/bundle\.[\w.]+\.js"), ("search.json",)),)
_JAVADOC_SCRIPT = re.compile(r"(.*?)(?:script-files/)?(?<![^/])script\.js$")
_MDBOOK_INDEX = re.compile(r'path_to_searchindex_js = "([^"]+)"')
# These write neither a sitemap nor llms.txt. Some name themselves, and some are known by their scripts.
_MAPLESS_GENERATORS = re.compile(r"docbook|texinfo|texi2|makeinfo|asciidoc|doxygen|javadoc|rustdoc|gtk-doc|gi-docgen")
_MAPLESS_SCRIPTS = ("scribble-common.js", "haddock-bundle.min.js")


def base_of(tree: LexborHTMLParser, url: str) -> str:
    base = next((node for node in tree.tags("base") if "href" in node.attrs), None)
    return (base and resolve(url, base.attrs.get("href") or "")) or url


def meta_tags(tree: LexborHTMLParser) -> dict[str, str]:
    found: dict[str, str] = {}
    for node in tree.tags("meta"):
        attributes = node.attributes
        name = (attributes.get("name") or attributes.get("http-equiv") or "").lower()
        if name == "refresh" and node.parent and node.parent.tag == "noscript":
            continue
        content = attributes.get("content") or ""
        found[name] = f"{found[name]}, {content}" if name in found else content
    return found


def refresh_target(content: str, base: str) -> str | None:
    """Where a meta refresh leads. A long delay is a timeout on a real page, not a redirect."""
    match = _REFRESH.match(content)
    return resolve(base, match[2]) if match and int(match[1][:9]) <= 10 else None


def map_hints(tree: LexborHTMLParser, scripts: list[LexborNode], base: str, generator: str) -> list[str]:
    """Where the site's generator keeps its lists of pages, judging by the page's scripts."""
    sources = [script.attrs.get("src") or "" for script in scripts]
    known = [*_GENERATOR_MAPS, *[(_JAVADOC_SCRIPT, _JAVADOC_MAPS)] * ("javadoc" in generator)]
    references = [
        match[1] + name
        for src in sources
        for pattern, names in (_ZENSICAL_MAPS if "zensical" in generator else known)
        if (match := pattern.match(src[:500]))
        for name in names
    ]
    if any("searcher" in src for src in sources):
        references += [name for script in scripts for name in _MDBOOK_INDEX.findall(script.text())]
    if "rustdoc" in generator:
        references += _rustdoc_maps(tree)
    hints = list(dict.fromkeys(filter(None, (resolve(base, reference) for reference in references))))
    is_known = _MAPLESS_GENERATORS.search(generator.lower()) or any(src.endswith(_MAPLESS_SCRIPTS) for src in sources)
    # Javadoc before version 9 is known by its frames.
    return hints or [NO_MAPS] * bool(is_known or tree.css_first('frame[src="allclasses-frame.html"]'))


def _rustdoc_maps(tree: LexborHTMLParser) -> list[str]:
    """The search index changes its form often after 1.67, while the list of all items does not."""
    node = tree.css_first("#rustdoc-vars, meta[name=rustdoc-vars]")
    values = {name.removeprefix("data-"): value or "" for name, value in node.attributes.items()} if node else {}
    root, crate = values.get("root-path", ""), values.get("current-crate")
    if re.match(r"1\.(?:5[2-9]|6[0-7])\.", values.get("rustdoc-version", "")):
        return [f"{root}search-index{values.get('resource-suffix', '')}.js"]
    return [f"{root}{crate}/all.html"] if crate else []


def other_addresses(tree: LexborHTMLParser, base: str) -> tuple[str | None, dict[str, str]]:
    """The page's canonical URL, and its translations by language."""
    canonical = None
    alternates: dict[str, str] = {}
    for node in tree.tags("link"):
        relations = (node.attrs.get("rel") or "").lower().split()
        if ("canonical" in relations or "alternate" in relations) and (href := node.attrs.get("href")):
            target, language = resolve(base, href), language_tag(node.attrs.get("hreflang"))
            if "canonical" in relations:
                canonical = canonical or target
            elif target and language:
                alternates.setdefault(language, target)
    return canonical, alternates


def language_tag(declared: str | None) -> str:
    """In lower case, as `pt-br`."""
    return one_line((declared or "").partition(",")[0], 35).lower().replace("_", "-")


def route_links(tree: LexborHTMLParser, url: str, base: str) -> list[Link]:
    """Links such as `#/guide`, each of which is a page of its own to the scripts that draw it."""
    if tree.css_first(generators.ROUTES_TO_OWN_PARTS):
        return []
    links: dict[str, Link] = {}
    for node in tree.css('a[href*="#/"], a[href*="#!/"]')[:MOST_LINKS]:
        reference = node.attrs.get("href") or ""
        if (address := resolve(base, reference)) and (target := with_route(address, reference)) != url:
            links.setdefault(target, Link(target, one_line(visible(node.text()), _LONGEST_TEXT)))
    return list(links.values())


def page_links(tree: LexborHTMLParser, url: str, base: str, *, obey_nofollow: bool) -> list[Link]:
    """The first mention of each URL."""
    links: dict[str, Link] = {}
    done = {""}
    for node in (node for tag in ("a", "area", "frame", "iframe") for node in tree.tags(tag)):
        attributes = node.attributes
        reference = (attributes.get("href") or attributes.get("src") or "").partition("#")[0]
        if reference in done:
            continue
        target = resolve(base, reference)
        if target is None or target == url or target in links:
            done.add(reference)
            continue
        if obey_nofollow and "nofollow" in (attributes.get("rel") or ""):
            continue
        text = visible(node.text())
        if not text.strip() and (image := node.css_first("img[alt]")):
            text = image.attrs.get("alt") or ""
        links[target] = Link(target, one_line(text, _LONGEST_TEXT))
        done.add(reference)
        if len(links) >= MOST_LINKS:
            break
    return list(links.values())
