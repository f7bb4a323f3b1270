"""`MultiTracker` with detections, and corrections."""

import gc
import weakref

import numpy as np
import pytest
import supervision as sv
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.core.boxes import compute_iou, compute_visible_fraction
from mstrack.tracking.association.occlusion import MAX_AREA_RATIO, PredictionIndex
from tests.synthetic import draw_paths, draw_target, make_background, make_path

all_presets = pytest.mark.parametrize("preset", ["robust", "fast", "classic"])
BACKGROUND = make_background()
BOX, OTHER_BOX = (60, 80, 40, 32), (220, 150, 40, 32)
FRAME = draw_target(draw_target(BACKGROUND, BOX), OTHER_BOX, seed=2)


def track_paths(frames, paths, detection_frames, **options):
    """Return each frame's visible boxes by id. The detector finds each path where most of it is in the frame."""
    tracker, results = mstrack.MultiTracker(**options), []
    for index, frame in enumerate(frames):
        boxes = [path[index] for path in paths if compute_visible_fraction(path[index], 320, 240) > 0.5]
        estimates = tracker.update(frame, boxes if index in detection_frames else None)
        results.append({track_id: each.box for track_id, each in estimates.items() if not each.lost})
    return results


@all_presets
@pytest.mark.parametrize("detection_frames", [range(60), range(0, 60, 10), (0, 1, 7, 30, 33, 58), (0,)], ids=str)
def test_ids_are_stable_at_any_interval(preset, detection_frames):
    paths = make_path(60, {0: (20, 30), 59: (250, 60)}), make_path(60, {0: (250, 190), 30: (150, 140), 59: (40, 190)})
    results = track_paths(draw_paths(*paths), paths, detection_frames, preset=preset)
    assert all(list(boxes) == [1, 2] for boxes in results)
    assert compute_iou([list(boxes.values()) for boxes in results], np.stack(paths, 1)).min() > 0.6


def test_a_moving_camera_keeps_the_id():
    scene, offsets = (
        draw_target(make_background((640, 240)), (300, 100, 40, 32)),
        160 + np.round(90 * np.sin(np.arange(80) / 8)),
    )
    frames, path = (
        [scene[:, x : x + 320] for x in offsets.astype(int)],
        np.array([(300 - x, 100, 40, 32) for x in offsets]),
    )
    results = track_paths(frames, [path], range(0, 80, 10))
    assert compute_iou([boxes[1] for boxes in results], path).min() > 0.7
    assert set().union(*results) == {1}


@pytest.mark.parametrize("interval", [1, 10])
def test_crossing_twins_keep_their_ids(interval):
    paths = make_path(70, {0: (20, 100), 69: (260, 104)}), make_path(70, {0: (260, 108), 69: (20, 100)})
    final = track_paths(draw_paths(*paths), paths, range(0, 70, interval))[-1]
    assert list(final) == [1, 2]
    assert compute_iou(list(final.values()), [path[-1] for path in paths]).min() > 0.7


@pytest.mark.parametrize("end", [(240, 100), (130, 160)], ids=["straight", "turning"])
def test_an_id_is_kept_through_an_occlusion_without_boxes_in_it(end):
    path = make_path(70, {0: (30, 100), 30: (120, 100), 69: end})
    path[30:50] = np.nan
    results = track_paths(draw_paths(path), [path], range(0, 70, 5))
    assert not any(results[31:50])
    assert all(list(boxes) == [1] for boxes in results[50:])


def test_a_track_ends_when_its_object_leaves_and_frees_its_memory():
    path, tracker = make_path(50, {0: (200, 100), 49: (400, 100)}), mstrack.MultiTracker()
    frames = draw_paths(path)
    tracker.update(frames[0], path[:1])
    reference = weakref.ref(tracker.trackers[1])
    gc.disable()
    try:
        for frame in frames[1:]:
            estimates = tracker.update(frame, [])
        assert (estimates, reference(), len(tracker), dict(tracker.labels)) == ({}, None, 0, {})
    finally:
        gc.enable()


def test_no_detections_is_a_miss_but_none_is_not():
    missed, skipped = mstrack.MultiTracker(), mstrack.MultiTracker()
    for tracker, detections in (missed, []), (skipped, None):
        tracker.update(FRAME, [BOX])
        for _ in range(100):
            tracker.update(FRAME, detections)
    assert (list(missed.trackers), list(skipped.trackers)) == ([], [1])


def test_a_false_detection_is_hidden_at_the_next_miss():
    tracker = mstrack.MultiTracker()
    tracker.update(FRAME, [BOX])
    assert tracker.update(FRAME, [])[1].lost


def test_a_weak_detection_is_reported_only_once_it_persists():
    tracker = mstrack.MultiTracker()
    ids = [list(tracker.update(FRAME, [(*BOX, 0.99), (*OTHER_BOX, 0.75), (150, 20, 40, 32, 0.3)])) for _ in range(8)]
    assert ids == [[1]] * 5 + [[1, 2]] * 3


def test_a_detector_with_low_scores_starts_tracks():
    assert list(mstrack.MultiTracker().update(FRAME, [(*BOX, 0.55), (*OTHER_BOX, 0.52)])) == [1, 2]


def test_two_boxes_on_one_object_start_one_track():
    assert len(mstrack.MultiTracker().update(FRAME, [BOX, np.add(BOX, 2)])) == 1


def test_classes_never_match_each_other():
    tracker = mstrack.MultiTracker()
    tracker.update(FRAME, [BOX], ["cat"])
    estimates = tracker.update(FRAME, [BOX], "dog")
    assert dict(tracker.labels) == {1: "cat", 2: "dog"}
    assert [estimate.lost for estimate in estimates.values()] == [True, False]


def test_a_track_added_by_hand_is_neither_moved_nor_ended_nor_duplicated():
    path = make_path(100, {0: (30, 100), 99: (230, 100)})
    frames, plain, detected = draw_paths(path), mstrack.MultiTracker(), mstrack.MultiTracker()
    for tracker in plain, detected:
        tracker.add(frames[0], path[0])
    for index, frame in enumerate(frames[1:], 1):
        assert detected.update(frame, [path[index] + 3] if index < 20 else []) == plain.update(frame)


def test_the_result_does_not_depend_on_the_thread_count():
    paths = [make_path(30, {0: (20 + 50 * index, 30), 29: (260 - 50 * index, 180)}) for index in range(5)]
    frames = draw_paths(*paths)
    assert track_paths(frames, paths, range(0, 30, 3), threads=1) == track_paths(
        frames, paths, range(0, 30, 3), threads=4
    )


def test_supervision_detections_go_in_and_come_out():
    corners = np.array([(60, 80, 100, 112), (220, 150, 260, 182)], float)
    tracker = mstrack.MultiTracker()
    assert len(tracker.to_detections()) == 0
    tracker.update(
        FRAME,
        sv.Detections(
            corners, confidence=np.array([0.9, 0.9]), class_id=np.array([7, 2]), data={"class_name": ["cat", "dog"]}
        ),
    )
    tracker.update(FRAME)
    result = tracker.to_detections()
    np.testing.assert_allclose(result.xyxy, corners, atol=1)
    assert [list(each) for each in (result.tracker_id, result.class_id, result["class_name"])] == [
        [1, 2],
        [7, 2],
        ["cat", "dog"],
    ]
    assert (sv.BoxAnnotator().annotate(FRAME.copy(), result) != FRAME).any()
    assert all(estimate.lost for estimate in tracker.update(BACKGROUND, sv.Detections.empty()).values())


@pytest.mark.parametrize(
    ("detections", "labels", "cause"),
    [
        (BOX, None, r"shape \(4,\)"),
        (np.ones((2, 6)), None, r"shape \(2, 6\)"),
        ([BOX, (1, 2, 3)], None, "rows of equal length"),
        ("text", None, "rows of equal length"),
        ([BOX, (1, np.nan, 3, 4)], None, "row 1 .* NaN"),
        ([BOX, BOX, (1, 2, -3, 4)], None, "row 2 .* negative size"),
        ([(1, 2, 1e9, 4)], None, "row 0 .* far larger"),
        ([(0.1, 0.2, 0.3, 0.4)], None, "not fractions"),
        (np.ones((10_001, 4)), None, "limit of 10,000"),
        ([BOX], ["a", "b"], "2 labels for 1 detections"),
    ],
)
def test_bad_detections_name_the_cause_and_change_nothing(detections, labels, cause):
    tracker = mstrack.MultiTracker()
    expected = tracker.update(FRAME, [BOX])
    with pytest.raises(ValueError, match=cause):
        tracker.update(FRAME, detections, labels)
    assert tracker.trackers[1].estimate == expected[1]


@given(st.integers(0, 10_000), st.sampled_from(["robust", "fast", "classic"]))
def test_any_detections_give_finite_results(seed, preset):
    rng, tracker = np.random.default_rng(seed), mstrack.MultiTracker(preset)
    boxes = np.c_[rng.uniform(-60, 330, (4, 2)), np.exp(rng.uniform(-2, 6, (4, 2))) * (rng.uniform(size=(4, 2)) > 0.1)]
    for _ in range(4):
        detections = np.c_[boxes * rng.uniform(0.9, 1.1, (4, 4)), rng.uniform(-1, 3, 4)]
        estimates = tracker.update(FRAME, detections).values()
        assert np.isfinite([(*each.box, each.confidence) for each in estimates]).all()


@all_presets
def test_a_correction_moves_the_box_and_it_stays_there(preset):
    path = make_path(40, {0: (60, 80), 39: (140, 100)})
    frames = draw_paths(path)
    tracker = mstrack.Tracker(frames[0], path[0] + (-8, -6, 0, 0), preset)
    for frame in frames[1:10]:
        tracker.update(frame)
    assert tracker.correct(frames[9], path[9]) == (tuple(path[9]), 1.0, False) == tracker.estimate
    assert compute_iou([tracker.update(frame).box for frame in frames[10:]], path[10:]).min() > (
        0.5 if preset == "classic" else 0.85
    )


@all_presets
def test_a_correction_ends_a_loss_and_keeps_what_was_learned(preset):
    tracker, moved = mstrack.Tracker(draw_target(BACKGROUND, BOX), BOX, preset), draw_target(BACKGROUND, OTHER_BOX)
    assert tracker.update(draw_target(BACKGROUND, BOX)).lost is False
    assert tracker.update(BACKGROUND).lost
    tracker.correct(BACKGROUND, OTHER_BOX)  # a model that started again here would know only the background
    assert tracker.state is mstrack.TrackState.TRACKING
    shifted_box = np.add(OTHER_BOX, (6, 4, 0, 0))
    tracker.update(moved)
    assert compute_iou(tracker.update(draw_target(BACKGROUND, shifted_box)).box, shifted_box) > 0.7


def test_a_correction_to_another_object_or_from_a_flat_region_is_followed():
    path = make_path(20, {0: (200, 150), 19: (160, 170)})
    first = draw_target(BACKGROUND, BOX)
    first[:60, 200:] = 90
    frames = [draw_target(first, box, seed=5, low=(150, 0, 0), high=(255, 90, 160)) for box in path]
    for box in BOX, (250, 20, 10, 10):
        tracker = mstrack.Tracker(frames[0], box)
        tracker.update(frames[0])
        tracker.correct(frames[0], path[0])
        assert compute_iou([tracker.update(frame).box for frame in frames[1:]], path[1:]).min() > 0.7


def test_correcting_by_id_checks_its_arguments():
    tracker = mstrack.MultiTracker()
    tracker.add(FRAME, BOX)
    assert tracker.correct(1, FRAME, OTHER_BOX).box == OTHER_BOX
    with pytest.raises(ValueError, match="no target 2"):
        tracker.correct(2, FRAME, BOX)
    with pytest.raises(ValueError, match="outside the 320 x 240 image"):
        tracker.correct(1, FRAME, (400, 0, 10, 10))


@given(st.integers(0, 10_000))
def test_the_prediction_index_finds_what_a_full_scan_does(seed):
    rng = np.random.default_rng(seed)
    query, *poses = (
        mstrack.Pose(*row) for row in np.c_[rng.uniform(0, 100, (40, 2)), rng.uniform(10, 40, (40, 2))].tolist()
    )
    index = PredictionIndex(
        [(key, mstrack.TrackPrediction(pose, 1.0, False, key % 5 > 0)) for key, pose in enumerate(poses)]
    )
    expected = {
        key
        for key, pose in enumerate(poses)
        if key % 5 and query.compute_distance(pose) <= 1 and abs(np.log(pose.w * pose.h / 500)) < np.log(MAX_AREA_RATIO)
    }
    assert {key for key, _ in index.find_near(query, 1.0, 500.0)} == expected


def test_a_discarded_multi_tracker_frees_its_tracks_without_garbage_collection():
    tracker = mstrack.MultiTracker()
    references = [weakref.ref(tracker.trackers[tracker.add(FRAME, BOX)]) for _ in range(2)]
    gc.disable()
    try:
        del tracker
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
