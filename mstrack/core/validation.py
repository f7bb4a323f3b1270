"""Validation of the numbers, arrays and images that users pass."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array, Image

MAX_POINTS = 100_000_000  # about 12 GB of working memory in 3-D
MAX_DIMENSIONS = 100_000
MAX_PIXELS = 150_000_000  # over four 8K frames
MAX_BANDS, MAX_VALUES = 512, 2_000_000_000  # the latter is pixels times bands, or points times dimensions
FLOAT_RANGE_TOLERANCE = 0.5  # resampling and sharpening overshoot 0..1 by less; an image in 0..255 by far more
SAMPLE_GRID_SIZE = 32  # pixels along each side


def as_integer(value: object, name: str, *, minimum: int) -> int:
    """Convert `value` to an int, after checking that it is an integer of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def as_finite_array(values: ArrayLike, name: str) -> Array:
    """Convert `values` to a C-ordered float64 array, and check that it is non-empty and finite."""
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be real numbers, in rows of equal length") from None
    if array.size == 0:
        raise ValueError(f"{name} is empty: give at least one value")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity: remove or replace those values")
    return array


def as_positive_array(values: ArrayLike, name: str) -> Array:
    """Convert `values` as `as_finite_array` does, and check that every value is positive."""
    array = as_finite_array(values, name)
    if (array <= 0).any():
        raise ValueError(f"{name} must be positive, got {array.min():g}")
    return array


def check_points(points: object) -> None:
    """Raise ValueError if the shape of `points` exceeds the size limits, before the array is copied."""
    shape: tuple[int, ...] = getattr(points, "shape", ())
    count, dimensions, *_ = *shape, 1, 1
    for size, limit, name in (
        (count, MAX_POINTS, "points"),
        (dimensions, MAX_DIMENSIONS, "dimensions"),
        (count * dimensions, MAX_VALUES, "values"),
    ):
        if size > limit:
            raise ValueError(f"{size:,} {name} is over the limit of {limit:,}: use a sample or a projection")


def as_points(points: ArrayLike) -> Array:
    """Convert `points` to shape (n, d). A flat list is n one-dimensional points."""
    check_points(points)
    check_points(array := as_finite_array(points, "points"))
    if array.ndim not in (1, 2):
        raise ValueError(f"points must have shape (n, d), got {array.shape}")
    return array.reshape(len(array), -1)


def as_weights(weights: ArrayLike | None, count: int) -> Array:
    """Return `count` non-negative weights, which are all 1 if `weights` is None."""
    array = np.ones(count) if weights is None else as_finite_array(weights, "weights")
    if array.shape != (count,):
        raise ValueError(f"weights must have shape ({count},), one for each point, got {array.shape}")
    if (array < 0).any():
        raise ValueError(f"weights must not be negative, got {array.min():g}")
    return array


def as_image(image: Image, name: str = "image", *, allow_any_integer: bool = False) -> Image:
    """Return a view of `image` with shape (H, W, channels), after checking its shape and dtype but not its values."""
    if not isinstance(image, np.ndarray):
        raise ValueError(f"{name} must be a NumPy array, got {type(image).__name__}: did reading it fail?")
    if image.ndim not in (2, 3):
        raise ValueError(f"{name} must have shape (H, W) or (H, W, channels), got {image.shape}")
    if image.size == 0:
        raise ValueError(f"{name} is empty: its shape is {image.shape}")
    if image.dtype.char not in "BHefd" and not (allow_any_integer and image.dtype.kind in "iu"):
        raise ValueError(f"{name} has dtype {image.dtype}: convert it to uint8, uint16, or float in 0..1")
    return image if image.ndim == 3 else image[..., None]


def check_floats(image: Image, name: str = "image", *, allow_any_range: bool = False) -> None:
    """Raise ValueError if a float `image` is not finite or, unless `allow_any_range`, is far outside 0..1."""
    if image.dtype.kind != "f" or image.size == 0:
        return
    low, high = image.min(), image.max()
    if not np.isfinite([low, high]).all():
        raise ValueError(f"{name} contains NaN or infinity: replace those values")
    if not allow_any_range and (low < -FLOAT_RANGE_TOLERANCE or high > 1 + FLOAT_RANGE_TOLERANCE):
        raise ValueError(f"a float {name} must be in 0..1, got {low:g}..{high:g}: rescale it")


def sample_pixels(image: Image) -> Image:
    """Return a contiguous copy of an even grid of pixels, for statistics whose cost must not grow with the image."""
    row_step, column_step = (max(side // SAMPLE_GRID_SIZE, 1) for side in image.shape[:2])
    return np.ascontiguousarray(image[row_step // 2 :: row_step, column_step // 2 :: column_step])


def check_image_size(width: int, height: int, name: str, bands: int = 1) -> None:
    """Raise ValueError if an image exceeds the limit on pixels, bands or values. `name` is for the message."""
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 10**6
        raise ValueError(f"{name} is {width} x {height}, over the limit of {limit} megapixels: resize or tile it")
    if bands > MAX_BANDS:
        raise ValueError(f"{name} has {bands:,} bands, over the limit of {MAX_BANDS}: keep fewer, on its last axis")
    if width * height * bands > MAX_VALUES:
        raise ValueError(f"{name} is {width} x {height} x {bands}, over the limit of {MAX_VALUES:,} values: tile it")
