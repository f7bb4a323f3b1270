"""Dividing a dataset into training and validation frames, so that near-identical frames are not in both."""

import sys
from collections.abc import Sequence

import numpy as np

from mstrack.annotation.dataset.record import SPLIT_NAMES, Split, Splits, VideoRecord
from mstrack.core.arrays import Array

TOLERANCE = 0.5  # whole videos are used if they give the validation fraction to within this part of it
BLOCK_PERIOD, MAX_BLOCK_COUNT = 60.0, 10  # one validation block for each this many seconds of labeled frames
MAX_GAP = 1.0  # seconds between a validation block and the training frames; less in a short video
MIN_GAP = 1.5  # frames

TRAINING_VIDEO, VALIDATION_VIDEO = Split(), Split(blocks=((0, sys.float_info.max),))


def assign_splits(videos: Sequence[VideoRecord], class_count: int, fraction: float) -> None:
    """Set the `split` of each video that has none: as a whole if that comes close to `fraction`, or else in blocks."""
    new_videos = [video for video in videos if video.split is None]
    for video in new_videos:
        video.split = TRAINING_VIDEO
    if not (new_videos and fraction):
        return
    training, validation = (_count_items(members, class_count).sum(0) for members in divide_videos(videos).values())
    selected = _select_validation_videos(_count_items(new_videos, class_count), training, validation, fraction)
    for index, video in enumerate(new_videos):
        if selected is None:
            video.split = split_into_blocks(_get_labeled_times(video), video.fps, fraction)
        elif index in selected:
            video.split = VALIDATION_VIDEO


def divide_videos(videos: Sequence[VideoRecord]) -> Splits:
    splits: Splits = {name: [] for name in SPLIT_NAMES}
    for video in videos:
        memberships = (video.split or TRAINING_VIDEO).compute_membership(np.array(video.times))
        for name, is_member in zip(SPLIT_NAMES, memberships, strict=True):
            if is_member.any():
                splits[name].append(video.select_frames(is_member))
    return splits


def split_into_blocks(times: Array, fps: float, fraction: float) -> Split:
    """Position the validation blocks among the `times` of the frames with a label, so that both splits have objects."""
    if len(times) < 3:
        return TRAINING_VIDEO
    duration = len(times) * float(np.median(np.diff(times)))
    block_count = int(np.clip(duration / BLOCK_PERIOD, 1, np.clip(fraction * len(times), 1, MAX_BLOCK_COUNT)))
    periods = np.array_split(times, min(block_count, len(times) // 3))
    blocks = tuple((period[-max(round(fraction * len(period)), 1)], period[-1]) for period in periods)
    return Split(blocks=blocks, gap=max(min(MAX_GAP, duration / 10), MIN_GAP / fps))


def _get_labeled_times(video: VideoRecord) -> Array:
    return np.array(video.times)[np.any([[0] * len(video.times), *video.label_counts.values()], 0)]


def _count_items(videos: Sequence[VideoRecord], class_count: int) -> Array:
    """Return a row for each video: its number of frames, and then of labels in each class."""
    rows = [(len(video.frames), *video.count_labels(class_count)) for video in videos]
    return np.array(rows, np.int64).reshape(-1, 1 + class_count)


def _select_validation_videos(counts: Array, training: Array, validation: Array, fraction: float) -> set[int] | None:
    """Greedily move rows of `counts` from `training` to `validation`, toward `fraction` of frames and of each class.

    Return their indices, or None if the fraction of frames is not reached. No class loses its last training label.
    """
    totals, selected = np.maximum(training + validation, 1), set[int]()

    def compute_cost(validation_counts: Array) -> Array:
        errors = (validation_counts / totals - fraction) ** 2
        cost: Array = errors[..., 0] + errors[..., 1:].mean(-1)
        return cost

    is_candidate = counts[:, 1:].any(1)
    while (is_candidate := is_candidate & ((counts < training) | (counts == 0)).all(1)).any():
        costs = np.where(is_candidate, compute_cost(validation + counts), np.inf)
        if costs[index := int(costs.argmin())] >= compute_cost(validation):
            break
        training, validation, is_candidate[index] = training - counts[index], validation + counts[index], False
        selected.add(index)
    return selected if abs(validation[0] / totals[0] - fraction) <= TOLERANCE * fraction else None
