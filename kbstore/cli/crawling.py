"""The commands that crawl."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

import click

from kbstore.cli import crawl_options, options
from kbstore.cli.crawl_options import given_settings
from kbstore.cli.help import QuestionCommand, Subcommand
from kbstore.cli.output import say, say_json, say_last, say_lines, say_passages, say_prose
from kbstore.cli.status_line import live_status
from kbstore.core.config import AdaptiveConfig, configs_from, contact_address
from kbstore.core.text import counted
from kbstore.crawl.crawler import AdaptiveCrawler
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import crawl_to_resume
from kbstore.crawl.state import CrawlState
from kbstore.errors import CrawlError, ModelError, RefusedError, StoreError
from kbstore.fetch.pacing import READ_THE_DOCS
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.crawls import advice_lines, outcome_lines, part_lines, verdict_line
from kbstore.render.sources import refresh_lines
from kbstore.reports import CrawlSummary


def _unstored_options() -> list[str]:
    """The given options that the file does not record. A suggested `resume` command must repeat them."""
    return [name for name in ("proxy", "cluster") if click.get_current_context().params.get(name)]


@contextmanager
def _progress(kb: KnowledgeBase) -> Iterator[Callable[[Progress], None]]:
    """Show a crawl's progress, and how to resume it if it is cut short."""
    latest: Progress | None = None
    needs_contact = not contact_address()
    with live_status() as show:

        def report(progress: Progress) -> None:
            nonlocal latest, needs_contact
            is_new = latest is None or (latest.crawl_id, latest.scope) != (progress.crawl_id, progress.scope)
            if is_new and progress.scope:
                say(f"Scope: {progress.scope} (crawl {progress.crawl_id})", err=True, dim=True)
            if progress.limit == READ_THE_DOCS and needs_contact:
                needs_contact = False
                say("Read the Docs asks crawlers for an email or web address: set KBSTORE_CONTACT.", err=True, dim=True)
            latest = progress
            confidence = "" if progress.confidence is None else f", confidence {progress.confidence:.2f}"
            limit = f"; limited by {progress.limit}" if progress.limit else ""
            show(f"{counted(progress.pages, 'page')}, {progress.pending:,} in the frontier{confidence}{limit}")

        try:
            yield report
        except RefusedError:
            raise
        except (KeyboardInterrupt, CrawlError, ModelError, StoreError) as error:
            # A crawl has no scope until it has read its start page.
            if latest is None or (isinstance(error, CrawlError) and not latest.scope):
                raise
            again = [*crawl_to_resume(kb.database, latest.crawl_id).settings.login, *_unstored_options()]
            advice = f"Continue with: {kb.database.adviser.command('resume', latest.crawl_id, again=again)}"
            if isinstance(error, KeyboardInterrupt):
                say(f"\nInterrupted; what was committed is safe. {advice}", err=True)
                raise click.exceptions.Exit(130) from None
            raise type(error)(f"{error}. {advice}") from None


def _crawl(
    kb: KnowledgeBase,
    as_json: bool,
    action: Callable[[AdaptiveCrawler], Coroutine[Any, Any, CrawlState]],
    settings: dict[str, Any] | None = None,
) -> None:
    config, fetch = configs_from(settings) if settings else (None, None)
    with _progress(kb) as on_progress:
        crawler = AdaptiveCrawler(kb, config, fetch=fetch, on_progress=on_progress)
        try:
            state = asyncio.run(action(crawler))
        except CrawlError:
            if as_json and crawler.state:
                say_json(crawler.state.summary())
            raise
    summary = state.summary(again=_unstored_options())
    if "warning" in summary:
        say(f"Warning: {summary['warning']}", err=True)
    (say_json if as_json else _say_summary)(summary)


def _say_summary(summary: CrawlSummary) -> None:
    if "passages" in summary:
        sufficient, passages = summary["is_sufficient"], summary["passages"]
        lead_in = "the answer is in:" if sufficient else "the closest passages:"
        if not passages:
            lead_in = "no stored passage matches."
        say(f"{verdict_line(summary)}; {lead_in}", fg="green" if sufficient else "yellow", bold=True)
        say_lines([*part_lines(summary), ""])
        say_passages([each | {"text": each["excerpt"]} for each in passages], summary["query"])
    say_prose(outcome_lines(summary))
    say_lines(advice_lines(summary))
    if summary.get("passages"):
        say_last(f"{verdict_line(summary)}.", summary["is_sufficient"])


@click.command(cls=QuestionCommand)
@click.argument("url", type=options.TEXT)
@click.argument("query", nargs=-1, required=True)
@crawl_options.max_pages(shows_default=True)
@crawl_options.max_depth(shows_default=True)
@crawl_options.naming
@crawl_options.strategy_options
@crawl_options.fetch_options
@options.as_json
@options.with_knowledge_base
def digest(kb: KnowledgeBase, url: str, query: str, as_json: bool, **given: Any) -> None:
    """Crawl from URL only as far as QUERY needs.

    \b
    kbstore digest https://www.postgresql.org/docs/15/ how do I index only some rows
    kbstore digest https://git-scm.com/docs "undo my last commit" --also "reset --soft"
    """
    crawl_options.refuse_unused_options(given["strategy"] or AdaptiveConfig.strategy)
    kwargs = {name: given.pop(name) for name in ("also", "name", "label")}
    _crawl(kb, as_json, lambda crawler: crawler.digest(url, query, **kwargs), given_settings(given, kb.embedding_model))


@click.command(cls=Subcommand)
@click.argument("url", type=options.TEXT)
@crawl_options.max_pages()
@crawl_options.max_depth()
@crawl_options.naming
@crawl_options.force
@crawl_options.fetch_options
@options.as_json
@options.with_knowledge_base
def crawl(kb: KnowledgeBase, url: str, as_json: bool, **given: Any) -> None:
    """Store a whole site: everything in URL's folder.

    \b
    kbstore crawl https://docs.python.org/3/ --exclude /3/whatsnew/
    """
    kwargs = {name: given.pop(name) for name in ("max_pages", "max_depth", "name", "label", "force")}
    _crawl(kb, as_json, lambda crawler: crawler.crawl(url, **kwargs), given_settings(given))


@click.command(cls=Subcommand)
@click.argument("crawl_id", type=int, required=False)
@click.option("--query", type=options.TEXT, help="Go on with another question.")
@click.option("--retry-failed", is_flag=True, help="Request the failed pages again.")
@crawl_options.max_pages()
@crawl_options.max_depth()
@crawl_options.login_url
@crawl_options.strategy_options
@crawl_options.fetch_options
@options.as_json
@options.with_knowledge_base
def resume(
    kb: KnowledgeBase,
    crawl_id: int | None,
    query: str | None,
    retry_failed: bool,
    url: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Continue a crawl, by default the newest unfinished one.

    It keeps the settings that it was started with, except those given here.

    \b
    kbstore resume 3 --max-pages 50
    """
    strategy = given["strategy"] or crawl_to_resume(kb.database, crawl_id).settings.adaptive.strategy
    crawl_options.refuse_unused_options(strategy)
    also = given.pop("also") or None
    changes = given_settings(given, kb.embedding_model)
    _crawl(
        kb,
        as_json,
        lambda crawler: crawler.resume(crawl_id, url=url, query=query, also=also, retry_failed=retry_failed, **changes),
    )


@click.command(cls=Subcommand)
@click.argument("source", type=options.SOURCE, required=False, metavar="[NAME[@LABEL]]")
@crawl_options.force
@crawl_options.max_depth()
@crawl_options.login_url
@crawl_options.fetch_options
@options.as_json
@options.with_knowledge_base
def refresh(kb: KnowledgeBase, source: str | None, url: str | None, force: bool, as_json: bool, **given: Any) -> None:
    """Revalidate every page, and re-index what changed.

    If much of a site has vanished, fails or has turned into one page, nothing of it is changed.
    Local folders, and sites behind a login, are refreshed only when named.

    \b
    kbstore refresh docs.python.org/3
    """
    with _progress(kb) as on_progress:
        reports = kb.refresh(source, url=url, force=force, on_progress=on_progress, **given_settings(given))
    if as_json:
        say_json(reports)
    else:
        say_lines(line for report in reports for line in refresh_lines(report))
    if failed := [f"{report['source']}: {report['error']}" for report in reports if report["status"] == "failed"]:
        raise CrawlError("; ".join(failed))
