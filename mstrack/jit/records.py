"""Structs that compiled loops and mypy both understand.

A struct is declared as a class with annotated fields, and lives in a NumPy structured array of length 1. numba
dispatches on such an array in 0.4 µs, against 7 µs for a structured scalar.

    class Filter:
        weights: Annotated[Array, np.float32, (32, 32)]
        rate: float

    model = allocate_record(Filter)  # model[0] is a Filter
"""

import dataclasses
import functools
from typing import Any, Literal, Protocol, cast, get_args, get_type_hints

import numpy as np

CACHE_LINE_BYTES = 64


class Ref[T](Protocol):
    """An array that holds one record with the fields of T."""

    def __getitem__(self, index: Literal[0], /) -> T: ...


@functools.cache
def _create_dtype(layout: type) -> np.dtype[np.void]:
    hints = get_type_hints(layout, include_extras=True)
    fields = [(name, *(get_args(hint)[1:] or [hint])) for name, hint in hints.items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


def allocate_record[T](layout: type[T]) -> Ref[T]:
    """Return a zeroed record that starts on a cache line. Declare its arrays first, so that they are aligned too."""
    dtype = _create_dtype(cast("type", layout))
    memory = np.zeros(dtype.itemsize + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return cast("Ref[T]", memory[start : start + dtype.itemsize].view(dtype))


def copy_record[T](record: Ref[T]) -> bytes:
    return cast("np.ndarray", record).view(np.uint8).tobytes()


def restore_record[T](record: Ref[T], content: bytes) -> None:
    """Overwrite `record` in place with the result of `copy_record`, so that views of its fields stay valid."""
    cast("np.ndarray", record).view(np.uint8)[:] = np.frombuffer(content, np.uint8)


def as_record[T](values: T) -> Ref[T]:
    """Return a record with the numbers of a frozen dataclass. Equal values share one, so it must not be modified."""
    return cast("Ref[T]", _convert_dataclass(values))


@functools.lru_cache
def _convert_dataclass(values: Any) -> Any:
    return np.array([dataclasses.astuple(values)], _create_dtype(cast("type", type(values))))
