"""Cropping a labeled clip so that its target really leaves the frame, and often returns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array

MAX_FRAME_COUNT = 500
MAX_ABSENT_FRACTION, MIN_PRESENT_FRACTION = 0.02, 0.7  # of the true box in the crop; frames in between are not scored


class Crop(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def crop_frame(self, frame: Array) -> Array:
        return frame[self.top : self.bottom, self.left : self.right]

    def clip_boxes(self, boxes: Array) -> Array:
        """Return the (n, 4) `boxes`, which are already in the crop's coordinates, clipped to it."""
        return Crop(0, 0, self.right - self.left, self.bottom - self.top).crop_boxes(boxes)[0]

    def crop_boxes(self, boxes: Array) -> tuple[Array, Array]:
        """Return the (n, 4) `boxes` clipped to the crop and in its coordinates, and the visible fraction of each."""
        corners = np.maximum(boxes[:, :2], self[:2])
        sizes = (np.minimum(boxes[:, :2] + boxes[:, 2:], self[2:]) - corners).clip(0)
        return np.c_[corners - self[:2], sizes], np.nan_to_num(sizes.prod(1) / (boxes[:, 2:].prod(1) + 1e-9))


def choose_crop(boxes: Array, width: int, height: int, borders: Iterable[int] = range(4)) -> Crop | None:
    """Move one of `borders` inward, so that the target is absent in about 30% of frames and returns if possible."""
    is_labeled, best_score, best_crop = np.isfinite(boxes).all(1), 0.0, None
    for border in borders:
        for position in range(16, (width, height)[border % 2] - 16, 4):
            edges = [0, 0, width, height]
            edges[border] = position
            crop = Crop(*edges)
            if crop.right - crop.left < max(3 * boxes[0, 2], 96) or crop.bottom - crop.top < max(1.5 * boxes[0, 3], 96):
                continue
            fractions = crop.crop_boxes(boxes)[1]
            is_absent = (fractions < MAX_ABSENT_FRACTION) & is_labeled
            if fractions[:10].min() < 0.99 or is_absent.sum() < 20:
                continue
            return_fraction = (fractions[is_absent.argmax() :] > 0.9).sum() / len(boxes)
            if (score := min(is_absent.mean(), 0.3) + min(return_fraction, 0.3)) > best_score:
                best_score, best_crop = score, crop
    return best_crop
