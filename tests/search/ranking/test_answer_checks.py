"""`answered` and "sufficient" need grounds in the question itself, and a member is its own class's."""

import pytest
from helpers import filler, page, run_json, write_tree

from kbstore import AdaptiveCrawler, KnowledgeBase
from kbstore.render.answers import verdict_line

ROUTING = "Use the route decorator to bind a view function to a URL."
GUESSES = ["route decorator view function URL", ROUTING]
KEY_WORDS = ["JOIN", "JSON_ARRAY", "JSON_QUERY", "JSON_TABLE", "JSON_VALUE", "KEEP", "KEY"]
MANUAL = {
    "routing": ("Routing", ROUTING),
    "views": ("Class-based views", "Write a class based view by subclassing View, and register it with as_view."),
    "dispatch": ("Dispatching", "One process can serve an application of Django beside yours."),
    "mongo": ("MongoDB", "To store documents in MongoDB, create a client and save each model."),
    "blog": ("The blog", "The index shows all posts, newest first."),
    "uploads": ("Downloads", "Send a file as an attachment to force the browser to download it instead of opening it."),
    "reports": ("Reports", "A report can be printed as a PDF."),
} | {f"noise{n}": (f"Part {n}", filler(n)) for n in range(30)}
TABLES = {
    "keywords.md": "# Key words\n\n| Word | Standard |\n|---|---|\n"
    + "".join(f"| `{word}` | reserved |\n" for word in KEY_WORDS),
    "functions.md": "# Functions\n\n| Function | Does |\n|---|---|\n| `json_pretty` | Indents a value |\n"
    "| `json_strip` | Drops the nulls |\n",
}


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    files = {f"{name}.md": f"# {title}\n\n{text}\n" for name, (title, text) in MANUAL.items()}
    with KnowledgeBase(tmp_path_factory.mktemp("file") / "kb.db") as kb:
        kb.snapshot(write_tree(tmp_path_factory.mktemp("manual") / "quokka", files | TABLES))
        yield kb


def test_a_guess_steers_the_search_but_is_no_evidence(manual):
    foreign, own = (manual.answer(each, also=GUESSES) for each in ("How do I bake bread?", "How do I bind a URL?"))
    assert [each["passages"][0]["location"] for each in (foreign, own)] == ["routing.md"] * 2
    assert (foreign["verdict"], own["verdict"]) == ("related", "answered")
    assert foreign["confidence"] <= 0.5


@pytest.mark.parametrize(
    ("question", "also", "name"),
    [
        ("How do I write a class based view in Django?", ["View as_view subclassing"], "Django"),
        ("how do I write a class based view in django", ["View as_view subclassing"], "Django"),
        ("How do I bind a view function to a URL with the route decorator over QUIC?", GUESSES, "QUIC"),
        ("bind a view function to a URL with the route decorator in sinatra", [*GUESSES, "sinatra route"], "sinatra"),
        ("Laravel class based view subclassing", [], "Laravel"),
        ("How do I bind a view function to a URL in Next.js?", GUESSES, "Next.js"),
        ("create a MongoDB index", [], "MongoDB with index"),
        ("How do I use JSON_TABLE?", [], "JSON_TABLE"),
    ],
)
def test_a_name_that_the_best_passages_say_nothing_about_is_not_answered(manual, question, also, name):
    answer = manual.ask(question, also=also)
    assert answer["verdict"] != "answered"
    assert answer["uncovered_names"] == [name]
    assert name in verdict_line(manual.answer(question, also=also))


@pytest.mark.parametrize(
    ("question", "also"),
    [
        ("json_pretty", []),
        ("store documents in MongoDB", []),
        ("How do I bind a view function to a URL in Quokka?", GUESSES),
        ("Force the browser to download a PDF file instead of opening it", ["send file attachment download"]),
    ],
)
def test_a_name_that_is_described_or_goes_without_saying_is_answered(manual, question, also):
    assert manual.answer(question, also=also)["verdict"] == "answered"


@pytest.mark.parametrize(
    ("question", "is_sufficient"),
    [
        ("How do I bind a view function to a URL?", True),
        ("How do I bake bread?", False),
        ("How do I bind a view function to a URL in Django?", False),
    ],
)
async def test_a_digest_needs_the_same_grounds(kb, serve, question, is_sufficient):
    routes = {f"/{name}": page(title, text) for name, (title, text) in list(MANUAL.items())[:5]}
    site = serve(routes | {"/": page("Home", links=[(path, path[1:]) for path in routes])})
    crawler = AdaptiveCrawler(kb)
    await crawler.digest(site.url(), question, also=GUESSES)
    assert crawler.is_sufficient == is_sufficient


async def test_a_member_that_two_classes_document_alike_is_found_on_the_one_asked_for(kb, serve, crawl):
    def entry(owner, parameters):
        return (
            f'<dl class="py class"><dt id="web.{owner}">class web.{owner}({parameters})</dt><dd><p>A class.</p>'
            f'<dl class="py method"><dt id="web.{owner}.route">route(rule)</dt><dd><p>{ROUTING}</p></dd></dl></dd></dl>'
        )

    entries = entry("Plan", "name") + entry("Web", "name, static_folder, template_folder, host_matching")
    site = serve({"/": f"<title>API of Web 2.2</title><h1>API</h1>{entries}"})
    await crawl(site.url())
    for name in ("web.Web.route", "Web.route", "web.Plan.route", "Plan.route"):
        assert kb.answer(name)["passages"][0]["location"].endswith(name)


def test_an_inherited_member_is_that_of_the_nearest_base(kb):
    def declared(name, *methods):
        bodies = (
            f'    def {each}(self):\n        """See Web.{each}. {filler(name + each, 90)}"""\n\n' for each in methods
        )
        return f'class {name}:\n    """{filler(name, 150)}"""\n\n{"".join(bodies)}'

    files = {
        "base.py": declared("Base", "route", "add_rule"),
        "app.py": declared("App(base.Base, metaclass=Plan)", "add_rule", "start"),
        "web.py": declared("Web(App[str])", "run", "stop"),
        "plan.py": declared("Plan(Base)", "route", "add_rule", "record"),
    }
    kb.snapshot(write_tree("lib", files))
    for member, title in (("route", "Base.route"), ("add_rule", "App.add_rule"), ("run", "Web.run")):
        answer = kb.answer(f"Web.{member}")
        assert (answer["passages"][0]["title"], answer["verdict"]) == (title, "answered")
    assert kb.answer("Web.record")["verdict"] != "answered"


async def test_a_bare_name_is_the_function_that_nothing_owns(kb, serve, crawl):
    fixers = '<h1>Fixers</h1><dl class="std"><dt id="fixer-print">print</dt><dd>Rewrites print.</dd></dl>'
    functions = '<h1>Functions</h1><dl class="py"><dt id="print">print(*objects)</dt><dd>Print to a stream.</dd></dl>'
    await crawl(serve({"/": page("Home", links=["/a", "/b"]), "/a": fixers, "/b": functions}).url())
    assert kb.answer("print")["passages"][0]["location"].endswith("/b#print")


def test_a_stop_word_before_operator_is_a_keyword(kb):
    files = {
        "module.md": "# operator\n\nThis module is a set of functions that add, compare and slice.",
        "identity.md": "# Identity\n\nThe `is` operator tests whether two names stand for one object.",
    }
    kb.snapshot(write_tree("d", files))
    assert run_json("ask", "is operator")["doc_results"][0]["location"] == "identity.md"
