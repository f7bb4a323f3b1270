"""A correction is never undone silently."""

import multiprocessing
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

import mstrack
from mstrack.annotation.project import StaleEditError
from mstrack.batch.checkpoint import run_job
from mstrack.batch.manifest import Job
from tests.synthetic import ROOT, encode_video, make_linear_motion_clip

ROWS = {0: "0,1,fish,60,80,40,32", 4: "4,1,fish,70,85,40,32", 8: "8,1,fish,80,90,40,32"}
MOVED = 61, 81, 40, 32


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("merge") / "a.mp4", make_linear_motion_clip(10)[0])


@pytest.fixture(params=["annotate", "batch"])
def import_rows(request, video_path, tmp_path):
    """A function that writes rows to the keyframe file, imports it, and returns the warnings."""
    caplog = request.getfixturevalue("caplog")

    def run_import(*rows, name="keys.csv"):
        caplog.clear()
        (tmp_path / name).write_text("\n".join(["frame,id,label,x,y,w,h", *rows]))
        if request.param == "annotate":
            mstrack.annotate_video(video_path, tmp_path / "p.mstrack", tmp_path / name)
        else:
            job = Job(2, video_path, tmp_path / name, tmp_path / "p.mstrack", "csv", tmp_path / "out.csv")
            run_job(job, threading.Event())
        return caplog.text

    return run_import


@pytest.fixture
def project(import_rows, tmp_path):
    import_rows(*ROWS.values())
    with mstrack.Project(tmp_path / "p.mstrack") as opened:
        opened.set_keyframe(1, 0, MOVED)
        yield opened


def get_x_by_frame(project, track=1):
    return {keyframe.frame: keyframe.box.x for keyframe in project.keyframes(track)}


def test_a_rerun_keeps_moves_deletions_and_renames(project, import_rows):
    project.remove_keyframe(1, 4)
    project.rename_track(1, "trout")
    assert import_rows(*ROWS.values()) == ""
    assert import_rows(*ROWS.values(), "6,1,fish,75,87,40,32") == ""
    assert (get_x_by_frame(project), project.tracks()) == ({0: 61, 6: 75, 8: 80}, {1: "trout"})


def test_changes_and_deletions_in_the_file_are_applied_as_one_edit(project, import_rows):
    assert import_rows(ROWS[0].replace("fish", "pike"), "4,1,pike,71,85,40,32") == ""
    assert (get_x_by_frame(project), project.tracks()) == ({0: 61, 4: 71}, {1: "pike"})
    project.undo()
    assert (get_x_by_frame(project), project.tracks()) == ({0: 61, 4: 70, 8: 80}, {1: "fish"})


def test_a_conflict_keeps_the_correction_and_is_reported(project, import_rows):
    warning = import_rows("0,1,fish,58,80,40,32", ROWS[4], ROWS[8])
    assert "conflicts with the project's own edits, which were kept: the keyframe of track 1 in frame 0" in warning
    assert get_x_by_frame(project)[0] == 61


def test_a_removed_track_stays_removed_and_its_id_is_not_reused(project, import_rows):
    project.remove_track(1)
    assert project.add_track("stone", 0, MOVED) == 2
    assert "track 1 in frame 6" in import_rows(*ROWS.values(), "6,1,fish,75,87,40,32")
    assert project.tracks() == {2: "stone"}


def test_a_track_that_leaves_the_file_leaves_the_project(project, import_rows):
    import_rows(*ROWS.values(), "0,2,crab,9,9,20,20")
    import_rows(*ROWS.values())
    assert project.tracks() == {1: "fish"}


def test_two_objects_are_not_merged_under_one_id(project, import_rows):
    project.add_track("stone", 0, MOVED)
    assert "give it another id" in import_rows(*ROWS.values(), "5,2,crab,9,9,20,20")
    assert (project.tracks()[2], get_x_by_frame(project, 2)) == ("stone", {0: 61})


def test_a_copy_of_the_file_reverts_nothing(project, import_rows):
    project.remove_keyframe(1, 4)
    assert "were kept" in import_rows(*ROWS.values(), "", name="copy.csv")
    assert get_x_by_frame(project) == {0: 61, 8: 80}


def test_another_file_adds_and_replaces_and_says_so(project, import_rows):
    assert "replaced the keyframe of track 1 in frame 0" in import_rows("0,1,,59,80,40,32", name="other.csv")
    assert import_rows("6,1,,75,87,40,32") == ""  # the first name, with no keyframe in common
    assert (get_x_by_frame(project), project.tracks()) == ({0: 59, 4: 70, 6: 75, 8: 80}, {1: "fish"})


@pytest.fixture
def format_1_path(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "old.mstrack")) as database:
        database.executescript((ROOT / "tests/data/project-v1.sql").read_text())
        database.executescript("""
            UPDATE boxes SET state = 'hidden' WHERE frame BETWEEN 4 AND 7;
            INSERT INTO boxes VALUES (1, 8, 0.27, 0, 0, 0, 0, 1, 'hidden');
        """)
    return path


@pytest.mark.parametrize("is_writable", [True, False])
def test_migration_tells_lost_frames_from_hidden_ones(format_1_path, is_writable, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: is_writable)
    before = format_1_path.read_bytes()
    with mstrack.Project(format_1_path) as project:
        assert "".join(row.state[0] for row in project.rows()) == "ktttllllh"
        assert project.describe_undo() == ("the keyframe of track 1 in frame 8", 1, 8)
        assert project.describe_redo() == ("the renaming of track 1 from 'fish' to 'clown'", 1, None)
    assert (format_1_path.read_bytes() == before) != is_writable


def test_corrections_in_a_format_1_project_survive_a_rerun(format_1_path, tmp_path):
    with closing(sqlite3.connect(format_1_path)) as database:
        database.executescript("UPDATE history SET undone = 0; UPDATE tracks SET label = 'clown'")
    (tmp_path / "keys.csv").write_text("frame,id,label,x,y,w,h\n0,1,fish,48,166,64,38\n")
    mstrack.annotate_video(ROOT / "videos/demo.mp4", format_1_path, tmp_path / "keys.csv")
    with mstrack.Project(format_1_path) as project:
        assert project.tracks() == {1: "clown"}


def test_a_stale_edit_is_refused(video_path, tmp_path):
    with mstrack.Project(tmp_path / "p.mstrack", video_path) as first, mstrack.Project(first.path) as second:
        revision = second.revision
        first.add_track(" walker ", 0, MOVED)
        with pytest.raises(StaleEditError), second.expect_revision(revision):
            second.remove_track(1)
        assert second.tracks() == {1: "walker"}


def _create_project(barrier, video_path, directory, index):
    barrier.wait()
    mstrack.annotate_video(video_path, directory / "p.mstrack", directory / f"{index}.csv")


@pytest.mark.parametrize("attempt", range(3))
def test_processes_that_create_one_project_all_succeed(video_path, tmp_path, attempt):
    context = multiprocessing.get_context("forkserver")
    barrier, video_path = context.Barrier(3), shutil.copy(video_path, tmp_path)
    for index in range(3):
        (tmp_path / f"{index}.csv").write_text(f"frame,id,x,y,w,h\n0,{index},,,,\n" if index else "not keyframes")
    processes = [
        context.Process(target=_create_project, args=(barrier, video_path, tmp_path, index)) for index in range(3)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [1, 0, 0]
    with mstrack.Project(tmp_path / "p.mstrack") as project:
        assert list(project.tracks()) == [1, 2]
