"""Enlarging a box that holds only a part of its target, after a return.

A target is often found while it is still half occluded. The running templates then learn that part, and the small
corrections of `scale` keep it aligned. The first frame's template still shows the whole target.
"""

import math
from collections.abc import Iterator

from mstrack.core.boxes import compute_iou
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel
from mstrack.tracking.parameters import ReframingParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.workspace import Workspace

ALIGNMENT_STEP_COUNT = 3
MIN_LOG_ASPECT_CHANGE = 0.12
MAX_IOU = 0.85  # a pose that overlaps the present one more than this is left to the small corrections


class Reframer:
    def __init__(self, appearance: AppearanceModel, parameters: ReframingParameters) -> None:
        self._appearance, self._parameters, self._remaining_frame_count = appearance, parameters, 0

    def start(self) -> None:
        self._remaining_frame_count = self._parameters.frame_count

    def stop(self) -> None:
        self._remaining_frame_count = 0

    def find_pose(
        self, frame: FrameContext, pose: Pose, reference: Pose, correlation: float, workspace: Workspace
    ) -> Pose | None:
        """Call on each trusted frame. Return a larger pose, if one matches the first template clearly better.

        `correlation` is that of `pose` with the first template, which was taken at `reference`.
        """
        parameters, appearance = self._parameters, self._appearance
        self._remaining_frame_count -= 1
        is_due = self._remaining_frame_count > 0 and self._remaining_frame_count % parameters.interval == 0
        if not is_due or correlation > parameters.max_correlation:
            return None

        def compute_correlation(proposal: Pose) -> float:
            patch = appearance.extractor.extract_patch(frame, proposal, workspace)
            return appearance.template.compute_initial_correlation(patch)

        best = max(self._propose_poses(pose, reference), key=compute_correlation)
        for _ in range(ALIGNMENT_STEP_COUNT):
            patch = appearance.extractor.extract_patch(frame, best, workspace)
            warp = appearance.template.align_patch(patch, workspace, is_initial=True)
            best = appearance.geometry.warp_pose(best, warp)
        if best.side < pose.side or compute_iou(best.to_box(), pose.to_box()) > MAX_IOU:
            return None
        min_correlation = max(parameters.min_correlation, correlation + parameters.correlation_margin)
        return best if compute_correlation(best) > min_correlation else None

    def _propose_poses(self, pose: Pose, reference: Pose) -> Iterator[Pose]:
        """Yield `pose` enlarged, and widened to the aspect ratio of `reference`: about its center, and at each edge."""
        geometry, scale = self._appearance.geometry, math.exp(self._parameters.log_scale)
        aspect_change = pose.w / pose.h * reference.h / reference.w
        scales = [(scale, scale)]
        if abs(math.log(aspect_change)) > MIN_LOG_ASPECT_CHANGE:
            scales.append((max(1 / aspect_change, 1), max(aspect_change, 1)))
        for x_scale, y_scale in scales:
            x, y = (x_scale - 1) * geometry.target_width / 2, (y_scale - 1) * geometry.target_height / 2
            for offset in dict.fromkeys([(0, 0), (x, 0), (-x, 0), (0, y), (0, -y)]):
                yield geometry.translate_pose(pose, *offset)._replace(w=x_scale * pose.w, h=y_scale * pose.h)
