"""Mean shift smoothing: the mode of every pixel in the joint spatial and color domain."""

import math
from typing import Literal, NamedTuple

import numpy as np

from mstrack.core.arrays import Array, Image
from mstrack.core.kernels import KernelName, get_kernel_code, get_support_radius
from mstrack.core.progress import Progress
from mstrack.core.threads import parallel_map
from mstrack.core.validation import as_positive_array
from mstrack.jit.simd import LANE_COUNT
from mstrack.segmentation import bandwidth
from mstrack.segmentation.feature_space import FeatureSpace, create_feature_space
from mstrack.segmentation.fixed_point_step import NO_DATA_CODE, Quantization, choose_quantization, create_window
from mstrack.segmentation.float_step import NO_DATA_COLOR
from mstrack.segmentation.mode_search import NO_MODE, create_mode_search

type Bandwidth = float | Literal["auto"]

MAX_SPATIAL = 200.0  # pixels
MIN_BANDWIDTH, MAX_COLOR = 1e-3, 1e4  # in this range, squares fit in float32 and padding is outside the window
JOIN_DISTANCE = 0.26  # in bandwidths; paths this near share a mode, unless `exact`
STRIP_ROWS, MIN_STRIP_PIXELS = 32, 20_000  # independent of the thread count, so that the result is too


class Modes(NamedTuple):
    indices: Array
    """(H, W) int32: each pixel's row of `points`. That of no-data is NO_MODE, the last row."""
    points: Array
    """(rows, 2 + at least 3) float32: x, y and color. Rows that no pixel refers to are uninitialized."""
    spatial: float
    color: float


def split_into_strips(height: int, width: int) -> list[slice]:
    """Return the row slices that are processed as separate tasks."""
    strip_count = math.ceil(height / max(STRIP_ROWS, MIN_STRIP_PIXELS / width))
    return [slice(index * height // strip_count, (index + 1) * height // strip_count) for index in range(strip_count)]


def _validate_bandwidth(value: float, name: str, limit: float) -> float:
    number = as_positive_array(value, f"the {name} bandwidth")
    if number.ndim or number > limit:
        raise ValueError(f"the {name} bandwidth must be one number, at most {limit:g}, got {value}")
    return max(float(number), MIN_BANDWIDTH)


class JointDomain:
    """An image's pixels as points in the joint domain, processed one strip at a time.

    Paths within `join_distance` bandwidths share a mode. With 0 none do, and the arithmetic is always float32.
    """

    def __init__(
        self,
        space: FeatureSpace,
        spatial: float,
        color: Bandwidth,
        kernel: KernelName,
        adaptive: bool,
        join_distance: float,
        threads: int | None,
    ) -> None:
        kernel_code, self._hs = get_kernel_code(kernel), _validate_bandwidth(spatial, "spatial", MAX_SPATIAL)
        self._space, self._join_distance, self._threads, self._bands = (
            space,
            join_distance,
            threads,
            max(space.bands, 3),
        )
        self._padding = padding = math.ceil(self._hs * get_support_radius(kernel_code)) + LANE_COUNT + 1
        self.strips = split_into_strips(*space.image.shape[:2])
        planes = None
        if isinstance(color, str) and color == "auto":
            planes = self._create_planes(None)
            self._hr = bandwidth.estimate_color_bandwidth(planes[..., padding:-padding])
        else:
            self._hr = _validate_bandwidth(color, "color", MAX_COLOR)
        needs_float, shape = not join_distance or adaptive or space.stretch, (*space.image.shape[:2], space.bands)
        quantization = None if needs_float else choose_quantization(self._hs, self._hr, kernel_code, shape)
        self._quantization = quantization
        self._planes = self._create_planes(quantization) if quantization or planes is None else planes
        self._scaled_hr = self._hr * (quantization.scale if quantization else 1)
        plane_width = self._planes.shape[2]
        self._window = quantization and create_window(self._hs, self._scaled_hr, kernel_code, space.bands, plane_width)
        self._noise = bandwidth.estimate_noise(self._planes[..., padding:-padding]) if adaptive else None
        self._find_modes = create_mode_search(kernel_code, quantization is not None, self._bands == 3)

    def find_all_modes(self, progress: Progress | None) -> Modes:
        """Return the modes of the entire image."""
        height, width = self._space.image.shape[:2]
        indices, points = np.empty((height, width), np.int32), self._allocate_points(height * width + 1)
        points[NO_MODE] = NO_DATA_COLOR

        def process_strip(rows: slice) -> None:
            self._fill_modes(rows, points[rows.start * width : rows.stop * width], indices[rows])
            np.add(indices[rows], rows.start * width, out=indices[rows], where=indices[rows] != NO_MODE)
            if progress:
                progress(1 / len(self.strips))

        parallel_map(process_strip, self.strips, self._threads)
        return Modes(indices, points, self._hs, self._hr)

    def find_strip_colors(self, rows: slice) -> tuple[Array, Array]:
        """Return the (n, bands) colors of one strip's modes, and each pixel's index in them, or NO_MODE."""
        indices = np.empty(self._space.image[rows].shape[:2], np.int32)
        return self._fill_modes(rows, self._allocate_points(indices.size), indices), indices

    def _allocate_points(self, count: int) -> Array:
        return np.empty((count, 2 + self._bands), np.float32)

    def _create_planes(self, quantization: Quantization | None) -> Array:
        """Return the (bands, H, W + 2 · padding) features, as float32 or as the int16 codes of `quantization`."""
        space, padding, (height, width) = self._space, self._padding, self._space.image.shape[:2]
        planes = np.zeros((self._bands, height, width + 2 * padding), np.int16 if quantization else np.float32)
        no_data_value = NO_DATA_CODE if quantization else NO_DATA_COLOR

        def convert_strip(rows: slice) -> None:
            features, unpadded = (
                space.to_features(space.image[rows]).transpose(2, 0, 1),
                planes[:, rows, padding:-padding],
            )
            planes[0, rows] = no_data_value
            unpadded[: space.bands] = quantization.encode_planes(features) if quantization else features
            if space.valid_mask is not None:
                no_data_color = np.eye(self._bands, 1, dtype=planes.dtype)[:, None] * no_data_value
                np.copyto(unpadded, no_data_color, where=~space.valid_mask[rows])

        parallel_map(convert_strip, self.strips, self._threads)
        return planes

    def _fill_modes(self, rows: slice, points: Array, indices: Array) -> Array:
        """Write the modes of one strip to the first rows of `points`, and return a view of their colors."""
        hr = np.full(indices.shape, self._scaled_hr, np.float32)
        if self._noise is not None:
            unpadded, radius = self._planes[..., self._padding : -self._padding], math.ceil(self._hs)
            hr *= bandwidth.compute_adaptive_scales(unpadded, rows.start, rows.stop, radius, self._noise)
        count = self._find_modes(
            self._planes,
            self._window,
            self._padding,
            rows.start,
            self._hs,
            hr.ravel(),
            self._join_distance,
            points,
            indices.ravel(),
        )
        colors = points[:count, 2:]
        if self._quantization:
            self._quantization.decode_colors(colors)
        return colors


def smooth(
    image: Image,
    spatial: float = 7,
    color: Bandwidth = 6.5,
    kernel: KernelName = "uniform",
    *,
    adaptive: bool = False,
    exact: bool = False,
    nodata: float | None = None,
    spectral: bool = False,
    threads: int | None = None,
) -> Image:
    """Replace each pixel by the color of its mode, which removes noise and texture and preserves edges.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        Gray, BGR or BGRA; uint8, uint16, or float in 0..1. With any other number of channels it is spectral.
        The intensity range of uint16, such as 10-bit or thermal data, is estimated from the image.
    spatial : float
        hs, in pixels.
    color : float or "auto"
        hr, as a distance in CIE L*u*v*. "auto" chooses it from the image's noise.
    kernel : "uniform", "epanechnikov" or "gaussian"
    adaptive : bool
        Scale hr for each pixel, from half in flat areas to double in textured ones.
    exact : bool
        Follow every path to its end, in floating point. By default, paths that meet share a mode.
    nodata : float, optional
        Pixels with this value in every band (or NaN in any) are excluded, as are fully transparent ones.
    spectral : bool
        Treat 1, 3 or 4 channels as bands of measurements, of any type and scale, rather than as colors.
    threads : int, optional
        All cores by default. The result is the same for any number.

    Returns
    -------
    array with the shape and type of `image`
        Alpha and no-data pixels are unchanged.
    """
    space = create_feature_space(image, nodata, spectral)
    domain = JointDomain(space, spatial, color, kernel, adaptive, 0.0 if exact else JOIN_DISTANCE, threads)
    result = space.image.copy()

    def smooth_strip(rows: slice) -> None:
        colors, indices = domain.find_strip_colors(rows)
        if len(colors):
            where = True if space.valid_mask is None else space.valid_mask[rows, :, None]
            where = where & space.find_unclipped(space.image[rows])  # an outlier is its own mode
            np.copyto(result[rows, :, : space.bands], space.to_pixels(colors[None])[0].take(indices, 0), where=where)

    parallel_map(smooth_strip, domain.strips, threads)
    return result.reshape(image.shape)
