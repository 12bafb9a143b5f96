"""The command line: each command parses, calls the library and prints."""

import gc
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import NoReturn

import click

from kbstore import __version__
from kbstore.cli.help import did_you_mean
from kbstore.core.text import printable
from kbstore.errors import KbstoreError, UsageError

# The sections of the help. Each command is given as MODULE.NAME.
_SECTIONS = {
    "Add sites and code": "crawling.digest crawling.crawl storing.snapshot storing.init storing.sync",
    "Search and read": "asking.ask browsing.grep browsing.read browsing.outline browsing.changes",
    "Keep it current": "inspecting.status crawling.resume crawling.refresh storing.remove",
    "Serve and share": "serving.mcp serving.serve storing.export storing.import",
    "Look after the file": "inspecting.sql inspecting.check storing.reindex storing.embed",
}
_MODULE_OF = {each.split(".")[1]: each.split(".")[0] for listed in _SECTIONS.values() for each in listed.split()}
# Other programs' words for these commands.
_OTHER_WORDS = {"search": "ask", "find": "grep", "list": "status", "update": "refresh", "help": "--help"}
# `remove` is spelt much like `resume`, and cannot be undone.
_SUGGESTED = {name: name for name in _MODULE_OF if name != "remove"} | _OTHER_WORDS


def _load(name: str) -> click.Command:
    commands = vars(import_module(f"kbstore.cli.{_MODULE_OF[name]}")).values()
    # What the imports made lives to the end, so no collection need look through it.
    gc.freeze()
    return next(each for each in commands if isinstance(each, click.Command) and each.name == name)


class _Commands(click.Group):
    """Imports only the module of the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULE_OF))
        for title, listed in _SECTIONS.items():
            names = [each.split(".")[1] for each in listed.split()]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), _load(name).get_short_help_str(200)) for name in names])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()}\nA command's options go after its name.")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULE_OF and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{did_you_mean(args[0], _SUGGESTED)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        """Exit with 0 when the reader of the output goes away, as `head` does."""
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        return result

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULE_OF else None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Each command has its own --help. For Tab completion and the pager, see docs/cli.md.",
)
@click.version_option(__version__, prog_name="kbstore")
def cli() -> None:
    """A knowledge base in one SQLite file.

    \b
    kbstore digest https://docs.python.org/3/ rotate a log file at midnight
    kbstore ask TimedRotatingFileHandler
    """


def _run() -> int:
    if "_KBSTORE_COMPLETE" in os.environ:
        import_module("kbstore.cli.completion")
    try:
        status = cli.main(prog_name="kbstore", standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except (KbstoreError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        return 2 if isinstance(error, UsageError) else 1
    return status if isinstance(status, int) else 0


def _as_ctrl_c(_: int, frame: FrameType | None) -> None:
    """Call the SIGINT handler directly. Sending the signal would not do, since background jobs ignore it."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def main() -> NoReturn:
    # Imports make many objects and no garbage, and collecting during them costs a tenth of a short command.
    gc.set_threshold(100_000)
    # NumPy would start a thread for each core, for arrays too small to need them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, _as_ctrl_c)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace", **{} if stream.isatty() else {"encoding": "utf-8"})
    status = _run()
    # This spares the interpreter a last collection as it exits.
    gc.freeze()
    sys.exit(status)
