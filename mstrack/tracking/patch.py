"""A patch: the features of the region around a pose.

A patch follows its pose's size and angle, so the target always covers the same cells of it. Each side has CELL_COUNT
cells for features, SAMPLE_COUNT samples for colors and responses, and PIXEL_COUNT pixels for gradients.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import inlined
from mstrack.jit.records import Ref, allocate_record
from mstrack.tracking.pose import Pose, Warp

CELL_SIZE = 4  # gradient pixels along a cell's side
CELL_COUNT, SAMPLE_COUNT = 32, 64
PIXEL_COUNT = CELL_SIZE * CELL_COUNT
CENTER_CELL = (CELL_COUNT - 1) / 2
BIN_COUNT = 16**3
COLOR, TEXTURE = 0, 1  # the two kinds of histogram bin

# Feature channels. The color ones come first, so that a preset without HOG can stop after them.
RED_GREEN, LUMA, BLUE_YELLOW, PROBABILITY, ENERGY, FIRST_ORIENTATION = range(6)
ORIENTATION_COUNT = 6  # of gradients, 30° apart: each has a channel for its magnitude, and a later one for its sign
COLOR_CHANNEL_COUNT, CHANNEL_COUNT = ENERGY, FIRST_ORIENTATION + 2 * ORIENTATION_COUNT

FeatureMaps = Annotated[Array, np.float32, (CHANNEL_COUNT, CELL_COUNT, CELL_COUNT)]
CellMap = Annotated[Array, np.float32, (CELL_COUNT, CELL_COUNT)]
SampleMap = Annotated[Array, np.float32, (SAMPLE_COUNT, SAMPLE_COUNT)]


class PatchData:
    features: FeatureMaps
    bins: Annotated[Array, np.int32, (2, SAMPLE_COUNT, SAMPLE_COUNT)]  # by COLOR and TEXTURE
    foreground_probability: SampleMap  # 0 outside the frame
    visibility: SampleMap  # 1 inside the frame, and 0 outside
    cell_visibility: CellMap
    power: CellMap  # the features' power spectrum, which the correlation filter leaves here for learning
    has_power: bool
    is_clipped: bool  # whether any of the patch is outside the frame
    channel_count: int  # of `features` in use
    target_width: float  # in cells
    target_height: float
    cell_width: float  # in pixels
    cell_height: float


class Patch:
    """Takes its memory from `pool`, and returns it when no reference is left, so that it stays in the CPU's cache."""

    __slots__ = ("_pool", "data", "pose")

    def __init__(self, pose: Pose, pool: list[Ref[PatchData]]) -> None:
        self.pose, self._pool = pose, pool
        self.data = pool.pop() if pool else allocate_record(PatchData)

    def __del__(self) -> None:
        self._pool.append(self.data)


class PatchGeometry(NamedTuple):
    """How one target lies in its patches. All values are in cells."""

    target_width: float
    target_height: float
    side_x: float
    """The geometric mean of the target's sides in pixels, as a length along x."""
    side_y: float

    @classmethod
    def from_pose(cls, pose: Pose, context: float, min_patch_size: float) -> PatchGeometry:
        sides = np.array([pose.w, pose.h])
        cells_per_pixel = CELL_COUNT / (sides + context * pose.side).clip(min_patch_size)
        return cls(*np.maximum(sides * cells_per_pixel, 1e-3).tolist(), *(pose.side * cells_per_pixel).tolist())

    def translate_pose(self, pose: Pose, x: float, y: float) -> Pose:
        """Return `pose`, moved by (x, y) cells of its own patch."""
        x, y = x * pose.w / self.target_width, y * pose.h / self.target_height
        cos, sin = math.cos(pose.angle), math.sin(pose.angle)
        return pose.move_to(pose.x + cos * x - sin * y, pose.y + sin * x + cos * y)

    def warp_pose(self, pose: Pose, warp: Warp) -> Pose:
        x, y, w, h, angle = self.translate_pose(pose, *warp[:2])
        return Pose(x, y, w * math.exp(warp[2]), h * math.exp(warp[3]), angle + warp[4])

    def compute_sample_transform(self, pose: Pose, offset: float = 0.0) -> Array:
        """Return the 2 x 3 matrix from the sample indices of the patch at `pose`, plus `offset`, to the frame."""
        origin, right, down = (
            np.array(self.translate_pose(pose, (x + offset - CELL_COUNT) / 2, (y + offset - CELL_COUNT) / 2)[:2])
            for x, y in ((0, 0), (1, 0), (0, 1))
        )
        transform: Array = np.c_[right - origin, down - origin, origin]
        return transform


@inlined
def get_sample_span(side: float) -> tuple[int, int]:
    """Return the start and stop of the samples that a centered `side`, in cells, covers."""
    return max(int(CELL_COUNT - side + 0.5), 0), min(int(CELL_COUNT + side + 0.5), SAMPLE_COUNT)


def compute_squared_radii(offsets: Array, x_scale: float, y_scale: float) -> Array:
    """Return (x / x_scale)² + (y / y_scale)² on the square grid of the (n,) `offsets`."""
    grid: Array = (offsets / x_scale) ** 2 + (offsets[:, None] / y_scale) ** 2
    return grid
