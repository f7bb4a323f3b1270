"""From a pose in a frame to a patch."""

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.pixels import PixelView
from mstrack.jit.decorators import as_unsigned, compiled, inner
from mstrack.jit.linalg import matmul
from mstrack.jit.records import Ref, allocate_record, as_record
from mstrack.jit.simd import LANE_COUNT, load, reduce_sum, splat, store
from mstrack.tracking.features.backprojection import backproject_color, backproject_texture
from mstrack.tracking.features.hog import compute_hog
from mstrack.tracking.features.sampling import sample_colors, sample_gray
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import FeatureParameters, TrackerParameters
from mstrack.tracking.patch import (
    CELL_COUNT,
    CHANNEL_COUNT,
    COLOR_CHANNEL_COUNT,
    LUMA,
    PROBABILITY,
    SAMPLE_COUNT,
    Patch,
    PatchData,
    PatchGeometry,
)
from mstrack.tracking.pose import Pose
from mstrack.tracking.workspace import Buffers, Workspace

_DOWNSAMPLE_X = np.repeat(np.eye(CELL_COUNT, dtype=np.float32), 2, 0) / 2


class _Layout:
    target_width: float  # in cells
    target_height: float
    channel_count: int
    use_color: bool


class FeatureExtractor:
    """Extracts one target's patches. `probability_table` is its (2, BIN_COUNT) foreground probability by bin."""

    def __init__(self, geometry: PatchGeometry, probability_table: Array, parameters: TrackerParameters) -> None:
        self._table, self._use_texture = probability_table, parameters.use_texture
        self._parameters, self._layout = as_record(parameters.features), allocate_record(_Layout)
        layout = self._layout[0]
        layout.target_width, layout.target_height = geometry.target_width, geometry.target_height
        layout.channel_count = CHANNEL_COUNT if parameters.use_hog else COLOR_CHANNEL_COUNT
        layout.use_color = parameters.use_color

    def extract_patch(
        self, frame: FrameContext, pose: Pose, workspace: Workspace, *, is_color_only: bool = False
    ) -> Patch:
        """A patch that `is_color_only` has only bins, visibility and the foreground probability by color."""
        patch = Patch(pose, workspace.patch_pool)
        _extract_features(
            frame.pixels,
            self._layout,
            self._table,
            self._use_texture and not is_color_only,
            not is_color_only,
            self._parameters,
            patch.data,
            workspace.buffers,
            *pose,
        )
        return patch

    def shift_patch(self, patch: Patch, pose: Pose, x: int, y: int, workspace: Workspace) -> Patch:
        """Return the patch at `pose`, which is (`x`, `y`) cells from `patch`, without reading the frame again.

        What leaves one side enters at the other. That is only ever background, under the edge of the filter's window.
        """
        shifted = Patch(pose, workspace.patch_pool)
        _shift_features(patch.data, x, y, shifted.data)
        return shifted


@compiled
def _shift_features(source_ref: Ref[PatchData], x: int, y: int, patch_ref: Ref[PatchData]) -> None:
    source, patch = source_ref[0], patch_ref[0]
    patch.target_width, patch.target_height = source.target_width, source.target_height
    patch.cell_width, patch.cell_height = source.cell_width, source.cell_height
    patch.is_clipped, patch.has_power, patch.channel_count = source.is_clipped, source.has_power, source.channel_count
    for k in range(source.channel_count):
        _roll_plane(source.features[k], y * CELL_COUNT + x, patch.features[k])
    _roll_plane(source.cell_visibility[:], y * CELL_COUNT + x, patch.cell_visibility[:])
    _roll_plane(source.power[:], 0, patch.power[:])
    offset = 2 * (y * SAMPLE_COUNT + x)
    _roll_plane(source.foreground_probability[:], offset, patch.foreground_probability[:])
    _roll_plane(source.visibility[:], offset, patch.visibility[:])
    for kind in range(2):
        _roll_plane(source.bins[kind], offset, patch.bins[kind])


@inner
def _roll_plane(source: Array, offset: int, plane: Array) -> None:
    """Set item k of the flattened `plane` to item k + `offset` of `source`, cyclically."""
    count = source.size
    offset %= count
    for k in range(count - offset):
        plane.flat[as_unsigned(k)] = source.flat[as_unsigned(k + offset)]
    for k in range(offset):
        plane.flat[as_unsigned(count - offset + k)] = source.flat[as_unsigned(k)]


@compiled
def _extract_features(
    pixels: PixelView,
    layout_ref: Ref[_Layout],
    table: Array,
    use_texture: bool,
    has_features: bool,
    parameters_ref: Ref[FeatureParameters],
    patch_ref: Ref[PatchData],
    buffers_ref: Ref[Buffers],
    x: float,
    y: float,
    w: float,
    h: float,
    angle: float,
) -> None:
    layout, parameters, patch, buffers = layout_ref[0], parameters_ref[0], patch_ref[0], buffers_ref[0]
    patch.target_width, patch.target_height = layout.target_width, layout.target_height
    patch.cell_width, patch.cell_height = w / layout.target_width, h / layout.target_height
    patch.channel_count, patch.has_power = layout.channel_count, False
    sample_colors(pixels, x, y, angle, patch, buffers)
    backproject_color(table, patch, layout.use_color)
    if use_texture:
        backproject_texture(table, buffers.colors, patch, parameters, buffers)
    if patch.is_clipped:
        for j in range(0, SAMPLE_COUNT * SAMPLE_COUNT, LANE_COUNT):
            visible = load(patch.foreground_probability, (0, j)) * load(patch.visibility, (0, j))
            store(patch.foreground_probability, (0, j), visible)
    if not has_features:
        return
    _downsample(patch.visibility[:], patch.cell_visibility[:], buffers)
    for k in range(COLOR_CHANNEL_COUNT):
        plane = patch.features[k]
        _downsample(patch.foreground_probability[:] if k == PROBABILITY else buffers.colors[k], plane, buffers)
        mean, weight = 0.0, parameters.probability_weight
        if k != PROBABILITY:
            mean = _compute_visible_mean(plane, patch)
            weight = parameters.luma_weight if k == LUMA else parameters.chroma_weight * layout.use_color
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            store(plane, (0, j), weight * (load(plane, (0, j)) - mean))
    if layout.channel_count > COLOR_CHANNEL_COUNT:
        sample_gray(pixels, x, y, angle, patch, buffers)
        compute_hog(buffers.gray, patch, parameters, buffers)
    for k in range(layout.channel_count if patch.is_clipped else 0):  # cells outside the frame carry no evidence
        plane = patch.features[k]
        mean = _compute_visible_mean(plane, patch)
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            store(plane, (0, j), mean + load(patch.cell_visibility, (0, j)) * (load(plane, (0, j)) - mean))


@inner
def _downsample(samples: Array, cells: Array, buffers: Buffers) -> None:
    """Average the (64, 64) `samples` into the (32, 32) `cells`."""
    for i in range(CELL_COUNT):
        for j in range(0, SAMPLE_COUNT, LANE_COUNT):
            store(buffers.half_map, (i, j), 0.5 * (load(samples, (2 * i, j)) + load(samples, (2 * i + 1, j))))
    matmul(buffers.half_map[:], _DOWNSAMPLE_X, cells)


@inner
def _compute_visible_mean(plane: Array, patch: PatchData) -> float:
    total = weight = splat(0)
    for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
        total += load(patch.cell_visibility, (0, j)) * load(plane, (0, j))
        weight += load(patch.cell_visibility, (0, j))
    return float(reduce_sum(total) / (reduce_sum(weight) + 1e-6))
