"""The commands `grep`, `read`, `outline` and `changes`."""

import sys
from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.help import Subcommand
from kbstore.cli.output import say, say_json, say_lines, say_report
from kbstore.core.config import CHANGELOG_CHARS, GREP_CHARS, MAX_CHARS, MAX_ENTRIES
from kbstore.errors import UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.answers import full_name
from kbstore.render.api import api_lines
from kbstore.render.browsing import changes_lines, diff_lines, link_lines, more_lines, outline_lines, read_heading
from kbstore.render.grep import grep_text
from kbstore.reports import ReadReport

_max_chars = click.option("--max-chars", default=MAX_CHARS, show_default=True, help="Characters of text, at most.")
_paging = options.group(
    click.option("--max-entries", default=MAX_ENTRIES, show_default=True, help="Entries, at most."),
    click.option("--offset", default=0, help="Go on from where the last output ended."),
)


def _text_before(kb: KnowledgeBase, report: ReadReport) -> str:
    source = full_name(report["source"], report["version"])
    return kb.read(report["location"], source=source, max_chars=report["offset"])["text"] if report["offset"] else ""


@click.command(cls=Subcommand)
@click.argument("pattern", type=options.TEXT)
@click.option("-i", "--ignore-case", is_flag=True, help="Match capital and small letters alike.")
@click.option("-F", "--fixed", is_flag=True, help="PATTERN is plain text.")
@click.option("-w", "--word", is_flag=True, help="Match only whole words.")
@click.option("-l", "--files-only", is_flag=True, help="List the documents, without their lines.")
@click.option("-C", "--context", default=0, metavar="N", help="Show N lines on each side of a match.")
@options.source_names
@options.paths
@click.option("--offset", default=0, help="Skip this many documents.")
@click.option(
    "--max-chars", type=int, help=f"About how long the list may be.  [default: {GREP_CHARS}; with --json, {MAX_CHARS}]"
)
@options.as_json
@options.with_pager
@options.with_knowledge_base
def grep(kb: KnowledgeBase, pattern: str, max_chars: int | None, as_json: bool, **settings: Any) -> None:
    """Find every line that matches a regular expression.

    \b
    kbstore grep -w make_response --path "*.py"
    kbstore grep -F -- --force-with-lease
    """
    if max_chars is None:
        max_chars = MAX_CHARS if as_json else GREP_CHARS
    report = kb.grep(pattern, max_chars=max_chars, **settings)
    say_report(report, as_json, [grep_text(report)])


grep.dash_advice = "\nIf it is the pattern, put -- before it."


@click.command(cls=Subcommand)
@click.argument("location", type=options.TEXT)
@options.source_names
@click.option("--start-line", type=int, help="Read from this line.")
@click.option("--end-line", type=int, help="Read up to this line.")
@click.option("--offset", type=int, help="Read from this character.")
@_max_chars
@options.as_json
@options.with_pager
@options.with_knowledge_base
def read(kb: KnowledgeBase, location: str, as_json: bool, **settings: Any) -> None:
    """Show a page, file, section or definition, with its links.

    LOCATION is URL#anchor, PATH#Class.method, PATH:FIRST-LAST, a public name, or a traceback's path and line.

    \b
    kbstore read flask/app.py#Flask.make_response
    """
    report = kb.read(location, **settings)
    if as_json:
        say_json(report)
        return
    if "warning" in report:
        say(f"Warning: {report['warning']}", err=True)
    say(f"{read_heading(report)}\n", fg="cyan")
    text = report["text"].rstrip("\n")
    if sys.stdout.isatty():
        from kbstore.cli.screen import show_document

        show_document(text, report["location"], lambda: _text_before(kb, report))
    else:
        say(text)
    say_lines([*link_lines(report), *more_lines(report["next_offset"] if report["truncated"] else None)])


@click.command(cls=Subcommand)
@click.argument("location", type=options.TEXT, required=False)
@options.source_names
@_paging
@options.as_json
@options.with_pager
@options.with_knowledge_base
def outline(kb: KnowledgeBase, location: str | None, as_json: bool, **settings: Any) -> None:
    """List the documents of a source or folder, or the headings and definitions of a document.

    \b
    kbstore outline flask/app.py
    """
    report = kb.outline(location, **settings)
    say_report(report, as_json, outline_lines(report))


@click.command(cls=Subcommand)
@click.argument("old", type=options.SOURCE, required=False, metavar="[NAME[@A]]")
@click.argument("new", type=options.SOURCE, required=False, metavar="[NAME@B]")
@click.option("--diff", "location", type=options.TEXT, metavar="LOCATION", help="Show the diff of this page or file.")
@click.option("--api", is_flag=True, help="List the public names that differ, and the changelog between the two.")
@_paging
@click.option(
    "--max-chars",
    type=int,
    help=f"Characters of the diff or the changelog, at most.  [default: {MAX_CHARS}; with --api, {CHANGELOG_CHARS}]",
)
@options.as_json
@options.with_pager
@options.with_knowledge_base
def changes(
    kb: KnowledgeBase,
    old: str | None,
    new: str | None,
    location: str | None,
    api: bool,
    offset: int,
    max_entries: int,
    max_chars: int | None,
    as_json: bool,
) -> None:
    """List what the last refresh added, changed and removed, or what differs between two versions.

    \b
    kbstore changes flask@2.3.3 flask@3.0.0 --diff flask/json/provider.py
    kbstore changes flask --api
    """
    room = (CHANGELOG_CHARS if api else MAX_CHARS) if max_chars is None else max_chars
    if api and location:
        raise UsageError("give --api or --diff, not both")
    if api:
        names = kb.changes(old, new, api=True, offset=offset, max_entries=max_entries, max_chars=room)
        say_report(names, as_json, [*api_lines(names), *more_lines(names["next_offset"])])
    elif location is None:
        report = kb.changes(old, new, offset=offset, max_entries=max_entries)
        say_report(report, as_json, changes_lines(report))
    else:
        diff = kb.diff(location, old, new, offset=offset, max_chars=room)
        say_report(diff, as_json, diff_lines(diff))
