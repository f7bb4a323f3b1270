"""Comparing a candidate with earlier frames: what was already in the scene beside the target is not the target."""

from typing import NamedTuple

from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import SceneParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.redetection.matching import RegionImage

TEMPLATE_SIZE = 12  # samples
SNAPSHOT_SIZE = 192, 144  # samples at most, so that the cost does not depend on the frame's size
TARGET_RADIUS = 0.35  # sides, within which the target is matched
MAX_RADIUS = 100.0  # sides, which is all of a snapshot


class SceneMatch(NamedTuple):
    """A candidate's best normalized cross-correlations with an earlier frame."""

    scene: float
    """Away from the target."""
    target: float
    """On the target."""


class Snapshot(NamedTuple):
    image: RegionImage
    pose: Pose
    """The target's."""


class SceneMemory:
    """Small copies of the scene around a target that starts at `pose` in `frame`.

    Attributes
    ----------
    snapshots : pair of Snapshot
        The last two. Candidates are matched with the older, since a failure may have begun before the newer.
    """

    def __init__(self, frame: FrameContext, pose: Pose, parameters: SceneParameters) -> None:
        self._parameters, self._frame_count = parameters, 0
        self._weak_frame_count, self._is_locked = 0, False
        self.snapshots = (snapshot := self._take_snapshot(frame, pose)), snapshot

    def observe_target(self, frame: FrameContext, pose: Pose) -> None:
        """Call on each frame where the target is clearly at `pose`."""
        self._frame_count += 1
        if self._frame_count < self._parameters.snapshot_interval:
            return
        # A template cannot be matched with a target whose context is cut off, so an older snapshot is better.
        (_, _, w, h), scale = pose.to_box(), self._parameters.context / 2
        has_context = (
            scale * w <= pose.x <= frame.size[0] - scale * w and scale * h <= pose.y <= frame.size[1] - scale * h
        )
        if has_context or self._frame_count >= self._parameters.max_snapshot_interval:
            self.snapshots, self._frame_count = (self.snapshots[1], self._take_snapshot(frame, pose)), 0

    def match_object(self, frame: FrameContext, pose: Pose, radius: float = MAX_RADIUS) -> SceneMatch:
        """Compare the object at `pose` in `frame` with the older snapshot, within `radius` sides of the target."""
        (image, target), samples_per_side = self.snapshots[0], TEMPLATE_SIZE / self._parameters.context
        template = RegionImage.from_frame(frame, pose[:2], (image.step_x, image.step_y), (TEMPLATE_SIZE, TEMPLATE_SIZE))
        shift = target.x - pose.x, target.y - pose.y
        return SceneMatch(
            image.match_template(
                template, shift, radius * samples_per_side, self._parameters.exclusion_radius * samples_per_side
            ),
            image.match_template(template, shift, TARGET_RADIUS * samples_per_side),
        )

    def contains_object(self, frame: FrameContext, pose: Pose, radius: float = MAX_RADIUS) -> bool:
        """Return whether the object at `pose` was already there, away from the target."""
        match, parameters = self.match_object(frame, pose, radius), self._parameters
        return match.scene > max(parameters.veto_match, match.target + parameters.veto_margin)

    def check_lock(self, frame: FrameContext, pose: Pose, *, is_weak: bool) -> bool:
        """Call on each tracked frame. Return whether a box that `is_weak` seems to be on another object."""
        self._weak_frame_count = self._weak_frame_count + 1 if is_weak else 0
        if not is_weak or self._weak_frame_count > self._parameters.max_lock_frame_count:
            self._is_locked = False
        elif self._weak_frame_count % self._parameters.lock_check_interval == 0:
            self._is_locked = self.contains_object(frame, pose, self._parameters.lock_radius)
        return self._is_locked

    def _take_snapshot(self, frame: FrameContext, pose: Pose) -> Snapshot:
        (_, _, w, h), scale = pose.to_box(), self._parameters.context / TEMPLATE_SIZE
        steps = max(w * scale, 1.0), max(h * scale, 1.0)
        return Snapshot(RegionImage.from_frame(frame, pose[:2], steps, SNAPSHOT_SIZE), pose)
