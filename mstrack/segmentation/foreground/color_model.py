"""The densities of an object and of its background over color, and over the joint domain of color and position."""

import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.jit.decorators import as_unsigned, compiled, inner
from mstrack.jit.simd import LANE_COUNT, load, store
from mstrack.segmentation.foreground.densities import count_bins
from mstrack.segmentation.foreground.parameters import MaskParameters
from mstrack.segmentation.foreground.patch import Patch

BIN_COUNT = 16**3
SPREAD = 0.12  # of each bin, to either neighbor along each axis
FLOOR, MAX_ODDS = 2e-5, 20.0  # FLOOR is added to both densities, which are fractions of the patch
CELL_PRIOR = 0.03  # of the densities over all cells, added to each cell's
INITIAL_FRAME_COUNT = 4
_NEGLIGIBLE = 1e-12  # keeps a decaying bin from becoming a slow subnormal number
_IS_FOREGROUND = np.tile(np.array([1, 0], f32), LANE_COUNT // 2)  # lanes of (foreground, background) pairs


class ColorModel:
    """Running histograms for each cell of the object's box."""

    def __init__(self, parameters: MaskParameters) -> None:
        self._parameters, self._frame_count = parameters, 0
        # Running, initial, and their mixture.
        self._histograms = np.zeros((3, parameters.cell_count**2 * BIN_COUNT, 2), f32)

    def compute_bins(self, patch: Patch, box: Box) -> Array:
        """Return the joint bin of each sample."""
        count = self._parameters.cell_count
        return patch.bins if count == 1 else _join_bins(patch.bins, *patch.grid.compute_cells(box, count), count)

    def compute_log_odds(self, bins: Array) -> Array:
        parameters = self._parameters
        planes = np.log(look_up_odds(bins, self._histograms[2]))
        log_odds: Array = parameters.color_weight * planes[0]
        return log_odds if len(planes) == 1 else log_odds + parameters.local_color_weight * planes[1]

    def update(self, bins: Array, probability: Array, visibility: Array) -> None:
        self._frame_count += 1
        parameters, min_rate = self._parameters, 1 / self._frame_count
        rates = max(parameters.foreground_rate, min_rate), max(parameters.background_rate, min_rate)
        observed = fit_histograms(bins, probability, visibility, self._histograms.shape[1])
        is_initial = self._frame_count <= INITIAL_FRAME_COUNT
        _blend_histograms(self._histograms, observed, *rates, parameters.initial_weight, is_initial)


@compiled
def fit_histograms(bins: Array, probability: Array, weights: Array, bin_count: int) -> Array:
    """Return the smoothed (bin_count, 2) densities of foreground and background, as fractions of the samples."""
    histograms = np.zeros((bin_count, 2), f32)
    count_bins(bins.reshape(-1), probability.reshape(-1), weights.reshape(-1), histograms)
    values, scratch = histograms.reshape(-1), np.zeros((2, 2 * BIN_COUNT + 4 * 16**2), f32)
    for start in range(0, len(values), 2 * BIN_COUNT):
        _smooth_histogram(values[start:], 1 / bins.size, scratch)
    return histograms


@inner
def _smooth_histogram(values: Array, scale: float, scratch: Array) -> None:
    """Smooth and scale the first BIN_COUNT pairs of `values`. The (2, n) `scratch` has zeros at both ends."""
    padding = 2 * 16**2
    for k in range(0, 2 * BIN_COUNT, LANE_COUNT):
        store(scratch, (0, padding + k), scale * load(values, k))
    for axis in range(3):
        source, stride = axis % 2, 2 << 4 * axis
        for k in range(padding, padding + 2 * BIN_COUNT, LANE_COUNT):
            neighbors = load(scratch, (source, k - stride)) + load(scratch, (source, k + stride))
            smoothed = (1 - 2 * SPREAD) * load(scratch, (source, k)) + SPREAD * neighbors
            if axis == 2:
                store(values, k - padding, smoothed)
            else:
                store(scratch, (1 - source, k), smoothed)


@compiled
def look_up_odds(bins: Array, histograms: Array) -> Array:
    """Return the (1, H, W) odds of the `bins` by color. With several cells, a second plane has those by cell too."""
    cell_count, totals = len(histograms) // BIN_COUNT, np.zeros((BIN_COUNT, 2), f32)
    for start in range(0, len(histograms), BIN_COUNT):
        for k in range(0, 2 * BIN_COUNT, LANE_COUNT):
            store(totals, (0, k), load(totals, (0, k)) + load(histograms, (start, k)))
    odds = np.empty((min(cell_count, 2), *bins.shape), f32)
    for i in range(bins.shape[0]):
        for j in range(bins.shape[1]):
            index = as_unsigned(bins[i, j])
            color = index & as_unsigned(BIN_COUNT - 1)
            q, o = totals[color, 0], totals[color, 1]
            odds[0, i, j] = (q + f32(FLOOR)) / (o + f32(FLOOR))
            if cell_count > 1:
                q, o = histograms[index, 0] + f32(CELL_PRIOR) * q, histograms[index, 1] + f32(CELL_PRIOR) * o
                odds[1, i, j] = (q + f32(FLOOR / 2)) / (o + f32(FLOOR / 2))
    for k in range(0, odds.size, LANE_COUNT):
        store(odds, (0, 0, k), min(max(load(odds, (0, 0, k)), 1 / MAX_ODDS), MAX_ODDS))
    return odds


@compiled
def _join_bins(color_bins: Array, columns: Array, rows: Array, cell_count: int) -> Array:
    bins = np.empty_like(color_bins)
    for i in range(len(rows)):
        for j in range(len(columns)):
            bins[i, j] = color_bins[i, j] + (cell_count * rows[i] + columns[j]) * BIN_COUNT
    return bins


@compiled
def _blend_histograms(
    histograms: Array,
    observed: Array,
    foreground_rate: float,
    background_rate: float,
    initial_weight: float,
    is_initial: bool,
) -> None:
    is_foreground = load(_IS_FOREGROUND, 0)
    rates = background_rate + is_foreground * (foreground_rate - background_rate)
    for k in range(0, observed.size, LANE_COUNT):
        running = load(histograms, (0, 0, k))
        running += rates * (load(observed, (0, k)) + _NEGLIGIBLE - running)
        store(histograms, (0, 0, k), running)
        if is_initial:
            store(histograms, (1, 0, k), running)
        store(histograms, (2, 0, k), running + initial_weight * is_foreground * (load(histograms, (1, 0, k)) - running))
