"""Assigning one frame's detections to tracks, and choosing those that start new ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_centers, compute_iou
from mstrack.tracking.association.detections import DetectionSet
from mstrack.tracking.association.track import Track
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import AssociationParameters

MIN_WEAK_IOU = 0.5  # for a detection with a low score to continue a track
WEAK_WEIGHT, STALE_WEIGHT = 0.5, 0.8  # of the similarity: for such a detection, and for a lost or a missed track
MAX_SIZE_RATIO = 1.4  # between a lost track and a detection that is compared with it by appearance
MAX_COMPARISON_COUNT = 4  # the nearest detections that a lost track is compared with


class Match(NamedTuple):
    track: Track
    detection_index: int
    iou: float
    """With the tracked box."""


def match_detections(
    frame: FrameContext, tracks: Sequence[Track], detections: DetectionSet, parameters: AssociationParameters
) -> list[Match]:
    """Match by overlap with the tracked and the extrapolated boxes, and then lost tracks by appearance.

    The scores of `detections` are relative, as in `AssociationParameters`.
    """
    if not tracks or not detections.categories:
        return []
    boxes, is_strong = detections.boxes, detections.scores >= parameters.min_score
    tracked_boxes = np.array([track.tracker.estimate.box for track in tracks])
    predicted_boxes = np.array([track.predict_box() for track in tracks])
    is_lost, is_missed = np.array([(track.tracker.estimate.lost, track.miss_count > 0) for track in tracks]).T[
        ..., None
    ]
    is_allowed = _compare_categories(tracks, detections)
    tracked_ious, predicted_ious = (compute_iou(each[:, None], boxes) for each in (tracked_boxes, predicted_boxes))
    ious = np.maximum(tracked_ious, predicted_ious)
    similarities = np.where(is_lost, STALE_WEIGHT * ious, ious / 2 + (tracked_ious + predicted_ious) / 4)
    similarities *= np.where(is_missed, STALE_WEIGHT, 1) * np.where(is_strong, 1, WEAK_WEIGHT)
    pairs = _assign(similarities * is_allowed * (ious > np.where(is_strong, parameters.min_iou, MIN_WEAK_IOU)))

    is_free = is_allowed & is_lost & is_strong
    for row, column in pairs:
        is_free[row] = is_free[:, column] = False
    similarities[:] = 0
    for row in np.flatnonzero(is_free.any(1)).tolist():
        columns = np.flatnonzero(is_allowed[row])
        similarities[row, columns] = _compare_appearance(
            frame, tracks[row], boxes[columns], is_free[row, columns], parameters
        )
    return [Match(tracks[row], column, tracked_ious[row, column]) for row, column in pairs + _assign(similarities)]


def _compare_appearance(
    frame: FrameContext, track: Track, boxes: Array, is_free: Array, parameters: AssociationParameters
) -> Array:
    """Return the similarity of a lost `track` to each of `boxes`. It is 0 except for one free box that stands out.

    Among look-alikes, a high score says little, so the boxes that have other tracks are compared too.
    """
    last_box, similarities = track.predict_box(), np.zeros(len(boxes))
    origins = compute_centers(np.array([track.tracker.estimate.box, last_box]))
    distances = np.linalg.norm(origins[:, None] - compute_centers(boxes), axis=2).min(0) / track.full_side
    sides, last_side = np.sqrt(boxes[:, 2:].prod(1)), np.sqrt(last_box[2:].prod())
    is_candidate = is_free & (distances < parameters.search_radius)
    is_candidate &= (sides > last_side / MAX_SIZE_RATIO) & (sides < track.full_side * MAX_SIZE_RATIO)
    if is_candidate.any():
        nearest = np.lexsort((distances, ~is_candidate))[:MAX_COMPARISON_COUNT]
        scores = np.array([track.tracker.score_in_context(frame, Box(*box)) for box in boxes[nearest].tolist()])
        best, second_score = nearest[scores.argmax()], np.sort(scores)[:-1].max(initial=0)
        if is_candidate[best] and scores.max() > max(
            parameters.min_appearance_score, parameters.appearance_margin * second_score
        ):
            similarities[best] = scores.max() / (1 + distances[best])
    return similarities


def select_new_detections(
    detections: DetectionSet, matches: Sequence[Match], parameters: AssociationParameters, max_count: int
) -> list[int]:
    """Return the indices of the detections that start tracks, best first. A second box on one object starts none."""
    boxes, scores, categories = detections
    is_free, indices = scores >= parameters.min_score, list[int]()

    def suppress_duplicates(index: int) -> None:
        for other in np.flatnonzero(is_free & (compute_iou(boxes[index], boxes) > parameters.duplicate_iou)):
            is_free[other] = categories[other] != categories[index]

    is_free[[match.detection_index for match in matches]] = False
    for match in matches if is_free.any() else ():
        suppress_duplicates(match.detection_index)
    for index in np.argsort(-scores, kind="stable").tolist():
        if is_free[index] and len(indices) < max_count:
            indices.append(index)
            suppress_duplicates(index)
    return indices


def _compare_categories(tracks: Sequence[Track], detections: DetectionSet) -> Array:
    """Return (tracks, detections) whether they may match. A track that was added by hand has every category."""
    codes = {category: code for code, category in enumerate(detections.categories)}
    track_codes = np.array([[codes.get(track.category, -1) if track.category else -2] for track in tracks])
    is_allowed: Array = (track_codes == [codes[category] for category in detections.categories]) | (track_codes == -2)
    return is_allowed


def _assign(similarities: Array) -> list[tuple[int, int]]:
    """Return the rows and columns of the one-to-one assignment with the highest sum, without the pairs at 0."""
    if not similarities.any():
        return []
    rows, columns = linear_sum_assignment(similarities, maximize=True)
    return [
        (row, column)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if similarities[row, column] > 0
    ]
