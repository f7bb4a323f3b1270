"""Batches that write to one dataset."""

import json
import shutil
import threading

import pytest

import mstrack
from mstrack import run_batch
from mstrack.batch.manifest import read_manifest
from tests.annotation.datasets import load_like_ultralytics, read_files
from tests.synthetic import encode_video, make_linear_motion_clip, run_mstrack

FRAME_COUNT = 20


def write_video(path, frame_count=FRAME_COUNT, speed=1):
    encode_video(path, make_linear_motion_clip(frame_count, velocity=(speed, 1))[0])


@pytest.fixture
def manifest(tmp_path):
    """Two videos with the same name, and different classes."""
    for speed, label in enumerate(["stone", "fish"], 1):
        (tmp_path / label).mkdir()
        write_video(tmp_path / label / "clip.mp4", speed=speed)
        (tmp_path / f"{label}.csv").write_text(f"frame,id,label,x,y,w,h\n0,1,{label},60,80,40,32\n")
    (path := tmp_path / "jobs.csv").write_text("video,keyframes\nstone/clip.mp4,stone.csv\nfish/clip.mp4,fish.csv\n")
    return path


def add_row(manifest, row):
    manifest.write_text(f"{manifest.read_text()}{row}\n")


def run_to_dataset(manifest, **options):
    return run_batch(manifest, format="yolo", out=manifest.parent / "set", workers=1, **options)


def list_states(outcomes):
    return [outcome.state for outcome in outcomes]


def test_a_dataset_follows_its_manifest(manifest, tmp_path):
    options = "--format", "YOLO", "--out", "set", "--images", "--every", 2, "--workers", 1
    result = run_mstrack("batch", manifest, *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "class 'stone'" in result.stderr
    assert "contact-sheet.jpg" in result.stderr
    out = tmp_path / "set"
    assert load_like_ultralytics(out)[0] == ["fish", "stone"]
    first_files = read_files(out)
    assert list_states(run_to_dataset(manifest, images=True, every=2)) == ["skipped"] * 2
    assert read_files(out) == first_files

    write_video(tmp_path / "crab.mp4", speed=3)
    write_video(tmp_path / "fish/clip.mp4", 10)
    shutil.copy(tmp_path / "stone/clip.mp4", tmp_path / "copy.mp4")
    (tmp_path / "crab.csv").write_text("frame,id,label,x,y,w,h\n0,1,crab,60,80,40,32\n")
    add_row(manifest, "crab.mp4,crab.csv\nmissing.mp4,crab.csv\ncopy.mp4,crab.csv")
    outcomes = run_to_dataset(manifest, images=True, every=2)
    assert list_states(outcomes) == ["skipped", "done", "done", "failed", "failed"]
    assert "the same as that of row 2" in outcomes[-1].error
    assert load_like_ultralytics(out)[0] == ["fish", "stone", "crab"]
    assert [len(list((out / name).iterdir())) for name in ("images", "labels")] == [10 + 5 + 10] * 2
    files = read_files(out)
    assert all(files[name] == content for name, content in first_files.items() if "/clip_frame" in name)


def test_other_options_and_missing_files_export_again(manifest, tmp_path):
    run_to_dataset(manifest)
    (tmp_path / "set/labels/clip_frame_000003.txt").unlink()
    assert list_states(run_to_dataset(manifest)) == ["done", "skipped"]
    assert list_states(run_to_dataset(manifest, every=5)) == ["done", "done"]
    assert len(list((tmp_path / "set/labels").iterdir())) == 2 * 4


def test_a_stopped_batch_writes_no_dataset_and_resumes(manifest, tmp_path):
    add_row(manifest, "missing.mp4,fish.csv")
    stop = threading.Event()
    assert list_states(run_to_dataset(manifest, stop=stop, report=lambda *_: stop.set())) == ["stopped"] * 2 + [
        "failed"
    ]
    assert not (tmp_path / "set").exists()
    assert list_states(run_to_dataset(manifest)) == ["done", "done", "failed"]


def test_masks_are_filled_and_exported_where_the_format_holds_them(manifest, tmp_path):
    manifest.write_text("video,keyframes,format,out\nstone/clip.mp4,stone.csv,coco,a.json\nfish/clip.mp4,fish.csv,,\n")
    outcomes = run_batch(manifest, masks=True, workers=1)
    assert list_states(outcomes) == ["done", "done"]
    annotations = json.loads((tmp_path / "a.json").read_bytes())["annotations"]
    assert annotations[0]["area"] == sum(annotations[0]["segmentation"]["counts"][1::2]) > 500
    with mstrack.Project(outcomes[1].job.project) as project:
        assert len(list(project.masks())) == FRAME_COUNT


def test_rows_share_a_directory_only_in_one_format(manifest):
    manifest.write_text("video,keyframes,format,out\na.mp4,k,yolo,set\nb.mp4,k,yolo,x/../Set/\nc.mp4,k,yolo,other\n")
    expected = [("set", True), ("set", True), ("other", False)]
    assert [(job.out.name, job.is_shared) for job in read_manifest(manifest)] == expected
    add_row(manifest, "d.mp4,k,coco,set")
    with pytest.raises(ValueError, match=r"row 5: .* also written by row 2"):
        read_manifest(manifest)


def test_an_option_that_a_row_cannot_use_is_refused_before_any_work(manifest, tmp_path):
    with pytest.raises(ValueError, match=r"row 2: --every, .* not for csv"):
        run_batch(manifest, every=5)
    assert not (tmp_path / "out").exists()
