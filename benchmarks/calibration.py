"""Fit the coefficients of the tracker's confidence and of its verification, on clips with real absences and swaps.

Each fold's clips are scored as in `benchmarks.exits`, with coefficients that were fitted to the other folds' footage.
The coefficients affect what is recorded, so after a large change to the tracker, run this twice with --write.
"""

import argparse
import dataclasses
import functools
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.clips import DATA_SETS, assign_folds, list_clips
from benchmarks.evaluation import create_pool
from benchmarks.exits import measure_clip, print_results
from benchmarks.fitting import fit_coefficients
from benchmarks.recording import record_clip
from benchmarks.trackers import Start, start_mstrack
from mstrack.tracking import coefficients
from mstrack.tracking.evidence import Coefficients
from mstrack.tracking.parameters import PRESETS

PRESET_NAMES = "robust", "fast"
HEADER = '''"""Written by `benchmarks/calibration.py --write`. `evidence.py` describes the models."""

from mstrack.tracking.evidence import Coefficients, ReturnEvidence, TrackingEvidence

'''


def write_coefficients(by_preset: Mapping[str, Coefficients], path: Path) -> None:
    lines = []
    for preset_name, models in by_preset.items():
        lines.append(f"{preset_name.upper()} = Coefficients(")
        for name, model in models._asdict().items():
            values = ", ".join(f"{field}={value}" for field, value in model._asdict().items() if value)
            lines.append(f"{name}={type(model).__name__}({values}),")
        lines.append(")")
    path.write_text(HEADER + "\n".join(lines))
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    help_text = "write the fit to all clips; default: over the package's own"
    parser.add_argument("--write", nargs="?", type=Path, const=Path(coefficients.__file__), help=help_text)
    args = parser.parse_args()
    clips, presets = list_clips(), [PRESETS[name] for name in PRESET_NAMES]
    folds = assign_folds(clips, args.folds)
    with create_pool(args.jobs) as pool:
        recordings = list(pool.map(functools.partial(record_clip, presets), clips))

        def fit_presets(held_out_fold: int | None) -> list[Coefficients]:
            training = [each for each, fold in zip(recordings, folds, strict=True) if fold != held_out_fold]
            return [
                fit_coefficients([run for runs in by_clip for run in runs]) for by_clip in zip(*training, strict=True)
            ]

        def create_starts(fold: int) -> list[Start]:
            pairs = zip(presets, fit_presets(fold), strict=True)
            return [
                functools.partial(start_mstrack, dataclasses.replace(each, coefficients=fit)) for each, fit in pairs
            ]

        starts = [create_starts(fold) for fold in range(args.folds)]
        tests = [
            (starts[fold], clip) for clip, fold in zip(clips, folds, strict=True) if clip.data_set in DATA_SETS[:2]
        ]
        print_results(PRESET_NAMES, list(pool.map(measure_clip, *zip(*tests, strict=True))))
    if args.write:
        write_coefficients(dict(zip(PRESET_NAMES, fit_presets(None), strict=True)), args.write)


if __name__ == "__main__":
    main()
