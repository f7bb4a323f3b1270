"""mstrack render"""

from pathlib import Path
from typing import Annotated, cast

import typer

from mstrack.cli.terminal import print_message, show_progress
lazy from mstrack.pipelines.render.options import EffectName
lazy from mstrack.pipelines.render.review import ReviewRange
lazy from mstrack.pipelines.render.video import render_video
lazy from mstrack.video.encoding import DEFAULT_CRF
lazy from mstrack.video.sources import open_video

_DESCRIPTIONS = {
    "untracked": "no track has a row here",
    "lost": "track {} is lost",
    "doubtful": "track {} is doubtful",
    "out of view": "track {} seems to be outside the image",
    "appears": "track {} starts after this frame, inside the image",
    "disappears": "track {} ends before this frame, inside the image",
    "damaged": "the video is damaged",
    "cut off": "the objects do not fit the crop",
}


def render(
    source: Annotated[Path, typer.Argument(metavar="PROJECT|TRACKS", help="A project, or a track file with --video.")],
    effect: Annotated[str, typer.Option(metavar="NAME", help="boxes, blur, crop or cutout.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="An .mp4, .mov or .webm file.")],
    video: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The video of a track file, or a project's if it has moved.")
    ] = None,
    track: Annotated[list[int] | None, typer.Option(metavar="ID", help="Select this track; repeatable.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Select the tracks with this label; repeatable.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="WHEN", help="The first frame: 120, 4.5s or 1:05.")] = None,
    end: Annotated[str | None, typer.Option(metavar="WHEN", help="Stop before this frame or time.")] = None,
    crf: Annotated[int | None, typer.Option(metavar="N", help="1 to 51; lower is better. Default: 20.")] = None,
    fps: Annotated[float | None, typer.Option(metavar="N", help="The rate of a --video that states none.")] = None,
    captions: Annotated[bool, typer.Option("--captions", help="boxes: draw each label and id too.")] = False,
    masks: Annotated[bool, typer.Option("--masks", help="boxes: draw each outline too.")] = False,
    margin: Annotated[
        float | None, typer.Option(metavar="N", help="blur: on each side, in box sizes. Default: 0.25.")
    ] = None,
    keep_untracked: Annotated[
        bool, typer.Option("--keep-untracked", help="blur: leave the frames beyond a track file's rows sharp.")
    ] = False,
    aspect: Annotated[str | None, typer.Option(metavar="W:H", help="crop: the output's shape. Default: 9:16.")] = None,
    zoom: Annotated[float | None, typer.Option(metavar="N", help="crop: the magnification, from 1.")] = None,
    background: Annotated[
        str | None,
        typer.Option(metavar="COLOR", help="cutout: a name or RRGGBB. Default: transparent, or black in an .mp4."),
    ] = None,
) -> None:
    """Write a finished video, with boxes on the objects, or with them blurred, followed or cut out."""
    if fps is not None and video is None:
        raise ValueError("--fps is the rate of --video: give both")
    with show_progress(1) as advance:
        result = render_video(
            source,
            cast("EffectName", effect.strip().lower()),
            out,
            video=open_video(video, fps) if video and fps is not None else video,
            tracks=track or (),
            labels=label or (),
            start=start or 0,
            end=end,
            crf=DEFAULT_CRF if crf is None else crf,
            captions=captions,
            masks=masks,
            margin=margin,
            keep_untracked=keep_untracked,
            aspect=aspect,
            zoom=zoom,
            background=background,
            progress=advance,
        )
    print_message(f"Wrote {result.frames} frames to {result.output}." + " Check these:" * bool(result.review))
    for review_range in result.review:
        print(_format_range(review_range))


def _format_range(review_range: ReviewRange) -> str:
    start, stop, track_id, reason, time = review_range
    frames = f"frame {start}" if stop == start + 1 else f"frames {start} to {stop - 1}"
    minutes, tenths = divmod(int(10 * time), 600)
    return f"{minutes}:{tenths / 10:04.1f}  {frames}: {_DESCRIPTIONS[reason].format(track_id)}"
