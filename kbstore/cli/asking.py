"""The `ask` command."""

import sys
from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.output import say, say_json, say_passages
from kbstore.config import CONTEXT_TYPES, MAX_CHARS, MAX_RESULTS, SCORE_RATIO
from kbstore.knowledge_base import KnowledgeBase, kinds_of
from kbstore.plain import printable


@click.command(context_settings={"show_default": True})
@click.argument("query", type=options.TEXT, required=False)
@click.option("--type", type=click.Choice(CONTEXT_TYPES), default="all", help="Code, documents or both.")
@click.option("--score-ratio", default=SCORE_RATIO, help="Drop hits under this share of the best score.")
@click.option("--max-results", default=MAX_RESULTS, help="Hits of each type, at most.")
@click.option("--max-chars", default=MAX_CHARS, help="Characters in all passages together, at most.")
@options.source_names
@click.option("--semantic/--no-semantic", default=None, help="Rank by meaning too.  [default: once `embed` has run]")
@options.model_options
@options.as_json
@options.with_knowledge_base
def ask(kb: KnowledgeBase, query: str | None, as_json: bool, **settings: Any) -> None:
    """Find cited passages. With no QUERY, print everything, packed.

    \b
    kbstore ask "partial index" --type doc --max-chars 4000
    kbstore ask -- --force-with-lease
    """
    if query is None:
        _say_context(kb, settings["type"], settings["source"], as_json)
        return
    found = kb.ask(query, **settings)
    if as_json:
        say_json(found)
    elif groups := [passages for passages in found.values() if passages]:
        groups.sort(key=lambda passages: -passages[0]["score"])
        say_passages((passage for passages in groups for passage in passages), query)
    else:
        say("No passage matches.", err=True)


def _say_context(kb: KnowledgeBase, context_type: str, source: tuple[str, ...], as_json: bool) -> None:
    stdout = sys.stdout
    if as_json:
        stdout.writelines(kb.context_json(context_type, source=source))
        stdout.write("\n")
        return
    for kind in kinds_of(context_type):
        packed = kb.context(kind, source=source)
        stdout.writelines(map(printable, packed) if stdout.isatty() else packed)
