"""An import means what the source tool means."""

import json
import zipfile
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.annotation.importing import read_keyframe_file
from mstrack.annotation.keyframes import Keyframe
from mstrack.core.boxes import compute_iou
from tests.synthetic import (
    BlankVideo,
    corrupt_file,
    draw_target,
    encode_video,
    make_background,
    make_linear_motion_clip,
    make_numbered_frame,
    read_keyframes,
    run_mstrack,
)

FRAME_COUNT = 16
IMAGES, TRUTH = make_linear_motion_clip(FRAME_COUNT)
VARIABLE_TIMESTAMPS = np.cumsum([0, *[20] * 6, *[100] * 4, *[33] * 5])


@pytest.fixture(scope="module")
def video_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("import")
    occluded = [make_background() if 5 <= index < 11 else image for index, image in enumerate(IMAGES)]
    return {
        "constant": encode_video(directory / "constant.mp4", IMAGES),
        "variable": encode_video(directory / "variable.mp4", IMAGES, timestamps=VARIABLE_TIMESTAMPS),
        "occluded": encode_video(directory / "occluded.mp4", occluded),
    }


def get_visible_boxes(project):
    return {(row.id, row.frame): row.box for row in project.rows() if row.state in ("keyframe", "tracked")}


def import_text(video_path, directory, name, text):
    """Return the state of each frame of each track, after importing `text` into a new project."""
    (directory / name).write_text(text)
    mstrack.annotate_video(video_path, directory / "p.mstrack", directory / name)
    with mstrack.Project(directory / "p.mstrack") as project:
        return {track: "".join(row.state[0] for row in project.rows(track=track)) for track in project.tracks()}


def make_cvat_box(frame, box=None, keyframe=1):
    x, y, w, h = TRUTH[min(frame, FRAME_COUNT - 1)] if box is None else box
    return f'<box frame="{frame}" keyframe="{keyframe}" outside="0" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>\n'


def make_cvat_outside(frame):
    return make_cvat_box(frame).replace('outside="0"', 'outside="1"')


def make_cvat_file(boxes, meta="", other_tracks=""):
    return f'<annotations><meta>{meta}</meta><track id="0" label="a">\n{boxes}</track>{other_tracks}</annotations>'


def make_job_meta(start, stop):
    return f"<job><start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame></job>"


@pytest.mark.parametrize("name", ["a.xml", "a.txt", "a.zip", "a.csv", "a.json"])
@given(
    st.sampled_from(["constant", "variable", "occluded"]),
    st.dictionaries(st.tuples(st.integers(1, 2), st.integers(0, FRAME_COUNT - 1)), st.booleans(), max_size=7),
)
def test_round_trip_keeps_the_visible_frames(video_paths, tmp_path_factory, name, video_kind, has_box):
    directory, video_path = tmp_path_factory.mktemp("round-trip"), video_paths[video_kind]
    format = {"xml": "cvat", "txt": "mot", "zip": "mot", "csv": "csv", "json": "label-studio"}[name[2:]]
    with mstrack.Project(directory / "first.mstrack", video_path) as first:
        first.database.query("PRAGMA synchronous = OFF")
        first.import_keyframes(
            Keyframe(frame, track, f"class {track}", TRUTH[frame] if is_visible else None)
            for (track, frame), is_visible in (has_box | {(1, 3): True}).items()
        )
        mstrack.export(first, format, directory / name)
        expected, labels = get_visible_boxes(first), first.tracks()
    mstrack.annotate_video(video_path, directory / "second.mstrack", directory / name)
    with mstrack.Project(directory / "second.mstrack") as second:
        actual = get_visible_boxes(second)
        assert actual.keys() == expected.keys()
        assert name == "a.txt" or second.tracks().items() <= labels.items()
        slots = [(keyframe.id, keyframe.frame) for keyframe in second.keyframes() if keyframe.box]
    assert compute_iou([actual[slot] for slot in slots], [expected[slot] for slot in slots]).min() > 0.99


def test_public_ground_truth_keeps_its_row_count(data, tmp_path):
    project, out = tmp_path / "t.mstrack", tmp_path / "t.txt"
    mstrack.annotate_video(data / "multi/TUD-Campus.mp4", project, data / "multi/TUD-Campus.txt")
    mstrack.export(project, "mot", out)
    expected, actual = (np.loadtxt(path, delimiter=",")[:, :6] for path in (data / "multi/TUD-Campus.txt", out))
    assert len(actual) == 359
    np.testing.assert_allclose(actual, expected, atol=0.006)


@pytest.mark.parametrize(
    ("boxes", "meta", "expected"),
    [
        (make_cvat_box(3) + make_cvat_outside(6), "", "hhhktthhhhhhhhhh"),
        (make_cvat_box(3, keyframe=0) + make_cvat_box(4, keyframe=0) + make_cvat_outside(6), "", "hhhktthhhhhhhhhh"),
        (make_cvat_box(3) + make_cvat_outside(6) * 2, "", "hhhktthhhhhhhhhh"),
        (make_cvat_box(13) + make_cvat_outside(FRAME_COUNT), "", "hhhhhhhhhhhhhktt"),
        (make_cvat_box(6), make_job_meta(4, 9), "llllhhktttllllll"),
        (make_cvat_box(4) + make_cvat_outside(10), make_job_meta(4, 9), "llllktttttllllll"),
        (make_cvat_box(1) + make_cvat_box(7) + make_cvat_box(12), make_job_meta(4, 9), "llllkttkttllllll"),
    ],
)
def test_cvat_track_limits(video_paths, tmp_path, boxes, meta, expected):
    assert import_text(video_paths["constant"], tmp_path, "a.xml", make_cvat_file(boxes, meta)) == {1: expected}


def test_two_cvat_jobs_do_not_hide_each_other(video_paths, tmp_path):
    for name, first, meta in ("a.xml", 0, make_job_meta(0, 7)), ("b.xml", 8, make_job_meta(8, 15)):
        states = import_text(video_paths["constant"], tmp_path, name, make_cvat_file(make_cvat_box(first), meta))
    assert states == {1: "ktttttttkttttttt"}


def test_cvat_shapes_that_are_skipped_are_counted(tmp_path, caplog):
    polygons = '<track id="4" label="b"><polygon keyframe="1"/><polygon keyframe="0"/><polygon keyframe="1"/></track>'
    (tmp_path / "a.xml").write_text(make_cvat_file(make_cvat_box(0), other_tracks=polygons))
    assert len(read_keyframes(tmp_path / "a.xml")) == 1
    assert "skipped 2 shapes: 2 polygon" in caplog.text


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize(("hflip", "vflip"), [(False, False), (True, False), (False, True)])
def test_cvat_boxes_cover_the_object_in_cvats_own_image(tmp_path, degrees, hflip, vflip):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip, vflip)
        stream.cctx.sample_aspect_ratio = av.AVRational(3, 2)

    def find_object(image):
        rows, columns = np.nonzero(image[..., 2] > 140)
        return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1

    path = encode_video(
        tmp_path / "a.mp4",
        [draw_target(make_background(), (30, 50, 60, 40), low=(0, 0, 220))] * 2,
        configure_stream=prepare,
    )
    with av.open(path) as container:
        frame = next(container.decode(video=0))
        cvat_image = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
    with mstrack.Project(tmp_path / "p.mstrack", path) as project:
        displayed_box = find_object(project.video.frame(0).image)
        project.add_track("a", 0, displayed_box)
        mstrack.fill(project)
        video = project.video
    path.unlink()
    (out,) = mstrack.export(tmp_path / "p.mstrack", "cvat", tmp_path / "a.xml")
    root = ElementTree.parse(out).getroot()
    left, top, right, bottom = (float(root.find("track/box").get(name)) for name in ("xtl", "ytl", "xbr", "ybr"))
    assert tuple(int(side.text) for side in root.find("meta/task/original_size")) == cvat_image.shape[1::-1]
    assert (left, top, right - left, bottom - top) == pytest.approx(find_object(cvat_image), abs=2)
    assert read_keyframe_file(out, video).values[1, 0].box == pytest.approx(displayed_box, abs=0.02)


def test_cvat_counts_only_the_frames_that_decode(tmp_path):
    corrupt_file(path := encode_video(tmp_path / "a.ts", [make_numbered_frame(index) for index in range(240)]))
    with mstrack.Project(tmp_path / "p.mstrack", path) as project:
        project.import_keyframes([Keyframe(0, 1, "", None), Keyframe(239, 1, "", (9, 9, 20, 20))])
        (out,) = mstrack.export(project, "cvat", tmp_path / "a.xml")
        assert len(project.video.missing_frames) > 0
        assert int(ElementTree.parse(out).find("track/box").get("frame")) == 239 - len(project.video.missing_frames)
        assert read_keyframe_file(out, project.video).values[1, 239].box == (9, 9, 20, 20)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3,7,61,81,40,32\n4,7,63,82,40,32\n9,7,81,91,40,32", {7: "hhkkhhhhkhhhhhhh"}),
        ("1,0,61,81,40,32", {0: "k" + "h" * 15}),
        ("1,1,61,81,40,32,1,-1,-1,-1\n1,2,9,9,40,32,0,-1,-1,-1", {1: "k" + "h" * 15}),
        ("1,1,61,81,40,32,1,1,1\n2,1,61,81,40,32,0,1,1", {1: "kl" + "h" * 14}),
        ("1,1,61,81,40,32,0", {1: "k" + "h" * 15}),
        ("1,1,61,81,40,32,1,1\n2,1,61,81,40,32,1,1\n3,1,900,81,40,32,1,1", {1: "kk" + "h" * 14}),
    ],
)
def test_mot_tracks_are_absent_without_a_row(video_paths, tmp_path, text, expected):
    assert import_text(video_paths["constant"], tmp_path, "a.txt", text) == expected


def test_mot_labels_come_from_the_file_beside_it(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,61,81,40,32,1,2,1\n")
    (tmp_path / "labels.txt").write_text("crab\nfish\n")
    assert read_keyframes(tmp_path / "gt.txt")[0] == (0, 1, "fish", (60, 80, 40, 32))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "5,105,45,105,45,135,5,135", [(5, 105, 40, 30)]),
        ("a.txt", "1,1,41,1,41,31,1,31", [(1, 1, 40, 30)]),
        ("a.txt", "20,1,40,20,21,40,1,21", [(1, 1, 39, 39)]),
        ("a.txt", "NaN,NaN,NaN,NaN\n-5,6,20,30\n0,0,0,0\n", [None, (-5, 6, 20, 30), None]),
        ("groundtruth_rect.txt", "5\t6\t20\t30\n", [(4, 5, 20, 30)]),
    ],
)
def test_single_object_ground_truth(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert read_keyframes(tmp_path / name) == [(frame, 1, "", box) for frame, box in enumerate(expected)]


def make_label_studio_region(frame_rate, **extra):
    sequence = [
        {"frame": frame, "time": frame / frame_rate, "enabled": enabled, "x": 10, "y": 20, "width": 5, "height": 50}
        | extra
        for frame, enabled in ((25, True), (49, False))
    ]
    return {"labels": ["fish"], "sequence": sequence}


def make_label_studio_task(url, *regions):
    result = [{"id": f"r{index}", "type": "videorectangle", "value": value} for index, value in enumerate(regions)]
    return {"data": {"video": url}, "annotations": [{"result": result}, {"was_cancelled": True, "result": []}]}


@pytest.mark.parametrize(
    "document",
    [
        [make_label_studio_task("any.mp4", make_label_studio_region(24))],
        [{"video": "any.mp4", "id": 1, "box": [make_label_studio_region(24)]}],
        [
            make_label_studio_task("/data/upload/1/0123abcd-notblank.mp4", make_label_studio_region(30)),
            make_label_studio_task("/data/upload/1/0123abcd-blank.mp4", make_label_studio_region(24)),
        ],
    ],
)
def test_label_studio_frames_are_found_by_time(tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    box = pytest.approx((64, 72, 32, 180))
    assert read_keyframes(tmp_path / "a.json") == [
        (frame, 1, "fish", box if frame in (30, 60) else None) for frame in (0, 30, 60, 61)
    ]


def test_label_studio_boxes_rotate_about_their_corner(tmp_path):
    task = make_label_studio_task("a.mp4", make_label_studio_region(30, rotation=90))
    (tmp_path / "a.json").write_text(json.dumps(task))
    assert read_keyframes(tmp_path / "a.json")[1].box == pytest.approx((64 - 180, 72, 180, 32))


def test_label_studio_export_follows_a_variable_frame_rate(video_paths, tmp_path):
    with mstrack.Project(tmp_path / "p.mstrack", video_paths["variable"]) as project:
        project.import_keyframes(Keyframe(frame, 1, "", TRUTH[frame]) for frame in range(FRAME_COUNT))
        (out,) = mstrack.export(project, "label-studio", tmp_path / "a.json")
    (task,) = json.loads(out.read_bytes())
    sequence = task["annotations"][0]["result"][0]["value"]["sequence"]
    milliseconds = [1000 * (keyframe["frame"] - 1) / task["data"]["fps"] + 1 for keyframe in sequence]
    displayed = VARIABLE_TIMESTAMPS.searchsorted(milliseconds, "right") - 1
    assert set(displayed) == set(range(FRAME_COUNT))
    assert [keyframe["x"] * 3.2 for keyframe in sequence] == pytest.approx(TRUTH[displayed, 0], abs=0.01)


def test_a_cvat_archive_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("annotations.xml", make_cvat_file(make_cvat_box(0)))
    assert read_keyframes(tmp_path / "a.zip") == [(0, 1, "a", tuple(TRUTH[0]))]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("det.txt", "1,-1,9,9,9,9,0.9\n1,-1,19,9,9,9,0.8", "holds detections"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "is a workbook"),
        ("a.mp4", b"\0\0\0 ftypisom", "is a video"),
        ("a.zip", b"PK\x03\x04abc", "archive that cannot be read"),
        ("a.json", '{"images": [], "annotations": []}', "is COCO JSON"),
        ("a.json", '[{"annotations": 3}]', "not a Label Studio video export"),
        ("a.txt", "211,4,9,9,9,9", "row 1: frame 211 is not in the video, which has frames 1 to 210"),
        ("a.txt", "1,4,900,9,9,9\n2,4,900,9,9,9", "row 1: box .* is outside"),
        ("a.txt", "1,2,3,4\n" * 211, "211 frames"),
        ("a.xml", make_cvat_file(make_cvat_box(5) + make_cvat_box(5, (1, 1, 9, 9))), "line 3: track 0 already has"),
    ],
)
def test_a_refusal_names_the_cause_in_the_files_terms(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ValueError, match=cause):
        read_keyframe_file(tmp_path / name, BlankVideo())


def test_the_command_names_a_workbook(video_paths, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    arguments = "--project", tmp_path / "p.mstrack", "--keyframes", tmp_path / "a.xlsx"
    assert "a.xlsx is a workbook" in run_mstrack("annotate", video_paths["constant"], *arguments).stderr
