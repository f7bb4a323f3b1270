"""Several targets in one video."""

import dataclasses
import itertools
import reprlib
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Image
from mstrack.core.boxes import as_box, compute_iou
from mstrack.core.threads import get_thread_count, parallel_map
from mstrack.tracking.association.detections import (
    Category,
    Detections,
    DetectionSet,
    as_detection_set,
    create_supervision_detections,
)
from mstrack.tracking.association.matching import Match, match_detections, select_new_detections
from mstrack.tracking.association.occlusion import PredictionIndex, TrackNeighborhood
from mstrack.tracking.association.track import Track
from mstrack.tracking.frames import FrameContext, FrameSequence
from mstrack.tracking.parameters import Preset, TrackerParameters, get_parameters
from mstrack.tracking.results import Estimate
from mstrack.tracking.tracker import Tracker

MAX_TARGETS = 1000
DUPLICATE_IOU = 0.7  # above it, a new box is taken to be meant for an object that already has a track
MIN_REFERENCE_SCORE = 0.5  # detection scores are relative to the highest so far, or to this


class MultiTracker:
    """Follows many targets, on all cores, and keeps two tracks off one object when they cross.

    Targets come from `add`, or from the detections that are given to `update`. The result is the same for any number
    of `threads`. The other parameters are those of `Tracker`.

    Attributes
    ----------
    trackers : mapping from id to Tracker
        The present targets, each with its latest `estimate`.
    labels : mapping from id to str
        The class of each track that a detection started, or "" if it had none.
    """

    def __init__(
        self,
        preset: Preset | TrackerParameters = "robust",
        *,
        adapt_size: bool = True,
        masks: bool = False,
        threads: int | None = None,
    ) -> None:
        self._parameters, self._options = get_parameters(preset), {"adapt_size": adapt_size, "masks": masks}
        # Finding a lost target, and its shape, are the detector's job.
        self._detected_parameters = dataclasses.replace(self._parameters, use_redetection=False, use_shape=False)
        self._thread_count = get_thread_count(threads)
        self._tracks: list[Track] = []
        self._trackers: dict[int, Tracker] = {}
        self._labels: dict[int, str] = {}
        self._class_ids: dict[str, int] = {}
        self._sequence, self._ids, self._reference_score = FrameSequence(), itertools.count(1), MIN_REFERENCE_SCORE
        self.trackers, self.labels = MappingProxyType(self._trackers), MappingProxyType(self._labels)

    @property
    def masks(self) -> bool:
        """Whether the trackers compute masks. A change applies from the next frame."""
        return self._options["masks"]

    @masks.setter
    def masks(self, value: bool) -> None:
        self._options["masks"] = value
        for track in self._tracks:
            track.tracker.masks = value

    def __repr__(self) -> str:
        lost_count = sum(tracker.estimate.lost for tracker in self._trackers.values())
        return f"<MultiTracker: ids {reprlib.repr(list(self._trackers))}, {lost_count} lost>"

    def __len__(self) -> int:
        return len(self._trackers)

    def add(self, frame: Image, box: ArrayLike) -> int:
        """Start on a box in `frame`, the latest one. Return its id: ids count from 1, and are never used again."""
        if len(self) >= MAX_TARGETS:
            raise ValueError(f"a MultiTracker follows at most {MAX_TARGETS} targets: remove some first")
        tracker = Tracker(self._create_context(frame), box, self._parameters, **self._options)
        track = Track(tracker, None, self._parameters.association)
        x, y, w, h = box = tracker.estimate.box
        for other in self._tracks:
            other_box, _, is_lost = other.tracker.estimate
            is_near = abs(other_box[0] - x) < w and abs(other_box[1] - y) < h  # much quicker than the IoU
            if is_near and not is_lost and compute_iou(box, other_box) > DUPLICATE_IOU:
                track.same_object_tracks.add(other)
                other.same_object_tracks.add(track)
        self._tracks.append(track)
        return self._confirm_track(track)

    def remove(self, key: int) -> None:
        """Stop following the target with this id."""
        self._remove_track(self._get_track(key))

    def correct(self, key: int, frame: Image, box: ArrayLike) -> Estimate:
        """Move the target with this id to `box` in `frame`, the latest one, as `Tracker.correct` does."""
        track, context = self._get_track(key), self._create_context(frame)
        estimate = track.tracker.correct_in_context(context, as_box(box, *context.size))
        track.observe_correction()
        return estimate

    def update(
        self,
        frame: Image,
        detections: Detections | DetectionSet | None = None,
        labels: Sequence[str | int] | None = None,
    ) -> dict[int, Estimate]:
        """Find every target in the next frame, and return the estimates by id.

        Parameters
        ----------
        detections : (N, 4) rows of x, y, w, h; (N, 5) with a score; or a supervision.Detections
            None if the detector did not run on this frame, and empty if it found nothing.
        labels : N strings or integers, or one string
            The classes of `detections`. A track only ever matches its own.
        """
        context = self._create_context(frame)
        detection_set = None if detections is None else as_detection_set(detections, labels, context.size)
        self._update_tracks(context)
        if detection_set is not None:
            self._associate_detections(context, detection_set)
        for track in list(self._tracks):
            track.hide_if_doubtful()
            if track.has_ended:
                self._remove_track(track)
        return {track_id: tracker.estimate for track_id, tracker in self._trackers.items()}

    def to_detections(self) -> Any:
        """Return the targets that are not lost as a `supervision.Detections`, with their ids as `tracker_id`."""
        estimates = {key: tracker.estimate for key, tracker in self._trackers.items() if not tracker.estimate.lost}
        by_id = {track.track_id: track.category or Category() for track in self._tracks}
        categories = [
            Category(label, self._class_ids.setdefault(label, len(self._class_ids)) if class_id is None else class_id)
            for label, class_id in map(by_id.__getitem__, estimates)
        ]
        return create_supervision_detections(estimates, categories)

    def _update_tracks(self, frame: FrameContext) -> None:
        predictions = {track: track.tracker.predict() for track in self._tracks}
        # A track that the detector has missed may be on another's object, and must not claim it.
        index = PredictionIndex([(track, each) for track, each in predictions.items() if not track.miss_count])

        def update_track(track: Track) -> None:
            box, prediction = track.tracker.estimate.box, predictions[track]
            neighborhood = prediction and TrackNeighborhood(prediction, box.w * box.h, index, track.same_object_tracks)
            track.tracker.update_in_context(frame, neighborhood)
            track.observe_frame()

        parallel_map(update_track, self._tracks, self._thread_count)

    def _associate_detections(self, frame: FrameContext, detections: DetectionSet) -> None:
        """Correct the tracks that match a detection, and start tracks on the other detections."""
        parameters = self._parameters.association
        self._reference_score = float(np.nanmax(detections.scores, initial=self._reference_score))
        detections = detections._replace(scores=np.nan_to_num(detections.scores / self._reference_score, nan=1.0))
        boxes, scores, categories = detections
        matches = match_detections(frame, self._tracks, detections, parameters)
        new_indices = select_new_detections(detections, matches, parameters, MAX_TARGETS - len(self._tracks))
        for track in self._tracks:
            track.miss_count += track.category is not None
        matches = [match for match in matches if match.track.category is not None]

        def correct_track(match: Match) -> None:
            match.track.observe_match(frame, boxes[match.detection_index], match.iou)

        def start_track(index: int) -> Track:
            tracker = Tracker(frame, boxes[index], self._detected_parameters, **self._options)
            return Track(tracker, categories[index], parameters)

        parallel_map(correct_track, matches, self._thread_count)
        new_tracks = parallel_map(start_track, new_indices, self._thread_count)
        self._tracks += new_tracks
        for track, index in [*(match[:2] for match in matches), *zip(new_tracks, new_indices, strict=True)]:
            if track.track_id is None and (scores[index] >= parameters.start_score or track.is_established):
                self._confirm_track(track)

    def _confirm_track(self, track: Track) -> int:
        track_id = track.track_id = next(self._ids)
        self._trackers[track_id] = track.tracker
        if track.category is not None:
            self._labels[track_id] = track.category.label
        return track_id

    def _get_track(self, key: int) -> Track:
        if key not in self._trackers:
            raise ValueError(f"there is no target {key!r}: the ids are {list(self._trackers)}")
        return next(track for track in self._tracks if track.track_id == key)

    def _remove_track(self, track: Track) -> None:
        self._tracks.remove(track)
        if track.track_id is not None:
            del self._trackers[track.track_id]
            self._labels.pop(track.track_id, None)

    def _create_context(self, frame: Image) -> FrameContext:
        if not self._tracks:  # no model depends on the size or the intensity range of earlier frames
            self._sequence = FrameSequence()
        return FrameContext(frame, self._sequence)
