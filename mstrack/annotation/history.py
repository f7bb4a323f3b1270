"""Describing edits to the user."""

from collections.abc import Sequence
from typing import NamedTuple

from mstrack.annotation.keyframes import Change, Slot, is_generated


class EditSummary(NamedTuple):
    text: str
    """A noun phrase, such as "the keyframe of track 2 in frame 40"."""
    track: int | None
    """None if the edit changes several tracks."""
    frame: int | None
    """The first frame whose keyframe it changes."""


def describe_slot(slot: Slot) -> str:
    track_id, frame = slot
    return f"the label of track {track_id}" if frame is None else f"the keyframe of track {track_id} in frame {frame}"


def summarize_edit(changes: Sequence[Change]) -> EditSummary:
    # Generated keyframes are removed as a side effect of other changes.
    changes = [change for change in changes if change.after or not is_generated(change.before)] or changes
    frames = [change.frame for change in changes if change.frame is not None]
    first_frame, track_ids = min(frames, default=None), {change.track_id for change in changes}
    if len(track_ids) != 1:
        return EditSummary(f"the import of {len(track_ids)} tracks", None, first_frame)
    (track_id,) = track_ids
    label_change = next((change for change in changes if change.frame is None), None)
    if label_change and label_change.before is None:
        text = f"the creation of track {track_id}"
    elif label_change and label_change.after is None:
        text = f"the removal of track {track_id}"
    elif len(changes) == 2 and not label_change:
        text = f"the keyframes of track {track_id} in frames {min(frames)} and {max(frames)}"
    elif len(changes) > 1:
        text = f"the import of {len(frames)} keyframes into track {track_id}"
    elif label_change:
        text = f"the renaming of track {track_id} from {label_change.before!r} to {label_change.after!r}"
    else:
        text = ("the removal of " if changes[0].after is None else "") + describe_slot((track_id, first_frame))
    return EditSummary(text, track_id, first_frame)
