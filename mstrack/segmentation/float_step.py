"""The mean shift step in the joint domain, under G(position / hs) · G(color / hr), in float32 for any bands."""

from typing import Any

from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.kernels import EPANECHNIKOV, UNIFORM, evaluate_profile, get_support_radius
from mstrack.jit.decorators import inlined
from mstrack.jit.rounding import ceil, floor
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_sum, splat, store

NO_DATA_COLOR = 1e6  # for padding and no-data. It is outside every window, so the loop needs no bounds checks.


@inlined
def apply_step(planes: Array, point: Array, sums: Array, hs: float, hr: float, kernel: int, bands: int) -> Any:
    """Move `point`, which is x, y and the color, by the mean shift step M. Return |M|², in bandwidths.

    The first three bands stay in registers; any others go through `sums`.
    """
    row_count = planes.shape[1]
    x, y, c0, c1, c2 = point[0], point[1], point[2], point[3], point[4]
    radius, inverse_hs2, inverse_hr2 = f32(hs * get_support_radius(kernel)), f32(1 / (hs * hs)), f32(1 / (hr * hr))
    mass = sum_x = sum_y = sum0 = sum1 = sum2 = splat(0)
    for band in range(3, bands):
        store(sums, (band, 0), 0)
    window_rows = min(int(2 * radius) + 1, row_count)  # a constant trip count helps branch prediction
    top = min(max(ceil(y - radius), 0), row_count - window_rows)
    for j in range(ceil(x - radius), floor(x + radius) + 1, LANE_COUNT):
        dx, dy, column_mass = iota() + (f32(j) - x), f32(top) - y, splat(0)
        dx2 = dx * dx * inverse_hs2
        for i in range(top, top + window_rows):
            d0, d1, d2 = load(planes, (0, i, j)) - c0, load(planes, (1, i, j)) - c1, load(planes, (2, i, j)) - c2
            color2 = d0 * d0 + d1 * d1 + d2 * d2
            for band in range(3, bands):
                d = load(planes, (band, i, j)) - point[2 + band]
                color2 += d * d
            u2, v2 = dx2 + dy * dy * inverse_hs2, color2 * inverse_hr2
            if kernel == EPANECHNIKOV:
                g = evaluate_profile(kernel, u2) * evaluate_profile(kernel, v2)
            else:  # the same product, in one call
                g = evaluate_profile(kernel, max(u2, v2) if kernel == UNIFORM else u2 + v2)
            column_mass, sum_y = column_mass + g, sum_y + g * dy
            sum0, sum1, sum2 = sum0 + g * d0, sum1 + g * d1, sum2 + g * d2
            for band in range(3, bands):
                store(sums, (band, 0), load(sums, (band, 0)) + g * (load(planes, (band, i, j)) - point[2 + band]))
            dy += f32(1)
        mass, sum_x = mass + column_mass, sum_x + column_mass * dx
    total_mass = reduce_sum(mass)
    inverse_mass = f32(1) / total_mass if total_mass > 1e-12 else f32(0)
    mx, my = inverse_mass * reduce_sum(sum_x), inverse_mass * reduce_sum(sum_y)
    m0, m1, m2 = inverse_mass * reduce_sum(sum0), inverse_mass * reduce_sum(sum1), inverse_mass * reduce_sum(sum2)
    point[0], point[1], point[2], point[3], point[4] = x + mx, y + my, c0 + m0, c1 + m1, c2 + m2
    step_length2 = m0 * m0 + m1 * m1 + m2 * m2
    for band in range(3, bands):
        m = inverse_mass * reduce_sum(load(sums, (band, 0)))
        point[2 + band] += m
        step_length2 += m * m
    return (mx * mx + my * my) * inverse_hs2 + step_length2 * inverse_hr2
