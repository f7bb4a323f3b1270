"""Synthetic point sets with known clusters."""

import numpy as np


def make_blobs(point_count=1500, d=2, cluster_count=3):
    true_labels = np.arange(point_count) % cluster_count
    return np.random.default_rng(0).normal(size=(point_count, d)) + 12 * true_labels[:, None], true_labels
