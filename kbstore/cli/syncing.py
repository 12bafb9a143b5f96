"""The command that works from a list of sources."""

import click

from kbstore.cli import options
from kbstore.cli.output import say, say_report
from kbstore.cli.status_line import live_status
from kbstore.core.config import LIST_FILE
from kbstore.core.text import counted
from kbstore.errors import KbstoreError, UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.sources import list_lines, sync_lines


@click.command()
@click.argument("file", default=LIST_FILE)
@click.option(
    "--allow",
    multiple=True,
    metavar="WHAT",
    envvar="KBSTORE_ALLOW",
    show_envvar=True,
    help="Let the list send a variable (NAME=https://HOST), use your git logins (git=URL), or read a folder outside "
    "its own. Repeatable.",
)
@click.option("--prune", is_flag=True, help="Remove the sources and versions that are not listed.")
@click.option("--write", is_flag=True, help="Write FILE from the sources that are stored, and fetch nothing.")
@click.option("--force", is_flag=True, help="With --write, replace FILE if it exists.")
@options.as_json
@options.with_knowledge_base
def sync(
    kb: KnowledgeBase, file: str, allow: tuple[str, ...], prune: bool, write: bool, force: bool, as_json: bool
) -> None:
    """Make the knowledge base match a list of sources, by default kbstore.toml.

    It adds what is missing, resumes what was cut short, and refreshes the rest.
    It goes on past a source that fails, and then exits with 1.

    \b
    kbstore sync --prune
    """
    if prune if write else force:
        raise UsageError("--force goes only with --write, and --prune only without it")
    if write:
        written = kb.write_list(file, force=force)
        say_report(written, as_json, list_lines(written))
        return
    try:
        with live_status() as show:
            report = kb.sync(
                file,
                allow=allow,
                prune=prune,
                on_progress=lambda address, count: show(f"{address}: {counted(count, 'document')}"),
            )
    except KeyboardInterrupt:
        say("\nInterrupted; what was committed is safe. Run the same command to go on.", err=True)
        raise click.exceptions.Exit(130) from None
    say_report(report, as_json, sync_lines(report))
    if not report["ok"]:
        behind = sum(each["status"] != "finished" for each in report["sources"])
        raise KbstoreError(f"not up to date: {behind:,} of {counted(len(report['sources']), 'source')}")
