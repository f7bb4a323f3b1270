"""Annotating a video from a file of keyframes."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from mstrack.annotation.filling import fill
from mstrack.annotation.importing import read_keyframe_file, report_merge
from mstrack.annotation.project import Project
from mstrack.video.sources import open_video


def import_keyframes(video_path: Path, project_path: Path, keyframes_path: Path) -> Project:
    """Open or create a project, and merge a keyframe file into it. For a bad file, no project is created."""
    video = open_video(video_path)
    imported = None if project_path.exists() else read_keyframe_file(keyframes_path, video)
    with ExitStack() as stack:
        project = stack.enter_context(Project(project_path, video))
        imported = imported or read_keyframe_file(keyframes_path, project.video)  # with the project's frame numbers
        report_merge(keyframes_path, project.merge_file(keyframes_path, imported))
        stack.pop_all()
    return project


def annotate_video(
    video: str | PathLike[str],
    project: str | PathLike[str],
    keyframes: str | PathLike[str],
    *,
    masks: bool = False,
    progress: Callable[[float], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Import a keyframe file into a project, and fill its tracks. See `fill` for `progress` and `stop`.

    If the file was imported before, only its changes since then are applied. With `masks`, the project has a mask
    for each box from then on: see `Project.enable_masks`.
    """
    with import_keyframes(Path(video), Path(project), Path(keyframes)) as opened_project:
        if masks:
            opened_project.enable_masks()
        fill(opened_project, progress, stop)
