"""Deciding whether a candidate for a lost target is the target."""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from mstrack.tracking.border import FrameBorder
from mstrack.tracking.evidence import ReturnEvidence, compute_log_score, compute_probability
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import Candidate
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.redetection.hypotheses import HypothesisSet
from mstrack.tracking.redetection.scene import SceneMemory

# The clutter score is a median over the absence. A target on its way back must not raise it quickly, so the latest
# frames are left out, and some frames of typical clutter are added.
CLUTTER_FRAME_COUNT, CLUTTER_DELAY = 120, 4
PRIOR_CLUTTER_SCORES = (0.25,) * 12
EMPTY_CLUTTER_SCORE = 0.15  # of a frame with no candidate
MIN_MISMATCH = 0.05  # added to 1 − correlation
MAX_ABSENCE_LENGTH = 150  # frames; a longer absence does not make a return less probable
USUAL_RATE = 0.03  # of the means of the target's own evidence
PRIOR_COLOR_SIMILARITY, PRIOR_SIDELOBE_RATIO = 0.9, 0.4  # those means, for a target that is lost in its second frame


class Absence(NamedTuple):
    last_pose: Pose
    exit_border: int | None
    """An index into `FrameBorder.compute_distances`, if the target left the frame."""
    frame_count: int
    identity_probability: float
    """That the last box was on the target."""
    is_following: bool = False
    """Whether the search is at a candidate that may be the target."""


class ReturnVerifier:
    def __init__(self, border: FrameBorder, scene: SceneMemory, parameters: TrackerParameters) -> None:
        self._border, self._scene, self._coefficients = border, scene, parameters.coefficients.identity
        self._min_probability = parameters.identity.follow_probability
        self._clutter_scores: deque[float] = deque(maxlen=CLUTTER_FRAME_COUNT)
        self._hypotheses = HypothesisSet(border)
        self._usual_color_similarity, self._usual_sidelobe_ratio = PRIOR_COLOR_SIMILARITY, PRIOR_SIDELOBE_RATIO
        self._observation_count = 0

    def observe_target(self, candidate: Candidate) -> None:
        """Call on each frame in which `candidate` is accepted, and is in the frame."""
        self._observation_count += 1
        rate = max(USUAL_RATE, 1 / self._observation_count)
        self._usual_color_similarity += rate * (candidate.color_similarity - self._usual_color_similarity)
        self._usual_sidelobe_ratio += rate * (candidate.sidelobe_ratio - self._usual_sidelobe_ratio)

    def find_best_candidate(
        self, frame: FrameContext, candidates: Sequence[Candidate], baseline_score: float, absence: Absence
    ) -> tuple[Candidate | None, float]:
        """Call on each frame of an `absence`. Return the most probable of `candidates`, and its probability."""
        if absence.frame_count == 1:
            self._clutter_scores.clear()
            self._hypotheses.clear()
        scores = [each.score / baseline_score for each in candidates if not each.is_blob]
        self._clutter_scores.append(max(scores, default=EMPTY_CLUTTER_SCORE))
        probabilities = [self._verify_candidate(frame, each, baseline_score, absence) for each in candidates]
        return max(zip(candidates, probabilities, strict=True), key=lambda pair: pair[1], default=(None, 0.0))

    def compute_probability(self, candidate: Candidate, evidence: ReturnEvidence) -> float:
        """Return the probability that `candidate`, which has this `evidence`, is the target."""
        return compute_probability(self._coefficients, evidence)

    def _verify_candidate(
        self, frame: FrameContext, candidate: Candidate, baseline_score: float, absence: Absence
    ) -> float:
        evidence = self._collect_evidence(candidate, baseline_score, absence)
        if compute_probability(self._coefficients, evidence) < self._min_probability:
            return 0.0  # matching with the scene is slow, and could only lower it
        scene, target = self._scene.match_object(frame, candidate.pose)
        excess = max(math.log((1 + MIN_MISMATCH - target) / (1 + MIN_MISMATCH - scene)), 0.0)
        return self.compute_probability(candidate, evidence._replace(scene_match=scene, scene_excess=excess))

    def _collect_evidence(self, candidate: Candidate, baseline_score: float, absence: Absence) -> ReturnEvidence:
        """Return all but the evidence of the scene."""
        border, pose = self._border, candidate.pose
        earlier_scores = itertools.islice(reversed(self._clutter_scores), CLUTTER_DELAY, None)
        hypothesis = self._hypotheses.add_candidate(candidate, absence.last_pose, absence.frame_count)
        return ReturnEvidence(
            bias=1.0,
            log_score=compute_log_score(candidate.score / baseline_score),
            log_clutter_score=compute_log_score(statistics.median([*PRIOR_CLUTTER_SCORES, *earlier_scores])),
            sidelobe_ratio=hypothesis.sidelobe_ratio,
            correlation=candidate.correlation,
            color_similarity=candidate.color_similarity,
            invisibility=1 - border.compute_visibility(pose),
            log_distance=math.log1p(hypothesis.distance),
            border_distance=0.0 if absence.exit_border is None else hypothesis.border_distance,
            log_size_change=abs(math.log(pose.side / absence.last_pose.side)),
            log_absence_length=math.log(min(absence.frame_count, MAX_ABSENCE_LENGTH)),
            usual_color_similarity=self._usual_color_similarity,
            usual_sidelobe_ratio=self._usual_sidelobe_ratio,
        )
