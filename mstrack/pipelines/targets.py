"""Labeled targets, and the conversion of their estimates to rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array
from mstrack.core.validation import as_finite_array
from mstrack.io.track_records import FrameRows, Row, State, as_label
from mstrack.pipelines.settings import Settings
from mstrack.tracking.association.detections import DetectionSet
from mstrack.tracking.multi_tracker import MAX_TARGETS, MultiTracker
from mstrack.video.base import Frame


def pair_boxes_with_labels(boxes: ArrayLike, labels: Sequence[str]) -> list[tuple[Array, str]]:
    """Pair one box or an (N, 4) array of `boxes` with `labels`: one for each box, or one for all."""
    values = as_finite_array(boxes, "box")
    box_list = list(values) if values.ndim == 2 else [values]
    if len(box_list) > MAX_TARGETS:
        raise ValueError(
            f"{len(box_list):,} boxes is past the limit of {MAX_TARGETS:,} targets: track them in several runs"
        )
    names = [labels] if isinstance(labels, str) else list(labels) or [""]
    if len(names) not in (1, len(box_list)):
        raise ValueError(f"there are {len(names)} labels for {len(box_list)} boxes: give one for each, or one for all")
    return list(zip(box_list, [as_label(name) for name in names] * (len(box_list) // len(names)), strict=True))


def has_boxes(boxes: ArrayLike | None) -> bool:
    return boxes is not None and np.size(np.asarray(boxes, object)) > 0


def get_detection_label(labels: Sequence[str], box_count: int) -> str:
    """Return the label for detections without a class: `labels` if it is a string, or the only one without boxes."""
    if isinstance(labels, str):
        return as_label(labels)
    if box_count == 0 and len(labels) > 1:
        raise ValueError(
            f"there are {len(labels)} labels and no boxes: give one, for the detections that have no class"
        )
    return as_label(labels[0] if box_count == 0 and len(labels) else "")


class LabeledTargets:
    """A MultiTracker with a label for each track id. `detection_label` is for detections without a class."""

    def __init__(self, settings: Settings, detection_label: str = "") -> None:
        self.tracker = MultiTracker(settings.preset, adapt_size=settings.adapt_size, masks=settings.masks)
        self._detection_label = detection_label
        self._labels: dict[int, str] = {}  # of the targets from `add`

    def add(self, frame: Frame, box: ArrayLike, label: str = "") -> int:
        track_id = self.tracker.add(frame.image, box)
        self._labels[track_id] = as_label(label)
        return track_id

    def remove(self, track_id: int) -> None:
        self.tracker.remove(track_id)
        self._labels.pop(track_id, None)

    def start(self, frame: Frame, labeled_boxes: Sequence[tuple[Array, str]], detections: DetectionSet | None) -> None:
        """Add the first frame's boxes, and then start tracks on those of its `detections` that match none of them."""
        boxes = {self.add(frame, box, label): box for box, label in labeled_boxes}
        if detections is not None:
            self.update(frame, detections)
            for track_id, box in boxes.items():  # the update has moved them slightly
                self.tracker.correct(track_id, frame.image, box)

    def update(self, frame: Frame, detections: DetectionSet | None = None) -> None:
        self.tracker.update(frame.image, detections)

    def get_rows(self, frame: Frame) -> FrameRows:
        """Return the latest estimates as rows of `frame`. A track that a detection started has none while hidden."""
        rows = FrameRows()
        for track_id, tracker in self.tracker.trackers.items():
            box, confidence, lost = tracker.estimate
            if track_id in self._labels or not lost:
                label = self._labels.get(track_id) or as_label(self.tracker.labels[track_id] or self._detection_label)
                state: State = "lost" if lost else "tracked"
                rows.append(Row(frame.index, frame.time, track_id, label, box, confidence, state))
                if tracker.cropped_mask is not None and not lost:
                    rows.masks[track_id], rows.rotated_boxes[track_id] = tracker.cropped_mask, tracker.rotated_box
        return rows
