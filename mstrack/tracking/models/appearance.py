"""All that is learned of one target's appearance, and the search for it around one pose."""

from typing import NamedTuple

from mstrack.jit.records import copy_record, restore_record
from mstrack.tracking.border import FrameBorder
from mstrack.tracking.features.extraction import FeatureExtractor
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.color_histogram import HistogramCue
from mstrack.tracking.models.correlation_filter import CorrelationFilterCue
from mstrack.tracking.models.cue import Cue, LearningRates
from mstrack.tracking.models.localization import Localizer
from mstrack.tracking.models.outline import OutlineFitter
from mstrack.tracking.models.template_alignment import TemplateModel, warp_features
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.patch import Patch, PatchGeometry
from mstrack.tracking.pose import IDENTITY_WARP, Pose, Warp
from mstrack.tracking.workspace import Workspace

MAX_RESAMPLE_PRIOR_SCALE = 2.0  # above it, the prediction matters too much to center a second search on the mode
MAX_SHIFTED_EXTENT = 14  # cells from the center; a shift must not wrap around into the target or its outline
MIN_SCORED_VISIBILITY = 0.25  # bounds the gain for a box that is mostly outside the frame


class Candidate(NamedTuple):
    """A pose where the target may be."""

    pose: Pose
    score: float
    """All the evidence, on a scale that differs from target to target."""
    correlation: float
    """With the running template."""
    patch: Patch
    """Centered on `pose` but for `offset`, unless the candidate was rejected early with a score of 0."""
    color_similarity: float = 0.0
    sidelobe_ratio: float = 0.0
    """As in `Mode`."""
    offset: tuple[float, float] = 0.0, 0.0
    """Of `pose` from the center of `patch`, in cells."""
    is_blob: bool = False
    """Whether it was found by color alone."""


class AppearanceModel:
    """Learns the target at `pose` in `frame`."""

    def __init__(self, frame: FrameContext, pose: Pose, parameters: TrackerParameters, workspace: Workspace) -> None:
        self._parameters = parameters
        geometry = PatchGeometry.from_pose(pose, parameters.features.context, parameters.features.min_patch_size)
        self.geometry, self.outline = geometry, OutlineFitter(parameters.outline)
        self.border = FrameBorder(pose, frame.size)
        self.template = TemplateModel(geometry, parameters.alignment)
        self.histogram = HistogramCue(geometry, parameters.histogram, use_texture=parameters.use_texture)
        self._filter = CorrelationFilterCue(geometry, self.template.reliability, parameters.filter)
        self._cues: list[Cue] = [self._filter, self.histogram]
        self._records = [self.template.model, *(cue.model for cue in self._cues)]
        self.localizer = Localizer(geometry, self._cues, parameters.localization)
        self.extractor = FeatureExtractor(geometry, self.histogram.probability_table, parameters)
        for _ in range(2):  # the first pass learns the histograms, which one feature channel is computed from
            patch = self.extractor.extract_patch(frame, pose, workspace)
            warp_features(patch.data, IDENTITY_WARP, workspace.buffers)
            self.template.initialize(patch)
            for cue in self._cues:
                cue.initialize(patch, workspace)
        self.set_reference(patch, workspace)

    def find_candidate(
        self, frame: FrameContext, pose: Pose, workspace: Workspace, *, min_score: float = 0.0, prior_scale: float = 1.0
    ) -> Candidate:
        """Return the best candidate near `pose`. One that cannot reach `min_score` is rejected early."""
        parameters = self._parameters.localization
        patch = self.extractor.extract_patch(frame, pose, workspace)
        mode = self.localizer.find_mode(patch, workspace, prior_scale)
        height_scale = self._compute_height_scale(mode.pose)
        is_off_center = max(abs(mode.offset[0]), abs(mode.offset[1])) > parameters.resample_offset
        if min_score and height_scale * mode.height * (parameters.max_attenuation if is_off_center else 1) < min_score:
            return Candidate(mode.pose, 0.0, 0.0, patch)
        offset = mode.offset
        if is_off_center and prior_scale < MAX_RESAMPLE_PRIOR_SCALE:
            patch, offset = self._center_patch(frame, patch, offset, workspace)
            second_mode = self.localizer.find_mode(patch, workspace)
            if second_mode.height > parameters.min_resample_ratio * mode.height:
                mode, offset = second_mode, second_mode.offset
                if min_score and self._compute_height_scale(mode.pose) * mode.height < min_score:
                    return Candidate(mode.pose, 0.0, 0.0, patch)
        patch, offset = self._center_patch(frame, patch, offset, workspace)
        correlation = self.template.compute_correlation(patch)
        color_similarity = self.compute_color_similarity(patch, workspace)
        score = self._compute_score(self._compute_height_scale(mode.pose) * mode.height, correlation, color_similarity)
        return Candidate(mode.pose, score, correlation, patch, color_similarity, mode.sidelobe_ratio, offset)

    def compute_color_similarity(self, patch: Patch, workspace: Workspace) -> float:
        return self.histogram.compute_similarity(patch, workspace) if self._parameters.use_color else 1.0

    def update_models(self, patch: Patch, warp: Warp, rates: LearningRates, workspace: Workspace) -> None:
        """Learn from `patch`, whose features are first resampled in place under `warp`."""
        warp_features(patch.data, warp, workspace.buffers)
        self.template.update_model(patch, rates.template_scale)
        for cue in self._cues:
            cue.update_model(patch, rates, workspace)

    def learn_pose(
        self, frame: FrameContext, pose: Pose, rate_scale: float, workspace: Workspace, *, replace_layout: bool
    ) -> Patch:
        """Learn from a corrected `pose`, and return its patch.

        With `replace_layout`, the models of where each feature lies in the box start again from it.
        """
        patch = self.extractor.extract_patch(frame, pose, workspace)
        self.update_models(patch, IDENTITY_WARP, LearningRates(rate_scale, rate_scale, True), workspace)
        if replace_layout:
            self.template.initialize(patch)
            self._filter.initialize(patch, workspace)
        return patch

    def set_reference(self, patch: Patch, workspace: Workspace) -> None:
        """Correct drift toward `patch`, whose pose is known to be right."""
        self.template.set_initial_template(patch)
        self.initial_edges, self.initial_blob = self.outline.fit_edges(patch, workspace), self.outline.fit_blob(patch)

    def save_state(self) -> list[bytes]:
        """Return a copy of all that has been learned."""
        return [copy_record(record) for record in self._records]

    def restore_state(self, state: list[bytes]) -> None:
        for record, content in zip(self._records, state, strict=True):
            restore_record(record, content)

    def _center_patch(
        self, frame: FrameContext, patch: Patch, offset: tuple[float, float], workspace: Workspace
    ) -> tuple[Patch, tuple[float, float]]:
        """Return a patch within half a cell of the point `offset` cells from `patch`, and the remaining offset."""
        parameters, geometry, x, y = self._parameters.localization, self.geometry, round(offset[0]), round(offset[1])
        residual = offset[0] - x, offset[1] - y
        fraction = max(abs(residual[0]) / geometry.target_width, abs(residual[1]) / geometry.target_height)
        extent = max(abs(x) + geometry.target_width / 2, abs(y) + geometry.target_height / 2)
        is_far = max(abs(x), abs(y)) > parameters.shift_offset or ((x or y) and extent > MAX_SHIFTED_EXTENT)
        if is_far or fraction > parameters.max_residual:
            return self.extractor.extract_patch(frame, geometry.translate_pose(patch.pose, *offset), workspace), (
                0.0,
                0.0,
            )
        if x or y:
            patch = self.extractor.shift_patch(patch, geometry.translate_pose(patch.pose, x, y), x, y, workspace)
        return patch, residual

    def _compute_height_scale(self, pose: Pose) -> float:
        """Return the factor that makes up for the part of the response that is lost outside the frame."""
        return float(
            max(self.border.compute_visibility(pose), MIN_SCORED_VISIBILITY) ** -self._parameters.border.score_exponent
        )

    def _compute_score(self, height: float, correlation: float, color_similarity: float) -> float:
        parameters = self._parameters.score
        absence_penalty = min(max(correlation / parameters.absence_correlation, 0.12), 1) ** parameters.absence_exponent
        # A change of illumination spoils the colors but not the gradients, so the better of the two stands for both.
        similarity = max(color_similarity, correlation * self._parameters.use_hog) + 0.01
        evidence = (
            max(correlation, 0.02) ** parameters.correlation_exponent * similarity**parameters.bhattacharyya_exponent
        )
        return float(max(height, 1e-4) * absence_penalty * evidence)
