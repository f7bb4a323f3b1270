"""Segmentation quality and speed compared with other methods, and scaling with image size."""

import argparse
import time
import tracemalloc

import cv2
import numpy as np

import mstrack
from benchmarks.common import get_data_directory, limit_to_one_core, measure_best_time, print_table
from benchmarks.segmenters import SEGMENTERS
from mstrack.core.arrays import Array


def compute_scores(labels: Array, ground_truth: Array) -> tuple[float, float, float]:
    """Return the covering, Rand index and variation of information in bits (Arbeláez et al., 2011)."""
    true_count, pixel_count = int(ground_truth.max()) + 1, labels.size
    pairs = labels.ravel().astype(int) * true_count + ground_truth.ravel()
    joint = np.bincount(pairs, minlength=(int(labels.max()) + 1) * true_count).reshape(-1, true_count).astype(float)
    region_sizes, true_sizes = joint.sum(1), joint.sum(0)

    def compute_entropy(counts: Array) -> float:
        return -(counts / pixel_count * np.log2(np.maximum(counts, 1) / pixel_count)).sum()

    covering = (joint / np.maximum(region_sizes[:, None] + true_sizes - joint, 1)).max(0) @ true_sizes / pixel_count
    rand = 1 - (region_sizes @ region_sizes + true_sizes @ true_sizes - 2 * (joint**2).sum()) / (
        pixel_count * (pixel_count - 1)
    )
    return covering, rand, 2 * compute_entropy(joint) - compute_entropy(region_sizes) - compute_entropy(true_sizes)


def report_quality(images: dict[str, Array], methods: list[str]) -> None:
    """Print each method's scores. Covering is pooled over all ground truths; the others are averaged by image first."""
    scores, seconds = {name: [] for name in methods}, dict.fromkeys(methods, 0.0)
    for stem, image in images.items():
        ground_truths = [
            cv2.imread(path, cv2.IMREAD_UNCHANGED)
            for path in get_data_directory("segmentation").glob(f"{stem}.gt*.png")
        ]
        for name in methods:
            start_time = time.perf_counter()
            labels = SEGMENTERS[name](image)
            seconds[name] += time.perf_counter() - start_time
            scores[name].append(np.array([compute_scores(labels, ground_truth) for ground_truth in ground_truths]))
    print_table(
        ["method", "covering", "PRI", "VI", "ms / image"],
        (
            [
                name,
                np.concatenate(method_scores)[:, 0].mean(),
                *np.mean([image_scores.mean(0) for image_scores in method_scores], 0)[1:],
                round(1000 * seconds[name] / len(images)),
            ]
            for name, method_scores in scores.items()
        ),
    )


def report_smoothing(images: list[Array]) -> None:
    def measure_image(image: Array) -> list[float]:
        approximate, exact = (
            cv2.cvtColor(mstrack.smooth(image, exact=is_exact) / np.float32(255), cv2.COLOR_BGR2Luv)
            for is_exact in (False, True)
        )
        mstrack_time = measure_best_time(lambda: mstrack.smooth(image, threads=1), 1)
        opencv_time = measure_best_time(lambda: cv2.pyrMeanShiftFiltering(image, 7, 16, maxLevel=0), 1)
        return [1000 * mstrack_time, 1000 * opencv_time, np.linalg.norm(approximate - exact, axis=2).mean()]

    mstrack_time, opencv_time, error = np.mean([measure_image(image) for image in images], 0)
    print_table(
        ["smooth, ms", "OpenCV, ms", "ratio", "mean L*u*v* from exact"],
        [[mstrack_time, opencv_time, opencv_time / mstrack_time, error]],
    )


def report_scaling(images: list[Array]) -> None:
    """Print time and memory on mosaics of `images`, which have the same detail per pixel at every size."""
    landscape_images = [image if image.shape[0] < image.shape[1] else cv2.transpose(image) for image in images]

    def measure_mosaic(rows: int, columns: int) -> list[float]:
        mosaic = np.vstack(
            [
                np.hstack([landscape_images[(i * columns + j) % len(landscape_images)] for j in range(columns)])
                for i in range(rows)
            ]
        )
        one_thread_time, two_thread_time = (
            measure_best_time(lambda n=n: mstrack.segment(mosaic, threads=n), 1) for n in (1, 2)
        )
        tracemalloc.start()
        mstrack.segment(mosaic)
        peak_bytes, pixel_count = tracemalloc.get_traced_memory()[1], mosaic.size / 3
        tracemalloc.stop()
        return [
            pixel_count / 1e6,
            one_thread_time / pixel_count * 1e6,
            one_thread_time / two_thread_time,
            peak_bytes / pixel_count,
        ]

    print_table(
        ["megapixels", "seconds a megapixel", "two cores against one", "peak bytes a pixel"],
        [measure_mosaic(4, 4), measure_mosaic(12, 13)],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["quality", "smoothing", "growth"])
    parser.add_argument("--methods", nargs="+", choices=SEGMENTERS, default=list(SEGMENTERS))
    args = parser.parse_args()
    limit_to_one_core()
    images = {path.stem: cv2.imread(path) for path in sorted(get_data_directory("segmentation").glob("*.jpg"))}
    mstrack.segment(next(iter(images.values())))
    if "quality" in args.parts:
        report_quality(images, args.methods)
    for part, report in ("smoothing", report_smoothing), ("growth", report_scaling):
        if part in args.parts:
            report(list(images.values()))


if __name__ == "__main__":
    main()
