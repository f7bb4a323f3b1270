"""Multiple targets: identity switches against independent trackers, and how time and memory scale.

Each ground-truth object is added at its first frame, and removed after its last. A switch is a change of a track's
match, which is the object with the highest IoU over 0.5. The match is kept for as long as its IoU is over 0.5.
"""

import math
import time
from collections.abc import Callable

import cv2
import numpy as np
import psutil

import mstrack
from benchmarks.common import cycle_frames, decode_clip, get_data_directory, print_table
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_iou

type GroundTruth = list[dict[int, Array]]  # for each frame, boxes by object id

TARGET_COUNTS, MEMORY_FRAME_COUNT = (100, 1000), 100_000


def load_mot_boxes(name: str, frame_count: int) -> GroundTruth:
    ground_truth: GroundTruth = [{} for _ in range(frame_count)]
    rows = np.loadtxt(get_data_directory("multi") / f"{name}.txt", delimiter=",", usecols=range(6))
    for frame_number, object_id, *box in rows:
        ground_truth[int(frame_number) - 1][int(object_id)] = np.array(box) - (1, 1, 0, 0)
    return ground_truth


def count_matches(
    frames: list[Array], ground_truth: GroundTruth, get_tracker: Callable[[], mstrack.MultiTracker]
) -> Array:
    """Return the numbers of identity switches, of estimates on the correct object, and of all estimates."""
    tracks: dict[int, tuple[mstrack.MultiTracker, int]] = {}
    matches, totals = {}, np.zeros(3, int)
    for frame, true_boxes in zip(frames, ground_truth, strict=True):
        for object_id in tracks.keys() - true_boxes.keys():
            tracker, track_id = tracks.pop(object_id)
            tracker.remove(track_id)
        estimates = {tracker: tracker.update(frame) for tracker in {tracker for tracker, _ in tracks.values()}}
        for object_id, (tracker, track_id) in tracks.items():
            box, _, is_lost = estimates[tracker][track_id]
            ious = {
                other_id: iou
                for other_id, true_box in true_boxes.items()
                if not is_lost and (iou := compute_iou(box, true_box)) > 0.5
            }
            is_switch = bool(ious) and matches[object_id] not in ious
            if is_switch:
                matches[object_id] = max(ious, key=ious.__getitem__)
            totals += is_switch, object_id in ious, 1
        for object_id in sorted(true_boxes.keys() - tracks.keys()):
            tracker = get_tracker()
            tracks[object_id], matches[object_id] = (tracker, tracker.add(frame, true_boxes[object_id])), object_id
    return totals


def report_identity_switches() -> None:
    rows = []
    for name in sorted(path.stem for path in get_data_directory("multi").glob("*.mp4")):
        frames = decode_clip(name, "multi")
        ground_truth = load_mot_boxes(name, len(frames))
        for variant in "MultiTracker", "independent":
            totals = np.zeros(3, int)
            for step in 1, -1, 2, -2:
                shared = mstrack.MultiTracker()
                get_tracker = mstrack.MultiTracker if variant == "independent" else lambda shared=shared: shared
                totals += count_matches(frames[::step], ground_truth[::step], get_tracker)
            rows.append([name, variant, totals[0], totals[1] / totals[2]])
    print_table(["clip, both directions at full and half rate", "tracker", "switches", "on the correct object"], rows)


def report_thread_speedup() -> None:
    frames = [cv2.resize(frame, (1280, 720)) for frame in decode_clip("basketball", stop=200)]
    min_times = {1: np.inf, 2: np.inf}  # ms per frame, by thread count
    for thread_count in [*min_times] * 3:
        tracker = mstrack.MultiTracker(threads=thread_count)
        for row, column in np.ndindex(4, 5):
            tracker.add(frames[0], (100 + 230 * column, 40 + 165 * row, 70, 110))
        start_time = time.perf_counter()
        for frame in frames[1:]:
            tracker.update(frame)
        milliseconds = 1000 * (time.perf_counter() - start_time) / (len(frames) - 1)
        min_times[thread_count] = min(min_times[thread_count], milliseconds)
    print_table(
        ["20 targets at 720p", "one core", "two", "ratio"],
        [["ms a frame", *min_times.values(), min_times[1] / min_times[2]]],
    )


def report_target_scaling() -> None:
    frames = [cv2.resize(frame, (3840, 2160)) for frame in decode_clip("basketball", stop=6)]
    rows = []
    for count in TARGET_COUNTS:
        side = math.ceil(math.sqrt(count))
        boxes = [(20 + 115 * column, 10 + 66 * row, 50, 50) for row, column in np.ndindex(side, side)][:count]
        times = []
        for _ in range(3):
            tracker, start_time = mstrack.MultiTracker(threads=1), time.perf_counter()
            for box in boxes:
                tracker.add(frames[0], box)
            middle_time = time.perf_counter()
            for frame in frames[1:]:
                tracker.update(frame)
            times.append((middle_time - start_time, (time.perf_counter() - middle_time) / (len(frames) - 1)))
        rows.append(np.min(times, 0))
    print_table(
        ["targets at 4K", "seconds to add", "seconds a frame"],
        [*zip(TARGET_COUNTS, *np.transpose(rows), strict=True), ["ratio", *(rows[1] / rows[0])]],
    )


def report_memory() -> None:
    """A detection jumps to a new position every 20 frames, so that tracks keep starting and ending."""
    frames, tracker, sizes = decode_clip("basketball", stop=50), mstrack.MultiTracker("fast"), []
    for index, frame in enumerate(cycle_frames(frames, MEMORY_FRAME_COUNT), 1):
        tracker.update(frame, None if index % 5 else [(10 + index // 20 % 5 * 55, 60 + index // 100 % 2 * 90, 40, 60)])
        if index % (MEMORY_FRAME_COUNT // 5) == 0:
            sizes.append(psutil.Process().memory_info().rss / 1e6)
    print_table(["fifth of the run", *map(str, range(1, 6))], [[f"MB, up to id {max(tracker.trackers)}", *sizes]])


def main() -> None:
    report_identity_switches()
    report_thread_speedup()
    report_target_scaling()
    report_memory()


if __name__ == "__main__":
    main()
