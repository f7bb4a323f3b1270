"""The interface of a cue: one source of evidence for the target's position."""

from typing import Any, NamedTuple, Protocol

from mstrack.core.arrays import Array
from mstrack.jit.records import Ref
from mstrack.tracking.patch import Patch
from mstrack.tracking.workspace import Workspace


class LearningRates(NamedTuple):
    """Factors for the rates of the parameters, in one frame."""

    scale: float
    template_scale: float
    """For models of where each feature lies in the target. It includes `scale`."""
    is_confident: bool
    """Whether long-term models may learn from this frame."""


class Cue(Protocol):
    """To add one, implement this, and list it in `AppearanceModel.__init__`."""

    response_weight: float
    """Its weight in the response that mean shift climbs."""
    score_weight: float
    """Its weight in the height of a mode."""

    @property
    def model(self) -> Ref[Any]:
        """The record that holds all that it has learned, which the tracker may save and restore."""

    def initialize(self, patch: Patch, workspace: Workspace) -> None:
        """Replace the model with that of `patch`, which is centered on the target."""

    def compute_response(self, patch: Patch, workspace: Workspace, response: Array) -> float:
        """Fill the (64, 64) float32 `response`, and return its level where there is no target.

        Element (i, j) is the evidence, up to about 1, that the target is j − 32 and i − 32 half cells off center.
        """

    def update_model(self, patch: Patch, rates: LearningRates, workspace: Workspace) -> None:
        """Learn from `patch`, which is centered on the target."""
