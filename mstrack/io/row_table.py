"""The rows of a run as flat records, in a temporary file once they are many."""

import contextlib
import math
import struct
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.io.atomic import translate_write_errors
from mstrack.io.track_records import NO_ROTATED_BOX, FrameRows, State

MAX_MEMORY_BYTES = 4_000_000
PAGE_ROW_COUNT = 4096


class FlatRow(NamedTuple):
    """One target in one frame, with the columns and the rounding of the track CSV."""

    frame: int
    time: float
    id: int
    label: str
    x: float
    y: float
    w: float
    h: float
    confidence: float
    state: State

    @property
    def box(self) -> Box:
        return Box(*self[4:8])


class RotatedFlatRow(NamedTuple):
    """A FlatRow of a run with masks. The rotated box of a lost target is None."""

    frame: int
    time: float
    id: int
    label: str
    x: float
    y: float
    w: float
    h: float
    confidence: float
    state: State
    rotated_center_x: float | None
    rotated_center_y: float | None
    rotated_w: float | None
    rotated_h: float | None
    rotated_angle: float | None

    @property
    def box(self) -> Box:
        return Box(*self[4:8])


_FIELD_TYPES = "qdqidddddi"  # the codes of FlatRow's fields in both struct and NumPy; a string is stored as an index


class RowTable(Sequence[FlatRow | RotatedFlatRow]):
    """A read-only sequence of rows, by frame and then id. `pandas.DataFrame(rows)` has the columns of the track CSV."""

    def __init__(self, records: Array, strings: Sequence[str]) -> None:
        self._records, self._strings = records, strings

    def __len__(self) -> int:
        return len(self._records)

    @overload
    def __getitem__(self, index: int) -> FlatRow | RotatedFlatRow: ...
    @overload
    def __getitem__(self, index: slice) -> RowTable: ...
    def __getitem__(self, index: int | slice) -> FlatRow | RotatedFlatRow | RowTable:
        if isinstance(index, slice):
            return RowTable(self._records[index], self._strings)
        return self._decode_record(self._records.item(index))

    def __iter__(self) -> Iterator[FlatRow | RotatedFlatRow]:
        for start in range(0, len(self), PAGE_ROW_COUNT):
            yield from map(self._decode_record, self._records[start : start + PAGE_ROW_COUNT].tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowTable | list) and list(self) == list(other)

    def __repr__(self) -> str:
        if not self:
            return "<RowTable: 0 rows>"
        first, last = self[0], self[-1]
        return f"<RowTable: {len(self):,} rows, frames {first.frame} to {last.frame}: {', '.join(first._fields)}>"

    def _decode_record(self, record: tuple[Any, ...]) -> FlatRow | RotatedFlatRow:
        values = list(record)
        values[3], values[9] = self._strings[values[3]], self._strings[values[9]]
        if len(values) == len(FlatRow._fields):
            return FlatRow._make(values)
        return RotatedFlatRow._make([*values[:10], *NO_ROTATED_BOX] if math.isnan(values[-1]) else values)


class RowTableWriter:
    """Collects rows for a RowTable. `masks` adds their rotated boxes."""

    def __init__(self, *, masks: bool) -> None:
        self._has_masks = masks
        self._field_types = _FIELD_TYPES + "d" * len(NO_ROTATED_BOX) * masks
        self._pack_record = struct.Struct(f"={self._field_types}").pack
        self._string_indices: dict[str, int] = {}
        self._file = tempfile.SpooledTemporaryFile(MAX_MEMORY_BYTES)  # noqa: SIM115
        self._error_paths = [Path("a file in the temporary directory (TMPDIR)")]

    def write_rows(self, rows: FrameRows) -> None:
        indices, records = self._string_indices, []
        for row in rows:
            cells = list(row.cells())
            cells[3], cells[9] = (
                indices.setdefault(row.label, len(indices)),
                indices.setdefault(row.state, len(indices)),
            )
            if self._has_masks:
                cells += (math.nan if cell is None else cell for cell in rows.get_rotated_cells(row.id))
            records.append(self._pack_record(*cells))
        with translate_write_errors(self._error_paths):
            self._file.write(b"".join(records))

    def create_table(self) -> RowTable:
        """Return the rows written so far. The table stays valid after `close`."""
        dtype, is_on_disk = np.dtype(",".join(self._field_types)), self._file.tell() > MAX_MEMORY_BYTES
        with translate_write_errors(self._error_paths):
            self._file.seek(0)  # which flushes
        records = np.memmap(self._file, dtype, "r") if is_on_disk else np.frombuffer(self._file.read(), dtype)
        return RowTable(records, list(self._string_indices))

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a write that failed has been reported, and would fail again
            self._file.close()
