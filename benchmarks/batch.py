"""The speedup of a batch with two workers over one. It needs Linux, to set the CPU affinity.

Decoding and filling use threads, so one worker can keep more than one core busy. It is timed both ways.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.common import print_table
from mstrack.batch.runner import run_batch

DEMO_PATH = Path(__file__).resolve().parent.parent / "videos" / "demo.mp4"
KEYFRAME_INTERVAL = 50
ROUND_COUNT = 3  # the minimum time is reported


def write_manifest(directory: Path, job_count: int) -> Path:
    boxes = DEMO_PATH.with_suffix(".txt").read_text().splitlines()
    keyframe_rows = [f"{frame},1,fish,{boxes[frame]}" for frame in range(0, len(boxes), KEYFRAME_INTERVAL)]
    (directory / "keys.csv").write_text("\n".join(["frame,id,label,x,y,w,h", *keyframe_rows]))
    rows = [f'"{DEMO_PATH}",keys.csv,{index}.mstrack' for index in range(job_count)]
    (directory / "jobs.csv").write_text("\n".join(["video,keyframes,project", *rows]))
    return directory / "jobs.csv"


def get_cpu_time() -> float:
    return sum(psutil.Process().cpu_times()[:4])  # includes terminated children


def measure_batch(job_count: int, workers: int, cores: list[int]) -> tuple[float, float, float]:
    """Return the seconds, and the mean number of cores used by the batch and by other processes."""
    psutil.Process().cpu_affinity(cores)
    with tempfile.TemporaryDirectory() as directory:
        manifest = write_manifest(Path(directory), job_count)
        psutil.cpu_percent()
        start_time, start_cpu_time = time.perf_counter(), get_cpu_time()
        outcomes = run_batch(manifest, workers=workers)
        seconds = time.perf_counter() - start_time
    if errors := [outcome.error for outcome in outcomes if outcome.state != "done"]:
        raise SystemExit(errors[0])
    batch_core_count = (get_cpu_time() - start_cpu_time) / seconds
    return seconds, batch_core_count, max(psutil.cpu_percent() / 100 * psutil.cpu_count() - batch_core_count, 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=16)
    job_count, cores = parser.parse_args().jobs, psutil.Process().cpu_affinity()[:2]
    if len(cores) < 2:
        raise SystemExit("This needs two cores.")
    measure_batch(1, 1, cores)  # compiles the loops
    setups = [(1, 1), (1, 2), (2, 2)]
    rounds = [
        [measure_batch(job_count, workers, cores[:count]) for workers, count in setups] for _ in range(ROUND_COUNT)
    ]
    runs = dict(zip(setups, map(min, zip(*rounds, strict=True)), strict=True))
    print_table(
        ["workers", "cores allowed", "seconds", "cores used", "cores used by others", "speed-up"],
        [(*setup, *run, runs[1, 1][0] / run[0]) for setup, run in runs.items()],
    )


if __name__ == "__main__":
    main()
