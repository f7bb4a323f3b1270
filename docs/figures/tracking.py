"""The README's animation, the plot, and the figure of the tracker's weights."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import mstrack
from mstrack.io.track_records import Row
from mstrack.ui.drawing import TrackRenderer, draw_caption
from mstrack.ui.weights import draw_weights
from mstrack.video.base import Frame

VIDEO, BOX = "videos/demo.mp4", (48, 166, 64, 38)


def draw_figures(output_directory: Path) -> None:
    renderer, gif_frames = TrackRenderer(), []

    def collect_frame(frame: Frame, rows: Sequence[Row]) -> None:
        renderer.draw(frame.image, rows)
        if frame.index % 3 == 0:
            gif_frames.append(
                Image.fromarray(cv2.resize(frame.image[..., ::-1], (512, 288), interpolation=cv2.INTER_AREA))
            )

    run = mstrack.track_video(VIDEO, BOX, labels=["fish"], on_frame=collect_frame)
    figure = mstrack.plot_tracks(run.rows, mstrack.open_video(VIDEO).frame(0).image, title="demo.mp4")
    figure.savefig(output_directory / "plot.jpg", dpi=80)
    palette = Image.fromarray(np.hstack(gif_frames[::9])).quantize(160)
    first, *rest = (gif_frame.quantize(palette=palette, dither=Image.Dither.NONE) for gif_frame in gif_frames)
    first.save(output_directory / "demo.gif", save_all=True, append_images=rest, duration=100, loop=0, optimize=True)

    frames = [frame.image for frame in mstrack.open_video(VIDEO).frames(0, 24)]
    tracker = mstrack.Tracker(frames[0], BOX)
    for frame in [*frames[1:18], frames[-1]]:  # skip some frames, so that the target is off the window's center
        tracker.update(frame)
    original, annotated = (
        cv2.resize(frames[-1], None, fx=2.5, fy=2.5, interpolation=cv2.INTER_CUBIC) for _ in range(2)
    )
    draw_weights(annotated, tracker.explain(frames[-1]), 2.5)
    panels = [image[110:570, 50:560].copy() for image in (original, annotated)]
    for panel, caption in zip(panels, ["the frame", "scores, and the four mean shift paths"], strict=True):
        draw_caption(panel, caption, (0, 0), (255, 255, 255), 17)
    cv2.imwrite(output_directory / "weights.jpg", np.hstack(panels))
