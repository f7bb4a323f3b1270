"""A video file, read through PyAV."""

import copy
import errno
import itertools
import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from mstrack.core.intensity import FULL_RANGE, estimate_range
from mstrack.core.threads import get_thread_count
from mstrack.core.validation import MAX_PIXELS, check_image_size
from mstrack.io.paths import check_input
from mstrack.video.aspect import PixelAspectReader
from mstrack.video.base import DEFAULT_FPS, Frame, Video, select_sample_indices
from mstrack.video.bitstream import create_frame_predicate
from mstrack.video.color import has_sensor_format, read_sensor_values
from mstrack.video.display import FrameRenderer
from mstrack.video.mp4 import check_moov_atom
from mstrack.video.planar import PlanarFormat, PlanarFrame, PlanarImage
from mstrack.video.timestamps import Timeline, scan_timeline

log = logging.getLogger(__name__)

_SIZE_LIMIT_MESSAGE = f"its frames are past the limit of {MAX_PIXELS // 10**6} megapixels"
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg plays text files as ANSI art


class DecodedFrame(NamedTuple):
    """A frame as the decoder returns it."""

    index: int  # type: ignore[assignment]
    frame: av.VideoFrame
    pixel_aspect: float


class VideoFile(Video):
    """A frame's index is the rank of its timestamp in the file, so it does not depend on where decoding starts."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        check_input(path)
        self.path = path
        with self._open_stream() as (container, stream):
            check_image_size(stream.cctx.width, stream.cctx.height, f"each frame of {path}")
            first_frame = next(decode_packets(stream, container.demux(stream)), None)
            if first_frame is None:
                check_moov_atom(path)
                raise ValueError(f"{path} has no frame that can be decoded: it is damaged, or {_SIZE_LIMIT_MESSAGE}")
            self._renderer = FrameRenderer(stream, first_frame)
            self.width, self.height = self._renderer.width, self._renderer.height
            self.stored_size, self.display_matrix = (first_frame.width, first_frame.height), self._renderer.matrix
            self._nominal_fps = fps or float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
            self.time_base = Fraction(stream.time_base.num, stream.time_base.den)
            self.audio_stream_indices = [
                index for index, audio in enumerate(container.streams.audio) if audio.cctx and audio.cctx.channels
            ]
            """Those that can be decoded, among the file's audio streams."""
        with self._open_stream() as (container, stream):
            timeline, self._legacy_timelines = scan_timeline(path, container, stream, first_frame.pts)
            has_index = container.format.name != "avi" and stream.frames > 1
            if timeline.unrepaired or (has_index and _is_truncated(stream, path)):
                log.warning("%s is damaged or cut short: some frames may be wrong or missing", path)
        self.start_time = float((first_frame.pts or 0) * self.time_base)
        """The container timestamp of frame 0 in seconds, on the same clock as the audio."""
        self._set_timeline(timeline)
        self._intensity_range = FULL_RANGE
        if has_sensor_format(first_frame):
            samples = itertools.chain([first_frame], filter(has_sensor_format, self._decode_sample_frames()))
            self._intensity_range = estimate_range(map(read_sensor_values, samples))

    def _decode_sample_frames(self) -> Generator[av.VideoFrame]:
        """Yield evenly spaced frames after the first."""
        indices = select_sample_indices(len(self))[1:]
        if self.timeline.timestamps is None:  # every seek would decode from the start
            yield from (frame for index, frame, _ in self._decode_indexed_frames(0) if index in indices)
            return
        for start in indices:
            with closing(self._decode_indexed_frames(start)) as frames:
                yield from itertools.islice((frame for index, frame, _ in frames if index >= start), 1)

    def _set_timeline(self, timeline: Timeline) -> None:
        self.timeline, self.missing_frames = timeline, timeline.missing_frames
        if timeline.timestamps is None:
            self.times = np.arange(timeline.frame_count) / self._nominal_fps
            self.seek_points = np.zeros(1, np.int64)
        else:
            self.seek_points = np.union1d(timeline.timestamps.searchsorted(timeline.keyframes[:, 0]), [0])
            self.times = (
                (timeline.timestamps - timeline.timestamps[0]) * self.time_base.numerator / self.time_base.denominator
            )
        self.fps = float((len(self) - 1) / self.times[-1]) if len(self) > 1 else self._nominal_fps

    def match_frame_count(self, frame_count: int) -> Video:
        matches = [timeline for timeline in self._legacy_timelines if timeline.frame_count == frame_count]
        return self._create_view(matches[0]) if matches and frame_count != len(self) else self

    def _create_view(self, timeline: Timeline) -> Video:
        view = copy.copy(self)
        view._set_timeline(timeline)
        return view

    @contextmanager
    def _open_stream(self) -> Generator[tuple[InputContainer, av.VideoStream]]:
        try:
            container = open_container(self.path)
        except av.FFmpegError as error:
            check_moov_atom(self.path)
            # FFmpeg reports an oversized frame as EBUSY.
            cause = _SIZE_LIMIT_MESSAGE if error.errno == errno.EBUSY else error.strerror
            raise ValueError(f"{self.path} is not a video that can be read: {cause}") from None
        with container:
            streams = [
                stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
            ]
            if not streams or streams[0].cctx is None or container.format.name in _TEXT_FORMATS:
                check_moov_atom(self.path)
                raise ValueError(f"{self.path} is not a video: it has no video stream that can be decoded")
            streams[0].cctx.options = {"max_pixels": str(MAX_PIXELS)}
            yield container, streams[0]

    @property
    def planar_format(self) -> PlanarFormat:
        return self._renderer.planar_format or super().planar_format

    def read_decoded_frames(self, start: int = 0, stop: int | None = None) -> Generator[DecodedFrame]:
        """As `frames`, before `render_frame` converts them."""
        return self._prefetch_frames(self._decode_range, start, stop)

    def render_frame(self, decoded: DecodedFrame, reformatter: VideoReformatter) -> Frame:
        """Return `decoded` in BGR and upright. Each thread needs its own `reformatter`."""
        index, frame, pixel_aspect = decoded
        image = self._renderer.render_frame(frame, pixel_aspect, reformatter, lambda _: self._intensity_range)
        return Frame(index, float(self.times[index]), image)

    def _read(self, start: int, stop: int) -> Generator[Frame]:
        reformatter = VideoReformatter()
        for decoded in self._decode_range(start, stop):
            yield self.render_frame(decoded, reformatter)

    def _read_planar(self, start: int, stop: int) -> Generator[PlanarFrame]:
        reformatter, bgr_reformatter = VideoReformatter(), VideoReformatter()
        for decoded in self._decode_range(start, stop):
            index, frame, pixel_aspect = decoded
            image = self._renderer.copy_planes(frame, pixel_aspect, reformatter) or PlanarImage.from_bgr(
                self.render_frame(decoded, bgr_reformatter).image, self.planar_format, reformatter
            )
            yield PlanarFrame(index, float(self.times[index]), image, frame.is_corrupt)

    def _decode_range(self, start: int, stop: int) -> Generator[DecodedFrame]:
        """As `_decode_indexed_frames`, from `start` up to but not including `stop`. Warn of the first corrupt frame."""
        has_warned = False
        for index, frame, pixel_aspect in self._decode_indexed_frames(start):
            if start <= index < stop:
                if frame.is_corrupt and not has_warned:
                    log.warning("%s is damaged at frame %d: the next frames may have artifacts", self.path, index)
                    has_warned = True
                yield DecodedFrame(index, frame, pixel_aspect)
            if index >= stop - 1:
                return

    def _decode_indexed_frames(self, start: int) -> Generator[tuple[int, av.VideoFrame, float]]:
        """Yield (index, frame, pixel aspect ratio), beginning at or before the index `start`."""
        timestamps = self.timeline.timestamps
        with self._open_stream() as (container, stream):
            stream.cctx.thread_type = "AUTO"
            # 0 lets FFmpeg use every core, regardless of this process's thread limit.
            stream.cctx.thread_count = 0 if get_thread_count(None) > 1 else 1
            aspect_reader = PixelAspectReader(stream)
            if timestamps is None:
                for index, frame in enumerate(decode_packets(stream, container.demux(stream))):
                    yield index, frame, aspect_reader.read_ratio(frame)
                return
            packets = self._seek_keyframe(container, stream, timestamps[start]) if start else container.demux(stream)
            if start and stream.cctx.name == "h264":  # in HEVC, a higher temporal layer may reference such frames
                packets = _skip_nonreference_frames(stream, packets, timestamps[start])
            previous_index = -1
            for frame in decode_packets(stream, packets):
                index = int(timestamps.searchsorted(frame.pts or 0))
                if previous_index < index < len(timestamps) and timestamps[index] == frame.pts:
                    yield (previous_index := index), frame, aspect_reader.read_ratio(frame)

    def _seek_keyframe(
        self, container: InputContainer, stream: av.VideoStream, timestamp: int
    ) -> Iterator[av.Packet[av.VideoStream]]:
        """Return the packets from the last keyframe whose presentation timestamp is at most `timestamp`."""
        keyframes = self.timeline.keyframes
        keyframe_index = int(keyframes[:, 0].searchsorted(timestamp, "right")) - 1
        # Containers seek by PTS or by DTS, and some overshoot, so try earlier targets until the keyframe is read.
        seek_targets = (
            [*keyframes[keyframe_index], *keyframes[[keyframe_index // 2, 0], 1]] if keyframe_index > 0 else []
        )
        for seek_target in seek_targets:
            with suppress(av.FFmpegError):
                container.seek(int(seek_target), stream=stream)
                packets = container.demux(stream)
                for packet in packets:
                    if packet.is_keyframe and packet.pts is not None and packet.pts >= keyframes[keyframe_index, 0]:
                        if packet.pts == keyframes[keyframe_index, 0]:
                            return itertools.chain([packet], packets)
                        break
        return self._demux_from_start() if seek_targets else container.demux(stream)

    def _demux_from_start(self) -> Generator[av.Packet[av.VideoStream]]:
        with self._open_stream() as (container, stream):
            yield from container.demux(stream)


def _skip_nonreference_frames(
    stream: av.VideoStream, packets: Iterable[av.Packet[av.VideoStream]], timestamp: int
) -> Generator[av.Packet[av.VideoStream]]:
    """Yield `packets`, and set the decoder to skip the non-reference frames before `timestamp`."""
    starts_frame = create_frame_predicate(stream)
    for packet in packets:
        if starts_frame(packet):  # a second field is skipped or decoded with its first
            stream.cctx.skip_frame = "NONREF" if packet.pts is not None and packet.pts < timestamp else "DEFAULT"
        yield packet


def open_container(path: Path) -> InputContainer:
    """Open `path` as a local file, even if it resembles a URL. A playlist in it cannot access the network."""
    return av.open(f"file:{path}", container_options={"protocol_whitelist": "file"})


def _is_truncated(stream: av.VideoStream, path: Path) -> bool:
    """Return whether the container's index points past the end of the file."""
    return len(stream.index_entries) > 0 and stream.index_entries[-1].pos >= path.stat().st_size


def decode_packets(stream: av.VideoStream, packets: Iterable[av.Packet[av.VideoStream]]) -> Generator[av.VideoFrame]:
    """Yield the frames of `packets`, skipping the packets that fail to decode."""
    with suppress(av.FFmpegError):
        for packet in packets:
            if packet.size:
                with suppress(av.FFmpegError):
                    yield from stream.decode(packet)
    with suppress(av.FFmpegError):
        yield from stream.decode(None)
