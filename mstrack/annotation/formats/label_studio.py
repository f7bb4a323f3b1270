"""Label Studio video tasks, with a VideoRectangle region for each track.

Label Studio does not count frames. Its frame f, from 1, is whatever the browser shows at (f - 1) / frameRate seconds.
"""

import json
import math
import os
import re
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote, unquote

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from mstrack.annotation.formats.collector import TrackCollector
from mstrack.annotation.formats.simplification import simplify_track
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.keyframes import HIDDEN, ImportedTracks
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, enclose_rotated_box
from mstrack.io.tables import MAX_ROWS
from mstrack.video.base import Video

SEEK_OFFSET = 0.002  # seconds: Label Studio seeks up to this far past a frame's time
MAX_FRAME_RATE = 240  # for variable-rate video; a browser cannot seek much more finely
_REGION_TYPE = "videorectangle"
_REGION_ID = re.compile(r"track-(\d{1,15})")


def find_displayed_frames(times: Array, steps: Array, frame_rate: float) -> Array:
    """Return the video frame that is displayed at each of `steps`, which are Label Studio's frames less 1."""
    return times.searchsorted(steps / frame_rate + min(SEEK_OFFSET, 0.5 / frame_rate), "right") - 1


def write_label_studio(snapshot: Snapshot, file: TextIO) -> None:
    project, times = snapshot.project, snapshot.times
    frame_rate, frames = project.fps, np.arange(project.length)
    duration = times[-1] + 1 / project.fps
    if not np.array_equal(find_displayed_frames(times, frames, frame_rate), frames):
        frame_rate = min(math.ceil(round(1 / np.diff(times).min(), 6)), MAX_FRAME_RATE)  # so that no frame is skipped
        step_count = max(round(duration * frame_rate), math.ceil(times[-1] * frame_rate) + 1)
        frames = find_displayed_frames(times, np.arange(step_count), frame_rate)
    percent = 100 / np.tile([project.width, project.height], 2)
    regions = []
    for track_id, label in snapshot.labels.items():
        table = snapshot.get_track(track_id)
        steps = np.flatnonzero(np.isin(frames, table.frames))
        table = table.select_rows(table.frames.searchsorted(frames[steps]))
        is_keyframe = table.is_keyframe & (np.diff(table.frames, prepend=-1) > 0)
        table = table._replace(frames=steps + 1, boxes=table.boxes * percent, is_keyframe=is_keyframe)
        sequence = [  # a keyframe that is not enabled shows its box, and ends the run
            {"frame": frame, "time": round(frame / frame_rate, 6), "enabled": not is_run_end, "rotation": 0}
            | {name: round(value, 6) for name, value in zip(("x", "y", "width", "height"), box, strict=True)}
            for frame, box, is_run_end in simplify_track(table)
        ]
        if sequence:
            value = {"framesCount": len(frames), "duration": duration, "labels": [label], "sequence": sequence}
            names = {"id": f"track-{track_id}", "type": _REGION_TYPE, "from_name": "box", "to_name": "video"}
            regions.append(names | {"value": value})
    # Local files are served only from a registered subdirectory of the document root.
    video_path = project.video_info.path
    url = "/data/local-files/?d=" + quote(os.fsencode(Path(video_path.parent.name, video_path.name).as_posix()))
    task = {"data": {"video": url, "fps": frame_rate}, "annotations": [{"result": regions}]}
    print(json.dumps([task], indent=1), file=file)


class _Keyframe(BaseModel):
    """The box is in percent of the image, and is rotated about its top-left corner, in degrees."""

    model_config = ConfigDict(allow_inf_nan=False)

    frame: int = Field(ge=0, le=10**15)
    x: float
    y: float
    width: float
    height: float
    rotation: float = 0
    enabled: bool = True
    time: float | None = None


class _Region(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: str = ""
    sequence: list[_Keyframe] = Field(max_length=MAX_ROWS)
    labels: list[str] = []
    frame_count: float | None = Field(None, alias="framesCount")
    duration: float | None = None


class _Result(BaseModel):
    id: str | int = ""
    type: str = ""
    value: dict[str, Any] = {}


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    updated_at: str | None = None


class _Task(BaseModel):
    """In the export format JSON-MIN, the data and the regions are extra fields of the task."""

    model_config = ConfigDict(extra="allow")

    data: dict[str, Any] = {}
    annotations: list[_Annotation] = []
    predictions: list[_Annotation] = []

    def get_fields(self) -> dict[str, Any]:
        return self.data or self.model_extra or {}


def read_label_studio(path: Path, text: str, video: Video) -> ImportedTracks:
    """Read the export format JSON or JSON-MIN. Of several annotations, the latest is read."""
    collector = TrackCollector(path, (video.width, video.height), range(len(video)), "region")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if isinstance(document, dict) and "images" in document:
        raise ValueError(f"{path} is COCO JSON, which cannot be imported: export CVAT for video or MOT instead")
    try:
        tasks = TypeAdapter(list[_Task]).validate_python(document if isinstance(document, list) else [document])
        task = _select_task(path, tasks, video.path.name)
        regions = _list_regions(task, collector)
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"]))
        raise ValueError(f"{path} is not a Label Studio video export: at {location}: {problem['msg']}") from None

    matches = [_REGION_ID.fullmatch(region.id) for region in regions]
    last_id = max((int(match[1]) for match in matches if match), default=0)
    for position, (region, match) in enumerate(zip(regions, matches, strict=True), 1):
        track_id = int(match[1]) if match else (last_id := last_id + 1)
        _add_region(collector, position, track_id, region, video, _find_frame_rate(path, task, region))
    collector.hide_before_start(0)
    return collector.finish()


def _select_task(path: Path, tasks: list[_Task], video_name: str) -> _Task:
    name = re.compile(rf"(^|[/=])([0-9a-f]{{8}}-)?{re.escape(video_name.replace(' ', '_'))}($|\?)")  # as it is uploaded
    matches = [
        task
        for task in tasks
        if len(tasks) == 1
        or any(
            isinstance(url, str) and name.search(unquote(url).replace(" ", "_")) for url in task.get_fields().values()
        )
    ]
    if len(matches) != 1:
        raise ValueError(
            f"{path} has {len(tasks)} tasks, and {len(matches)} of them name {video_name}: export its task alone"
        )
    return matches[0]


def _list_regions(task: _Task, collector: TrackCollector) -> list[_Region]:
    annotations = [annotation for annotation in task.annotations if not annotation.was_cancelled] or task.predictions
    if not annotations:
        values = (value for field in task.get_fields().values() if isinstance(field, list) for value in field)
        return [_Region(**value) for value in values if isinstance(value, dict) and "sequence" in value]
    *older, latest = sorted(annotations, key=lambda annotation: annotation.updated_at or "")
    collector.skipped["in older annotations"] += sum(len(annotation.result) for annotation in older)
    labels = {result.id: result.value.get("labels") for result in latest.result if result.type == "labels"}
    collector.skipped.update(result.type for result in latest.result if result.type not in (_REGION_TYPE, "labels"))
    return [
        _Region.model_validate({"labels": labels.get(result.id) or [], **result.value, "id": str(result.id)})
        for result in latest.result
        if result.type == _REGION_TYPE
    ]


def _find_frame_rate(path: Path, task: _Task, region: _Region) -> float:
    """Return the frameRate of the labeling interface, which need not be the video's."""
    timed = [(keyframe.frame, keyframe.time) for keyframe in region.sequence if keyframe.frame and keyframe.time]
    stated = task.get_fields().get("fps"), 1
    for frame_count, seconds in (*sorted(timed)[-1:], stated, (region.frame_count, region.duration)):
        if isinstance(frame_count, int | float) and seconds and 1e-3 < frame_count / seconds < 1e6:
            return float(frame_count / seconds)
    raise ValueError(f"{path} does not give its frame rate: add `fps` to the task's data")


def _add_region(
    collector: TrackCollector, position: int, track_id: int, region: _Region, video: Video, frame_rate: float
) -> None:
    sequence = sorted(region.sequence, key=lambda keyframe: keyframe.frame)
    steps = np.array([max(keyframe.frame - 1, 0) for keyframe in sequence], np.int64)
    if len(steps) and steps[-1] / frame_rate > video.times[-1] + 1 / video.fps + 1:
        raise collector.make_error(
            position, f"frame {sequence[-1].frame} is at {steps[-1] / frame_rate:.2f} s, past the end of {video.path}"
        )
    frames, next_frames = (
        find_displayed_frames(video.times, indices, frame_rate).tolist() for indices in (steps, steps + 1)
    )
    scale, label = np.tile([video.width, video.height], 2) / 100, region.labels[0] if region.labels else ""
    last_indices = {frame: index for index, frame in enumerate(frames)}  # several keyframes may show one video frame
    for frame, index in last_indices.items():
        keyframe = sequence[index]
        box = Box(*(scale * (keyframe.x, keyframe.y, keyframe.width, keyframe.height)).tolist())
        box = enclose_rotated_box(box, keyframe.rotation, (0, 0))
        collector.add(position, frame, track_id, label, box, "continuous")
    for frame, index in last_indices.items():
        if not sequence[index].enabled:
            collector.imply(track_id, max(next_frames[index], frame + 1), HIDDEN)
