"""Tracking back from a redetection."""

import numpy as np

from mstrack.annotation import hindsight
from mstrack.annotation.keyframes import Span
from mstrack.annotation.propagation import SpanTask
from mstrack.annotation.trajectory import Trajectory
from mstrack.core.boxes import Box
from mstrack.video.base import Frame
from tests.annotation.helpers import get_states
from tests.synthetic import draw_paths, make_path

TARGET_PATH = make_path(80, {0: (40, 60), 79: (200, 60)})
OTHER_PATH = make_path(80, {0: (240, 170), 79: (120, 130)})


def check_redetection(images, redetected_path):
    """Return the result for a pass that follows the target, is lost in frames 30 to 39, and then follows a path."""
    frames = [Frame(index, 0.0, image) for index, image in enumerate(images)]
    task = SpanTask(Span(1, 0, 80, Box(*TARGET_PATH[0]), None))
    (tracking_pass,) = task.passes
    is_lost = np.isin(np.arange(80), range(30, 40))
    boxes = np.r_[TARGET_PATH[:40], redetected_path[40:]]
    tracking_pass.trajectory = Trajectory(boxes, 0.9 * ~is_lost, is_lost, np.zeros(80, bool))
    tracking_pass.remaining_indices = range(0)
    task.add_backtracks()
    task.passes[1].track_chunk(range(80), frames)
    return task.compute_result((320, 240))


def test_an_object_that_was_elsewhere_is_not_a_label():
    result = check_redetection(draw_paths(TARGET_PATH, OTHER_PATH), OTHER_PATH)
    assert result.states[1:].tolist() == ["tracked"] * 29 + ["lost"] * 50
    assert set(result.proposals[40:]) == {"distractor"}
    assert result.doubts[0].frame == 30


def test_a_redetection_that_leads_back_to_the_target_is_a_label():
    assert set(check_redetection(draw_paths(TARGET_PATH, OTHER_PATH), TARGET_PATH).states[40:]) == {"tracked"}


def test_a_target_that_reappears_from_an_occlusion_is_a_label(create_project):
    path = TARGET_PATH.copy()
    path[30:40] = np.nan
    project = create_project(draw_paths(path), (0, 1, path[0]))
    assert [get_states(project, 1, frames) for frames in (range(30, 38), range(48, 80))] == [{"lost"}, {"tracked"}]


def test_a_look_alike_is_not_labeled_after_the_target_vanishes(create_project):
    path = TARGET_PATH.copy()
    path[30:] = np.nan
    project = create_project(draw_paths(path, OTHER_PATH)[::-1], (79, 1, path[0]))
    assert get_states(project, 1, range(50)) == {"lost"}


def test_the_total_length_of_the_backtracks_is_bounded():
    indices = np.arange(3000)
    is_lost, confidences = indices % 6 > 1, np.where(indices % 120 == 0, 1, 0.1)
    redetections = hindsight.find_redetections(Trajectory(np.ones((3000, 4)), confidences, is_lost, indices < 0))
    length = sum(each.backtrack_start - each.reference_indices[0] for each in redetections)
    assert 3000 < length <= hindsight.MAX_BACKTRACK_LENGTH + hindsight.MAX_BACKTRACK_RATIO * 3000
