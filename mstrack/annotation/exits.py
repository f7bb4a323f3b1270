"""Where a pass's object leaves the image, and what the pass finds after that."""

import numpy as np

from mstrack.annotation.trajectory import MIN_LOST_FRAME_COUNT, Trajectory, find_runs, keep_long_losses
from mstrack.core.arrays import Array


def find_frames_after_exit(trajectory: Trajectory) -> Array:
    """Return True from the first frame on in which the object is out of view, unless it is found again at once."""
    is_after_exit: Array = np.logical_or.accumulate(trajectory.is_out_of_view & keep_long_losses(trajectory.is_lost))
    return is_after_exit


def discard_returns(trajectory: Trajectory, end_box: Array | None = None) -> Trajectory:
    """Return `trajectory` with the object lost from its exit on, since what appears later may be another object.

    The last return is kept if it leads to `end_box`, the keyframe in the last frame.
    """
    is_discarded = find_frames_after_exit(trajectory)
    if end_box is not None and is_discarded.any() and trajectory.ends_on(end_box):
        is_discarded[find_runs(keep_long_losses(trajectory.is_lost))[-1, 1] :] = False
    return trajectory._replace(is_lost=trajectory.is_lost | is_discarded)


def find_returns(trajectory: Trajectory, is_absent: Array) -> list[range]:
    """Return the index ranges, among the frames of `is_absent`, in which the object may be in the image again.

    Each lasts from a redetection to the next exit, and so includes any loss inside the image.
    """
    is_inside = ~(trajectory.is_out_of_view & keep_long_losses(trajectory.is_lost)) & is_absent
    return [
        range(start, stop)
        for start, stop in find_runs(is_inside).tolist()
        if np.count_nonzero(~trajectory.is_lost[start:stop]) >= MIN_LOST_FRAME_COUNT
    ]
