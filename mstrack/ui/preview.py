"""The window of `mstrack track`: target selection on the first frame, and a preview of the run."""

import threading
import time

from mstrack.core.arrays import Image
from mstrack.core.boxes import Box
from mstrack.io.track_records import FrameRows
from mstrack.ui.drawing import TEXT_COLOR, WHITE, TrackRenderer, draw_caption
from mstrack.ui.window import QUIT_KEY, Click, Window
from mstrack.video.base import Frame
lazy from mstrack.segmentation.foreground.selection import find_object_mask


def find_clicked_box(image: Image, x: float, y: float) -> Box:
    """Return the box of the object at a click, which may be on the right or bottom edge of `image`."""
    return find_object_mask(image, point=(min(x, image.shape[1] - 1), min(y, image.shape[0] - 1))).box


def select_box(window: Window, image: Image) -> Box | None:
    """Return the box that the user drags or the object that they click, or None if they quit."""
    while True:
        canvas = window.scale_image(image)
        draw_caption(canvas, "Drag a box around the target, or click it. q quits.", (0, 0), TEXT_COLOR, 14, WHITE)
        window.show(canvas)
        for event in window.poll_events(0.02):
            match event:
                case Box():
                    return event
                case Click(x, y, is_right_button=False):
                    return find_clicked_box(image, x, y)
                case str() if event == QUIT_KEY:
                    return None


class Preview:
    """An `on_frame` callback for `track_video` that displays frames in real time. Quitting sets `stop`."""

    def __init__(self, window: Window, renderer: TrackRenderer, stop: threading.Event) -> None:
        self._window, self._renderer, self._stop, self._start_time = window, renderer, stop, 0.0
        self.quit_requested = False

    def __call__(self, frame: Frame, rows: FrameRows) -> None:
        self._start_time = max(self._start_time or time.monotonic() - frame.time, time.monotonic() - frame.time - 0.1)
        canvas = self._window.scale_image(frame.image)
        self._renderer.draw(canvas, self._window.transform_rows(rows), rows.masks, self._window.transform_points)
        self._window.show(canvas)
        if QUIT_KEY in self._window.poll_events(min(self._start_time + frame.time - time.monotonic(), 1.0)):
            self.quit_requested = True
            self._stop.set()
