"""Help, typos, questions without quotes, the pager and completion."""

import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner
from helpers import KBSTORE, change, page, run, run_json, write_tree

from kbstore.cli import cli
from kbstore.render.sources import overview_lines

COMMANDS = cli.list_commands(None)


def printed(*arguments):
    return CliRunner().invoke(cli, arguments, prog_name="kbstore", terminal_width=200).output


def flags_of(name):
    return {each.opts[-1] for each in cli.get_command(None, name).params if isinstance(each, click.Option)}


def flags_in(text):
    return set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)(?= )", text)) - {"--help"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_says_where_the_rest_is(name):
    usual, whole = printed(name, "--help"), printed(name, "--help-all")
    assert flags_in(whole) == flags_of(name)
    assert len(flags_in(usual)) <= 20
    assert ("--help-all and docs/cli.md" in usual) == (flags_in(usual) != flags_of(name))


def test_help_hides_the_tuning_but_not_a_commands_only_options():
    usual = flags_in(printed("digest", "--help"))
    assert {"--also", "--max-pages", "--include", "--header", "--db"} < usual
    assert not {"--coverage-weight", "--llm-provider", "--cluster"} & usual
    assert "--embedding-model" in flags_in(printed("embed", "--help"))


@pytest.mark.parametrize(
    ("typed", "suggested"),
    [
        ("refresh --source", None),
        ("sync --prun", None),
        ("import --format", None),
        ("crawl --ignore-robot", None),
        ("serve --allow-privat", None),
        ("export --forma", "--format"),
        ("sync --dry", "--dry-run"),
        ("digest --coverage-wieght", "--coverage-weight"),
        ("remov", None),
        ("remume", "resume"),
        ("search", "ask"),
    ],
)
def test_a_typo_is_never_taken_for_something_destructive(typed, suggested):
    suggestion = printed(*typed.split()).partition("No such")[2].partition("Did you mean")[2]
    assert suggested in suggestion if suggested else not suggestion
    assert not re.search("force|prune|remove", suggestion)


def test_a_question_needs_no_quotes(serve):
    site = serve({"/": page("Quokkas", "With --far, a quokka hops a long way.")})
    assert run_json("digest", site.url(), "how", "quokkas", "hop", "--max-pages", 1)["query"] == "how quokkas hop"
    assert run("ask", "--type", "doc", "hop", "--", "--far").stdout == run("ask", "hop --far").stdout


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("ask what does -v do", "Put quotes"),
        ("ask undo --also reset soft", "Put quotes"),
        ("ask what does --hard do", "put -- before"),
        ("--db kb.db status", "go after"),
    ],
)
def test_words_that_could_be_read_two_ways_are_refused(typed, advice):
    assert advice in printed(*typed.split())


def at_a_prompt(*arguments, pager="cat > paged", on_output=lambda shown: b""):
    """Run in the foreground of a terminal, as a shell would. `on_output` gives the keys to press."""
    ours, theirs = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LESS", "NO_COLOR"))}
    environment |= {"TERM": "xterm", "COLUMNS": "80", "LINES": "20", "PAGER": pager}
    with subprocess.Popen(
        [sys.executable, "-c", login, *KBSTORE, *arguments], stdin=theirs, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
                os.write(ours, on_output(shown))
    os.close(ours)
    assert b"Traceback" not in shown
    return process.returncode, shown.decode()


@pytest.fixture
def long_file(kb):
    lines = "".join(f"hop_{n} = '\x1b[31m\x1b]0;owned\x07'\n" for n in range(60))
    kb.snapshot(write_tree("lib", {"long.py": lines + "# Padding.\n" * 100, "wide.py": f"hop = '{'far ' * 600}'"}))


def test_a_bare_ask_pours_out_the_file_only_into_a_pipe_or_as_json(long_file):
    status, shown = at_a_prompt("ask")
    assert (status, "Missing the question" in shown, "hop_1" in shown) == (2, True, False)
    assert "hop_59" in run("ask").stdout
    assert "hop_59" in at_a_prompt("ask", "--json")[1]


def test_leaving_the_pager_in_the_middle_of_rendered_text_is_no_error(kb):
    # This is more than a pipe holds, so it is still being written when the pager ends.
    kb.add_text("".join(f"Step {n}: {'hop ' * 200}\n\n" for n in range(200)), "long.md")
    assert at_a_prompt("read", "long.md", "--max-chars", "200000", pager="head -1 > paged") == (0, "")


def test_only_long_output_for_a_person_is_paged_and_it_stays_inert(long_file):
    assert "lib" in at_a_prompt("status")[1]
    assert "hop_59" in run("read", "long.py", env=os.environ | {"PAGER": "cat > paged", "TERM": "xterm"}).stdout
    for pager in ("", "no-such-pager"):
        assert "hop_59" in at_a_prompt("read", "long.py", pager=pager)[1]
    assert not Path("paged").exists()
    assert at_a_prompt("read", "wide.py") == (0, "")
    assert at_a_prompt("read", "long.py") == (0, "")
    text = Path("paged").read_text()
    assert text.startswith("\x1b[36mlong.py:1-160")
    assert "hop_59" in text
    assert not any(escape in text for escape in ("\x1b[31m\ufffd", "\x1b]", "\x07"))


ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT 'row ' || x FROM n"


def test_a_pager_that_ends_early_ends_the_command(long_file):
    status, shown = at_a_prompt("sql", ENDLESS, pager="head -3")
    assert (status, click.unstyle(shown).splitlines()[1:]) == (0, ["row 1", "row 2"])


@pytest.mark.skipif(not shutil.which("less"), reason="needs less")
def test_less_shows_colours_and_is_left_with_q(long_file):
    status, shown = at_a_prompt("read", "long.py", pager="less", on_output=lambda shown: b"q" * (b"hop_9" in shown))
    assert (status, "\x1b[36mlong.py" in shown, "hop_59" in shown) == (0, True, False)


def completions(line):
    *words, last = line.split(" ")
    found = ShellComplete(cli, {}, "kbstore", "_KBSTORE_COMPLETE").get_completions(words, last)
    return [each.value if each.type == "plain" else each.type for each in found]


def test_completion_knows_sources_versions_and_files(kb, monkeypatch):
    for name, label in (("lib", "1"), ("lib", "2"), ("other", "1"), ("odd", "1")):
        kb.snapshot(write_tree(name, {"a.md": label}), label=label)
    change("UPDATE sources SET name = 'o;touch x' WHERE name = 'odd'")
    assert completions("ask some words --source ") == ["lib", "lib@1", "lib@2", "other"]
    assert completions("changes lib@1 lib@") == ["lib@1", "lib@2"]
    os.rename("kb.db", "team.db")
    assert completions("remove --db team.db o") == ["other"]
    monkeypatch.setenv("KBSTORE_DB", "team.db")
    assert completions("refresh o") == ["other"]
    assert completions("snapshot ") == completions("ask --db ") == ["file"]
    assert (completions("dig"), completions("digest --coverage-")) == (["digest"], ["--coverage-weight"])


@pytest.mark.parametrize(
    ("pieces", "ending"),
    [
        ("host : 80 @ 2", "@2.0"),
        ("host :", "80"),
        ("--db = kb.db host :", "80"),
        ("host : 80 @ 1.0 ho", "host:80"),
        ("host : 80 @", "@1.0"),
    ],
)
def test_completion_goes_on_where_bash_splits_a_word(kb, pieces, ending):
    for label in ("1.0", "2.0"):
        kb.snapshot(write_tree("lib", {"a.md": label}), name="host:80", label=label)
    words = ["kbstore", "changes", *pieces.split()]
    request = {"_KBSTORE_COMPLETE": "bash_complete", "COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}
    assert run(env=os.environ | request).stdout.splitlines()[0] == f"plain,{ending}"


def test_completion_creates_and_upgrades_nothing(kb):
    assert (completions("remove "), os.listdir()) == ([], [])
    Path("notes.txt").write_text("Not a database.")
    assert completions("remove --db notes.txt ") == completions("remove --db . ") == []
    kb.add_text("Text.", "a.md", name="lib")
    change("UPDATE corpus SET analysis = 0; PRAGMA journal_mode = WAL")
    before = {each: each.read_bytes() for each in Path().iterdir()}
    assert completions("remove ") == ["lib"]
    assert {each: each.read_bytes() for each in Path().iterdir()} == before


async def test_status_folds_all_but_the_last_refresh_of_each_site(serve, crawl, kb):
    for _ in range(2):
        await crawl(serve({"/": page("Home", "Text.")}).url())
    for _ in range(2):
        kb.refresh()

    def crawl_ids(lines):
        return [int(row[1]) for line in lines if (row := re.match(r"(\d+) +(crawl|refresh) ", line))]

    lines = list(overview_lines(kb.status()))
    assert (crawl_ids(lines), lines[-1]) == ([1, 2, 5, 6], "...and 2 earlier refreshes, which --detailed lists.")
    assert crawl_ids(overview_lines(kb.status(detailed=True))) == [1, 2, 3, 4, 5, 6]


def test_a_pattern_that_looks_like_an_option_gets_advice():
    done = subprocess.run([*KBSTORE, "grep", "--force-with-lease"], capture_output=True, text=True)
    assert (done.returncode, "put -- before it" in done.stderr) == (2, True)
