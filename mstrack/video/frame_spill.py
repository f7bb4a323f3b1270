"""Decoded frames in a temporary file, as the decoder's own planes: for 4:2:0 video, half the size of BGR."""

import shutil
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, NamedTuple

import av
import numpy as np

from mstrack.video.file import DecodedFrame
from mstrack.video.planar import ColorTags

MAX_SPILL_BYTES = 4_000_000_000  # 320 frames of 8-bit 4K; also at most half of the free space
MAX_SPILL_FRAME_COUNT = 5000  # bounds the bookkeeping for tiny frames


class _Record(NamedTuple):
    offset: int
    layout: tuple[int, int, str]
    """The width, the height and the pixel format."""
    line_sizes: list[int]
    colors: ColorTags
    chroma_location: int
    pixel_aspect: float


class FrameSpill:
    """A set of frames by index, in slots of the first one's size. A frame that cannot be stored is left out."""

    def __init__(self, max_frame_count: int) -> None:
        self.capacity = min(max_frame_count, MAX_SPILL_FRAME_COUNT)  # the first frame's size may lower it
        self._slot_size = 0
        self._records: dict[int, _Record | None] = {}  # None for a damaged frame
        self._free_offsets: list[int] = []
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __contains__(self, index: int) -> bool:
        return index in self._records

    def add_frame(self, decoded: DecodedFrame) -> None:
        frame = decoded.frame
        line_sizes, size = [plane.line_size for plane in frame.planes], sum(plane.buffer_size for plane in frame.planes)
        if decoded.index in self or frame.format.has_palette or min(line_sizes) <= 0:
            return
        with suppress(OSError):  # the frame is decoded again instead
            file = self._file or self._create_file(size)
            if self._free_offsets and size <= self._slot_size:
                file.seek(self._free_offsets[-1])
                if sum(file.write(plane) for plane in frame.planes) == size:
                    layout, colors = (frame.width, frame.height, frame.format.name), ColorTags.from_frame(frame)
                    record = _Record(
                        self._free_offsets.pop(),
                        layout,
                        line_sizes,
                        colors,
                        frame.chroma_location,
                        decoded.pixel_aspect,
                    )
                    self._records[decoded.index] = record

    def _create_file(self, slot_size: int) -> IO[bytes]:
        max_bytes = min(MAX_SPILL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
        self.capacity, self._slot_size = min(self.capacity, max_bytes // slot_size), slot_size
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._free_offsets = [slot * slot_size for slot in reversed(range(self.capacity))]
        return self._file

    def mark_damaged(self, indices: Iterable[int]) -> None:
        self._records = dict.fromkeys(indices) | self._records

    def read_frame(self, index: int) -> DecodedFrame | None:
        """Return a stored frame, or None if it is damaged. Several threads may read at once."""
        if (record := self._records[index]) is None or self._file is None:
            return None
        frame = av.VideoFrame(*record.layout)
        record.colors.copy_to(frame)
        frame.chroma_location = record.chroma_location
        with self._lock:
            self._file.seek(record.offset)
            stored_planes = [
                np.fromfile(self._file, np.uint8, plane.height * line_size).reshape(-1, line_size)
                for plane, line_size in zip(frame.planes, record.line_sizes, strict=True)
            ]
        for plane, stored in zip(frame.planes, stored_planes, strict=True):
            row_size = min(plane.line_size, stored.shape[1])  # the two have different padding
            np.ndarray((plane.height, row_size), np.uint8, plane, strides=(plane.line_size, 1))[:] = stored[
                :, :row_size
            ]
        return DecodedFrame(index, frame, record.pixel_aspect)

    def retain_frames(self, indices: range) -> None:
        """Remove all other frames."""
        for index in [index for index in self._records if index not in indices]:
            if record := self._records.pop(index):
                self._free_offsets.append(record.offset)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._records = None, {}
