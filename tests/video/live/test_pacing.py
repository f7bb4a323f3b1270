"""The size limits and the draining of the jitter buffer."""

import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import pytest

from mstrack.video.live import pacing


def make_packet(index, size=100):
    return SimpleNamespace(dts=index, time_base=Fraction(1, 100), size=size, is_keyframe=index % 10 == 0)


@pytest.mark.parametrize(("limit", "value"), [("MAX_BUFFER_SECONDS", 0.355), ("MAX_BUFFER_BYTES", 3500)])
@pytest.mark.parametrize("is_live", [True, False])
def test_the_jitter_buffer_is_bounded(monkeypatch, limit, value, is_live):
    monkeypatch.setattr(pacing, limit, value)
    packets = map(make_packet, read_indices := iter(range(1000)))
    with pacing.JitterBuffer(packets, 100, threading.Event(), is_live=is_live) as buffer:
        time.sleep(0.3)
        assert 1000 - read_indices.__length_hint__() == (1000 if is_live else 37)
        first_index = 970 if is_live else 0
        assert [packet.dts for packet in buffer] == list(range(first_index, 1000))
    assert buffer.skipped_count == first_index


def test_the_jitter_buffer_drains_the_backlog_of_a_steady_stream():
    start_time = time.monotonic() - 0.4

    def generate_packets():
        for index in range(300):
            time.sleep(max(start_time + index / 100 - time.monotonic(), 0))
            yield make_packet(index)

    with pacing.JitterBuffer(generate_packets(), 100, threading.Event(), is_live=True) as buffer:
        delays = [time.monotonic() - start_time - packet.dts / 100 for packet in buffer]
    assert len(delays) == 300
    assert delays[-1] < 0.2 < 0.4 <= delays[0]
