"""Frames as the tracker takes them, with the work that all targets in a frame can share."""

import math

import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.intensity import StreamRange
from mstrack.core.pixels import create_pixel_view, get_size
from mstrack.core.validation import check_floats
from mstrack.tracking.features.sampling import sample_color_bins

THUMBNAIL_SAMPLE_COUNT = 24_000  # whatever the frame's size, so that a search of all of it has a fixed cost


class FrameSequence:
    """What the frames of one video have in common: the size and the intensity range of the first."""

    def __init__(self) -> None:
        self.size: tuple[int, int] | None = None
        self.intensity_range = StreamRange()


class FrameContext:
    """One `image` of a `sequence`, checked and read in place. The first frame of a sequence sets its size."""

    __slots__ = ("_thumbnail", "pixels", "sequence", "size")

    def __init__(self, image: Image, sequence: FrameSequence | None = None) -> None:
        self.sequence = sequence = sequence or FrameSequence()
        self.pixels = create_pixel_view(image, sequence.intensity_range)
        self.size = get_size(self.pixels)
        self._thumbnail: Array | None = None
        if sequence.size is None:
            check_floats(image, "frame")  # every value; in later frames, only a grid of them
            sequence.size = self.size
        elif self.size != sequence.size:
            sizes = (*sequence.size, *self.size)
            raise ValueError("the frame size changed from {} x {} to {} x {}: start a new tracker".format(*sizes))

    def get_thumbnail(self) -> Array:
        """Return the (rows, columns) color bins of an even grid of pixels over the whole frame."""
        if self._thumbnail is None:
            step = max(math.sqrt(math.prod(self.size) / THUMBNAIL_SAMPLE_COUNT), 1)
            column_count, row_count = (max(int(side / step), 1) for side in self.size)
            bins = np.empty((row_count, column_count), np.int32)
            sample_color_bins(self.pixels, np.empty(column_count, np.int64), bins)
            self._thumbnail = bins
        return self._thumbnail
