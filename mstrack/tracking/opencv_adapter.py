"""mstrack behind the interface of OpenCV's trackers."""

from typing import Self

from numpy.typing import ArrayLike

from mstrack.core.arrays import Image
from mstrack.tracking.parameters import Preset, get_parameters
from mstrack.tracking.tracker import Tracker


class OpenCVTracker:
    """Write `mstrack.OpenCVTracker.create()` where a program has `cv2.TrackerCSRT.create()`."""

    def __init__(self, preset: Preset = "robust") -> None:
        self._parameters = get_parameters(preset)
        self._tracker: Tracker | None = None

    @classmethod
    def create(cls, preset: Preset = "robust") -> Self:
        return cls(preset)

    def init(self, image: Image, boundingBox: ArrayLike) -> None:
        """Start, or start again, on a box."""
        self._tracker = Tracker(image, boundingBox, self._parameters)

    def update(self, image: Image) -> tuple[bool, tuple[int, int, int, int]]:
        """Return whether the target is in sight, and its box in whole pixels: the last one seen, if it is not."""
        (x, y, w, h), _, lost = self._get_tracker().update(image)
        return not lost, (round(x), round(y), max(round(w), 1), max(round(h), 1))

    def getTrackingScore(self) -> float:
        """Return the latest confidence."""
        return self._get_tracker().estimate.confidence

    def _get_tracker(self) -> Tracker:
        if self._tracker is None:
            raise ValueError("call init(frame, box) before update(frame)")
        return self._tracker
