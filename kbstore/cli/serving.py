"""The commands that serve the file to agents and browsers."""

import os
from typing import Any

import click

from kbstore.cli import options
from kbstore.cli.help import Subcommand
from kbstore.cli.output import say
from kbstore.errors import NotFoundError, UsageError, needs_extra
from kbstore.knowledge_base import KnowledgeBase

_crawl_permissions = options.group(
    click.option("--allow-crawl", is_flag=True, help="Offer the `digest` tool, which crawls and writes."),
    click.option("--allow-private", is_flag=True, help="Let `digest` reach loopback and private addresses."),
)
_language_model = options.endpoint_options("llm", "other wordings, where a question has none")


def _check_start(kb: KnowledgeBase, allow_crawl: bool, allow_private: bool) -> None:
    """Fail at the start, rather than at the first request, if the options conflict or the file cannot be used."""
    if allow_private and not allow_crawl:
        raise UsageError("--allow-private needs --allow-crawl")
    with kb.database.writing(create=True) if allow_crawl else kb.database.read():
        pass


@click.command(cls=Subcommand, context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Beyond loopback, KBSTORE_API_TOKEN must be set.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@click.option(
    "--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A host name that clients use. Repeatable."
)
@click.option(
    "--rate-limit", default="600/minute", envvar="KBSTORE_RATE_LIMIT", show_envvar=True, help="For each client address."
)
@_crawl_permissions
@options.model_options
@_language_model
@options.with_knowledge_base
def serve(kb: KnowledgeBase, host: str, port: int, **settings: Any) -> None:
    """Serve /ask, MCP and a web page over HTTP.

    \b
    KBSTORE_API_TOKEN=secret kbstore serve --port 8000
    """
    with needs_extra("serve"):
        from kbstore.server.app import run_server
        from kbstore.server.guard import ServerConfig
    llm = options.pop_endpoint(settings, "llm")
    config = ServerConfig(host=host, token=os.environ.get("KBSTORE_API_TOKEN") or None, **settings)
    note = ""
    try:
        _check_start(kb, config.allow_crawl, config.allow_private)
    except NotFoundError as error:
        if config.allow_crawl:
            raise
        note = f"\nNote: {error}. It is served as soon as it has content."
    run_server(kb, config, llm, port, lambda url: say(f"Serving {kb.database.path} at {url}{note}", err=True))


@click.command(cls=Subcommand)
@_crawl_permissions
@options.model_options
@_language_model
@options.with_knowledge_base
def mcp(kb: KnowledgeBase, allow_crawl: bool, allow_private: bool, **endpoint: Any) -> None:
    """Serve MCP over standard input and output.

    \b
    kbstore mcp --db docs.db
    """
    with needs_extra("serve"):
        from kbstore.server.tools import build_mcp_server
    llm = options.pop_endpoint(endpoint, "llm")
    _check_start(kb, allow_crawl, allow_private)
    build_mcp_server(kb, allow_crawl=allow_crawl, allow_private=allow_private, llm=llm).run()
