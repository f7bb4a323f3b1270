"""The frames of a rendered video that a user should check."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from mstrack.annotation.review import MAX_GAP_LENGTH
from mstrack.core.arrays import Array
from mstrack.ui.effects.base import Track, compute_corners

type ReviewReason = Literal[
    "untracked", "lost", "doubtful", "out of view", "appears", "disappears", "damaged", "cut off"
]

BORDER_DISTANCE = 0.25  # box sizes; an object this near the border is taken to cross it


class ReviewRange(NamedTuple):
    """The source's frames from `start` up to but not including `stop`. `id` is None unless it concerns one track."""

    start: int
    stop: int
    id: int | None
    reason: ReviewReason
    time: float = 0.0
    """That of `start` in the output, in seconds after its first frame."""


def group_frames(frames: Array, track_id: int | None, reason: ReviewReason, max_gap: int = 0) -> Iterator[ReviewRange]:
    """Yield the runs of the ascending `frames`. A run may have gaps of up to `max_gap` frames."""
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > max_gap + 1) + 1) if len(frames) else ():
        yield ReviewRange(int(run[0]), int(run[-1]) + 1, track_id, reason)


def find_uncertain_ranges(track: Track) -> Iterator[ReviewRange]:
    """Yield the runs of frames without a reliable box. One in which the object is never lost is doubtful."""
    lost_frames = track.frames[track.is_lost]
    for run in group_frames(track.frames[~track.is_reliable], track.id, "lost", MAX_GAP_LENGTH):
        first, last = lost_frames.searchsorted((run.start, run.stop))
        yield run if first < last else run._replace(reason="doubtful")


def find_abrupt_ends(track: Track, is_tracked: Array, size: tuple[int, int]) -> Iterator[ReviewRange]:
    """Yield the frames next to those in which the track starts or ends away from the border of an image of `size`.

    `is_tracked` is True for each frame of the video that the source describes.
    """
    corners, distances = compute_corners(track.boxes), BORDER_DISTANCE * track.boxes[:, 2:]
    is_inside = ((corners[:, :2] > distances) & (corners[:, 2:] < size - distances)).all(1)
    ends: list[tuple[int, ReviewReason]] = [(-1, "appears"), (1, "disappears")]
    for step, reason in ends:
        for frame in np.setdiff1d(track.frames[is_inside] + step, track.frames).tolist():
            if 0 <= frame < len(is_tracked) and is_tracked[frame]:
                yield ReviewRange(frame, frame + 1, track.id, reason)
