"""The single-target tracker that users hold."""

from numpy.typing import ArrayLike

from mstrack.core.arrays import Array, Image
from mstrack.core.boxes import Box, as_box, compute_iou
from mstrack.core.masks import EMPTY_MASK, CroppedMask, RotatedBox, create_rotated_box
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import Preset, TrackerParameters, get_parameters
from mstrack.tracking.protocols import EmptyNeighborhood, Neighborhood, TrackingMethod, TrackPrediction
from mstrack.tracking.results import Estimate, Explanation
from mstrack.tracking.robust import RobustTracker
from mstrack.tracking.state import TrackState
from mstrack.tracking.workspace import get_thread_workspace
lazy from mstrack.tracking.classic import ClassicTracker
lazy from mstrack.tracking.target_mask import TargetMask

MIN_SAME_OBJECT_IOU = 0.4  # of a detection with the tracked box, for the mask to be kept
_NO_NEIGHBORS = EmptyNeighborhood()


class Tracker:
    """Follows one target from frame to frame.

    Parameters
    ----------
    frame : (H, W), (H, W, 1), (H, W, 3) or (H, W, 4) array
        Gray, BGR or BGRA; uint8, uint16, or float in 0..1. It is never modified or kept.
        The intensity range of uint16 frames, such as 10-bit or thermal data, is estimated from this one.
    box : x, y, w, h
        The target in that frame, in pixels.
    preset : "robust", "fast", "classic" or TrackerParameters
        Every cue; color alone; the textbook method; or a configuration of your own.
    adapt_size : bool
        False keeps the box at its first size.
    masks : bool
        Also compute the target's `mask` in each frame. The boxes are the same either way.

    Attributes
    ----------
    estimate : Estimate
        The latest one. At first it is `box`, with a confidence of 1.
    """

    def __init__(
        self,
        frame: Image | FrameContext,
        box: ArrayLike,
        preset: Preset | TrackerParameters = "robust",
        *,
        adapt_size: bool = True,
        masks: bool = False,
    ) -> None:
        parameters, adapt_size = get_parameters(preset), bool(adapt_size)
        context = frame if isinstance(frame, FrameContext) else FrameContext(frame)
        self._sequence, self._frame_size = context.sequence, context.size
        self.estimate = Estimate(as_box(box, *context.size), 1.0, False)
        self._method: TrackingMethod = (
            RobustTracker(context, self.estimate.box, parameters, get_thread_workspace(), adapt_size=adapt_size)
            if parameters.method == "robust"
            else ClassicTracker(context, self.estimate.box, adapt_size=adapt_size)
        )
        self._parameters, self._mask = parameters, TargetMask(parameters.mask) if masks else None
        if self._mask:
            self._mask.update(context, self.estimate)

    def __repr__(self) -> str:
        box, confidence, _ = self.estimate
        rounded = Box(*(round(value, 1) for value in box))
        return f"<Tracker: {self.state.name.lower()}, box {rounded}, confidence {confidence:.2f}>"

    @property
    def state(self) -> TrackState:
        """That of the latest frame. It tells a target that has left the frame from one that is lost inside it."""
        return self._method.state

    @property
    def masks(self) -> bool:
        """Whether masks are computed. If it is set to True, the mask is empty until the next frame."""
        return self._mask is not None

    @masks.setter
    def masks(self, value: bool) -> None:
        self._mask = (self._mask or TargetMask(self._parameters.mask)) if value else None

    @property
    def cropped_mask(self) -> CroppedMask | None:
        """`mask`, cropped to its bounds, which costs nothing however large the frame is. None without `masks`."""
        if self._mask is None:
            return None
        return EMPTY_MASK if self.estimate.lost else self._mask.cropped

    @property
    def mask(self) -> Array:
        """The (H, W) bool mask of the latest frame, all False if the target is lost."""
        if self.cropped_mask is None:
            raise ValueError("this tracker has no mask: create it with masks=True")
        return self.cropped_mask.to_array(self._frame_size)

    @property
    def rotated_box(self) -> RotatedBox:
        """The rectangle of least area around the mask, or without one, the box at its tracked angle."""
        if (mask := self.cropped_mask) and not mask.is_empty:
            return mask.compute_rotated_box()
        return create_rotated_box(*self._method.pose)

    def update(self, frame: Image) -> Estimate:
        """Find the target in the next frame."""
        return self.update_in_context(FrameContext(frame, self._sequence))

    def correct(self, frame: Image, box: ArrayLike) -> Estimate:
        """Move the box to `box` in `frame`, the one last given to `update`, and keep what was learned of the target."""
        context = FrameContext(frame, self._sequence)
        return self.correct_in_context(context, as_box(box, *context.size))

    def explain(self, frame: Image) -> Explanation | None:
        """Return the weights and mean shift paths in `frame`, the one last given to `update`. None for `classic`."""
        return self._method.explain(FrameContext(frame, self._sequence), get_thread_workspace())

    def predict(self) -> TrackPrediction | None:
        """Return where the target is expected in the next frame. None for `classic`."""
        return self._method.predict()

    def update_in_context(self, frame: FrameContext, neighborhood: Neighborhood | None = None) -> Estimate:
        """As `update`, for one of several trackers that share a frame."""
        neighborhood = neighborhood or _NO_NEIGHBORS
        self.estimate = self._method.update(frame, get_thread_workspace(), neighborhood)
        if self._mask:
            self._mask.update(frame, self.estimate, is_occluded=neighborhood.is_occluded)
        return self.estimate

    def correct_in_context(self, frame: FrameContext, box: Box, rate_scale: float | None = None) -> Estimate:
        """As `correct`, or with a `rate_scale` for learning from a detection."""
        self._method.correct(frame, box, get_thread_workspace(), rate_scale)
        is_same_object = rate_scale is not None and compute_iou(box, self.estimate.box) > MIN_SAME_OBJECT_IOU
        self.estimate = Estimate(box, 1.0, False)
        if self._mask:
            self._mask.correct(frame, self.estimate, is_same_object=bool(is_same_object))
        return self.estimate

    def score_in_context(self, frame: FrameContext, box: Box) -> float:
        """Return how much what is in `box` resembles the target: about 1 for the target itself."""
        return self._method.score_box(frame, box, get_thread_workspace())
