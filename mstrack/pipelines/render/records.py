"""Reading a tracker's rows as they are, where the readers of keyframe files would have the gaps tracked."""

import json
from collections.abc import Iterator
from pathlib import Path

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.keyframes import ImportedTracks, KeyframeKind
from mstrack.io.numbers import NumberParser
from mstrack.io.tables import MAX_ROWS, parse_table, read_text, split_lines
from mstrack.io.track_parsing import TRACK_COLUMNS, parse_confidence, parse_track_rows
from mstrack.io.track_records import unescape_formula
from mstrack.video.base import Video

_JSON_KEYS = (*TRACK_COLUMNS, "label", "confidence", "state")
_HEAD_BYTES = 8192


def read_records(path: Path, video: Video) -> ImportedTracks | None:
    """Return the rows of JSON lines or of a table with a confidence column, or else None.

    A track is implied to be hidden wherever it has no row.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_json_lines = path.suffix.lower() in (".jsonl", ".ndjson")
    if not is_json_lines and (path.suffix.lower() in (".json", ".xml", ".zip") or not _has_confidence_column(head)):
        return None
    lines = split_lines(read_text(path))
    numbers = NumberParser(".") if is_json_lines else NumberParser.for_lines(lines)
    collector = TrackCollector(path, (video.width, video.height), range(len(video)))
    records = _parse_json_lines(path, lines) if is_json_lines else parse_table(path, lines, TRACK_COLUMNS)
    for row in parse_track_rows(path, records, numbers):
        line, frame, track_id, box, cells = row
        kind: KeyframeKind = "box" if box else "hidden" if cells.get("state", "").lower() == "hidden" else "lost"
        label = cells.get("label", "") if is_json_lines else unescape_formula(cells.get("label", ""))
        collector.add(line, frame, track_id, label, box, kind, parse_confidence(path, row, numbers))
    collector.hide_gaps()
    return collector.finish()


def _has_confidence_column(head: bytes) -> bool:
    return any(b"frame" in line and b"confidence" in line for line in head.lower().splitlines())


def _parse_json_lines(path: Path, lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each object's line number, and its values as the cells of a table."""
    if len(lines) > MAX_ROWS:
        raise ValueError(f"{path} is past the limit of {MAX_ROWS:,} rows: split it")
    for line, text in enumerate(lines, 1):
        if text.strip():
            try:
                values = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{path}, row {line} is not JSON: {error}") from None
            if not isinstance(values, dict) or not values.keys() >= {*TRACK_COLUMNS}:
                raise ValueError(f"{path}, row {line} must be an object with the keys {', '.join(TRACK_COLUMNS)}")
            yield line, {name: "" if values.get(name) is None else str(values[name]) for name in _JSON_KEYS}
