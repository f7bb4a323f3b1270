"""Objects that resembled the target while the target was in sight elsewhere, and so are not the target."""

from typing import NamedTuple

from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.protocols import Neighborhood
from mstrack.tracking.redetection.proposals import ColorProposer
from mstrack.tracking.workspace import Workspace

SCAN_RADIUS = 20.0  # sides, at which a proposal counts half


class Distractor(NamedTuple):
    pose: Pose
    score: float


class DistractorSet:
    def __init__(self, appearance: AppearanceModel, parameters: TrackerParameters) -> None:
        self.distractors: list[Distractor] = []
        self._appearance, self._parameters = appearance, parameters.distractors
        self._proposer = ColorProposer(appearance.histogram.probability_table, parameters.redetection)
        self._frame_count = self._scan_count = 0

    def update_distractors(self, frame: FrameContext, pose: Pose, baseline_score: float, workspace: Workspace) -> None:
        """Call on each frame where the target is clearly at `pose`. At intervals, it examines one other position."""
        parameters = self._parameters
        self._frame_count += 1
        is_starting = self._frame_count <= parameters.max_count
        if not is_starting and self._frame_count % parameters.scan_interval:
            return
        self._scan_count += 1
        known = self.distractors.pop(0) if self.distractors and self._scan_count % 2 and not is_starting else None
        rank = (self._frame_count - 1 if is_starting else self._scan_count // 2) % parameters.max_count
        proposals = [known.pose] if known else self._proposer.propose_poses(frame, pose, SCAN_RADIUS, rank + 1)[-1:]
        min_score = parameters.min_score * baseline_score
        for x, y, *_ in proposals:
            candidate = self._appearance.find_candidate(frame, pose.move_to(x, y), workspace, min_score=min_score)
            if pose.compute_distance(candidate.pose) < parameters.radius:  # the target itself, which is near
                self.distractors += [known] if known else []
            elif candidate.score > min_score:
                others = [each for each in self.distractors if not self._is_near(candidate.pose, each)]
                self.distractors = [*others[1 - parameters.max_count :], Distractor(candidate.pose, candidate.score)]

    def remove_tracked(self, neighborhood: Neighborhood) -> None:
        """Remove the distractors that have tracks of their own, which know better where they are."""
        if self.distractors:
            radius = self._parameters.radius
            self.distractors = [each for each in self.distractors if not neighborhood.has_track_near(each.pose, radius)]

    def remove_touching(self, pose: Pose) -> float:
        """Remove the distractors that touch the target at `pose`. Return the highest of their scores, or 0."""
        score = 0.0
        for distractor in [each for each in self.distractors if pose.compute_distance(each.pose) <= 1]:
            self.distractors.remove(distractor)
            score = max(score, distractor.score)
        return score

    def contains_pose(self, pose: Pose) -> bool:
        return any(self._is_near(pose, distractor) for distractor in self.distractors)

    def match(self, candidate: Candidate) -> bool:
        """Return whether `candidate` is a known distractor, and if so, update that distractor's pose."""
        for index, distractor in enumerate(self.distractors):
            is_similar = candidate.score < self._parameters.score_margin * distractor.score
            if is_similar and self._is_near(candidate.pose, distractor):
                if candidate.score > distractor.score / 2:
                    self.distractors[index] = Distractor(candidate.pose, distractor.score)
                return True
        return False

    def _is_near(self, pose: Pose, distractor: Distractor) -> bool:
        return pose.compute_distance(distractor.pose) < self._parameters.radius
