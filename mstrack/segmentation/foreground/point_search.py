"""The box of the object at a point of one image: windows of all sizes around it, ranked by a linear model."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_iou
from mstrack.core.pixels import PixelView, get_size
from mstrack.segmentation.foreground import coefficients
from mstrack.segmentation.foreground.patch import NEIGHBORHOOD, Grid, Patch, sample_patch
from mstrack.segmentation.foreground.regions import compute_log_barrier, segment_patch

GRID_SIZE = 96  # samples along each side of the patch of one octave of sizes
SIDES = 22.0, 27.7, 34.9  # of the windows of an octave, in samples
MAX_SIDE, MIN_SIDE, MAX_OCTAVE_COUNT = 0.75, 10.0, 6  # of the largest in an octave: in image sides, and in pixels
LOG_ASPECTS, SHIFTS = np.linspace(-1.2, 1.2, 9), np.linspace(-0.24, 0.24, 5)
MERGE_LEVELS = 0.4, 1.2
RING_WIDTH, CORE_MARGIN = 0.3, 0.22  # sides, around a window and inside it
BEST_COUNT = 150


class WindowEvidence(NamedTuple):
    """The inputs of the model, each with one value for each window."""

    log_side: Array
    """Relative to the image's."""
    squared_log_side: Array
    log_aspect: Array
    squared_log_aspect: Array
    squared_offset: Array
    """Of its center from the point, in sides."""
    clipped_side_count: Array
    containment: Array
    """The fraction of the window that is covered by regions that lie wholly in it."""
    coarse_containment: Array
    point_containment: Array
    """The fraction of the point's region that is in the window."""
    point_coverage: Array
    """The fraction of the window that is in the point's region."""
    connectivity_contrast: Array
    """Against the ring around it: of how much nearer the samples are to the point than to the patch's border."""
    edge_contrast: Array
    edge_mean: Array
    edge_centrality: Array


def find_object_box(pixels: PixelView, x: float, y: float) -> Box:
    boxes, evidence = compute_candidates(pixels, x, y)
    return select_box(boxes, evidence @ coefficients.POINT)


def select_box(boxes: Array, scores: Array) -> Box:
    """Return the one of the (n, 4) `boxes` with the highest expected IoU. `scores` are their log probabilities."""
    best = scores.argsort()[-BEST_COUNT:]
    expected_ious = compute_iou(boxes[best, None], boxes[best]) @ np.exp(scores[best] - scores.max())
    return Box(*boxes[best[expected_ious.argmax()]].tolist())


def compute_candidates(pixels: PixelView, x: float, y: float) -> tuple[Array, Array]:
    """Return the (n, 4) boxes around the point (`x`, `y`) of the image, and their rows of `WindowEvidence`."""
    image_side = math.sqrt(math.prod(get_size(pixels)))
    octave_count = min(max(int(math.log2(MAX_SIDE * image_side / MIN_SIDE)) + 1, 1), MAX_OCTAVE_COUNT)
    boxes, evidence, center = [], [], GRID_SIZE // 2 + 0.5
    for octave in range(octave_count):
        step = MAX_SIDE * image_side / SIDES[-1] / 2**octave
        patch = sample_patch(pixels, Grid(x - step * center, y - step * center, step, GRID_SIZE, GRID_SIZE))
        (left, top, right, bottom), octave_evidence = _describe_windows(patch, image_side)
        boxes.append(step * np.c_[left - center, top - center, right - left, bottom - top] + (x, y, 0, 0))
        evidence.append(np.transpose(octave_evidence))
    return np.concatenate(boxes), np.concatenate(evidence)


def _create_windows() -> Array:
    """Return the (4, n) left, top, right and bottom edges, in samples."""
    side, log_aspect, x, y = (each.ravel() for each in np.meshgrid(SIDES, LOG_ASPECTS, SHIFTS, SHIFTS))
    sizes = side * np.exp([log_aspect / 2, -log_aspect / 2])
    centers = GRID_SIZE / 2 + 0.5 + sizes * [x, y]
    windows: Array = np.r_[centers - sizes / 2, centers + sizes / 2].round().astype(int)
    return windows


def _describe_windows(patch: Patch, image_side: float) -> tuple[Array, WindowEvidence]:
    """Return the windows, clipped to the image, and their evidence."""
    visibility, center, unclipped = patch.visibility, GRID_SIZE // 2, _create_windows()
    x, y, w, h = cv2.boundingRect(visibility.astype(np.uint8))
    low, high = [[x], [y]] * 2, [[x + w], [y + h]] * 2
    windows = unclipped.clip(low, high)
    sizes = windows[2:] - windows[:2]
    area = sizes.prod(0)
    outer = (windows + np.outer([-1, -1, 1, 1], RING_WIDTH * np.sqrt(area))).round().astype(int).clip(low, high)
    core = (windows + CORE_MARGIN * np.r_[sizes, -sizes]).round().astype(int)

    def compute_contrast(values: Array) -> Array:
        """Return the mean in each window less that in its ring, over the standard deviation of both."""
        outer_area, inner_sum, outer_sum = (
            _compute_areas(outer),
            _sum_windows(values, windows),
            _sum_windows(values, outer),
        )
        variance = _sum_windows(values**2, outer) / outer_area - (outer_sum / outer_area) ** 2
        contrast: Array = inner_sum / area - (outer_sum - inner_sum) / (outer_area - area + 1)
        contrast /= np.sqrt(variance.clip(0) + 0.01)
        return contrast

    overlaps, fractions, point_labels = [], [], []
    for cut in segment_patch(patch, MERGE_LEVELS):
        regions = [(cut.labels == label) * visibility for label in range(cut.count)]
        overlaps.append(np.array([_sum_windows(region, windows) for region in regions]))
        fractions.append(overlaps[-1] / (np.sum(regions, (1, 2))[:, None] + 1e-3))
        point_labels.append(cut.labels[center, center])
    containment, coarse_containment = (
        np.multiply(a, np.square(b**2)).sum(0) / area for a, b in zip(overlaps, fractions, strict=True)
    )

    is_point = np.zeros(visibility.shape, bool)
    is_point[center - 2 : center + 3, center - 2 : center + 3] = True
    is_border = cv2.erode(visibility, NEIGHBORHOOD, borderValue=(0,)) == 0
    connectivity = 1 / (1 + np.exp(2 * (compute_log_barrier(patch, is_point) - compute_log_barrier(patch, is_border))))
    edges = np.log(patch.compute_edge_strength(3) + 8)
    edge_mean, log_aspect = _sum_windows(edges, windows) / area, np.log(sizes[0] / sizes[1])
    log_side = np.log(np.sqrt(area) * patch.grid.step / image_side)
    return windows, WindowEvidence(
        log_side,
        log_side**2,
        log_aspect,
        log_aspect**2,
        (((windows[:2] + windows[2:] - 2 * center - 1) / sizes) ** 2).sum(0),
        (windows != unclipped).sum(0),
        containment,
        coarse_containment,
        fractions[0][point_labels[0]],
        overlaps[0][point_labels[0]] / area,
        compute_contrast(connectivity),
        compute_contrast(edges),
        edge_mean,
        _sum_windows(edges, core) / np.maximum(_compute_areas(core), 1) - edge_mean,
    )


def _compute_areas(windows: Array) -> Array:
    areas: Array = (windows[2:] - windows[:2]).prod(0)
    return areas


def _sum_windows(values: Array, windows: Array) -> Array:
    integral, (left, top, right, bottom) = cv2.integral(values.astype(f32, copy=False)), windows
    sums: Array = integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
    return sums
