"""The commands that look inside the file."""

import csv
import json
import math
import sys
from itertools import chain, islice
from typing import Any

import click

from kbstore.activity import activity
from kbstore.cli import options
from kbstore.cli.help import Subcommand
from kbstore.cli.output import say, say_json, say_lines
from kbstore.core.text import printable
from kbstore.errors import StoreError, UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.crawls import crawl_report_lines
from kbstore.render.lists import table_lines
from kbstore.render.sources import overview_lines

_BATCH_ROWS = 5000


@click.command(cls=Subcommand)
@click.argument("crawl_id", type=int, required=False)
@click.option("--detailed", is_flag=True, help="Also old refreshes, the terms, and why each page was chosen.")
@options.as_json
@options.with_pager
@options.with_knowledge_base
def status(kb: KnowledgeBase, crawl_id: int | None, detailed: bool, as_json: bool) -> None:
    """Show the sources and crawls, or one crawl's rounds and failures.

    \b
    kbstore status 1 --detailed
    """
    if as_json:
        say_json(kb.status(crawl_id, detailed=detailed))
    elif crawl_id is None:
        say_lines(overview_lines(kb.status(detailed=detailed)))
    else:
        say_lines(crawl_report_lines(kb.status(crawl_id, detailed=detailed)))


@click.command(cls=Subcommand)
@click.argument("statement")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.as_json
@options.with_pager
@options.with_knowledge_base
def sql(kb: KnowledgeBase, statement: str, as_csv: bool, as_json: bool) -> None:
    """Run one read-only SQL statement.

    \b
    kbstore sql "SELECT url, error FROM fetches WHERE error IS NOT NULL"
    """
    if as_csv and as_json:
        raise UsageError("choose --csv or --json, not both")
    with kb.sql_rows(statement) as (columns, found):
        # The first rows are fetched early, so that an error in them comes before any output.
        with activity("Fetching rows"):
            first = list(islice(found, _BATCH_ROWS))
        rows = ([_plain(value) for value in row] for row in chain(first, found))
        if as_json:
            objects = (json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
            lines = (f"{',' if at else ''}\n  {line}" for at, line in enumerate(objects))
            sys.stdout.writelines(chain(["["], lines, ["\n]\n"]))
        elif as_csv:
            csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_safe, row) for row in chain([columns], rows))
        else:
            texts = ([None if value is None else str(value) for value in row] for row in rows)
            say_lines(table_lines(columns, islice(texts, _BATCH_ROWS)))
            while batch := list(islice(texts, _BATCH_ROWS)):
                say_lines(islice(table_lines(columns, batch), 1, None))


def _plain(value: object) -> Any:
    """Turn bytes and infinity into text, since JSON and CSV have neither."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _csv_safe(value: object) -> object:
    """Escape a text that starts like a formula, which a spreadsheet would run."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value)


@click.command(cls=Subcommand)
@options.as_json
@options.with_knowledge_base
def check(kb: KnowledgeBase, as_json: bool) -> None:
    """Verify the file and its index, and finish what a kill left undone.

    \b
    kbstore check --db team.db
    """
    report = kb.check()
    if as_json:
        say_json(report)
    if not report["ok"]:
        raise StoreError(f"{kb.database.path} is damaged: {'; '.join(report['problems'])}")
    if not as_json:
        say("ok: the file and its index are whole.")
