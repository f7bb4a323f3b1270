"""Whether a tracker knows that it is wrong: on clips cropped so that the target leaves, and on whole clips."""

import argparse
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.clips import DATA_SETS, Clip, list_clips
from benchmarks.common import print_table
from benchmarks.cropping import MAX_ABSENT_FRACTION, MAX_FRAME_COUNT, MIN_PRESENT_FRACTION, Crop, choose_crop
from benchmarks.evaluation import TrackerRun, compute_auc, create_pool, run_trackers
from benchmarks.trackers import TRACKERS, Start
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

MIN_HIT_IOU = 0.3
OFF_TARGET_IOU, RIGHT_IOU, HIGH_CONFIDENCE = 0.1, 0.5, 0.8


class ClipResult(NamedTuple):
    """Of one tracker on one clip."""

    exit_scores: tuple[float, float, float] | None
    """As `score_exits` returns them, if the clip has a usable crop."""
    data_set: str
    auc: float
    ious: Array
    """In each frame of the whole clip that has the target, except the first."""
    confidences: Array


def score_exits(run: TrackerRun, true_boxes: Array, crop: Crop) -> tuple[float, float, float]:
    """Return the fraction of absent frames with a reported box, the precision, and the recall."""
    visible_boxes, fractions = crop.crop_boxes(true_boxes)
    boxes = crop.clip_boxes(run.boxes)
    is_reported, is_absent, is_present = ~run.is_lost, fractions < MAX_ABSENT_FRACTION, fractions > MIN_PRESENT_FRACTION
    hit_count = (compute_iou(boxes[is_present], visible_boxes[is_present]) > MIN_HIT_IOU)[is_reported[is_present]].sum()
    precision = hit_count / max((is_reported & (is_absent | is_present)).sum(), 1)
    return is_reported[is_absent].mean(), precision, hit_count / is_present.sum()


def measure_clip(starts: Sequence[Start], clip: Clip) -> list[ClipResult]:
    true_boxes, exit_scores = clip.load_boxes(), [None] * len(starts)
    height, width = next(clip.iterate_frames(1)).shape[:2]
    if crop := choose_crop(boxes := true_boxes[:MAX_FRAME_COUNT], width, height):
        frames = (crop.crop_frame(frame).copy() for frame in clip.iterate_frames(len(boxes)))
        exit_scores = [
            score_exits(run, boxes, crop) for run in run_trackers(starts, frames, crop.crop_boxes(boxes)[0][0])
        ]
    indices = np.flatnonzero(np.isfinite(true_boxes[:, 0]))[1:]
    return [
        ClipResult(
            scores,
            clip.data_set,
            compute_auc(run.boxes, true_boxes),
            compute_iou(run.boxes[indices], true_boxes[indices]),
            run.confidences[indices],
        )
        for scores, run in zip(exit_scores, run_trackers(starts, clip.iterate_frames(), true_boxes[0]), strict=True)
    ]


def print_results(names: Sequence[str], results: Sequence[Sequence[ClipResult]]) -> None:
    """`results` are by clip, and then by tracker. Exit scores are means over clips, and confidences are pooled."""
    rows, calibration_rows, edges = [], [], np.linspace(0, 1, 6)[1:-1]
    for name, clip_results in zip(names, zip(*results, strict=True), strict=True):
        exit_scores, data_sets, aucs, ious, confidences = zip(*clip_results, strict=True)
        ious, confidences = np.concatenate(ious), np.concatenate(confidences)
        groups = ious < OFF_TARGET_IOU, ious > RIGHT_IOU
        high_fractions = [(confidences[group] > HIGH_CONFIDENCE).sum() / max(group.sum(), 1) for group in groups]
        set_aucs = {each: np.mean(aucs, where=np.equal(data_sets, each)) for each in data_sets}
        rows.append([name, *np.mean([each for each in exit_scores if each], 0), *high_fractions, *set_aucs.values()])
        bins = [np.digitize(confidences, edges) == index for index in range(len(edges) + 1)]
        cells = [f"{(ious[each] > RIGHT_IOU).sum() / max(each.sum(), 1):.0%} of {each.mean():.0%}" for each in bins]
        calibration_rows.append([f"{name}: right, of frames", *cells])
    crop_count = sum(each[0].exit_scores is not None for each in results)
    header = "reported while absent", "precision", "recall", "off target, over 0.8", "right, over 0.8"
    header += tuple(f"AUC {each}" for each in set_aucs)
    print_table([f"{crop_count} cropped and {len(results)} whole clips", *header], rows)
    print_table(["confidence", *(f"from {edge:.1f}" for edge in (0, *edges))], calibration_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trackers", nargs="+", choices=TRACKERS, default=["robust", "fast", "nano", "vit"])
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS[:2])
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    args = parser.parse_args()
    measure = functools.partial(measure_clip, [TRACKERS[name] for name in args.trackers])
    with create_pool(args.jobs) as pool:
        print_results(args.trackers, list(pool.map(measure, list_clips(args.data_sets))))


if __name__ == "__main__":
    main()
