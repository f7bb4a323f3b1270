"""Reference implementations in plain NumPy, against which the compiled loops are tested."""

import numpy as np

KERNELS = ("uniform", "epanechnikov", "gaussian")


def evaluate_kernel(kernel, r2):
    return {"uniform": 1.0 * (r2 <= 1), "epanechnikov": np.maximum(1 - r2, 0), "gaussian": np.exp(-r2 / 2)}[kernel]


def compute_mean_shift(x, points, h, kernel="uniform", w=1.0):
    weights = evaluate_kernel(kernel, (((points - x) / h) ** 2).sum(1)) * w
    return weights @ (points - x) / weights.sum() if weights.sum() > 0 else np.zeros(len(x))


def get_pixel_centers(image):
    y, x = np.mgrid[: image.shape[0], : image.shape[1]]
    return np.c_[x.ravel(), y.ravel()] + 0.5


def compute_color_bins(image):
    return (image.reshape(-1, 3) // 16).astype(int) @ (1, 16, 256)


def compute_histogram(image, center, half_size):
    k = evaluate_kernel("epanechnikov", (((get_pixel_centers(image) - center) / half_size) ** 2).sum(1))
    return np.bincount(compute_color_bins(image), k, 16**3) / k.sum()


def compute_bhattacharyya_step(image, q, center, half_size):
    """Return the Bhattacharyya coefficient ρ, and the mean shift step of Comaniciu, Ramesh and Meer."""
    p = compute_histogram(image, center, half_size)
    w = np.sqrt(np.divide(q, p, out=np.zeros_like(q), where=p > 0))[compute_color_bins(image)]
    return np.sqrt(p * q).sum(), compute_mean_shift(center, get_pixel_centers(image), half_size, "uniform", w)
