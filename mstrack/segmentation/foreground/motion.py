"""Optical flow between two patches, the affine motions in it, and how well each sample fits them."""

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.color import unpack_color
from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.segmentation.foreground.densities import LEVEL_COUNT

FIT_STRIDE = 4  # samples between the flow vectors that an affine motion is fitted to
FIT_SCALES = 4.0, 2.0, 1.0, 1.0  # of the outlier threshold, in successive reweightings
RIDGE = 5.0  # samples²; keeps the fit to a thin or tiny region near a translation


def compute_flow(colors: Array, previous: Array, level: int, stride: int) -> Array:
    """Return the (H, W, 2) offsets from the samples of `colors` to those of `previous`, found at pyramid `level`."""
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(level)
    method.setPatchStride(stride)
    flow: Array = method.calc(cv2.extractChannel(colors, 0), cv2.extractChannel(previous, 0), None)  # type: ignore[call-overload]
    return flow


@compiled
def fit_affine_motion(flow: Array, weights: Array, threshold: float) -> Array:
    """Return the 2 x 3 matrix from (column, row, 1) to `flow`, fitted to the samples whose `weights` exceed 0.5.

    It is a least squares fit with Cauchy weights at `threshold` samples, and all zeros if there is no such sample.
    """
    height, width = weights.shape
    points, count = np.empty((4, (height // FIT_STRIDE + 1) * (width // FIT_STRIDE + 1)), f32), 0
    for i in range(FIT_STRIDE // 2, height, FIT_STRIDE):
        for j in range(FIT_STRIDE // 2, width, FIT_STRIDE):
            points[0, count], points[1, count], points[2, count], points[3, count] = j, i, flow[i, j, 0], flow[i, j, 1]
            count += weights[i, j] > 0.5
    motion, point_weights = np.zeros((2, 3)), np.ones(count, f32)
    if count == 0:
        return motion
    xs, ys, us, vs = points[0], points[1], points[2], points[3]
    for scale in (*FIT_SCALES, 0.0):
        total = sx = sy = su = sv = sxx = sxy = syy = sxu = syu = sxv = syv = 0.0
        for k in range(count):
            w, x, y, u, v = np.float64(point_weights[k]), xs[k], ys[k], us[k], vs[k]
            total, sx, sy, su, sv = total + w, sx + w * x, sy + w * y, su + w * u, sv + w * v
            sxx, sxy, syy = sxx + w * x * x, sxy + w * x * y, syy + w * y * y
            sxu, syu, sxv, syv = sxu + w * x * u, syu + w * y * u, sxv + w * x * v, syv + w * y * v
        x, y = sx / total, sy / total
        xx, xy, yy = sxx - x * sx + RIDGE * total, sxy - x * sy, syy - y * sy + RIDGE * total
        for row, (s, xs_moment, ys_moment) in enumerate(((su, sxu, syu), (sv, sxv, syv))):
            p, q = (xs_moment - x * s) / (xx * yy - xy * xy), (ys_moment - y * s) / (xx * yy - xy * xy)
            motion[row, 0], motion[row, 1] = yy * p - xy * q, xx * q - xy * p
            motion[row, 2] = s / total - motion[row, 0] * x - motion[row, 1] * y
        if scale:
            for k in range(count):
                du = motion[0, 0] * xs[k] + motion[0, 1] * ys[k] + motion[0, 2] - us[k]
                dv = motion[1, 0] * xs[k] + motion[1, 1] * ys[k] + motion[1, 2] - vs[k]
                point_weights[k] = 1 / (1 + (du * du + dv * dv) / (scale * threshold) ** 2)
    return motion


@compiled
def quantize_residuals(flow: Array, motion: Array, knee: float) -> Array:
    """Return the uint8 level of each distance between `flow` and the affine `motion`. Half are below `knee`."""
    levels = np.empty(flow.shape[:2], np.uint8)
    for i in range(flow.shape[0]):
        u, v, row = f32(motion[0, 1] * i + motion[0, 2]), f32(motion[1, 1] * i + motion[1, 2]), flow[i].reshape(-1)
        du, dv = f32(motion[0, 0]), f32(motion[1, 0])
        for j in range(flow.shape[1]):
            x, y = row[as_unsigned(2 * j)] - u - du * f32(i32(j)), row[as_unsigned(2 * j + 1)] - v - dv * f32(i32(j))
            distance = np.sqrt(x * x + y * y)
            levels[i, j] = i32(f32(LEVEL_COUNT - 0.01) * distance / (distance + f32(knee)))
    return levels


def compute_color_errors(colors: Array, other: Array) -> Array:
    """Return the (H, W) uint8 L1 distances between two aligned (H, W, 4) images, averaged over 3 x 3 samples."""
    errors: Array = cv2.GaussianBlur(_compute_distances(colors, other), (3, 3), 0)
    return errors


@compiled
def _compute_distances(colors: Array, other: Array) -> Array:
    distances = np.empty(colors.shape[:2], np.uint8)
    first, second, result = colors.reshape(-1).view(i32), other.reshape(-1).view(i32), distances.reshape(-1)
    for k in range(len(result)):
        a, b = unpack_color(first[k]), unpack_color(second[k])
        result[k] = i32(min(abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2]), f32(255)))
    return distances
