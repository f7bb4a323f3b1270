"""A plot of tracks: their paths over a frame, and their position, speed and confidence against time."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
lazy from matplotlib import font_manager, patheffects
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from mstrack.core.arrays import Array, Image
from mstrack.core.intensity import estimate_range
from mstrack.core.validation import as_image
from mstrack.io.atomic import write_atomically
from mstrack.io.paths import Paths, as_paths, check_outputs
from mstrack.io.row_table import FlatRow, RotatedFlatRow
from mstrack.io.track_records import Row
from mstrack.ui.track_series import TrackSeries, collect_series

PLOT_SUFFIX = ".png"
FIGURE_SIZE, DPI = (15, 7.5), 110  # inches, and pixels per inch
MAX_BACKGROUND_SIDE = 1200  # pixels
TIME_BIN_COUNT = 600  # about one for each pixel of the time axis
PATH_PIECE_LENGTH = 50  # points; pieces are blended separately, so that the densest routes stand out
MAX_OPAQUE_PATH_LENGTH = 40  # of all paths together, in frame sides; longer paths are translucent
MAX_NAME_LENGTH = 32
COLORS = tuple(f"tab:{name}" for name in ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan"))
OTHER_COLOR = "0.5"
TIME_UNITS = ("h", 3600), ("min", 60), ("s", 1)
FONT_FAMILIES = "DejaVu Sans", "Noto Sans CJK JP", "Droid Sans Fallback", "Microsoft YaHei", "Arial Unicode MS"


class _StyledTrack(NamedTuple):
    series: TrackSeries
    color: str

    @property
    def is_highlighted(self) -> bool:
        return self.color != OTHER_COLOR


def plot_tracks(
    rows: Iterable[Row | FlatRow | RotatedFlatRow],
    background: Image | tuple[int, int],
    out: Paths = (),
    *,
    title: str = "",
) -> Figure:
    """Return a Matplotlib figure of the paths of `rows`, and of their position, speed and confidence against time.

    Parameters
    ----------
    rows : the rows of a TrackingRun or of a Project
        Lost and hidden frames are gaps. Of many tracks, only the longest have a color and a name.
    background : gray or BGR image, or width, height
        A frame of the video, or without one, its size.
    out : paths
        Each ends in .png.
    """
    paths = as_paths(out)
    check_outputs(paths, [PLOT_SUFFIX], ())
    figure = Figure(FIGURE_SIZE, DPI, layout="constrained")
    grid = figure.add_gridspec(1, 2)
    frame_panel, time_panel = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    frame_axes = frame_panel.subplots()
    size = _draw_background(frame_axes, background)
    tracks = _assign_colors(collect_series(rows))
    _draw_paths(frame_axes, tracks, max(size))
    _draw_time_series(time_panel.subplots(4, sharex=True), tracks)
    handles = _create_legend_handles(tracks)
    legend = frame_panel.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    installed_families = set(font_manager.get_font_names())
    for text in figure.suptitle(_shorten_text(title, 4 * MAX_NAME_LENGTH)), *legend.get_texts():  # the user's text
        text.set(parse_math=False, usetex=False, family=[name for name in FONT_FAMILIES if name in installed_families])

    def encode_png() -> bytes:
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=DPI)
        return buffer.getvalue()

    vars(figure)["_repr_png_"] = encode_png  # without pyplot, a notebook has no formatter for figures
    with write_atomically(paths) as staged_files:
        for staged in staged_files:
            staged.path.write_bytes(encode_png())
    return figure


def _assign_colors(all_series: Sequence[TrackSeries]) -> list[_StyledTrack]:
    """Give COLORS to the longest tracks, in the order of their ids."""
    longest = sorted(all_series, key=lambda series: -len(series.times))[: len(COLORS)]
    colors = dict(zip(sorted(series.id for series in longest), COLORS, strict=False))
    return [_StyledTrack(series, colors.get(series.id, OTHER_COLOR)) for series in all_series]


def _group_by_color(tracks: Sequence[_StyledTrack]) -> Iterator[tuple[str, list[TrackSeries]]]:
    """Yield the gray tracks together, since each of Matplotlib's artists is slow, and then each of the others."""
    ordered_tracks = sorted(tracks, key=lambda track: track.is_highlighted)
    for color, group in itertools.groupby(ordered_tracks, lambda track: track.color):
        yield color, [track.series for track in group]


def _draw_background(axes: Axes, background: Image | tuple[int, int]) -> tuple[int, int]:
    """Draw `background`, lightened so that paths stand out. Return its width and height."""
    if isinstance(background, tuple):
        width, height = background
    else:
        image = as_image(background, "background")
        height, width, channel_count = image.shape
        image = image[..., [2, 1, 0] if channel_count >= 3 else [0, 0, 0]]
        scale = min(MAX_BACKGROUND_SIDE / max(width, height), 1)
        image = image if image.dtype == np.uint8 else estimate_range([image]).convert_to_uint8(image)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA) // 2 + 127
        axes.imshow(image, extent=(0, width, height, 0), interpolation="bilinear")
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xlabel="x (pixels)", ylabel="y (pixels)")
    axes.set_title("Box centers in image coordinates\n(pixels from the top left, not scene distances)", size="medium")
    return width, height


def _draw_paths(axes: Axes, tracks: Sequence[_StyledTrack], frame_side: int) -> None:
    """Draw each path, with a dot and the id at its start."""
    total_lengths = {True: 0.0, False: 0.0}  # of the highlighted paths, and of the others
    for track in tracks:
        total_lengths[track.is_highlighted] += np.hypot(*np.diff(track.series.centers, axis=0).T).sum() / frame_side
    for color, group in _group_by_color(tracks):
        pieces = [piece for series in group for piece in _split_path(series)]
        if not pieces:
            continue
        is_highlighted, series = color != OTHER_COLOR, group[0]
        alpha = max(total_lengths[is_highlighted] / MAX_OPAQUE_PATH_LENGTH, 1) ** -0.5
        width = 1.8 if is_highlighted and alpha == 1 else 0.7
        axes.add_collection(LineCollection(pieces, colors=color, linewidths=width, alpha=alpha), autolim=False)
        if is_highlighted:
            x, y = series.centers[0].clip(0, (axes.get_xlim()[1], axes.get_ylim()[0]))
            axes.plot(x, y, "o", color=color, markeredgecolor="white", markersize=8, clip_on=False, zorder=4)
            halo = [patheffects.withStroke(linewidth=3, foreground="white")]
            axes.annotate(
                str(series.id), (x, y), (5, 5), textcoords="offset points", color=color, path_effects=halo, zorder=5
            )


def _split_path(series: TrackSeries) -> list[Array]:
    bounds = np.flatnonzero(np.diff(series.segments, prepend=-1, append=-1)).tolist()
    return [
        series.centers[index : min(index + PATH_PIECE_LENGTH + 1, stop)]
        for start, stop in itertools.pairwise(bounds)
        for index in range(start, stop, PATH_PIECE_LENGTH)
    ]


def _draw_time_series(all_axes: Sequence[Axes], tracks: Sequence[_StyledTrack]) -> None:
    """Draw x, y, speed and confidence on `all_axes`. A long track is averaged in bins, with a band for their range."""
    all_times = np.concatenate([[], *(times for series, _ in tracks for times in (series.times, series.lost_times))])
    start, end = (all_times.min(), all_times.max()) if len(all_times) else (0, 1)
    unit_name, unit = next((name, unit) for name, unit in TIME_UNITS if end - start > 5 * unit or unit == 1)
    bin_duration, is_averaged = (end - start) / TIME_BIN_COUNT or 1, False
    if unit > 1:  # long curves that overlap are readable only with fewer points each
        durations = (np.ptp(track.series.times) for track in tracks if track.is_highlighted and len(track.series.times))
        bin_duration = max(bin_duration, sum(durations) / TIME_BIN_COUNT)
    for color, group in _group_by_color(tracks):
        tables = [
            [
                series.compute_binned_values(values, bin_duration)
                for values in (*series.centers.T, series.compute_speeds(), series.confidences)
            ]
            for series in group
            if len(series.times)
        ]
        for axes, parts in zip(all_axes, zip(*tables, strict=True), strict=False):
            times, means, lows, highs = np.concatenate(parts, 1)
            _draw_curve(axes, color, times / unit, means)
            if color != OTHER_COLOR and (highs > lows).any():
                axes.fill_between(times / unit, lows, highs, color=color, alpha=0.15, linewidth=0)
                is_averaged = True
        lost_times = np.concatenate([series.lost_times for series in group])
        if len(lost_bins := np.unique(lost_times // bin_duration, return_index=True)[1]):
            times = lost_times[lost_bins] / unit
            all_axes[-1].plot(times, np.zeros_like(times), "|", color=color, markersize=5)
    names = "x (pixels)", "y (pixels)", "speed (pixels/s)", "confidence"
    for axes, name in zip(all_axes, names, strict=True):
        axes.set_ylabel(name)
        axes.grid(alpha=0.3)
        axes.ticklabel_format(useOffset=False)
    all_axes[1].invert_yaxis()
    all_axes[2].set_ylim(bottom=0)
    averaging_note = f"; lines are means over {bin_duration:.3g} s, and bands are ranges" if is_averaged else ""
    all_axes[3].set(ylim=(-0.06, 1.06), xlabel=f"time ({unit_name}){averaging_note}")


def _draw_curve(axes: Axes, color: str, times: Array, values: Array) -> None:
    is_gap = np.isnan(times)
    is_isolated = ~is_gap & np.roll(is_gap, 1) & np.roll(is_gap, -1)  # a line through one point is invisible
    width = 0.5 if color == OTHER_COLOR else 1.2
    axes.plot(times, values, ".-", color=color, linewidth=width, markersize=3 * width, markevery=is_isolated)


def _create_legend_handles(tracks: Sequence[_StyledTrack]) -> list[Line2D]:
    handles = [
        Line2D([], [], color=color, label=f"{series.id}: {_shorten_text(series.label, MAX_NAME_LENGTH)}")
        for series, color in tracks
        if color != OTHER_COLOR
    ]
    if other_count := len(tracks) - len(handles):
        handles.append(Line2D([], [], color=OTHER_COLOR, label=f"other tracks ({other_count:,})"))
    handles.append(Line2D([], [], color="black", linestyle="", marker="o", label="start"))
    if any(len(series.lost_times) for series, _ in tracks):
        handles.append(Line2D([], [], color="black", linestyle="", marker="|", label="lost (at confidence 0)"))
    return handles


def _shorten_text(text: str, max_length: int) -> str:
    """Return `text` as one printable line of at most `max_length` characters."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"
