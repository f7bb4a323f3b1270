"""Batches, on real processes and a real Dask cluster."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask
import psutil
import pytest
from distributed import LocalCluster

from mstrack.annotation.project import Project
from mstrack.batch.manifest import read_manifest
from mstrack.batch.runner import run_batch
from tests.synthetic import assert_command_failed, encode_video, make_command, make_linear_motion_clip, run_mstrack

SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 20, 600
KEYFRAMES = "frame,id,label,x,y,w,h\n0,1,fish,60,80,40,32\n"
HEADER = "video,keyframes,project,format,out\n"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("clips"), make_linear_motion_clip(SHORT_FRAME_COUNT)[0]
    encode_video(directory / "a.mp4", frames)
    encode_video(
        directory / "long.mp4",
        (frames + frames[::-1]) * (LONG_FRAME_COUNT // SHORT_FRAME_COUNT // 2),
        options={"preset": "ultrafast"},
    )
    shutil.copy(directory / "a.mp4", directory / "b.mp4")
    (directory / "bad.mp4").write_text("not a video")
    (directory / "keys.csv").write_text(KEYFRAMES)
    return directory


@pytest.fixture
def directory(clips, tmp_path):
    return shutil.copytree(clips, tmp_path / "my clips")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture(params=["local", "dask"])
def backend_options(request):
    """The options of run_batch that select local processes or the cluster."""
    if request.param == "local":
        return {"workers": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


def write_manifest_rows(directory, rows):
    (directory / "jobs.csv").write_text(HEADER + rows + "\n")
    return directory / "jobs.csv"


def write_manifest(directory, *videos):
    return write_manifest_rows(directory, "\n".join(f"{name}.mp4,keys.csv,,," for name in videos))


def run_and_get_states(path, **options):
    return [outcome.state for outcome in run_batch(path, **options)]


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def list_worker_processes():
    """Return the batch workers among this process's descendants."""
    processes = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "mstrack.batch.workers" in " ".join(process.cmdline()):
                processes.append(process)
    return processes


def find_process_using(name):
    for process in list_worker_processes():
        with suppress(psutil.Error):
            if any(file.path.endswith(name) for file in process.open_files()):
                return process
    return None


def test_defaults_separate_videos_with_the_same_name(directory):
    jobs = read_manifest(
        write_manifest_rows(directory, "x/v.mp4,k,,,\ny/v.mp4,k,,COCO,\n../v.mp4,k,,,v.xml\nv.mp4,k,p.mstrack,yolo,")
    )
    assert [(job.project, job.format, job.out) for job in jobs] == [
        (directory / "out/x/v.mstrack", "csv", directory / "out/x/v.csv"),
        (directory / "out/y/v.mstrack", "coco", directory / "out/y/v.json"),
        (directory / "out/v.mstrack", "cvat", directory / "v.xml"),
        (directory / "p.mstrack", "yolo", directory / "p"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no jobs"),
        ("a.mp4,,,,", "row 2: the keyframes cell is empty"),
        ("a.mp4,keys.csv,,voc,", "row 2: 'voc' is not a format"),
        ("a.mp4,keys.csv,,,a.json", "row 2: cannot tell the format of a.json"),
        ("a.mp4,keys.csv,,,x.csv\nb.mp4,keys.csv,,,sub/../X.csv", "row 3: .* also written by row 2"),
        ("a.mp4,keys.csv,,,x.csv\na.mp4,keys.csv,,,y.csv", "row 3: .*a.mstrack is also written by row 2"),
        ("a.mp4,keys.csv,,yolo,set\nb.mp4,keys.csv,,,set/b.csv", "row 3: .* inside .* row 2"),
        ("a.mp4,keys.csv,,,later.csv\nb.mp4,later.csv,,,", "row 2: .* an input of row 3"),
        ("a.mp4,keys.csv,,yolo,set\nset/b.mp4,keys.csv,,,", "row 2: .* an input of row 3"),
        ("a.mp4,keys.csv,,,link.csv", "row 2: .* an input of row 2"),
        ("a.mp4,keys.csv,b.mp4,,\nb.mp4,keys.csv,,,", "row 2: .* an input of row 3"),
        ("a.mp4,keys.csv,,,jobs.csv", "row 2: .* the manifest"),
    ],
)
def test_bad_manifest_is_refused_before_any_work(directory, text, message):
    (directory / "link.csv").hardlink_to(directory / "keys.csv")
    path = write_manifest_rows(directory, text)
    before = set(directory.iterdir())
    with pytest.raises(ValueError, match=message):
        run_batch(path)
    assert set(directory.iterdir()) == before


@pytest.mark.parametrize("options", [{"workers": 0}, {"scheduler": " "}, {"workers": 1, "scheduler": "unused"}])
def test_bad_options_are_refused(directory, options):
    with pytest.raises(ValueError, match=r"workers|scheduler"):
        run_batch(write_manifest(directory, "a"), **options)


def test_bad_video_fails_only_its_own_job(directory):
    result = run_mstrack("batch", write_manifest(directory, "bad", "missing", "a"), "--workers", 1)
    assert_command_failed(result, "row 2, bad.mp4: error", "does not exist", "1 done, 0 already finished, 2 failed")
    assert float(read_rows(directory / "out/a.csv")[-1]["x"]) == pytest.approx(
        make_linear_motion_clip(SHORT_FRAME_COUNT)[1][-1][0], abs=3
    )


def test_rerun_redoes_only_what_changed(directory):
    names = "same", "keys", "video", "missing", "edited", "format", "labels"
    for name in names:
        shutil.copy(directory / "a.mp4", directory / f"{name}.mp4")
        (directory / f"{name}.csv").write_text(KEYFRAMES + "0,2,stone,200,20,30,30\n")
    path = write_manifest_rows(
        directory, "\n".join(f"{name}.mp4,{name}.csv,,{'yolo' * (name == 'labels')}," for name in names)
    )
    assert run_and_get_states(path, workers=1) == ["done"] * 7
    original_mtime = (directory / "out/same.csv").stat().st_mtime_ns

    (directory / "keys.csv").write_text(KEYFRAMES)
    encode_video(directory / "video.mp4", make_linear_motion_clip(10)[0])
    (directory / "out/missing.csv").unlink()
    with Project(directory / "out/edited.mstrack") as project:
        project.set_keyframe(1, 0, (61, 81, 40, 32))
    path.write_text(path.read_text().replace("format.csv,,", "format.csv,,mot"))
    label = max((directory / "out/labels").rglob("*.txt"))
    label.unlink()

    assert run_and_get_states(path, workers=1) == ["skipped"] + ["done"] * 6
    assert (directory / "out/same.csv").stat().st_mtime_ns == original_mtime
    assert {row["label"] for row in read_rows(directory / "out/keys.csv")} == {"fish"}
    assert len(read_rows(directory / "out/video.csv")) == 2 * 10
    assert read_rows(directory / "out/missing.csv") == read_rows(directory / "out/same.csv")
    assert float(read_rows(directory / "out/edited.csv")[0]["x"]) == 61
    assert (directory / "out/format.txt").exists()
    assert label.exists()
    assert run_and_get_states(path) == ["skipped"] * 7


def test_new_keyframes_lose_no_edits(directory):
    path = write_manifest(directory, "a")
    run_batch(path)
    with Project(directory / "out/a.mstrack") as project:
        project.add_track("stone", 0, (200, 20, 30, 30))
    (directory / "keys.csv").write_text(KEYFRAMES + "10,1,fish,85,92,40,32\n")
    (outcome,) = run_batch(path)
    assert outcome.warnings == ()
    keyframes = {(row["frame"], row["label"]) for row in read_rows(outcome.job.out) if row["state"] == "keyframe"}
    assert keyframes == {("0", "fish"), ("10", "fish"), ("0", "stone")}


def test_an_empty_project_file_from_a_killed_run_is_initialized(directory):
    (directory / "out").mkdir()
    (directory / "out/a.mstrack").touch()
    assert run_and_get_states(write_manifest(directory, "a")) == ["done"]


def test_a_recreated_project_follows_removals_from_its_keyframe_file(directory):
    path = write_manifest(directory, "a")
    run_batch(path)
    (directory / "keys.csv").write_text(KEYFRAMES + "10,1,fish,85,92,40,32\n")
    run_batch(path)
    with Project(directory / "out/a.mstrack") as project:
        project.add_track("stone", 0, (200, 20, 30, 30))
    (directory / "keys.csv").write_text(KEYFRAMES)
    run_batch(path)
    with Project(directory / "out/a.mstrack") as project:
        assert [(keyframe.frame, keyframe.label) for keyframe in project.keyframes()] == [(0, "fish"), (0, "stone")]


def test_a_job_replaces_its_own_export_when_its_video_changes(directory):
    path = write_manifest_rows(directory, "a.mp4,keys.csv,,yolo,set")
    run_batch(path)
    encode_video(directory / "a.mp4", make_linear_motion_clip(10)[0])
    assert run_and_get_states(path) == ["done"]
    assert len(list((directory / "set/labels").iterdir())) == 10


def test_killed_worker_fails_nothing(directory, backend_options):
    with ThreadPoolExecutor() as threads:
        run = threads.submit(run_and_get_states, write_manifest(directory, "long", "bad", "a"), **backend_options)
        child = wait_until(lambda: find_process_using("long.mstrack"))
        process = child.parent() if "scheduler" in backend_options else child
        assert process.pid != os.getpid()
        process.kill()
        assert not (directory / "out/long.csv").exists()
        assert run.result() == ["done", "failed", "done"]
    assert len(read_rows(directory / "out/long.csv")) == LONG_FRAME_COUNT
    assert run_and_get_states(write_manifest(directory, "long", "a"), **backend_options) == ["skipped"] * 2


def test_job_that_crashes_twice_fails_no_other_job(directory):
    with ThreadPoolExecutor() as threads:
        run = threads.submit(run_batch, write_manifest(directory, "long", "a"), workers=1)
        (first,) = wait_until(list_worker_processes)
        first.kill()
        wait_until(lambda: [child for child in list_worker_processes() if child != first])[0].kill()
        crashed, other = run.result()
    assert (crashed.state, other.state) == ("failed", "done")
    assert "died 2 times" in crashed.error


def test_ctrl_c_stops_cleanly(directory, backend_options):
    ((option, value),) = backend_options.items()
    arguments = make_command("batch", write_manifest(directory, "long"), f"--{option}", value)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, process_group=0) as run:
        wait_until(lambda: find_process_using("long.mstrack"))
        children = list_worker_processes()
        os.killpg(run.pid, signal.SIGINT)
        stderr = run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "Stopped with 1 left" in stderr
    assert "Traceback" not in stderr
    assert not any(child.is_running() for child in children)
    assert not [*(directory / "out").glob("*.csv")]


def test_children_exit_when_the_parent_is_killed(directory):
    with subprocess.Popen(make_command("batch", write_manifest(directory, "long"))) as parent:
        child = wait_until(lambda: find_process_using("long.mstrack"))
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: child.status() == psutil.STATUS_ZOMBIE)
    assert not (directory / "out/long.csv").exists()


def test_a_script_needs_no_main_guard(directory):
    write_manifest(directory, "a")
    (directory / "script.py").write_text(
        "import mstrack\nprint('start')\nprint(mstrack.run_batch('jobs.csv')[0].state)"
    )
    output = subprocess.check_output([sys.executable, "script.py"], cwd=directory, text=True, timeout=300)
    assert output.split() == ["start", "done"]


def test_the_checkpoint_file_keeps_its_released_name_and_keys(directory):
    run_batch(write_manifest(directory, "a"))
    content = json.loads((directory / "out/.a.mstrack.receipt").read_text())
    assert set(content) == {"video", "keyframes", "unedited", "upcoming", "exported", "fingerprint", "files"}


def test_stopped_batch_resumes(directory):
    path, stop = write_manifest(directory, "a", "long", "b"), threading.Event()
    assert run_and_get_states(path, workers=1, stop=stop, report=lambda *_: stop.set()) == [
        "done",
        "stopped",
        "stopped",
    ]
    assert run_and_get_states(path, workers=1) == ["skipped", "done", "done"]
    assert len(read_rows(directory / "out/long.csv")) == LONG_FRAME_COUNT


def test_missing_dask_says_what_to_install(directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"pip install 'mstrack\[dask\]'"):
        run_batch(write_manifest(directory, "a"), scheduler="unused")


def test_absent_scheduler_is_named(directory):
    with socket.socket() as unconnected_socket, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unconnected_socket.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match=r"cannot reach a Dask scheduler at tcp://127\.0\.0\.1"):
            run_batch(
                write_manifest(directory, "a"), scheduler=f"tcp://127.0.0.1:{unconnected_socket.getsockname()[1]}"
            )
