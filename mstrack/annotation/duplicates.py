"""Keeping two tracks off one object.

Spans are filled independently, and the project records the frames in which the boxes of two tracks overlap. Which
track gives way is a function of those frames, the boxes and the keyframes. So it does not depend on the order of
edits or of filling, and a box is restored when its cause is removed.
"""

import functools
from collections.abc import Callable

import numpy as np

from mstrack.annotation.database import Database, Overlaps
from mstrack.annotation.trajectory import find_runs
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_centers, compute_iou

MIN_DUPLICATE_FRAME_COUNT = 5  # a shorter overlap is a crossing, and a shorter gap does not end an overlap
MIN_DUPLICATE_IOU = 0.6  # the median over a run of overlapping frames
MIN_CROSSING_DISTANCE = 0.2  # box sides; how far one box moves relative to the other in a crossing
MAX_SHORT_CROSSING_LENGTH = 25  # frames; for this long, both boxes may stay on the front object and then separate
MAX_CROSSING_RESIDUAL = 0.22  # the RMS deviation from uniform motion in any other crossing, relative to that distance
MIN_CONFIDENCE_LEAD = 0.1  # the mean over a run; with less, the object may belong to either track, so both give way
MIN_CLAIMED_FRACTION = 0.5  # of the boxes of a proposed return, for it to be another track's object


def resolve_duplicates(database: Database) -> None:
    """Update the rows of each track whose overlaps have changed, once it and the tracks that it overlaps are filled."""
    get_keyframes = functools.cache(
        lambda track_id: np.array(database.get_keyframe_frames(track_id), int).reshape(-1, 2)
    )
    with database.transaction():
        for track_id in database.get_unresolved_tracks():
            _resolve_track(database, track_id, get_keyframes)


def _resolve_track(database: Database, track_id: int, get_keyframes: Callable[[int], Array]) -> None:
    """`get_keyframes` returns the (n, 2) frames of a track's keyframes, each with 1 if it is a cut."""
    duplicate_runs, claimed_frames = [], []
    for other_id, overlaps in database.get_overlaps(track_id).items():
        if overlaps.is_keyframe.all():
            continue
        label_frames = overlaps.frames[~overlaps.is_return]
        is_anchored, is_other_anchored = (
            _is_in_anchored_span(overlaps.frames, label_frames, get_keyframes(each_id))
            for each_id in (track_id, other_id)
        )
        claimed_frames += overlaps.frames[overlaps.is_return & ~is_anchored].tolist()
        confidence_leads = overlaps.confidences - overlaps.other_confidences
        for run in _split_runs(overlaps.frames, np.flatnonzero(~overlaps.is_return)):
            is_weaker = confidence_leads[run].sum() < MIN_CONFIDENCE_LEAD * len(run)
            yielding = run[~is_anchored[run] & (is_other_anchored[run] | is_weaker)]
            if len(yielding) and is_one_object(overlaps, run):
                parts = (overlaps.frames[part].tolist() for part in _split_runs(overlaps.frames, yielding))
                duplicate_runs += [range(frames[0], frames[-1] + 1) for frames in parts]
    duplicates = [(run, _select_review_frame(run, get_keyframes(track_id)[:, 0])) for run in duplicate_runs]
    database.save_resolution(track_id, duplicates, _find_claimed_returns(database, track_id, claimed_frames))


def is_one_object(overlaps: Overlaps, run: Array) -> bool:
    """Return whether the rows `run` of `overlaps` are two boxes on one object, and not two objects that cross."""
    boxes, other_boxes, frames = overlaps.boxes[run], overlaps.other_boxes[run], overlaps.frames[run]
    if len(run) < MIN_DUPLICATE_FRAME_COUNT or np.median(compute_iou(boxes, other_boxes)) < MIN_DUPLICATE_IOU:
        return False
    sizes = (boxes[:, 2:] + other_boxes[:, 2:]) / 2
    offsets = (compute_centers(boxes) - compute_centers(other_boxes)) / sizes
    times = (frames - frames[0]) / (frames[-1] - frames[0])
    origin, displacement = offsets[0], offsets[-1] - offsets[0]
    residual = np.linalg.norm(offsets - origin - np.outer(times, displacement)) / np.sqrt(len(run))
    distance = np.linalg.norm(displacement)
    has_changed_sides = len(run) <= MAX_SHORT_CROSSING_LENGTH and offsets[0] @ offsets[-1] < 0
    is_crossing = distance >= MIN_CROSSING_DISTANCE and (
        has_changed_sides or residual <= MAX_CROSSING_RESIDUAL * distance
    )
    return not is_crossing


def _is_in_anchored_span(frames: Array, overlap_frames: Array, keyframes: Array) -> Array:
    """Return whether each of `frames` is in a span that starts or stops at a keyframe among `overlap_frames`.

    There the user drew the box on the other track's object, so the span never gives way to that track. A cut does
    not count, since the user did not draw its box.
    """
    keyframe_frames, is_cut = keyframes.T
    is_overlapped = np.r_[False, np.isin(keyframe_frames, overlap_frames) & (is_cut == 0), False]
    span_indices = keyframe_frames.searchsorted(frames, "right")
    is_anchored: Array = is_overlapped[span_indices] | is_overlapped[span_indices + 1]
    return is_anchored


def _split_runs(frames: Array, indices: Array) -> list[Array]:
    """Split `indices` wherever their `frames` have a gap of MIN_DUPLICATE_FRAME_COUNT or more."""
    return np.split(indices, np.flatnonzero(np.diff(frames[indices]) > MIN_DUPLICATE_FRAME_COUNT) + 1)


def _select_review_frame(run: range, keyframe_frames: Array) -> int:
    """Return the end of `run` that is nearer to a keyframe, since tracking reached the error from there."""
    return min(run[0], run[-1], key=lambda frame: np.abs(keyframe_frames - frame).min())


def _find_claimed_returns(database: Database, track_id: int, claimed_frames: list[int]) -> list[range]:
    """Return the frames of each proposed return whose boxes are mostly in `claimed_frames`."""
    if not claimed_frames:
        return []
    frames, has_box = np.array(database.get_return_frames(track_id), int).T
    is_return = np.isin(np.arange(frames[0], frames[-1] + 1), frames)
    return [
        range(start, stop)
        for start, stop in (find_runs(is_return) + frames[0]).tolist()
        if np.isin(frames[(frames >= start) & (frames < stop) & (has_box > 0)], claimed_frames).mean()
        >= MIN_CLAIMED_FRACTION
    ]
