import gzip
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import pieces

from kbstore.core.values import NO_MAPS
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_page
from kbstore.fetch.site_maps import read_site_map


def test_site_maps():
    base = "http://site.test/docs/"
    sitemap = f"<urlset><url><loc> {base}a?x=1&amp;y=2 </loc><image:loc>{base}i.png</image:loc></url></urlset>"
    assert read_site_map(base + "s.xml.gz", gzip.compress(sitemap.encode())).urls == [base + "a?x=1&y=2"]
    assert read_site_map(base + "llms.txt", b"# T\n- [Retry](r.md): backoff\n").labels == [(0, "Retry\nbackoff")]
    old_sphinx = b'Search.setIndex({docnames:["a","b/index"],titles:["A","B"],terms:{retri:1,job:[0,1]},titleterms:{}})'
    sphinx = read_site_map(base + "searchindex.js", old_sphinx, "/")
    assert (sphinx.urls, sphinx.pages_by_term["retri"]) == ([base + "a/", base + "b/"], [1])
    inventory = b"#\n#\n#\n#\n" + zlib.compress(b"m.f py:function 1 api.html#$ -\n")
    assert read_site_map(base + "objects.inv", inventory).labels == [(0, "m.f")]
    mkdocs = json.dumps({"docs": [{"location": "g/#x", "title": "T", "text": "retries"}]}).encode()
    assert read_site_map(base + "search/search_index.json", mkdocs).urls == [base + "g/"]
    items = [{"location": each, "title": "T", "text": "<p>retry</p><p>job</p>"} for each in ("", "g/#x")]
    zensical = read_site_map(base + "search.json", json.dumps({"items": items}).encode())
    assert (zensical.urls, zensical.pages_by_term["job"]) == ([base, base + "g/"], [0, 1])
    assert read_site_map(base + "llms.txt", b"<!DOCTYPE html><a href=x>[a](b)</a>").urls == []


JSON = st.recursive(st.none() | st.integers(-2, 3) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3))


INDEXES = st.fixed_dictionaries(
    dict.fromkeys(("docnames", "titles", "docs"), JSON)
    | dict.fromkeys(("terms", "titleterms", "alltitles"), st.dictionaries(st.text(max_size=2), JSON, max_size=2))
)


@given(
    st.binary()
    | pieces("<url>", "<loc>", "http://a/", "\x1f\x8b").map(str.encode)
    | INDEXES.map(json.dumps).map(str.encode),
    st.sampled_from(["sitemap.xml", "llms.txt", "searchindex.js", "objects.inv", "search_index.json"]),
)
def test_any_map_is_read_as_consistent_data(body, name):
    site_map = read_site_map(f"http://site.test/{name}", body)
    positions = [at for at, _ in site_map.labels] + [at for pages in site_map.pages_by_term.values() for at in pages]
    assert all(0 <= at < len(site_map.urls) for at in positions)


BOOK = {"doc_urls": ["a.html#x"], "index": {"documentStore": {"docs": {"0": {"title": "It's", "body": "retries"}}}}}
BOOK_JSON = json.dumps(BOOK, separators=(",", ":"))
CRATE = {"t": [3, 11, 11], "n": ["Path", "exists", "clone"], "q": ["std::path", "", ""], "i": [0, 1, 1]}
CRATE |= {"d": ["A <code>path</code>.", "Is it there?", ""], "p": [[3, "Path"]]}
GENERATOR_MAPS = {
    "searchindex.js": (f"Object.assign(window.search, {BOOK_JSON});", [("a.html", "It's")]),
    "searchindex-5a4b.js": (
        "window.search = Object.assign(window.search, JSON.parse('{}'));".format(BOOK_JSON.replace("'", "\\'")),
        [("a.html", "It's")],
    ),
    "menudata.js": ('var menudata={children:[\n{text:"Class List",url:"a.html"}]}', [("a.html", "Class List")]),
    "navtreedata.js": ('var NAVTREE =\n[\n  [ "Tricks", "t.html#x", null ] ]', [("t.html", "Tricks")]),
    "search/all_1.js": (
        "var searchData=\n[\n  ['run_0',['run',['../a.html#1',1,'Job::run()'],['../b.html#2',1,'Task']]]\n];",
        [("a.html", "Job::run"), ("b.html", "Task run")],
    ),
    "allclasses-index.html": (
        '<!DOCTYPE HTML><td class="colFirst"><a href="m/p/A.html" title="class in p">A&lt;T&gt;</a></td><th></th>'
        '<div class="col-first"><a href="m/p/B.html" title="enum class in p">B</a>&lt;'
        '<a href="m/p/B.html" title="type parameter in B">T</a>&gt;</div>'
        '<div><div class="block">A box of <a href="m/p/A.html" title="class in p">A</a>.</div>',
        [("m/p/A.html", "A"), ("m/p/B.html", "B\nA box of A.")],
    ),
    "modules.html": (
        '<tr id="row_0_"><td><a class="el" href="a.html" target="_self">Filters</a></td><td class="desc"></td></tr>'
        '<tr id="row_0_0_"><td><a class="el" href="b.html">Blur</a></td><td class="desc"><b>Softens</b></td></tr>',
        [("a.html", "Filters"), ("b.html", "Blur\nSoftens Filters")],
    ),
    "search/plt-index.js": ('var data = [\n["frame%",">gui/f.html#x",[0,"f"],["gui"]],\n', [("gui/f.html", "frame%")]),
    "index.json": (
        '{"symbols":[{"type":"record","name":"Box"},'
        '{"type":"method","name":"add","type_name":"Box","ident":"x_box_add","summary":"Adds."}]}',
        [("struct.Box.html", "Box"), ("method.Box.add.html", "x_box_add\nAdds.")],
    ),
    "member-search-index.js": (
        'memberSearchIndex = [{"p":"p.q","c":"A","l":"add(int)"},{"p":"p.q","c":"A","l":"add()"}];update();',
        [("p/q/A.html", "A.add")],
    ),
    "all.html": (
        '<!DOCTYPE html><ul><li><a href="io/fn.copy.html">io::copy</a></li>',
        [("io/fn.copy.html", "io::copy")],
    ),
    "search-index1.63.0.js": (
        f"var searchIndex = JSON.parse('{{\\\n\"std\":{json.dumps(CRATE)}\\\n}}');",
        [("std/path/struct.Path.html", "Path\nA path."), ("std/path/struct.Path.html", "Path::exists\nIs it there?")],
    ),
}


@pytest.mark.parametrize("name", GENERATOR_MAPS)
def test_a_generators_map_whole_and_cut_short(name):
    base, (text, labels) = "http://site.test/docs/", GENERATOR_MAPS[name]
    site_map = read_site_map(base + name, text.encode())
    assert [(site_map.urls[at].removeprefix(base), label) for at, label in site_map.labels] == labels
    for end in range(len(text)):
        assert set(read_site_map(base + name, text[:end].encode()).urls) <= set(site_map.urls)


@pytest.mark.parametrize(
    ("head", "hints"),
    [
        ('<script src="../book.js"></script>', ["searchindex.js"]),
        ('<script src="../assets/javascripts/bundle.1a.min.js"></script>', ["search/search_index.json"]),
        (
            '<meta name="generator" content="zensical-0.1"><script src="../assets/javascripts/bundle.1a.js"></script>',
            ["search.json"],
        ),
        (
            '<script>window.path_to_searchindex_js = "../si.js";</script><script src="searcher-1.js"></script>',
            ["si.js"],
        ),
        ('<meta name="generator" content="Doxygen 1.9"><script src="../menudata.js"></script>', ["menudata.js"]),
        (
            '<meta name="generator" content="javadoc/X"><script src="../script-files/script.js"></script>',
            ["allclasses-index.html", "member-search-index.js"],
        ),
        (
            '<meta name="generator" content="rustdoc">'
            '<meta name="rustdoc-vars" data-root-path="../" data-current-crate="a" data-rustdoc-version="1.95.0">',
            ["a/all.html"],
        ),
        (
            '<script src="../jquery/jszip/dist/jszip.min.js"></script>',
            ["allclasses-index.html", "member-search-index.js"],
        ),
        ('<script src="../root-info.js"></script>', ["search/plt-index.js"]),
        ('<script src="../urlmap.js"></script>', ["index.json"]),
        ('<meta name="generator" content="DocBook XSL Stylesheets">', [NO_MAPS]),
        ('<frameset><frame src="allclasses-frame.html"></frameset>', [NO_MAPS]),
        ('<script src="script.js"></script>', []),
    ],
)
def test_a_page_gives_away_its_generators_maps(head, hints):
    page = read_page(Body(f"{head}<p>Text.</p>".encode(), "html", "http://site.test/a/b.html"))
    assert [hint.removeprefix("http://site.test/") for hint in page.map_hints] == hints
