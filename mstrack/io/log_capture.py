"""Capturing the package's warnings, to show them somewhere other than the log."""

import logging
import threading
from collections.abc import Generator
from contextlib import contextmanager


class _WarningCollector(logging.Handler):
    def __init__(self, thread_id: int | None) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread_id = thread_id

    def emit(self, record: logging.LogRecord) -> None:
        if self._thread_id in (None, record.thread) and (message := record.getMessage()) not in self.messages:
            self.messages.append(message)


@contextmanager
def collect_warnings(*, all_threads: bool = False) -> Generator[list[str]]:
    """Yield a list that receives each distinct warning of the "mstrack" logger, by default from this thread only."""
    logger, collector = logging.getLogger("mstrack"), _WarningCollector(None if all_threads else threading.get_ident())
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
