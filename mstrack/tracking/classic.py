"""Kernel-based object tracking as Comaniciu, Ramesh and Meer (2003) give it.

The target model q and a candidate p(y) are color histograms, weighted with an Epanechnikov kernel. Their similarity is
the Bhattacharyya coefficient ρ = Σ √(pᵤ qᵤ). A pixel in bin u gets w = √(qᵤ / pᵤ), and the mean shift step climbs ρ.
"""

import math
from typing import Annotated

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.core.grid import compute_grid_shift
from mstrack.core.kernels import EPANECHNIKOV, UNIFORM, evaluate_profile
from mstrack.core.pixels import PixelView, gather_colors, get_offset, get_size
from mstrack.jit.decorators import as_unsigned, compiled, inlined, inner
from mstrack.jit.records import Ref, allocate_record
from mstrack.jit.rounding import ceil, floor
from mstrack.jit.simd import LANE_COUNT, iota, load, reduce_sum, splat, store
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.pose import Pose
from mstrack.tracking.protocols import Neighborhood
from mstrack.tracking.results import Estimate
from mstrack.tracking.state import TrackState
from mstrack.tracking.workspace import Workspace

BIN_COUNT = 16**3
MAX_SAMPLE_COUNT = 42  # at most this many along a side of the box: a large target is read with a stride
GRID_SIZE = 48  # samples in the largest window that is tried, rounded up to whole vectors
MARGIN = 5  # samples read beyond the window, so that most frames are read once
LATTICE_SIZE = GRID_SIZE + 2 * MARGIN
MAX_STEP_COUNT, MAX_HALVING_COUNT = 20, 2
TOLERANCE = 0.5  # a path ends at a step shorter than this, in samples
TRIAL_SCALE_STEP, SIZE_GAIN = 0.1, 0.1  # the paper's Δh and γ
MIN_SIDE = 4.0  # pixels; a smaller window can fall between pixel centres
MIN_SIMILARITY = 0.15  # ρ when almost none of the target's colors are in the window


class _State:
    q: Annotated[Array, np.float32, (BIN_COUNT,)]
    p: Annotated[Array, np.float32, (BIN_COUNT,)]  # not normalized
    kernel: Annotated[Array, np.float32, (GRID_SIZE, GRID_SIZE)]
    weights: Annotated[Array, np.float32, (GRID_SIZE, GRID_SIZE)]
    bins: Annotated[Array, np.uint16, (LATTICE_SIZE, LATTICE_SIZE)]  # of the lattice of pixels around the window
    offsets: Annotated[Array, np.int64, (LATTICE_SIZE,)]
    colors: Annotated[Array, np.int32, (LATTICE_SIZE,)]
    chords: Annotated[Array, np.int64, (GRID_SIZE, 2)]
    # The part of the lattice that is in `bins`.
    left: int
    top: int
    right: int
    bottom: int
    # The window's center and half sides, in pixels.
    x: float
    y: float
    hx: float
    hy: float


class ClassicTracker:
    """A `TrackingMethod`. Its confidence is ρ."""

    def __init__(self, frame: FrameContext, box: Box, *, adapt_size: bool) -> None:
        self._state, self._adapt_size = allocate_record(_State), adapt_size
        _initialize_state(self._state, frame.pixels, *box)
        self.state = TrackState.TRACKING

    @property
    def pose(self) -> Pose:
        state = self._state[0]
        return Pose(float(state.x), float(state.y), 2 * float(state.hx), 2 * float(state.hy))

    def predict(self) -> None:
        """The textbook method ignores other targets."""

    def update(self, frame: FrameContext, workspace: Workspace, neighborhood: Neighborhood) -> Estimate:
        x, y, w, h, confidence, is_lost = _update_state(self._state, frame.pixels, self._adapt_size)
        self.state = TrackState.LOST if is_lost else TrackState.TRACKING
        return Estimate(Box(x, y, w, h), confidence, is_lost)

    def correct(self, frame: FrameContext, box: Box, workspace: Workspace, rate_scale: float | None) -> None:
        """The textbook method never learns, so only the window moves."""
        state, self.state = self._state[0], TrackState.TRACKING
        state.x, state.y, state.hx, state.hy = box.x + box.w / 2, box.y + box.h / 2, box.w / 2, box.h / 2

    def score_box(self, frame: FrameContext, box: Box, workspace: Workspace) -> float:
        return _compute_similarity(self._state, frame.pixels, *box)

    def explain(self, frame: FrameContext, workspace: Workspace) -> None:
        """Its weights change with every step, so there is no single map of them."""


@inlined
def _quantize_color(color: int) -> int:
    """Return the top four bits of each of B, G and R."""
    return (color >> 4 & 0xF) | (color >> 8 & 0xF0) | (color >> 12 & 0xF00)


@inlined
def _find_lattice_span(center: float, half_side: float, stride: int, size: int) -> tuple[int, int, float]:
    """For the pixels k · stride along one axis of the window, return the first k, their count, and the center."""
    first = max(ceil((center - 0.5 - half_side) / stride), 0)
    last = min(floor((center - 0.5 + half_side) / stride), (size - 1) // stride)
    return first, max(last - first + 1, 0), (center - 0.5) / stride - first


@inlined
def _find_chord(cx: float, hx: float, v2: float, column_count: int) -> tuple[int, int]:
    """Return the start and stop of the columns of one row that are inside the ellipse."""
    half_side = hx * math.sqrt(max(1 - v2, 0.0))
    return max(ceil(cx - half_side), 0), min(floor(cx + half_side) + 1, column_count)


@inner
def _sample_bins(state: _State, pixels: PixelView, stride_x: int, stride_y: int) -> None:
    left, top, column_count = state.left, state.top, state.right - state.left
    for i in range(state.bottom - top):
        for j in range(column_count):
            state.offsets[j] = get_offset(pixels, (left + j) * stride_x, (top + i) * stride_y)
        gather_colors(pixels, state.offsets[:column_count], state.colors[:column_count])
        for j in range(column_count):
            state.bins[i, j] = _quantize_color(state.colors[j])


@inner
def _evaluate_candidate(
    state: _State, pixels: PixelView, x: float, y: float, scale: float
) -> tuple[float, float, float]:
    """Fill `state.p` for the window at (x, y), `scale` times the present size. Return ρ and the step M in pixels."""
    width, height = get_size(pixels)
    stride_x, stride_y = ceil(2 * state.hx / MAX_SAMPLE_COUNT), ceil(2 * state.hy / MAX_SAMPLE_COUNT)
    half_x, half_y = max(scale * state.hx, MIN_SIDE / 4), max(scale * state.hy, MIN_SIDE / 4)
    left, column_count, cx = _find_lattice_span(x, half_x, stride_x, width)
    top, row_count, cy = _find_lattice_span(y, half_y, stride_y, height)
    hx, hy = half_x / stride_x, half_y / stride_y
    p, q, bins, chords, kernel, weights = state.p, state.q, state.bins, state.chords, state.kernel, state.weights

    if left < state.left or top < state.top or left + column_count > state.right or top + row_count > state.bottom:
        state.left, state.right = max(left - MARGIN, 0), min(left + column_count + MARGIN, (width - 1) // stride_x + 1)
        state.top, state.bottom = max(top - MARGIN, 0), min(top + row_count + MARGIN, (height - 1) // stride_y + 1)
        _sample_bins(state, pixels, stride_x, stride_y)
    x_offset, y_offset = left - state.left, top - state.top

    for u in range(BIN_COUNT):
        p[u] = 0
    votes = splat(0)
    for i in range(row_count):
        v2 = ((i - cy) / hy) ** 2
        for j in range(0, column_count, LANE_COUNT):
            offset = (iota() + (j - cx)) / hx
            k = evaluate_profile(EPANECHNIKOV, offset * offset + v2) * (iota() < column_count - j)
            store(kernel, (i, j), k)
            votes += k
        first, stop = chords[i, 0], chords[i, 1] = _find_chord(cx, hx, v2, column_count)
        for j in range(first, stop):
            p[bins[as_unsigned(y_offset + i), as_unsigned(x_offset + j)]] += kernel[i, as_unsigned(j)]
    mass = reduce_sum(votes)
    if mass <= 0:
        return 0.0, 0.0, 0.0

    rho = splat(0)  # Σᵤ √(pᵤ qᵤ) is Σᵢ kᵢ wᵢ / Σᵢ kᵢ, which needs no pass over the bins
    for i in range(row_count):
        for j in range(0, GRID_SIZE, LANE_COUNT):
            store(weights, (i, j), 0.0)
        for j in range(chords[i, 0], chords[i, 1]):
            u = bins[as_unsigned(y_offset + i), as_unsigned(x_offset + j)]
            weights[i, as_unsigned(j)] = q[u] / (p[u] + np.float32(1e-9))
    for i in range(row_count):
        for j in range(0, column_count, LANE_COUNT):
            w = math.sqrt(mass * load(weights, (i, j)))
            store(weights, (i, j), w)
            rho += load(kernel, (i, j)) * w
    dx, dy, _ = compute_grid_shift(weights[:row_count], cx, cy, hx, hy, UNIFORM)
    return float(reduce_sum(rho) / mass), dx * stride_x, dy * stride_y


@inner
def _find_mode(state: _State, pixels: PixelView, scale: float) -> tuple[float, float, float]:
    """Return ρ, x and y at the mode of ρ that is nearest the last position, for one size."""
    x, y = state.x, state.y
    tolerance = TOLERANCE * ceil(2 * min(state.hx, state.hy) / MAX_SAMPLE_COUNT)
    rho, dx, dy = _evaluate_candidate(state, pixels, x, y, scale)
    for _ in range(MAX_STEP_COUNT):
        for _ in range(MAX_HALVING_COUNT):
            new_rho, next_dx, next_dy = _evaluate_candidate(state, pixels, x + dx, y + dy, scale)
            if new_rho >= rho or math.hypot(dx, dy) < tolerance:
                break
            dx, dy = dx / 2, dy / 2
        if new_rho < rho:
            break
        rho, x, y = new_rho, x + dx, y + dy
        if math.hypot(dx, dy) < tolerance:
            break
        dx, dy = next_dx, next_dy
    return rho, x, y


@compiled
def _initialize_state(state_ref: Ref[_State], pixels: PixelView, x: float, y: float, w: float, h: float) -> None:
    state = state_ref[0]
    state.x, state.y, state.hx, state.hy = x + w / 2, y + h / 2, w / 2, h / 2
    _evaluate_candidate(state, pixels, state.x, state.y, 1.0)
    mass = 1e-9
    for u in range(BIN_COUNT):
        mass += state.p[u]
    for u in range(BIN_COUNT):
        state.q[u] = state.p[u] / mass


@compiled
def _compute_similarity(state_ref: Ref[_State], pixels: PixelView, x: float, y: float, w: float, h: float) -> float:
    """Return ρ for a box, and leave the window as it was."""
    state = state_ref[0]
    hx, hy, state.right, state.bottom = state.hx, state.hy, 0, 0
    state.hx, state.hy = w / 2, h / 2
    rho = _evaluate_candidate(state, pixels, x + w / 2, y + h / 2, 1.0)[0]
    state.hx, state.hy = hx, hy
    return rho


@compiled
def _update_state(
    state_ref: Ref[_State], pixels: PixelView, adapt_size: bool
) -> tuple[float, float, float, float, float, bool]:
    state = state_ref[0]
    width, height = get_size(pixels)
    state.right = state.bottom = 0  # nothing of this frame has been read
    rho, x, y = _find_mode(state, pixels, 1.0)
    best_scale = 1.0
    can_shrink = adapt_size and 2 * min(state.hx, state.hy) > MIN_SIDE
    can_grow = adapt_size and 2 * state.hx < width and 2 * state.hy < height
    for is_allowed, scale in (can_shrink, 1 - TRIAL_SCALE_STEP), (can_grow, 1 + TRIAL_SCALE_STEP):
        if is_allowed:
            trial = _find_mode(state, pixels, scale)
            if trial[0] > rho + 1e-5:  # a tie, but for rounding, keeps the size
                (rho, x, y), best_scale = trial, scale
    is_lost = rho < MIN_SIMILARITY
    if not is_lost:
        growth = 1 + SIZE_GAIN * (best_scale - 1)
        state.x, state.y, state.hx, state.hy = x, y, growth * state.hx, growth * state.hy
    return state.x - state.hx, state.y - state.hy, 2 * state.hx, 2 * state.hy, min(rho, 1.0), is_lost
