"""Sliders drawn on the image. OpenCV's trackbars cannot be removed, and have no labels if Qt finds no font."""

from dataclasses import dataclass

import cv2

from mstrack.core.arrays import Image
from mstrack.ui.drawing import PALETTE, TEXT_COLOR, WHITE, draw_caption

LEFT, RIGHT, TOP, HEIGHT = 84, 264, 30, 24  # of the slider track, in pixels


@dataclass
class Slider:
    name: str
    minimum: int
    maximum: int
    value: int
    row: int

    def contains_point(self, x: int, y: int) -> bool:
        return x <= RIGHT + HEIGHT // 2 and 0 <= y - TOP - self.row * HEIGHT < HEIGHT

    def set_from_position(self, x: int) -> None:
        self.value = round(self.minimum + (self.maximum - self.minimum) * min(max((x - LEFT) / (RIGHT - LEFT), 0), 1))

    def draw(self, canvas: Image) -> None:
        top = TOP + self.row * HEIGHT
        center_y, handle_x = (
            top + HEIGHT // 2,
            LEFT + (RIGHT - LEFT) * (self.value - self.minimum) // (self.maximum - self.minimum),
        )
        cv2.rectangle(canvas, (0, top, RIGHT + HEIGHT // 2, HEIGHT), TEXT_COLOR, cv2.FILLED)
        draw_caption(canvas, f"{self.name} {self.value}", (4, top + HEIGHT - 2), TEXT_COLOR, 14, WHITE)
        cv2.line(canvas, (LEFT, center_y), (RIGHT, center_y), (130, 130, 130), 2)
        cv2.circle(canvas, (handle_x, center_y), 7, PALETTE[0], cv2.FILLED, cv2.LINE_AA)
