"""Tracking back from a redetection. What was elsewhere while the target was in sight is a distractor."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mstrack.annotation.exits import find_frames_after_exit
from mstrack.annotation.trajectory import Trajectory, find_runs, keep_long_losses
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

MAX_BACKTRACK_LENGTH = 150  # frames
MAX_BACKTRACK_RATIO = 2  # of the frames of all backtracks to those of the pass, beyond the first backtrack
BACKTRACK_DELAY = 15  # frames after the redetection; an earlier box may be partly on an occluder, and follow that
REFERENCE_FRAME_COUNT = 10  # confident frames before the loss, in which a backtrack is compared with the pass
MIN_REFERENCE_CONFIDENCE = 0.5
MAX_DISTINCT_IOU = 0.1  # between a backtrack and the pass, for them to be on different objects


class Redetection(NamedTuple):
    """Indices of a pass: a run of frames that follows a loss, and the earlier frames to compare its origin with."""

    indices: range
    reference_indices: tuple[int, ...]
    backtrack_start: int
    """The index to track back from, to `reference_indices[0]`."""


class Origin(Enum):
    """Where a backtrack is, in the reference frames."""

    SAME_OBJECT = auto()
    OTHER_OBJECT = auto()
    UNKNOWN = auto()


def find_redetections(trajectory: Trajectory) -> list[Redetection]:
    """Return those before any exit that can be tracked back from, at a bounded total cost."""
    confident_indices = np.flatnonzero(_is_confident(trajectory))
    redetections, frame_budget = [], MAX_BACKTRACK_LENGTH + MAX_BACKTRACK_RATIO * len(trajectory.boxes)
    for start, stop in find_runs(~keep_long_losses(trajectory.is_lost) & ~find_frames_after_exit(trajectory))[
        1:
    ].tolist():
        references = confident_indices[: confident_indices.searchsorted(start)][-REFERENCE_FRAME_COUNT:]
        backtrack_start = start + int(np.flatnonzero(~trajectory.is_lost[start:stop][: BACKTRACK_DELAY + 1])[-1])
        references = references[references >= backtrack_start - min(MAX_BACKTRACK_LENGTH, frame_budget)].tolist()
        if references:
            redetections.append(Redetection(range(start, stop), tuple(references), backtrack_start))
            frame_budget -= backtrack_start - references[0]
    return redetections


def find_distractor_frames(trajectory: Trajectory, backtracks: Mapping[Redetection, Trajectory]) -> Array:
    """Return whether each box of `trajectory` is on another object. `backtracks` are in the order of their tracking."""
    is_distractor = np.zeros_like(trajectory.is_lost)
    for redetection, backtrack in backtracks.items():
        origin = _find_origin(trajectory, redetection, backtrack)
        follows_distractor = is_distractor[redetection.reference_indices[-1]]
        is_distractor[redetection.indices] = origin is (
            Origin.SAME_OBJECT if follows_distractor else Origin.OTHER_OBJECT
        )
    return is_distractor & ~trajectory.is_lost


def _is_confident(trajectory: Trajectory) -> Array:
    is_confident: Array = ~trajectory.is_lost & (trajectory.confidences >= MIN_REFERENCE_CONFIDENCE)
    return is_confident


def _find_origin(trajectory: Trajectory, redetection: Redetection, backtrack: Trajectory) -> Origin:
    references = np.array(redetection.reference_indices)
    offsets = redetection.backtrack_start - references
    # After a doubtful frame of its own, the backtrack may be on any object.
    is_valid = np.logical_and.accumulate(_is_confident(backtrack))[offsets]
    if is_valid.mean() < 0.5:
        return Origin.UNKNOWN
    ious = compute_iou(backtrack.boxes[offsets], trajectory.boxes[references])[is_valid]
    return Origin.OTHER_OBJECT if ious.max() < MAX_DISTINCT_IOU else Origin.SAME_OBJECT
