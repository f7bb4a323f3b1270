"""Rendering, from the path of a project or a track file to the finished video."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from mstrack.annotation.project import Project
from mstrack.core.progress import Progress
from mstrack.io.atomic import write_atomically
from mstrack.io.paths import check_outputs
from mstrack.pipelines.render import options
from mstrack.pipelines.render.options import EffectName
from mstrack.pipelines.render.review import ReviewRange, find_abrupt_ends, find_uncertain_ranges, group_frames
from mstrack.pipelines.render.source import TrackSource
from mstrack.pipelines.render.track_set import TrackSelection, TrackSet
from mstrack.ui.effects.base import Effect
from mstrack.ui.effects.blur import BlurEffect
from mstrack.ui.effects.boxes import BoxesEffect
from mstrack.ui.effects.coverage import DEFAULT_MARGIN
from mstrack.ui.effects.crop import CropEffect
from mstrack.ui.effects.cutout import CutoutEffect
from mstrack.video.base import Video, resolve_frame_range
from mstrack.video.encoding import ALPHA_SUFFIXES, DEFAULT_CRF, MAX_CRF, VIDEO_SUFFIXES, Encoding, select_encoding
from mstrack.video.writer import PlanarWriter
lazy from mstrack.annotation.filling import fill

log = logging.getLogger(__name__)

DEFAULT_ASPECT, DEFAULT_BACKGROUND = "9:16", "black"


@dataclass(frozen=True)
class RenderedVideo:
    """The result of `render_video`: the path written, and its frame count."""

    output: Path
    frames: int
    review: list[ReviewRange]
    """The frames to check, in order."""


def render_video(
    source: Project | str | PathLike[str],
    effect: EffectName,
    out: str | PathLike[str],
    *,
    video: str | PathLike[str] | Video | None = None,
    tracks: int | Iterable[int] = (),
    labels: str | Iterable[str] = (),
    start: int | str = 0,
    end: int | str | None = None,
    crf: int = DEFAULT_CRF,
    captions: bool = False,
    masks: bool = False,
    margin: float | None = None,
    keep_untracked: bool = False,
    aspect: str | float | None = None,
    zoom: float | None = None,
    background: str | None = None,
    progress: Progress | None = None,
) -> RenderedVideo:
    """Write a video with an effect on its tracked objects, and with its audio and timing. A failure keeps `out`.

    Parameters
    ----------
    source
        A project, open or as its file, whose pending frames are filled first. Or a track file, with `video`.
    out
        Ends in .mp4, .mov or .webm. A cutout is transparent in the last two, unless it has a `background`.
    video
        The video of a track file, or that of a project if it has moved.
    tracks, labels
        Render only the tracks with one of these ids or labels. Default: all.
    start, end : frame numbers, or times such as "2.5s" and "1:05"
        The frame at `end` is left out.
    crf
        The quality, from 1 to 51; lower is better and larger.
    captions, masks
        For "boxes": also draw each label and id, and each outline.
    margin
        For "blur": on each side of a reliable box, as a fraction of its size. Default: 0.25.
    keep_untracked
        For "blur": do not blur the whole of each frame before a track file's first row and after its last.
    aspect, zoom
        For "crop": width to height, by default "9:16", and the magnification, from 1.
    background
        For "cutout": a CSS color.
    progress
        Called with each fraction of the work that is done. They add up to 1.
    """
    options.check_option_names(
        effect,
        captions=captions,
        masks=masks,
        margin=margin,
        keep_untracked=keep_untracked,
        aspect=aspect,
        zoom=zoom,
        background=background,
    )
    options.check_range(crf, "crf", 1, MAX_CRF)
    options.check_range(margin, "margin", 0, options.MAX_MARGIN)
    options.check_range(zoom, "zoom", 1, options.MAX_ZOOM)
    path, selection, advance = Path(out), TrackSelection(tracks, labels), progress or (lambda _: None)
    ratio = options.parse_aspect(DEFAULT_ASPECT if aspect is None else aspect)
    if effect == "cutout" and background is None and path.suffix.lower() not in ALPHA_SUFFIXES:
        background = DEFAULT_BACKGROUND
    color = None if background is None else options.parse_color(background)

    with ExitStack() as stack:
        track_source = TrackSource(source, video, stack)
        video = track_source.video
        check_outputs([path], VIDEO_SUFFIXES, [track_source.path, *video.files()])
        frames = resolve_frame_range(video, start, end)
        (staged,) = stack.enter_context(write_atomically([path]))
        step = 1 / len(frames)

        def fill_project(project: Project) -> None:
            nonlocal step
            if pending_count := project.pending():
                step *= len(frames) / (len(frames) + pending_count)
                fill(project, lambda count: advance(count * step))

        track_set = track_source.read_tracks(selection, fill_project)
        renderer: Effect
        review = list(_find_review_ranges(track_set, video, is_for_privacy=effect == "blur"))
        match effect:
            case "boxes":
                get_masks = track_source.create_mask_source(track_set, frames) if masks else None
                renderer = BoxesEffect(video, track_set.tracks, get_masks, captions=captions)
            case "blur":
                first, last = np.flatnonzero(track_set.is_tracked | keep_untracked)[[0, -1]].tolist()
                margin = DEFAULT_MARGIN if margin is None else margin
                renderer = BlurEffect(video, track_set.tracks, margin, range(first, last + 1))
                blurred_count = len(frames) - len(range(max(first, frames.start), min(last + 1, frames.stop)))
                if blurred_count:
                    log.warning(
                        "%d frames are blurred entirely, because %s has rows only in frames %d to %d: track the "
                        "others, leave them out with --start and --end, or give --keep-untracked",
                        blurred_count,
                        track_source.path,
                        first,
                        last,
                    )
            case "crop":
                renderer = CropEffect(video, track_set.tracks, ratio, zoom)
                review += group_frames(np.flatnonzero(renderer.path.is_cut), None, "cut off")
            case "cutout":
                renderer = CutoutEffect(video, track_source.create_mask_source(track_set, frames), color)
        encoding = select_encoding(path.suffix.lower(), crf, has_alpha=renderer.format.has_alpha)
        frame_count, damage = _write_frames(video, frames, renderer, staged.path, encoding, lambda n: advance(n * step))
    return RenderedVideo(path, frame_count, _locate_ranges(review + damage, frames, video))


def _write_frames(
    video: Video, frames: range, effect: Effect, path: Path, encoding: Encoding, progress: Progress
) -> tuple[int, list[ReviewRange]]:
    """Return the number of frames written, and those that are damaged. `progress` counts frames."""
    is_intact, frame_count, next_index = np.zeros(len(frames), bool), 0, frames.start
    with (
        closing(video.read_planar_frames(frames.start, frames.stop)) as source_frames,
        PlanarWriter(
            path,
            effect.format,
            video.fps,
            encoding,
            video,
            keeps_leading_audio=frames.start == 0,
            keeps_trailing_audio=frames.stop == len(video),
        ) as writer,
    ):
        for frame in source_frames:
            writer.write_planes(effect.apply(frame), frame.time)
            is_intact[frame.index - frames.start] = not frame.is_corrupt
            progress(frame.index + 1 - next_index)
            frame_count, next_index = frame_count + 1, frame.index + 1
        if frame_count == 0:
            raise ValueError(f"frames {frames[0]} to {frames[-1]} of {video.path} are damaged: choose other frames")
    progress(frames.stop - next_index)
    return frame_count, list(group_frames(np.flatnonzero(~is_intact) + frames.start, None, "damaged"))


def _find_review_ranges(track_set: TrackSet, video: Video, *, is_for_privacy: bool) -> Iterator[ReviewRange]:
    yield from group_frames(np.flatnonzero(~track_set.is_tracked), None, "untracked")
    if is_for_privacy:
        yield from track_set.absences
    for track in track_set.tracks:
        if is_for_privacy:
            yield from find_uncertain_ranges(track)
            yield from find_abrupt_ends(track, track_set.is_tracked, (video.width, video.height))
        else:
            yield from group_frames(track.frames[track.is_lost], track.id, "lost")


def _locate_ranges(ranges: Iterable[ReviewRange], frames: range, video: Video) -> list[ReviewRange]:
    """Return the parts of `ranges` that are among `frames`, in order and with their times."""
    located = []
    for each in ranges:
        if (start := max(each.start, frames.start)) < (stop := min(each.stop, frames.stop)):
            time = float(video.times[start] - video.times[frames.start])
            located.append(each._replace(start=start, stop=stop, time=time))
    return sorted(located, key=lambda each: (each.start, each.stop))
