"""Undoing what was learned from a box that turns out not to have been on the target."""

from typing import NamedTuple

from mstrack.tracking.models.appearance import AppearanceModel
from mstrack.tracking.parameters import IdentityParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.redetection.scene import SceneMemory, Snapshot
from mstrack.tracking.state import ScoreBaseline


class _Checkpoint(NamedTuple):
    appearance: list[bytes]
    snapshots: tuple[Snapshot, Snapshot]
    baseline_score: float
    pose: Pose


class ModelHistory:
    """Holds a copy of the models from the start of a doubt until that doubt has passed."""

    def __init__(
        self, appearance: AppearanceModel, scene: SceneMemory, baseline: ScoreBaseline, parameters: IdentityParameters
    ) -> None:
        self._appearance, self._scene, self._baseline, self._parameters = appearance, scene, baseline, parameters
        self._checkpoint: _Checkpoint | None = None
        self._age = self._trusted_frame_count = 0

    def observe_frame(self, last_pose: Pose, probability: float) -> None:
        """Call before learning from a box with this `probability` of being on the target, after `last_pose`."""
        parameters, is_trusted = self._parameters, probability > self._parameters.trusted_probability
        self._age, self._trusted_frame_count = self._age + 1, self._trusted_frame_count + 1 if is_trusted else 0
        if self._trusted_frame_count > parameters.settle_frame_count or self._age > parameters.max_checkpoint_age:
            self._checkpoint = None
        if not is_trusted and self._checkpoint is None:
            appearance, snapshots = self._appearance.save_state(), self._scene.snapshots
            self._checkpoint, self._age = _Checkpoint(appearance, snapshots, self._baseline.value, last_pose), 0

    def commit(self) -> None:
        """Make all that has been learned final."""
        self._checkpoint = None

    def roll_back(self, last_pose: Pose) -> Pose:
        """Restore the models from before the doubt, if there is one. Return what is left of `last_pose`."""
        if self._checkpoint is None:
            return last_pose
        appearance, self._scene.snapshots, self._baseline.value, pose = self._checkpoint
        self._appearance.restore_state(appearance)
        has_drifted = pose.compute_distance(last_pose) > self._parameters.max_drift
        return pose if has_drifted else pose.move_to(last_pose.x, last_pose.y)
