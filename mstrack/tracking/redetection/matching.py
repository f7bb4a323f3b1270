"""Small color images of a frame, and template matching between them."""

import math
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.jit.simd import LANE_COUNT, load, splat, store
from mstrack.tracking.features.sampling import sample_region
from mstrack.tracking.frames import FrameContext

NOISE_VARIANCE = 2.0  # gray levels², added to each value's variance so that flat regions match nothing
MIN_TEMPLATE_SIZE = 4  # samples


class RegionImage(NamedTuple):
    """A region of a frame, sampled on a regular grid."""

    planes: Array
    """(3, rows, column_count + LANE_COUNT) float32. The padding lets a vector start at any column."""
    left: float
    """In pixels of the frame, as are the others."""
    top: float
    step_x: float
    step_y: float

    @classmethod
    def from_frame(
        cls, frame: FrameContext, center: tuple[float, float], steps: tuple[float, float], size: tuple[int, int]
    ) -> RegionImage:
        """Sample up to `size` columns and rows around `center`. The part outside the frame is left out."""
        (x, y), (step_x, step_y), (width, height) = center, steps, frame.size
        left, top = max(x - size[0] / 2 * step_x, 0.0), max(y - size[1] / 2 * step_y, 0.0)
        column_count = max(int((min(x + size[0] / 2 * step_x, width) - left) / step_x + 1e-6), 0)
        row_count = max(int((min(y + size[1] / 2 * step_y, height) - top) / step_y + 1e-6), 0)
        planes = np.zeros((3, row_count, column_count + LANE_COUNT), np.float32)
        offsets, packed = np.empty(column_count, np.int64), np.empty(column_count, np.int32)
        sample_region(frame.pixels, left, top, step_x, step_y, offsets, packed, planes)
        return cls(planes, left, top, step_x, step_y)

    def match_template(
        self, template: RegionImage, shift: tuple[float, float], max_radius: float, min_radius: float = 0.0
    ) -> float:
        """Return the highest normalized cross-correlation with `template`, which has the same steps, or 0 if none.

        The template is tried at its own position plus `shift` pixels, and from `min_radius` to `max_radius` samples
        around that, by the larger of the distances along x and y.
        """
        x, y = (template.left + shift[0] - self.left) / self.step_x, (template.top + shift[1] - self.top) / self.step_y
        return _find_best_match(self.planes, template.planes, x, y, float(max_radius), min_radius)


@compiled
def _find_best_match(image: Array, template: Array, x: float, y: float, radius: float, min_radius: float) -> float:
    """`x` and `y` are the column and row of the template's corner at the center of the search."""
    height, width = template.shape[1], template.shape[2] - LANE_COUNT
    left, right = max(int(x - radius + 0.5), 0), min(int(x + radius + 1.5), image.shape[2] - LANE_COUNT - width + 1)
    top, bottom = max(int(y - radius + 0.5), 0), min(int(y + radius + 1.5), image.shape[1] - height + 1)
    if min(height, width) < MIN_TEMPLATE_SIZE or right <= left or bottom <= top:
        return 0.0
    centered, area = np.empty((3, height, width), np.float32), height * width
    template_energy = 3 * area * NOISE_VARIANCE
    for channel in range(3):
        mean = 0.0
        for i in range(height):
            for j in range(width):
                mean += template[channel, i, j] / area
        for i in range(height):
            for j in range(width):
                centered[channel, i, j] = template[channel, i, j] - mean
                template_energy += centered[channel, i, j] ** 2

    best, scores = 0.0, np.empty(LANE_COUNT, np.float32)
    row_sums = np.empty((bottom - top + height, 4, LANE_COUNT), np.float32)  # of each channel, and of all squares
    for column in range(left, right, LANE_COUNT):
        for row in range(top, bottom + height - 1):
            squares = splat(0)
            for channel in range(3):
                total = splat(0)
                for j in range(width):
                    value = load(image, (channel, row, column + j))
                    total, squares = total + value, squares + value * value
                store(row_sums, (row - top, channel, 0), total)
            store(row_sums, (row - top, 3, 0), squares)
        for row in range(top, bottom):
            blue = green = red = blue_sum = green_sum = red_sum = squares = splat(0)
            for i in range(height):
                for j in range(width):
                    k, m = as_unsigned(i), as_unsigned(j)
                    blue += centered[0, k, m] * load(image, (0, row + i, column + j))
                    green += centered[1, k, m] * load(image, (1, row + i, column + j))
                    red += centered[2, k, m] * load(image, (2, row + i, column + j))
                blue_sum += load(row_sums, (row - top + i, 0, 0))
                green_sum += load(row_sums, (row - top + i, 1, 0))
                red_sum += load(row_sums, (row - top + i, 2, 0))
                squares += load(row_sums, (row - top + i, 3, 0))
            energy = max(squares - (blue_sum * blue_sum + green_sum * green_sum + red_sum * red_sum) * (1 / area), 0)
            store(scores, 0, (blue + green + red) / math.sqrt((energy + 3 * area * NOISE_VARIANCE) * template_energy))
            for lane in range(min(LANE_COUNT, right - column)):
                if max(abs(column + lane - x), abs(row - y)) >= min_radius:
                    best = max(best, scores[lane])
    return best
