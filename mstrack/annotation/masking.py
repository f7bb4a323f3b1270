"""Computing a project's pending masks along its final boxes.

The video is divided into blocks of frames, which fit in the frame cache together with a margin on each side. So all
tracks and both directions share one decoding of each frame, and memory does not depend on the length of a span.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

import numpy as np

from mstrack.annotation.mask_store import MaskStore, encode_mask
from mstrack.annotation.project import Project
from mstrack.core.boxes import Box, compute_visible_fraction
from mstrack.core.intensity import StreamRange
from mstrack.core.masks import EMPTY_MASK, CroppedMask
from mstrack.core.pixels import PixelView, create_pixel_view
from mstrack.core.threads import parallel_map
from mstrack.segmentation.foreground.estimator import MaskEstimator
from mstrack.segmentation.foreground.parameters import FINE_MASK, confine_to_box
from mstrack.segmentation.foreground.probability_map import ProbabilityMap
from mstrack.video.frame_cache import FrameCache

MAX_WINDOW_LENGTH = 64  # frames in a block and its two margins
MARGIN_FRACTION = 1 / 8  # of a window; in a margin, the estimator learns the object before it reaches the block
TRACK_BATCH_SIZE = 16  # tracks whose masks in one block are saved together
MAX_DENSE_INTERVAL = 5  # frames between keyframes; restarting this often is slow, and leaves little motion to learn
MASK_PARAMETERS = confine_to_box(FINE_MASK)
BACKWARD_WEIGHT = 0.5  # in every frame: a pass is not more accurate near its start, where it has learned the least


def fill_masks(
    project: Project,
    cache: FrameCache,
    first_frame: int,
    progress: Callable[[float], None],
    is_interrupted: Callable[[], bool],
) -> None:
    """Compute and save the pending masks from `first_frame` on, and then the earlier ones."""
    store, window_length = MaskStore(project.database), min(cache.capacity, MAX_WINDOW_LENGTH)
    margin = int(MARGIN_FRACTION * window_length)
    block_length = window_length - 2 * margin
    while not is_interrupted() and (frame := store.find_pending_frame(first_frame)) is not None:
        first_frame = frame - frame % block_length
        block = range(first_frame, first_frame + block_length)
        _fill_block(project, cache, block, range(block.start - margin, block.stop + margin), progress, is_interrupted)


def _fill_block(
    project: Project,
    cache: FrameCache,
    block: range,
    window: range,
    progress: Callable[[float], None],
    is_interrupted: Callable[[], bool],
) -> None:
    store = MaskStore(project.database)
    with project.database.transaction(writing=False):
        tasks = [
            MaskTask(track_id, store.get_boxes(track_id, window), pending_frames, (project.width, project.height))
            for track_id, pending_frames in store.get_pending_frames(block).items()
        ]
    indices = [index for task in tasks for run, _ in task.runs for index in run]
    frames = cache.read_frames(range(min(indices), max(indices) + 1)) if indices else []
    views = {frame.index: create_pixel_view(frame.image, StreamRange()) for frame in frames}
    for batch in itertools.batched(tasks, TRACK_BATCH_SIZE, strict=False):
        results, saved_count = parallel_map(lambda task: task.compute_blobs(views, is_interrupted), batch), 0
        if is_interrupted():
            return
        with project.database.transaction():
            for task, blobs in zip(batch, results, strict=True):
                if store.get_boxes(task.track_id, window) == task.boxes:  # another process may have edited them
                    store.save_masks(task.track_id, blobs)
                    saved_count += len(blobs)
        progress(saved_count)


class MaskTask:
    """The masks of one track in `pending_frames`. `boxes` maps the frames of their window to (box, is_keyframe).

    Attributes
    ----------
    runs : list of (list of int, set of int)
        The frames that one estimator follows, and the pending ones that get their masks from it.
    """

    def __init__(
        self,
        track_id: int,
        boxes: Mapping[int, tuple[Box, bool]],
        pending_frames: Set[int],
        frame_size: tuple[int, int],
    ) -> None:
        self.track_id, self.boxes, self._pending_frames = track_id, boxes, pending_frames
        is_visible = compute_visible_fraction(np.reshape([box for box, _ in boxes.values()], (-1, 4)), *frame_size) > 0
        runs = split_runs({frame: boxes[frame][1] for frame in itertools.compress(boxes, is_visible)})
        self.runs = []
        for run, next_run in itertools.pairwise([*runs, []]):
            if own_frames := set(run).difference(next_run) & pending_frames:
                self.runs.append((run, own_frames))

    def compute_blobs(self, views: Mapping[int, PixelView], is_interrupted: Callable[[], bool]) -> dict[int, bytes]:
        """Return the encoded masks by frame. One is empty if its frame is damaged, or its box is outside the image."""
        blobs = dict.fromkeys(self._pending_frames, encode_mask(EMPTY_MASK))
        for run, own_frames in self.runs:
            steps = {frame: (views[frame], self.boxes[frame][0]) for frame in run if frame in views}
            blobs |= {frame: encode_mask(mask) for frame, mask in estimate_masks(steps, own_frames, is_interrupted)}
        return blobs


def split_runs(is_keyframe: Mapping[int, bool]) -> list[list[int]]:
    """Split the sorted frames that are the keys of `is_keyframe` at each gap, and at keyframes, which both runs share.

    A keyframe does not split if it has others within MAX_DENSE_INTERVAL frames on both sides.
    """

    def has_neighbor(frame: int, step: int) -> bool:
        return any(is_keyframe.get(frame + step * distance) for distance in range(1, MAX_DENSE_INTERVAL + 1))

    runs: list[list[int]] = []
    for frame in is_keyframe:
        if frame - 1 not in is_keyframe:
            runs.append([frame])
            continue
        runs[-1].append(frame)
        if is_keyframe[frame] and frame + 1 in is_keyframe and not (has_neighbor(frame, -1) and has_neighbor(frame, 1)):
            runs.append([frame])
    return runs


def estimate_masks(
    steps: Mapping[int, tuple[PixelView, Box]], frames: Set[int], is_interrupted: Callable[[], bool]
) -> Iterator[tuple[int, CroppedMask]]:
    """Yield the mask in each of `frames`, from a forward and a backward pass through `steps`, which are by frame."""
    indices = list(steps)
    forward_maps = dict(propagate_maps(steps, indices, frames, is_interrupted))
    for frame, backward_map in propagate_maps(steps, indices[::-1], frames, is_interrupted):
        yield frame, forward_maps.pop(frame).blend(backward_map, BACKWARD_WEIGHT).compute_mask(steps[frame][0])


def propagate_maps(
    steps: Mapping[int, tuple[PixelView, Box]],
    indices: Sequence[int],
    frames: Set[int],
    is_interrupted: Callable[[], bool],
) -> Iterator[tuple[int, ProbabilityMap]]:
    """Run one estimator through `steps` in the order of `indices`, and yield its map in each of `frames`."""
    estimator, remaining_frames = None, frames & steps.keys()
    for index in indices:
        if not remaining_frames or is_interrupted():
            return
        if estimator is None:
            estimator = MaskEstimator(*steps[index], MASK_PARAMETERS)
        else:
            estimator.update(*steps[index])
        if index in remaining_frames:
            remaining_frames -= {index}
            yield index, estimator.probability_map
