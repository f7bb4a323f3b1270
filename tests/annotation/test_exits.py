"""Objects that leave the image, and what appears afterward."""

import json

import numpy as np
import pytest

import mstrack
from mstrack.annotation import propagation
from mstrack.core.boxes import compute_iou
from tests.annotation.helpers import get_states
from tests.synthetic import RETURNING_PATH, draw_paths, make_path

FRAMES = draw_paths(RETURNING_PATH)
BEFORE_EXIT, OUTSIDE, AFTER_RETURN = range(1, 17), range(25, 67), range(88, 109)


@pytest.fixture(params=["forward", "backward"])
def open_project(request, create_project):
    """A project with one keyframe, and a function that maps frames of RETURNING_PATH to those of its video."""
    if request.param == "forward":
        return create_project(FRAMES, (0, 1, RETURNING_PATH[0])), lambda frames: frames
    project = create_project(FRAMES[::-1], (109, 1, RETURNING_PATH[0]))
    return project, lambda frames: range(110 - frames.stop, 110 - frames.start)


def get_states_by_part(project, map_frames):
    return [get_states(project, 1, map_frames(frames)) for frames in (BEFORE_EXIT, OUTSIDE, AFTER_RETURN)]


def test_an_open_span_stops_at_the_exit_and_proposes_the_return(open_project):
    project, map_frames = open_project
    assert get_states_by_part(project, map_frames) == [{"tracked"}, {"hidden"}, {"lost"}]
    frame = project.doubtful()[0].frame
    assert project.database.get_proposals(frame) == {1: "return"}
    true_box = RETURNING_PATH[map_frames(range(frame, frame + 1)).start]
    assert compute_iou(next(project.rows(frame)).box, true_box) > 0.7


def test_accepting_a_return_labels_it_and_hides_the_absence(open_project):
    project, map_frames = open_project
    row = next(project.rows(project.doubtful()[0].frame))
    project.set_keyframe(1, row.frame, row.box)
    mstrack.fill(project)
    assert [states - {"keyframe"} for states in get_states_by_part(project, map_frames)] == [
        {"tracked"},
        {"hidden"},
        {"tracked"},
    ]


def test_rejecting_a_return_is_one_edit(open_project):
    project, map_frames = open_project
    before = list(project.rows())
    project.reject_return(1, project.doubtful()[0].frame)
    mstrack.fill(project)
    assert get_states_by_part(project, map_frames) == [{"tracked"}, {"hidden"}, {"hidden"}]
    assert project.database.get_lost_frames() == []
    with pytest.raises(ValueError, match="track 1 has no proposed return in frame 50"):
        project.reject_return(1, 50)
    project.undo()
    mstrack.fill(project)
    assert list(project.rows()) == before


def test_one_rejection_covers_every_look_alike(create_project):
    path = make_path(200, {0: (200, 100), 30: (350, 100), 45: (350, 100), 75: (220, 100), 105: (350, 100)})
    second_path = make_path(200, {130: (350, 100), 170: (190, 100), 199: (150, 100)})
    project = create_project(draw_paths(path, second_path), (0, 1, path[0]))
    assert [get_states(project, 1, frames) for frames in (range(72, 80), range(170, 200))] == [{"lost"}] * 2
    project.reject_return(1, project.doubtful()[0].frame)
    mstrack.fill(project)
    assert get_states(project, 1, range(25, 200)) == {"hidden"}


def test_a_visit_between_two_keyframes_is_proposed_and_can_be_rejected(create_project):
    frames = FRAMES + FRAMES[::-1]
    project = create_project(frames, (0, 1, RETURNING_PATH[0]), (219, 1, RETURNING_PATH[0]))
    parts = BEFORE_EXIT, OUTSIDE, range(90, 130), range(153, 195), range(203, 219)
    assert [get_states(project, 1, part).pop() for part in parts] == ["tracked", "hidden", "lost", "hidden", "tracked"]
    project.reject_return(1, 110)
    mstrack.fill(project)
    assert [get_states(project, 1, part) for part in (range(25, 195), parts[-1])] == [{"hidden"}, {"tracked"}]


def test_a_proposed_return_is_neither_a_label_nor_background(create_project, tmp_path):
    mstrack.export(create_project(FRAMES, (0, 1, RETURNING_PATH[0])), "coco", tmp_path / "coco.json")
    coco = json.loads((tmp_path / "coco.json").read_text())
    exported_frames = {image["frame_id"] for image in coco["images"]}
    assert exported_frames >= {*BEFORE_EXIT, *OUTSIDE[25:]}  # not the second after the exit
    assert exported_frames.isdisjoint(AFTER_RETURN)
    boxes = np.array([annotation["bbox"] for annotation in coco["annotations"]])
    assert len(boxes) < OUTSIDE.start
    assert (boxes[:, 0] + boxes[:, 2]).max() == pytest.approx(320)  # the boxes that slide out are clipped


def test_a_return_that_another_track_labels_needs_no_review(create_project):
    project = create_project(FRAMES, (0, 1, RETURNING_PATH[0]), (109, 2, RETURNING_PATH[109]))
    assert [get_states(project, 1, AFTER_RETURN), get_states(project, 2, BEFORE_EXIT)] == [{"hidden"}] * 2
    assert all(
        next(project.rows(frame, track=track_id)).state == "tracked" for frame, track_id, _ in project.doubtful()
    )
    project.remove_track(2)
    assert get_states(project, 1, AFTER_RETURN) == {"lost"}


def test_the_search_for_a_return_is_bounded(create_project, monkeypatch):
    monkeypatch.setattr(propagation, "MAX_SEARCH_LENGTH", 20)
    updates, update = [], mstrack.Tracker.update
    monkeypatch.setattr(mstrack.Tracker, "update", lambda *arguments: updates.append(0) or update(*arguments))
    project = create_project(FRAMES, (0, 1, RETURNING_PATH[0]))
    assert len(updates) <= OUTSIDE.start + 20
    assert get_states(project, 1, range(OUTSIDE.start, 110)) == {"hidden"}


def test_a_track_can_start_at_a_frame(project):
    box = next(project.rows(3)).box
    project.start_track_at(1, 3, box)
    project.start_track_at(1, 3, box)
    mstrack.fill(project)
    assert [row.state for row in project.rows(0, 6)] == ["hidden"] * 3 + ["keyframe", "tracked", "keyframe"]
    assert project.describe_undo().text == "the keyframes of track 1 in frames 0 and 3"
    with pytest.raises(ValueError, match="cannot start in frame 10, because it has a keyframe in frame 3"):
        project.start_track_at(1, 10, box)
    project.undo()
    assert [keyframe.frame for keyframe in project.keyframes()] == [5, 20, 50]


def test_an_exit_by_a_doubtful_box_is_lost_and_not_background(create_project):
    path, twin = make_path(90, {0: (40, 100), 70: (360, 100)}), make_path(90, {0: (120, 100)})
    twin[40:] = np.nan
    project = create_project(draw_paths(twin, path), (0, 1, path[0]))
    assert get_states(project, 1, range(66, 90)) == {"lost"}


def test_an_absence_without_a_return_is_listed_for_review(create_project):
    project = create_project(FRAMES[:64], (0, 1, RETURNING_PATH[0]))
    assert project.doubtful()[0].frame in OUTSIDE
