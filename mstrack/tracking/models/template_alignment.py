"""Comparing a patch with templates of the target: their correlation, and the small warp that would align them."""

import math
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import compiled, inner
from mstrack.jit.linalg import blend_planes, clip_magnitude
from mstrack.jit.records import Ref, allocate_record, as_record
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_sum, splat, store
from mstrack.tracking.parameters import AlignmentParameters
from mstrack.tracking.patch import (
    CELL_COUNT,
    CENTER_CELL,
    CHANNEL_COUNT,
    FIRST_ORIENTATION,
    ORIENTATION_COUNT,
    CellMap,
    FeatureMaps,
    Patch,
    PatchData,
    PatchGeometry,
    compute_squared_radii,
)
from mstrack.tracking.pose import Warp
from mstrack.tracking.workspace import Buffers, Workspace

# Planes of `Buffers.sums`: sums over channels of products of the derivatives by x, y and angle (t), and the error (e).
_XX, _XY, _YY, _XE, _YE, _XT, _YT, _TT, _TE, _WEIGHT = range(10)


class TemplateFit(NamedTuple):
    """How well the templates match one frame."""

    score: float
    """From 0 to 1."""
    correlation: float
    initial_correlation: float


class _Model:
    recent: FeatureMaps
    initial: FeatureMaps
    window: CellMap
    variance: CellMap
    reliability: CellMap


class TemplateModel:
    """A running template, and that of the first frame.

    Attributes
    ----------
    reliability : (32, 32) float32 array
        1 for a cell with the target's mean variance, and up to 2 for a steady one. It is updated in place.
    """

    def __init__(self, geometry: PatchGeometry, parameters: AlignmentParameters) -> None:
        self._parameters, self.model = as_record(parameters), allocate_record(_Model)
        self.reliability, self._initial_template = self.model[0].reliability, self.model[0].initial
        # The outermost cells are left out, since they have no neighbors to take derivatives with.
        offsets = np.arange(1, CELL_COUNT - 1) - CENTER_CELL
        squared_radii = compute_squared_radii(offsets, geometry.target_width / 2, geometry.target_height / 2)
        self.model[0].window[1:-1, 1:-1] = np.sqrt(np.maximum(1 - squared_radii / parameters.squared_radius, 0))

    def initialize(self, patch: Patch) -> None:
        """Start the running template again from `patch`."""
        _update_template(self.model, patch.data, self._parameters, 1.0, True)

    def set_initial_template(self, patch: Patch) -> None:
        """Make `patch` the reference that drift is corrected toward."""
        self._initial_template[:] = patch.data[0].features

    def compute_correlation(self, patch: Patch) -> float:
        """Return the normalized correlation with the running template: of HOG if there is any, or else of colors."""
        return _correlate_with_template(self.model, patch.data, False)

    def compute_initial_correlation(self, patch: Patch) -> float:
        """Return the same with the first frame's template."""
        return _correlate_with_template(self.model, patch.data, True)

    def align_patch(self, patch: Patch, workspace: Workspace, *, is_initial: bool = False) -> Warp:
        """Return the warp of `patch` toward the running template, or toward the first frame's."""
        return _align_with_template(self.model, patch.data, self._parameters, workspace.buffers, is_initial)

    def update_model(self, patch: Patch, rate_scale: float) -> None:
        """Learn from `patch`. Its cells outside the frame are first overwritten with the template's."""
        _update_template(self.model, patch.data, self._parameters, rate_scale, False)


@inner
def _correlate(model: _Model, patch: PatchData, template: Array) -> float:
    weights = splat(0)
    for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
        weights += load(model.window, (0, j)) * load(patch.cell_visibility, (0, j))
    weight = reduce_sum(weights) + 1e-9
    ff = tt = ft = 0.0
    for k in range(FIRST_ORIENTATION if patch.channel_count == CHANNEL_COUNT else 0, patch.channel_count):
        f = t = f2 = t2 = product = splat(0)
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            w = load(model.window, (0, j)) * load(patch.cell_visibility, (0, j))
            a, b = load(patch.features, (k, 0, j)), load(template, (k, 0, j))
            f, t, f2, t2, product = f + w * a, t + w * b, f2 + w * a * a, t2 + w * b * b, product + w * a * b
        sum_f, sum_t = reduce_sum(f), reduce_sum(t)
        ff += reduce_sum(f2) - sum_f * sum_f / weight
        tt += reduce_sum(t2) - sum_t * sum_t / weight
        ft += reduce_sum(product) - sum_f * sum_t / weight
    return ft / math.sqrt(max(ff * tt, 1e-6))


@compiled
def _correlate_with_template(model_ref: Ref[_Model], patch_ref: Ref[PatchData], is_initial: bool) -> float:
    model = model_ref[0]
    return _correlate(model, patch_ref[0], model.initial[:] if is_initial else model.recent[:])


@inner
def _accumulate_products(
    model: _Model, patch: PatchData, template: Array, top: int, parameters: AlignmentParameters, buffers: Buffers
) -> None:
    """Fill `buffers.sums` from row `top` to its mirror image. Derivatives are of the mean of patch and template."""
    features, sums, mean = patch.features, buffers.sums, buffers.spectrum
    for j in range(0, patch.channel_count * CELL_COUNT * CELL_COUNT, LANE_COUNT):
        store(mean, (0, 0, j), 0.25 * (load(features, (0, 0, j)) + load(template, (0, 0, j))))
    weights = errors = splat(0)
    for j in range(top * CELL_COUNT, (CELL_COUNT - top) * CELL_COUNT, LANE_COUNT):
        xx = xy = yy = xe = ye = xt = yt = tt = te = ee = splat(0)
        for k in range(patch.channel_count):
            x = load(mean, (k, 0, j + 1)) - load(mean, (k, 0, j - 1))
            y = load(mean, (k, 1, j)) - load(mean, (k, -1, j))
            e = load(template, (k, 0, j)) - load(features, (k, 0, j))
            xx, xy, yy, xe, ye, ee = xx + x * x, xy + x * y, yy + y * y, xe + x * e, ye + y * e, ee + e * e
            if k >= FIRST_ORIENTATION:  # rotation also moves each edge to the next orientation; at 180°, signs flip
                n = ORIENTATION_COUNT
                orientation, sign = (k - FIRST_ORIENTATION) % n, 1.0 if k < FIRST_ORIENTATION + n else -1.0
                after = load(mean, (k + 1, 0, j)) if orientation < n - 1 else sign * load(mean, (k - orientation, 0, j))
                before = load(mean, (k - 1, 0, j)) if orientation else sign * load(mean, (k + n - 1, 0, j))
                t = (after - before) * (n / math.pi)
                xt, yt, tt, te = xt + x * t, yt + y * t, tt + t * t, te + t * e
        for k, value in enumerate((xx, xy, yy, xe, ye, xt, yt, tt, te, ee)):
            store(sums, (k, 0, j), value)
        window = load(model.window, (0, j)) * load(patch.cell_visibility, (0, j))
        weights, errors = weights + window, errors + window * ee
    mean_error = reduce_sum(errors) / (reduce_sum(weights) + 1e-9) + 1e-9
    for j in range(top * CELL_COUNT, (CELL_COUNT - top) * CELL_COUNT, LANE_COUNT):
        error = load(sums, (_WEIGHT, 0, j)) / mean_error
        weight = 1 + parameters.reliability_weight * (load(model.reliability, (0, j)) - 1)
        weight *= min(load(patch.cell_visibility, (-1, j)), load(patch.cell_visibility, (1, j)))
        weight *= min(load(patch.cell_visibility, (0, j - 1)), load(patch.cell_visibility, (0, j + 1)))
        store(
            sums,
            (_WEIGHT, 0, j),
            load(model.window, (0, j)) * weight / (1 + parameters.outlier_penalty * error * error),
        )


@inner
def _fill_normal_equations(sums: Array, top: int, aspect: float, system: Array) -> None:
    """Fill the (5, 6) `system` for x, y, log width, log height and angle, from row `top` to its mirror image.

    The cell at (u, v) moves with those by (1, 0), (0, 1), (u, 0), (0, v) and (−v · aspect, u / aspect).
    """
    xx = xy = xw = xh = xt = xe = yy = yw = yh = yt = ye = ww = wh = wt = we = hh = ht = he = tt = te = splat(0)
    for j in range(top * CELL_COUNT, (CELL_COUNT - top) * CELL_COUNT, LANE_COUNT):
        u, v, w = iota() + (j % CELL_COUNT - CENTER_CELL), j // CELL_COUNT - CENTER_CELL, load(sums, (_WEIGHT, 0, j))
        a, b, c = w * load(sums, (_XX, 0, j)), w * load(sums, (_XY, 0, j)), w * load(sums, (_YY, 0, j))
        d, e = w * load(sums, (_XE, 0, j)), w * load(sums, (_YE, 0, j))
        f, g, p, q = w * load(sums, (_XT, 0, j)), w * load(sums, (_YT, 0, j)), -v * aspect, u * (1 / aspect)
        x_angle, y_angle = p * a + q * b + f, p * b + q * c + g
        xx, xy, xw, xh, xt, xe = xx + a, xy + b, xw + u * a, xh + v * b, xt + x_angle, xe + d
        yy, yw, yh, yt, ye = yy + c, yw + u * b, yh + v * c, yt + y_angle, ye + e
        ww, wh, wt, we = ww + u * u * a, wh + u * v * b, wt + u * x_angle, we + u * d
        hh, ht, he = hh + v * v * c, ht + v * y_angle, he + v * e
        tt += p * (x_angle + f) + q * (y_angle + g) + w * load(sums, (_TT, 0, j))
        te += p * d + q * e + w * load(sums, (_TE, 0, j))
    m = n = 0
    for entry in xx, xy, xw, xh, xt, xe, yy, yw, yh, yt, ye, ww, wh, wt, we, hh, ht, he, tt, te:
        system[m, n] = reduce_sum(entry)
        if n < 5:
            system[n, m] = system[m, n]
        m, n = (m, n + 1) if n < 5 else (m + 1, m + 1)


@inner
def _align(model: _Model, patch: PatchData, template: Array, parameters: AlignmentParameters, buffers: Buffers) -> Warp:
    """Return one damped Gauss-Newton step toward the template, scaled by the gains."""
    system, aspect = buffers.linear_system, patch.cell_height / patch.cell_width
    top = max(int(CENTER_CELL - math.sqrt(parameters.squared_radius) * patch.target_height / 2), 1)
    _accumulate_products(model, patch, template, top, parameters, buffers)
    _fill_normal_equations(buffers.sums, top, aspect, system)
    for m in range(5):
        system[m, m] = (1 + parameters.damping) * system[m, m] + 1e-6
    width_weight = system[2, 2] / (system[2, 2] + system[3, 3])
    for m in range(5):  # Gauss-Jordan; a damped normal matrix needs no pivoting
        for n in range(5):
            factor = system[n, m] / system[m, m] * (n != m)
            for k in range(6):
                system[n, k] -= factor * system[m, k]
    for m in range(5):
        system[m, 5] /= system[m, m]
    scale = width_weight * system[2, 5] + (1 - width_weight) * system[3, 5]
    size_gain, aspect_gain = parameters.size_gain, parameters.aspect_gain
    return (
        clip_magnitude(system[0, 5], 1.0),
        clip_magnitude(system[1, 5], 1.0),
        clip_magnitude(size_gain * scale + aspect_gain * (system[2, 5] - scale), parameters.max_log_scale),
        clip_magnitude(size_gain * scale + aspect_gain * (system[3, 5] - scale), parameters.max_log_scale),
        parameters.angle_gain * clip_magnitude(system[4, 5], parameters.max_rotation),
    )


@compiled
def _align_with_template(
    model_ref: Ref[_Model],
    patch_ref: Ref[PatchData],
    parameters_ref: Ref[AlignmentParameters],
    buffers_ref: Ref[Buffers],
    is_initial: bool,
) -> Warp:
    model = model_ref[0]
    return _align(
        model, patch_ref[0], model.initial[:] if is_initial else model.recent[:], parameters_ref[0], buffers_ref[0]
    )


@compiled
def warp_features(patch_ref: Ref[PatchData], warp: Warp, buffers_ref: Ref[Buffers]) -> None:
    """Resample the features in place, by at most a cell. Interpolation is quadratic, which does not blur them."""
    patch, warped = patch_ref[0], buffers_ref[0].cell_maps[0]
    x, y, log_width, log_height, angle = warp
    aspect = patch.cell_height / patch.cell_width
    for k in range(patch.channel_count):
        plane = patch.features[k]
        for j in range(CELL_COUNT, (CELL_COUNT - 1) * CELL_COUNT, LANE_COUNT):
            u, v = iota() + (j % CELL_COUNT - CENTER_CELL), j // CELL_COUNT - CENTER_CELL
            dx = min(max(x + log_width * u - angle * v * aspect, -1), 1) * (abs(u) < CENTER_CELL - 0.5)
            dy = min(max(y + log_height * v + angle / aspect * u, -1), 1)
            center, left, right = load(plane, (0, j)), load(plane, (0, j - 1)), load(plane, (0, j + 1))
            up, down = load(plane, (-1, j)), load(plane, (1, j))
            x_term = dx * (right - left + dx * (right + left - 2 * center))
            store(warped, (0, j), center + 0.5 * (x_term + dy * (down - up + dy * (down + up - 2 * center))))
        for j in range(CELL_COUNT, (CELL_COUNT - 1) * CELL_COUNT, LANE_COUNT):
            store(plane, (0, j), load(warped, (0, j)))


@compiled
def _update_template(
    model_ref: Ref[_Model],
    patch_ref: Ref[PatchData],
    parameters_ref: Ref[AlignmentParameters],
    rate_scale: float,
    is_first: bool,
) -> None:
    _learn_template(model_ref[0], patch_ref[0], parameters_ref[0], rate_scale, is_first)


@inner
def _learn_template(
    model: _Model, patch: PatchData, parameters: AlignmentParameters, rate_scale: float, is_first: bool
) -> None:
    for k in range(patch.channel_count if patch.is_clipped and not is_first else 0):
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            known = load(model.recent, (k, 0, j))
            observed = load(patch.cell_visibility, (0, j)) * (load(patch.features, (k, 0, j)) - known)
            store(patch.features, (k, 0, j), known + observed)
    initial_variance, rate = parameters.initial_variance, min(parameters.variance_rate * rate_scale, 0.5)
    weights = variances = splat(0)
    for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
        error = splat(0)
        for k in range(patch.channel_count):
            difference = load(patch.features, (k, 0, j)) - load(model.recent, (k, 0, j))
            error += difference * difference
        previous = load(model.variance, (0, j))
        variance = (
            splat(initial_variance)
            if is_first
            else max(previous + rate * load(patch.cell_visibility, (0, j)) * (error - previous), 1e-6)
        )
        store(model.variance, (0, j), variance)
        weights += load(model.window, (0, j))
        variances += load(model.window, (0, j)) * variance
    mean_variance = reduce_sum(variances) / (reduce_sum(weights) + 1e-9) + 1e-9
    for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
        store(model.reliability, (0, j), 2 * mean_variance / (mean_variance + load(model.variance, (0, j))))
    template_rate = 1.0 if is_first else min(parameters.template_rate * rate_scale, 1.0)
    blend_planes(model.recent[: patch.channel_count], patch.features[:], template_rate)
