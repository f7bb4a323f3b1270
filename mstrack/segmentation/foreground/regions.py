"""The mean shift regions of a patch, and its barrier distances: the evidence for an object in one image."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.segmentation.foreground.barrier import compute_barrier_distance
from mstrack.segmentation.foreground.patch import Patch
from mstrack.segmentation.result import Segmentation
from mstrack.segmentation.segmenter import segment

SPATIAL_BANDWIDTH, COLOR_BANDWIDTH, MIN_REGION_SIZE = 4.0, 5.5, 6  # as for `segment`, in samples
BARRIER_FLOOR = 8.0  # gray levels


def segment_patch(patch: Patch, merge_levels: Sequence[float]) -> list[Segmentation]:
    """Return the regions of `patch` at each of `merge_levels`."""
    result = segment(patch.convert_to_bgr(), SPATIAL_BANDWIDTH, COLOR_BANDWIDTH, MIN_REGION_SIZE, merge=0, threads=1)
    return [result.cut(merge) for merge in merge_levels]


def average_by_region(labels: Array, values: Array, weights: Array) -> Array:
    """Return the weighted mean of `values` in each region of `labels`. All three have one shape."""
    sums, totals = (np.bincount(labels.ravel(), each.ravel()) for each in (values * weights, weights))
    means: Array = (sums / (totals + 1e-6)).astype(f32)
    return means


def compute_log_barrier(patch: Patch, is_seed: Array) -> Array:
    """Return the logarithm of each sample's barrier distance from `is_seed`, summed over the color channels."""
    channels = cv2.split(cv2.GaussianBlur(patch.colors.astype(f32), (3, 3), 0))[:3]
    distances: Array = np.log(sum(compute_barrier_distance(channel, is_seed) for channel in channels) + BARRIER_FLOOR)
    return distances
