"""The tracking benchmarks run, on generated clips."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.clips import Clip, assign_folds
from benchmarks.cropping import Crop
from benchmarks.evaluation import TrackerRun, compute_auc
from benchmarks.exits import score_exits
from benchmarks.fitting import fit_coefficients
from benchmarks.recording import Recording
from mstrack.tracking.evidence import Coefficients, ReturnEvidence, TrackingEvidence
from tests.synthetic import ROOT, draw_paths, encode_video, make_path


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    boxes = make_path(80, {0: (60, 80), 30: (240, 80), 45: (240, 80), 79: (60, 80)})
    for data_set, names in {"tracking": ["a_1", "b"], "tracking-extra": ["a_2", "c"], "masks": ["d", "e"]}.items():
        (directory / data_set).mkdir()
        for name in names:
            encode_video(directory / data_set / f"{name}.mp4", draw_paths(boxes))
            np.savetxt(directory / data_set / f"{name}.txt", boxes, delimiter=",")
    masks = np.zeros((80, 240, 320), bool)
    for mask, (x, y, w, h) in zip(masks, boxes.astype(int), strict=True):
        mask[y : y + h, x : x + w] = True
    for name in "de":
        np.savez(directory / f"masks/{name}.npz", masks=masks)
    return directory


@pytest.fixture
def run_benchmark(data_directory, monkeypatch):
    """A function that runs a benchmark, and returns the rows of its tables by their first cell."""
    monkeypatch.setenv("MSTRACK_DATA", str(data_directory))

    def run(arguments):
        output = subprocess.check_output(
            [sys.executable, "-m", *f"benchmarks.{arguments}".split()], cwd=ROOT, text=True
        )
        rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line[:1] == "|")
        return {name: cells for name, *cells in rows}

    return run


def test_tracking(run_benchmark):
    rows = run_benchmark("tracking --trackers robust no-hog meanshift --runs forward reversed")
    assert rows["tracker"][:3] == ["AUC tracking", "AUC tracking-extra", "AUC masks"]
    assert min(map(float, rows["robust"][:3])) > 0.8


def test_tuning(run_benchmark):
    rows = run_benchmark("tuning --parameters motion --generations 1 --population 4 --frames 10 --jobs 1")
    assert rows["motion.momentum"][0] != rows["motion.momentum"][1]
    assert min(map(float, rows["all"][:2])) > 0.8


def test_masks(run_benchmark):
    assert float(run_benchmark("masks --trackers fast")["mean"][0]) > 0.8
    arguments = "--objective masks --data-sets masks --parameters mask.f --generations 1 --population 4 --frames 5"
    assert min(map(float, run_benchmark(f"tuning {arguments} --jobs 1")["all"][:2])) > 0.8


def test_objects(run_benchmark):
    rows = run_benchmark("objects --folds 2")
    assert float(rows["mstrack"][1]) > 0.8
    assert float(rows["all"][0]) > 0.6


def test_exits(run_benchmark):
    rows = run_benchmark("exits --trackers robust meanshift --jobs 1")
    false_positive_rate, precision, recall = map(float, rows["robust"][:3])
    assert false_positive_rate < 0.1 < 0.9 < min(precision, recall)
    assert float(rows["meanshift"][0]) == 1  # it never reports a loss


def test_calibration_writes_coefficients_that_load(run_benchmark, tmp_path):
    rows = run_benchmark(f"calibration --folds 2 --jobs 1 --write {tmp_path / 'fit.py'}")
    assert float(rows["robust"][1]) > 0.8
    assert isinstance(runpy.run_path(tmp_path / "fit.py")["FAST"], Coefficients)


def test_the_fit_recovers_the_rates_of_a_known_chain():
    rng, recordings = np.random.default_rng(0), []
    for _ in range(300):
        sidelobe_ratios, is_on_target, rows = rng.uniform(0, 1, 100), True, []
        for ratio in sidelobe_ratios:
            is_on_target ^= rng.uniform() < (expit(-6 + 5 * ratio) if is_on_target else expit(-2))
            rows.append((0.8 * is_on_target, *TrackingEvidence(bias=1, sidelobe_ratio=ratio)))
        recordings.append(Recording(np.array(rows), np.full(100, np.nan), np.array([(1, *ReturnEvidence(bias=1))])))
    failure, recovery, _, _ = fit_coefficients(recordings)
    assert (failure.bias, failure.sidelobe_ratio, recovery.bias) == pytest.approx((-6, 5, -2), abs=0.8)


def test_exit_scores_leave_out_partly_visible_frames():
    true_boxes = np.array([[x, 0, 10, 10] for x in (0, 0, 95, 200, 200)], float)
    run = TrackerRun(true_boxes[[0, 0, 0, 0, 0]], np.ones(5), np.array([False, True, False, False, True]), 0.0)
    assert score_exits(run, true_boxes, Crop(0, 0, 100, 100)) == (0.5, 0.5, 0.5)


def test_clips_of_one_recording_share_a_fold():
    names = "a_1", "b", "c", "a_2", "d", "b"
    assert assign_folds([Clip("any", name) for name in names], 2).tolist() == [0, 1, 0, 0, 1, 1]


def test_auc_leaves_out_absent_frames():
    boxes = np.array([[0, 0, 10, 10]] * 2)
    assert compute_auc(boxes, np.array([[0, 0, 10, 5.1], [np.nan] * 4])) == pytest.approx(11 / 21)
