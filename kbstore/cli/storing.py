"""The commands that put files in, take them out, and delete."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.output import live_status, say, say_json, say_lines
from kbstore.knowledge_base import KnowledgeBase
from kbstore.wording.crawls import counted

_SHOWN_PATHS = 8


def snapshot_lines(report: dict[str, Any]) -> Iterator[str]:
    changes = ", ".join(
        f"{report[name]:,} {name}" for name in ("added", "changed", "removed", "unchanged") if report[name]
    )
    yield f"{report['source']}@{report['label']}: {counted(report['files'], 'file')} ({changes})."
    by_reason = defaultdict(list)
    for skipped in report["skipped"]:
        by_reason[skipped["reason"]].append(skipped["path"])
    for reason, paths in by_reason.items():
        more = f" and {len(paths) - _SHOWN_PATHS:,} more (--json lists all)" if len(paths) > _SHOWN_PATHS else ""
        yield f"Skipped ({reason}): {', '.join(paths[:_SHOWN_PATHS])}{more}"


def _report(report: dict[str, Any], as_json: bool, text: str) -> None:
    if as_json:
        say_json(report)
    else:
        say(text)


@click.command()
@click.argument("target", metavar="PATH_OR_GIT_URL")
@click.option("--name", help="The source's name.  [default: that of the folder or file]")
@click.option("--ref", help="A branch, tag or commit.")
@click.option("--label", help="This version's label.  [default: the ref, the commit, or v1, v2, ...]")
@options.as_json
@options.with_knowledge_base
def snapshot(kb: KnowledgeBase, target: str, as_json: bool, **settings: Any) -> None:
    """Store a version of a folder, file, git repository or packed context file.

    \b
    kbstore snapshot https://github.com/scrapy/scrapy --ref 2.11.2
    """
    with live_status() as show:
        report = kb.snapshot(target, on_progress=lambda count: show(counted(count, "file")), **settings)
    if as_json:
        say_json(report)
    else:
        say_lines(snapshot_lines(report))


@click.command()
@click.argument("file")
@click.option(
    "--format", type=click.Choice(["db", "jsonl", "context"]), help="[default: by extension: .db, .jsonl, .md]"
)
@options.source_names
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@options.as_json
@options.with_knowledge_base
def export(kb: KnowledgeBase, file: str, as_json: bool, **settings: Any) -> None:
    """Write a consistent copy, even during a crawl.

    \b
    kbstore export team.db --source docs.python.org/3
    """
    with live_status() as show:
        show("Exporting")
        report = kb.export(file, **settings)
    _report(
        report,
        as_json,
        f"Wrote {counted(report['documents'], 'document')} to {file} ({report['bytes'] / 1e6:,.1f} MB).",
    )


@click.command("import")
@click.argument("file")
@options.as_json
@options.with_knowledge_base
def import_file(kb: KnowledgeBase, file: str, as_json: bool) -> None:
    """Merge in a kbstore file, a JSONL export or a Crawl4AI state file.

    \b
    kbstore import team.db
    """
    with live_status() as show:
        show("Importing")
        report = kb.import_file(file)
    counts = ", ".join(f"{report[name]:,} {name}" for name in ("added", "updated", "unchanged"))
    advice = f" Continue its crawl with: kbstore resume {report['crawl_ids'][0]}" if report["format"] == "state" else ""
    _report(report, as_json, f"Imported {', '.join(report['sources']) or 'nothing'}: {counts}.{advice}")


@click.command()
@click.argument("source", type=options.TEXT)
@options.as_json
@options.with_knowledge_base
def remove(kb: KnowledgeBase, source: str, as_json: bool) -> None:
    """Delete a source with its history, and leave no trace of it.

    \b
    kbstore remove docs.python.org/3
    """
    report = kb.remove(source)
    _report(report, as_json, f"Removed {report['removed']}.")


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
    _report(report, as_json, f"Embedded {counted(report['embedded'], 'passage')} with {report['model']}.")
