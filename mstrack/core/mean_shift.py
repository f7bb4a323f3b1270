"""Kernel density estimation and the weighted mean shift step, on any set of points.

M(x) = Σ G((xᵢ − x) / h) · w(xᵢ) · (xᵢ − x)  /  Σ G((xᵢ − x) / h) · w(xᵢ)
"""

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core import kernels
from mstrack.core.arrays import Array
from mstrack.core.kernels import GAUSSIAN, KernelName, evaluate_profile, get_kernel_code
from mstrack.core.validation import as_finite_array, as_points, as_positive_array, as_weights
from mstrack.jit.decorators import compiled, inlined, inner


def shift(
    x: ArrayLike,
    points: ArrayLike,
    bandwidth: ArrayLike,
    kernel: KernelName = "uniform",
    weights: ArrayLike | None = None,
) -> Array:
    """Compute M(x), one weighted mean shift step.

    Parameters
    ----------
    x : (d,) or (m, d) array
        The positions at which to evaluate the step.
    points : (n, d) array
        The samples xᵢ.
    bandwidth : float or (d,) array
        h, for all axes or for each.
    kernel : "uniform", "epanechnikov" or "gaussian"
        G.
    weights : (n,) array, optional
        w(xᵢ) ≥ 0.

    Returns
    -------
    array, shaped like `x`
        The step. It is 0 where the total weight in the window is 0.
    """
    return _compute_steps(*_validate_arguments(x, points, bandwidth, weights), get_kernel_code(kernel)).reshape(
        np.shape(x)
    )


def climb(
    x: ArrayLike,
    points: ArrayLike,
    bandwidth: ArrayLike,
    kernel: KernelName = "uniform",
    weights: ArrayLike | None = None,
    *,
    tolerance: float = 1e-4,
    max_steps: int = 1000,
) -> Array:
    """Return the path from `x` to a mode: repeat `shift` until a step is under `tolerance` bandwidths.

    Returns
    -------
    (steps + 1, *x.shape) array
        The first row is `x`, and the last is the mode.
    """
    positions, samples, h, w = _validate_arguments(x, points, bandwidth, weights)
    kernel_code, path = get_kernel_code(kernel), [positions]
    for _ in range(max_steps):
        step = _compute_steps(path[-1], samples, h, w, kernel_code)
        path.append(path[-1] + step)
        if np.linalg.norm(step / h, axis=1).max() < tolerance:
            break
    return np.reshape(path, (len(path), *np.shape(x)))


def density(
    x: ArrayLike,
    points: ArrayLike,
    bandwidth: ArrayLike,
    kernel: KernelName = "uniform",
    weights: ArrayLike | None = None,
    *,
    shadow: bool = False,
) -> Array:
    """Evaluate the kernel density estimate, which integrates to 1, at `x`. Arguments are as for `shift`.

    With `shadow`, it is the estimate that `shift` with this kernel climbs.

    Returns
    -------
    () or (m,) array
    """
    positions, samples, h, w = _validate_arguments(x, points, bandwidth, weights)
    if not w.any():
        raise ValueError("weights are all 0, so there is no density")
    kernel_code = get_kernel_code(kernel)
    scale = kernels.compute_normalizer(kernel_code, len(h), of_shadow=shadow) / (w.sum() * h.prod())
    values: Array = scale * _compute_kernel_sums(positions, samples, h, w, kernel_code, bool(shadow))
    return values.reshape(()) if np.ndim(x) < 2 and len(values) == 1 else values


def _validate_arguments(
    x: ArrayLike, points: ArrayLike, bandwidth: ArrayLike, weights: ArrayLike | None
) -> tuple[Array, Array, Array, Array]:
    """Return positions (m, d), samples (d, n), h (d,) and w (n,). Samples are transposed so that loops vectorize."""
    samples, positions, h = as_points(points), as_finite_array(x, "x"), as_positive_array(bandwidth, "bandwidth")
    point_count, dimensions = samples.shape
    is_flat = dimensions == 1 and positions.ndim < 2
    if positions.ndim > 2 or not (is_flat or positions.shape[-1:] == (dimensions,)):
        raise ValueError(f"x has shape {positions.shape}, but the points have {dimensions} dimensions")
    if h.shape not in ((), (dimensions,)):
        raise ValueError(f"bandwidth must be one number or have shape ({dimensions},), got shape {h.shape}")
    return positions.reshape(-1, dimensions), samples.T.copy(), np.full(dimensions, h), as_weights(weights, point_count)


@inner
def _compute_squared_radii(x: Array, columns: Array, h: Array, r2: Array) -> None:
    """Write |(xᵢ − x) / h|² for each sample to `r2`."""
    for i in range(len(r2)):
        r2[i] = 0
    for axis in range(len(h)):
        values, center, bandwidth = columns[axis], x[axis], h[axis]
        for i in range(len(r2)):
            r2[i] += ((values[i] - center) / bandwidth) ** 2


@inlined
def _apply_kernel(r2: Array, w: Array, kernel: int, shadow: bool) -> float:
    """Replace each r² by G · w, and return their sum."""
    mass = 0.0
    for i in range(len(r2)):
        r2[i] = w[i] * (kernels.evaluate_shadow(kernel, r2[i]) if shadow else evaluate_profile(kernel, r2[i]))
        mass += r2[i]
    return mass


@compiled
def _compute_steps(positions: Array, columns: Array, h: Array, w: Array, kernel: int) -> Array:
    """Return the (m, d) mean shift steps at `positions`."""
    steps, kernel_weights = np.zeros(positions.shape), np.empty(len(w))
    for j in range(len(positions)):
        _compute_squared_radii(positions[j], columns, h, kernel_weights)
        if kernel == GAUSSIAN:  # divide out a factor that cancels in M, so that a distant x does not give 0 / 0
            min_r2 = np.inf
            for i in range(len(w)):
                if w[i] > 0:
                    min_r2 = min(min_r2, kernel_weights[i])
            for i in range(len(w)):
                kernel_weights[i] = max(kernel_weights[i] - min_r2, 0.0)
        mass = _apply_kernel(kernel_weights, w, kernel, False)
        if mass > 0:
            for axis in range(len(h)):
                values, center, moment = columns[axis], positions[j, axis], 0.0
                for i in range(len(w)):
                    moment += kernel_weights[i] * (values[i] - center)
                steps[j, axis] = moment / mass
    return steps


@compiled
def _compute_kernel_sums(positions: Array, columns: Array, h: Array, w: Array, kernel: int, shadow: bool) -> Array:
    """Return the (m,) sums Σ G · w at `positions`."""
    sums, kernel_weights = np.zeros(len(positions)), np.empty(len(w))
    for j in range(len(positions)):
        _compute_squared_radii(positions[j], columns, h, kernel_weights)
        sums[j] = _apply_kernel(kernel_weights, w, kernel, shadow)
    return sums
