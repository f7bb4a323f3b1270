"""Timing mstrack against a baseline."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.common import get_cpu_time, measure_best_time

TIME_BUDGET = 4.0  # seconds, after which no further round starts
MAX_ROUND_COUNT = 5

type Workload = Callable[[], object]


class Comparison(NamedTuple):
    case: str
    seconds: float
    baseline_name: str
    baseline_seconds: float

    def format_cells(self) -> list[str]:
        ratio = self.seconds / self.baseline_seconds
        return [
            self.case,
            _format_milliseconds(self.seconds),
            self.baseline_name,
            _format_milliseconds(self.baseline_seconds),
            f"{ratio:.2g}" if ratio < 1 else f"{ratio:.2f}",
        ]


def compare_times(
    case: str,
    workload: Workload,
    baseline_name: str,
    baseline: Workload,
    frame_count: int = 1,
    *,
    clock: Callable[[], float] = time.perf_counter,
) -> Comparison:
    """Return the minimum time of each, divided by `frame_count`. Runs alternate, because a machine's speed drifts."""
    rounds: list[tuple[float, float]] = []
    while len(rounds) < MAX_ROUND_COUNT and sum(map(sum, rounds)) < TIME_BUDGET:
        rounds.append((measure_best_time(workload, 1, clock), measure_best_time(baseline, 1, clock)))
    seconds, baseline_seconds = (min(times) / frame_count for times in zip(*rounds, strict=True))
    return Comparison(case, seconds, baseline_name, baseline_seconds)


compare_cpu_times = partial(compare_times, clock=get_cpu_time)


def _format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds > 0.1 else f"{1000 * seconds:.3g}"
