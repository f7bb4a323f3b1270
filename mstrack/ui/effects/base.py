"""The tracks that an effect is given, and its interface."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mstrack.core.arrays import Array
from mstrack.video.planar import PlanarFormat, PlanarFrame, PlanarImage

MIN_RELIABLE_CONFIDENCE = 0.6


class Track(NamedTuple):
    """One object, in the n `frames` in which it is not known to be hidden. They ascend, and may have gaps."""

    id: int
    label: str
    frames: Array
    boxes: Array
    """(n, 4) x, y, w, h. Where the object is lost, a proposal or NaN."""
    confidences: Array
    is_lost: Array

    @property
    def is_reliable(self) -> Array:
        flags: Array = ~self.is_lost & (self.confidences >= MIN_RELIABLE_CONFIDENCE)
        return flags


class Effect(Protocol):
    format: PlanarFormat
    """That of the images that `apply` returns."""

    def apply(self, frame: PlanarFrame) -> PlanarImage:
        """Return the output image, which may be the frame's own. Frames come in ascending order."""


class FrameTable:
    """Rows of numbers, looked up by frame. Each of `parts` is the (n,) frames and the (n, columns) rows of a track."""

    def __init__(self, parts: Sequence[tuple[Array, Array]]) -> None:
        frames, rows = map(np.concatenate, zip(*parts, strict=True))
        order = frames.argsort(stable=True)
        self._frames, self._rows = frames[order], rows[order]

    def get_rows(self, frame: int) -> Array:
        start, stop = self._frames.searchsorted((frame, frame + 1))
        return self._rows[start:stop]


def tabulate_visible_boxes(tracks: Sequence[Track]) -> FrameTable:
    """Return rows of id, x, y, w, h for the frames in which each track is not lost."""
    return FrameTable(
        [
            (track.frames[~track.is_lost], np.insert(track.boxes[~track.is_lost], 0, track.id, axis=1))
            for track in tracks
        ]
    )


def compute_corners(boxes: Array) -> Array:
    """Return (n, 4) left, top, right, bottom for (n, 4) `boxes`."""
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)


def enclose_corners(first: Array, second: Array) -> Array:
    """Return the bounds of each pair of (n, 4) corners, ignoring NaN."""
    return np.concatenate([np.fmin(first[:, :2], second[:, :2]), np.fmax(first[:, 2:], second[:, 2:])], 1)


def pad_corners(corners: Array, padding: Array) -> Array:
    """Return the (n, 4) `corners` moved outward by the (n, 2) `padding` in x and y."""
    padded: Array = corners + np.concatenate([-padding, padding], 1)
    return padded
