"""A detector's results as users pass them, and tracks as supervision's `Detections`."""

import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array
from mstrack.core.boxes import MAX_SIZE_RATIO, compute_visible_fraction
from mstrack.tracking.results import Estimate

MAX_DETECTIONS = 10_000  # in one frame


@runtime_checkable
class SupervisionDetections(Protocol):
    """What mstrack reads of a `supervision.Detections`."""

    xyxy: Any
    confidence: Any
    class_id: Any
    data: Any


type Detections = ArrayLike | SupervisionDetections
"""(N, 4) rows of x, y, w, h in pixels; (N, 5) with a score; or a `supervision.Detections`."""


class Category(NamedTuple):
    """A detection's class. Detections and tracks of different categories never match."""

    label: str = ""
    class_id: int | None = None
    """That of a `supervision.Detections`."""


class DetectionSet(NamedTuple):
    """One frame's checked detections: (n, 4) `boxes`, (n,) `scores`, which may all be NaN, and n `categories`."""

    boxes: Array
    scores: Array
    categories: list[Category]


def as_detection_set(
    detections: Detections | DetectionSet, labels: Sequence[str | int] | None, frame_size: tuple[int, int]
) -> DetectionSet:
    """Check `detections`, and drop those with no area in a frame of `frame_size`, as detectors give at its border."""
    if isinstance(detections, DetectionSet):
        return detections
    if isinstance(detections, SupervisionDetections):
        corners = np.asarray(detections.xyxy, float)
        score_columns = [] if detections.confidence is None else [detections.confidence]
        rows = _as_rows(np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2], *score_columns]), frame_size)
        class_ids = [None] * len(rows) if detections.class_id is None else np.asarray(detections.class_id).tolist()
        labels = detections.data.get("class_name", detections.class_id) if labels is None else labels
    else:
        rows = _as_rows(detections, frame_size)
        class_ids = [None] * len(rows)
    if isinstance(labels, str) or labels is None:
        labels = [labels or ""] * len(rows)
    if len(labels) != len(rows):
        raise ValueError(f"there are {len(labels)} labels for {len(rows)} detections: give one for each, or one string")
    is_usable = (compute_visible_fraction(rows[:, :4], *frame_size) > 0) & (rows[:, 2:4].max(1) >= 1)
    if len(rows) and rows[:, 2:4].any() and abs(rows[:, :4]).max() <= 1:
        raise ValueError("every detection is within 0..1: give x, y, w, h in pixels, not fractions of the frame")
    scores = rows[:, 4] if rows.shape[1] == 5 else np.full(len(rows), np.nan)
    categories = [Category(str(labels[index]), class_ids[index]) for index in np.flatnonzero(is_usable).tolist()]
    return DetectionSet(rows[is_usable, :4], scores[is_usable], categories)


def _as_rows(detections: ArrayLike, frame_size: tuple[int, int]) -> Array:
    expected = "detections must be (N, 4) rows of x, y, w, h, or (N, 5) with a score"
    try:
        rows = np.asarray(detections).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise ValueError(f"{expected}, in rows of equal length, got {reprlib.repr(detections)}") from None
    if rows.size == 0:
        return np.empty((0, 4))
    if rows.ndim != 2 or rows.shape[1] not in (4, 5):
        raise ValueError(f"{expected}, got shape {rows.shape}: put one box in a list, and pass classes as labels")
    if len(rows) > MAX_DETECTIONS:
        raise ValueError(f"{len(rows):,} detections is past the limit of {MAX_DETECTIONS:,}: keep the highest scores")
    for is_invalid, cause in (
        (~np.isfinite(rows), "contains NaN or infinity: remove it"),
        (rows[:, 2:4] < 0, "has a negative size: give x, y, w, h, with the top-left corner first"),
        (rows[:, 2:4] > np.multiply(frame_size, MAX_SIZE_RATIO), "is far larger than the frame: give its pixels"),
    ):
        if is_invalid.any():
            index = int(is_invalid.any(1).argmax())
            raise ValueError(f"row {index} of detections, {rows[index].tolist()}, {cause}")
    return rows


def create_supervision_detections(estimates: dict[int, Estimate], categories: Sequence[Category]) -> Any:
    """Return a `supervision.Detections`. Each of `categories` has a class id."""
    try:
        import supervision
    except ImportError:
        raise ValueError("to_detections needs the supervision package: pip install supervision") from None
    boxes = np.reshape([estimate.box for estimate in estimates.values()], (-1, 4))
    return supervision.Detections(
        xyxy=np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], dtype=np.float32),
        confidence=np.array([estimate.confidence for estimate in estimates.values()], np.float32),
        class_id=np.array([category.class_id for category in categories], int),
        tracker_id=np.array(list(estimates), int),
        data={"class_name": np.array([category.label for category in categories], str)},
    )
