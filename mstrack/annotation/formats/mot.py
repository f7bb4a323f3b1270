"""MOTChallenge text, in which frames, ids, pixels and classes count from 1, and its archive as CVAT reads it."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.keyframes import ImportedTracks
from mstrack.io.numbers import NumberParser
from mstrack.io.track_parsing import NO_TRACK, parse_mot_row
from mstrack.video.base import Video

GROUND_TRUTH_NAME, LABELS_NAME, IMAGE_DIRECTORY = "gt/gt.txt", "gt/labels.txt", "img1"


def get_image_name(frame: int) -> str:
    return f"{frame + 1:06d}.jpg"


def write_mot(snapshot: Snapshot, file: TextIO) -> None:
    """Write nine columns. The constant 1s say that a box is not to be ignored, and is wholly visible."""
    offset, classes = snapshot.id_offset, snapshot.track_classes
    for table in snapshot.iterate_pages():
        file.writelines(
            f"{frame + 1},{track_id + offset},{x + 1:.2f},{y + 1:.2f},{w:.2f},{h:.2f},1,{classes[track_id] + 1},1\n"
            for frame, track_id, (x, y, w, h), _ in table.iterate_rows()
        )


def write_mot_archive(snapshot: Snapshot, archive: zipfile.ZipFile) -> None:
    for track_id, label in snapshot.labels.items():
        if "\n" in label or "\r" in label:
            raise ValueError(
                f"{LABELS_NAME} cannot hold the line break in the label {label!r}: rename track {track_id}"
            )
    archive.writestr(LABELS_NAME, "\n".join(snapshot.classes))
    with io.TextIOWrapper(archive.open(GROUND_TRUTH_NAME, "w"), "utf-8", newline="") as file:
        write_mot(snapshot, file)


def read_mot(
    path: Path, rows: Sequence[tuple[int, list[str]]], numbers: NumberParser, video: Video, class_names: Sequence[str]
) -> ImportedTracks:
    """Read `rows` of (line number, cells). A track is absent wherever it has no row.

    A row whose flag is 0 is to be ignored: its object is there, but its box is no label.
    """
    collector = TrackCollector(path, (video.width, video.height), range(1, len(video) + 1))
    parsed = [(line, parse_mot_row(path, line, cells, numbers, "frame,id,x,y,w,h")) for line, cells in rows]
    numbers.check_decimal_mark(path)
    if all(values[1] == NO_TRACK for _, values in parsed):
        raise ValueError(
            f"{path} holds detections, whose id is -1, and no tracks: give ground truth or tracker output, "
            "such as that of `mstrack track --detections`"
        )
    # Some trackers write seven columns, with a score that is always 0.
    has_flags = any(len(cells) > 7 for _, cells in rows) or any(any(values[6:7]) for _, values in parsed)
    for line, (frame, track_id, x, y, w, h, *rest) in parsed:
        if track_id == NO_TRACK:
            collector.skipped["without a track id"] += 1
        elif has_flags and rest[:1] == [0]:
            collector.skipped["flagged to be ignored"] += 1
            collector.add(line, int(frame), int(track_id), "", None, "lost")
        else:
            has_name = len(rest) > 1 and 1 <= rest[1] <= len(class_names)
            label = class_names[int(rest[1]) - 1] if has_name else ""
            collector.add(line, int(frame), int(track_id), label, [x - 1, y - 1, w, h], "box")
    collector.hide_gaps()
    return collector.finish()
