"""The track table: what `mstrack track` writes, and what people type or save from a spreadsheet."""

from pathlib import Path
from typing import TextIO

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.keyframes import ImportedTracks, KeyframeKind
from mstrack.io.numbers import NumberParser
from mstrack.io.tables import parse_table
from mstrack.io.track_parsing import TRACK_COLUMNS, parse_confidence, parse_track_rows
from mstrack.io.track_records import DETECTIONS_SOURCE, SOURCE_COLUMN, create_csv_writer, unescape_formula
from mstrack.video.base import Video


def write_csv(snapshot: Snapshot, file: TextIO) -> None:
    """Hidden and lost frames keep their rows, so that the file can be read back as keyframes."""
    create_csv_writer(file, boxless_states=("hidden", "lost"))(snapshot.project.rows())


def read_csv(path: Path, lines: list[str], video: Video) -> ImportedTracks:
    """In the output of a run with detections, the boxes are generated, and a track is hidden where it has no row.

    A frame with no row at all may not have been tracked, so it is unknown. Only a row with one of mstrack's states
    keeps its confidence, since another table's may be on any scale.
    """
    numbers, rows, from_detections = NumberParser.for_lines(lines), [], False
    for row in parse_track_rows(path, parse_table(path, lines, TRACK_COLUMNS), numbers):
        line, frame, track_id, box, cells = row
        state = cells.get("state", "").lower()
        is_generated = cells.get(SOURCE_COLUMN, "").lower() == DETECTIONS_SOURCE
        from_detections |= is_generated
        kind: KeyframeKind = "generated" if is_generated else "box"
        if box is None:
            kind = "lost" if state == "lost" else "hidden"
        confidence = parse_confidence(path, row, numbers) if state in ("tracked", "keyframe") else 1.0
        rows.append((line, frame, track_id, unescape_formula(cells.get("label", "")), box, kind, confidence))
    collector = TrackCollector(path, (video.width, video.height), range(len(video)), is_generated=from_detections)
    for arguments in rows:
        collector.add(*arguments)
    if from_detections:
        collector.mark_empty_frames_lost()
        collector.hide_gaps()
    return collector.finish()
