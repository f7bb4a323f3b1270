"""Single-object ground truth, as in VOT and OTB: one line a frame, with x, y, w, h or with four corners."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.keyframes import ImportedTracks
from mstrack.core.boxes import enclose_points
from mstrack.io.numbers import NumberParser
from mstrack.video.base import Video

log = logging.getLogger(__name__)

_COLUMNS = {4: ("x", "y", "w", "h"), 8: ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")}
_OTB_STEM = "groundtruth_rect"  # OTB's own files, whose pixels count from 1
_MAX_SKEW = 0.15  # distance between the midpoints of a rectangle's diagonals, over their length


def is_vot(rows: Sequence[list[str]]) -> bool:
    """Return whether these rows of cells are boxes or corners, and not MOT, which can also have eight columns."""
    if len(rows[0]) != 8:
        return len(rows[0]) == 4
    try:
        table = np.array([[float(cell.replace(",", ".")) for cell in cells] for cells in rows])
    except ValueError:
        return False
    corners = table[np.isfinite(table).all(1) & table.any(1)].reshape(-1, 4, 2)
    skews = np.linalg.norm((corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]) / 2, axis=1)
    diagonals = np.linalg.norm(corners[:, :2] - corners[:, 2:], axis=2)
    are_rectangles = (skews <= _MAX_SKEW * diagonals.min(1)).all()
    # In MOT, columns 1, 2 and 8 are the frame, id and class, and column 7 is a flag or a score.
    fits_mot = (table[:, [0, 1, 7]] % 1 == 0).all() and (abs(table[:, 6]) <= 1).all()
    return bool(are_rectangles or not fits_mot)


def read_vot(path: Path, rows: Sequence[tuple[int, list[str]]], numbers: NumberParser, video: Video) -> ImportedTracks:
    """Read `rows` of (line number, cells) as track 1. A line of NaN or of zeros marks the object as absent."""
    collector = TrackCollector(path, (video.width, video.height), range(len(video)))
    if len(rows) > len(video):
        raise ValueError(f"{path} has a box for each of {len(rows)} frames, but {video.path} has {len(video)} frames")
    origin = 1 if path.name.lower().startswith(_OTB_STEM) else 0
    names, boxes = _COLUMNS[len(rows[0][1])], list[list[float] | None]()
    for line, cells in rows:
        try:
            if len(cells) != len(names):
                raise ValueError(f"it has {len(cells)} numbers, and the first row has {len(names)}")
            is_nan = any(cell.lower() == "nan" for cell in cells)
            values = [] if is_nan else [numbers.read(cell, name, line) for cell, name in zip(cells, names, strict=True)]
        except ValueError as error:
            raise collector.make_error(line, f"{error}. It was read as {','.join(names)} for each frame") from None
        if any(values):
            x, y, w, h = enclose_points(np.reshape(values, (4, 2))) if len(values) == 8 else values
        boxes.append([x - origin, y - origin, w, h] if any(values) else None)
    numbers.check_decimal_mark(path)
    for frame, ((line, _), box) in enumerate(zip(rows, boxes, strict=True)):
        collector.add(line, frame, 1, "", box, "box" if box else "hidden")
    if 1 < len(rows) < len(video):
        log.warning("%s has %d rows for %d frames: they are taken as the first frames", path, len(rows), len(video))
    return collector.finish()
