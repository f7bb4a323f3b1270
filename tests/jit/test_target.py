"""mstrack's numba target computes what Python does, frees what it allocates, and leaves numba's own target as it is."""

import gc
import sys
import weakref

import numba
import numpy as np
import pytest
from numba.core import postproc

from mstrack.jit.decorators import as_unsigned, inlined, inner
from mstrack.jit.target import EntryDispatcher


@inlined
def clip(value, limit):
    return min(max(value, -limit), limit)


@inner
def read_corners(plane):
    return plane[0, 0] + plane[-1, as_unsigned(1)] + plane[np.int32(-2), -1]


def access_elements(plane):
    plane[-1, 0] = 300.7
    return read_corners(plane), plane[-1, 0], plane.shape


def call_builtins(plane):
    return clip(plane[1, 1], 2.5), min(3, plane[0, 1], 7.5), max((1, 2)), int(-2.7), int(plane[1, 2])


def sum_ranges(plane):
    total = 0
    for start, stop, step in (0, 7, 2), (7, 0, -3), (3, 3, 1), (5, 2, 1), (2, 5, -1), (-4, 4, 4):
        for i in range(start, stop, step):
            total = 3 * total + i
        total += len(np.array([i for i in range(start, stop, step)]))  # noqa: C416
    for i, j in enumerate(range(as_unsigned(1), as_unsigned(len(plane)))):
        total += i * plane[j, 0]
    return total


def slice_rows(plane):
    lengths = np.zeros((13, 13, 3), np.int64)
    for start in range(-6, 7):
        for stop in range(-6, 7):
            rows, row = plane[start:stop], plane[-2, start:stop]
            lengths[start, stop] = rows.size, rows.sum(), row.sum()
    return lengths, plane[1:], plane[2, :-1], plane[:, 1], plane[::2], plane[1][:].strides


def allocate(plane):
    total = np.zeros(plane.shape[1])
    for row in plane:
        total = total + 2 * row
    return total


def assign_overlapping_slices(plane):
    plane[1:] = plane[:-1]
    return plane[2, 1]


def return_view(plane):
    return plane[1]


def index_with_array(plane):
    return plane[np.array([2, 0])][0, 1]


def call_closure(plane):
    def add_first(value):
        return value + plane[0, 1]

    return np.array([add_first(i) for i in range(3)])


@pytest.mark.parametrize(
    "function",
    [
        access_elements,
        call_builtins,
        sum_ranges,
        slice_rows,
        allocate,
        assign_overlapping_slices,
        return_view,
        index_with_array,
        call_closure,
    ],
)
def test_result_equals_that_of_python_and_argument_is_released(function):
    plane, expected_plane = np.arange(12).reshape(3, 4).copy(), np.arange(12).reshape(3, 4)
    np.testing.assert_equal(EntryDispatcher(function)(plane), function(expected_plane))
    np.testing.assert_equal(plane, expected_plane)
    reference = weakref.ref(plane)
    del plane
    gc.collect()  # the compiler's exceptions refer to the first call's arguments
    assert reference() is None


def test_exception_carries_a_computed_value():
    def check_value(values):
        if values[0] > 0:
            raise ValueError("positive", values[0])

    with pytest.raises(ValueError, match=r"'positive', 1\.0"):
        EntryDispatcher(check_value)(np.ones(1))


def test_subroutine_can_print(capsys):
    print_value = inner(lambda value: print(value))
    EntryDispatcher(lambda: print_value(1.5))()
    assert capsys.readouterr().out == "1.5\n"


def test_returned_view_keeps_its_array_alive():
    plane = np.ones((3, 4))
    reference_count = sys.getrefcount(plane)
    row = EntryDispatcher(return_view)(plane)
    assert (sys.getrefcount(plane), row.sum()) == (reference_count + 1, 4)


@pytest.mark.parametrize("index", [(0, 4), (3, 0), (-4, 0)])
def test_bounds_checking_mode_covers_subroutines(monkeypatch, index):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    read_element = inner(lambda plane, index: plane[index])
    with pytest.raises(IndexError):
        EntryDispatcher(lambda plane, index: read_element(plane, index))(np.ones((3, 4)), index)


def test_overloaded_methods_compile_for_both_targets_in_any_order():
    def sum_copy(plane):
        return plane.copy().max() + np.zeros_like(plane).sum()

    for compile_function in EntryDispatcher, numba.njit, EntryDispatcher:
        assert compile_function(sum_copy)(np.ones((2, 3))) == 1


def test_numba_is_unchanged_after_a_compilation_and_after_an_error():
    postprocess = postproc.PostProcessor.run
    assert EntryDispatcher(lambda: clip(5, 2))() == 2
    with pytest.raises(numba.TypingError):
        EntryDispatcher(lambda: clip("a", 2))()
    assert gc.isenabled()
    assert postproc.PostProcessor.run is postprocess
    assert numba.njit(lambda: clip(-5, 2))() == -2
    assert EntryDispatcher(lambda: clip(7, 2))() == 2
