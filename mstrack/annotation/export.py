"""Projects' tracks in the formats of other tools."""

import logging
import zipfile
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from mstrack.annotation.dataset.labels import VideoWriter, create_video_record
from mstrack.annotation.dataset.record import DatasetRecord
from mstrack.annotation.dataset.summary import Summary
from mstrack.annotation.dataset.update import DatasetUpdate
from mstrack.annotation.formats import coco, csv, cvat, label_studio, mot, png, yolo
from mstrack.annotation.formats.directory import ExportDirectory
from mstrack.annotation.formats.images import write_images
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.options import (
    ARCHIVE_SUFFIX,
    FORMATS,
    TRAINING_FORMATS,
    ExportOptions,
    check_options,
    is_dataset,
    needs_masks,
)
from mstrack.annotation.formats.snapshot import Snapshot, extend_classes, get_image_name
from mstrack.annotation.formats.source import MASK_ADVICE, ExportSource, Projects, list_projects
from mstrack.annotation.project import Project
from mstrack.core.progress import Progress
from mstrack.io.atomic import write_atomically
from mstrack.io.paths import check_outputs
from mstrack.io.staging import create_staging_directory

log = logging.getLogger(__name__)

_FILE_WRITERS = {
    "cvat": cvat.write_cvat,
    "mot": mot.write_mot,
    "label-studio": label_studio.write_label_studio,
    "csv": csv.write_csv,
}
_LAYOUTS: dict[str, Layout] = {
    layout.name: layout
    for layout in (yolo.YoloLayout(), yolo.YoloSegmentationLayout(), yolo.YoloRotatedBoxLayout(), png.PngLayout())
}


def export(
    projects: Projects, format: str, out: str | PathLike[str], *, progress: Progress | None = None, **options: Any
) -> list[Path]:
    """As `mstrack.export`, for one of FORMATS. `options` are the fields of ExportOptions."""
    out, export_options, progress = Path(out), ExportOptions(**options), progress or (lambda _: None)
    if is_dataset(format, out):
        export_dataset(projects, format, out, export_options, progress)
        return [out]
    sources = _check_sources(projects, format, out, export_options)
    check_outputs([out], None, (file for source in sources for file in source.files))
    is_archive = out.suffix.lower() == ARCHIVE_SUFFIX
    if out.exists() and not is_archive and out.suffix.lower() != FORMATS[format]:
        raise ValueError(
            f"the output {out} exists, and is no {FORMATS[format]} file: remove it, or choose another name"
        )
    directory = None
    if export_options.images and not is_archive:
        directory = ExportDirectory(out.with_name(f"{out.stem}-{format}-images"), sources)
        directory.check_image_name(get_image_name(0))
    with write_atomically([out]) as (staged,), ExitStack() as stack:
        scratch = stack.enter_context(create_staging_directory(staged.path.parent))
        image_directory = stack.enter_context(directory.stage_files()).path if directory else scratch
        if format == "coco":
            summary = _write_coco_file(sources, staged.path, scratch, image_directory, export_options, progress)
        else:
            _write_track_file(sources[0], format, staged.path, image_directory, export_options, progress)
    if format == "coco":
        summary.log_counts(out)
    return [out, directory.path] if directory else [out]


def export_dataset(
    projects: Projects,
    format: str,
    out: Path,
    options: ExportOptions,
    progress: Progress,
    replaced_fingerprints: Collection[str] = (),
) -> dict[str, list[str]]:
    """Add `projects` to the directory `out`. See DatasetUpdate for `replaced_fingerprints` and the result."""
    sources = _check_sources(projects, format, out, options)
    for source in sources:
        if format == "yolo-obb" and not source.has_masks:
            log.warning("%s has no masks, so its boxes are not rotated: %s", source.path, MASK_ADVICE)
    name = "yolo-seg" if format == "yolo" and options.masks else format
    layout = coco.CocoLayout(masks=options.masks) if format == "coco" else _LAYOUTS[name]
    return DatasetUpdate(sources, layout, out, options, replaced_fingerprints).run(progress)


def count_progress_frames(project: Project, format: str, options: ExportOptions) -> int:
    """Return the total that an export of `project` reports to `progress`."""
    return project.pending() + project.length * (
        options.images + (needs_masks(format, options) or format == "yolo-obb")
    )


def _check_sources(projects: Projects, format: str, out: Path, options: ExportOptions) -> list[ExportSource]:
    check_options(format, out, options)
    projects, sources = list_projects(projects), dict[str, ExportSource]()
    if not projects:
        raise ValueError("the list of projects is empty: give at least one")
    if len(projects) > 1 and format not in TRAINING_FORMATS:
        raise ValueError(f"{format} holds one video: give one project, or choose from {', '.join(TRAINING_FORMATS)}")
    for project in projects:
        source = ExportSource(project, needs_video=options.images, needs_masks=needs_masks(format, options))
        first = sources.setdefault(source.info.fingerprint, source)
        if not first.path.samefile(source.path):
            raise ValueError(
                f"{first.path} and {source.path} annotate the same video, so the objects of one would be background "
                "in the other's images: give one, after importing the other's tracks into it"
            )
    return list(sources.values())


def _write_coco_file(
    sources: Sequence[ExportSource],
    path: Path,
    scratch: Path,
    image_directory: Path,
    options: ExportOptions,
    progress: Progress,
) -> Summary:
    layout = coco.CocoLayout(masks=options.masks, image_directory="", has_tracks=len(sources) == 1)
    classes = extend_classes([], (label for source in sources for label in source.labels))
    dataset = DatasetRecord(format=layout.name, classes=classes, validation_fraction=0)
    for source in sources:
        dataset.videos.append(video := create_video_record(source, dataset.videos, has_prefix=len(sources) > 1))
        with source.take_snapshot(progress, dataset.classes) as snapshot:
            dataset.classes, writer = list(snapshot.classes), VideoWriter(snapshot, video, layout, options)
            if options.images:
                writer.write_images(source, image_directory, (), progress)
            writer.write_labels(scratch, image_directory, progress)
    layout.write_file(path, dataset.classes, dataset.videos, scratch.joinpath)
    return Summary(dataset, {"all": dataset.videos})


def _write_track_file(
    source: ExportSource, format: str, path: Path, image_directory: Path, options: ExportOptions, progress: Progress
) -> None:
    is_archive = path.suffix.lower() == ARCHIVE_SUFFIX
    with source.take_snapshot(progress) as snapshot:
        if options.images and source.video:
            get_name = mot.get_image_name if format == "mot" else get_image_name
            names = {frame: get_name(frame) for frame in range(len(source.video))}
            write_images(source.video, names, image_directory, progress)
        if is_archive:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                mot.write_mot_archive(snapshot, archive)
                for image_path in sorted(image_directory.iterdir()):
                    archive.write(image_path, f"{mot.IMAGE_DIRECTORY}/{image_path.name}", zipfile.ZIP_STORED)
        else:
            write_file = (
                partial(cvat.write_cvat, progress=progress, masks=True) if options.masks else _FILE_WRITERS[format]
            )
            with path.open("w", encoding="utf-8", newline="") as file:
                write_file(snapshot, file)
        _report_omissions(snapshot, names_classes=format != "mot" or is_archive)


def _report_omissions(snapshot: Snapshot, *, names_classes: bool) -> None:
    if snapshot.lost_frames:
        log.warning(
            "%d of %d frames lack a box, because an object's position is unknown there (the first is frame %d): "
            "give it a keyframe or hide it, in the editor",
            len(snapshot.lost_frames),
            snapshot.project.length,
            snapshot.lost_frames[0],
        )
    if not names_classes and len(snapshot.classes) > 1:
        classes = ", ".join(f"{index + 1} is {label!r}" for label, index in snapshot.classes.items())
        log.info("Class %s. A .zip output keeps these names.", classes)
