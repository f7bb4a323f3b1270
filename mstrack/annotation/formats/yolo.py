"""YOLO datasets of boxes, polygons or rotated boxes: a label file for each frame, two lists, and data.yaml."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2

from mstrack.annotation.dataset.record import DatasetRecord, Splits, VideoRecord
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.snapshot import Label, compute_corners
from mstrack.core.arrays import Array
from mstrack.core.polygons import compute_single_polygon

RESOLUTION = 10**6  # steps in the image's side: six decimals


class YoloLayout(Layout):
    name = "yolo"

    def get_label_name(self, video: VideoRecord, frame: int) -> str:
        return f"labels/{video.get_file_stem(frame)}.txt"

    def write_labels(self, directory: Path, video: VideoRecord, frames: Iterable[tuple[int, list[Label]]]) -> None:
        size = video.width, video.height
        for frame, labels in frames:
            text = "".join([f"{label.class_index} {self.format_shape(label, size)}\n" for label in labels])
            with open(f"{directory}/{self.get_label_name(video, frame)}", "wb") as file:  # noqa: PTH123
                file.write(text.encode())

    def format_shape(self, label: Label, size: tuple[int, int]) -> str:
        x, y, w, h = normalize_box(label.box, size)
        return f"{x:.6f} {y:.6f} {w:.6f} {h:.6f}"

    def write_index(
        self, directory: Path, dataset: DatasetRecord, splits: Splits, locate: Callable[[str], Path]
    ) -> None:
        for split, videos in splits.items():
            # Ultralytics resolves a leading "./" against the list's own directory.
            lines = (f"./{self.get_image_name(video, frame)}\n" for video in videos for frame in video.frames)
            (directory / f"{split}.txt").write_bytes("".join(lines).encode())
        names = json.dumps(dataset.classes, ensure_ascii=False)  # YAML reads JSON, but for its surrogate pairs
        names = "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in names)
        validation = "val.txt" if dataset.validation_fraction else "train.txt  # exported with --val 0"
        (directory / "data.yaml").write_bytes(f"train: train.txt\nval: {validation}\nnames: {names}\n".encode())


class YoloSegmentationLayout(YoloLayout):
    name, uses_masks, needs_masks = "yolo-seg", True, True

    def format_shape(self, label: Label, size: tuple[int, int]) -> str:
        return _format_polygon(compute_single_polygon(label.mask), size)  # a second line would be a second object


class YoloRotatedBoxLayout(YoloLayout):
    name, uses_masks = "yolo-obb", True

    def format_shape(self, label: Label, size: tuple[int, int]) -> str:
        return _format_polygon(self.compute_outlines(label, size)[0], size)

    def compute_outlines(self, label: Label, size: tuple[int, int]) -> list[Array]:
        """A corner outside the image is moved to its border, since the format allows only 0 to 1."""
        if label.mask.is_empty:
            return [compute_corners(label.box)]
        return [(cv2.boxPoints(label.mask.compute_rotated_box()).astype(float) + 0.5).clip(0, size)]


def _format_polygon(polygon: Array, size: tuple[int, int]) -> str:
    return " ".join([f"{value:.6f}" for value in (polygon / size).ravel().tolist()])


def normalize_box(box: Sequence[float], size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Return the center and sides as fractions of the image. A side shrinks if rounding would put an edge outside."""
    x, y, w, h = box
    x_scale, y_scale = RESOLUTION / size[0], RESOLUTION / size[1]
    x, y = round((x + w / 2) * x_scale), round((y + h / 2) * y_scale)
    w, h = min(round(w * x_scale), 2 * x, 2 * (RESOLUTION - x)), min(round(h * y_scale), 2 * y, 2 * (RESOLUTION - y))
    return x / RESOLUTION, y / RESOLUTION, w / RESOLUTION, h / RESOLUTION
