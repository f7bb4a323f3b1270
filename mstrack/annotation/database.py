"""The project file: one SQLite database. The schema is in `migrations.py`, and other queries in `*_store.py`."""

import itertools
import json
import os
import sqlite3
import sys
import threading
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mstrack.annotation.history import EditSummary, summarize_edit
from mstrack.annotation.keyframes import BEFORE_FIRST, Change, KeyframeValue, ProposalKind, Slot, SlotValue, Span
from mstrack.annotation.migrations import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS
from mstrack.annotation.review import DOUBTFUL_CONFIDENCE
from mstrack.annotation.video_info import StreamLayout, VideoInfo
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.io.track_records import Row

LOCK_TIMEOUT = 30  # seconds to wait for another process's transaction
IS_MASKED = "(state IN ('keyframe', 'tracked') OR proposal = 'duplicate')"  # the rows of `boxes` that get a mask
_DAMAGE_REMEDY = "restore it from a copy, or start a new one"

# Returns a row if the file breaks an invariant that the code relies on, and that the schema does not enforce.
_FIND_VIOLATIONS = """
SELECT 1 WHERE (SELECT count(*) FROM video) != 1
UNION ALL SELECT 1 FROM video
    WHERE (length(relative) AND length(absolute) AND width > 0 AND height > 0 AND length > 0 AND fps > 0) IS NOT TRUE
UNION ALL SELECT 1 FROM keyframes, video WHERE frame NOT BETWEEN 0 AND length - 1 OR iif(
    x IS NULL, kind IN ('hidden', 'lost'), kind IN ('box', 'continuous', 'generated', 'cut')
    AND y IS NOT NULL AND w > 0 AND h > 0
) IS NOT TRUE
UNION ALL SELECT 1 FROM pending LEFT JOIN keyframes USING (track, frame) WHERE frame != -1 AND keyframes.track IS NULL
"""

_GET_HIDDEN_RUN_ROWS = """
SELECT t.frame, time, id, label, x, y, w, h, confidence, 'hidden'
FROM tracks CROSS JOIN hidden_runs AS r ON track = id CROSS JOIN frame_times AS t
WHERE r.frame < ?2 AND stop > ?1 AND t.frame >= max(r.frame, ?1) AND t.frame < min(stop, ?2)
    AND (?3 IS NULL OR id = ?3)
"""

# The span of each row of `starts`. The kind of one that no keyframe starts is that of the next keyframe.
_GET_SPANS = """
WITH starts(track, frame) AS ({})
SELECT s.track, s.frame, coalesce(b.frame, (SELECT length FROM video)), coalesce(a.kind, b.kind, 'hidden'),
    a.x, a.y, a.w, a.h, b.x, b.y, b.w, b.h
FROM starts AS s LEFT JOIN keyframes AS a USING (track, frame) LEFT JOIN keyframes AS b
    ON b.track = s.track AND b.frame = (SELECT min(frame) FROM keyframes WHERE track = s.track AND frame > s.frame)
ORDER BY 2, 1
"""
_GET_SPAN = _GET_SPANS.format(
    f"SELECT ?1, coalesce((SELECT max(frame) FROM keyframes WHERE track = ?1 AND frame <= ?2), {BEFORE_FIRST})"
)

_MARK_PENDING_SPANS = f"""
INSERT INTO pending SELECT track, frame FROM keyframes WHERE track = ?1 AND frame >= ?2 AND frame < ?3
UNION ALL SELECT ?1, ?2 WHERE ?2 = {BEFORE_FIRST} AND EXISTS (SELECT 1 FROM keyframes WHERE track = ?1)
"""

# One index search per interval is several times as fast as GROUP BY. Lost sorts below any confidence, hidden above.
_SUMMARIZE_INTERVALS = """
WITH RECURSIVE
    numbers(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM numbers WHERE k + 1 < ?4),
    intervals(low, high) AS (SELECT ?2 + (k * ?3 + ?4 - 1) / ?4, ?2 + ((k + 1) * ?3 + ?4 - 1) / ?4 FROM numbers)
SELECT
    coalesce(
        (SELECT min(CASE state WHEN 'lost' THEN -1 WHEN 'hidden' THEN 2 ELSE confidence END)
            FROM boxes WHERE track = ?1 AND frame >= low AND frame < high),
        (SELECT iif(stop > low, 2, NULL) FROM hidden_runs WHERE track = ?1 AND frame < high ORDER BY frame DESC LIMIT 1)
    ),
    EXISTS (SELECT 1 FROM keyframes WHERE track = ?1 AND frame >= low AND frame < high)
FROM intervals
"""

# The pairs with an IoU over 0.5. The bounds on b.x follow from that, and let the index skip most other tracks.
_FIND_OVERLAPS = """
SELECT a.frame, b.track FROM boxes AS a CROSS JOIN boxes AS b INDEXED BY boxes_by_position
WHERE a.track = ?1 AND a.frame >= ?2 AND a.frame < ?3
    AND (a.state IN ('keyframe', 'tracked') OR a.proposal = 'return' AND a.confidence > 0)
    AND b.frame = a.frame AND b.x BETWEEN a.x - a.w AND a.x + a.w / 2 AND b.track != a.track
    AND (b.state IN ('keyframe', 'tracked') OR b.proposal IS NOT NULL)
    AND (b.proposal IS NULL OR b.proposal = 'duplicate' OR b.proposal = 'return' AND b.confidence > 0)
    AND 3 * max(min(a.x + a.w, b.x + b.w) - max(a.x, b.x), 0) * (min(a.y + a.h, b.y + b.h) - max(a.y, b.y))
        > a.w * a.h + b.w * b.h
"""

_GET_OVERLAPS = """
SELECT other, o.frame, a.x, a.y, a.w, a.h, b.x, b.y, b.w, b.h, a.confidence, b.confidence,
    a.state = 'keyframe', a.proposal IS 'return'
FROM overlaps AS o
    CROSS JOIN boxes AS a ON a.track = o.track AND a.frame = o.frame
    CROSS JOIN boxes AS b ON b.track = other AND b.frame = o.frame
WHERE o.track = ? AND b.proposal IS NOT 'return' ORDER BY other, o.frame
"""

_GET_UNRESOLVED_TRACKS = """
SELECT track FROM unresolved AS u WHERE NOT EXISTS (SELECT 1 FROM pending WHERE track = u.track)
    AND NOT EXISTS (SELECT 1 FROM overlaps AS o CROSS JOIN pending ON pending.track = other WHERE o.track = u.track)
"""

_MARK_PENDING_MASKS = f"""
INSERT INTO pending_masks SELECT track, frame FROM video CROSS JOIN boxes
WHERE has_masks AND track = ? AND frame >= ? AND frame < ? AND {IS_MASKED}
"""

_COPY_KEYFRAME_CONFIDENCES = """
UPDATE boxes SET confidence = k.confidence FROM keyframes AS k
WHERE k.confidence < 1 AND k.track = ? AND k.frame >= ? AND k.frame < ?
    AND boxes.track = k.track AND boxes.frame = k.frame
"""

# A span's own doubt is void where `save_resolution` has overridden the row. Each run of doubtful keyframes has one in
# its first frame. `confidence < 1` lets SQLite use the partial index `uncertain_keyframes`.
_GET_DOUBTS = f"""
SELECT frame, track, doubt FROM (
    SELECT * FROM duplicates UNION ALL SELECT * FROM doubts AS d WHERE NOT EXISTS (
        SELECT 1 FROM boxes WHERE track = d.track AND frame = d.frame
            AND (proposal = 'duplicate' OR proposal = 'return' AND state = 'hidden')
    ) UNION ALL SELECT track, min(frame), sum(1 - confidence) FROM (
        SELECT track, frame, confidence, frame - row_number() OVER (PARTITION BY track ORDER BY frame) AS run
        FROM keyframes WHERE confidence < 1 AND confidence < {DOUBTFUL_CONFIDENCE} AND kind != 'cut'
    ) GROUP BY track, run
) WHERE ?1 IS NULL OR track = ?1 ORDER BY doubt DESC, track, frame LIMIT ?2
"""


class Overlaps(NamedTuple):
    """The n `frames` in which a track's box, or its proposed return, overlaps another track's box."""

    frames: Array
    boxes: Array
    other_boxes: Array
    confidences: Array
    other_confidences: Array
    is_keyframe: Array
    is_return: Array


class IntervalSummary(NamedTuple):
    """One track in an interval of frames."""

    state: Literal["tracked", "lost", "hidden", "pending"]
    """It is "lost" if any row is, "hidden" if all are, and "pending" if there are no rows."""
    min_confidence: float | None
    """None unless `state` is "tracked"."""
    has_keyframe: bool


class Database:
    """A connection that any thread may use. Errors of SQLite are raised as ValueError, with the file's `path`."""

    def __init__(self, path: Path, *, is_temporary: bool = False) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._translate_errors():
            self._connection = sqlite3.connect(
                "" if is_temporary else path, timeout=LOCK_TIMEOUT, autocommit=True, check_same_thread=False
            )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def copy(self) -> Database:
        """Return a temporary database with the present content."""
        duplicate = Database(self.path, is_temporary=True)
        with self._lock, self._translate_errors():
            self._connection.backup(duplicate._connection)
        return duplicate

    def query(self, sql: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(sql, parameters).fetchall()
        except Exception:
            with self._translate_errors():  # entering it takes longer than most queries
                raise

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Generator[sqlite3.Connection]:
        """Make the block atomic, and exclude other threads from it. A nested block joins the outer transaction."""
        with self._lock, self._translate_errors():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            try:
                yield self._connection
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    # The format.

    def get_format_version(self) -> int:
        """Return 0 for an empty file. Refuse a file that is not a project, or is of a later format."""
        with self.transaction(writing=False):
            ((owner, version, table_count),) = self.query(
                "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
            )
        if owner == version == table_count == 0:
            return 0
        if owner != APPLICATION_ID:
            raise self._make_foreign_file_error()
        if not 1 <= version <= FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this mstrack reads 1 to {FORMAT_VERSION}: "
                "upgrade mstrack"
            )
        return int(version)

    def migrate(self, info: VideoInfo | None) -> None:
        """Convert the file to the present format, or initialize an empty one for the video of `info`.

        The write lock is held from the version check on, so several processes may do this at once.
        """
        with self.transaction() as connection:
            version = self.get_format_version()
            for script in MIGRATIONS[version:]:
                connection.executescript(script)
            if version == 0 and info:
                self.query("INSERT INTO video VALUES (?, ?, ?, ?, ?, ?, ?, NULL, 0, 0)", *info)
            self.query(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.check_integrity()

    def check_integrity(self) -> None:
        if self.query("PRAGMA quick_check(1)") != [("ok",)] or self.query(_FIND_VIOLATIONS):
            raise self._make_damage_error("its tables are inconsistent")

    def forbid_writes(self) -> None:
        self.query("PRAGMA query_only = ON")

    # The video.

    def get_video_info(self) -> VideoInfo:
        return VideoInfo(
            *self.query("SELECT relative, absolute, fingerprint, width, height, length, fps FROM video")[0]
        )

    def get_stream_layout(self) -> StreamLayout | None:
        ((text,),) = self.query("SELECT layout FROM video")
        with self.translate_decoding_errors("video layout"):
            return None if text is None else StreamLayout.model_validate_json(text)

    def update_video(self, info: VideoInfo, layout: StreamLayout) -> None:
        paths = info.relative_path, info.absolute_path
        self.query("UPDATE video SET relative = ?, absolute = ?, layout = ?", *paths, layout.model_dump_json())

    def get_revision(self) -> int:
        return int(self.query("SELECT revision FROM video")[0][0])

    def get_external_version(self) -> int:
        """Return a number that changes whenever another connection commits to the file."""
        return int(self.query("PRAGMA data_version")[0][0])

    def increment_revision(self) -> None:
        self.query("UPDATE video SET revision = revision + 1")

    # Labels and keyframes.

    def get_labels(self) -> dict[int, str]:
        return dict(self.query("SELECT id, label FROM tracks ORDER BY id"))

    def count_tracks(self) -> int:
        return int(self.query("SELECT count(*) FROM tracks")[0][0])

    def get_unused_track_id(self) -> int:
        """Return an id above those of all tracks, including imported ones that were removed."""
        sql = "SELECT max(id) FROM (SELECT 0 AS id UNION SELECT id FROM tracks UNION SELECT max_track FROM imports)"
        return int(self.query(sql)[0][0]) + 1

    def get_keyframes(
        self, track_id: int | None = None, frames: range = range(sys.maxsize)
    ) -> dict[tuple[int, int], KeyframeValue]:
        """Return the keyframes in `frames` by track id and frame, ordered by frame and then id."""
        sql = f"SELECT * FROM keyframes WHERE {select_frames(track_id)} ORDER BY frame, track"
        rows = self.query(sql, frames.start, frames.stop, track_id)
        return {(track, frame): _decode_keyframe(value) for track, frame, *value in rows}

    def get_keyframe_frames(self, track_id: int) -> list[tuple[int, bool]]:
        """Return the frame of each keyframe of the track, in order, and whether its kind is "cut"."""
        return self.query("SELECT frame, kind = 'cut' FROM keyframes WHERE track = ? ORDER BY 1", track_id)

    def find_tracked_frames(self, track_id: int) -> Array:
        """Return, for each frame, whether its keyframe has a box. The first keyframe also has the frames before it."""
        rows = self.query("SELECT frame, x IS NOT NULL FROM keyframes WHERE track = ? ORDER BY 1", track_id)
        frames, has_box = np.array(rows or [(0, False)], int).T
        return np.repeat(has_box > 0, np.diff(frames[1:], prepend=0, append=self.get_video_info().frame_count))

    def get_generated_run(self, track_id: int, frame: int) -> list[int]:
        """Return the frames of the generated keyframes after `frame`, up to the next keyframe of another kind."""
        select = "SELECT frame FROM keyframes WHERE track = ?1 AND frame > ?2"
        sql = f"{select} AND frame < coalesce(({select} AND kind != 'generated' ORDER BY 1), ?3) ORDER BY 1"
        return [index for (index,) in self.query(sql, track_id, frame, sys.maxsize)]

    def set_values(self, values: Mapping[Slot, SlotValue]) -> list[Change]:
        """Set slots, mark the spans that they affect as pending, and return the changes in the order of `values`."""
        previous: dict[Slot, SlotValue] = {}
        keyframes_by_track: dict[int, dict[int, Any]] = {}
        for (track_id, frame), value in values.items():
            if frame is not None:
                keyframes_by_track.setdefault(track_id, {})[frame] = value
                continue
            for (label,) in self.query("DELETE FROM tracks WHERE id = ? RETURNING label", track_id):
                previous[track_id, None] = label
            if value is not None:
                self.query("INSERT INTO tracks VALUES (?, ?)", track_id, value)
        for track_id, keyframes in keyframes_by_track.items():
            previous.update(self._set_keyframes(track_id, keyframes).items())
        return [
            Change(*slot, previous.get(slot), value) for slot, value in values.items() if value != previous.get(slot)
        ]

    def _set_keyframes(
        self, track_id: int, values: Mapping[int, KeyframeValue | None]
    ) -> dict[tuple[int, int], KeyframeValue]:
        """Return the track's previous keyframes from the first to the last frame of `values`."""
        previous = self.get_keyframes(track_id, range(min(values), max(values) + 1))
        changed = {frame: value for frame, value in values.items() if value != previous.get((track_id, frame))}
        with self.transaction() as connection:
            sql = "DELETE FROM keyframes WHERE track = ? AND frame = ?"
            connection.executemany(sql, (slot for slot in previous if slot[1] in changed))
            rows = ((track_id, frame, *_encode_value(value)) for frame, value in changed.items() if value)
            connection.executemany("INSERT INTO keyframes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._invalidate_spans(track_id, changed, (frame for _, frame in previous))
        return previous

    # The undo history, and imports.

    def append_edit(self, changes: Sequence[Change], summary: EditSummary | None) -> None:
        encoded = [(track, frame, _encode_value(old), _encode_value(new)) for track, frame, old, new in changes]
        self.query("DELETE FROM history WHERE undone")
        self.query("INSERT INTO history VALUES (NULL, ?, 0, ?)", json.dumps(encoded), summary and json.dumps(summary))

    def get_next_step(self, *, undoing: bool) -> int | None:
        """Return the step of the edit to undo or redo next."""
        sql = "NOT undone ORDER BY step DESC" if undoing else "undone ORDER BY step"
        return next((step for (step,) in self.query(f"SELECT step FROM history WHERE {sql} LIMIT 1")), None)

    def get_changes(self, step: int) -> list[Change]:
        ((text,),) = self.query("SELECT changes FROM history WHERE step = ?", step)
        with self.translate_decoding_errors("undo history"):
            return [
                Change(int(track), frame, _decode_value(frame, before), _decode_value(frame, after))
                for track, frame, before, after in json.loads(text)
            ]

    def get_summary(self, step: int) -> EditSummary:
        ((text,),) = self.query("SELECT summary FROM history WHERE step = ?", step)
        if text is None:
            return summarize_edit(self.get_changes(step))
        with self.translate_decoding_errors("undo history"):
            return EditSummary(*json.loads(text))

    def iterate_applied_changes(self) -> Iterator[Change]:
        for (step,) in self.query("SELECT step FROM history WHERE NOT undone"):
            yield from self.get_changes(step)

    def set_undone(self, step: int, *, undone: bool) -> None:
        self.query("UPDATE history SET undone = ? WHERE step = ?", undone, step)

    def get_last_import(self, path: str) -> dict[Slot, SlotValue]:
        """Return the content that the file at `path` had when it was last imported."""
        stored = self.query("SELECT content FROM imports WHERE path = ?", os.fsencode(path))
        with self.translate_decoding_errors("record of imports"):
            entries = json.loads(stored[0][0]) if stored else ()
            return {(track, frame): _decode_value(frame, value) for track, frame, value in entries}

    def record_import(self, path: str, values: Mapping[Slot, SlotValue]) -> None:
        content = json.dumps([(*slot, _encode_value(value)) for slot, value in values.items()])
        max_track_id = max((track_id for track_id, _ in values), default=0)
        self.query("INSERT OR REPLACE INTO imports VALUES (?, ?, ?)", os.fsencode(path), max_track_id, content)

    # Spans.

    def get_span(self, track_id: int, frame: int) -> Span:
        """Return the span that contains `frame`."""
        return _decode_span(self.query(_GET_SPAN, track_id, frame)[0])

    def get_pending_spans(self, track_id: int | None = None) -> list[Span]:
        """Return those of one track or of all, in order of time, so that tracks can share decoded frames."""
        sql = f"SELECT track, frame FROM pending WHERE {'? IS NULL' if track_id is None else 'track = ?'}"
        return list(map(_decode_span, self.query(_GET_SPANS.format(sql), track_id)))

    def is_pending(self, span: Span) -> bool:
        """Return whether `span` is still to be filled, with the same keyframes at its ends."""
        is_marked = bool(self.query("SELECT 1 FROM pending WHERE track = ? AND frame = ?", span.track_id, span.start))
        return is_marked and self.get_span(span.track_id, span.start) == span

    def save_span(
        self,
        span: Span,
        rows: Iterable[Sequence[object]],
        doubts: Sequence[tuple[int, float]],
        hidden_runs: Sequence[Sequence[object]] = (),
    ) -> None:
        """Store the content of a pending `span`, or of consecutive ones that are merged into it.

        `rows` are (frame, time, x, y, w, h, confidence, state, proposal), and `doubts` are (frame, doubt). The other
        frames are in `hidden_runs`, as (frame, stop, x, y, w, h, confidence).
        """
        with self.transaction() as connection:
            connection.execute("DELETE FROM pending WHERE track = ? AND frame >= ? AND frame < ?", span[:3])
            for table, column_count, items in (
                ("boxes", 9, rows),
                ("doubts", 2, doubts),
                ("hidden_runs", 7, hidden_runs),
            ):
                if items:
                    sql = f"INSERT INTO {table} VALUES (?{', ?' * column_count})"
                    connection.executemany(sql, ((span.track_id, *item) for item in items))
            connection.execute(_COPY_KEYFRAME_CONFIDENCES, span[:3])
            connection.execute(_MARK_PENDING_MASKS, span[:3])

    def _invalidate_spans(self, track_id: int, changed_frames: Collection[int], other_frames: Iterable[int]) -> None:
        """Clear the spans on both sides of each keyframe that was added, changed or removed, and mark them as pending.

        `other_frames` include all keyframes between `changed_frames`, so that adjacent spans are cleared at once.
        """
        for is_changed, group in itertools.groupby(
            sorted({*changed_frames, *other_frames}), changed_frames.__contains__
        ):
            if is_changed:
                frames = list(group)
                span = self.get_span(track_id, frames[0] - 1)._replace(stop=self.get_span(track_id, frames[-1]).stop)
                self._clear_span(span)
                self.query(_MARK_PENDING_SPANS, *span[:3])

    def _clear_span(self, span: Span) -> None:
        condition = "track = ?1 AND frame >= ?2 AND frame < ?3"
        if overlaps := self.query(f"SELECT frame, other FROM overlaps WHERE {condition}", *span[:3]):
            self._write_overlaps("DELETE FROM overlaps WHERE (track, frame, other) = (?, ?, ?)", span, overlaps)
        for table in "boxes", "hidden_runs", "doubts", "duplicates", "pending", "masks", "pending_masks":
            self.query(f"DELETE FROM {table} WHERE {condition}", *span[:3])

    # Overlaps between tracks.

    def record_overlaps(self, span: Span) -> None:
        """Record where the saved boxes of `span` overlap those of other tracks."""
        if overlaps := self.query(_FIND_OVERLAPS, *span[:3]):
            self._write_overlaps("INSERT OR IGNORE INTO overlaps VALUES (?, ?, ?)", span, overlaps)

    def get_overlaps(self, track_id: int) -> dict[int, Overlaps]:
        """Return them by the other track's id."""
        overlaps = {}
        for other_id, rows in itertools.groupby(self.query(_GET_OVERLAPS, track_id), lambda row: row[0]):
            table = np.array([row[1:] for row in rows], float)
            overlaps[other_id] = Overlaps(
                table[:, 0].astype(int), table[:, 1:5], table[:, 5:9], *table[:, 9:11].T, *table[:, 11:].T > 0
            )
        return overlaps

    def get_unresolved_tracks(self) -> list[int]:
        """Return those whose overlaps have changed, unless they or the tracks that they overlap have pending spans."""
        return [track_id for (track_id,) in self.query(_GET_UNRESOLVED_TRACKS)]

    def get_duplicate_frames(self) -> dict[int, list[int]]:
        """Return, by track id, the frames in which a track has given way to another."""
        rows = self.query("SELECT track, frame FROM boxes WHERE proposal = 'duplicate' ORDER BY 1, 2")
        return {key: [frame for _, frame in group] for key, group in itertools.groupby(rows, lambda row: row[0])}

    def get_return_frames(self, track_id: int) -> list[tuple[int, bool]]:
        """Return each frame of the track's proposed returns, in order, and whether it has a box."""
        sql = "SELECT frame, confidence > 0 FROM boxes WHERE track = ? AND proposal = 'return' ORDER BY frame"
        return self.query(sql, track_id)

    def save_resolution(
        self, track_id: int, duplicates: Iterable[tuple[range, int]], claimed_returns: Iterable[range]
    ) -> None:
        """Make `duplicates` (frames, review frame) lost and `claimed_returns` hidden, and restore all other rows."""
        for kind, assignment in ("duplicate", "state = 'tracked', proposal = NULL"), ("return", "state = 'lost'"):
            sql = f"UPDATE boxes INDEXED BY proposals SET {assignment} WHERE track = ? AND proposal = '{kind}'"
            self.query(sql, track_id)
        for table in "duplicates", "unresolved":
            self.query(f"DELETE FROM {table} WHERE track = ?", track_id)
        condition = "track = ? AND frame >= ? AND frame < ?"
        for frames, review_frame in duplicates:
            sql = f"UPDATE boxes SET state = 'lost', proposal = 'duplicate' WHERE {condition} AND state = 'tracked'"
            self.query(sql, track_id, frames.start, frames.stop)
            self.query("INSERT OR IGNORE INTO duplicates VALUES (?, ?, ?)", track_id, review_frame, len(frames))
        for frames in claimed_returns:
            self.query(f"UPDATE boxes SET state = 'hidden' WHERE {condition}", track_id, frames.start, frames.stop)

    def _write_overlaps(self, sql: str, span: Span, overlaps: Sequence[tuple[int, int]]) -> None:
        """Run `sql` for both orders of each of `overlaps` (frame, other id), and mark their tracks as unresolved."""
        with self.transaction() as connection:
            connection.executemany(sql, ((span.track_id, frame, other_id) for frame, other_id in overlaps))
            connection.executemany(sql, ((other_id, frame, span.track_id) for frame, other_id in overlaps))
            track_ids = {span.track_id, *(other_id for _, other_id in overlaps)}
            connection.executemany("INSERT OR IGNORE INTO unresolved VALUES (?)", zip(track_ids, strict=True))

    # Filled frames.

    def get_rows(self, start: int, stop: int, track_id: int | None, *, hidden: bool) -> list[Row]:
        """Return the rows of frames `start` up to `stop`, by frame and then id. `hidden` includes the hidden ones."""
        clause = f"UNION ALL {_GET_HIDDEN_RUN_ROWS}" if hidden else "AND state != 'hidden'"
        sql = (
            "SELECT frame, time, id, label, x, y, w, h, confidence, state FROM boxes JOIN tracks ON id = track "
            f"WHERE {select_frames(track_id)} {clause} ORDER BY 1, 3"
        )
        return [
            Row(frame, time, track, label, Box(*box), confidence, state)
            for frame, time, track, label, *box, confidence, state in self.query(sql, start, stop, track_id)
        ]

    def get_visible_boxes(self, frames: range, track_id: int | None) -> list[tuple[float, ...]]:
        """As `get_rows`, but only the rows that have a box, as (frame, id, is_keyframe, confidence, *box)."""
        sql = (
            "SELECT frame, track, state = 'keyframe', confidence, x, y, w, h FROM boxes "
            f"WHERE state IN ('keyframe', 'tracked') AND {select_frames(track_id)} ORDER BY frame, track"
        )
        return self.query(sql, frames.start, frames.stop, track_id)

    def summarize_intervals(self, track_id: int, start: int, stop: int, interval_count: int) -> list[IntervalSummary]:
        """Summarize a track in `interval_count` equal intervals of the frames `start` up to `stop`."""
        rows = self.query(_SUMMARIZE_INTERVALS, track_id, start, stop - start, interval_count)
        return [_decode_interval(minimum, has_keyframe=bool(has_keyframe)) for minimum, has_keyframe in rows]

    def get_lost_frames(self) -> list[int]:
        """Return the sorted frames in which any track is lost."""
        return sorted(frame for (frame,) in self.query("SELECT DISTINCT +frame FROM boxes WHERE state = 'lost'"))

    def get_frame_times(self) -> list[float]:
        """Return the time of each frame, in seconds. It may be empty until a track is filled."""
        return [time for (time,) in self.query("SELECT time FROM frame_times ORDER BY frame")]

    def save_frame_times(self, times: Array) -> None:
        """Store the time of each frame, unless the project has them."""
        if not self.query("SELECT 1 FROM frame_times LIMIT 1"):
            with self.transaction() as connection:
                connection.executemany("INSERT INTO frame_times VALUES (?, ?)", enumerate(times.tolist()))

    def get_doubts(self, track_id: int | None, count: int) -> list[tuple[int, int, float]]:
        """Return at most `count` of (frame, id, doubt), highest doubt first."""
        return self.query(_GET_DOUBTS, track_id, count)

    def get_proposals(self, frame: int) -> dict[int, ProposalKind]:
        """Return, by track id, the kind of each lost row of `frame` that has a proposed box."""
        sql = "SELECT track, proposal FROM boxes WHERE frame = ? AND proposal IS NOT NULL AND state = 'lost'"
        return dict(self.query(f"{sql} AND confidence > 0", frame))

    def find_absence(self, track_id: int, frame: int) -> range:
        """Return the frames around `frame` that are hidden, or part of a proposed return. Empty if it is neither."""
        span = self.get_span(track_id, frame)
        sql = (
            "SELECT frame FROM boxes WHERE track = ? AND frame >= ? AND frame < ? "
            "AND state != 'hidden' AND proposal IS NOT 'return' ORDER BY frame {} LIMIT 1"
        )
        before = self.query(sql.format("DESC"), track_id, span.start, frame + 1)
        after = self.query(sql.format("ASC"), track_id, frame, span.stop)
        return range(before[0][0] + 1 if before else span.frames.start, after[0][0] if after else span.stop)

    # Errors.

    @contextmanager
    def _translate_errors(self) -> Generator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_NOTADB:
                raise self._make_foreign_file_error() from None
            if type(error) in (sqlite3.DatabaseError, UnicodeDecodeError):  # not a lock, a full disk or the like
                raise self._make_damage_error(error) from None
            raise ValueError(f"cannot use the project {self.path}: {error}. Earlier edits are as they were") from None

    @contextmanager
    def translate_decoding_errors(self, description: str, remedy: str = _DAMAGE_REMEDY) -> Generator[None]:
        try:
            yield
        except ValueError, TypeError, zlib.error:
            raise self._make_damage_error(f"its {description} cannot be read", remedy) from None

    def _make_foreign_file_error(self) -> ValueError:
        return ValueError(f"{self.path} is not an mstrack project: choose another name for the project")

    def _make_damage_error(self, cause: object, remedy: str = _DAMAGE_REMEDY) -> ValueError:
        return ValueError(f"the project {self.path} is damaged ({cause}): {remedy}")


def select_frames(track_id: int | None) -> str:
    """Return the condition for the parameters (start frame, stop frame, `track_id`), in a form that uses an index."""
    return f"frame >= ?1 AND frame < ?2 AND {'?3 IS NULL' if track_id is None else 'track = ?3'}"


def delete_journal(path: Path) -> None:
    """Call before another file replaces the project at `path`, or SQLite would apply a killed run's journal to it."""
    Path(f"{path.resolve()}-journal").unlink(missing_ok=True)


def _decode_span(row: Sequence[Any]) -> Span:
    start_box, stop_box = (None if row[index] is None else Box(*row[index : index + 4]) for index in (4, 8))
    return Span(row[0], row[1], row[2], start_box, stop_box, row[3])


def _decode_interval(minimum: float | None, *, has_keyframe: bool) -> IntervalSummary:
    if minimum is None:
        return IntervalSummary("pending", None, has_keyframe)
    if 0 <= minimum < 2:
        return IntervalSummary("tracked", minimum, has_keyframe)
    return IntervalSummary("lost" if minimum < 0 else "hidden", None, has_keyframe)


def _encode_value(value: SlotValue) -> Any:
    return [*(value.box or [None] * 4), *value[1:]] if isinstance(value, KeyframeValue) else value


def _decode_value(frame: int | None, encoded: Any) -> SlotValue:
    return encoded if frame is None or encoded is None else _decode_keyframe(encoded)


def _decode_keyframe(encoded: Sequence[Any]) -> KeyframeValue:
    x, y, w, h, kind, *confidence = encoded
    box = None if x is None else Box(float(x), float(y), float(w), float(h))
    return KeyframeValue(box, kind, *map(float, confidence))
