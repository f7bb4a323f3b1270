"""A full disk or a kill during each kind of write leaves existing data intact, and a rerun succeeds."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest

import mstrack
from mstrack.batch.checkpoint import is_finished, run_job
from mstrack.batch.manifest import read_manifest
from mstrack.cli import main
from mstrack.io.atomic import write_atomically
from tests.synthetic import encode_video, make_linear_motion_clip

BOX = 60, 80, 40, 32
KEYFRAMES_CSV = "frame,id,label,x,y,w,h\n0,1,fish,60,80,40,32\n"


def run_pending_job():
    (job,) = read_manifest(Path("jobs.csv"))
    if not is_finished(job):
        run_job(job, threading.Event())


def make_exporter(format, images=False):
    return lambda out: mstrack.export("p.mstrack", format, out, images=images)


WRITERS = {
    "track.csv": lambda out: mstrack.track_video("a.mp4", BOX, out),
    "track.mp4": lambda out: mstrack.track_video("a.mp4", BOX, out),
    "regions.png": lambda out: mstrack.segment_files("a.png", out),
    "regions.csv": lambda out: mstrack.segment_files("a.png", out),
    "regions.npy": lambda out: mstrack.segment_files("a.png", out),
    "cvat.xml": make_exporter("cvat"),
    "mot.txt": make_exporter("mot"),
    "mot.zip": make_exporter("mot", images=True),
    "table.csv": make_exporter("csv"),
    "studio.json": make_exporter("label-studio"),
    "coco.json": make_exporter("coco", images=True),
    "yolo": make_exporter("yolo", images=True),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("inputs"), make_linear_motion_clip(4)[0]
    encode_video(directory / "a.mp4", frames, audio_codec="aac")
    cv2.imwrite(directory / "a.png", frames[0])
    (directory / "keys.csv").write_text(KEYFRAMES_CSV + "0,2,stone,200,20,30,30\n")
    (directory / "jobs.csv").write_text("video,keyframes\na.mp4,keys.csv\n")
    mstrack.annotate_video(directory / "a.mp4", directory / "p.mstrack", directory / "keys.csv")
    return directory


@pytest.fixture(autouse=True)
def working_directory(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    mstrack.Project("p.mstrack", "a.mp4").close()


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def list_staging_directories():
    return [path for path in Path().rglob(".mstrack-*") if path.is_dir()]


@contextmanager
def limit_file_size(size):
    """Simulate a full disk: no file can grow past `size` bytes."""
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


def run_command_with_signal(arguments, signal_number, step):
    steps = itertools.count()
    sys.addaudithook(
        lambda event, _: event == "os.rename" and next(steps) == step and os.kill(os.getpid(), signal_number)
    )
    sys.argv = ["mstrack", *arguments.split()]
    run_pending_job() if arguments == "batch" else main()


def run_in_subprocess(arguments, signal_number=0, step=0):
    """Return the exit code of a command that receives `signal_number` just before its rename number `step`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    process = context.Process(target=run_command_with_signal, args=(arguments, signal_number, step))
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("out", WRITERS)
def test_full_disk_names_the_output_and_preserves_the_existing_file(out):
    WRITERS[out](out)
    before, name = read_all_files(), "coco-coco-images" if out == "coco.json" else out  # images are written first
    for size in 0, 60, Path(out).stat().st_size - 1:
        with pytest.raises(OSError, match=f"^cannot write {name}: .* Free some space"), limit_file_size(size):
            WRITERS[out](out)
        assert read_all_files() == before
    assert not list_staging_directories()


@pytest.mark.parametrize("out", ["log.csv", "recording.mp4"])
def test_full_disk_names_a_live_output_and_preserves_the_existing_file(out):
    mstrack.track_live("a.mp4", BOX, out, window=False)
    original_content = Path(out).read_bytes()
    with pytest.raises(OSError, match=f"^cannot write {out}: "), limit_file_size(60):
        mstrack.track_live("a.mp4", BOX, out, window=False)
    assert original_content in read_all_files().values()


def test_recording_that_fills_the_disk_still_plays():
    encode_video("long.mp4", make_linear_motion_clip(25)[0])
    mstrack.track_live("long.mp4", BOX, "whole.mp4", window=False)
    with (
        pytest.raises(OSError, match=r"^cannot write cut\.mp4: "),
        limit_file_size(Path("whole.mp4").stat().st_size * 4 // 5),
    ):
        mstrack.track_live("long.mp4", BOX, "cut.mp4", window=False)
    assert next(mstrack.open_video("cut.mp4").frames()).index == 0


def test_full_disk_leaves_a_project_unchanged():
    before = read_all_files()
    with pytest.raises(ValueError, match=r"project new\.mstrack"), limit_file_size(5000):
        mstrack.Project("new.mstrack", "a.mp4")
    with mstrack.Project("p.mstrack") as project:
        with pytest.raises(ValueError, match=r"project p\.mstrack"), limit_file_size(5000):
            project.set_keyframe(1, 2, BOX)
        assert read_all_files() == before
        project.set_keyframe(1, 2, BOX)
        with pytest.raises(ValueError, match=r"project p\.mstrack"), limit_file_size(5000):
            mstrack.fill(project)
        mstrack.fill(project)
        assert len(list(project.rows())) == 8


def test_full_disk_in_a_batch_names_the_project():
    run_pending_job()
    Path("keys.csv").write_text(KEYFRAMES_CSV)
    before = read_all_files()
    with pytest.raises(ValueError, match=r"project \S*out/a\.mstrack"), limit_file_size(5000):
        run_pending_job()
    assert read_all_files() == before


def test_full_disk_in_a_checkpoint_write_names_the_project():
    run_pending_job()
    Path("out/a.csv").unlink()
    with pytest.raises(OSError, match=r"^cannot write \S*out/a\.mstrack: "), limit_file_size(0):
        run_pending_job()


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)]
)
def test_killed_run_preserves_the_existing_file_and_staging_is_cleaned_up(signal_number, status):
    Path("tracks.txt").write_text("earlier")
    assert run_in_subprocess("export p.mstrack --out tracks.txt", signal_number) == status
    assert Path("tracks.txt").read_text() == "earlier"
    assert len(list_staging_directories()) == (signal_number == signal.SIGKILL)
    assert run_in_subprocess("export p.mstrack --out tracks.txt") == 0
    assert not list_staging_directories()


def test_cleanup_skips_the_staging_directory_of_a_running_process():
    with write_atomically([Path("tracks.txt")]) as (staged,):
        staged.path.write_text("slow")
        assert run_in_subprocess("export p.mstrack --out tracks.txt") == 0
    assert Path("tracks.txt").read_text() == "slow"


@pytest.mark.parametrize("step", [0, 1, 3, 5])
def test_killed_yolo_export_loses_no_images(step):
    shutil.copy("p.mstrack", "q.mstrack")
    with mstrack.Project("q.mstrack") as other:
        other.remove_track(2)  # so that each label file is replaced
    WRITERS["yolo"]("set")
    before = read_all_files()
    assert run_in_subprocess("export q.mstrack --format yolo --out set", signal.SIGKILL, step) == -9
    assert run_in_subprocess("export p.mstrack --format yolo --out set") == 0
    assert read_all_files() == before


@pytest.mark.parametrize("step", range(5))
def test_killed_batch_does_not_mark_its_project_as_edited(step):
    run_pending_job()
    Path("keys.csv").write_text(KEYFRAMES_CSV)
    assert run_in_subprocess("batch", signal.SIGKILL, step) == -9
    Path("keys.csv").write_text(KEYFRAMES_CSV.replace("1,fish", "3,trout"))
    run_pending_job()
    assert {line.split(",")[3] for line in Path("out/a.csv").read_text().splitlines()} == {"label", "trout"}
