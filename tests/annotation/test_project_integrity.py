"""A corrupt project file is usable or rejected with a ValueError, and a valid one is never rejected."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.annotation.keyframes import Keyframe
from tests.fuzzing import corrupt_bytes, try_parse
from tests.synthetic import ROOT, encode_video, make_background


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing")


@pytest.fixture(scope="module")
def clip(directory):
    return encode_video(directory / "clip.mp4", [make_background()] * 12)


@pytest.fixture(scope="module")
def project_bytes(directory, clip):
    with mstrack.Project(directory / "whole.mstrack", clip) as project:
        project.import_keyframes(
            Keyframe(index, 1, "fish", (9, 9, 40, 30) if index < 8 else None) for index in range(9)
        )
        mstrack.fill(project)
        project.set_keyframe(1, 3, None)
    return project.path.read_bytes()


def refill_project(path):
    """Undo the last edit and fill. Return the keyframes, the review frames, the rows and the pending frame count."""
    with mstrack.Project(path) as project:
        project.undo()
        mstrack.fill(project)
        return project.keyframes(), project.doubtful(), [row.values() for row in project.rows()], project.pending()


@given(st.binary(min_size=20, max_size=20))
def test_changes_to_unused_bytes_are_harmless(directory, project_bytes, padding):
    path = directory / "padded.mstrack"
    path.write_bytes(project_bytes[:72] + padding + project_bytes[92:])  # reserved in SQLite's file header
    keyframes, _, rows, pending_count = refill_project(path)
    assert keyframes == [(frame, 1, "fish", (9, 9, 40, 30) if frame < 8 else None) for frame in range(9)]
    assert ([row["state"] for row in rows], pending_count) == (["keyframe"] * 8 + ["hidden"] * 4, 0)


@given(st.data())
def test_a_corrupt_project_is_usable_or_rejected(directory, project_bytes, data):
    path, offsets = directory / "corrupt.mstrack", [offset for offset, byte in enumerate(project_bytes) if byte]
    path.write_bytes(data.draw(corrupt_bytes(project_bytes, offsets)))
    result = try_parse(lambda: refill_project(path), path.name, "box")
    assert result is None or result[-1] == 0


@given(st.lists(st.tuples(st.integers(0, 11), st.sampled_from(["set", "hide", "remove", "undo", "redo"])), max_size=8))
def test_any_edit_sequence_passes_the_integrity_check(directory, project_bytes, edits):
    (directory / "edited.mstrack").write_bytes(project_bytes)
    with mstrack.Project(directory / "edited.mstrack") as project:
        project.database.query("PRAGMA synchronous = OFF")
        for frame, edit in edits:
            if edit in ("undo", "redo"):
                getattr(project, edit)()
            elif project.tracks() and edit == "remove":
                project.remove_keyframe(1, frame)
            else:
                project.import_keyframes([Keyframe(frame, 1, "", (5, 5, 20, 20) if edit == "set" else None)])
        with mstrack.Project(project.path) as reopened:
            assert reopened.keyframes() == project.keyframes()


def test_keyframes_without_labels_rename_no_track(tmp_path, clip):
    with mstrack.Project(tmp_path / "p.mstrack", clip) as project:
        project.add_track("fish", 0, (9, 9, 40, 30))
        project.import_keyframes(Keyframe(5, track_id, "", (1, 1, 9, 9)) for track_id in (1, 2))
        assert project.tracks() == {1: "fish", 2: "object"}


def test_a_control_character_is_refused_in_a_new_label_but_opens_in_an_old_one(tmp_path):
    with closing(sqlite3.connect(tmp_path / "p.mstrack")) as database:
        database.executescript((ROOT / "tests/data/project-v1.sql").read_text().replace("fish", "fi\\u0007sh"))
        database.executescript("UPDATE tracks SET label = 'fi' || char(7) || 'sh'")
    with mstrack.Project(tmp_path / "p.mstrack") as project:
        with pytest.raises(ValueError, match="control character"):
            project.add_track("a\x07", 0, (9, 9, 40, 30))
        assert (project.redo(), project.undo()) == (True, True)
        project.import_keyframes([Keyframe(3, 1, "", None)])
        assert project.tracks() == {1: "fi\x07sh"}


def test_a_truncated_project_is_reported_as_damaged(tmp_path, project_bytes):
    (tmp_path / "p.mstrack").write_bytes(project_bytes[:10_000])
    with pytest.raises(ValueError, match="is damaged"):
        mstrack.Project(tmp_path / "p.mstrack")
