"""mstrack export"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from mstrack.cli.terminal import print_message, show_progress
lazy from mstrack.annotation.dataset.contact_sheet import CONTACT_SHEET_NAME
lazy from mstrack.annotation.export import count_progress_frames
lazy from mstrack.annotation.formats.options import ExportOptions
lazy from mstrack.annotation.formats.source import ProjectLike, open_project
lazy from mstrack.annotation.project import Project
lazy from mstrack.io.paths import check_input
lazy from mstrack.pipelines.export import export as export_projects
lazy from mstrack.pipelines.export import select_format

FORMAT_HELP = "cvat, coco, mot, yolo, yolo-seg, yolo-obb, png (indexed masks), label-studio or csv."
Images = Annotated[bool, typer.Option("--images", help="Write the matching frames too, as JPEG.")]
Every = Annotated[int, typer.Option(metavar="N", help="Write only every Nth frame to a training set.")]
MinConfidence = Annotated[
    float | None,
    typer.Option(metavar="0..1", help="A training set leaves out each frame with a less certain label. Default: 0.5."),
]
ValidationFraction = Annotated[
    float | None,
    typer.Option(metavar="0..1", help="The fraction of a dataset that is for validation. Default: as before, or 0.2."),
]


def export(
    projects: Annotated[list[Path], typer.Argument(metavar="PROJECT")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The file to write, or a dataset's directory. A .png is a plot.")
    ],
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{FORMAT_HELP} Default: by --out's extension.")
    ] = None,
    images: Images = False,
    masks: Annotated[bool, typer.Option("--masks", help="Write masks in place of boxes: cvat, coco, yolo.")] = False,
    every: Every = 1,
    min_confidence: MinConfidence = None,
    val: ValidationFraction = None,
    video: Annotated[Path | None, typer.Option(metavar="PATH", help="The project's video, if it has moved.")] = None,
) -> None:
    """Write tracks for CVAT, Label Studio or a tracker's evaluation, or add projects to a training set."""
    format_name, options = select_format(format, out), ExportOptions(images, masks, every, min_confidence, val)
    if video and len(projects) > 1:
        raise ValueError(f"--video is for one project, got {len(projects)}: export the one whose video has moved first")
    for path in projects:
        check_input(path)  # with a video, Project would create it
    with ExitStack() as stack:
        sources: list[ProjectLike] = [*projects] if projects[1:] else [stack.enter_context(Project(projects[0], video))]
        frame_count = 0
        for source in sources:
            with open_project(source) as project:
                frame_count += count_progress_frames(project, format_name, options)
        with show_progress(frame_count, "frames", shown=frame_count > 0) as advance:
            output_paths = export_projects(sources, format_name, out, progress=advance, **options._asdict())
    print_message(f"Wrote {' and '.join(map(str, output_paths))}.{describe_contact_sheet(out)}")


def describe_contact_sheet(out: Path) -> str:
    """Return a sentence to append to a message, if `out` has a contact sheet."""
    return f" Check the labels in {path}." if (path := out / CONTACT_SHEET_NAME).is_file() else ""
