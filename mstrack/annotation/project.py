"""An annotation project: tracks, their keyframes, and edits that can be undone."""

import copy
import math
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from mstrack.annotation.database import Database
from mstrack.annotation.duplicates import resolve_duplicates
from mstrack.annotation.generated import find_superseded_frames
from mstrack.annotation.history import EditSummary
from mstrack.annotation.keyframes import (
    HIDDEN,
    Change,
    ImportedTracks,
    Keyframe,
    KeyframeValue,
    Slot,
    SlotValue,
    is_generated,
)
from mstrack.annotation.mask_store import MaskStore
from mstrack.annotation.merging import Merge, merge_import
from mstrack.annotation.migrations import FORMAT_VERSION
from mstrack.annotation.pass_cache import PassCache
from mstrack.annotation.review import Doubt
from mstrack.annotation.span_store import save_keyframe_rows
from mstrack.annotation.splicing import (
    find_dependent_duplicates,
    join_filled_tracks,
    load_filled_track,
    replace_tracks,
    split_filled_track,
)
from mstrack.annotation.video_info import StreamLayout, VideoInfo, make_relative_path
from mstrack.core.boxes import as_box
from mstrack.core.masks import CroppedMask
from mstrack.io.paths import check_input
from mstrack.io.track_records import DEFAULT_LABEL, MAX_TRACK_ID, Row, as_label, check_frame_index
from mstrack.video.base import Video
from mstrack.video.sources import open_video

PAGE_FRAME_COUNT, PAGE_ROW_COUNT = 2000, 50_000  # the most that one query reads


class StaleEditError(ValueError):
    """The project was changed after the state that an edit is based on."""


class Project:
    """Opens the project at `path`, or creates one for `video`. Each edit is saved at once, whole or not at all.

    Any thread may use it, and several processes may open one file.

    Attributes
    ----------
    width, height, length, fps
        The video's size in pixels, its frame count, and its mean frame rate.
    local_edit_count : int
        The number of edits, undos and redos made through this object. Unlike `revision`, it costs no query.
    """

    def __init__(self, path: str | PathLike[str], video: str | PathLike[str] | Video | None = None) -> None:
        self.path, self.local_edit_count = Path(path), 0
        self._video: Video | None = None
        self.pass_cache = PassCache()
        given_video = video if video is None or isinstance(video, Video) else open_video(video)
        self.database = _open_database(self.path, given_video)
        try:
            self.video_info = self.database.get_video_info()
            _, _, self.fingerprint, self.width, self.height, self.length, self.fps = self.video_info
            if given_video is not None:
                self._attach_video(given_video)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return (
            f"<Project {str(self.path)!r} of {self.video_name!r}: {self.width} x {self.height}, {self.length:,} frames>"
        )

    @property
    def video_name(self) -> str:
        return self.video_info.path.name

    @property
    def video(self) -> Video:
        """The video, from its recorded relative path, its recorded absolute path, or the project's directory."""
        error = ValueError(
            f"the video of {self.path} is no longer at {self.video_info.path}: give its new path (--video, to export)"
        )
        for path in self.video_info.list_candidate_paths(self.path) if self._video is None else ():
            if self._video is None and path.exists():
                try:
                    self._attach_video(open_video(path))
                except ValueError as mismatch:
                    error = mismatch
        if self._video is None:
            raise error
        return self._video

    @property
    def revision(self) -> int:
        """Grows with each edit, undo and redo, by any process."""
        return self.database.get_revision()

    def tracks(self) -> dict[int, str]:
        """Return labels by track id."""
        return self.database.get_labels()

    def keyframes(self, track: int | None = None) -> list[Keyframe]:
        """Return the keyframes of one track or of all, ordered by frame and then id."""
        with self.database.transaction(writing=False):
            labels, values = self.tracks(), self.database.get_keyframes(track)
        return [
            Keyframe(frame, track_id, labels[track_id], value.box)
            for (track_id, frame), value in values.items()
            if track_id in labels
        ]

    def rows(
        self, start: int = 0, stop: int | None = None, track: int | None = None, *, hidden: bool = True
    ) -> Iterator[Row]:
        """Yield the filled frames, by frame and then id. The box of a hidden or lost row is not a label.

        Each track has a row in each frame. With many short tracks, it is far faster to leave out the `hidden` ones.
        """
        for page in self.iterate_pages(start, stop, track):
            yield from self.database.get_rows(page.start, page.stop, track, hidden=hidden)

    @property
    def has_masks(self) -> bool:
        """Whether `fill` computes a mask for each box."""
        return MaskStore(self.database).is_enabled

    def enable_masks(self) -> None:
        """Have `fill` compute a mask for each box, now and after any edit. No box changes, and undo skips this."""
        with self.database.transaction():
            if not self.has_masks:
                MaskStore(self.database).enable()
                self._finish_edit()

    def masks(
        self, start: int = 0, stop: int | None = None, track: int | None = None
    ) -> Iterator[tuple[int, int, CroppedMask]]:
        """Yield (frame, id, mask) for each of `rows` that has a box, unless its mask is pending. It may be empty."""
        for page in self.iterate_pages(start, stop, track):
            yield from MaskStore(self.database).iterate_masks(page, track)

    def doubtful(self, track: int | None = None, count: int = 20) -> list[Doubt]:
        """Return the frames that most need review, worst first."""
        return [Doubt(*row) for row in self.database.get_doubts(track, count)]

    def pending(self) -> int:
        """Return the number of frames that `fill` has still to do. With masks, a frame counts again for its mask."""
        with self.database.transaction(writing=False):
            spans = self.database.get_pending_spans()
            return sum(len(span.frames) for span in spans) + MaskStore(self.database).count_pending_masks(spans)

    def add_track(self, label: str, frame: int, box: ArrayLike) -> int:
        """Start a track with one keyframe, and return its id."""
        with self.database.transaction():
            track_id = self.database.get_unused_track_id()
            self._apply_edit({(track_id, None): as_label(label)} | self._make_keyframe(track_id, frame, box))
        return track_id

    def rename_track(self, key: int, label: str) -> None:
        with self.database.transaction():
            self._apply_edit({(self._check_track(key), None): as_label(label)})

    def remove_track(self, key: int) -> None:
        with self.database.transaction():
            self._apply_edit(dict.fromkeys(self._list_slots(self._check_track(key))))

    def split_track(self, key: int, frame: int) -> int:
        """Move a filled track's rows from `frame` on to a new track with the same label, and return its id.

        Each of the two is hidden in the frames of the other. It is one edit, and no box changes.
        """
        check_frame_index(frame, self.length)
        with self.database.transaction():
            track_id, new_id, frame = self._check_track(key), self.database.get_unused_track_id(), int(frame)
            head, tail = split_filled_track(track_id, load_filled_track(self.database, track_id), frame)
            own_frames = self.database.get_duplicate_frames().get(track_id, [])
            lost_frames = find_dependent_duplicates(self.database, [track_id]) | {
                track_id: own_frames,
                new_id: own_frames,
            }
            labels: dict[Slot, SlotValue] = {(new_id, None): self.tracks()[track_id]}
            changes = replace_tracks(self.database, {track_id: head, new_id: tail}, labels, lost_frames)
            self._record_edit(changes, EditSummary(f"the split of track {track_id} in frame {frame}", track_id, frame))
        return new_id

    def join_tracks(self, key: int, other: int) -> None:
        """Move the boxes of the track `other` to the track `key`, and remove `other`, as one edit.

        Both must be filled, and on one object in any frame in which both have a box.
        """
        with self.database.transaction():
            track_ids = track_id, other_id = self._check_track(key), self._check_track(other)
            if track_id == other_id:
                raise ValueError(f"track {track_id} cannot be joined with itself: choose another track")
            first, second = (load_filled_track(self.database, each_id) for each_id in track_ids)
            joined, removals = join_filled_tracks(track_ids, first, second), dict.fromkeys(self._list_slots(other_id))
            lost_frames = find_dependent_duplicates(self.database, track_ids)
            summary = EditSummary(f"the joining of track {other_id} to track {track_id}", track_id, None)
            self._record_edit(replace_tracks(self.database, {track_id: joined}, removals, lost_frames), summary)

    def set_keyframe(self, key: int, frame: int, box: ArrayLike | None) -> None:
        """With None for `box`, the object is hidden from this frame until the next keyframe.

        Among boxes imported from a run with detections, a new box has its neighbors filled again, and None hides the
        rest of the run.
        """
        with self.database.transaction():
            track_id = self._check_track(key)
            values = self._make_keyframe(track_id, frame, box)
            superseded_frames = find_superseded_frames(self.database, track_id, int(frame), is_hiding=box is None)
            self._apply_edit(values | {(track_id, index): None for index in superseded_frames})

    def start_track_at(self, key: int, frame: int, box: ArrayLike) -> None:
        """Set the track's first box, and hide the object in all earlier frames, as one edit."""
        with self.database.transaction():
            track_id = self._check_track(key)
            values = self._make_keyframe(track_id, frame, box)
            for slot, value in self.database.get_keyframes(track_id).items():
                if slot[1] < frame and value.box and not is_generated(value):
                    raise ValueError(
                        f"track {track_id} cannot start in frame {frame}, because it has a keyframe in frame "
                        f"{slot[1]}: delete that keyframe first"
                    )
                if slot[1] < frame:
                    values[slot] = None
            self._apply_edit(values | {(track_id, 0): HIDDEN} if frame else values)

    def reject_return(self, key: int, frame: int) -> None:
        """Hide the object in the whole absence in which `frame` has a proposed return, as one edit.

        If a filled box follows the absence, it becomes the keyframe that ends it.
        """
        check_frame_index(frame, self.length)
        with self.database.transaction():
            track_id, frame = self._check_track(key), int(frame)
            if self.database.get_proposals(frame).get(track_id) != "return":
                raise ValueError(f"track {track_id} has no proposed return in frame {frame}")
            absence, span = self.database.find_absence(track_id, frame), self.database.get_span(track_id, frame)
            values: dict[Slot, SlotValue] = {(track_id, absence.start): HIDDEN}
            if span.stop_box:
                rows = self.rows(absence.stop, span.stop, track_id)
                if row := next((row for row in rows if row.state == "tracked"), None):
                    values |= self._make_keyframe(track_id, row.frame, row.box)
            self._apply_edit(values)

    def remove_keyframe(self, key: int, frame: int) -> None:
        check_frame_index(frame, self.length)
        with self.database.transaction():
            self._apply_edit({(self._check_track(key), int(frame)): None})

    def import_keyframes(self, keyframes: Iterable[Keyframe]) -> None:
        """Add or replace keyframes, as one edit. A track for which no label is given keeps the one that it has."""
        with self.database.transaction():
            labels = self.tracks()
            values: dict[Slot, SlotValue] = {}
            for frame, track_id, label, box in keyframes:
                values |= self._make_keyframe(track_id, frame, box)
                labels[track_id] = as_label(label) if label else labels.get(track_id, DEFAULT_LABEL)
                values[int(track_id), None] = labels[track_id]
            self._apply_edit(values)

    def merge_file(self, path: Path, imported: ImportedTracks) -> Merge:
        """Apply, as one edit, what has changed in the keyframe file at `path` since its last import."""
        database, key = self.database, make_relative_path(path, self.path)
        with database.transaction():
            current: dict[Slot, SlotValue] = {(track_id, None): label for track_id, label in self.tracks().items()}
            current.update(database.get_keyframes().items())
            baseline = database.get_last_import(key)
            merge = merge_import(imported, baseline, current, database.iterate_applied_changes())
            self._apply_edit(merge.updates)
            if merge.baseline != baseline:
                database.record_import(key, merge.baseline)
            if self._video:
                for track_id in {track_id for track_id, _ in merge.updates}:
                    save_keyframe_rows(database, track_id, self._video.times)
                resolve_duplicates(database)
        return merge

    @contextmanager
    def expect_revision(self, revision: int) -> Generator[None]:
        """Run the block as one transaction. Raise StaleEditError first if the project is not at `revision`."""
        with self.database.transaction():
            if self.revision != revision:
                raise StaleEditError(
                    f"{self.path} was changed elsewhere: it is at revision {self.revision}, not {revision}"
                )
            yield

    @property
    def can_undo(self) -> bool:
        return self.database.get_next_step(undoing=True) is not None

    @property
    def can_redo(self) -> bool:
        return self.database.get_next_step(undoing=False) is not None

    def undo(self) -> bool:
        """Revert the last edit. Return whether there was one."""
        return self._replay_edit(undoing=True)

    def redo(self) -> bool:
        """Apply the last undone edit again. Return whether there was one."""
        return self._replay_edit(undoing=False)

    def describe_undo(self) -> EditSummary | None:
        return self._describe_edit(undoing=True)

    def describe_redo(self) -> EditSummary | None:
        return self._describe_edit(undoing=False)

    def take_snapshot(self) -> Project:
        """Return a temporary copy, which later edits do not affect."""
        snapshot = copy.copy(self)
        snapshot.database = self.database.copy()
        return snapshot

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attach_video(self, video: Video) -> None:
        """Check that `video` is the project's, and record where it is."""
        video = video.match_frame_count(self.length)  # a project keeps the frame numbers that it was made with
        info, layout = VideoInfo.from_video(video, self.path), StreamLayout.from_video(video)
        if info.fingerprint != self.fingerprint:
            raise ValueError(
                f"{video.path} is a different video from the {self.video_name} that {self.path} was made for: "
                "give that video, or start a new project"
            )
        is_recorded = info[:2] == self.video_info[:2] and layout == self.database.get_stream_layout()
        if not is_recorded and _is_writable(self.path):
            self.database.update_video(info, layout)
        self._video, self.video_info = video, info

    def _check_track(self, track_id: int) -> int:
        if track_id not in self.tracks():
            raise ValueError(f"there is no track {track_id}")
        return int(track_id)

    def _list_slots(self, track_id: int) -> list[Slot]:
        return [*self.database.get_keyframes(track_id), (track_id, None)]

    def iterate_pages(self, start: int = 0, stop: int | None = None, track: int | None = None) -> Iterator[range]:
        """Divide the frames from `start` up to `stop` into ranges that are read in one query each."""
        frames = range(max(start, 0), self.length if stop is None else min(stop, self.length))
        track_count = self.database.count_tracks() if track is None and len(frames) > 1 else 1
        length = math.ceil(min(PAGE_FRAME_COUNT, PAGE_ROW_COUNT / max(track_count, 1)))
        return (frames[offset : offset + length] for offset in range(0, len(frames), length))

    def _make_keyframe(self, track_id: int, frame: int, box: ArrayLike | None) -> dict[Slot, SlotValue]:
        if not isinstance(track_id, Integral) or abs(track_id) > MAX_TRACK_ID:
            raise ValueError(f"a track id must be an integer of at most 15 digits, got {track_id!r}")
        check_frame_index(frame, self.length)
        value = HIDDEN if box is None else KeyframeValue(as_box(box, self.width, self.height))
        return {(int(track_id), int(frame)): value}

    def _apply_edit(self, values: Mapping[Slot, SlotValue]) -> None:
        """Set slots, inside a transaction."""
        self._record_edit(self.database.set_values(values))

    def _record_edit(self, changes: list[Change], summary: EditSummary | None = None) -> None:
        """An edit that changes nothing is not recorded."""
        if changes:
            self.database.append_edit(changes, summary)
            self._finish_edit()

    def _replay_edit(self, *, undoing: bool) -> bool:
        with self.database.transaction():
            if (step := self.database.get_next_step(undoing=undoing)) is None:
                return False
            changes = self.database.get_changes(step)[:: -1 if undoing else 1]
            self.database.set_values({each[:2]: each.before if undoing else each.after for each in changes})
            self.database.set_undone(step, undone=undoing)
            self._finish_edit()
        return True

    def _describe_edit(self, *, undoing: bool) -> EditSummary | None:
        with self.database.transaction(writing=False):
            step = self.database.get_next_step(undoing=undoing)
            return None if step is None else self.database.get_summary(step)

    def _finish_edit(self) -> None:
        resolve_duplicates(self.database)  # removing a track leaves nothing to fill, but may release another's boxes
        self.database.increment_revision()
        self.local_edit_count += 1


def _is_writable(path: Path) -> bool:
    """SQLite also needs to create a journal beside the file."""
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _open_database(path: Path, video: Video | None) -> Database:
    """Open the file in the present format. With a `video`, a missing or empty file becomes a new project."""
    if video is None or (path.exists() and not path.is_file()):
        check_input(path)
    elif not path.exists():
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    database = Database(path)
    try:
        version = database.get_format_version()
        if version == FORMAT_VERSION:
            database.check_integrity()
        elif version == 0 or _is_writable(path):
            database.migrate(None if video is None else VideoInfo.from_video(video, path))
        else:
            with closing(database):
                database = database.copy()
            database.migrate(None)
            database.forbid_writes()
    except BaseException:
        database.close()
        if path.is_file() and path.stat().st_size == 0:
            path.unlink(missing_ok=True)
        raise
    return database
