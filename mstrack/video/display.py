"""Converting decoded frames to their display size and orientation."""

import logging
from collections.abc import Callable
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mstrack.core.arrays import Image
from mstrack.core.intensity import IntensityRange, StreamRange
from mstrack.core.validation import check_image_size
from mstrack.video.aspect import PixelAspectReader
from mstrack.video.color import convert_to_bgr, is_sdr_yuv
from mstrack.video.letterbox import compute_fitted_size, pad_image
from mstrack.video.planar import ColorTags, PlanarFormat, PlanarImage, view_planes

log = logging.getLogger(__name__)

ASPECT_TOLERANCE = 0.03  # a smaller relative change, as between 704 and 720 columns, is scaled without padding
_MAX_ASPECT_DENOMINATOR = 10_000


class FrameRenderer:
    """Applies a stream's pixel aspect ratio, rotation and mirroring. Every frame is fitted to the first one's size."""

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        self._size = max(round(first_frame.width * float(stream.sample_aspect_ratio or 1)), 1), first_frame.height
        check_image_size(*self._size, "each frame")
        self._first_aspect = first_frame.width * PixelAspectReader(stream).read_ratio(first_frame) / first_frame.height
        self._reported_sizes: set[tuple[int, int]] = set()
        # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
        matrix = first_frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        mirrored = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        x_sign, y_sign = (-1 if is_mirrored else 1 for is_mirrored in mirrored)
        self.matrix = (0, y_sign, x_sign, 0) if self._transposed else (x_sign, 0, 0, y_sign)
        """(a, b, c, d) as applied: a multiple of 90 degrees, with or without mirroring."""
        self._flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get(mirrored)
        self.width, self.height = self._size[::-1] if self._transposed else self._size
        self.planar_format = self._select_planar_format(stream, first_frame)
        """That of the decoder's planes when they are upright, or None if they cannot be encoded as they are."""

    def _select_planar_format(self, stream: av.VideoStream, frame: av.VideoFrame) -> PlanarFormat | None:
        aspect = Fraction(float(stream.sample_aspect_ratio or 1)).limit_denominator(_MAX_ASPECT_DENOMINATOR)
        # Readers scale only the width, so a transposed aspect ratio would give another displayed size.
        if frame.width % 2 or frame.height % 2 or not is_sdr_yuv(frame) or (self._transposed and aspect != 1):
            return None
        size = (frame.height, frame.width) if self._transposed else (frame.width, frame.height)
        return PlanarFormat(size, aspect, ColorTags.from_frame(frame))

    def copy_planes(
        self, frame: av.VideoFrame, pixel_aspect: float, reformatter: VideoReformatter
    ) -> PlanarImage | None:
        """Return an upright copy of `frame`, or None if its size or its colors are not those of `planar_format`."""
        size, format = (frame.width, frame.height), self.planar_format
        if not (
            format
            and format.size == (size[::-1] if self._transposed else size)
            and format.colors == ColorTags.from_frame(frame)
            and is_sdr_yuv(frame)
            and self._fit_size(frame, pixel_aspect) == self._size
        ):
            return None
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            frame = reformatter.reformat(frame, format="yuv420p", dst_color_range=frame.color_range, threads=1)
        image = PlanarImage(format)
        for source, target in zip(view_planes(frame), image.planes, strict=True):
            if self._transposed:
                source = cv2.transpose(source, target)
            if self._flip is not None:
                cv2.flip(source, self._flip, target)
            elif not self._transposed:
                np.copyto(target, source)
        return image

    def render_frame(
        self,
        frame: av.VideoFrame,
        pixel_aspect: float,
        reformatter: VideoReformatter,
        select_range: Callable[[Image], IntensityRange],
    ) -> Image:
        """Return `frame` as 8-bit BGR. Each reader needs its own `reformatter`, which is not thread-safe."""
        size = self._fit_size(frame, pixel_aspect)
        image = pad_image(convert_to_bgr(frame, size, reformatter, select_range), self._size)
        if self._transposed:
            image = cv2.transpose(image)
        return image if self._flip is None else cv2.flip(image, self._flip)

    def _fit_size(self, frame: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
        """Return the largest size with the aspect ratio of `frame` that fits the output. Warn if it needs padding."""
        aspect_change = frame.width * pixel_aspect / frame.height / self._first_aspect
        if abs(aspect_change - 1) <= ASPECT_TOLERANCE:
            return self._size
        width, height = self._size
        new_size = round(frame.height * aspect_change * width / height), frame.height
        if new_size not in self._reported_sizes:
            self._reported_sizes.add(new_size)
            log.warning(
                "the frame size changes from %d x %d to %d x %d: such frames are scaled to fit and padded with black",
                self.width,
                self.height,
                *(new_size[::-1] if self._transposed else new_size),
            )
        return compute_fitted_size(self._size, aspect_change)


class StreamRenderer:
    """Renders the frames of an open stream as they are decoded, in order."""

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        self._renderer = FrameRenderer(stream, first_frame)
        self._aspect_reader, self._stream_range = PixelAspectReader(stream), StreamRange()

    def render_frame(self, frame: av.VideoFrame, reformatter: VideoReformatter) -> Image:
        """Return `frame` as 8-bit BGR."""
        pixel_aspect = self._aspect_reader.read_ratio(frame)
        return self._renderer.render_frame(frame, pixel_aspect, reformatter, self._stream_range.select_range)
