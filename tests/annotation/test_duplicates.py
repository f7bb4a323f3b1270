"""Two tracks on one object."""

import numpy as np
import pytest

import mstrack
from mstrack.annotation.database import Overlaps
from mstrack.annotation.duplicates import is_one_object
from mstrack.core.boxes import compute_iou
from tests.annotation.helpers import get_states
from tests.synthetic import draw_paths, make_path

# The rear object moves behind the front one, and stays there. So its tracker continues on the front one.
FRONT_PATH = make_path(80, {0: (100, 60), 79: (220, 100)})
REAR_PATH = FRONT_PATH + make_path(80, {0: (0, 90), 30: (0, 0)}, size=(0, 0))
FRAMES, MERGED = draw_paths(REAR_PATH, FRONT_PATH), range(35, 79)
KEYFRAMES = (0, 1, REAR_PATH[0]), (0, 2, FRONT_PATH[0]), (79, 2, FRONT_PATH[79])


def test_a_track_gives_way_to_one_with_a_keyframe_on_the_object(create_project):
    project = create_project(FRAMES, *KEYFRAMES)
    assert [get_states(project, track_id, MERGED) for track_id in (1, 2)] == [{"lost"}, {"tracked"}]
    assert get_states(project, 1, range(1, 15)) == {"tracked"}
    frame, track_id, _ = project.doubtful()[0]
    assert (track_id, project.database.get_proposals(frame)) == (1, {1: "duplicate"})
    assert 15 < frame <= 30


def test_without_such_a_keyframe_at_most_one_track_keeps_the_object(create_project):
    project = create_project(FRAMES, *KEYFRAMES[:2])
    assert {"lost"} in [get_states(project, track_id, MERGED) for track_id in (1, 2)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2), (0, 2, 1)])
def test_the_result_does_not_depend_on_the_order_of_edits(create_project, order):
    expected, project = create_project(FRAMES, *KEYFRAMES), create_project(FRAMES)
    for frame, track_id, box in (KEYFRAMES[index] for index in order):
        project.import_keyframes([(frame, track_id, "thing", box)])
        mstrack.fill(project)
    assert (list(project.rows()), project.doubtful()) == (list(expected.rows()), expected.doubtful())


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: project.remove_track(2),
        lambda project: (project.set_keyframe(2, 10, None), mstrack.fill(project)),
        lambda project: (project.set_keyframe(1, 79, FRONT_PATH[79]), mstrack.fill(project)),
    ],
    ids=["remove the other track", "hide the other track", "keep both"],
)
def test_the_boxes_are_restored_by_an_edit_until_it_is_undone(create_project, edit):
    project = create_project(FRAMES, *KEYFRAMES)
    before = list(project.rows()), project.doubtful()
    edit(project)
    assert get_states(project, 1, MERGED) == {"tracked"}
    project.undo()
    mstrack.fill(project)
    assert (list(project.rows()), project.doubtful()) == before


def test_tracks_that_are_drawn_on_one_object_or_on_its_part_are_kept(create_project):
    part = FRONT_PATH[0] * (1, 1, 0.6, 0.6)
    keyframes = (0, 1, FRONT_PATH[0]), (50, 2, FRONT_PATH[50]), (0, 3, part)
    project = create_project(draw_paths(FRONT_PATH), *keyframes)
    assert {row.state for row in project.rows()} == {"keyframe", "tracked"}


def test_objects_that_cross_keep_their_boxes(create_project):
    paths = make_path(60, {0: (70, 100), 59: (190, 100)}), make_path(60, {0: (190, 104), 59: (70, 104)})
    keyframes = [(frame, index + 1, path[frame]) for index, path in enumerate(paths) for frame in (0, 22, 38, 59)]
    project = create_project(draw_paths(*paths), *keyframes)
    assert compute_iou(*(row.box for row in project.rows(30, 31))) > 0.5
    assert {row.state for row in project.rows()} == {"keyframe", "tracked"}


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ({0: (-12, 0), 99: (12, 0)}, False),
        ({0: (-12, 0), 8: (0, 0), 91: (0, 0), 99: (12, 0)}, True),
        ({0: (1, 0), 99: (3, 1)}, True),
        ({0: (12, 0)}, False),
    ],
    ids=["slow crossing", "joins and leaves", "drifts", "side by side"],
)
def test_a_long_overlap_is_one_object_unless_the_boxes_pass_each_other(offsets, expected):
    boxes, indices = make_path(100, {0: (0, 0), 99: (200, 50)}), np.arange(100)
    other_boxes = boxes + make_path(100, offsets, size=(0, 0))
    assert is_one_object(Overlaps(indices, boxes, other_boxes, *[np.ones(100)] * 4), indices) == expected


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_edits_gives_the_rows_of_a_new_project(create_project, seed):
    random, paths = np.random.default_rng(seed), (REAR_PATH, FRONT_PATH, REAR_PATH)
    project = create_project(FRAMES, *KEYFRAMES)
    for _ in range(12):
        frame, track_id, choice = int(random.integers(80)), int(random.integers(1, 4)), random.random()
        if choice < 0.25:
            project.undo()
        elif choice < 0.4 and track_id in project.tracks():
            project.remove_track(track_id)
        else:
            project.import_keyframes(
                [(frame, track_id, "thing", paths[track_id - 1][frame] if choice < 0.85 else None)]
            )
        if random.random() < 0.6:
            mstrack.fill(project)
    mstrack.fill(project)
    expected = create_project(FRAMES, *((frame, track_id, box) for frame, track_id, _, box in project.keyframes()))
    assert (list(project.rows()), project.doubtful()) == (list(expected.rows()), expected.doubtful())
