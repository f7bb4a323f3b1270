"""Tracking through a stored video, from its path to the result files."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from mstrack.annotation.review import Doubt, MultiTrackReviewSelector, compute_error_probability
from mstrack.core.validation import as_integer
from mstrack.io.atomic import write_atomically
from mstrack.io.paths import as_paths, check_outputs
from mstrack.io.row_table import RowTable, RowTableWriter
from mstrack.io.track_records import FrameRows
from mstrack.pipelines.detectors import (
    DEFAULT_DETECTION_INTERVAL,
    DetectionSource,
    Detector,
    DetectorError,
    check_detector,
    create_file_source,
    create_periodic_source,
)
from mstrack.pipelines.outputs import OUTPUT_SUFFIXES, create_renderer, open_outputs
from mstrack.pipelines.settings import Settings, resolve_settings
from mstrack.pipelines.targets import LabeledTargets, get_detection_label, has_boxes, pair_boxes_with_labels
from mstrack.tracking.state import TrackState
from mstrack.ui.drawing import TrackRenderer
from mstrack.ui.plots import PLOT_SUFFIX, plot_tracks
from mstrack.video.base import Frame, Video, resolve_frame_range
from mstrack.video.sources import open_video
from mstrack.video.writer import VideoWriter

log = logging.getLogger(__name__)

type FrameCallback = Callable[[Frame, FrameRows], None]

MAX_DOUBT_COUNT = 20


@dataclass(frozen=True)
class TrackingRun:
    """The result of `track_video`: the frame count, the paths written, and whether it reached `end`."""

    frames: int
    outputs: list[Path]
    finished: bool
    doubts: list[Doubt]
    """The frames to check, worst first: where each run of doubtful or lost frames begins. At most MAX_DOUBT_COUNT."""
    rows: RowTable
    """Ready for `pandas.DataFrame`. Those of a long run are read from a temporary file."""

    def __repr__(self) -> str:
        status, outputs = "finished" if self.finished else "stopped", [str(path) for path in self.outputs]
        counts = f"{self.frames:,} frames, {len(self.rows):,} rows, {len(self.doubts)} doubts"
        return f"<TrackingRun: {status}, {counts}, outputs {outputs}>"


def track_video(
    source: str | PathLike[str] | Video,
    box: ArrayLike | None = None,
    out: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    *,
    detections: str | PathLike[str] | None = None,
    detector: Detector | None = None,
    detect_every: int | None = None,
    labels: Sequence[str] = (),
    start: int | str = 0,
    end: int | str | None = None,
    masks: bool | None = None,
    settings: Settings | None = None,
    on_frame: FrameCallback | None = None,
    stop: threading.Event | None = None,
) -> TrackingRun:
    """Track one or more boxes, or a detector's objects, through a video file or a directory of frames.

    Parameters
    ----------
    box : x, y, w, h, or a list of those
        The targets in the frame at `start`. Their ids count from 1.
    detections : path
        MOT text or a table of detections, from which tracks start and end by themselves.
    detector : function from a BGR image to detections, or to a tuple of them and their labels
        Instead of `detections`. If it fails, the outputs are kept as after `stop`, and DetectorError is raised.
    detect_every : int
        The interval in frames at which `detector` is called, from `start`. Default: 5.
    labels : strings
        One for each box, or one for all. A plain string also labels the detections that have no class.
    out : paths
        Each ends in .csv, .jsonl, .mp4, or .png for a plot. Earlier files are replaced only by a run that finishes.
    start, end : frame numbers, or times such as "2.5s" and "1:05"
        The frame at `end` is left out.
    masks : bool
        Also segment each target, for outlines, polygons and rotated boxes. Default: as in `settings`.
    on_frame : function of a frame and its rows
        Called before anything is drawn on the frame. With `masks`, they are in `rows.masks`, by id.
    stop : threading.Event
        Set it to end early, with valid outputs for the frames tracked so far.
    """
    settings = resolve_settings(settings, masks)
    video = source if isinstance(source, Video) else open_video(source, settings.fps)
    has_detections = detections is not None or detector is not None
    if box is None and not has_detections:
        raise ValueError("there is nothing to track: give box, detections or detector")
    labeled_boxes = (
        [] if box is None or (has_detections and not has_boxes(box)) else pair_boxes_with_labels(box, labels)
    )
    targets = LabeledTargets(settings, get_detection_label(labels, len(labeled_boxes)))
    paths, frame_range = as_paths(out), resolve_frame_range(video, start, end)
    get_detections = _create_detection_source(video, detections, detector, detect_every)
    check_outputs(paths, (*OUTPUT_SUFFIXES, PLOT_SUFFIX), [*video.files(), *as_paths(detections or ())])

    video_outputs: list[tuple[TrackRenderer, VideoWriter]] = []
    with write_atomically(paths) as staged_files, ExitStack() as stack:

        def open_video_output(path: Path) -> None:
            writer = VideoWriter(path, (video.width, video.height), video.fps, audio_source=video, crf=settings.crf)
            renderer = create_renderer(settings, from_detections=has_detections)
            video_outputs.append((renderer, stack.enter_context(writer)))

        plot_paths = [staged.path for staged in staged_files if staged.path.suffix.lower() == PLOT_SUFFIX]
        other_paths = [staged.path for staged in staged_files if staged.path not in plot_paths]
        write_rows = open_outputs(
            other_paths, stack, open_video_output, from_detections=has_detections, masks=settings.masks
        )
        table_writer = stack.enter_context(closing(RowTableWriter(masks=settings.masks)))
        frame_count, finished, selector = 0, True, MultiTrackReviewSelector(MAX_DOUBT_COUNT)
        detector_error = None
        for frame in stack.enter_context(closing(video.frames(frame_range.start, frame_range.stop))):
            if frame_count == 0 and frame.index != frame_range.start and labeled_boxes:
                break
            try:
                frame_detections = get_detections(frame)
            except DetectorError as error:
                if frame_count == 0:
                    raise
                finished, detector_error = False, error
                break
            if frame_count:
                targets.update(frame, frame_detections)
            else:
                targets.start(frame, labeled_boxes, frame_detections)
                first_image = frame.image.copy() if plot_paths else None
            rows = targets.get_rows(frame)
            for row in rows:
                is_out_of_view = targets.tracker.trackers[row.id].state is TrackState.OUT_OF_VIEW
                probability = compute_error_probability(row.confidence, row.state == "lost", is_out_of_view)
                selector.add_frame(row.id, frame.index, probability)
            selector.release_ended_tracks(targets.tracker.trackers)
            if on_frame:
                on_frame(frame, rows)
            write_rows(rows)
            table_writer.write_rows(rows)
            for renderer, writer in video_outputs:
                renderer.draw(frame.image, rows, rows.masks)
                writer.write(frame.image, frame.time)
            frame_count += 1
            if stop and stop.is_set() and frame.index < frame_range[-1]:
                finished = False
                break
        if frame_count == 0:
            raise ValueError(f"frame {frame_range.start} of {video.path} is damaged: start at another frame")
        table = table_writer.create_table()
        if first_image is not None:
            plot_tracks(table, first_image, plot_paths, title=video.path.name)
        for staged in () if finished else staged_files:
            staged.mark_partial()
    output_paths = [staged.target for staged in staged_files]
    if detector_error:
        for path in output_paths:
            detector_error.add_note(f"The {frame_count} frames before it are in {path}.")
        raise detector_error
    if finished and not table:
        log.warning(
            "no track started: frames %d to %d have no detections with high scores", frame_range[0], frame_range[-1]
        )
    return TrackingRun(frame_count, output_paths, finished, selector.get_doubts(), table)


def _create_detection_source(
    video: Video, detections: str | PathLike[str] | None, detector: Detector | None, detect_every: int | None
) -> DetectionSource:
    if detector is not None:
        if detections is not None:
            raise ValueError("give either detections or detector, not both")
        check_detector(detector)
        interval = DEFAULT_DETECTION_INTERVAL if detect_every is None else detect_every
        return create_periodic_source(detector, as_integer(interval, "detect_every", minimum=1))
    if detect_every is not None:
        raise ValueError("detect_every needs a detector: every frame in a file of detections is used")
    if detections is None:
        return lambda _: None
    if not isinstance(detections, str | PathLike):
        raise ValueError(f"detections must be a path, got {type(detections).__name__}: pass a function as detector")
    return create_file_source(Path(detections), video)
