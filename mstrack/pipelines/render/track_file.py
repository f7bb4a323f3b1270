"""The tracks of a file: a tracker's boxes as they are, and sparse keyframes as `annotate` would fill them."""

import array
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mstrack.annotation.importing import read_keyframe_file
from mstrack.annotation.keyframes import HIDDEN, ImportedTracks, KeyframeValue
from mstrack.annotation.project import Project
from mstrack.core.arrays import Array
from mstrack.io.track_records import DEFAULT_LABEL
from mstrack.pipelines.render.records import read_records
from mstrack.pipelines.render.track_set import FillProject, TrackSelection, TrackSet, create_track, read_project_tracks
from mstrack.ui.effects.base import Track
from mstrack.video.base import Video

type _Keyframes = dict[int, KeyframeValue | None]
"""Those of one track by frame, in order. None starts frames about which the file says nothing."""


def read_track_file(path: Path, video: Video, selection: TrackSelection, fill_project: FillProject) -> TrackSet:
    imported = read_records(path, video) or read_keyframe_file(path, video)
    keyframes = _group_keyframes(imported, len(video))
    all_labels = {track_id: str(imported.values.get((track_id, None), DEFAULT_LABEL)) for track_id in keyframes}
    labels = selection.select_labels(all_labels, path)
    sparse_labels = {key: label for key, label in labels.items() if _needs_tracking(keyframes[key], len(video))}
    track_set = TrackSet([], np.zeros(len(video), bool))
    if sparse_labels:
        track_set = _fill_tracks(video, keyframes, sparse_labels, fill_project)
    track_set.tracks += [
        _expand_keyframes(track_id, label, keyframes[track_id], len(video))
        for track_id, label in labels.items()
        if track_id not in sparse_labels
    ]
    track_set.is_tracked = _find_described_frames(keyframes, len(video))
    for track in track_set.tracks:
        track_set.is_tracked[track.frames] = True
    return track_set


def _group_keyframes(imported: ImportedTracks, frame_count: int) -> dict[int, _Keyframes]:
    """A track ends with a run of consecutive boxes, but not with a lone one, which is a keyframe to track from."""
    tracks: dict[int, _Keyframes] = defaultdict(dict)
    # In CVAT and Label Studio a person has seen all frames, so an object is known to be absent outside its track.
    is_complete = any(
        isinstance(each, KeyframeValue) and each.kind == "continuous" for each in imported.values.values()
    )
    for (track_id, frame), value in imported.values.items():
        if frame is not None and isinstance(value, KeyframeValue):
            is_unknown = (track_id, frame) in imported.implied_slots and not (is_complete and value == HIDDEN)
            tracks[track_id][frame] = None if is_unknown else value
    for keyframes in tracks.values():
        first, last = min(keyframes), max(keyframes)
        if first + 1 in keyframes or not _has_box(keyframes[first]):
            keyframes.setdefault(0, None)
        if last - 1 in keyframes and last + 1 < frame_count and (value := keyframes[last]) and value.kind == "box":
            keyframes[last + 1] = None
    return {track_id: dict(sorted(keyframes.items())) for track_id, keyframes in tracks.items()}


def _has_box(value: KeyframeValue | None) -> bool:
    return bool(value and value.box)


def _list_spans(keyframes: _Keyframes, frame_count: int) -> list[tuple[range, KeyframeValue | None]]:
    frame_ranges = itertools.starmap(range, itertools.pairwise([*keyframes, frame_count]))
    return list(zip(frame_ranges, keyframes.values(), strict=True))


def _needs_tracking(keyframes: _Keyframes, frame_count: int) -> bool:
    spans = _list_spans(keyframes, frame_count)
    return 0 not in keyframes or any(len(frames) > 1 and _has_box(value) for frames, value in spans)


def _find_described_frames(tracks: Mapping[int, _Keyframes], frame_count: int) -> Array:
    is_described = np.zeros(frame_count, bool)
    for keyframes in tracks.values():
        for frames, value in _list_spans(keyframes, frame_count):
            if value:
                is_described[frames.start : frames.stop] = True
    return is_described


def _expand_keyframes(track_id: int, label: str, keyframes: _Keyframes, frame_count: int) -> Track:
    """Return a track that needs no tracking. Frames without a row, between two that have one, are lost."""
    values, row_frames = array.array("d"), [frame for frame, value in keyframes.items() if value]
    for frames, value in _list_spans(keyframes, frame_count):
        if value and value.box:
            values.extend((frames.start, *value.box, value.confidence, False))
        elif (value and value.kind == "lost") or (not value and row_frames[0] < frames.start < row_frames[-1]):
            for frame in frames:
                values.extend((frame, *[np.nan] * 4, 0, True))
    return create_track(track_id, label, values)


def _fill_tracks(
    video: Video, tracks: Mapping[int, _Keyframes], labels: Mapping[int, str], fill_project: FillProject
) -> TrackSet:
    """Return the `tracks` whose ids are keys of `labels`, filled in a temporary project."""
    imported = ImportedTracks()
    for track_id, label in labels.items():
        imported.values[track_id, None] = label
        imported.values |= {(track_id, frame): value or HIDDEN for frame, value in tracks[track_id].items()}
    with tempfile.TemporaryDirectory() as directory, Project(Path(directory, "tracks.mstrack"), video) as project:
        project.merge_file(project.path, imported)
        fill_project(project)
        return read_project_tracks(project, labels)
