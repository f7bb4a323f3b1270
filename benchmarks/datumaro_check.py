"""Read CVAT exports of the demo clip with datumaro, the library behind CVAT's formats. Compare the boxes and masks.

datumaro has no build for Python 3.15, so it runs in an environment of its own, which the first run makes.
"""

import json
import shutil
import subprocess
import sys
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.common import print_table
from mstrack.annotation.export import export
from mstrack.annotation.formats.simplification import MIN_IOU
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.project import Project
from mstrack.core.boxes import Box, compute_iou

ROOT = Path(__file__).parent.parent
ENVIRONMENT = ROOT / ".venv-datumaro"
READER_SCRIPT = """
import json, sys, datumaro
from datumaro.plugins.transforms import PolygonsToMasks
dataset = datumaro.Dataset.import_from(sys.argv[1], "cvat")
labels = dataset.categories()[datumaro.AnnotationType.label]
boxes = [
    {"frame": int(item.attributes["frame"]), "label": labels[box.label].name,
     "box": [float(value) for value in box.get_bbox()], **box.attributes,
     "pixels": box.type.name == "polygon"
         and PolygonsToMasks.convert_polygon(box, *map(int, sys.argv[2:])).image.ravel().nonzero()[0].tolist()}
    for item in dataset for box in item.annotations
]
print(json.dumps([datumaro.__version__, boxes]))
"""


def install_datumaro() -> Path:
    """Create the virtual environment if it is missing, and return its interpreter."""
    python, installed = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "installed"
    if not installed.exists():
        if not shutil.which("python3.14"):
            sys.exit("datumaro needs Python 3.14: put python3.14 on the PATH.")
        subprocess.run(["python3.14", "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "datumaro"], check=True)
        installed.touch()
    return python


def add_tracks(project: Project) -> None:
    """Add two tracks on the demo's fish: one throughout, and one that starts late, has a gap and ends early."""
    true_boxes = [Box(*box) for box in np.loadtxt(ROOT / "videos" / "demo.txt", delimiter=",").tolist()]
    project.add_track("fish", 0, true_boxes[0])
    second_id = project.add_track('poisson <"é"> & co', 10, true_boxes[10])
    for frame, box in {0: None, 30: None, 40: true_boxes[40], 60: None}.items():
        project.set_keyframe(second_id, frame, box)


def read_with_datumaro(path: Path, project: Project) -> tuple[str, list[dict[str, Any]]]:
    """Return datumaro's version, and the keyframes that it reads from the CVAT file at `path`."""
    command = install_datumaro(), "-c", READER_SCRIPT, path, str(project.height), str(project.width)
    version, shapes = json.loads(subprocess.check_output(command))
    return version, shapes


def compare_track(snapshot: Snapshot, track_id: int, all_shapes: list[dict[str, Any]]) -> tuple[object, ...]:
    """Return a table row that compares a track with the linear interpolation of its exported keyframes."""
    track, label = snapshot.get_track(track_id), snapshot.labels[track_id]
    shapes = sorted((shape for shape in all_shapes if shape["track_id"] == track_id - 1), key=itemgetter("frame"))
    keyframe_indices, indices = [shape["frame"] for shape in shapes], np.arange(snapshot.project.length)
    visibility = np.array([False, *(not shape["outside"] for shape in shapes)])
    visible_indices = indices[visibility[np.searchsorted(keyframe_indices, indices, "right")]]
    columns = np.transpose([shape["box"] for shape in shapes])
    interpolated_boxes = np.transpose([np.interp(track.frames, keyframe_indices, column) for column in columns])
    min_iou = float(compute_iou(interpolated_boxes, track.boxes).min())
    labels_match = all(shape["label"] == label for shape in shapes)
    agrees = labels_match and np.array_equal(visible_indices, track.frames) and round(min_iou, 4) >= MIN_IOU
    return label, len(track.frames), len(shapes), min_iou, agrees


def compare_masks(project: Project, shapes: list[dict[str, Any]]) -> list[float]:
    """Return the IoU of each mask that is not empty with its polygon, as datumaro rasterizes it."""
    pixels = {(shape["frame"], shape["track_id"] + 1): shape["pixels"] for shape in shapes if not shape["outside"]}
    ious = []
    for frame, track_id, mask in project.masks():
        if not mask.is_empty:
            expected, actual = np.flatnonzero(mask.to_array((project.width, project.height))), pixels[frame, track_id]
            ious.append(len(np.intersect1d(expected, actual)) / len(np.union1d(expected, actual)))
    return ious


def main() -> None:
    with (
        TemporaryDirectory() as directory,
        Project(Path(directory, "demo.mstrack"), ROOT / "videos" / "demo.mp4") as project,
    ):
        add_tracks(project)
        (output_path,) = export(project, "cvat", Path(directory, "tracks.xml"))
        version, shapes = read_with_datumaro(output_path, project)
        snapshot = Snapshot(project)
        rows = [compare_track(snapshot, track_id, shapes) for track_id in snapshot.labels]
        project.enable_masks()
        export(project, "cvat", output_path, masks=True)
        ious = compare_masks(project, read_with_datumaro(output_path, project)[1])
    print(f"datumaro {version}")
    print_table(("track", "boxes", "keyframes read", "lowest IoU", "agrees"), rows)
    print_table(("polygons", "mean IoU", "lowest IoU"), [(len(ious), np.mean(ious), min(ious))])
    if not all(agrees for *_, agrees in rows) or min(ious) < MIN_IOU:
        sys.exit("The tracks that datumaro reads differ from the project's.")


if __name__ == "__main__":
    main()
