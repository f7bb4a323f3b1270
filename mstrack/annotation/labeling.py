"""From the tracker's passes through a span to the box and state of each of its frames, and the frames to review."""

from typing import NamedTuple

import numpy as np

from mstrack.annotation.exits import discard_returns, find_frames_after_exit, find_returns
from mstrack.annotation.fusion import fuse_passes, interpolate_gaps
from mstrack.annotation.keyframes import Span
from mstrack.annotation.review import (
    MIN_ERROR_PROBABILITY,
    Doubt,
    compute_error_probability,
    select_absence_frame,
    select_best_keyframes,
    select_error_onsets,
    select_return_frame,
)
from mstrack.annotation.trajectory import Trajectory, keep_long_losses
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_visible_fraction


class SpanResult(NamedTuple):
    """The rows of n consecutive frames: (n, 4) `boxes` and three (n,) columns, and the frames to review."""

    boxes: Array
    confidences: Array
    states: Array
    proposals: Array
    """A ProposalKind where a lost row has a box to propose, and otherwise None."""
    doubts: list[Doubt]

    def select_frames(self, selection: slice) -> SpanResult:
        """Return views of the columns, with the same list of `doubts`."""
        boxes, confidences, states, proposals = (column[selection] for column in self[:4])
        return SpanResult(boxes, confidences, states, proposals, self.doubts)


def label_untracked_span(span: Span) -> SpanResult:
    """Return the read-only rows of a span that has no box other than its keyframe. They share their memory."""
    state = "keyframe" if span.start_box else span.kind
    row = np.array([span.start_box or (0, 0, 0, 0)], float), np.ones(1), np.array([state]), np.array([None])
    count = len(span.frames)
    boxes, confidences, states, proposals = (
        row if count == 1 else (np.broadcast_to(column, (count, *column.shape[1:])) for column in row)
    )
    return SpanResult(boxes, confidences, states, proposals, [])


def label_open_span(span: Span, trajectory: Trajectory, is_distractor: Array) -> SpanResult:
    """Return the rows of a span with one keyframe. `trajectory` starts there, and is in the order of tracking."""
    frames = span.frames if span.start_box else range(span.stop, -1, -1)
    is_hidden = find_frames_after_exit(trajectory)
    is_lost = keep_long_losses(trajectory.is_lost) | is_distractor
    boxes = interpolate_gaps(trajectory.boxes, ~trajectory.is_lost)
    result = _create_result(boxes, trajectory.confidences, is_lost, is_hidden)
    probabilities = compute_error_probability(trajectory.confidences, is_lost, is_hidden)
    probabilities[trajectory.is_lost & (result.states == "tracked")] = MIN_ERROR_PROBABILITY  # interpolated
    result.doubts.extend(select_error_onsets(span.track_id, frames[1:], probabilities[1:]))
    result.proposals[is_distractor] = "distractor"
    _propose_returns(result, span.track_id, frames, trajectory)
    if is_hidden.any() and "return" not in result.proposals:
        result.doubts.append(select_absence_frame(span.track_id, frames[is_hidden.argmax() :]))
    return result if span.start_box else result.select_frames(np.s_[:0:-1])


def label_closed_span(span: Span, forward: Trajectory, backward: Trajectory, frame_size: tuple[int, int]) -> SpanResult:
    """Return the rows of a span between two keyframes. Each pass is in the order of tracking, and includes both."""
    frames, first_box, last_box = range(span.start, span.stop + 1), forward.boxes[0], backward.boxes[0]
    if span.kind == "continuous":
        fused = fuse_passes(forward, backward.reverse_time())
        is_lost = is_hidden = np.zeros(len(frames), bool)
    else:
        fused = fuse_passes(discard_returns(forward, last_box), discard_returns(backward, first_box).reverse_time())
        # Either both passes saw the object leave, or one did and then found it again.
        is_lost, is_hidden = fused.is_lost, find_frames_after_exit(forward) & find_frames_after_exit(backward)[::-1]
        is_hidden |= forward.is_out_of_view & forward.ends_on(last_box)
        is_hidden |= backward.is_out_of_view[::-1] & backward.ends_on(first_box)
        is_hidden &= is_lost
    is_hidden = is_hidden | (~is_lost & (compute_visible_fraction(fused.boxes, *frame_size) == 0))
    result = _create_result(fused.boxes, fused.confidences, is_lost, is_hidden)
    result.boxes[0] = first_box
    result.doubts.extend(select_best_keyframes(span.track_id, frames[1:-1], (fused.errors * ~is_hidden)[1:-1]))
    _propose_returns(result, span.track_id, frames, forward)
    _propose_returns(result.select_frames(np.s_[::-1]), span.track_id, frames[::-1], backward)
    return result.select_frames(np.s_[:-1])


def _create_result(boxes: Array, confidences: Array, is_lost: Array, is_hidden: Array) -> SpanResult:
    """The first row is a keyframe."""
    states, confidences = (
        np.select([is_hidden, is_lost], ["hidden", "lost"], "tracked").astype(object),
        confidences.copy(),
    )
    states[0], confidences[0] = "keyframe", 1.0
    return SpanResult(boxes, confidences, states, np.full(len(boxes), None), [])


def _propose_returns(result: SpanResult, track_id: int, frames: range, trajectory: Trajectory) -> None:
    """Make lost, in place, the hidden rows in which `trajectory` has a likely return, and list each for review."""
    for indices in find_returns(trajectory, (result.states == "hidden") & find_frames_after_exit(trajectory)):
        confidences = (trajectory.confidences * ~trajectory.is_lost)[indices]
        result.boxes[indices], result.confidences[indices] = trajectory.boxes[indices], confidences
        result.states[indices], result.proposals[indices] = "lost", "return"
        result.doubts.append(select_return_frame(track_id, frames[indices.start : indices.stop], confidences))
