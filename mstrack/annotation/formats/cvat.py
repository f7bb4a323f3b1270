"""CVAT for video 1.1."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
lazy from xml.parsers import expat

import numpy as np

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.formats.simplification import simplify_track
from mstrack.annotation.formats.snapshot import DECIMALS, BoxTable, Snapshot, compute_corners
from mstrack.annotation.keyframes import LOST, ImportedTracks
from mstrack.annotation.video_info import StreamLayout
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, enclose_points, enclose_rotated_box
from mstrack.core.masks import EMPTY_MASK
from mstrack.core.polygons import compute_single_polygon
from mstrack.core.progress import Progress
from mstrack.io.numbers import parse_integer
from mstrack.io.tables import MAX_ROWS
from mstrack.io.track_records import INVALID_XML_CHARACTER
from mstrack.video.base import Video

log = logging.getLogger(__name__)

MAX_DEPTH = 50  # CVAT's own files go to 7
_SHAPES = {"box", "polygon", "polyline", "points", "ellipse", "cuboid", "mask", "skeleton"}
_META_FIELDS = {
    *(("original_size", side) for side in ("width", "height")),
    *((parent, limit) for parent in ("task", "job") for limit in ("start_frame", "stop_frame")),
}


class Geometry:
    """CVAT's view of a video that is displayed at `display_size`.

    CVAT counts only the frames that decode. It shows stored pixels, rotated by the angle that FFmpeg derives from the
    first row of the display matrix. So it ignores the pixel aspect ratio, and where the matrix mirrors, its image is
    the displayed one with the stored y axis reversed.
    """

    def __init__(self, layout: StreamLayout, display_size: tuple[int, int], frame_count: int) -> None:
        a, b, c, d = layout.display_matrix
        is_transposed = abs(b) > abs(a)
        self.size = (layout.stored_size[1], layout.stored_size[0]) if is_transposed else layout.stored_size
        self.frames = np.delete(np.arange(frame_count), layout.missing_frames)
        """Our frame for each of CVAT's."""
        self._display_size = display_size
        self._flipped_axes = [0 if is_transposed else 1] if a * d - b * c < 0 else []

    def convert_to_cvat(self, boxes: Array) -> Array:
        return self._convert(boxes, self._display_size, self.size)

    def convert_from_cvat(self, box: Box) -> Box:
        return Box(*self._convert(np.array(box), self.size, self._display_size).tolist())

    def _convert(self, boxes: Array, size: tuple[int, int], new_size: tuple[int, int]) -> Array:
        scaled: Array = boxes * np.tile(np.divide(new_size, size), 2)
        for axis in self._flipped_axes:
            scaled[..., axis] = new_size[axis] - scaled[..., axis] - scaled[..., axis + 2]
        return scaled


def write_cvat(snapshot: Snapshot, file: TextIO, progress: Progress | None = None, *, masks: bool = False) -> None:
    """Write tracks of rectangles, or with `masks` of polygons. `progress` adds up to the video's length."""
    project = snapshot.project
    geometry = Geometry(snapshot.get_stream_layout(), (project.width, project.height), project.length)
    frame_count = len(geometry.frames)
    task = SubElement(meta := Element("meta"), "task")
    _add_text_elements(task, size=frame_count, mode="interpolation", start_frame=0, stop_frame=frame_count - 1)
    labels, shape_type = SubElement(task, "labels"), "polygon" if masks else "rectangle"
    for label in snapshot.classes:
        _add_text_elements(SubElement(labels, "label"), name=label, type=shape_type, attributes="")
    _add_text_elements(SubElement(task, "original_size"), width=geometry.size[0], height=geometry.size[1])
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n')
    _write_element(meta, file)
    for track_id, label in snapshot.labels.items():
        if INVALID_XML_CHARACTER.search(label):
            raise ValueError(f"XML cannot hold the control character in the label {label!r}: rename track {track_id}")
        table = snapshot.get_track(track_id)
        table = table.select_rows(np.isin(table.frames, geometry.frames))
        track = Element("track", id=str(track_id + snapshot.id_offset - 1), label=label, source="semi-auto")
        shapes = _format_polygons(snapshot, table, geometry) if masks else _format_boxes(table, geometry)
        for frame, coordinates, is_run_end in shapes:
            for is_outside in (False, True) if is_run_end and frame + 1 < frame_count else (False,):
                flags = {"keyframe": "1", "outside": str(int(is_outside)), "occluded": "0", "z_order": "0"}
                SubElement(
                    track, "polygon" if masks else "box", {"frame": str(frame + is_outside)} | flags | coordinates
                )
        if len(track):
            _write_element(track, file)
        if progress:
            progress(project.length / len(snapshot.labels))
    file.write("</annotations>\n")


def _write_element(element: Element, file: TextIO) -> None:
    ElementTree.indent(element, level=1)
    file.write(f"  {ElementTree.tostring(element, 'unicode')}\n")


def _add_text_elements(parent: Element, **children: str | int) -> None:
    for tag, text in children.items():
        SubElement(parent, tag).text = str(text)


def _format_boxes(table: BoxTable, geometry: Geometry) -> Iterator[tuple[int, dict[str, str], bool]]:
    """Yield each of CVAT's keyframes, its coordinates as attributes, and whether it ends a run of frames."""
    table = table._replace(
        frames=geometry.frames.searchsorted(table.frames), boxes=geometry.convert_to_cvat(table.boxes)
    )
    for frame, (x, y, w, h), is_run_end in simplify_track(table):
        corners = {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}
        yield frame, {name: f"{value:z.{DECIMALS}f}" for name, value in corners.items()}, is_run_end


def _format_polygons(
    snapshot: Snapshot, table: BoxTable, geometry: Geometry
) -> Iterator[tuple[int, dict[str, str], bool]]:
    """As `_format_boxes`, but for every frame, since the vertices of consecutive polygons do not correspond."""
    cvat_frames, maskless_rows = geometry.frames.searchsorted(table.frames), []
    is_run_end = np.diff(cvat_frames, append=-1) != 1
    for index, (frame, track_id, box, _) in enumerate(table.iterate_rows()):
        _, _, mask = next(snapshot.project.masks(frame, frame + 1, track_id), (frame, track_id, EMPTY_MASK))
        if mask.is_empty:
            maskless_rows.append((track_id, frame))
        polygon = compute_corners(box) if mask.is_empty else compute_single_polygon(mask)
        vertices = geometry.convert_to_cvat(np.c_[polygon, np.zeros_like(polygon)])[:, :2].tolist()
        points = ";".join([f"{x:z.{DECIMALS}f},{y:z.{DECIMALS}f}" for x, y in vertices])
        yield int(cvat_frames[index]), {"points": points}, is_run_end[index]
    if maskless_rows:
        log.warning(
            "%d polygons of track %d are its box, because its mask is empty (the first is in frame %d)",
            len(maskless_rows),
            *maskless_rows[0],
        )


class _Shape(NamedTuple):
    frame: int
    line: int
    box: Box | None
    """None if the object is outside."""


def read_cvat(path: Path, content: bytes, video: Video) -> ImportedTracks:
    """A track starts at its first shape. Outside the file's `start_frame` to `stop_frame`, its position is unknown.

    In a file with no track of rectangles, the tracks of polygons are read, as their bounds.
    """
    parser = _Parser(path, content, "box")
    if not parser.shapes and "polygon" in parser.skipped:
        parser = _Parser(path, content, "polygon")
    display_size = video.width, video.height
    geometry = Geometry(StreamLayout.from_video(video), display_size, len(video))
    stated_size = parser.meta.get("width", geometry.size[0]), parser.meta.get("height", geometry.size[1])
    if stated_size == display_size:  # from a tool that applies the pixel aspect ratio
        geometry.size = display_size
    for side, stated, actual in zip(("width", "height"), stated_size, geometry.size, strict=True):
        if stated != actual:
            raise ValueError(f"{path} is for a video with a {side} of {stated}, not {actual}")
    if not parser.shapes:
        skipped = f" ({sum(parser.skipped.values())} other shapes)" if parser.skipped else ""
        raise ValueError(
            f'{path} holds no keyframes{skipped}: export tracks of rectangles or polygons, as "CVAT for video"'
        )

    collector = TrackCollector(path, geometry.size, range(len(geometry.frames)), "line")
    collector.skipped.update(parser.skipped)
    start, stop = parser.meta.get("start_frame", 0), parser.meta.get("stop_frame", math.inf) + 1
    for track_id, shapes in parser.shapes.items():
        for frame, line, box in _start_track_at(start, sorted(shapes, key=lambda shape: shape.frame)):
            if frame < stop and (box or frame < len(geometry.frames)):  # CVAT may close a track past the end
                collector.add(line, frame, track_id, parser.labels[track_id], box, "continuous" if box else "hidden")
            elif box:
                collector.skipped["after stop_frame"] += 1
    collector.hide_before_start(start)
    for track_id in collector.tracks:
        collector.imply(track_id, 0, LOST)
        collector.imply(track_id, int(min(stop, len(geometry.frames))), LOST)
    return collector.finish(  # CVAT's ids count from 0, and ours from 1
        id_offset=1,
        convert_frame=lambda frame: int(geometry.frames[frame]) if frame else 0,
        convert_box=geometry.convert_from_cvat,
    )


def _start_track_at(start: int, shapes: list[_Shape]) -> list[_Shape]:
    """Replace the shapes before frame `start` by the box that CVAT interpolates there."""
    earlier, later = [shape for shape in shapes if shape.frame < start], [s for s in shapes if s.frame >= start]
    if not earlier or (box := earlier[-1].box) is None or (later and later[0].frame == start):
        return later
    if later and later[0].box:
        fraction = (start - earlier[-1].frame) / (later[0].frame - earlier[-1].frame)
        box = Box(*(old + fraction * (new - old) for old, new in zip(box, later[0].box, strict=True)))
    return [_Shape(start, earlier[-1].line, box), *later]


class _Parser:
    """Parses the shapes named `shape_tag` without building a tree, since most of them are not keyframes."""

    def __init__(self, path: Path, content: bytes, shape_tag: str) -> None:
        if content.count(b'keyframe="1"') + content.count(b"keyframe='1'") > MAX_ROWS:  # far quicker than parsing
            raise ValueError(f"{path} is past the limit of {MAX_ROWS:,} keyframes: split it")
        self.shapes: dict[int, list[_Shape]] = defaultdict(list)
        self.labels: dict[int, str] = {}
        self.meta: dict[str, int] = {}
        self.skipped: dict[str, int] = defaultdict(int)
        self._shape_tag, self._parse_shape = shape_tag, _parse_box if shape_tag == "box" else _parse_polygon
        self._open_tags, self._text, self._track_id = [""], list[str](), 0
        self._parser = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start_element, self._end_element
        parser.EntityDeclHandler, parser.buffer_text = self._refuse_entity, True
        try:
            parser.Parse(content, True)
        except (ValueError, LookupError, expat.ExpatError) as error:
            cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            line = parser.CurrentLineNumber
            raise ValueError(f"{path} is not usable CVAT for video XML, at line {line}: {cause}") from None

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open_tags) > MAX_DEPTH:
            raise ValueError(f"it nests past the limit of {MAX_DEPTH} levels")
        parent = self._open_tags[-1]
        if tag == self._shape_tag and parent == "track":
            self._add_shape(attributes)
        elif tag in _SHAPES and parent in ("track", "image"):
            if attributes.get("keyframe") != "0" and attributes.get("outside") != "1":
                self.skipped[tag if parent == "track" else f"{tag} outside any track"] += 1
        elif tag == "track":
            self._track_id = parse_integer(attributes.get("id", ""), "a track's id")
            self.labels[self._track_id] = attributes.get("label", "")
        elif (parent, tag) in _META_FIELDS:
            self._text.clear()
            self._parser.CharacterDataHandler = self._text.append
        self._open_tags.append(tag)

    def _end_element(self, tag: str) -> None:
        self._open_tags.pop()
        if (self._open_tags[-1], tag) in _META_FIELDS:
            self._parser.CharacterDataHandler = None
            if tag in self.meta:
                raise ValueError("it holds several videos: export one task, not the project")
            self.meta[tag] = parse_integer("".join(self._text).strip(), f"the {tag}")

    def _add_shape(self, attributes: dict[str, str]) -> None:
        shapes, is_outside = self.shapes[self._track_id], attributes.get("outside") == "1"
        changes_visibility = is_outside != (not shapes or shapes[-1].box is None)
        if attributes.get("keyframe") == "1" or changes_visibility:
            frame = parse_integer(attributes.get("frame", ""), f"a {self._shape_tag}'s frame")
            box = None if is_outside else self._parse_shape(attributes)
            shapes.append(_Shape(frame, self._parser.CurrentLineNumber, box))

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError("it declares entities, which CVAT never does: remove its DOCTYPE")


def _parse_box(attributes: dict[str, str]) -> Box:
    """Return the axis-aligned bounds of a CVAT box, which may be rotated about its center."""
    try:
        left, top, right, bottom = (float(attributes[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
        box = Box(left, top, right - left, bottom - top)
        return enclose_rotated_box(box, float(attributes.get("rotation", 0)), (0.5, 0.5))
    except KeyError, ValueError:
        raise ValueError("a box needs numbers for xtl, ytl, xbr, ybr and any rotation") from None


def _parse_polygon(attributes: dict[str, str]) -> Box:
    """Return the bounds of a CVAT polygon."""
    try:
        return enclose_points(np.array(attributes["points"].replace(";", ",").split(","), float).reshape(-1, 2))
    except KeyError, ValueError:
        raise ValueError("a polygon needs points, as x,y;x,y;x,y") from None
