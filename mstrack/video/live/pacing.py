"""A jitter buffer, for streams whose packets arrive in bursts."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from typing import Self

import av

type Packet = av.Packet[av.VideoStream]

MAX_BUFFER_SECONDS, MAX_BUFFER_BYTES = 30.0, 64 * 2**20
TARGET_BURST_COUNT = 2  # the buffer drains at CATCH_UP_SPEED while it holds more burst intervals than this
CATCH_UP_SPEED = 1.25
BURST_HALF_LIFE = 20.0  # seconds, of the estimate of the interval between bursts
MAX_LATENESS = 0.1  # seconds; playback that is later resumes from the present, since a burst would drop frames
MAX_TIMESTAMP_STEP = 10.0  # seconds; FFmpeg's own threshold for a discontinuity


class MediaClock:
    """Turns timestamps that may be missing, restart or jump into the intervals between frames."""

    def __init__(self, default_interval: float, max_step: float = MAX_TIMESTAMP_STEP) -> None:
        self._default_interval, self._max_step = default_interval, max_step
        self._previous: float | None = None

    def compute_interval(self, timestamp: float | None) -> float:
        """Return the seconds since the previous `timestamp`, or `default_interval` across a discontinuity."""
        previous, self._previous = self._previous, timestamp
        if previous is not None and timestamp is not None and 0 < timestamp - previous <= self._max_step:
            return timestamp - previous
        return self._default_interval


def wait_until_due(due_time: float, stop: threading.Event) -> float:
    """Wait for `due_time` on the monotonic clock. Return it, or the current time if it is over MAX_LATENESS ago."""
    now = time.monotonic()
    stop.wait(due_time - now)
    return now if now - due_time > MAX_LATENESS else due_time


class JitterBuffer:
    """Reads compressed packets ahead on a thread, up to MAX_BUFFER_SECONDS and MAX_BUFFER_BYTES.

    If `is_live`, iteration releases them at the rate of their timestamps, and an overflow skips to a later keyframe.
    Otherwise iteration is immediate, and a full buffer blocks the reader. The packets end at a demuxing error.
    Exit the context before closing the container.
    """

    def __init__(self, packets: Iterable[Packet], fps: float, stop: threading.Event, *, is_live: bool) -> None:
        self.skipped_count = 0
        self._stop, self._is_live, self._clock = stop, is_live, MediaClock(1 / fps)
        self._entries: deque[tuple[Packet, float]] = deque()  # each with the seconds since its predecessor
        self._buffered_seconds, self._buffered_bytes = 0.0, 0
        self._last_arrival, self._burst_interval = time.monotonic(), 0.0
        self._needs_keyframe = self._closed = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read_packets, args=(packets,), name="mstrack-demux", daemon=True)

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        self._reader.join()

    def __iter__(self) -> Generator[Packet]:
        due_time = 0.0
        while not self._stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._entries or self._closed)
                if not self._entries:
                    break
                packet, interval = self._pop_entry()
                if self._needs_keyframe and not packet.is_keyframe:
                    self.skipped_count += 1
                    continue
                self._needs_keyframe = False
                is_behind = self._buffered_seconds > TARGET_BURST_COUNT * self._estimate_burst_interval()
            if self._is_live:
                due_time = wait_until_due(due_time + interval / (CATCH_UP_SPEED if is_behind else 1), self._stop)
            yield packet
        if self._error:
            raise self._error

    def _read_packets(self, packets: Iterable[Packet]) -> None:
        try:
            for packet in packets:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_live or self._closed or not self._is_full())
                    if self._closed:
                        return
                    if packet.size:
                        self._push_packet(packet)
        except Exception as error:
            self._error = error
        finally:
            self._close()

    def _push_packet(self, packet: Packet) -> None:
        timestamp = None if packet.dts is None else float(packet.dts * packet.time_base)
        interval = self._clock.compute_interval(timestamp)
        self._burst_interval, self._last_arrival = self._estimate_burst_interval(), time.monotonic()
        self._entries.append((packet, interval))
        self._buffered_seconds += interval
        self._buffered_bytes += packet.size
        while self._is_live and self._is_full():
            self._pop_entry()
            self.skipped_count += 1
            self._needs_keyframe = True
        self._changed.notify_all()

    def _pop_entry(self) -> tuple[Packet, float]:
        packet, interval = self._entries.popleft()
        self._buffered_seconds -= interval
        self._buffered_bytes -= packet.size
        self._changed.notify_all()
        return packet, interval

    def _is_full(self) -> bool:
        return self._buffered_seconds > MAX_BUFFER_SECONDS or self._buffered_bytes > MAX_BUFFER_BYTES

    def _estimate_burst_interval(self) -> float:
        """Return the longest recent gap between arrivals in seconds, including the current gap."""
        gap = time.monotonic() - self._last_arrival
        return max(gap, self._burst_interval * math.exp2(-gap / BURST_HALF_LIFE))

    def _close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
