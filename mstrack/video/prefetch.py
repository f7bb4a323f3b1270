"""Running a generator on its own thread."""

import queue
import sys
import threading
from collections.abc import Generator
from contextlib import closing, suppress

DEPTH = 4  # items; covers a slow keyframe, and takes 100 MB at 4K


def prefetch_items[T](source: Generator[T]) -> Generator[T]:
    """Yield the items of `source`, which a thread produces up to DEPTH items ahead. Its exceptions are re-raised."""
    items: queue.Queue[T] = queue.Queue(DEPTH)
    errors: list[Exception] = []

    def produce_items() -> None:
        try:
            with closing(source), suppress(queue.ShutDown):
                for item in source:
                    items.put(item)
        except Exception as error:
            errors.append(error)
        finally:
            items.shutdown()

    thread = threading.Thread(target=produce_items, name="mstrack-decode", daemon=True)
    thread.start()
    try:
        with suppress(queue.ShutDown):
            while True:
                yield items.get()
    finally:
        if not sys.is_finalizing():  # at exit the thread is frozen: it cannot be joined, and may hold the queue's lock
            items.shutdown(immediate=True)
            if thread is not threading.current_thread():  # the garbage collector may close this generator there
                thread.join()
    if errors:
        raise errors[0]
