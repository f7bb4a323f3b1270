"""The figure of the masks page: the demo fish, tracked from its first box."""

from pathlib import Path

import cv2
import numpy as np

import mstrack
from docs.figures.tracking import BOX, VIDEO
from mstrack.core.arrays import Array
from mstrack.core.polygons import compute_outlines
from mstrack.ui.drawing import PALETTE, WHITE, draw_caption, draw_polyline

FRAME_INDICES, TILE_SIZE, ZOOM = (0, 40, 75, 105, 160, 200), (128, 96), 2


def draw_tile(image: Array, tracker: mstrack.Tracker, caption: str) -> Array:
    """Return the target with its outline and rotated box, above its cutout."""
    center = np.array(tracker.rotated_box[0]).round()
    origin = center - (np.array(TILE_SIZE) - 1) / 2
    cutout = np.where(tracker.mask[..., None], image, np.uint8(255))
    tile, cutout = (
        cv2.resize(cv2.getRectSubPix(each, TILE_SIZE, center.tolist()), None, fx=ZOOM, fy=ZOOM)
        for each in (image, cutout)
    )
    draw_polyline(tile, ZOOM * (cv2.boxPoints(tracker.rotated_box) + 0.5 - origin), WHITE, 1, closed=True)
    for outline in compute_outlines(tracker.cropped_mask):
        draw_polyline(tile, ZOOM * (outline - origin), PALETTE[0], 1, closed=True)
    draw_caption(tile, caption, (0, 0), WHITE, 14)
    return np.vstack([tile, cutout])


def draw_figures(output_directory: Path) -> None:
    tiles, tracker = [], None
    for frame in mstrack.open_video(VIDEO):
        if tracker is None:
            tracker = mstrack.Tracker(frame.image, BOX, masks=True)
        else:
            tracker.update(frame.image)
        if frame.index in FRAME_INDICES:
            tiles.append(draw_tile(frame.image, tracker, f"frame {frame.index}"))
    cv2.imwrite(output_directory / "masks.jpg", np.hstack(tiles))
