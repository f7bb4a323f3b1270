"""The method of the `robust` and `fast` presets. `RobustTracker.update` is one frame, stage by stage."""

import math

from mstrack.core.boxes import Box, compute_iou
from mstrack.tracking.checkpoint import ModelHistory
from mstrack.tracking.confidence import ConfidenceFilter
from mstrack.tracking.evidence import TrackingEvidence, compute_log_score
from mstrack.tracking.exits import ExitModel
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.models.cue import LearningRates
from mstrack.tracking.models.template_alignment import TemplateFit
from mstrack.tracking.motion import MotionModel
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.pose import IDENTITY_WARP, Pose
from mstrack.tracking.protocols import Neighborhood, TrackPrediction
from mstrack.tracking.redetection.distractors import DistractorSet
from mstrack.tracking.redetection.redetector import Redetector
from mstrack.tracking.redetection.scene import SceneMemory
from mstrack.tracking.redetection.verification import Absence
from mstrack.tracking.reframing import Reframer
from mstrack.tracking.results import Estimate, Explanation
from mstrack.tracking.scale import ScaleEstimator, ShapeCorrection
from mstrack.tracking.selection import CandidateSelector, Selection
from mstrack.tracking.shape import ShapeEstimator
from mstrack.tracking.state import ScoreBaseline, StateMachine, TrackState
from mstrack.tracking.workspace import Workspace


class RobustTracker:
    """A `TrackingMethod`. `selector` and `confidence_filter` are public so that their evidence can be recorded."""

    def __init__(
        self, frame: FrameContext, box: Box, parameters: TrackerParameters, workspace: Workspace, *, adapt_size: bool
    ) -> None:
        self._parameters, self._adapt_size = parameters, adapt_size
        self._initialize(frame, box, workspace)

    def _initialize(self, frame: FrameContext, box: Box, workspace: Workspace) -> None:
        pose, parameters, adapt_size = Pose.from_box(box), self._parameters, self._adapt_size
        self._box, self._last_seen_pose, self._predicted_pose = box, pose, pose
        self._appearance = appearance = AppearanceModel(frame, pose, parameters, workspace)
        self._motion = motion = MotionModel(pose, parameters.motion)
        self._exits = ExitModel(appearance.border, motion, parameters.border)
        self._scale = ScaleEstimator(appearance, pose, frame.size, parameters, adapt_size=adapt_size)
        self._shape = ShapeEstimator(frame, box, parameters, is_enabled=parameters.use_shape and adapt_size)
        self._reframer = Reframer(appearance, parameters.reframing)
        self._distractors = DistractorSet(appearance, parameters)
        self._redetector = redetector = Redetector(
            appearance, self._distractors, frame, pose, parameters, workspace, adapt_size=adapt_size
        )
        self._baseline = baseline = ScoreBaseline(
            appearance.find_candidate(frame, pose, workspace).score, parameters.score
        )
        self._scene = scene = SceneMemory(frame, pose, parameters.scene)
        self._history = ModelHistory(appearance, scene, baseline, parameters.identity)
        self._status = StateMachine(parameters.state)
        self._absence: Absence | None = None
        self.selector = CandidateSelector(appearance, motion, self._exits, redetector, scene, baseline, parameters)
        self.confidence_filter = ConfidenceFilter(parameters.coefficients, parameters.identity)

    @property
    def state(self) -> TrackState:
        return self._status.state

    @property
    def pose(self) -> Pose:
        """The templates' pose, moved and stretched as a mask has moved and stretched the reported box."""
        reported, pose = Pose.from_box(self._box), self._last_seen_pose
        if not self._adapt_size or self._status.is_lost:
            return reported
        (_, _, w, h), share = pose.to_box(), math.cos(pose.angle) ** 2
        x_scale, y_scale = reported.w / w, reported.h / h
        w_scale, h_scale = x_scale**share * y_scale ** (1 - share), y_scale**share * x_scale ** (1 - share)
        return Pose(reported.x, reported.y, pose.w * w_scale, pose.h * h_scale, pose.angle)

    def predict(self) -> TrackPrediction:
        status, motion = self._status, self._motion
        is_valid = not status.is_lost or motion.is_coasting
        return TrackPrediction(motion.predict_steady_pose(), status.normalized_score, status.is_lost, is_valid)

    def update(self, frame: FrameContext, workspace: Workspace, neighborhood: Neighborhood) -> Estimate:
        status, is_occluded = self._status, neighborhood.is_occluded
        pose, visibility, prior_scale = self._predict_pose(is_occluded=is_occluded)
        candidate = self._find_local_candidate(frame, pose, prior_scale, workspace)
        self._baseline.calibrate(candidate.score, candidate.correlation)
        if self._baseline.is_featureless:
            status.update_state(0.0, TrackState.LOST)
            return Estimate(self._box, 0.0, True)
        candidate = self._verify_candidate(candidate, neighborhood)
        status.start_frame(self._redetector.search_frame_count)
        if self._absence:
            selection = self.selector.select_return(frame, candidate, self._absence, workspace, neighborhood)
        else:
            selection = self.selector.select_candidate(
                frame, candidate, visibility, workspace, neighborhood, is_confirmed=status.is_confirmed
            )
        if selection.state is not TrackState.LOST:
            evidence = self._update_identity(selection)
            # Beside another track the response is always ambiguous, and association decides whose the object is.
            if selection.is_coasting or is_occluded or not self.confidence_filter.is_off_target:
                self._accept_candidate(frame, selection, evidence, workspace, is_occluded=is_occluded)
                if mask_weight := self._shape.weight:
                    mask_shift = 1 - float(compute_iou(self._box, self._last_seen_pose.to_box()))
                    evidence = evidence._replace(mask_weight=mask_weight, mask_shift=mask_shift)
                return Estimate(self._box, self.confidence_filter.compute_confidence(evidence), False)
            self._last_seen_pose = self._history.roll_back(self._last_seen_pose)
        self._handle_loss(selection.candidate, is_occluded=is_occluded)
        return Estimate(self._box, 0.0, True)

    def correct(self, frame: FrameContext, box: Box, workspace: Workspace, rate_scale: float | None) -> None:
        pose = Pose.from_box(box)
        if self._baseline.is_featureless:  # nothing was learned
            self._initialize(frame, box, workspace)
            return
        if pose.compute_distance(self._last_seen_pose) > 1:  # the box was on something else
            self._history.roll_back(pose)
        self._box, self._last_seen_pose, self._predicted_pose, self._absence = box, pose, pose, None
        # If the target is recognized in a user's box, the old framing of it would pull the box back.
        is_reframed = rate_scale is None and (
            self._appearance.find_candidate(frame, pose, workspace).score
            > self._parameters.state.uncertain_score * self._baseline.value
        )
        if rate_scale := self._parameters.state.correction_rate_scale if rate_scale is None else rate_scale:
            patch = self._appearance.learn_pose(frame, pose, rate_scale, workspace, replace_layout=is_reframed)
            self._appearance.set_reference(patch, workspace)
        self._reframer.stop()
        self._scale.set_reference(pose)
        self._shape.set_reference(box)
        self._motion.correct_pose(pose)
        self._distractors.remove_touching(pose)
        self._redetector.end_search()
        self._history.commit()
        for each in self._baseline, self._status, self.confidence_filter:
            each.observe_correction()

    def score_box(self, frame: FrameContext, box: Box, workspace: Workspace) -> float:
        prior_scale = self._parameters.motion.occluded_prior_scale
        candidate = self._appearance.find_candidate(frame, Pose.from_box(box), workspace, prior_scale=prior_scale)
        return candidate.score / max(self._baseline.value, 1e-6)

    def explain(self, frame: FrameContext, workspace: Workspace) -> Explanation:
        patch = self._appearance.extractor.extract_patch(frame, self._predicted_pose, workspace)
        return self._appearance.localizer.explain(patch, workspace)

    def _predict_pose(self, *, is_occluded: bool) -> tuple[Pose, float, float]:
        """Return the pose to search around, its visibility, and how much more than usual to favor its center."""
        parameters = self._parameters
        pose = self._motion.predict_steady_pose() if is_occluded else self._motion.predict_pose()
        visibility = 1.0 if self._absence else self._appearance.border.compute_visibility(pose)
        self._predicted_pose = self._exits.predict_pose(pose, visibility)
        prior_scale = parameters.motion.occluded_prior_scale if is_occluded else 1.0
        return self._predicted_pose, visibility, prior_scale + parameters.border.prior_scale * (1 - visibility)

    def _find_local_candidate(
        self, frame: FrameContext, pose: Pose, prior_scale: float, workspace: Workspace
    ) -> Candidate:
        """Search around `pose`. Late in an absence with no candidate to follow, that is done only at intervals."""
        absence, appearance, parameters = self._absence, self._appearance, self._parameters.redetection
        if absence is None:
            return appearance.find_candidate(frame, pose, workspace, prior_scale=prior_scale)
        is_idle = absence.frame_count > parameters.idle_frame_count and not (
            absence.is_following or self._motion.is_coasting
        )
        if is_idle and absence.frame_count % parameters.idle_interval:
            return Candidate(
                pose, 0.0, 0.0, appearance.extractor.extract_patch(frame, pose, workspace, is_color_only=True)
            )
        min_score = self._parameters.identity.min_candidate_score * self._baseline.value
        return appearance.find_candidate(frame, pose, workspace, min_score=min_score, prior_scale=prior_scale)

    def _verify_candidate(self, candidate: Candidate, neighborhood: Neighborhood) -> Candidate:
        """Give a score of 0 to a candidate that is another track's target, or a known distractor."""
        self._distractors.remove_tracked(neighborhood)
        if neighborhood.is_claimed(candidate.pose) or (self._absence and self._distractors.match(candidate)):
            return candidate._replace(score=0.0)
        return candidate

    def _update_identity(self, selection: Selection) -> TrackingEvidence:
        """Update the probability that the box is on the target, and return the evidence that it came from."""
        candidate, baseline = selection.candidate, self._baseline.value
        invisibility = 1 - self._appearance.border.compute_visibility(candidate.pose)
        evidence = TrackingEvidence(
            bias=1.0,
            log_absolute_score=compute_log_score(candidate.score),
            sidelobe_ratio=candidate.sidelobe_ratio,
            initial_correlation=self._appearance.template.compute_initial_correlation(candidate.patch),
            invisibility=invisibility,
            exit_deficit=invisibility * max(1 - candidate.score / baseline, 0.0),
        )
        if self._absence:
            was_out_of_view = self._absence.exit_border is not None
            self.confidence_filter.observe_return(selection.return_probability, was_out_of_view=was_out_of_view)
        else:
            self.confidence_filter.observe_evidence(evidence)
        self.confidence_filter.observe_crossing(self._distractors.remove_touching(candidate.pose) / baseline)
        return evidence

    def _handle_loss(self, candidate: Candidate, *, is_occluded: bool) -> None:
        """The box stays still and nothing is learned. Only the region to search next may move."""
        self._shape.stop()
        pose = self._last_seen_pose = self._scale.restore_size(self._last_seen_pose)
        absence = self._absence or Absence(pose, None, 0, self.confidence_filter.identity_probability)
        exit_border, frame_count = absence.exit_border, absence.frame_count + 1
        if exit_border is None:
            exit_border = self._exits.find_exit_border(pose, frame_count)
            self._baseline.observe_loss()
        score = candidate.score / self._baseline.value
        is_following = score > self._parameters.identity.min_candidate_score
        self._absence = Absence(pose, exit_border, frame_count, absence.identity_probability, is_following)
        self._status.update_state(score, TrackState.LOST if exit_border is None else TrackState.OUT_OF_VIEW)
        if is_occluded:
            pose = pose.move_to(self._predicted_pose.x, self._predicted_pose.y)
        elif is_following:
            pose = self._redetector.follow_candidate(pose, candidate)
        pose = self._appearance.border.move_inside(
            self._scale.constrain_pose(pose), self._parameters.border.search_fraction
        )
        self._motion.observe_loss(pose, is_occluded=is_occluded)

    def _accept_candidate(
        self,
        frame: FrameContext,
        selection: Selection,
        evidence: TrackingEvidence,
        workspace: Workspace,
        *,
        is_occluded: bool,
    ) -> None:
        """Estimate the target's shape, and update all models."""
        parameters, status, candidate = self._parameters, self._status, selection.candidate
        if self._absence and self._adapt_size and parameters.use_alignment:
            self._reframer.start()
        self._absence, visibility = None, 1 - evidence.invisibility
        if is_occluded or selection.is_coasting:
            self._shape.stop()
        status.update_state(candidate.score / self._baseline.value, selection.state)
        if selection.is_coasting:
            self._last_seen_pose, self._box = candidate.pose, candidate.pose.to_box()
            self._motion.observe_pose(candidate.pose, candidate.pose, is_certain=False, rate_scale=1.0)
            return
        is_in_frame = visibility > parameters.border.min_trusted_visibility
        if is_in_frame and not candidate.is_blob:
            self.selector.verifier.observe_target(candidate)
        is_clear = status.is_confident and status.is_confirmed
        is_trusted = is_clear and is_in_frame
        probability = self.confidence_filter.identity_probability
        probability *= parameters.scene.lock_rate_scale if selection.is_suspect else 1.0
        self._history.observe_frame(self._last_seen_pose, probability if is_trusted else 0.0)

        # Beside another track, or before confirmation, some of what is in the box may be another object.
        damping = 1.0 if status.is_confirmed and not is_occluded else parameters.state.unconfirmed_rate_scale
        score = min(status.normalized_score, 1.0)
        rate_scale = damping * score**parameters.state.learning_rate_exponent
        shape_scale = self._exits.compute_shape_scale(visibility)
        fit = TemplateFit(score, candidate.correlation, evidence.initial_correlation)
        correction = self._scale.estimate_correction(candidate, fit, rate_scale * shape_scale, visibility, workspace)
        pose = self._last_seen_pose = self._apply_correction(candidate.pose, correction, damping)
        self._box = (pose if self._adapt_size else pose._replace(angle=0.0)).to_box()
        if not is_occluded:  # the pose stays, since a mask that shrinks in an occlusion would make it lose the target
            self._box = self._shape.refine_box(frame, self._box, fit, shape_scale)

        rate_scale *= probability * visibility**parameters.border.learning_exponent
        template_rate_scale = rate_scale * correction.template_rate_scale
        template_rate_scale *= parameters.blob.template_rate_scale if candidate.is_blob else 1.0
        rates = LearningRates(rate_scale, template_rate_scale, is_trusted and not is_occluded)
        x, y, _, _, rotation = correction.warp
        if max(abs(x), abs(y)) > 1 or abs(rotation) > parameters.alignment.max_rotation:  # too far to interpolate
            patch, warp = self._appearance.extractor.extract_patch(frame, pose, workspace), IDENTITY_WARP
        else:
            patch, warp = candidate.patch, correction.learning_warp
        rates = rates._replace(scale=rates.scale * self._shape.weigh_samples(patch, self._appearance.geometry))
        self._appearance.update_models(patch, warp, rates, workspace)
        self._baseline.observe_score(
            candidate.score, damping * shape_scale * probability, is_confident=status.is_confident
        )
        self._motion.observe_pose(
            pose,
            candidate.pose,
            is_certain=status.state is TrackState.TRACKING,
            rate_scale=parameters.state.unconfirmed_rate_scale if is_occluded else 1.0,
        )
        if is_trusted and not is_occluded:
            pose = self._reframe(frame, pose, evidence.initial_correlation, workspace)
        if is_clear and parameters.use_redetection:
            self._distractors.update_distractors(frame, pose, self._baseline.value, workspace)
        if is_trusted and parameters.use_redetection:
            self._scene.observe_target(frame, pose)

    def _apply_correction(self, pose: Pose, correction: ShapeCorrection, damping: float) -> Pose:
        x, y, log_width, log_height, rotation = correction.warp
        warp = damping * x, damping * y, log_width, log_height, rotation
        return self._scale.constrain_pose(self._appearance.geometry.warp_pose(pose, warp))

    def _reframe(self, frame: FrameContext, pose: Pose, initial_correlation: float, workspace: Workspace) -> Pose:
        """Return `pose`, or adopt and return a larger one if `pose` holds only a part of the target."""
        if not (larger := self._reframer.find_pose(frame, pose, self._scale.reference, initial_correlation, workspace)):
            return pose
        pose = self._last_seen_pose = self._scale.constrain_pose(larger)
        self._box, rate_scale = pose.to_box(), self._parameters.reframing.rate_scale
        self._appearance.learn_pose(frame, pose, rate_scale, workspace, replace_layout=True)
        self._scale.set_mean_size(pose)
        self._shape.stop()
        self._motion.correct_pose(pose)
        self._baseline.observe_correction()
        return pose
