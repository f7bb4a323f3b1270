"""Tracking on a camera, a stream, or a file played as one."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Literal

from numpy.typing import ArrayLike

from mstrack.io.paths import Paths, as_paths, check_outputs
from mstrack.io.track_records import FrameRows
from mstrack.pipelines.detectors import Detector, check_detector
from mstrack.pipelines.live_session import LiveFrameCallback, LiveSession, warm_up_tracker
from mstrack.pipelines.outputs import OUTPUT_SUFFIXES, create_renderer
from mstrack.pipelines.settings import Settings, resolve_settings
from mstrack.pipelines.targets import get_detection_label, has_boxes, pair_boxes_with_labels
from mstrack.video.live.feed import LiveFeed
lazy from mstrack.ui.live_controller import LiveController
lazy from mstrack.ui.preview import find_clicked_box
lazy from mstrack.ui.window import Window, check_display

POLL_INTERVAL = 0.05  # seconds between checks of the keys and `stop` while no frame arrives


def track_live(
    source: int | str | PathLike[str] = 0,
    box: ArrayLike = (),
    out: Paths = (),
    *,
    detector: Detector | None = None,
    labels: Sequence[str] = (),
    window: bool = True,
    mode: Literal["track", "segment"] = "track",
    size: tuple[int, int] | None = None,
    masks: bool | None = None,
    settings: Settings | None = None,
    on_frame: LiveFrameCallback | None = None,
    stop: threading.Event | None = None,
) -> int:
    """Run until the source ends, the user quits, or `stop` is set. Return the number of frames tracked.

    Parameters
    ----------
    source, size
        As for `LiveFeed`. A camera's rate is the `fps` of `settings`.
    box, labels, out, masks
        As for `track_video`, but with no plot. With a window, targets can be added there instead.
        An earlier output is renamed and kept.
    detector : function from a BGR image to detections, or to a tuple of them and their labels
        It runs on its own thread, on the newest frame, and each result is carried forward to the present frame.
        If it fails, the outputs are closed and DetectorError is raised.
    on_frame : function of a frame and its rows
        Called once the frame is logged and shown. While it runs, frames are dropped, not queued.
    """
    settings, paths, stop = resolve_settings(settings, masks), as_paths(out), stop or threading.Event()
    labeled_boxes = pair_boxes_with_labels(box, labels) if has_boxes(box) else []
    detection_label = ""
    if detector is not None:
        check_detector(detector)
        detection_label = get_detection_label(labels, len(labeled_boxes))
    if mode not in ("track", "segment"):
        raise ValueError(f"mode must be track or segment, got {mode!r}")
    if not window and (mode == "segment" or (not labeled_boxes and detector is None)):
        raise ValueError(
            "without a window, targets cannot be drawn and regions cannot be shown: give --box, and no --mode"
        )
    check_outputs(paths, OUTPUT_SUFFIXES, ())
    if window:
        check_display("run with --no-window --box x,y,w,h")
    sample_image = warm_up_tracker(settings, uses_detections=detector is not None, masks=settings.masks or window)
    if window:
        find_clicked_box(sample_image, 0, 0)

    with ExitStack() as stack:
        feed = stack.enter_context(LiveFeed(source, size=size, fps=settings.fps))
        check_outputs(paths, None, feed.video.files() if feed.video else ())
        session = stack.enter_context(LiveSession(feed, labeled_boxes, paths, settings, detector, detection_label))
        controller = None
        if window:
            live_window = stack.enter_context(Window(feed.name, feed.width, feed.height))
            renderer = create_renderer(settings, from_detections=detector is not None)
            controller = LiveController(session, live_window, renderer, show_regions=mode == "segment")
        frame_count, has_new_frame = 0, True
        while True:
            image = controller.render_image() if controller and has_new_frame else None
            rows = session.write_frame(image) if has_new_frame else FrameRows()
            if controller:
                controller.update_window(image)
            if has_new_frame and on_frame:
                on_frame(session.frame, rows)
            frame_count += has_new_frame
            session.check_detector_error()
            if stop.is_set() or feed.exhausted or (controller and controller.quit_requested):
                return frame_count
            has_new_frame = not (controller and controller.is_paused) and session.track_next_frame(POLL_INTERVAL)
