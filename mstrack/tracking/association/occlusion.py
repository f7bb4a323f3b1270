"""Keeping two tracks off one object when their targets cross."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import compiled
from mstrack.tracking.pose import Pose
from mstrack.tracking.protocols import TrackPrediction

MAX_AREA_RATIO = 2.5  # targets whose areas differ by more, such as a face and its owner, are not confused
# Distances between centers, in box sides.
TOUCHING_DISTANCE = 1.0
CLAIM_DISTANCE = 0.5  # within it, a candidate may be another track's target
COINCIDENT_DISTANCE = 0.15  # within it, positions cannot separate two tracks, and the higher score wins


class PredictionIndex:
    """The valid ones of one frame's `predictions`, sorted by x, so that a query reads only those in a strip."""

    def __init__(self, predictions: Sequence[tuple[object, TrackPrediction | None]]) -> None:
        valid = [(key, each) for key, each in predictions if each and each.is_valid]
        self._entries = sorted(valid, key=lambda entry: entry[1].pose.x)
        self._poses = np.array([each.pose[:4] for _, each in self._entries], float).reshape(-1, 4).T.copy()

    def find_near(self, pose: Pose, radius: float, area: float) -> list[tuple[object, TrackPrediction]]:
        """Return the keys and predictions within `radius` sides of `pose` whose areas are near `area`."""
        indices = _find_near(self._poses, *pose[:4], radius, area / MAX_AREA_RATIO, area * MAX_AREA_RATIO)
        return [self._entries[index] for index in indices.tolist()]


@compiled
def _find_near(
    poses: Array, x: float, y: float, w: float, h: float, radius: float, min_area: float, max_area: float
) -> Array:
    """`poses` is (4, n): x in ascending order, y, w and h."""
    start, stop = np.searchsorted(poses[0], x - radius * w), np.searchsorted(poses[0], x + radius * w, "right")
    indices, count = np.empty(stop - start, np.int64), 0
    for i in range(start, stop):
        is_near = ((poses[0, i] - x) / w) ** 2 + ((poses[1, i] - y) / h) ** 2 <= radius * radius
        if is_near and min_area < poses[2, i] * poses[3, i] < max_area:
            indices[count], count = i, count + 1
    return indices[:count]


class TrackNeighborhood:
    """The `Neighborhood` of the track with this `prediction` and box `area`, among those of `index`.

    The tracks with `ignored_keys`, which include this one, are meant to be on the same object.
    """

    def __init__(
        self, prediction: TrackPrediction, area: float, index: PredictionIndex, ignored_keys: Collection[object]
    ) -> None:
        self._prediction, self._area, self._index, self._ignored_keys = prediction, area, index, ignored_keys
        self.is_occluded = prediction.is_valid and self.has_track_near(prediction.pose, TOUCHING_DISTANCE)

    def is_claimed(self, pose: Pose) -> bool:
        own = self._prediction
        own_distance = pose.compute_distance(own.pose)
        for other in self._iterate_near(pose, CLAIM_DISTANCE):
            are_coincident = max(own_distance, other.pose.compute_distance(own.pose)) < COINCIDENT_DISTANCE
            is_nearer = pose.compute_distance(other.pose) < own_distance
            if not other.is_lost and (other.normalized_score > own.normalized_score if are_coincident else is_nearer):
                return True
        return False

    def has_track_near(self, pose: Pose, radius: float) -> bool:
        return any(self._iterate_near(pose, radius))

    def _iterate_near(self, pose: Pose, radius: float) -> Iterator[TrackPrediction]:
        return (each for key, each in self._index.find_near(pose, radius, self._area) if key not in self._ignored_keys)
