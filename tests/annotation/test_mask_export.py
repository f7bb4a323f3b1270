"""Each export of masks, read back as its users will read it, and compared with the project's masks."""

import json
import shutil
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import supervision
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import mstrack
from mstrack import export
from mstrack.annotation.export import count_progress_frames
from mstrack.annotation.formats.coco import encode_run_lengths
from mstrack.annotation.formats.options import ExportOptions
from mstrack.annotation.keyframes import Keyframe
from mstrack.annotation.mask_store import MaskStore, encode_mask
from mstrack.core.masks import CroppedMask
from tests.annotation.datasets import create_project, load_like_ultralytics, load_yolo
from tests.synthetic import (
    assert_command_failed,
    encode_video,
    make_numbered_frame,
    read_frame_number,
    read_keyframes,
    run_mstrack,
)

WIDTH, HEIGHT, FRAME_COUNT = 320, 240, 8
EMPTY_FRAME, HIDDEN_FRAME = 2, 4  # of track 7
ANGLE = 30


def draw_masks(frame):
    """Return a ring with a second part, and a rotated rectangle that overlaps the ring, by track id."""
    ring, rectangle = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    cv2.circle(ring, (90 + frame, 120), 60, 1, 40)
    cv2.circle(ring, (WIDTH - 10, 20), 30, 1, cv2.FILLED)
    if frame != EMPTY_FRAME:
        cv2.fillPoly(rectangle, [cv2.boxPoints(((190, 150), (120, 50), ANGLE)).round().astype(np.int32)], 1)
    return {3: ring > 0} | ({} if frame == HIDDEN_FRAME else {7: rectangle > 0})


MASKS = [draw_masks(frame) for frame in range(FRAME_COUNT)]
BOX = 130, 100, 120, 100
TRAINING_FRAMES = [frame for frame in range(FRAME_COUNT) if frame != EMPTY_FRAME]


def store_masks(project, masks):
    project.enable_masks()
    for frame, frame_masks in enumerate(masks):
        for track_id, mask in frame_masks.items():
            MaskStore(project.database).save_masks(track_id, {frame: encode_mask(CroppedMask.from_array(mask))})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("masks")
    frames = [make_numbered_frame(index, (WIDTH, HEIGHT)) for index in range(FRAME_COUNT)]
    with mstrack.Project(directory / "p.mstrack", encode_video(directory / "reef.mp4", frames)) as project:
        project.import_keyframes(
            Keyframe(frame, track_id, label, BOX if track_id in MASKS[frame] else None)
            for track_id, label in ((3, "ring"), (7, "bar"))
            for frame in range(FRAME_COUNT)
        )
        mstrack.fill(project)
        store_masks(project, MASKS)
    return project.path


def compute_mask_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def assert_masks(dataset, min_iou):
    frames = []
    for _, image, detections in dataset:
        frames.append(read_frame_number(image))
        expected = MASKS[frames[-1]]
        assert [dataset.classes[index] for index in detections.class_id] == ["ring", "bar"][: len(expected)]
        assert min(map(compute_mask_iou, detections.mask, expected.values(), strict=True)) >= min_iou
    assert sorted(frames) == TRAINING_FRAMES


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_coco_masks_are_exact(project, tmp_path, caplog):
    path, images = export(project, "coco", tmp_path / "a.json", images=True, masks=True)
    assert (
        "1 of 8 frames were left out, because an object has an empty mask there (the first is frame 2)" in caplog.text
    )
    assert_masks(supervision.DetectionDataset.from_coco(str(images), str(path)), 1)
    assert len(list(images.glob("*.jpg"))) == len(TRAINING_FRAMES)
    coco = COCO(path)
    for annotation in coco.anns.values():
        expected = MASKS[coco.imgs[annotation["image_id"]]["frame_id"]][annotation["attributes"]["track_id"]]
        np.testing.assert_array_equal(coco.annToMask(annotation), expected)
        assert annotation["area"] == expected.sum()
        assert annotation["bbox"] == coco_mask.toBbox(coco.annToRLE(annotation)).tolist()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)))
def test_run_lengths_equal_those_of_pycocotools(pixels):
    height, width = pixels.shape
    counts = encode_run_lengths(CroppedMask.from_array(pixels), width, height)
    actual = coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    assert actual == coco_mask.encode(np.asfortranarray(pixels, np.uint8))


@pytest.mark.parametrize("options", [["--format", "yolo-seg"], ["--format", "yolo", "--masks"]])
def test_yolo_polygons_keep_parts_and_holes(project, tmp_path, options):
    assert run_mstrack("export", project, *options, "--out", tmp_path, "--images").returncode == 0
    assert_masks(load_yolo(tmp_path), 0.95)
    assert load_like_ultralytics(tmp_path, has_polygons=True)[0] == ["bar", "ring"]


def test_rotated_boxes_come_from_the_mask_or_else_the_box(project, tmp_path):
    (out,) = export(project, "yolo-obb", tmp_path, images=True)
    load_like_ultralytics(out, has_polygons=True)
    corners = {read_frame_number(image): found.data["xyxyxyxy"] for _, image, found in load_yolo(out, is_obb=True)}
    assert sorted(corners) == [*range(FRAME_COUNT)]
    rectangle = cv2.minAreaRect(corners[0][1] - 0.5)
    _, intersection = cv2.rotatedRectangleIntersection(rectangle, ((190, 150), (120, 50), ANGLE))
    assert cv2.contourArea(intersection) / np.prod(rectangle[1]) > 0.92
    assert cv2.contourArea(intersection) / (120 * 50) > 0.99
    np.testing.assert_allclose(corners[EMPTY_FRAME][1], [(130, 100), (250, 100), (250, 200), (130, 200)], atol=0.01)


def test_indexed_pngs_hold_track_ids_with_the_smaller_mask_in_front(project, tmp_path):
    (out,) = export(project, "png", tmp_path, images=True)
    paths = sorted((out / "Annotations/reef").iterdir())
    assert [path.name for path in paths] == [f"{frame:05d}.png" for frame in TRAINING_FRAMES]
    for frame, path in zip(TRAINING_FRAMES, paths, strict=True):
        masks = MASKS[frame]
        with Image.open(path) as image:
            assert (image.mode, image.getpalette()[:12]) == ("P", [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
            np.testing.assert_array_equal(image, np.where(masks.get(7, False), 7, 3 * masks[3]))
    assert (MASKS[0][3] & MASKS[0][7]).any()
    image_name, mask_name = (out / "val.txt").read_text().split()
    assert read_frame_number(cv2.imread(out / image_name)) == int((out / mask_name).stem) == 7
    objects = json.loads((out / "meta.json").read_bytes())["videos"]["reef"]["objects"]
    assert objects == {"3": {"category": "ring", "track_id": 3}, "7": {"category": "bar", "track_id": 7}}


def test_track_ids_that_are_no_pixel_values_are_renumbered(project, tmp_path):
    with mstrack.Project(shutil.copy(project, tmp_path)) as copy:
        copy.import_keyframes([Keyframe(0, 300, "fin", None)])
        (out,) = export(copy, "png", tmp_path / "set")
        with Image.open(out / "Annotations/reef/00000.png") as image:
            assert np.unique(image).tolist() == [0, 1, 2]
        copy.import_keyframes(Keyframe(0, track_id, "fin", None) for track_id in range(1, 255))
        with pytest.raises(ValueError, match="255 tracks, over the limit of 254"):
            export(copy, "png", out)


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_cvat_polygons_match_the_masks_and_import_as_boxes(project, tmp_path, caplog):
    (out,) = export(project, "cvat", tmp_path / "a.xml", masks=True)
    assert "1 polygons of track 7 are its box" in caplog.text
    root = ElementTree.parse(out).getroot()
    assert {element.text for element in root.iterfind("meta/task/labels/label/type")} == {"polygon"}
    keyframes = {(each.frame, each.id): each.box for each in read_keyframes(out, WIDTH, HEIGHT, FRAME_COUNT)}
    assert keyframes.pop((EMPTY_FRAME, 7)) == BOX
    assert keyframes.pop((HIDDEN_FRAME, 7)) is None
    assert len(keyframes) == 2 * FRAME_COUNT - 2
    for (frame, track_id), box in keyframes.items():
        points = root.find(f"track[@id='{track_id - 1}']/polygon[@frame='{frame}']").get("points")
        polygon = [float(value) for value in points.replace(";", ",").split(",")]
        (run_lengths,) = coco_mask.frPyObjects([polygon], HEIGHT, WIDTH)
        assert compute_mask_iou(coco_mask.decode(run_lengths) > 0, MASKS[frame][track_id]) > 0.97
        assert box == pytest.approx(CroppedMask.from_array(MASKS[frame][track_id]).box, abs=2)


def test_cvat_polygons_are_in_stored_pixels(tmp_path):
    def configure_stream(stream):
        stream.set_display_rotation(0, False, True)

    video = encode_video(tmp_path / "a.mp4", [make_numbered_frame(0)], configure_stream=configure_stream)
    mask = np.zeros((96, 160), bool)
    mask[10:30, 20:60] = True
    with mstrack.Project(tmp_path / "p.mstrack", video) as project:
        project.add_track("fish", 0, (20, 10, 40, 20))
        mstrack.fill(project)
        store_masks(project, [{1: mask}])
        (out,) = export(project, "cvat", tmp_path / "a.xml", masks=True)
    points = ElementTree.parse(out).find("track/polygon").get("points").split(";")
    assert set(points) == {f"{x}.00,{y}.00" for x in (20, 60) for y in (66, 86)}


@pytest.mark.parametrize(("format", "name"), [("cvat", "a.xml"), ("coco", "set"), ("png", "set"), ("yolo-obb", "set")])
def test_progress_adds_up(project, tmp_path, format, name):
    counts, options = [], ExportOptions(images=True, masks=True, every=1 if format == "cvat" else 3)
    export(project, format, tmp_path / name, progress=counts.append, **options._asdict())
    with mstrack.Project(project) as opened:
        assert sum(counts) == pytest.approx(count_progress_frames(opened, format, options))


def test_a_project_without_masks_says_how_to_add_them(tmp_path, caplog):
    path = create_project(tmp_path / "p.mstrack", ["fish"], 5)
    for options in ["yolo-seg"], ["png"], ["coco", "--masks"]:
        result = run_mstrack("export", path, "--out", tmp_path / "set", "--format", *options)
        assert_command_failed(result, "has no masks", "mstrack annotate", "--masks")
    assert not (tmp_path / "set").exists()
    (out,) = export(path, "yolo-obb", tmp_path / "set")
    assert "its boxes are not rotated" in caplog.text
    corners = np.loadtxt(out / "labels/frame_000000.txt")[1:].reshape(4, 2) * (160, 96)
    np.testing.assert_allclose(corners, [(10, 20), (40, 20), (40, 36), (10, 36)], atol=0.01)
