"""Finding the target in a patch: the cues' responses become the weights w, and mean shift finds their mode."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.grid import compute_grid_shift
from mstrack.core.kernels import EPANECHNIKOV
from mstrack.jit.decorators import compiled
from mstrack.jit.records import Ref, allocate_record
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_max, splat, store
from mstrack.tracking.models.cue import Cue
from mstrack.tracking.parameters import LocalizationParameters
from mstrack.tracking.patch import CELL_COUNT, SAMPLE_COUNT, Patch, PatchGeometry, SampleMap, compute_squared_radii
from mstrack.tracking.pose import Pose
from mstrack.tracking.results import Explanation
from mstrack.tracking.workspace import MAX_CUE_COUNT, MAX_STEP_COUNT, START_COUNT, Buffers, Workspace

START_OFFSET = 0.175 * SAMPLE_COUNT  # of the four starts from the center, so that their windows cover the patch
TOLERANCE = 0.01  # bandwidths; a shorter step ends a path
MIN_RESPONSE = 1e-5  # a patch with none higher has no mode
MIN_LOBE_RADIUS = 0.3  # of the box along each axis, since a thin target responds all along its length
LOBE_EDGE_SLOPE = 1e4  # makes a step of the ramp at the edge of the main lobe


class Mode(NamedTuple):
    pose: Pose
    height: float
    """The weighted sum of the cues' responses there, each over its baseline."""
    offset: tuple[float, float]
    """From the patch's center, in cells."""
    sidelobe_ratio: float
    """The highest response away from the mode, over that at the mode: near 1 if the position is ambiguous."""


class _Model:
    log_prior: SampleMap
    response_weights: Annotated[Array, np.float64, (MAX_CUE_COUNT,)]
    cue_count: int
    lobe_radius_x: float  # in samples
    lobe_radius_y: float


class Localizer:
    def __init__(self, geometry: PatchGeometry, cues: Sequence[Cue], parameters: LocalizationParameters) -> None:
        self._geometry, self._cues = geometry, cues
        self._parameters, self._model = parameters, allocate_record(_Model)
        model, offsets = self._model[0], (np.arange(SAMPLE_COUNT) - CELL_COUNT) / 2
        model.log_prior = -parameters.distance_prior * compute_squared_radii(offsets, geometry.side_x, geometry.side_y)
        model.response_weights[: len(cues)] = [cue.response_weight for cue in cues]
        model.cue_count = len(cues)
        radii = np.maximum(parameters.lobe_radius * np.array(geometry[2:]), MIN_LOBE_RADIUS * np.array(geometry[:2]))
        model.lobe_radius_x, model.lobe_radius_y = 2 * radii

    def find_mode(self, patch: Patch, workspace: Workspace, prior_scale: float = 1.0) -> Mode:
        """Return the strongest mode. A `prior_scale` over 1 favors the patch's center more than usual."""
        parameters, responses = self._parameters, workspace.cue_responses
        baselines = [cue.compute_response(patch, workspace, responses[index]) for index, cue in enumerate(self._cues)]
        has_mode = _compute_weights(self._model, parameters.sharpness, prior_scale, workspace.buffers) >= MIN_RESPONSE
        mode = _run_mean_shift(parameters.wide_bandwidth * SAMPLE_COUNT, parameters.narrow_bandwidth, workspace.buffers)
        x, y = mode if has_mode else (CELL_COUNT, CELL_COUNT)
        row, column, height = min(int(y + 0.5), SAMPLE_COUNT - 1), min(int(x + 0.5), SAMPLE_COUNT - 1), 0.0
        for index in reversed(range(len(baselines))):
            contrast = responses[index].item(row, column) - baselines[index]
            height = math.fma(self._cues[index].score_weight, contrast, height)
        x, y = (x - CELL_COUNT) / 2, (y - CELL_COUNT) / 2
        sidelobe_ratio = _compute_sidelobe_ratio(self._model, row, column, workspace.buffers)
        return Mode(self._geometry.translate_pose(patch.pose, x, y), height, (x, y), sidelobe_ratio)

    def explain(self, patch: Patch, workspace: Workspace) -> Explanation:
        self.find_mode(patch, workspace)
        buffers = workspace.buffers[0]
        to_frame = self._geometry.compute_sample_transform(patch.pose)
        starts = sorted(range(START_COUNT), key=lambda start: start != buffers.best_start)
        paths = [buffers.paths[start, : buffers.step_counts[start] + 1] for start in starts]
        paths = [path @ to_frame[:, :2].T + to_frame[:, 2] for path in paths]
        return Explanation((buffers.response / max(buffers.response.max(), 1e-6)).clip(0), to_frame, paths)


@compiled
def _compute_weights(model_ref: Ref[_Model], sharpness: float, prior_scale: float, buffers_ref: Ref[Buffers]) -> float:
    """Fill `buffers.response` and `buffers.weights` from the cues' responses. Return the highest response."""
    model, buffers, maximum = model_ref[0], buffers_ref[0], splat(1e-6)
    for j in range(0, SAMPLE_COUNT * SAMPLE_COUNT, LANE_COUNT):
        combined = splat(0)
        for cue in range(model.cue_count):
            combined += model.response_weights[cue] * load(buffers.cue_responses, (cue, 0, j))
        response = combined * math.exp(prior_scale * load(model.log_prior, (0, j)))
        store(buffers.response, (0, j), response)
        maximum = max(maximum, response)
    scale = 1 / reduce_max(maximum)
    for j in range(0, SAMPLE_COUNT * SAMPLE_COUNT, LANE_COUNT):
        store(buffers.weights, (0, j), math.exp(sharpness * (max(scale * load(buffers.response, (0, j)), -1) - 1)))
    return float(reduce_max(maximum))


@compiled
def _compute_sidelobe_ratio(model_ref: Ref[_Model], row: int, column: int, buffers_ref: Ref[Buffers]) -> float:
    """Return the highest of `buffers.response` outside the main lobe at (`row`, `column`), over the value there."""
    model, response, maximum = model_ref[0], buffers_ref[0].response, splat(0)
    for j in range(0, SAMPLE_COUNT * SAMPLE_COUNT, LANE_COUNT):
        u = (iota() + (j % SAMPLE_COUNT - column)) * (1 / model.lobe_radius_x)
        v = (j // SAMPLE_COUNT - row) / model.lobe_radius_y
        is_outside = min(max(LOBE_EDGE_SLOPE * (u * u + (v * v - 1)), 0), 1)
        maximum = max(maximum, is_outside * load(response, (0, j)))
    peak = response[row, column]
    return float(min(reduce_max(maximum) / peak, 1.0)) if peak >= MIN_RESPONSE else 1.0


@compiled
def _run_mean_shift(wide_bandwidth: float, narrow_bandwidth: float, buffers_ref: Ref[Buffers]) -> tuple[float, float]:
    """Return the mode of `buffers.weights` with the most mass, in samples, and record the paths in `buffers`."""
    buffers = buffers_ref[0]
    mode_x, mode_y, best_mass = float(CELL_COUNT), float(CELL_COUNT), 0.0
    for start in range(START_COUNT):
        x = CELL_COUNT + START_OFFSET * (2 * (start % 2) - 1)
        y = CELL_COUNT + START_OFFSET * (2 * (start // 2) - 1)
        step_count, mass = 0, 0.0
        buffers.paths[start, 0, 0], buffers.paths[start, 0, 1] = x, y
        for bandwidth in wide_bandwidth, narrow_bandwidth:
            for _ in range(MAX_STEP_COUNT):
                dx, dy, mass = compute_grid_shift(buffers.weights[:], x, y, bandwidth, bandwidth, EPANECHNIKOV)
                x, y, step_count = x + dx, y + dy, step_count + 1
                buffers.paths[start, step_count, 0], buffers.paths[start, step_count, 1] = x, y
                if math.hypot(dx, dy) < TOLERANCE * bandwidth:
                    break
        buffers.step_counts[start] = step_count
        if mass > best_mass:
            mode_x, mode_y, best_mass, buffers.best_start = x, y, mass, start
    return mode_x, mode_y
