"""What all readers share: checking a file's keyframes in its own numbering, and counting what is skipped."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from mstrack.annotation.keyframes import HIDDEN, LOST, ImportedTracks, KeyframeKind, KeyframeValue
from mstrack.core.boxes import Box, as_box
from mstrack.io.track_records import as_label, check_frame_number

log = logging.getLogger(__name__)


class TrackCollector:
    """Collects keyframes with the file's own ids, frame numbers and pixels, so that messages match the file.

    Parameters
    ----------
    path
        The file, for messages.
    size
        The image's width and height, in the file's pixels.
    frames
        The file's numbers for the video's frames.
    unit
        What the format calls the `position` of a keyframe.
    is_generated
        Whether a program wrote the file. A box that is empty or off the image is then skipped, where a person's is
        refused as a typing error.
    """

    def __init__(
        self, path: Path, size: tuple[int, int], frames: range, unit: str = "row", *, is_generated: bool = True
    ) -> None:
        self.path, self.size, self.frames = path, size, frames
        self.tracks: dict[int, dict[int, KeyframeValue]] = defaultdict(dict)
        """Keyframes by track id and frame."""
        self.skipped: Counter[str] = Counter()
        """Counts of shapes, by the reason that they are not imported."""
        self._unit, self._is_generated = unit, is_generated
        self._labels: dict[int, str] = {}
        self._positions: dict[tuple[int, int], int] = {}
        self._implied: set[tuple[int, int]] = set()
        self._box_errors: list[ValueError] = []

    def make_error(self, position: int, cause: object) -> ValueError:
        return ValueError(f"{self.path}, {self._unit} {position}: {cause}")

    def add(
        self,
        position: int,
        frame: int,
        track_id: int,
        label: str,
        box: Sequence[float] | None,
        kind: KeyframeKind,
        confidence: float = 1.0,
    ) -> None:
        """Add one keyframe. `label` may be empty. An identical repeat is ignored."""
        try:
            check_frame_number(frame, self.frames)
            self._add_label(track_id, label)
            value = KeyframeValue(None, kind) if box is None else self._check_box(position, box, kind, confidence)
            first_position = self._positions.setdefault((track_id, frame), position)
            if self.tracks[track_id].setdefault(frame, value) != value:
                raise ValueError(
                    f"track {track_id} already has a box in frame {frame}, from {self._unit} {first_position}"
                )
        except ValueError as error:
            raise self.make_error(position, error) from None

    def imply(self, track_id: int, frame: int, value: KeyframeValue) -> None:
        """Add a keyframe without a box that the format implies, unless the file has one in that frame."""
        if frame in self.frames and frame not in self.tracks[track_id]:
            self.tracks[track_id][frame] = value
            self._implied.add((track_id, frame))

    def hide_before_start(self, first_frame: int) -> None:
        """Hide each track from `first_frame` up to its first keyframe."""
        for track_id in self.tracks:
            self.imply(track_id, first_frame, HIDDEN)

    def hide_gaps(self) -> None:
        """Hide each track in all frames in which it has no keyframe."""
        for track_id, keyframes in self.tracks.items():
            for frame in [frame for frame in keyframes if (track_id, frame) not in self._implied]:
                self.imply(track_id, frame + 1, HIDDEN)
        self.hide_before_start(self.frames.start)

    def mark_empty_frames_lost(self) -> None:
        """In each run of frames in which no track has a keyframe, make one that is adjacent to the run lost."""
        track_ids = {frame: track_id for track_id, keyframes in self.tracks.items() for frame in keyframes}
        for before, after in itertools.pairwise([self.frames.start - 1, *sorted(track_ids), self.frames.stop]):
            if after - before > 1 and (track_id := track_ids.get(before, track_ids.get(after))) is not None:
                self.imply(track_id, before + 1, LOST)
                self.imply(track_id, after, HIDDEN)

    def finish(
        self,
        *,
        id_offset: int = 0,
        convert_frame: Callable[[int], int] | None = None,
        convert_box: Callable[[Box], Box] | None = None,
    ) -> ImportedTracks:
        """Convert to the project's ids, frames and pixels, and report what was skipped.

        Frames are counted from the first of `frames`, unless `convert_frame` is given.
        """
        imported, box_count = ImportedTracks(), 0
        for track_id, keyframes in self.tracks.items():
            if self._is_generated and not any(value.box for value in keyframes.values()):
                continue
            if track_id in self._labels:
                imported.values[track_id + id_offset, None] = self._labels[track_id]
            for frame, value in sorted(keyframes.items()):
                if value in (HIDDEN, LOST) and value == keyframes.get(frame - 1):
                    continue  # the previous keyframe covers it
                slot = track_id + id_offset, convert_frame(frame) if convert_frame else frame - self.frames.start
                box = convert_box(value.box) if value.box and convert_box else value.box
                imported.values[slot] = value._replace(box=box)
                box_count += box is not None
                if (track_id, frame) in self._implied:
                    imported.implied_slots.add(slot)
        if len(self._box_errors) > box_count:  # the file is in other units, or for another video
            raise self._box_errors[0]
        skipped = ", ".join(f"{count} {reason}" for reason, count in (+self.skipped).items())
        if not imported.values:
            raise ValueError(f"{self.path} holds no keyframes" + (f" (skipped: {skipped})" if skipped else ""))
        if total := self.skipped.total():
            log.warning("%s: skipped %d %s: %s", self.path, total, "shape" if total == 1 else "shapes", skipped)
        return imported

    def _add_label(self, track_id: int, text: str) -> None:
        if text.strip() and text != self._labels.get(track_id):
            label = as_label(text)
            if (first := self._labels.setdefault(track_id, label)).casefold() != label.casefold():
                raise ValueError(f"track {track_id} is {label!r} here but {first!r} earlier: give it another id")

    def _check_box(self, position: int, box: Sequence[float], kind: KeyframeKind, confidence: float) -> KeyframeValue:
        try:
            return KeyframeValue(as_box(box, *self.size), kind, confidence)
        except ValueError as error:
            if not self._is_generated:
                raise
            self._box_errors.append(self.make_error(position, error))
            self.skipped["empty or off the image"] += 1
            return HIDDEN
