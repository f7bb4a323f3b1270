import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import mstrack
from mstrack.tracking import classic
from tests.reference import compute_bhattacharyya_step, compute_histogram, get_pixel_centers
from tests.synthetic import draw_target, make_background


def compute_step(image, q, center, half_sides):
    squared_radii = (((get_pixel_centers(image) - center) / half_sides) ** 2).sum(1)
    assume(abs(squared_radii - 1).min() > 2e-5)  # float32 may put a pixel this near the window's edge on either side
    return compute_bhattacharyya_step(image, q, center, half_sides)


def find_mode(image, q, center, half_sides):
    rho, step = compute_step(image, q, center, half_sides)
    for _ in range(classic.MAX_STEP_COUNT):
        for _ in range(classic.MAX_HALVING_COUNT):
            new_rho, next_step = compute_step(image, q, center + step, half_sides)
            if new_rho >= rho or np.hypot(*step) < classic.TOLERANCE:
                break
            step = step / 2
        if new_rho < rho:
            break
        rho, center = new_rho, center + step
        if np.hypot(*step) < classic.TOLERANCE:
            break
        step = next_step
    return rho, center


@given(st.integers(0, 10_000))
def test_an_update_is_the_papers_algorithm(seed):
    rng = np.random.default_rng(seed)
    box = np.r_[rng.uniform(-4, 40, 2), rng.uniform(14, 28, 2)]  # small enough that every pixel is read
    first, second = (
        draw_target(make_background((80, 72)), target_box) for target_box in (box, box + rng.uniform(-3, 3, 4))
    )
    center, half_sides = box[:2] + box[2:] / 2, box[2:] / 2
    q = compute_histogram(first, center, half_sides)
    trials = [(*find_mode(second, q, center, scale * half_sides), scale) for scale in (1, 0.9, 1.1)]
    rho, center, scale = max(trials, key=lambda trial: trial[0])
    half_sides = half_sides * (0.9 + 0.1 * scale)

    estimate = mstrack.Tracker(first, box, "classic").update(second)

    np.testing.assert_allclose(estimate.box, np.r_[center - half_sides, 2 * half_sides], atol=1e-3)
    assert estimate.confidence == pytest.approx(rho, abs=1e-4)
