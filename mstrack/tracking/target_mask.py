"""The mask that a tracker reports."""

from mstrack.core.masks import EMPTY_MASK
from mstrack.segmentation.foreground.estimator import MaskEstimator
from mstrack.segmentation.foreground.parameters import MaskParameters, confine_to_box
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.results import Estimate


class TargetMask:
    """Follows a tracker's estimates, and never changes them. `cropped` is the latest frame's mask."""

    def __init__(self, parameters: MaskParameters) -> None:
        self._parameters, self.cropped = parameters, EMPTY_MASK
        self._estimator: MaskEstimator | None = None

    def update(self, frame: FrameContext, estimate: Estimate, *, is_occluded: bool = False) -> None:
        """Segment the next frame. After a frame with no mask, start again from the box."""
        if estimate.lost:
            self.cropped, self._estimator = EMPTY_MASK, None
            return
        if self._estimator is None or self.cropped.is_empty:
            self._estimator = MaskEstimator(frame.pixels, estimate.box, self._parameters)
        else:
            self._estimator.parameters = confine_to_box(self._parameters) if is_occluded else self._parameters
            self._estimator.update(frame.pixels, estimate.box)
        self.cropped = self._estimator.compute_mask(frame.pixels)

    def correct(self, frame: FrameContext, estimate: Estimate, *, is_same_object: bool) -> None:
        """Take a new `estimate` for the latest frame. Unless it `is_same_object`, start again from its box."""
        if is_same_object and self._estimator:
            self._estimator.given_box = estimate.box
        else:
            self._estimator = None
            self.update(frame, estimate)
