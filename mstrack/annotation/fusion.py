"""Fusing a forward and a backward pass of the tracker into one trajectory between two keyframes."""

from typing import NamedTuple

import numpy as np

from mstrack.annotation.trajectory import Trajectory, keep_long_losses
from mstrack.core.arrays import Array
from mstrack.core.boxes import compute_centers, compute_iou

BASE_HAZARD = 0.01  # a frame's contribution to a pass's drift or failure is this, plus (1 - confidence)²
DRIFT_GAIN = 0.8  # the fraction of a small error at the far keyframe that is removed from a pass
HALF_GAIN_DISTANCE = 2  # box sides; a pass that misses the far keyframe by much more has failed, not drifted
MIN_PASS_WEIGHT = 0.02  # keeps the last frames of a failed pass usable where the other pass is lost
# A pass's weight in a frame is a product of powers, with these exponents.
PROXIMITY_EXPONENT = 0.25  # of the fraction of the span that is still ahead of the pass
CONFIDENCE_EXPONENT = 2.5
SURVIVAL_EXPONENT = 4  # of the probability that a failed pass has not failed yet
DISTANCE_EXPONENT = -2  # of 1 + a distance in box sides: from linear motion, and from the far keyframe at the end
SIZE_SHRINKAGE, SIZE_SHRINKAGE_LENGTH = 0.3, 50  # toward linear interpolation; it is halved in this many frames
SMOOTHING_WEIGHT = 0.05  # of each adjacent frame
FULL_AGREEMENT_IOU = 0.7  # between the passes; below it, the confidence is reduced
MAX_DISAGREEMENT_PENALTY = 0.4  # the fraction of the confidence that is removed where the passes do not overlap
BASE_ERROR, ERROR_SCALE = 0.06, 0.3  # the intercept and the slope of the error estimate
DISAGREEMENT_ERROR = 0.5  # the weight of the passes' disagreement in that estimate, relative to its other terms


class FusedTrajectory(NamedTuple):
    """As `Trajectory`, with boxes interpolated where no pass has the target."""

    boxes: Array
    confidences: Array
    is_lost: Array
    """True in runs of frames without the target that are too long to rely on interpolation."""
    errors: Array
    """The IoU that each box is estimated to gain from a keyframe nearby."""


def fuse_passes(forward: Trajectory, backward: Trajectory) -> FusedTrajectory:
    """Return a trajectory that meets both keyframes. Both passes are in time order, and include both keyframes."""
    first_box, last_box = forward.boxes[0], backward.boxes[-1]
    forward_poses, forward_weights = _correct_drift(forward, last_box)
    backward_poses, backward_weights = (array[::-1] for array in _correct_drift(backward.reverse_time(), first_box))

    backward_fractions = backward_weights / np.maximum(forward_weights + backward_weights, 1e-300)
    can_blend = compute_iou(_decode_boxes(forward_poses), _decode_boxes(backward_poses)) > 0
    backward_fractions = np.where(can_blend, backward_fractions, backward_fractions > 0.5)
    boxes = _decode_boxes(forward_poses + backward_fractions[:, None] * (backward_poses - forward_poses))
    is_found = ~(forward.is_lost & backward.is_lost)
    boxes[[0, -1]] = first_box, last_box
    boxes, is_lost = _reduce_noise(interpolate_gaps(boxes, is_found)), keep_long_losses(~is_found)

    pass_ious = compute_iou(forward.boxes, backward.boxes) * ~(forward.is_lost | backward.is_lost)
    confidences = forward.confidences + backward_fractions * (backward.confidences - forward.confidences)
    confidences *= 1 - MAX_DISAGREEMENT_PENALTY * np.maximum(1 - pass_ious / FULL_AGREEMENT_IOU, 0)
    errors = np.where(is_lost, 1, _estimate_errors(boxes, (forward, backward), pass_ious))
    return FusedTrajectory(boxes, confidences, is_lost, errors)


def interpolate_gaps(boxes: Array, is_found: Array) -> Array:
    """Return `boxes`, with their centers and log sizes interpolated linearly where `is_found` is False."""
    indices, poses = np.arange(len(boxes)), _encode_boxes(boxes[is_found])
    interpolated = _decode_boxes(np.stack([np.interp(indices, indices[is_found], column) for column in poses.T], 1))
    return np.where(is_found[:, None], boxes, interpolated)


def _encode_boxes(boxes: Array) -> Array:
    """Return poses (center x, center y, log w, log h), which can be averaged."""
    return np.concatenate([compute_centers(boxes), np.log(boxes[..., 2:])], -1)


def _decode_boxes(poses: Array) -> Array:
    sizes = np.exp(poses[:, 2:])
    return np.concatenate([poses[:, :2] - sizes / 2, sizes], 1)


def _correct_drift(trajectory: Trajectory, end_box: Array) -> tuple[Array, Array]:
    """Return the poses of a pass, and their weights for fusion.

    A pass that ends near `end_box` is corrected toward it, mostly in its frames of low confidence. One that ends far
    from it has failed in an unknown frame, so its weight decreases with the cumulative probability of that failure.
    """
    poses, end_pose, is_found = _encode_boxes(trajectory.boxes), _encode_boxes(end_box), ~trajectory.is_lost
    confidences, span_fractions = (trajectory.confidences * is_found).clip(0.01), np.linspace(0, 1, len(poses))
    hazards = np.cumsum(np.r_[0, (1 - confidences[1:]) ** 2 + BASE_HAZARD])
    hazards /= hazards[-1]
    linear_poses = np.linspace(poses[0], end_pose, len(poses))
    distances = np.linalg.norm((poses - linear_poses)[:, :2], axis=1) / np.exp(linear_poses[:, 2:]).mean(1)
    arrival = 1 / (1 + (distances[-1] / HALF_GAIN_DISTANCE) ** 2)
    failure = 1 - arrival * trajectory.ends_on(end_box)
    weights = is_found * (1 - span_fractions) ** PROXIMITY_EXPONENT * confidences**CONFIDENCE_EXPONENT
    weights *= (1 + MIN_PASS_WEIGHT - hazards) ** (SURVIVAL_EXPONENT * failure)
    weights *= ((1 + distances) * (1 + distances[-1])) ** DISTANCE_EXPONENT
    return poses + np.outer(DRIFT_GAIN * arrival * hazards, end_pose - poses[-1]), weights


def _reduce_noise(boxes: Array) -> Array:
    """Return `boxes` smoothed, with sizes nearer to linear interpolation. The first and the last box stay."""
    poses = _encode_boxes(boxes)
    shrinkage = SIZE_SHRINKAGE / (1 + len(poses) / SIZE_SHRINKAGE_LENGTH)
    poses[:, 2:] += shrinkage * (np.linspace(poses[0, 2:], poses[-1, 2:], len(poses)) - poses[:, 2:])
    poses[1:-1] += SMOOTHING_WEIGHT * np.diff(poses, 2, axis=0)
    return _decode_boxes(poses)


def _estimate_errors(boxes: Array, passes: tuple[Trajectory, Trajectory], pass_ious: Array) -> Array:
    """The error grows where the passes disagree, where neither is confident, and where neither matches `boxes`."""
    span_fractions = np.linspace(0, 1, len(boxes))
    disagreements = (1 - pass_ious) * np.sqrt(4 * span_fractions * (1 - span_fractions))  # 0 at both keyframes
    confidences = np.maximum(*(each.confidences * ~each.is_lost for each in passes))
    ious = np.maximum(*(compute_iou(boxes, each.boxes) for each in passes))
    errors: Array = BASE_ERROR + ERROR_SCALE * (DISAGREEMENT_ERROR * disagreements + (1 - confidences) + (1 - ious))
    return errors
