"""Reading a detector's results from MOT text or a table."""

import itertools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mstrack.io.numbers import NumberParser, parse_integer
from mstrack.io.tables import parse_table, read_text, split_lines
from mstrack.io.track_parsing import parse_box_cells, parse_mot_row, split_headerless_rows
from mstrack.io.track_records import as_label, check_frame_number, unescape_formula
from mstrack.tracking.association.detections import DetectionSet, as_detection_set

_REQUIRED_COLUMNS = ("frame", *"xywh")
_SCORE_COLUMNS, _LABEL_COLUMNS = ("confidence", "score", "conf"), ("label", "class")


@dataclass(slots=True)
class _DetectionRow:
    """One row, in the file's own frame numbers and pixels."""

    line: int
    frame: int
    box: Sequence[float] | None
    score: float | None
    label: str


def read_detection_file(path: Path, frame_count: int, frame_size: tuple[int, int]) -> dict[int, DetectionSet]:
    """Return the checked detections of each frame that has a row, by frame index. Errors name the file's row."""
    rows, origin = _read_rows(path)
    scores = {row.score for row in rows if row.box and row.score is not None}
    has_scores = bool(scores) and scores not in ({-1}, {0})  # a constant -1 or 0 is a placeholder
    has_labels = origin == 0 or len({row.label for row in rows}) > 1  # MOT's class numbers, only if there are several
    rows_by_frame: dict[int, list[_DetectionRow]] = defaultdict(list)
    spellings: dict[str, str] = {}  # the first of each label, so that letter case does not split a class
    for row in rows:
        try:
            if row.frame - origin not in rows_by_frame:
                check_frame_number(row.frame, range(origin, frame_count + origin))
            if row.box and has_scores and row.score is None:
                raise ValueError("the score is missing: give one in every row, or in none")
            label = as_label(row.label) if has_labels and row.label else ""
        except ValueError as error:
            raise ValueError(f"{path}, row {row.line}: {error}") from None
        row.score, row.label = row.score if has_scores else None, spellings.setdefault(label.casefold(), label)
        rows_by_frame[row.frame - origin].append(row)
    detections = {index: _check_rows(path, rows, origin, frame_size) for index, rows in rows_by_frame.items()}
    if not any(len(detection_set.boxes) for detection_set in detections.values()):
        raise ValueError("{} holds no detections inside the {} x {} frame".format(path, *frame_size))
    return detections


def estimate_detection_interval(frame_indices: Sequence[int], default: int) -> int:
    """Return how many frames after one of `frame_indices` the detector can be assumed to have run again.

    That is the median gap if all gaps are multiples of it, and otherwise twice that. Without a gap it is `default`.
    """
    gaps = [later - earlier for earlier, later in itertools.pairwise(sorted(frame_indices))] or [default]
    median_gap = statistics.median_low(gaps)
    return median_gap if math.gcd(*gaps) == median_gap else 2 * median_gap


def _read_rows(path: Path) -> tuple[list[_DetectionRow], int]:
    """Return the rows, and the number from which the file counts frames and pixels."""
    lines = split_lines(read_text(path))
    numbers, mot_rows = NumberParser.for_lines(lines), split_headerless_rows(path, lines)
    rows = list(_parse_table(path, lines, numbers) if mot_rows is None else _parse_mot(path, mot_rows, numbers))
    numbers.check_decimal_mark(path)
    return rows, 0 if mot_rows is None else 1


def _parse_table(path: Path, lines: list[str], numbers: NumberParser) -> Iterator[_DetectionRow]:
    for line, cells in parse_table(path, lines, _REQUIRED_COLUMNS):
        try:
            box, score_text = parse_box_cells(cells, line, numbers), _get_first_cell(cells, _SCORE_COLUMNS)
            score = numbers.read(score_text, "score", line) if box and score_text else None
            frame = parse_integer(cells["frame"], "frame")
        except ValueError as error:
            raise ValueError(f"{path}, row {line}: {error}") from None
        yield _DetectionRow(line, frame, box, score, unescape_formula(_get_first_cell(cells, _LABEL_COLUMNS)))


def _get_first_cell(cells: Mapping[str, str], names: Sequence[str]) -> str:
    return next((cells[name] for name in names if cells.get(name)), "")


def _parse_mot(path: Path, rows: Iterable[tuple[int, list[str]]], numbers: NumberParser) -> Iterator[_DetectionRow]:
    header = ",".join(_REQUIRED_COLUMNS)
    for line, cells in rows:
        frame, _, x, y, w, h, *rest = parse_mot_row(path, line, cells, numbers, header)
        label = f"{rest[1]:g}" if len(rest) > 1 else ""
        yield _DetectionRow(line, int(frame), (x, y, w, h), rest[0] if rest else None, label)


def _check_rows(path: Path, rows: Sequence[_DetectionRow], origin: int, frame_size: tuple[int, int]) -> DetectionSet:
    """Convert the rows of one frame, whose pixels count from `origin`."""
    try:
        return _convert_rows(rows, origin, frame_size)
    except ValueError as frame_error:
        line, cause = rows[0].line, str(frame_error)
    for row in rows:
        try:
            _convert_rows([row], 0, frame_size)  # not shifted, so that the message has the file's values
        except ValueError as row_error:
            line, cause = row.line, re.sub(r"^row 0 of detections", "the detection", str(row_error))
            break
    raise ValueError(f"{path}, row {line}: {cause}")


def _convert_rows(rows: Sequence[_DetectionRow], origin: int, frame_size: tuple[int, int]) -> DetectionSet:
    values, labels = [], []
    for row in rows:
        if row.box:
            x, y, w, h = row.box
            values.append([x - origin, y - origin, w, h, *([] if row.score is None else [row.score])])
            labels.append(row.label)
    return as_detection_set(values, labels, frame_size)
