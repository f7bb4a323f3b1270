"""Each kind of source, bad input, and the command."""

import json

import cv2
import numpy as np
import pytest

import mstrack
from tests.pipelines.render.helpers import count_target_pixels, find_changed_box, read_images, write_tracks
from tests.synthetic import assert_command_failed, make_linear_motion_clip, run_mstrack


def render_bytes(source, video, effect="blur", **options):
    return mstrack.render_video(source, effect, source.with_name("out.mp4"), video=video, **options).output.read_bytes()


def test_csv_json_lines_and_a_spreadsheet_give_the_same_video(clip, tmp_path):
    video, boxes, _ = clip
    paths = [tmp_path / "a.csv", tmp_path / "a.jsonl", tmp_path / "b.csv"]
    mstrack.track_video(video, boxes[5], paths[:2], start=5, end=20)
    table = paths[0].read_text().upper().replace(",", ";").replace(".", ",")
    paths[2].write_text(f"Tracks\n\n{table}", "utf-8-sig", newline="\r\n")
    assert len({render_bytes(path, video, end=40) for path in paths}) == 1


@pytest.mark.parametrize(
    ("format", "name"), [("cvat", "a.xml"), ("label-studio", "a.json"), ("mot", "a.zip"), ("csv", "a.csv")]
)
def test_an_export_renders_like_its_project(clip, tmp_path, format, name):
    video, boxes, _ = clip
    with mstrack.Project(tmp_path / "a.mstrack", video) as project:
        project.start_track_at(project.add_track("a", 10, boxes[10]), 10, boxes[10])
        project.set_keyframe(1, 30, None)
        mstrack.export(project, format, tmp_path / name)
    result = mstrack.render_video(tmp_path / name, "boxes", tmp_path / "a.mp4", video=video, crf=1)
    changes = list(map(find_changed_box, read_images(video), read_images(result.output), strict=True))
    assert [index for index, box in enumerate(changes) if box[2] > 30] == list(range(10, 30))
    assert bool(result.review) == (format == "mot")  # it does not say that the other frames were annotated
    assert changes[20] == pytest.approx(boxes[20] + (-2, -2, 4, 4), abs=4)


def test_sparse_keyframes_are_tracked_and_progress_adds_up(clip, tmp_path):
    video, boxes, _ = clip
    (tmp_path / "a.csv").write_text(
        "frame,id,x,y,w,h\n" + "".join(f"{n},1,{mstrack.Box(*boxes[n])}\n" for n in (20, 35))
    )
    steps = []
    result = mstrack.render_video(tmp_path / "a.csv", "blur", tmp_path / "a.mp4", video=video, progress=steps.append)
    assert (result.review, sum(steps)) == ([], pytest.approx(1))
    assert sum(map(count_target_pixels, read_images(result.output))) == 0


def test_a_project_of_an_image_directory_keeps_its_rate(tmp_path):
    frames, boxes = make_linear_motion_clip(5, size=(161, 121))
    (tmp_path / "images").mkdir()
    for index, image in enumerate(frames):
        cv2.imwrite(tmp_path / f"images/{index}.png", image)
    with mstrack.Project(tmp_path / "a.mstrack", mstrack.open_video(tmp_path / "images", 10)) as project:
        project.add_track("a", 0, boxes[0])
    for effect in "boxes", "blur", "cutout":
        output = mstrack.open_video(mstrack.render_video(tmp_path / "a.mstrack", effect, tmp_path / "a.mp4").output)
        assert (output.width, output.height, output.times) == (162, 122, pytest.approx(np.arange(5) / 10))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": "pixelate"}, "choose from boxes, blur, crop, cutout"),
        ({"out": "a.gif"}, "end its name with .mp4, .mov, .webm"),
        ({"video": None}, "is not a project.*--video"),
        ({"tracks": [1, 7]}, "has no track 7: choose from 1"),
        ({"tracks": "1"}, "tracks must be integer ids"),
        ({"labels": "face"}, "has no label 'face': choose from 'a'"),
        ({"zoom": 2}, "zoom is an option of the effect crop, not of blur"),
        ({"margin": -1}, "margin must be a number from 0 to 10, got -1"),
        ({"crf": 60}, "crf must be a number from 1 to 51"),
        ({"effect": "crop", "zoom": float("nan")}, "zoom must be"),
        ({"effect": "crop", "aspect": "9:0"}, "aspect must be width:height"),
        ({"effect": "cutout", "background": "#00000080"}, "background must be an opaque color"),
        ({"start": 60}, "past the end"),
    ],
)
def test_bad_options_keep_the_earlier_output(clip, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        mstrack.render_video(clip[2], **{"effect": "blur", "out": "a.mp4", "video": clip[0]} | options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


ROW = {"frame": 0, "id": 1, "x": 5, "y": 5, "w": 20, "h": 20}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "row 1 is not JSON"),
        ("[1]", "row 1 must be an object with the keys frame, id"),
        (json.dumps(ROW | {"frame": 60}), "row 1: frame 60 is not in the video"),
        (json.dumps(ROW | {"x": float("nan")}), "row 1: x is 'nan'"),
        (json.dumps(ROW | {"x": 900}), "outside the 320 x 240 image"),
        (json.dumps(ROW | {"state": "lost"}), "holds no keyframes"),
    ],
)
def test_bad_json_lines(clip, tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(ValueError, match=message):
        render_bytes(tmp_path / "a.jsonl", clip[0])


def test_an_interrupt_keeps_the_earlier_output_and_the_source_is_never_replaced(clip, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    video, _, tracks = clip
    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        mstrack.render_video(tracks, "blur", tmp_path / "a.mp4", video=video, progress=interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(ValueError, match="would replace the input"):
        mstrack.render_video(tracks, "blur", video, video=video)


def test_the_command_prints_the_frames_to_check(clip, tmp_path):
    video, boxes, _ = clip
    tracks = write_tracks(tmp_path / "a.csv", [*boxes[:30], None, *boxes[31:50]])
    arguments = "render", tracks, "--effect", "Blur", "--out", tmp_path / "a.mp4"
    result = run_mstrack(*arguments, "--video", video, "--track", 1, "--start", 5)
    assert result.stdout.splitlines() == [
        "0:01.0  frame 30: track 1 is lost",
        "0:01.8  frames 50 to 59: no track has a row here",
    ]
    assert "Wrote 55 frames" in result.stderr
    assert_command_failed(run_mstrack(*arguments), "is not a project")
