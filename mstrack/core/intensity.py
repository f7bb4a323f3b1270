"""Mapping high bit depth values to 8 bits. A uint16 array does not record how many of its bits the sensor uses."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.validation import FLOAT_RANGE_TOLERANCE, sample_pixels

WHITE_LEVELS = 255, 1023, 4095, 16383, 65535  # of 8-, 10-, 12-, 14- and 16-bit data
MIN_COVERAGE = 1 / 8  # data that spans less of 0..white is narrow-range, as from a thermal camera
MARGIN = 0.1  # added to each end of a narrow range, as a fraction of its span
STREAM_HEADROOM = 1.25  # widens a range that is estimated from a single frame of a sequence
MAX_CLIPPED_FRACTION = 0.5  # of a frame's values; above it, a stream's range does not fit that frame


class IntensityRange(NamedTuple):
    """The values that map to black and to white."""

    low: float
    high: float

    def convert_to_uint8(self, image: Image) -> Image:
        """Map `low`..`high` linearly to 0..255. Other values are clipped, and NaN maps to 0."""
        gain = 255 / (self.high - self.low)
        if image.dtype == np.uint16:
            return cv2.addWeighted(image, gain, image, 0, -gain * self.low, dtype=cv2.CV_8U).reshape(image.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            values = (image.astype(np.result_type(image, np.float32)) - self.low) * gain
            result: Image = np.rint(np.fmin(np.fmax(values, 0), 255)).astype(np.uint8)
        return result


FULL_RANGE, UNIT_RANGE = IntensityRange(0, 65535), IntensityRange(0, 1)


def estimate_range(images: Iterable[Image], *, headroom: float = 1, mask: Array | None = None) -> IntensityRange:
    """Return one range for `images`, which have one dtype and shape (H, W) or (H, W, 1, 3 or 4). Alpha is ignored.

    Integer data gets 0..white of the smallest bit depth that holds it, and float data in 0..1 keeps that range.
    Narrow-range data, and any other, gets its own minimum and maximum with a margin.

    Parameters
    ----------
    headroom : float
        The factor by which to widen the range, for frames that are not among `images`.
    mask : (H, W) bool array, optional
        The pixels to measure.
    """
    low, high, dtype, is_upscaled = math.inf, -math.inf, np.dtype(np.uint16), True
    for image in images:
        values, dtype = _select_inliers(image, mask), image.dtype.newbyteorder("=")
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
            is_upscaled = is_upscaled and dtype == np.uint16 and _is_upscaled_uint8(values)
    if dtype.kind == "f":
        if low > high or (
            low >= -FLOAT_RANGE_TOLERANCE and high <= 1 + FLOAT_RANGE_TOLERANCE and high - low >= MIN_COVERAGE
        ):
            return UNIT_RANGE
        margin = (high - low) * MARGIN or abs(high) or 1
        return IntensityRange(low - margin, high + margin)
    if is_upscaled:
        return FULL_RANGE
    white = next((level for level in WHITE_LEVELS if high <= level), math.inf)
    if low >= 0 and high - low >= MIN_COVERAGE * white:
        return IntensityRange(0, min(max(white, math.ceil(high * headroom)), FULL_RANGE.high))
    span = max(math.ceil((high - low) * (1 + 2 * MARGIN) * headroom), 255)  # at most one output level for each count
    limits = np.iinfo(dtype)
    start = max(min(int(low + high - span) // 2, limits.max - span), limits.min)
    return IntensityRange(start, start + span)


class StreamRange:
    """The range of uint16 frames that arrive one at a time: that of the first frame, with headroom.

    A frame that this range would mostly clip, as after a dark first frame, gets a replacement range. That one is also
    kept for as long as it fits.
    """

    def __init__(self) -> None:
        self._ranges: list[IntensityRange] = []  # the first frame's, then the latest replacement

    def select_range(self, frame: Image) -> IntensityRange:
        """Return the intensity range for the next uint16 `frame`."""
        if self._ranges[:1] == [FULL_RANGE] or not (self._ranges or frame.any()):  # a blank frame has no range
            return FULL_RANGE
        values = sample_pixels(np.atleast_3d(frame)[..., :3])
        for candidate in self._ranges:
            clipped_count = np.count_nonzero((values < candidate.low) | (values > candidate.high))
            if clipped_count <= MAX_CLIPPED_FRACTION * values.size:
                return candidate
        self._ranges[1:] = [estimate_range([frame], headroom=STREAM_HEADROOM)]
        return self._ranges[-1]


def _select_inliers(image: Image, mask: Array | None) -> Array:
    """Return the finite color values after a 3 x 3 median filter, which removes hot and dead pixels and lines."""
    values = np.atleast_3d(image)[..., :3]
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.uint16 if image.dtype.char == "H" else np.float32)
    if min(values.shape[:2]) >= 3:  # the outermost pixels are cropped, because the filter keeps a line there
        values, mask = cv2.medianBlur(values, 3)[1:-1, 1:-1], None if mask is None else mask[1:-1, 1:-1]
    if mask is not None:
        values = values[mask]
    return values[np.isfinite(values)] if values.dtype.kind == "f" else values


def _is_upscaled_uint8(values: Array) -> bool:
    """Return whether uint16 `values` are 8-bit data times 256 or 257, which is full-range however dark it is."""
    return any(not (values[::16] % factor).any() and not (values % factor).any() for factor in (256, 257))
