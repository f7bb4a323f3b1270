"""Selecting the frames of one video that are fit for training, and writing their images and labels."""

import logging
import sys
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np

from mstrack.annotation.dataset.record import VideoRecord, create_video_name
from mstrack.annotation.formats.images import write_images
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.options import ExportOptions
from mstrack.annotation.formats.snapshot import Label, Snapshot
from mstrack.annotation.formats.source import ExportSource
from mstrack.annotation.review import DOUBTFUL_CONFIDENCE, MISSED_RETURN_RATE
from mstrack.core.arrays import Array
from mstrack.core.progress import Progress
from mstrack.video.base import TIME_TOLERANCE

log = logging.getLogger(__name__)

TIME_DECIMALS = 6
EXIT_DURATION = 1 + TIME_TOLERANCE  # seconds; the tracker reports an exit while half of the object is in view
ABSENCE_CONFIDENCE = 1 - MISSED_RETURN_RATE  # of an absence that only the tracker reports


def create_video_record(source: ExportSource, others: Sequence[VideoRecord], *, has_prefix: bool) -> VideoRecord:
    """Return a record with no frames, whose name and image ids differ from those of `others`."""
    info = source.info
    file_name = info.path.name.encode(errors="replace").decode()
    return VideoRecord(
        fingerprint=info.fingerprint,
        name=create_video_name(file_name, info.fingerprint, [video.name for video in others]),
        has_prefix=has_prefix,
        first_image_id=max((video.first_image_id + video.frame_count for video in others), default=1),
        file_name=file_name,
        width=info.width,
        height=info.height,
        frame_count=info.frame_count,
        fps=info.fps,
    )


class VideoWriter:
    """Writes one project in `layout`, and describes the result in `video`.

    A frame is written with all of its objects or not at all, because a model learns the rest as background.
    """

    def __init__(self, snapshot: Snapshot, video: VideoRecord, layout: Layout, options: ExportOptions) -> None:
        self._snapshot, self._video, self._layout = snapshot, video, layout
        self._is_selected = np.zeros(video.frame_count, bool)
        self._is_selected[:: min(options.every, video.frame_count)] = True
        self._candidate_count = int(self._is_selected.sum())
        self._leave_out(
            snapshot.lost_frames,
            "an object's position is unknown there",
            "give it a keyframe or hide it, in the editor",
        )
        self._leave_out(np.flatnonzero(~snapshot.is_complete), "they have no image")
        min_confidence = DOUBTFUL_CONFIDENCE if options.min_confidence is None else options.min_confidence
        max_distance = sys.float_info.max if min_confidence > ABSENCE_CONFIDENCE else EXIT_DURATION
        self._leave_out(
            np.flatnonzero(snapshot.compute_inferred_absences() <= max_distance),
            "an object that is taken to be outside the image may be in view",
            "hide it where it is gone, in the editor",
        )
        frames, _, confidences = snapshot.get_confidences(np.flatnonzero(self._is_selected))
        self._leave_out(
            frames[confidences < min_confidence],
            f"a label's confidence is under {min_confidence:g}",
            "confirm or correct it, in the editor",
        )

    def write_images(
        self, source: ExportSource, directory: Path, existing_names: Container[str], progress: Progress
    ) -> None:
        assert source.video
        frames = np.flatnonzero(self._is_selected).tolist()
        names = {frame: self._layout.get_image_name(self._video, frame) for frame in frames}
        names = {frame: name for frame, name in names.items() if name not in existing_names}
        self._leave_out(write_images(source.video, names, directory, progress), "they cannot be decoded")

    def write_labels(self, directory: Path, image_directory: Path, progress: Progress) -> None:
        """Call after `write_images`, with its directory. With masks, `progress` adds up to the video's length."""
        snapshot, video, layout = self._snapshot, self._video, self._layout
        video.track_classes = snapshot.track_classes
        counts = {index: [0] * video.frame_count for index in sorted(set(snapshot.track_classes.values()))}
        maskless_frames = []

        def iterate_frames() -> Iterator[tuple[int, list[Label]]]:
            for frame, labels in snapshot.iterate_labels(self._is_selected, progress, masks=layout.uses_masks):
                if layout.needs_masks and any(label.mask.is_empty for label in labels):
                    maskless_frames.append(frame)
                    continue
                for label in labels:
                    counts[label.class_index][frame] += 1
                yield frame, labels

        (directory / layout.get_label_name(video, 0)).parent.mkdir(parents=True, exist_ok=True)
        layout.write_labels(directory, video, iterate_frames())
        self._leave_out(maskless_frames, "an object has an empty mask there")
        for frame in maskless_frames:
            (image_directory / layout.get_image_name(video, frame)).unlink(missing_ok=True)
        video.frames = np.flatnonzero(self._is_selected).tolist()
        video.times = snapshot.times[self._is_selected].round(TIME_DECIMALS).tolist()
        video.label_counts = {index: [values[frame] for frame in video.frames] for index, values in counts.items()}

    def _leave_out(self, frames: Sequence[int] | Array, reason: str, advice: str = "") -> None:
        indices = np.unique(np.array(frames, int))
        if len(indices := indices[self._is_selected[indices]]):
            self._is_selected[indices] = False
            log.warning(
                "%s: %d of %d frames were left out, because %s (the first is frame %d)%s",
                self._snapshot.project.path,
                len(indices),
                self._candidate_count,
                reason,
                indices[0],
                advice and f": {advice}",
            )
