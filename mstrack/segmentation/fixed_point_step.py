"""The step of `float_step` in int16, for L*u*v* colors. It has twice the lanes, and reads G(position) from a table."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.kernels import EPANECHNIKOV, GAUSSIAN, UNIFORM, get_support_radius
from mstrack.jit import simd_int16 as simd
from mstrack.jit.decorators import as_unsigned, inlined
from mstrack.jit.simd import LANE_COUNT

NO_DATA_CODE = -(2**15)  # in L*, for padding and no-data. It is outside every window.
COLOR_RANGE = 4.0, 100.0  # of hr. Below it, squared distances are too coarse; above it, colors are.
MAX_RADIUS = 64  # pixels; beyond it, the weights whose sums fit in int32 are too coarse
MAX_SIDE = 2**20  # pixels; beyond it, float32 positions are too coarse for the table
MAX_SCALE, U_CENTER = 240, 46  # sRGB has u* in 46 ± 130 and v* in ± 135, which at this scale fit in int16
MAX_SCALED_BANDWIDTH = 2048
PHASE_COUNT = 4  # the table has a window for each quarter of a pixel, in x and in y
GAUSSIAN_SQUARING_COUNT, GAUSSIAN_SUPPORT = 4, 35.0  # exp(−r² / 2) is within 0.02 of (1 − r² / 35)¹⁶


class Quantization(NamedTuple):
    """The int16 code of an L*u*v* color is color · scale − (0, u_offset, 0)."""

    scale: float
    u_offset: int

    def encode_planes(self, planes: Array) -> Array:
        """Return the codes of the (1 or 3, ...) float32 `planes`, as float32."""
        codes: Array = np.multiply(planes, f32(self.scale), order="C")
        codes[1:2] -= self.u_offset
        np.rint(codes, out=codes)
        return codes

    def decode_colors(self, codes: Array) -> None:
        """Convert the (n, 3) float32 `codes` to colors, in place."""
        codes[:, 1] += self.u_offset
        for band in range(3):  # NumPy is slow on short rows
            codes[:, band] /= f32(self.scale)


class Window(NamedTuple):
    """G(position / hs) around a point's nearest pixel, and the colors' kernel. Squared distances are over 2¹⁶."""

    table: Array
    """(phase of y and x, block of columns, row, lane) int16: the weights, or for the uniform kernel 0 or `support`."""
    row_offsets: Array
    """int32: the offset of each row in a plane. Reading it is faster than the loop that LLVM makes of a product."""
    reach: int
    """Pixels from the center to the first row and column."""
    support: int
    """The squared color distance at which G falls to 0."""
    slope: int
    """The uint16 range over `support`."""


def choose_quantization(hs: float, hr: float, kernel: int, shape: tuple[int, ...]) -> Quantization | None:
    """Return the finest quantization at which hr² is a multiple of 2¹⁶, or None if int16 is not precise enough.

    `shape` is the image's height, width and number of bands. Gray has u* = 0, which stays code 0.
    """
    height, width, bands = shape
    if not COLOR_RANGE[0] <= hr <= COLOR_RANGE[1] or hs * get_support_radius(kernel) > MAX_RADIUS:
        return None
    if max(height, width) > MAX_SIDE:
        return None
    scale = math.sqrt(min(hr * MAX_SCALE, MAX_SCALED_BANDWIDTH) ** 2 // 2**16 * 2**16) / hr
    return Quantization(scale, round(U_CENTER * scale) if bands == 3 else 0)


@functools.lru_cache(8)
def create_window(hs: float, scaled_hr: float, kernel: int, bands: int, plane_width: int) -> Window:
    """Return the window for `apply_step` on 1 or 3 `bands`, in planes whose rows have `plane_width` codes."""
    reach, phases = math.floor(hs * get_support_radius(kernel) + 0.5), np.arange(PHASE_COUNT) / PHASE_COUNT - 0.5
    rows, block_count = np.arange(2 * reach + 1, dtype=i32), math.ceil((2 * reach + 1) / LANE_COUNT)
    dy, dx = (indices - reach - phases[:, None] for indices in (rows, np.arange(block_count * LANE_COUNT)))
    r2 = (dy[:, None, None, :, None] ** 2 + dx.reshape(PHASE_COUNT, -1, 1, LANE_COUNT) ** 2) / hs**2
    r2 = r2.reshape(PHASE_COUNT**2, block_count, len(rows), LANE_COUNT)
    # The step rounds each square down. For a sum of three, a bound that is 1 lower compensates.
    support = round(scaled_hr**2 / 2**16 * (GAUSSIAN_SUPPORT if kernel == GAUSSIAN else 1)) - (bands == 3)
    if kernel == UNIFORM:
        table = (r2 <= 1) * support
    else:  # as large as possible, if a column must sum to an int16, and the window's moments to an int32
        weights = np.maximum(1 - r2, 0) if kernel == EPANECHNIKOV else np.exp(-r2 / 2)
        max_column_sum, max_sum = weights.sum(2).max(), weights.sum((1, 2, 3)).max()
        table = weights * min((2**15 - 1) / max_column_sum, 2**31 / MAX_SCALED_BANDWIDTH / max_sum)
    return Window(table.astype(np.int16), rows * plane_width, reach, support, (2**16 - 1) // support)


@inlined
def apply_step(planes: Array, window: Window, point: Array, hs: float, hr: float, kernel: int) -> Any:
    """Move `point`, which is x, y and the color's codes, by the mean shift step M. Return |M|², in bandwidths."""
    (_, height, width), (_, block_count, row_count, _) = planes.shape, window.table.shape
    x, y, c0, c1, c2 = point[0], point[1], i32(point[2]), i32(point[3]), i32(point[4])
    column, phase_x = divmod(i32(x * f32(PHASE_COUNT) + f32(PHASE_COUNT / 2 + 0.5)), PHASE_COUNT)
    row, phase_y = divmod(i32(y * f32(PHASE_COUNT) + f32(PHASE_COUNT / 2 + 0.5)), PHASE_COUNT)
    left, top = int(column) - window.reach, int(row) - window.reach
    first_row, stop_row = max(-top, 0), min(row_count, height - top)
    mass = sum_x = sum_y = sum0 = sum1 = sum2 = simd.create_accumulator()
    for block in range(block_count):
        start, column_mass = top * width + left + block * LANE_COUNT, simd.splat(0)
        table_row = ((phase_y * PHASE_COUNT + phase_x) * block_count + block) * row_count
        for i in range(first_row, stop_row):
            j = start + window.row_offsets[as_unsigned(i)]
            d0 = simd.subtract_saturated(simd.load(planes, (0, 0, j)), c0)
            d1 = simd.subtract_saturated(simd.load(planes, (1, 0, j)), c1)
            d2 = simd.subtract_saturated(simd.load(planes, (2, 0, j)), c2)
            color2 = simd.add_saturated(simd.multiply_high(d0, d0), simd.multiply_high(d1, d1))
            color2 = simd.add_saturated(color2, simd.multiply_high(d2, d2))
            g = simd.load(window.table, (0, 0, table_row + i, 0))
            if kernel == UNIFORM:
                g = color2 < g  # the weights are −1, whose sign cancels in M
            else:
                profile = (min(color2, window.support) - window.support) * -window.slope
                for _ in range(GAUSSIAN_SQUARING_COUNT if kernel == GAUSSIAN else 0):
                    profile = simd.multiply_high_unsigned(profile, profile)
                g = simd.multiply_high_unsigned(g, profile)
            column_mass += g
            sum_y = simd.accumulate_products(sum_y, column_mass, simd.splat(1))  # the sum of g · (stop_row − i)
            sum0 = simd.accumulate_products(sum0, g, d0)
            sum1 = simd.accumulate_products(sum1, g, d1)
            sum2 = simd.accumulate_products(sum2, g, d2)
        mass = simd.accumulate_products(mass, column_mass, simd.splat(1))
        sum_x = simd.accumulate_products(sum_x, column_mass, simd.iota() + block * LANE_COUNT)
    total_mass, mx, my, m0, m1, m2 = simd.reduce_sums((mass, sum_x, sum_y, sum0, sum1, sum2))
    if total_mass == 0:
        return f32(0)
    inverse_mass = f32(1) / total_mass
    mx, my = f32(left) + inverse_mass * mx - x, f32(top + stop_row) - inverse_mass * my - y
    m0, m1, m2 = inverse_mass * m0, inverse_mass * m1, inverse_mass * m2
    point[0], point[1], point[2], point[3], point[4] = x + mx, y + my, f32(c0) + m0, f32(c1) + m1, f32(c2) + m2
    return (mx * mx + my * my) * f32(1 / (hs * hs)) + (m0 * m0 + m1 * m1 + m2 * m2) / (hr * hr)
