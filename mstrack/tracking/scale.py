"""Size, aspect ratio and angle: one small correction in each frame, from the templates and from the color outline."""

import math
from typing import NamedTuple

from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.models.outline import Blob, Edges
from mstrack.tracking.models.template_alignment import TemplateFit
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.pose import IDENTITY_WARP, Pose, Warp
from mstrack.tracking.workspace import Workspace


class ShapeCorrection(NamedTuple):
    warp: Warp
    """To apply to the candidate's pose."""
    learning_warp: Warp
    """To apply to the candidate's patch before it is learned."""
    template_rate_scale: float


class ScaleEstimator:
    """Corrects the shape of the target of `appearance`, which starts at `pose` in a frame of `frame_size`."""

    def __init__(
        self,
        appearance: AppearanceModel,
        pose: Pose,
        frame_size: tuple[int, int],
        parameters: TrackerParameters,
        *,
        adapt_size: bool,
    ) -> None:
        self._appearance, self._frame_size, self._adapt_size = appearance, frame_size, adapt_size
        self._use_alignment, self._use_outline = parameters.use_alignment, parameters.use_outline
        self._parameters = parameters.scale
        self._min_outline_visibility = parameters.border.min_outline_visibility
        self.set_reference(pose)

    def set_reference(self, pose: Pose) -> None:
        """Take the size and aspect ratio of `pose` as the ones to decay toward, and as allowed."""
        self.reference = pose
        self.set_mean_size(pose)
        self._side_limits = [
            (min(self._parameters.min_side, side), max(self._parameters.max_side * frame_side, side))
            for side, frame_side in zip((pose.w, pose.h), self._frame_size, strict=True)
        ]

    def set_mean_size(self, pose: Pose) -> None:
        self._mean_w, self._mean_h = pose.w, pose.h

    def constrain_pose(self, pose: Pose) -> Pose:
        """Return `pose` with its sides within their limits."""
        (min_w, max_w), (min_h, max_h) = self._side_limits
        return Pose(pose.x, pose.y, min(max(pose.w, min_w), max_w), min(max(pose.h, min_h), max_h), pose.angle)

    def restore_size(self, pose: Pose) -> Pose:
        """Return `pose`, no smaller than the recent mean: a box shrinks while its target is being occluded."""
        return Pose(pose.x, pose.y, max(pose.w, self._mean_w), max(pose.h, self._mean_h), pose.angle)

    def estimate_correction(
        self, candidate: Candidate, fit: TemplateFit, rate_scale: float, visibility: float, workspace: Workspace
    ) -> ShapeCorrection:
        """`rate_scale` and `visibility` are from 0 to 1."""
        parameters, appearance, correlation = self._parameters, self._appearance, max(candidate.correlation, 0.0)
        warp = to_recent = IDENTITY_WARP
        contrast = solidity = 0.0
        dx, dy = candidate.offset  # the measurements are from the patch's center, and the warp is from the pose
        if self._use_alignment:
            warp, to_recent = self._follow_templates(candidate, fit, workspace)
        if self._use_outline and visibility > self._min_outline_visibility:
            edges = appearance.outline.fit_edges(candidate.patch, workspace)
            blob = appearance.outline.fit_blob(candidate.patch)
            warp, contrast = (
                self._follow_edges(warp, Edges(edges.x - dx, edges.y - dy, *edges[2:]), correlation),
                edges.contrast,
            )
            warp, solidity = self._follow_blob(warp, Blob(blob.x - dx, blob.y - dy, *blob[2:]))
        x, y, w, h, angle = warp = self._regularize(warp, candidate.pose, correlation, solidity, rate_scale)
        lead, size_lead = parameters.learning_lead, parameters.learning_lead * self._adapt_size
        x, y = dx + x + lead * to_recent[0], dy + y + lead * to_recent[1]
        learning_warp = x, y, w + size_lead * to_recent[2], h + size_lead * to_recent[3], angle
        template_rate_scale = 1 + parameters.deformation_rate_gain * contrast**4 * max(1 - correlation, 0)
        return ShapeCorrection(warp, learning_warp, template_rate_scale)

    def _follow_templates(self, candidate: Candidate, fit: TemplateFit, workspace: Workspace) -> tuple[Warp, Warp]:
        """Return the warp from both templates, and that toward the running one alone."""
        parameters, (dx, dy), correlation = self._parameters, candidate.offset, max(fit.correlation, 0.0)

        def align_patch(*, is_initial: bool) -> Warp:
            x, y, w, h, angle = self._appearance.template.align_patch(candidate.patch, workspace, is_initial=is_initial)
            return x - dx, y - dy, w, h, angle

        ramp = (fit.initial_correlation - parameters.initial_correlation) / parameters.initial_correlation_ramp
        initial_gain = parameters.initial_gain * min(max(ramp, 0), 1)
        recent, initial = align_patch(is_initial=False), align_patch(is_initial=True) if initial_gain else IDENTITY_WARP
        initial_translation_gain = initial_gain * parameters.initial_translation_gain
        size_gain = fit.score**parameters.score_exponent
        return (
            parameters.translation_gain * recent[0] + initial_translation_gain * initial[0],
            parameters.translation_gain * recent[1] + initial_translation_gain * initial[1],
            size_gain * recent[2] + initial_gain * initial[2],
            size_gain * recent[3] + initial_gain * initial[3],
            # Rotations are blended, not added: a thin target's are exact, and two at once would overshoot ever more.
            (recent[4] + initial_gain * (initial[4] - recent[4])) * min(correlation / parameters.rigid_correlation, 1),
        ), recent

    def _follow_edges(self, warp: Warp, edges: Edges, correlation: float) -> Warp:
        parameters, initial, (x, y, w, h, angle) = self._parameters, self._appearance.initial_edges, warp
        deformation = math.exp(parameters.edge_deformation_gain * (parameters.rigid_correlation - correlation))
        gain, calibration = parameters.edge_gain * edges.contrast**2 * deformation, parameters.edge_calibration
        return (
            x + gain * (edges.x - calibration * initial.x),
            y + gain * (edges.y - calibration * initial.y),
            w + gain * (edges.log_width - calibration * initial.log_width),
            h + gain * (edges.log_height - calibration * initial.log_height),
            angle,
        )

    def _follow_blob(self, warp: Warp, blob: Blob) -> tuple[Warp, float]:
        """Return the new warp, and the blob's weight: only a solid blob of the usual size counts."""
        parameters, initial, (x, y, w, h, angle) = self._parameters, self._appearance.initial_blob, warp
        log_scale = blob.log_size - initial.log_size
        solidity = (blob.solidity * math.sqrt(initial.solidity)) ** parameters.blob_solidity_exponent
        weight = solidity * math.exp(-4 * log_scale**2)
        translation_gain = parameters.blob_translation_gain * weight
        growth = parameters.blob_size_gain * weight * log_scale
        rotation_gain = parameters.blob_rotation_gain * weight * blob.elongation * initial.elongation
        x, y = x + translation_gain * (blob.x - initial.x), y + translation_gain * (blob.y - initial.y)
        return (x, y, w + growth, h + growth, angle + rotation_gain * (blob.compute_rotation(initial) - angle)), weight

    def _regularize(self, warp: Warp, pose: Pose, correlation: float, solidity: float, rate_scale: float) -> Warp:
        """Scale `warp`, and add the decay toward the mean size, the first aspect ratio and an upright angle."""
        parameters, initial, (x, y, w, h, angle) = self._parameters, self.reference, warp
        self._mean_w += parameters.mean_size_rate * (pose.w - self._mean_w)
        self._mean_h += parameters.mean_size_rate * (pose.h - self._mean_h)
        size_decay = parameters.size_decay * max(1 - correlation / parameters.size_decay_correlation, 0)
        aspect_decay = parameters.aspect_decay * math.log(pose.w / initial.w * initial.h / pose.h) / 2
        w = rate_scale * w - aspect_decay + size_decay * math.log(self._mean_w / pose.w)
        h = rate_scale * h + aspect_decay + size_decay * math.log(self._mean_h / pose.h)
        tilt = math.sin(pose.angle)
        friction = parameters.angle_friction * max(1 - 2 * solidity, 0) * min(max(10 * tilt, -1), 1)
        angle = rate_scale * angle - parameters.angle_decay * tilt - friction
        return x, y, w * self._adapt_size, h * self._adapt_size, angle
