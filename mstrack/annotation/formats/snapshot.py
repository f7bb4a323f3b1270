"""A project as the writers see it: tables of numbers, since an hour of video can have millions of boxes."""

import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mstrack.annotation.project import Project
from mstrack.annotation.video_info import StreamLayout
from mstrack.core.arrays import Array
from mstrack.core.masks import EMPTY_MASK, CroppedMask
from mstrack.core.progress import Progress
from mstrack.io.track_records import normalize_label

log = logging.getLogger(__name__)

DECIMALS = 2  # of a pixel, as in the track CSV


def get_frame_name(frame: int) -> str:
    """Return the name that CVAT gives to a frame."""
    return f"frame_{frame:06d}"


def get_image_name(frame: int) -> str:
    return f"{get_frame_name(frame)}.jpg"


def compute_corners(box: Sequence[float]) -> Array:
    """Return the (4, 2) corners of `box`, clockwise from the top left."""
    x, y, w, h = box
    return np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)])


def extend_classes(classes: Sequence[str], labels: Iterable[str]) -> list[str]:
    return [*classes, *sorted(set(labels).difference(classes))]


class BoxTable(NamedTuple):
    """The rows that have a box, by frame and then id. `boxes` is (n, 4), and the other columns are (n,)."""

    frames: Array
    ids: Array
    boxes: Array
    is_keyframe: Array
    confidences: Array

    def select_rows(self, indices: Array | slice) -> BoxTable:
        return BoxTable(*(column[indices] for column in self))

    def iterate_rows(self) -> Iterator[tuple[int, int, list[float], bool]]:
        return zip(*(column.tolist() for column in self[:4]), strict=True)


class Label(NamedTuple):
    """One object in one frame. Its `box` is x, y, w, h, clipped to the image."""

    track_id: int
    class_index: int
    box: list[float]
    mask: CroppedMask = EMPTY_MASK


class Snapshot:
    """A filled `project` that nothing edits. `classes` are labels whose indices are already fixed.

    Attributes
    ----------
    labels : dict
        By track id.
    classes : dict
        Each label's index. New labels are in sorted order, so that projects with the same labels agree.
    track_classes : dict
        The class index of each track id.
    id_offset : int
        What to add to ids so that none is under 1, since imported tracks may count from 0.
    lost_frames : list of int
        Frames in which the position of an object is unknown.
    is_complete : (frame count,) bool array
        Whether a frame has an image and a known state for every track. Only such a frame is fit for training.
    """

    def __init__(self, project: Project, classes: Sequence[str] = ()) -> None:
        self.project = project
        self.labels = {track_id: normalize_label(label) for track_id, label in project.tracks().items()}
        self.classes = {label: index for index, label in enumerate(extend_classes(classes, self.labels.values()))}
        self.track_classes = {track_id: self.classes[label] for track_id, label in self.labels.items()}
        self.id_offset = 1 - min([1, *self.labels])
        self.lost_frames = project.database.get_lost_frames()
        self._layout = project.database.get_stream_layout()
        if self._layout is None:
            with suppress(ValueError):  # a project of format 1, whose video may be gone
                self._layout = StreamLayout.from_video(project.video)
        self.is_complete = np.ones(project.length, bool)
        self.is_complete[[*self.lost_frames, *(self._layout.missing_frames if self._layout else ())]] = False

    @functools.cached_property
    def times(self) -> Array:
        """Seconds from frame 0 to each frame."""
        return np.array(self.project.database.get_frame_times() or np.arange(self.project.length) / self.project.fps)

    def get_stream_layout(self) -> StreamLayout:
        if self._layout is None:
            log.warning(
                "the video of %s was not found, so it is taken to be unmirrored, with square pixels: give --video",
                self.project.path,
            )
        return self._layout or StreamLayout(stored_size=(self.project.width, self.project.height))

    def iterate_pages(self) -> Iterator[BoxTable]:
        """Yield the unclipped boxes of all tracks, for consecutive ranges of frames."""
        return (self._read_boxes(frames, None) for frames in self.project.iterate_pages())

    def get_track(self, track_id: int) -> BoxTable:
        return self._clip_boxes(self._read_boxes(range(self.project.length), track_id))

    def compute_inferred_absences(self) -> Array:
        """Return, for each frame, the seconds to the nearest box of a track whose absence there no keyframe states.

        It is the least of all such tracks, and infinite if there is none.
        """
        distances, table = np.full(self.project.length, np.inf), self._clip_boxes(self._table)
        order = table.ids.argsort(stable=True)
        track_ids, starts = np.unique(table.ids[order], return_index=True)
        for track_id, box_frames in zip(track_ids.tolist(), np.split(table.frames[order], starts)[1:], strict=True):
            is_inferred = self.project.database.find_tracked_frames(track_id)
            is_inferred[box_frames] = False
            frames = np.flatnonzero(is_inferred)
            neighbors = box_frames.take(box_frames.searchsorted(frames) - np.array([[1], [0]]), mode="clip")
            distances[frames] = np.minimum(distances[frames], abs(self.times[neighbors] - self.times[frames]).min(0))
        return distances

    def iterate_labels(
        self, is_selected: Array, progress: Progress, *, masks: bool
    ) -> Iterator[tuple[int, list[Label]]]:
        """Yield each frame for which `is_selected` is True. With `masks`, `progress` counts all frames."""
        for frames in self.project.iterate_pages():
            table = self._select_frames(frames)
            labels = self._group_labels(table.select_rows(is_selected[table.frames]))
            for frame, is_included in zip(frames, is_selected[frames.start : frames.stop].tolist(), strict=True):
                if is_included:
                    frame_labels = labels.get(frame, [])
                    yield frame, self._attach_masks(frame, frame_labels) if masks else frame_labels
                if masks:
                    progress(1)

    def get_labels(self, frame: int, *, masks: bool) -> list[Label]:
        labels = self._group_labels(self._select_frames(range(frame, frame + 1))).get(frame, [])
        return self._attach_masks(frame, labels) if masks else labels

    def get_confidences(self, frames: Sequence[int] | Array) -> tuple[Array, Array, Array]:
        """Return the frame, track id and confidence of each row of `frames` that has a box."""
        is_selected = np.isin(self._table.frames, frames)
        return self._table.frames[is_selected], self._table.ids[is_selected], self._table.confidences[is_selected]

    @functools.cached_property
    def _table(self) -> BoxTable:
        """All boxes, since a training format goes through them several times."""
        return BoxTable(*map(np.concatenate, zip(*self.iterate_pages(), strict=True)))

    def _select_frames(self, frames: range) -> BoxTable:
        rows = slice(*self._table.frames.searchsorted((frames.start, frames.stop)))
        return self._clip_boxes(self._table.select_rows(rows))

    def _group_labels(self, table: BoxTable) -> dict[int, list[Label]]:
        track_ids = table.ids.tolist()
        classes = map(self.track_classes.__getitem__, track_ids)
        labels = list(map(Label, track_ids, classes, table.boxes.tolist(), strict=True))
        frames, starts = np.unique(table.frames, return_index=True)
        bounds = itertools.pairwise([*starts.tolist(), len(labels)])
        return {frame: labels[start:stop] for frame, (start, stop) in zip(frames.tolist(), bounds, strict=True)}

    def _attach_masks(self, frame: int, labels: list[Label]) -> list[Label]:
        masks = {track_id: mask for _, track_id, mask in self.project.masks(frame, frame + 1)} if labels else {}
        return [label._replace(mask=masks.get(label.track_id, EMPTY_MASK)) for label in labels]

    def _read_boxes(self, frames: range, track_id: int | None) -> BoxTable:
        values = itertools.chain.from_iterable(self.project.database.get_visible_boxes(frames, track_id))
        rows = np.fromiter(values, float).reshape(-1, 8)
        return BoxTable(
            rows[:, 0].astype(np.int64), rows[:, 1].astype(np.int64), rows[:, 4:], rows[:, 2] > 0, rows[:, 3]
        )

    def _clip_boxes(self, table: BoxTable) -> BoxTable:
        """Round each box and clip it to the image, and drop it if nothing is left."""
        size = self.project.width, self.project.height
        low = table.boxes[:, :2].clip(0).round(DECIMALS)
        sides = (np.minimum(table.boxes[:, :2] + table.boxes[:, 2:], size).round(DECIMALS) - low).round(DECIMALS)
        return table._replace(boxes=np.c_[low, sides]).select_rows((sides > 0).all(1))
