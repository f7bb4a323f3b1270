"""Searching elsewhere for an uncertain or lost target, at a bounded cost in each frame."""

import math

from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.redetection.blob import BlobDetector
from mstrack.tracking.redetection.distractors import DistractorSet
from mstrack.tracking.redetection.schedule import ProposalSchedule, SearchRequest
from mstrack.tracking.workspace import Workspace


class Redetector:
    """For the target at `pose` in the first `frame`."""

    def __init__(
        self,
        appearance: AppearanceModel,
        distractors: DistractorSet,
        frame: FrameContext,
        pose: Pose,
        parameters: TrackerParameters,
        workspace: Workspace,
        *,
        adapt_size: bool,
    ) -> None:
        self._appearance, self._distractors = appearance, distractors
        self._schedule = ProposalSchedule(appearance, distractors, parameters.redetection, adapt_size=adapt_size)
        self._parameters, self._blob_parameters = parameters.redetection, parameters.blob
        self._min_return_score = parameters.identity.min_candidate_score
        self._blob_detector = BlobDetector(appearance, frame, pose, parameters.blob, workspace)
        self._use_blobs = parameters.use_outline and self._blob_detector.is_usable

    @property
    def search_frame_count(self) -> int:
        """How long the present search has lasted."""
        return self._schedule.frame_count

    def end_search(self) -> None:
        self._schedule.end_search()

    def find_target(self, request: SearchRequest, velocity: complex, workspace: Workspace) -> Candidate | None:
        """Return the best candidate elsewhere. `velocity` is the target's last.

        Unless the target is lost, it must clearly beat the local one.
        """
        parameters, best = self._parameters, None
        min_score = self._min_return_score * request.baseline_score
        if not request.is_lost:
            local_score = parameters.score_margin * request.local_candidate.score
            min_score = max(local_score, parameters.min_score * request.baseline_score)
        for pose in self._schedule.start_frame(request, velocity):
            candidate = self._appearance.find_candidate(request.frame, pose, workspace, min_score=min_score)
            score = self._discount_score(candidate, request.last_pose)
            if (
                not self._distractors.match(candidate)
                and score > min_score
                and (request.is_lost or candidate.correlation > parameters.min_correlation)
                and not request.neighborhood.is_claimed(candidate.pose)
                and request.is_acceptable(candidate)
            ):
                best, min_score = candidate, score
        return best

    def find_blob(self, request: SearchRequest, workspace: Workspace) -> Candidate | None:
        """Find a target that stands out by color by that alone, however it is deformed, rotated or blurred."""
        if not self._use_blobs:
            return None
        parameters, (frame, local_candidate, last_pose, *_), best = self._blob_parameters, request, None
        is_late = self.search_frame_count > parameters.late_frame_count
        min_score = parameters.min_late_score if is_late else parameters.min_score
        proposals = self._schedule.color_modes or [] if is_late else self._schedule.find_color_modes(request)
        for pose in last_pose.move_to(local_candidate.pose.x, local_candidate.pose.y), *proposals[:1]:
            candidate = self._blob_detector.find_candidate(frame, pose, workspace)
            score = self._discount_score(candidate, last_pose)
            if (
                score > min_score
                and not self._distractors.contains_pose(candidate.pose)
                and not request.neighborhood.is_claimed(candidate.pose)
            ):
                best, min_score = candidate, score
        if best is None:
            return None
        patch = self._appearance.extractor.extract_patch(frame, best.pose, workspace)
        correlation = self._appearance.template.compute_correlation(patch)
        best = best._replace(
            score=parameters.assigned_score * request.baseline_score, correlation=correlation, patch=patch
        )
        return best if request.is_acceptable(best) else None

    def follow_candidate(self, last_pose: Pose, candidate: Candidate) -> Pose:
        """Return the pose to search around next: the candidate's, but with the shape of `last_pose` if far from it."""
        pose, parameters = candidate.pose, self._parameters
        is_near_size = abs(math.log(pose.side / last_pose.side)) <= parameters.max_follow_log_scale
        is_near_angle = abs(pose.angle - last_pose.angle) <= parameters.max_follow_rotation
        return pose if is_near_size and is_near_angle else last_pose.move_to(pose.x, pose.y)

    def _discount_score(self, candidate: Candidate, last_pose: Pose) -> float:
        """A distant candidate must be better, until the target has been lost for some time."""
        distance = math.hypot(candidate.pose.x - last_pose.x, candidate.pose.y - last_pose.y) / last_pose.side
        distance /= 1 + self._parameters.distance_penalty_decay * self.search_frame_count
        return candidate.score / (1 + self._parameters.distance_penalty * min(distance, 3))
