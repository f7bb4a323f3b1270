"""Boxes, in pixels from the top left corner of the image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array
from mstrack.core.validation import as_finite_array

MAX_SIZE_RATIO = 10  # of box size to image size; a larger box indicates wrong units, not a partly visible target


class Box(NamedTuple):
    """The left edge, top edge, width and height. Pixel (0, 0) covers Box(0, 0, 1, 1)."""

    x: float
    y: float
    w: float
    h: float

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)

    def expand(self, margin: float) -> Box:
        """Return the box with `margin` of its width added left and right, and of its height above and below."""
        x, y, w, h = self
        return Box(x - margin * w, y - margin * h, (1 + 2 * margin) * w, (1 + 2 * margin) * h)

    def clip(self, width: int, height: int) -> Box:
        """Return the part in a `width` x `height` image. It has a side of 0 or less if there is none."""
        x, y = max(self.x, 0.0), max(self.y, 0.0)
        return Box(x, y, min(self.x + self.w, width) - x, min(self.y + self.h, height) - y)

    def interpolate(self, other: Box, fraction: float) -> Box:
        """Return the box whose edges lie `fraction` of the way from this one's to those of `other`."""
        return Box(*(a + fraction * (b - a) for a, b in zip(self, other, strict=True)))


def as_box(box: ArrayLike, width: int, height: int) -> Box:
    """Convert `box` to a Box, and check that it overlaps a `width` x `height` image."""
    values = as_finite_array(box, "box")
    if values.shape != (4,):
        raise ValueError(f"box must be four numbers, x,y,w,h, got {values.tolist()}")
    x, y, w, h = result = Box(*values.tolist())
    if w <= 0 or h <= 0:
        raise ValueError(f"box {result} is empty: its width and height must be positive")
    if x >= width or y >= height or x + w <= 0 or y + h <= 0:
        raise ValueError(f"box {result} is outside the {width} x {height} image: give x,y,w,h in its pixels")
    if w > MAX_SIZE_RATIO * width or h > MAX_SIZE_RATIO * height:
        raise ValueError(f"box {result} is far larger than the {width} x {height} image: give x,y,w,h in its pixels")
    if w < 1 and h < 1:
        raise ValueError(f"box {result} is smaller than a pixel: give x,y,w,h in pixels, not fractions of the image")
    return result


def as_point(point: ArrayLike, width: int, height: int) -> tuple[float, float]:
    """Convert `point` to x and y, and check that it is inside a `width` x `height` image."""
    values = as_finite_array(point, "point")
    if values.shape != (2,):
        raise ValueError(f"point must be two numbers, x,y, got {values.tolist()}")
    x, y = values.tolist()
    if not (0 <= x < width and 0 <= y < height):
        raise ValueError(f"point {x:g},{y:g} is outside the {width} x {height} image: give x,y in its pixels")
    return x, y


def compute_centers(boxes: Array) -> Array:
    """Return the (..., 2) centers of (..., 4) `boxes`."""
    centers: Array = boxes[..., :2] + boxes[..., 2:] / 2
    return centers


def compute_iou(first: ArrayLike, second: ArrayLike) -> Array:
    """Return the intersection over union of boxes with shape (..., 4)."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    intersection = sides.clip(0).prod(-1)
    ratio: Array = intersection / np.maximum(a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - intersection, 1e-12)
    return ratio


def compute_visible_fraction(boxes: ArrayLike, width: int, height: int) -> Array:
    """Return the fraction of each box's area that lies in a `width` x `height` image. `boxes` has shape (..., 4)."""
    values = np.asarray(boxes, float)
    sides = np.minimum(values[..., :2] + values[..., 2:], (width, height)) - np.maximum(values[..., :2], 0)
    fraction: Array = sides.clip(0).prod(-1) / np.maximum(values[..., 2:].prod(-1), 1e-12)
    return fraction


def enclose_points(points: Array) -> Box:
    """Return the smallest box that contains the (n, 2) `points`."""
    low, high = points.min(0), points.max(0)
    return Box(*low.tolist(), *(high - low).tolist())


def enclose_rotated_box(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """Return the bounds of `box` after a clockwise rotation about `pivot`, which is in fractions of its sides."""
    if degrees == 0:
        return box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = (np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - pivot) * box[2:]
    return enclose_points(offsets @ [[cos, sin], [-sin, cos]] + box[:2] + np.multiply(pivot, box[2:]))
