"""Choosing one frame's candidate: the one at the predicted pose, one from redetection, or none."""

from typing import NamedTuple

from mstrack.tracking.exits import ExitModel
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.motion import MotionModel
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.protocols import Neighborhood
from mstrack.tracking.redetection.redetector import Redetector
from mstrack.tracking.redetection.scene import SceneMemory
from mstrack.tracking.redetection.schedule import SearchRequest
from mstrack.tracking.redetection.verification import Absence, ReturnVerifier
from mstrack.tracking.state import ScoreBaseline, TrackState
from mstrack.tracking.workspace import Workspace

SAME_OBJECT_DISTANCE = 0.4  # sides, within which two candidates are on one object


class Selection(NamedTuple):
    candidate: Candidate
    state: TrackState
    """LOST stands for OUT_OF_VIEW too. The candidate is then the one to search around next, or has a score of 0."""
    is_coasting: bool = False
    """Whether the pose comes from the motion model alone."""
    is_suspect: bool = False
    """Whether the candidate resembles something that was in the scene beside the target."""
    return_probability: float = 0.0
    """That the candidate is the target, if it ends an absence."""


class CandidateSelector:
    def __init__(
        self,
        appearance: AppearanceModel,
        motion: MotionModel,
        exits: ExitModel,
        redetector: Redetector,
        scene: SceneMemory,
        baseline: ScoreBaseline,
        parameters: TrackerParameters,
    ) -> None:
        self._border, self._motion, self._exits, self._redetector = appearance.border, motion, exits, redetector
        self._appearance, self._scene, self._baseline, self._parameters = appearance, scene, baseline, parameters
        self.verifier = ReturnVerifier(appearance.border, scene, parameters)

    def select_candidate(
        self,
        frame: FrameContext,
        local: Candidate,
        visibility: float,
        workspace: Workspace,
        neighborhood: Neighborhood,
        *,
        is_confirmed: bool,
    ) -> Selection:
        """For a target that had a box in the last frame. `local` is from the predicted pose, of this `visibility`."""
        parameters, score = self._parameters, local.score / self._baseline.value
        if self._exits.is_leaving(visibility, score):
            return self._select_coasting(frame, local, workspace)
        is_uncertain = score < parameters.state.uncertain_score
        is_suspect = self._scene.check_lock(
            frame, local.pose, is_weak=parameters.use_redetection and score < parameters.scene.lock_score
        )
        if (
            (is_uncertain or is_suspect or not is_confirmed)
            and parameters.use_redetection
            and not neighborhood.is_occluded
        ):
            request = self._create_jump_request(frame, local, visibility, neighborhood)
            found = self._redetector.find_target(request, self._motion.mean_velocity, workspace)
            if found := found or (self._redetector.find_blob(request, workspace) if is_uncertain else None):
                return Selection(found, TrackState.UNCERTAIN)
        elif not is_uncertain:
            self._redetector.end_search()
        lost_score = visibility * parameters.state.lost_score + (1 - visibility) * parameters.border.lost_score
        if score < lost_score or self._border.compute_visibility(local.pose) < parameters.border.min_visibility:
            return Selection(local, TrackState.LOST)
        return Selection(local, TrackState.UNCERTAIN if is_uncertain else TrackState.TRACKING, is_suspect=is_suspect)

    def select_return(
        self, frame: FrameContext, local: Candidate, absence: Absence, workspace: Workspace, neighborhood: Neighborhood
    ) -> Selection:
        """For a lost target. `local` is the candidate at the predicted pose."""
        parameters, baseline = self._parameters.identity, self._baseline.value
        is_plausible = local.score > parameters.min_candidate_score * baseline and self._can_return(local)
        candidates = [local] if is_plausible else []
        if self._parameters.use_redetection and not neighborhood.is_occluded:
            request = SearchRequest(
                frame,
                local,
                self._motion.pose,
                baseline,
                True,
                neighborhood,
                self._can_return,
                absence.exit_border,
                absence.is_following,
            )
            if found := self._redetector.find_target(request, self._motion.mean_velocity, workspace):
                is_same = is_plausible and local.pose.compute_distance(found.pose) < SAME_OBJECT_DISTANCE
                candidates = [max(local, found, key=lambda each: each.score)] if is_same else [*candidates, found]
            if blob := self._redetector.find_blob(request, workspace):
                candidates.append(blob)
        best, probability = self.verifier.find_best_candidate(frame, candidates, baseline, absence)
        if is_plausible and (kept_probability := self._compute_resume_probability(local, absence)) > probability:
            best, probability = local, kept_probability
        if best is None or probability < parameters.follow_probability:
            return Selection(local._replace(score=0.0), TrackState.LOST)
        if probability <= (
            parameters.return_probability if absence.exit_border is None else parameters.entry_probability
        ):
            return Selection(best, TrackState.LOST)
        return Selection(best, TrackState.UNCERTAIN, return_probability=probability)

    def _compute_resume_probability(self, local: Candidate, absence: Absence) -> float:
        """Return the probability that `local` is the target, from continuity alone."""
        parameters = self._parameters.identity
        if absence.exit_border is not None or local.score < parameters.resume_score * self._baseline.value:
            return 0.0
        if self._motion.is_coasting:  # behind another track
            return max(absence.identity_probability, parameters.entry_probability)
        is_near = local.pose.compute_distance(absence.last_pose) < 1
        return is_near * absence.identity_probability * parameters.resume_decay**absence.frame_count

    def _select_coasting(self, frame: FrameContext, local: Candidate, workspace: Workspace) -> Selection:
        """Move the box at the mean velocity, for as long as its visible part has the target's colors."""
        parameters, pose = self._parameters.border, self._motion.predict_steady_pose()
        patch = self._appearance.extractor.extract_patch(frame, pose, workspace, is_color_only=True)
        is_visible = self._border.compute_visibility(pose) >= parameters.min_coast_visibility
        is_similar = self._appearance.compute_color_similarity(patch, workspace) >= parameters.min_coast_similarity
        state = TrackState.UNCERTAIN if is_visible and is_similar else TrackState.LOST
        return Selection(local._replace(pose=pose), state, is_coasting=True)

    def _can_return(self, candidate: Candidate) -> bool:
        return self._border.compute_visibility(candidate.pose) > self._parameters.border.min_return_visibility

    def _create_jump_request(
        self, frame: FrameContext, local: Candidate, visibility: float, neighborhood: Neighborhood
    ) -> SearchRequest:
        parameters, baseline = self._parameters.border, self._baseline.value
        # A target that is partly out of the frame has a low score for that reason, and is probably where it seems.
        min_score = parameters.jump_score * baseline if visibility < parameters.exit_visibility else 0.0

        def is_acceptable(candidate: Candidate) -> bool:
            return (
                candidate.score >= min_score
                and self._border.compute_visibility(candidate.pose) >= parameters.min_jump_visibility
                and not self._scene.contains_object(frame, candidate.pose)
            )

        return SearchRequest(frame, local, self._motion.pose, baseline, False, neighborhood, is_acceptable)
