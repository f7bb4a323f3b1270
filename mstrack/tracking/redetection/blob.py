"""Finding a target as one solid blob of its colors, without any template."""

import math

from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.parameters import BlobParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.workspace import Workspace

STEP_COUNT = 2  # toward the blob's center and axis
MAX_LOG_SCALE = 0.2  # in one step
ASSUMED_SIDELOBE_RATIO = 0.6  # a blob has no response to measure it in


class BlobDetector:
    """Compares blobs with the one at `pose` in the first `frame`. `is_usable` is whether that one is solid enough."""

    def __init__(
        self,
        appearance: AppearanceModel,
        frame: FrameContext,
        pose: Pose,
        parameters: BlobParameters,
        workspace: Workspace,
    ) -> None:
        self._appearance, self._parameters = appearance, parameters
        patch = appearance.extractor.extract_patch(frame, pose, workspace, is_color_only=True)
        self._initial_blob = appearance.outline.fit_blob(patch)
        self.is_usable = self._initial_blob.solidity >= parameters.min_initial_solidity

    def find_candidate(self, frame: FrameContext, start: Pose, workspace: Workspace) -> Candidate:
        """Return the blob near `start`. Its score is from 0 to 1, and it has no features or correlation."""
        appearance, parameters, initial, pose = self._appearance, self._parameters, self._initial_blob, start
        for step in range(STEP_COUNT + 1):
            patch = appearance.extractor.extract_patch(frame, pose, workspace, is_color_only=True)
            blob = appearance.outline.fit_blob(patch)
            log_scale = blob.log_size - initial.log_size
            if step == STEP_COUNT or log_scale < parameters.min_log_size:
                break
            has_axis = blob.elongation * initial.elongation > parameters.min_elongation
            scale = math.exp(parameters.size_gain * min(max(log_scale, -MAX_LOG_SCALE), MAX_LOG_SCALE))
            x, y, w, h, angle = appearance.geometry.translate_pose(pose, blob.x, blob.y)
            pose = Pose(x, y, scale * w, scale * h, angle + blob.compute_rotation(initial) * has_axis)
            pose = appearance.geometry.translate_pose(pose, -initial.x, -initial.y)
        # Without this term, a box would settle on the visible half of a half-occluded target.
        size_match = math.exp(-parameters.size_penalty * (log_scale + math.log(pose.w / start.w)) ** 2)
        contrast = appearance.outline.fit_edges(patch, workspace).contrast
        similarity = appearance.compute_color_similarity(patch, workspace)
        score = similarity * blob.solidity * contrast * size_match
        return Candidate(pose, score, 0.0, patch, similarity, ASSUMED_SIDELOBE_RATIO, is_blob=True)
