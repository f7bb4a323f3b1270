"""Looking up each sample's foreground probability by its color and its texture."""

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, inner
from mstrack.jit.simd import LANE_COUNT, iota, load, store
from mstrack.tracking.parameters import FeatureParameters
from mstrack.tracking.patch import COLOR, LUMA, SAMPLE_COUNT, TEXTURE, PatchData
from mstrack.tracking.workspace import Buffers


@inner
def backproject_color(table: Array, patch: PatchData, use_color: bool) -> None:
    """Fill `patch.foreground_probability` from the (2, BIN_COUNT) `table`, or with 0."""
    probability, bins = patch.foreground_probability, patch.bins
    for i in range(SAMPLE_COUNT):
        for j in range(SAMPLE_COUNT):
            probability[i, j] = table[COLOR, as_unsigned(bins[COLOR, i, j])] if use_color else 0


@inner
def backproject_texture(
    table: Array, colors: Array, patch: PatchData, parameters: FeatureParameters, buffers: Buffers
) -> None:
    """Fill the patch's texture bins from the luma of `colors`, and blend their probability into the patch's.

    A texture bin has four bits of luma, and three each of |∂x| and |∂y|. It is all that separates a gray target from
    a background of the same brightness.
    """
    probability, bins, luma = patch.foreground_probability, patch.bins, colors[LUMA]
    x_levels, y_levels = buffers.x_values, buffers.y_values
    knee, weight = parameters.texture_knee, np.float32(parameters.texture_weight)
    for i in range(SAMPLE_COUNT):
        for j in range(0, SAMPLE_COUNT, LANE_COUNT):
            is_interior = abs(iota() + (j - (SAMPLE_COUNT - 1) / 2)) < SAMPLE_COUNT / 2 - 1
            dx = abs(load(colors, (LUMA, i, j + 1)) - load(colors, (LUMA, i, j - 1))) * is_interior
            dy = abs(load(luma, (min(i + 1, SAMPLE_COUNT - 1), j)) - load(luma, (max(i - 1, 0), j)))
            store(x_levels, j, 8 * dx / (dx + knee))
            store(y_levels, j, 8 * dy / (dy + knee))
        for j in range(SAMPLE_COUNT):
            bins[TEXTURE, i, j] = bins[COLOR, i, j] & 15 | np.int32(x_levels[j]) << 4 | np.int32(y_levels[j]) << 7
        for j in range(SAMPLE_COUNT):
            texture_probability = table[TEXTURE, as_unsigned(bins[TEXTURE, i, j])]
            probability[i, j] += weight * (texture_probability - probability[i, j])
