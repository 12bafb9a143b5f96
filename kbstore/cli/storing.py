"""The commands that put files in, take them out, and delete."""

from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.output import say_report
from kbstore.cli.status_line import live_status
from kbstore.core.text import counted
from kbstore.errors import ReaderError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.sources import export_lines, import_lines, snapshot_lines


@click.command()
@click.argument("target")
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
    with live_status() as show:
        report = kb.snapshot(target, on_progress=lambda count: show(counted(count, "file")), **settings)
    say_report(report, as_json, snapshot_lines(report))
    if report["failed"]:
        raise ReaderError(f"{counted(len(report['failed']), 'file')} could not be read; earlier copies are kept")


@click.command()
@click.argument("file")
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


@click.command("import")
@click.argument("file")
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


@click.command()
@click.argument("source", type=options.TEXT, metavar="NAME[@LABEL]")
@options.as_json
@options.with_knowledge_base
def remove(kb: KnowledgeBase, source: str, as_json: bool) -> None:
    """Delete a source or one version of it, and leave no trace of it.

    \b
    kbstore remove docs.python.org/3
    """
    report = kb.remove(source)
    say_report(report, as_json, [f"Removed {report['removed']}."])


@click.command()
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


@click.command()
@options.model_options
@options.as_json
@options.with_knowledge_base
def embed(kb: KnowledgeBase, as_json: bool) -> None:
    """Compute all vectors, so that `ask` also finds by meaning.

    If it is interrupted, run it again: it goes on where it stopped.

    \b
    kbstore embed
    """
    with live_status() as show:
        report = kb.embed(on_progress=lambda done, total: show(f"{done:,} of {total:,} passages"))
    say_report(report, as_json, [f"Embedded {counted(report['embedded'], 'passage')} with {report['model']}."])
