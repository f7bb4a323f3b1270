"""Blurring objects beyond recognition."""

import math
from collections.abc import Sequence

import cv2

from mstrack.core.arrays import Array
from mstrack.ui.effects.base import FrameTable, Track
from mstrack.ui.effects.coverage import compute_blur_regions
from mstrack.video.base import Video
from mstrack.video.planar import PlanarFrame, PlanarImage

CELL_COUNT = 5  # along a region's longer side
MIN_CELL_SIZE = 8  # pixels
_CELL_SIGMA = 0.6  # cells; it mixes the means, so that an object's motion across them does not reveal its detail


class BlurEffect:
    """Replaces each region with a smooth interpolation of a few mean colors, so the strength follows its size.

    Outside `tracked_frames` an object may be anywhere, so the region is the whole frame.
    """

    def __init__(self, video: Video, tracks: Sequence[Track], margin: float, tracked_frames: range) -> None:
        self.format, self._scale, size = video.planar_format, video.planar_scale, (video.width, video.height)
        self._regions = FrameTable([compute_blur_regions(track, video.times, size, margin) for track in tracks])
        self._tracked_frames, self._whole_frame = tracked_frames, [0, 0, video.width + 2, video.height + 2]

    def apply(self, frame: PlanarFrame) -> PlanarImage:
        (x_scale, y_scale), (width, height) = self._scale.tolist(), self.format.size
        is_tracked = frame.index in self._tracked_frames
        regions = self._regions.get_rows(frame.index).tolist() if is_tracked else [self._whole_frame]
        for left, top, right, bottom in regions:
            cell_size = max(max(right - left, bottom - top) / CELL_COUNT, MIN_CELL_SIZE)
            # In chroma pixels, so that all planes change in the same area.
            left, right = max(math.floor(left * x_scale / 2), 0), min(math.ceil(right * x_scale / 2), width // 2)
            top, bottom = max(math.floor(top * y_scale / 2), 0), min(math.ceil(bottom * y_scale / 2), height // 2)
            if left < right and top < bottom:
                column_count = max(round(2 * (right - left) / (cell_size * x_scale)), 1)
                row_count = max(round(2 * (bottom - top) / (cell_size * y_scale)), 1)
                for plane, step in zip(frame.image.planes, (2, 1, 1), strict=True):
                    _blur_pixels(plane[step * top : step * bottom, step * left : step * right], column_count, row_count)
        return frame.image


def _blur_pixels(pixels: Array, column_count: int, row_count: int) -> None:
    """Blur `pixels` in place. The means are of whole cells, which OpenCV computes several times as fast."""
    height, width = pixels.shape
    whole_cells = pixels[: height - height % row_count, : width - width % column_count]
    means = cv2.resize(whole_cells, (column_count, row_count), interpolation=cv2.INTER_AREA)
    means = cv2.GaussianBlur(means, (3, 3), _CELL_SIGMA, borderType=cv2.BORDER_REPLICATE)
    cv2.resize(means, (width, height), pixels)
