"""The project file: history, durability, migration and locating the video."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import mstrack
from tests.annotation.helpers import DEMO_PATH, TRUE_BOXES
from tests.synthetic import (
    ROOT,
    corrupt_file,
    draw_paths,
    encode_video,
    make_background,
    make_numbered_frame,
    make_path,
    read_frame_number,
)


def test_undo_and_redo_survive_a_restart(project):
    before = list(project.rows())
    project.rename_track(1, "other")
    project.remove_keyframe(1, 20)
    project.remove_track(1)
    assert (project.tracks(), list(project.rows()), project.pending()) == ({}, [], 0)
    with mstrack.Project(project.path) as reopened:
        assert [reopened.undo() for _ in range(3)] == [True] * 3
        mstrack.fill(reopened)
        assert list(reopened.rows()) == before
        assert (reopened.redo(), reopened.tracks()) == (True, {1: "other"})
        reopened.add_track("new", 0, TRUE_BOXES[0])
        assert not reopened.can_redo


def test_a_new_project_ignores_the_journal_of_a_deleted_one(project, tmp_path):
    with project.database.transaction() as database:
        database.execute("PRAGMA cache_size = 1")  # so that the journal is written out, as before a commit
        database.executemany("INSERT INTO tracks VALUES (?, ?)", ((index, "x" * 1000) for index in range(2, 200)))
        shutil.copy(f"{project.path}-journal", tmp_path / "new.mstrack-journal")
    with mstrack.Project(tmp_path / "new.mstrack", project.video.path) as new:
        assert (new.tracks(), new.keyframes()) == ({}, [])


def test_finds_its_video_after_a_move_and_rejects_another(project, tmp_path):
    moved = tmp_path / "moved"
    moved.mkdir()
    shutil.copy(project.path, moved)
    (tmp_path / "clip.mp4").rename(moved / "clip.mp4")
    with mstrack.Project(moved / "p.mstrack") as reopened:
        assert len(reopened.video) == 60
    encode_video(moved / "clip.mp4", [make_background()] * 60)
    with mstrack.Project(moved / "p.mstrack") as reopened, pytest.raises(ValueError, match="different video"):
        _ = reopened.video


def test_a_version_1_project_opens_with_all_its_content(tmp_path):
    with closing(sqlite3.connect(tmp_path / "p.mstrack")) as database:
        database.executescript((ROOT / "tests/data/project-v1.sql").read_text())
    with mstrack.Project(tmp_path / "p.mstrack", DEMO_PATH) as old:
        assert old.keyframes() == [(0, 1, "fish", (48, 166, 64, 38)), (8, 1, "fish", None)]
        assert [row.state for row in old.rows()] == ["keyframe", *["tracked"] * 7]
        assert (old.pending(), len(old.doubtful()), old.redo(), old.tracks()) == (202, 1, True, {1: "clown"})
        assert (old.undo(), old.undo(), len(old.keyframes())) == (True, True, 1)


def test_a_version_2_project_opens_with_all_its_content(tmp_path):
    with closing(sqlite3.connect(tmp_path / "p.mstrack")) as database:
        database.executescript((ROOT / "tests/data/project-v2.sql").read_text())
    with mstrack.Project(tmp_path / "p.mstrack", DEMO_PATH) as old:
        assert [(keyframe.frame, bool(keyframe.box)) for keyframe in old.keyframes()] == [
            (0, 1),
            (6, 0),
            (8, 1),
            (12, 0),
        ]
        assert [row.state for row in old.rows()] == ["keyframe", *["tracked"] * 5]
        assert (old.pending(), len(old.doubtful()), old.has_masks) == (204, 1, False)
        assert old.describe_undo().text == "the keyframe of track 1 in frame 12"
        assert (old.redo(), old.tracks()) == (True, {1: "clown"})


@pytest.mark.parametrize(("version", "expected_frames"), [(1, range(8)), (2, [*range(6), *range(8, 12)])])
def test_a_migrated_project_gains_masks(tmp_path, version, expected_frames):
    with closing(sqlite3.connect(tmp_path / "p.mstrack")) as database:
        database.executescript((ROOT / f"tests/data/project-v{version}.sql").read_text())
    with mstrack.Project(tmp_path / "p.mstrack", DEMO_PATH) as old:
        rows = list(old.rows(0, 6))
        old.enable_masks()
        mstrack.fill(old)
        assert list(old.rows(0, 6)) == rows
        assert [frame for frame, _, mask in old.masks() if not mask.is_empty] == list(expected_frames)


def test_a_project_made_without_lost_frame_detection_keeps_its_frame_indices(tmp_path, monkeypatch):
    path = encode_video(tmp_path / "a.ts", [make_numbered_frame(index) for index in range(240)])
    corrupt_file(path)
    with monkeypatch.context() as patch:
        patch.setattr("mstrack.video.timestamps._with_lost_frames", lambda stamps: stamps)
        with mstrack.Project(tmp_path / "p.mstrack", path) as project:
            times = project.video.times.tolist()
    assert len(times) < len(mstrack.open_video(path)) == 240
    for video in path, None:
        with mstrack.Project(tmp_path / "p.mstrack", video) as project:
            assert project.video.times.tolist() == times
            assert read_frame_number(project.video.frame(project.length - 1).image) == 239


def test_a_newer_format_and_other_files_are_refused_untouched(project, clip):
    project.database.query("PRAGMA user_version = 5")
    with pytest.raises(ValueError, match="format version 5"):
        mstrack.Project(project.path)
    before = clip.read_bytes()
    with pytest.raises(ValueError, match="not an mstrack project"):
        mstrack.Project(clip, clip)
    assert clip.read_bytes() == before


def test_a_full_disk_loses_no_earlier_edit(project):
    before = project.keyframes()
    project.database.query("PRAGMA max_page_count = 1")
    with pytest.raises(ValueError, match="disk is full"):
        project.add_track("x" * 100_000, 0, TRUE_BOXES[0])
    assert (project.keyframes(), project.database.query("PRAGMA integrity_check")) == (before, [("ok",)])


def test_edits_are_atomic_when_the_process_is_killed(project):
    code = f"""
import itertools, mstrack
from mstrack.annotation.keyframes import Keyframe
p = mstrack.Project({str(project.path)!r})
for x in itertools.count():
    p.import_keyframes(Keyframe(index, 2, "b", (x % 200, 0, 9, 9)) for index in range(60))
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.kill()
    assert project.database.query("PRAGMA integrity_check") == [("ok",)]
    assert (len(project.keyframes(2)), len({keyframe.box for keyframe in project.keyframes(2)})) == (60, 1)


def test_hidden_rows_are_stored_as_runs_and_read_as_rows(create_project):
    path = make_path(60, {0: (200, 100), 15: (340, 100)})  # it leaves the image
    project = create_project(draw_paths(path), (0, 1, path[0]), (0, 2, None), (30, 2, path[0]), (31, 2, None))
    rows = list(project.rows())
    assert [(row.frame, row.id) for row in rows] == [(frame, track_id) for frame in range(60) for track_id in (1, 2)]
    assert [row.time for row in rows[1::2]] == project.video.times.tolist()
    assert project.database.query("SELECT count(*) FROM boxes")[0][0] < 30
    assert list(project.rows(20, 40, 2)) == rows[41:80:2]
    assert list(project.rows(hidden=False)) == [row for row in rows if row.state != "hidden"]
    states = [each.state for each in project.database.summarize_intervals(2, 0, 60, 6)]
    assert states == ["hidden"] * 3 + ["tracked"] + ["hidden"] * 2


def test_a_filled_version_2_project_keeps_its_times_and_can_be_split(tmp_path):
    with closing(sqlite3.connect(tmp_path / "p.mstrack", autocommit=True)) as database:
        database.executescript((ROOT / "tests/data/project-v2.sql").read_text())
        database.executescript("DELETE FROM pending; DELETE FROM keyframes WHERE frame > 6")
        sql = "INSERT INTO boxes VALUES (1, ?1, ?1 / 30.0, 0, 0, 0, 0, 1, 'hidden', NULL)"
        database.executemany(sql, zip(range(6, 210), strict=True))
        times = [time for (time,) in database.execute("SELECT time FROM boxes ORDER BY frame")]
    with mstrack.Project(tmp_path / "p.mstrack") as old:
        old.split_track(1, 3)
        assert [row.time for row in old.rows(track=1)] == [row.time for row in old.rows(track=2)] == times
