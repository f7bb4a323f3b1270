"""What every preset promises."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.tracking.parameters import PRESETS
from tests.synthetic import draw_target, make_background, make_linear_motion_clip

pytestmark = pytest.mark.parametrize("preset", PRESETS)


def track_boxes(frames, box, preset, **options):
    tracker = mstrack.Tracker(frames[0], box, preset, **options)
    return np.array([box, *(tracker.update(frame).box for frame in frames[1:])])


def test_follows_a_moving_target_between_pixels(preset):
    frames, true_boxes = make_linear_motion_clip()
    boxes = track_boxes(frames, true_boxes[0], preset)
    assert compute_iou(boxes, true_boxes).min() > 0.65
    assert (boxes % 1 != 0).any()


def test_size_adapts_unless_told_not_to(preset):
    true_boxes = np.array([(160 - side / 2, 120 - side / 2, side, side) for side in np.linspace(70, 45, 80)])
    frames = [draw_target(make_background(), box) for box in true_boxes]
    assert compute_iou(track_boxes(frames, true_boxes[0], preset), true_boxes)[-1] > 0.7
    assert track_boxes(frames, true_boxes[0], preset, adapt_size=False)[-1, 2:] == pytest.approx([70, 70])


COLOR_CONVERSIONS = {
    "bgra": lambda f: cv2.cvtColor(f, cv2.COLOR_BGR2BGRA),
    "16-bit": lambda f: f.astype(np.uint16) * 257,
    "big-endian": lambda f: (f.astype(np.uint16) * 257).astype(">u2"),
    "float16": lambda f: (f / 255).astype(np.float16),
    "float32": lambda f: (f / 255).astype(np.float32),
    "float64": lambda f: f / 255,
    "fortran": np.asfortranarray,
    "reversed strides": lambda f: f[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "view": lambda f: np.pad(f, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
    "read-only": lambda f: np.broadcast_to(f, f.shape),
}
GRAY_CONVERSIONS = {
    "flat": lambda f: f,
    "last axis": lambda f: f[..., None],
    "16-bit": lambda f: f.astype(np.uint16) * 257,
    "strided": lambda f: np.repeat(f, 2, 1)[:, ::2],
}


@pytest.mark.parametrize("kind", COLOR_CONVERSIONS)
def test_every_kind_of_array_gives_the_clean_result(preset, kind):
    frames, true_boxes = make_linear_motion_clip(8, box=(270, 200, 40, 32))  # it reaches the last pixel
    converted = [COLOR_CONVERSIONS[kind](frame) for frame in frames]
    before = [frame.copy() for frame in converted]
    np.testing.assert_array_equal(
        track_boxes(converted, true_boxes[0], preset), track_boxes(frames, true_boxes[0], preset)
    )
    np.testing.assert_array_equal(converted, before)


def test_a_view_whose_rows_span_over_4_gb(preset, tmp_path):
    frames, true_boxes = make_linear_motion_clip(4, box=(270, 200, 40, 32))
    buffer = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(240, 8_000_000, 3))
    views = [buffer[:, 320 * index : 320 * (index + 1)] for index in range(len(frames))]
    for view, frame in zip(views, frames, strict=True):
        view[:] = frame
    np.testing.assert_array_equal(track_boxes(views, true_boxes[0], preset), track_boxes(frames, true_boxes[0], preset))


@pytest.mark.parametrize("kind", GRAY_CONVERSIONS)
def test_gray_frames(preset, kind):
    frames, true_boxes = make_linear_motion_clip(12)
    gray = [frame[..., 2].copy() for frame in frames]
    boxes = track_boxes([GRAY_CONVERSIONS[kind](frame) for frame in gray], true_boxes[0], preset)
    np.testing.assert_array_equal(boxes, track_boxes([np.dstack([frame] * 3) for frame in gray], true_boxes[0], preset))
    assert compute_iou(boxes, true_boxes).min() > 0.6


@pytest.mark.parametrize(
    "box", [(60.3, 80.7, 40.2, 31.6), (100, 100, 4, 4), (100, 40, 3, 120), (-15, -10, 50, 40), (0, 0, 320, 240)]
)
def test_unusual_boxes_follow_the_motion(preset, box):
    frames, true_boxes = make_linear_motion_clip(25, box, velocity=(0.5, 0.5))
    final = track_boxes(frames, box, preset)[-1]
    assert compute_iou(final, true_boxes[-1]) > 0.45
    # The target moves 12 pixels along each axis, so a box that never moves fails.
    assert abs(final[:2] + final[2:] / 2 - true_boxes[-1, :2] - true_boxes[-1, 2:] / 2).max() < 8


@given(st.tuples(st.integers(1, 90), st.integers(1, 90)), st.integers(0, 10_000))
def test_any_box_on_any_noise_gives_finite_results(preset, size, seed):
    rng = np.random.default_rng(seed)
    sides = np.exp(rng.uniform(0, np.log(np.multiply(size, 5))))
    box = np.r_[rng.uniform(0.01 - sides, size), sides]
    frames = rng.integers(0, rng.choice([1, 256], (6, 1, 1, 1)), (6, *size[::-1], 3)).astype(np.uint8)
    tracker = mstrack.Tracker(frames[0], box, preset)
    for frame in frames[1:]:
        estimate = tracker.update(frame)
        assert np.isfinite(estimate.box).all()
        assert min(estimate.box[2:]) > 0
        assert 0 <= estimate.confidence <= 1


def test_a_covered_lens_is_lost_and_leaves_the_box_still(preset):
    frames, true_boxes = make_linear_motion_clip(10)
    tracker = mstrack.Tracker(frames[0], true_boxes[0], preset)
    last = [tracker.update(frame) for frame in frames[1:]][-1]
    for _ in range(200):
        estimate = tracker.update(np.zeros_like(frames[0]))
        assert estimate.lost
        assert estimate.box == last.box
    assert not tracker.update(frames[-1]).lost


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((10, 10, 0, 5), "empty"),
        ((10, 10, 5, -5), "empty"),
        ((np.nan, 10, 5, 5), "NaN"),
        ((320, 10, 5, 5), "outside the 320 x 240"),
        ((-5, 10, 5, 5), "outside"),
        ((0.2, 0.2, 0.3, 0.3), "fractions"),
        ((0, 0, 1e9, 10), "far larger"),
        ((1, 2, 3), "four numbers"),
        (None, "numbers"),
    ],
)
def test_bad_boxes_name_the_cause(preset, box, cause):
    with pytest.raises(ValueError, match=cause):
        mstrack.Tracker(make_background(), box, preset)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NumPy array"),
        (np.zeros((0, 0, 3), np.uint8), "empty"),
        (np.zeros((40, 40, 2), np.uint8), "2 channels"),
        (np.zeros((40, 40), np.int64), "int64"),
        (np.full((40, 40), 200.0), "0..1"),
        (np.full((40, 40), np.nan), "NaN"),
    ],
)
def test_bad_frames_name_the_cause(preset, frame, cause):
    with pytest.raises(ValueError, match=cause):
        mstrack.Tracker(frame, (5, 5, 10, 10), preset)


def test_a_frame_of_another_size_is_refused(preset):
    with pytest.raises(ValueError, match="from 320 x 240 to 160 x 120"):
        mstrack.Tracker(make_background(), (5, 5, 10, 10), preset).update(make_background((160, 120)))
