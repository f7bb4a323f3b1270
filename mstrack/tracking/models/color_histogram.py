"""The histogram cue: how much each color and texture belongs to the target, wherever in the target it may be.

A bin's foreground probability is q / (q + o), where q is the target's Epanechnikov-weighted histogram, and o is the
histogram of the background around it.
"""

import math
from typing import Annotated

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.kernels import EPANECHNIKOV, evaluate_profile
from mstrack.jit.decorators import as_unsigned, compiled, inner
from mstrack.jit.linalg import compute_mean, matmul
from mstrack.jit.records import Ref, allocate_record, as_record
from mstrack.jit.simd import LANE_COUNT, load, reduce_max, reduce_sum, splat, store
from mstrack.tracking.models.cue import LearningRates
from mstrack.tracking.parameters import HistogramParameters
from mstrack.tracking.patch import (
    BIN_COUNT,
    CELL_COUNT,
    COLOR,
    SAMPLE_COUNT,
    TEXTURE,
    Patch,
    PatchData,
    PatchGeometry,
    SampleMap,
    get_sample_span,
)
from mstrack.tracking.workspace import Buffers, Workspace

_NEGLIGIBLE = 1e-12  # a decaying bin is zeroed here, before it becomes a slow subnormal number

# Fractions of a vote that go to other bins, since a plain object can cross a bin's edge all at once, or be shaded.
CHROMA_SMOOTHING = 0.04  # to each adjacent chroma
LUMA_SMOOTHING, LUMA_INVARIANCE = 0.15, 0.1  # to each adjacent luma, and to all lumas
CHROMA_KERNEL = np.array([CHROMA_SMOOTHING, 1 - 2 * CHROMA_SMOOTHING, CHROMA_SMOOTHING], np.float32)
# Luma is a bin's low four bits, so one vector holds all the shades of a color. Row k spreads a vote for luma k.
_IS_ADJACENT = abs(np.arange(LANE_COUNT)[:, None] - np.arange(LANE_COUNT)) == 1
_LOCAL_KERNEL = LUMA_SMOOTHING * _IS_ADJACENT + np.diag(1 - LUMA_SMOOTHING * _IS_ADJACENT.sum(1))
LUMA_KERNEL = ((1 - LUMA_INVARIANCE) * _LOCAL_KERNEL + LUMA_INVARIANCE / LANE_COUNT).astype(np.float32)

_Histograms = Annotated[Array, np.float32, (2, BIN_COUNT)]  # by COLOR and TEXTURE


class _Model:
    foreground: _Histograms
    background: _Histograms
    probability: _Histograms
    initial_colors: Annotated[Array, np.float32, (BIN_COUNT,)]
    x_box_filter: SampleMap
    y_box_filter: SampleMap
    x_coverage: Annotated[Array, np.float32, (SAMPLE_COUNT,)]  # the filters' sums, which fall near the patch's edges
    y_coverage: Annotated[Array, np.float32, (SAMPLE_COUNT,)]
    min_coverage: float
    unlearned_rate_scale: float  # the sum of those of the frames since the last update
    use_texture: bool


class HistogramCue:
    """Its response is the mean foreground probability in a box of the target's size.

    Attributes
    ----------
    probability_table : (2, BIN_COUNT) float32 array
        The foreground probability by COLOR and TEXTURE bin. It is updated in place.
    """

    def __init__(self, geometry: PatchGeometry, parameters: HistogramParameters, *, use_texture: bool) -> None:
        self.response_weight, self.score_weight = parameters.response_weight, parameters.score_weight
        self._parameters, self.model = as_record(parameters), allocate_record(_Model)
        model = self.model[0]
        self.probability_table, model.use_texture = model.probability, use_texture
        model.x_box_filter = _create_box_filter(geometry.target_width, parameters.box_taper)
        model.y_box_filter = _create_box_filter(geometry.target_height, parameters.box_taper).T
        model.x_coverage, model.y_coverage = model.x_box_filter.sum(0), model.y_box_filter.sum(1)
        model.min_coverage = parameters.min_coverage

    def initialize(self, patch: Patch, workspace: Workspace) -> None:
        _update_histograms(self.model, patch.data, self._parameters, workspace.buffers, 1.0, True)

    def compute_response(self, patch: Patch, workspace: Workspace, response: Array) -> float:
        return _filter_probability(self.model, patch.data, workspace.buffers, response)

    def update_model(self, patch: Patch, rates: LearningRates, workspace: Workspace) -> None:
        _update_histograms(self.model, patch.data, self._parameters, workspace.buffers, rates.scale, False)

    def compute_similarity(self, patch: Patch, workspace: Workspace) -> float:
        """Return the Bhattacharyya coefficient Σ √(pᵤ qᵤ), between the colors in the patch's box and the target's."""
        return _compute_bhattacharyya(self.model, patch.data, workspace.buffers)


def _create_box_filter(side: float, taper: float) -> Array:
    """Return the matrix that averages samples along x over `side` cells."""
    distance = abs(np.arange(SAMPLE_COUNT)[:, None] + 0.5 - np.arange(SAMPLE_COUNT))
    weights: Array = np.clip(max(side, 1) + 0.5 - distance, 0, 1) * (
        1 - taper * np.minimum(distance / (side + 1), 1) ** 2
    )
    weights /= weights[:, CELL_COUNT].sum()
    return weights


@compiled
def _filter_probability(
    model_ref: Ref[_Model], patch_ref: Ref[PatchData], buffers_ref: Ref[Buffers], response: Array
) -> float:
    model, patch, buffers = model_ref[0], patch_ref[0], buffers_ref[0]
    scratch, coverage = buffers.weights[:], buffers.response[:]
    matmul(model.y_box_filter[:], patch.foreground_probability[:], scratch)
    matmul(scratch, model.x_box_filter[:], response)
    mean = compute_mean(patch.foreground_probability[:]) / max(compute_mean(patch.visibility[:]), 1e-3)
    if patch.is_clipped:  # average over the visible part of each box only, or the border would repel it
        matmul(model.y_box_filter[:], patch.visibility[:], scratch)
        matmul(scratch, model.x_box_filter[:], coverage)
        for i in range(SAMPLE_COUNT):
            for j in range(0, SAMPLE_COUNT, LANE_COUNT):
                full_coverage = model.y_coverage[i] * load(model.x_coverage, j)
                visible_fraction = max(load(coverage, (i, j)) / full_coverage, model.min_coverage)
                store(response, (i, j), load(response, (i, j)) / visible_fraction)
    return mean


@inner
def _smooth_histogram(histogram: Array, kind: int, smoothed: Array) -> None:
    """Spread each color's votes over the adjacent chromas and its other shades. A TEXTURE histogram is copied."""
    for u in range(0, BIN_COUNT, LANE_COUNT):
        if kind == TEXTURE:
            store(smoothed, u, load(histogram, u))
            continue
        votes = splat(0)
        for a in range(3):
            for b in range(3):
                adjacent = (u + (a - 1) * LANE_COUNT + (b - 1) * LANE_COUNT**2) % BIN_COUNT  # the last chroma is unused
                votes += CHROMA_KERNEL[a] * CHROMA_KERNEL[b] * load(histogram, adjacent)
        store(smoothed, u, votes)
        if reduce_max(votes) == 0:  # most chromas have no votes
            continue
        votes = splat(0)
        for luma in range(LANE_COUNT):
            votes += smoothed[as_unsigned(u + luma)] * load(LUMA_KERNEL, (luma, 0))
        store(smoothed, u, votes)


@inner
def _count_foreground(patch: PatchData, kind: int, histogram: Array) -> float:
    """Fill `histogram` with the Epanechnikov-weighted counts of the box, and return their sum."""
    for u in range(0, BIN_COUNT, LANE_COUNT):
        store(histogram, u, 0)
    mass, bins = 1e-9, patch.bins[kind]
    for i in range(*get_sample_span(patch.target_height)):
        for j in range(*get_sample_span(patch.target_width)):
            x, y = (j + 0.5 - CELL_COUNT) / patch.target_width, (i + 0.5 - CELL_COUNT) / patch.target_height
            weight = evaluate_profile(EPANECHNIKOV, x**2 + y**2) * patch.visibility[as_unsigned(i), as_unsigned(j)]
            histogram[as_unsigned(bins[as_unsigned(i), as_unsigned(j)])] += weight
            mass += weight
    return mass


@compiled
def _compute_bhattacharyya(model_ref: Ref[_Model], patch_ref: Ref[PatchData], buffers_ref: Ref[Buffers]) -> float:
    return _sum_bhattacharyya(model_ref[0], patch_ref[0], buffers_ref[0])


@inner
def _sum_bhattacharyya(model: _Model, patch: PatchData, buffers: Buffers) -> float:
    mass, coefficient = _count_foreground(patch, COLOR, buffers.histogram), splat(0)
    _smooth_histogram(buffers.histogram[:], COLOR, buffers.smoothed_histogram[:])
    for u in range(0, BIN_COUNT, LANE_COUNT):
        coefficient += math.sqrt(load(buffers.smoothed_histogram, u) * load(model.foreground, (COLOR, u)))
    return float(reduce_sum(coefficient)) / math.sqrt(mass)


@compiled
def _update_histograms(
    model_ref: Ref[_Model],
    patch_ref: Ref[PatchData],
    parameters_ref: Ref[HistogramParameters],
    buffers_ref: Ref[Buffers],
    rate_scale: float,
    is_first: bool,
) -> None:
    model, parameters = model_ref[0], parameters_ref[0]
    model.unlearned_rate_scale += rate_scale
    if is_first or model.unlearned_rate_scale >= parameters.update_interval:
        _learn_histograms(model, patch_ref[0], parameters, buffers_ref[0], model.unlearned_rate_scale, is_first)
        model.unlearned_rate_scale = 0


@inner
def _learn_histograms(
    model: _Model,
    patch: PatchData,
    parameters: HistogramParameters,
    buffers: Buffers,
    rate_scale: float,
    is_first: bool,
) -> None:
    (left, right), (top, bottom) = get_sample_span(patch.target_width), get_sample_span(patch.target_height)
    smoothed, initial_weight, prior = buffers.smoothed_histogram, parameters.initial_weight, parameters.background_prior
    background_rate = 1.0 if is_first else min(parameters.background_rate * rate_scale, 1.0)
    background_area = compute_mean(patch.visibility[:]) * SAMPLE_COUNT * SAMPLE_COUNT
    for i in range(top, bottom):
        for j in range(left, right):
            background_area -= patch.visibility[as_unsigned(i), as_unsigned(j)]
    vote = np.float32(background_rate / max(background_area, 1))
    for kind in range(2 if model.use_texture else 1):
        rate = rate_scale * (parameters.color_rate if kind == COLOR else parameters.texture_rate)
        rate = 1.0 if is_first else min(rate, 1.0)
        count_weight = rate / _count_foreground(patch, kind, buffers.histogram)
        _smooth_histogram(buffers.histogram[:], kind, smoothed[:])
        for u in range(0, BIN_COUNT, LANE_COUNT):
            q, o = load(model.foreground, (kind, u)), load(model.background, (kind, u))
            store(model.foreground, (kind, u), (1 - rate) * q * (q > _NEGLIGIBLE) + count_weight * load(smoothed, u))
            store(model.background, (kind, u), (1 - background_rate) * o * (o > _NEGLIGIBLE))
        for i in range(SAMPLE_COUNT):
            for j in range(SAMPLE_COUNT):
                if not (top <= i < bottom and left <= j < right):
                    model.background[kind, as_unsigned(patch.bins[kind, i, j])] += vote * patch.visibility[i, j]
        _smooth_histogram(model.background[kind], kind, smoothed[:])
        for u in range(0, BIN_COUNT, LANE_COUNT):
            q = load(model.foreground, (kind, u))
            if kind == COLOR:
                if is_first:
                    store(model.initial_colors, u, q)
                q += initial_weight * (load(model.initial_colors, u) - q)
            store(model.probability, (kind, u), q / (q + load(smoothed, u) + prior))
