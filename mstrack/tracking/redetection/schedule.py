"""Where to search in each frame. A search starts with many proposals, and thins out to one a frame."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.appearance import AppearanceModel, Candidate
from mstrack.tracking.parameters import RedetectionParameters
from mstrack.tracking.pose import Pose
from mstrack.tracking.protocols import Neighborhood
from mstrack.tracking.redetection.distractors import DistractorSet
from mstrack.tracking.redetection.proposals import ColorProposer

COLOR_RANK_SCHEDULE = (0, 1, 0, 2, 3, 0, 1, 4, 2, 5, 0, 6, 1, 7, 3, 8)  # the best proposals are tried most often
LOCAL_SEARCH_FRAME_COUNT = 20  # after this, every other spiral proposal is anywhere in the frame
SPIRAL_INSIDE_FRACTION = 0.9  # of each side; the other proposals that fall outside the frame are moved to its border
MIN_BORDER_REACH = 1.5  # sides
_GOLDEN_ANGLE, _PLASTIC_STEP = 2.39996, 0.75488  # steps of low-discrepancy sequences


class _Trial(Enum):
    """A kind of proposal."""

    SHAPE = auto()
    """Another size or angle, at the last position."""
    COURSE = auto()
    DISTRACTOR = auto()
    SPIRAL = auto()
    BORDER = auto()
    COLOR = auto()


_WIDE_TRIALS = _Trial.COLOR, _Trial.SPIRAL, _Trial.BORDER
_TRIAL_CYCLE = *_WIDE_TRIALS, _Trial.COURSE, _Trial.DISTRACTOR, *_WIDE_TRIALS, _Trial.SHAPE


class SearchRequest(NamedTuple):
    frame: FrameContext
    local_candidate: Candidate
    """The one at the predicted pose."""
    last_pose: Pose
    baseline_score: float
    is_lost: bool
    neighborhood: Neighborhood
    is_acceptable: Callable[[Candidate], bool]
    exit_border: int | None = None
    """As in `Absence`."""
    is_following: bool = False
    """Whether the last frame had a candidate that may be the target, at `last_pose`."""


class ProposalSchedule:
    """
    Attributes
    ----------
    frame_count : int
        How long the present search has lasted.
    color_modes : list of Pose, or None
        Those of the latest frame, best first, if they have been needed.
    """

    def __init__(
        self,
        appearance: AppearanceModel,
        distractors: DistractorSet,
        parameters: RedetectionParameters,
        *,
        adapt_size: bool,
    ) -> None:
        self._border, self._distractors, self._parameters = appearance.border, distractors, parameters
        self._trial_log_scale = parameters.trial_log_scale * adapt_size
        self._proposer = ColorProposer(appearance.histogram.probability_table, parameters)
        self.color_modes: list[Pose] | None = None
        self._trial_counts = Counter[_Trial]()
        self.frame_count = self._cycle_index = 0

    def end_search(self) -> None:
        self.frame_count = self._cycle_index = 0
        self._trial_counts.clear()

    def start_frame(self, request: SearchRequest, velocity: complex) -> Iterator[Pose]:
        """Return the next frame's proposals. `velocity` is the target's last."""
        self.frame_count, self.color_modes = self.frame_count + 1, None
        return filter(
            None, (self._propose_pose(trial, request, velocity) for trial in self._plan_trials(request, velocity))
        )

    def _plan_trials(self, request: SearchRequest, velocity: complex) -> list[_Trial]:
        """Return the kinds of proposal for this frame. Their number falls as the search goes on."""
        parameters, frame_count = self._parameters, self.frame_count
        is_moving = abs(velocity) * frame_count > request.last_pose.side
        is_usable = {
            _Trial.COURSE: request.is_lost and is_moving and frame_count < parameters.extrapolation_frame_count,
            _Trial.DISTRACTOR: bool(self._distractors.distractors),
            _Trial.BORDER: request.exit_border is not None,
        }
        count = max(round(parameters.first_trial_count / frame_count**parameters.trial_decay), 1)
        needs_shape = frame_count <= parameters.shape_frame_count or (request.is_following and frame_count % 2)
        trials = [_Trial.SHAPE] if needs_shape else []
        if is_usable[_Trial.DISTRACTOR] and frame_count <= parameters.distractor_frame_count:
            trials.append(_Trial.DISTRACTOR)
            count += 1
        while len(trials) < count:
            trial, self._cycle_index = _TRIAL_CYCLE[self._cycle_index % len(_TRIAL_CYCLE)], self._cycle_index + 1
            if is_usable.get(trial, True):
                trials.append(trial)
        return trials

    def _propose_pose(self, trial: _Trial, request: SearchRequest, velocity: complex) -> Pose | None:
        last, index, distractors = request.last_pose, self._trial_counts[trial], self._distractors.distractors
        self._trial_counts[trial] += 1
        match trial:
            case _Trial.SHAPE:
                return self._vary_shape(last, index)
            case _Trial.COURSE:  # its speed may have changed
                displacement = velocity * self.frame_count * (index * _PLASTIC_STEP % 1 + 0.3)
                return last.move_to(last.x + displacement.real, last.y + displacement.imag)
            case _Trial.DISTRACTOR:
                return distractors[index % len(distractors)].pose
            case _Trial.SPIRAL:
                return self._propose_on_spiral(last, index + 2, request.frame.size)
            case _Trial.BORDER:
                return self._propose_on_border(request, index)
            case _Trial.COLOR:
                rank = COLOR_RANK_SCHEDULE[index % len(COLOR_RANK_SCHEDULE)]
                if not (modes := self.find_color_modes(request)):
                    return None
                return self._vary_shape(modes[rank % len(modes)], index // 2) if index % 2 else modes[rank % len(modes)]

    def find_color_modes(self, request: SearchRequest) -> list[Pose]:
        if self.color_modes is None:
            radius, count = 3.0 + self.frame_count, max(COLOR_RANK_SCHEDULE) + 1
            self.color_modes = self._proposer.propose_poses(request.frame, request.last_pose, radius, count)
        return self.color_modes

    def _propose_on_border(self, request: SearchRequest, index: int) -> Pose:
        """Return a pose along the border by which the target left, ever farther from where it did."""
        last, (width, height) = request.last_pose, request.frame.size
        is_vertical = request.exit_border in (0, 2)
        center, side, length = (last.y, last.h, height) if is_vertical else (last.x, last.w, width)
        reach = side * (MIN_BORDER_REACH + self._parameters.border_growth * self.frame_count)
        low, high = max(center - reach, 0), min(center + reach, length)
        position = low + (high - low) * (index * _GOLDEN_ANGLE / math.tau % 1)
        x, y = ((0, position), (position, 0), (width, position), (position, height))[request.exit_border or 0]
        return self._border.move_inside(last.move_to(x, y), SPIRAL_INSIDE_FRACTION)

    def _propose_on_spiral(self, center: Pose, trial: int, frame_size: tuple[int, int]) -> Pose:
        max_radius = min(self._parameters.spiral_growth * self.frame_count, self._parameters.max_spiral_radius)
        radius = center.side * (1 + trial * _PLASTIC_STEP % 1 * max_radius)
        x, y = center.x + radius * math.cos(trial * _GOLDEN_ANGLE), center.y + radius * math.sin(trial * _GOLDEN_ANGLE)
        is_in_frame = 0 <= x <= frame_size[0] and 0 <= y <= frame_size[1]
        if not is_in_frame or (trial % 2 and self.frame_count > LOCAL_SEARCH_FRAME_COUNT):
            if not is_in_frame and not trial % 2:
                return self._border.move_inside(center.move_to(x, y), SPIRAL_INSIDE_FRACTION)
            x, y = trial * _PLASTIC_STEP % 1 * frame_size[0], trial * _PLASTIC_STEP**2 % 1 * frame_size[1]
        return center.move_to(x, y)

    def _vary_shape(self, pose: Pose, trial: int) -> Pose:
        """Return `pose` at another angle or size."""
        if trial % 3 < 2:
            return pose._replace(angle=pose.angle + self._parameters.trial_rotation * (2 * (trial % 3) - 1))
        scale = math.exp(self._trial_log_scale * (1, -1, 2)[trial // 3 % 3])
        return pose._replace(w=scale * pose.w, h=scale * pose.h)
