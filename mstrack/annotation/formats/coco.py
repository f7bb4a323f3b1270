"""COCO detection and instance segmentation, with each label's track in `attributes.track_id`.

A video's annotations are first written as JSON lines without ids, from which any selection of videos is assembled.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mstrack.annotation.dataset.record import DatasetRecord, Splits, VideoRecord
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.snapshot import Label
from mstrack.core.masks import CroppedMask

_LINE_START = '{"image_id": '


class CocoLayout(Layout):
    """`has_tracks` lets CVAT join the labels that have one `track_id`, which is right only within one video."""

    def __init__(self, *, masks: bool, image_directory: str = "images/", has_tracks: bool = False) -> None:
        self.name, self.uses_masks, self.needs_masks = "coco --masks" if masks else "coco", masks, masks
        self._image_directory = image_directory
        # CVAT builds a track only from labels that have the attribute `keyframe`, and drops those where it is false.
        self._keyframe_attribute = ', "keyframe": true' if has_tracks else ""

    def get_image_name(self, video: VideoRecord, frame: int) -> str:
        return f"{self._image_directory}{video.get_file_stem(frame)}.jpg"

    def get_label_name(self, video: VideoRecord, frame: int) -> str:
        return f"labels/{video.name}.jsonl"

    def write_labels(self, directory: Path, video: VideoRecord, frames: Iterable[tuple[int, list[Label]]]) -> None:
        """The lines hold only numbers, which an f-string formats several times as fast as `json` does."""
        with (directory / self.get_label_name(video, 0)).open("w", encoding="utf-8", newline="") as file:
            for frame, labels in frames:
                start = f"{_LINE_START}{video.first_image_id + frame}"
                for track_id, class_index, (x, y, w, h), mask in labels:
                    area, segmentation = w * h, "[]"
                    if self.uses_masks:
                        (x, y, w, h), area = mask.box, int(np.count_nonzero(mask.pixels))
                        counts = encode_run_lengths(mask, video.width, video.height)
                        segmentation = f'{{"size": [{video.height}, {video.width}], "counts": {counts}}}'
                    file.write(
                        f'{start}, "category_id": {class_index + 1}, "bbox": [{x:.2f}, {y:.2f}, {w:.2f}, {h:.2f}], '
                        f'"area": {area:.4f}, "iscrowd": 0, "segmentation": {segmentation}, '
                        f'"attributes": {{"track_id": {track_id}{self._keyframe_attribute}}}}}\n'
                    )

    def write_index(
        self, directory: Path, dataset: DatasetRecord, splits: Splits, locate: Callable[[str], Path]
    ) -> None:
        for split, videos in splits.items():
            self.write_file(directory / f"{split}.json", dataset.classes, videos, locate)

    def write_file(
        self, path: Path, classes: Sequence[str], videos: Sequence[VideoRecord], locate: Callable[[str], Path]
    ) -> None:
        """Write the `frames` of `videos` an item at a time, since an hour of video can have millions of labels."""
        annotations = itertools.chain.from_iterable(
            _read_annotations(locate(self.get_label_name(video, 0)), video) for video in videos
        )
        sections: dict[str, Iterable[str]] = {
            "licenses": [],
            "categories": (
                json.dumps({"id": number, "name": name, "supercategory": ""}) for number, name in enumerate(classes, 1)
            ),
            "videos": (json.dumps({"id": video.first_image_id, "name": video.file_name}) for video in videos),
            "images": itertools.chain.from_iterable(map(_format_images, videos)),
            # COCOeval takes id 0 to mean "no match".
            "annotations": (f'{{"id": {number}, {line[1:-1]}' for number, line in enumerate(annotations, 1)),
        }
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write('{"info": ' + json.dumps({"description": ", ".join(video.file_name for video in videos)}))
            for name, items in sections.items():
                file.write(f',\n"{name}": [')
                file.writelines((",\n" if index else "\n") + item for index, item in enumerate(items))
                file.write("]")
            file.write("}\n")


def encode_run_lengths(mask: CroppedMask, width: int, height: int) -> list[int]:
    """Return the lengths of the alternating runs of False and True, down the columns of a `width` x `height` image."""
    columns, rows = np.nonzero(np.diff(mask.pixels.T, axis=1, prepend=False, append=False))
    positions, counts = np.unique((columns + mask.left) * height + rows + mask.top, return_counts=True)
    # A position occurs twice where a run continues in the next column.
    boundaries = positions[(counts == 1) & (positions < width * height)]
    lengths: list[int] = np.diff(boundaries, prepend=0, append=width * height).tolist()
    return lengths


def _format_images(video: VideoRecord) -> Iterator[str]:
    """A file's stem has no character that JSON escapes."""
    shared = f'"video_id": {video.first_image_id}, "width": {video.width}, "height": {video.height}'
    for frame in video.frames:
        yield (
            f'{{"id": {video.first_image_id + frame}, "file_name": "{video.get_file_stem(frame)}.jpg", '
            f'"frame_id": {frame}, {shared}}}'
        )


def _read_annotations(path: Path, video: VideoRecord) -> Iterator[str]:
    starts = {f"{_LINE_START}{video.first_image_id + frame}" for frame in video.frames}
    with path.open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            if not (line.startswith(_LINE_START) and line.endswith("}\n")):
                raise ValueError(f"{path} is damaged, at line {number}: delete it, and export its project again")
            if line[: line.find(",")] in starts:
                yield line
