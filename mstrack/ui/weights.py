"""Drawing the tracker's weight map, and the mean shift paths over it."""

import cv2
import numpy as np

from mstrack.core.arrays import Image
from mstrack.tracking.results import Explanation
from mstrack.ui.drawing import draw_polyline

OPACITY = 0.7
BEST_PATH_COLOR, OTHER_PATH_COLOR = (255, 255, 255), (230, 200, 110)


def draw_weights(image: Image, explanation: Explanation, zoom: float = 1.0) -> None:
    """Blend the scores and paths of `explanation` onto `image` in place. `image` is the frame scaled by `zoom`."""
    to_image = zoom * explanation.to_frame
    corners = np.array([(x, y, 1) for x in (0, 63) for y in (0, 63)]) @ to_image.T
    (left, top), (right, bottom) = np.clip([corners.min(0), corners.max(0) + 1], 0, image.shape[1::-1]).astype(int)
    region = image[top:bottom, left:right]
    if region.size:
        to_region, size = to_image - ((0, 0, left + 0.5), (0, 0, top + 0.5)), (region.shape[1], region.shape[0])
        heatmap = cv2.applyColorMap(cv2.convertScaleAbs(explanation.scores, alpha=255), cv2.COLORMAP_INFERNO)
        alpha = cv2.warpAffine(np.full_like(explanation.scores, OPACITY), to_region, size)
        region[:] = cv2.blendLinear(
            cv2.warpAffine(heatmap, to_region, size, borderMode=cv2.BORDER_REPLICATE), region, alpha, 1 - alpha
        )
    for rank, path in reversed(list(enumerate(explanation.paths))):
        color = OTHER_PATH_COLOR if rank else BEST_PATH_COLOR
        draw_polyline(image, (zoom * path).tolist(), color, 1)
        for x, y in (zoom * path).round().astype(int).tolist():
            cv2.circle(image, (x, y), 2, color, cv2.FILLED, cv2.LINE_AA)
