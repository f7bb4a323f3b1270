"""Splitting and joining tracks. Each resulting track takes every frame from one filled source track, or is hidden."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mstrack.annotation.database import Database
from mstrack.annotation.duplicates import resolve_duplicates
from mstrack.annotation.keyframes import Change, KeyframeKind, KeyframeValue, Slot, SlotValue, Span
from mstrack.annotation.labeling import SpanResult, label_untracked_span
from mstrack.annotation.span_store import load_track, retain_result, save_keyframe_rows, save_result
from mstrack.annotation.trajectory import find_runs
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_iou

MIN_JOIN_IOU = 0.3  # in each frame in which both tracks have a box, for them to be on one object

type LostFrames = Mapping[int, Sequence[int]]
"""By track id."""


class FilledTrack(NamedTuple):
    """A track in all n frames of the video."""

    keyframes: dict[int, KeyframeValue]
    """By frame, in order."""
    result: SpanResult
    """The rows before duplicates are resolved."""
    states: Array
    """The (n,) states that the user sees."""

    @property
    def has_box(self) -> Array:
        has_box: Array = (self.states == "keyframe") | (self.states == "tracked")
        return has_box


def _check_filled(database: Database, track_id: int) -> None:
    if database.get_pending_spans(track_id):
        raise ValueError(f"track {track_id} is not filled yet: wait for the editor to fill it, or call mstrack.fill")


def _create_boxless_track(frame_count: int, state: KeyframeKind) -> FilledTrack:
    result = label_untracked_span(Span(0, 0, frame_count, None, None, state))
    return FilledTrack({}, result, result.states)


def load_filled_track(database: Database, track_id: int) -> FilledTrack:
    _check_filled(database, track_id)
    keyframes = {frame: value for (_, frame), value in database.get_keyframes(track_id).items()}
    if not keyframes:
        raise ValueError(f"track {track_id} has no keyframe: give it one, or remove it")
    return FilledTrack(keyframes, *load_track(database, track_id))


def save_filled_track(database: Database, track_id: int, track: FilledTrack, times: Array) -> None:
    """Give the pending spans of `track_id` the rows of `track`, whose keyframes it has already."""
    save_keyframe_rows(database, track_id, times)
    for span in database.get_pending_spans(track_id):
        if span.needs_tracking:
            doubts = [doubt for doubt in track.result.doubts if span.start < doubt.frame < span.stop]
            result = track.result.select_frames(slice(span.frames.start, span.stop))._replace(doubts=doubts)
            retain_result(database, span, result)
        else:
            result = label_untracked_span(span)
        save_result(database, span, result, times)


def replace_tracks(
    database: Database, tracks: Mapping[int, FilledTrack], values: Mapping[Slot, SlotValue], lost_frames: LostFrames
) -> list[Change]:
    """Set `values`, and give each of `tracks` its keyframes and its rows. Return the changes.

    A row of `lost_frames` whose box would become a label is made lost by a keyframe: what is left of an overlap
    may be too short to be recognized as a duplicate.
    """
    times, changes = np.array(database.get_frame_times()), []
    while tracks:
        values = dict(values)
        for track_id, track in tracks.items():
            values |= dict.fromkeys(database.get_keyframes(track_id))
            values |= {(track_id, frame): value for frame, value in track.keyframes.items()}
        changes += database.set_values(values)
        for track_id, track in tracks.items():
            save_filled_track(database, track_id, track, times)
        resolve_duplicates(database)
        tracks, values, duplicate_frames = {}, {}, database.get_duplicate_frames()
        for track_id, frames in lost_frames.items():
            if released_frames := list(set(frames).difference(duplicate_frames.get(track_id, ()))):
                track, is_released = load_filled_track(database, track_id), np.zeros(len(times), bool)
                is_released[released_frames] = track.has_box[released_frames]
                if is_released.any():
                    tracks[track_id] = _splice_tracks([track, _create_boxless_track(len(times), "lost")], is_released)
    return changes


def find_dependent_duplicates(database: Database, track_ids: Collection[int]) -> dict[int, list[int]]:
    """Return, by id, the duplicate rows of the other tracks, which an edit of `track_ids` could turn into labels."""
    duplicate_frames = {key: frames for key, frames in database.get_duplicate_frames().items() if key not in track_ids}
    for track_id in track_ids:
        for other_id in database.get_overlaps(track_id).keys() & duplicate_frames.keys():
            _check_filled(database, other_id)
    return duplicate_frames


def split_filled_track(track_id: int, track: FilledTrack, frame: int) -> tuple[FilledTrack, FilledTrack]:
    """Return the part of `track` before `frame`, and the rest, each hidden in the other's frames."""
    is_tail = np.arange(len(track.states)) >= frame
    for is_selected, description in (~is_tail, f"before frame {frame}"), (is_tail, f"from frame {frame} on"):
        if not track.has_box[is_selected].any():
            raise ValueError(f"track {track_id} has no box {description}: split it between two of its boxes")
    hidden = _create_boxless_track(len(is_tail), "hidden")
    return _splice_tracks([track, hidden], is_tail), _splice_tracks([hidden, track], is_tail)


def join_filled_tracks(track_ids: tuple[int, int], first: FilledTrack, second: FilledTrack) -> FilledTrack:
    """Return a track with the boxes of both. Where both have one, it is from the track with the nearer keyframe."""
    is_shared = first.has_box & second.has_box
    conflicts = np.flatnonzero(is_shared & (compute_iou(first.result.boxes, second.result.boxes) < MIN_JOIN_IOU))
    if len(conflicts):
        frames = f"frame {conflicts[0]}" if len(conflicts) == 1 else f"frames {conflicts[0]} to {conflicts[-1]}"
        raise ValueError(
            f"tracks {track_ids[0]} and {track_ids[1]} are on different objects in {frames}: "
            "split or hide one of them there first"
        )
    is_second = second.has_box
    if is_shared.any():
        is_second &= ~is_shared | (_measure_keyframe_distances(second) < _measure_keyframe_distances(first))
    # A track says nothing about frames beyond the other's boxes, so a gap follows the tracks whose boxes adjoin it.
    for start, stop in find_runs(~first.has_box & ~second.has_box).tolist():
        neighbors = [is_second[index] for index in (start - 1, stop) if 0 <= index < len(is_second)] or [False]
        earlier_is_lost, later_is_lost = (
            (second if neighbor else first).states[start:stop] == "lost" for neighbor in (neighbors[0], neighbors[-1])
        )
        is_second[start:stop] = np.where(later_is_lost & ~earlier_is_lost, neighbors[-1], neighbors[0])
    return _splice_tracks([first, second], is_second)


def _measure_keyframe_distances(track: FilledTrack) -> Array:
    """Return the frame count from each frame to the nearest keyframe with a box. A tie favors one that a user drew."""
    penalties = np.full(len(track.states), np.inf)
    for frame, (box, kind, _) in track.keyframes.items():
        if box:
            penalties[frame] = 0.5 * (kind in ("generated", "cut"))
    frames = np.arange(len(penalties))
    from_earlier = np.minimum.accumulate(penalties - frames) + frames
    distances: Array = np.minimum(from_earlier, np.minimum.accumulate((penalties + frames)[::-1])[::-1] - frames)
    return distances


def _splice_tracks(sources: Sequence[FilledTrack], is_second: Array) -> FilledTrack:
    """Return the track that is the second of the two `sources` where `is_second` is True, and else the first."""
    first, second = sources
    boxes = np.where(is_second[:, None], second.result.boxes, first.result.boxes)
    columns = zip((*second.result[1:4], second.states), (*first.result[1:4], first.states), strict=True)
    confidences, unresolved_states, proposals, states = (np.where(is_second, *pair) for pair in columns)
    keyframes = {
        frame: value
        for index, source in enumerate(sources)
        for frame, value in source.keyframes.items()
        if is_second[frame] == index
    }
    doubts = [
        doubt for index, each in enumerate(sources) for doubt in each.result.doubts if is_second[doubt[0]] == index
    ]
    cuts = np.flatnonzero(np.diff(is_second)) + 1
    for start, stop in itertools.pairwise([0, *cuts.tolist(), len(is_second)]):
        keyframes |= _create_start_keyframes(sources[int(is_second[start])], range(start, stop))
    box_frames = [frame for frame, value in keyframes.items() if value.box]
    unresolved_states[box_frames] = states[box_frames] = "keyframe"
    result = SpanResult(boxes, confidences, unresolved_states, proposals, doubts)
    return FilledTrack(dict(sorted(keyframes.items())), result, states)


def _create_start_keyframes(source: FilledTrack, frames: range) -> dict[int, KeyframeValue]:
    """Return the keyframes that `frames` need, up to their own first one, to be independent of the rest of `source`."""
    stop = next((frame for frame in frames if frame in source.keyframes), frames.stop)
    if frames.start == 0 and stop < frames.stop:
        return {}
    states = source.states[frames.start : stop]
    box_frames = (np.flatnonzero(states == "tracked") + frames.start).tolist()
    if frames.start == 0 and box_frames:  # they were tracked backward, and a keyframe at their end repeats that
        return {box_frames[-1]: _create_cut_keyframe(source, box_frames[-1])}
    keyframes, previous_state = dict[int, KeyframeValue](), None
    for frame, state in enumerate(states.tolist(), frames.start):
        if state == "tracked":
            return keyframes | {frame: _create_cut_keyframe(source, frame)}
        if state != previous_state:
            keyframes[frame], previous_state = KeyframeValue(None, state), state
    return keyframes


def _create_cut_keyframe(source: FilledTrack, frame: int) -> KeyframeValue:
    return KeyframeValue(Box(*source.result.boxes[frame].tolist()), "cut", float(source.result.confidences[frame]))
