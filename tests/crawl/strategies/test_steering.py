"""A digest's way through a deep site, its other wordings, and questions that one passage cannot settle."""

import json
import shlex

import pytest
from helpers import Answer, filler, page, paths, run, run_json

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase, LLMConfig, UsageError

JITTER = page("Backoff", "Each retry waits by exponential backoff with jitter.")
QUERY = "retry backoff jitter"


def noisy(links=(), head="", **routes):
    noise = [(f"/n{n}", filler(n, 2)) for n in range(60)]
    return {
        "/": page("Home", "Welcome.", [*noise, *links], head),
        "*": lambda request: page("Noise", filler(request.path)) if request.path.startswith("/n") else None,
        **{f"/{name}": body for name, body in routes.items()},
    }


def library():
    """Only one book's title means something like the question, and none shares a word with it."""
    books = {"a": "Banking and taxes", "b": "Graphics", "c": "Databases", "d": "Astronomy", "e": "Dogs and cats"}
    routes = {"/": page("Library", links=[(f"/{name}/", title) for name, title in books.items()])}
    for name, title in books.items():
        routes[f"/{name}/"] = page(title, links=[(f"/{name}/{n}", filler(f"{name}{n}", 2)) for n in range(40)])
    routes["/e/"] += '<a href="/e/young/">Young animals</a>'
    routes["/e/young/"] = page("Young animals", links=[("/e/young/food", "Puppy food")])
    routes["/e/young/food"] = page("Feeding a puppy", "A puppy needs feeding four times a day.")
    return routes | {"*": lambda request: page("Chapter", filler(request.path)) if request.path[2] == "/" else None}


async def test_it_goes_down_the_book_that_is_closest_in_meaning(serve, digest):
    site = serve(library())
    report = await digest(site.url(), "feeding a puppy", top_k_links=1)
    assert [each["url"] for each in report["pages"]][1] == site.url("/e/")
    assert report["passages"][0]["location"].startswith(site.url("/e/young/food"))
    assert report["pages_crawled"] <= 10


async def test_a_resume_takes_the_same_way_with_the_same_wordings(serve, kb):
    site, question, also = serve(library()), "kennel schedule", ["stars and planets"]
    with KnowledgeBase("whole.db") as whole:
        order = (await AdaptiveCrawler(whole).digest(site.url(), question, also=also)).crawl_order
    run("digest", site.url(), question, "--also", *also, "--max-pages", 4)
    state = await AdaptiveCrawler(kb).resume(max_pages=20)
    assert (state.crawl_order, state.summary()["wordings"]) == (order, also)
    assert "wordings" not in (await AdaptiveCrawler(kb).resume(query="puppy")).summary()


async def test_a_guide_comes_before_listings_of_the_same_name(serve, digest):
    listings = ["/src/retry.rs.html", "/retry-members.html", "/retry.pdf", "/print.html"]
    site = serve(noisy([(path, "retry backoff") for path in [*listings, "/guide"]], guide=JITTER))
    assert (await digest(site.url(), QUERY, top_k_links=1))["pages"][1]["url"] == site.url("/guide")


async def test_no_map_is_sought_that_the_generator_does_not_write(serve, digest):
    site = serve(noisy(head='<meta name="generator" content="DocBook XSL Stylesheets">'))
    await digest(site.url(), QUERY)
    assert [path for path in site.requested() if "." in path] in ([], ["/robots.txt"])


async def test_doxygens_index_of_a_names_letter_is_read_for_that_name(serve, digest):
    site = serve(noisy(head='<script src="search/searchdata.js"></script>', job=page("Job::rewind", "Starts anew.")))
    site.routes["/search/searchdata.js"] = 'var indexSectionsWithContent =\n{\n  0: "abr"\n};'
    site.routes["/search/all_2.js"] = "var searchData=\n[\n  ['rewind_0',['rewind',['../job#a',1,'Job']]]\n];"
    assert (await digest(site.url(), "Job::rewind"))["pages"][1]["url"] == site.url("/job")
    assert [path for path in site.requested() if "all_" in path] == ["/search/all_2.js"]


async def test_a_plain_question_tries_doxygens_names_later_and_a_resume_tries_the_same(serve, kb):
    site = serve(noisy(head='<script src="search/searchdata.js"></script>', job=page("Rewind", "Rewind a tape.")))
    site.routes["/search/searchdata.js"] = 'var indexSectionsWithContent =\n{\n  0: "art"\n};'
    site.routes["/search/all_1.js"] = "var searchData=\n[\n  ['rewind_0',['rewind',['../job#a',1,'Tape']]]\n];"
    await AdaptiveCrawler(kb, AdaptiveConfig(max_pages=4)).digest(site.url(), "How do I rewind a tape?")
    assert (await AdaptiveCrawler(kb).resume(max_pages=5)).crawl_order[4] == site.url("/job")
    assert [path for path in site.requested() if "all_" in path] == ["/search/all_1.js"]


async def test_doxygens_lists_are_read_once_as_maps_and_cost_no_page(serve, digest):
    site = serve(noisy([("/annotated.html", "Class List")], '<script src="navtreedata.js"></script>', x=JITTER))
    site.routes["/navtreedata.js"] = (
        'var NAVTREE = [\n[ "Manual", "m.html", "m" ],\n[ "Classes", "annotated.html", null ] ]'
    )
    site.routes["/pages.html"] = '<tr id="row_0_3_"><td><a class="el" href="x">Retry with backoff</a></td></tr>'
    site.routes["/annotated.html"] = '<tr id="row_0_"><td><a class="el" href="n1">Job</a></td></tr>'
    report = await digest(site.url(), QUERY, confidence_threshold=1)
    assert report["pages"][1]["url"] == site.url("/x")
    assert site.requested().count("/annotated.html") == 1


async def test_a_site_is_not_called_irrelevant_while_its_manuals_are_unopened(serve, digest):
    routes = {"/": page("Library", links=[(f"/b{n}/", filler(n, 2)) for n in range(30)])}
    site = serve(routes | {"*": lambda request: page("Book", filler(request.path)) if "/b" in request.path else None})
    assert (await digest(site.url(), "sourdough proofing"))["stop_reason"] != "irrelevant"


async def test_a_java_member_leads_to_its_class_in_its_module(serve, digest):
    site = serve(noisy(head='<meta name="generator" content="javadoc"><script src="script.js"></script>'))
    site.routes["/allclasses-index.html"] = (
        '<td class="colFirst"><a href="base/util/Job.html" title="class in util">Job</a>'
    )
    site.routes["/member-search-index.js"] = 'memberSearchIndex = [{"p":"util","c":"Job","l":"rewind()"}];'
    site.routes["/base/util/Job.html"] = page("rewind", "Starts anew.")
    assert (await digest(site.url(), "rewind"))["pages"][1]["url"] == site.url("/base/util/Job.html")


async def test_a_language_model_is_asked_once_and_may_fail(serve, kb, digest):
    site = serve(noisy([("/x", "Backoff")], x=JITTER))
    reply = json.dumps({"choices": [{"message": {"content": f"{QUERY}\nEach retry waits by backoff."}}]})
    model = serve({"/chat/completions": Answer(reply, type="application/json")})
    llm = LLMConfig("mock/model", "sk-right", model.url(""))
    await digest(site.url(), "wait before trying again", query_llm_config=llm, max_pages=1)
    state = await AdaptiveCrawler(kb).resume(query_llm_config=llm, max_pages=2)
    assert (state.crawl_order[1], state.summary()["wordings"][0], len(model.seen)) == (site.url("/x"), QUERY, 1)
    model.routes["/chat/completions"] = Answer("{}", 500)
    report = await digest(site.url(), QUERY, query_llm_config=llm)
    assert report["is_sufficient"]
    assert "HTTP 500" in report["warning"]


def test_a_comparison_gets_a_passage_and_a_verdict_for_each_subject(serve):
    site = serve(
        noisy(
            [("/p", "ThreadPool"), ("/g", "TaskGroup")],
            p=page("ThreadPool", "A ThreadPool runs calls in threads."),
            g=page("TaskGroup", "A TaskGroup awaits its tasks."),
        )
    )
    report = run_json("digest", site.url(), "compare ThreadPool and TaskGroup")
    assert report["is_sufficient"]
    assert [each["location"] for each in report["passages"][:2]] == [site.url("/p"), site.url("/g")]
    printed = run("digest", site.url(), "ThreadPool vs ZebraQueue").stdout
    assert all(line in printed for line in ("Not sufficient", "ThreadPool: sufficient", "ZebraQueue: not sufficient"))


async def test_each_subject_of_a_comparison_is_shown_by_its_definition(serve, digest):
    glossary = page("Glossary") + "<h2>named tuple</h2><p>A named tuple is a tuple whose tuple items have names.</p>"
    glossary += "<h2>list</h2><p>A list is a sequence that can change.</p>"
    types = page("Types") + "<h2>class tuple(iterable)</h2><p>A sequence that cannot change.</p>"
    site = serve(noisy([("/g", "list, tuple"), ("/t", "tuple")], g=glossary, t=types))
    report = await digest(site.url(), "difference between a list and a tuple", top_k_links=1)
    headings = [each["heading"].rpartition(" > ")[2] for each in report["passages"][:2]]
    assert (headings, report["is_sufficient"]) == (["list", "class tuple(iterable)"], True)


async def test_everything_about_a_subject_reads_its_own_pages(serve, digest):
    site = serve(
        noisy([("/blueprints", "Modular applications")], blueprints=page("Modular", "Blueprints group views."))
    )
    site.routes["/"] += "<h2>Blueprints</h2><p>Everything can be split into blueprints, and blueprints nest.</p>"
    await digest(site.url(), "everything about blueprints", confidence_threshold=0.1)
    assert "/blueprints" in paths(site)


def test_a_lead_out_of_scope_comes_with_the_command_that_follows_it(serve):
    other = serve({"/loops": page("For loops", "Jinja for loops run over each item in a sequence.")})
    site = serve(noisy([(other.url("/loops"), "Jinja for loops")]))
    printed = run("digest", site.url(), "Jinja's for loops", "--db", "my kb.db").stdout
    assert f'out of scope: "Jinja for loops", {other.url("/loops")}' in printed
    assert ("Continue with" in printed, other.seen) == (False, [])
    command = shlex.split(printed.partition("Follow it with: kbstore ")[2].partition("\n")[0])
    assert run_json(*command)["passages"][0]["location"] == other.url("/loops")


async def test_more_pages_are_advised_only_while_a_link_promises(serve, digest):
    url = serve(noisy([("/x", QUERY)], x=JITTER)).url()
    assert "--max-pages" in (await digest(url, QUERY, max_pages=1))["continue_with"]
    assert (await digest(url, "sourdough proofing", max_pages=10))["continue_with"] is None


async def test_a_digest_that_would_fail_ends_with_what_a_crawl_stored(serve, crawl, digest):
    site = serve(noisy([("/x", "")], x=JITTER))
    await crawl(site.url())
    assert (await digest(site.url(), QUERY))["passages"][0]["location"] == site.url("/x")


async def test_an_option_that_the_strategy_ignores_is_refused(serve, kb):
    url = serve({"/": JITTER}).url()
    assert "--strategy statistical" in run("digest", url, QUERY, "--saturation-threshold", 1, status=2).stderr
    run("digest", url, QUERY, "--strategy", "statistical", "--saturation-threshold", 1)
    assert "ignores --also" in run("resume", "--also", "wait", status=2).stderr
    with pytest.raises(UsageError, match="takes no other wordings"):
        await AdaptiveCrawler(kb).resume(also=["wait"])
    with pytest.raises(UsageError, match="must be a list"):
        await AdaptiveCrawler(kb).digest(url, QUERY, also=[1])
