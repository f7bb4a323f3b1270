import numpy as np
import pytest

import mstrack
from tests.synthetic import make_linear_motion_clip

DEFAULTS = mstrack.TrackerParameters()


def track_clip(parameters):
    frames, boxes = make_linear_motion_clip(8)
    return np.array([each.box for each in map(mstrack.Tracker(frames[0], boxes[0], parameters).update, frames[1:])])


def test_each_default_is_within_its_search_range():
    tunables = dict(DEFAULTS.iterate_tunables())
    assert len(tunables) > 100
    assert [name for name, (value, low, high, _) in tunables.items() if not low <= value <= high] == []


@pytest.mark.parametrize("limit", ["low", "high"])
def test_the_limits_of_the_search_ranges_track(limit):
    parameters = DEFAULTS.replace_values({name: getattr(each, limit) for name, each in DEFAULTS.iterate_tunables()})
    assert track_clip(parameters)[-1] == pytest.approx(make_linear_motion_clip(8)[1][-1], abs=6)


@pytest.mark.parametrize(
    "name", ["features.sign_weight", "histogram.color_rate", "filter.power_rate", "alignment.size_gain"]
)
def test_a_parameter_reaches_its_compiled_loop(name):
    assert not np.array_equal(track_clip(DEFAULTS.replace_values({name: 0.3})), track_clip(DEFAULTS))


@pytest.mark.parametrize("name", ["nothing", "filter.nothing", "nothing.power_rate"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(ValueError, match=f"unknown tracker parameter '{name}'"):
        DEFAULTS.replace_values({name: 1})
