"""What `robust` and `fast` add: loss, redetection, scale estimation and association."""

import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import mstrack
from benchmarks.clips import Clip
from benchmarks.tracking import measure_clip
from mstrack.core.boxes import compute_iou
from tests.synthetic import ROOT, draw_target, make_background, make_linear_motion_clip

robust_and_fast = pytest.mark.parametrize("preset", ["robust", "fast"])
BACKGROUND = make_background((640, 360))


def track_frames(frames, box, preset="robust"):
    tracker = mstrack.Tracker(frames[0], box, preset)
    return [tracker.estimate, *map(tracker.update, frames[1:])]


def compute_final_iou(frames, true_boxes, preset="robust"):
    return compute_iou(track_frames(frames, true_boxes[0], preset)[-1].box, true_boxes[-1])


@robust_and_fast
def test_a_target_that_leaves_is_lost_and_then_found_far_away(preset):
    first_box, second_box = (60, 60, 40, 40), (520, 270, 40, 40)
    estimates = track_frames(
        [draw_target(BACKGROUND, first_box)] * 15 + [BACKGROUND] * 300 + [draw_target(BACKGROUND, second_box)] * 10,
        first_box,
        preset,
    )
    assert all(
        estimate.lost and estimate.box == estimates[14].box and estimate.confidence < 0.3
        for estimate in estimates[15:315]
    )
    assert not estimates[-1].lost
    assert compute_iou(estimates[-1].box, second_box) > 0.7


@robust_and_fast
def test_a_target_that_is_gone_at_once_is_lost(preset):
    assert track_frames([draw_target(BACKGROUND, (60, 60, 40, 40)), BACKGROUND], (60, 60, 40, 40), preset)[-1].lost


@robust_and_fast
@pytest.mark.parametrize("seed", [1, 2], ids=["twin", "same colors"])
def test_a_distractor_is_not_taken_for_the_lost_target(preset, seed):
    box, background = (60, 60, 40, 40), draw_target(BACKGROUND, (300, 150, 40, 40), seed)
    estimates = track_frames(
        [draw_target(background, box)] * 15 + [background] * 100 + [draw_target(background, box)] * 3, box, preset
    )
    assert all(estimate.lost for estimate in estimates[15:115])
    assert compute_iou(estimates[-1].box, box) > 0.8


@robust_and_fast
def test_width_and_height_adapt_separately(preset):
    true_boxes = np.array([(300 - w / 2, 180 - h / 2, w, h) for w, h in np.linspace((60, 60), (96, 40), 70)])
    assert compute_final_iou([draw_target(BACKGROUND, box) for box in true_boxes], true_boxes, preset) > 0.8


@pytest.mark.parametrize(
    ("box", "velocity"),
    [((50, 50, 7, 7), (3, 1)), ((10, 10, 480, 270), (3, 2)), ((20, 100, 30, 30), (28, 5))],
    ids=["tiny", "huge", "fast"],
)
def test_hard_sizes_and_speeds(box, velocity):
    assert compute_final_iou(*make_linear_motion_clip(20, box, velocity, (640, 360))) > 0.65


def test_a_dark_target():
    frames, true_boxes = make_linear_motion_clip()
    assert compute_final_iou([frame // 10 for frame in frames], true_boxes) > 0.75


def test_a_spinning_target_keeps_its_position():
    image = draw_target(BACKGROUND, (280, 160, 80, 40))
    rotations = (cv2.getRotationMatrix2D((319.5, 179.5), degrees, 1) for degrees in range(0, 91, 3))
    frames = [cv2.warpAffine(image, rotation, (640, 360), borderMode=cv2.BORDER_REFLECT) for rotation in rotations]
    assert compute_iou(track_frames(frames, (280, 160, 80, 40))[-1].box, (300, 140, 40, 80)) > 0.75


def test_a_plain_rotating_target_is_tracked_by_color_through_shade():
    rng, frames, true_boxes = np.random.default_rng(0), [], []
    for index in range(40):
        rotation, brightness = 14 * index, 1 - 0.35 * np.sin(index / 4) ** 2
        corners = (
            cv2.boxPoints(((120 + 10 * index, 180 + 60 * np.sin(index / 3)), (70, 36), rotation))
            .round()
            .astype(np.int32)
        )
        card = cv2.fillConvexPoly(BACKGROUND.copy(), corners, (brightness * np.array((190, 80, 150))).tolist())
        frames.append(card + rng.integers(10, size=card.shape, dtype=np.uint8))
        true_boxes.append(cv2.boundingRect(corners))
    estimates = track_frames(frames, true_boxes[0])
    assert not any(estimate.lost for estimate in estimates)
    assert compute_iou([estimate.box for estimate in estimates], true_boxes).mean() > 0.55


def test_the_demo_fish_is_lost_behind_the_rock_and_found_after_it():
    true_boxes = np.loadtxt(ROOT / "videos/demo.txt", delimiter=",")
    estimates = track_frames([frame.image for frame in mstrack.open_video(ROOT / "videos/demo.mp4")], true_boxes[0])
    assert all(estimate.lost for estimate in estimates[126:134])
    assert not any(estimate.lost for estimate in estimates[160:])
    ious = compute_iou([estimate.box for estimate in estimates[160:]], true_boxes[160:])
    assert ious.min() > 0.5  # it is found half occluded, and reframed once it is clear of the rock
    assert ious[20:].min() > 0.8


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_threads_and_forks_give_the_same_result():
    frames, true_boxes = make_linear_motion_clip(15)

    def track_targets(_=None):
        tracker = mstrack.MultiTracker(threads=2)
        for box in true_boxes[0], (200, 20, 50, 50):
            tracker.add(frames[0], box)
        return [tracker.update(frame)[1] for frame in frames[1:]]

    expected = track_frames(frames, true_boxes[0])[1:]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(track_targets, range(4))) == [expected] * 4
    if (child := os.fork()) == 0:
        os._exit(track_targets() != expected)
    assert os.waitpid(child, 0)[1] == 0


@robust_and_fast
@pytest.mark.parametrize("seed", [1, 2], ids=["twins", "same colors"])
@pytest.mark.parametrize("speed", [2, 6])
def test_crossing_targets_keep_their_tracks(preset, seed, speed):
    steps = np.arange(-90, 91, speed)
    paths = [np.array([(300 + sign * step, 160 + sign * 3, 40, 40) for step in steps]) for sign in (1, -1)]
    frames = [draw_target(draw_target(BACKGROUND, a), b, seed) for a, b in zip(*paths, strict=True)]
    tracker = mstrack.MultiTracker(preset)
    track_ids = [tracker.add(frames[0], path[0]) for path in paths]
    estimates = [tracker.update(frame) for frame in frames[1:]][-1]
    assert [
        compute_iou(estimates[track_id].box, path[-1]) > 0.6 for track_id, path in zip(track_ids, paths, strict=True)
    ] == [True, True]


def test_targets_are_added_and_removed():
    frames, true_boxes = make_linear_motion_clip(6)
    tracker = mstrack.MultiTracker()
    assert tracker.update(frames[0]) == {}
    first = tracker.add(frames[0], (200, 20, 50, 50))
    tracker.update(frames[1])
    second = tracker.add(frames[1], true_boxes[1])
    tracker.remove(first)
    estimates = tracker.update(frames[2])
    assert (first, second, list(estimates)) == (1, 2, [2])
    assert compute_iou(estimates[second].box, true_boxes[2]) > 0.9
    with pytest.raises(ValueError, match="no target 1"):
        tracker.remove(first)
    with pytest.raises(ValueError, match="frame size changed"):
        tracker.add(BACKGROUND, true_boxes[0])


def test_the_opencv_adapter_returns_opencvs_types():
    frames, _ = make_linear_motion_clip(2)
    results = []
    for tracker in cv2.TrackerMIL.create(), mstrack.OpenCVTracker.create():
        assert tracker.init(frames[0], (60, 80, 40, 32)) is None
        ok, box = tracker.update(frames[1])
        results.append((ok, type(ok), type(box), list(map(type, box))))
    assert results[0] == results[1]
    assert tracker.update(np.zeros_like(frames[0])) == (False, box)


@pytest.mark.parametrize(("preset", "min_auc"), [("robust", 0.72), ("fast", 0.55), ("classic", 0.33)])
def test_benchmark_score(data, preset, min_auc):
    clips = "bolt", "crossing", "david", "dragonbaby", "jogging1", "carscale", "surfer", "swan"
    assert np.mean([measure_clip([preset], ["forward"], Clip("tracking", clip))[0, 0] for clip in clips]) > min_auc
