"""Each public operation gives the same result from concurrent threads, and in a forked child."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import mstrack
from mstrack.jit.decorators import compiled
from tests.synthetic import encode_video, make_linear_motion_clip

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

FRAMES, BOXES = make_linear_motion_clip(6)
POINTS = np.random.default_rng(0).normal(size=(600, 2)) + np.repeat([[0, 0], [9, 9]], 300, 0)


def run_tracker(_):
    tracker = mstrack.Tracker(FRAMES[0], BOXES[0])
    return [tracker.update(frame).box for frame in FRAMES[1:]]


def run_multi_tracker(_):
    tracker = mstrack.MultiTracker()
    for box in BOXES[0], (200, 20, 30, 30):
        tracker.add(FRAMES[0], box)
    return [[estimate.box for estimate in tracker.update(frame).values()] for frame in FRAMES[1:]]


def fill_project(video):
    with mstrack.Project(video.path.with_name(f"{threading.get_native_id()}.mstrack"), video.path) as project:
        track_id = project.add_track("fish", 2, BOXES[2])
        mstrack.fill(project)
        return [row.box for row in project.rows(track=track_id)]


JOBS = {
    "tracker": run_tracker,
    "multi-tracker": run_multi_tracker,
    "smooth": lambda _: mstrack.smooth(FRAMES[0]),
    "segment": lambda _: mstrack.segment(FRAMES[0]).labels,
    "cluster": lambda _: mstrack.MeanShift(bandwidth=2.0).fit(POINTS).labels_,
    "video": lambda video: [video.frame(3).image, *(frame.image for frame in video.frames())],
    "project": fill_project,
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return mstrack.open_video(encode_video(tmp_path_factory.mktemp("clip") / "a.mp4", FRAMES))


def succeeds_in_forked_child(check_result):
    child = multiprocessing.get_context("fork").Process(target=check_result)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize("name", JOBS)
def test_threads_and_forks_agree(name, video):
    expected = JOBS[name](video)

    def check_result():
        with ThreadPoolExecutor(4) as threads:
            for result in threads.map(JOBS[name], [video] * 4):
                np.testing.assert_array_equal(result, expected)

    check_result()
    assert succeeds_in_forked_child(check_result)


def test_child_can_compile_when_forked_during_compilation():
    lock_acquired = threading.Event()

    def hold_compiler_lock():
        with global_compiler_lock:
            lock_acquired.set()
            threading.Event().wait(0.2)

    threading.Thread(target=hold_compiler_lock).start()
    lock_acquired.wait()
    assert succeeds_in_forked_child(compiled(lambda: 0))
