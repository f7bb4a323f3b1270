"""Parsing the rows of track tables and MOT text, for both keyframe files and detection files."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mstrack.io.numbers import NumberParser, parse_integer
from mstrack.io.tables import MAX_HEADER_LINE, split_rows
from mstrack.io.track_records import MAX_TRACK_ID

TRACK_COLUMNS = ("frame", "id", *"xywh")  # the ones that a track table needs
NO_TRACK = -1  # the id of a MOT row that is a detection
_MOT_COLUMNS = ("frame", "id", "x", "y", "w", "h", "flag or score", "class")
_MIN_MOT_COLUMN_COUNT = 6
_MOT_CLASS_COLUMN_COUNTS = (8, 9)  # with 10, the last three are world coordinates
_NUMERIC_ROW = re.compile(r'[\s,;"]*+([-−]?\d[\d.eE+]*+|nan)[\s,;"]++([-−]?\d|nan)', re.IGNORECASE)


class TrackRow(NamedTuple):
    line: int
    frame: int
    track_id: int
    box: list[float] | None
    cells: Mapping[str, str]


def parse_box_cells(cells: Mapping[str, str], line: int, numbers: NumberParser) -> list[float] | None:
    """Return x, y, w, h of a table's row, or None if they are all empty or its state is hidden or lost."""
    has_box = any(cells[name] for name in "xywh") and cells.get("state", "").lower() not in ("hidden", "lost")
    return [numbers.read(cells[name], name, line) for name in "xywh"] if has_box else None


def parse_confidence(path: Path, row: TrackRow, numbers: NumberParser) -> float:
    """Return the confidence of `row`, clipped to 0..1. It is 1 if the row has none, or has no box."""
    if not (row.box and (cell := row.cells.get("confidence"))):
        return 1.0
    try:
        value = numbers.read(cell.rstrip("% \xa0"), "confidence", row.line)
    except ValueError as error:
        raise ValueError(f"{path}, row {row.line}: {error}") from None
    return min(max(value / (100 if cell.endswith("%") else 1), 0.0), 1.0)


def parse_track_rows(
    path: Path, records: Iterable[tuple[int, Mapping[str, str]]], numbers: NumberParser
) -> Iterator[TrackRow]:
    """Parse `records` of (line number, cells by column name), which have TRACK_COLUMNS."""
    for line, cells in records:
        try:
            box = parse_box_cells(cells, line, numbers)
            frame, track_id = parse_integer(cells["frame"], "frame"), parse_integer(cells["id"], "id")
        except ValueError as error:
            raise ValueError(f"{path}, row {line}: {error}") from None
        yield TrackRow(line, frame, track_id, box, cells)
    numbers.check_decimal_mark(path)


def split_headerless_rows(path: Path, lines: list[str]) -> Iterator[tuple[int, list[str]]] | None:
    """Return the line number and cells of each row of MOT or VOT text, or None if `lines` are a table with a header."""
    head = lines[:MAX_HEADER_LINE]
    first_numeric = next(filter(_NUMERIC_ROW.match, head), None)
    if not first_numeric or any("frame" in line.lower() for line in head):
        return None
    separator = next((character for character in ";\t," if character in first_numeric.strip()), " ")
    rows = ((line, _strip_trailing_cells(cells)) for line, cells in split_rows(path, lines, separator))
    return itertools.dropwhile(lambda row: _is_title(row[1]), rows)


def _strip_trailing_cells(cells: list[str]) -> list[str]:
    while not cells[-1]:
        cells.pop()
    return cells


def _is_title(cells: list[str]) -> bool:
    """With four or more cells it may be a header, whose columns need not mean what the format's do."""
    return len(cells) < 4 and not _NUMERIC_ROW.match(" ".join([*cells, "0"]))


def parse_mot_row(path: Path, line: int, cells: list[str], numbers: NumberParser, header: str) -> list[float]:
    """Return frame, id, x, y, w, h, and any flag or score and class, in the file's own numbering.

    `header` is what the file would need to be read as a table, for error messages.
    """
    try:
        if len(cells) < _MIN_MOT_COLUMN_COUNT:
            raise ValueError(f"each row needs at least {_MIN_MOT_COLUMN_COUNT} numbers")
        names = _MOT_COLUMNS if len(cells) in _MOT_CLASS_COLUMN_COUNTS else _MOT_COLUMNS[:-1]
        frame, track_id, *_ = values = [
            numbers.read(cell, name, line) for cell, name in zip(cells, names, strict=False)
        ]
        if not (frame.is_integer() and frame >= 1 and track_id.is_integer() and NO_TRACK <= track_id <= MAX_TRACK_ID):
            raise ValueError(f"frame {cells[0]!r} and id {cells[1]!r} must be whole numbers from 1")
    except ValueError as error:
        cause = f"{error}. It was read as MOT text, as it lacks the header {header}"
        raise ValueError(f"{path}, row {line}: {cause}") from None
    return values
