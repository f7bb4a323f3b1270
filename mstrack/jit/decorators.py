"""Decorators that compile functions with numba: without the GIL, and cached if a directory is writable."""

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock as _compiler_lock

from mstrack.jit.cache import Cache
from mstrack.jit.target import EntryDispatcher

as_unsigned: Callable[[Any], Any] = np.uintp
"""Casts an index to unsigned, which removes numba's negative-index check from a hot loop."""

if sys.platform != "win32":
    # A child that is forked while another thread holds the compiler lock would deadlock.
    os.register_at_fork(
        before=_compiler_lock.acquire, after_in_parent=_compiler_lock.release, after_in_child=_compiler_lock.release
    )


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile and cache a function that Python calls."""
    dispatcher = EntryDispatcher(function)
    with contextlib.suppress(RuntimeError):  # no writable directory: compile on each run
        dispatcher._cache = Cache(function)
    return cast("F", dispatcher)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls. It has no reference counting, so it cannot allocate."""
    return cast("F", numba.extending.register_jitable(_nrt=False)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function as `inner` does, and force it to be inlined into its callers."""
    return cast("F", numba.extending.register_jitable(_nrt=False, forceinline=True)(function))
