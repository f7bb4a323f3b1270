"""Our presets and their peers behind one interface: start(frame, box) returns the update function."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import mstrack
from benchmarks.common import get_data_directory
from mstrack.core.arrays import Array
from mstrack.tracking.parameters import PRESETS, TrackerParameters

type Update = Callable[[Array], mstrack.Estimate]
type Start = Callable[[Array, Array], Update]


def start_mstrack(parameters: TrackerParameters, frame: Array, box: Array, *, masks: bool = False) -> Update:
    return mstrack.Tracker(frame, box, parameters, masks=masks).update


def start_opencv(create_tracker: Callable[[], Any], frame: Array, box: Array) -> Update:
    """When the tracker reports a failure, its last box stands. Only the neural trackers have a score."""
    tracker, last_box = create_tracker(), tuple(np.round(box).astype(int).tolist())
    tracker.init(frame, last_box)
    has_score = isinstance(tracker, cv2.TrackerNano | cv2.TrackerVit)

    def update(frame: Array) -> mstrack.Estimate:
        nonlocal last_box
        is_found, box = tracker.update(frame)
        last_box = box if is_found else last_box
        return mstrack.Estimate(mstrack.Box(*last_box), tracker.getTrackingScore() if has_score else 1.0, not is_found)

    return update


def create_nanotrack() -> Any:
    settings = cv2.TrackerNano.Params()
    settings.backbone = str(get_data_directory("models") / "nanotrack_backbone_sim.onnx")
    settings.neckhead = str(get_data_directory("models") / "nanotrack_head_sim.onnx")
    return cv2.TrackerNano.create(settings)


def create_vittrack() -> Any:
    settings = cv2.TrackerVit.Params()
    settings.net = str(get_data_directory("models") / "object_tracking_vittrack_2023sep.onnx")
    return cv2.TrackerVit.create(settings)


def start_backprojection(search: Callable[..., Any], frame: Array, box: Array) -> Update:
    """OpenCV's usual pipeline: HSV, a hue histogram's back-projection, then meanShift or CamShift."""
    x, y, w, h = window = tuple(np.round(box).clip(0).astype(int).tolist())
    target = cv2.cvtColor(frame[y : y + h, x : x + w], cv2.COLOR_BGR2HSV)
    histogram = cv2.calcHist([target], [0], cv2.inRange(target, (0, 60, 32), (180, 255, 255)), [180], [0, 180])
    cv2.normalize(histogram, histogram, 0, 255, cv2.NORM_MINMAX)

    def update(frame: Array) -> mstrack.Estimate:
        nonlocal window
        weights = cv2.calcBackProject([cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)], [0], histogram, [0, 180], 1)
        _, box = search(weights, window, (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 1))
        window = box if min(box[2:]) > 0 else window
        return mstrack.Estimate(mstrack.Box(*window), 1.0, False)

    return update


TRACKERS: dict[str, Start] = {name: functools.partial(start_mstrack, preset) for name, preset in PRESETS.items()} | {
    "nano": functools.partial(start_opencv, create_nanotrack),
    "vit": functools.partial(start_opencv, create_vittrack),
    "csrt": functools.partial(start_opencv, lambda: cv2.TrackerCSRT.create()),
    "kcf": functools.partial(start_opencv, lambda: cv2.TrackerKCF.create()),
    "mosse": functools.partial(start_opencv, lambda: cv2.legacy.TrackerMOSSE.create()),
    "meanshift": functools.partial(start_backprojection, cv2.meanShift),
    "camshift": functools.partial(start_backprojection, cv2.CamShift),
}
ABLATIONS: dict[str, Start] = {
    field.name.replace("use_", "no-"): functools.partial(
        start_mstrack, PRESETS["robust"].replace_values({field.name: False})
    )
    for field in dataclasses.fields(TrackerParameters)
    if field.name.startswith("use_")
}
