"""An indexed PNG for each frame, in the directories and colors of DAVIS."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
lazy from PIL import Image as Pillow

from mstrack.annotation.dataset.record import DatasetRecord, Splits, VideoRecord
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.snapshot import Label

MAX_OBJECT_COUNT = 254  # 0 is the background, and readers ignore 255
# The bits of an index are distributed in turn to red, green and blue, from the highest bit of each.
_PALETTE = bytes(
    sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for index in range(256) for channel in range(3)
)


class PngLayout(Layout):
    name, uses_masks, needs_masks = "png", True, True

    def get_image_name(self, video: VideoRecord, frame: int) -> str:
        return f"JPEGImages/{_get_stem(video, frame)}.jpg"

    def get_label_name(self, video: VideoRecord, frame: int) -> str:
        return f"Annotations/{_get_stem(video, frame)}.png"

    def write_labels(self, directory: Path, video: VideoRecord, frames: Iterable[tuple[int, list[Label]]]) -> None:
        """Where masks overlap, the smaller is in front, so that it does not disappear."""
        indices = _assign_indices(video)
        for frame, labels in frames:
            pixels = np.zeros((video.height, video.width), np.uint8)
            for label in sorted(labels, key=lambda label: -np.count_nonzero(label.mask.pixels)):
                pixels[label.mask.slices][label.mask.pixels] = indices[label.track_id]
            image = Pillow.fromarray(pixels)
            image.putpalette(_PALETTE)
            image.save(directory / self.get_label_name(video, frame))

    def write_index(
        self, directory: Path, dataset: DatasetRecord, splits: Splits, locate: Callable[[str], Path]
    ) -> None:
        for split, videos in splits.items():
            lines = (
                f"{self.get_image_name(video, frame)} {self.get_label_name(video, frame)}\n"
                for video in videos
                for frame in video.frames
            )
            (directory / f"{split}.txt").write_bytes("".join(lines).encode())
        objects = {
            video.name: {
                "objects": {
                    index: {"category": dataset.classes[video.track_classes[track_id]], "track_id": track_id}
                    for track_id, index in _assign_indices(video).items()
                }
            }
            for video in dataset.videos
        }
        (directory / "meta.json").write_bytes(json.dumps({"videos": objects}, indent=2).encode() + b"\n")


def _get_stem(video: VideoRecord, frame: int) -> str:
    """All of a video's names have one length, since readers sort them as text."""
    return f"{video.name}/{frame:0{max(len(str(video.frame_count - 1)), 5)}d}"


def _assign_indices(video: VideoRecord) -> dict[int, int]:
    """Return the pixel value of each track: its id, or its rank from 1 if any id is no valid value."""
    track_ids = sorted(video.track_classes)
    if len(track_ids) > MAX_OBJECT_COUNT:
        raise ValueError(
            f"the project of {video.file_name} has {len(track_ids)} tracks, over the limit of {MAX_OBJECT_COUNT} in "
            "an indexed PNG: export COCO with masks instead"
        )
    keeps_ids = all(1 <= track_id <= MAX_OBJECT_COUNT for track_id in track_ids)
    return {track_id: track_id if keeps_ids else rank for rank, track_id in enumerate(track_ids, 1)}
