"""Training sets from many videos. Each image shows a number, which tells its video and frame."""

import json
import logging
import shutil

import cv2
import numpy as np
import pytest
import supervision
from hypothesis import example, given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import mstrack
from mstrack import export
from mstrack.annotation.dataset.record import DatasetRecord, VideoRecord, create_video_name
from mstrack.annotation.dataset.splitting import assign_splits, divide_videos, split_into_blocks
from mstrack.annotation.formats.directory import RECORD_NAME
from tests.annotation.datasets import create_project, get_box, load_like_ultralytics, load_yolo, read_files, update_rows
from tests.fuzzing import mutate_json, try_parse
from tests.synthetic import assert_command_failed, read_frame_number, run_mstrack

LABELS = {"a": ["fish", "stone"], "b": ["stone"], "c": ["crab", "fish"], "d": ["fish"], "e": ["fish", "stone"]}
VIDEO_STEP, FRAME_COUNT = 50, 40  # the first number of each video is a multiple of the step


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Five projects, all of a video named clip.mp4."""
    directory = tmp_path_factory.mktemp("projects")
    for index, (name, labels) in enumerate(LABELS.items()):
        create_project(directory / name / "p.mstrack", labels, first_number=VIDEO_STEP * index)
    return directory


@pytest.fixture
def projects(originals, tmp_path):
    return {name: shutil.copytree(originals / name, tmp_path / name) / "p.mstrack" for name in LABELS}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my dataset"


def identify_image(path):
    index, frame = divmod(read_frame_number(cv2.imread(path)), VIDEO_STEP)
    return list(LABELS)[index], frame


def read_splits(out, format):
    """Return the classes, and each split's (video, frame) pairs, after checking all labels against their images."""
    splits = {}
    if format == "yolo":
        classes, image_paths = load_like_ultralytics(out)
        items = {path: detections for path, _, detections in load_yolo(out)}
        datasets = {split: {path: items[str(path)] for path in paths} for split, paths in image_paths.items()}
    else:
        datasets = {}
        for split in "train", "val":
            coco, content = COCO(out / f"{split}.json"), json.loads((out / f"{split}.json").read_bytes())
            assert (len(coco.imgs), len(coco.anns)) == (len(content["images"]), len(content["annotations"]))
            dataset = supervision.DetectionDataset.from_coco(str(out / "images"), str(out / f"{split}.json"))
            classes, datasets[split] = dataset.classes, dataset.annotations
    for split, dataset in datasets.items():
        splits[split] = set()
        for path, detections in dataset.items():
            name, frame = identify_image(path)
            assert [classes[index] for index in detections.class_id] == LABELS[name]
            expected_boxes = np.array([get_box(frame, index + 1) for index in range(len(LABELS[name]))])
            np.testing.assert_allclose(detections.xyxy, supervision.xywh_to_xyxy(expected_boxes), atol=0.01)
            splits[split].add((name, frame))
    return classes, splits


def list_videos(pairs):
    return sorted({name for name, _ in pairs})


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_two_videos_are_split_into_blocks(projects, out, format):
    options = "--format", format, "--out", out, "--images", "--every", 2, "--val", 0.2
    result = run_mstrack("export", projects["a"], projects["b"], *options)
    assert result.returncode == 0, result.stderr
    classes, splits = read_splits(out, format)
    assert classes == ["fish", "stone"]
    assert splits["val"] == {(name, frame) for name in "ab" for frame in (32, 34, 36, 38)}
    assert {frame for _, frame in splits["train"]} in ({*range(0, 28, 2)}, {*range(0, 30, 2)})
    summary, training_count = json.loads((out / "summary.json").read_bytes()), len(splits["train"])
    assert summary["images"] == {"train": training_count, "val": 8}
    assert summary["labels"]["fish"] == {"train": training_count // 2, "val": 4}
    assert ["class", "'stone'", str(training_count), "8"] in [line.split() for line in result.stderr.splitlines()]
    assert "contact-sheet.jpg" in result.stderr


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_five_videos_are_split_by_video(projects, out, format):
    export(list(projects.values()), format, out, images=True, every=10)
    _, splits = read_splits(out, format)
    assert list_videos(splits["val"]) == ["a"]  # it has both common classes, and c has the only crab
    assert list_videos(splits["train"]) == ["b", "c", "d", "e"]
    assert len(splits["train"] | splits["val"]) == 5 * 4


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_adding_and_exporting_again_keep_classes_splits_and_files(projects, out, format):
    export(projects["b"], format, out, images=True)
    first_files, (_, first_splits) = read_files(out), read_splits(out, format)
    shutil.rmtree(projects["b"].parent)
    export([projects["c"], projects["a"]], format, out, images=True)
    classes, splits = read_splits(out, format)
    assert classes == ["stone", "crab", "fish"]
    assert {split: {pair for pair in pairs if pair[0] == "b"} for split, pairs in splits.items()} == first_splits

    update_rows(projects["a"], "state = 'lost'", "track = 2 AND frame BETWEEN 5 AND 9")
    export(projects["a"], format, out)
    lost = {("a", frame) for frame in range(5, 10)}
    assert read_splits(out, format) == (classes, {split: pairs - lost for split, pairs in splits.items()})
    assert not lost & set(map(identify_image, (out / "images").iterdir()))
    assert len(list((out / "labels").iterdir())) == (3 * FRAME_COUNT - 5 if format == "yolo" else 3)
    files = read_files(out)
    assert all(files[name] == content for name, content in first_files.items() if "/" in name)


def test_only_another_fraction_splits_again(projects, out):
    export([projects["a"], projects["e"]], "yolo", out, images=True, val=0.3)
    splits = read_splits(out, "yolo")[1]
    export(projects["a"], "yolo", out)
    assert read_splits(out, "yolo")[1] == splits
    assert len(splits["val"]) == 24
    export(projects["a"], "yolo", out, val=0.5)
    assert [list_videos(pairs) for pairs in read_splits(out, "yolo")[1].values()] == [["e"], ["a"]]
    export(projects["a"], "yolo", out, val=0)
    assert [len(pairs) for pairs in read_splits(out, "yolo")[1].values()] == [2 * FRAME_COUNT] * 2


def test_a_split_that_has_lost_its_frames_is_made_again(projects, out):
    export(projects["a"], "yolo", out, images=True)
    update_rows(projects["a"], "state = 'lost'", "frame >= 30")
    export(projects["a"], "yolo", out)
    assert read_splits(out, "yolo")[1]["val"] == {("a", frame) for frame in range(24, 30)}


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_one_doubtful_object_leaves_out_its_whole_frame(projects, out, format, caplog):
    update_rows(projects["a"], "confidence = 0.3, state = 'tracked'", "track = 2 AND frame IN (3, 4)")
    export(projects["a"], format, out, images=True, min_confidence=0, val=0 if format == "yolo" else None)
    assert len(list((out / "images").iterdir())) == FRAME_COUNT
    export(projects["a"], format, out)
    assert "2 of 40 frames were left out, because a label's confidence is under 0.5" in caplog.text
    assert {frame for _, frame in read_splits(out, format)[1]["train"] if frame < 6} == {0, 1, 2, 5}
    assert len(list((out / "images").iterdir())) == FRAME_COUNT - 2


def test_a_hidden_object_is_not_doubtful(projects, out):
    with mstrack.Project(projects["a"]) as project:
        project.set_keyframe(2, 3, None)
    export(projects["a"], "yolo", out, min_confidence=0.9)
    assert [line[0] for line in (out / "labels/frame_000003.txt").read_text().splitlines()] == ["0"]


@pytest.mark.parametrize(
    ("hidden", "min_confidence", "expected"),
    [
        ("frame >= 8", 0.5, [*range(8), *range(33, 40)]),
        ("frame < 32", 0.5, [*range(7), *range(32, 40)]),
        ("frame >= 8", 0.9, [*range(8)]),
    ],
)
def test_an_exit_that_only_the_tracker_reports_is_not_background(projects, out, hidden, min_confidence, expected):
    with mstrack.Project(projects["a"]) as project:
        project.database.query(f"DELETE FROM keyframes WHERE track = 2 AND {hidden}")
    update_rows(projects["a"], "confidence = 0, state = 'hidden'", f"track = 2 AND {hidden}")
    export(projects["a"], "yolo", out, min_confidence=min_confidence)
    assert sorted(int(path.stem[-6:]) for path in (out / "labels").iterdir()) == expected


@pytest.mark.parametrize("deleted", ["labels/frame_000003.txt", "images/frame_000003.jpg"])
def test_a_frame_whose_file_was_deleted_is_no_longer_listed(projects, out, deleted):
    export(projects["a"], "yolo", out, images=True)
    (out / deleted).unlink()
    (out / "labels/mine.txt").write_text("mine")
    export(projects["b"], "yolo", out, images=True)
    training = set(map(identify_image, load_like_ultralytics(out)[1]["train"]))
    assert {frame for name, frame in training if name == "a" and frame < 5} == {0, 1, 2, 4}
    assert (out / "labels/mine.txt").read_text() == "mine"


def test_a_video_whose_files_were_all_deleted_is_forgotten(projects, out):
    export([projects["a"], projects["b"]], "yolo", out, images=True)
    for path in out.glob("*/clip_frame_*"):
        path.unlink()
    export(projects["b"], "yolo", out)
    export(projects["b"], "coco", out)
    assert list_videos(read_splits(out, "coco")[1]["train"]) == ["b"]
    assert len(json.loads((out / "summary.json").read_bytes())["videos"]) == 1


def test_one_coco_file_takes_several_projects(projects, tmp_path, caplog):
    caplog.set_level(logging.INFO, "mstrack")
    path, images = export([projects["b"], projects["c"]], "coco", tmp_path / "all.json", images=True, every=20)
    dataset = supervision.DetectionDataset.from_coco(str(images), str(path))
    labels = {identify_image(name): [dataset.classes[index] for index in found.class_id] for name, _, found in dataset}
    assert labels == {(name, frame): LABELS[name] for name in "bc" for frame in (0, 20)}
    assert "keyframe" not in path.read_text()  # with it, CVAT would join track 1 of both videos
    assert ["images", "4"] in [line.split() for line in caplog.text.splitlines()]


def test_a_directory_of_version_0_2_is_converted_by_its_own_project(projects, out):
    (out / "labels").mkdir(parents=True)
    files = {"data.yaml": 'train: images\nval: images\nnames: ["fish", "stone"]\n', "labels/frame_000001.txt": "stale"}
    for name, content in files.items():
        (out / name).write_text(content)
    with mstrack.Project(projects["a"]) as project:
        (out / RECORD_NAME).write_text(json.dumps({"video": project.fingerprint, "files": list(files)}))
    before = read_files(out)
    with pytest.raises(ValueError, match="give that video's project too"):
        export(projects["c"], "yolo", out)
    assert read_files(out) == before
    export([projects["c"], projects["a"]], "yolo", out, images=True, every=2)
    assert read_splits(out, "yolo")[0] == ["fish", "stone", "crab"]
    assert [(out / f"labels/frame_00000{frame}.txt").exists() for frame in (0, 1)] == [True, False]


def test_what_would_corrupt_a_dataset_is_refused(projects, out):
    export([projects["a"], projects["b"]], "yolo", out, images=True)
    before = read_files(out)
    with pytest.raises(ValueError, match="annotate the same video"):
        export([projects["c"], shutil.copy(projects["c"], projects["c"].with_stem("q"))], "yolo", out)
    with pytest.raises(ValueError, match="is a yolo dataset, not coco"):
        export(projects["a"], "coco", out)
    (projects["d"].parent / "clip.mp4").unlink()
    with mstrack.Project(projects["d"]) as project:
        project.database.query("UPDATE video SET absolute = relative")
    with pytest.raises(ValueError, match="no longer at"):
        export([projects["c"], projects["d"]], "yolo", out, images=True)
    assert read_files(out) == before


def test_the_format_changes_if_all_projects_are_given(projects, out):
    export([projects["a"], projects["b"]], "yolo", out, images=True)
    splits = read_splits(out, "yolo")
    export([projects["b"], projects["a"], projects["a"]], "coco", out)
    assert read_splits(out, "coco") == splits
    assert not [*out.rglob("*.txt")]


def test_an_export_that_another_overtook_changes_nothing(projects, out):
    def export_other_project(_):
        if not (out / RECORD_NAME).exists():
            export([projects["b"], projects["c"]], "yolo", out, images=True)

    with pytest.raises(ValueError, match=r"another export has changed|not from an earlier export"):
        export(projects["a"], "yolo", out, images=True, progress=export_other_project)
    assert list_videos(read_splits(out, "yolo")[1]["train"]) == ["b", "c"]


def test_a_dataset_with_no_frames_is_refused(projects, out):
    update_rows(projects["a"], "confidence = 0.1", "track = 1")
    with pytest.raises(ValueError, match="no frame is left"):
        export(projects["a"], "yolo", out, min_confidence=0.5)
    assert not read_files(out)


@pytest.mark.parametrize(
    ("format", "name", "options", "message"),
    [
        ("yolo", "set", {"every": 0}, "every must be an integer of at least 1, got 0"),
        ("yolo", "set", {"val": 20}, "val must be a fraction .* got 20"),
        ("yolo", "set", {"val": float("nan")}, "val must be a fraction"),
        ("yolo", "set", {"min_confidence": 50}, "min_confidence must be from 0 to 1, got 50"),
        ("coco", "set.json", {"val": 0.2}, "give a directory"),
        ("mot", "set.txt", {"every": 2}, "not for mot"),
        ("csv", "set.csv", {"masks": True}, "csv holds no masks"),
        ("csv", "set.csv", {}, "csv holds one video"),
        ("png", "set.png", {}, "leave out --format to plot"),
    ],
)
def test_bad_options_are_refused(projects, tmp_path, format, name, options, message):
    with pytest.raises(ValueError, match=message):
        export([projects["a"], projects["b"]], format, tmp_path / name, **options)
    assert not (tmp_path / name).exists()


def test_video_option_needs_one_project(projects, out):
    result = run_mstrack("export", projects["a"], projects["b"], "--format", "yolo", "--out", out, "--video", "a.mp4")
    assert_command_failed(result, "--video is for one project")


def test_misleading_classes_are_reported(projects, out, caplog):
    with mstrack.Project(projects["d"]) as project:
        project.rename_track(1, "Fish")
    export(list(projects.values()), "yolo", out, every=10)
    assert "'Fish', 'fish' are separate classes" in caplog.text
    assert "val has no label of 'Fish', 'crab'" in caplog.text


@pytest.mark.parametrize("images", [False, True])
def test_the_contact_sheet_has_every_class_and_the_least_certain_labels(projects, out, images):
    update_rows(projects["c"], "confidence = 0.1 + frame / 1000.0", "track = 1 AND frame BETWEEN 6 AND 8")
    update_rows(projects["c"], "confidence = 0.4", "track = 2 AND frame = 30")
    export([projects["a"], projects["c"]], "yolo", out, images=images, min_confidence=0)
    video = DatasetRecord.model_validate(json.loads((out / RECORD_NAME).read_bytes())["dataset"]).videos[1]
    assert [(sample.frame, sample.track_id) for sample in video.uncertain_samples[:2]] == [(6, 1), (30, 2)]
    assert {sample.class_index for sample in video.samples} == {0, 1}
    sheet = cv2.imread(out / "contact-sheet.jpg").astype(int)
    is_orange = (sheet[..., 2] - sheet[..., 1] > 40) & (sheet[..., 1] - sheet[..., 0] > 50)
    tile_counts = is_orange[-608:-304].reshape(304, 6, -1).sum((0, 2))  # the first row of the second section
    assert (tile_counts > 100).tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [("Reef.MP4", "Reef_01234567"), ("../a b.c #1.mp4", "a_b_c_1"), ("???.mp4", "video"), ("e\u0301海.mov", "é海")],
)
def test_video_names_are_portable_and_unique(file_name, expected):
    assert create_video_name(file_name, "0123456789", ["reef"]) == expected


@given(st.integers(3, 40_000), st.sampled_from([0.01, 1, 30]), st.sampled_from([1, 5]))
@example(601, 30, 1)  # a frame is one second from a block, but for rounding
def test_blocks_have_labels_and_never_touch_the_training_frames(labeled_count, fps, step):
    times = np.arange(step * labeled_count) / fps
    is_training, is_validation = split_into_blocks(times[::step], fps, 0.2).compute_membership(times)
    assert is_training[::step].any()
    assert 0.1 < is_validation[::step].mean() < 0.35
    reach = max(int(fps) * (labeled_count > 10 * fps), 1)
    assert not (is_training & (np.convolve(is_validation, np.ones(2 * reach + 1))[reach:-reach] > 0)).any()


@given(st.lists(st.tuples(st.integers(10, 300), st.integers(0, 2)), min_size=1, max_size=25), st.integers(1, 25))
def test_splits_stay_near_their_fraction_as_videos_are_added(shapes, batch_size):
    videos, common = [], {"has_prefix": True, "first_image_id": 1, "width": 1, "height": 1, "fps": 30}
    for start in range(0, len(shapes), batch_size):
        earlier_splits = [video.split for video in videos]
        for count, class_index in shapes[start : start + batch_size]:
            columns = {"frames": [*range(count)], "times": np.arange(count) / 30}
            names = dict.fromkeys(("fingerprint", "name", "file_name"), f"v{len(videos)}")
            label_counts = {class_index: [1] * count}
            videos.append(VideoRecord(frame_count=count, label_counts=label_counts, **names, **columns, **common))
        assign_splits(videos, 3, 0.2)
        assert [video.split for video in videos[:start]] == earlier_splits
        training, validation = divide_videos(videos).values()
        counts = [sum(len(video.frames) for video in members) for members in (training, validation)]
        assert 0.09 < counts[1] / sum(counts) < 0.34
        assert {*(index for video in training for index in video.label_counts)} == {
            class_index for _, class_index in shapes[: len(videos)]
        }


@pytest.fixture(scope="module", params=["yolo", "coco"])
def small_dataset(originals, request):
    export(originals / "a/p.mstrack", request.param, originals / request.param, images=True, every=8)
    return originals / request.param


@given(st.data())
def test_a_mutated_record_is_usable_or_rejected(originals, small_dataset, data):
    shutil.rmtree(out := originals / "mutated", ignore_errors=True)
    record = json.loads((shutil.copytree(small_dataset, out) / RECORD_NAME).read_bytes())
    (out / RECORD_NAME).write_text(json.dumps(record | {"dataset": data.draw(mutate_json(record["dataset"]))}))
    before = read_files(out)
    result = try_parse(lambda: export(originals / "b/p.mstrack", small_dataset.name, out, every=8), out)
    assert result or read_files(out) == before
