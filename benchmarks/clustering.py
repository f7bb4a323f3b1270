"""Clustering against mlpack and scikit-learn: processor time on one core, and agreement with the true labels."""

import argparse
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from mstrack.clustering.estimator import MeanShift
from mstrack.core.arrays import Array

CASES = ["1000x2", "1000x4", "1000x8", "1000x16", "10000x2", "10000x8", "10000x16", "300000x3", "1000000x3"]
BLOB_COUNT = 5
MIN_SEPARATION = 8.0  # standard deviations between centers, at least
MAX_SKLEARN_POINT_COUNT = 10_000  # it takes minutes on the larger cases
MIN_TOTAL_TIME = 0.5  # seconds. A run is repeated until it has taken this long, and the minimum is reported.
MLPACK_ENVIRONMENT = Path(__file__).parent.parent / ".venv-mlpack"  # mlpack has no wheel for Python 3.15
MLPACK_SCRIPT = """
import sys, time, mlpack, numpy as np
points, times = np.load(sys.argv[1]), []
while sum(times) < float(sys.argv[3]):
    copy, start_time = points.copy(), time.process_time()
    labels = mlpack.mean_shift(input_=copy, radius=float(sys.argv[2]), labels_only=True)["output"]
    times.append(time.process_time() - start_time)
np.save(sys.argv[1], labels.ravel())
print(min(times))
"""


def make_blobs(point_count: int, dimensions: int) -> tuple[Array, Array]:
    """Return (point_count, dimensions) points from separated Gaussian blobs, and their true labels."""
    rng = np.random.default_rng(0)
    while True:
        centers = rng.uniform(-15, 15, (BLOB_COUNT, dimensions))
        if np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(BLOB_COUNT, 1)].min() >= MIN_SEPARATION:
            true_labels = rng.integers(BLOB_COUNT, size=point_count)
            return centers[true_labels] + rng.normal(size=(point_count, dimensions)), true_labels


def time_clustering(cluster_points: Callable[[Array], Array], points: Array) -> tuple[float, Array]:
    times: list[float] = []
    while sum(times) < MIN_TOTAL_TIME:
        start_time = time.process_time()
        labels = cluster_points(points)
        times.append(time.process_time() - start_time)
    return min(times), labels


def run_mlpack(points: Array, bandwidth: float) -> tuple[float, Array]:
    python = MLPACK_ENVIRONMENT / "bin" / "python"
    if not (MLPACK_ENVIRONMENT / "installed").exists():
        subprocess.run(["python3.14", "-m", "venv", MLPACK_ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "mlpack"], check=True)
        (MLPACK_ENVIRONMENT / "installed").touch()
    with tempfile.TemporaryDirectory() as directory:
        np.save(file := Path(directory) / "points.npy", points)
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        seconds = subprocess.check_output(
            [python, "-c", MLPACK_SCRIPT, file, str(bandwidth), str(MIN_TOTAL_TIME)], env=environment
        )
        return float(seconds), np.load(file)


def measure_case(case: str) -> list[object]:
    point_count, dimensions = map(int, case.split("x"))
    (points, true_labels), bandwidth = make_blobs(point_count, dimensions), 1.5 * math.sqrt(dimensions)
    runs = [time_clustering(MeanShift(bandwidth=bandwidth).fit_predict, points), run_mlpack(points, bandwidth)]
    if point_count <= MAX_SKLEARN_POINT_COUNT:
        runs.append(time_clustering(cluster.MeanShift(bandwidth=bandwidth, bin_seeding=True).fit_predict, points))
    cells = [f"{1000 * seconds:,.1f} ({adjusted_rand_score(true_labels, labels):.3f})" for seconds, labels in runs]
    speedup = min(seconds for seconds, _ in runs[1:]) / runs[0][0]
    return [f"{point_count:,}", dimensions, *[*cells, "not run"][:3], f"{speedup:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="POINTSxDIMENSIONS")
    cases = parser.parse_args().cases
    MeanShift().fit(make_blobs(1000, 2)[0])  # compile
    with threadpool_limits(1):
        header = ["points", "d", "mstrack, ms (ARI)", "mlpack", "scikit-learn", "speedup"]
        print_table(header, map(measure_case, cases))


if __name__ == "__main__":
    main()
