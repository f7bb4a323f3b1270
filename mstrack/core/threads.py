"""A shared thread pool. Compiled loops release the GIL, so threads run in parallel, and the pool is fork-safe."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mstrack.core.validation import as_integer


def get_thread_count(threads: int | None) -> int:
    """Return `threads` after validation, or for None the number of cores that this process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    return as_integer(threads, "threads", minimum=1)


@functools.cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Return the executor for `process_id`. A forked child inherits no threads, so it needs its own."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, 4), "mstrack")


def parallel_map[T, R](function: Callable[[T], R], items: Sequence[T], threads: int | None = None) -> list[R]:
    """Apply `function` to each item, and return the results in order.

    The calling thread also processes items, so a saturated pool cannot block it.
    """
    results: list[Any] = [None] * len(items)
    pending_indices = list(reversed(range(len(items))))

    def process_items() -> None:
        try:
            while pending_indices:
                try:
                    index = pending_indices.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            pending_indices.clear()  # an error or Ctrl-C in one thread stops the others

    worker_count = min(get_thread_count(threads), len(items)) - 1
    futures = [_get_executor(os.getpid()).submit(process_items) for _ in range(worker_count)]
    process_items()
    for future in futures:
        if not future.cancel():
            future.result()
    return results
