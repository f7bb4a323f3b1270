"""A dataset's counts by class and split."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mstrack.annotation.dataset.record import DatasetRecord, Splits

log = logging.getLogger(__name__)

SUMMARY_NAME = "summary.json"


class Summary:
    """The numbers of images and labels in each of `splits`."""

    def __init__(self, dataset: DatasetRecord, splits: Splits) -> None:
        self._dataset, class_count = dataset, len(dataset.classes)
        self._video_image_counts = {
            split: {video.name: len(video.frames) for video in videos} for split, videos in splits.items()
        }
        self._image_counts = {split: sum(counts.values()) for split, counts in self._video_image_counts.items()}
        totals = {
            split: np.sum([[0] * class_count, *(video.count_labels(class_count) for video in videos)], 0).tolist()
            for split, videos in splits.items()
        }
        self._label_counts = {
            label: {split: counts[index] for split, counts in totals.items()}
            for index, label in enumerate(dataset.classes)
        }

    def write_file(self, directory: Path) -> None:
        videos = {
            video.name: {"file": video.file_name}
            | {split: counts.get(video.name, 0) for split, counts in self._video_image_counts.items()}
            for video in self._dataset.videos
        }
        content = {"images": self._image_counts, "labels": self._label_counts, "videos": videos}
        (directory / SUMMARY_NAME).write_bytes(json.dumps(content, ensure_ascii=False, indent=2).encode() + b"\n")

    def log_counts(self, out: Path) -> None:
        """Log a table, and warn of what would make training fail or mislead."""
        rows: dict[str, Iterable[object]] = {
            "": self._image_counts,
            "videos": map(len, self._video_image_counts.values()),
            "images": self._image_counts.values(),
            **{f"class {label!r}": counts.values() for label, counts in self._label_counts.items()},
        }
        width = max(map(len, rows))
        log.info("\n".join(title.ljust(width) + "".join(f"{cell:>9}" for cell in row) for title, row in rows.items()))
        for split in self._image_counts if self._dataset.validation_fraction else ():
            absent = [label for label, counts in self._label_counts.items() if any(counts.values()) > counts[split]]
            if not self._image_counts[split]:
                log.warning("%s has too few labeled frames to split: %s is empty", out, split)
            elif absent:
                log.warning("%s: %s has no label of %s: add another video of each", out, split, _join_labels(absent))
        spellings: dict[str, list[str]] = {}
        for label, counts in self._label_counts.items():
            if any(counts.values()):
                spellings.setdefault(label.casefold(), []).append(label)
        for labels in spellings.values():
            if len(labels) > 1:
                log.warning("%s: %s are separate classes: rename the tracks if they are one", out, _join_labels(labels))


def _join_labels(labels: list[str]) -> str:
    return ", ".join(map(repr, labels))
