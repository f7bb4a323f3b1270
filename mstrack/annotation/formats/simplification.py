"""Few keyframes, for tools that interpolate linearly between them."""

from collections.abc import Iterator

import numpy as np

from mstrack.annotation.formats.snapshot import BoxTable
from mstrack.core.boxes import compute_iou

MIN_IOU = 0.9  # of the interpolated box with ours, in every frame; above this, keyframes only record jitter


def simplify_track(track: BoxTable) -> Iterator[tuple[int, list[float], bool]]:
    """Keep the ends of each run of consecutive frames, the user's keyframes, and the frames where the path bends.

    Yields each kept frame, its box, and whether it ends a run. This is the Douglas-Peucker method, with all segments
    split in one step.
    """
    frames, _, boxes, is_keyframe, _ = track
    is_run_end = np.diff(frames, append=-1) != 1
    is_kept = is_keyframe | is_run_end | np.roll(is_run_end, 1)
    candidates = np.flatnonzero(~is_kept)
    while len(candidates):
        vertices = np.flatnonzero(is_kept)
        segments = vertices.searchsorted(candidates)
        before, after = vertices[segments - 1], vertices[segments]
        fractions = (candidates - before) / (after - before)
        errors = 1 - compute_iou(boxes[before] + fractions[:, None] * (boxes[after] - boxes[before]), boxes[candidates])
        starts = np.flatnonzero(np.diff(segments, prepend=-1))
        counts = np.diff(starts, append=len(candidates))
        needs_split = np.repeat(np.maximum.reduceat(errors, starts) > 1 - MIN_IOU, counts)
        # No split is near an end, which bounds the number of iterations.
        scores = np.where(abs(fractions - 0.5) < 0.45, errors - 1e-9 * fractions, -1)
        is_split = needs_split & (scores == np.repeat(np.maximum.reduceat(scores, starts), counts))
        is_kept[candidates[is_split]] = True
        candidates = candidates[needs_split & ~is_split]
    return zip(frames[is_kept].tolist(), boxes[is_kept].tolist(), is_run_end[is_kept].tolist(), strict=True)
