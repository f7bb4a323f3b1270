"""Annotation: filling and masks, and then the exports and the editor's requests for long projects."""

import csv
import itertools
import sqlite3
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import av

import mstrack
from benchmarks.survey.inputs import (
    HD,
    LOOP_LENGTH,
    TINY,
    UHD,
    format_size,
    get_temporary_path,
    make_looped_video,
    make_target_boxes,
    read_with_opencv,
)
from benchmarks.survey.timing import Comparison, compare_cpu_times, compare_times
from mstrack.annotation.formats.options import FORMATS, MASK_FORMATS
from mstrack.annotation.keyframes import Keyframe
from mstrack.core.boxes import Box
from mstrack.io.detection_file import read_detection_file
from mstrack.ui.editor.server import open_editor

LOOPS_PER_HOUR, TRACK_COUNT = 3600 * 30 // LOOP_LENGTH, 5
SHORT_TRACK_LOOP_COUNTS, START_INTERVAL = (LOOPS_PER_HOUR // 60, LOOPS_PER_HOUR // 6), 50
LOADED_LANE_COUNT = 32  # by the editor's page
_path_counter = itertools.count()


def _create_project(video: Path, track_count: int, keyframe_interval: int) -> mstrack.Project:
    project = mstrack.Project(get_temporary_path(f"{next(_path_counter)}.mstrack"), video)
    boxes = make_target_boxes((project.width, project.height), track_count)
    frames = range(0, project.length, keyframe_interval)
    project.import_keyframes(
        Keyframe(index, track_id, "person", Box(*box)) for track_id, box in enumerate(boxes, 1) for index in frames
    )
    return project


def _fill_new_project(video: Path, track_count: int, keyframe_interval: int, *, masks: bool = False) -> None:
    with _create_project(video, track_count, keyframe_interval) as project:
        if masks:
            project.enable_masks()
        mstrack.fill(project)


def _export_dataset(project: mstrack.Project, format: str, **options: bool) -> None:
    mstrack.export(project, format, get_temporary_path(f"set{next(_path_counter)}"), **options)


def measure_filling() -> Iterator[Comparison]:
    for size, loop_count, track_count, keyframe_interval in (
        (TINY, 5, 1, 50),
        (HD, 2, 1, 50),
        (HD, 2, 1, LOOP_LENGTH),
        (HD, 2, 10, LOOP_LENGTH),
        (UHD, 2, 1, LOOP_LENGTH),
    ):
        video = make_looped_video(size, loop_count)
        case = f"fill {format_size(size)}, {track_count} x a keyframe every {keyframe_interval}"
        track_once = partial(mstrack.track_video, video, make_target_boxes(size, track_count))
        track_once(end=2)  # compile
        workload = partial(_fill_new_project, video, track_count, keyframe_interval)
        yield compare_cpu_times(case, workload, "tracking it once", track_once, loop_count * LOOP_LENGTH)
    with _create_project(make_looped_video(HD), 1, 50) as project:
        mstrack.fill(project)
        read_only = partial(read_with_opencv, make_looped_video(HD))
        workload = partial(_export_dataset, project, "yolo", images=True)
        yield compare_times(f"export images, {format_size(HD)}", workload, "reading", read_only, LOOP_LENGTH)


def measure_masks() -> Iterator[Comparison]:
    for size in TINY, HD:
        video, suffix = make_looped_video(size), f", {format_size(size)}"
        fill_boxes, read_only = partial(_fill_new_project, video, 1, 50), partial(read_with_opencv, video)
        with _create_project(video, 1, 50) as project:
            project.enable_masks()
            mstrack.fill(project)
            workload = partial(fill_boxes, masks=True)
            yield compare_cpu_times(f"fill with masks{suffix}", workload, "without", fill_boxes, LOOP_LENGTH)
            for format in "coco", "yolo-seg", "yolo-obb", "png":
                workload = partial(_export_dataset, project, format, masks=True)
                yield compare_cpu_times(f"export to {format}{suffix}", workload, "reading", read_only, LOOP_LENGTH)


def _fill_by_repetition(project: mstrack.Project) -> None:
    """Fill every span with a copy of the track's first, which is equivalent because the video is periodic."""
    with _create_project(make_looped_video(TINY, 2), TRACK_COUNT, LOOP_LENGTH) as template:
        mstrack.fill(template)
        first_rows = {track_id: list(template.rows(0, LOOP_LENGTH, track_id)) for track_id in template.tracks()}
    times = project.video.times.tolist()
    with project.database.transaction():
        project.database.save_frame_times(project.video.times)
        for span in project.database.get_pending_spans():
            pairs = zip(span.frames, first_rows[span.track_id], strict=False)  # the span before frame 0 is empty
            rows = ((frame, times[frame], *row.box, row.confidence, row.state, None) for frame, row in pairs)
            project.database.save_span(span, rows, [])


def _read_packets(path: Path) -> None:
    with av.open(path) as container:
        for _ in container.demux():
            pass


def _read_rows(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.execute("SELECT * FROM boxes").fetchall()


def _write_small_files(count: int) -> None:
    (directory := get_temporary_path(f"files{next(_path_counter)}")).mkdir()
    for index in range(count):
        (directory / f"{index}.txt").write_bytes(bytes(150))


def _fetch_url(url: str) -> None:
    with urllib.request.urlopen(url) as response:
        response.read()


def _compare_requests(project: mstrack.Project, suffix: str) -> Iterator[Comparison]:
    with open_editor(project) as editor:
        server = threading.Thread(target=editor.serve_forever)
        server.start()
        timeline = f"timeline?start=0&stop={project.length}&stop_lane={LOADED_LANE_COUNT}"
        for request in "status", timeline, f"frames/{project.length // 2}", "doubtful", "tracks/1/keyframes":
            case, workload = request.partition("?")[0], partial(_fetch_url, f"{editor.url}api/{request}")
            yield compare_cpu_times(f"editor: {case}{suffix}", workload, "its rows", partial(_read_rows, project.path))
        editor.should_exit = True
        server.join()


def _split_and_join(project: mstrack.Project, frame: int) -> None:
    project.join_tracks(1, project.split_track(1, frame))


def measure_long_project() -> Iterator[Comparison]:
    video = make_looped_video(TINY, LOOPS_PER_HOUR)
    yield compare_cpu_times(
        "open the video", partial(mstrack.open_video, video), "its packets", partial(_read_packets, video)
    )
    with _create_project(video, TRACK_COUNT, LOOP_LENGTH) as project:
        _fill_by_repetition(project)
        row_baseline = "its rows", partial(_read_rows, project.path)
        yield compare_cpu_times("open the project", lambda: mstrack.Project(project.path).close(), *row_baseline)
        for format, suffix in (FORMATS | {"plot": ".png"}).items():
            if format in (*MASK_FORMATS, "yolo-obb"):
                continue
            baseline = row_baseline if suffix else ("as many files", partial(_write_small_files, project.length))
            workload = partial(mstrack.export, project, format, get_temporary_path(format + suffix))
            yield compare_cpu_times(f"export {format}", workload, *baseline)
        yield from _compare_requests(project, "")
        yield compare_cpu_times("split and join", partial(_split_and_join, project, project.length // 2), *row_baseline)


def _write_detection_run(frame_count: int) -> Path:
    """Write the CSV of a run in which a track starts every START_INTERVAL frames, and three are visible at once."""
    lines = (
        f"{frame},{index + 1},{0.9 * (frame - START_INTERVAL * index):.2f},{35 * (index % 3)},14.5,30,0.9,detections\n"
        for frame in range(frame_count)
        for index in range(frame // START_INTERVAL + 1)[-3:]
    )
    (path := get_temporary_path("run.csv")).write_text("frame,id,x,y,w,h,confidence,tracked_from\n" + "".join(lines))
    return path


def _read_table(path: Path) -> None:
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            [float(row[name]) for name in "xywh"]


def _import_run(video: Path, project_path: Path, table: Path) -> None:
    project_path.unlink(missing_ok=True)
    mstrack.annotate_video(video, project_path, table)


def measure_short_tracks() -> Iterator[Comparison]:
    """Two lengths show how each cost grows, since the number of tracks grows with the video."""
    for loop_count in SHORT_TRACK_LOOP_COUNTS:
        video, frame_count = make_looped_video(TINY, loop_count), loop_count * LOOP_LENGTH
        table, path = _write_detection_run(frame_count), get_temporary_path("run.mstrack")
        suffix = f", {frame_count:,} frames"
        baseline = "csv.DictReader", partial(_read_table, table)
        workload = partial(read_detection_file, table, frame_count, TINY)
        yield compare_cpu_times(f"read as detections{suffix}", workload, *baseline)
        workload = partial(mstrack.render_video, table, "blur", get_temporary_path("a.mp4"), video=video, end=1)
        yield compare_cpu_times(f"prepare a blur{suffix}", workload, *baseline)
        yield compare_cpu_times(f"import{suffix}", partial(_import_run, video, path, table), *baseline)
        with mstrack.Project(path) as project:
            for format, name in ("coco", "a.json"), ("plot", "a.png"):
                workload = partial(mstrack.export, project, format, get_temporary_path(name))
                yield compare_cpu_times(f"export {format}{suffix}", workload, *baseline)
            yield compare_cpu_times(f"split and join{suffix}", partial(_split_and_join, project, 1), *baseline)
            yield from _compare_requests(project, suffix)
