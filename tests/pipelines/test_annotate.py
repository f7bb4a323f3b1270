"""Annotating from a keyframe file, through the function and the command."""

import pytest

import mstrack
from tests.annotation.helpers import DEMO_PATH
from tests.synthetic import (
    ROOT,
    assert_command_failed,
    encode_video,
    make_background,
    run_mstrack,
)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "frame,id,x,y,w,h\n0,1,1,1,9,9\n210,1,1,1,9,9", "row 3: frame 210 is not in the video"),
        (
            "a.csv",
            "frame,id,x,y,w,h\n0,1,1,1,9,9\n\n0,1,2,2,9,9",
            "row 4: track 1 already has a box in frame 0, from row 2",
        ),
        ("a.csv", "frame,id,x,y,w\n0,1,1,1,9", "row 1: no column 'h'"),
        ("a.csv", "frame,id,x,y,w,h\n0,1,1,,9,9", "row 2: y is ''"),
        ("a.csv", "frame;id;x;y;w;h\n0;1;1,234;1;9;9", "thousands or decimals"),
        ("a.csv", "frame,id,x,y,w,h\n0,1,1,5,1,9,9", "row 2 has more cells"),
        ("a.csv", "frame,id,x,y,w,h\n", "no keyframes"),
        ("a.xml", "<a>" * 100, "nests past the limit"),
        ("a.txt", "1,3,49,,64,38,1,-1,-1,-1", "row 1: y is ''"),
        ("a.xml", "words", "not usable CVAT"),
    ],
)
def test_bad_keyframes_name_the_row_and_leave_no_project(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        mstrack.annotate_video(DEMO_PATH, tmp_path / "p.mstrack", tmp_path / name)
    assert not (tmp_path / "p.mstrack").exists()


def test_masks_are_added_to_an_existing_project_and_kept_without_the_option(tmp_path):
    project_path, keyframes_path = tmp_path / "p.mstrack", tmp_path / "a.csv"
    keyframes_path.write_text("frame,id,x,y,w,h\n0,1,48,166,64,38\n5,1,,,,")
    mstrack.annotate_video(DEMO_PATH, project_path, keyframes_path)
    with mstrack.Project(project_path) as project:
        rows = list(project.rows())
        result = run_mstrack("annotate", DEMO_PATH, "--project", project_path, "--keyframes", keyframes_path, "--masks")
        assert (result.returncode, list(project.rows()), len(list(project.masks()))) == (0, rows, 5)
        keyframes_path.write_text("frame,id,x,y,w,h\n0,1,48,166,64,38\n8,1,,,,")
        mstrack.annotate_video(DEMO_PATH, project_path, keyframes_path)
        assert [frame for frame, _, _ in project.masks()] == list(range(8))


def test_the_command_fills_and_a_rerun_changes_nothing(tmp_path):
    clip = encode_video(tmp_path / "other.mp4", [make_background()] * 2)
    arguments = "--project", tmp_path / "p.mstrack", "--keyframes", ROOT / "videos/demo-keyframes.csv"
    assert "Review first" in run_mstrack("annotate", DEMO_PATH, *arguments).stderr
    before = (tmp_path / "p.mstrack").read_bytes()
    assert run_mstrack("annotate", DEMO_PATH, *arguments).returncode == 0
    assert_command_failed(run_mstrack("annotate", clip, *arguments), "different video")
    assert (tmp_path / "p.mstrack").read_bytes() == before
