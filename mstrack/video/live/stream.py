"""Frames from an RTSP, HTTP or HLS stream, through PyAV."""

import math
import re
import threading
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing

import av
from av.container import InputContainer
from av.stream import Discard
from av.video.reformatter import VideoReformatter

from mstrack.core.arrays import Image
from mstrack.core.validation import MAX_PIXELS
from mstrack.video.base import DEFAULT_FPS
from mstrack.video.display import StreamRenderer
from mstrack.video.file import decode_packets
from mstrack.video.live.pacing import MAX_BUFFER_SECONDS, MAX_TIMESTAMP_STEP, JitterBuffer, MediaClock, Packet

type SourceFrame = tuple[int, float | None, Image]
"""The frame's index, its time in seconds if the source is a recording, and its image."""

NETWORK_TIMEOUT = 5.0  # seconds, to connect and for each read
PLAYLIST_TIMEOUT = MAX_BUFFER_SECONDS  # for each read, which at the live edge waits for the next segment
MIN_RETRY_DELAY, MAX_RETRY_DELAY = 0.25, 2.0  # seconds
KEYFRAME_HISTORY_SIZE = 4096
_BURSTY_HTTP_FORMATS = {"hls", "mpegts", "flv", "mov", "matroska"}
_OPTIONS = {
    "analyzeduration": "500000",  # microseconds of format probing, which delay the first frames
    "protocol_whitelist": "http,https,tls,tcp,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto,httpproxy",  # no local files
}
_HLS_OPTIONS = {"live_start_index": "-2"}  # one segment plays while the next covers the wait for the playlist's update


def is_stream(source: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+://", source, re.IGNORECASE) is not None


class StreamReader:
    """Reads a stream's frames, reconnecting until `stop` is set. A finished file or playlist ends.

    `name` is `url` without its secrets, and `report_fault` is called with the description of each dropped connection.
    """

    def __init__(self, url: str, name: str, report_fault: Callable[[str], None], stop: threading.Event) -> None:
        self._url, self._name, self._report_fault, self._stop = url, name, report_fault, stop
        self._frame_count = 0
        self._keyframe_history: deque[tuple[int | None, int]] = deque(maxlen=KEYFRAME_HISTORY_SIZE)

    def read_frames(self) -> Generator[SourceFrame]:
        retry_delay, is_playlist = MIN_RETRY_DELAY, False
        options = _OPTIONS | ({"rtsp_flags": "prefer_tcp"} if self._url.startswith("rtsp") else {})  # UDP loses packets
        while not self._stop.is_set():
            reason, previous_count = "it sent no frames", self._frame_count
            timeouts = NETWORK_TIMEOUT, PLAYLIST_TIMEOUT if is_playlist else NETWORK_TIMEOUT
            try:
                with av.open(self._url, timeout=timeouts, container_options=options) as container:
                    if not is_playlist and container.format.name == "hls":
                        is_playlist = True
                        options |= _HLS_OPTIONS
                        continue  # reopen, since timeouts and options apply only when opening
                    is_finished = bool(container.duration) and (is_playlist or (container.size or 0) > 0)
                    if is_finished and is_playlist and self._frame_count:
                        return  # the live playlist has ended, and would replay from its first segment
                    yield from self._decode_frames(container, is_playlist=is_playlist, is_finished=is_finished)
                    if is_finished and self._frame_count > previous_count:
                        return
            except av.FFmpegError as error:
                reason = "it does not answer" if isinstance(error, av.ExitError) else str(error.strerror)
            if self._stop.is_set():
                return
            # Raised outside the handler, so that no earlier error, with the whole URL in it, is attached.
            if not self._frame_count:
                raise ValueError(f"cannot open the stream {self._name}: {reason}. Check the address, user and password")
            has_new_frames = self._frame_count > previous_count
            retry_delay = MIN_RETRY_DELAY if has_new_frames else min(2 * retry_delay, MAX_RETRY_DELAY)
            if not (is_playlist and has_new_frames):  # only reopening a playlist shows whether it has ended
                self._report_fault("the stream dropped. Reconnecting")
            self._stop.wait(retry_delay)

    def _decode_frames(
        self, container: InputContainer, *, is_playlist: bool, is_finished: bool
    ) -> Generator[SourceFrame]:
        """Yield the frames of one connection."""
        if not container.streams.video or (stream := container.streams.video[0]).cctx is None:
            return
        stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
        fps = float(stream.guessed_rate or DEFAULT_FPS)
        packets: Iterable[Packet] = container.demux(stream)
        if is_playlist:
            for other_stream in container.streams:
                if other_stream.index != stream.index:
                    other_stream.discard = Discard.all  # or every variant is downloaded
            packets = self._skip_repeated_segments(packets)
        is_bursty = self._url.lower().startswith("http") and container.format.name.split(",")[0] in _BURSTY_HTTP_FORMATS
        clock, elapsed = MediaClock(1 / fps, MAX_TIMESTAMP_STEP if is_playlist else math.inf), None
        with ExitStack() as stack:
            buffer = None
            if is_bursty:
                packets = buffer = stack.enter_context(JitterBuffer(packets, fps, self._stop, is_live=not is_finished))
            reformatter, renderer, first_index = VideoReformatter(), None, self._frame_count
            for decoded_count, frame in enumerate(stack.enter_context(closing(decode_packets(stream, packets)))):
                renderer = renderer or StreamRenderer(stream, frame)
                if is_finished:
                    interval = clock.compute_interval(frame.time)
                    elapsed = 0.0 if elapsed is None else elapsed + interval
                index = first_index + decoded_count + (buffer.skipped_count if buffer else 0)
                self._frame_count = index + 1
                yield index, elapsed, renderer.render_frame(frame, reformatter)

    def _skip_repeated_segments(self, packets: Iterable[Packet]) -> Generator[Packet]:
        """Yield `packets` from the first keyframe that no earlier connection to this playlist has delivered."""
        has_new_keyframe = False
        for packet in packets:
            if packet.is_keyframe:
                fingerprint = packet.pts, zlib.crc32(packet)
                if has_new_keyframe := has_new_keyframe or fingerprint not in self._keyframe_history:
                    self._keyframe_history.append(fingerprint)
            if has_new_keyframe:
                yield packet
