"""Converting a decoded frame of any pixel format, color matrix and transfer function to 8-bit SDR BGR."""

from collections.abc import Callable

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, ColorTrc, VideoReformatter

from mstrack.core.arrays import Image
from mstrack.core.intensity import FULL_RANGE, IntensityRange
lazy from mstrack.video.tonemap import tone_map

_HDR_TRANSFERS = {ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084}
_ORDINARY_MATRICES = {1, 2, 5, 6, 9}  # H.273 matrix_coefficients: BT.709, unspecified, BT.601 twice, and BT.2020
# Keyed by H.273 matrix_coefficients. libswscale rejects all of these.
_YCGCO = 8
_SUBSTITUTE_MATRICES = {3: Colorspace.DEFAULT, 10: Colorspace.BT2020}  # reserved; BT.2020 constant luminance
_FIRST_UNSUPPORTED_MATRIX = 11
_YCGCO_TO_BGR = np.array([[1, -1, -1], [1, 1, 0], [1, -1, 1]])


def convert_to_bgr(
    frame: av.VideoFrame,
    size: tuple[int, int],
    reformatter: VideoReformatter,
    select_range: Callable[[Image], IntensityRange],
) -> Image:
    """Return `frame` as uint8 BGR, scaled to `size`. `select_range` is called only for a sensor format."""
    if frame.colorspace >= _FIRST_UNSUPPORTED_MATRIX:
        raise ValueError(
            f"the video's color matrix (H.273 matrix_coefficients {frame.colorspace}) is not supported: "
            "convert the video to BT.709 or BT.2020"
        )
    if frame.color_trc in _HDR_TRANSFERS:
        return tone_map(_convert_to_bgr48(frame, size, reformatter), frame.color_trc, frame.color_primaries)
    if frame.colorspace == _YCGCO:
        return FULL_RANGE.convert_to_uint8(_convert_to_bgr48(frame, size, reformatter))
    if has_sensor_format(frame):
        values = read_sensor_values(frame)
        if (intensity_range := select_range(values)) != FULL_RANGE:
            image = cv2.resize(intensity_range.convert_to_uint8(values), size)
            return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return _reformat(frame, size, reformatter, "bgr24")


def is_sdr_yuv(frame: av.VideoFrame) -> bool:
    """Return whether `frame` is YUV that needs neither tone mapping nor another color matrix to be encoded again."""
    is_yuv = frame.format.name.startswith(("yuv", "nv", "yuyv", "uyvy"))
    return is_yuv and frame.colorspace in _ORDINARY_MATRICES and frame.color_trc not in _HDR_TRANSFERS


def has_sensor_format(frame: av.VideoFrame) -> bool:
    """Return whether `frame` is gray above 8 bits or 16-bit RGB, whose values may fill only part of their range."""
    pixel_format = frame.format
    if pixel_format.name.startswith(("gray", "ya")):
        return 8 < pixel_format.components[0].bits <= 16 and "f16" not in pixel_format.name
    return pixel_format.is_rgb and pixel_format.components[0].bits == 16 and "f16" not in pixel_format.name


def read_sensor_values(frame: av.VideoFrame) -> Image:
    """Return a frame in a sensor format as uint16 gray or BGR."""
    values: Image = frame.to_ndarray(format="bgr48le" if frame.format.is_rgb else "gray16le")
    return values


def _convert_to_bgr48(frame: av.VideoFrame, size: tuple[int, int], reformatter: VideoReformatter) -> Image:
    if frame.colorspace != _YCGCO:
        return _reformat(frame, size, reformatter, "bgr48le")
    # With equal matrices and ranges on both sides, libswscale only resamples the planes.
    planes = reformatter.reformat(
        frame,
        *size,
        format="yuv444p16le",
        src_colorspace=Colorspace.ITU709,
        dst_colorspace=Colorspace.ITU709,
        src_color_range=ColorRange.MPEG,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    ).to_ndarray(channel_last=True)
    black, span = (0, 255) if frame.color_range == ColorRange.JPEG else (16, 219)
    offsets = -256 * _YCGCO_TO_BGR @ (black, 128, 128)
    return cv2.transform(planes, np.c_[_YCGCO_TO_BGR, offsets] * (65535 / (256 * span)))


def _reformat(frame: av.VideoFrame, size: tuple[int, int], reformatter: VideoReformatter, pixel_format: str) -> Image:
    matrix = _SUBSTITUTE_MATRICES.get(frame.colorspace)
    image: Image = reformatter.reformat(frame, *size, pixel_format, src_colorspace=matrix, threads=1).to_ndarray()
    return image
