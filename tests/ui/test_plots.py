"""`plot_tracks`."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import mstrack
from mstrack.ui.plots import COLORS, TIME_BIN_COUNT

SIZE = 320, 240


def make_rows(frames, track_id=1, label="fish", states=None):
    """The center is at (10 + 3 * frame, 20 + 4 * frame), at 10 frames a second."""
    states = states or {}
    return [
        mstrack.Row(i, i / 10, track_id, label, mstrack.Box(3 * i, 4 * i, 20, 40), 0.75, states.get(i, "tracked"))
        for i in frames
    ]


def get_curves(figure):
    """Return the finite points of the first line against time, by the name of its axis."""
    points = {axes.get_ylabel(): axes.lines[0].get_xydata() for axes in figure.axes[1:]}
    return {name: values[np.isfinite(values).all(1)] for name, values in points.items()}


def get_legend_texts(figure):
    return [text.get_text() for text in figure.subfigs[0].legends[0].get_texts()]


def test_curves_have_the_values_of_the_rows():
    figure = mstrack.plot_tracks(make_rows(range(20)), SIZE)
    frames = np.arange(20)
    expected = {
        "x (pixels)": 10 + 3 * frames,
        "y (pixels)": 20 + 4 * frames,
        "speed (pixels/s)": 50,
        "confidence": 0.75,
    }
    for name, points in get_curves(figure).items():
        assert points[:, 0] == pytest.approx(frames / 10)
        assert points[:, 1] == pytest.approx(expected[name])
    assert "image coordinates" in figure.axes[0].get_title()
    assert figure.axes[0].get_ylim() == (240, 0)


def test_lost_hidden_and_missing_frames_are_gaps():
    figure = mstrack.plot_tracks(make_rows([*range(12), *range(15, 20)], states={3: "lost", 7: "hidden"}), SIZE)
    assert [len(piece) for piece in figure.axes[0].collections[0].get_segments()] == [3, 3, 4, 5]
    assert np.flatnonzero(np.isnan(figure.axes[1].lines[0].get_ydata())).tolist() == [0, 4, 8, 13, 19]
    assert get_curves(figure)["speed (pixels/s)"][:, 1] == pytest.approx(50)
    assert figure.axes[4].lines[1].get_xydata().tolist() == [[0.3, 0]]


def test_thinned_rows_are_connected():
    figure = mstrack.plot_tracks(make_rows(range(0, 50, 5)), SIZE)
    assert [len(piece) for piece in figure.axes[0].collections[0].get_segments()] == [10]


def test_only_the_longest_of_many_tracks_are_named():
    rows = [row for track_id in range(1, 31) for row in make_rows(range(track_id), track_id)]
    expected = [f"{track_id}: fish" for track_id in range(31 - len(COLORS), 31)]
    assert get_legend_texts(mstrack.plot_tracks(rows, SIZE)) == [*expected, "other tracks (21)", "start"]


def test_a_long_track_is_averaged():
    figure = mstrack.plot_tracks(make_rows(range(36_000)), SIZE)
    times, x = get_curves(figure)["x (pixels)"].T
    assert len(times) <= TIME_BIN_COUNT + 1
    assert x == pytest.approx(10 + 3 * 600 * times)
    assert figure.axes[4].get_xlabel().startswith("time (min); lines are means over 6 s")


def test_labels_are_not_parsed_as_markup(tmp_path):
    rows = make_rows(range(5), 1, r"$\frac{a$") + make_rows(range(5), 2, "_two\nlines")
    figure = mstrack.plot_tracks(rows, np.zeros((24, 32), np.uint16), tmp_path / "a.png", title=r"$\nothing$")
    assert get_legend_texts(figure)[:2] == [r"1: $\frac{a$", "2: _two lines"]
    assert cv2.imread(tmp_path / "a.png").shape == (825, 1650, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[], make_rows([4]), make_rows([0, 1], states={0: "lost", 1: "hidden"})])
def test_a_plot_with_no_path_displays_itself(rows):
    assert mstrack.plot_tracks(rows, SIZE)._repr_png_().startswith(b"\x89PNG")


def test_matplotlib_is_imported_only_to_plot_and_pyplot_never():
    program = """
import sys, mstrack
mstrack.track_video, mstrack.plot_tracks
assert "matplotlib" not in sys.modules
mstrack.plot_tracks([], (9, 9))._repr_png_()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
