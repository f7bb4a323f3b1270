"""Running trackers through clips, and scoring their boxes."""

import itertools
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.common import limit_to_one_core
from benchmarks.trackers import Start
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

CHUNK_FRAME_COUNT = 50  # decoded at once, and then given to each tracker in turn


class TrackerRun(NamedTuple):
    """One tracker's results in each frame, the first included."""

    boxes: Array
    confidences: Array
    is_lost: Array
    seconds: float
    """Of the processor's time, in `update`."""


def run_trackers(starts: Sequence[Start], frames: Iterable[Array], box: Array) -> list[TrackerRun]:
    """Start each tracker on `box` in the first frame, and never restart it. The frames are read once."""
    first_frame = next(frames := iter(frames))
    for start in dict.fromkeys(starts):
        start(first_frame, box)(first_frame)  # compile or load, before the timing
    updates = [start(first_frame, box) for start in starts]
    rows, seconds = [[(*box, 1.0, False)] for _ in starts], np.zeros(len(starts))
    for chunk in itertools.batched(frames, CHUNK_FRAME_COUNT, strict=False):
        for index, update in enumerate(updates):
            start_time = time.thread_time()  # the decoder's thread is not counted
            estimates = list(map(update, chunk))
            seconds[index] += time.thread_time() - start_time
            rows[index] += [(*estimate.box, estimate.confidence, estimate.lost) for estimate in estimates]
    return [
        TrackerRun(table[:, :4], table[:, 4], table[:, 5] > 0, elapsed)
        for table, elapsed in zip(np.array(rows, float), seconds, strict=True)
    ]


def compute_auc(boxes: Array, true_boxes: Array) -> float:
    """Return the fraction of frames with the target whose IoU exceeds a threshold, averaged over 21 from 0 to 1."""
    is_present = np.isfinite(true_boxes).all(1)
    return float((compute_iou(boxes, true_boxes)[is_present, None] > np.linspace(0, 1, 21)).mean())


def compute_mask_iou(mask: Array, true_mask: Array) -> float:
    """Return DAVIS's J, which is 1 if both masks are empty."""
    union = np.count_nonzero(mask | true_mask)
    return np.count_nonzero(mask & true_mask) / union if union else 1.0


def create_pool(job_count: int | None) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(job_count, initializer=limit_to_one_core)
