"""Histograms of oriented gradients: which edges run through each cell, whatever the illumination.

A cell has 4 x 4 pixels. A row of pixels holds the first pixel of every cell, then the second of every cell, and so on,
so that a lane of a vector is a cell throughout.
"""

import math

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import inlined, inner
from mstrack.jit.simd import LANE_COUNT, Vector, iota, load, splat, store
from mstrack.tracking.parameters import FeatureParameters
from mstrack.tracking.patch import (
    CELL_COUNT,
    CELL_SIZE,
    ENERGY,
    FIRST_ORIENTATION,
    ORIENTATION_COUNT,
    PIXEL_COUNT,
    PatchData,
)
from mstrack.tracking.workspace import Buffers

_ANGLES = np.arange(ORIENTATION_COUNT) * np.pi / ORIENTATION_COUNT
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_BIN_COSINE = math.cos(math.pi / ORIENTATION_COUNT)
_VOTE_SCALE = 1 / (CELL_SIZE**2 * (1 - _BIN_COSINE))  # converts summed votes to gray levels
_LAST = PIXEL_COUNT - CELL_COUNT  # where the last pixels of the cells start in a row
_PENDING, _COMPLETE = 0, 1  # of `Buffers.votes`


@inlined
def _compute_gradient(gray: Array, row: int, j: int) -> tuple[Vector, Vector, Vector]:
    """Return ∂x, ∂y, and the projection that an orientation must exceed to get a vote."""
    i = min(max(row, 0), PIXEL_COUNT - 1) + 1
    before, after = (
        j - CELL_COUNT if j >= CELL_COUNT else j + _LAST - 1,
        j + CELL_COUNT if j < _LAST else j - _LAST + 1,
    )
    is_interior = abs(iota() + (j - (PIXEL_COUNT - 1) / 2)) < PIXEL_COUNT / 2 - 1
    dx = (load(gray, (i, after)) - load(gray, (i, before))) * is_interior
    dy = load(gray, (i + 1, j)) - load(gray, (i - 1, j))
    return dx, dy, _BIN_COSINE * math.sqrt(dx * dx + dy * dy)


@inner
def _accumulate_votes(gray: Array, i: int, votes: Array) -> None:
    """Add the rows of pixels between the centers of cell rows `i` − 1 and `i`, which completes the former.

    Each pixel votes max(∇ · e − |∇| cos 30°, 0) for each direction e, shared between those two rows.
    """
    row = CELL_SIZE * i
    for j in range(0, PIXEL_COUNT, LANE_COUNT):
        a, b = _compute_gradient(gray, row - 2, j), _compute_gradient(gray, row - 1, j)
        c, d = _compute_gradient(gray, row, j), _compute_gradient(gray, row + 1, j)
        for k in range(ORIENTATION_COUNT):
            cos, sin = _COS[k], _SIN[k]
            pa, pb = a[0] * cos + a[1] * sin, b[0] * cos + b[1] * sin
            pc, pd = c[0] * cos + c[1] * sin, d[0] * cos + d[1] * sin
            for sign in range(2):
                va, vb, vc, vd = max(pa - a[2], 0), max(pb - b[2], 0), max(pc - c[2], 0), max(pd - d[2], 0)
                channel = k + sign * ORIENTATION_COUNT
                pending = load(votes, (_PENDING, channel, j))
                store(votes, (_COMPLETE, channel, j), pending + 0.875 * va + 0.625 * vb + 0.375 * vc + 0.125 * vd)
                store(votes, (_PENDING, channel, j), 0.125 * va + 0.375 * vb + 0.625 * vc + 0.875 * vd)
                pa, pb, pc, pd = -pa, -pb, -pc, -pd


@inner
def _pool_votes(votes: Array, i: int, features: Array) -> None:
    """Fill row `i` of the orientation channels from the complete votes, by triangular weights along x."""
    for j in range(0, CELL_COUNT, LANE_COUNT):
        has_left, has_right = iota() + j > 0, iota() + j < CELL_COUNT - 1
        for k in range(2 * ORIENTATION_COUNT):
            row, second, third = votes[_COMPLETE, k], j + CELL_COUNT, j + 2 * CELL_COUNT
            total = 0.625 * (load(row, j) + load(row, j + _LAST)) + 0.875 * (load(row, second) + load(row, third))
            total += has_left * (0.125 * load(row, third - 1) + 0.375 * load(row, j + _LAST - 1))
            total += has_right * (0.375 * load(row, j + 1) + 0.125 * load(row, second + 1))
            store(features, (FIRST_ORIENTATION + k, i, j), total)


@inner
def compute_hog(gray: Array, patch: PatchData, parameters: FeatureParameters, buffers: Buffers) -> None:
    """Fill the patch's channels from ENERGY on, normalized by the contrast of 3 x 3 cells.

    `gray` is (PIXEL_COUNT + 2, PIXEL_COUNT), with its first and last rows repeated.
    """
    features, sums = patch.features, buffers.sums
    noise_energy, magnitude_offset = parameters.gradient_noise**2, parameters.magnitude_offset
    magnitude_weight, sign_weight = parameters.magnitude_weight, parameters.sign_weight
    energy_weight = parameters.energy_weight
    for i in range(CELL_COUNT + 1):
        _accumulate_votes(gray, i, buffers.votes)
        if i > 0:
            _pool_votes(buffers.votes, i - 1, features)
    for j in range(0, CELL_COUNT * CELL_COUNT, LANE_COUNT):
        energy = splat(0)
        for k in range(FIRST_ORIENTATION, FIRST_ORIENTATION + ORIENTATION_COUNT):
            magnitude = _VOTE_SCALE * (load(features, (k, 0, j)) + load(features, (k + ORIENTATION_COUNT, 0, j)))
            energy += magnitude * magnitude
        store(sums, (0, 1, j), energy)
    for i in range(1, CELL_COUNT + 1):
        for j in range(0, CELL_COUNT, LANE_COUNT):
            adjacent = load(sums, (0, max(i - 1, 1), j)) + load(sums, (0, min(i + 1, CELL_COUNT), j))
            store(sums, (1, i, j), 0.25 * adjacent + 0.5 * load(sums, (0, i, j)))
    for i in range(CELL_COUNT):
        for j in range(0, CELL_COUNT, LANE_COUNT):
            column = iota() + j
            adjacent = load(sums, (1, i + 1, j - 1)) * (column > 0) + load(sums, (1, i + 1, j + 1)) * (
                column < CELL_COUNT - 1
            )
            scale = _VOTE_SCALE / math.sqrt(0.25 * adjacent + 0.5 * load(sums, (1, i + 1, j)) + noise_energy)
            energy = splat(0)
            for k in range(FIRST_ORIENTATION, FIRST_ORIENTATION + ORIENTATION_COUNT):
                positive = scale * load(features, (k, i, j))
                negative = scale * load(features, (k + ORIENTATION_COUNT, i, j))
                magnitude = math.sqrt(positive + negative + magnitude_offset)
                store(features, (k, i, j), magnitude_weight * magnitude)
                store(features, (k + ORIENTATION_COUNT, i, j), sign_weight * (positive - negative) / magnitude)
                energy += magnitude
            store(features, (ENERGY, i, j), energy_weight * energy)
