"""The mean shift step where the samples are the cells of a grid, as in tracking."""

from mstrack.core.arrays import Array
from mstrack.core.kernels import evaluate_profile, get_support_radius
from mstrack.jit.decorators import inner
from mstrack.jit.rounding import ceil, floor
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_sum, splat


@inner
def compute_grid_shift(
    weights: Array, x: float, y: float, hx: float, hy: float, kernel: int
) -> tuple[float, float, float]:
    """Return the mean shift step M(x, y) as dx and dy, and the mass Σ G · w.

    `weights[i, j]` is the weight at position (j, i), and its row length is a multiple of LANE_COUNT. `hx` and `hy` are
    the bandwidths, in cells.
    """
    row_count, column_count = weights.shape
    radius_x, radius_y = hx * get_support_radius(kernel), hy * get_support_radius(kernel)
    mass = sum_x = sum_y = splat(0)
    for j in range(
        max(ceil(x - radius_x), 0) // LANE_COUNT * LANE_COUNT, min(floor(x + radius_x) + 1, column_count), LANE_COUNT
    ):
        dx = iota() + (j - x)
        u = dx / hx
        for i in range(max(ceil(y - radius_y), 0), min(floor(y + radius_y) + 1, row_count)):
            v = (i - y) / hy
            sample_weight = evaluate_profile(kernel, u * u + v * v) * load(weights, (i, j))
            mass += sample_weight
            sum_x += sample_weight * dx
            sum_y += sample_weight * (i - y)
    total_mass = float(reduce_sum(mass))
    if total_mass < 1e-30:
        return 0.0, 0.0, 0.0
    return reduce_sum(sum_x) / total_mass, reduce_sum(sum_y) / total_mass, total_mass
