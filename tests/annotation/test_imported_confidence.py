"""A tracker's doubtful box does not become a certain label by being imported."""

import logging

import pytest

import mstrack
from tests.annotation.helpers import TRUE_BOXES

CONFIDENCES = [0.9, 0.9, 0.25, 0.5, 0.125, 0.25, 1.0, 0.375]


@pytest.fixture
def import_table(clip, tmp_path):
    """A function that imports a table with `confidences` in the first frames, and hides the object after them."""

    def run_import(confidences, state="tracked"):
        rows = [[state, frame, 1, *TRUE_BOXES[frame], confidence] for frame, confidence in enumerate(confidences)]
        lines = [",".join(map(str, row)) for row in [*rows, ["hidden", len(rows), 1, "", "", "", "", ""]]]
        (tmp_path / "tracks.csv").write_text("\n".join(["state,frame,id,x,y,w,h,confidence", *lines]))
        mstrack.annotate_video(clip, tmp_path / "imported.mstrack", tmp_path / "tracks.csv")

    return run_import


@pytest.fixture
def project(clip, tmp_path):
    with mstrack.Project(tmp_path / "imported.mstrack", clip) as opened:
        yield opened


def get_confidences(project, track_id=1):
    mstrack.fill(project)
    return [row.confidence for row in project.rows(track=track_id, hidden=False)]


def test_doubtful_boxes_are_listed_for_review_and_left_out_of_a_dataset(project, import_table, tmp_path):
    import_table(CONFIDENCES)
    assert get_confidences(project) == CONFIDENCES
    assert project.doubtful() == [(4, 1, 1.625), (2, 1, 0.75), (7, 1, 0.625)]
    mstrack.export(project.path, "yolo", tmp_path / "dataset", val=0)
    paths = sorted((tmp_path / "dataset/labels").iterdir())
    assert [int(path.stem[-6:]) for path in paths if path.read_text()] == [0, 1, 3, 6]


def test_a_keyframe_makes_a_box_certain_and_undo_reverts_that(project, import_table):
    import_table(CONFIDENCES)
    project.set_keyframe(1, 4, TRUE_BOXES[4])
    assert get_confidences(project) == [*CONFIDENCES[:4], 1, *CONFIDENCES[5:]]
    project.undo()
    assert get_confidences(project) == CONFIDENCES


def test_confidences_survive_a_split_and_a_round_trip_through_csv(project, import_table, clip, tmp_path):
    import_table(CONFIDENCES)
    project.split_track(1, 4)
    mstrack.export(project.path, "csv", tmp_path / "exported.csv")
    mstrack.annotate_video(clip, tmp_path / "copy.mstrack", tmp_path / "exported.csv")
    with mstrack.Project(tmp_path / "copy.mstrack") as copy:
        assert (get_confidences(copy), get_confidences(copy, 2)) == (CONFIDENCES[:4], CONFIDENCES[4:])


def test_importing_again_applies_new_confidences_without_a_conflict(project, import_table, caplog):
    import_table([1] * len(CONFIDENCES))
    project.set_keyframe(1, 2, TRUE_BOXES[2] + 1)
    import_table(CONFIDENCES)
    assert get_confidences(project) == [*CONFIDENCES[:2], 1, *CONFIDENCES[3:]]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_the_confidence_column_of_another_table_is_ignored(project, import_table):
    import_table(["high", 3, 0.1], state="")
    assert get_confidences(project) == [1, 1, 1]
