"""Snapping a mask's boundary to the mean shift regions of the image at its full size."""

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.masks import CroppedMask
from mstrack.core.pixels import PixelView
from mstrack.segmentation.foreground.patch import Grid, sample_patch
from mstrack.segmentation.foreground.probability_map import THRESHOLD, ProbabilityMap, threshold_probability
from mstrack.segmentation.foreground.regions import average_by_region
from mstrack.segmentation.segmenter import segment

BAND_RADIUS = 1.0  # samples of the map, on each side of the boundary, within which it may move
SPATIAL_BANDWIDTH, COLOR_BANDWIDTH, MIN_REGION_SIZE = 3.0, 6.5, 6  # as for `segment`
REGION_SHARE = 0.7  # of its region's mean in a pixel's probability; the rest keeps a region that leaks from moving it


def compute_snapped_mask(probability_map: ProbabilityMap, pixels: PixelView) -> CroppedMask:
    """Return the mask of `probability_map` in `pixels`, the image that it is of. Only its boundary is segmented."""
    left, top, values = probability_map.upsample(pixels)
    if values.size:
        size = 2 * round(BAND_RADIUS * probability_map.step) + 1
        band = cv2.morphologyEx(
            (values > THRESHOLD).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((size, size), np.uint8)
        )
        if band.any():
            colors = sample_patch(pixels, Grid(left, top, 1.0, *values.shape[::-1])).convert_to_bgr()
            _average_band(values, colors, band)
    return threshold_probability(left, top, values)


def _average_band(values: Array, colors: Array, band: Array) -> None:
    """Move the `values` in the uint8 mask `band` toward the means of their regions, in place."""
    image, indices = np.dstack([colors, band]), np.flatnonzero(band)
    labels = segment(image, SPATIAL_BANDWIDTH, COLOR_BANDWIDTH, MIN_REGION_SIZE, merge=0).labels.take(indices)
    own = values.take(indices)
    means = average_by_region(labels, own, np.ones(len(own)))[labels]
    values.put(indices, (own + REGION_SHARE * (means - own)).round())
