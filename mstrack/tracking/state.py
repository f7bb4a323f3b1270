"""Whether a target is in sight, judged by its score against that target's own baseline."""

from enum import Enum, auto

from mstrack.tracking.parameters import ScoreParameters, StateParameters


class TrackState(Enum):
    TRACKING = auto()
    UNCERTAIN = auto()
    """A box is reported, but it has a low score or comes from redetection."""
    LOST = auto()
    OUT_OF_VIEW = auto()
    """The target has left the frame."""


class ScoreBaseline:
    """A running mean of the target's score, which starts from the `initial_score` of the first frame.

    Attributes
    ----------
    value : float
    is_featureless : bool
        Whether the first box holds nothing to follow, such as one pixel or a flat region.
    """

    def __init__(self, initial_score: float, parameters: ScoreParameters) -> None:
        self.value, self._parameters = parameters.first_frame_baseline * initial_score, parameters
        self._is_corrected = False
        self._minimum: float | None = None
        self._initial_score, self._is_calibrated, self.is_featureless = initial_score, False, False

    def calibrate(self, score: float, correlation: float) -> None:
        """The first call takes the second frame's score, since the first frame's is against its own model."""
        if self._is_corrected:
            self.value = min(self.value, max(score, self._parameters.min_corrected_baseline * self.value))
            self._is_corrected = False
        if not self._is_calibrated:
            parameters = self._parameters
            self.value, self._is_calibrated = max(self.value, parameters.second_frame_baseline * score), True
            self.is_featureless = (
                self._initial_score < parameters.min_first_score and correlation < parameters.min_second_correlation
            )

    def observe_correction(self) -> None:
        """The target may look different in a corrected box, so the next frame's score may lower the baseline."""
        self._is_corrected = True

    def observe_score(self, score: float, rate_scale: float, *, is_confident: bool) -> None:
        parameters = self._parameters
        rate = parameters.baseline_rate if is_confident else parameters.uncertain_baseline_rate
        self.value += rate_scale * rate * (score - self.value)
        self._minimum = parameters.min_baseline_fraction * self.value

    def observe_loss(self) -> None:
        if self._minimum is not None:
            self.value = max(self._parameters.baseline_decay * self.value, self._minimum)


class StateMachine:
    """
    Attributes
    ----------
    state : TrackState
    normalized_score : float
        The last frame's score over the baseline.
    """

    def __init__(self, parameters: StateParameters) -> None:
        self.state, self.normalized_score, self._parameters = TrackState.TRACKING, 1.0, parameters
        self._confirmation_frame_count = 0

    @property
    def is_lost(self) -> bool:
        return self.state is TrackState.LOST or self.state is TrackState.OUT_OF_VIEW

    @property
    def is_confident(self) -> bool:
        return self.normalized_score > self._parameters.confident_score

    @property
    def is_confirmed(self) -> bool:
        """False for some frames after a long loss, since the first candidate that is accepted may be wrong."""
        return self._confirmation_frame_count == 0

    def start_frame(self, search_frame_count: int) -> None:
        """`search_frame_count` is how long redetection has been running."""
        is_long_loss = self.is_lost and search_frame_count >= self._parameters.long_loss_frame_count
        remaining = max(self._confirmation_frame_count - 1, 0)
        self._confirmation_frame_count = self._parameters.confirmation_frame_count if is_long_loss else remaining

    def observe_correction(self) -> None:
        self.state, self.normalized_score, self._confirmation_frame_count = TrackState.TRACKING, 1.0, 0

    def update_state(self, normalized_score: float, state: TrackState) -> None:
        self.normalized_score, self.state = normalized_score, state
