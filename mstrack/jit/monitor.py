"""Reports of compilation, for progress displays. This module does not import numba."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

logger = logging.getLogger(__name__)


@dataclass
class CompilationStatus:
    function_count: int = 0
    """The functions whose compilation has started in this process."""
    seconds: float = 0.0
    """The wall time of the finished compilations."""
    show_indicator: Callable[[], AbstractContextManager[object]] = nullcontext
    """Returns a context that is entered for the duration of each compilation."""


status = CompilationStatus()


def get_run_time() -> float:
    """Return the seconds of a clock that leaves out the finished compilations, for rates and time estimates."""
    return time.perf_counter() - status.seconds


@contextmanager
def report_compilation() -> Generator[None]:
    """Update `status` for one compilation, and log the first. The caller holds the compiler lock."""
    if not status.function_count:
        logger.info("First run: compiling for this processor, which takes some seconds. Later runs skip this step.")
    status.function_count += 1
    start_time = time.perf_counter()
    try:
        with status.show_indicator():
            yield
    finally:
        status.seconds += time.perf_counter() - start_time
