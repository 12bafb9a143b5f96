"""A floor under the quality of answers, on part of Python's own library. The questions are model-written."""

import random
import shutil
from importlib.util import find_spec
from statistics import mean

import pytest

from kbstore import KnowledgeBase
from kbstore.errors import UsageError

MODULES = """argparse base64 bisect calendar configparser copy csv difflib filecmp fnmatch fractions functools
getpass glob gzip heapq hmac ipaddress mimetypes netrc pprint queue random sched secrets shlex shutil smtplib
statistics string tempfile textwrap timeit uuid webbrowser""".split()
# A question, the definition that answers it, and the keywords that a caller might guess.
QUESTIONS = [
    ("How do I delete a folder and everything inside it?", "rmtree", "recursively delete directory tree"),
    ("How much free space is left on my drive?", "disk_usage", "disk usage total used free"),
    ("Suggest similar words for a misspelled one", "get_close_matches", "close matches possibilities cutoff"),
    ("How do I put a list in a random order?", "shuffle", "shuffle list in place"),
    ("What is the middle value of some numbers?", "median", "median numeric data"),
    ("Does this year have 366 days?", "isleap", "leap year"),
    ("Read a password without showing what is typed", "getpass", "prompt password echo off"),
    ("How do I find where an executable is installed?", "which", "which command PATH"),
    ("Strip the indentation that all lines share", "dedent", "remove common leading whitespace"),
    ("How do I remember the results of an expensive function?", "cache", "lru_cache memoize decorator"),
    ("Escape a string so that it is safe in a shell command", "quote", "shell-escaped quote"),
    ("How can I get the ten biggest items of a collection?", "nlargest", "n largest elements"),
    ("Work out a file's content type from its name", "guess_type", "guess type URL mimetype"),
    ("Are the contents of two files identical?", "cmp", "compare two files shallow"),
    ("Detect which separator a CSV file uses", "Sniffer", "sniff dialect delimiter"),
    ("Generate a random token for a password reset link", "token_", "URL-safe token"),
    ("Cut a long text down and end it with dots", "shorten", "truncate width placeholder"),
    ("Zip up a directory", "make_", "create archive file zip tar"),
    ("How do I duplicate an object with all that it contains?", "deepcopy", "deep copy operation"),
    ("Insert into a list and keep it in order", "insort", "insert item keep sorted"),
]
OFF_TOPIC = [
    "How do I configure Kubernetes ingress TLS termination?",
    "What is the best oven temperature for sourdough bread?",
    "Why does my React component render twice?",
    "How do I center a div with flexbox?",
    "Undo a git rebase that went wrong",
    "My GPU shader flickers when the camera moves",
    "Postgres vacuum never finishes on a replica",
    "useEffect",
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for module in MODULES:
        shutil.copy(find_spec(module).origin, folder / f"{module}.py")
    with KnowledgeBase(tmp_path_factory.mktemp("file") / "kb.db") as kb:
        kb.snapshot(folder)
        yield kb


def hit_rate(library, wordings):
    def is_hit(question, name, also):
        answer = library.answer(question, also=also, max_chars=3000, semantic=False)
        return any(name in each["title"] for each in answer["passages"])

    return mean(is_hit(question, name, also) for (question, name, _), also in zip(QUESTIONS, wordings, strict=True))


def test_plain_words_find_their_answer_and_other_wordings_help_or_do_little_harm(library):
    keywords = [[each] for *_, each in QUESTIONS]
    alone, helped, misled = (hit_rate(library, each) for each in ([[]] * 20, keywords, keywords[7:] + keywords[:7]))
    assert alone >= 0.6
    assert helped >= 0.85
    assert misled >= alone - 0.1


def test_a_name_gives_its_definition_and_is_answered(library):
    for name in ("rmtree", "shutil.copytree", "TextWrapper.wrap", "get_close_matches", "ArgumentParser", "uuid4"):
        answer = library.answer(name)
        assert (answer["passages"][0]["title"], answer["verdict"]) == (name.removeprefix("shutil."), "answered")


def test_a_name_that_is_defined_is_found_however_usual_it_is(library):
    for name in ("__init__", "main", "close"):
        answer = library.answer(name)
        assert answer["verdict"] != "not_found"
        assert answer["passages"][0]["title"].rpartition(".")[2] == name


def test_a_member_that_its_class_lacks_is_not_answered(library):
    for name in ("TextWrapper.shuffle", "shutil.quote", "ArgumentParser.flush"):
        answer = library.answer(name)
        assert answer["verdict"] != "answered"
        assert answer["missing_words"] == [name]


def test_a_search_that_cannot_find_anything_says_why(library):
    assert "no letters or digits" in library.answer("->>")["warning"]
    answer = library.answer("shuffle", type="doc")
    assert (answer["warning"], answer["missing_words"]) == ("what was searched holds nothing of type doc", [])
    for query, source in ((None, None), (5, None), ("shuffle", 5)):
        with pytest.raises(UsageError):
            library.answer(query, source=source)


def test_a_word_that_is_stored_is_found_whatever_surrounds_it(tmp_path):
    seeded = random.Random(1)
    (folder := tmp_path / "notes").mkdir()
    for number in range(8):
        words = ["".join(seeded.choices("bdfgklmprstvz", k=6)) for _ in range(1500)]
        lines = [" ".join(words[at : at + 10]) for at in range(0, len(words), 10)]
        (folder / f"{number}.md").write_text("\n\n".join(lines) + " platypus" * (number == 3))
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.snapshot(folder)
        assert kb.answer("platypus")["verdict"] != "not_found"
        assert kb.answer("wombat")["verdict"] == "not_found"


def test_the_verdict_tells_other_subjects_from_its_own(library):
    assert [question for question in OFF_TOPIC if library.answer(question)["verdict"] != "not_found"] == []
    # On the tuning sets too, about a quarter of the plain-word questions about code get `not_found`.
    assert sum(library.answer(question)["verdict"] == "not_found" for question, *_ in QUESTIONS) <= 6
