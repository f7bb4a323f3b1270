"""Opening the outputs of a tracking run, stored or live."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from mstrack.io.track_records import FrameRows, create_csv_writer, create_jsonl_writer
from mstrack.pipelines.settings import Settings
from mstrack.ui.drawing import TrackRenderer

OUTPUT_SUFFIXES = (".csv", ".jsonl", ".mp4")


def open_outputs(
    paths: Iterable[Path],
    stack: ExitStack,
    open_video_output: Callable[[Path], object],
    *,
    line_buffered: bool = False,
    from_detections: bool = False,
    masks: bool = False,
) -> Callable[[FrameRows], None]:
    """Open the text files among `paths` on `stack`, and call `open_video_output` with each other path.

    Return a function that writes rows to all of the text files. For the last two options, see `create_csv_writer`.
    """
    writers: list[Callable[[FrameRows], None]] = []
    for path in paths:
        if (suffix := path.suffix.lower()) != ".mp4":
            file = stack.enter_context(path.open("w", 1 if line_buffered else -1, encoding="utf-8", newline=""))
            writers.append(
                create_csv_writer(file, from_detections=from_detections, masks=masks)
                if suffix == ".csv"
                else create_jsonl_writer(file, masks=masks)
            )
        else:
            open_video_output(path)

    def write_rows(rows: FrameRows) -> None:
        for write in writers:
            write(rows)

    return write_rows


def create_renderer(settings: Settings, *, from_detections: bool) -> TrackRenderer:
    """Return a renderer with the trail length and captions of `settings`. Detections get compact captions."""
    return TrackRenderer(settings.trail, captions=settings.captions, compact=from_detections)
