"""Printing. Stored text always passes through `printable`, so that it stays text in a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from kbstore.plain import CONTROL, printable
from kbstore.values import Passage
from kbstore.wording.answers import address


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    click.secho(printable(text), err=err, **style)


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
    from kbstore.analysis.query import Query
    from kbstore.analysis.terms import matching_words

    wanted = Query(query).telling_stems if sys.stdout.isatty() else set()
    for number, passage in enumerate(passages, 1):
        is_code = "start_line" in passage
        say(f"[{number}] {passage['title'] if is_code else passage['heading'] or passage['title']}", bold=True)
        say(address(passage), fg="cyan")
        if "parts" in passage:
            parts = ", ".join(f"{name} {points:+.2f}" for name, points in passage["parts"].items())
            say(f"Score {passage['score']:.2f}: {parts}", dim=True)
        text = printable(passage["text"].partition("\n")[2] if is_code else passage["text"])
        if matches := wanted and matching_words(text, wanted):
            pattern = "|".join(rf"\b{word}\b" if word.isascii() else word for word in matches)
            text = re.sub(pattern, lambda word: click.style(word[0], fg="yellow", bold=True), text)
        click.echo("".join(f"\n    {line}".rstrip(" ") for line in text.split("\n")))
        say("    [cut to fit]\n" if passage.get("truncated") else "")


@contextmanager
def live_status() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows one changing line on a terminal, and does nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda text: status.update(Text(text))
