"""Messages, progress and Ctrl-C. Standard output is reserved for results."""

import functools
import logging
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager

lazy from rich import console, live, progress, spinner

from mstrack.jit import monitor

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C
PRINTED_DOUBT_COUNT = 3


def print_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def format_doubts(doubts: Sequence[tuple[int, int, float]]) -> str:
    """Return a sentence to append to a message, which names the first of `doubts` (frame, id, doubt), if any."""
    names = ", ".join(f"frame {frame} of track {track_id}" for frame, track_id, _ in doubts[:PRINTED_DOUBT_COUNT])
    return f" Review first: {names}." if names else ""


class StderrLogHandler(logging.Handler):
    """Prints log records to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@functools.cache
def _get_console() -> console.Console:
    """Return the console of standard error. Displays that share it can be nested."""
    return console.Console(stderr=True)


@functools.cache
def _get_spinner() -> spinner.Spinner:
    return spinner.Spinner("line")


def show_compilation() -> AbstractContextManager[object]:
    """Return a context that draws a spinner, with the count of compiled functions."""
    _get_spinner().update(text=f"Compiling function {monitor.status.function_count}")
    return live.Live(_get_spinner(), console=_get_console(), transient=True, redirect_stdout=False)


@contextmanager
def show_progress(total: int | None, unit: str = "", *, shown: bool = True) -> Generator[Callable[[float], None]]:
    """Yield a function that advances a progress bar by an amount. The bar is drawn only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return

    class RateColumn(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            return f"{task.speed or 0:.0f} {unit}/s"

    count_columns = (progress.MofNCompleteColumn(), RateColumn()) if unit else (progress.TaskProgressColumn(),)
    columns = progress.BarColumn(), *count_columns, progress.TimeRemainingColumn()
    with progress.Progress(
        *columns, console=_get_console(), transient=True, redirect_stdout=False, get_time=monitor.get_run_time
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def catch_interrupt() -> Generator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets. A second signal raises KeyboardInterrupt."""
    stop = threading.Event()

    def handle_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
