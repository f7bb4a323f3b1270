"""Nearest neighbor search."""

import numpy as np
import pytest

from mstrack.clustering import kd_tree


@pytest.mark.parametrize("spread", [1, 1e4])
def test_find_nearest_matches_brute_force(spread):
    targets, points = np.random.default_rng(0).normal(size=(2, 700, 3)) * spread
    assert (kd_tree.find_nearest(targets, points, 1) == np.square(points[:, None] - targets).sum(2).argmin(1)).all()
