"""Commands and videos, on all cores."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import mstrack
from benchmarks.common import get_cpu_time, get_data_directory, load_ground_truth, measure_best_time
from benchmarks.survey.inputs import (
    HD,
    LOOP_LENGTH,
    TINY,
    UHD,
    format_size,
    generate_frames,
    get_target_box,
    get_temporary_path,
    make_looped_video,
    read_with_opencv,
)
from benchmarks.survey.timing import Comparison, compare_cpu_times, compare_times

BASELINE_SCRIPT = "import cv2, numba, av; numba.njit(lambda: 0)()"
SMALL_BOX = "180,130,50,50"  # too small for the tracker to estimate its shape
IMAGE_COUNT, SEEK_COUNT = 60, 8


def _run_command(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), env=os.environ | variables, check=True, capture_output=True)


def _make_empty_cache_variables(name: str) -> dict[str, str]:
    return {"NUMBA_CACHE_DIR": str(get_temporary_path(name))}


def measure_startup() -> Iterator[Comparison]:
    run_baseline = partial(_run_command, sys.executable, "-c", BASELINE_SCRIPT)
    run_mstrack = partial(_run_command, sys.executable, "-m", "mstrack")
    clip, box = get_data_directory("tracking") / "bear.mp4", ",".join(map(str, load_ground_truth("bear")[0]))
    track = "track", clip, "--out", get_temporary_path("out.csv"), "--box"
    segment = "segment", min(get_data_directory("segmentation").glob("*.jpg")), "--out", get_temporary_path("out.png")
    yield compare_cpu_times("--help", partial(run_mstrack, "--help"), "imports", run_baseline)
    for case, arguments in {
        "track, 26 frames": (*track, box),
        "track, a small box": (*track, SMALL_BOX),
        "track, with masks": (*track, box, "--masks"),
        "segment, one image": segment,
    }.items():
        workload = partial(run_mstrack, *arguments, **_make_empty_cache_variables(case))
        cold_time, baseline_time = (measure_best_time(each, 1, get_cpu_time) for each in (workload, run_baseline))
        yield Comparison(f"{case}, empty compile cache", cold_time, "imports", baseline_time)
        yield compare_cpu_times(case, workload, "imports", run_baseline)


def _read_video(path: Path) -> None:
    for _ in mstrack.open_video(path):
        pass


def _compare_seeking(path: Path) -> Comparison:
    indices = np.random.default_rng(0).integers(LOOP_LENGTH, size=SEEK_COUNT).tolist()
    video, reader = mstrack.open_video(path), cv2.VideoCapture(path)

    def seek_with_opencv() -> None:
        for index in indices:
            reader.set(cv2.CAP_PROP_POS_FRAMES, index)
            reader.read()

    case = f"any one frame, {format_size(HD)}"
    return compare_times(case, lambda: list(map(video.frame, indices)), "OpenCV", seek_with_opencv, SEEK_COUNT)


def _compare_image_directory(suffix: str) -> Comparison:
    (directory := get_temporary_path(suffix[1:])).mkdir()
    for index, image in enumerate(generate_frames(HD, IMAGE_COUNT)):
        cv2.imwrite(directory / f"{index}{suffix}", image)
    workload = partial(mstrack.track_video, directory, get_target_box(HD), get_temporary_path("a.csv"))
    case = f"track a directory of {suffix}, {format_size(HD)}"
    return compare_times(
        case, workload, "reading", lambda: [cv2.imread(file).size for file in directory.iterdir()], IMAGE_COUNT
    )


def measure_video() -> Iterator[Comparison]:
    for size, loop_count in (TINY, 10), (HD, 1), (UHD, 1):
        path, count = make_looped_video(size, loop_count), loop_count * LOOP_LENGTH
        track, read_only = partial(mstrack.track_video, path, get_target_box(size)), partial(read_with_opencv, path)
        reencode = partial(
            _run_command, "ffmpeg", "-y", "-i", path, "-preset", "veryfast", "-crf", 20, get_temporary_path("b.mp4")
        )
        track(end=2)  # compile
        yield compare_times(f"read, {format_size(size)}", partial(_read_video, path), "OpenCV", read_only, count)
        write_csv, write_mp4 = (partial(track, get_temporary_path(name)) for name in ("a.csv", "a.mp4"))
        yield compare_times(f"track to CSV, {format_size(size)}", write_csv, "reading", read_only, count)
        write_plot = partial(track, get_temporary_path("a.png"))
        yield compare_times(f"track to a plot, {format_size(size)}", write_plot, "track to CSV", write_csv, count)
        write_polygons = partial(track, get_temporary_path("a.jsonl"), masks=True)
        yield compare_times(f"track to polygons, {format_size(size)}", write_polygons, "track to CSV", write_csv, count)
        yield compare_times(f"track to MP4, {format_size(size)}", write_mp4, "FFmpeg, re-encoding", reencode, count)
        blur = partial(
            mstrack.render_video, get_temporary_path("a.csv"), "blur", get_temporary_path("a.mp4"), video=path
        )
        yield compare_times(f"render a blur, {format_size(size)}", blur, "FFmpeg, re-encoding", reencode, count)
    yield from (
        _compare_seeking(make_looped_video(HD)),
        _compare_image_directory(".jpg"),
        _compare_image_directory(".png"),
    )
