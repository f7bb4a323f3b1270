"""The tracker's passes through one span. Each advances a chunk of frames at a time, so that passes can share chunks."""

from collections.abc import Callable, Sequence

import numpy as np

from mstrack.annotation.hindsight import Redetection, find_distractor_frames, find_redetections
from mstrack.annotation.keyframes import Span
from mstrack.annotation.labeling import SpanResult, label_closed_span, label_open_span, label_untracked_span
from mstrack.annotation.trajectory import MIN_LOST_FRAME_COUNT, Trajectory
from mstrack.core.boxes import Box
from mstrack.tracking.state import TrackState
from mstrack.tracking.tracker import Tracker
from mstrack.video.base import Frame

MAX_SEARCH_LENGTH = 900  # frames after an exit, or after the last box; from then on, a loss ends the pass
EXIT_FRAME_COUNT, MIN_EXIT_CONFIDENCE = 30, 0.7  # in one of the frames before an exit, for it to be the object's


class TrackingPass:
    """Tracks `box` from `first_frame` to `last_frame` inclusive, forward or backward.

    It ends early in a lost frame that is `max_search_length` frames after the object's exit or its last box.

    Attributes
    ----------
    indices, remaining_indices : range
        All frame indices in tracking order, and those that are not tracked yet.
    origin : tuple
        The first frame, the direction and the box, which determine the results in one video.
    trajectory : Trajectory
        The results, in the order of `indices`. A damaged or remaining frame counts as lost.
    """

    def __init__(self, first_frame: int, last_frame: int, box: Box, max_search_length: int) -> None:
        step = 1 if first_frame < last_frame else -1
        self.indices = self.remaining_indices = range(first_frame, last_frame + step, step)
        is_keyframe = np.arange(len(self.indices)) == 0
        boxes = np.full((len(self.indices), 4), box, float)
        self.trajectory = Trajectory(boxes, is_keyframe.astype(float), ~is_keyframe, np.zeros_like(is_keyframe))
        self.origin = first_frame, step, box
        self._initial_box, self._max_search_length = box, max_search_length
        self._last_box_offset, self._has_exited = 0, False
        self._tracker: Tracker | None = None

    def track_chunk(
        self, chunk: range, frames: Sequence[Frame], is_interrupted: Callable[[], bool] = lambda: False
    ) -> None:
        """Track through `frames`, the decodable frames of `chunk`, if `chunk` contains the next remaining index."""
        if not self.remaining_indices or self.remaining_indices[0] not in chunk:
            return
        for frame in frames[:: self.indices.step]:
            if frame.index in self.remaining_indices:
                if is_interrupted():
                    return
                self._track_frame(frame)
        while self.remaining_indices and self.remaining_indices[0] in chunk:  # damaged frames at the chunk's end
            self.remaining_indices = self.remaining_indices[1:]
        if not self.remaining_indices:
            self._tracker = None

    def copy_results(self, source: TrackingPass) -> None:
        """Finish with the results of `source`, a finished pass with the same `origin` and at least as many frames."""
        self.trajectory = Trajectory(*(column[: len(self.indices)].copy() for column in source.trajectory))
        self.remaining_indices, self._last_box_offset = range(0), source._last_box_offset

    def get_provisional_estimate(self, frame: int) -> tuple[Box, float] | None:
        """Return the box and confidence in `frame`, if the object has been found there before any exit."""
        offset = self.indices.index(frame)
        if self.trajectory.is_lost[offset] or offset > self._last_box_offset:
            return None
        return Box(*self.trajectory.boxes[offset].tolist()), float(self.trajectory.confidences[offset])

    def _track_frame(self, frame: Frame) -> None:
        offset = self.indices.index(frame.index)
        self.remaining_indices = self.indices[offset + 1 :]
        if self._tracker is None:
            self._tracker = Tracker(frame.image, self._initial_box)
            return
        boxes, confidences, is_lost, is_out_of_view = self.trajectory
        boxes[offset], confidences[offset], is_lost[offset] = self._tracker.update(frame.image)
        is_out_of_view[offset] = self._check_exit(self._tracker.state, offset)
        search_length = offset - self._last_box_offset
        self._has_exited |= bool(is_out_of_view[offset]) and search_length >= MIN_LOST_FRAME_COUNT
        if is_lost[offset] and search_length >= self._max_search_length:
            is_out_of_view[offset:], self.remaining_indices = is_out_of_view[offset], range(0)
        elif not is_lost[offset] and not self._has_exited:
            self._last_box_offset = offset

    def _check_exit(self, state: TrackState, offset: int) -> bool:
        """Return whether the object is out of view certainly enough for its frames to become background labels.

        That excludes an exit that is only extrapolated after a loss, and one by a box that was already doubtful.
        """
        if state is not TrackState.OUT_OF_VIEW:
            return False
        _, confidences, is_lost, is_out_of_view = self.trajectory
        if is_lost[offset - 1]:
            return bool(is_out_of_view[offset - 1])
        return self._has_exited or bool(confidences[:offset][-EXIT_FRAME_COUNT:].max() >= MIN_EXIT_CONFIDENCE)


class SpanTask:
    """The work of filling `span`: one pass from each of its ends that has a box, if it needs tracking.

    A pass that runs alone is then checked by a backtrack from each of its redetections.
    """

    def __init__(self, span: Span) -> None:
        self.span, self.keyframe_passes = span, list[TrackingPass]()
        self._backtracks: dict[Redetection, TrackingPass] | None = None
        if span.needs_tracking and span.start_box:
            last_frame = span.stop if span.stop_box else span.stop - 1
            self.keyframe_passes.append(TrackingPass(span.start, last_frame, span.start_box, MAX_SEARCH_LENGTH))
        if span.needs_tracking and span.stop_box:
            self.keyframe_passes.append(TrackingPass(span.stop, span.frames.start, span.stop_box, MAX_SEARCH_LENGTH))

    @property
    def passes(self) -> list[TrackingPass]:
        return [*self.keyframe_passes, *(self._backtracks or {}).values()]

    @property
    def is_finished(self) -> bool:
        return not any(tracking_pass.remaining_indices for tracking_pass in self.passes)

    def add_backtracks(self) -> None:
        """Extend `passes`, once, if the span's only pass has finished. Call after each chunk."""
        if len(self.keyframe_passes) == 1 and self._backtracks is None and self.is_finished:
            indices, trajectory = self.keyframe_passes[0].indices, self.keyframe_passes[0].trajectory
            self._backtracks = {
                redetection: TrackingPass(
                    indices[redetection.backtrack_start],
                    indices[redetection.reference_indices[0]],
                    Box(*trajectory.boxes[redetection.backtrack_start].tolist()),
                    max_search_length=0,
                )
                for redetection in find_redetections(trajectory)
            }

    def count_completed_frames(self) -> int:
        """Return the span's frame count, scaled by the fraction of the passes from its keyframes that is done."""
        total = sum(len(tracking_pass.indices) for tracking_pass in self.keyframe_passes)
        remaining = sum(len(tracking_pass.remaining_indices) for tracking_pass in self.keyframe_passes)
        return len(self.span.frames) * (total - remaining) // total if total else len(self.span.frames)

    def get_provisional_estimate(self, frame: int) -> tuple[Box, float] | None:
        """Return the box and confidence of the first pass that has found the target in `frame`."""
        estimates = (tracking_pass.get_provisional_estimate(frame) for tracking_pass in self.keyframe_passes)
        return next(filter(None, estimates), None)

    def compute_result(self, frame_size: tuple[int, int]) -> SpanResult:
        """Return the rows of `span.frames`, in a video of `frame_size` (width, height) pixels."""
        match [tracking_pass.trajectory for tracking_pass in self.keyframe_passes]:
            case [forward, backward]:
                return label_closed_span(self.span, forward, backward, frame_size)
            case [trajectory]:
                backtracks = {key: backtrack.trajectory for key, backtrack in (self._backtracks or {}).items()}
                return label_open_span(self.span, trajectory, find_distractor_frames(trajectory, backtracks))
        return label_untracked_span(self.span)
