"""The mask of one object in one image."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array, Image
from mstrack.core.boxes import Box, as_box, as_point
from mstrack.core.intensity import StreamRange
from mstrack.core.masks import CroppedMask
from mstrack.core.pixels import PixelView, create_pixel_view, get_size
from mstrack.core.validation import as_image, check_floats, check_image_size
from mstrack.segmentation.foreground.box_segmentation import segment_box
from mstrack.segmentation.foreground.point_search import find_object_box
from mstrack.segmentation.foreground.probability_map import THRESHOLD, ProbabilityMap
from mstrack.segmentation.foreground.snapping import compute_snapped_mask

POINT_MARGIN = 0.1  # sides, added around the box that is found for a point
MIN_PART_FRACTION = 0.15  # of the largest part's area; a smaller part is left out, unless the point is in it


def segment_object(image: Image, box: ArrayLike | None = None, *, point: ArrayLike | None = None) -> Array:
    """Return the (H, W) bool mask of one object. It is never empty.

    Parameters
    ----------
    image : (H, W), (H, W, 1), (H, W, 3) or (H, W, 4) array
        Gray, BGR or BGRA; uint8, uint16, or float in 0..1. Alpha is ignored.
    box : x, y, w, h
        Close around the object, in pixels. The mask lies within it.
    point : x, y
        Instead of `box`: near the middle of the object.
    """
    return find_object_mask(image, box, point=point).to_array(np.shape(image)[1::-1])


def find_object_mask(image: Image, box: ArrayLike | None = None, *, point: ArrayLike | None = None) -> CroppedMask:
    """As `segment_object`, but cropped."""
    check_floats(image := as_image(image), "image")
    pixels = create_pixel_view(image, StreamRange())
    check_image_size(*get_size(pixels), "the image")
    if box is not None and point is None:
        bounds = as_box(box, *get_size(pixels)).clip(*get_size(pixels))
        probability_map = segment_box(pixels, bounds)
    elif point is not None and box is None:
        bounds, probability_map = _segment_point(pixels, *as_point(point, *get_size(pixels)))
    else:
        raise ValueError("give either box or point")
    mask = compute_snapped_mask(probability_map, pixels).clip(bounds)
    return CroppedMask.from_box(bounds) if mask.is_empty else mask  # a box of a pixel or two


def _segment_point(pixels: PixelView, x: float, y: float) -> tuple[Box, ProbabilityMap]:
    box = find_object_box(pixels, x, y).expand(POINT_MARGIN).clip(*get_size(pixels))
    left, top, step, values = probability_map = segment_box(pixels, box)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((values > THRESHOLD).view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    is_kept = areas >= MIN_PART_FRACTION * areas[1:].max(initial=0)
    is_kept[labels[math.floor((y - top) / step), math.floor((x - left) / step)]] = True
    return box, probability_map._replace(values=values * is_kept.take(labels.astype(int)))
