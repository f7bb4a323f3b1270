"""Camera detection, opening and faults, with a fake capture."""

import os
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

import mstrack
from mstrack.video.live import camera as camera_module
from mstrack.video.live import feed
from tests.synthetic import (
    encode_video,
    make_linear_motion_clip,
    make_numbered_frame,
    read_frame_number,
)

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))
LOOPED_FRAMES = FRAMES + FRAMES[-2:0:-1]


@pytest.fixture
def camera(monkeypatch):
    """A fake cv2.VideoCapture: a failed open or read raises nothing, and read gives (False, None)."""

    class FakeCapture:
        fault, fault_frame_index, read_count, settings, unblock = None, 5, 0, {}, threading.Event()

        def __init__(self, source, backend):
            self.settings.update(source=source, backend=backend)

        def isOpened(self):
            return not (self.fault == "unplugged" and FakeCapture.read_count >= self.fault_frame_index)

        def set(self, name, value):
            self.settings[name] = value
            return True

        def read(self):
            time.sleep(0.02)
            fault = self.fault if FakeCapture.read_count >= self.fault_frame_index else None
            FakeCapture.read_count += fault is None
            if fault == "blocks":
                self.unblock.wait()
            return (
                (True, LOOPED_FRAMES[FakeCapture.read_count % len(LOOPED_FRAMES)].copy())
                if fault in (None, "repeats")
                else (False, None)
            )

        def release(self):
            self.settings["released"] = True

    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    for name in "FREEZE_TIMEOUT", "RECONNECT_TIMEOUT":
        monkeypatch.setattr(camera_module, name, 0.2)
    monkeypatch.setattr(feed, "STALL_TIMEOUT", 0.4)
    yield FakeCapture
    FakeCapture.unblock.set()


def test_camera_size_and_fps_are_requested_and_the_capture_is_released(camera):
    with mstrack.LiveFeed(size=(1280, 720), fps=60) as source:
        assert source.read().image.shape == (240, 320, 3)
    setting_names = "source", cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS, "released"
    assert [camera.settings[name] for name in setting_names] == [0, 1280, 720, 60, True]


@pytest.mark.parametrize(("fault", "cause"), [("unplugged", "no camera 99"), ("busy", "busy")])
def test_camera_open_failure_is_reported(camera, fault, cause):
    camera.fault, camera.fault_frame_index = fault, 0
    with pytest.raises(ValueError, match=cause):
        mstrack.LiveFeed(99)


@pytest.mark.parametrize(
    ("fault", "expected_warning"), [("blocks", "stalled"), ("repeats", "frozen"), ("unplugged", "unplugged")]
)
def test_a_failing_camera_is_reported_and_the_results_are_kept(camera, caplog, tmp_path, fault, expected_warning):
    camera.fault, stop = fault, threading.Event()

    def run_tracking():
        stop_timer = threading.Timer(1.5, stop.set)
        start_timer = lambda *_: stop_timer.is_alive() or stop.is_set() or stop_timer.start()  # noqa: E731
        mstrack.track_live(
            0, TRUE_BOXES[0], [tmp_path / "a.csv", tmp_path / "a.mp4"], window=False, on_frame=start_timer, stop=stop
        )

    if fault == "unplugged":
        with pytest.raises(ValueError, match="unplugged"):
            run_tracking()
    else:
        run_tracking()
    assert expected_warning in caplog.text
    assert (
        1 <= len((tmp_path / "a.csv").read_text().splitlines()) - 1 == len(mstrack.open_video(tmp_path / "a.mp4")) <= 5
    )


def test_a_device_path_opens_through_v4l2(camera):
    mstrack.LiveFeed("/dev/video7", size=(1280, 720)).close()
    assert (camera.settings["source"], camera.settings["backend"]) == ("/dev/video7", cv2.CAP_V4L2)


def test_macos_requests_permission_on_the_main_thread_and_waits_for_it(camera, monkeypatch):
    opening_threads = []
    monkeypatch.setattr(camera_module, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(camera, "__init__", lambda *_: opening_threads.append(threading.current_thread()))
    monkeypatch.setattr(camera, "isOpened", lambda _: len(opening_threads) >= 3)
    with mstrack.LiveFeed() as source:
        assert source.read().image.shape == (240, 320, 3)
    assert opening_threads == [threading.main_thread()] * 3

    monkeypatch.setattr(camera_module, "PERMISSION_TIMEOUT", 0.1)
    monkeypatch.setattr(camera, "isOpened", lambda _: False)
    with pytest.raises(ValueError, match="let this program use it"):
        mstrack.LiveFeed(99)


def test_a_camera_may_open_slower_than_a_stream(camera, monkeypatch):
    monkeypatch.setattr(feed, "OPEN_TIMEOUT", 0.1)
    monkeypatch.setattr(camera, "__init__", lambda *_: time.sleep(0.5))
    with mstrack.LiveFeed() as source:
        assert source.read().index >= 0


@pytest.mark.parametrize("source", ["0001", "2024", "73", "./0", Path("0")])
def test_a_directory_named_with_digits_is_not_a_camera(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(source).mkdir()
    cv2.imwrite(f"{source}/1.png", make_numbered_frame(5))
    with mstrack.LiveFeed(source) as live_feed:
        assert read_frame_number(live_feed.read().image) == 5


def test_a_camera_index_is_not_shadowed_by_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("0").mkdir()
    monkeypatch.setattr(camera_module, "_get_device_path", lambda _: Path(os.devnull))
    sources = 0, "0", "1", "/dev/video9", "/dev/v4l/by-id/usb-a", "0001", "/dev/shm/missing.mp4"
    assert [camera_module.is_camera(source) for source in sources] == [True] * 5 + [False] * 2


def test_a_file_in_shared_memory_is_not_a_camera():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        path = encode_video(f"{directory}/clip.mp4", [make_numbered_frame(5)])
        with mstrack.LiveFeed(path) as source:
            assert read_frame_number(source.read().image) == 5
