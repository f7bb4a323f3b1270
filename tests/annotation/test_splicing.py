"""Splitting and joining tracks."""

import itertools
import json
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mstrack
from mstrack.core.boxes import compute_iou
from tests.annotation import test_duplicates
from tests.annotation.helpers import TRUE_BOXES, get_states
from tests.fuzzing import mutate_json, try_parse
from tests.synthetic import RETURNING_PATH, draw_paths, make_path


def read_labels(project, track_id):
    """Return for each frame its box, or else its state."""
    return [row.box if row.state in ("keyframe", "tracked") else row.state for row in project.rows(track=track_id)]


def read_content(project):
    return project.tracks(), project.keyframes(), list(project.rows()), project.doubtful(count=1000)


def list_state_runs(project, track_id):
    states = [label if isinstance(label, str) else "box" for label in read_labels(project, track_id)]
    return [(state, len(list(run))) for state, run in itertools.groupby(states)]


def assert_undo_and_redo_restore(project, before, edit_count=1):
    after = read_content(project)
    for replay, expected in (project.undo, before), (project.redo, after):
        assert all(replay() for _ in range(edit_count))
        increments, pending_count = [], project.pending()
        mstrack.fill(project, increments.append)
        assert (read_content(project), sum(increments)) == (expected, pending_count)


# Before the first keyframe, on a keyframe, in a closed span, in and after lost frames, and after the last keyframe.
@pytest.mark.parametrize("frame", [1, 3, 5, 6, 12, 20, 26, 30, 34, 50, 55, 59])
def test_a_split_changes_no_box_and_a_join_reverts_it(project, frame):
    before, labels = read_content(project), read_labels(project, 1)
    assert (project.split_track(1, frame), project.tracks(), project.pending()) == (2, {1: "thing", 2: "thing"}, 0)
    assert read_labels(project, 1) == labels[:frame] + ["hidden"] * (60 - frame)
    assert read_labels(project, 2) == ["hidden"] * frame + labels[frame:]
    assert project.describe_undo() == (f"the split of track 1 in frame {frame}", 1, frame)
    assert_undo_and_redo_restore(project, before)

    before, (key, other) = read_content(project), (1, 2) if frame % 2 else (2, 1)
    project.join_tracks(key, other)
    assert (list(project.tracks()), read_labels(project, key)) == ([key], labels)
    assert project.describe_undo().text == f"the joining of track {other} to track {key}"
    assert_undo_and_redo_restore(project, before)
    mstrack.Project(project.path).close()


def test_a_split_keeps_confidences_and_review_frames(project):
    rows, doubts = list(project.rows(12)), project.doubtful()
    project.split_track(1, 12)
    assert [row._replace(id=1) for row in project.rows(12, track=2)] == [rows[0]._replace(state="keyframe"), *rows[1:]]
    assert project.doubtful()[0] == doubts[0]._replace(id=2)


def test_an_id_swap_is_repaired_without_redrawing(create_project):
    # The objects meet in frame 30 and turn back, but each track is drawn as if they had passed each other.
    left, right = (make_path(60, {0: (x, y), 30: (140, y), 59: (x, y)}) for x, y in ((20, 96), (260, 108)))
    keyframes = [(0, 1, left[0]), (0, 2, right[0]), (59, 1, right[59]), (59, 2, left[59])]
    project = create_project(draw_paths(left, right), *keyframes)
    project.rename_track(2, "other")
    before, first, second = read_content(project), read_labels(project, 1), read_labels(project, 2)
    tails = [project.split_track(track_id, 30) for track_id in (1, 2)]
    project.join_tracks(1, tails[1])
    project.join_tracks(2, tails[0])
    assert (project.tracks(), project.pending()) == ({1: "thing", 2: "other"}, 0)
    assert [read_labels(project, track_id) for track_id in (1, 2)] == [
        first[:30] + second[30:],
        second[:30] + first[30:],
    ]
    for track_id, path in (1, left), (2, right):
        labels = read_labels(project, track_id)
        assert min(compute_iou(labels[frame], path[frame]) for frame in np.r_[:22, 39:60]) > 0.7
    assert_undo_and_redo_restore(project, before, 4)


def test_an_edit_refills_a_divided_span_and_its_undo_restores_the_rows(project):
    project.split_track(1, 12)
    before = read_content(project)
    project.set_keyframe(2, 15, TRUE_BOXES[15] + 3)
    assert project.pending() == 8
    mstrack.fill(project)
    assert_undo_and_redo_restore(project, before)


@pytest.mark.parametrize("frame", range(21, 32, 2))
def test_a_split_turns_no_duplicate_into_a_label(create_project, frame):
    project = create_project(test_duplicates.FRAMES, *test_duplicates.KEYFRAMES)
    project.set_keyframe(1, 79, (10, 10, 40, 32))
    project.set_keyframe(1, 78, None)
    mstrack.fill(project)
    labels = read_labels(project, 1)
    project.split_track(1, frame)
    assert get_states(project, 3, range(35, 78)) == {"lost"}
    assert read_labels(project, 1)[:frame] == labels[:frame]


def test_a_join_of_two_tracks_on_one_object_keeps_the_keyframes_of_both(create_project):
    path = test_duplicates.FRONT_PATH
    project = create_project(draw_paths(path), (0, 1, path[0]), (40, 2, path[40]), (79, 2, path[79] + 1))
    project.join_tracks(1, 2)
    assert [(keyframe.frame, keyframe.box) for keyframe in project.keyframes() if keyframe.frame in (0, 40, 79)] == [
        (0, tuple(path[0])),
        (40, tuple(path[40])),
        (79, tuple(path[79] + 1)),
    ]
    assert compute_iou(read_labels(project, 1), path).min() > 0.8


def test_a_join_restores_the_boxes_that_were_duplicates_of_each_other(create_project):
    path = test_duplicates.FRONT_PATH
    keyframes = (0, 1, path[0]), (30, 1, path[30]), (60, 1, None), (0, 2, None), (20, 2, path[20])
    project = create_project(draw_paths(path), *keyframes)
    project.database.save_resolution(1, [(range(40, 50), 40)], [])
    project.database.save_resolution(2, [(range(40, 50), 40)], [])
    project.join_tracks(1, 2)
    assert list_state_runs(project, 1) == [("box", 80)]


def test_a_gap_is_lost_if_a_track_that_adjoins_it_is_lost(create_project):
    path = make_path(60, {0: (20, 100), 59: (200, 100)})
    frames = draw_paths(np.where((np.arange(60)[:, None] // 10) % 2 == 0, path, np.nan))
    project = create_project(frames, (0, 1, path[0]), (20, 1, None), (0, 2, None), (20, 2, path[20]), (30, 2, None))
    project.import_keyframes([(0, 3, "", None), (40, 3, "", path[40])])
    mstrack.fill(project)
    project.join_tracks(2, 1)
    project.join_tracks(2, 3)
    expected = ["box", "lost", "box", "hidden", "box", "lost"]
    assert list_state_runs(project, 2) == [(state, 10) for state in expected]


def test_a_split_keeps_the_proposed_return_of_a_span_that_has_boxes(create_project):
    project = create_project(draw_paths(RETURNING_PATH), (0, 1, RETURNING_PATH[0]))
    labels = read_labels(project, 1)
    project.split_track(1, 5)
    assert (read_labels(project, 2)[5:], project.database.get_proposals(100)) == (labels[5:], {2: "return"})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda project: project.split_track(1, 0), "track 1 has no box before frame 0"),
        (lambda project: project.split_track(2, 45), "track 2 has no box from frame 45 on"),
        (lambda project: project.split_track(1, 60), "frame 60 is not in the video"),
        (lambda project: project.split_track(9, 5), "there is no track 9"),
        (lambda project: project.split_track(3, 5), "track 3 is not filled yet"),
        (lambda project: project.join_tracks(1, 3), "track 3 is not filled yet"),
        (lambda project: project.join_tracks(1, 1), "with itself"),
        (lambda project: project.join_tracks(1, 2), "tracks 1 and 2 are on different objects in frames 40 to 41"),
    ],
)
def test_a_refused_edit_changes_nothing(project, edit, message):
    project.import_keyframes((frame, 2, "", (9, 9, 20, 20) if frame in (40, 41) else None) for frame in (0, 40, 41, 42))
    mstrack.fill(project)
    project.add_track("pending", 0, TRUE_BOXES[0])
    before = read_content(project), project.revision
    with pytest.raises(ValueError, match=message):
        edit(project)
    assert (read_content(project), project.revision) == before


def test_a_corrupt_retained_span_is_reported(project):
    project.split_track(1, 12)
    project.database.query("UPDATE retained_spans SET result = x'00'")
    assert (project.undo(), project.redo()) == (True, True)
    with pytest.raises(ValueError, match="is damaged"):
        mstrack.fill(project)


@pytest.mark.parametrize("frame", [23, 33, 50, 76])
def test_a_split_releases_no_duplicate_of_another_track(create_project, frame):
    project = create_project(test_duplicates.FRAMES, *test_duplicates.KEYFRAMES[:2])
    project.import_keyframes((79, track_id, "", (10, 60 * track_id, 40, 32)) for track_id in (1, 2))
    project.import_keyframes((78, track_id, "", None) for track_id in (1, 2))
    mstrack.fill(project)
    before, lost_rows = read_content(project), {(row.frame, row.id) for row in project.rows() if row.state == "lost"}
    assert len(lost_rows) > 40
    for track_id in 1, 2:
        new_id = project.split_track(track_id, frame)
        rows = (row for row in project.rows() if row.state in ("tracked", "keyframe"))
        assert not lost_rows & {(row.frame, track_id if row.id == new_id else row.id) for row in rows}
        assert_undo_and_redo_restore(project, before)
        project.undo()
        mstrack.fill(project)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_mutated_retained_span_is_usable_or_reported(project, data):
    if len(project.tracks()) == 1:
        project.split_track(1, 12)
    with project.take_snapshot() as copy:
        ((blob,),) = copy.database.query("SELECT result FROM retained_spans WHERE start = 12")
        content = json.dumps(data.draw(mutate_json(json.loads(zlib.decompress(blob)))))
        copy.database.query("UPDATE retained_spans SET result = ? WHERE start = 12", zlib.compress(content.encode()))
        assert (copy.undo(), copy.redo()) == (True, True)
        rows = try_parse(lambda: mstrack.fill(copy) or list(copy.rows(12, 20, 2)), "is damaged") or []
        for row in rows:
            assert row.state in ("keyframe", "tracked", "lost", "hidden")
            assert np.isfinite([*row.box, row.confidence]).all()
