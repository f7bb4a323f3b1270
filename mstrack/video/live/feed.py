"""A live source, read on a thread that keeps only the newest frame."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from typing import Self

from mstrack.io.urls import is_url_like, redact_url
from mstrack.video.base import DEFAULT_FPS, Frame, check_fps
from mstrack.video.letterbox import letterbox_image
from mstrack.video.live.camera import is_camera, open_camera
from mstrack.video.live.pacing import wait_until_due
from mstrack.video.live.stream import SourceFrame, StreamReader, is_stream
from mstrack.video.sources import open_video

log = logging.getLogger(__name__)

OPEN_TIMEOUT = 12.0  # seconds for the first frame
CAMERA_OPEN_TIMEOUT = 60.0  # the same for a camera: on Windows, setting each property can take seconds
STALL_TIMEOUT = 3.0  # seconds without a frame


@dataclass(frozen=True, slots=True, repr=False)
class LiveFrame(Frame):
    """`index` counts the source's frames, so it skips those that were dropped."""

    arrival: float
    """On the clock of `time.monotonic`."""


class LiveFeed:
    """Frames from a camera, a stream, or a file played in real time. No frame is repeated or queued.

    Parameters
    ----------
    source : camera number, device path, URL, file or directory
    size : width, height, optional
    fps : float, optional
        Requested from a camera. `fps` is also the rate of a directory.

    Attributes
    ----------
    name : str
        The source, without any password.
    trouble : str or None
        A description of the source's current fault.
    """

    width: int
    height: int

    def __init__(
        self, source: int | str | PathLike[str] = 0, *, size: tuple[int, int] | None = None, fps: float | None = None
    ) -> None:
        if size and min(size) < 1:
            raise ValueError(f"size must be a positive width and height, got {size}")
        check_fps(fps)
        source_text, from_camera = str(source), is_camera(source)
        redacted_source = redact_url(source_text) if is_url_like(source_text) else source_text
        self.name = f"camera {source_text}" if from_camera else redacted_source
        self.fps = fps or DEFAULT_FPS
        self.trouble: str | None = None
        self.ended, self.dropped = False, 0
        self._newest_frame: LiveFrame | None = None
        self._error: Exception | None = None
        self._changed, self._stop, self._playing = threading.Condition(), threading.Event(), threading.Event()
        self._last_arrival, self._read_count = time.monotonic(), 0
        self.video = None if from_camera or is_stream(source_text) else open_video(source_text, fps)
        self.fps = self.video.fps if self.video else self.fps
        frames: Generator[SourceFrame]
        if self.video is not None:
            frames = ((frame.index, frame.time, frame.image) for frame in self.video)
        elif from_camera:
            images = open_camera(source_text, size, fps, self._report_fault, self._stop)
            frames = ((index, None, image) for index, image in enumerate(images))
        else:
            frames = StreamReader(source_text, self.name, self._report_fault, self._stop).read_frames()
        # A daemon, because a camera's read can block indefinitely, and cannot be interrupted.
        self._thread = threading.Thread(target=self._publish_frames, args=(frames,), daemon=True)
        self._thread.start()
        with self._changed:
            self._changed.wait_for(
                lambda: self._newest_frame or self.ended, CAMERA_OPEN_TIMEOUT if from_camera else OPEN_TIMEOUT
            )
            if self._newest_frame is None:
                self._stop.set()
                raise self._error or ValueError(f"{self.name} sends no frames: check that it is on and not in use")
            self.height, self.width = self._newest_frame.image.shape[:2]

    def read(self, timeout: float | None = None) -> LiveFrame | None:
        """Return the newest unread frame, waiting up to `timeout` seconds. Return None on a timeout or once `ended`.

        A file stays on its first frame until the second call, so that a box can be given for that frame.
        """
        if self._read_count and not self._playing.is_set():
            self._last_arrival = time.monotonic()
            self._playing.set()
        self._read_count += 1
        with self._changed:
            self._changed.wait_for(lambda: self._newest_frame or self.ended, timeout)
            frame, self._newest_frame = self._newest_frame, None
        if frame is None and self._error:
            raise self._error
        if frame is None and not (self.ended or self.trouble or self.video):
            self._report_fault(
                "it has stalled: no new frames" if time.monotonic() - self._last_arrival > STALL_TIMEOUT else None
            )
        return frame

    def pause(self) -> None:
        """Pause a file until the next `read`. A camera or stream continues."""
        self._playing.clear()

    def __iter__(self) -> Iterator[LiveFrame]:
        while (frame := self.read(0.2)) or not self.exhausted:
            if frame:
                yield frame

    @property
    def exhausted(self) -> bool:
        """Whether there is nothing more to `read`, not even an error."""
        return self.ended and self._newest_frame is None and self._error is None

    def close(self) -> None:
        self._stop.set()
        self._playing.set()
        self._thread.join(1.0)

    def __repr__(self) -> str:
        return f"<LiveFeed {self.name!r}: {self.width} x {self.height} at {self.fps:.4g} fps>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _report_fault(self, fault: str | None) -> None:
        if fault != self.trouble:
            self.trouble = fault
            log.log(logging.WARNING if fault else logging.INFO, "%s: %s.", self.name, fault or "it has recovered")

    def _publish_frames(self, frames: Generator[SourceFrame]) -> None:
        try:
            with closing(frames):
                previous_time = due_time = 0.0
                for frame_count, (index, recorded_time, image) in enumerate(frames):
                    if frame_count and recorded_time is not None:
                        if not self._playing.is_set() or frame_count == 1:
                            self._playing.wait()
                            due_time = time.monotonic()
                        due_time = wait_until_due(due_time + recorded_time - previous_time, self._stop)
                    if self._stop.is_set():
                        return
                    self._last_arrival = now = time.monotonic()
                    if frame_count == 0:
                        shape, start_time = image.shape, now
                    elif image.shape != shape:  # a source may change size, or reconnect at another
                        image = letterbox_image(image, (shape[1], shape[0]))
                    self._report_fault(None)
                    previous_time = seconds = now - start_time if recorded_time is None else recorded_time
                    with self._changed:
                        self.dropped += self._newest_frame is not None
                        self._newest_frame = LiveFrame(index, seconds, image, now)
                        self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()
