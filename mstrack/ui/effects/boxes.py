"""Drawing boxes, and on request captions and outlines, straight onto a frame's planes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from mstrack.core.boxes import Box
from mstrack.core.polygons import compute_outlines
from mstrack.ui.drawing import PALETTE, draw_box, draw_caption, draw_polyline, get_line_thickness
from mstrack.ui.effects.base import Track, tabulate_visible_boxes
from mstrack.ui.effects.masks import MaskSource
from mstrack.video.base import Video
from mstrack.video.planar import PlanarFormat, PlanarFrame, PlanarImage, convert_color


class BoxesEffect:
    """A track's color follows its id, as in `TrackRenderer`. Where it is lost or hidden, nothing is drawn."""

    def __init__(self, video: Video, tracks: Sequence[Track], get_masks: MaskSource | None, *, captions: bool) -> None:
        self.format, self._scale = video.planar_format, video.planar_scale
        self._size = video.width, video.height
        self._boxes, self._get_masks = tabulate_visible_boxes(tracks), get_masks
        self._thickness = get_line_thickness(np.broadcast_to(0, self._size)) + 1
        self._colors = [convert_color(color, self.format.colors) for color in PALETTE]
        self._labels = {track.id: track.label for track in tracks} if captions else {}
        self._captions: dict[int, PlanarImage] = {}

    def apply(self, frame: PlanarFrame) -> PlanarImage:
        masks = self._get_masks(frame) if self._get_masks else {}
        boxes = {int(track_id): Box(*box) for track_id, *box in self._boxes.get_rows(frame.index).tolist()}
        for track_id, (x, y, w, h) in boxes.items():
            outlines = compute_outlines(masks[track_id]) if track_id in masks else []
            color = self._colors[(track_id - 1) % len(PALETTE)]
            for plane, value, step in zip(frame.image.planes, color, (1, 2, 2), strict=True):
                (x_scale, y_scale), thickness = (self._scale / step).tolist(), math.ceil(self._thickness / step)
                box = Box(x * x_scale, y * y_scale, w * x_scale, h * y_scale)
                draw_box(plane, box, (value, 0, 0), 1 if outlines else thickness)
                for outline in outlines:
                    draw_polyline(plane, outline * (x_scale, y_scale), (value, 0, 0), 1, closed=True)
        if self._labels:
            self._captions = {key: self._captions.get(key) or self._render_caption(key) for key in boxes}
            for track_id, box in boxes.items():
                _paste_caption(frame.image, self._captions[track_id], *(self._scale * box[:2]))
        return frame.image

    def _render_caption(self, track_id: int) -> PlanarImage:
        text, font_size = f"{self._labels[track_id]} {track_id}", 3 + 4 * self._thickness
        strip = np.zeros((*np.minimum((2 * font_size, self._size[0]), self._size[::-1]), 3), np.uint8)
        draw_caption(strip, text, (0, 0), PALETTE[(track_id - 1) % len(PALETTE)], font_size)
        _, _, width, height = cv2.boundingRect(strip[..., 0].copy())
        image = strip[:height, :width]
        width, height = (self._scale * (width, height) // 2 * 2).astype(int).clip(2).tolist()
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        return PlanarImage.from_bgr(image, PlanarFormat((width, height), colors=self.format.colors))


def _paste_caption(image: PlanarImage, caption: PlanarImage, left: float, bottom: float) -> None:
    """Copy `caption` with its bottom left at these luma pixels, shifted as needed to stay inside `image`."""
    (width, height), (image_width, image_height) = caption.format.size, image.format.size
    x = int(min(max(left, 0), image_width - width)) // 2
    y = int(min(max(bottom - height, 0), image_height - height)) // 2
    for source, target, step in zip(caption.planes, image.planes, (2, 1, 1), strict=True):
        target[step * y : step * y + source.shape[0], step * x : step * x + source.shape[1]] = source
