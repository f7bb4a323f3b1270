"""Following a target out of the frame."""

from mstrack.tracking.border import FrameBorder
from mstrack.tracking.motion import MotionModel
from mstrack.tracking.parameters import BorderParameters
from mstrack.tracking.pose import Pose


class ExitModel:
    """The less of a target is visible, the more its position comes from `motion` instead of from its appearance."""

    def __init__(self, border: FrameBorder, motion: MotionModel, parameters: BorderParameters) -> None:
        self._border, self._motion, self._parameters = border, motion, parameters

    def predict_pose(self, pose: Pose, visibility: float) -> Pose:
        """Return the predicted `pose`, moved toward the steady one by the part of it that is outside the frame."""
        if visibility == 1:
            return pose
        steady = self._motion.predict_steady_pose()
        return pose.move_to(steady.x + visibility * (pose.x - steady.x), steady.y + visibility * (pose.y - steady.y))

    def compute_shape_scale(self, visibility: float) -> float:
        """Return the factor, from 0 to 1, for changes of shape: a box keeps its size on its way out."""
        minimum = self._parameters.min_shape_visibility
        return max((visibility - minimum) / (1 - minimum), 0.0)

    def is_leaving(self, visibility: float, normalized_score: float) -> bool:
        """Return whether too little of the target shows to locate it, and its velocity is about to take it out."""
        parameters = self._parameters
        if visibility >= parameters.coast_visibility or normalized_score >= parameters.coast_score:
            return False
        pose = self._extrapolate(self._motion.predict_steady_pose(), parameters.coast_frame_count)
        return self._border.compute_visibility(pose) < parameters.min_coast_visibility

    def find_exit_border(self, last_pose: Pose, frame_count: int) -> int | None:
        """Return the border by which a target has left, `frame_count` frames after it was last seen, or None."""
        if frame_count > self._parameters.exit_frame_count:
            return None
        pose = self._extrapolate(last_pose, frame_count)
        if self._border.compute_visibility(pose) >= self._parameters.exit_visibility:
            return None
        distances = self._border.compute_distances(pose)
        return distances.index(min(distances))

    def _extrapolate(self, pose: Pose, frame_count: int) -> Pose:
        displacement = frame_count * self._motion.mean_velocity
        return pose.move_to(pose.x + displacement.real, pose.y + displacement.imag)
