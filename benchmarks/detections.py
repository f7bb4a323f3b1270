"""Tracking from a detector: HOTA with the detector on every Nth frame, beside ByteTrack and OC-SORT.

A peer sees only the detector's frames, and its boxes are extrapolated in between. It gets the best of a grid of its
settings for each interval, chosen on these very clips. mstrack has one setting for all intervals.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import supervision as sv
from trackers import ByteTrackTracker, OCSORTTracker
from trackers.eval.hota import compute_hota_metrics
from trackers.eval.identity import compute_identity_metrics
from trackers.utils.iou import BIoU, IoU

import mstrack
from benchmarks.common import decode_clip, get_data_directory, print_table
from benchmarks.evaluation import create_pool
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

type Tracks = list[dict[int, Array]]  # for each frame, boxes by id

PEER_GRIDS: dict[Callable[..., Any], dict[str, list[float]]] = {
    ByteTrackTracker: {"track_activation_threshold": [0.7, 0.9], "minimum_iou_threshold": [0.05, 0.3]},
    OCSORTTracker: {"high_conf_det_threshold": [0.6, 0.9], "minimum_iou_threshold": [0.05, 0.3]},
}
COMMON_GRID = {"minimum_consecutive_frames": [1, 2], "iou": [IoU(), BIoU(0.5)]}
# Each held-out clip is scored with the variant that is best on the other clips.
VARIANTS = [{}, {"min_score": 0.8, "start_score": 0.96}, {"min_iou": 0.25}, {"unmatched_confidence": 1.0}]
MAX_LONE_FRAME_COUNT = 40


def load_rows(name: str, kind: str, frame_count: int) -> list[Array]:
    """Return for each frame its rows of id, x, y, w, h and score, in pixels from 0."""
    rows = np.loadtxt(get_data_directory("detections") / f"{name}.{kind}.txt", delimiter=",", usecols=range(7), ndmin=2)
    return [rows[rows[:, 0] == index + 1, 1:] - (0, 1, 1, 0, 0, 0) for index in range(frame_count)]


def score_tracks(tracks: Tracks, ground_truth: list[Array]) -> tuple[float, float]:
    """Return HOTA and IDF1."""
    arguments = (
        [rows[:, 0].astype(int) for rows in ground_truth],
        [np.array(list(boxes), int) for boxes in tracks],
        [
            compute_iou(rows[:, None, 1:5], np.reshape(list(boxes.values()), (-1, 4)))
            for rows, boxes in zip(ground_truth, tracks, strict=True)
        ],
    )
    return compute_hota_metrics(*arguments)["HOTA"], compute_identity_metrics(*arguments)["IDF1"]


def run_mstrack(
    frames: list[Array], detections: list[Array], interval: int, values: dict[str, float]
) -> tuple[Tracks, float]:
    """Return the tracks, and the seconds for each track in each frame."""
    parameters = mstrack.TrackerParameters().replace_values(
        {f"association.{key}": each for key, each in values.items()}
    )
    tracker, tracks, track_count = mstrack.MultiTracker(parameters, threads=1), [], 0
    start_time = time.thread_time()
    for index, frame in enumerate(frames):
        estimates = tracker.update(frame, None if index % interval else detections[index][:, 1:])
        tracks.append({track_id: estimate.box for track_id, estimate in estimates.items() if not estimate.lost})
        track_count += len(estimates)
    return tracks, (time.thread_time() - start_time) / track_count


def run_peer(peer: Any, detections: list[Array], interval: int) -> Tracks:
    tracks, last_boxes = [], dict[int, Array]()
    for rows in detections[::interval]:
        corners = np.c_[rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]]
        result = peer.update(sv.Detections(corners, confidence=rows[:, 5], class_id=np.zeros(len(rows), int)))
        pairs = zip(result.tracker_id, np.c_[result.xyxy[:, :2], result.xyxy[:, 2:] - result.xyxy[:, :2]], strict=True)
        boxes = {track_id: box for track_id, box in pairs if track_id >= 0}
        shifts = {key: box - last_boxes.get(key, box) for key, box in boxes.items()}
        velocities = {key: np.r_[shift[:2] + shift[2:] / 2, 0, 0] / interval for key, shift in shifts.items()}
        tracks += [{key: box + step * velocities[key] for key, box in boxes.items()} for step in range(interval)]
        last_boxes = boxes
    return tracks[: len(detections)]


def iterate_settings(grid: dict[str, list[float]]) -> Iterator[dict[str, float]]:
    grid = grid | COMMON_GRID
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def time_lone_trackers(frames: list[Array], tracks: Tracks) -> float:
    """Return the seconds for one update of a lone `Tracker`, on the start of each of `tracks` until it is lost."""
    times = []
    for track_id in set().union(*tracks):
        indices = [index for index, boxes in enumerate(tracks) if track_id in boxes]
        tracker = mstrack.Tracker(frames[indices[0]], tracks[indices[0]][track_id])
        for frame in frames[indices[0] + 1 : indices[-1] + 1][:MAX_LONE_FRAME_COUNT]:
            start_time = time.thread_time()
            if tracker.update(frame).lost:
                break
            times.append(time.thread_time() - start_time)
    return float(np.mean(times))


def measure_clip(intervals: list[int], variant_count: int, name: str) -> list[tuple[Array, ...]]:
    """Return for each interval the (settings, 2) scores of mstrack and of each peer, and then two times."""
    frames = decode_clip(name, "detections")
    detections, ground_truth = (load_rows(name, kind, len(frames)) for kind in ("det", "gt"))
    run_mstrack(frames[:20], detections, 1, {})  # compile or load, before the timing
    results = []
    for interval in intervals:
        runs = [run_mstrack(frames, detections, interval, values) for values in VARIANTS[:variant_count]]
        all_tracks = [[tracks for tracks, _ in runs]]
        for create_peer, grid in PEER_GRIDS.items():
            peers = (create_peer(frame_rate=30 / interval, **settings) for settings in iterate_settings(grid))
            all_tracks.append([run_peer(peer, detections, interval) for peer in peers])
        scores = [np.array([score_tracks(tracks, ground_truth) for tracks in each]) for each in all_tracks]
        results.append((*scores, np.array([runs[0][1], time_lone_trackers(frames, runs[0][0])])))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intervals", nargs="+", type=int, default=[10, 5, 1])
    parser.add_argument("--leave-one-out", action="store_true", help="also choose among VARIANTS without each clip")
    parser.add_argument("--jobs", type=int, default=1, help="clips at once; more than 1 disturbs the times")
    args = parser.parse_args()
    names = sorted(path.stem for path in get_data_directory("detections").glob("*.mp4"))
    measure = functools.partial(measure_clip, args.intervals, len(VARIANTS) if args.leave_one_out else 1)
    with create_pool(args.jobs) as pool:
        by_interval = [
            list(map(np.array, zip(*clips, strict=True))) for clips in zip(*pool.map(measure, names), strict=True)
        ]

    own_scores = np.array([columns[0][..., 0] for columns in by_interval])  # interval, clip, variant
    choices = (own_scores.sum((0, 1)) - own_scores.sum(0)).argmax(1)
    rows = []
    for interval, (*all_scores, times), scores in zip(args.intervals, by_interval, own_scores, strict=True):
        own, *peers = (each.mean(0) for each in all_scores)
        cells = ["{:.3f} ({:.3f})".format(*each) for each in (own[0], *(peer[peer[:, 0].argmax()] for peer in peers))]
        held_out = scores[range(len(names)), choices].mean() if args.leave_one_out else ""
        rows.append([interval, *cells, held_out, *(1000 * times.mean(0))])
    header = ["interval: HOTA (IDF1)", "mstrack", "ByteTrack", "OC-SORT", "held out", "ms a track", "lone Tracker"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
