"""One changing line on a terminal, for work that takes a while."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kbstore.activity import Show
from kbstore.core.text import printable

# The line appears after this many seconds, so quick commands neither flicker nor import Rich.
DELAY = 0.5


class _Line:
    """Holds a text for each running activity, and shows the one that began last."""

    def __init__(self) -> None:
        self.texts: dict[object, str] = {}
        self._mutex = threading.Lock()
        self._cleanup = ExitStack()

    def add(self, key: object) -> None:
        with self._mutex:
            if not self.texts:
                timer = threading.Timer(DELAY, self._draw)
                self._cleanup.callback(timer.join)
                self._cleanup.callback(timer.cancel)
                timer.start()
            self.texts[key] = "Starting"

    def remove(self, key: object) -> None:
        with self._mutex:
            del self.texts[key]
            if not self.texts:
                self._cleanup.close()

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots", style="green")

        def latest() -> Spinner:
            spinner.update(text=Text(printable(["", *self.texts.values()][-1])))
            return spinner

        console = Console(stderr=True, soft_wrap=True)
        # If the work has just ended, `remove` is waiting for this thread, and will then close the display.
        self._cleanup.enter_context(
            Live(console=console, get_renderable=latest, transient=True, redirect_stdout=False, refresh_per_second=8)
        )


_LINE = _Line()


@contextmanager
def live_status() -> Iterator[Show]:
    """Yield a function that sets the line's text. It does nothing unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    key = object()

    def show(text: str) -> None:
        if key in _LINE.texts:
            _LINE.texts[key] = text

    _LINE.add(key)
    try:
        yield show
    finally:
        _LINE.remove(key)
