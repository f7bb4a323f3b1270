"""The table of jobs for a batch, and the check that their paths do not conflict."""

import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mstrack.annotation.formats.options import (
    FORMATS,
    MASK_FORMATS,
    OPTIONAL_MASK_FORMATS,
    ExportOptions,
    check_options,
    infer_format,
    is_dataset,
)
from mstrack.io.paths import get_file_identity
from mstrack.io.tables import parse_table, read_text, split_lines
from mstrack.io.urls import redact_url

DEFAULT_FORMAT = "csv"
DEFAULT_OUTPUT_DIRECTORY = "out"
REQUIRED_COLUMNS = ("video", "keyframes")


class Job(NamedTuple):
    """One row of a manifest. Its paths are absolute, and so independent of a worker's working directory."""

    line: int
    video: Path
    keyframes: Path
    project: Path
    format: str
    out: Path
    options: ExportOptions = ExportOptions()
    is_shared: bool = False
    """Whether other jobs write to the same dataset."""

    @property
    def export_options(self) -> ExportOptions:
        """`options`, but without masks for a format that cannot hold those of the project."""
        holds_masks = self.format in MASK_FORMATS + OPTIONAL_MASK_FORMATS
        return self.options._replace(masks=self.options.masks and holds_masks)


def read_manifest(
    path: Path, format: str = "", out: Path | None = None, options: ExportOptions | None = None
) -> list[Job]:
    """Return the jobs in the table at `path`, with `format` and the absolute `out` for their empty cells.

    A missing input is accepted, because it should fail only its own job.
    """
    jobs, directory = [], path.parent.resolve()
    for line, cells in parse_table(path, split_lines(read_text(path)), REQUIRED_COLUMNS):
        try:
            job = _parse_job(line, cells, directory, format, out)._replace(options=options or ExportOptions())
            check_options(job.format, job.out, job.export_options)
            jobs.append(job)
        except ValueError as error:
            raise ValueError(f"{path}, row {line}: {error}") from None
    if not jobs:
        raise ValueError(f"{path} lists no jobs: add a row with a video and its keyframes")
    jobs = _mark_shared_datasets(jobs)
    _check_path_conflicts(path, jobs)
    return jobs


def _parse_job(line: int, cells: dict[str, str], directory: Path, default_format: str, default_out: Path | None) -> Job:
    def parse_path(column: str) -> Path | None:
        text = cells.get(column, "")
        if "\0" in text:
            raise ValueError(f"the {column} cell contains a NUL character: remove it")
        if "://" in text:
            raise ValueError(f"{redact_url(text)} is a URL: download it, and give its path")
        # Path.expanduser raises on a name such as "~draft.mp4".
        return directory / os.path.expanduser(text) if text else None  # noqa: PTH111

    video, keyframes, out = parse_path("video"), parse_path("keyframes"), parse_path("out")
    if video is None or keyframes is None:
        raise ValueError(f"the {'keyframes' if video else 'video'} cell is empty: give a path")
    project = parse_path("project") or _get_default_project_path(video, directory)
    format = _select_format((cells.get("format") or default_format).lower(), out := out or default_out)
    return Job(line, video, keyframes, project, format, out or project.with_suffix(FORMATS[format]))


def _mark_shared_datasets(jobs: Sequence[Job]) -> list[Job]:
    """Give the jobs that write one format to one dataset the same `out`, however each names it."""
    groups: defaultdict[object, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[(_get_path_key(job.out), job.format) if is_dataset(job.format, job.out) else job.line].append(job)
    return sorted(
        job._replace(out=group[0].out, is_shared=len(group) > 1) for group in groups.values() for job in group
    )


def _get_default_project_path(video: Path, directory: Path) -> Path:
    """Mirror the video's path relative to `directory`, so that a/clip.mp4 and b/clip.mp4 get different projects."""
    is_inside = video.is_relative_to(directory) and ".." not in video.parts
    subdirectory = video.relative_to(directory).parent if is_inside else ""
    return (
        directory / DEFAULT_OUTPUT_DIRECTORY / subdirectory / f"{video.name if video.is_dir() else video.stem}.mstrack"
    )


def _select_format(name: str, out: Path | None) -> str:
    if name in FORMATS:
        return name
    if name:
        raise ValueError(f"{name!r} is not a format: choose one of {', '.join(FORMATS)}")
    if out is None:
        return DEFAULT_FORMAT
    try:
        return infer_format(out)
    except ValueError:
        raise ValueError(f"cannot tell the format of {out.name}: set format to one of {', '.join(FORMATS)}") from None


def _check_path_conflicts(manifest: Path, jobs: Sequence[Job]) -> None:
    """Raise ValueError if an output equals or contains another output, an input or the manifest."""
    outputs_by_key: dict[object, tuple[int, Path]] = {}
    get_key = functools.cache(_get_path_key)  # jobs share most of their parent directories

    def make_error(line: int, output: Path, conflict: str) -> ValueError:
        return ValueError(f"{manifest}, row {line}: the output {output} {conflict}: set another project or out")

    first_lines = {(job.out, job.format): job.line for job in reversed(jobs)}
    outputs = [
        (job.line, path)
        for job in jobs
        for path in (job.project, job.out)[: 1 if job.is_shared and first_lines[job.out, job.format] != job.line else 2]
    ]
    for line, path in outputs:
        if other := outputs_by_key.get(get_key(path)):
            raise make_error(line, path, f"is also written by row {other[0]}")
        outputs_by_key[get_key(path)] = line, path
    for line, path in outputs:
        for parent in path.resolve().parents:
            if other := outputs_by_key.get(get_key(parent)):
                raise make_error(line, path, f"is inside {other[1]}, which row {other[0]} writes")
    inputs = [(path, f"an input of row {job.line}") for job in jobs for path in (job.video, job.keyframes)]
    for path, role in (manifest, "the manifest"), *inputs:
        for ancestor in path, *path.resolve().parents:
            if other := outputs_by_key.get(get_key(ancestor)):
                raise make_error(*other, f"would replace {path}, {role}")


def _get_path_key(path: Path) -> object:
    """Return a key that all names of a file share. Paths that do not exist yet are compared case-insensitively."""
    resolved = path.resolve()
    return get_file_identity(resolved) or str(resolved).casefold()
