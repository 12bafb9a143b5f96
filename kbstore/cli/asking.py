"""The `ask` command."""

import sys
from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.help import QuestionCommand
from kbstore.cli.output import say, say_json, say_last, say_passages, say_prose
from kbstore.core.config import ANSWER_CHARS, CONTEXT_TYPES, EXCERPT_CHARS, MAX_CHARS, MAX_RESULTS, SCORE_RATIO
from kbstore.core.keywords import Names
from kbstore.errors import UsageError
from kbstore.knowledge_base import KnowledgeBase, kinds_of
from kbstore.render.answers import address, answer_text, place_lines, shown, verdict_line
from kbstore.render.api import upgrade_line
from kbstore.reports import Answer


@click.command(cls=QuestionCommand, context_settings={"show_default": True})
@click.argument("query", nargs=-1)
@options.also
@click.option("--type", type=click.Choice(CONTEXT_TYPES), default="all", help="Code, documents or both.")
@click.option("--score-ratio", default=SCORE_RATIO, help="Drop hits under this share of their type's best score.")
@click.option("--max-results", default=MAX_RESULTS, help="Hits of each type, at most.")
@click.option(
    "--max-chars",
    type=int,
    help=f"Characters in all passages together, at most.  [default: {EXCERPT_CHARS} of excerpts; {ANSWER_CHARS} of "
    f"whole passages, or with --json {MAX_CHARS}]",
)
@click.option(
    "--excerpts/--whole",
    default=None,
    help="Only the lines that answer, or whole passages.  [default: whole with --json]",
)
@options.source_names
@options.paths
@click.option("--explain", is_flag=True, help="Show what each feature adds to each score.")
@click.option(
    "--semantic/--no-semantic",
    default=None,
    help="Rerank with a sentence model.  [default: for plain words, if it is installed]",
)
@options.model_options
@options.endpoint_options("llm", "other wordings")
@options.as_json
@options.with_pager
@options.with_knowledge_base
def ask(kb: KnowledgeBase, query: str | None, as_json: bool, **settings: Any) -> None:
    """Find cited passages, and say whether they answer.

    With no QUERY, write everything, packed, to a pipe or a file.

    \b
    kbstore ask how do I limit the size of an upload
    kbstore ask "partial index" --type doc --max-chars 8000
    kbstore ask "undo my last commit" --also "reset --soft HEAD^"
    kbstore ask -- --force-with-lease
    """
    settings["llm"] = options.pop_endpoint(settings, "llm")
    if settings["excerpts"] is None:
        settings["excerpts"] = not as_json
    if query is None:
        if settings["also"] or settings["explain"]:
            raise UsageError("--also and --explain need a QUERY")
        if sys.stdout.isatty() and not as_json:
            raise click.UsageError(
                "Missing the question. To get all of the stored text, redirect the output to a file."
            )
        _say_context(kb, settings["type"], settings["source"], settings["path"], as_json)
    elif as_json:
        say_json(kb.ask(query, **settings))
    else:
        _say_answer(kb.answer(query, **settings), query, settings["explain"])


def _say_answer(answer: Answer, query: str, explain: bool) -> None:
    if "warning" in answer:
        say(f"Warning: {answer.pop('warning')}", err=True)
    if not sys.stdout.isatty():
        say(answer_text(answer))
        return
    say_prose([verdict_line(answer)], bold=True)
    if "upgrade" in answer:
        say(upgrade_line(answer["upgrade"]))
    for wording in answer.get("wordings", []):
        say(f"Also searched: {wording}")
    passages, further = (answer["passages"], answer["further"]) if explain else shown(answer)
    if passages:
        say()
        say_passages(passages, query)
    if further:
        say("Further places:", bold=True)
        say_prose(f"  {line}" for line in place_lines(further))
    if passages:
        best = f"[1] is {address(passages[0])}"
        say_last(f"{verdict_line(answer)} {best}", answer["verdict"] == "answered")


def _say_context(kb: KnowledgeBase, context_type: str, source: Names, path: Names, as_json: bool) -> None:
    stdout = sys.stdout
    if as_json:
        stdout.writelines(kb.context_json(context_type, source=source, path=path))
        stdout.write("\n")
        return
    for kind in kinds_of(context_type):
        stdout.writelines(kb.context(kind, source=source, path=path))
