"""Where a target is, and where it is expected next."""

from mstrack.tracking.parameters import MotionParameters
from mstrack.tracking.pose import Pose

MIN_SETTLED_FRAME_COUNT = 3  # until then, the mean velocity is learned at the full rate even beside another track


class MotionModel:
    """A damped constant-velocity model. Velocities are in pixels per frame, as x + iy.

    Attributes
    ----------
    pose : Pose
        Of the target, or while it is lost, of the region to search next.
    mean_velocity : complex
        Over many frames of certain tracking.
    """

    def __init__(self, pose: Pose, parameters: MotionParameters) -> None:
        self.pose, self._parameters = pose, parameters
        self._velocity = self.mean_velocity = 0j
        self._angular_velocity, self._frame_count, self._coast_frame_count = 0.0, 0, 0

    @property
    def is_coasting(self) -> bool:
        """Whether a lost target is taken to keep its mean velocity."""
        return self._coast_frame_count > 0

    def predict_pose(self) -> Pose:
        return self._extrapolate(self._parameters.momentum * self._velocity)

    def predict_steady_pose(self) -> Pose:
        """Return the next pose at the mean velocity, which an occluder disturbs less."""
        return self._extrapolate(self.mean_velocity)

    def observe_pose(self, pose: Pose, mode: Pose, *, is_certain: bool, rate_scale: float) -> None:
        """Advance to the target's final `pose`. `mode` is that pose before the correction of its shape."""
        parameters, previous = self._parameters, self.pose
        self._frame_count += 1
        if is_certain:
            displacement = complex(mode.x - previous.x, mode.y - previous.y)
            self._velocity += parameters.velocity_rate * (displacement - self._velocity)
            rate = max(parameters.mean_velocity_rate, 1 / self._frame_count)
            rate *= rate_scale if self._frame_count > MIN_SETTLED_FRAME_COUNT else 1
            self.mean_velocity += rate * (complex(pose.x - previous.x, pose.y - previous.y) - self.mean_velocity)
        else:
            self._velocity = 0j
        limit = parameters.max_angular_velocity
        rotation = min(max(pose.angle - previous.angle, -limit), limit)
        self._angular_velocity += parameters.angular_velocity_rate * (rotation - self._angular_velocity)
        self.pose, self._coast_frame_count = pose, 0

    def correct_pose(self, pose: Pose) -> None:
        """Replace the present pose, without taking the difference for motion."""
        self.pose, self._angular_velocity, self._coast_frame_count = pose, 0.0, 0

    def observe_loss(self, search_pose: Pose, *, is_occluded: bool) -> None:
        """Advance through a frame in which the target was not found."""
        can_coast = is_occluded and self._coast_frame_count < self._parameters.max_coast_frame_count
        self._coast_frame_count = self._coast_frame_count + 1 if can_coast else 0
        self._frame_count += 1
        self.pose, self._velocity, self._angular_velocity = search_pose, 0j, 0.0

    def _extrapolate(self, displacement: complex) -> Pose:
        x, y, w, h, angle = self.pose
        rotation = self._parameters.angular_momentum * self._angular_velocity
        return Pose(x + displacement.real, y + displacement.imag, w, h, angle + rotation)
