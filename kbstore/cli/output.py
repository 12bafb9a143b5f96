"""Print reports and the library's log. All text passes through `printable`, so it cannot command the terminal."""

import json
import logging
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import click

from kbstore.core.text import CONTROL, printable
from kbstore.render.answers import address, passage_text, passage_title, score_line
from kbstore.reports import Passage


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The stream is looked up each time, since a live status line replaces it.
        print(printable(self.format(record)), file=sys.stderr)


def start_log(verbose: bool) -> None:
    handler = _Handler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s" if verbose else "Note: %(message)s"))
    log = logging.getLogger("kbstore")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO if verbose else logging.WARNING)


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    # A live status line replaces the stream, so as to move out of the way. Click would write to the old one.
    click.secho(printable(text), file=sys.stderr if err else None, **style)


def say_prose(lines: Iterable[str], **style: Any) -> None:
    """Wrap lines between words in a terminal. A line with a command stays whole, so that it can be copied."""
    width = shutil.get_terminal_size().columns
    for line in lines:
        if sys.stdout.isatty() and ": kbstore " not in line:
            line = textwrap.fill(line, width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        say(line, **style)


def say_last(verdict: str, is_good: bool) -> None:
    """In a terminal, the passages push the verdict off the screen, so it is said again."""
    if sys.stdout.isatty():
        say_prose(["", verdict], fg="green" if is_good else "yellow", bold=True)


def say_lines(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


def say_report(report: object, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        say_json(report)
    else:
        say_lines(lines)


def say_json(value: object) -> None:
    # JSON escapes the ASCII control characters itself. The others are escaped here.
    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.echo(CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def say_passages(passages: Iterable[Passage], query: str) -> None:
    for number, passage in enumerate(passages, 1):
        say_prose([f"[{number}] {passage_title(passage)}"], bold=True)
        say_prose([address(passage)], fg="cyan")
        if "parts" in passage:
            say_prose([score_line(passage)], dim=True)
        say()
        if sys.stdout.isatty():
            from kbstore.cli.screen import show_passage

            show_passage(passage, query)
        else:
            say_lines(f"    {line}".rstrip(" ") for line in passage_text(passage).split("\n"))
        say("    [cut to fit]\n" if passage.get("truncated") and passage["text"] != passage["excerpt"] else "")
