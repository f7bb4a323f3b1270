"""The base class of videos whose frames are still images."""

import itertools
from abc import abstractmethod
from collections.abc import Generator
from pathlib import Path

import numpy as np

from mstrack.core.arrays import Image
from mstrack.core.intensity import FULL_RANGE, estimate_range
from mstrack.core.threads import get_thread_count, parallel_map
from mstrack.video.base import DEFAULT_FPS, Frame, Video, select_sample_indices

MAX_THREADS = 8  # each holds a decoded image


class ImageSequence(Video):
    """Images of one size at a constant rate. Those of a high bit depth share one intensity range."""

    def __init__(self, path: Path, frame_count: int, fps: float | None) -> None:
        self.path, self.fps = path, fps or DEFAULT_FPS
        self.times = np.arange(frame_count) / self.fps
        first = self._decode_image(0, keep_depth=True)
        self.height, self.width = first.shape[:2]
        self.stored_size = self.width, self.height
        self._intensity_range = FULL_RANGE
        if first.dtype != np.uint8:
            others = (self._try_decode_image(index, True) for index in select_sample_indices(frame_count)[1:])
            samples = (image for image in others if image is not None and image.dtype == first.dtype)
            self._intensity_range = estimate_range(itertools.chain([first], samples))

    @abstractmethod
    def _decode_image(self, index: int, *, keep_depth: bool) -> Image:
        """Return a BGR image, or raise ValueError. Unless `keep_depth`, uint16 may be reduced to uint8."""

    @abstractmethod
    def _get_image_name(self, index: int) -> str:
        """Return the name of an image in error messages."""

    def _read(self, start: int, stop: int) -> Generator[Frame]:
        for indices in itertools.batched(range(start, stop), min(get_thread_count(None), MAX_THREADS), strict=False):
            for index, image in zip(indices, parallel_map(self._read_uint8_image, indices), strict=True):
                if image is None:
                    continue
                if image.shape[:2] != (self.height, self.width):
                    raise ValueError(
                        f"{self._get_image_name(index)} is {image.shape[1]} x {image.shape[0]}, but the first frame "
                        f"is {self.width} x {self.height}: resize it, or remove it"
                    )
                yield Frame(index, float(self.times[index]), image)

    def _read_uint8_image(self, index: int) -> Image | None:
        image = self._try_decode_image(index, self._intensity_range != FULL_RANGE)
        return image if image is None or image.dtype == np.uint8 else self._intensity_range.convert_to_uint8(image)

    def _try_decode_image(self, index: int, keep_depth: bool) -> Image | None:
        try:
            return self._decode_image(index, keep_depth=keep_depth)
        except ValueError:
            return None
