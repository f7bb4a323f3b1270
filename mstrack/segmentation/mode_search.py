"""Each pixel's path to its mode in the joint domain. Paths that meet share a mode.

Paths advance in batches, one step a round. Those of a batch are independent, so the processor overlaps their steps, and
no branch depends on where a path ends.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled, inlined
from mstrack.jit.simd import LANE_COUNT, load, store
from mstrack.jit.simd_int16 import find_positive_max_lane
from mstrack.segmentation import fixed_point_step, float_step
from mstrack.segmentation.float_step import NO_DATA_COLOR

NO_MODE = -1  # the mode index of a no-data pixel
TOLERANCE, MAX_STEPS = 0.1, 20  # a path ends at a step of this many bandwidths, or after this many steps
CELL_SIZE, MIN_CELL_PIXELS = 1.19, 2.0  # times hs · join_distance; a cell caches the last LANE_COUNT path points in it
MARGIN_ROWS = 8  # rows above and below a strip in which path points are cached
MAX_CACHED_PIXELS = 2**24  # in a strip; the cache holds pixel indices as float32
TILE_WIDTH = 64  # pixels; paths start in one tile at a time, whose windows fit in the L1 cache
ROUNDS_PER_ROW = 4  # a round starts paths this many pixels apart, so that the pixels between them can join those


@inlined
def _find_earlier_path(cache: Array, cell: int, point: Array, pixel: Any, radius: Any, bands: int) -> Any:
    """Return the pixel before `pixel` whose path passed nearest to `point` in `cell`, or `pixel` if none is near."""
    d0, d1 = load(cache, (cell, 0, 0)) - point[2], load(cache, (cell, 1, 0)) - point[3]
    d2, is_earlier = load(cache, (cell, 2, 0)) - point[4], load(cache, (cell, bands, 0)) < f32(pixel)
    similarity = is_earlier * (radius * radius) - d0 * d0 - d1 * d1 - d2 * d2
    for band in range(3, bands):
        d = load(cache, (cell, band, 0)) - point[2 + band]
        similarity -= d * d
    slot, is_near = find_positive_max_lane(similarity)
    return pixel + ((i32(cache[cell, bands, slot]) - pixel) & -i32(is_near))


@functools.cache
def create_mode_search(kernel: int, is_fixed_point: bool, has_three_bands: bool) -> Callable[..., int]:
    """Return `find_modes` specialized for the arguments. Only the variants that a program uses are compiled."""
    no_data_value = fixed_point_step.NO_DATA_CODE if is_fixed_point else NO_DATA_COLOR

    @compiled
    def find_modes(
        planes: Array,
        window: Any,
        padding: int,
        top: int,
        hs: float,
        hr: Array,
        join_distance: float,
        modes: Array,
        indices: Array,
    ) -> int:
        """Find the mode of each pixel in the strip of rows that starts at `top`. Return the number of modes.

        `planes` is (bands, H, W + 2 · padding). `window` is a `fixed_point_step.Window`, or None for float32 planes.
        `hr` and `indices` have one item for each pixel of the strip. The outputs are the first rows of `modes`, as
        padded x, y and color, and each pixel's row of them in `indices`.

        A path that comes within `join_distance` · hr of an earlier one, in the same cell, shares its mode.
        """
        bands, width = 3 if has_three_bands else len(planes), planes.shape[2] - 2 * padding
        pixel_count, row_count = len(indices), len(indices) // width
        cells_per_pixel = f32(1 / max(CELL_SIZE * hs * join_distance, MIN_CELL_PIXELS))
        grid_width = int(width * cells_per_pixel) + 1
        grid_height = int((row_count + 2 * MARGIN_ROWS) * cells_per_pixel) + 1
        cell_count = grid_height * grid_width if join_distance and pixel_count <= MAX_CACHED_PIXELS else 0
        outside_cell = as_unsigned(cell_count)  # receives the points outside the grid, and never matches
        cache, next_slots = np.empty((cell_count + 1, bands + 1, LANE_COUNT), f32), np.empty(cell_count + 1, i32)
        for cell in range(cell_count + 1):
            next_slots[cell] = 0
            for band in range(bands + 1):  # the colors of path points, and then the pixels whose paths they are on
                store(cache, (cell, band, 0), NO_DATA_COLOR)
        points = np.empty((pixel_count, bands + 3), f32)  # x, y, color, and the number of steps
        sums = np.empty((bands, LANE_COUNT), f32)
        active, cells = np.empty(pixel_count, i32), np.empty(pixel_count, i32)
        active_count = 0
        # Until the last loop, `indices` has the pixel whose path each pixel's has joined, or else that pixel itself.
        for round_index in range(-(-width // TILE_WIDTH) * row_count * ROUNDS_PER_ROW + MAX_STEPS):
            tile, i = divmod(round_index // ROUNDS_PER_ROW, row_count)
            left, phase = tile * TILE_WIDTH, (0, 2, 1, 3)[round_index % ROUNDS_PER_ROW] ^ i % 2 * 2
            for j in range(left + phase, min(left + TILE_WIDTH, width), ROUNDS_PER_ROW):
                pixel = as_unsigned(i * width + j)
                points[pixel, 0], points[pixel, 1], points[pixel, bands + 2] = j + padding, i + top, 0
                for band in range(bands):
                    points[pixel, 2 + band] = planes[band, as_unsigned(top + i), as_unsigned(padding + j)]
                indices[pixel], active[as_unsigned(active_count)] = NO_MODE, pixel
                active_count += points[pixel, 2] != no_data_value
            # Short loops over the batch overlap better than one long loop.
            for k in range(active_count):
                point = points[as_unsigned(active[k])]
                cell_row = i32(np.floor((point[1] - f32(top - MARGIN_ROWS)) * cells_per_pixel))
                cell_column = i32((point[0] - f32(padding)) * cells_per_pixel)
                cells[k] = min(as_unsigned(cell_row * grid_width + cell_column), outside_cell)
            for k in range(active_count):
                pixel, index = as_unsigned(active[k]), as_unsigned(cells[k])
                radius = f32(join_distance) * hr[pixel] * (index < outside_cell)
                indices[pixel] = _find_earlier_path(cache, index, points[pixel], i32(pixel), radius, bands)
            unjoined_count = 0
            for k in range(active_count):
                path = active[k]
                active[as_unsigned(unjoined_count)], cells[as_unsigned(unjoined_count)] = path, cells[k]
                unjoined_count += indices[as_unsigned(path)] == path
            active_count = 0
            for k in range(unjoined_count):
                pixel, index = as_unsigned(active[k]), as_unsigned(cells[k])
                point, slot = points[pixel], as_unsigned(next_slots[index])
                next_slots[index], cache[index, bands, slot] = (next_slots[index] + 1) % LANE_COUNT, i32(pixel)
                for band in range(bands):
                    cache[index, band, slot] = point[2 + band]
                if is_fixed_point:
                    step_length2 = fixed_point_step.apply_step(planes, window, point, hs, hr[0], kernel)
                else:
                    step_length2 = float_step.apply_step(planes, point, sums, hs, hr[pixel], kernel, bands)
                point[bands + 2] += f32(1)
                active[as_unsigned(active_count)] = pixel
                active_count += (step_length2 >= f32(TOLERANCE**2)) & (point[bands + 2] < MAX_STEPS)
        return _collect_modes(points, bands, modes, indices)

    return find_modes


@inlined
def _collect_modes(points: Array, bands: int, modes: Array, indices: Array) -> int:
    """Copy the `points` of the paths that joined no other to `modes`, and point `indices` at those rows."""
    mode_count = 0
    for pixel in range(len(indices)):
        source = indices[pixel]
        for column in range(2 + bands):
            modes[as_unsigned(mode_count), column] = points[pixel, column]
        indices[pixel] = mode_count if source == pixel else NO_MODE
        indices[pixel] = indices[as_unsigned(pixel if source == NO_MODE else source)]
        mode_count += source == pixel
    return mode_count
