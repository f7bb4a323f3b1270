"""The functions on arrays, on one core."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb
from sklearn import cluster, neighbors
from threadpoolctl import threadpool_limits

import mstrack
from benchmarks.clustering import make_blobs
from benchmarks.common import limit_to_one_core
from benchmarks.survey.inputs import HD, SD, TINY, UHD, format_size, generate_frames, get_target_box, make_target_boxes
from benchmarks.survey.timing import MAX_ROUND_COUNT, Comparison, compare_times
from benchmarks.trackers import TRACKERS, Start
from mstrack.core.arrays import Array
from mstrack.core.kernels import KERNEL_NAMES

FRAME_COUNT = 40
POINT_COUNTS = 200, 10_000
PIXEL_FORMATS: dict[str, Callable[[Array], Array]] = {
    "gray": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "16-bit": lambda image: image * np.uint16(257),
    "16-bit gray": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) * np.uint16(257),
    "float": lambda image: image / np.float32(255),
}
start_robust, start_nano = TRACKERS["robust"], TRACKERS["nano"]


def _make_update_workload(start: Start, images: list[Array], box: Array) -> Callable[[], object]:
    update_functions = [start(images[0], box) for _ in range(MAX_ROUND_COUNT)]
    return lambda: list(map(update_functions.pop(), images[1:]))


def _compare_tracking(case: str, images: list[Array], box: Array, pixel_format: str = "") -> Comparison:
    converted = list(map(PIXEL_FORMATS[pixel_format], images)) if pixel_format else images
    workload = _make_update_workload(start_robust, converted, box)
    return compare_times(case, workload, "NanoTrack", _make_update_workload(start_nano, images, box), len(images) - 1)


def _compare_multi_tracking(images: list[Array], count: int) -> Comparison:
    def start(image: Array, boxes: Array) -> Callable[[Array], object]:
        tracker = mstrack.MultiTracker(threads=1)
        for box in boxes:
            tracker.add(image, box)
        return tracker.update

    workload = _make_update_workload(start, images, make_target_boxes(HD, count))
    baseline = _make_update_workload(start_nano, images, get_target_box(HD))
    case = f"{format_size(HD)}, {count} targets"
    result = compare_times(case, workload, f"NanoTrack x {count}", baseline, FRAME_COUNT - 1)
    return result._replace(baseline_seconds=count * result.baseline_seconds)


def measure_tracker() -> Iterator[Comparison]:
    limit_to_one_core()
    for size in TINY, HD, UHD:
        images, box = list(generate_frames(size, FRAME_COUNT)), get_target_box(size)
        small_box, frame_box = np.r_[box[:2] + box[2:] / 3, 8, 8], np.r_[0, 0, size]
        for target, target_box in ("8 pixels", small_box), ("a person", box), ("the whole frame", frame_box):
            yield _compare_tracking(f"{format_size(size)}, {target}", images, target_box)
    images, box = list(generate_frames(HD, FRAME_COUNT)), get_target_box(HD)
    for pixel_format in PIXEL_FORMATS:
        yield _compare_tracking(f"{format_size(HD)}, {pixel_format}", images, box, pixel_format)
    yield _compare_tracking(f"{format_size(HD)}, lost", [images[0], *(image // 8 + 100 for image in images)], box)
    workload, baseline = partial(start_robust, images[0], box), partial(start_nano, images[0], box)
    yield compare_times(f"{format_size(HD)}, initialization", workload, "NanoTrack", baseline)
    yield from (_compare_multi_tracking(images, count) for count in (10, 100))


def _compare_smoothing(case: str, image: Array, spatial: int = 7, kernel: str = "uniform") -> Comparison:
    workload = partial(mstrack.smooth, image, spatial, kernel=kernel, threads=1)
    return compare_times(
        f"smooth, {case}", workload, "OpenCV", partial(cv2.pyrMeanShiftFiltering, image, spatial, 16, maxLevel=0)
    )


def _compare_segmentation(case: str, image: Array) -> Comparison:
    workload = partial(mstrack.segment, image, threads=1)
    return compare_times(f"segment, {case}", workload, "Felzenszwalb", partial(felzenszwalb, image, 300, 0.8, 1000))


def measure_images() -> Iterator[Comparison]:
    limit_to_one_core()
    sd_image = next(generate_frames(SD, 1))
    mstrack.segment(sd_image)  # compile
    for size in TINY, SD, UHD:
        image = np.tile(sd_image, (4, 5, 1))[-size[1] :, -size[0] :].copy()
        yield from (_compare_smoothing(format_size(size), image), _compare_segmentation(format_size(size), image))
    yield from (
        _compare_smoothing(f"{format_size(SD)}, {kernel}", sd_image, kernel=kernel) for kernel in KERNEL_NAMES[1:]
    )
    yield _compare_smoothing(f"{format_size(SD)}, hs 30", sd_image, 30)
    yield from (
        _compare_segmentation(f"{format_size(SD)}, {pixel_format}", convert(sd_image))
        for pixel_format, convert in PIXEL_FORMATS.items()
    )


def _compute_sklearn_density(points: Array, kernel: str) -> Array:
    return neighbors.KernelDensity(kernel=kernel.replace("uniform", "tophat")).fit(points).score_samples(points)


def measure_points() -> Iterator[Comparison]:
    with threadpool_limits(1):
        for count in POINT_COUNTS:
            points, _ = make_blobs(count, 3)
            baseline = partial(cluster.MeanShift(bandwidth=2.5, bin_seeding=True).fit, points)
            for option, value in (
                *(("kernel", kernel) for kernel in KERNEL_NAMES),
                ("adaptive", True),
                ("assign", "basin"),
            ):
                workload = partial(mstrack.mean_shift, points, 2.5, threads=1, **{option: value})
                workload()  # compile
                yield compare_times(f"mean_shift, {count:,}, {option}={value}", workload, "scikit-learn", baseline)
            workload, baseline = (partial(library.estimate_bandwidth, points) for library in (mstrack, cluster))
            yield compare_times(f"estimate_bandwidth, {count:,}", workload, "scikit-learn", baseline)
            for kernel in KERNEL_NAMES:
                workload = partial(mstrack.density, points, points, 1.0, kernel)
                baseline = partial(_compute_sklearn_density, points, kernel)
                yield compare_times(f"density, {count:,}, {kernel}", workload, "scikit-learn", baseline)
