"""The mask of one object in successive frames, given its box in each.

A sample's log odds of being foreground is a weighted sum:

    box         a prior that falls off outside the box
    proximity   the last mask, moved by the optical flow
    color       running densities over color, and over color and position in the box
    neighbors   the last frame's densities over color and position, around the sample
    flow        the densities of its flow's distance from the background's motion
    warp error  whether the last frame matches it better under the object's motion or the background's
    background  whether it matches what was there before the object came

Smoothing that stops at color edges then makes neighbors agree.
"""

import math

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.core.masks import CroppedMask
from mstrack.core.pixels import PixelView
from mstrack.segmentation.foreground.background import attach_probability, update_background
from mstrack.segmentation.foreground.color_model import ColorModel
from mstrack.segmentation.foreground.densities import LEVEL_COUNT, compute_neighbor_log_odds, fit_level_table
from mstrack.segmentation.foreground.diffusion import compute_conductance, compute_probability, diffuse_values
from mstrack.segmentation.foreground.extent import compute_box_prior, measure_mask
from mstrack.segmentation.foreground.motion import (
    compute_color_errors,
    compute_flow,
    fit_affine_motion,
    quantize_residuals,
)
from mstrack.segmentation.foreground.parameters import FINE_MASK, MaskParameters
from mstrack.segmentation.foreground.patch import NEIGHBORHOOD, Grid, Patch, sample_patch, warp_samples
from mstrack.segmentation.foreground.probability_map import ProbabilityMap
from mstrack.segmentation.foreground.quality import MaskQuality, measure_quality
lazy from mstrack.segmentation.foreground.box_segmentation import segment_box

BACKGROUND_THRESHOLD, OBJECT_THRESHOLD = 0.3, 0.6  # samples of flow; beyond them, a vector is an outlier of that motion
MIN_FILL = 0.03  # of the expected box; a mask that covers less has no box of its own
MEAN_RATE = 0.05  # of the running means of that fraction and of the leakage
PROXIMITY_RADIUS = 0.11  # sides
MAX_DIFFUSED_LOG_ODDS = 4.0
START_PRIOR_WEIGHTS, START_ITERATION_COUNT = (0.5, 15.0, 0.0), 2  # of a first mask by color alone

_BYTES = np.arange(256, dtype=f32)
_FRACTIONS, _LOG_ERRORS = _BYTES / 255, np.log(_BYTES + 3)
_ERROR_LEVELS = (LEVEL_COUNT * _BYTES / (_BYTES + 15)).astype(np.uint8)


class MaskEstimator:
    """Starts on the object in `box`.

    Attributes
    ----------
    parameters : MaskParameters
        The caller may change their weights between frames.
    given_box : Box
        That of the latest frame. The caller may set it, to change its box without implying that the object moved.
    mask_box : Box
        The bounds of the latest mask, or its expected bounds if it is almost empty.
    quality : MaskQuality
        Of the latest mask.
    """

    def __init__(self, pixels: PixelView, box: Box, parameters: MaskParameters = FINE_MASK) -> None:
        self.parameters, self._colors, self.quality = parameters, ColorModel(parameters), MaskQuality()
        self._frame_count, self._mean_fill, self._mean_leakage, self.given_box = 0, 0.0, 0.0, box
        patch = sample_patch(pixels, Grid.from_box(box, parameters.side_count, parameters.padding))
        offsets, bins = patch.grid.compute_offsets(box), self._colors.compute_bins(patch, box)
        prior, surround = compute_box_prior(offsets, offsets, (parameters.start_bias, *START_PRIOR_WEIGHTS))
        if parameters.use_regions:
            probability = segment_box(pixels, box).resample(patch.grid) * patch.visibility
        else:
            probability = compute_probability(prior)
            for _ in range(START_ITERATION_COUNT):
                colors = ColorModel(parameters)
                colors.update(bins, probability, patch.visibility)
                probability = self._infer_probability(patch, prior + colors.compute_log_odds(bins))
        self._background = attach_probability(patch.colors, surround * patch.visibility)
        self._learn_mask(patch, box, bins, probability)

    @property
    def probability_map(self) -> ProbabilityMap:
        """The result for the latest frame."""
        return ProbabilityMap(*self._grid[:3], cv2.extractChannel(self._previous, 3))

    def compute_mask(self, pixels: PixelView) -> CroppedMask:
        """Return the mask at the full resolution of `pixels`, which is the latest frame."""
        return self.probability_map.compute_mask(pixels, self._previous)

    def update(self, pixels: PixelView, box: Box) -> None:
        """Segment the object in the next frame, forward or backward in time, where it lies in about `box`."""
        parameters = self.parameters
        expected_box = self._predict_box(box)
        grid = Grid.from_box(expected_box, parameters.side_count, parameters.padding)
        patch, to_previous = sample_patch(pixels, grid), self._compute_transform(grid, box)
        aligned = warp_samples(self._previous, to_previous, grid.size)
        flow = compute_flow(patch.colors, aligned, parameters.flow_level, parameters.flow_stride)
        moved = cv2.remap(cv2.extractChannel(aligned, 3), flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
        prior, bins = cv2.LUT(moved, _FRACTIONS), self._colors.compute_bins(patch, expected_box)

        log_odds, surround = self._compute_position_log_odds(patch, expected_box, box, prior)
        log_odds += self._colors.compute_log_odds(bins)
        if parameters.neighbor_weight:
            neighbors = compute_neighbor_log_odds(patch.colors, aligned, parameters.neighbor_bandwidth)
            log_odds += parameters.neighbor_weight * neighbors
        background_motion = fit_affine_motion(flow, surround - prior, BACKGROUND_THRESHOLD)
        levels = quantize_residuals(flow, background_motion, parameters.flow_knee)
        flow_table, separation = fit_level_table(levels, prior, patch.visibility)
        flow_log_odds = cv2.LUT(levels, flow_table)
        log_odds += parameters.flow_weight * flow_log_odds
        object_motion = fit_affine_motion(flow, prior, OBJECT_THRESHOLD)
        to_background, to_object = (
            to_previous + to_previous[0, 0] * each for each in (background_motion, object_motion)
        )
        log_odds += self._compute_warp_log_odds(patch, to_background, to_object)
        self._background = warp_samples(self._background, to_background, grid.size)
        log_odds += self._compute_background_log_odds(patch, prior)

        probability = self._infer_probability(patch, log_odds)
        self.given_box = box
        update_background(self._background, patch.colors, cv2.dilate(probability, NEIGHBORHOOD), patch.visibility)
        self._learn_mask(patch, expected_box, bins, probability)
        self.quality = MaskQuality(separation, *measure_quality(probability, surround, flow_log_odds))
        rate = max(MEAN_RATE, 1 / (self._frame_count - 1))
        self._mean_leakage += rate * (self.quality.leakage - self._mean_leakage)

    def _predict_box(self, box: Box) -> Box:
        """Return a blend of `box` with the last mask's box, moved and scaled as the given box was."""
        previous, (x, y, w, h), share = self.given_box, self.mask_box, self.parameters.mask_box_share
        new_w, new_h = w * box.w / previous.w, h * box.h / previous.h
        x += box.x - previous.x + (box.w - previous.w + w - new_w) / 2
        y += box.y - previous.y + (box.h - previous.h + h - new_h) / 2
        return box.interpolate(Box(x, y, new_w, new_h), share)

    def _compute_transform(self, grid: Grid, box: Box) -> Array:
        """Return the matrix from `grid` to the last patch, under the given box's motion. The flow has the rest."""
        previous = self.given_box
        zoom = math.sqrt(previous.w * previous.h / (box.w * box.h))
        left = (grid.left - box.x - box.w / 2) * zoom + previous.x + previous.w / 2
        top = (grid.top - box.y - box.h / 2) * zoom + previous.y + previous.h / 2
        return Grid(left, top, grid.step * zoom, *grid.size).compute_transform(self._grid)

    def _compute_position_log_odds(
        self, patch: Patch, expected_box: Box, box: Box, prior: Array
    ) -> tuple[Array, Array]:
        """Also return 1 for the visible samples that surround `expected_box`."""
        parameters, given, mask_box = self.parameters, self.given_box, self.mask_box
        extent_deficit = min(max(math.log(given.w * given.h / (mask_box.w * mask_box.h)), -1), 1)
        bias = parameters.bias + parameters.area_weight * self._area_deficit + parameters.extent_weight * extent_deficit
        given_weight = parameters.given_outside_weight + parameters.leakage_weight * self._mean_leakage**2
        weights = parameters.radius_weight, parameters.outside_weight, given_weight
        offsets = patch.grid.compute_offsets(expected_box), patch.grid.compute_offsets(box)
        log_odds, surround = compute_box_prior(*offsets, (bias - parameters.proximity_weight / 2, *weights))
        size = 2 * round(PROXIMITY_RADIUS * parameters.side_count) + 1
        log_odds += parameters.proximity_weight * cv2.blur(prior, (size, size))
        return log_odds, surround * patch.visibility

    def _compute_warp_log_odds(self, patch: Patch, *transforms: Array) -> Array:
        """Compare the last frame's errors under the background's transform, and under the object's."""
        table = self.parameters.warp_error_weight * _LOG_ERRORS
        background, foreground = (
            cv2.LUT(compute_color_errors(patch.colors, warp_samples(self._previous, transform, patch.grid.size)), table)
            for transform in transforms
        )
        return background - foreground

    def _compute_background_log_odds(self, patch: Patch, prior: Array) -> Array:
        certainty = cv2.LUT(cv2.extractChannel(self._background, 3), _FRACTIONS) * patch.visibility
        levels = cv2.LUT(compute_color_errors(patch.colors, self._background), _ERROR_LEVELS)
        table, _ = fit_level_table(levels, prior, certainty)
        table *= np.where(table > 0, self.parameters.mismatch_weight, self.parameters.match_weight)
        return certainty * cv2.LUT(levels, table)

    def _infer_probability(self, patch: Patch, log_odds: Array) -> Array:
        parameters = self.parameters
        conductance = compute_conductance(patch.colors, parameters.edge_bandwidth, parameters.diffusion_length)
        diffused = diffuse_values(log_odds, conductance, MAX_DIFFUSED_LOG_ODDS)
        log_odds = cv2.addWeighted(log_odds, parameters.unary_weight, diffused, parameters.diffusion_weight, 0)
        neighbors, weight = cv2.GaussianBlur(compute_probability(log_odds), (5, 5), 0), parameters.smoothness_weight
        return compute_probability(cv2.addWeighted(log_odds, 1, neighbors, 2 * weight, -weight)) * patch.visibility

    def _learn_mask(self, patch: Patch, expected_box: Box, bins: Array, probability: Array) -> None:
        self._colors.update(bins, probability, patch.visibility)
        self._grid, self._previous = patch.grid, attach_probability(patch.colors, probability)
        mask_box, area = measure_mask(probability, patch.grid)
        fill = area / (expected_box.w * expected_box.h)
        self.mask_box, fill = (mask_box, fill) if fill > MIN_FILL else (expected_box, MIN_FILL)
        self._frame_count += 1
        self._mean_fill += max(MEAN_RATE, 1 / self._frame_count) * (fill - self._mean_fill)
        self._area_deficit = min(max(math.log(self._mean_fill / fill), -1), 1)
