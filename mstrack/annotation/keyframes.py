"""Keyframes, and the spans between them. Each span is tracked without regard to any other."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mstrack.core.boxes import Box

BEFORE_FIRST = -1  # the start of the span that precedes a track's first keyframe

type KeyframeKind = Literal["box", "continuous", "generated", "cut", "hidden", "lost"]
type ProposalKind = Literal["return", "distractor", "duplicate"]
"""Why a box that the tracker found is not a label: it follows an exit from the image; tracking back from it leads to
another object; or it is on another track's object."""


class Keyframe(NamedTuple):
    """A user's annotation of one track in one frame."""

    frame: int
    id: int
    label: str
    box: Box | None
    """None marks the object as hidden, from this frame until the track's next keyframe."""


class KeyframeValue(NamedTuple):
    """The stored content of a keyframe. `kind` applies to all frames up to the track's next keyframe.

    | kind       | has a box | in those frames, the object                                                      |
    |------------|-----------|----------------------------------------------------------------------------------|
    | box        | yes       | is tracked                                                                       |
    | continuous | yes       | is tracked, and is known to be visible: a loss between two boxes is interpolated |
    | generated  | yes       | is tracked; the box is a tracker's, and a user's edit nearby may remove it       |
    | cut        | yes       | is tracked; the box is a filled one, at which a split or a join divided a span   |
    | hidden     | no        | is not visible                                                                   |
    | lost       | no        | may be visible, at an unknown position                                           |
    """

    box: Box | None
    kind: KeyframeKind = "box"
    confidence: float = 1.0
    """Below 1 for a tracker's box, which keeps the confidence that the tracker gave it."""


HIDDEN, LOST = KeyframeValue(None, "hidden"), KeyframeValue(None, "lost")

type Slot = tuple[int, int | None]
"""A track id, and the frame of one of its keyframes or None for its label: the unit that an edit changes."""
type SlotValue = KeyframeValue | str | None
"""A keyframe, a label, or None if the slot is empty."""


def is_generated(value: SlotValue) -> bool:
    return isinstance(value, KeyframeValue) and value.kind == "generated"


class Change(NamedTuple):
    """One slot's part of an edit."""

    track_id: int
    frame: int | None
    before: SlotValue
    after: SlotValue


@dataclass
class ImportedTracks:
    """The content of a keyframe file, in the project's ids, frames and pixels."""

    values: dict[Slot, SlotValue] = field(default_factory=dict)
    """A track that the file gives no label has no label slot."""
    implied_slots: set[Slot] = field(default_factory=set)
    """Keyframes that the file does not list, but that its format implies: where a track starts and ends."""


class Span(NamedTuple):
    """The frames of one track from a keyframe up to the next."""

    track_id: int
    start: int
    """The frame of the keyframe that starts it, or BEFORE_FIRST."""
    stop: int
    """The frame of the next keyframe, or the video's frame count."""
    start_box: Box | None
    stop_box: Box | None
    kind: KeyframeKind = "box"
    """That of the keyframe at `start`, or for BEFORE_FIRST, of the one at `stop`."""

    @property
    def frames(self) -> range:
        return range(max(self.start, 0), self.stop)

    @property
    def has_boxes(self) -> bool:
        return bool(self.start_box) or self.needs_tracking

    @property
    def needs_tracking(self) -> bool:
        """False if the object has no box in it, or if it holds only its keyframe."""
        if self.start_box:
            return len(self.frames) > 1
        return bool(self.start == BEFORE_FIRST and self.stop_box and self.frames)
