"""The masks of `Tracker(masks=True)` on `masks/`, from the first box: J, and the time beside NanoTrack's for a box."""

import argparse
import functools

import numpy as np

import mstrack
from benchmarks.clips import Clip, list_clips
from benchmarks.common import limit_to_one_core, print_table
from benchmarks.evaluation import compute_mask_iou, run_trackers
from benchmarks.trackers import TRACKERS, start_mstrack
from mstrack.tracking.parameters import PRESETS, TrackerParameters


def score_masks(clip: Clip, parameters: TrackerParameters, frame_count: int | None = None) -> float:
    """Return the mean J of all frames but the first and the last, as DAVIS does. A lost target has an empty mask."""
    frames, true_masks = clip.iterate_frames(frame_count), clip.load_masks()[:frame_count]
    tracker, scores = mstrack.Tracker(next(frames), clip.load_boxes()[0], parameters, masks=True), []
    for frame, true_mask in zip(frames, true_masks[1:], strict=True):
        tracker.update(frame)
        scores.append(compute_mask_iou(tracker.mask, true_mask))
    return float(np.mean(scores[:-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trackers", nargs="*", choices=TRACKERS, default=["robust", "nano"], help="to time beside it")
    args = parser.parse_args()
    limit_to_one_core()
    starts = [functools.partial(start_mstrack, PRESETS["robust"], masks=True), *map(TRACKERS.get, args.trackers)]
    rows = []
    for clip in list_clips(["masks"]):
        runs = run_trackers(starts, clip.iterate_frames(), clip.load_boxes()[0])
        milliseconds = [1000 * run.seconds / (len(run.boxes) - 1) for run in runs]
        rows.append([clip.name, score_masks(clip, PRESETS["robust"]), *milliseconds])
    means = np.mean([row[1:] for row in rows], 0)
    print_table(["clip", "J", "ms with masks", *(f"ms {name}" for name in args.trackers)], [*rows, ["mean", *means]])


if __name__ == "__main__":
    main()
