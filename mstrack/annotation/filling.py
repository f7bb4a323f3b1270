"""Filling a project's pending spans."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing

import numpy as np

from mstrack.annotation.duplicates import resolve_duplicates
from mstrack.annotation.keyframes import BEFORE_FIRST, Span
from mstrack.annotation.labeling import SpanResult
from mstrack.annotation.mask_store import MaskStore
from mstrack.annotation.project import Project
from mstrack.annotation.propagation import SpanTask, TrackingPass
from mstrack.annotation.span_store import find_retained_results, save_result
from mstrack.core.threads import get_thread_count, parallel_map
from mstrack.io.track_records import Row
from mstrack.video.frame_cache import FrameCache
lazy from mstrack.annotation.masking import fill_masks

SHORT_SPAN_LENGTH = 600  # frames; spans up to this length are filled first
LENGTH_CLASS_RATIO = 8  # each later class of spans is up to this many times as long
MAX_GROUP_SIZE = 500  # spans in progress at once, each with up to two trackers
FORWARD_CHUNK_LENGTH = 30  # frames read at once, unless a backward pass will need them too


def fill(
    project: Project, progress: Callable[[float], None] | None = None, stop: threading.Event | None = None
) -> None:
    """Fill and save every pending span, and then every pending mask. Other threads may edit `project` meanwhile.

    `progress` is called with each number of frames done, out of `project.pending()`. Setting `stop` ends it early.
    """
    FillScheduler(project).fill_pending_spans(progress or (lambda _: None), stop or threading.Event())


class FillScheduler:
    """Fills spans in groups that share decoded frames, with their passes on all cores.

    After an edit the spans are regrouped, and those that it did not affect keep their progress.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._tasks: dict[Span, SpanTask] = {}
        self._mask_store = MaskStore(project.database)

    def fill_pending_spans(self, progress: Callable[[float], None], stop: threading.Event) -> None:
        project, first_frame = self._project, 0

        def is_interrupted() -> bool:
            return stop.is_set() or project.local_edit_count != edit_count

        while not stop.is_set():
            edit_count, pending_spans = project.local_edit_count, project.database.get_pending_spans()
            self._tasks = {span: self._tasks[span] for span in pending_spans if span in self._tasks}
            if not pending_spans and self._mask_store.find_pending_frame(0) is None:
                return
            if retained_results := find_retained_results(project.database):
                progress(self._save_results(retained_results) + sum(len(span.frames) for span in retained_results))
                continue
            with closing(FrameCache(project.video)) as cache:
                # Only enough frames to occupy all cores, because page faults on new memory are slow.
                window_length = min(cache.capacity, FORWARD_CHUNK_LENGTH * get_thread_count(None))
                for group in _group_spans(pending_spans, window_length):
                    if is_interrupted():
                        break
                    self._fill_group(group, cache, progress, is_interrupted)
                if project.has_masks:  # those of the latest edit come first, since the user is looking at them
                    first_frame = pending_spans[0].frames.start if pending_spans else first_frame
                    fill_masks(project, cache, first_frame, progress, is_interrupted)

    def count_remaining_frames(self) -> int:
        """Return the number of pending frames, less the progress on spans that are not saved yet."""
        pending_spans, tasks = self._project.database.get_pending_spans(), self._tasks.copy()
        completed_count = _count_completed_frames([tasks[span] for span in pending_spans if span in tasks])
        mask_count = self._mask_store.count_pending_masks(pending_spans)
        return sum(len(span.frames) for span in pending_spans) + mask_count - completed_count

    def get_provisional_rows(self, frame: int) -> list[Row]:
        """Return the saved rows of `frame`, plus the keyframes and the boxes tracked so far in pending spans."""
        project, time = self._project, float(self._project.video.times[frame])
        with project.database.transaction(writing=False):
            rows = {row.id: row for row in project.rows(frame, frame + 1)}
            for track_id, label in project.tracks().items():
                if track_id not in rows:
                    span = project.database.get_span(track_id, frame)
                    if span.start == frame and span.start_box:
                        rows[track_id] = Row(frame, time, track_id, label, span.start_box, 1.0, "keyframe")
                    elif (task := self._tasks.get(span)) and (estimate := task.get_provisional_estimate(frame)):
                        rows[track_id] = Row(frame, time, track_id, label, *estimate, "tracked")
        return [rows[track_id] for track_id in sorted(rows)]

    def _fill_group(
        self,
        spans: Sequence[Span],
        cache: FrameCache,
        progress: Callable[[float], None],
        is_interrupted: Callable[[], bool],
    ) -> None:
        reported_count = _count_completed_frames([self._tasks[span] for span in spans if span in self._tasks])
        self._tasks.update({span: self._create_task(span) for span in spans if span not in self._tasks})
        tasks = [self._tasks[span] for span in spans]
        while tasks and not is_interrupted():
            if not any(task.is_finished for task in tasks):
                _track_next_chunk(tasks, cache, is_interrupted)
            size = self._project.width, self._project.height
            finished_tasks = [task for task in tasks if task.is_finished]
            for tracking_pass in (each for task in finished_tasks for each in task.keyframe_passes):
                self._project.pass_cache.add_pass(tracking_pass)
            results = {task.span: task.compute_result(size) for task in finished_tasks}
            skipped_mask_count = self._save_results(results) if results else 0
            progress(_count_completed_frames(tasks) - reported_count + skipped_mask_count)
            tasks = [task for task in tasks if not task.is_finished]
            reported_count = _count_completed_frames(tasks)

    def _create_task(self, span: Span) -> SpanTask:
        task = SpanTask(span)
        for tracking_pass in task.keyframe_passes:
            self._project.pass_cache.restore_pass(tracking_pass)
        task.add_backtracks()
        return task

    def _save_results(self, results: Mapping[Span, SpanResult]) -> int:
        """Save, in one transaction, the results for the spans that no edit has changed meanwhile.

        Return the number of masks that were counted as pending, but whose rows have no box.
        """
        database, times, skipped_mask_count = self._project.database, self._project.video.times, 0
        with database.transaction():
            has_masks = self._project.has_masks
            for span, result in results.items():
                if database.is_pending(span):
                    save_result(database, span, result, times)
                    if has_masks and span.has_boxes:
                        skipped_mask_count += int(np.isin(result.states, ("hidden", "lost")).sum())
            resolve_duplicates(database)
        for span in results:
            self._tasks.pop(span, None)
        return skipped_mask_count


def _count_completed_frames(tasks: Sequence[SpanTask]) -> int:
    return sum(task.count_completed_frames() for task in tasks)


def _compute_length_class(span: Span) -> int:
    return math.ceil(math.log(max(len(span.frames) / SHORT_SPAN_LENGTH, 1), LENGTH_CLASS_RATIO))


def _group_spans(spans: Sequence[Span], window_length: int) -> Iterator[Sequence[Span]]:
    """Yield groups of `spans`, which are in time order: those that need no tracking, then each length class.

    The spans of a group overlap its first span, or end within `window_length` frames of that span's start.
    """
    yield from itertools.batched((span for span in spans if not span.needs_tracking), MAX_GROUP_SIZE, strict=False)
    tracked_spans = sorted((span for span in spans if span.needs_tracking), key=_compute_length_class)
    for _, class_spans in itertools.groupby(tracked_spans, _compute_length_class):
        group: list[Span] = []
        for span in class_spans:
            if group and (len(group) == MAX_GROUP_SIZE or not _can_share_frames(group[0], span, window_length)):
                yield group
                group = []
            group.append(span)
        yield group


def _can_share_frames(first: Span, later: Span, window_length: int) -> bool:
    # The span before a track's first keyframe is grouped with the one after it, which users review first.
    overlaps = later.start <= first.stop if first.start == BEFORE_FIRST else later.start < first.stop
    return overlaps or later.stop < first.frames.start + window_length


def _track_next_chunk(tasks: Sequence[SpanTask], cache: FrameCache, is_interrupted: Callable[[], bool]) -> None:
    passes = [tracking_pass for task in tasks for tracking_pass in task.passes if tracking_pass.remaining_indices]
    chunk = _select_next_chunk(passes, cache)
    frames = cache.read_frames(chunk, _get_backward_indices(passes, chunk))
    parallel_map(lambda tracking_pass: tracking_pass.track_chunk(chunk, frames, is_interrupted), passes)
    for task in tasks:
        task.add_backtracks()


def _get_backward_indices(passes: Sequence[TrackingPass], chunk: range) -> range:
    """Return the range of frame indices that backward passes will still need after `chunk`."""
    backward = [each.remaining_indices for each in passes if each.remaining_indices.step < 0]
    ranges = [range(indices[-1], chunk.start if indices[0] in chunk else indices[0] + 1) for indices in backward]
    ranges = [indices for indices in ranges if indices]
    return range(min((each.start for each in ranges), default=0), max((each.stop for each in ranges), default=0))


def _select_next_chunk(passes: Sequence[TrackingPass], cache: FrameCache) -> range:
    """Return the frame indices to read next. Chunks move forward until only backward passes remain."""
    remaining = [tracking_pass.remaining_indices for tracking_pass in passes]
    forward = [indices for indices in remaining if indices.step > 0]
    backward = [indices for indices in remaining if indices.step < 0]
    if not forward:
        start, stop = min(indices[-1] for indices in backward), max(indices[0] for indices in backward) + 1
        return cache.select_last_chunk(range(start, stop))
    max_length = cache.capacity
    start, stop = min(indices.start for indices in forward), max(indices.stop for indices in forward)
    has_backward_pass = any(start <= indices[0] < start + max_length for indices in backward)
    length = max_length if has_backward_pass else min(FORWARD_CHUNK_LENGTH, max_length)
    return range(start, min(stop, start + length))
