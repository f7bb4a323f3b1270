"""Estimation of the color bandwidth from an image's (bands, H, W) feature planes."""

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.segmentation.float_step import NO_DATA_COLOR

AUTO_FACTOR, AUTO_RANGE = 2.5, (2.0, 30.0)  # times the median neighbor distance, so that the window spans the noise
ADAPTIVE_RANGE = 0.5, 2.0  # times the bandwidth
_NOISE_FLOOR = 0.5  # added to distances, so that the noise ratio is stable in a flat image


def _compute_neighbor_distances(planes: Array) -> Array:
    """Return each pixel's color distance to its right or lower neighbor: the smaller, so that edges are not noise."""
    horizontal, vertical = np.zeros((2, *planes.shape[1:]), np.float32)
    for plane in planes:
        horizontal += np.diff(plane, axis=1, append=plane[:, -1:]) ** 2
        vertical += np.diff(plane, axis=0, append=plane[-1:]) ** 2
    distances: Array = np.sqrt(np.minimum(horizontal, vertical))
    distances[distances > NO_DATA_COLOR / 2] = 0
    return distances


def estimate_noise(planes: Array) -> float:
    """Return the median neighbor distance, sampled from strips of rows across the image."""
    strips = [planes[:, top : top + 17] for top in range(0, planes.shape[1], max(planes.shape[1] // 16, 17))]
    distances = np.concatenate([_compute_neighbor_distances(strip)[strip[0] != NO_DATA_COLOR] for strip in strips])
    return float(np.median(distances)) if distances.size else 0.0


def estimate_color_bandwidth(planes: Array) -> float:
    """Return the color bandwidth hr for `color="auto"`."""
    return float(np.clip(AUTO_FACTOR * (estimate_noise(planes) + 1), *AUTO_RANGE))


def compute_adaptive_scales(planes: Array, top: int, bottom: int, radius: int, global_noise: float) -> Array:
    """Return the per-pixel factor on hr for rows `top` to `bottom`: √(local noise / `global_noise`), clipped."""
    padded_top = max(top - radius, 0)
    local_noise = cv2.blur(
        _compute_neighbor_distances(planes[:, padded_top : bottom + radius + 1]), (2 * radius + 1, 2 * radius + 1)
    )
    scales: Array = np.sqrt(
        (local_noise[top - padded_top : bottom - padded_top] + _NOISE_FLOOR) / (global_noise + _NOISE_FLOOR)
    )
    return scales.clip(*ADAPTIVE_RANGE)
