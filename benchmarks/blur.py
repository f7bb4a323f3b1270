"""How much of a target's true box the blur covers, when it is tracked from its first box and never corrected."""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.clips import DATA_SETS, Clip, list_clips
from benchmarks.common import get_data_directory, print_table
from benchmarks.cropping import MAX_FRAME_COUNT, choose_crop
from benchmarks.evaluation import TrackerRun, create_pool, run_trackers
from benchmarks.trackers import TRACKERS
from mstrack import open_video
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_visible_fraction
from mstrack.pipelines.render.review import find_uncertain_ranges
from mstrack.ui.effects.base import FrameTable, Track, compute_corners
from mstrack.ui.effects.coverage import DEFAULT_MARGIN, compute_blur_regions

MIN_VISIBLE_FRACTION = 0.1  # of the true box in the image, for a frame to be scored
MIN_COVERAGE = 0.9  # below it, a frame leaks
GRID = (np.arange(32) + 0.5) / 32  # sample points along each side of a rectangle
METHODS = "plain boxes", "blur"


class Score(NamedTuple):
    coverage: float
    leak_fraction: float
    unnamed_leak_fraction: float
    """Of the frames that leak, and are not among those to check."""
    area: float


def measure_coverage(regions: FrameTable, frame: int, corners: Array) -> float:
    """Return the fraction of the rectangle with these `corners` that lies in a region of `frame`."""
    rows, (x, y) = regions.get_rows(frame), corners[:2, None] + np.outer(corners[2:] - corners[:2], GRID)
    in_columns, in_rows = (rows[:, :1] <= x) & (x <= rows[:, 2:3]), (rows[:, 1:2] <= y) & (y <= rows[:, 3:])
    return float((in_columns[:, None] & in_rows[:, :, None]).any(0).mean())


def score_run(run: TrackerRun, true_boxes: Array, times: Array, size: tuple[int, int]) -> Iterator[Score]:
    """Yield the score of each of METHODS. A lost target's plain box stays where it was last seen."""
    frames = np.arange(len(true_boxes))
    track = Track(1, "", frames, np.where(run.is_lost[:, None], np.nan, run.boxes), run.confidences, run.is_lost)
    is_named = np.isin(frames, [index for each in find_uncertain_ranges(track) for index in range(*each[:2])])
    scored_frames = frames[compute_visible_fraction(true_boxes, *size) > MIN_VISIBLE_FRACTION]
    true_corners = compute_corners(true_boxes).clip(0, size * 2)
    for part in (frames, compute_corners(run.boxes)), compute_blur_regions(track, times, size, DEFAULT_MARGIN):
        regions = FrameTable([part])
        coverages = np.array([measure_coverage(regions, index, true_corners[index]) for index in scored_frames])
        area = np.mean([measure_coverage(regions, index, np.array([0, 0, *size])) for index in frames])
        leaks = coverages < MIN_COVERAGE
        yield Score(coverages.mean(), leaks.mean(), (leaks & ~is_named[scored_frames]).mean(), area)


def measure_clip(clip: Clip) -> dict[str, list[Score]]:
    video, boxes = open_video(get_data_directory(clip.data_set) / f"{clip.name}.mp4"), clip.load_boxes()
    (run,) = run_trackers([TRACKERS["robust"]], clip.iterate_frames(), boxes[0])
    scores = {"whole": list(score_run(run, boxes, video.times, (video.width, video.height)))}
    if crop := choose_crop(boxes := boxes[:MAX_FRAME_COUNT], video.width, video.height):
        boxes, size = boxes - (crop.left, crop.top, 0, 0), (crop.right - crop.left, crop.bottom - crop.top)
        frames = (crop.crop_frame(frame).copy() for frame in clip.iterate_frames(len(boxes)))
        (run,) = run_trackers([TRACKERS["robust"]], frames, boxes[0])
        scores["cropped"] = list(score_run(run, boxes, video.times[: len(boxes)], size))
    return scores


def print_scores(data_set: str, results: list[dict[str, list[Score]]]) -> None:
    rows = []
    for kind in "whole", "cropped":
        if scores := [each[kind] for each in results if kind in each]:
            means = np.mean(scores, 0)
            rows += [[f"{len(scores)} {kind}, {name}", *row] for name, row in zip(METHODS, means, strict=True)]
    print_table([data_set, "true box covered", "frames that leak", "and are not named", "image covered"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS[:2])
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    args = parser.parse_args()
    with create_pool(args.jobs) as pool:
        for data_set in args.data_sets:
            print_scores(data_set, list(pool.map(measure_clip, list_clips([data_set]))))


if __name__ == "__main__":
    main()
