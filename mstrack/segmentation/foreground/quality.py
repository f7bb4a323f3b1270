"""Whether a mask can be trusted."""

from typing import NamedTuple

from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import compiled

MOVING_LOG_ODDS = 0.5  # above it, a sample's flow is the object's


class MaskQuality(NamedTuple):
    """Signs of whether the latest mask is of a whole object, each from 0 to 1."""

    separation: float = 0.0
    """Of the flow in the mask from the background's."""
    leakage: float = 0.0
    """The area around the box that moves as the mask does, such as the body below a face, over the mask's."""
    sharpness: float = 0.0
    """The mask's mean probability."""


@compiled
def measure_quality(probability: Array, surround: Array, flow_log_odds: Array) -> tuple[float, float]:
    """Return the leakage and sharpness of `MaskQuality`, from (H, W) float32 planes."""
    leaked, squares, area = f32(0), f32(0), f32(1)
    for i in range(probability.shape[0]):
        for j in range(probability.shape[1]):
            p = probability[i, j]
            leaked += surround[i, j] * (f32(1) if flow_log_odds[i, j] > f32(MOVING_LOG_ODDS) else f32(0))
            area, squares = area + p, squares + p * p
    return min(float(leaked / area), 1.0), float(squares / area)
