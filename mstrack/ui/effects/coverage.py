"""The regions to blur so that an object stays covered, also where its box is doubtful or missing.

A frame with a reliable box is an anchor. Any other frame is covered from the anchors before and after it, by regions
that follow the object's probable motion and grow with the time from the anchor, as the spread of a random walk does.
"""

from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_centers
from mstrack.ui.effects.base import Track, compute_corners, enclose_corners, pad_corners

DEFAULT_MARGIN = 0.25  # of the box's size, on each side
MIN_MARGIN = 3  # pixels
DOUBT_MARGIN = 0.5  # box sizes that are added to the margin at a confidence of 0
HOLD_DURATION = 0.5  # seconds for which an object is covered before it appears and after it disappears
MAX_EXIT_HOLD_DURATION = 5.0  # as above, for one that crosses the border slowly
MAX_BRIDGED_DURATION = 2.0  # seconds; an object that is hidden no longer than this is covered throughout
VELOCITY_DURATION = 0.25  # seconds before an anchor over which the velocity is measured
COAST_DURATION = 1.5  # seconds; the time constant with which that velocity decays
SIZE_SPREAD, SPEED_SPREAD = 0.6, 0.5  # a region's padding after 1 s: in box sizes, and in seconds at that velocity
HIDDEN_SPREAD_SCALE = 0.2  # of that padding, where the object is said to be hidden
MAX_SPREAD_DURATION = 4.0  # seconds after which the padding stops growing
MAX_INWARD_SPREAD_DURATION = 0.3  # as above, away from the border by which the object has left
EXIT_DURATION = 0.2  # seconds; an object is leaving if its box then extends past the border by MIN_EXIT_FRACTION
MIN_EXIT_FRACTION = 0.3


class _Anchors(NamedTuple):
    """For each of n frames, its nearest anchor in one direction of time."""

    boxes: Array
    """(n, 4), NaN if there is none."""
    delays: Array
    """(n,) seconds between the anchor and the frame, infinite if there is none."""
    velocities: Array
    """(n, 2) pixels a second, toward the frame."""
    is_exit: Array
    """(n, 2): whether the object is leaving the image in x, and in y."""

    def select_frames(self, selection: Array | slice) -> _Anchors:
        return _Anchors(*(column[selection] for column in self))

    @property
    def speeds(self) -> Array:
        speeds: Array = np.linalg.norm(self.velocities, axis=1)
        return speeds


def compute_blur_regions(track: Track, times: Array, size: tuple[int, int], margin: float) -> tuple[Array, Array]:
    """Return (m,) frames, which may repeat, and the (m, 4) corners of a region in each, which may leave the image.

    `times` are those of all the video's frames, and `size` is its width and height.
    """
    start, stop = times.searchsorted(times[track.frames[[0, -1]]] + np.array([-1, 1]) * MAX_EXIT_HOLD_DURATION)
    frames, times, rows = np.arange(start, stop), times[start:stop], track.frames - start
    boxes, confidences = np.full((len(frames), 4), np.nan), np.zeros(len(frames))
    boxes[rows], confidences[rows] = track.boxes, track.confidences.clip(0, 1)
    is_anchor, has_row = np.zeros((2, len(frames)), bool)
    is_anchor[rows], has_row[rows] = track.is_reliable, True
    if not is_anchor.any() and not (is_anchor := np.isfinite(boxes[:, 0])).any():
        return frames[:0], boxes[:0]
    before = _find_anchors(boxes, is_anchor, times, size)
    after = _find_anchors(boxes[::-1], is_anchor[::-1], -times[::-1], size).select_frames(np.s_[::-1])

    since_row = times - np.maximum.accumulate(np.where(has_row, times, -np.inf))
    until_row = np.minimum.accumulate(np.where(has_row, times, np.inf)[::-1])[::-1] - times
    is_bridged = since_row + until_row <= MAX_BRIDGED_DURATION
    parts = [(frames, _cover_boxes(boxes, margin + DOUBT_MARGIN * (1 - confidences[:, None])))]
    for near, far, row_delays in (before, after, since_row), (after, before, until_row):
        is_covered = ~is_anchor & (is_bridged | (row_delays <= _compute_hold_durations(near)))
        spread_scales = np.where(has_row[is_covered], 1, HIDDEN_SPREAD_SCALE)[:, None]
        regions = _predict_regions(near.select_frames(is_covered), far.select_frames(is_covered), spread_scales, margin)
        parts.append((frames[is_covered], regions))
    frames, corners = map(np.concatenate, zip(*parts, strict=True))
    exists = np.isfinite(corners).all(1)
    return frames[exists], corners[exists]


def _cover_boxes(boxes: Array, margins: Array) -> Array:
    """Return the corners of consecutive `boxes` with `margins`, extended halfway to their neighbors for motion blur."""
    corners = _add_margin(compute_corners(boxes), boxes, margins)
    midpoints = np.pad((corners[:-1] + corners[1:]) / 2, ((1, 1), (0, 0)), constant_values=np.nan)
    return enclose_corners(corners, enclose_corners(midpoints[:-1], midpoints[1:]))


def _find_anchors(boxes: Array, is_anchor: Array, times: Array, size: tuple[int, int]) -> _Anchors:
    """Return the latest anchor at or before each frame."""
    anchors = np.flatnonzero(is_anchor)
    anchor_boxes, anchor_times, centers = boxes[anchors], times[anchors], compute_centers(boxes[anchors])
    earlier = (anchor_times.searchsorted(anchor_times - VELOCITY_DURATION, "right") - 1).clip(0)
    earlier += (anchor_times - anchor_times[earlier] > MAX_BRIDGED_DURATION).astype(int)  # from before an absence
    velocities = (centers - centers[earlier]) / np.maximum(anchor_times - anchor_times[earlier], 1e-9)[:, None]
    later_centers = centers + velocities * EXIT_DURATION
    is_exit = np.minimum(later_centers, size - later_centers) < (0.5 - MIN_EXIT_FRACTION) * anchor_boxes[:, 2:]
    indices = np.cumsum(is_anchor) - 1
    return _Anchors(
        np.where(indices[:, None] >= 0, anchor_boxes[indices], np.nan),
        np.where(indices >= 0, times - anchor_times[indices], np.inf),
        velocities[indices],
        is_exit[indices],
    )


def _compute_hold_durations(anchors: _Anchors) -> Array:
    """An object that is leaving is covered for twice the time in which it moves by its own size."""
    crossing_durations = (anchors.boxes[:, 2:] / np.maximum(abs(anchors.velocities), 1e-9) * anchors.is_exit).max(1)
    durations: Array = (2 * crossing_durations).clip(HOLD_DURATION, MAX_EXIT_HOLD_DURATION)
    return durations


def _predict_regions(near: _Anchors, far: _Anchors, spread_scales: Array, margin: float) -> Array:
    """Return the corners of where the object may have moved to from `near`, on its way to `far`, if there is one."""
    corners = compute_corners(near.boxes)
    # Between two anchors, the spread is that of a Brownian bridge, and is 0 at both.
    durations = np.minimum(1 / (1 / near.delays + 1 / far.delays + 1e-9), MAX_SPREAD_DURATION)[:, None]
    displacements = near.velocities * COAST_DURATION * -np.expm1(-durations / COAST_DURATION)
    regions = enclose_corners(corners, corners + np.tile(displacements, 2))
    is_direct = np.isfinite(near.delays) & ~(near.is_exit.any(1) & far.is_exit.any(1))
    fractions = np.where(is_direct, near.delays, np.nan) / (near.delays + far.delays)
    regions = enclose_corners(regions, corners + fractions[:, None] * (compute_corners(far.boxes) - corners))
    durations = np.where(near.is_exit, np.minimum(durations, MAX_INWARD_SPREAD_DURATION), durations)
    spreads = (SIZE_SPREAD * _compute_sizes(near.boxes) + SPEED_SPREAD * near.speeds[:, None]) * np.sqrt(durations)
    return _add_margin(pad_corners(regions, spread_scales * spreads), near.boxes, margin)


def _compute_sizes(boxes: Array) -> Array:
    """Return each box's width and height, raised to their geometric mean: a thin box errs as much across as along."""
    sizes: Array = np.maximum(boxes[:, 2:], np.sqrt(boxes[:, 2:].prod(1, keepdims=True)))
    return sizes


def _add_margin(corners: Array, boxes: Array, margins: Array | float) -> Array:
    return pad_corners(corners, np.maximum(margins * _compute_sizes(boxes), MIN_MARGIN))
