"""Tracking time by frame size, the overhead of `mstrack track` over decoding, and memory growth over many frames."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import psutil
from av.video.reformatter import VideoReformatter

import mstrack
from benchmarks.common import cycle_frames, decode_clip, load_ground_truth, measure_best_time, print_table
from mstrack.core.arrays import Array
from mstrack.tracking.parameters import PRESETS, Preset
from mstrack.video.writer import VideoWriter

CLIP = "bolt"
MEMORY_FRAME_COUNTS, COMMAND_FRAME_COUNT = (1000, 10_000), 3000


def measure_update_time(preset: Preset, frames: list[Array], size: tuple[int, int]) -> float:
    """Return the milliseconds per frame, with `frames` padded on the right and bottom to `size`."""
    height, width = frames[0].shape[:2]
    padded = [
        cv2.copyMakeBorder(frame, 0, size[1] - height, 0, size[0] - width, cv2.BORDER_REPLICATE) for frame in frames
    ]
    trackers = [mstrack.Tracker(padded[0], load_ground_truth(CLIP)[0], preset) for _ in range(5)]
    return 1000 * measure_best_time(lambda: list(map(trackers.pop().update, padded)), 5) / len(frames)


def measure_memory_growth(preset: Preset, frames: list[Array]) -> float:
    """Return the growth of resident memory in megabytes, from frame 1,000 to frame 11,000."""
    tracker = mstrack.Tracker(frames[0], load_ground_truth(CLIP)[0], preset)
    frame_cycle = cycle_frames(frames, sum(MEMORY_FRAME_COUNTS))
    rss_bytes = []
    for count in MEMORY_FRAME_COUNTS:
        for frame in itertools.islice(frame_cycle, count):
            tracker.update(frame)
        rss_bytes.append(psutil.Process().memory_info().rss)
    return (rss_bytes[1] - rss_bytes[0]) / 1e6


def decode_video(path: Path) -> None:
    reformatter = VideoReformatter()
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        for frame in container.decode(video=0):
            reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray()


def report_command_overhead(frames: list[Array], output_directory: Path, frame_count: int) -> None:
    path = output_directory / "long.mp4"
    with VideoWriter(path, (1920, 1080), 30) as writer:
        for index, frame in enumerate(cycle_frames(frames, frame_count)):
            writer.write(cv2.resize(frame, (1920, 1080)), index / 30)
    box = ",".join(map(str, 3 * load_ground_truth(CLIP)[0]))
    command = [sys.executable, "-m", "mstrack", "track", path, "--box", box, "--out", output_directory / "out.csv"]

    def measure_command(*options: str) -> float:
        return measure_best_time(lambda: subprocess.run([*command, *options], check=True, capture_output=True), 1)

    rounds = [
        [measure_best_time(lambda: decode_video(path), 1), *(measure_command("--preset", preset) for preset in PRESETS)]
        for _ in range(4)
    ]
    decode_time, *total_times = map(min, zip(*rounds, strict=True))
    startup_times = [min(measure_command("--preset", preset, "--end", "2") for _ in range(3)) for preset in PRESETS]
    net_times = [total - startup for total, startup in zip(total_times, startup_times, strict=True)]
    print_table(
        [f"{frame_count} frames of 1080p to CSV", "seconds, excluding start-up", "only decoding", "ratio"],
        (
            [preset, seconds, decode_time, seconds / decode_time]
            for preset, seconds in zip(PRESETS, net_times, strict=True)
        ),
    )


def main() -> None:
    frames = decode_clip(CLIP)
    sizes = (854, 480), (3840, 2160)
    print_table(
        ["preset", "ms at 480p", "ms at 4K", "MB gained in 10,000 frames"],
        (
            [
                preset,
                *(measure_update_time(preset, frames[:80], size) for size in sizes),
                measure_memory_growth(preset, frames),
            ]
            for preset in PRESETS
        ),
    )
    with tempfile.TemporaryDirectory() as output_directory:
        report_command_overhead(frames, Path(output_directory), COMMAND_FRAME_COUNT)


if __name__ == "__main__":
    main()
