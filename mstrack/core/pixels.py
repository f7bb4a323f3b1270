"""A frame of any dtype and strides, as one type of value that compiled loops read in place.

Nothing is converted or copied, so a loop pays only for the pixels that it reads, and compiles only once.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mstrack.core.arrays import Array, Image
from mstrack.core.intensity import StreamRange
from mstrack.core.validation import as_image, check_floats, sample_pixels
from mstrack.jit.decorators import inlined, inner
from mstrack.jit.simd import load_scalar

# The frame's bytes; width and height; the offset of pixel (0, 0); the strides of x, y and channel; the item size;
# and for uint16, the values that map to black and to white.
# A plain tuple, because numba takes microseconds to infer the type of a named one.
type PixelView = tuple[Array, int, int, int, int, int, int, int, int, int]
type _Scaling = tuple[Any, Any, int]  # of uint16 values: low, high, and the gain in 16.16 fixed point

_NO_SCALING = 0, 0, 0
MAX_STRIDE = 2**31 - 1  # AVX2 multiplies only 32-bit integers


def create_pixel_view(frame: Image, intensity_range: StreamRange) -> PixelView:
    """Check a BGR, BGRA or gray frame, and describe where its pixels are.

    `intensity_range` is that of the frame's sequence, if it is uint16. Float values are checked on a grid of pixels,
    so the cost does not grow with the frame.
    """
    image = as_image(frame, "frame")
    height, width, channel_count = image.shape
    if channel_count not in (1, 3, 4):
        raise ValueError(f"frame has {channel_count} channels: give gray, BGR or BGRA, with shape (H, W, channels)")
    if image.dtype.char == "e" or not image.dtype.isnative:  # numba reads neither
        image = image.astype(np.float32 if image.dtype.kind == "f" else np.uint16)
    y_stride, x_stride, channel_stride = image.strides
    if max(abs(y_stride), abs(x_stride)) > MAX_STRIDE:
        raise ValueError(f"frame has strides {image.strides}, so its pixels lie over 2 GB apart: give a copy of it")
    low, high = 0, 65535
    if image.itemsize > 2:
        check_floats(sample_pixels(image), "frame")
    elif image.itemsize == 2:
        low, high = map(int, intensity_range.select_range(image))
    if image.flags.c_contiguous:
        origin, data = 0, np.frombuffer(image.data.toreadonly(), np.uint8)
    else:
        extents = [(size - 1) * stride for size, stride in zip(image.shape, image.strides, strict=True)]
        lowest_item = image[tuple(slice(-1, None) if extent < 0 else slice(1) for extent in extents)]
        origin = -sum(extent for extent in extents if extent < 0)
        byte_count = sum(map(abs, extents)) + image.itemsize
        data = as_strided(lowest_item.view(np.uint8), (byte_count,), (1,), writeable=False)
    channel_stride *= channel_count > 1
    return data, width, height, origin, x_stride, y_stride, channel_stride, image.itemsize, low, high


@inlined
def get_size(pixels: PixelView) -> tuple[int, int]:
    """Return the width and height."""
    return pixels[1], pixels[2]


@inlined
def get_offset(pixels: PixelView, x: Any, y: Any) -> Any:
    """Return the byte offset of the pixel (x, y), which must be in the frame."""
    return pixels[3] + np.int32(x) * np.int32(pixels[4]) + np.int32(y) * np.int32(pixels[5])


@inner
def gather_colors(pixels: PixelView, offsets: Array, colors: Array) -> None:
    """Fill the int32 `colors` from these byte `offsets`, with 8-bit B, G and R in the three low bytes."""
    data, stride, item_size = pixels[0], pixels[6], pixels[7]
    if item_size == 1 and stride == 1:
        # Packed bytes take one load a pixel, except where it would run past the end. The branch also keeps LLVM from
        # using gather instructions, which are slower.
        for i in range(len(offsets)):
            offset = offsets[i]
            is_safe = offset <= len(data) - 4
            colors[i] = load_scalar(data, offset, np.int32) if is_safe else _read_color(data, offset, 1, 1, _NO_SCALING)
    elif item_size == 1:  # each item size gets a loop of its own, with no branch in it
        _convert_colors(data, offsets, colors, stride, 1, _NO_SCALING)
    elif item_size == 2:
        low, high = pixels[8], pixels[9]
        _convert_colors(data, offsets, colors, stride, 2, (low, high, (255 << 16) // (high - low)))
    else:
        _convert_colors(data, offsets, colors, stride, item_size, _NO_SCALING)


@inlined
def is_packed(pixels: PixelView) -> bool:
    """Return whether each pixel is three or four adjacent bytes."""
    return pixels[7] == 1 and pixels[6] == 1


@inner
def gather_squares(pixels: PixelView, offsets: Array, spread: int, colors: Array) -> None:
    """As `gather_colors`, for the four corners of a square of side `spread` from each of the n `offsets`.

    `colors` is (4 n,), by corner in reading order. The frame `is_packed`, and no corner is on its border.
    """
    data, count, right, down = pixels[0], len(offsets), spread * pixels[4], spread * pixels[5]
    upper_right, lower_left, lower_right = colors[count:], colors[2 * count :], colors[3 * count :]
    for i in range(count):
        offset = offsets[i]
        if offset < 0:  # never, but the branch keeps LLVM from using gather instructions
            return
        colors[i], upper_right[i] = load_scalar(data, offset, np.int32), load_scalar(data, offset + right, np.int32)
        lower_left[i] = load_scalar(data, offset + down, np.int32)
        lower_right[i] = load_scalar(data, offset + down + right, np.int32)


@inlined
def _convert_colors(data: Array, offsets: Array, colors: Array, stride: int, item_size: int, scaling: _Scaling) -> None:
    if stride == 0:
        for i in range(len(offsets)):
            colors[i] = _read_level(data, offsets[i], item_size, scaling) * 0x010101
    else:
        for i in range(len(offsets)):
            colors[i] = _read_color(data, offsets[i], stride, item_size, scaling)


@inlined
def _read_color(data: Array, offset: int, stride: int, item_size: int, scaling: _Scaling) -> Any:
    return (
        _read_level(data, offset, item_size, scaling)
        | _read_level(data, offset + stride, item_size, scaling) << 8
        | _read_level(data, offset + 2 * stride, item_size, scaling) << 16
    )


@inlined
def _read_level(data: Array, offset: int, item_size: int, scaling: _Scaling) -> Any:
    if item_size == 1:
        return np.int32(load_scalar(data, offset, np.uint8))
    if item_size == 2:  # for the full range, exactly round(value / 257)
        low, high, gain = scaling
        level = min(max(np.int32(load_scalar(data, offset, np.uint16)), low), high)
        return np.int32(((level - low) * gain + 32895) >> 16)
    value = (
        load_scalar(data, offset, np.float32) if item_size == 4 else np.float32(load_scalar(data, offset, np.float64))
    )
    value = value if value > 0 else np.float32(0)  # NaN reads as black
    return np.int32((value if value < 1 else np.float32(1)) * np.float32(255) + np.float32(0.5))
