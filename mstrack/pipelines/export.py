"""Exporting projects: their labels for other tools, or a plot."""

from os import PathLike
from pathlib import Path

from mstrack.annotation import export as label_export
from mstrack.annotation.formats.images import read_frames
from mstrack.annotation.formats.options import FORMATS, ExportOptions, infer_format
from mstrack.annotation.formats.source import ExportSource, Projects, list_projects
from mstrack.core.progress import Progress
from mstrack.io.paths import check_outputs
from mstrack.ui.plots import PLOT_SUFFIX, plot_tracks

PLOT_FORMAT = "plot"


def export(
    project: Projects,
    format: str,
    out: str | PathLike[str],
    *,
    images: bool = False,
    masks: bool = False,
    every: int = 1,
    min_confidence: float | None = None,
    val: float | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Fill what is pending, and write the tracks as they are at that moment. A failure keeps an earlier export.

    The training formats are "coco", "yolo", "yolo-seg", "yolo-obb" and "png". A directory in one of them is a dataset:
    the projects are added to it, and its counts are logged, and saved in its summary.json.

    Parameters
    ----------
    project
        An open project or its file, or several for a training format. Only filling and `images` need the video.
    format
        A training format, "cvat", "mot", "label-studio", "csv", or "plot".
    out
        The file or directory. "coco" is a directory unless `out` ends in .json. For "mot", a .zip is CVAT's archive.
    images
        Write the frames as JPEG too: inside a dataset or a "mot" archive, or else in a directory beside `out`.
    masks
        Write the project's masks in place of its boxes, for "cvat", "coco" and "yolo".
    every
        For a training format, write only the frames whose index is a multiple of this.
    min_confidence
        For a training format, leave out each frame in which any label has a lower confidence. Default: 0.5.
    val
        The fraction of a dataset that is for validation: 0.2 in a new one. Another value splits all its videos again.
    progress
        Called with each number of frames done. A project has `pending()`, plus `length` each for images and for masks.

    Returns
    -------
    `out`, and then the directory of images if there is one beside it.
    """
    options = ExportOptions(images, masks, every, min_confidence, val)
    if format == PLOT_FORMAT:
        _write_plot(project, Path(out), options, progress or (lambda _: None))
        return [Path(out)]
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: choose from {', '.join([*FORMATS, PLOT_FORMAT])}")
    return label_export.export(project, format, out, progress=progress, **options._asdict())


def select_format(name: str | None, out: Path) -> str:
    """Return the format that a user named in any case, or else the one that `out` implies."""
    if name:
        return name.lower()
    return PLOT_FORMAT if out.suffix.lower() == PLOT_SUFFIX else infer_format(out)


def _write_plot(projects: Projects, out: Path, options: ExportOptions, progress: Progress) -> None:
    """The paths are drawn over the first frame that has a box, or over none if the video is not found."""
    projects = list_projects(projects)
    if len(projects) != 1:
        raise ValueError(f"a plot shows one project, got {len(projects)}")
    if options != ExportOptions():
        raise ValueError("a plot takes none of --images, --masks, --every, --min-confidence and --val: leave them out")
    source = ExportSource(projects[0], needs_video=False, needs_masks=False)
    check_outputs([out], [PLOT_SUFFIX], source.files)
    with source.take_snapshot(progress) as snapshot:
        index = next((int(table.frames[0]) for table in snapshot.iterate_pages() if len(table.frames)), 0)
        frames = list(read_frames(source.video, [index])) if source.video else []
        background = frames[0].image if frames else (source.info.width, source.info.height)
        plot_tracks(snapshot.project.rows(hidden=False), background, out, title=source.info.path.name)
