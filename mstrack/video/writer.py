"""Writing video files, with the timing and the audio of a source."""

import math
from contextlib import ExitStack, nullcontext, suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.video.reformatter import ColorRange, VideoReformatter

from mstrack.core.arrays import Image
from mstrack.video.audio import AudioMuxer
from mstrack.video.base import Video
from mstrack.video.encoding import DEFAULT_CRF as DEFAULT_CRF
from mstrack.video.encoding import Encoding, select_encoding, select_live_encoding
from mstrack.video.file import VideoFile, open_container
from mstrack.video.planar import PlanarFormat, PlanarImage

_TIME_BASE = Fraction(1, 120_000)  # exact for 24, 25, 30 and 60 frames a second, their NTSC forms, and milliseconds


class PlanarWriter:
    """A file of images in `format`, whose timestamps are the given frame times, relative to the first.

    Nothing of the source is copied except its audio streams and their languages.

    Parameters
    ----------
    fps : float
        The nominal rate, which also sets how long the last frame lasts.
    audio_source : Video, optional
        The video whose audio is muxed in. Frame times are on its clock.
    keeps_leading_audio, keeps_trailing_audio : bool
        Include the audio before the first frame, which delays that frame, and the audio after the last.
    """

    def __init__(
        self,
        path: Path,
        format: PlanarFormat,
        fps: float,
        encoding: Encoding,
        audio_source: Video | None = None,
        *,
        keeps_leading_audio: bool = False,
        keeps_trailing_audio: bool = False,
    ) -> None:
        self.format, self._encoding, self._exit_stack = format, encoding, ExitStack()
        self._output = self._exit_stack.enter_context(
            av.open(f"file:{path}", "w", encoding.container, container_options=dict(encoding.container_options))
        )
        rate = Fraction(fps).limit_denominator(1001)
        stream = self._output.add_stream(encoding.video_codec, rate, encoding.video_options)
        assert isinstance(stream, av.VideoStream)
        self._stream, codec = stream, stream.cctx
        codec.width, codec.height = format.size
        codec.pix_fmt, codec.thread_type = encoding.pixel_format or format.pixel_format, encoding.thread_type
        codec.time_base = stream.time_base = _TIME_BASE
        format.colors.copy_to(codec)
        if encoding.pixel_format:
            codec.color_range = ColorRange.MPEG  # ProRes has no other
        if format.pixel_aspect != 1:
            codec.sample_aspect_ratio = format.pixel_aspect
        self._reformatter = VideoReformatter()
        self._duration = max(round(1 / (fps * _TIME_BASE)), 1)
        self._audio_source, self._audio_muxers = audio_source, list[AudioMuxer]()
        self._keeps_leading_audio, self._keeps_trailing_audio = keeps_leading_audio, keeps_trailing_audio
        self._start_time: float | None = None
        self._pts = -1

    def write_planes(self, image: PlanarImage, time: float) -> None:
        """Encode `image` with the presentation time `time`, in seconds."""
        if self._start_time is None:
            self._start_time = self._open_audio(time)
        frame = image.frame
        if pixel_format := self._encoding.pixel_format:
            frame = self._reformatter.reformat(frame, format=pixel_format, dst_color_range=ColorRange.MPEG)
        self._pts = max(round((time - self._start_time) / _TIME_BASE), self._pts + 1)
        frame.pts, frame.time_base = self._pts, _TIME_BASE
        self._encode_frame(frame)
        for muxer in self._audio_muxers:
            muxer.write_until(time - self._start_time)

    def close(self) -> None:
        with self._exit_stack:
            if self._start_time is not None:
                self._encode_frame(None)
            end_time = math.inf if self._keeps_trailing_audio else float((self._pts + self._duration) * _TIME_BASE)
            for muxer in self._audio_muxers:
                muxer.finish(end_time)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type:
            self._keeps_trailing_audio = False  # that could be hours of it
        with suppress(Exception) if exception_type else nullcontext():  # a close error would mask the original one
            self.close()

    def _open_audio(self, first_time: float) -> float:
        """Add the source's audio streams. Return the frame time at which the output starts."""
        if not isinstance(video := self._audio_source, VideoFile):
            return first_time
        streams = [
            self._exit_stack.enter_context(open_container(video.path)).streams.audio[index]
            for index in video.audio_stream_indices
        ]
        offset = video.start_time + first_time
        for stream in streams if self._keeps_leading_audio else ():
            if stream.start_time is not None:
                offset = min(offset, float(stream.start_time * stream.time_base))
        self._audio_muxers = [AudioMuxer(each, self._output, offset, self._encoding.audio_codec) for each in streams]
        return offset - video.start_time

    def _encode_frame(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._duration
            self._output.mux(packet)


class VideoWriter(PlanarWriter):
    """A widely compatible H.264 MP4 file of BGR images.

    Parameters
    ----------
    size : width, height
        An odd side gains a repeated row or column, because 4:2:0 chroma subsampling needs even sides.
    crf : int
        x264's quality; lower is better and larger.
    live : bool
        Write fragments immediately, so that the file plays even if it is never closed.
    """

    def __init__(
        self,
        path: Path,
        size: tuple[int, int],
        fps: float,
        *,
        audio_source: Video | None = None,
        crf: int = DEFAULT_CRF,
        live: bool = False,
    ) -> None:
        encoding = select_live_encoding(crf) if live else select_encoding(".mp4", crf)
        super().__init__(path, PlanarFormat.for_image_size(size), fps, encoding, audio_source)

    def write(self, image: Image, time: float) -> None:
        """Encode an (H, W, 3) uint8 BGR `image` with the presentation time `time`, in seconds."""
        self.write_planes(PlanarImage.from_bgr(image, self.format, self._reformatter), time)
