"""The path of a virtual camera: as smooth as keeping its objects in view allows."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.ui.effects.base import Track, compute_corners, enclose_corners

SMOOTHING_DURATION = 1.5  # seconds on each side of a frame; about three standard deviations
CORRECTION_COUNT = 30  # at each scale
PADDING = 0.1  # of the objects' size, kept in view on each side where there is room


class CameraPath(NamedTuple):
    windows: Array
    """(frames, 4) x, y, w, h, inside the image."""
    is_cut: Array
    """(frames,): True where the window is too small for all the objects."""


def plan_camera_path(
    tracks: Sequence[Track], times: Array, image_size: Array, largest_size: Array, zoom: float
) -> CameraPath:
    """Return windows of `largest_size` / `zoom`, which widen up to `largest_size` where the objects need that."""
    targets, all_objects = _enclose_objects(tracks, len(times), image_size, largest_size)
    is_known = np.isfinite(targets[:, 0])
    targets = np.stack([np.interp(times, times[is_known], column[is_known]) for column in targets.T], 1)
    low, high = targets[:, :2], targets[:, 2:]
    scales = ((1 + 2 * PADDING) * (high - low) / largest_size).max(1).clip(1 / zoom, 1)
    sizes = _smooth_within(scales, scales, np.ones(len(times)), times)[:, None] * largest_size
    # The center may move this far from the objects' own. If they are larger than the window, it stays on them.
    slack = abs(sizes - (high - low)) / 2
    slack -= np.minimum(PADDING * (high - low), slack / 2)
    centers, bounds = (low + high) / 2, (sizes / 2, image_size - sizes / 2)
    columns = (centers.clip(*bounds).T, (centers - slack).clip(*bounds).T, (centers + slack).clip(*bounds).T)
    path = np.stack(
        [_smooth_within(values, lower, upper, times) for values, lower, upper in zip(*columns, strict=True)], 1
    )
    return CameraPath(np.c_[path - sizes / 2, sizes], (all_objects[:, 2:] - all_objects[:, :2] > largest_size).any(1))


def _enclose_objects(
    tracks: Sequence[Track], frame_count: int, image_size: Array, largest_size: Array
) -> tuple[Array, Array]:
    """Return each frame's corners around the objects to follow, and around all objects. Without any, they are NaN.

    The track with the most boxes is always followed, and each other one if it fits into `largest_size` too.
    """
    followed, all_objects = np.full((2, frame_count, 4), np.nan)
    for track in sorted(tracks, key=lambda track: -np.count_nonzero(~track.is_lost)):
        frames = track.frames[~track.is_lost]
        corners = compute_corners(track.boxes[~track.is_lost]).clip(0, np.tile(image_size, 2))
        all_objects[frames] = enclose_corners(all_objects[frames], corners)
        joint = enclose_corners(followed[frames], corners)
        fits = (joint[:, 2:] - joint[:, :2] <= largest_size).all(1) | np.isnan(followed[frames, 0])
        followed[frames[fits]] = joint[fits]
    return followed, all_objects


def _smooth_within(values: Array, lower: Array, upper: Array, times: Array) -> Array:
    """Return `values` smoothed in time, between the bounds `lower` and `upper`.

    Where the path breaks its bounds, it is corrected by the smoothed excess, at ever finer scales.
    """
    even_times = np.linspace(0, times[-1], len(times))  # for a variable frame rate
    path, even_lower, even_upper = (np.interp(even_times, times, each) for each in (values, lower, upper))
    radius = min(round(SMOOTHING_DURATION * (len(times) - 1) / max(times[-1], 1e-9)), len(times))
    path = _smooth_values(path, radius)
    while radius := radius * 2 // 3:
        for _ in range(CORRECTION_COUNT):
            path += _smooth_values(path.clip(even_lower, even_upper) - path, radius)
    smoothed: Array = np.interp(times, even_times, path).clip(lower, upper)
    return smoothed


def _smooth_values(values: Array, radius: int) -> Array:
    smoothed: Array = cv2.GaussianBlur(values[None], (2 * radius + 1, 1), radius / 3, borderType=cv2.BORDER_REPLICATE)[
        0
    ]
    return smoothed
