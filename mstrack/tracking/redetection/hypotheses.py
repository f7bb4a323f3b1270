"""Linking the candidates for a lost target across frames, so that each is also judged by where it came from."""

from typing import NamedTuple

from mstrack.tracking.border import FrameBorder
from mstrack.tracking.models.appearance import Candidate
from mstrack.tracking.pose import Pose

MAX_LINK_DISTANCE, MAX_LINK_FRAME_COUNT = 0.7, 3  # sides and frames, between two candidates on one object
MAX_BORDER_DISTANCE = 3.0  # sides
SIDELOBE_RATE = 0.2


class Hypothesis(NamedTuple):
    """A chain of `length` candidates on one object. The last is at `pose`, in frame `frame_number` of the absence."""

    pose: Pose
    frame_number: int
    length: int
    sidelobe_ratio: float
    """Their running mean."""
    distance: float
    """Their least, in sides, from where the target was last seen."""
    border_distance: float
    """And from any border of the frame."""


class HypothesisSet:
    def __init__(self, border: FrameBorder) -> None:
        self._border, self._hypotheses = border, list[Hypothesis]()

    def clear(self) -> None:
        self._hypotheses.clear()

    def add_candidate(self, candidate: Candidate, last_pose: Pose, frame_number: int) -> Hypothesis:
        """Return the longest chain that ends with `candidate`. The target was last seen at `last_pose`."""
        pose = candidate.pose
        border_distance = min(*self._border.compute_distances(pose), MAX_BORDER_DISTANCE)
        hypothesis = Hypothesis(
            pose, frame_number, 1, candidate.sidelobe_ratio, pose.compute_distance(last_pose), border_distance
        )
        recent = [each for each in self._hypotheses if frame_number - each.frame_number <= MAX_LINK_FRAME_COUNT]
        linked = [
            each
            for each in recent
            if each.frame_number < frame_number and each.pose.compute_distance(pose) < MAX_LINK_DISTANCE
        ]
        if previous := max(linked, key=lambda each: each.length, default=None):
            rate = max(SIDELOBE_RATE, 1 / (previous.length + 1))
            hypothesis = hypothesis._replace(
                length=previous.length + 1,
                sidelobe_ratio=previous.sidelobe_ratio + rate * (candidate.sidelobe_ratio - previous.sidelobe_ratio),
                distance=min(previous.distance, hypothesis.distance),
                border_distance=min(previous.border_distance, border_distance),
            )
        self._hypotheses = [*recent, hypothesis]
        return hypothesis
