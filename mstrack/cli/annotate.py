"""mstrack annotate"""

from pathlib import Path
from typing import Annotated

import typer

from mstrack.cli.terminal import INTERRUPTED, catch_interrupt, format_doubts, print_message, show_progress
lazy from mstrack.annotation.filling import fill
lazy from mstrack.annotation.project import Project
lazy from mstrack.pipelines.annotate import import_keyframes
lazy from mstrack.ui.editor.server import serve


def annotate(
    video: Annotated[Path, typer.Argument(metavar="VIDEO|DIRECTORY")],
    project: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: VIDEO.mstrack, beside it.")] = None,
    keyframes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fill from this CSV, CVAT, MOT, Label Studio or VOT file.")
    ] = None,
    masks: Annotated[
        bool, typer.Option("--masks", help="Compute a mask for each box. The project remembers it.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The editor's port. Default: any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the editor's page.")] = True,
) -> None:
    """Draw a few boxes, and have the frames between them filled."""
    project = project or video.absolute().parent / f"{video.resolve().stem}.mstrack"
    with (
        Project(project, video) if keyframes is None else import_keyframes(video, project, keyframes) as opened_project
    ):
        if masks:
            opened_project.enable_masks()
        if keyframes is None:
            serve(opened_project, port=port, browser=browser, announce=lambda text: print(text, flush=True))
            return
        with catch_interrupt() as stop, show_progress(opened_project.pending(), "frames") as advance:
            fill(opened_project, advance, stop)
        if pending_count := opened_project.pending():
            print_message(f"Stopped with {pending_count} frames to fill. {project} is saved: run this again to resume.")
            raise typer.Exit(INTERRUPTED)
        print_message(f"Filled {project}.{format_doubts(opened_project.doubtful())}")
