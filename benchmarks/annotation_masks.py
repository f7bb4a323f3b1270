"""Masks between keyframes: J for one direction and for both, and their cost in time and in the project file."""

import argparse
import itertools
import time

import numpy as np

import mstrack
from benchmarks.clips import Clip, list_clips
from benchmarks.common import get_data_directory, limit_to_one_core, print_table
from benchmarks.evaluation import compute_mask_iou
from benchmarks.survey.inputs import get_temporary_path
from mstrack.annotation.masking import propagate_maps
from mstrack.core.intensity import StreamRange
from mstrack.core.masks import CroppedMask
from mstrack.core.pixels import create_pixel_view

KEYFRAME_INTERVAL = 25


def estimate_forward_masks(project: mstrack.Project, keyframes: list[int]) -> dict[int, CroppedMask]:
    """Return the masks of an estimator that follows the project's boxes forward from each keyframe."""
    masks = {}
    for start, stop in itertools.pairwise([*keyframes, project.length]):
        steps = {
            row.frame: (create_pixel_view(frame.image, StreamRange()), row.box)
            for row, frame in zip(project.rows(start, stop), project.video.frames(start, stop), strict=True)
            if row.state in ("keyframe", "tracked")
        }
        for index, probability_map in propagate_maps(steps, list(steps), steps.keys(), lambda: False):
            masks[index] = probability_map.compute_mask(steps[index][0])
    return masks


def measure_clip(clip: Clip) -> list[float]:
    """Return J forward only, J of the project's masks, and the milliseconds and the bytes of one mask."""
    directory, boxes = get_data_directory(clip.data_set), clip.load_boxes()
    true_masks = np.load(directory / f"{clip.name}.npz")["masks"]
    keyframes = sorted({*range(0, len(boxes), KEYFRAME_INTERVAL), len(boxes) - 1})
    keyframes = [index for index in keyframes if true_masks[index].any()]
    with mstrack.Project(get_temporary_path(f"{clip.name}.mstrack"), directory / f"{clip.name}.mp4") as project:
        project.import_keyframes(
            mstrack.Keyframe(index, 1, "target", mstrack.Box(*boxes[index])) for index in keyframes
        )
        mstrack.fill(project)
        forward_masks = estimate_forward_masks(project, keyframes)
        project.enable_masks()
        start_time = time.process_time()
        mstrack.fill(project)
        seconds = time.process_time() - start_time
        stored_masks = {frame: mask for frame, _, mask in project.masks()}
        ((byte_count,),) = project.database.query("SELECT avg(length(pixels)) FROM masks")

    def compute_mean_iou(masks: dict[int, CroppedMask]) -> float:
        """A frame without a mask scores 0, unless the object is absent from it."""
        pairs = ((mask.to_array(true_masks.shape[:0:-1]), true_masks[frame]) for frame, mask in masks.items())
        frame_count = true_masks.any((1, 2)).sum()
        return float(sum(compute_mask_iou(mask, truth) for mask, truth in pairs) / frame_count)

    return [*map(compute_mean_iou, (forward_masks, stored_masks)), 1000 * seconds / len(stored_masks), byte_count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth clip")
    args = parser.parse_args()
    limit_to_one_core()
    clips = list_clips(["masks"])[:: args.every]
    results = np.array([measure_clip(clip) for clip in clips])
    rows = [[clip.name, *row] for clip, row in zip(clips, results, strict=True)]
    print_table(["clip", "J, forward", "J, both directions", "ms", "bytes"], [*rows, ["mean", *results.mean(0)]])


if __name__ == "__main__":
    main()
