"""The inputs of the tracker's logistic models. `benchmarks/calibration.py` fits their coefficients."""

import math
from typing import NamedTuple


class TrackingEvidence(NamedTuple):
    """Of a box that is reported."""

    bias: float = 0.0
    """1 in the evidence, so that its coefficient is the intercept."""
    log_absolute_score: float = 0.0
    sidelobe_ratio: float = 0.0
    initial_correlation: float = 0.0
    """With the first frame's template."""
    invisibility: float = 0.0
    """The fraction of the box that is outside the frame."""
    exit_deficit: float = 0.0
    """The invisibility, times the fraction by which the score is below the baseline."""
    mask_weight: float = 0.0
    """That of `ShapeEstimator`. This and the next are known only after the identity is updated."""
    mask_shift: float = 0.0
    """1 minus the IoU of the reported box with the templates' own."""


class ReturnEvidence(NamedTuple):
    """Of a candidate for a lost target."""

    bias: float = 0.0
    log_score: float = 0.0
    """Relative to the baseline."""
    log_clutter_score: float = 0.0
    """The same of the best candidates in earlier frames of this absence."""
    sidelobe_ratio: float = 0.0
    """This and the two distances are those of the candidate's `Hypothesis`."""
    correlation: float = 0.0
    color_similarity: float = 0.0
    invisibility: float = 0.0
    scene_match: float = 0.0
    """As in `SceneMatch`."""
    scene_excess: float = 0.0
    """How much better the scene matches than the target, as the log ratio of their mismatches, or 0."""
    log_distance: float = 0.0
    border_distance: float = 0.0
    log_size_change: float = 0.0
    log_absence_length: float = 0.0
    usual_color_similarity: float = 0.0
    """The target's mean while it was in sight, as is the next."""
    usual_sidelobe_ratio: float = 0.0
    """It is high if the scene has much that resembles the target."""


class Coefficients(NamedTuple):
    failure: TrackingEvidence
    """For the probability that a box on the target leaves it in this frame."""
    recovery: TrackingEvidence
    """That a box off the target is back on it."""
    overlap: TrackingEvidence
    """That a box on the target has an IoU over 0.5."""
    identity: ReturnEvidence
    """That a candidate for a lost target is the target."""


def compute_probability[T: (TrackingEvidence, ReturnEvidence)](coefficients: T, evidence: T) -> float:
    return 0.5 + 0.5 * math.tanh(math.sumprod(coefficients, evidence) / 2)


def compute_log_score(score: float) -> float:
    return math.log(min(max(score, 0.02), 1.0))
