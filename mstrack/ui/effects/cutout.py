"""Keeping only the objects, on a transparent or a plain background."""

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.masks import CroppedMask
from mstrack.ui.drawing import Color
from mstrack.ui.effects.masks import MaskSource
from mstrack.video.base import Video
from mstrack.video.planar import PlanarFrame, PlanarImage, convert_color

_BLACK = 0, 0, 0


class CutoutEffect:
    """With no `background`, the output has straight alpha, and is black where it is transparent.

    So a player that ignores alpha shows the same objects, and the rest of the scene cannot be recovered.
    """

    def __init__(self, video: Video, get_masks: MaskSource, background: Color | None) -> None:
        self.format = video.planar_format._replace(has_alpha=background is None)
        self._get_masks, self._scale = get_masks, video.planar_scale
        self._background = *convert_color(background or _BLACK, self.format.colors), 0

    def apply(self, frame: PlanarFrame) -> PlanarImage:
        image = PlanarImage(self.format)
        for plane, value in zip(image.planes, self._background, strict=False):
            plane.fill(value)
        for mask in self._get_masks(frame).values():
            if not mask.is_empty:
                self._copy_object(frame.image, image, *self._compute_alpha(mask))
        return image

    def _compute_alpha(self, mask: CroppedMask) -> tuple[int, int, Array]:
        """Return the left, the top and the uint8 values of `mask` with a soft edge, on the luma plane's even pixels."""
        (left, top, w, h), (x_scale, y_scale) = mask.box, self._scale.tolist()
        start = (self._scale * (left, top) // 2 * 2 - 2).clip(0).astype(int)
        stop = np.minimum(self._scale * (left + w, top + h) // 2 * 2 + 4, self.format.size).astype(int)
        x, y = self._scale * (left + 0.5, top + 0.5) - 0.5 - start
        transform = np.array([[x_scale, 0, x], [0, y_scale, y]])
        alpha = cv2.warpAffine(mask.pixels.view(np.uint8) * np.uint8(255), transform, (stop - start).tolist())
        return int(start[0]), int(start[1]), cv2.GaussianBlur(alpha, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)

    def _copy_object(self, source: PlanarImage, target: PlanarImage, left: int, top: int, alpha: Array) -> None:
        chroma_alpha = cv2.resize(alpha, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for index, (weights, step) in enumerate([(alpha, 1), (chroma_alpha, 2), (chroma_alpha, 2)]):
            region = np.s_[top // step : top // step + len(weights), left // step : left // step + weights.shape[1]]
            pixels, output = source.planes[index][region], target.planes[index][region]
            if self.format.has_alpha:
                cv2.copyTo(pixels, weights, output)
            else:
                fractions = weights * np.float32(1 / 255)
                cv2.blendLinear(pixels, output, fractions, 1 - fractions, output)
        if self.format.has_alpha:
            output = target.planes[3][top : top + len(alpha), left : left + alpha.shape[1]]
            cv2.max(output, alpha, output)
