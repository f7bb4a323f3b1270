"""A target's position, size and angle."""

import math
from typing import NamedTuple

from mstrack.core.boxes import Box

type Warp = tuple[float, float, float, float, float]
"""A small change of pose: x and y in cells, log width, log height, and angle in radians."""

IDENTITY_WARP: Warp = 0.0, 0.0, 0.0, 0.0, 0.0


class Pose(NamedTuple):
    """The center and sides in pixels, and the clockwise rotation in radians since the first frame."""

    x: float
    y: float
    w: float
    h: float
    angle: float = 0.0

    @classmethod
    def from_box(cls, box: Box) -> Pose:
        return cls(box.x + box.w / 2, box.y + box.h / 2, box.w, box.h)

    @property
    def side(self) -> float:
        return math.sqrt(self.w * self.h)

    def move_to(self, x: float, y: float) -> Pose:
        return Pose(x, y, self.w, self.h, self.angle)

    def compute_distance(self, other: Pose) -> float:
        """Return the distance between centers, in this pose's widths and heights. Two equal boxes touch at 1."""
        return math.hypot((self.x - other.x) / self.w, (self.y - other.y) / self.h)

    def to_box(self) -> Box:
        """Return the axis-aligned bounds of the rotated ellipse."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        w, h = math.hypot(cos * self.w, sin * self.h), math.hypot(sin * self.w, cos * self.h)
        return Box(self.x - w / 2, self.y - h / 2, w, h)
