"""Sampling a frame around a pose. Beyond the frame's border, the border repeats."""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.color import compute_luma, compute_opponent_color, quantize_color, unpack_color
from mstrack.core.pixels import PixelView, gather_colors, gather_squares, get_offset, get_size, is_packed
from mstrack.jit.decorators import compiled, inlined, inner
from mstrack.tracking.patch import BLUE_YELLOW, CELL_SIZE, COLOR, LUMA, PIXEL_COUNT, RED_GREEN, SAMPLE_COUNT, PatchData
from mstrack.tracking.workspace import Buffers

_COLUMNS = np.arange(PIXEL_COUNT, dtype=f32).reshape(-1, CELL_SIZE).T.ravel()  # in the order that `hog.py` describes


@inlined
def _read_luma(packed: int) -> Any:
    return compute_luma(*unpack_color(packed))


@inlined
def _compute_coordinate(start: Any, step: Any, j: int, last: Any) -> Any:
    return min(max(start + f32(i32(j)) * step, f32(0)), f32(last))


@inner
def sample_gray(pixels: PixelView, x: float, y: float, angle: float, patch: PatchData, buffers: Buffers) -> None:
    """Fill `buffers.gray` with bilinear luma. When the patch shrinks the frame, the taps spread, against aliasing."""
    width, height = get_size(pixels)
    last_x, last_y = i32(width - 1), i32(height - 1)
    step_x, step_y, cos, sin = (
        patch.cell_width / CELL_SIZE,
        patch.cell_height / CELL_SIZE,
        math.cos(angle),
        math.sin(angle),
    )
    spread = i32(max(1, int(math.sqrt(step_x * step_y) / 2 + 0.6)))
    offsets, packed, gray = buffers.offsets[:], buffers.packed_colors[:], buffers.gray
    x_fractions, y_fractions = buffers.x_values, buffers.y_values
    center, dx, dy = (PIXEL_COUNT - 1) / 2, f32(cos * step_x), f32(sin * step_x)
    for i in range(PIXEL_COUNT):
        x0 = f32(x - spread / 2 - center * dx - (i - center) * sin * step_y)
        y0 = f32(y - spread / 2 - center * dy + (i - center) * cos * step_y)
        x1, y1 = x0 + (PIXEL_COUNT - 1) * dx, y0 + (PIXEL_COUNT - 1) * dy
        is_interior = (
            min(x0, x1, y0, y1) > 2 and max(x0, x1) < last_x - spread - 1 and max(y0, y1) < last_y - spread - 1
        )
        for j in range(PIXEL_COUNT):
            px, py = (
                min(max(x0 + _COLUMNS[j] * dx, f32(0)), f32(last_x)),
                min(max(y0 + _COLUMNS[j] * dy, f32(0)), f32(last_y)),
            )
            left, top = i32(px), i32(py)
            x_fractions[j] = f32(0.5) + (px - f32(left) - f32(0.5)) / f32(spread)
            y_fractions[j] = f32(0.5) + (py - f32(top) - f32(0.5)) / f32(spread)
            offsets[j], packed[j], packed[PIXEL_COUNT + j] = get_offset(pixels, left, top), left, top
        if is_interior and is_packed(pixels):
            gather_squares(pixels, offsets[:PIXEL_COUNT], int(spread), packed)
        else:
            for j in range(PIXEL_COUNT):
                left, top = packed[j], packed[PIXEL_COUNT + j]
                right, bottom = min(i32(left + spread), last_x), min(i32(top + spread), last_y)
                offsets[PIXEL_COUNT + j] = get_offset(pixels, right, top)
                offsets[2 * PIXEL_COUNT + j] = get_offset(pixels, left, bottom)
                offsets[3 * PIXEL_COUNT + j] = get_offset(pixels, right, bottom)
            gather_colors(pixels, offsets, packed)
        for j in range(PIXEL_COUNT):
            a, b = _read_luma(packed[j]), _read_luma(packed[PIXEL_COUNT + j])
            c, d = _read_luma(packed[2 * PIXEL_COUNT + j]), _read_luma(packed[3 * PIXEL_COUNT + j])
            upper = a + x_fractions[j] * (b - a)
            gray[i + 1, j] = upper + y_fractions[j] * (c + x_fractions[j] * (d - c) - upper)
    for j in range(PIXEL_COUNT):
        gray[0, j], gray[PIXEL_COUNT + 1, j] = gray[1, j], gray[PIXEL_COUNT, j]


@inner
def sample_colors(pixels: PixelView, x: float, y: float, angle: float, patch: PatchData, buffers: Buffers) -> None:
    """Fill `buffers.colors` and the patch's color bins and visibility. Interpolation would invent colors."""
    width, height = get_size(pixels)
    step_x, step_y, cos, sin = patch.cell_width / 2, patch.cell_height / 2, math.cos(angle), math.sin(angle)
    offsets, packed = buffers.offsets[:SAMPLE_COUNT], buffers.packed_colors[:SAMPLE_COUNT]
    colors, bins = buffers.colors, patch.bins
    center, dx, dy = (SAMPLE_COUNT - 1) / 2, f32(cos * step_x), f32(sin * step_x)
    for i in range(SAMPLE_COUNT):
        x0 = f32(x - center * dx - (i - center) * sin * step_y)
        y0 = f32(y - center * dy + (i - center) * cos * step_y)
        for j in range(SAMPLE_COUNT):
            column, row = _compute_coordinate(x0, dx, j, width - 1), _compute_coordinate(y0, dy, j, height - 1)
            offsets[j] = get_offset(pixels, i32(column), i32(row))
        for j in range(SAMPLE_COUNT):
            column, row = x0 + f32(i32(j)) * dx, y0 + f32(i32(j)) * dy
            is_inside = (column >= 0) & (column < f32(width)) & (row >= 0) & (row < f32(height))
            patch.visibility[i, j] = f32(1) if is_inside else f32(0)
        gather_colors(pixels, offsets, packed)
        for j in range(SAMPLE_COUNT):
            colors[LUMA, i, j], colors[RED_GREEN, i, j], colors[BLUE_YELLOW, i, j] = compute_opponent_color(
                *unpack_color(packed[j])
            )
        for j in range(SAMPLE_COUNT):
            bins[COLOR, i, j] = quantize_color(colors[LUMA, i, j], colors[RED_GREEN, i, j], colors[BLUE_YELLOW, i, j])
    corners = patch.visibility[0, 0], patch.visibility[0, -1], patch.visibility[-1, 0], patch.visibility[-1, -1]
    patch.is_clipped = min(corners) == 0


@compiled
def sample_color_bins(pixels: PixelView, offsets: Array, bins: Array) -> None:
    """Fill the (rows, columns) `bins` from an even grid over the whole frame. `offsets` is (columns,) scratch."""
    (width, height), (row_count, column_count) = get_size(pixels), bins.shape
    for i in range(row_count):
        for j in range(column_count):
            x, y = int((j + 0.5) * (width / column_count)), int((i + 0.5) * (height / row_count))
            offsets[j] = get_offset(pixels, x, y)
        row = bins[i]
        gather_colors(pixels, offsets, row)
        for j in range(column_count):
            row[j] = quantize_color(*compute_opponent_color(*unpack_color(row[j])))


@compiled
def sample_region(
    pixels: PixelView, left: float, top: float, dx: float, dy: float, offsets: Array, packed: Array, planes: Array
) -> None:
    """Add B, G and R, less 128, to the (3, rows, columns or more) `planes`. `offsets` and `packed` are (columns,).

    Each sample covers `dx` by `dy` pixels, and is the mean of four taps on a rotated grid, against aliasing.
    """
    width, height = get_size(pixels)
    for i in range(planes.shape[1]):
        blues, greens, reds = planes[0, i], planes[1, i], planes[2, i]
        for tap_x, tap_y in (0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875):
            x, y = f32(left + tap_x * dx), min(int(top + (i + tap_y) * dy), height - 1)
            for j in range(len(offsets)):
                offsets[j] = get_offset(pixels, i32(_compute_coordinate(x, f32(dx), j, width - 1)), y)
            gather_colors(pixels, offsets, packed)
            for j in range(len(offsets)):
                blue, green, red = unpack_color(packed[j])
                blues[j] += f32(0.25) * blue - f32(32)
                greens[j] += f32(0.25) * green - f32(32)
                reds[j] += f32(0.25) * red - f32(32)
