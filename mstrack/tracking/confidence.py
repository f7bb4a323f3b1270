"""The probability that a box is right."""

from mstrack.tracking.evidence import Coefficients, TrackingEvidence, compute_probability
from mstrack.tracking.parameters import IdentityParameters


class ConfidenceFilter:
    """A Markov chain with two states: the box is on the target, or off it.

    A tracker that has moved to another object learns that object, and soon scores it as highly as the target. So the
    evidence of each frame sets only the probabilities of a change of state, and a doubt outlasts its cause.

    Attributes
    ----------
    identity_probability : float
        That the box is on the target.
    """

    def __init__(self, coefficients: Coefficients, parameters: IdentityParameters) -> None:
        self.identity_probability, self._coefficients, self._parameters = 1.0, coefficients, parameters
        self._swap_probability = 0.0

    @property
    def is_off_target(self) -> bool:
        return self.identity_probability < self._parameters.lost_probability

    def observe_evidence(self, evidence: TrackingEvidence) -> None:
        failure = compute_probability(self._coefficients.failure, evidence)
        recovery = compute_probability(self._coefficients.recovery, evidence)
        self.identity_probability += (1 - self.identity_probability) * recovery - self.identity_probability * failure

    def observe_crossing(self, distractor_score: float) -> None:
        """Call on each frame with a box, with the score of a distractor that it touches, or 0.

        Appearance cannot show a swap with a look-alike, so only time reduces this doubt.
        """
        parameters = self._parameters
        probability = min((distractor_score - parameters.swap_score) / parameters.swap_score_ramp, 1) / 2
        self._swap_probability = max(parameters.swap_decay * self._swap_probability, probability)

    def observe_correction(self) -> None:
        self.identity_probability, self._swap_probability = 1.0, 0.0

    def observe_return(self, probability: float, *, was_out_of_view: bool) -> None:
        """What enters the frame may be a look-alike, so resembling the target does not remove that doubt."""
        self.identity_probability = probability
        self._swap_probability = max(self._swap_probability, was_out_of_view * (1 - probability))

    def compute_confidence(self, evidence: TrackingEvidence) -> float:
        """Return the probability that the box has an IoU over 0.5 with the true one."""
        overlap = compute_probability(self._coefficients.overlap, evidence)
        return self.identity_probability * (1 - self._swap_probability) * overlap
