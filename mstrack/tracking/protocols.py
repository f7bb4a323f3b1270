"""The interfaces between `Tracker`, the tracking methods, and the association of several tracks."""

from typing import NamedTuple, Protocol

from mstrack.core.boxes import Box
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.pose import Pose
from mstrack.tracking.results import Estimate, Explanation
from mstrack.tracking.state import TrackState
from mstrack.tracking.workspace import Workspace


class TrackPrediction(NamedTuple):
    """Where a track expects its target in the next frame."""

    pose: Pose
    """At the track's mean velocity."""
    normalized_score: float
    """In the last frame."""
    is_lost: bool
    is_valid: bool
    """False if the target is lost, unless it is taken to be passing behind another."""


class Neighborhood(Protocol):
    """What one track may ask about the others, in one frame."""

    @property
    def is_occluded(self) -> bool:
        """Whether another track's predicted box touches this one's."""

    def is_claimed(self, pose: Pose) -> bool:
        """Return whether an object at `pose` is more likely another track's target."""

    def has_track_near(self, pose: Pose, radius: float) -> bool:
        """Return whether another track is predicted within `radius` sides of `pose`."""


class EmptyNeighborhood:
    """That of a lone track."""

    is_occluded = False

    def is_claimed(self, pose: Pose) -> bool:
        return False

    def has_track_near(self, pose: Pose, radius: float) -> bool:
        return False


class TrackingMethod(Protocol):
    """The state and the algorithm of one track."""

    @property
    def state(self) -> TrackState: ...

    @property
    def pose(self) -> Pose:
        """That of the latest box, with its angle."""

    def predict(self) -> TrackPrediction | None:
        """Return None if the method takes no part in association."""

    def update(self, frame: FrameContext, workspace: Workspace, neighborhood: Neighborhood) -> Estimate: ...

    def correct(self, frame: FrameContext, box: Box, workspace: Workspace, rate_scale: float | None) -> None:
        """Move the box in the latest frame, and learn at `rate_scale` times the usual rates. None is a user's box."""

    def score_box(self, frame: FrameContext, box: Box, workspace: Workspace) -> float:
        """Return how much what is in `box` resembles the target: about 1 for the target itself."""

    def explain(self, frame: FrameContext, workspace: Workspace) -> Explanation | None:
        """Return None if the method has no single map of weights."""
