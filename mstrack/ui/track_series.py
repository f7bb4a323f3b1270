"""Tracks as time series, for plotting."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_centers
from mstrack.io.row_table import FlatRow, RotatedFlatRow
from mstrack.io.track_records import Row

SPEED_RADIUS = 2  # rows on each side over which speed is measured, so that the jitter of boxes does not dominate it


class TrackSeries(NamedTuple):
    """The n rows in which a track is visible. Rows with the same one of `segments` have no gap between them."""

    id: int
    label: str
    times: Array
    centers: Array
    """(n, 2), in pixels."""
    confidences: Array
    segments: Array
    lost_times: Array

    def compute_speeds(self) -> Array:
        """Return the speed in pixels per second, which is NaN in a segment of one row."""
        indices = np.arange(len(self.times))
        earlier = np.maximum(indices - SPEED_RADIUS, self.segments.searchsorted(self.segments))
        later = np.minimum(indices + SPEED_RADIUS, self.segments.searchsorted(self.segments, "right") - 1)
        distances = np.hypot(*(self.centers[later] - self.centers[earlier]).T)
        durations = self.times[later] - self.times[earlier]
        speeds: Array = distances / np.where(durations > 0, durations, np.nan)
        return speeds

    def compute_binned_values(self, values: Array, bin_duration: float) -> Array:
        """Return (4, m): the time, mean, minimum and maximum of `values` in each bin, with NaN around each segment."""
        bins = (self.times // bin_duration).astype(np.int64)
        starts = np.flatnonzero(np.diff(bins, prepend=-1) | np.diff(self.segments, prepend=-1))
        times, means = np.add.reduceat([self.times, values], starts, 1) / np.diff(starts, append=len(values))
        columns = [times, means, np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        return np.insert(columns, np.flatnonzero(np.diff(self.segments[starts], prepend=-1, append=-1)), np.nan, 1)


def collect_series(rows: Iterable[Row | FlatRow | RotatedFlatRow]) -> list[TrackSeries]:
    """Return a series for each id among `rows`, sorted by id. Lost, hidden and missing frames are gaps."""
    tracks: dict[int, tuple[str, array[float]]] = {}
    for row in rows:
        if row.id not in tracks:
            tracks[row.id] = row.label, array("d")
        state = row.state
        tracks[row.id][1].extend((row.frame, row.time, row.confidence, state == "lost", state == "hidden", *row.box))
    return [
        _create_series(track_id, label, np.frombuffer(values).reshape(-1, 9))
        for track_id, (label, values) in sorted(tracks.items())
    ]


def _create_series(track_id: int, label: str, table: Array) -> TrackSeries:
    table = table[table[:, 0].argsort()]
    frames, times, confidences, is_lost, is_hidden = table[:, :5].T
    is_visible = is_lost + is_hidden == 0
    frame_steps = np.diff(frames, prepend=frames[0])
    usual_step = np.median(frame_steps[1:]) if len(frames) > 1 else 1  # rows may have been thinned
    segments = np.cumsum(~is_visible | (frame_steps > usual_step))
    columns = times, compute_centers(table[:, 5:]), confidences, segments
    times, centers, confidences, segments = (column[is_visible] for column in columns)
    return TrackSeries(track_id, label, times, centers, confidences, segments, table[is_lost > 0, 1])
