"""`segment_object` from a true box against GrabCut, and from a click, with its coefficients cross-validated.

Each fold is scored with coefficients that were fitted to the other folds. --write saves those fitted to all clips.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from benchmarks.clips import DATA_SETS, Clip, assign_folds, list_clips
from benchmarks.common import limit_to_one_core, print_table
from benchmarks.evaluation import compute_mask_iou
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_centers, compute_iou
from mstrack.segmentation.foreground import coefficients
from mstrack.segmentation.foreground.box_segmentation import BoxEvidence, BoxModel, RefinedEvidence, weigh_evidence
from mstrack.segmentation.foreground.point_search import WindowEvidence, compute_candidates
from mstrack.segmentation.foreground.probability_map import ProbabilityMap
from mstrack.segmentation.foreground.selection import find_object_mask, segment_object
from mstrack.tracking.frames import FrameContext

MASK_FRAME_COUNT, CLICK_FRAMES = 6, (0, 12, 24)
MIN_AREA = 50  # pixels of a true mask
SAMPLE_COUNT, WINDOW_COUNT = 400, 900  # of each image, in the fits
CLICK_ERROR = 0.1  # the standard deviation, in box sides, of a click in any frame but the first
BOX_PENALTY, POINT_PENALTY, LIKELIHOOD_WEIGHT, IOU_SHARPNESS = 3e-3, 5e-3, 0.3, 14.0


class Example(NamedTuple):
    clip: Clip
    frame_index: int
    image: Array
    box: Box
    mask: Array | None


def iterate_examples(clip: Clip, frame_indices: Sequence[int] | None) -> Iterator[Example]:
    """Yield the frames with the target among `frame_indices`, or by default among evenly spaced ones."""
    boxes, masks = clip.load_boxes(), clip.load_masks() if clip.data_set == "masks" else None
    indices = frame_indices or np.linspace(0, len(boxes) - 1, MASK_FRAME_COUNT).astype(int).tolist()
    for index, image in enumerate(clip.iterate_frames(max(indices) + 1)):
        if index in indices and np.isfinite(boxes[index]).all() and (masks is None or masks[index].sum() >= MIN_AREA):
            yield Example(
                clip, index, image, Box(*boxes[index].tolist()), None if masks is None else masks[index].copy()
            )


def choose_click(example: Example, random: np.random.Generator) -> Array:
    """Return the center of the box, with an error after the first frame. On a mask, the nearest point well inside."""
    box = np.array(example.box)
    point = compute_centers(box) + (example.frame_index > 0) * random.normal(0, CLICK_ERROR, 2) * box[2:]
    if example.mask is not None:
        depths = cv2.distanceTransform(example.mask.view(np.uint8), cv2.DIST_L2, 3)
        inner_points = np.argwhere(depths > 0.4 * depths.max())[:, ::-1] + 0.5
        point = inner_points[np.linalg.norm(inner_points - point, axis=1).argmin()]
    return point.clip(0, np.subtract(example.image.shape[1::-1], 1))


def fit_sample_model(evidence: Array, labels: Array) -> tuple[float, ...]:
    """Maximize the mean soft IoU, plus some likelihood. `evidence` is (images, samples, d), with the bias first."""
    is_penalized = np.arange(evidence.shape[2]) > 0
    means, scales = evidence.mean((0, 1)) * is_penalized, np.where(is_penalized, evidence.std((0, 1)), 1)
    standardized = (evidence - means) / scales

    def evaluate(weights: Array) -> tuple[float, Array]:
        logits = standardized @ weights
        p = expit(logits)
        intersections = (p * labels).sum(1, keepdims=True)
        unions = (p + labels).sum(1, keepdims=True) - intersections + 1e-3
        gradient = -(labels * unions - intersections * (1 - labels)) / unions**2 * p * (1 - p) / len(p)
        gradient += LIKELIHOOD_WEIGHT * (p - labels) / p.size
        loss = LIKELIHOOD_WEIGHT * (np.logaddexp(0, logits) - labels * logits).mean() - (intersections / unions).mean()
        penalty = BOX_PENALTY * is_penalized * weights
        return loss + penalty @ weights, np.tensordot(gradient, standardized, 2) + 2 * penalty

    weights = minimize(evaluate, np.zeros(len(means)), jac=True).x / scales
    weights[0] -= weights @ means
    return tuple(weights.round(2).tolist())


class BoxTrainingSet:
    def __init__(self, examples: Sequence[Example]) -> None:
        random = np.random.default_rng(0)
        self._models = [BoxModel(FrameContext(each.image).pixels, each.box) for each in examples]
        self._evidence = [model.compute_evidence() for model in self._models]
        self._samples = [random.choice(np.flatnonzero(model.inside), SAMPLE_COUNT) for model in self._models]
        self._labels = np.array([
            ProbabilityMap(0, 0, 1, 255 * example.mask.view(np.uint8)).resample(model.grid).take(samples)
            for example, model, samples in zip(examples, self._models, self._samples, strict=True)
        ])  # fmt: skip

    def fit_coefficients(self, indices: Array) -> None:
        """Set those of both models, from the examples at `indices`."""

        def fit_model(evidence: Sequence[tuple[Array, ...]]) -> tuple[float, ...]:
            table = [
                [plane.take(self._samples[i]) for plane in planes] for i, planes in zip(indices, evidence, strict=True)
            ]
            return fit_sample_model(np.transpose(table, (0, 2, 1)), self._labels[indices])

        coefficients.BOX = fit_model([self._evidence[i] for i in indices])
        coefficients.REFINEMENT = fit_model(
            [self._models[i].refine_evidence(weigh_evidence(self._evidence[i], coefficients.BOX)) for i in indices]
        )


class ClickTrainingSet:
    def __init__(self, examples: Sequence[Example], points: Sequence[Array]) -> None:
        random, evidence, ious = np.random.default_rng(0), [], []
        for example, point in zip(examples, points, strict=True):
            boxes, table = compute_candidates(FrameContext(example.image).pixels, *point)
            indices = random.choice(len(boxes), WINDOW_COUNT, replace=False)
            evidence.append(table[indices])
            ious.append(compute_iou(boxes[indices], example.box))
        self._scales = np.std(evidence, (0, 1))
        self._evidence, self._targets = evidence / self._scales, softmax(IOU_SHARPNESS * np.array(ious), 1)

    def fit_coefficients(self, indices: Array) -> None:
        """Set them to minimize the cross entropy with a softmax of the windows' IoU, in the examples at `indices`."""
        evidence, targets = self._evidence[indices], self._targets[indices]

        def evaluate(weights: Array) -> tuple[float, Array]:
            log_p = log_softmax(evidence @ weights, 1)
            gradient = np.tensordot(np.exp(log_p) - targets, evidence, 2) / len(indices) + 2 * POINT_PENALTY * weights
            return POINT_PENALTY * weights @ weights - (targets * log_p).sum(1).mean(), gradient

        weights = minimize(evaluate, np.zeros(len(self._scales)), jac=True).x / self._scales
        coefficients.POINT = tuple(weights.round(2).tolist())


def iterate_held_out(
    examples: Sequence[Example], training_set: BoxTrainingSet | ClickTrainingSet, fold_count: int
) -> Iterator[int]:
    """Yield each example's index while the coefficients are from the other folds. Then fit them to all."""
    folds = assign_folds([example.clip for example in examples], fold_count)
    for fold in range(fold_count):
        training_set.fit_coefficients(np.flatnonzero(folds != fold))
        yield from np.flatnonzero(folds == fold).tolist()
    training_set.fit_coefficients(np.arange(len(examples)))


def run_grabcut(image: Array, box: Box) -> Array:
    """Run 5 iterations, as OpenCV's tutorial does, on the whole image."""
    labels = cv2.grabCut(image, None, tuple(map(int, box)), None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return labels % 2 == 1


def measure_boxes(fold_count: int, *, has_grabcut: bool) -> None:
    examples = [example for clip in list_clips(["masks"]) for example in iterate_examples(clip, None)]
    segment_object(examples[0].image, examples[0].box)  # compile or load
    results: dict[str, list[tuple[float, float]]] = {}
    for index in iterate_held_out(examples, BoxTrainingSet(examples), fold_count):
        _, frame_index, image, box, mask = examples[index]
        methods = {"mstrack": segment_object}
        if frame_index == 0:
            methods["mstrack, first frames"] = segment_object
        if frame_index == 0 and has_grabcut:
            methods["GrabCut, first frames"] = run_grabcut
        for name, method in methods.items():
            start_time = time.process_time()
            result = method(image, box)
            results.setdefault(name, []).append(
                (1000 * (time.process_time() - start_time), compute_mask_iou(result, mask))
            )
    print_table(["from a true box", "ms", "J"], ([name, *np.mean(rows, 0)] for name, rows in results.items()))


def measure_clicks(fold_count: int) -> None:
    examples = [example for clip in list_clips() for example in iterate_examples(clip, CLICK_FRAMES)]
    random = np.random.default_rng(0)
    points, results = [choose_click(example, random) for example in examples], np.zeros((len(examples), 2))
    for index in iterate_held_out(examples, ClickTrainingSet(examples, points), fold_count):
        start_time = time.process_time()
        box = find_object_mask(examples[index].image, point=points[index]).box
        results[index] = compute_iou(box, examples[index].box), 1000 * (time.process_time() - start_time)
    data_sets = np.array([example.clip.data_set for example in examples])
    is_first = np.array([example.frame_index == 0 for example in examples])
    print_table(
        ["box from a click", "IoU, at the center", "IoU, off center", "ms"],
        (
            [name, results[rows & is_first, 0].mean(), results[rows & ~is_first, 0].mean(), results[rows, 1].mean()]
            for name, rows in ({name: data_sets == name for name in DATA_SETS} | {"all": data_sets != ""}).items()
        ),
    )


def write_coefficients() -> None:
    lines = [f'"""{coefficients.__doc__}"""']
    for name, evidence in ("BOX", BoxEvidence), ("REFINEMENT", RefinedEvidence), ("POINT", WindowEvidence):
        pairs = zip(getattr(coefficients, name), evidence._fields, strict=True)
        lines += ["", f"{name} = (", *(f"    {value},  # {field}" for value, field in pairs), ")"]
    Path(coefficients.__file__).write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", nargs="+", choices=["boxes", "grabcut", "clicks"], default=[])
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="save the coefficients in the package")
    args = parser.parse_args()
    limit_to_one_core()
    if "boxes" not in args.skip:
        measure_boxes(args.folds, has_grabcut="grabcut" not in args.skip)
    if "clicks" not in args.skip:
        measure_clicks(args.folds)
    if args.write:
        write_coefficients()


if __name__ == "__main__":
    main()
