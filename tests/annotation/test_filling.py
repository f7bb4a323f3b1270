"""Filling spans: propagation, fusion and scheduling."""

import threading

import numpy as np
import pytest

import mstrack
from mstrack.annotation import filling, fusion, pass_cache, propagation
from mstrack.annotation.keyframes import Keyframe
from mstrack.annotation.trajectory import Trajectory
from mstrack.core.boxes import compute_iou
from mstrack.video import file, frame_cache, prefetch
from tests.annotation.helpers import HIDDEN_FRAMES, TRUE_BOXES
from tests.synthetic import encode_video, make_linear_motion_clip


def test_fills_between_before_and_after_and_marks_the_lost_span(project):
    rows = list(project.rows())
    assert [(row.frame, row.time) for row in rows] == [(index, index / 25) for index in range(60)]
    assert [(row.frame, row.box) for row in rows if row.state == "keyframe"] == [
        (index, tuple(TRUE_BOXES[index])) for index in (5, 20, 50)
    ]
    assert [row.frame for row in rows if row.state == "lost"] == list(HIDDEN_FRAMES)
    assert min(compute_iou(row.box, TRUE_BOXES[row.frame]) for row in rows if row.state != "lost") > 0.8
    assert 20 < project.doubtful()[0].frame < 50


def test_a_pass_that_reaches_the_far_keyframe_outweighs_one_that_fails():
    correct = Trajectory(TRUE_BOXES, np.full(60, 0.9), np.zeros(60, bool), np.zeros(60, bool))
    failed = correct._replace(boxes=TRUE_BOXES.copy())
    failed.boxes[15:, 1] += 100
    np.testing.assert_allclose(fusion.fuse_passes(failed, correct).boxes[30:], TRUE_BOXES[30:], atol=0.1)


def test_an_edit_refills_only_its_spans(project):
    before, increments = list(project.rows()), []
    project.set_keyframe(1, 12, TRUE_BOXES[12] + 2)
    assert project.pending() == 15
    mstrack.fill(project, increments.append)
    after = list(project.rows())
    assert (sum(increments), after[:6], after[20:], after[12].box) == (
        15,
        before[:6],
        before[20:],
        tuple(TRUE_BOXES[12] + 2),
    )


@pytest.mark.parametrize(("max_frame_count", "expected_origins"), [(1000, [12, 12]), (0, [5, 12, 12, 20])])
def test_an_edit_tracks_only_from_its_own_keyframe(project, monkeypatch, max_frame_count, expected_origins):
    monkeypatch.setattr(pass_cache, "MAX_FRAME_COUNT", max_frame_count)
    project.set_keyframe(1, 55, TRUE_BOXES[55])
    mstrack.fill(project)
    origins, tracker_type = [], propagation.Tracker
    monkeypatch.setattr(propagation, "Tracker", lambda image, box: origins.append(box.x) or tracker_type(image, box))
    project.set_keyframe(1, 12, TRUE_BOXES[12])
    mstrack.fill(project)
    assert sorted(origins) == TRUE_BOXES[expected_origins, 0].tolist()
    with mstrack.Project(project.path.with_name("new.mstrack"), project.video) as expected:
        expected.import_keyframes(project.keyframes())
        mstrack.fill(expected)
        assert (list(project.rows()), project.doubtful()) == (list(expected.rows()), expected.doubtful())


@pytest.mark.parametrize(
    ("cache_capacity", "keyframe_indices"), [(50, [199]), (8, [199]), (8, [0, 30, 65, 100, 135, 170, 199])]
)
def test_filling_decodes_each_frame_about_once(tmp_path, monkeypatch, cache_capacity, keyframe_indices):
    frames, boxes = make_linear_motion_clip(200, velocity=(0.5, 0))
    path = encode_video(tmp_path / "a.mp4", frames, options={"g": "40", "sc_threshold": "0", "bf": "0"})
    monkeypatch.setattr(frame_cache, "MAX_CACHE_FRAME_COUNT", cache_capacity)
    with mstrack.Project(tmp_path / "a.mstrack", path) as project:
        decoded, decode = [], file.decode_packets
        monkeypatch.setattr(file, "decode_packets", lambda *args: (decoded.append(0) or each for each in decode(*args)))
        project.import_keyframes(Keyframe(index, 1, "thing", boxes[index]) for index in keyframe_indices)
        mstrack.fill(project)
    assert 200 <= len(decoded) <= 200 + 4 * (prefetch.DEPTH + 1)


def test_the_user_can_hide_a_span(project):
    project.set_keyframe(1, 10, None)
    mstrack.fill(project)
    assert [row.frame for row in project.rows(0, 25) if row.state == "hidden"] == list(range(10, 20))


def test_an_edit_during_filling_is_not_overwritten(project):
    project.set_keyframe(1, 20, TRUE_BOXES[20] + 1)
    edits = iter([lambda: project.set_keyframe(1, 40, TRUE_BOXES[40])])
    mstrack.fill(project, lambda _: next(edits, lambda: None)())
    assert [row.frame for row in project.rows() if row.state == "keyframe"] == [5, 20, 40, 50]
    assert len(list(project.rows())) == 60


def test_stopping_keeps_finished_spans(project, monkeypatch):
    monkeypatch.setattr(frame_cache, "MAX_CACHE_FRAME_COUNT", 10)
    project.add_track("second", 30, (200, 20, 40, 40))
    stop = threading.Event()
    mstrack.fill(project, lambda _: stop.set() if project.pending() < 60 else None, stop)
    assert project.pending() == 30


@pytest.mark.parametrize("cache_capacity", [7, 300])
def test_tracks_share_their_frames_and_do_not_change_one_another(project, monkeypatch, cache_capacity):
    monkeypatch.setattr(frame_cache, "MAX_CACHE_FRAME_COUNT", cache_capacity)
    project.pass_cache = pass_cache.PassCache()
    decoded, decode = [], file.decode_packets
    monkeypatch.setattr(file, "decode_packets", lambda *args: (decoded.append(0) or each for each in decode(*args)))
    monkeypatch.setattr(prefetch, "DEPTH", 1)
    project.import_keyframes(
        Keyframe(index, track_id, "thing", TRUE_BOXES[index]) for index in (5, 20, 50) for track_id in range(2, 10)
    )
    mstrack.fill(project)
    assert [row.box for row in project.rows(track=9)] == [row.box for row in project.rows(track=1)]
    assert len(decoded) < 3 * len(TRUE_BOXES)


def test_a_long_span_has_provisional_rows_and_is_preempted_by_a_short_one(project, monkeypatch):
    monkeypatch.setattr(filling, "SHORT_SPAN_LENGTH", 10)
    monkeypatch.setattr(filling, "FORWARD_CHUNK_LENGTH", 5)
    scheduler, observations, increments = filling.FillScheduler(project), [], []
    track_id = project.add_track("second", 0, TRUE_BOXES[0])
    assert [row[2:] for row in scheduler.get_provisional_rows(0)][1:] == [
        (track_id, "second", tuple(TRUE_BOXES[0]), 1, "keyframe")
    ]
    assert len(scheduler.get_provisional_rows(3)) == 1

    def record_progress(count):
        increments.append(count)
        if sum(increments) == 10:
            observations.append(scheduler.get_provisional_rows(3)[1].box)
            assert (project.pending(), scheduler.count_remaining_frames()) == (60, 50)
            project.set_keyframe(1, 55, TRUE_BOXES[55])
        elif observations and project.pending() == 60:
            observations.append(sum(increments))

    scheduler.fill_pending_spans(record_progress, threading.Event())
    assert observations[0] == pytest.approx(next(project.rows(3, track=track_id)).box)
    assert (observations[1], sum(increments)) == (20, 70)  # the edit's 10 frames came next, and none was tracked twice
