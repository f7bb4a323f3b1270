"""Projects that need no tracking, and readers of the datasets that they are exported to."""

import os

import numpy as np
import supervision
import yaml
from PIL import Image

import mstrack
from mstrack.annotation.keyframes import Keyframe
from tests.synthetic import encode_video, make_numbered_frame

SIZE = 160, 96


def get_box(frame, track_id):
    return 10 + frame, 20 * track_id, 30, 16


def create_project(path, labels, frame_count=40, *, first_number=0, video_name="clip.mp4"):
    """Return `path`, a filled project with a keyframe in every frame. Its images count from `first_number`."""
    path.parent.mkdir(exist_ok=True)
    frames = [make_numbered_frame(first_number + index, SIZE) for index in range(frame_count)]
    video = encode_video(path.with_name(video_name), frames, options={"preset": "ultrafast"})
    with mstrack.Project(path, video) as project:
        project.import_keyframes(
            Keyframe(frame, track_id, label, get_box(frame, track_id))
            for track_id, label in enumerate(labels, 1)
            for frame in range(frame_count)
        )
        mstrack.fill(project)
    return path


def update_rows(path, assignment, condition):
    with mstrack.Project(path) as project:
        project.database.query(f"UPDATE boxes SET {assignment} WHERE {condition}")


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def load_like_ultralytics(directory, *, has_polygons=False):
    """Return the class names, and by split and image path the rows of its label file.

    This asserts the rules by which Ultralytics 8.4 finds and verifies labels, with no tolerance, and with no missing
    label file, which it would take as background.
    """
    config, splits = yaml.safe_load((directory / "data.yaml").read_bytes()), {}
    assert "path" not in config  # so the directory of data.yaml is the root
    for split in "train", "val":
        lines = (directory / config[split]).read_text("utf-8").strip().splitlines()
        assert lines
        assert all(line.startswith("./") and line.endswith(".jpg") for line in lines)
        splits[split] = {}
        for image_path in (directory / line[2:] for line in lines):
            with Image.open(image_path) as image:
                assert min(image.size) >= 10
            label_path = f"{os.sep}labels{os.sep}".join(str(image_path).rsplit(f"{os.sep}images{os.sep}", 1))
            with open(label_path.rsplit(".", 1)[0] + ".txt", encoding="utf-8") as file:  # noqa: PTH123
                rows = [np.array(line.split(), float) for line in file]
            for class_index, *values in rows:
                assert class_index in range(len(config["names"]))
                assert len(values) >= 6 and len(values) % 2 == 0 if has_polygons else len(values) == 4
                assert 0 <= min(values) <= max(values) <= 1
            splits[split][image_path] = rows
    return config["names"], splits


def load_yolo(directory, **options):
    paths = (str(directory / name) for name in ("images", "labels", "data.yaml"))
    return supervision.DetectionDataset.from_yolo(*paths, **options)
