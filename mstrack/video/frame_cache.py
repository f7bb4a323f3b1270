"""Random access to a video's frames, with few seeks and bounded memory."""

from collections.abc import Callable, Generator, Iterator

import numpy as np
from av.video.reformatter import VideoReformatter

from mstrack.core.threads import parallel_map
from mstrack.video.base import Frame, Video
from mstrack.video.file import DecodedFrame, VideoFile
from mstrack.video.frame_spill import FrameSpill

MAX_CACHE_BYTES = 400_000_000  # of decoded frames
MAX_CACHE_FRAME_COUNT = 300
MAX_SKIP_COUNT = 30  # frames; decoding this many costs less than a seek
NO_FRAMES = range(0)


def _find_seek_point(video: Video, index: int) -> int:
    """Return the index from which a seek to `index` decodes."""
    position = int(video.seek_points.searchsorted(index, "right"))
    return int(video.seek_points[position - 1]) if position else index


class _Cursor[T: (Frame, DecodedFrame)]:
    """A decoder that stays open between reads, and seeks only if that costs less than decoding forward."""

    def __init__(self, video: Video, open_decoder: Callable[[int], Generator[T]]) -> None:
        self._video = video
        self._open_decoder: Callable[[int], Generator[T]] = open_decoder
        self._decoder: Generator[T] | None = None
        self._position = 0  # the lowest index that can be read without a seek
        self._lookahead: T | None = None  # decoded past the end of a read whose last frame was damaged
        self._latest: T | None = None  # one span's last frame is the next one's first, which would cost a seek

    def needs_seek(self, index: int) -> bool:
        # A seek decodes from the start of the GOP, about twice as fast, since it skips the non-reference frames.
        max_skip_count = max(MAX_SKIP_COUNT, (index - _find_seek_point(self._video, index)) // 2)
        return not self._is_latest(index) and (
            self._decoder is None or not 0 <= index - self._position <= max_skip_count
        )

    def _is_latest(self, index: int) -> bool:
        return self._latest is not None and self._latest.index == index

    def iterate_frames(self, indices: range) -> Iterator[T]:
        """Yield the decodable frames of `indices`, after any earlier ones that are decoded to avoid a seek."""
        if self._latest and self._is_latest(indices.start):
            yield self._latest
        if self._decoder is None or self.needs_seek(indices.start):
            self.close()
            self._decoder, self._position = self._open_decoder(indices.start), indices.start
        while self._position < indices.stop:
            try:
                frame = self._lookahead or next(self._decoder)
            except StopIteration:
                self.close()
                return
            except BaseException:
                self.close()  # an exhausted generator would make the next read's frames appear damaged
                raise
            if frame.index >= indices.stop:
                self._lookahead, self._position = frame, indices.stop
            else:
                self._latest, self._lookahead, self._position = frame, None, frame.index + 1
                yield frame

    def close(self) -> None:
        if self._decoder:
            self._decoder.close()
        self._decoder = self._lookahead = self._latest = None


class FrameCursor(_Cursor[Frame]):
    def __init__(self, video: Video) -> None:
        super().__init__(video, video.frames)


class _DirectReader:
    """Decodes the frames of each read."""

    def __init__(self, video: Video) -> None:
        self._cursor = FrameCursor(video)

    def read_frames(self, indices: range, later_indices: range) -> list[Frame]:
        return [frame for frame in self._cursor.iterate_frames(indices) if frame.index in indices]

    def close(self) -> None:
        self._cursor.close()


class _SpillingReader:
    """Keeps up to one GOP of the frames that it decodes in a temporary file, if a later read will request them."""

    def __init__(self, video: VideoFile, gop_length: int) -> None:
        self._video, self._spill = video, FrameSpill(gop_length)
        self._cursor = _Cursor(video, video.read_decoded_frames)

    def read_frames(self, indices: range, later_indices: range) -> list[Frame]:
        spilled_frames = parallel_map(self._read_spilled_frame, [index for index in indices if index in self._spill])
        frames = {frame.index: frame for frame in spilled_frames if frame}
        missing = [index for index in indices if index not in self._spill]
        self._spill.retain_frames(later_indices)
        if missing:
            frames |= {frame.index: frame for frame in self._decode_frames(missing[0], missing[-1] + 1, later_indices)}
        return [frames[index] for index in indices if index in frames]

    def _read_spilled_frame(self, index: int) -> Frame | None:
        decoded = self._spill.read_frame(index)
        return decoded and self._video.render_frame(decoded, VideoReformatter())

    def _decode_frames(self, start: int, stop: int, later_indices: range) -> Iterator[Frame]:
        retained = later_indices[max(len(later_indices) - self._spill.capacity, 0) :]
        self._spill.retain_frames(retained)
        first_index = start
        if retained and self._cursor.needs_seek(start):
            first_index = min(max(_find_seek_point(self._video, start), retained.start), start)
        reformatter, damaged_indices = VideoReformatter(), set(range(first_index, stop))
        for decoded in self._cursor.iterate_frames(range(first_index, stop)):
            damaged_indices.discard(decoded.index)
            if decoded.index in retained:
                self._spill.add_frame(decoded)
            if decoded.index >= start:
                yield self._video.render_frame(decoded, reformatter)
        self._spill.mark_damaged(damaged_indices)

    def close(self) -> None:
        self._cursor.close()
        self._spill.close()


class FrameCache:
    """Keeps the last range of frames that was read. Callers request at most `capacity` frames at a time."""

    def __init__(self, video: Video) -> None:
        self.capacity = min(max(MAX_CACHE_BYTES // (3 * video.width * video.height), 2), MAX_CACHE_FRAME_COUNT)
        self._video, self._indices, self._frames = video, NO_FRAMES, list[Frame]()
        self._reader: _DirectReader | _SpillingReader = _DirectReader(video)
        if isinstance(video, VideoFile):
            gop_length = int(np.diff(video.seek_points, append=len(video)).max())
            if gop_length > self.capacity:
                self._reader = _SpillingReader(video, gop_length)

    def read_frames(self, indices: range, later_indices: range = NO_FRAMES) -> list[Frame]:
        """Return the decodable frames of `indices`. `later_indices` are those that will be read next, backward."""
        if indices[0] not in self._indices or indices[-1] not in self._indices:
            missing = range(self._indices.stop, indices.stop) if indices.start in self._indices else indices
            self._indices = range(indices.start, missing.start)
            self._frames = [frame for frame in self._frames if frame.index in self._indices]
            self._frames += self._reader.read_frames(missing, later_indices)
            self._indices = indices
        return [frame for frame in self._frames if frame.index in indices]

    def select_last_chunk(self, indices: range) -> range:
        """Return the end of `indices` to read next when moving backward through them.

        It starts on a cached frame or a seek point if it can, since frames that are decoded before it are discarded.
        """
        start = max(indices.start, indices.stop - self.capacity)
        if indices[-1] in self._indices:
            return range(max(start, self._indices.start), indices.stop)
        seek_points = self._video.seek_points
        next_points = seek_points[seek_points.searchsorted(start) :][:1].tolist() if start > indices.start else []
        return range(next((point for point in next_points if point < indices.stop), start), indices.stop)

    def close(self) -> None:
        self._reader.close()
        self._indices, self._frames = NO_FRAMES, []
