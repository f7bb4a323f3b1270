"""The target's outline in a patch's foreground probability. It needs no template, so it holds under deformation."""

import math
from typing import NamedTuple

from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.jit.linalg import clip_magnitude, compute_mean
from mstrack.jit.records import Ref, as_record
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_sum, splat
from mstrack.tracking.parameters import OutlineParameters
from mstrack.tracking.patch import CELL_COUNT, SAMPLE_COUNT, Patch, PatchData, get_sample_span
from mstrack.tracking.workspace import Buffers, Workspace

MAX_LOG_SCALE = 0.5


class Edges(NamedTuple):
    """The box that holds the foreground, relative to the patch's own box."""

    x: float
    """In cells."""
    y: float
    log_width: float
    log_height: float
    contrast: float
    """From 0 to 1."""


class Blob(NamedTuple):
    """The moments of the foreground."""

    x: float
    """In cells from the patch's center."""
    y: float
    log_size: float
    axis: float
    """The angle of the major axis, in radians."""
    elongation: float
    """From 0 to 1."""
    solidity: float
    """1 for a filled ellipse, and near 0 for scattered samples."""

    def compute_rotation(self, initial: Blob) -> float:
        return math.remainder(self.axis - initial.axis, math.pi)


class OutlineFitter:
    def __init__(self, parameters: OutlineParameters) -> None:
        self._parameters = as_record(parameters)

    def fit_edges(self, patch: Patch, workspace: Workspace) -> Edges:
        return Edges(*_fit_edges(patch.data, self._parameters, workspace.buffers))

    def fit_blob(self, patch: Patch) -> Blob:
        return Blob(*_fit_blob(patch.data, self._parameters))


@compiled
def _fit_edges(
    patch_ref: Ref[PatchData], parameters_ref: Ref[OutlineParameters], buffers_ref: Ref[Buffers]
) -> tuple[float, float, float, float, float]:
    patch, parameters, buffers = patch_ref[0], parameters_ref[0], buffers_ref[0]
    probability, x_profile, y_profile = patch.foreground_probability, buffers.x_values, buffers.y_values
    (left, right), (top, bottom) = get_sample_span(patch.target_width), get_sample_span(patch.target_height)
    if min(right - left, bottom - top) < 3:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    inside_sum = 0.0
    for k in range(SAMPLE_COUNT):
        column_sum = row_sum = 0.0
        for i in range(top, bottom):
            column_sum += probability[as_unsigned(i), k]
        for j in range(left, right):
            row_sum += probability[k, as_unsigned(j)]
        x_profile[k], y_profile[k] = column_sum / (bottom - top), row_sum / (right - left)
        inside_sum += row_sum * (top <= k < bottom)
    area = (right - left) * (bottom - top)
    total = compute_mean(probability[:]) * SAMPLE_COUNT * SAMPLE_COUNT
    outside_mean = (total - inside_sum) / max(SAMPLE_COUNT * SAMPLE_COUNT - area, 1)
    contrast = inside_sum / area - outside_mean
    if contrast <= 0:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    x = y = log_width = log_height = 0.0
    for profile, half_side in (x_profile, patch.target_width), (y_profile, patch.target_height):
        gain, best_low_score, best_high_score, low, high = 0.0, -1e9, -1e9, 0, 0
        stiffness = parameters.edge_stiffness * contrast / half_side
        for edge in range(SAMPLE_COUNT + 1):
            low_score = -gain - stiffness * (edge - CELL_COUNT + half_side) ** 2
            high_score = gain - stiffness * (edge - CELL_COUNT - half_side) ** 2
            if low_score > best_low_score:
                best_low_score, low = low_score, edge
            if high_score > best_high_score:
                best_high_score, high = high_score, edge
            gain += profile[min(edge, SAMPLE_COUNT - 1)] - outside_mean - parameters.edge_level * contrast
        x, y = y, (high + low - SAMPLE_COUNT) / 4
        log_scale = clip_magnitude(math.log(max(high - low, 2) / (2 * half_side)), MAX_LOG_SCALE)
        log_width, log_height = log_height, log_scale
    return x, y, log_width, log_height, contrast / max(inside_sum / area, 1e-3)


@compiled
def _fit_blob(
    patch_ref: Ref[PatchData], parameters_ref: Ref[OutlineParameters]
) -> tuple[float, float, float, float, float, float]:
    patch, parameters = patch_ref[0], parameters_ref[0]
    step_x, step_y = patch.cell_width / 2, patch.cell_height / 2
    longer_side = max(patch.target_width * patch.cell_width, patch.target_height * patch.cell_height)
    squared_radius = (parameters.blob_radius * longer_side) ** 2
    threshold, slope, center = parameters.blob_threshold, 1 / parameters.blob_ramp, (SAMPLE_COUNT - 1) / 2
    m = mx = my = mxx = mxy = myy = splat(0)
    for j in range(0, SAMPLE_COUNT * SAMPLE_COUNT, LANE_COUNT):
        u, v = (iota() + (j % SAMPLE_COUNT - center)) * step_x, (j // SAMPLE_COUNT - center) * step_y
        membership = min(max((load(patch.foreground_probability, (0, j)) - threshold) * slope, 0), 1)
        w = membership * min(max(2 - 2 / squared_radius * (u * u + v * v), 0), 1)
        m, mx, my, mxx, mxy, myy = m + w, mx + w * u, my + w * v, mxx + w * u * u, mxy + w * u * v, myy + w * v * v
    mass = reduce_sum(m) + 1e-6
    x, y = reduce_sum(mx) / mass, reduce_sum(my) / mass
    xx, yy = reduce_sum(mxx) / mass - x * x + step_x**2 / 12, reduce_sum(myy) / mass - y * y + step_y**2 / 12
    xy = reduce_sum(mxy) / mass - x * y
    solidity = mass * step_x * step_y / (4 * math.pi * math.sqrt(max(xx * yy - xy * xy, 1e-9)))
    axis, elongation = math.atan2(2 * xy, xx - yy) / 2, math.hypot(2 * xy, xx - yy) / (xx + yy)
    return x / patch.cell_width, y / patch.cell_height, math.log(mass + 1) / 2, axis, elongation, min(solidity, 1.0)
