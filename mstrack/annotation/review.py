"""Choosing the frames that a user should check, from the probability that each frame is wrong."""

import heapq
import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array

MIN_ERROR_PROBABILITY = 0.5  # for a frame to be doubtful
DOUBTFUL_CONFIDENCE = 1 - MIN_ERROR_PROBABILITY
MAX_GAP_LENGTH = 10  # frames that are not doubtful, inside one run of doubtful frames
ONSET_MARGIN = 0.02  # a review frame moves on to a later frame only if that is more likely wrong by this much
MIN_RETURN_CONFIDENCE_RATIO = 0.9  # of the confidence in the review frame of a return to the highest in that return
MISSED_RETURN_RATE, MAX_ABSENCE_LENGTH = 0.2, 50  # of an absence's frames, and how many of those count
REVIEW_INTERVAL = 600  # frames; a long span between keyframes has one review frame per interval


class Doubt(NamedTuple):
    """A frame in which to check the track `id`."""

    frame: int
    id: int
    doubt: float
    """The estimated error that a correction here concerns, in frames."""


class ReviewSelector:
    """Finds where each run of doubtful frames of one track begins. It keeps only the `max_count` worst runs."""

    def __init__(self, track_id: int, max_count: int) -> None:
        self._track_id, self._max_count = track_id, max_count
        self._finished_runs: list[tuple[float, int]] = []  # a heap of (doubt, review frame)
        self._doubt = self._onset_probability = 0.0
        self._onset_frame = self._last_doubtful_frame = 0

    def add_frame(self, frame: int, error_probability: float) -> None:
        """Call in the order of tracking, which may be backward."""
        if error_probability < MIN_ERROR_PROBABILITY:
            return
        if self._doubt and abs(frame - self._last_doubtful_frame) > MAX_GAP_LENGTH + 1:
            push = heapq.heappush if len(self._finished_runs) < self._max_count else heapq.heappushpop
            push(self._finished_runs, (self._doubt, self._onset_frame))
            self._doubt = self._onset_probability = 0.0
        if error_probability > self._onset_probability + ONSET_MARGIN:
            self._onset_frame, self._onset_probability = frame, error_probability
        self._doubt, self._last_doubtful_frame = self._doubt + error_probability, frame

    def get_doubts(self) -> list[Doubt]:
        """Return the review frames so far, worst first."""
        runs = [*self._finished_runs, (self._doubt, self._onset_frame)]
        return [Doubt(frame, self._track_id, doubt) for doubt, frame in heapq.nlargest(self._max_count, runs) if doubt]


class MultiTrackReviewSelector:
    """Keeps the `max_count` worst runs of any number of tracks, with no state for a track that has ended."""

    def __init__(self, max_count: int) -> None:
        self._max_count = max_count
        self._selectors: dict[int, ReviewSelector] = {}
        self._ended_doubts: list[Doubt] = []

    def add_frame(self, track_id: int, frame: int, error_probability: float) -> None:
        if track_id not in self._selectors:
            self._selectors[track_id] = ReviewSelector(track_id, self._max_count)
        self._selectors[track_id].add_frame(frame, error_probability)

    def release_ended_tracks(self, active_ids: Container[int]) -> None:
        for track_id in [track_id for track_id in self._selectors if track_id not in active_ids]:
            self._ended_doubts = self._merge_doubts(self._selectors.pop(track_id).get_doubts())

    def get_doubts(self) -> list[Doubt]:
        """Return the review frames so far, worst first."""
        return self._merge_doubts([doubt for selector in self._selectors.values() for doubt in selector.get_doubts()])

    def _merge_doubts(self, doubts: list[Doubt]) -> list[Doubt]:
        return heapq.nlargest(self._max_count, self._ended_doubts + doubts, key=lambda doubt: doubt.doubt)


def compute_error_probability[T: (float, Array)](confidence: T, is_lost: T, is_out_of_view: T) -> T:
    """Return the probability that a single pass has no right box for an object that is in the image."""
    probability: T = (1 - confidence * (1 - is_lost)) * (1 - is_out_of_view)
    return probability


def select_error_onsets(track_id: int, frames: range, error_probabilities: Array) -> list[Doubt]:
    """Return where each error of a single pass begins. `frames` are in the order of tracking.

    Without any doubtful frame, return those in which a keyframe would best correct drift.
    """
    selector = ReviewSelector(track_id, len(frames))
    for frame, probability in zip(frames, error_probabilities.tolist(), strict=True):
        selector.add_frame(frame, probability)
    return selector.get_doubts() or select_best_keyframes(track_id, frames, error_probabilities**2)


def select_best_keyframes(track_id: int, frames: range, errors: Array) -> list[Doubt]:
    """Return, for each REVIEW_INTERVAL of `frames`, the median frame weighted by `errors`.

    A keyframe is tracked from in both directions, so it corrects the most from the middle of an error.
    """
    doubts = []
    for indices in np.array_split(np.arange(len(frames)), max(math.ceil(len(frames) / REVIEW_INTERVAL), 1)):
        if len(indices) and (sums := np.cumsum(errors[indices]))[-1] > 0:
            doubts.append(Doubt(frames[indices[sums.searchsorted(sums[-1] / 2)]], track_id, float(sums[-1])))
    return doubts


def select_absence_frame(track_id: int, frames: range) -> Doubt:
    """Return the middle of `frames`, in which the object is taken to be gone. The tracker misses some returns."""
    return Doubt(frames[len(frames) // 2], track_id, MISSED_RETURN_RATE * min(len(frames), MAX_ABSENCE_LENGTH))


def select_return_frame(track_id: int, frames: range, confidences: Array) -> Doubt:
    """Return the first frame of a proposed return whose box is about as reliable as its best."""
    index = int(np.argmax(confidences >= MIN_RETURN_CONFIDENCE_RATIO * confidences.max()))
    return Doubt(frames[index], track_id, float(confidences.sum()))
