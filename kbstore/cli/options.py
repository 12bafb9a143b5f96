"""Options that several commands share."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from kbstore import activity
from kbstore.cli.output import start_log
from kbstore.cli.pager import paged
from kbstore.cli.status_line import live_status
from kbstore.core.config import LLMConfig
from kbstore.core.text import storable
from kbstore.errors import UsageError
from kbstore.knowledge_base import KnowledgeBase

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _Text(click.types.StringParamType):
    """Replaces any bytes of an argument that are not text in the terminal's encoding."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return storable(str(value))


class _Source(_Text):
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        from kbstore.cli.completion import source_items

        return source_items(ctx.params.get("db"), incomplete)


TEXT = _Text()
SOURCE = _Source()
# The shell completes it as a file's name. The library checks it.
PATH = click.Path(readable=False)


def group(*decorators: Decorator) -> Decorator:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def pop_endpoint(given: dict[str, Any], prefix: str) -> LLMConfig | None:
    """Take the values of `endpoint_options` out of `given`."""
    provider, url, token = (given.pop(f"{prefix}_{name}", None) for name in ("provider", "base_url", "api_token"))
    if provider is None and (url or token):
        raise UsageError("an endpoint's URL or token needs its provider too, such as openai/text-embedding-3-small")
    return LLMConfig(provider, token, url) if provider else None


def endpoint_options(prefix: str, purpose: str) -> Decorator:
    def option(name: str, metavar: str, text: str) -> Decorator:
        variable = f"KBSTORE_{prefix}_{name}".upper().replace("-", "_")
        return click.option(f"--{prefix}-{name}", metavar=metavar, envvar=variable, show_envvar=True, help=text)

    return group(
        option("provider", "VENDOR/MODEL", f"Send text to an OpenAI-compatible endpoint for {purpose}."),
        option("base-url", "URL", "That endpoint's address."),
        option("api-token", "env:NAME", "Its token, or the variable that holds it."),
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
also = click.option(
    "--also",
    type=TEXT,
    multiple=True,
    help="Another wording: likely keywords, or the answer as a manual might put it. Repeatable.",
)
source_names = click.option(
    "--source", type=SOURCE, multiple=True, metavar="NAME[@LABEL]", help="Only this source. Repeatable."
)
paths = click.option(
    "--path", type=TEXT, multiple=True, metavar="GLOB", help="Only these locations, as in .gitignore. Repeatable."
)
model_options = group(
    click.option(
        "--embedding-model",
        metavar="NAME",
        envvar="KBSTORE_EMBEDDING_MODEL",
        show_envvar=True,
        help="A local ONNX model: a hub name or a folder.",
    ),
    endpoint_options("embedding", "embeddings"),
)


def with_pager(command: Command) -> Command:
    """Page a command's long output, but not JSON. Put it above `with_knowledge_base`, so that the file closes first."""

    @wraps(command)
    def shown(**options: Any) -> Any:
        with nullcontext() if options["as_json"] else paged():
            return command(**options)

    return shown


def with_knowledge_base(command: Command) -> Command:
    """Add `--db` and `-v` to a command, and pass it the open knowledge base as its first argument."""

    @click.option(
        "--db",
        type=PATH,
        metavar="PATH",
        envvar="KBSTORE_DB",
        show_envvar=True,
        help="The file.  [default: kb.db, here or beside the nearest kbstore.toml]",
    )
    @click.option("-v", "--verbose", is_flag=True, help="Log what happens to standard error.")
    @wraps(command)
    def opened(db: str | None, verbose: bool, **options: Any) -> Any:
        start_log(verbose)
        activity.watcher = live_status
        remote, local = pop_endpoint(options, "embedding"), options.pop("embedding_model", None)
        with KnowledgeBase(db, embedding_model=remote or local) as kb:
            return command(kb, **options)

    return opened
