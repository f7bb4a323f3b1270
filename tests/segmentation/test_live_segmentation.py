"""Object selection and temporally stable regions, as the live window uses them."""

import numpy as np

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.segmentation.temporal import TemporalSegmenter
from mstrack.ui.preview import find_clicked_box
from tests.synthetic import (
    ROOT,
    make_linear_motion_clip,
)

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))


def test_a_click_selects_the_whole_striped_fish():
    video, true_boxes = (
        mstrack.open_video(ROOT / "videos/demo.mp4"),
        np.loadtxt(ROOT / "videos/demo.txt", delimiter=","),
    )
    for index in 0, 20, 40, 170:  # frames in which the fish touches no other object
        assert (
            compute_iou(
                find_clicked_box(video.frame(index).image, *true_boxes[index, :2] + true_boxes[index, 2:] / 2),
                true_boxes[index],
            )
            > 0.6
        )


def test_regions_are_stable_under_noise_and_update_on_a_change():
    segmenter, rng = TemporalSegmenter(), np.random.default_rng(0)
    noisy = [
        (frame + rng.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8) for frame in [FRAMES[0]] * 8 + FRAMES[-1:]
    ]
    first, *still, moved = (segmenter.paint(frame, 4, 8, 40) for frame in noisy)
    assert all(np.array_equal(first, painted) for painted in still)
    assert moved[100, 105, 2] > 140 > first[100, 105, 2]
