"""The clips that have a true box in each frame, and their division into folds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.common import get_data_directory
from mstrack import open_video
from mstrack.core.arrays import Array
from mstrack.core.masks import CroppedMask

DATA_SETS = "tracking", "tracking-extra", "masks"


class Clip(NamedTuple):
    data_set: str
    name: str

    @property
    def footage(self) -> str:
        """Equal for clips that are cut from one recording, such as group2_1 and group2_2."""
        return re.sub(r"_\d+$", "", self.name)

    def load_boxes(self) -> Array:
        """Return the (frames, 4) true boxes, with NaN where the target is absent."""
        if self.data_set != "masks":
            return np.loadtxt(get_data_directory(self.data_set) / f"{self.name}.txt", delimiter=",")
        masks = map(CroppedMask.from_array, self.load_masks())
        return np.array([[np.nan] * 4 if mask.is_empty else mask.box for mask in masks], float)

    def load_masks(self) -> Array:
        """Return the (frames, H, W) true masks of a clip of the data set `masks`."""
        return np.load(get_data_directory(self.data_set) / f"{self.name}.npz")["masks"]

    def iterate_frames(self, stop: int | None = None) -> Iterator[Array]:
        video = open_video(get_data_directory(self.data_set) / f"{self.name}.mp4")
        return (frame.image for frame in video.frames(0, stop))


def list_clips(data_sets: Iterable[str] = DATA_SETS) -> list[Clip]:
    return [Clip(name, path.stem) for name in data_sets for path in sorted(get_data_directory(name).glob("*.mp4"))]


def assign_folds(clips: Sequence[Clip], fold_count: int) -> Array:
    """Return each clip's fold. Clips of the same footage share one, and each data set is spread evenly."""
    footage = list(dict.fromkeys(clip.footage for clip in clips))
    return np.array([footage.index(clip.footage) % fold_count for clip in clips])
