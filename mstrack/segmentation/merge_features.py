"""Per-pixel features for region merging: edge strength, and color and texture histogram bins.

They are computed at no more than WORKING_PIXEL_COUNT pixels, so that merging is consistent across resolutions.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import compiled, inlined
from mstrack.segmentation.feature_space import FeatureSpace

WORKING_PIXEL_COUNT = 160_000
BIN_COUNT = 16  # of each of the four histograms: L, u, v and texture
CHROMA_KNEE = 45.0  # half of the chroma bins cover magnitudes below this
TEXTURE_THRESHOLDS = 0.6, 1.6, 4.0  # gradient magnitudes, in L per pixel, between the four texture classes
NORMALIZATION_WINDOW = 15  # half-size pixels; a gradient is divided by its mean over this window
LIGHTNESS_FLOOR, CHROMA_FLOOR = 1.2, 1.5  # added to that mean, so that noise in a flat area is not an edge
CHROMA_WEIGHT, TEXTURE_WEIGHT = 0.1, 0.25  # of chroma edges and texture changes, relative to lightness edges
TEXTURE_SIGMA = 7.5  # σ, in pixels of a half-size copy
_TAN_22_5 = f32(math.tan(math.pi / 8))


class MergeFeatures(NamedTuple):
    edge_strength: Array
    """(h, w) float32."""
    bins: Array
    """(h, w, 4) uint8."""


def _create_working_image(space: FeatureSpace) -> Array:
    """Return the downscaled (h, w, 3) features: L*u*v*, or the first principal components of a spectral image."""
    height, width = space.image.shape[:2]
    downscale = max(math.sqrt(height * width / WORKING_PIXEL_COUNT), 1)
    step = max(int(downscale / 2), 1)
    values = space.to_features(space.image[::step, ::step])
    if space.valid_mask is not None and (valid_mask := space.valid_mask[::step, ::step]).any():
        # No-data takes its nearest valid pixel's value, so that it creates no edge.
        _, nearest = cv2.distanceTransformWithLabels(
            (~valid_mask).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        values = values[valid_mask][nearest.astype(np.intp) - 1]
    if space.stretch:
        sample = values.reshape(-1, space.bands)[::7]
        centered = sample - sample.mean(0)
        axes = np.linalg.eigh(centered.T @ centered)[1][:, ::-1][:, :3]
        values = (values - sample.mean(0)) @ axes
        values[..., 0] = 50 + values[..., 0] / math.sqrt(min(space.bands, 3))
    if values.shape[2] < 3:
        values = np.pad(values, ((0, 0), (0, 0), (0, 3 - values.shape[2])))
    size = max(round(width / downscale), 1), max(round(height / downscale), 1)
    return values if downscale == 1 else cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _compute_gradient(plane: Array, sigma: float) -> tuple[Array, Array]:
    blurred = cv2.GaussianBlur(plane, (0, 0), sigma)
    return cv2.Sobel(blurred, -1, 1, 0, scale=1 / 8), cv2.Sobel(blurred, -1, 0, 1, scale=1 / 8)


def _compute_gradient_magnitude(planes: Sequence[Array], sigma: float) -> Array:
    return functools.reduce(cv2.magnitude, (cv2.magnitude(*_compute_gradient(plane, sigma)) for plane in planes))


def _compute_edge_strength(lightness_gradient: Array, chroma: Sequence[Array]) -> Array:
    """Return the (h, w) edge strength. Its chroma and texture terms are computed at half size."""
    half_size_gradient = cv2.pyrDown(lightness_gradient)
    chroma_gradient = _compute_gradient_magnitude([cv2.pyrDown(plane) for plane in chroma], 0.3)
    window = (NORMALIZATION_WINDOW, NORMALIZATION_WINDOW)
    coarse = CHROMA_WEIGHT * chroma_gradient / (cv2.blur(chroma_gradient, window) + CHROMA_FLOOR)
    coarse += TEXTURE_WEIGHT * _compute_gradient_magnitude([np.log(half_size_gradient + 0.5)], TEXTURE_SIGMA)
    size = lightness_gradient.shape[::-1]
    edge_strength: Array = lightness_gradient / cv2.resize(
        cv2.blur(half_size_gradient, window) + LIGHTNESS_FLOOR, size
    ) + cv2.resize(coarse, size)
    return edge_strength


def compute_merge_features(space: FeatureSpace) -> MergeFeatures:
    """Compute the edge strength and histogram bins of the image in `space`."""
    lightness, u, v = planes = _create_working_image(space).transpose(2, 0, 1).copy()  # faster than cv2.split
    dx, dy = _compute_gradient(lightness, 0.8)
    magnitude = cv2.magnitude(dx, dy)
    bins = np.empty((*lightness.shape, 4), np.uint8)
    _assign_bins(planes.reshape(3, -1), dx.ravel(), dy.ravel(), magnitude.ravel(), bins.view(np.uint32).ravel())
    return MergeFeatures(_compute_edge_strength(magnitude, (u, v)), bins)


@inlined
def _quantize_chroma(value: Any) -> Any:
    return i32(f32(BIN_COUNT / 2 - 0.5) + f32(BIN_COUNT / 2 - 0.51) * value / (abs(value) + f32(CHROMA_KNEE)))


@compiled
def _assign_bins(colors: Array, dx: Array, dy: Array, magnitude: Array, bins: Array) -> None:
    """Write each pixel's bins of L, u, v and texture to the bytes of `bins`. `colors` is (3, n), and the rest (n,).

    Texture is the class of the gradient's magnitude, and its direction in steps of 45°.
    """
    low, middle, high = f32(TEXTURE_THRESHOLDS[0]), f32(TEXTURE_THRESHOLDS[1]), f32(TEXTURE_THRESHOLDS[2])
    for i in range(len(bins)):
        x, y, length = dx[i], dy[i], magnitude[i]
        is_horizontal, is_vertical = abs(y) <= _TAN_22_5 * abs(x), abs(x) < _TAN_22_5 * abs(y)
        direction = 0 if is_horizontal else 2 if is_vertical else 1 if x * y > 0 else 3
        texture = direction + 4 * (i32(length > low) + i32(length > middle) + i32(length > high))
        lightness_bin = i32(min(max(colors[0, i] * f32(BIN_COUNT / 100), f32(0)), f32(BIN_COUNT - 1)))
        bins[i] = (
            lightness_bin | _quantize_chroma(colors[1, i]) << 8 | _quantize_chroma(colors[2, i]) << 16 | texture << 24
        )
