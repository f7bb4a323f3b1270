"""Visualization of a segmentation."""

import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from mstrack.core.arrays import Image
from mstrack.io.images import StoredImage, convert_to_uint8
from mstrack.segmentation.result import Segmentation
from mstrack.ui.drawing import WHITE, draw_caption

BOUNDARY_COLOR = 0, 255, 255
TILE_WIDTH, TILE_MARGIN = 360, 4  # pixels
SWEEP_SPATIAL_FACTORS = 0.5, 1, 2  # times the given hs
SWEEP_COLOR_FACTORS = 0.6, 1, 1.6  # times the given hr
SWEEP_SIZE_FACTORS = 1, 10  # times the given M
SWEEP_TILE_COUNT = len(SWEEP_SPATIAL_FACTORS) * len(SWEEP_COLOR_FACTORS) * len(SWEEP_SIZE_FACTORS)


def convert_for_display(stored: StoredImage, image: Image) -> Image:
    """Convert `image`, which has the format of `stored`, to 8-bit BGR. The first three spectral bands are R, G, B."""
    image = np.atleast_3d(image)
    if stored.spectral:
        bands = [2, 1, 0] if image.shape[2] >= 3 else [0, 0, 0]
        sample = np.atleast_3d(stored.image)[::4, ::4, bands]
        sample = sample[np.isfinite(sample) & (sample != stored.nodata)]
        low, high = np.percentile(sample, (1, 99)) if sample.size else (0, 1)
        image = np.nan_to_num((image[..., bands] - np.float32(low)) / np.float32(high - low or 1)).clip(0, 1)
    return convert_to_uint8(image[..., [0, 1, 2] if image.shape[2] >= 3 else [0, 0, 0]]).copy()


def draw_boundaries(image: Image, result: Segmentation) -> Image:
    """Return a copy of an 8-bit BGR `image` with the region boundaries drawn on it."""
    thickness, output = max(round(max(image.shape[:2]) / 1000), 1), image.copy()
    output[cv2.dilate(result.boundaries.view(np.uint8), np.ones((thickness, thickness), np.uint8)) > 0] = BOUNDARY_COLOR
    return output


def create_tile(image: Image, caption: str, width: int = TILE_WIDTH) -> Image:
    """Return `image` resized to `width` pixels, with a margin and a `caption` above it."""
    height = min(max(round(image.shape[0] * width / image.shape[1]), 1), 3 * width)
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    padded = cv2.copyMakeBorder(resized, 24, TILE_MARGIN, TILE_MARGIN, TILE_MARGIN, cv2.BORDER_CONSTANT, value=WHITE)
    draw_caption(padded, caption, (TILE_MARGIN, 23), WHITE, 14)
    return padded


def arrange_tiles(tiles: Sequence[Image], column_count: int) -> Image:
    """Arrange equally sized `tiles` in a grid, row by row."""
    return np.vstack([np.hstack(row) for row in itertools.batched(tiles, column_count, strict=True)])


def draw_parameter_sweep(
    stored: StoredImage,
    run_segmentation: Callable[[float, float, int], Segmentation],
    spatial: float,
    color: float,
    min_size: int,
) -> Image:
    """Return a contact sheet of results for values of hs (rows), and hr and M (columns), around the given ones."""
    tiles = []
    for spatial_factor, size_factor, color_factor in itertools.product(
        SWEEP_SPATIAL_FACTORS, SWEEP_SIZE_FACTORS, SWEEP_COLOR_FACTORS
    ):
        hs, hr, size = spatial_factor * spatial, round(color_factor * color, 1), size_factor * max(min_size, 1)
        result = run_segmentation(hs, hr, size)
        tiles.append(
            create_tile(
                convert_for_display(stored, result.painted),
                f"hs {hs:g}   hr {hr:g}   M {size}:   {result.count} regions",
            )
        )
    return arrange_tiles(tiles, len(SWEEP_COLOR_FACTORS) * len(SWEEP_SIZE_FACTORS))
