"""The region around an object, resampled to a size that does not depend on the object's."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.core.color import compute_opponent_color, quantize_color, unpack_color
from mstrack.core.pixels import PixelView, gather_colors, get_offset, get_size
from mstrack.jit.decorators import compiled, inlined
from mstrack.jit.simd import LANE_COUNT

MIN_STEP = 0.7  # pixels; a finer grid adds no detail
MIN_GRID_SIZE = 48  # samples; optical flow needs two pyramid levels
MAX_ELONGATION = 2.5  # a thin box spans at most this many times the usual number of samples
NEIGHBORHOOD = np.ones((3, 3), np.uint8)

_FROM_BGR = np.array([compute_opponent_color(*primary) for primary in np.eye(3)]).T * [[1], [0.5], [0.5]]
_TO_BGR = np.linalg.inv(_FROM_BGR) @ [[1, 0, 0, 0, 0], [0, 1, 0, 0, -128], [0, 0, 1, 0, -128]]


class Grid(NamedTuple):
    """`width` x `height` samples from (`left`, `top`) of an image. Each covers `step` x `step` pixels."""

    left: float
    top: float
    step: float
    width: int
    height: int

    @classmethod
    def from_box(cls, box: Box, side_count: float, padding: float) -> Grid:
        """Return a grid with `side_count` samples along the mean side of `box`, and `padding` such sides around it.

        Its width is a multiple of LANE_COUNT.
        """
        side = max(math.sqrt(box.w * box.h), max(box.w, box.h) / MAX_ELONGATION)
        step = max(side / side_count, MIN_STEP)
        width, height = (max((length + 2 * padding * side) / step, MIN_GRID_SIZE) for length in (box.w, box.h))
        width, height = LANE_COUNT * round(width / LANE_COUNT), 2 * round(height / 2)
        return cls(box.x + (box.w - step * width) / 2, box.y + (box.h - step * height) / 2, step, width, height)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def compute_transform(self, other: Grid) -> Array:
        """Return the 2 x 3 matrix from this grid's sample indices to those of `other`."""
        scale = self.step / other.step
        x, y = (self.left - other.left) / other.step, (self.top - other.top) / other.step
        return np.array([[scale, 0, x + (scale - 1) / 2], [0, scale, y + (scale - 1) / 2]])

    def compute_offsets(self, box: Box) -> tuple[Array, Array]:
        """Return the samples' (width,) and (height,) float32 distances from the center of `box`, in its half sides."""
        x, y = self.left + self.step / 2 - box.x - box.w / 2, self.top + self.step / 2 - box.y - box.h / 2
        return _compute_ramp(x, self.step, box.w, self.width), _compute_ramp(y, self.step, box.h, self.height)

    def compute_cells(self, box: Box, cell_count: int) -> tuple[Array, Array]:
        """Return which of `cell_count` equal parts of `box` each column, and each row, is in or nearest to."""
        return (
            _compute_cells((self.left - box.x) / box.w, self.step / box.w, cell_count, self.width),
            _compute_cells((self.top - box.y) / box.h, self.step / box.h, cell_count, self.height),
        )


class Patch(NamedTuple):
    """The samples of an image on `grid`. Beyond the image's border, the border repeats."""

    grid: Grid
    colors: Array
    """(height, width, 4) uint8: luma, both chromas halved and offset by 128, and 0."""
    bins: Array
    """(height, width) uint16 color bins."""
    visibility: Array
    """(height, width) float32: 1 inside the image, and 0 outside."""

    def convert_to_bgr(self) -> Array:
        return cv2.transform(self.colors, _TO_BGR)

    def compute_edge_strength(self, blur_size: int) -> Array:
        """Return the float32 norm of the color gradient, after a Gaussian blur that is `blur_size` samples wide."""
        colors = cv2.GaussianBlur(self.colors, (blur_size, blur_size), 0)
        x, y = (cv2.Sobel(colors, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
        return cv2.sqrt(cv2.transform(x * x + y * y, np.ones((1, 4))))


def warp_samples(image: Array, transform: Array, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE) -> Array:
    """Return `image` interpolated on a grid of `size`. The 2 x 3 `transform` maps that grid's indices to its own."""
    return cv2.warpAffine(image, transform, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)


def sample_patch(pixels: PixelView, grid: Grid) -> Patch:
    return Patch(grid, *_sample_colors(pixels, *grid))


@compiled
def _compute_ramp(start: float, step: float, side: float, count: int) -> Array:
    ramp = np.empty(count, f32)
    for i in range(count):
        ramp[i] = abs(start + i * step) * 2 / side
    return ramp


@compiled
def _compute_cells(start: float, step: float, cell_count: int, count: int) -> Array:
    cells = np.empty(count, np.uint16)
    for i in range(count):
        cells[i] = min(max(int(cell_count * (start + (i + 0.5) * step)), 0), cell_count - 1)
    return cells


@inlined
def _locate_taps(position: float, spread: int, size: int) -> tuple[int, int, float]:
    """Return the two pixels, `spread` apart, around `position` on an axis of `size`, and the second one's weight."""
    first = math.floor(position - spread / 2)
    return min(max(first, 0), size - 1), min(max(first + spread, 0), size - 1), (position - 0.5 - first) / spread


@compiled
def _sample_colors(
    pixels: PixelView, left: float, top: float, step: float, width: int, height: int
) -> tuple[Array, Array, Array]:
    """Interpolate bilinearly. The taps spread with `step`, against aliasing."""
    (image_width, image_height), spread = get_size(pixels), max(int(step / 2 + 0.6), 1)
    colors, bins = np.empty((height, width), i32), np.empty((height, width), np.uint16)
    visibility, is_inside = np.empty((height, width), f32), np.empty(width, f32)
    columns, x_weights = np.empty(2 * width, i32), np.empty(width, f32)
    offsets, taps = np.empty(4 * width, np.int64), np.empty(4 * width, i32)
    for j in range(width):
        x = left + (j + 0.5) * step
        columns[j], columns[width + j], x_weights[j] = _locate_taps(x, spread, image_width)
        is_inside[j] = 0 <= x < image_width
    upper_left, upper_right, lower_left, lower_right = taps, taps[width:], taps[2 * width :], taps[3 * width :]
    for i in range(height):
        y = top + (i + 0.5) * step
        upper, lower, y_weight = _locate_taps(y, spread, image_height)
        for j in range(2 * width):
            offsets[j] = get_offset(pixels, columns[j], upper)
        lower_offsets = offsets[2 * width :]
        for j in range(2 * width):
            lower_offsets[j] = get_offset(pixels, columns[j], lower)
        gather_colors(pixels, offsets, taps)
        for j in range(width):
            u, v = x_weights[j], f32(y_weight)
            a, b = unpack_color(upper_left[j]), unpack_color(upper_right[j])
            c, d = unpack_color(lower_left[j]), unpack_color(lower_right[j])
            luma, red_green, blue_yellow = compute_opponent_color(
                _interpolate(a[0], b[0], c[0], d[0], u, v),
                _interpolate(a[1], b[1], c[1], d[1], u, v),
                _interpolate(a[2], b[2], c[2], d[2], u, v),
            )
            colors[i, j] = i32(luma + f32(0.5)) | _encode_chroma(red_green) << 8 | _encode_chroma(blue_yellow) << 16
            bins[i, j] = quantize_color(luma, red_green, blue_yellow)
        for j in range(width):
            visibility[i, j] = is_inside[j] * f32(0 <= y < image_height)
    return colors.view(np.uint8).reshape(height, width, 4), bins, visibility


@inlined
def _interpolate(a: Any, b: Any, c: Any, d: Any, u: Any, v: Any) -> Any:
    upper = a + u * (b - a)
    return upper + v * (c + u * (d - c) - upper)


@inlined
def _encode_chroma(value: float) -> Any:
    return i32(min(f32(128.5) + f32(0.5) * value, f32(255)))
