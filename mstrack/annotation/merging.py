"""The three-way merge of a keyframe file, its last imported version, and the project's present state."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mstrack.annotation.keyframes import Change, ImportedTracks, KeyframeValue, Slot, SlotValue
from mstrack.io.track_records import DEFAULT_LABEL


@dataclass
class Merge:
    updates: dict[Slot, SlotValue] = field(default_factory=dict)
    """What to apply to the project."""
    baseline: dict[Slot, SlotValue] = field(default_factory=dict)
    """What to compare the file with at its next import."""
    conflicts: list[Slot] = field(default_factory=list)
    """Where the project's edit is kept, and the file's value is not applied."""
    overwritten: list[Slot] = field(default_factory=list)
    """Where a file that is new to the project replaces another value."""
    id_collisions: set[int] = field(default_factory=set)
    """Tracks that were added to both the file and the project, with different labels. They are not imported."""


def merge_import(
    imported: ImportedTracks,
    baseline: Mapping[Slot, SlotValue],
    current: Mapping[Slot, SlotValue],
    history: Iterable[Change],
) -> Merge:
    """Decide what an import changes.

    Parameters
    ----------
    imported
        The file's content.
    baseline
        Its content at its last import; empty if there was none. A file that has no keyframe position in common with
        its baseline is another file under the same name, so nothing is removed.
    current
        The project's labels and keyframes.
    history
        The project's past changes. It is read only for a new file.
    """
    if any(slot[1] is not None and slot in baseline for slot in imported.values):
        merge = _merge_changed_file(imported, baseline, current)
    else:
        merge = _merge_new_file(imported, current, history)
    _update_track_list(merge, current)
    return merge


def _merge_changed_file(
    imported: ImportedTracks, baseline: Mapping[Slot, SlotValue], current: Mapping[Slot, SlotValue]
) -> Merge:
    known_ids = {track_id for track_id, _ in baseline}
    merge = Merge()
    merge.id_collisions = {
        track_id
        for (track_id, frame), label in imported.values.items()
        if frame is None and track_id not in known_ids and current.get((track_id, None), label) != label
    }
    merge.baseline = {slot: value for slot, value in imported.values.items() if slot[0] not in merge.id_collisions}
    for slot in {**baseline, **merge.baseline}:
        (track_id, frame), old, new, present = slot, baseline.get(slot), merge.baseline.get(slot), current.get(slot)
        if new in (old, present) or (frame is None and new is None):
            continue
        is_unedited = present == old or (frame is None and old is None and present == DEFAULT_LABEL)
        was_track_removed = track_id in known_ids and (track_id, None) not in current
        if is_unedited and not was_track_removed:
            merge.updates[slot] = new
        elif _get_content(new) != _get_content(old):
            merge.conflicts.append(slot)
    return merge


def _merge_new_file(imported: ImportedTracks, current: Mapping[Slot, SlotValue], history: Iterable[Change]) -> Merge:
    # A value that an edit has replaced is not restored: the file is then a copy of one that was imported before.
    superseded = {
        ((track_id, frame), _get_content(before))
        for track_id, frame, before, after in history
        if before is not None and _get_content(before) != _get_content(after)
    }
    first_frames = _find_first_frames(current)
    first_imported_frames = _find_first_frames(slot for slot in imported.values if slot not in imported.implied_slots)
    merge = Merge(baseline=dict(imported.values))
    for slot, value in imported.values.items():
        (track_id, frame), present = slot, current.get(slot)
        if slot in imported.implied_slots:
            # A track's implied limits do not hide what the project has from another file or from the editor.
            start = first_imported_frames[track_id]
            is_preceded = frame is not None and frame < start and first_frames.get(track_id, start) < start
            if present is not None or is_preceded:
                continue
        if _get_content(value) != _get_content(present):
            if (slot, _get_content(value)) in superseded:
                merge.conflicts.append(slot)
                continue
            if present not in (None, DEFAULT_LABEL):
                merge.overwritten.append(slot)
        merge.updates[slot] = value
    # Limits alone do not bring back a track that was removed.
    track_ids = {slot[0] for slot in (*current, *merge.updates) if slot not in imported.implied_slots}
    merge.updates = {slot: value for slot, value in merge.updates.items() if slot[0] in track_ids}
    return merge


def _update_track_list(merge: Merge, current: Mapping[Slot, SlotValue]) -> None:
    """Give each new track a label, and remove each track whose last keyframe is removed."""
    result = {**current, **merge.updates}
    ids_with_keyframes = _find_first_frames(slot for slot, value in result.items() if value is not None)
    for track_id in {track_id for track_id, frame in merge.updates if frame is not None}:
        label = result.get((track_id, None)) or DEFAULT_LABEL
        merge.updates[track_id, None] = label if track_id in ids_with_keyframes else None


def _find_first_frames(slots: Iterable[Slot]) -> dict[int, int]:
    """Return each track's earliest frame among `slots`."""
    return dict(sorted(((track_id, frame) for track_id, frame in slots if frame is not None), reverse=True))


def _get_content(value: SlotValue) -> object:
    """Return a value without its kind and its confidence, which the user does not set."""
    return (value.box,) if isinstance(value, KeyframeValue) else value
