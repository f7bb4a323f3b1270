"""Running a detector beside a live feed, and carrying its late results forward to the present frame."""

import dataclasses
import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_centers
from mstrack.pipelines.detectors import Detector, run_detector
from mstrack.tracking.association.detections import DetectionSet
from mstrack.tracking.parameters import Preset, get_parameters
from mstrack.tracking.tracker import Tracker
from mstrack.video.base import Frame

MAX_BUFFER_LENGTH = 16  # frames
CATCH_UP_LENGTHS = (MAX_BUFFER_LENGTH, 4, 1)  # frames tracked in each round, of those that arrived in the one before
MAX_EXTRAPOLATION = 3  # frames
CLOSE_TIMEOUT = 1.0  # seconds


class FrameBuffer:
    """An evenly spaced sample of at most MAX_BUFFER_LENGTH of the appended frames, which includes the newest."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._stride, self._appended_count = 1, 0

    def append(self, frame: Frame) -> None:
        if self._appended_count % self._stride:  # the last frame was kept only as the newest
            self.frames.pop()
        elif len(self.frames) == MAX_BUFFER_LENGTH:
            self.frames, self._stride = self.frames[1::2], 2 * self._stride
        self.frames.append(frame)
        self._appended_count += 1


class _Result(NamedTuple):
    """`detections` in the frame `frame_index`, with their (n, 2) `velocities` in pixels per frame."""

    frame_index: int
    detections: DetectionSet
    velocities: Array


class DetectorThread:
    """Runs `detector` on the newest frame, again and again. Only `close` waits for it, for up to CLOSE_TIMEOUT."""

    def __init__(self, detector: Detector, preset: Preset) -> None:
        self._detector = detector
        self._parameters = dataclasses.replace(get_parameters(preset), use_redetection=False)
        self._buffer, self._changed, self._is_closed = FrameBuffer(), threading.Condition(), False
        self._result: _Result | None = None
        self._error: BaseException | None = None
        # A daemon, because a detector that hangs cannot be interrupted.
        self._thread = threading.Thread(target=self._publish_results, name="mstrack-detector", daemon=True)
        self._thread.start()

    def submit_frame(self, frame: Frame) -> DetectionSet | None:
        """Pass on the newest frame. Return the detections that have become ready, moved to this frame, or None."""
        frame_copy = Frame(frame.index, frame.time, frame.image.copy())  # `on_frame` may draw on the original
        with self._changed:
            result, self._result = self._result, None
            self._buffer.append(frame_copy)
            self._changed.notify()
        if result is None:
            return None
        boxes = result.detections.boxes.copy()
        boxes[:, :2] += result.velocities * min(frame.index - result.frame_index, MAX_EXTRAPOLATION)
        return result.detections._replace(boxes=boxes)

    def check_error(self) -> None:
        """Raise the exception that ended the thread, if there is one."""
        if self._error:
            raise self._error

    def close(self) -> None:
        with self._changed:
            self._is_closed, self._buffer = True, FrameBuffer()
            self._changed.notify()
        self._thread.join(CLOSE_TIMEOUT)

    def _publish_results(self) -> None:
        try:
            while frames := self._take_frames(1, blocking=True):
                if (detections := run_detector(self._detector, frames[0])) is not None:
                    result = self._carry_forward(frames[0], detections)
                    with self._changed:
                        self._result = result
        except BaseException as error:
            self._error = error

    def _take_frames(self, max_count: int, *, blocking: bool) -> Sequence[Frame]:
        """Empty the buffer, and return up to `max_count` evenly spaced frames that end with the newest."""
        with self._changed:
            self._changed.wait_for(lambda: self._buffer.frames or self._is_closed or not blocking)
            frames, self._buffer = self._buffer.frames, FrameBuffer()
        return frames[::-1][:: max(math.ceil(len(frames) / max_count), 1)][::-1]

    def _carry_forward(self, frame: Frame, detections: DetectionSet) -> _Result:
        """Track the `detections` of `frame` through the frames since, and drop those that are lost on the way."""
        boxes, frame_index = detections.boxes, frame.index
        velocities = np.zeros((len(boxes), 2))
        trackers = [Tracker(frame.image, box, self._parameters) for box in boxes]
        for round_index, max_count in enumerate(CATCH_UP_LENGTHS if trackers else ()):
            # At least one later frame is needed for the velocities.
            for later_frame in self._take_frames(max_count, blocking=round_index == 0):
                if self._is_closed:
                    break
                later_boxes = np.array([tracker.update(later_frame.image).box for tracker in trackers])
                displacements = compute_centers(later_boxes) - compute_centers(boxes)
                velocities = displacements / max(later_frame.index - frame_index, 1)
                boxes, frame_index = later_boxes, later_frame.index
        kept = [index for index, tracker in enumerate(trackers) if not tracker.estimate.lost]
        categories = [detections.categories[index] for index in kept]
        return _Result(frame_index, DetectionSet(boxes[kept], detections.scores[kept], categories), velocities[kept])
