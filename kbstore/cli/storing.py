"""The commands that add sources without crawling, sync a list of them, export, and delete."""

from typing import Any

import click

from kbstore import activity
from kbstore.cli import options
from kbstore.cli.help import Subcommand
from kbstore.cli.output import say, say_report
from kbstore.core.text import counted
from kbstore.errors import KbstoreError, ReaderError, UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.project import init_lines, sync_lines, trouble_lines
from kbstore.render.sources import export_lines, import_lines, list_lines, snapshot_lines


@click.command(cls=Subcommand)
@options.as_json
@options.with_knowledge_base
def init(kb: KnowledgeBase, as_json: bool) -> None:
    """Write kbstore.toml for the project in this folder: its own files, and its lock files.

    It asks nothing, fetches nothing and overwrites nothing.

    \b
    kbstore init && kbstore sync
    """
    report = kb.init()
    say_report(report, as_json, init_lines(report))


@click.command(cls=Subcommand)
@click.argument("file", type=options.PATH, required=False)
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
@click.option(
    "--source", type=options.SOURCE, multiple=True, metavar="NAME", help="Only this source, or lock file. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Say what would be done, with no request and no change.")
@click.option("-q", "--quiet", is_flag=True, help="Print only what went wrong.")
@click.option("--write", is_flag=True, help="Write FILE from the sources that are stored, and fetch nothing.")
@click.option("--force", is_flag=True, help="With --write, replace FILE if it exists.")
@options.as_json
@options.with_knowledge_base
def sync(
    kb: KnowledgeBase, file: str | None, write: bool, force: bool, quiet: bool, as_json: bool, **settings: Any
) -> None:
    """Make the knowledge base match a list of sources, by default the nearest kbstore.toml.

    It adds what is missing, resumes what was cut short, and refreshes the rest.
    It goes on past a source that fails, and then exits with 1.

    \b
    kbstore sync --prune
    """
    if force and not write:
        raise UsageError("--force goes only with --write")
    if write and (settings["prune"] or settings["source"] or settings["dry_run"]):
        raise UsageError("--write does not go with --prune, --source or --dry-run")
    if quiet:
        activity.watcher = activity.no_status_line
    if write:
        written = kb.write_list(file, force=force)
        say_report(written, as_json, () if quiet else list_lines(written))
        return
    try:
        report = kb.sync(file, **settings)
    except KeyboardInterrupt:
        say("\nInterrupted; what was committed is safe. Run the same command to go on.", err=True)
        raise click.exceptions.Exit(130) from None
    say_report(report, as_json, (trouble_lines if quiet else sync_lines)(report, kb.database.adviser))
    if not report["ok"]:
        behind = sum(each["status"] in ("failed", "incomplete") for each in report["sources"])
        raise KbstoreError(f"not up to date: {behind:,} of {counted(len(report['sources']), 'source')}")


@click.command(cls=Subcommand)
@click.argument("target", type=options.PATH)
@click.option("--name", help="The source's name.  [default: that of the folder, file or package]")
@click.option("--ref", help="A branch, tag or commit.")
@click.option("--label", help="This version's label.  [default: the release, the ref, the commit, or v1, v2, ...]")
@click.option(
    "--include", multiple=True, metavar="PATTERN", help="Only paths that match, as in .gitignore. Repeatable."
)
@click.option("--exclude", multiple=True, metavar="PATTERN", help="No paths that match. Repeatable.")
@options.as_json
@options.with_knowledge_base
def snapshot(kb: KnowledgeBase, target: str, as_json: bool, **settings: Any) -> None:
    """Store a version of a folder, file, git repository, package, archive or packed context file.

    TARGET is a path, a git URL, pypi:NAME[==VERSION] or npm:NAME[@VERSION]. None of a package's code runs.

    \b
    kbstore snapshot pypi:flask==3.0.0
    kbstore snapshot https://github.com/scrapy/scrapy --ref 2.11.2
    """
    report = kb.snapshot(target, **settings)
    say_report(report, as_json, snapshot_lines(report))
    if report["failed"]:
        raise ReaderError(f"{counted(len(report['failed']), 'file')} could not be read; earlier copies are kept")


@click.command(cls=Subcommand)
@click.argument("file", type=options.PATH)
@click.option(
    "--format", type=click.Choice(["db", "jsonl", "context"]), help="[default: by extension: .db, .jsonl, .md]"
)
@options.source_names
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option(
    "--no-history",
    "history",
    flag_value=False,
    default=True,
    help="Leave out earlier pages, other versions and crawls.",
)
@options.as_json
@options.with_knowledge_base
def export(kb: KnowledgeBase, file: str, as_json: bool, **settings: Any) -> None:
    """Write a consistent copy, even during a crawl.

    \b
    kbstore export team.db --source docs.python.org/3
    """
    report = kb.export(file, **settings)
    say_report(report, as_json, export_lines(report))


@click.command("import", cls=Subcommand)
@click.argument("file", type=options.PATH)
@click.option("--force", is_flag=True, help="Accept it even if it takes much of a stored site out of search.")
@options.as_json
@options.with_knowledge_base
def import_file(kb: KnowledgeBase, file: str, force: bool, as_json: bool) -> None:
    """Merge in a kbstore file, a JSONL export or a Crawl4AI state file.

    \b
    kbstore import team.db
    """
    report = kb.import_file(file, force=force)
    say_report(report, as_json, import_lines(report, kb.database.adviser))


@click.command(cls=Subcommand)
@click.argument("source", type=options.SOURCE, metavar="NAME[@LABEL]")
@options.as_json
@options.with_knowledge_base
def remove(kb: KnowledgeBase, source: str, as_json: bool) -> None:
    """Delete a source or one version of it, and leave no trace of it.

    \b
    kbstore remove docs.python.org/3
    """
    report = kb.remove(source)
    say_report(report, as_json, [f"Removed {report['removed']}."])


@click.command(cls=Subcommand)
@options.as_json
@options.with_knowledge_base
def reindex(kb: KnowledgeBase, as_json: bool) -> None:
    """Rebuild the passages and their index from the stored content, with no network.

    \b
    kbstore reindex
    """
    report = kb.reindex()
    line = f"Indexed {counted(report['chunks'], 'passage')} of {counted(report['documents'], 'document')}."
    say_report(report, as_json, [line])


@click.command(cls=Subcommand)
@options.model_options
@options.as_json
@options.with_knowledge_base
def embed(kb: KnowledgeBase, as_json: bool) -> None:
    """Compute all vectors, so that `ask` also finds by meaning.

    If it is interrupted, run it again: it goes on where it stopped.

    \b
    kbstore embed
    """
    report = kb.embed()
    say_report(report, as_json, [f"Embedded {counted(report['embedded'], 'passage')} with {report['model']}."])
