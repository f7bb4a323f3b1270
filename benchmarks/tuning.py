"""Search TrackerParameters by CMA-ES, with cross-validation by footage.

Each fold has a search of its own, which never sees that fold's clips, and is scored only on them. The suggested values
are the mean of all folds' results: adopt them only if the held-out score is clearly above the preset's.
"""

import argparse
import functools
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from cmaes import SepCMA

from benchmarks.clips import DATA_SETS, Clip, assign_folds, list_clips
from benchmarks.common import print_table
from benchmarks.evaluation import compute_auc, create_pool, run_trackers
from benchmarks.masks import score_masks
from benchmarks.trackers import start_mstrack
from mstrack.core.arrays import Array
from mstrack.tracking.parameters import PRESETS, TrackerParameters


class SearchSpace:
    """Maps the unit cube to the tunable values of `preset` whose names start with one of `prefixes`."""

    def __init__(self, preset: TrackerParameters, prefixes: Sequence[str]) -> None:
        self._preset = preset
        self.tunables = {name: each for name, each in preset.iterate_tunables() if name.startswith(tuple(prefixes))}
        if len(self.tunables) < 2:
            raise SystemExit(f"--parameters {' '.join(prefixes)} matches {len(self.tunables)}: give two or more.")
        self.origin = np.array([(value - low) / (high - low) for value, low, high, _ in self.tunables.values()])

    def decode_values(self, point: Array) -> dict[str, float]:
        return {
            name: round(low + fraction * (high - low)) if isinstance(value, int) else low + fraction * (high - low)
            for fraction, (name, (value, low, high, _)) in zip(point.tolist(), self.tunables.items(), strict=True)
        }

    def decode_parameters(self, point: Array) -> TrackerParameters:
        return self._preset.replace_values(self.decode_values(point.clip(0, 1)))


def score_clip(clip: Clip, candidates: Sequence[TrackerParameters], frame_count: int | None) -> Array:
    """Return each candidate's AUC on the clip's first `frame_count` frames."""
    boxes, starts = clip.load_boxes()[:frame_count], [functools.partial(start_mstrack, each) for each in candidates]
    trajectories = run_trackers(starts, clip.iterate_frames(frame_count), boxes[0])
    return np.array([compute_auc(trajectory.boxes, boxes) for trajectory in trajectories])


def score_clip_masks(clip: Clip, candidates: Sequence[TrackerParameters], frame_count: int | None) -> Array:
    return np.array([score_masks(clip, each, frame_count) for each in candidates])


OBJECTIVES = {"boxes": score_clip, "masks": score_clip_masks}


def search_fold(pool: Executor, space: SearchSpace, clips: Sequence[Clip], args: argparse.Namespace) -> Array:
    """Return the point of `space` at which the search on `clips` ends."""
    optimizer = SepCMA(space.origin, args.sigma, seed=args.seed, population_size=args.population)
    for generation in range(args.generations):
        points = np.array([optimizer.ask() for _ in range(args.population)])
        score = functools.partial(
            OBJECTIVES[args.objective], candidates=list(map(space.decode_parameters, points)), frame_count=args.frames
        )
        scores = np.mean(list(pool.map(score, clips)), 0)
        optimizer.tell(list(zip(points, -scores, strict=True)))
        print(f"generation {generation + 1}: training score {scores.mean():.3f}, best {scores.max():.3f}", flush=True)
    return optimizer.mean.clip(0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=["robust", "fast"], default="robust")
    parser.add_argument("--parameters", nargs="+", default=[""], help="prefixes, such as scale or filter.label")
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--objective", choices=OBJECTIVES, default="boxes", help="masks needs --data-sets masks")
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--population", type=int, default=12)
    parser.add_argument("--sigma", type=float, default=0.12, help="the first step, as a fraction of each range")
    parser.add_argument("--frames", type=int, default=300, help="of each clip, in the search; held-out clips run whole")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    args = parser.parse_args()
    preset, clips = PRESETS[args.preset], list_clips(args.data_sets)
    space, folds = SearchSpace(preset, args.parameters), assign_folds(clips, args.folds)
    with create_pool(args.jobs) as pool:
        points = [
            search_fold(pool, space, [clip for clip, other in zip(clips, folds, strict=True) if other != fold], args)
            for fold in range(args.folds)
        ]
        candidates = [[preset, space.decode_parameters(points[fold])] for fold in folds]
        scores = np.array(list(pool.map(OBJECTIVES[args.objective], clips, candidates, [None] * len(clips))))

    suggestions = space.decode_values(np.mean(points, 0))
    print_table(
        ["parameter", "preset", "suggested", "unit"],
        ([name, f"{each.value:.3g}", f"{suggestions[name]:.3g}", each.unit] for name, each in space.tunables.items()),
    )
    groups = {name: scores[[clip.data_set == name for clip in clips]] for name in args.data_sets} | {"all": scores}
    print_table(
        ["held-out score", "preset", "tuned", "standard error of the difference"],
        ([name, *rows.mean(0), np.diff(rows).std() / np.sqrt(len(rows))] for name, rows in groups.items()),
    )


if __name__ == "__main__":
    main()
