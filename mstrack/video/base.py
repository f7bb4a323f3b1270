"""The interface of a stored video: a file, or a sequence of images."""

import logging
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from av.video.reformatter import VideoReformatter

from mstrack.core.arrays import Array, Image
from mstrack.io.track_records import check_frame_index
from mstrack.video.planar import PlanarFormat, PlanarFrame, PlanarImage
from mstrack.video.prefetch import prefetch_items

log = logging.getLogger(__name__)

DEFAULT_FPS = 30.0  # for sources that state no rate
SAMPLE_FRAME_COUNT = 12  # frames from which the intensity range of a high bit depth video is estimated
TIME_TOLERANCE = 5e-4  # seconds; a time that was rounded to milliseconds still selects its frame
_TIME_PATTERN = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)\s*s?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame in display orientation."""

    index: int
    time: float
    """Seconds after frame 0."""
    image: Image
    """(H, W, 3) uint8 BGR. The caller owns it, and may modify it."""

    def __repr__(self) -> str:
        height, width = self.image.shape[:2]
        return f"<{type(self).__name__} {self.index}: {self.time:.3f} s, {width} x {height}>"


class _Indexed(Protocol):
    @property
    def index(self) -> int: ...


def check_fps(fps: float | None) -> None:
    """Raise ValueError unless `fps` is None, or positive and finite."""
    if fps is not None and not 0 < fps < math.inf:
        raise ValueError(f"fps must be positive, got {fps}")


def select_sample_indices(frame_count: int) -> list[int]:
    """Return at most SAMPLE_FRAME_COUNT evenly spaced frame indices, including the first and the last."""
    return sorted({round(position) for position in np.linspace(0, frame_count - 1, SAMPLE_FRAME_COUNT).tolist()})


class Video(ABC):
    """A sequence of frames. It keeps no file open between reads, and reads may run concurrently."""

    path: Path
    width: int
    height: int
    fps: float
    """The mean rate. Use `times` if the rate is variable."""
    times: Array
    """Seconds from frame 0 to each frame."""
    stored_size: tuple[int, int]
    """Width and height of the decoded pixels, before pixel aspect ratio and rotation are applied."""
    display_matrix: tuple[float, float, float, float] = (1, 0, 0, 1)
    """(a, b, c, d): a stored pixel (x, y) is displayed at (a x + c y, b x + d y), plus a translation."""
    missing_frames: Array = np.empty(0, np.int64)
    """Sorted indices that are known at open time to have no image."""
    seek_points: Array = np.empty(0, np.int64)
    """Sorted indices at which decoding can start. Empty if every frame is independent."""

    def __repr__(self) -> str:
        return f"<Video {str(self.path)!r}: {self.width} x {self.height}, {len(self):,} frames at {self.fps:.4g} fps>"

    def __len__(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, start: int = 0, stop: int | None = None) -> Generator[Frame]:
        """Yield frames `start` up to but not including `stop`, prefetched on a thread.

        Damaged frames are skipped with a warning. The others keep their indices.
        """
        return self._prefetch_frames(self._read, start, stop)

    @property
    def planar_format(self) -> PlanarFormat:
        """That of the images of `read_planar_frames`."""
        return PlanarFormat.for_image_size((self.width, self.height))

    @property
    def planar_scale(self) -> Array:
        """The luma pixels of `planar_format` per displayed pixel, in x and y. It is 1 unless they are not square."""
        if self.planar_format.pixel_aspect == 1:
            return np.ones(2)
        return np.divide(self.planar_format.size, (self.width, self.height))

    def read_planar_frames(self, start: int = 0, stop: int | None = None) -> Generator[PlanarFrame]:
        """As `frames`, in YUV. The samples of ordinary video are the decoder's own."""
        return self._prefetch_frames(self._read_planar, start, stop)

    def _prefetch_frames[T: _Indexed](
        self, read: Callable[[int, int], Generator[T]], start: int, stop: int | None
    ) -> Generator[T]:
        stop = len(self) if stop is None else min(stop, len(self))
        self._check_index(start)
        if start >= stop:
            return
        expected_index = start
        with closing(prefetch_items(read(start, stop))) as frames:
            for frame in frames:
                self._report_gap(expected_index, frame.index)
                expected_index = frame.index + 1
                yield frame
        self._report_gap(expected_index, stop)

    def frame(self, index: int) -> Frame:
        """Return the frame at `index`, identical to the one that sequential reading yields."""
        self._check_index(index)
        with closing(self._read(index, index + 1)) as frames:
            for frame in frames:
                return frame
        raise ValueError(f"frame {index} of {self.path} is damaged: choose another frame")

    def index_of(self, position: int | str) -> int:
        """Return the index of a frame number, or of the first frame at or after a time such as "2.5s" or "1:05"."""
        text = str(position).strip()
        if text.isdecimal():
            return int(text)
        if not (match := _TIME_PATTERN.fullmatch(text)):
            raise ValueError(f"{text!r} is not a frame number such as 120, or a time such as 4.5s or 1:05")
        seconds = math.sumprod((3600, 60, 1), map(float, match.groups("0")))
        return int(np.searchsorted(self.times, seconds - TIME_TOLERANCE))

    def files(self) -> list[Path]:
        """Return the source files, which no output may replace."""
        return [self.path]

    def match_frame_count(self, frame_count: int) -> Video:
        """Return the view with a numbering of mstrack 0.2 that has `frame_count` frames, or else this video.

        A stored project refers to frames by the numbering that it was created with.
        """
        return self

    @abstractmethod
    def _read(self, start: int, stop: int) -> Generator[Frame]:
        """Yield the decodable frames from `start` up to but not including `stop`, in order."""

    def _read_planar(self, start: int, stop: int) -> Generator[PlanarFrame]:
        reformatter = VideoReformatter()
        for frame in self._read(start, stop):
            yield PlanarFrame(
                frame.index, frame.time, PlanarImage.from_bgr(frame.image, self.planar_format, reformatter)
            )

    def _check_index(self, index: int) -> None:
        check_frame_index(index, len(self), f"{self.path} ({self.times[-1]:.2f} s)")

    def _report_gap(self, start: int, stop: int) -> None:
        if start < stop:
            description = f"frame {start}" if stop == start + 1 else f"frames {start} to {stop - 1}"
            log.warning("%s is damaged: skipped %s", self.path, description)


def resolve_frame_range(video: Video, start: int | str, end: int | str | None) -> range:
    """Return the frame indices from `start` up to but not including `end`, each a frame number or a time."""
    frame_range = range(video.index_of(start), len(video) if end is None else min(video.index_of(end), len(video)))
    if frame_range.start >= len(video):
        raise ValueError(
            f"start {start} is past the end of {video.path}, which has {len(video)} frames ({video.times[-1]:.2f} s)"
        )
    if not frame_range:
        raise ValueError(f"end {end} must come after start {start}")
    return frame_range
