"""The probability of foreground on a coarse grid around an object, and its mask at the image's resolution."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.color import compute_opponent_color, unpack_color
from mstrack.core.masks import EMPTY_MASK, CroppedMask
from mstrack.core.pixels import PixelView, gather_colors, get_offset, get_size
from mstrack.jit.decorators import compiled, inner
from mstrack.segmentation.foreground.patch import Grid, sample_patch, warp_samples

THRESHOLD = 127  # of `values`
MIN_GUIDED_STEP = 1.5  # pixels; on a finer grid, the image has no more detail to give
GUIDE_NOISE = 12.0  # gray levels; a boundary with less contrast follows the interpolated probability
MIN_PART_FRACTION, MIN_HOLE_FRACTION = 0.03, 0.005  # of the largest part's area


class ProbabilityMap(NamedTuple):
    """(rows, columns) uint8 `values`, 255 for certain foreground, on a `Grid`. Beyond it, the probability is 0."""

    left: float
    top: float
    step: float
    values: Array

    @property
    def grid(self) -> Grid:
        return Grid(self.left, self.top, self.step, self.values.shape[1], self.values.shape[0])

    def resample(self, grid: Grid) -> Array:
        """Return the float32 probability, from 0 to 1, on `grid`."""
        values = self.values * f32(1 / 255)
        return warp_samples(values, grid.compute_transform(self.grid), grid.size, cv2.BORDER_CONSTANT)

    def blend(self, other: ProbabilityMap, other_weight: float) -> ProbabilityMap:
        """Return the weighted mean with `other`, a map of the same frame, on the grid of the one with more weight."""
        if other_weight > 0.5:
            return other.blend(self, 1 - other_weight)
        values = (1 - other_weight) * self.values + 255 * other_weight * other.resample(self.grid)
        return self._replace(values=values.round().astype(np.uint8))

    def compute_mask(self, pixels: PixelView, colors: Array | None = None) -> CroppedMask:
        """Return the mask at the full resolution of `pixels`, the frame that the map is of.

        `colors` are those of that frame's `Patch` on the map's grid, if the caller has them already.
        """
        return threshold_probability(*self.upsample(pixels, colors))

    def upsample(self, pixels: PixelView, colors: Array | None = None) -> tuple[int, int, Array]:
        """Return the left, top and uint8 probability of the pixels around the mask, guided by their colors."""
        x, y, w, h = cv2.boundingRect((self.values > THRESHOLD).view(np.uint8))
        (width, height), step = get_size(pixels), self.step
        left, top = max(math.floor(self.left + (x - 1) * step), 0), max(math.floor(self.top + (y - 1) * step), 0)
        right = min(math.ceil(self.left + (x + w + 1) * step), width)
        bottom = min(math.ceil(self.top + (y + h + 1) * step), height)
        if w == 0 or right <= left or bottom <= top:
            return 0, 0, np.zeros((0, 0), np.uint8)
        crop = Grid(left, top, 1.0, right - left, bottom - top)
        transform = crop.compute_transform(self.grid)
        values = warp_samples(self.values, transform, crop.size, cv2.BORDER_CONSTANT)
        if step >= MIN_GUIDED_STEP:
            colors = sample_patch(pixels, self.grid).colors if colors is None else colors
            _guide_boundary(pixels, left, top, values, colors, self.values, step, transform[0, 2], transform[1, 2])
        return left, top, values


def threshold_probability(left: int, top: int, values: Array) -> CroppedMask:
    """Return the mask of the uint8 `values` at (`left`, `top`), without its tiny parts and holes."""
    if values.size == 0:
        return EMPTY_MASK
    mask = (values > THRESHOLD).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(contour, oriented=True) for contour in contours])  # positive for a hole
    is_tiny = abs(areas) < np.where(areas > 0, MIN_HOLE_FRACTION, MIN_PART_FRACTION) * abs(areas).max(initial=0)
    for value in 1, 0:
        for index in np.flatnonzero(is_tiny & ((areas > 0) == value)).tolist():
            cv2.fillPoly(mask, [contours[index]], (value,))
    return CroppedMask.from_array(mask.view(bool), left, top)


@compiled
def _guide_boundary(
    pixels: PixelView,
    left: int,
    top: int,
    values: Array,
    colors: Array,
    coarse_values: Array,
    step: float,
    x: float,
    y: float,
) -> None:
    """Correct the interpolated `values` of the pixels from (`left`, `top`) by the detail that the coarse grid lacks.

    `colors` and `coarse_values` are on that grid, where the first pixel is at index (`x`, `y`). Between each four
    samples near the boundary, the probability is taken to be linear in the color.
    """
    offsets, packed = np.empty(int(step) + 2, np.int64), np.empty(int(step) + 2, np.int32)
    for i in range(1, coarse_values.shape[0] - 2):
        rows = range(max(math.ceil((i - y) * step), 0), min(math.ceil((i + 1 - y) * step), values.shape[0]))
        for j in range(1, coarse_values.shape[1] - 2):
            a, b, c, d = (
                coarse_values[i, j],
                coarse_values[i, j + 1],
                coarse_values[i + 1, j],
                coarse_values[i + 1, j + 1],
            )
            if max(a, b, c, d) < 40 or min(a, b, c, d) > 215:
                continue
            g0, g1, g2 = _fit_gradient(colors, coarse_values, i, j)
            first, count = max(math.ceil((j - x) * step), 0), min(math.ceil((j + 1 - x) * step), values.shape[1])
            count = max(count - first, 0)
            p00, p01 = _project(colors, i, j, g0, g1, g2), _project(colors, i, j + 1, g0, g1, g2)
            p10, p11 = _project(colors, i + 1, j, g0, g1, g2), _project(colors, i + 1, j + 1, g0, g1, g2)
            for row in rows:
                v = y + row / step - i
                start, end = p00 + v * (p10 - p00), p01 + v * (p11 - p01)
                for k in range(count):
                    offsets[k] = get_offset(pixels, left + first + k, top + row)
                gather_colors(pixels, offsets[:count], packed)
                for k in range(count):
                    luma, red_green, blue_yellow = compute_opponent_color(*unpack_color(packed[k]))
                    projection = g0 * luma + g1 * (128 + red_green / 2) + g2 * (128 + blue_yellow / 2)
                    detail = projection - start - (x + (first + k) / step - j) * (end - start)
                    values[row, first + k] = min(max(values[row, first + k] + detail + 0.5, 0), 255)


@inner
def _project(colors: Array, i: int, j: int, g0: float, g1: float, g2: float) -> float:
    return float(g0 * colors[i, j, 0] + g1 * colors[i, j, 1] + g2 * colors[i, j, 2])


@inner
def _fit_gradient(colors: Array, values: Array, i: int, j: int) -> tuple[float, float, float]:
    """Return the slope of `values` in the color, over the 4 x 4 samples around the cell at (`i`, `j`).

    It is along the color difference between the foreground and the background, and regularized by GUIDE_NOISE.
    """
    total = squares = s0 = s1 = s2 = c0 = c1 = c2 = 0.0
    for row in range(i - 1, i + 3):
        for column in range(j - 1, j + 3):
            p, a, b, c = (
                values[row, column] / 255,
                colors[row, column, 0],
                colors[row, column, 1],
                colors[row, column, 2],
            )
            total, squares, s0, s1, s2 = total + p, squares + p * p, s0 + a, s1 + b, s2 + c
            c0, c1, c2 = c0 + p * a, c1 + p * b, c2 + p * c
    variance = squares - total * total / 16 + 0.1
    d0, d1, d2 = (c0 - total * s0 / 16) / variance, (c1 - total * s1 / 16) / variance, (c2 - total * s2 / 16) / variance
    gain = 255 / (d0 * d0 + d1 * d1 + d2 * d2 + GUIDE_NOISE**2)
    return gain * d0, gain * d1, gain * d2
