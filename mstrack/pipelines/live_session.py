"""The targets of a live feed, and their logs and recordings."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array, Image
from mstrack.core.masks import CroppedMask
from mstrack.core.polygons import compute_single_polygon
from mstrack.io.atomic import back_up_file, translate_write_errors
from mstrack.io.track_records import FrameRows
from mstrack.pipelines.detector_thread import DetectorThread
from mstrack.pipelines.detectors import Detector
from mstrack.pipelines.outputs import create_renderer, open_outputs
from mstrack.pipelines.settings import Settings
from mstrack.pipelines.targets import LabeledTargets
from mstrack.tracking.multi_tracker import MultiTracker
from mstrack.tracking.results import Explanation
from mstrack.tracking.tracker import Tracker
from mstrack.video.live.feed import LiveFeed, LiveFrame
from mstrack.video.live.recorder import Recorder

log = logging.getLogger(__name__)

type LiveFrameCallback = Callable[[LiveFrame, FrameRows], None]


def warm_up_tracker(settings: Settings, *, uses_detections: bool, masks: bool) -> Image:
    """Compile or load the tracker's loops, so that they do not delay the first frame. Return the image used."""
    noise = np.random.default_rng(0).integers(0, 256, (192, 192, 3), np.uint8)
    box = 32, 32, 128, 128  # a smaller one would skip some loops of the masks
    tracker = Tracker(noise, box, settings.preset, masks=masks)
    tracker.update(noise)
    tracker.correct(noise, box)
    if settings.masks:  # the first mask with a hole or two parts imports part of SciPy
        compute_single_polygon(CroppedMask(0, 0, np.array([[True, False, True]])))
    if uses_detections:
        multi_tracker = MultiTracker(settings.preset)
        for _ in range(2):  # the first update starts a track, and the second matches it
            multi_tracker.update(noise, [box])
    return noise


def _back_up_output(path: Path) -> Path:
    """Rename any existing file at `path`, and return `path`."""
    if backup_path := back_up_file(path):
        log.info("Kept the earlier %s as %s.", path, backup_path)
    return path


class LiveSession:
    """Tracks targets on a feed. Outputs are written in place and flushed continuously, so they survive a kill."""

    def __init__(
        self,
        feed: LiveFeed,
        labeled_boxes: Sequence[tuple[Array, str]],
        output_paths: Sequence[Path],
        settings: Settings,
        detector: Detector | None = None,
        detection_label: str = "",
    ) -> None:
        self.feed, self.settings, self.targets = feed, settings, LabeledTargets(settings, detection_label)
        first_frame = feed.read()
        assert first_frame is not None  # a feed opens only once it has a frame
        self.frame = first_frame
        self.targets.start(first_frame, labeled_boxes, None)
        self._detector_thread: DetectorThread | None = None
        self._renderer = create_renderer(settings, from_detections=detector is not None)
        self.shows_outlines = settings.masks
        self._recorders: list[Recorder] = []
        self._unlogged_ids: set[int] = set()
        with ExitStack() as stack:
            if detector is not None:  # first, so that the outputs are closed before any wait for it
                self._detector_thread = stack.enter_context(closing(DetectorThread(detector, settings.preset)))
                self._detector_thread.submit_frame(first_frame)
            stack.enter_context(translate_write_errors(output_paths))
            stack.callback(self._close_recorders)
            cleared_paths = map(_back_up_output, output_paths)
            self._log_rows = open_outputs(
                cleared_paths,
                stack,
                self.start_recording,
                line_buffered=True,
                from_detections=detector is not None,
                masks=settings.masks,
            )
            stack.callback(self._log_added_targets)
            self._exit_stack = stack.pop_all()

    @property
    def is_recording(self) -> bool:
        return bool(self._recorders)

    @property
    def recording_dropped_count(self) -> int:
        """The most frames that any open recording has dropped."""
        return max((recorder.dropped_count for recorder in self._recorders), default=0)

    @property
    def supports_weights(self) -> bool:
        """Whether the preset has a weight map to explain."""
        return self.settings.preset != "classic"

    def get_rows(self) -> FrameRows:
        """Return the rows of the current frame."""
        return self.targets.get_rows(self.frame)

    def explain_targets(self) -> list[Explanation]:
        """Return the weights and mean shift paths of each target that has them, in the current frame."""
        trackers = self.targets.tracker.trackers.values()
        return [explanation for tracker in trackers if (explanation := tracker.explain(self.frame.image))]

    def remove_target(self, track_id: int) -> None:
        self.targets.remove(track_id)

    def add_target(self, box: ArrayLike) -> None:
        """Add a target on the current frame, after `write_frame`. Its row is logged unless it is removed there."""
        self._unlogged_ids.add(self.targets.add(self.frame, box))

    def correct_target(self, track_id: int, box: ArrayLike) -> None:
        """Move a target to `box` in the current frame. A row that is already logged does not change."""
        self.targets.tracker.correct(track_id, self.frame.image, box)

    def toggle_outlines(self) -> None:
        """Show or hide outlines. Masks are computed from the next frame while they are shown, or if logs need them."""
        self.shows_outlines = not self.shows_outlines
        self.targets.tracker.masks = self.shows_outlines or self.settings.masks

    def check_detector_error(self) -> None:
        """Raise DetectorError if the detector has failed."""
        if self._detector_thread:
            self._detector_thread.check_error()

    def track_next_frame(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for a new frame, and track the targets in it. Return whether one arrived."""
        if (frame := self.feed.read(timeout)) is None:
            return False
        self._log_added_targets()
        self.frame = frame
        self.targets.update(frame, self._detector_thread.submit_frame(frame) if self._detector_thread else None)
        return True

    def write_frame(self, image: Image | None = None) -> FrameRows:
        """Log the current frame's rows and return them. Record the frame, or `image` instead if it is given."""
        rows = self.get_rows()
        self._log_rows(rows)
        if self._recorders:
            rendered = self.render_frame(self.frame.image if image is None else image, rows)
            for recorder in self._recorders:
                recorder.write(rendered, self.frame.time)
        return rows

    def render_frame(self, image: Image, rows: FrameRows) -> Image:
        """Return a copy of `image` with `rows` drawn on it, for a recording."""
        rendered = image.copy()
        self._renderer.draw(rendered, rows, rows.masks if self.shows_outlines else None)
        return rendered

    def start_recording(self, path: Path) -> Recorder:
        """Start recording to `path`."""
        self._recorders.append(Recorder(path, (self.feed.width, self.feed.height), self.feed.fps, self.settings.crf))
        return self._recorders[-1]

    def stop_recording(self, recorder: Recorder) -> None:
        self._recorders.remove(recorder)
        recorder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._exit_stack.__exit__(*exception_info)

    def _log_added_targets(self) -> None:
        added_ids, self._unlogged_ids = self._unlogged_ids, set()
        if added_ids:
            rows = self.get_rows()
            rows[:] = [row for row in rows if row.id in added_ids]
            self._log_rows(rows)

    def _close_recorders(self) -> None:
        with ExitStack() as stack:
            for recorder in self._recorders:
                stack.callback(recorder.close)
