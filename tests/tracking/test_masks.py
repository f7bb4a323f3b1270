"""A tracker's masks and rotated boxes, and the boxes that it gets from masks."""

import cv2
import numpy as np
import pytest

import mstrack
from benchmarks.evaluation import compute_mask_iou
from mstrack.core.boxes import compute_iou
from tests.synthetic import RETURNING_PATH, draw_paths, draw_star, draw_target, make_background, make_texture

WITHOUT_SHAPE = mstrack.TrackerParameters(use_shape=False)


def make_star_clip(start=(80, 120), velocity=(3, 0), radii=(45, 40), frame_count=25):
    centers = start + np.outer(np.arange(frame_count), velocity)
    return zip(*(draw_star(make_background(), center, radii) for center in centers), strict=True)


def get_box(mask):
    return cv2.boundingRect(mask.view(np.uint8))


@pytest.mark.parametrize(
    ("options", "min_iou"),
    [
        ({}, 0.9),
        ({"velocity": (0, 0)}, 0.9),
        ({"radii": (7, 7), "velocity": (1, 0)}, 0.65),
        ({"start": (0, 80), "velocity": (0, 2)}, 0.85),
    ],
    ids=["moving", "static", "tiny", "half outside"],
)
@pytest.mark.parametrize("channels", [np.s_[:], 2], ids=["color", "gray"])
def test_the_mask_follows_the_outline(options, min_iou, channels):
    frames, true_masks = make_star_clip(**options)
    tracker = mstrack.Tracker(frames[0][..., channels], get_box(true_masks[0]), masks=True)
    assert compute_mask_iou(tracker.mask, true_masks[0]) > min_iou
    for frame in frames[1:]:
        tracker.update(frame[..., channels])
    assert compute_mask_iou(tracker.mask, true_masks[-1]) > min_iou


def test_motion_separates_an_object_with_the_colors_of_its_background():
    background, true_masks = make_texture(1, 320, 240, 0, 255), list(make_star_clip())[1]
    texture = make_texture(2, 320, 240, 0, 255)
    frames = [np.where(mask[..., None], np.roll(texture, 3 * k, 1), background) for k, mask in enumerate(true_masks)]
    tracker = mstrack.Tracker(frames[0], get_box(true_masks[0]), masks=True)
    for frame in frames[1:]:
        tracker.update(frame)
    assert compute_mask_iou(tracker.mask, true_masks[-1]) > 0.8


@pytest.mark.parametrize("preset", ["robust", "fast", "classic"])
def test_masks_change_no_box_and_are_empty_while_lost(preset):
    frames = draw_paths(RETURNING_PATH)
    plain, masked = (mstrack.Tracker(frames[0], RETURNING_PATH[0], preset, masks=masks) for masks in (False, True))
    lost_count = 0
    for frame in frames[1:]:
        estimate = masked.update(frame)
        assert estimate == plain.update(frame)
        assert not (estimate.lost and masked.mask.any())
        lost_count += estimate.lost
    assert lost_count > 30
    assert estimate.lost or compute_iou(masked.cropped_mask.box, RETURNING_PATH[-1]) > 0.8


def test_masks_can_be_turned_on_and_off():
    frames, true_masks = make_star_clip(frame_count=3)
    tracker = mstrack.MultiTracker()
    target = tracker.trackers[tracker.add(frames[0], get_box(true_masks[0]))]
    with pytest.raises(ValueError, match="masks=True"):
        _ = target.mask
    tracker.masks = True
    tracker.update(frames[1])
    assert compute_mask_iou(target.mask, true_masks[1]) > 0.9
    tracker.masks = False
    assert target.cropped_mask is None
    assert repr(tracker) == "<MultiTracker: ids [1], 0 lost>"


def test_a_correction_moves_the_mask():
    image, first_mask = draw_star(make_background(), (70, 120), (40, 40))
    image, second_mask = draw_star(image, (240, 120), (40, 40))
    tracker = mstrack.Tracker(image, get_box(first_mask), masks=True)
    tracker.correct(image, get_box(second_mask))
    assert compute_mask_iou(tracker.mask, second_mask) > 0.9


@pytest.mark.parametrize("masks", [False, True])
def test_the_rotated_box_turns_with_the_object(masks):
    image = draw_target(np.full((240, 320, 3), 90, np.uint8), (110, 100, 100, 40))
    tracker = mstrack.Tracker(image, (110, 100, 100, 40), masks=masks)
    for degrees in range(1, 26):
        rotation = cv2.getRotationMatrix2D((159.5, 119.5), -degrees, 1)
        tracker.update(cv2.warpAffine(image, rotation, (320, 240), borderMode=cv2.BORDER_REPLICATE))
    corners = cv2.boxPoints(tracker.rotated_box), cv2.boxPoints(((159.5, 119.5), (100, 40), 25))
    assert cv2.intersectConvexConvex(*corners)[0] > 0.9 * max(map(cv2.contourArea, corners))


def track_boxes(frames, box, parameters):
    return np.array([each.box for each in map(mstrack.Tracker(frames[0], box, parameters).update, frames[1:])])


def test_the_box_follows_an_object_that_changes_its_shape_and_texture():
    frames, true_boxes = [], []
    for k in range(40):
        radii = 35 + 1.5 * k, 70 - k
        frame, mask = draw_star(make_background((480, 240)), (100 + 5 * k, 120), radii, angle=0.1 * k, seed=k // 4)
        frames.append(frame)
        true_boxes.append(get_box(mask))
    with_shape, without_shape = (
        compute_iou(track_boxes(frames, true_boxes[0], parameters), true_boxes[1:])[-15:].mean()
        for parameters in ("robust", WITHOUT_SHAPE)
    )
    assert with_shape > max(0.8, without_shape + 0.1)


def test_a_part_does_not_grow_into_the_object_that_it_moves_with():
    frames, true_boxes = [], [(80 + 3 * k, 40, 60, 60) for k in range(60)]
    for k, (x, y, w, h) in enumerate(true_boxes):
        body = draw_target(make_background((480, 300)), (x - 40, y + h, 140, 180), seed=7)
        head = [draw_target(body, (x, y, w, h), seed=seed) for seed in (1, 2)]
        frames.append(cv2.addWeighted(head[0], 1 - k / 60, head[1], k / 60, 0))  # the first template stops fitting
    tracker = mstrack.Tracker(frames[0], true_boxes[0], masks=True)
    for frame, true_box in zip(frames[1:], true_boxes[1:], strict=True):
        assert compute_iou(tracker.update(frame).box, true_box) > 0.7
        assert tracker.mask.sum() < 1.5 * 60 * 60
