"""What a tracker returns to its user."""

from typing import NamedTuple

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box


class Estimate(NamedTuple):
    """The target in one frame."""

    box: Box
    """When `lost`, the last box in which the target was seen."""
    confidence: float
    """From 0 to 1: the estimated probability that the box has an IoU over 0.5 with the true one."""
    lost: bool


class Explanation(NamedTuple):
    """The response around a target, and the paths of mean shift over it."""

    scores: Array
    """(64, 64), from 0 to 1. The weights w are an exponential of these."""
    to_frame: Array
    """(2, 3): the affine map from (column, row) of `scores` to pixels of the frame."""
    paths: list[Array]
    """(steps, 2) in pixels, for each start. The first one reached the best mode."""

    def __repr__(self) -> str:
        return f"<Explanation: scores of shape {self.scores.shape}, {len(self.paths)} paths>"
