"""Filling: accuracy and keyframes against straight lines, the first review frame, exits, and the cost of one edit."""

import argparse
import functools
import itertools
import math
from pathlib import Path

import numpy as np

import mstrack
from benchmarks.clips import DATA_SETS, Clip, assign_folds, list_clips
from benchmarks.common import get_data_directory, measure_best_time, print_table
from benchmarks.survey.inputs import LOOP_LENGTH, TINY, get_target_box, get_temporary_path, make_looped_video
from mstrack.annotation.keyframes import Keyframe, Span
from mstrack.annotation.propagation import SpanTask
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_iou
from mstrack.video.base import Frame

KEYFRAME_INTERVAL, TARGET_IOU = 50, 0.8
PARTS, LABEL_STATES = ["accuracy", "review", "refill"], ("keyframe", "tracked")
WRONG_IOUS = {"off the target": 0.1, "inaccurate": 0.5}  # a frame is wrong if it has no box with this IoU
CAR_PASSAGES = {1: range(54, 110), 2: range(180, 230), 3: range(186, 241), 4: range(314, 349)}  # by id; model-labeled


def interpolate_boxes(boxes: Array, keyframes: list[int]) -> Array:
    return np.stack([np.interp(range(len(boxes)), keyframes, column[keyframes]) for column in boxes.T], 1)


def measure_accuracy(clip: Clip) -> list[float]:
    """Return the mean IoU between keyframes, then the keyframe count for TARGET_IOU, each filled and interpolated.

    A lost frame scores 0. Both ends of a clip are keyframes. For TARGET_IOU, the mean is over all frames, and a
    simulated user puts the true box on the top review frame or, for interpolation, spaces more keyframes evenly.
    """
    frames = [Frame(index, 0.0, image) for index, image in enumerate(clip.iterate_frames())]
    boxes, last_index = clip.load_boxes(), len(frames) - 1

    @functools.cache
    def fill_span(start: int, stop: int) -> tuple[Array, list[tuple[float, int]]]:
        """Return the IoU of each frame between two keyframes, and the (doubt, index) of its review frames."""
        task = SpanTask(Span(1, start, stop, Box(*boxes[start]), Box(*boxes[stop])))
        for tracking_pass in task.passes:
            tracking_pass.track_chunk(range(len(frames)), frames)
        result = task.compute_result(frames[0].image.shape[1::-1])
        ious = (compute_iou(result.boxes, boxes[start:stop]) * (result.states == "tracked"))[1:]
        return ious, [(doubt, frame) for frame, _, doubt in result.doubts]

    def compute_filled_ious(keyframes: list[int]) -> Array:
        return np.concatenate([fill_span(*pair)[0] for pair in itertools.pairwise(keyframes)])

    keyframes = sorted({*range(0, last_index, KEYFRAME_INTERVAL), last_index})
    filled_iou = compute_filled_ious(keyframes).mean()
    interpolated_iou = np.delete(compute_iou(interpolate_boxes(boxes, keyframes), boxes), keyframes).mean()

    keyframes = [0, last_index]
    while len(keyframes) + compute_filled_ious(keyframes).sum() < TARGET_IOU * len(frames):
        _, index = max(review for pair in itertools.pairwise(keyframes) for review in fill_span(*pair)[1])
        keyframes = sorted([*keyframes, index])
    for uniform_count in itertools.count(2):
        uniform_keyframes = np.linspace(0, last_index, uniform_count).round().astype(int).tolist()
        if compute_iou(interpolate_boxes(boxes, uniform_keyframes), boxes).mean() >= TARGET_IOU:
            break
    return [filled_iou, interpolated_iou, len(keyframes), uniform_count]


def measure_review(clip: Clip) -> list[tuple[bool, bool]]:
    """Fill from a keyframe in frame 0. For each of WRONG_IOUS, return whether any frame is wrong, and the first doubt.

    Where the target is absent, a frame is wrong if it has a box.
    """
    boxes, video_path = clip.load_boxes(), get_data_directory(clip.data_set) / f"{clip.name}.mp4"
    with mstrack.Project(get_temporary_path(f"{clip.data_set}-{clip.name}.mstrack"), video_path) as project:
        project.add_track("target", 0, boxes[0])
        mstrack.fill(project)
        rows, first_frames = list(project.rows()), [doubt.frame for doubt in project.doubtful(count=1)]
    has_box, ious = np.array([row.state in LABEL_STATES for row in rows]), compute_iou([row.box for row in rows], boxes)
    wrong_flags = [np.where(np.isnan(ious), has_box, ious * has_box < min_iou) for min_iou in WRONG_IOUS.values()]
    return [(is_wrong.any(), is_wrong[first_frames].any()) for is_wrong in wrong_flags]


def measure_passages(keyframes_path: Path) -> list[list[object]]:
    """Return for each car its boxes outside its passage, the fraction of that with a box, and its lost frames."""
    project_path, table = get_temporary_path("cars.mstrack"), []
    mstrack.annotate_video(get_data_directory("footage") / "car-detection.mp4", project_path, keyframes_path)
    with mstrack.Project(project_path) as project:
        for track_id, passage in CAR_PASSAGES.items():
            rows = list(project.rows(track=track_id))
            frames, lost_count = (
                {row.frame for row in rows if row.state in LABEL_STATES},
                sum(row.state == "lost" for row in rows),
            )
            inside_count = len(frames.intersection(passage))
            table.append([f"car {track_id}", len(frames) - inside_count, inside_count / len(passage), lost_count])
    return table


def measure_refill(minutes: float) -> float:
    """Return the seconds to move a keyframe and refill, with a keyframe every KEYFRAME_INTERVAL frames."""
    video = make_looped_video(TINY, math.ceil(minutes * 60 * 30 / LOOP_LENGTH))
    with mstrack.Project(get_temporary_path(f"{minutes}.mstrack"), video) as project:
        box, edit_counter = get_target_box(TINY), itertools.count(1)
        project.import_keyframes(
            Keyframe(index, 1, "person", Box(*box)) for index in range(0, project.length, KEYFRAME_INTERVAL)
        )
        mstrack.fill(project)

        def move_keyframe() -> None:
            project.set_keyframe(1, project.length // 2 // LOOP_LENGTH * LOOP_LENGTH, box + next(edit_counter) / 10)
            mstrack.fill(project)

        return measure_best_time(move_keyframe, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS, help="the clips for review")
    parser.add_argument("--car-keyframes", type=Path, help="a keyframe for each car in footage/car-detection.mp4")
    parser.add_argument("--minutes", nargs="+", type=float, default=[1, 60], help="video durations for refill")
    args = parser.parse_args()
    if "accuracy" in args.parts:
        results = np.array([measure_accuracy(clip) for clip in list_clips(["tracking"])])
        ious, keyframe_counts = results[:, :2].mean(0), results[:, 2:].sum(0).astype(int)
        print_table(
            ["", "mstrack", "straight lines"], [["mean IoU", *ious], [f"keyframes for {TARGET_IOU}", *keyframe_counts]]
        )
    if "review" in args.parts:
        clips = list_clips(args.data_sets)
        flags, folds = np.array([measure_review(clip) for clip in clips]), assign_folds(clips, 2)
        counts = np.stack([flags.sum(0), flags[folds == 0].sum(0), flags[folds == 1].sum(0)], 1)
        rows = [
            [name, *(f"{hits} of {total}" for total, hits in row)] for name, row in zip(WRONG_IOUS, counts, strict=True)
        ]
        print_table(["clips whose first review frame is", "all", "fold 0", "fold 1"], rows)
    if args.car_keyframes:
        print_table(
            ["", "boxes outside the passage", "passage boxed", "lost frames"], measure_passages(args.car_keyframes)
        )
    if "refill" in args.parts:
        rows = [[f"{minutes:g}", measure_refill(minutes)] for minutes in args.minutes]
        print_table(["minutes of video", "seconds to refill"], rows)


if __name__ == "__main__":
    main()
