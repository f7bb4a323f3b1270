"""Each export, read back as its users will read it."""

import csv
import json
import shutil
import zipfile
from xml.etree import ElementTree

import cv2
import motmetrics
import numpy as np
import pytest
import supervision
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from mstrack import export
from mstrack.annotation.filling import fill
from mstrack.annotation.formats import images as image_export
from mstrack.annotation.formats import simplification, yolo
from mstrack.annotation.formats.options import FORMATS, MASK_FORMATS
from mstrack.annotation.formats.snapshot import BoxTable
from mstrack.annotation.keyframes import Keyframe
from mstrack.annotation.project import Project
from mstrack.core.boxes import Box, compute_iou
from mstrack.io.track_records import COLUMNS
from tests.synthetic import (
    assert_command_failed,
    draw_target,
    encode_video,
    make_background,
    make_linear_motion_clip,
    read_keyframes,
    run_mstrack,
)

WIDTH, HEIGHT, FRAME_COUNT = 320, 240, 30
IMAGES, TRUE_BOXES = make_linear_motion_clip(FRAME_COUNT)
ODD_LABEL = '=a <"b"> & é: 🐟'
LABELS = {1: "fish", 2: ODD_LABEL}
OVERHANGING, CLIPPED = Box(-10, 220, 40, 30), Box(0, 220, 30, 20)
FISH_FRAMES = [*range(2, 10), *range(15, 25)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("clip") / "a clip.mp4", IMAGES)


@pytest.fixture
def project(clip, tmp_path):
    """A track that starts late, has a gap and ends early, and one of a single box that overhangs the image."""
    with Project(tmp_path / "p.mstrack", clip.copy_into(tmp_path)) as project:
        fish = project.add_track("fish", 2, Box(*TRUE_BOXES[2]))
        for frame, box in {0: None, 6: Box(*TRUE_BOXES[6]), 10: None, 15: Box(*TRUE_BOXES[15]), 25: None}.items():
            project.set_keyframe(fish, frame, box)
        odd = project.add_track(ODD_LABEL, 4, OVERHANGING)
        for frame in (0, 5):
            project.set_keyframe(odd, frame, None)
        yield project


def assert_boxes(read, project, *, clipped=True, min_iou=0.998):
    """`read` has a box for each (frame, id) that is in view, and no others."""
    expected_boxes = {(row.frame, 1): row.box for row in project.rows(track=1) if row.frame in FISH_FRAMES}
    expected_boxes[4, 2] = CLIPPED if clipped else OVERHANGING
    assert sorted(read) == sorted([(4, 2), *((frame, 1) for frame in FISH_FRAMES)])
    assert compute_iou([read[slot] for slot in expected_boxes], list(expected_boxes.values())).min() >= min_iou


def between(keyframes, frame):
    """The box on the straight lines through {frame: box}."""
    return [np.interp(frame, list(keyframes), side) for side in np.transpose(list(keyframes.values()))]


def read_image_number(path):
    image = cv2.imread(str(path))
    return int(np.argmin([cv2.norm(image, candidate) for candidate in IMAGES]))


def read_files(directory):
    """Every file but the project's, whose bytes change with filling."""
    files = (file for file in directory.rglob("*") if file.is_file() and not file.name.startswith("p.mstrack"))
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def test_cvat_lines_follow_the_boxes_and_stop_at_gaps(project, tmp_path):
    (out,) = export(project, "cvat", tmp_path / "tracks.xml")
    root, read, kept = ElementTree.parse(out).getroot(), {}, {}
    assert [int(side.text) for side in root.find("meta/task/original_size")] == [WIDTH, HEIGHT]
    assert {name.text for name in root.iterfind("meta/task/labels/label/name")} == set(LABELS.values())
    for track in root.iter("track"):
        track_number, shapes = (
            int(track.get("id")) + 1,
            {int(box.get("frame")): box for box in track if box.get("keyframe") == "1"},
        )
        assert track.get("label") == LABELS[track_number]
        corners = {
            index: [float(box.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")] for index, box in shapes.items()
        }
        kept[track_number] = set(shapes)
        for frame in range(min(shapes), FRAME_COUNT):
            if shapes[max(index for index in shapes if index <= frame)].get("outside") == "0":
                left, top, right, bottom = between(corners, frame)
                read[frame, track_number] = left, top, right - left, bottom - top
    assert_boxes(read, project, min_iou=0.8999)
    assert kept[1] >= {2, 6, 10, 15, 25}
    assert len(kept[1]) <= 9


def test_cvat_has_no_box_past_the_last_frame(project, tmp_path):
    project.remove_keyframe(1, 25)
    (out,) = export(project, "cvat", tmp_path / "tracks.xml")
    last = ElementTree.parse(out).find("track")[-1]
    assert (last.get("frame"), last.get("outside")) == (str(FRAME_COUNT - 1), "0")


def test_label_studio_shows_the_boxes_and_stops_at_gaps(project, tmp_path):
    """Its player shows a box on each keyframe, and from an enabled keyframe until the next."""
    (out,) = export(project, "label-studio", tmp_path / "tasks.json")
    (task,), read = json.loads(out.read_bytes()), {}
    assert task["data"] == {"video": f"/data/local-files/?d={tmp_path.name}/a%20clip.mp4", "fps": 25}
    for track_number, region in enumerate(task["annotations"][0]["result"], 1):
        value = region["value"]
        assert (region["type"], value["labels"], value["framesCount"]) == (
            "videorectangle",
            [LABELS[track_number]],
            FRAME_COUNT,
        )
        shapes = {shape["frame"] - 1: shape for shape in value["sequence"]}
        percents = {index: [shape[name] for name in ("x", "y", "width", "height")] for index, shape in shapes.items()}
        for frame in range(min(shapes), FRAME_COUNT):
            if frame in shapes or shapes[max(index for index in shapes if index < frame)]["enabled"]:
                read[frame, track_number] = np.multiply(between(percents, frame), [WIDTH, HEIGHT] * 2) / 100
    assert_boxes(read, project, min_iou=0.8999)


def test_pycocotools_reads_coco(project, tmp_path):
    out, image_directory = export(project, "coco", tmp_path / "tracks.json", images=True)
    coco, read = COCO(out), {}
    for box in coco.loadAnns(coco.getAnnIds()):
        image, track_number = coco.imgs[box["image_id"]], box["attributes"]["track_id"]
        assert (image["width"], image["height"]) == (WIDTH, HEIGHT)
        assert coco.cats[box["category_id"]]["name"] == LABELS[track_number]
        assert box["area"] == pytest.approx(box["bbox"][2] * box["bbox"][3])
        read[read_image_number(image_directory / image["file_name"]), track_number] = box["bbox"]
    assert_boxes(read, project)
    assert {box["attributes"]["keyframe"] for box in coco.anns.values()} == {True}  # CVAT drops the others
    assert sorted(coco.anns) == list(range(1, len(read) + 1))
    assert len(supervision.DetectionDataset.from_coco(str(image_directory), str(out))) == FRAME_COUNT


def test_motmetrics_reads_mot(project, tmp_path):
    out, image_directory = export(project, "mot", tmp_path / "gt.txt", images=True)
    table = motmetrics.io.loadtxt(out, fmt="mot16", min_confidence=1)
    boxes = table[["X", "Y", "Width", "Height"]]
    assert_boxes(
        {(frame - 1, track_id): box.tolist() for (frame, track_id), box in boxes.iterrows()}, project, clipped=False
    )
    assert "5,2,-9.00,221.00,40.00,30.00,1,1,1" in out.read_text().splitlines()
    assert [read_image_number(image_directory / f"{index + 1:06d}.jpg") for index in range(FRAME_COUNT)] == list(
        range(FRAME_COUNT)
    )


def test_mot_ids_count_from_one_even_if_the_tracks_do_not(project, tmp_path):
    project.import_keyframes([Keyframe(29, 0, "fish", Box(*TRUE_BOXES[29]))])
    (out,) = export(project, "mot", tmp_path / "gt.txt")
    assert set(np.loadtxt(out, delimiter=",")[:, 1]) == {1, 2, 3}


def test_supervision_reads_yolo(project, tmp_path):
    (out,) = export(project, "yolo", tmp_path / "set", images=True)
    dataset = supervision.DetectionDataset.from_yolo(*(str(out / name) for name in ("images", "labels", "data.yaml")))
    numbers, read = {label: track_number for track_number, label in LABELS.items()}, {}
    for path, _, found in dataset:
        for (left, top, right, bottom), kind in zip(found.xyxy, found.class_id, strict=True):
            read[read_image_number(path), numbers[dataset.classes[kind]]] = left, top, right - left, bottom - top
    assert_boxes(read, project)
    assert len(dataset) == FRAME_COUNT
    assert (out / "labels" / "frame_000012.txt").read_text() == ""


@given(st.integers(16, 8000), st.floats(0.01, 15), st.booleans())
def test_yolo_edges_stay_in_the_image_after_rounding(side, size, at_end):
    box = side - size if at_end else 0, 0, size, 1
    center, _, rounded, _ = np.rint(np.multiply(yolo.normalize_box(box, (side, 1)), yolo.RESOLUTION))
    assert 0 <= center - rounded / 2 < center + rounded / 2 <= yolo.RESOLUTION
    assert rounded == pytest.approx(size / side * yolo.RESOLUTION, abs=2)


def test_csv_has_the_track_columns_and_no_formula(project, tmp_path):
    (out,) = export(project, "csv", tmp_path / "tracks.csv")
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert tuple(rows[0]) == COLUMNS
    assert {row["label"] for row in rows} == {"fish", f"'{ODD_LABEL}"}
    read = {(int(row["frame"]), int(row["id"])): [float(row[name]) for name in "xywh"] for row in rows if row["x"]}
    assert_boxes(read, project, clipped=False)


@pytest.mark.parametrize("format", ["cvat", "csv"])
def test_an_export_reads_back_as_keyframes(project, tmp_path, format):
    (out,) = export(project, format, tmp_path / f"tracks{FORMATS[format]}")
    read = {(keyframe.frame, keyframe.id): keyframe for keyframe in read_keyframes(out, WIDTH, HEIGHT, FRAME_COUNT)}
    assert {keyframe.id: keyframe.label for keyframe in read.values()} == LABELS
    assert read[6, 1].box == pytest.approx(TRUE_BOXES[6])
    assert read[10, 1].box is None


def test_control_characters_in_a_label_break_no_file(project, tmp_path):
    with pytest.raises(ValueError, match="control character"):
        project.rename_track(2, label := "a\x07\x7f\x85\nb")
    project.database.query("UPDATE tracks SET label = ? WHERE id = 2", label)  # a project of format 1 may hold it
    with pytest.raises(ValueError, match="rename track 2"):
        export(project, "cvat", tmp_path / "tracks.xml")
    (out,) = export(project, "yolo", tmp_path / "set")
    assert yaml.safe_load((out / "data.yaml").read_bytes())["names"] == [label, "fish"]


def thinned(boxes, keyframes=()):
    frames = np.arange(len(boxes))
    track = BoxTable(frames, frames * 0, boxes, np.isin(frames, list(keyframes)), np.ones(len(frames)))
    return {frame: box for frame, box, _ in simplification.simplify_track(track)}


@given(st.integers(0, 10**6), st.integers(1, 200), st.floats(0, 3), st.sets(st.integers(0, 199), max_size=5))
def test_thinning_keeps_keyframes_and_stays_on_any_path(seed, count, shake, keyframes):
    steps = np.random.default_rng(seed).normal(0, shake, (count, 4))
    boxes = np.abs(40 + steps.cumsum(0)) + 1
    kept = thinned(boxes, keyframes)
    assert set(kept) >= {0, count - 1} | {index for index in keyframes if index < count}
    assert compute_iou(np.transpose(between(kept, np.arange(count))), boxes).min() >= simplification.MIN_IOU - 1e-9


@pytest.mark.parametrize(("period", "most"), [(10**9, 2), (300, 2200)])
def test_simplifying_an_hour_is_near_linear(period, most, monkeypatch):
    frames, compared = np.arange(108_000), []
    monkeypatch.setattr(simplification, "compute_iou", lambda a, b: compared.append(len(a)) or compute_iou(a, b))
    boxes = np.array([100, 100, 60, 60]) + np.outer(np.sin(2 * np.pi * frames / period), (20, 0, 0, 0))
    assert len(thinned(boxes)) <= most
    assert sum(compared) < 2 * np.log2(len(frames)) * len(frames)


def test_yolo_again_leaves_nothing_stale_and_keeps_the_users_files(project, tmp_path):
    (out,) = export(project, "yolo", tmp_path / "set", images=True)
    mine = {"notes.md": b"a", "labels/frame_999999.txt": b"b", "images/other.jpg": b"c"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    project.set_keyframe(1, 15, None)
    export(project, "yolo", out, every=2)
    export(project, "yolo", tmp_path / "fresh", images=True, every=2)
    files, expected_files = read_files(out), read_files(tmp_path / "fresh") | mine
    assert files.keys() == expected_files.keys()
    assert all(files[name] == expected_files[name] for name in files if name.startswith(("labels", "images", "notes")))
    assert (out / "labels" / "frame_000020.txt").read_text() == ""


@pytest.mark.parametrize("name", ["data.yaml", "labels/frame_000004.txt"])
def test_an_edited_file_is_never_overwritten(project, tmp_path, name):
    (out,) = export(project, "yolo", tmp_path / "set")
    (out / name).write_text("edited")
    project.set_keyframe(1, 15, None)
    export(project, "yolo", out)
    assert ((out / name).read_text(), (out / "labels/frame_000020.txt").read_text()) == ("edited", "")
    before = read_files(out)
    project.rename_track(2, "stone")
    with pytest.raises(ValueError, match=f"{name} was edited"):
        export(project, "yolo", out)
    assert read_files(out) == before


def test_a_directory_without_checksums_is_updated(project, tmp_path):
    (out := tmp_path / "set").mkdir()
    (out / "data.yaml").write_text('train: images\nval: images\nnames: ["fish"]\n')
    (out / ".mstrack-export.json").write_text(json.dumps({"video": project.fingerprint, "files": ["data.yaml"]}))
    export(project, "yolo", out)
    assert yaml.safe_load((out / "data.yaml").read_bytes())["val"] == "val.txt"


def test_yolo_splits_name_images_that_are_apart(project, tmp_path):
    (out,) = export(project, "yolo", tmp_path / "set", images=True)
    config = yaml.safe_load((out / "data.yaml").read_bytes())
    train, val = (
        [read_image_number(out / line) for line in (out / config[split]).read_text().split()]
        for split in ("train", "val")
    )
    assert (train, val) == ([*range(20), *range(26, 30)], [21, 22, 23, 24])


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_frames_with_a_lost_object_are_left_out_of_training_sets(tmp_path, format, caplog):
    images = [make_background() if 10 <= index < 16 else image for index, image in enumerate(IMAGES)]
    with Project(tmp_path / "p.mstrack", encode_video(tmp_path / "a.mp4", images)) as project:
        project.import_keyframes(
            Keyframe(index, 1, "", TRUE_BOXES[index] if index < 25 else None) for index in (0, 20, 25)
        )
        out, *image_directory = export(project, format, tmp_path / f"out{FORMATS[format]}", images=True)
    expected = [f"frame_{frame:06d}" for frame in range(FRAME_COUNT) if not 10 <= frame < 16]
    files = (
        [image["file_name"] for image in COCO(out).imgs.values()] if format == "coco" else read_files(out / "labels")
    )
    assert sorted(name[:-4] for name in files) == expected
    assert sorted(path.stem for path in next(iter(image_directory), out / "images").glob("*.jpg")) == expected
    assert "6 of 30 frames were left out" in caplog.text


def test_an_object_that_leaves_the_image_is_hidden(tmp_path):
    boxes = np.array([240, 80, 40, 32]) + np.outer(np.arange(FRAME_COUNT), (6, 0, 0, 0))
    video_path = encode_video(tmp_path / "a.mp4", [draw_target(make_background(), box) for box in boxes])
    with Project(tmp_path / "p.mstrack", video_path) as project:
        project.add_track("fish", 0, boxes[0])
        fill(project)
        assert {row.state for row in project.rows(16)} == {"hidden"}


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_edit_during_an_export_does_not_reach_it(project, tmp_path, format):
    fill(project)
    export(project, format, tmp_path / "expected" / f"out{FORMATS[format]}", images=True)
    export(
        project,
        format,
        tmp_path / "actual" / f"out{FORMATS[format]}",
        images=True,
        progress=lambda _: project.set_keyframe(1, 6, TRUE_BOXES[6] + 5),
    )
    assert project.pending() > 0
    assert read_files(tmp_path / "actual") == read_files(tmp_path / "expected")


def test_mot_archive_has_cvats_layout(project, tmp_path):
    (text_path,) = export(project, "mot", tmp_path / "a.txt")
    assert run_mstrack("export", project.path, "--out", tmp_path / "a.zip", "--images").returncode == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.read("gt/gt.txt") == text_path.read_bytes()
        assert archive.read("gt/labels.txt").decode().split("\n") == [ODD_LABEL, "fish"]
        assert read_image_number(archive.extract("img1/000008.jpg", tmp_path)) == 7
    with pytest.raises(ValueError, match="not as the archive"):
        export(project, "coco", tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["data.yaml", "labels/frame_000004.txt", "images/frame_000004.jpg"])
def test_a_file_that_no_export_wrote_is_not_replaced(project, tmp_path, name):
    (tmp_path / "set" / name).parent.mkdir(parents=True)
    (tmp_path / "set" / name).write_text("mine")
    with pytest.raises(ValueError, match="not from an earlier export"):
        export(project, "yolo", tmp_path / "set", images=True)
    assert read_files(tmp_path / "set") == {name: b"mine"}


def test_a_directorys_record_deletes_nothing_outside_it(project, tmp_path):
    (out,) = export(project, "yolo", tmp_path / "set")
    (mine := tmp_path / "mine.txt").write_text("mine")
    (out / ".mstrack-export.json").write_text(json.dumps({"files": [*read_files(out), "../mine.txt", str(mine)]}))
    export(project, "yolo", out)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("format", [format for format in FORMATS if format not in MASK_FORMATS])
@pytest.mark.parametrize("name", ["p.mstrack", "a clip.mp4", "notes.md"])
def test_inputs_and_other_kinds_of_file_are_not_replaced(project, tmp_path, format, name):
    (tmp_path / "notes.md").write_text("mine")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ValueError, match="choose another name"):
        export(project, format, tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_frames_that_became_a_video_are_not_replaced(project, tmp_path):
    (out,) = export(project, "yolo", tmp_path / "set", images=True)
    before = read_files(out)
    with Project(tmp_path / "q.mstrack", out / "images") as other:
        other.add_track("fish", 26, Box(*TRUE_BOXES[28]))
        with pytest.raises(ValueError, match="would replace the input"):
            export(other, "yolo", out)
    assert read_files(out) == before


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_a_failed_export_leaves_the_earlier_one(project, tmp_path, format, monkeypatch):
    def full_disk(path, _):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    out, *_ = export(project, format, tmp_path / f"out{FORMATS[format]}", images=True)
    project.rename_track(1, "trout")
    (tmp_path / "out/images/frame_000004.jpg").unlink(missing_ok=True)  # or else no image would be written
    before = read_files(tmp_path)
    monkeypatch.setattr(image_export, "write_image", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(project, format, out, images=True)
    assert read_files(tmp_path) == before


def test_progress_adds_up(project, tmp_path):
    total, done = project.pending() + FRAME_COUNT, []
    export(project, "coco", tmp_path / "tracks.json", images=True, progress=done.append)
    assert sum(done) == total


def test_unknown_formats_and_empty_projects_are_refused(project, tmp_path):
    with pytest.raises(ValueError, match="choose from cvat"):
        export(project.path, "voc", tmp_path / "tracks.xml")
    for track_number in LABELS:
        project.remove_track(track_number)
    with pytest.raises(ValueError, match="has no tracks"):
        export(project.path, "cvat", tmp_path / "tracks.xml")
    assert not (tmp_path / "tracks.xml").exists()


def test_command_needs_a_moved_video_only_for_images(project, tmp_path):
    fill(project)
    moved = shutil.move(tmp_path / "a clip.mp4", tmp_path / "moved.mp4")
    arguments = "export", project.path, "--out", tmp_path / "tracks.XML"
    assert run_mstrack(*arguments).returncode == 0
    assert ElementTree.parse(tmp_path / "tracks.XML").getroot().tag == "annotations"
    assert_command_failed(run_mstrack(*arguments, "--images"), "a clip.mp4")
    assert run_mstrack(*arguments, "--images", "--video", moved).returncode == 0
    assert read_image_number(tmp_path / "tracks-cvat-images" / "frame_000007.jpg") == 7


def test_command_refuses_an_ambiguous_name_and_a_missing_project(clip, tmp_path):
    missing = tmp_path / "p.mstrack"
    assert_command_failed(run_mstrack("export", missing, "--out", tmp_path / "a.json"), "--format coco or label-studio")
    assert_command_failed(
        run_mstrack("export", missing, "--out", tmp_path / "a.csv", "--video", clip), "does not exist"
    )
    assert not any(tmp_path.iterdir())


def test_a_png_output_is_a_plot(project, tmp_path):
    assert run_mstrack("export", project.path, "--out", tmp_path / "tracks.PNG").returncode == 0
    (tmp_path / "a clip.mp4").unlink()
    (out,) = export(project.path, "plot", tmp_path / "no video.png")
    with_frame, without_frame = cv2.imread(tmp_path / "tracks.PNG"), cv2.imread(out)
    assert with_frame.shape == without_frame.shape
    assert (with_frame < 250).mean() > (without_frame < 250).mean() + 0.1 > 0.11
    with pytest.raises(ValueError, match="one project"):
        export([project.path, project.path], "plot", out)
