"""The controller of the live window: it draws a session, and handles mouse and key events."""

import logging
import time
from collections import deque
from pathlib import Path
from typing import Protocol

import cv2

from mstrack.core.arrays import Image
from mstrack.core.boxes import Box, compute_iou
from mstrack.io.atomic import find_unused_path, write_atomically
from mstrack.io.images import write_image
from mstrack.io.track_records import FrameRows
from mstrack.segmentation.temporal import TemporalSegmenter
from mstrack.tracking.results import Explanation
from mstrack.ui.drawing import TEXT_COLOR, WHITE, TrackRenderer, draw_caption
from mstrack.ui.preview import find_clicked_box
from mstrack.ui.sliders import Slider
from mstrack.ui.weights import draw_weights
from mstrack.ui.window import QUIT_KEY, Click, Event, Window
from mstrack.video.live.feed import LiveFeed, LiveFrame
from mstrack.video.live.recorder import Recorder

log = logging.getLogger(__name__)

HELP_LINES = (
    "drag: track a box",
    "drag over a target: correct it",
    "click: track the object there",
    "right-click: remove a target",
    "space: pause",
    "m: mirror",
    "o: outlines",
    "w: weights and mean shift paths",
    "g: regions, with sliders",
    "s: save a snapshot",
    "r: start or stop recording",
    "h: these keys",
    "q, Esc: quit",
)
MIN_CORRECTION_IOU = 0.25  # of a dragged box with a target, for it to correct that target
NOTICE_SECONDS = 3.0
REDRAW_INTERVAL = 0.25  # seconds, while there is no new frame or event
ALERT_COLOR = 40, 40, 200


class TrackingSession(Protocol):
    """The state and operations of a live session that the controller uses."""

    feed: LiveFeed
    frame: LiveFrame
    shows_outlines: bool

    @property
    def is_recording(self) -> bool: ...
    @property
    def recording_dropped_count(self) -> int: ...
    @property
    def supports_weights(self) -> bool: ...
    def get_rows(self) -> FrameRows: ...
    def explain_targets(self) -> list[Explanation]: ...
    def add_target(self, box: Box) -> None: ...
    def correct_target(self, track_id: int, box: Box) -> None: ...
    def remove_target(self, track_id: int) -> None: ...
    def toggle_outlines(self) -> None: ...
    def render_frame(self, image: Image, rows: FrameRows) -> Image: ...
    def start_recording(self, path: Path) -> Recorder: ...
    def stop_recording(self, recorder: Recorder) -> None: ...


class LiveController:
    """Displays `session` in `window`, and applies the user's input to it."""

    def __init__(
        self, session: TrackingSession, window: Window, renderer: TrackRenderer, *, show_regions: bool
    ) -> None:
        self._session, self._window, self._segmenter = session, window, TemporalSegmenter()
        self._sliders = Slider("hs", 1, 12, 4, 0), Slider("hr", 1, 30, 8, 1), Slider("M", 1, 500, 15, 2)
        window.sliders = self._sliders if show_regions else ()
        self._renderer = renderer
        self._shows_weights = self._shows_help = self.is_paused = self.quit_requested = False
        self._recorder: Recorder | None = None
        self._notice, self._notice_time, self._draw_time, self._mean_delay = "", 0.0, 0.0, 0.0
        self._display_times: deque[float] = deque(maxlen=30)
        self._needs_redraw = False

    def render_image(self) -> Image:
        """Return the current frame's image, or its painted regions in segmentation mode."""
        image = self._session.frame.image
        if not self._window.sliders:
            return image
        spatial_bandwidth, color_bandwidth, min_size = (slider.value for slider in self._sliders)
        return cv2.resize(
            self._segmenter.paint(image, spatial_bandwidth, color_bandwidth, min_size), (image.shape[1], image.shape[0])
        )

    def update_window(self, image: Image | None) -> None:
        """Display a new frame's `image`, or with None redraw the current one if needed. Then handle the events."""
        now = time.monotonic()
        if (
            image is not None
            or self._needs_redraw
            or self._window.is_dragging
            or now - self._draw_time > REDRAW_INTERVAL
        ):
            canvas = self._render_canvas(self.render_image() if image is None else image)
            self._draw_status(canvas)
            self._window.show(canvas)
            self._draw_time = now
        events = self._window.poll_events(0.02 if self.is_paused else 0.0)
        if image is not None:
            self._display_times.append(time.monotonic())
            self._mean_delay += 0.1 * (self._display_times[-1] - self._session.frame.arrival - self._mean_delay)
        self._needs_redraw = bool(events)
        for event in events:
            try:
                self._handle_event(event)
            except (ValueError, OSError) as error:
                self._show_notice(str(error))

    def _render_canvas(self, image: Image) -> Image:
        session, window = self._session, self._window
        canvas = window.scale_image(image)
        for explanation in session.explain_targets() if self._shows_weights else ():
            draw_weights(canvas, explanation, window.zoom)
        canvas = cv2.flip(canvas, 1) if window.is_mirrored else canvas
        rows = session.get_rows()
        masks = rows.masks if session.shows_outlines else None
        self._renderer.draw(canvas, window.transform_rows(rows), masks, window.transform_points)
        return canvas

    def _draw_status(self, canvas: Image) -> None:
        """Draw the frame rate, the recording state, the key list and the status line on `canvas`."""
        session, elapsed = self._session, time.monotonic() - self._display_times[0] if self._display_times else 0.0
        fps = len(self._display_times) / elapsed if len(self._display_times) > 1 else 0
        rate_text = f"{fps:.0f} fps   {1000 * self._mean_delay:.0f} ms delay"
        draw_caption(canvas, f"{'paused' if self.is_paused else rate_text}   h: keys", (0, 0), TEXT_COLOR, 14, WHITE)
        if session.is_recording:
            dropped_text = (
                f", {dropped_count} frames dropped" if (dropped_count := session.recording_dropped_count) else ""
            )
            draw_caption(canvas, f"recording{dropped_text}", (canvas.shape[1], 0), ALERT_COLOR, 14, WHITE)
        for line_index, text in enumerate(HELP_LINES if self._shows_help else ()):
            draw_caption(canvas, text, (canvas.shape[1] - 250, 50 + 20 * line_index), TEXT_COLOR, 14, WHITE, width=242)
        notice = self._notice if time.monotonic() - self._notice_time < NOTICE_SECONDS else ""
        hint = "" if session.get_rows() else "Drag a box around an object, or click it."
        if text := (session.feed.trouble and f"The source: {session.feed.trouble}.") or notice or hint:
            draw_caption(
                canvas, text, (0, canvas.shape[0]), ALERT_COLOR if session.feed.trouble else TEXT_COLOR, 14, WHITE
            )

    def _handle_event(self, event: Event) -> None:
        session, window = self._session, self._window
        match event:
            case Box():
                self._correct_or_add_target(event)
            case Click(x, y, is_right_button=False):
                session.add_target(find_clicked_box(session.frame.image, x, y))
            case Click(x, y):
                rows = session.get_rows()
                hit_rows = [row for row in rows if 0 <= x - row.box.x <= row.box.w and 0 <= y - row.box.y <= row.box.h]
                if hit_rows:
                    session.remove_target(min(hit_rows, key=lambda row: row.box.w * row.box.h).id)
            case " " | "p":
                self.is_paused = not self.is_paused
                self._display_times.clear()
                session.feed.pause()
            case "m":
                window.is_mirrored = not window.is_mirrored
                self._renderer.clear_trails()
            case "o":
                session.toggle_outlines()
                if session.shows_outlines and self.is_paused and not session.get_rows().masks:
                    self._show_notice("Outlines start with the next frame.")
            case "w":
                self._shows_weights = not self._shows_weights
                if not session.supports_weights:
                    self._show_notice("The classic preset has no single weight map.")
            case "g":
                window.sliders = () if window.sliders else self._sliders
            case "h" | "?":
                self._shows_help = not self._shows_help
            case "s":
                with write_atomically([_make_timestamped_path(".png")]) as (staged,):
                    write_image(staged.path, self._render_canvas(self.render_image()))
                self._show_notice(f"Saved {staged.target}")
            case "r" if self._recorder:
                recorder, self._recorder = self._recorder, None
                session.stop_recording(recorder)
                self._show_notice(f"Saved {recorder.path}")
            case "r":
                path = _make_timestamped_path(".mp4")
                path.touch()  # an unwritable directory fails here, not later on the recorder's thread
                self._recorder = session.start_recording(path)
                first_image = session.render_frame(self.render_image(), session.get_rows())
                self._recorder.write(first_image, session.frame.time)  # while paused, no other frame is recorded
                self._show_notice(f"Recording to {path}")
            case _:
                self.quit_requested |= event == QUIT_KEY

    def _correct_or_add_target(self, box: Box) -> None:
        row = max(self._session.get_rows(), key=lambda row: float(compute_iou(row.box, box)), default=None)
        if row and compute_iou(row.box, box) >= MIN_CORRECTION_IOU:
            self._session.correct_target(row.id, box)
            self._show_notice(f"Corrected {row.label} {row.id}")
        else:
            self._session.add_target(box)

    def _show_notice(self, text: str) -> None:
        self._notice, self._notice_time = text, time.monotonic()
        log.info("%s", text)


def _make_timestamped_path(suffix: str) -> Path:
    """Return an unused path in the working directory, named after the current date and time."""
    return find_unused_path(Path(time.strftime("mstrack-%Y%m%d-%H%M%S") + suffix), "")
