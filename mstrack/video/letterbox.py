"""Fitting an image to another aspect ratio, centered between black bars."""

import cv2

from mstrack.core.arrays import Image


def compute_fitted_size(size: tuple[int, int], aspect_change: float) -> tuple[int, int]:
    """Return the largest (width, height) within `size` whose aspect ratio is `aspect_change` times that of `size`."""
    width, height = size
    return max(round(width * min(aspect_change, 1)), 1), max(round(height / max(aspect_change, 1)), 1)


def pad_image(image: Image, size: tuple[int, int]) -> Image:
    """Center `image` on a black image of `size`, as (width, height). Return `image` itself if it has that size."""
    x_padding, y_padding = size[0] - image.shape[1], size[1] - image.shape[0]
    if x_padding == y_padding == 0:
        return image
    top, left = y_padding // 2, x_padding // 2
    return cv2.copyMakeBorder(image, top, y_padding - top, left, x_padding - left, cv2.BORDER_CONSTANT)


def letterbox_image(image: Image, size: tuple[int, int]) -> Image:
    """Scale `image` to fit `size` at its own aspect ratio, and pad it to `size`."""
    aspect_change = image.shape[1] * size[1] / (image.shape[0] * size[0])
    return pad_image(cv2.resize(image, compute_fitted_size(size, aspect_change)), size)
