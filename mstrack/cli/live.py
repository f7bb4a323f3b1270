"""mstrack live"""

import json
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from mstrack.cli import options
from mstrack.cli.terminal import catch_interrupt
lazy from mstrack.io.track_records import FrameRows
lazy from mstrack.pipelines.live import track_live
lazy from mstrack.pipelines.settings import Settings
lazy from mstrack.video.base import Frame


def live(
    source: Annotated[
        str | None, typer.Argument(metavar="[CAMERA|URL|FILE]", help="Default: the first camera.")
    ] = None,
    box: options.Boxes = None,
    label: options.Labels = None,
    out: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A .csv or .jsonl log, or an .mp4 recording; repeatable.")
    ] = None,
    window: Annotated[bool, typer.Option(help="Without one, each frame is a JSON line on standard output.")] = True,
    mode: Annotated[Literal["track", "segment"], typer.Option(help="Show the feed, or its regions.")] = "track",
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The frame size to request from the camera.")] = None,
    fps: Annotated[float | None, typer.Option(help="The frame rate to request from the camera.")] = None,
    masks: options.Masks = None,
    preset: options.Preset = None,
    config: options.Config = None,
) -> None:
    """Track objects in a camera feed or a stream. Click an object, or drag a box around it."""
    boxes, labels = options.parse_boxes(box, label)
    size_match = re.fullmatch(r"(\d+)\s*[xX×,]\s*(\d+)", (size or "").strip())
    if size and not size_match:
        raise ValueError(f"--size {size!r} is not a width and height, such as 1280x720")
    settings = Settings.load(config, preset=preset, fps=fps, masks=masks)
    with catch_interrupt() as stop:
        track_live(
            0 if source is None else source,
            boxes,
            out or (),
            labels=labels,
            window=window,
            mode=mode,
            size=(int(size_match[1]), int(size_match[2])) if size_match else None,
            settings=settings,
            on_frame=None if window else partial(_print_json_line, masks=settings.masks),
            stop=stop,
        )


def _print_json_line(frame: Frame, rows: FrameRows, *, masks: bool) -> None:
    targets = [
        {name: value for name, value in values.items() if name not in ("frame", "time")}
        for values in rows.iterate_json_objects(masks=masks)
    ]
    print(json.dumps({"frame": frame.index, "time": round(frame.time, 6), "targets": targets}), flush=True)
