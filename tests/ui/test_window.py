"""The real window on a virtual desktop, with real mouse and key events."""

import csv
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from PIL import ImageGrab

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.ui.window import QUIT_KEY, decode_key
from tests.synthetic import encode_video, make_command

RED_BOX, BLUE_BOX = (100, 80, 80, 60), (420, 200, 70, 90)


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture(scope="module")
def display():
    if not all(map(shutil.which, ("Xvfb", "xdotool", "openbox"))):
        pytest.skip("needs Xvfb, xdotool and openbox")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"], stdout=subprocess.PIPE) as server:
        environment = os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}
        with subprocess.Popen(["openbox"], env=environment, stderr=subprocess.DEVNULL) as window_manager:
            yield environment
            window_manager.terminate()
        server.terminate()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    image = np.full((360, 640, 3), (90, 110, 100), np.uint8)
    cv2.rectangle(image, RED_BOX, (30, 40, 220), cv2.FILLED)
    cv2.rectangle(image, BLUE_BOX, (220, 120, 30), cv2.FILLED)
    return encode_video(tmp_path_factory.mktemp("window") / "a.mp4", [image] * 750, options={"preset": "ultrafast"})


class WindowDriver:
    def __init__(self, environment, process):
        self.environment, self.process = environment, process
        self.window_id = wait_until(
            lambda: process.poll() is not None or self.xdotool("search", "--onlyvisible", "--name", "mstrack: ")
        )
        self.xdotool("windowactivate", "--sync", self.window_id)
        time.sleep(0.5)

    def xdotool(self, *arguments):
        result = subprocess.run(
            ["xdotool", *map(str, arguments)],
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=20,
        )
        time.sleep(0.15)
        return result.stdout.strip()

    def move_pointer(self, x, y, *next_commands):
        self.xdotool("mousemove", "--window", self.window_id, round(x), round(y), *next_commands)

    def drag(self, x, y, w, h):
        self.move_pointer(x, y, "mousedown", 1)
        self.move_pointer(x + w, y + h)
        self.xdotool("mouseup", 1)

    def press_keys(self, *names):
        for name in names:
            self.xdotool("key", name)

    def capture_screen(self):
        return np.array(ImageGrab.grab(xdisplay=self.environment["DISPLAY"]))


@contextmanager
def launch_window(display, working_directory, *arguments, program=None):
    command_line = [sys.executable, "-c", program, *arguments] if program else make_command(*arguments)
    with subprocess.Popen(command_line, env=display, cwd=working_directory) as process:
        try:
            yield WindowDriver(display, process)
            assert process.wait(60) == 0
        finally:
            process.kill()


def read_last_boxes(path):
    """Return the last frame index and box of each track id in a CSV file."""
    rows = csv.DictReader(path.read_text().splitlines())
    return {row["id"]: (int(row["frame"]), [float(row[column]) for column in "xywh"]) for row in rows}


def test_drag_click_remove_and_every_key(display, clip, tmp_path):
    with launch_window(display, tmp_path, "live", clip, "--out", "log.csv") as driver:
        driver.drag(*RED_BOX)
        driver.move_pointer(450, 240, "click", 1)
        wait_until(lambda: len(read_last_boxes(tmp_path / "log.csv")) == 2)
        for key in "hwg":
            before = driver.capture_screen()
            driver.press_keys(key)
            wait_until(lambda before=before: (driver.capture_screen() != before).any(2).sum() > 10_000, 10)
        driver.drag(150, 66, 60, 0)  # a slider, which must not add a target
        driver.press_keys("r", "s", "r", "space")
        paused_boxes = read_last_boxes(tmp_path / "log.csv")
        driver.move_pointer(120, 120, "click", 3)
        assert read_last_boxes(tmp_path / "log.csv") == paused_boxes
        driver.press_keys("space")
        wait_until(lambda: read_last_boxes(tmp_path / "log.csv")["2"][0] > paused_boxes["2"][0] + 3)
        driver.press_keys("q")
    final_boxes = read_last_boxes(tmp_path / "log.csv")
    assert (list(final_boxes), final_boxes["1"]) == (["1", "2"], paused_boxes["1"])
    assert compute_iou([box for _, box in final_boxes.values()], [RED_BOX, BLUE_BOX]).min() > 0.85
    assert [cv2.imread(path).shape for path in tmp_path.glob("mstrack-*.png")] == [(360, 640, 3)]
    assert [len(mstrack.open_video(path)) > 1 for path in tmp_path.glob("mstrack-*.mp4")] == [True]


def test_outline_key_works_while_tracking_and_leaves_the_log_as_it_is(display, tmp_path):
    image = cv2.circle(np.full((360, 640, 3), 90, np.uint8), (140, 120), 40, (30, 40, 220), cv2.FILLED)
    clip = encode_video(tmp_path / "a.mp4", [image] * 750, options={"preset": "ultrafast"})

    def is_outline_shown():
        """Look inside the top left corner of the mirrored box, which the disk's edge crosses."""
        for path in tmp_path.glob("mstrack-*.png"):
            path.unlink()
        driver.press_keys("s")
        corner = cv2.imread(wait_until(lambda: next(tmp_path.glob("mstrack-*.png"), None)))[86:100, 466:480]
        return (corner[..., 1] > 200).any()

    with launch_window(display, tmp_path, "live", clip, "--box", "100,80,80,80", "--out", "log.csv") as driver:
        driver.press_keys("m")
        assert not is_outline_shown()
        driver.press_keys("o")
        wait_until(is_outline_shown, 10)
        driver.press_keys("o")
        assert not is_outline_shown()
        driver.press_keys("q")
    assert {line.count(",") for line in (tmp_path / "log.csv").read_text().splitlines()} == {9}


def test_a_drag_over_a_target_corrects_it(display, clip, tmp_path):
    with launch_window(display, tmp_path, "live", clip, "--box", "120,90,80,60", "--out", "log.csv") as driver:
        driver.drag(*RED_BOX)
        driver.drag(*BLUE_BOX)
        wait_until(lambda: len(read_last_boxes(tmp_path / "log.csv")) > 1)
        driver.press_keys("q")
    boxes = [box for _, box in read_last_boxes(tmp_path / "log.csv").values()]
    assert len(boxes) == 2
    assert compute_iou(boxes, [RED_BOX, BLUE_BOX]).min() > 0.85


@pytest.mark.parametrize("quit_key", ["Escape", "alt+F4"])
def test_boxes_are_in_frame_coordinates_when_resized_and_mirrored(display, clip, tmp_path, quit_key):
    with launch_window(display, tmp_path, "live", clip, "--out", "log.csv") as driver:
        driver.xdotool("windowsize", "--sync", driver.window_id, 960, 540)
        driver.press_keys("m")
        driver.drag(*1.5 * np.array([640 - RED_BOX[0] - RED_BOX[2], *RED_BOX[1:]]))
        wait_until(lambda: read_last_boxes(tmp_path / "log.csv"))
        driver.press_keys(quit_key)
        driver.process.wait(10)
    assert compute_iou(read_last_boxes(tmp_path / "log.csv")["1"][1], RED_BOX) > 0.85


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        pytest.param([-1, 0, 9, 13, 0xE9, 0x171, 0x6D1], None, id="no-key-control-and-non-ascii"),
        pytest.param(range(0xFE00, 0x10000), None, id="qt-special"),
        pytest.param(range(0x10FE00, 0x110000), None, id="gtk-special-with-num-lock"),
        pytest.param(range(0xF700, 0xF748), None, id="cocoa-special"),
        pytest.param([virtual_key << 16 for virtual_key in range(256)], None, id="win32-special"),
        pytest.param([0x40073], None, id="gtk-ctrl-s"),
        pytest.param([0x72, 0x52, 0x100072, 0x10052, 0x20052], "r", id="letter-with-shift-and-locks"),
        pytest.param([27, 0x10001B], QUIT_KEY, id="escape"),
    ],
)
def test_key_codes_of_every_backend(codes, expected):
    assert {decode_key(code) for code in codes} == {expected}


def test_special_keys_are_ignored_and_the_drawn_box_is_logged(display, clip, tmp_path):
    with launch_window(display, tmp_path, "live", clip, "--out", "log.csv") as driver:
        driver.press_keys(
            "Left", "Up", "Right", "Down", "Home", "End", "Prior", "Menu", "F2", "Num_Lock", "Num_Lock", "space"
        )
        assert driver.process.poll() is None
        driver.drag(*RED_BOX)
        driver.press_keys("q")
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
    assert read_last_boxes(tmp_path / "log.csv")["1"][1] == pytest.approx(RED_BOX, abs=1)


@pytest.mark.parametrize("first_imports", ["av", "av, supervision"])
def test_the_window_works_after_pyav_is_imported(display, clip, tmp_path, first_imports):
    program = f"import {first_imports}, sys, mstrack; mstrack.track_live(sys.argv[1], out='log.csv')"
    with launch_window(display, tmp_path, clip, program=program) as driver:
        driver.drag(*RED_BOX)
        wait_until(lambda: read_last_boxes(tmp_path / "log.csv"))
        driver.press_keys("q")
    assert compute_iou(read_last_boxes(tmp_path / "log.csv")["1"][1], RED_BOX) > 0.85


def test_a_recording_made_while_paused_has_the_current_frame(display, clip, tmp_path):
    with launch_window(display, tmp_path, "live", clip) as driver:
        driver.press_keys("space", "r", "r", "q")
    assert [len(mstrack.open_video(path)) for path in tmp_path.glob("mstrack-*.mp4")] == [1]


def test_track_command_selects_a_box_and_shows_a_preview(display, clip, tmp_path):
    with launch_window(display, tmp_path, "track", clip, "--show", "--end", "20", "--out", "a.csv") as driver:
        driver.drag(*BLUE_BOX)
    last, box = read_last_boxes(tmp_path / "a.csv")["1"]
    assert last == 19
    assert compute_iou(box, BLUE_BOX) > 0.85
