"""What a dataset stores of each video, so that another can be added without the earlier projects."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from mstrack.annotation.formats.snapshot import get_frame_name
from mstrack.core.arrays import Array
from mstrack.video.base import TIME_TOLERANCE

SPLIT_NAMES = "train", "val"
DEFAULT_VALIDATION_FRACTION = 0.2
MAX_NAME_LENGTH = 40  # characters of a video's name that are used in file names

type Count = Annotated[int, Field(ge=0, lt=2**40)]
type Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]


class Split(BaseModel, frozen=True):
    """The (first, last) times of a video's validation `blocks`, and the `gap` around each, in seconds."""

    blocks: tuple[tuple[FiniteFloat, FiniteFloat], ...] = ()
    gap: FiniteFloat = 0

    def compute_membership(self, times: Array) -> tuple[Array, Array]:
        """Return whether each time is for training, and whether it is for validation. One in a gap is for neither."""
        is_training, is_validation = np.ones(len(times), bool), np.zeros(len(times), bool)
        gap = self.gap + TIME_TOLERANCE
        for first, last in self.blocks:
            is_validation |= (times >= first) & (times <= last)
            is_training &= (times < first - gap) | (times > last + gap)
        return is_training, is_validation


class Sample(BaseModel):
    """A label for the contact sheet, with the polygons of its exported shape."""

    frame: Count
    track_id: int
    class_index: Count
    confidence: FiniteFloat
    outlines: Annotated[list[Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1)]], Field(min_length=1)]


class VideoRecord(BaseModel):
    fingerprint: str
    name: Annotated[str, Field(pattern=re.compile(r"^[\w-]+\Z"))]
    """Unique in the dataset."""
    has_prefix: bool
    """Whether its files start with `name`. Those of a video that started a dataset alone do not."""
    first_image_id: Count
    """COCO's id of frame 0."""
    file_name: str
    width: Count
    height: Count
    frame_count: Count
    fps: Annotated[FiniteFloat, Field(gt=0)]
    split: Split | None = None
    has_images: bool = False
    track_classes: dict[int, Count] = {}
    frames: list[Count] = []
    """Those that are exported."""
    times: list[Annotated[float, Field(gt=-1e9, lt=1e9)]] = []
    """Of `frames`, in seconds."""
    label_counts: dict[Count, list[Count]] = {}
    """By class index, the number of labels in each of `frames`."""
    samples: list[Sample] = []
    uncertain_samples: list[Sample] = []

    def get_file_stem(self, frame: int) -> str:
        return f"{self.name}_{get_frame_name(frame)}" if self.has_prefix else get_frame_name(frame)

    def select_frames(self, is_selected: Array) -> Self:
        """Return a copy with only those of `frames` for which `is_selected` is True."""

        def select_values(values: list[int] | list[float]) -> object:
            return np.array(values)[is_selected].tolist()

        label_counts = {index: select_values(counts) for index, counts in self.label_counts.items()}
        columns = {"frames": select_values(self.frames), "times": select_values(self.times)}
        return self.model_copy(update={"label_counts": label_counts, **columns})

    def count_labels(self, class_count: int) -> list[int]:
        return [sum(self.label_counts.get(index, ())) for index in range(class_count)]


class DatasetRecord(BaseModel):
    format: str
    classes: list[str] = []
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = DEFAULT_VALIDATION_FRACTION
    videos: list[VideoRecord] = []

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for video in self.videos:
            if {len(video.times), *map(len, video.label_counts.values())} != {len(video.frames)}:
                raise ValueError(f"the columns of {video.name} differ in length")
            sample_classes = (sample.class_index for sample in video.samples + video.uncertain_samples)
            if max([-1, *video.track_classes.values(), *video.label_counts, *sample_classes]) >= len(self.classes):
                raise ValueError(f"{video.name} has a class index that is not among the {len(self.classes)} classes")
        return self


type Splits = dict[str, list[VideoRecord]]
"""By the name of a split, each video with only its frames in that split."""


def create_video_name(file_name: str, fingerprint: str, used_names: Collection[str]) -> str:
    """Return a name that is valid in any file system, and that differs from `used_names` in more than case."""
    stem = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", Path(file_name).stem))[:MAX_NAME_LENGTH]
    stem, used_keys = stem.strip("_-") or "video", {name.casefold() for name in used_names}
    return next(
        name
        for name in (stem, f"{stem}_{fingerprint[:8]}", f"{stem}_{fingerprint}")
        if name.casefold() not in used_keys
    )
