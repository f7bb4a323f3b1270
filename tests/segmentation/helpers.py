"""Synthetic images with known regions."""

import cv2
import numpy as np

TRUE_LABELS = np.zeros((150, 200), np.uint8)
TRUE_LABELS[20:70, 20:90], TRUE_LABELS[85:135, 40:100] = 1, 3
cv2.circle(TRUE_LABELS, (150, 70), 32, 2, cv2.FILLED)


def make_shapes_image(colors=((60, 60, 60), (40, 60, 220), (200, 230, 90), (250, 250, 250)), noise=3, dtype=np.uint8):
    values = np.array(colors)[TRUE_LABELS] + np.random.default_rng(0).normal(
        0, noise, (*TRUE_LABELS.shape, len(colors[0]))
    )
    return values.clip(0, np.iinfo(dtype).max).astype(dtype)


def make_multispectral_image():
    bands = np.full((4, 6), 900)
    bands[1, 3], bands[2, 4], bands[3, 5] = 2500, 2500, 2500  # the shapes differ only after the third band
    image = make_shapes_image(bands, 15, np.uint16)
    image[140:] = 0
    return image


def assert_matches_true_labels(labels):
    assert labels.max() == 3
    assert (labels == TRUE_LABELS).mean() > 0.995
