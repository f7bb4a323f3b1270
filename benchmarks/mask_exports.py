"""Export the true masks of DAVIS in each training format, read them back, and compare them by IoU."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import supervision
from PIL import Image

import mstrack
from benchmarks.common import get_data_directory, print_table
from benchmarks.evaluation import compute_mask_iou
from mstrack.annotation.mask_store import MaskStore, encode_mask
from mstrack.core.arrays import Array
from mstrack.core.masks import CroppedMask

FRAME_STEP = 20

type Masks = dict[tuple[str, int], CroppedMask]
"""By clip and frame."""


def create_project(video: Path, directory: Path, masks: Masks) -> Path:
    """Return a project in which the object is hidden between the sampled frames, and add their masks to `masks`."""
    with mstrack.Project(directory / f"{video.stem}.mstrack", video) as project:
        sampled = map(CroppedMask.from_array, np.load(video.with_suffix(".npz"))["masks"][::FRAME_STEP])
        visible = {index * FRAME_STEP: mask for index, mask in enumerate(sampled) if not mask.is_empty}
        project.import_keyframes(
            mstrack.Keyframe(frame, 1, "", visible[frame].box if frame in visible else None)
            for frame in range(project.length)
        )
        mstrack.fill(project)
        project.enable_masks()
        MaskStore(project.database).save_masks(1, {frame: encode_mask(mask) for frame, mask in visible.items()})
    masks |= {(video.stem, frame): mask for frame, mask in visible.items()}
    return project.path


def compute_rotated_iou(corners: Array, expected: CroppedMask) -> float:
    """Ultralytics trains on the rectangle of least area around `corners`."""
    first, second = cv2.minAreaRect(corners - 0.5), expected.compute_rotated_box()
    intersection, _ = cv2.intersectConvexConvex(cv2.boxPoints(first), cv2.boxPoints(second))
    return float(intersection / (np.prod(first[1]) + np.prod(second[1]) - intersection))


def iterate_ious(out: Path, format: str, masks: Masks) -> Iterator[float]:
    if format == "png":
        for (clip, frame), mask in masks.items():
            with Image.open(out / f"Annotations/{clip}/{frame:05d}.png") as image:
                yield compute_mask_iou(np.array(image) == 1, mask.to_array(image.size))
        return
    if format == "coco":
        dataset = supervision.DetectionDataset.from_coco(f"{out}/images", f"{out}/train.json")
    else:
        paths = f"{out}/images", f"{out}/labels", f"{out}/data.yaml"
        dataset = supervision.DetectionDataset.from_yolo(*paths, is_obb=format == "yolo-obb")
    for (clip, frame), mask in masks.items():
        found = dataset.annotations[str(out / "images" / f"{clip}_frame_{frame:06d}.jpg")]
        if format == "yolo-obb":
            yield compute_rotated_iou(found.data["xyxyxyxy"][0], mask)
        else:
            yield compute_mask_iou(found.mask[0], mask.to_array(found.mask[0].shape[::-1]))


def main() -> None:
    masks: Masks = {}
    rows = []
    with TemporaryDirectory() as name:
        directory = Path(name).resolve()
        videos = sorted(get_data_directory("masks").glob("*.mp4"))
        projects = [create_project(video, directory, masks) for video in videos]
        for format in "coco", "yolo-seg", "yolo-obb", "png":
            options = {"images": format != "png", "masks": True, "every": FRAME_STEP, "val": 0}
            (out,) = mstrack.export(projects, format, directory / "dataset", **options)
            ious = list(iterate_ious(out, format, masks))
            rows.append((format, len(ious), np.mean(ious), min(ious)))
    print_table(("format", "masks", "mean IoU", "lowest IoU"), rows)


if __name__ == "__main__":
    main()
