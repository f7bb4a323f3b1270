"""Shared benchmark helpers: data loading, timing and table output."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from mstrack import open_video
from mstrack.core.arrays import Array


def get_data_directory(data_set: str) -> Path:
    if "MSTRACK_DATA" not in os.environ:
        raise SystemExit("Set MSTRACK_DATA to the data directory that docs/benchmarks.md describes.")
    return Path(os.environ["MSTRACK_DATA"]) / data_set


def load_ground_truth(name: str) -> Array:
    return np.loadtxt(get_data_directory("tracking") / f"{name}.txt", delimiter=",")


def decode_clip(name: str, data_set: str = "tracking", stop: int | None = None) -> list[Array]:
    return [frame.image for frame in open_video(get_data_directory(data_set) / f"{name}.mp4").frames(0, stop)]


def cycle_frames(frames: list[Array], count: int) -> Iterator[Array]:
    """Yield `count` frames, alternating forward and reversed passes so that the motion is continuous."""
    return itertools.islice(itertools.cycle(frames + frames[::-1]), count)


def limit_to_one_core() -> None:
    """Restrict OpenCV to the calling thread, like mstrack's compiled loops."""
    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


def get_cpu_time() -> float:
    """Return the CPU seconds of this process and of its finished children."""
    return time.process_time() + sum(os.times()[2:4])


def measure_best_time(
    workload: Callable[[], object], repeat_count: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the minimum time of `repeat_count` runs, in seconds."""
    times = []
    for _ in range(repeat_count):
        start_time = clock()
        workload()
        times.append(clock() - start_time)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. Floats have three decimals."""
    cells = [header, *([f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
