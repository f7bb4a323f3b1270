"""The project file's schema. A new project is created in format 1 and migrated, so all projects are alike."""

APPLICATION_ID = int.from_bytes(b"MSTK")

_CREATE_FORMAT_1 = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE video (
    relative BLOB, absolute BLOB, fingerprint TEXT, width INTEGER, height INTEGER, length INTEGER, fps REAL
) STRICT;
CREATE TABLE tracks (id INTEGER PRIMARY KEY, label TEXT NOT NULL) STRICT;
CREATE TABLE keyframes (
    track INTEGER, frame INTEGER, x REAL, y REAL, w REAL, h REAL, PRIMARY KEY (track, frame)
) STRICT, WITHOUT ROWID;
-- Each edit, as a JSON list of [track, frame, before, after]. A null frame stands for the track's label.
CREATE TABLE history (step INTEGER PRIMARY KEY, changes TEXT NOT NULL, undone INTEGER NOT NULL) STRICT;
-- The spans still to fill, each named by the keyframe that starts it, or -1 for the one before the first.
CREATE TABLE pending (track INTEGER, frame INTEGER, PRIMARY KEY (track, frame)) STRICT, WITHOUT ROWID;
-- The filled frames, with the keyframes among them.
CREATE TABLE boxes (
    track INTEGER, frame INTEGER, time REAL, x REAL, y REAL, w REAL, h REAL, confidence REAL, state TEXT,
    PRIMARY KEY (track, frame)
) STRICT, WITHOUT ROWID;
CREATE INDEX boxes_by_frame ON boxes (frame, track);
CREATE TABLE doubts (track INTEGER, frame INTEGER, doubt REAL, PRIMARY KEY (track, frame)) STRICT, WITHOUT ROWID;
"""

_MIGRATE_TO_FORMAT_2 = """
-- A StreamLayout as JSON, or null until the project is next used with its video.
ALTER TABLE video ADD COLUMN layout TEXT;
-- Incremented by each edit, undo and redo.
ALTER TABLE video ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- A KeyframeKind. In JSON, a keyframe is [x, y, w, h, kind].
ALTER TABLE keyframes ADD COLUMN kind TEXT NOT NULL DEFAULT 'box';
UPDATE keyframes SET kind = 'hidden' WHERE x IS NULL;
UPDATE history SET changes = (
    SELECT json_group_array(json(iif(json_extract(value, '$[1]') IS NULL, value, json_insert(
        value,
        '$[2][4]', iif(json_extract(value, '$[2][0]') IS NULL, 'hidden', 'box'),
        '$[3][4]', iif(json_extract(value, '$[3][0]') IS NULL, 'hidden', 'box')
    )))) FROM json_each(changes)
) WHERE json_valid(changes);
-- Each keyframe file as it was last imported: a JSON list of [track, frame, value], by the path from the project.
CREATE TABLE imports (path BLOB PRIMARY KEY, max_track INTEGER NOT NULL, content TEXT NOT NULL) STRICT;
-- Format 1 has one state for frames that the user hid and frames where tracking failed. Only the latter lie in a span
-- whose keyframe has a box.
UPDATE boxes SET state = 'lost' WHERE state = 'hidden' AND 'box' = coalesce(
    (SELECT kind FROM keyframes WHERE track = boxes.track AND frame <= boxes.frame ORDER BY frame DESC LIMIT 1),
    (SELECT kind FROM keyframes WHERE track = boxes.track ORDER BY frame LIMIT 1)
);
-- A ProposalKind, in a row whose box was found but is not a label. The confidence is 0 where such a row has no box.
ALTER TABLE boxes ADD COLUMN proposal TEXT;
CREATE INDEX proposals ON boxes (track, frame) WHERE proposal IS NOT NULL;
CREATE INDEX boxes_by_position ON boxes (frame, x) WHERE state IN ('keyframe', 'tracked') OR proposal IS NOT NULL;
-- The frames in which the boxes of two tracks overlap, once for each order of the two.
CREATE TABLE overlaps (track INTEGER, frame INTEGER, other INTEGER, PRIMARY KEY (track, frame, other))
    STRICT, WITHOUT ROWID;
-- The tracks whose overlaps have changed since their duplicates were last marked.
CREATE TABLE unresolved (track INTEGER PRIMARY KEY) STRICT;
-- As `doubts`, with one row for each run of frames in which a track is on another track's object.
CREATE TABLE duplicates (track INTEGER, frame INTEGER, doubt REAL, PRIMARY KEY (track, frame)) STRICT, WITHOUT ROWID;
"""

_MIGRATE_TO_FORMAT_3 = """
ALTER TABLE video ADD COLUMN has_masks INTEGER NOT NULL DEFAULT 0;
-- `pixels` is the result of `encode_mask`.
CREATE TABLE masks (track INTEGER, frame INTEGER, pixels BLOB NOT NULL, PRIMARY KEY (track, frame)) STRICT;
CREATE TABLE pending_masks (track INTEGER, frame INTEGER, PRIMARY KEY (track, frame)) STRICT, WITHOUT ROWID;
CREATE INDEX pending_masks_by_frame ON pending_masks (frame);
-- The rows that a split or a join gave to a span: a SpanResult as JSON, compressed by zlib. `ends` is the Span without
-- its track, as JSON. From this format on, a keyframe's kind may be 'cut'.
CREATE TABLE retained_spans (start INTEGER, ends TEXT, result BLOB NOT NULL, PRIMARY KEY (start, ends)) STRICT;
-- An EditSummary as JSON, for an edit whose changes do not show what it was.
ALTER TABLE history ADD COLUMN summary TEXT;
-- Equal hidden rows from `frame` up to `stop`, which are not in `boxes`. A long video has many short tracks, so their
-- hidden rows grow with the square of its length.
CREATE TABLE hidden_runs (
    track INTEGER, frame INTEGER, stop INTEGER, x REAL, y REAL, w REAL, h REAL, confidence REAL,
    PRIMARY KEY (track, frame)
) STRICT, WITHOUT ROWID;
-- It has every frame, or none until the next span is filled.
CREATE TABLE frame_times (frame INTEGER PRIMARY KEY, time REAL) STRICT;
INSERT INTO frame_times SELECT frame, time FROM boxes GROUP BY frame;
DELETE FROM frame_times WHERE (SELECT count(*) FROM frame_times) != (SELECT length FROM video);
-- In JSON, it is an optional sixth element of the keyframe.
ALTER TABLE keyframes ADD COLUMN confidence REAL NOT NULL DEFAULT 1;
CREATE INDEX uncertain_keyframes ON keyframes (track, frame, confidence) WHERE confidence < 1;
"""

MIGRATIONS = _CREATE_FORMAT_1, _MIGRATE_TO_FORMAT_2, _MIGRATE_TO_FORMAT_3
"""Item k converts format k to format k + 1. Format 0 is an empty file."""
FORMAT_VERSION = len(MIGRATIONS)
