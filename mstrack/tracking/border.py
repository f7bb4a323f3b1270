"""A target's position relative to the frame's border."""

from mstrack.tracking.pose import Pose


class FrameBorder:
    """For a target that starts at `pose`, in frames of `frame_size` pixels."""

    def __init__(self, pose: Pose, frame_size: tuple[int, int]) -> None:
        self._width, self._height = frame_size
        self._initial_visibility = 1.0
        self._initial_visibility = max(self.compute_visibility(pose), 1e-6)

    def compute_visibility(self, pose: Pose) -> float:
        """Return the fraction of the box in the frame, relative to the first box's. One that covers the frame has 1."""
        if 2 * min(pose.x, pose.y, self._width - pose.x, self._height - pose.y) >= max(pose.w, pose.h):
            return 1.0
        x, y, w, h = pose.to_box()
        visible_w, visible_h = min(x + w, self._width) - max(x, 0), min(y + h, self._height) - max(y, 0)
        if visible_w <= 0 or visible_h <= 0:
            return 0.0
        return min(visible_w / min(w, self._width) * visible_h / min(h, self._height) / self._initial_visibility, 1.0)

    def move_inside(self, pose: Pose, fraction: float) -> Pose:
        """Return the nearest pose that has this `fraction` of its width, and of its height, in the frame."""
        _, _, w, h = pose.to_box()
        margin_x, margin_y = min((fraction - 0.5) * w, self._width / 2), min((fraction - 0.5) * h, self._height / 2)
        x, y = min(max(pose.x, margin_x), self._width - margin_x), min(max(pose.y, margin_y), self._height - margin_y)
        return pose.move_to(x, y)

    def compute_distances(self, pose: Pose) -> tuple[float, float, float, float]:
        """Return the center's distances inside the left, top, right and bottom borders, in box sides."""
        _, _, w, h = pose.to_box()
        return pose.x / w, pose.y / h, (self._width - pose.x) / w, (self._height - pose.y) / h
