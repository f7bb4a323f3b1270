"""Fitting the tracker's `Coefficients` to recordings, by penalized maximum likelihood."""

from collections.abc import Callable, Sequence

import numba
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.exits import RIGHT_IOU
from benchmarks.recording import MAX_OFF_IOU, MIN_ON_IOU, Recording
from mstrack.core.arrays import Array
from mstrack.tracking.evidence import Coefficients, ReturnEvidence, TrackingEvidence

# The sign that each coefficient may have. One that is left out is 0. Both guard against overfitting few failures.
FAILURE_SIGNS = TrackingEvidence(sidelobe_ratio=1, exit_deficit=1)
RECOVERY_SIGNS = TrackingEvidence(initial_correlation=1)
OVERLAP_SIGNS = TrackingEvidence(
    log_absolute_score=1, sidelobe_ratio=-1, initial_correlation=1, invisibility=-1, mask_weight=1, mask_shift=-1
)
IDENTITY_SIGNS = ReturnEvidence(
    log_score=1,
    log_clutter_score=-1,
    sidelobe_ratio=-1,
    correlation=1,
    color_similarity=1,
    invisibility=-1,
    scene_excess=-1,
    scene_match=-1,
    log_distance=-1,
    border_distance=-1,
    log_size_change=-1,
    log_absence_length=-1,
    usual_color_similarity=-1,
    usual_sidelobe_ratio=-1,
)
PENALTY = 20.0  # on the squares of the standardized coefficients
LABEL_NOISE = 0.002  # bounds the loss of a failure that nothing in the evidence shows
# A run counts for at most this many frames, right candidates and wrong candidates, so that long ones do not dominate.
MAX_FRAME_WEIGHT, MAX_RIGHT_WEIGHT, MAX_WRONG_WEIGHT = 200, 60, 200

type Loss = Callable[[Array], tuple[float, Array]]
"""From the (models, n) logits to the loss and its gradient."""


def fit_coefficients(recordings: Sequence[Recording]) -> Coefficients:
    failure, recovery = _fit_transitions(recordings)
    tables = [each.tracking[each.tracking[:, 0] > MAX_OFF_IOU] for each in recordings]
    weights = np.concatenate([_limit_weights(np.ones(len(table)), MAX_FRAME_WEIGHT) for table in tables])
    table = np.concatenate(tables)
    overlap = _fit_logistic(table[:, 1:], table[:, 0] > RIGHT_IOU, weights, OVERLAP_SIGNS)
    table, weights = _get_return_samples(recordings)
    if not len(table):
        raise SystemExit("No clip has a candidate for a lost target: add clips in which the target leaves and returns.")
    identity = _fit_logistic(table[:, 1:], table[:, 0] > MIN_ON_IOU, weights, IDENTITY_SIGNS)
    return Coefficients(*map(TrackingEvidence._make, (failure, recovery, overlap)), ReturnEvidence._make(identity))


def _get_return_samples(recordings: Sequence[Recording]) -> tuple[Array, Array]:
    weights = [
        _limit_weights(ious > MIN_ON_IOU, MAX_RIGHT_WEIGHT) + _limit_weights(ious < MAX_OFF_IOU, MAX_WRONG_WEIGHT)
        for ious in (each.returns[:, 0] for each in recordings)
    ]
    return np.concatenate([each.returns for each in recordings]), np.concatenate(weights)


def _limit_weights(weights: Array, max_sum: float) -> Array:
    return weights * max_sum / max(weights.sum(), max_sum)


def _fit_logistic(evidence: Array, labels: Array, weights: Array, signs: Sequence[float]) -> list[float]:
    def compute_loss(logits: Array) -> tuple[float, Array]:
        return weights @ np.logaddexp(0, np.where(labels, -logits[0], logits[0])), weights * (expit(logits) - labels)

    return _minimize_loss(compute_loss, evidence, [signs], [0.0])[0]


def _fit_transitions(recordings: Sequence[Recording]) -> list[list[float]]:
    table = np.concatenate([each.tracking for each in recordings])
    resets = np.concatenate([each.return_probabilities for each in recordings])
    starts = np.concatenate([np.arange(len(each.tracking)) == 0 for each in recordings])
    ious = [each.tracking[:, 0] for each in recordings]
    weights = np.concatenate(
        [_limit_weights((each > MIN_ON_IOU) | (each < MAX_OFF_IOU), MAX_FRAME_WEIGHT) for each in ious]
    )

    def compute_loss(logits: Array) -> tuple[float, Array]:
        return _compute_chain_loss(expit(logits), starts, resets, table[:, 0] > MIN_ON_IOU, weights)

    return _minimize_loss(compute_loss, table[:, 1:], [FAILURE_SIGNS, RECOVERY_SIGNS], [-7.0, -4.0])


@numba.njit
def _compute_chain_loss(
    rates: Array, starts: Array, resets: Array, labels: Array, weights: Array
) -> tuple[float, Array]:
    """Run `ConfidenceFilter` with the (2, n) failure and recovery `rates`, and backpropagate to their logits."""
    count, probability = len(labels), 1.0
    before, after = np.empty(count), np.empty(count)
    for i in range(count):
        before[i] = 1.0 if starts[i] else probability
        step = before[i] * (1 - rates[0, i]) + (1 - before[i]) * rates[1, i]
        after[i] = probability = step if np.isnan(resets[i]) else resets[i]
    loss, derivative, gradient = 0.0, 0.0, np.empty((2, count))
    for i in range(count - 1, -1, -1):
        likelihood = (after[i] if labels[i] else 1 - after[i]) + LABEL_NOISE
        loss -= weights[i] * np.log(likelihood)
        derivative = (derivative + weights[i] * (-1 if labels[i] else 1) / likelihood) * np.isnan(resets[i])
        gradient[0, i] = -derivative * before[i] * rates[0, i] * (1 - rates[0, i])
        gradient[1, i] = derivative * (1 - before[i]) * rates[1, i] * (1 - rates[1, i])
        derivative *= 0.0 if starts[i] else 1 - rates[0, i] - rates[1, i]
    return loss, gradient


def _minimize_loss(
    compute_loss: Loss, evidence: Array, signs: Sequence[Sequence[float]], initial_logits: Sequence[float]
) -> list[list[float]]:
    """Return the coefficients of one model for each row of `signs`. Column 0 of the (n, d) `evidence` is the bias."""
    is_penalized = np.arange(evidence.shape[1]) > 0
    means, scales = evidence.mean(0) * is_penalized, np.where(is_penalized, np.maximum(evidence.std(0), 0.05), 1)
    standardized = (evidence - means) / scales

    def evaluate(point: Array) -> tuple[float, Array]:
        coefficients = point.reshape(len(signs), -1)
        loss, gradient = compute_loss(coefficients @ standardized.T)
        penalized = coefficients * is_penalized
        return loss + PENALTY * (penalized**2).sum(), (gradient @ standardized + 2 * PENALTY * penalized).ravel()

    limits = {-1: (None, 0), 0: (0, 0), 1: (0, None)}
    bounds = [limits[sign] if index else (None, None) for row in signs for index, sign in enumerate(row)]
    start = np.outer(initial_logits, ~is_penalized).ravel()
    coefficients = minimize(evaluate, start, jac=True, bounds=bounds).x.reshape(len(signs), -1) / scales
    coefficients[:, 0] -= coefficients @ means
    return coefficients.round(2).tolist()
