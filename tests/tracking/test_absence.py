"""Knowing that the target is gone or swapped: borders, verification, rollback and confidence."""

import gc
import tracemalloc
from unittest import mock

import numpy as np
import pytest

import mstrack
from mstrack import TrackState
from mstrack.core.boxes import compute_iou, compute_visible_fraction
from mstrack.tracking.border import FrameBorder
from mstrack.tracking.checkpoint import ModelHistory
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.models.cue import LearningRates
from mstrack.tracking.parameters import PRESETS
from mstrack.tracking.pose import IDENTITY_WARP, Pose
from mstrack.tracking.redetection.hypotheses import HypothesisSet
from mstrack.tracking.redetection.scene import SceneMemory
from mstrack.tracking.reframing import Reframer
from mstrack.tracking.state import ScoreBaseline
from mstrack.tracking.workspace import Workspace
from tests.synthetic import RETURNING_PATH, draw_paths, draw_target, make_background, make_path

robust_and_fast = pytest.mark.parametrize("preset", ["robust", "fast"])
PARAMETERS = PRESETS["robust"]


def track_frames(frames, box, preset="robust"):
    """Return the boxes, confidences and states, as arrays."""
    tracker = mstrack.Tracker(frames[0], box, preset)
    rows = [
        (*tracker.estimate[:2], tracker.state),
        *((*tracker.update(frame)[:2], tracker.state) for frame in frames[1:]),
    ]
    return [np.array(column) for column in zip(*rows, strict=True)]


@robust_and_fast
@pytest.mark.parametrize("end", [(400, 100), (-120, 100), (140, -120), (140, 330), (380, 300)])
def test_a_box_slides_out_with_its_target_and_keeps_its_size(preset, end):
    path = make_path(80, {0: (140, 100), 79: end})
    boxes, _, states = track_frames(draw_paths(path), path[0], preset)
    fractions = compute_visible_fraction(path, 320, 240)
    assert compute_iou(boxes, path)[fractions > 0.3].min() > 0.7
    assert set(states[fractions == 0][1:]) == {TrackState.OUT_OF_VIEW}
    assert boxes[-1, 2:] == pytest.approx(path[0, 2:], rel=0.12)


@robust_and_fast
def test_a_target_is_found_as_it_returns(preset):
    boxes, _, states = track_frames(draw_paths(RETURNING_PATH), RETURNING_PATH[0], preset)
    assert set(states[26:67]) == {TrackState.OUT_OF_VIEW}
    assert compute_iou(boxes, RETURNING_PATH)[82:].min() > 0.7


@robust_and_fast
def test_a_target_is_found_after_it_returns_by_another_border(preset):
    path = make_path(130, {0: (200, 100), 30: (350, 100), 70: (350, 100), 71: (-50, 150), 129: (150, 150)})
    boxes, _, _ = track_frames(draw_paths(path), path[0], preset)
    assert compute_iou(boxes, path)[-20:].min() > 0.7


@robust_and_fast
def test_a_target_may_stay_half_outside_the_frame(preset):
    path = make_path(200, {0: (240, 100), 30: (300, 100), 170: (300, 100), 199: (240, 100)})
    boxes, _, _ = track_frames(draw_paths(path), path[0], preset)
    assert compute_iou(boxes, path).min() > 0.65


@robust_and_fast
def test_a_twin_that_was_in_the_scene_is_not_a_return(preset):
    path, twin = make_path(120, {0: (200, 100), 30: (350, 100)}), make_path(120, {0: (265, 170)})
    _, confidences, states = track_frames(draw_paths(twin, path), path[0], preset)
    assert set(states[26:]) == {TrackState.OUT_OF_VIEW}
    assert not confidences[26:].any()


@robust_and_fast
def test_a_target_that_vanishes_inside_the_frame_is_lost_and_not_out_of_view(preset):
    frames = draw_paths(make_path(10, {0: (140, 100)})) + [make_background()] * 30
    assert set(track_frames(frames, (140, 100, 40, 32), preset)[2][10:]) == {TrackState.LOST}


def test_confidence_stays_low_after_crossing_a_twin():
    path, twin = make_path(150, {0: (40, 100), 70: (250, 100)}), make_path(150, {0: (150, 100)})
    _, confidences, _ = track_frames(draw_paths(twin, path), path[0])
    assert confidences[:10].min() > 0.8
    assert confidences[45:].max() < 0.7
    assert track_frames(draw_paths(path), path[0])[1].min() > 0.8


@robust_and_fast
@pytest.mark.parametrize("noise", [0, 3])
def test_a_flat_region_is_never_tracked(preset, noise):
    frames = np.random.default_rng(0).normal(90, noise, (30, 240, 320, 3)).astype(np.uint8)
    _, confidences, states = track_frames(frames, (50, 50, 40, 40), preset)
    assert set(states[1:]) == {TrackState.LOST}
    assert not confidences[1:].any()


@robust_and_fast
def test_a_box_of_one_pixel_is_never_tracked(preset):
    assert set(track_frames([make_background()] * 10, (100, 100, 1, 1), preset)[2][1:]) == {TrackState.LOST}


def test_the_scene_contains_what_was_beside_the_target_but_not_the_target():
    background = draw_target(make_background(), (200, 60, 40, 32), seed=2)
    scene = SceneMemory(
        FrameContext(draw_target(background, (60, 100, 40, 32))), Pose(80, 116, 40, 32), PARAMETERS.scene
    )
    frame = FrameContext(draw_target(background, (130, 170, 40, 32)))
    assert scene.contains_object(frame, Pose(220, 76, 40, 32))
    assert not scene.contains_object(frame, Pose(150, 186, 40, 32))


@pytest.mark.parametrize("trusted_frame_count", [0, 30])
def test_what_was_learned_in_doubt_is_undone_until_the_doubt_has_passed(trusted_frame_count):
    frame, workspace = FrameContext(draw_target(make_background(), (60, 100, 40, 32))), Workspace()
    pose, wrong_pose = Pose(80, 116, 40, 32), Pose(240, 60, 50, 50)
    appearance, baseline = AppearanceModel(frame, pose, PARAMETERS, workspace), ScoreBaseline(1.0, PARAMETERS.score)
    history = ModelHistory(appearance, SceneMemory(frame, pose, PARAMETERS.scene), baseline, PARAMETERS.identity)
    initial_score = appearance.find_candidate(frame, pose, workspace).score
    for probability in [0.6] * 20 + [1.0] * trusted_frame_count:
        history.observe_frame(pose, probability)
        patch = appearance.extractor.extract_patch(frame, wrong_pose, workspace)
        appearance.update_models(patch, IDENTITY_WARP, LearningRates(1.0, 1.0, True), workspace)
    restored_pose = history.roll_back(wrong_pose)
    is_restored = appearance.find_candidate(frame, pose, workspace).score == initial_score
    assert (restored_pose, is_restored) == ((wrong_pose, False) if trusted_frame_count else (pose, True))


def test_memory_stays_flat_over_many_exits():
    frames = draw_paths(RETURNING_PATH)
    tracker, sizes = mstrack.Tracker(frames[0], RETURNING_PATH[0]), []
    tracemalloc.start()
    try:
        for _ in range(5):
            for frame in frames + frames[::-1]:
                tracker.update(frame)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 50_000


def test_a_similar_car_that_enters_later_never_gets_a_high_confidence(data):
    frames = [frame.image for frame in mstrack.open_video(data / "footage/car-detection.mp4").frames(75)]
    _, confidences, _ = track_frames(frames, (269, 127, 190, 295))
    assert confidences[:15].min() > 0.8
    assert confidences[35:].max() < 0.8  # the car has left by frame 110


def test_a_long_absence_searches_under_two_patches_a_frame():
    frames = draw_paths(make_path(150, {0: (200, 100), 30: (350, 100)}))
    tracker = mstrack.Tracker(frames[0], (200, 100, 40, 32))
    list(map(tracker.update, frames[1:70]))
    with mock.patch.object(
        AppearanceModel, "find_candidate", autospec=True, side_effect=AppearanceModel.find_candidate
    ) as spy:
        assert all(tracker.update(frame).lost for frame in frames[70:])
    assert 80 <= spy.call_count < 160


@pytest.mark.parametrize("y", [20, 190])
def test_a_target_is_found_when_it_returns_elsewhere_on_the_same_border(y):
    path = make_path(140, {0: (200, 100), 30: (350, 100), 90: (350, y), 139: (154, y)})
    frames = draw_paths(path)
    estimate = list(map(mstrack.Tracker(frames[0], path[0]).update, frames[1:]))[-1]
    assert not estimate.lost
    assert compute_iou(estimate.box, path[-1]) > 0.7


def add_candidates(*rows):
    """Return the last hypothesis of (frame number, x, sidelobe ratio) rows. The target was last seen at x = 300."""
    last_pose = Pose(300, 120, 40, 40)
    hypotheses = HypothesisSet(FrameBorder(last_pose, (320, 240)))
    return [
        hypotheses.add_candidate(Candidate(last_pose.move_to(x, 120), 1, 1, None, 1, ratio), last_pose, frame_number)
        for frame_number, x, ratio in rows
    ][-1]


def test_a_chain_of_candidates_keeps_its_least_distances_and_mean_sidelobe_ratio():
    hypothesis = add_candidates((1, 280, 0.2), (2, 260, 0.4), (2, 100, 0.9), (4, 240, 0.6))
    assert hypothesis[2:] == pytest.approx((3, 0.4, 0.5, 1.0))


@pytest.mark.parametrize(("frame_number", "x"), [(1, 260), (5, 260), (2, 240)], ids=["same frame", "late", "far"])
def test_an_unrelated_candidate_starts_a_new_chain(frame_number, x):
    hypothesis = add_candidates((1, 280, 0.2), (frame_number, x, 0.6))
    assert hypothesis[2:] == pytest.approx((1, 0.6, (300 - x) / 40, (320 - x) / 40))


def reframe_box(box, *, has_returned=True):
    """Return the poses that a `Reframer` proposes in 100 frames, for `box` on a target at (120, 90, 72, 48)."""
    reference, pose = (Pose.from_box(mstrack.Box(*each)) for each in ((120, 90, 72, 48), box))
    frame, workspace = FrameContext(draw_target(make_background(), reference.to_box())), Workspace()
    appearance = AppearanceModel(frame, reference, PARAMETERS, workspace)
    correlation = appearance.template.compute_initial_correlation(
        appearance.extractor.extract_patch(frame, pose, workspace)
    )
    reframer = Reframer(appearance, PARAMETERS.reframing)
    if has_returned:
        reframer.start()
    return list(filter(None, (reframer.find_pose(frame, pose, reference, correlation, workspace) for _ in range(100))))


@pytest.mark.parametrize("box", [(120, 90, 46, 48), (146, 90, 46, 48), (120, 106, 72, 32), (128, 95, 56, 38)])
def test_a_box_on_a_part_of_the_target_is_enlarged_only_after_a_return(box):
    assert compute_iou(reframe_box(box)[0].to_box(), (120, 90, 72, 48)) > 0.9
    assert reframe_box(box, has_returned=False) == []


@pytest.mark.parametrize("box", [(120, 90, 72, 48), (20, 170, 46, 48)], ids=["whole target", "background"])
def test_a_box_is_not_enlarged_without_a_better_match(box):
    assert reframe_box(box) == []
