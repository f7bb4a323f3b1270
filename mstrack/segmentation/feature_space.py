"""Conversion between stored pixel values and a perceptually uniform feature space."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.intensity import UNIT_RANGE, IntensityRange, estimate_range
from mstrack.core.validation import as_image, check_floats, check_image_size

LIGHTNESS_RANGE = 100.0  # of L, and of the bands of a spectral image
_SAMPLE_SIZE = 256  # pixels along a side, for statistics of the whole image
_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}  # by channel count
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_LINEAR_LEVELS = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)  # sRGB's gamma


@dataclass(frozen=True)
class FeatureSpace:
    """CIE L*u*v* for color, and L* for gray. Spectral bands share one linear stretch to the range of L*."""

    image: Image
    valid_mask: Array | None
    """(H, W) bool, or None when every pixel is valid."""
    bands: int
    stretch: tuple[float, float] | None
    """A spectral image's offset and scale."""
    intensity_range: IntensityRange = UNIT_RANGE
    """Any other image's black and white levels."""

    def to_features(self, pixels: Image) -> Array:
        """Convert stored (rows, columns, channels) `pixels` to float32 (rows, columns, bands) features."""
        if pixels.dtype == np.uint8 and not self.stretch:
            bgr = pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, _TO_BGR[pixels.shape[2]])
            return cv2.cvtColor(cv2.LUT(bgr, _LINEAR_LEVELS), cv2.COLOR_LBGR2Luv)[..., : self.bands]
        values = pixels[..., : self.bands].astype(np.float32, order="C")
        if self.stretch:
            return np.nan_to_num((values - self.stretch[0]) * self.stretch[1], copy=False, posinf=0, neginf=0)
        low, high = self.intensity_range
        if low:
            values -= low
        values /= high - low
        np.nan_to_num(values.clip(0, 1, out=values), copy=False)
        if self.bands == 1:
            return cv2.cvtColor(cv2.cvtColor(values, cv2.COLOR_GRAY2BGR), cv2.COLOR_BGR2Luv)[..., :1]
        return cv2.cvtColor(values, cv2.COLOR_BGR2Luv)

    def find_unclipped(self, pixels: Image) -> Array | bool:
        """Return the (rows, columns, bands) mask of the values that `to_features` does not clip, or True for all."""
        if self.stretch or pixels.dtype.char != "H":
            return True
        values = pixels[..., : self.bands]
        return (self.intensity_range.low <= values) & (values <= self.intensity_range.high)

    def to_pixels(self, values: Array) -> Image:
        """Convert features to stored pixel values. Coordinates past `bands` are ignored, and must be 0."""
        if self.stretch:
            pixels: Array = values[..., : self.bands] / self.stretch[1] + self.stretch[0]
        else:
            pixels = cv2.cvtColor(values, cv2.COLOR_Luv2BGR)[..., : self.bands]
            low, high = self.intensity_range
            pixels = pixels * np.float32(high - low)
            if low:
                pixels += low
        if self.image.dtype.kind != "f":
            limits = np.iinfo(self.image.dtype)
            pixels = np.rint(pixels, out=pixels).clip(limits.min, limits.max, out=pixels)
        return pixels.astype(self.image.dtype)


def create_feature_space(image: Image, nodata: float | None, spectral: bool) -> FeatureSpace:
    """Validate `image`, and return its feature space. Transparent pixels and those equal to `nodata` are invalid."""
    image = as_image(image, allow_any_integer=spectral or (np.ndim(image) == 3 and np.shape(image)[2] > 4))
    height, width, channels = image.shape
    check_image_size(width, height, "the image", channels)
    spectral = spectral or channels not in (1, 3, 4)
    bands, valid_mask = channels if spectral else min(channels, 3), None
    if bands < channels and image[..., 3].any():  # an alpha of 0 everywhere is padding, not transparency
        valid_mask = image[..., 3] > 0
    if nodata is not None:
        missing = np.isnan(image).any(2) if math.isnan(nodata) else (image[..., :bands] == nodata).all(2)
        valid_mask = ~missing if valid_mask is None else valid_mask & ~missing
    if valid_mask is not None and not valid_mask.any():
        raise ValueError(f"every pixel of image is transparent or equals nodata={nodata}: there is nothing to segment")
    if valid_mask is not None and valid_mask.all():
        valid_mask = None
    if image.dtype.kind == "f":
        check_floats(image if valid_mask is None else image[valid_mask], allow_any_range=spectral)
    if not spectral and image.dtype.char == "H":
        return FeatureSpace(image, valid_mask, bands, None, estimate_range([image], mask=valid_mask))
    if not spectral:
        return FeatureSpace(
            image, valid_mask, bands, None, UNIT_RANGE if image.dtype.kind == "f" else IntensityRange(0, 255)
        )
    step = max(min(height, width) // _SAMPLE_SIZE, 1)
    sample = image[::step, ::step] if valid_mask is None else image[::step, ::step][valid_mask[::step, ::step]]
    sample = (sample if sample.size else image[valid_mask]).astype(float)
    low, high = np.percentile(sample, (0.5, 99.5))
    spread = high - low or np.ptp(sample) or 1.0
    return FeatureSpace(
        image, valid_mask, bands, (float(low), float(LIGHTNESS_RANGE / spread / math.sqrt(max(bands / 3, 1))))
    )
