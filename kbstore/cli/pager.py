"""Send output that is longer than the screen to a pager."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO, cast

import click

if TYPE_CHECKING:
    from subprocess import Popen


def _pager_command() -> str | None:
    """None unless a person can press its keys: pipes, background jobs and editors' terminals get no pager."""
    command = os.environ.get("PAGER", "less").strip()
    if sys.platform != "win32" and command and os.environ.get("TERM", "dumb") != "dumb":
        with suppress(OSError):
            if os.isatty(0) and os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp() and shutil.which(command.split()[0]):
                return command
    return None


class _Screenful(io.TextIOBase):
    """Stands in for the terminal. It holds text back until that fills the screen, and then starts the pager."""

    def __init__(self, terminal: TextIO, command: str) -> None:
        self._terminal, self._command = terminal, command
        self._held = io.StringIO()
        self._columns, self._rows_left = shutil.get_terminal_size()
        self._pager: Popen[str] | None = None

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if self._pager and self._pager.stdin:
            try:
                return self._pager.stdin.write(text)
            except BrokenPipeError:
                # The user has left the pager. Rich would catch this error, and end the command as failed.
                raise click.exceptions.Exit from None
        self._held.write(text)
        lines = click.unstyle(text).split("\n")
        self._rows_left -= len(lines) - 1 + sum(max(0, len(line) - 1) // self._columns for line in lines)
        if self._rows_left <= 0:
            self._start_pager()
            self.write(self._held.getvalue())
        return len(text)

    def _start_pager(self) -> None:
        import subprocess

        # R shows colours. F and X, which a user's own setting replaces, leave the text on the screen afterwards.
        environment = os.environ | {"LESS": f"-R {os.environ.get('LESS', '-FX')}"}
        self._pager = subprocess.Popen(
            self._command,
            shell=True,
            stdin=subprocess.PIPE,
            bufsize=1,
            env=environment,
            encoding=self._terminal.encoding,
            errors="replace",
        )

    def finish(self) -> None:
        if self._pager is None:
            self._terminal.write(self._held.getvalue())
            self._terminal.flush()
        # A pager outlives Ctrl-C, and must not be left to share the terminal with the shell.
        while self._pager and self._pager.returncode is None:
            with suppress(KeyboardInterrupt):
                self._pager.communicate()


@contextmanager
def paged() -> Iterator[None]:
    command = _pager_command()
    if command is None:
        yield
        return
    screenful = _Screenful(sys.stdout, command)
    try:
        with redirect_stdout(cast(TextIO, screenful)):
            yield
    finally:
        screenful.finish()
