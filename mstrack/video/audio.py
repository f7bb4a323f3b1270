"""Copying or transcoding a source's audio into an output video."""

from collections.abc import Generator
from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
from av.container import InputContainer, OutputContainer

from mstrack.video.encoding import AudioCodec

_SAMPLE_RATE = 48_000
_LAYOUTS = {1: "mono", 6: "5.1", 8: "7.1"}  # by channel count; any other count is mixed to stereo
_MIN_RESTART_JUMP = 0.5  # seconds by which the timestamps go back where one recording follows another


class AudioMuxer:
    """Muxes the audio stream `source` into `output`, starting at the source time `offset` in seconds.

    `source` needs a container of its own. Its packets are copied if they are in `codec`, and otherwise transcoded.
    """

    def __init__(self, source: av.AudioStream, output: OutputContainer, offset: float, codec: AudioCodec) -> None:
        self._input, self._output, self._offset = source, output, offset
        self._is_passthrough = source.cctx.codec.id == av.Codec(codec, "w").id
        if self._is_passthrough:
            self._stream = output.add_stream_from_template(source)
        else:
            self._stream = output.add_stream(codec, _SAMPLE_RATE, layout=_LAYOUTS.get(source.cctx.channels, "stereo"))
        self._stream.disposition = source.disposition
        if source.language:
            self._stream.metadata["language"] = source.language
        self._packets = self._read_shifted_packets()
        self._next_packet = next(self._packets, None)

    def write_until(self, seconds: float) -> None:
        """Mux the packets that start before `seconds` of output time."""
        while self._next_packet is not None and (self._next_packet.pts or 0) * self._next_packet.time_base < seconds:
            packet, self._next_packet = self._next_packet, next(self._packets, None)
            if self._is_passthrough:
                packet.stream = self._stream
                self._output.mux(packet)
            else:
                for frame in self._decode_packet(packet):
                    self._output.mux(self._stream.encode(frame))

    def finish(self, seconds: float) -> None:
        """Mux the packets that start before `seconds`, and flush the encoder."""
        self.write_until(seconds)
        if not self._is_passthrough:
            self._output.mux(self._stream.encode(None))

    def _decode_packet(self, packet: av.Packet[av.AudioStream]) -> list[av.AudioFrame]:
        try:
            return self._input.decode(packet)
        except av.FFmpegError:
            return []

    def _read_shifted_packets(self) -> Generator[av.Packet[av.AudioStream]]:
        """Yield packets in output time, skipping those that end before 0 or whose timestamp does not increase.

        Where the source's clock restarts, the output's continues.
        """
        time_base = Fraction(self._input.time_base.num, self._input.time_base.den)
        shift, previous_pts = round(Fraction(self._offset) / time_base), None
        with suppress(av.FFmpegError):
            for packet in cast("InputContainer", self._input.container).demux(self._input):
                if packet.pts is None:
                    continue
                if previous_pts is not None and packet.pts <= previous_pts:
                    if (previous_pts - packet.pts) * time_base < _MIN_RESTART_JUMP:
                        continue
                    shift -= previous_pts + (packet.duration or 1) - packet.pts
                previous_pts = packet.pts
                packet.pts = packet.dts = packet.pts - shift
                if packet.pts + (packet.duration or 0) >= 0:
                    yield packet
