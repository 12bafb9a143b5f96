"""Show the library's log on standard error."""

import logging
import sys

from kbstore.plain import printable


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live status line replaces the stream. URLs and errors are crawled text.
        print(printable(self.format(record)), file=sys.stderr)


def start_log(verbose: bool) -> None:
    handler = _Handler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s" if verbose else "Note: %(message)s"))
    log = logging.getLogger("kbstore")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO if verbose else logging.WARNING)
