"""mstrack track"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from mstrack.cli import options
from mstrack.cli.terminal import INTERRUPTED, catch_interrupt, format_doubts, print_message, show_progress
from mstrack.jit.monitor import get_run_time
lazy from mstrack.io.paths import check_outputs
lazy from mstrack.io.track_records import FrameRows, create_csv_writer
lazy from mstrack.pipelines.outputs import create_renderer
lazy from mstrack.pipelines.settings import Settings
lazy from mstrack.pipelines.track import track_video
lazy from mstrack.ui.preview import Preview, select_box
lazy from mstrack.ui.window import Window, check_display
lazy from mstrack.video.base import Frame, resolve_frame_range
lazy from mstrack.video.sources import open_video


def track(
    source: Annotated[
        Path, typer.Argument(metavar="VIDEO|DIRECTORY", help="A video, or a directory of numbered images.")
    ],
    box: options.Boxes = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="MOT text or a CSV of detections, from which tracks start and end."),
    ] = None,
    label: options.Labels = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A .csv, .jsonl, .mp4 or .png (a plot); repeatable. Default: CSV on standard output."
        ),
    ] = None,
    start: Annotated[str, typer.Option(metavar="WHEN", help="The first frame: a number, or 4.5s, or 1:05.")] = "0",
    end: Annotated[str | None, typer.Option(metavar="WHEN", help="Stop before this frame or time.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Watch the run in a window, at the video's speed.")] = False,
    masks: options.Masks = None,
    preset: options.Preset = None,
    config: options.Config = None,
) -> None:
    """Track boxes or detections through a video. With neither, draw a box in a window."""
    boxes, labels = options.parse_boxes(box, label)
    settings = Settings.load(config, preset=preset, masks=masks)
    check_outputs(out or [], None, [config] if config else [])
    video = open_video(source, settings.fps)
    frame_range = resolve_frame_range(video, start, end)
    needs_selection = not boxes and detections is None
    if show or needs_selection:
        check_display("give a --box x,y,w,h or --detections, without --show")
    print_rows, start_time, end_time = None, 0.0, 0.0

    def on_frame(frame: Frame, rows: FrameRows) -> None:
        nonlocal print_rows, start_time, end_time
        end_time = get_run_time()  # not after the run, which ends with any plot
        start_time = start_time or end_time
        if not out:
            print_rows = print_rows or create_csv_writer(
                sys.stdout, from_detections=detections is not None, masks=settings.masks
            )
            print_rows(rows)
        if preview:
            preview(frame, rows)
        advance(1)

    prints_to_terminal = not out and sys.stdout.isatty()
    with ExitStack() as stack:
        if show or needs_selection:
            window = stack.enter_context(Window(source.name, video.width, video.height))
        if needs_selection:
            if (selected_box := select_box(window, video.frame(frame_range.start).image)) is None:
                raise ValueError("no target was chosen: drag a box in the window, or give --box x,y,w,h")
            print_message(f"Tracking --box {selected_box}")
            boxes = [list(selected_box)]
            if not show:
                stack.close()
        stop = stack.enter_context(catch_interrupt())
        renderer = create_renderer(settings, from_detections=detections is not None)
        preview = Preview(window, renderer, stop) if show else None
        advance = stack.enter_context(show_progress(len(frame_range), "frames", shown=not prints_to_terminal))
        run = track_video(
            video,
            boxes,
            out or (),
            detections=detections,
            labels=label[0] if label and len(label) == 1 else labels,
            start=start,
            end=end,
            settings=settings,
            on_frame=on_frame,
            stop=stop,
        )
    rate = f" at {(run.frames - 1) / (end_time - start_time):.0f} frames/s" if end_time > start_time else ""
    output_summary = f" Wrote {', '.join(map(str, run.outputs))}." if out else ""
    print_message(
        f"{'Tracked' if run.finished else 'Stopped after'} {run.frames} frames{rate}.{output_summary}"
        + format_doubts(run.doubts)
    )
    if not run.finished and not (preview and preview.quit_requested):
        raise typer.Exit(INTERRUPTED)
