"""Running the tracker on labeled clips, to record the evidence that its logistic models see, with the truth."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks.clips import Clip
from benchmarks.cropping import MAX_ABSENT_FRACTION, MAX_FRAME_COUNT, MIN_PRESENT_FRACTION, Crop, choose_crop
from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_iou
from mstrack.tracking.evidence import ReturnEvidence, TrackingEvidence, compute_probability
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import Candidate
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.protocols import EmptyNeighborhood
from mstrack.tracking.robust import RobustTracker
from mstrack.tracking.workspace import get_thread_workspace

MAX_OFF_IOU, MIN_ON_IOU = 0.1, 0.35  # boxes in between have no label
RETURN_SAMPLE_COUNT = 20  # of right candidates that are recorded before one is accepted


class Run(NamedTuple):
    """One target in some frames of a clip."""

    indices: Array
    true_boxes: Array
    """For all of the clip's frames."""
    crop: Crop


class Recording(NamedTuple):
    """Of one run. Each row of a table is an IoU, followed by the fields of the evidence."""

    tracking: Array
    """For each frame with a box. The IoU is NaN where the box is not on a target that is partly out of the frame."""
    return_probabilities: Array
    """For the same frames: that of the return if the frame ended an absence, and otherwise NaN."""
    returns: Array
    """For each candidate for a lost target."""


def record_clip(presets: Sequence[TrackerParameters], clip: Clip) -> list[list[Recording]]:
    """Return the recordings of each of the clip's runs, for each preset."""
    frames = list(clip.iterate_frames(MAX_FRAME_COUNT))
    runs = list(_iterate_runs(clip, len(frames), Crop(0, 0, *frames[0].shape[1::-1])))
    return [[_record_run(frames, run, parameters) for run in runs] for parameters in presets]


def _iterate_runs(clip: Clip, frame_count: int, full_frame: Crop) -> Iterator[Run]:
    boxes = clip.load_boxes()[:frame_count]
    run_steps = {full_frame: (1, -1, 3)}
    for border, step in itertools.product(range(4), (1, -1)):
        if crop := choose_crop(boxes[::step], *full_frame[2:], [border]):
            run_steps[crop] = 1, -1
    for crop, steps in run_steps.items():
        is_whole = crop.crop_boxes(boxes)[1] > 0.98
        for step in steps:
            indices = np.arange(len(boxes))[::step]
            if is_whole[indices[:-10]].any():
                yield Run(indices[is_whole[indices].argmax() :], boxes, crop)


def _record_run(frames: Sequence[Array], run: Run, parameters: TrackerParameters) -> Recording:
    """Track as users do. If there is a loss, track again with the truth deciding returns, so that none is wrong."""
    # A box that is off the target must go on, or there would be no evidence of how it ends.
    parameters = parameters.replace_values({"identity.lost_probability": 0.0})
    recorder = _Recorder(run, parameters, uses_truth=False)
    recorder.track_frames(frames)
    return_rows = recorder.return_rows
    if return_rows:
        (guided := _Recorder(run, parameters, uses_truth=True)).track_frames(frames)
        return_rows += guided.return_rows
    return Recording(
        np.reshape(recorder.tracking_rows, (-1, 1 + len(TrackingEvidence._fields))),
        np.array(recorder.return_probabilities),
        np.reshape(return_rows, (-1, 1 + len(ReturnEvidence._fields))),
    )


class _Recorder:
    def __init__(self, run: Run, parameters: TrackerParameters, *, uses_truth: bool) -> None:
        self._run, self._parameters, self._uses_truth = run, parameters, uses_truth
        self._true_boxes, self._fractions = run.crop.crop_boxes(run.true_boxes)
        self._index, self._right_count = run.indices[0], 0
        self.tracking_rows, self.return_probabilities, self.return_rows = [], [], []

    def track_frames(self, frames: Sequence[Array]) -> None:
        workspace, first = get_thread_workspace(), FrameContext(self._run.crop.crop_frame(frames[self._index]))
        tracker = RobustTracker(
            first, Box(*self._true_boxes[self._index]), self._parameters, workspace, adapt_size=True
        )
        tracker.selector.verifier.compute_probability = self._judge_return
        confidence_filter, was_lost = tracker.confidence_filter, False
        confidence_filter.compute_confidence = spy = mock.Mock(wraps=confidence_filter.compute_confidence)
        for index in self._run.indices[1:]:
            self._index = index
            frame = FrameContext(self._run.crop.crop_frame(frames[self._index]), first.sequence)
            box, _, is_lost = tracker.update(frame, workspace, EmptyNeighborhood())
            if not is_lost:
                iou = self._compute_true_iou(box)
                is_unknown = (
                    MAX_ABSENT_FRACTION < self._fractions[self._index] < MIN_PRESENT_FRACTION and iou < MIN_ON_IOU
                )
                self.tracking_rows.append((np.nan if is_unknown else iou, *spy.call_args.args[0]))
                self.return_probabilities.append(confidence_filter.identity_probability if was_lost else np.nan)
            was_lost = is_lost

    def _compute_true_iou(self, box: Box) -> float:
        if self._fractions[self._index] <= MAX_ABSENT_FRACTION:
            return 0.0
        return float(compute_iou(self._run.crop.clip_boxes(np.array([box]))[0], self._true_boxes[self._index]))

    def _judge_return(self, candidate: Candidate, evidence: ReturnEvidence) -> float:
        self.return_rows.append((iou := self._compute_true_iou(candidate.pose.to_box()), *evidence))
        probability = compute_probability(self._parameters.coefficients.identity, evidence)
        if not self._uses_truth:
            return probability
        self._right_count += iou > MIN_ON_IOU
        if iou > MIN_ON_IOU and self._right_count % RETURN_SAMPLE_COUNT == 0:
            return 1.0
        return min(probability, self._parameters.identity.return_probability)
