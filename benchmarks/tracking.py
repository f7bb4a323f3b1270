"""Success AUC and time per frame, for each clip and each data set, for our presets and their peers in one run."""

import argparse
import functools

import numpy as np

from benchmarks.clips import DATA_SETS, Clip, list_clips
from benchmarks.common import print_table
from benchmarks.evaluation import compute_auc, create_pool, run_trackers
from benchmarks.trackers import ABLATIONS, TRACKERS
from mstrack.core.arrays import Array
from mstrack.pipelines.live_session import warm_up_tracker
from mstrack.pipelines.settings import Settings

STARTS = TRACKERS | ABLATIONS
RUN_STEPS = {"forward": 1, "reversed": -1, "half-rate": 2}


def measure_clip(trackers: list[str], runs: list[str], clip: Clip) -> Array:
    """Return (3, trackers): the AUC averaged over `runs`, the seconds, and the number of updates."""
    warm_up_tracker(Settings(), uses_detections=False, masks=False)  # or a growing target compiles while timed
    frames, boxes, results = list(clip.iterate_frames()), clip.load_boxes(), []
    for run in runs:
        indices = np.arange(len(frames))[:: RUN_STEPS[run]]
        indices = indices[np.isfinite(boxes[indices, 0]).argmax() :]  # from the first frame that has the target
        trajectories = run_trackers(
            [STARTS[name] for name in trackers], (frames[i] for i in indices), boxes[indices[0]]
        )
        results.append(
            [(compute_auc(each.boxes, boxes[indices]), each.seconds, len(indices) - 1) for each in trajectories]
        )
    return np.mean(results, 0).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trackers", nargs="+", choices=STARTS, default=list(TRACKERS))
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--clips", nargs="+", help="by name; default: all")
    parser.add_argument("--runs", nargs="+", choices=RUN_STEPS, default=["forward"])
    parser.add_argument("--jobs", type=int, default=1, help="clips at once; more than 1 disturbs the times")
    args = parser.parse_args()
    clips = [clip for clip in list_clips(args.data_sets) if clip.name in (args.clips or [clip.name])]
    with create_pool(args.jobs) as pool:
        results = list(pool.map(functools.partial(measure_clip, args.trackers, args.runs), clips))
    scores, seconds, update_counts = np.transpose(results, (1, 0, 2))

    print_table(
        ["clip: AUC, ms", *args.trackers],
        (
            [clip.name, *(f"{score:.3f} {ms:6.3f}" for score, ms in zip(clip_scores, milliseconds, strict=True))]
            for clip, clip_scores, milliseconds in zip(clips, scores, 1000 * seconds / update_counts, strict=True)
        ),
    )
    data_sets = np.array([clip.data_set for clip in clips])
    set_scores = {name: scores[data_sets == name].mean(0) for name in dict.fromkeys(data_sets.tolist())}
    milliseconds = 1000 * seconds.sum(0) / update_counts.sum(0)
    ratios = [f"{ratio:.2f}" for ratio in milliseconds / milliseconds[0]]
    print_table(
        ["tracker", *(f"AUC {name}" for name in set_scores), "ms a frame", f"time / {args.trackers[0]}'s"],
        zip(args.trackers, *set_scores.values(), milliseconds, ratios, strict=True),
    )


if __name__ == "__main__":
    main()
