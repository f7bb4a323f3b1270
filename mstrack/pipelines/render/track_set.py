"""The tracks to render, and how they are selected and read from a project."""

import array
import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from mstrack.annotation.project import Project
from mstrack.core.arrays import Array
from mstrack.io.track_records import normalize_label
from mstrack.pipelines.render.review import ReviewRange, group_frames
from mstrack.ui.effects.base import Track

type FillProject = Callable[[Project], None]

MAX_LISTED_COUNT = 20  # of ids or labels in an error message


@dataclass
class TrackSet:
    tracks: list[Track]
    is_tracked: Array
    """True for each frame of the video that the source describes, even if only by hiding its objects."""
    absences: list[ReviewRange] = field(default_factory=list)
    """The frames in which only the tracker says that an object is outside the image."""


class TrackSelection:
    """The tracks that have one of `track_ids` or one of `labels`, in any letter case. With neither, all tracks."""

    def __init__(self, track_ids: int | Iterable[int], labels: str | Iterable[str]) -> None:
        self._track_ids = list(track_ids) if isinstance(track_ids, Iterable) else [track_ids]
        self._labels = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
        if not all(isinstance(track_id, Integral) for track_id in self._track_ids):
            raise ValueError(f"tracks must be integer ids, got {reprlib.repr(track_ids)}")
        if not all(isinstance(label, str) for label in self._labels):
            raise ValueError(f"labels must be strings, got {reprlib.repr(labels)}")

    def select_labels(self, labels: Mapping[int, str], source: object) -> dict[int, str]:
        """Return the selected part of `labels`, by id. Raise ValueError for an id or a label that `source` lacks."""
        if not labels:
            raise ValueError(f"{source} has no tracks: draw a box with `mstrack annotate` first")
        for track_id in self._track_ids:
            if track_id not in labels:
                raise ValueError(f"{source} has no track {track_id}: choose from {_list_values(labels)}")
        selected_ids = set(self._track_ids)
        for label in self._labels:
            key = normalize_label(label).casefold()
            if not (matches := [track_id for track_id, each in labels.items() if each.casefold() == key]):
                raise ValueError(f"{source} has no label {label!r}: choose from {_list_values(set(labels.values()))}")
            selected_ids.update(matches)
        return {track_id: labels[track_id] for track_id in sorted(selected_ids or labels)}


def _list_values(values: Collection[int] | Collection[str]) -> str:
    return ", ".join(map(repr, sorted(values)[:MAX_LISTED_COUNT])) + ", ..." * (len(values) > MAX_LISTED_COUNT)


def create_track(track_id: int, label: str, values: Iterable[float]) -> Track:
    """`values` are frame, x, y, w, h, confidence and is_lost, for each row in turn."""
    table = np.asarray(values).reshape(-1, 7)
    return Track(track_id, label, table[:, 0].astype(int), table[:, 1:5], table[:, 5], table[:, 6] > 0)


def read_project_tracks(project: Project, labels: Mapping[int, str]) -> TrackSet:
    """Return the tracks of a filled `project` whose ids are keys of `labels`."""
    values: dict[int, array.array[float]] = defaultdict(lambda: array.array("d"))
    for frame, _, track_id, _, box, confidence, state in project.rows(hidden=False):
        if track_id in labels:
            has_box = state != "lost" or (confidence > 0 and box.w > 0)
            values[track_id].extend((frame, *(box if has_box else [np.nan] * 4), confidence, state == "lost"))
    tracks = [create_track(track_id, labels[track_id], values[track_id]) for track_id in sorted(values)]
    absences = [absence for track in tracks for absence in _find_absences(project, track)]
    return TrackSet(tracks, np.ones(project.length, bool), absences)


def _find_absences(project: Project, track: Track) -> Iterable[ReviewRange]:
    is_absent = project.database.find_tracked_frames(track.id)
    is_absent[track.frames] = False
    return group_frames(np.flatnonzero(is_absent), track.id, "out of view")
