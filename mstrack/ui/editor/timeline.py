"""Summaries of tracks in a bounded number of columns, for any video length."""

from typing import TypedDict

from mstrack.annotation.database import IntervalSummary
from mstrack.annotation.project import Project

MAX_COLUMNS = 1000
HIDDEN_LEVEL = -1.0
LOST_LEVEL = -2.0


class Lane(TypedDict):
    levels: list[float | None]
    """Each column's lowest confidence; LOST_LEVEL if any row is lost; HIDDEN_LEVEL if all are hidden; None if empty."""
    keyframes: list[int]
    """The indices of the columns that contain a keyframe."""


def summarize_track(project: Project, track_id: int, start: int, stop: int) -> Lane:
    """Return the lane of one track, for frames `start` up to `stop`."""
    columns = project.database.summarize_intervals(track_id, start, stop, min(stop - start, MAX_COLUMNS))
    return Lane(
        levels=[_encode_level(column) for column in columns],
        keyframes=[index for index, column in enumerate(columns) if column.has_keyframe],
    )


def _encode_level(column: IntervalSummary) -> float | None:
    if column.min_confidence is not None:
        return round(column.min_confidence, 2)
    return {"lost": LOST_LEVEL, "hidden": HIDDEN_LEVEL, "pending": None}[column.state]
