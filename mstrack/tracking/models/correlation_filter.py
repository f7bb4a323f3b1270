"""The correlation filter cue, which knows where in the target each feature belongs.

    coefficients = label · F(mask · template) / (power + λ)

Only the template is masked to the target. `power` is the whole patch's, so the filter still learns to ignore whatever
is common in the background.
"""

import math

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import compiled, inner
from mstrack.jit.linalg import blend_planes
from mstrack.jit.records import Ref, allocate_record, as_record
from mstrack.jit.simd import LANE_COUNT, load, reduce_sum, splat, store
from mstrack.tracking.models.cue import LearningRates
from mstrack.tracking.models.fourier import FREQUENCY_COUNT, compute_dft, compute_inverse_dft
from mstrack.tracking.parameters import FilterParameters
from mstrack.tracking.patch import (
    CELL_COUNT,
    CENTER_CELL,
    CellMap,
    FeatureMaps,
    Patch,
    PatchData,
    PatchGeometry,
    compute_squared_radii,
)
from mstrack.tracking.workspace import Buffers, Workspace

_HANN = np.outer(*[np.hanning(CELL_COUNT + 2)[1:-1]] * 2).astype(np.float32)


class _Model:
    template: FeatureMaps
    long_term_template: FeatureMaps
    coefficients: FeatureMaps  # spectra
    label: CellMap  # spectra that have only a real part
    power: CellMap
    mask: CellMap
    initial_energy: float
    unsolved_rate_scale: float  # the sum of those that the coefficients do not include yet


class CorrelationFilterCue:
    """`reliability` is a (32, 32) float32 array that the caller keeps up to date: 1 for a typical cell."""

    def __init__(self, geometry: PatchGeometry, reliability: Array, parameters: FilterParameters) -> None:
        self.response_weight, self.score_weight = parameters.response_weight, parameters.score_weight
        self._parameters, self.model, self._reliability = as_record(parameters), allocate_record(_Model), reliability
        model, cells, n = self.model[0], np.arange(CELL_COUNT), FREQUENCY_COUNT
        sigmas = (max(parameters.label_sigma * side, parameters.min_label_sigma) for side in geometry[2:])
        label = np.exp(-compute_squared_radii(cells - CELL_COUNT // 2, *sigmas) / 2)
        model.label[:, :n] = np.fft.fft2(label).real[np.r_[:n, 0:-n:-1], :n]
        radii = (parameters.mask_radius * side / 2 for side in geometry[:2])
        mask = np.exp(-(compute_squared_radii(cells - CENTER_CELL, *radii) ** 2) / 2)
        model.mask = _HANN * mask * (mask > 1e-6)

    def initialize(self, patch: Patch, workspace: Workspace) -> None:
        self.model[0].initial_energy = 0
        _update_filter(self.model, patch.data, self._reliability, self._parameters, workspace.buffers, 1.0, True, True)

    def compute_response(self, patch: Patch, workspace: Workspace, response: Array) -> float:
        _apply_filter(self.model, patch.data, workspace.buffers, response)
        return 0.0

    def update_model(self, patch: Patch, rates: LearningRates, workspace: Workspace) -> None:
        _update_filter(
            self.model,
            patch.data,
            self._reliability,
            self._parameters,
            workspace.buffers,
            rates.template_scale,
            rates.is_confident,
            False,
        )


@inner
def _compute_spectrum(model: _Model, patch: PatchData, buffers: Buffers) -> float:
    """Fill `buffers.spectrum` and `patch.power`. Return the gain that gives this patch the first one's energy."""
    squares = splat(0)
    for k in range(patch.channel_count):
        plane = buffers.spectrum[k]
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            value = load(patch.features, (k, 0, j)) * load(_HANN, (0, j))
            store(plane, (0, j), value)
            squares += value * value
        compute_dft(plane, plane, buffers.cell_maps[0])
    energy = reduce_sum(squares) + 1e-6
    if model.initial_energy == 0:
        model.initial_energy = energy
    for i in range(CELL_COUNT):
        power = splat(0)
        for k in range(patch.channel_count):
            a, b = load(buffers.spectrum, (k, i, 0)), load(buffers.spectrum, (k, i, FREQUENCY_COUNT))
            power += a * a + b * b
        store(patch.power, (i, 0), model.initial_energy / energy * power)
    patch.has_power = True
    return math.sqrt(model.initial_energy / energy)


@compiled
def _apply_filter(
    model_ref: Ref[_Model], patch_ref: Ref[PatchData], buffers_ref: Ref[Buffers], response: Array
) -> None:
    _correlate(model_ref[0], patch_ref[0], buffers_ref[0], response)


@inner
def _correlate(model: _Model, patch: PatchData, buffers: Buffers, response: Array) -> None:
    gain, product = _compute_spectrum(model, patch, buffers), buffers.cell_maps[1]
    for i in range(CELL_COUNT):
        real = imaginary = splat(0)
        for k in range(patch.channel_count):
            a, b = load(buffers.spectrum, (k, i, 0)), load(buffers.spectrum, (k, i, FREQUENCY_COUNT))
            c, d = load(model.coefficients, (k, i, 0)), load(model.coefficients, (k, i, FREQUENCY_COUNT))
            real, imaginary = real + a * c + b * d, imaginary + b * c - a * d
        store(product, (i, 0), gain * real)
        store(product, (i, FREQUENCY_COUNT), gain * imaginary)
    compute_inverse_dft(product, response, buffers.half_map[:])


@compiled
def _update_filter(
    model_ref: Ref[_Model],
    patch_ref: Ref[PatchData],
    reliability: Array,
    parameters_ref: Ref[FilterParameters],
    buffers_ref: Ref[Buffers],
    rate_scale: float,
    is_confident: bool,
    is_first: bool,
) -> None:
    model, patch, parameters, buffers = model_ref[0], patch_ref[0], parameters_ref[0], buffers_ref[0]
    _learn_filter(model, patch, reliability, parameters, buffers, rate_scale, is_confident, is_first)


@inner
def _learn_filter(
    model: _Model,
    patch: PatchData,
    reliability: Array,
    parameters: FilterParameters,
    buffers: Buffers,
    rate_scale: float,
    is_confident: bool,
    is_first: bool,
) -> None:
    if is_first or not patch.has_power:
        _compute_spectrum(model, patch, buffers)
    rate, channel_count = 1.0 if is_first else min(parameters.power_rate * rate_scale, 1.0), patch.channel_count
    for i in range(CELL_COUNT):
        store(model.power, (i, 0), (1 - rate) * load(model.power, (i, 0)) + rate * load(patch.power, (i, 0)) + 1e-12)
    template_rate = 1.0 if is_first else min(parameters.template_rate * rate_scale, 1.0)
    blend_planes(model.template[:channel_count], patch.features[:], template_rate)
    if is_confident:
        long_term_rate = 1.0 if is_first else parameters.long_term_rate
        blend_planes(model.long_term_template[:channel_count], patch.features[:], long_term_rate)
    model.unsolved_rate_scale += rate_scale
    if is_first or model.unsolved_rate_scale >= parameters.solve_interval:
        _solve_filter(model, channel_count, reliability, parameters, buffers)


@inner
def _solve_filter(
    model: _Model, channel_count: int, reliability: Array, parameters: FilterParameters, buffers: Buffers
) -> None:
    model.unsolved_rate_scale = 0
    long_term_weight, reliability_weight = parameters.long_term_weight, parameters.reliability_weight
    min_weight = np.float32(1) - np.float32(reliability_weight)
    regularization = parameters.regularization * CELL_COUNT**2
    for k in range(channel_count):
        coefficients = model.coefficients[k]
        for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
            short_term, long_term = load(model.template, (k, 0, j)), load(model.long_term_template, (k, 0, j))
            template = (1 - long_term_weight) * short_term + long_term_weight * long_term
            weight = reliability_weight * load(reliability, (0, j)) + min_weight
            store(coefficients, (0, j), template * weight * load(model.mask, (0, j)))
        compute_dft(coefficients, coefficients, buffers.cell_maps[0])
        for i in range(CELL_COUNT):
            scale = load(model.label, (i, 0)) / (load(model.power, (i, 0)) + regularization)
            store(coefficients, (i, 0), scale * load(coefficients, (i, 0)))
            store(coefficients, (i, FREQUENCY_COUNT), scale * load(coefficients, (i, FREQUENCY_COUNT)))
