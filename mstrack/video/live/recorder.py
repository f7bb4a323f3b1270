"""Recording a live source, on a thread, to a file that is playable at every moment."""

import logging
import queue
import threading
from contextlib import suppress
from pathlib import Path

from mstrack.core.arrays import Image
from mstrack.io.atomic import translate_write_errors
from mstrack.video.writer import VideoWriter

log = logging.getLogger(__name__)

MAX_QUEUE_SIZE = 30  # frames; when the queue is full, frames are dropped so that the feed is not delayed


class Recorder:
    """Encodes frames to a fragmented MP4 file on a thread. `write` and `close` re-raise that thread's errors."""

    def __init__(self, path: Path, size: tuple[int, int], fps: float, crf: int) -> None:
        self.path = path
        self.frame_count = self.dropped_count = 0  # frames passed to `write`, and those of them that were not encoded
        self._writer = VideoWriter(path, size, fps, crf=crf, live=True)
        self._frames: queue.Queue[tuple[Image, float]] = queue.Queue(MAX_QUEUE_SIZE)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._encode_frames, name="mstrack-record", daemon=True)
        self._thread.start()

    def write(self, image: Image, time: float) -> None:
        """Queue `image`, which must not be modified afterward, with its `time` in seconds."""
        self._raise_pending_error()
        self.frame_count += 1
        try:
            self._frames.put_nowait((image, time))
        except queue.Full:
            self.dropped_count += 1

    def close(self) -> None:
        self._frames.shutdown()
        self._thread.join()
        self._raise_pending_error()
        if self.dropped_count:
            log.warning(
                "%s: dropped %d of %d frames, because encoding was too slow. Use a smaller size or a lower rate.",
                self.path,
                self.dropped_count,
                self.frame_count,
            )

    def _raise_pending_error(self) -> None:
        if error := self._error:
            self._error = None
            raise error

    def _encode_frames(self) -> None:
        try:
            with translate_write_errors([self.path]), self._writer, suppress(queue.ShutDown):
                while True:
                    self._writer.write(*self._frames.get())
        except Exception as error:
            self._error = error
