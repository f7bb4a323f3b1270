"""The scikit-learn estimator."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

from mstrack.clustering.estimator import MeanShift
from tests.clustering.helpers import make_blobs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bandwidth": 1.0},
        {"bandwidth": 2, "cluster_all": False},
        {"bandwidth": 2, "max_iter": 0},
        {"bandwidth": 2, "bin_seeding": True, "min_bin_freq": 5},
        {"bandwidth": 2, "seeds": [[1, 1], [99, 0]]},
    ],
)
def test_matches_scikit_learn(options):
    points = make_blobs(150)[0]
    actual, expected = MeanShift(**options).fit(points), cluster.MeanShift(**options).fit(points)
    np.testing.assert_allclose(actual.cluster_centers_, expected.cluster_centers_, atol=1e-4)
    assert (actual.labels_ == expected.labels_).all()
    assert (actual.predict(points + 1) == expected.predict(points + 1)).all()
    assert actual.n_iter_ == expected.n_iter_


def test_passes_estimator_checks():
    check_estimator(MeanShift(), on_skip=None)


def test_only_estimator_requires_scikit_learn():
    program = (
        "import sys; sys.modules['sklearn'] = sys.modules['scipy'] = None\n"
        "from mstrack.clustering.modes import mean_shift; print(mean_shift([0, 0, 9], 1).labels)\n"
        "import mstrack.clustering.estimator"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert process.stdout.strip() == "[0 0 1]"
    assert "install the sklearn extra" in process.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("bandwidth", value) for value in (0, -1, np.nan, np.inf, "2", [2])),
        *(("n_jobs", value) for value in (0, 1.5, "all")),
        ("seeds", 3),
        ("seeds", "grid"),
        ("min_bin_freq", 0),
        ("min_bin_freq", 1.5),
        ("max_iter", -1),
        ("max_iter", None),
        ("bin_seeding", "yes"),
        ("cluster_all", 1),
        ("adaptive", None),
        ("kernel", "box"),
        ("assign", "far"),
    ],
)
def test_fit_rejects_invalid_parameter(name, value):
    estimator = MeanShift(**{name: value})
    with pytest.raises(ValueError, match=name):
        estimator.fit(make_blobs(30)[0])


def test_fit_accepts_numpy_scalar_parameters():
    estimator = MeanShift(bandwidth=np.float32(4), n_jobs=np.int64(-1), max_iter=np.int32(50), cluster_all=np.True_)
    assert len(estimator.fit(make_blobs(150)[0]).cluster_centers_) == 3
