"""The live loop: drops and delay in the window, a slow consumer, regions, and memory. It needs a display."""

import itertools
import tempfile
import threading
import time
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import psutil

import mstrack
from benchmarks.common import decode_clip, print_table
from benchmarks.survey.inputs import HD, UHD, make_looped_video, make_target_boxes
from mstrack.core.arrays import Array
from mstrack.video.writer import VideoWriter

MEMORY_FRAME_COUNT = 100_000
BOXES = [(438, 355, 76, 135), (700, 330, 70, 130), (200, 260, 70, 130), (900, 380, 70, 130), (560, 200, 70, 130)]


def measure_delay(
    path: Path, name: str, boxes: list[tuple[int, ...]], consumer_delay: float = 0.0, **options: Any
) -> list[object]:
    """Return a table row of dropped frames and delay from arrival to display, excluding the first frame."""
    samples = []

    def on_frame(frame: Any, _: object) -> None:
        samples.append((frame.index, 1000 * (time.monotonic() - frame.arrival)))
        time.sleep(consumer_delay)

    mstrack.track_live(path, boxes, on_frame=on_frame, **options)
    indices, delays = np.array(samples[1:]).T
    first_half, second_half = (part.mean() for part in np.array_split(delays, 2))
    return [
        name,
        f"{indices[-1] - len(indices):.0f} of {indices[-1]:.0f}",
        *(f"{ms:.1f}" for ms in (np.percentile(delays, 99), first_half, second_half)),
    ]


def measure_memory(frames: list[Array], output_directory: Path, frame_count: int) -> None:
    """Print the resident memory during `frame_count` frames from a fake camera with a very high frame rate."""
    frame_cycle, stop, rss_megabytes, frame_counter = (
        itertools.cycle(frames + frames[-2:0:-1]),
        threading.Event(),
        [],
        itertools.count(1),
    )

    class FakeCapture:
        isOpened = release = staticmethod(lambda: True)

        def read(self) -> tuple[bool, Array]:
            time.sleep(0.0003)
            return True, next(frame_cycle).copy()

    def on_frame(*_: object) -> None:
        if (frame_number := next(frame_counter)) % (frame_count // 5) == 0:
            rss_megabytes.append(round(psutil.Process().memory_info().rss / 1e6, 1))
        if frame_number == frame_count:
            stop.set()

    with mock.patch("cv2.VideoCapture", return_value=FakeCapture()):
        mstrack.track_live(
            0, (128, 79, 64, 78), output_directory / "log.csv", window=False, on_frame=on_frame, stop=stop
        )
    print_table(["frames", *(str(frame_count // 5 * step) for step in range(1, 6))], [["MB", *map(str, rss_megabytes)]])


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "720p.mp4"
        with VideoWriter(path, (1280, 720), 30) as writer:
            for index, frame in enumerate(decode_clip("basketball", stop=450)):
                writer.write(cv2.resize(frame, (1280, 720)), index / 30)
        print_table(
            ["30 fps, 720p unless stated", "dropped", "delay, 99th percentile, ms", "mean, first half", "second half"],
            [
                measure_delay(path, "five targets in the window", BOXES),
                measure_delay(make_looped_video(HD, 2), "twenty targets at 1080p", make_target_boxes(HD, 20).tolist()),
                measure_delay(make_looped_video(UHD), "one target at 4K", make_target_boxes(UHD, 1).tolist()),
                measure_delay(path, "regions in the window", [], mode="segment"),
                measure_delay(path, "a consumer that takes 200 ms", BOXES[:1], 0.2, window=False),
            ],
        )
        measure_memory(decode_clip("david", stop=100), Path(directory), MEMORY_FRAME_COUNT)


if __name__ == "__main__":
    main()
