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
from kbstore.core.text import printable
from kbstore.errors import KbstoreError, UsageError

_MODULES = {
    "crawling": ("digest", "crawl", "resume", "refresh"),
    "asking": ("ask",),
    "browsing": ("grep", "read", "outline", "changes"),
    "storing": ("snapshot", "export", "import", "remove", "reindex", "embed", "init", "sync"),
    "inspecting": ("status", "sql", "check"),
    "serving": ("serve", "mcp"),
}


class _Commands(click.Group):
    """Imports only the module of the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _MODULES.values() for name in names]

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
        for module, names in _MODULES.items():
            if cmd_name in names:
                commands = vars(import_module(f"kbstore.cli.{module}")).values()
                # What the imports made lives to the end, so no collection need look through it.
                gc.freeze()
                return next(each for each in commands if isinstance(each, click.Command) and each.name == cmd_name)
        return None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="kbstore")
def cli() -> None:
    """A knowledge base in one SQLite file.

    \b
    kbstore digest https://docs.python.org/3/ "rotate a log file at midnight"
    kbstore ask "TimedRotatingFileHandler"
    """


def _run() -> int:
    try:
        status = cli.main(prog_name="kbstore", standalone_mode=False)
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
