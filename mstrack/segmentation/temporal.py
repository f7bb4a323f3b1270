"""Flicker-free segmentation of a live feed."""

import math

import cv2
import numpy as np

from mstrack.core.arrays import Image
from mstrack.segmentation.segmenter import segment

WORKING_PIXEL_COUNT = 320 * 180
CHANGE_THRESHOLD = 6  # gray levels, averaged over 5 x 5 pixels, above typical sensor noise
_DILATION_KERNEL = np.ones((7, 7), np.uint8)


class TemporalSegmenter:
    """Segments a reference image that is updated only where the scene changes, so that noise causes no flicker."""

    def __init__(self) -> None:
        self._reference: Image | None = None
        self._cache: dict[tuple[float, float, int], Image] = {}

    def paint(self, image: Image, spatial: float, color: float, min_size: int) -> Image:
        """Paint the regions of an 8-bit BGR frame at the working size, to which `spatial` and `min_size` refer."""
        downscale = max(math.sqrt(image.shape[0] * image.shape[1] / WORKING_PIXEL_COUNT), 1)
        size = math.ceil(image.shape[1] / downscale), math.ceil(image.shape[0] / downscale)
        resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        if self._reference is None:
            self._reference = resized
        difference = np.maximum.reduce(cv2.split(cv2.blur(cv2.absdiff(resized, self._reference), (5, 5))))
        changed = difference > CHANGE_THRESHOLD
        if changed.any():
            cv2.copyTo(resized, cv2.dilate(changed.view(np.uint8), _DILATION_KERNEL), self._reference)
            self._cache = {}
        if (key := (spatial, color, min_size)) not in self._cache:
            self._cache = {key: segment(self._reference, *key, merge=0).painted}
        return self._cache[key]
