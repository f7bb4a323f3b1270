"""Boxes, mask outlines, captions and trails, drawn on 8-bit BGR images."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.boxes import Box
from mstrack.core.masks import CroppedMask
from mstrack.core.polygons import compute_outlines
from mstrack.io.track_records import Row

type Color = tuple[int, int, int]

PALETTE: tuple[Color, ...] = (
    (80, 230, 90), (255, 190, 60), (40, 190, 255), (220, 110, 255),
    (230, 240, 80), (110, 120, 255), (80, 245, 235), (255, 150, 170),
)  # fmt: skip
LOST_COLOR, TEXT_COLOR, WHITE = (175, 175, 175), (20, 20, 20), (255, 255, 255)
DEFAULT_TRAIL_LENGTH = 40
_FRACTION_BITS = 4  # OpenCV takes sub-pixel points as integers with this many fractional bits
_FONT = cv2.FontFace("sans")


class TrackRenderer:
    """Draws each frame's targets, with a trail of their centers in the last `trail_length` frames.

    `compact` is for crowds: captions are drawn over all boxes, and are shortened to the width of their own.
    """

    def __init__(
        self, trail_length: int = DEFAULT_TRAIL_LENGTH, *, captions: bool = True, compact: bool = False
    ) -> None:
        self._trail_length, self._draws_captions, self._is_compact = trail_length, captions, compact
        self._last_frame_indices: dict[int, int] = {}
        self._trails: dict[int, deque[tuple[float, float]]] = {}

    def clear_trails(self) -> None:
        self._trails = {}

    def draw(
        self,
        image: Image,
        rows: Sequence[Row],
        masks: Mapping[int, CroppedMask] | None = None,
        transform_points: Callable[[Array], Array] = lambda points: points,
    ) -> None:
        """Draw `rows` on `image`, in place, with the outlines of their `masks`, by id. A lost target has a dashed box.

        `transform_points` maps (n, 2) points from the coordinates of `masks` to those of `image` and `rows`.
        """
        self._trails = {row.id: self._trails.get(row.id, deque(maxlen=self._trail_length)) for row in rows}
        thickness = get_line_thickness(image)
        for row in rows:
            x, y, w, h = row.box
            trail, is_lost = self._trails[row.id], row.state == "lost"
            color = _get_color(row)
            if is_lost:
                trail.clear()
            else:
                if self._last_frame_indices.get(row.id) != row.frame or not trail:  # a paused frame is drawn many times
                    trail.append((x + w / 2, y + h / 2))
                draw_polyline(image, list(trail), color, thickness)
            outlines = compute_outlines(masks[row.id]) if masks and row.id in masks else []
            draw_box(image, row.box, color, 1 if outlines else thickness + 1, dashed=is_lost)
            for outline in outlines:
                draw_polyline(image, transform_points(outline), color, thickness, closed=True)
            if self._draws_captions and not self._is_compact:
                self._draw_row_caption(image, row, thickness)
        for row in rows if self._draws_captions and self._is_compact else ():
            self._draw_row_caption(image, row, thickness)
        self._last_frame_indices = {row.id: row.frame for row in rows}

    def _draw_row_caption(self, image: Image, row: Row, thickness: int) -> None:
        status, font_size = "lost" if row.state == "lost" else f"{row.confidence:.2f}", 7 + 4 * thickness
        text = f"{row.label} {row.id}  {status}"
        for shorter_text in (f"{row.label} {row.id}", str(row.id)) if self._is_compact else ():
            if _measure_text_width(text, font_size) > row.box.w:
                text = shorter_text
        draw_caption(image, text, (row.box.x - thickness, row.box.y), _get_color(row), font_size)


def get_line_thickness(image: Image) -> int:
    return max(round(max(image.shape[:2]) / 480), 1)


def _get_color(row: Row) -> Color:
    return LOST_COLOR if row.state == "lost" else PALETTE[(row.id - 1) % len(PALETTE)]


def _measure_text_width(text: str, font_size: int) -> int:
    return cv2.getTextSize((0, 0), text, (0, font_size), _FONT, font_size)[2]


def draw_box(image: Image, box: Box, color: Color, thickness: int, *, dashed: bool = False) -> None:
    x, y, w, h = box
    corners = [(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)]
    if not dashed:
        draw_polyline(image, corners, color, thickness)
        return
    for start, end, length in zip(corners, corners[1:], (w, h, w, h), strict=False):
        dash_endpoints = np.linspace(start, end, 2 * max(round(length / (6 * thickness)), 2))
        for dash in dash_endpoints.reshape(-1, 2, 2):
            draw_polyline(image, dash.tolist(), color, thickness)


def draw_caption(
    image: Image,
    text: str,
    corner: tuple[float, float],
    color: Color,
    font_size: int,
    text_color: Color = TEXT_COLOR,
    width: int = 0,
) -> None:
    """Draw `text` on a filled rectangle whose bottom left is `corner`, shifted as needed to stay inside `image`."""
    padding = max(font_size // 4, 2)
    width, height = width or _measure_text_width(text, font_size) + 2 * padding, font_size + 2 * padding
    left = round(max(min(corner[0], image.shape[1] - width), 0))
    top = round(max(min(corner[1], image.shape[0]) - height, 0))
    cv2.rectangle(image, (left, top, width, height), color, cv2.FILLED)
    cv2.putText(image, text, (left + padding, top + padding + round(0.85 * font_size)), text_color, _FONT, font_size)


def draw_polyline(
    image: Image, points: Array | Sequence[Sequence[float]], color: Color, thickness: int, *, closed: bool = False
) -> None:
    if len(points) > 1:
        fixed_points = np.round((np.array(points) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
        cv2.polylines(image, [fixed_points], closed, color, thickness, cv2.LINE_AA, _FRACTION_BITS)
