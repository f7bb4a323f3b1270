"""The result of one pass of the tracker, and runs of frames in it."""

from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

MIN_LOST_FRAME_COUNT = 4  # a shorter loss is interpolated
MIN_ENDPOINT_IOU = 0.1  # with the far keyframe; above it, a pass has drifted but is still on the target


class Trajectory(NamedTuple):
    """One target in n consecutive frames: (n, 4) `boxes`, and three (n,) columns."""

    boxes: Array
    confidences: Array
    is_lost: Array
    is_out_of_view: Array
    """True in those lost frames in which the target has left the image."""

    def reverse_time(self) -> Trajectory:
        return Trajectory(*(column[::-1] for column in self))

    def ends_on(self, box: Array) -> bool:
        """Return whether the target is found in the last frame, near `box`."""
        return bool(not self.is_lost[-1] and compute_iou(self.boxes[-1], box) > MIN_ENDPOINT_IOU)


def find_runs(flags: Array) -> Array:
    """Return the (n, 2) start and stop indices of each run of True in `flags`."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def keep_long_losses(is_lost: Array) -> Array:
    """Return `is_lost` without the runs shorter than MIN_LOST_FRAME_COUNT, except one that reaches the end."""
    is_long_loss = np.zeros_like(is_lost)
    for start, stop in find_runs(is_lost):
        is_long_loss[start:stop] = stop - start >= MIN_LOST_FRAME_COUNT or stop == len(is_lost)
    return is_long_loss
