"""Choosing the frames to check."""

import numpy as np
import pytest

from mstrack.annotation.review import ReviewSelector, select_best_keyframes, select_error_onsets

PROBABILITIES = np.repeat([0.1, 0.9, 0.1, 0.55, 0.95, 0.2, 0.9, 0.1], [20, 5, 30, 3, 20, 4, 10, 8])


def test_each_error_is_named_where_it_begins_and_the_longest_comes_first():
    assert [doubt.frame for doubt in select_error_onsets(1, range(100), PROBABILITIES)] == [58, 20]
    assert [doubt.frame for doubt in select_error_onsets(1, range(99, -1, -1), PROBABILITIES)] == [41, 79]


def test_the_selector_keeps_only_the_worst_runs():
    selector = ReviewSelector(7, 2)
    for frame in range(10_000):
        selector.add_frame(frame, float(frame % 100 < {3: 40, 50: 30}.get(frame // 100, 5)))
    assert selector.get_doubts() == [(300, 7, 40), (5000, 7, 30)]


def test_between_keyframes_the_middle_of_the_error_is_named():
    errors = np.repeat([0, 0.5, 0], [60, 21, 19])
    assert select_best_keyframes(1, range(100, 200), errors) == [(170, 1, pytest.approx(10.5))]
