"""The detections of each frame, from a file or from a user's function."""

import bisect
import reprlib
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from mstrack.core.arrays import Image
from mstrack.io.detection_file import estimate_detection_interval, read_detection_file
from mstrack.io.track_records import as_label
from mstrack.tracking.association.detections import Detections, DetectionSet, as_detection_set
from mstrack.video.base import Frame, Video

DEFAULT_DETECTION_INTERVAL = 5  # frames

type Detector = Callable[[Image], Detections | tuple[Detections, Sequence[str | int]] | None]
"""A function from a BGR image to its detections, or to a tuple of them and their labels. None skips the frame."""
type DetectionSource = Callable[[Frame], DetectionSet | None]
"""Called with each frame in order. It returns None if the detector did not run on it."""


class DetectorError(ValueError):
    """A detector raised the exception in `__cause__`, or returned invalid detections, for the index `frame`."""

    def __init__(self, frame: int, cause: str) -> None:
        super().__init__(frame, cause)
        self.frame = frame

    def __str__(self) -> str:
        return "the detector failed on frame {}: {}".format(*self.args)


def check_detector(detector: object) -> None:
    if not callable(detector):
        raise ValueError(f"detector must be a function from an image to detections, got {reprlib.repr(detector)}")


def run_detector(detector: Detector, frame: Frame) -> DetectionSet | None:
    """Call `detector` with a copy of the frame's image, and check its result. Any failure is a DetectorError."""
    try:
        if (result := detector(frame.image.copy())) is None:
            return None
        detections = as_detection_set(*_split_labels(result), (frame.image.shape[1], frame.image.shape[0]))
        for category in set(detections.categories):
            as_label(category.label)
    except (Exception, SystemExit) as error:
        raise DetectorError(frame.index, f"{type(error).__name__}: {error}") from error
    return detections


def _split_labels(result: Any) -> tuple[Detections, Sequence[str | int] | None]:
    """Return (detections, labels). A tuple of two boxes differs from such a pair in that it starts with a number."""
    if not isinstance(result, tuple) or len(result) != 2:
        return result, None
    detections, labels = result
    if isinstance(detections, Sequence | np.ndarray) and len(detections) and isinstance(detections[0], Real):
        return result, None
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if labels is not None and not all(isinstance(label, str | Integral) for label in labels):
        raise ValueError(
            f"labels must be strings or integers, got {reprlib.repr(labels)}: scores are column 5 of the detections"
        )
    return detections, labels


def create_periodic_source(detector: Detector, interval: int) -> DetectionSource:
    """Return a source that runs `detector` on its first frame, and then every `interval` frames."""
    next_index = 0

    def get_detections(frame: Frame) -> DetectionSet | None:
        nonlocal next_index
        if frame.index < next_index:
            return None
        next_index = frame.index + interval
        return run_detector(detector, frame)

    return get_detections


def create_file_source(path: Path, video: Video) -> DetectionSource:
    """Read and check the whole file. A frame without rows has no detections if the detector was due, and else None."""
    frame_size = video.width, video.height
    detections = read_detection_file(path, len(video), frame_size)
    indices, empty_set = sorted(detections), as_detection_set([], None, frame_size)
    interval = estimate_detection_interval(indices, DEFAULT_DETECTION_INTERVAL)

    def get_detections(frame: Frame) -> DetectionSet | None:
        previous_index = indices[max(bisect.bisect(indices, frame.index) - 1, 0)]
        is_due = frame.index > previous_index and (frame.index - previous_index) % interval == 0
        return detections.get(frame.index, empty_set if is_due else None)

    return get_detections
