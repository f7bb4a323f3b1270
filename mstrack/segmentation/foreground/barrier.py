"""The minimum barrier distance (Zhang et al., 2015): the least range of values along any path to a seed."""

from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled

PASS_COUNT = 3
UNREACHED = 1e4


@compiled
def compute_barrier_distance(values: Array, is_seed: Array) -> Array:
    """Return the distance of each of the (H, W) float32 `values` from `is_seed`, approximated by raster scans."""
    height, width = values.shape
    low, high = values.copy(), values.copy()  # along the best path so far
    for i in range(height):
        for j in range(width):
            high[i, j] += f32(0) if is_seed[i, j] else f32(UNREACHED)
    for scan in range(PASS_COUNT):
        step = 1 - 2 * (scan % 2)
        for row in range(height):
            i = row if step > 0 else height - 1 - row
            for column in range(width):
                j = column if step > 0 else width - 1 - column
                y, x = as_unsigned(i), as_unsigned(j)
                for v, u in (as_unsigned(i - step * (row > 0)), x), (y, as_unsigned(j - step * (column > 0))):
                    new_low, new_high = min(low[v, u], values[y, x]), max(high[v, u], values[y, x])
                    if new_high - new_low < high[y, x] - low[y, x]:
                        low[y, x], high[y, x] = new_low, new_high
    distances: Array = high - low
    return distances
