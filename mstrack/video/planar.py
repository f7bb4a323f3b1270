"""Frames as the 8-bit YUV 4:2:0 planes that encoders take, so that editing a video needs no round trip through BGR."""

from fractions import Fraction
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from mstrack.core.arrays import Array, Image

type Size = tuple[int, int]


class ColorTags(NamedTuple):
    """The H.273 code points of a frame or a stream."""

    colorspace: int = Colorspace.ITU709
    color_range: int = ColorRange.MPEG
    color_primaries: int = ColorPrimaries.BT709
    color_trc: int = ColorTrc.BT709

    @classmethod
    def from_frame(cls, frame: av.VideoFrame) -> Self:
        return cls(frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc)

    def copy_to(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        target.colorspace, target.color_range, target.color_primaries, target.color_trc = self


class PlanarFormat(NamedTuple):
    """The layout of an upright frame. Its pixels need not be square."""

    size: Size
    """The width and height of the luma plane, both even."""
    pixel_aspect: Fraction = Fraction(1)
    colors: ColorTags = ColorTags()
    has_alpha: bool = False

    @classmethod
    def for_image_size(cls, size: Size) -> Self:
        """Return the BT.709 format for BGR images of `size`, in which an odd side gains a pixel."""
        return cls((size[0] + size[0] % 2, size[1] + size[1] % 2))

    @property
    def pixel_format(self) -> str:
        return "yuva420p" if self.has_alpha else "yuv420p"


class PlanarImage:
    """An image in `format`. Its `planes` are writable uint8 views of `frame`: Y, U, V, and alpha if it has one."""

    def __init__(self, format: PlanarFormat, frame: av.VideoFrame | None = None) -> None:
        """Without a `frame` to take over, the planes are allocated and not initialized."""
        self.format, self.frame = format, frame or av.VideoFrame(*format.size, format.pixel_format)
        format.colors.copy_to(self.frame)
        self.planes = view_planes(self.frame)

    @classmethod
    def from_bgr(cls, image: Image, format: PlanarFormat, reformatter: VideoReformatter | None = None) -> Self:
        """Convert and scale an (H, W, 3) uint8 `image`. An odd side first gains a repeated row or column."""
        height, width = image.shape[:2]
        if width % 2 or height % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = (reformatter or VideoReformatter()).reformat(
            av.VideoFrame.from_ndarray(image, "bgr24"),
            *format.size,
            format.pixel_format,
            dst_colorspace=format.colors.colorspace,
            dst_color_range=format.colors.color_range,
        )
        return cls(format, frame)


class PlanarFrame(NamedTuple):
    """As `Frame`. The caller owns `image`, and may modify it."""

    index: int  # type: ignore[assignment]
    time: float
    image: PlanarImage
    is_corrupt: bool = False
    """Whether the decoder concealed an error in it."""


def view_planes(frame: av.VideoFrame) -> list[Array]:
    """Return a (rows, columns) view of each plane of an 8-bit planar `frame`."""
    return [
        np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1)) for plane in frame.planes
    ]


def convert_color(color: tuple[int, int, int], colors: ColorTags) -> list[int]:
    """Return the Y, U and V of a BGR `color`."""
    image = PlanarImage.from_bgr(np.full((16, 16, 3), color, np.uint8), PlanarFormat((16, 16), colors=colors))
    return [int(plane[0, 0]) for plane in image.planes]
