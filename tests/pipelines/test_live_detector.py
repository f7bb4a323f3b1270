"""`track_live` with a detector, and the detector's thread."""

import csv
import threading

import numpy as np
import pytest

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.pipelines.detector_thread import MAX_BUFFER_LENGTH, DetectorThread, FrameBuffer
from tests.synthetic import encode_video, make_linear_motion_clip

FRAMES, TRUE_BOXES = make_linear_motion_clip(75, velocity=(2.5, 1))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("live") / "a.mp4", FRAMES)


def test_the_buffer_is_a_bounded_even_sample_with_the_newest_frame():
    buffer = FrameBuffer()
    for index in range(1, 1000):
        buffer.append(mstrack.Frame(index, 0, FRAMES[0]))
        *gaps, last_gap = np.diff([0, *(frame.index for frame in buffer.frames)])
        assert min(index, MAX_BUFFER_LENGTH // 2) <= len(buffer.frames) <= MAX_BUFFER_LENGTH
        assert buffer.frames[-1].index == index
        assert all(gap == gaps[0] >= last_gap for gap in gaps)


def test_a_late_result_is_carried_to_the_present_frame():
    started, released, published = threading.Event(), threading.Event(), threading.Event()

    def detect(_):
        if started.is_set():
            return published.set()
        started.set()
        released.wait(60)
        return [(*TRUE_BOXES[0], 0.8)], ["ball"]

    thread = DetectorThread(detect, "robust")
    for index in range(41):
        assert thread.submit_frame(mstrack.Frame(index, index / 25, FRAMES[index])) is None
        assert started.wait(60)
    released.set()
    while (detections := thread.submit_frame(mstrack.Frame(42, 42 / 25, FRAMES[42]))) is None:
        thread.check_error()
        published.wait(0.2)
    thread.close()
    assert compute_iou(TRUE_BOXES[0], TRUE_BOXES[42]) == 0
    assert compute_iou(detections.boxes[0], TRUE_BOXES[42]) > 0.8
    assert (detections.scores.tolist(), detections.categories[0].label) == ([0.8], "ball")


def test_a_failing_detector_ends_the_run_with_its_outputs_kept(clip, tmp_path):
    results, has_rows, rows = [[TRUE_BOXES[0]]], threading.Event(), []

    def detect(_):
        if not results:
            has_rows.wait(60)
        return results.pop()

    def on_frame(_, frame_rows):
        rows.extend(frame_rows)
        if len(rows) == 5:
            has_rows.set()

    outputs = [tmp_path / "a.csv", tmp_path / "a.mp4"]
    with pytest.raises(mstrack.DetectorError, match=r"frame \d+: IndexError"):
        mstrack.track_live(clip, out=outputs, detector=detect, labels="ball", window=False, on_frame=on_frame)
    logged_rows = csv.DictReader(outputs[0].read_text().splitlines())
    assert [(int(row["frame"]), row["label"]) for row in logged_rows] == [(row.frame, "ball") for row in rows]
    assert compute_iou(rows[4].box, TRUE_BOXES[rows[4].frame]) > 0.7
    assert len(list(mstrack.open_video(outputs[1]))) >= 5


def test_a_hung_detector_blocks_neither_frames_nor_quitting(clip):
    released, stop, returned = threading.Event(), threading.Event(), []

    def on_frame(frame, _):
        if frame.index >= 10:
            stop.set()

    frame_count = mstrack.track_live(
        clip, detector=lambda _: returned.append(released.wait(60)), window=False, on_frame=on_frame, stop=stop
    )
    assert (frame_count > 1, returned) == (True, [])
    released.set()
