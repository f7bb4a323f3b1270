"""A video's frames as JPEG, by index."""

import threading

import cv2
import numpy as np

from mstrack.core.arrays import Image
from mstrack.video.base import Video
from mstrack.video.frame_cache import FrameCursor

CAPACITY = 64  # images; about 100 MB at 4K
LOOKBEHIND_COUNT = 16  # frames before the requested one that may be cached with it
JPEG_QUALITY = 92


class JpegCache:
    """Keeps the most recently encoded frames. It is thread-safe."""

    def __init__(self, video: Video) -> None:
        self._cursor = FrameCursor(video)
        self._lock = threading.Lock()
        self._images: dict[int, bytes] = {}

    def get_jpeg(self, index: int) -> bytes:
        with self._lock:
            if index not in self._images:
                self._load_frame(index)
            if index not in self._images:
                raise ValueError(f"frame {index} is damaged: choose another frame")
            return self._images[index]

    def decode_image(self, index: int) -> Image:
        """Return the frame as the page displays it. For a cached frame, this avoids a seek in the video."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.get_jpeg(index), np.uint8), cv2.IMREAD_COLOR))

    def close(self) -> None:
        with self._lock:
            self._cursor.close()

    def _load_frame(self, index: int) -> None:
        lookbehind_start = max(index - LOOKBEHIND_COUNT, 0)
        is_stepping_back = index + 1 in self._images  # then one seek should serve the following steps too
        for frame in self._cursor.iterate_frames(range(lookbehind_start if is_stepping_back else index, index + 1)):
            if frame.index >= lookbehind_start:
                _, content = cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
                self._images.pop(frame.index, None)
                self._images[frame.index] = content.tobytes()
                if len(self._images) > CAPACITY:
                    del self._images[next(iter(self._images))]
