"""The interface of a training format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path

from mstrack.annotation.dataset.record import DatasetRecord, Splits, VideoRecord
from mstrack.annotation.formats.snapshot import Label, compute_corners
from mstrack.core.arrays import Array
from mstrack.core.polygons import compute_outlines


class Layout(ABC):
    """The files of a dataset: images and labels for each video, and an index of all. Names are relative paths."""

    name: str
    """Videos can share a dataset only if this is equal."""
    uses_masks = False
    """Whether each `Label` is given its mask."""
    needs_masks = False
    """Whether a frame with an empty mask is left out."""

    def get_image_name(self, video: VideoRecord, frame: int) -> str:
        return f"images/{video.get_file_stem(frame)}.jpg"

    @abstractmethod
    def get_label_name(self, video: VideoRecord, frame: int) -> str:
        """Return the file that holds the labels of `frame`."""

    @abstractmethod
    def write_labels(self, directory: Path, video: VideoRecord, frames: Iterable[tuple[int, list[Label]]]) -> None:
        """Write the label files of one video, whose parent directories exist."""

    @abstractmethod
    def write_index(
        self, directory: Path, dataset: DatasetRecord, splits: Splits, locate: Callable[[str], Path]
    ) -> None:
        """Write the files that list the classes and the splits. `locate` returns the path of a label file."""

    def compute_outlines(self, label: Label, size: tuple[int, int]) -> list[Array]:
        """Return the shape that is written for `label`, as (n, 2) polygons in an image of `size`."""
        return compute_outlines(label.mask) if self.needs_masks else [compute_corners(label.box)]
