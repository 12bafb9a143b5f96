import pytest

from kbstore.crawl.strategies.mentions import mentions
from kbstore.crawl.strategies.question_parts import compared_subjects, is_name_of, surveyed_subject
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_page

LINK, OTHER = '<a href="/x">Name</a>', '<a href="/y">Other</a>'


@pytest.mark.parametrize(
    ("html", "context"),
    [
        (f"<p>On jitter, see {LINK} first.</p>", "On jitter, see first."),
        (f"<dl><dt>{LINK}</dt><dd>Waits a while.</dd><dt>{OTHER}</dt><dd>Else.</dd></dl>", "Waits a while."),
        (f"<dl><dt>{LINK}</dt><dt>{OTHER}</dt></dl>", ""),
        (f"<ul><li>Timers<ul><li>{OTHER}</li><li>{LINK}</li></ul></li></ul>", "Timers"),
        (f"<p>14. Timers</p><p>14.1. {OTHER}</p><p>14.2. {LINK}</p>", "14.2. Timers"),
        (f"<h2>Timers</h2><ul><li>{OTHER}</li><li>{LINK}</li></ul>", "Timers"),
    ],
)
def test_a_link_is_described_by_what_stands_around_it(html, context):
    page = read_page(Body(f"<main>{html}</main>".encode(), "html", "http://site.test/"))
    assert [each.context for each in mentions(page) if each.text == "Name"] == [context]


@pytest.mark.parametrize("entry", ["<li>{}, {}</li>", "<li>{} : {}</li>", "<dl><dt>{}</dt><dd>{}</dd></dl>"])
def test_each_term_of_an_index_names_its_page(entry):
    terms = ["delay", "jitter", "queue", "retry"]
    html = "<title>Index</title><main><ul>" + "".join(entry.format(term, LINK) for term in terms)
    found = mentions(read_page(Body(html.encode(), "html", "http://site.test/")))
    assert [(each.text, each.context) for each in found] == [(term, "Name") for term in terms]


@pytest.mark.parametrize(
    ("question", "subjects"),
    [
        ("compare ThreadPoolExecutor and asyncio.TaskGroup", ["ThreadPoolExecutor", "asyncio.TaskGroup"]),
        ("What is the difference between git merge and git rebase?", ["git merge", "git rebase"]),
        ("How does a list differ from a tuple?", ["list", "tuple"]),
        ("json vs. jsonb vs hstore", ["json", "jsonb", "hstore"]),
        ("compare two strings and ignore the case of their letters", []),
        ("How do I get the difference between two dates?", []),
        ("retry and backoff", []),
    ],
)
def test_the_subjects_of_a_comparison(question, subjects):
    assert compared_subjects(question) == subjects


def test_a_heading_names_a_subject_or_something_else():
    names = ["Tuples", "class tuple([iterable])", "5.3. Tuple", "std::tuple<T...>", "tuple — Fixed sequences"]
    others = ["named tuple", "Tuple Objects", "assertTupleEqual()", "tuple.index()", ""]
    assert [heading for heading in names + others if is_name_of(heading, "tuple")] == names
    assert is_name_of("git-merge(1) Manual Page", "git merge")


def test_a_text_that_a_menu_repeats_gives_way_to_each_pages_name():
    names = ["code", "disk_log", "file", "inet", "logger", "os"]
    menu = "".join(f'<a href="/{name}.html">Top of page</a>' for name in names)
    found = mentions(read_page(Body(f"<nav>{menu}</nav><main>Text.</main>".encode(), "html", "http://site.test/")))
    assert [each.text for each in found] == names


def test_the_subject_of_a_survey():
    asked = ("Tell me everything about blueprints.", "delete everything on exit", "all about ?")
    assert list(map(surveyed_subject, asked)) == ["blueprints", None, None]
