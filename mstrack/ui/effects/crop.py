"""Cropping each frame to the window of a virtual camera."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.ui.effects.base import Track
from mstrack.ui.effects.camera import plan_camera_path
from mstrack.video.base import Video
from mstrack.video.planar import PlanarFormat, PlanarFrame, PlanarImage

WHOLE_FRAME_ZOOM = 2.0  # the default where a zoom of 1 would crop nothing
_CATMULL_ROM = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2


class CropEffect:
    """The output is the largest rectangle of `aspect`, width over height, in the frame. Its pixels are square."""

    def __init__(self, video: Video, tracks: Sequence[Track], aspect: float, zoom: float | None) -> None:
        image_size = np.array([video.width, video.height])
        largest_size = np.minimum(image_size, (video.height * aspect, video.width / aspect))
        output_size = np.maximum((largest_size + 1 - 1e-9) // 2 * 2, 2).astype(int)
        largest_size = output_size * min((image_size / output_size).min(), 1)
        zoom = zoom or (WHOLE_FRAME_ZOOM if (largest_size > 0.99 * image_size).all() else 1)
        self.format = PlanarFormat(tuple(output_size.tolist()), colors=video.planar_format.colors)
        self.path = plan_camera_path(tracks, video.times, image_size, largest_size, zoom)
        self._scale = video.planar_scale

    def apply(self, frame: PlanarFrame) -> PlanarImage:
        image, window = PlanarImage(self.format), self.path.windows[frame.index]
        for source, target, step in zip(frame.image.planes, image.planes, (1, 2, 2), strict=True):
            _resample_window(source, window * np.tile(self._scale / step, 2), target)
        return image


def _resample_window(source: Array, window: Array, target: Array) -> None:
    """Fill `target` with the fractional `window` of `source`, since a slow pan in whole pixels would judder.

    A shift and then a resize take a tenth of the time of a bicubic `cv2.warpAffine`.
    """
    (x, y, w, h), (height, width) = window.clip(0).tolist(), target.shape
    pixels = source[int(y) : math.ceil(y + h) + 1, int(x) : math.ceil(x + w) + 1]
    kernels = _compute_cubic_weights(x % 1), _compute_cubic_weights(y % 1)
    pixels = cv2.sepFilter2D(pixels, -1, *kernels, anchor=(1, 1), borderType=cv2.BORDER_REPLICATE)
    target[:] = cv2.resize(pixels, None, fx=width / w, fy=height / h, interpolation=cv2.INTER_CUBIC)[:height, :width]


def _compute_cubic_weights(offset: float) -> Array:
    """Return the Catmull-Rom weights of the samples at -1, 0, 1 and 2, for a position `offset` from 0 to 1."""
    weights: Array = _CATMULL_ROM @ offset ** np.arange(4.0)
    return weights
