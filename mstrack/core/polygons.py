"""Masks as polygons: (n, 2) arrays of x and y, in a Box's coordinates, where pixel (0, 0) covers 0..1.

A polygon has at least three vertices, each a multiple of 0.5, and its first vertex is not repeated at its end. A pixel
is inside if its center is. Small and thin parts are exact, and larger ones are simplified by less than a pixel.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
lazy from scipy.spatial import KDTree

from mstrack.core.arrays import Array
from mstrack.core.masks import CroppedMask

TOLERANCE_RATIO = 0.12  # of the simplification tolerance to area / perimeter, which bounds the loss of IoU
MIN_TOLERANCE, MAX_TOLERANCE = 0.25, 0.9  # pixels; below the minimum, a ring follows the pixels' edges exactly


class _Ring(NamedTuple):
    corners: Array
    area: float
    perimeter: float


def compute_outlines(mask: CroppedMask) -> list[Array]:
    """Return the boundary of each part and of each hole, for drawing."""
    return [ring for rings in _trace_parts(mask) for ring in rings]


def compute_polygons(mask: CroppedMask) -> list[Array]:
    """Return one polygon for each 8-connected part, largest first. Holes are joined to it by cuts of zero width."""
    return [_join_rings(rings) for rings in _trace_parts(mask)]


def compute_single_polygon(mask: CroppedMask) -> Array:
    """Return one polygon, with all parts and holes joined by cuts of zero width. An empty mask gives shape (0, 2)."""
    polygons = compute_polygons(mask)
    return _join_rings(polygons) if polygons else np.zeros((0, 2))


def _trace_parts(mask: CroppedMask) -> list[list[Array]]:
    """Return the rings of each part, largest part first: its outer ring, and then its holes, wound the other way."""
    if mask.is_empty:
        return []
    # Contours pass through pixel centers. At twice the size, each of those rounds to a corner of an original pixel.
    doubled = cv2.resize(mask.pixels.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parts: defaultdict[int, list[_Ring]] = defaultdict(list)
    for index, (corners, parent) in enumerate(zip(_round_contours(contours), hierarchy[0, :, 3].tolist(), strict=True)):
        ring = _Ring(corners, cv2.contourArea(corners), cv2.arcLength(corners, closed=True))
        parts[index if parent < 0 else parent].append(ring)
    origin, areas_and_parts = np.array([mask.left, mask.top], float), []
    for rings in parts.values():
        outer, *holes = rings = sorted(rings, key=lambda ring: -ring.area)
        area = outer.area - sum(hole.area for hole in holes)
        thickness = area / sum(ring.perimeter for ring in rings)
        part = [
            origin + _simplify_ring(ring.corners, TOLERANCE_RATIO * min(thickness, ring.area / ring.perimeter))
            for ring in rings
        ]
        areas_and_parts.append((area, part))
    return [part for _, part in sorted(areas_and_parts, key=lambda item: -item[0])]


def _round_contours(contours: Sequence[Array]) -> list[Array]:
    """Return the contours of a doubled mask as pixel corners, with no repeats. All at once, since specks are many."""
    corners, ends = (np.concatenate(contours)[:, 0] + 1) // 2, np.cumsum(list(map(len, contours)))
    successors = np.arange(1, len(corners) + 1)
    successors[ends - 1] = 0, *ends[:-1]
    is_distinct = (corners != corners[successors]).any(1)
    corners, bounds = corners[is_distinct], [0, *is_distinct.cumsum()[ends - 1].tolist()]
    return [corners[start:stop] for start, stop in itertools.pairwise(bounds)]


def _simplify_ring(corners: Array, tolerance: float) -> Array:
    """Simplify a ring of pixel corners. Its stair steps are replaced by their midpoints, so that it has no bias."""
    if tolerance < MIN_TOLERANCE:
        return corners
    edges = np.roll(corners, -1, 0) - corners
    is_long = np.abs(edges).sum(1) > 1
    points = np.stack([corners, corners + edges / 2], 1).astype(np.float32)
    is_kept = np.stack([is_long & np.roll(is_long, 1), np.ones_like(is_long)], 1)
    return cv2.approxPolyDP(points[is_kept], min(tolerance, MAX_TOLERANCE), closed=True)[:, 0]


def _join_rings(rings: Sequence[Array]) -> Array:
    """Return one ring that makes a detour to each later ring and back, from the nearest vertex of an earlier one."""
    if len(rings) == 1:
        return rings[0]
    vertices, starts = np.concatenate(rings), np.cumsum([0, *map(len, rings)]).tolist()
    cuts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # from a vertex to each ring, and a vertex of it
    joined_count = 1
    while joined_count < len(rings):  # doubles, so that the time is not quadratic in the ring count
        ring_indices, offset = range(joined_count, min(2 * joined_count, len(rings))), starts[joined_count]
        distances, neighbors = KDTree(vertices[:offset]).query(vertices[offset : starts[ring_indices.stop]])
        for ring_index in ring_indices:
            start, stop = starts[ring_index : ring_index + 2]
            nearest = start + int(distances[start - offset : stop - offset].argmin())
            cuts[int(neighbors[nearest - offset])].append((ring_index, nearest))
        joined_count *= 2

    path: list[int] = []

    def traverse_ring(ring_index: int, first_vertex: int) -> None:
        for vertex in (*range(first_vertex, starts[ring_index + 1]), *range(starts[ring_index], first_vertex)):
            path.append(vertex)
            for other_ring_index, other_vertex in cuts.get(vertex, ()):
                traverse_ring(other_ring_index, other_vertex)
                path.extend((other_vertex, vertex))

    traverse_ring(0, 0)
    return vertices[path]
