"""An OpenCV window that displays frames, and converts mouse and key input to events in frame coordinates."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import cv2

from mstrack.core.arrays import Array, Image
from mstrack.core.boxes import Box
from mstrack.io.track_records import Row
from mstrack.ui.drawing import draw_box
from mstrack.ui.sliders import Slider
from mstrack.ui.xcb import preload_xcb_extensions

MIN_SIDE, MAX_SIDE = 640, 1280  # of the longer side on screen: text stays readable, and a 4K frame fits
MIN_DRAG_DISTANCE = 5  # pixels; a shorter drag is a click
QUIT_KEY = "q"
_ESCAPE = 27
_GTK_CONTROL_MASK = 4 << 16
_PROBE_SCRIPT = "import cv2; cv2.namedWindow('probe')"


@dataclass(frozen=True)
class Click:
    x: float
    y: float
    is_right_button: bool = False


type Event = Box | Click | str  # a drag, a click, or a key


def check_display(alternative: str) -> None:
    """Raise ValueError, suggesting `alternative`, if no window can open. OpenCV would abort, so a subprocess tries."""
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE_SCRIPT], capture_output=True, timeout=20, check=False
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"the display does not answer: check DISPLAY, or {alternative}") from None
    if b"not implemented" in probe.stderr:
        raise ValueError(f"this OpenCV is headless, with no windows: install opencv-python instead, or {alternative}")
    if probe.returncode:
        raise ValueError(f"there is no display to open a window on: set DISPLAY (ssh -X does), or {alternative}")


def decode_key(code: int) -> str | None:
    """Return the lowercase ASCII character of a `cv2.waitKeyEx` code, QUIT_KEY for Esc, and None for any other key.

    Special keys are X keysyms from 0xFE00 in Qt and GTK, and characters from 0xF700 in Cocoa. Win32 puts them in the
    high 16 bits, where GTK puts the modifiers, Num Lock included. Only GTK reports a letter while Ctrl is held.
    """
    character_code = code & 0xFFFF
    if character_code == _ESCAPE:
        return QUIT_KEY
    is_printable = ord(" ") <= character_code <= ord("~")
    return chr(character_code).lower() if is_printable and not code & _GTK_CONTROL_MASK else None


class Window:
    """Call `check_display` first, and use it on the main thread. Esc and the close button come as the key QUIT_KEY."""

    def __init__(self, title: str, width: int, height: int) -> None:
        self._name = "mstrack"
        self.zoom = min(max(max(width, height), MIN_SIDE), MAX_SIDE) / max(width, height)
        self.size = max(round(width * self.zoom), 1), max(round(height * self.zoom), 1)
        self.is_mirrored = False
        self.sliders: Sequence[Slider] = ()
        self._events: list[Event] = []
        self._press_position: tuple[int, int] | None = None
        self._pointer_position, self._is_sliding, self._was_visible = (0, 0), False, False
        preload_xcb_extensions()
        cv2.namedWindow(self._name, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
        cv2.setWindowTitle(self._name, f"mstrack: {title}")
        cv2.resizeWindow(self._name, *self.size)
        cv2.setMouseCallback(self._name, self._on_mouse)

    @property
    def is_dragging(self) -> bool:
        """Whether a drag is in progress, so that the image needs redrawing even without a new frame."""
        return self._press_position is not None

    def scale_image(self, image: Image) -> Image:
        """Return a copy of `image` at the window's size, not mirrored."""
        return image.copy() if image.shape[1::-1] == self.size else cv2.resize(image, self.size)

    def transform_rows(self, rows: Sequence[Row]) -> list[Row]:
        """Return `rows` with their boxes in window coordinates."""
        boxes = (Box(*(self.zoom * value for value in row.box)) for row in rows)
        boxes = (box._replace(x=self.size[0] - box.x - box.w) if self.is_mirrored else box for box in boxes)
        return [row._replace(box=box) for row, box in zip(rows, boxes, strict=True)]

    def transform_points(self, points: Array) -> Array:
        """Return the (n, 2) `points` in window coordinates."""
        return points * (-self.zoom, self.zoom) + (self.size[0], 0) if self.is_mirrored else points * self.zoom

    def show(self, canvas: Image) -> None:
        """Draw the sliders and any dragged box on `canvas`, which has the window's size, and display it."""
        for slider in self.sliders:
            slider.draw(canvas)
        if self._press_position and not self._is_sliding:
            draw_box(canvas, _compute_bounding_box(self._press_position, self._pointer_position), (255, 255, 255), 2)
        cv2.imshow(self._name, canvas)

    def poll_events(self, timeout: float = 0.0) -> list[Event]:
        """Run the GUI event loop, waiting up to `timeout` seconds for a key. Return the events since the last call."""
        key = decode_key(cv2.waitKeyEx(max(round(1000 * timeout), 1)))
        events, self._events = self._events, []
        if key:
            events.append(key)
        try:
            is_visible = cv2.getWindowProperty(self._name, cv2.WND_PROP_VISIBLE) >= 1
        except cv2.error:  # Qt shuts down when its last window closes
            is_visible = False
        if self._was_visible and not is_visible:  # some backends never report that a window is visible
            events.append(QUIT_KEY)
        self._was_visible |= is_visible
        return events

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(cv2.error):
            cv2.destroyWindow(self._name)
            cv2.waitKey(1)

    def _convert_to_frame(self, x: float, y: float) -> tuple[float, float]:
        return (self.size[0] - x if self.is_mirrored else x) / self.zoom, y / self.zoom

    def _on_mouse(self, event_type: int, x: int, y: int, *_: object) -> None:
        """Handle a mouse event. `x` and `y` are in canvas pixels, even if the window has been resized."""
        self._pointer_position = point = min(max(x, 0), self.size[0]), min(max(y, 0), self.size[1])
        if event_type == cv2.EVENT_LBUTTONDOWN:
            self._press_position, self._is_sliding = (
                point,
                any(slider.contains_point(*point) for slider in self.sliders),
            )
        elif event_type == cv2.EVENT_RBUTTONDOWN:
            self._events.append(Click(*self._convert_to_frame(*point), is_right_button=True))
        if self._press_position is None:
            return
        for slider in self.sliders:
            if slider.contains_point(*self._press_position):
                slider.set_from_position(x)
        if event_type == cv2.EVENT_LBUTTONUP:
            window_box, box = (
                _compute_bounding_box(self._press_position, point),
                _compute_bounding_box(self._convert_to_frame(*self._press_position), self._convert_to_frame(*point)),
            )
            if self._is_sliding:
                self._events.append("")  # no key: it only requests a redraw
            elif max(window_box.w, window_box.h) < MIN_DRAG_DISTANCE:
                self._events.append(Click(*self._convert_to_frame(*point)))
            elif min(box.w, box.h) >= 1:
                self._events.append(box)
            self._press_position = None


def _compute_bounding_box(start: tuple[float, float], end: tuple[float, float]) -> Box:
    return Box(min(start[0], end[0]), min(start[1], end[1]), abs(start[0] - end[0]), abs(start[1] - end[1]))
