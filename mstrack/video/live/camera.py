"""Frames from a camera, through OpenCV."""

import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Generator
from pathlib import Path

import cv2
import numpy as np

from mstrack.core.arrays import Image

log = logging.getLogger(__name__)

FREEZE_TIMEOUT = 2.0  # seconds of identical frames, which sensor noise rules out
RECONNECT_TIMEOUT, RETRY_INTERVAL = 10.0, 0.5  # seconds
PERMISSION_TIMEOUT = 20.0  # seconds for the user to answer macOS's prompt
MAX_CAMERA_INDEX = 99  # OpenCV reads the hundreds of an index as the backend


def is_camera(source: int | str | os.PathLike[str]) -> bool:
    """Return whether `source` is a camera's index or device path, as opposed to a file, a directory or a URL.

    A string such as "1" may name both a camera and a path. It is then the camera, since "./1" names only the path.
    """
    text = str(source)
    if not isinstance(source, os.PathLike) and re.fullmatch(r"0|[1-9][0-9]{0,8}", text):
        if not (isinstance(source, str) and Path(text).exists()):
            return True
        return _get_device_path(text).exists() if sys.platform == "linux" else int(text) <= MAX_CAMERA_INDEX
    return re.fullmatch(r"/dev/(video\d+|v4l/.+)", text) is not None or Path(text).is_char_device()


def open_camera(
    source: str,
    size: tuple[int, int] | None,
    fps: float | None,
    report_fault: Callable[[str], None],
    stop: threading.Event,
) -> Generator[Image]:
    """Return a generator of new images. `size` and `fps` are requests: a camera gives the nearest mode that it has.

    Call it on the main thread, where macOS can prompt for permission. The generator may run on any thread.
    """
    capture = _wait_for_permission(source) if sys.platform == "darwin" else None
    return _read_images(source, capture, size, fps, report_fault, stop)


def _create_capture(source: str) -> cv2.VideoCapture:
    if source.isdecimal():
        return cv2.VideoCapture(int(source), cv2.CAP_ANY)
    return cv2.VideoCapture(source, cv2.CAP_V4L2)  # CAP_ANY tries FFmpeg first, which cannot set the size or rate


def _wait_for_permission(source: str) -> cv2.VideoCapture:
    """OpenCV shows macOS's prompt and fails without waiting for the answer, so retry until PERMISSION_TIMEOUT."""
    deadline = time.monotonic() + PERMISSION_TIMEOUT
    if not (capture := _create_capture(source)).isOpened():
        log.warning("Waiting up to %.0f s for permission to use camera %s.", PERMISSION_TIMEOUT, source)
    while not capture.isOpened() and time.monotonic() < deadline:
        time.sleep(RETRY_INTERVAL)
        capture = _create_capture(source)
    return capture


def _read_images(
    source: str,
    capture: cv2.VideoCapture | None,
    size: tuple[int, int] | None,
    fps: float | None,
    report_fault: Callable[[str], None],
    stop: threading.Event,
) -> Generator[Image]:
    previous_image, change_time = None, time.monotonic()
    failure_time: float | None = None
    while not stop.is_set():
        capture = capture or _create_capture(source)
        try:
            if is_opened := capture.isOpened():
                _request_mode(capture, size, fps)
            while is_opened and not stop.is_set():
                has_image, image = capture.read()
                if not has_image:
                    break
                failure_time = None
                if previous_image is None or not (
                    np.array_equal(image[::37, ::41], previous_image[::37, ::41])
                    and np.array_equal(image, previous_image)
                ):
                    previous_image, change_time = image.copy(), time.monotonic()
                    yield image
                    continue
                if time.monotonic() - change_time > FREEZE_TIMEOUT:
                    report_fault("it is frozen, repeating one frame. Unplug it and plug it in again")
                stop.wait(0.005)
        finally:
            capture.release()
            capture = None
        if stop.is_set():
            return
        if previous_image is None:
            raise ValueError(_describe_open_failure(source, is_opened))
        failure_time = failure_time or time.monotonic()
        if time.monotonic() - failure_time > RECONNECT_TIMEOUT:
            raise ValueError(f"camera {source} was unplugged, and has not come back: check its cable and start again")
        report_fault("it has stopped, or was unplugged. Trying again")
        stop.wait(RETRY_INTERVAL)


def _request_mode(capture: cv2.VideoCapture, size: tuple[int, int] | None, fps: float | None) -> None:
    if size:
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow for raw 720p at 30 fps
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    if fps:
        capture.set(cv2.CAP_PROP_FPS, fps)


def _get_device_path(source: str) -> Path:
    return Path(f"/dev/video{source}" if source.isdecimal() else source)


def _describe_open_failure(source: str, is_opened: bool) -> str:
    """Return the error message for a camera that delivered no frame."""
    device = _get_device_path(source)
    if is_opened or (device.exists() and os.access(device, os.R_OK | os.W_OK)):
        return (
            f"camera {source} is busy, or delivers no frames: close other programs that use it, or try another number"
        )
    if device.exists():
        return f"no permission to use camera {device}: join the `video` group, and log in again"
    platform_advice = "" if sys.platform == "linux" else ", let this program use it, close others that do"
    return f"there is no camera {source}: plug one in{platform_advice}, try another number, or give a file or a URL"
