"""Scratch memory. Nothing in it is read after the call that wrote it, unless that call says so."""

import threading
from typing import Annotated

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.records import Ref, allocate_record
from mstrack.tracking.patch import (
    BIN_COUNT,
    CELL_COUNT,
    ORIENTATION_COUNT,
    PIXEL_COUNT,
    SAMPLE_COUNT,
    FeatureMaps,
    PatchData,
    SampleMap,
)

MAX_CUE_COUNT = 4
START_COUNT, MAX_STEP_COUNT = 4, 12  # of mean shift: its starts, and its steps for each of two bandwidths


class Buffers:
    spectrum: FeatureMaps
    gray: Annotated[Array, np.float32, (PIXEL_COUNT + 2, PIXEL_COUNT)]  # with a repeated row above and below
    votes: Annotated[Array, np.float32, (2, 2 * ORIENTATION_COUNT, PIXEL_COUNT)]
    sums: Annotated[Array, np.float32, (10, CELL_COUNT + 2, CELL_COUNT)]
    colors: Annotated[Array, np.float32, (3, SAMPLE_COUNT, SAMPLE_COUNT)]
    cue_responses: Annotated[Array, np.float32, (MAX_CUE_COUNT, SAMPLE_COUNT, SAMPLE_COUNT)]
    response: SampleMap
    weights: SampleMap
    cell_maps: Annotated[Array, np.float32, (2, CELL_COUNT, CELL_COUNT)]
    half_map: Annotated[Array, np.float32, (CELL_COUNT, SAMPLE_COUNT)]  # cells down, samples across
    histogram: Annotated[Array, np.float32, (BIN_COUNT,)]
    smoothed_histogram: Annotated[Array, np.float32, (BIN_COUNT,)]
    x_values: Annotated[Array, np.float32, (PIXEL_COUNT,)]
    y_values: Annotated[Array, np.float32, (PIXEL_COUNT,)]
    offsets: Annotated[Array, np.int64, (4 * PIXEL_COUNT,)]
    packed_colors: Annotated[Array, np.int32, (4 * PIXEL_COUNT,)]
    linear_system: Annotated[Array, np.float64, (5, 6)]
    paths: Annotated[Array, np.float64, (START_COUNT, 2 * MAX_STEP_COUNT + 1, 2)]
    step_counts: Annotated[Array, np.int64, (START_COUNT,)]
    best_start: int


class Workspace:
    """For one thread at a time. Any number of trackers may share it, which keeps it in the CPU's cache."""

    def __init__(self) -> None:
        self.buffers = allocate_record(Buffers)
        self.patch_pool: list[Ref[PatchData]] = []
        # Views into `buffers`, since reading a record's field from Python takes microseconds.
        self.cue_responses: list[Array] = list(self.buffers[0].cue_responses)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.workspace = Workspace()


_thread_state = _ThreadState()


def get_thread_workspace() -> Workspace:
    return _thread_state.workspace
