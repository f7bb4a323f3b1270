"""The time that rendering takes, against re-encoding with FFmpeg at the same encoder settings."""

import argparse
import functools
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import mstrack
from benchmarks.common import get_cpu_time, get_data_directory, print_table
from benchmarks.survey.inputs import (
    HD,
    LOOP_LENGTH,
    SD,
    SOURCE_SIZE,
    Size,
    format_size,
    get_temporary_path,
    make_looped_video,
)
from mstrack.core.arrays import Array
from mstrack.video.encoding import select_encoding

CASES = "boxes.mp4", "blur.mp4", "crop.mp4", "cutout.mp4", "cutout.mov", "cutout.webm"


def write_track_file(size: Size) -> Path:
    """Write MOT text with the true boxes of the pedestrians in the looped video of `size`."""
    rows = np.loadtxt(get_data_directory("multi") / "PETS09-S3MF1.txt", delimiter=",", ndmin=2)[:, :6]
    forward = rows[rows[:, 0] <= LOOP_LENGTH // 2] * np.r_[1, 1, np.tile(np.divide(size, SOURCE_SIZE), 2)]
    backward = np.c_[LOOP_LENGTH + 1 - forward[:, 0], forward[:, 1:]]
    np.savetxt(path := get_temporary_path("tracks.txt"), np.r_[forward, backward], "%.2f", ",")
    return path


def create_project(size: Size) -> Path:
    """Return a filled project with the tracks of `write_track_file`, and their masks."""
    mstrack.annotate_video(
        make_looped_video(size), path := get_temporary_path(f"{size[1]}p.mstrack"), write_track_file(size)
    )
    with mstrack.Project(path) as project:
        project.enable_masks()
        mstrack.fill(project)
    return path


def run_command(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def reencode_video(path: Path, suffix: str) -> None:
    has_alpha = suffix != ".mp4"
    encoding = select_encoding(suffix, has_alpha=has_alpha)
    options = {**encoding.container_options, "c:v": encoding.video_codec}
    options |= {f"{name}:v": value for name, value in encoding.video_options.items()}
    options["pix_fmt"] = encoding.pixel_format or ("yuva420p" if has_alpha else "yuv420p")
    arguments = (part for name, value in options.items() for part in (f"-{name}", value))
    run_command("ffmpeg", "-y", "-i", path, *arguments, get_temporary_path(f"ffmpeg{suffix}"))


def measure_times(workload: Callable[[], object]) -> Array:
    """Return the seconds of elapsed time, and of CPU time with that of child processes."""
    start = np.array([time.perf_counter(), get_cpu_time()])
    workload()
    return np.array([time.perf_counter(), get_cpu_time()]) - start


def compare_with_ffmpeg(size: Size, cases: Sequence[str], create_source: Callable[[Size], Path]) -> None:
    video, source, rows = make_looped_video(size), create_source(size), []
    measure_ffmpeg = functools.cache(lambda suffix: measure_times(functools.partial(reencode_video, video, suffix)))
    for case in cases:
        out = get_temporary_path(case)
        render = functools.partial(mstrack.render_video, source, out.stem, out, video=video)
        render(end=2)  # import and compile
        baseline = measure_ffmpeg(out.suffix)
        rows.append([case, 1000 * baseline[1] / LOOP_LENGTH, *(measure_times(render) / baseline)[::-1]])
    print_table([format_size(size), "FFmpeg, CPU ms a frame", "ratio of CPU time", "ratio of elapsed time"], rows)


def measure_startup() -> None:
    command = (
        sys.executable,
        "-m",
        "mstrack",
        "render",
        get_temporary_path("first.txt"),
        "--video",
        get_temporary_path("first.mp4"),
    )
    mstrack.render_video(write_track_file(SD), "boxes", command[-1], video=make_looped_video(SD), end=1)
    command[4].write_text("1,1,10,10,20,20\n")
    rows = [
        [effect, measure_times(functools.partial(run_command, *command, "--effect", effect, "--out", out))[1]]
        for effect, out in (("blur", get_temporary_path("a.mp4")), ("cutout", get_temporary_path("a.mp4")))
    ]
    rows.append(["ffmpeg", measure_times(functools.partial(reencode_video, command[-1], ".mp4"))[1]])
    print_table(["the command on one frame", "CPU s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    sizes = {"sd": SD, "hd": HD}
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=list(sizes))
    parser.add_argument("--project", action="store_true", help="render a project with masks, instead of MOT text")
    args = parser.parse_args()
    for name in args.sizes:
        compare_with_ffmpeg(sizes[name], args.cases, create_project if args.project else write_track_file)
    measure_startup()


if __name__ == "__main__":
    main()
