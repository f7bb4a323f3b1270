"""Binary masks that are cropped to their object, so that their cost does not grow with the image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box

type RotatedBox = tuple[tuple[float, float], tuple[float, float], float]
"""As from `cv2.minAreaRect`: the center, the sides, and the clockwise angle in degrees. Pixel centers are integers."""


@dataclass(frozen=True, eq=False, slots=True)
class CroppedMask:
    """The (h, w) bool `pixels` of a mask, from column `left` and row `top` of its image. All others are False."""

    left: int
    top: int
    pixels: Array

    @classmethod
    def from_array(cls, pixels: Array, left: int = 0, top: int = 0) -> CroppedMask:
        """Return a copy of the bool `pixels` at (`left`, `top`), cropped to the bounds of those that are True."""
        x, y, w, h = cv2.boundingRect(np.ascontiguousarray(pixels).view(np.uint8)) if pixels.size else (0, 0, 0, 0)
        return cls(left + x, top + y, pixels[y : y + h, x : x + w].copy()) if w else EMPTY_MASK

    @classmethod
    def from_box(cls, box: Box) -> CroppedMask:
        """Return the mask of all the pixels that `box` touches."""
        left, top = math.floor(box.x), math.floor(box.y)
        return cls(left, top, np.ones((math.ceil(box.y + box.h) - top, math.ceil(box.x + box.w) - left), bool))

    def __repr__(self) -> str:
        return f"<CroppedMask: {np.count_nonzero(self.pixels):,} pixels in the box {self.box}>"

    @property
    def is_empty(self) -> bool:
        return self.pixels.size == 0

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.pixels.shape[1], self.pixels.shape[0])

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of the image that `pixels` covers."""
        return slice(self.top, self.top + self.pixels.shape[0]), slice(self.left, self.left + self.pixels.shape[1])

    def clip(self, box: Box) -> CroppedMask:
        """Return the part in the pixels that `box` touches."""
        left, top = max(math.floor(box.x) - self.left, 0), max(math.floor(box.y) - self.top, 0)
        right, bottom = max(math.ceil(box.x + box.w) - self.left, 0), max(math.ceil(box.y + box.h) - self.top, 0)
        return self.from_array(self.pixels[top:bottom, left:right], self.left + left, self.top + top)

    def to_array(self, size: tuple[int, int]) -> Array:
        """Return the (height, width) bool mask of an image of `size` (width, height)."""
        mask = np.zeros(size[::-1], bool)
        mask[self.slices] = self.pixels
        return mask

    def compute_rotated_box(self) -> RotatedBox:
        """Return the rectangle of least area around the pixels, taken as unit squares. The mask must not be empty."""
        contours, _ = cv2.findContours(
            self.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(self.left, self.top)
        )
        hull = cv2.convexHull(np.concatenate(contours))
        return _enclose_in_rotated_box(hull + _UNIT_CORNERS)


EMPTY_MASK = CroppedMask(0, 0, np.zeros((0, 0), bool))
_UNIT_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def create_rotated_box(x: float, y: float, w: float, h: float, angle: float = 0.0) -> RotatedBox:
    """Return the `w` x `h` rectangle around (`x`, `y`), in a Box's coordinates, at a clockwise `angle` in radians."""
    cos, sin = math.cos(angle), math.sin(angle)
    return _enclose_in_rotated_box(_UNIT_CORNERS * (w, h) @ [[cos, sin], [-sin, cos]] + (x - 0.5, y - 0.5))


def _enclose_in_rotated_box(points: Array) -> RotatedBox:
    (x, y), (w, h), degrees = cv2.minAreaRect(points.reshape(-1, 2).astype(np.float32))
    return (x, y), (w, h), degrees
