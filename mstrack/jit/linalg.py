"""Linear algebra on small float32 planes whose row length is a multiple of 32."""

from typing import Any

from numpy.typing import NDArray

from mstrack.jit.decorators import as_unsigned, inlined, inner
from mstrack.jit.simd import HAS_AVX512, LANE_COUNT, load, reduce_max, reduce_sum, splat, store

type Plane = NDArray[Any]


@inlined
def clip_magnitude(value: float, limit: float) -> float:
    """Clip `value` to the range −`limit`..`limit`."""
    return min(max(value, -limit), limit)


@inlined
def _is_zero(b: Plane, k: int, j: int) -> bool:
    """Return whether row `k` of `b` is zero in the block of columns that starts at `j`."""
    return bool(reduce_max(abs(load(b, (k, j))) + abs(load(b, (k, j + LANE_COUNT * HAS_AVX512)))) == 0)


@inner
def matmul(a: Plane, b: Plane, out: Plane) -> None:
    """Compute out = a @ b, where the row count of `a` is a multiple of 4. The accumulators fill the registers."""
    for j in range(0, b.shape[1], 2 * LANE_COUNT if HAS_AVX512 else LANE_COUNT):
        start, stop = 0, b.shape[0]  # `b` is often banded: skip its leading and trailing zero rows
        while start < stop and _is_zero(b, start, j):
            start += 1
        while start < stop and _is_zero(b, stop - 1, j):
            stop -= 1
        for i in range(0, a.shape[0], 4):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
            for k in range(as_unsigned(start), as_unsigned(stop)):
                left, right = load(b, (k, j)), load(b, (k, j + LANE_COUNT * HAS_AVX512))
                a0, a1, a2, a3 = (
                    a[as_unsigned(i), k],
                    a[as_unsigned(i + 1), k],
                    a[as_unsigned(i + 2), k],
                    a[as_unsigned(i + 3), k],
                )
                l0, l1, l2, l3 = l0 + a0 * left, l1 + a1 * left, l2 + a2 * left, l3 + a3 * left
                r0, r1, r2, r3 = r0 + a0 * right, r1 + a1 * right, r2 + a2 * right, r3 + a3 * right
            for row, left, right in (i, l0, r0), (i + 1, l1, r1), (i + 2, l2, r2), (i + 3, l3, r3):
                store(out, (row, j), left)
                if HAS_AVX512:
                    store(out, (row, j + LANE_COUNT), right)


@inner
def compute_mean(plane: Plane) -> float:
    """Return the mean of a 2-D `plane`."""
    sums = splat(0)
    for j in range(0, plane.size, LANE_COUNT):
        sums += load(plane, (0, j))
    return float(reduce_sum(sums)) / plane.size


@inner
def blend_planes(destination: Plane, source: Plane, rate: float) -> None:
    """Set the 3-D array `destination` to (1 − rate) · destination + rate · source."""
    for j in range(0, destination.size, LANE_COUNT):
        store(destination, (0, 0, j), (1 - rate) * load(destination, (0, 0, j)) + rate * load(source, (0, 0, j)))
