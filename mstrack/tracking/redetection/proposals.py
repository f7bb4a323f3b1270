"""Poses at which to search for a target."""

import math

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled, inlined
from mstrack.jit.records import Ref, as_record
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import RedetectionParameters
from mstrack.tracking.patch import COLOR
from mstrack.tracking.pose import Pose


class ColorProposer:
    """Finds a target's colors in the whole frame. `probability_table` is that of its `HistogramCue`."""

    def __init__(self, probability_table: Array, parameters: RedetectionParameters) -> None:
        self._table, self._parameters = probability_table[COLOR], as_record(parameters)

    def propose_poses(self, frame: FrameContext, pose: Pose, radius: float, max_count: int) -> list[Pose]:
        """Return up to `max_count` translations of `pose`, best first. One that is `radius` sides away counts half."""
        bins, box = frame.get_thumbnail(), pose.to_box()
        step_x, step_y = frame.size[0] / bins.shape[1], frame.size[1] / bins.shape[0]
        centers, scratch = np.empty((max_count, 2)), np.zeros((2, bins.shape[0] + 1, bins.shape[1] + 1), np.float32)
        region = pose.x / step_x, pose.y / step_y, box.w / step_x, box.h / step_y
        count = _find_color_modes(bins, self._table, region, radius, self._parameters, scratch, centers)
        return [pose.move_to(x * step_x, y * step_y) for x, y in centers[:count].tolist()]


@inlined
def _compute_box_mean(integral: Array, left: int, top: int, right: int, bottom: int) -> float:
    x0, y0 = as_unsigned(max(left, 0)), as_unsigned(max(top, 0))
    x1, y1 = as_unsigned(min(right, integral.shape[1] - 1)), as_unsigned(min(bottom, integral.shape[0] - 1))
    total = float(integral[y1, x1] - integral[y0, x1] - integral[y1, x0] + integral[y0, x0])
    mean: float = total / ((x1 - x0) * (y1 - y0))
    return mean


@compiled
def _find_color_modes(
    bins: Array,
    table: Array,
    region: tuple[float, float, float, float],
    radius: float,
    parameters_ref: Ref[RedetectionParameters],
    scratch: Array,
    centers: Array,
) -> int:
    """Fill the (n, 2) `centers` by non-maximum suppression, and return their count. `region` is a center and sides."""
    (row_count, column_count), integral, scores, (x, y, w, h) = bins.shape, scratch[0], scratch[1], region
    surround_penalty, min_distance = parameters_ref[0].surround_penalty, parameters_ref[0].min_proposal_distance
    for i in range(row_count):
        row_sum = np.float32(0)
        for j in range(column_count):
            row_sum += table[as_unsigned(bins[i, j])]
            integral[i + 1, j + 1] = integral[i, j + 1] + row_sum
    width, height, side = min(max(round(w), 1), column_count), min(max(round(h), 1), row_count), math.sqrt(w * h)
    step_x, step_y = max(width // 3, 2), max(height // 3, 2)
    width, height = min(max(width, step_x), column_count), min(max(height, step_y), row_count)
    x_count, y_count = (column_count - width) // step_x + 1, (row_count - height) // step_y + 1
    for i in range(y_count):
        for j in range(x_count):
            left, top, pad_x, pad_y = j * step_x, i * step_y, (width + 1) // 2, (height + 1) // 2
            surround = _compute_box_mean(
                integral, left - pad_x, top - pad_y, left + width + pad_x, top + height + pad_y
            )
            contrast = _compute_box_mean(integral, left, top, left + width, top + height) - surround_penalty * surround
            distance = math.sqrt((left + width / 2 - x) ** 2 + (top + height / 2 - y) ** 2) / side
            scores[i, j] = contrast / (1 + distance / radius) * (distance > min_distance)
    for rank in range(len(centers)):
        best_score, row, column = np.float32(0), -1, -1
        for i in range(y_count):
            for j in range(x_count):
                if scores[i, j] > best_score:
                    best_score, row, column = scores[i, j], i, j
        if row < 0:
            return rank
        centers[rank, 0], centers[rank, 1] = column * step_x + width / 2, row * step_y + height / 2
        for i in range(max(row - height // step_y, 0), min(row + height // step_y + 1, y_count)):
            for j in range(max(column - width // step_x, 0), min(column + width // step_x + 1, x_count)):
                scores[i, j] = 0
    return len(centers)
