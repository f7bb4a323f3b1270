"""Tracks as text, one row for each target in each frame."""

import csv
import functools
import json
import re
import reprlib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from numbers import Integral
from typing import Literal, NamedTuple, TextIO

from mstrack.core.boxes import Box
from mstrack.core.masks import CroppedMask, RotatedBox
from mstrack.core.polygons import compute_polygons

type State = Literal["tracked", "lost", "keyframe", "hidden"]
type RowWriter = Callable[[Iterable[Row]], None]

DEFAULT_LABEL = "object"
MAX_TRACK_ID = 10**15  # the editor's JavaScript represents integers exactly only a little further
COLUMNS = ("frame", "time", "id", "label", "x", "y", "w", "h", "confidence", "state")
ROTATED_COLUMNS = ("rotated_center_x", "rotated_center_y", "rotated_w", "rotated_h", "rotated_angle")
"""The extra columns of a run with masks."""
NO_ROTATED_BOX = (None,) * len(ROTATED_COLUMNS)
SOURCE_COLUMN, DETECTIONS_SOURCE = "tracked_from", "detections"
"""The extra column of a run with detections, and its value. There, a track is hidden wherever it has no row."""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Characters that XML 1.0 cannot represent.
INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Row(NamedTuple):
    """One target in one frame."""

    frame: int
    time: float
    id: int
    label: str
    box: Box
    confidence: float
    state: State

    def cells(self) -> tuple[int | float | str, ...]:
        """Return the values in the order of COLUMNS, rounded to well below their accuracy."""
        frame, time, track_id, label, (x, y, w, h), confidence, state = self
        box = round(x, 2), round(y, 2), round(w, 2), round(h, 2)
        return frame, round(time, 6), track_id, label, *box, round(confidence, 3), state

    def values(self) -> dict[str, int | float | str]:
        """Return `cells` by column name."""
        return dict(zip(COLUMNS, self.cells(), strict=True))


class FrameRows(list[Row]):
    """The rows of one frame. In a run with masks, each target that is not lost is in both mappings, by id.

    Attributes
    ----------
    masks : dict of CroppedMask
    rotated_boxes : dict of RotatedBox
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        super().__init__(rows)
        self.masks: dict[int, CroppedMask] = {}
        self.rotated_boxes: dict[int, RotatedBox] = {}

    def get_rotated_cells(self, track_id: int) -> tuple[float | None, ...]:
        """Return the values of ROTATED_COLUMNS: in a Box's coordinates, with the angle from -45 to 45 degrees."""
        if track_id not in self.rotated_boxes:
            return NO_ROTATED_BOX
        (x, y), sides, degrees = self.rotated_boxes[track_id]
        quarter_turn_count, shifted_degrees = divmod(degrees + 45, 90)
        w, h = sides[::-1] if quarter_turn_count % 2 else sides
        return tuple(round(value, 2) for value in (x + 0.5, y + 0.5, w, h, shifted_degrees - 45))

    def iterate_json_objects(self, *, masks: bool) -> Iterator[dict[str, object]]:
        """Yield each row's values by column name. `masks` adds ROTATED_COLUMNS and the polygons."""
        for row in self:
            values: dict[str, object] = {**row.values()}
            if masks:
                polygons = compute_polygons(self.masks[row.id]) if row.id in self.masks else []
                values.update(zip(ROTATED_COLUMNS, self.get_rotated_cells(row.id), strict=True))
                values["polygons"] = [polygon.tolist() for polygon in polygons]
            yield values


def as_label(text: str) -> str:
    """Return `text` as a label that every export can hold: trimmed, in NFC, and DEFAULT_LABEL if it is empty."""
    if not isinstance(label := text or DEFAULT_LABEL, str):
        raise ValueError(f"label must be a string, got {reprlib.repr(label)}")
    if invalid := INVALID_XML_CHARACTER.search(label):
        raise ValueError(f"the label {reprlib.repr(label)} contains the control character {invalid[0]!r}: remove it")
    return normalize_label(label)


def normalize_label(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip()) or DEFAULT_LABEL


def check_frame_index(frame: int, frame_count: int, video_name: str = "the video") -> None:
    """Raise ValueError unless `frame` is an integer from 0 to `frame_count` - 1."""
    check_frame_number(frame, range(frame_count), video_name)


def check_frame_number(frame: int, frames: range, video_name: str = "the video") -> None:
    """Raise ValueError unless `frame` is an integer among `frames`, a file's own numbers for the video's frames."""
    if not isinstance(frame, Integral) or int(frame) not in frames:
        raise ValueError(f"frame {frame} is not in {video_name}, which has frames {frames.start} to {frames.stop - 1}")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.lstrip("' ").startswith(_FORMULA_STARTS) else text


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell and escape_formula(cell[1:]) == cell else cell


def create_csv_writer(
    file: TextIO, boxless_states: Collection[State] = (), *, from_detections: bool = False, masks: bool = False
) -> RowWriter:
    """Write the header, and return a function that adds rows. The box of a row in `boxless_states` is left empty.

    `from_detections` adds SOURCE_COLUMN. `masks` adds ROTATED_COLUMNS, which are filled from FrameRows.
    """
    writer, escape_label = csv.writer(file, lineterminator="\n"), functools.cache(escape_formula)
    extra_cells = {SOURCE_COLUMN: DETECTIONS_SOURCE} if from_detections else {}
    writer.writerow([*COLUMNS, *extra_cells, *(ROTATED_COLUMNS if masks else ())])

    def format_row(row: Row) -> tuple[object, ...]:
        frame, time, track_id, _, *box, confidence, state = row.cells()
        return (
            frame,
            time,
            track_id,
            escape_label(row.label),
            *([""] * 4 if state in boxless_states else box),
            confidence,
            state,
            *extra_cells.values(),
        )

    def write_rows(rows: Iterable[Row]) -> None:
        if masks and isinstance(rows, FrameRows):
            writer.writerows((*format_row(row), *rows.get_rotated_cells(row.id)) for row in rows)
        else:
            writer.writerows(map(format_row, rows))

    return write_rows


def create_jsonl_writer(file: TextIO, *, masks: bool = False) -> Callable[[FrameRows], None]:
    """Return a function that writes each row as one line of JSON."""
    return lambda rows: file.writelines(json.dumps(values) + "\n" for values in rows.iterate_json_objects(masks=masks))
