"""One track of a `MultiTracker`, and the life cycle of one that a detection started."""

import math
from weakref import WeakSet

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box, compute_centers
from mstrack.tracking.association.detections import Category
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.parameters import AssociationParameters
from mstrack.tracking.results import Estimate
from mstrack.tracking.state import TrackState
from mstrack.tracking.tracker import Tracker

FULL_SIDE_DECAY = 0.995  # per frame


class Track:
    """A `tracker`, with its history of matches. `category` is None if it was added by hand.

    Attributes
    ----------
    track_id : int or None
        None while the track is tentative, and so is not reported.
    miss_count : int
        The detector's runs since the last match. Detections neither move nor end a track that was added by hand.
    full_side : float
        Its recent largest size in pixels, since a box shrinks while its object is being occluded.
    same_object_tracks : WeakSet of Track
        Those that were added on this one's object, with itself. A reference cycle would delay freeing their models.
    """

    def __init__(self, tracker: Tracker, category: Category | None, parameters: AssociationParameters) -> None:
        self.tracker, self.category, self._parameters = tracker, category, parameters
        self.track_id: int | None = None
        self.same_object_tracks, self.miss_count = WeakSet([self]), 0
        self._unmatched_frame_count = self._matched_frame_count = self._lost_frame_count = self._match_count = 0
        self._unlearned_frame_count = 0
        self._matched_box, self._velocity = np.array(tracker.estimate.box), np.zeros(2)
        self.full_side = math.sqrt(self._matched_box[2:].prod())

    @property
    def is_established(self) -> bool:
        """Whether its matches span enough frames to confirm it, whatever their scores."""
        return self._matched_frame_count >= self._parameters.confirmation_frame_count

    @property
    def has_ended(self) -> bool:
        if self.category is None:
            return False
        if self.miss_count and (self.track_id is None or self.tracker.state is TrackState.OUT_OF_VIEW):
            return True
        max_count = self._parameters.max_unmatched_frame_count
        # The second term ends a track even if the detector is not run again.
        return (
            self.miss_count > 1 and self._unmatched_frame_count > max_count
        ) or self._lost_frame_count > 2 * max_count

    def predict_box(self) -> Array:
        """Return the last matched box, moved at constant velocity to the present frame."""
        box = self._matched_box.copy()
        box[:2] += self._velocity * self._unmatched_frame_count
        return box

    def observe_frame(self) -> None:
        self._unmatched_frame_count += 1
        self._lost_frame_count = self._lost_frame_count + 1 if self.tracker.estimate.lost else 0

    def observe_match(self, frame: FrameContext, detected_box: Array, iou: float) -> None:
        """Move the box toward `detected_box`, with which it has this `iou`, and learn from it."""
        parameters, box, frame_count = self._parameters, detected_box, max(self._unmatched_frame_count, 1)
        # Drift grows with time, and a detector's noise does not: a recent match makes the tracked box the better one.
        weight = frame_count / (frame_count + parameters.noise_frame_count)
        if not self.tracker.estimate.lost and iou >= parameters.min_iou:
            tracked_box = np.array(self.tracker.estimate.box)
            shift = weight * parameters.position_gain * (compute_centers(detected_box) - compute_centers(tracked_box))
            size = tracked_box[2:] * (detected_box[2:] / tracked_box[2:]) ** (weight * parameters.size_gain)
            box = np.concatenate([compute_centers(tracked_box) + shift - size / 2, size])
        self._match_count += 1
        velocity = (compute_centers(box) - compute_centers(self._matched_box)) / frame_count
        rate = max(1 - (1 - parameters.velocity_rate) ** frame_count, 1 / self._match_count)
        self._velocity += rate * (velocity - self._velocity)
        # Learning costs half as much as tracking, so frequent matches are learned from only now and then.
        self._unlearned_frame_count += frame_count
        rate_scale = 0.0
        if self._unlearned_frame_count >= parameters.learning_interval or iou < parameters.min_iou:
            rate_scale, self._unlearned_frame_count = min(self._unlearned_frame_count, parameters.max_rate_scale), 0
        self.tracker.correct_in_context(frame, Box(*box.tolist()), rate_scale)
        self.observe_correction()

    def observe_correction(self) -> None:
        """Take the tracker's present box as confirmed."""
        self._matched_frame_count += self._unmatched_frame_count
        self._matched_box = np.array(self.tracker.estimate.box)
        decay = FULL_SIDE_DECAY**self._unmatched_frame_count
        self.full_side = max(decay * self.full_side, math.sqrt(self._matched_box[2:].prod()))
        self.miss_count = self._unmatched_frame_count = self._lost_frame_count = 0

    def hide_if_doubtful(self) -> None:
        """Report the target as lost if neither the detector nor the tracker's confidence supports its box."""
        if self.category is None:
            return
        parameters, (box, confidence, _) = self._parameters, self.tracker.estimate
        # A track outlasts misses for no longer than it was matched, so that a false detection soon disappears.
        is_supported = not self.miss_count or (
            self._unmatched_frame_count <= self._matched_frame_count
            and (
                self._unmatched_frame_count <= parameters.grace_frame_count
                or confidence >= parameters.unmatched_confidence
            )
        )
        if not is_supported or confidence < parameters.min_confidence:
            self.tracker.estimate = Estimate(box, 0.0, True)
