"""The result of segmentation, and its cuts at other merge levels."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import cv2
import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.intensity import FULL_RANGE, IntensityRange
from mstrack.core.validation import as_integer
from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.segmentation.feature_space import FeatureSpace
from mstrack.segmentation.merge_features import compute_merge_features
from mstrack.segmentation.merging import MergeTree, build_merge_tree
from mstrack.segmentation.regions import NO_DATA_LABEL, remap_labels, sum_by_group

MAX_PREVIEW_SIDE = 1024  # pixels


class Region(NamedTuple):
    """One row of the table of regions."""

    label: int
    area: int
    x: int
    y: int
    w: int
    h: int
    center_x: float
    center_y: float
    color: tuple[float, ...]
    """In the image's own channels and scale."""


@dataclass(frozen=True)
class Oversegmentation:
    """The unmerged regions, which all cuts share. The merge tree is built on first use."""

    space: FeatureSpace
    shape: tuple[int, ...]
    labels: Array
    sizes: Array
    sums: Array
    color: float

    @cached_property
    def tree(self) -> MergeTree:
        return build_merge_tree(self.labels, self.sizes, compute_merge_features(self.space))


def check_cut_arguments(merge: float, regions: int | None) -> None:
    """Raise ValueError unless `merge` is non-negative, and `regions` is None or a positive integer."""
    if not isinstance(merge, Real) or math.isnan(merge) or merge < 0:
        raise ValueError(f"merge must be a non-negative number, got {merge!r}")
    if regions is not None:
        as_integer(regions, "regions", minimum=1)


class Segmentation:
    """The regions of an image. Each region is 4-connected.

    Attributes
    ----------
    labels : (H, W) int32 array
        From 0 to `count` − 1, in order of first appearance. No-data pixels have −1.
    count : int
    color : float
        The color bandwidth that was used.
    """

    def __init__(self, basis: Oversegmentation, merge: float, regions: int | None) -> None:
        check_cut_arguments(merge, regions)
        self._basis, self.color, self.count, self.labels = basis, basis.color, len(basis.sizes), basis.labels.copy()
        self._groups = np.arange(self.count, dtype=np.int32)
        if merge or regions:
            merge_count = max(self.count - regions, 0) if regions else int(basis.tree.heights.searchsorted(merge))
            self._groups, self.count = basis.tree.compute_labels(self.count, merge_count)
            remap_labels(self.labels, self._groups)

    def __repr__(self) -> str:
        height, width = self.labels.shape
        return f"<Segmentation: {width} x {height}, {self.count:,} regions, color bandwidth {self.color:.3g}>"

    def _repr_png_(self) -> bytes:
        """Return what a notebook displays: the painted regions with dark boundaries, and no-data transparent."""
        step = math.ceil(max(self.labels.shape) / MAX_PREVIEW_SIDE)
        labels, colors = self.labels[::step, ::step], self.convert_to_uint8(self.colors[None])[0]
        is_spectral = self._basis.space.stretch is not None
        colors = colors[:, ([2, 1, 0] if is_spectral else [0, 1, 2]) if colors.shape[1] >= 3 else [0, 0, 0]]
        if colors.dtype != np.uint8 or is_spectral:
            low, high = (float(colors.min()), float(colors.max())) if is_spectral else (0, 1)
            colors = IntensityRange(low, high if high > low else low + 1).convert_to_uint8(colors)
        image = cv2.cvtColor(colors.take(labels, 0), cv2.COLOR_BGR2BGRA)
        image[_find_boundaries(labels), :3] //= 3
        image[labels == NO_DATA_LABEL] = 0
        return cv2.imencode(".png", image)[1].tobytes()

    def convert_to_uint8(self, image: Image) -> Image:
        """Return the segmented image, or `painted`, at 8 bits with the intensity range that was used for segmenting.

        Only uint16 gray, BGR and BGRA are converted. Any other `image` is returned as it is.
        """
        space = self._basis.space
        if space.stretch or image.dtype.char != "H":
            return image
        result = space.intensity_range.convert_to_uint8(image)
        if np.atleast_3d(image).shape[2] == 4:
            result[..., 3] = FULL_RANGE.convert_to_uint8(image[..., 3])
        return result

    def cut(self, merge: float = 1.0, *, regions: int | None = None) -> Segmentation:
        """Return another cut of the stored merge tree: at `merge`, as for `segment`, or with `regions` regions."""
        return Segmentation(self._basis, merge, regions)

    @cached_property
    def colors(self) -> Image:
        """(count, bands): the mean of each region's modes, in the image's own channels and type."""
        basis = self._basis
        sizes = np.bincount(self._groups, basis.sizes, self.count).astype(np.float32)
        colors: Image = basis.space.to_pixels(
            (sum_by_group(self._groups, basis.sums, self.count) / sizes[:, None])[None]
        )[0]
        return colors

    @cached_property
    def painted(self) -> Image:
        """The image with each region in its color. Alpha and no-data pixels are unchanged."""
        space = self._basis.space
        image, where = space.image.copy(), True if space.valid_mask is None else space.valid_mask[..., None]
        np.copyto(image[..., : space.bands], self.colors.take(self.labels, 0), where=where)
        return image.reshape(self._basis.shape)

    @cached_property
    def boundaries(self) -> Array:
        """(H, W) bool: the pixels whose right or lower neighbor has another label."""
        return _find_boundaries(self.labels)

    @cached_property
    def regions(self) -> list[Region]:
        """One Region for each label, in label order."""
        rows = zip(_measure_regions(self.labels, self.count).tolist(), self.colors.tolist(), strict=True)
        return [
            Region(label, area, left, top, right - left, bottom - top, x / area + 0.5, y / area + 0.5, tuple(color))
            for label, ((area, x, y, left, top, right, bottom), color) in enumerate(rows)
        ]


def _find_boundaries(labels: Array) -> Array:
    edges = np.zeros(labels.shape, bool)
    edges[:, :-1] = labels[:, :-1] != labels[:, 1:]
    edges[:-1] |= labels[:-1] != labels[1:]
    return edges


@compiled
def _measure_regions(labels: Array, count: int) -> Array:
    """Return a (count, 7) table: each region's area, sums of x and y, and left, top, right and bottom edges."""
    table = np.zeros((count, 7), np.int64)
    for i in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            if labels[i, j] != NO_DATA_LABEL:
                label = as_unsigned(labels[i, j])
                if table[label, 0] == 0:
                    table[label, 3], table[label, 4] = j, i
                table[label, 0], table[label, 1], table[label, 2] = (
                    table[label, 0] + 1,
                    table[label, 1] + j,
                    table[label, 2] + i,
                )
                table[label, 3], table[label, 5], table[label, 6] = (
                    min(table[label, 3], j),
                    max(table[label, 5], j + 1),
                    i + 1,
                )
    return table
