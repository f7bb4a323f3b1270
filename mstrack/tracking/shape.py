"""The box of a target that bends or turns, from a coarse mask. The mask runs only while the templates do not fit."""

import math

import cv2
import numpy as np

from mstrack.core.boxes import Box
from mstrack.segmentation.foreground.quality import MaskQuality
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models.template_alignment import TemplateFit
from mstrack.tracking.parameters import TrackerParameters
from mstrack.tracking.patch import SAMPLE_COUNT, Patch, PatchGeometry, get_sample_span
lazy from mstrack.segmentation.foreground.estimator import MaskEstimator
lazy from mstrack.segmentation.foreground.patch import warp_samples

TYPICAL_QUALITY = MaskQuality(separation=0.15, leakage=0.35, sharpness=0.92)
MIN_VOTING_WEIGHT = 0.2
MAX_DOUBLING_COUNT = 4  # of the pause, which doubles with each trial that fails
TYPICAL_FIT = TemplateFit(score=0.9, correlation=0.7, initial_correlation=0.47)


class ShapeEstimator:
    """
    Attributes
    ----------
    weight : float
        From 0 to 1: how far the reported box moves from the templates' toward the mask's.
    """

    def __init__(self, frame: FrameContext, box: Box, parameters: TrackerParameters, *, is_enabled: bool) -> None:
        self._parameters, self._mask_parameters = parameters.shape, parameters.coarse_mask
        self._estimator: MaskEstimator | None = None
        self._min_area = parameters.shape.min_side**2 if is_enabled else math.inf
        self._fit, self._quality = TemplateFit(1.0, 1.0, 1.0), MaskQuality()
        self._pause_frame_count = self._failure_count = self._frame_count = 0
        self.weight = self._peak_weight = 0.0
        self._initial_aspect = box.w / box.h
        self._start_mask(frame, box)

    def stop(self) -> None:
        self._estimator, self.weight = None, 0.0

    def set_reference(self, box: Box) -> None:
        """Stop, and take the aspect ratio of a corrected `box` as the undeformed one."""
        self.stop()
        self._initial_aspect = box.w / box.h

    def refine_box(self, frame: FrameContext, box: Box, fit: TemplateFit, weight_scale: float) -> Box:
        """Return the box to report in the next frame, where the templates give `box`. `weight_scale` is 0 to 1."""
        parameters, estimator = self._parameters, self._estimator
        self._fit = TemplateFit(fit.score, *_blend_values(self._fit, fit, parameters.rate)[1:])
        if estimator is None:
            self._pause_frame_count -= 1
            if self._pause_frame_count <= 0 and self._fit.initial_correlation < parameters.start_correlation:
                self._start_mask(frame, box)
            return box
        estimator.update(frame.pixels, box)
        self._frame_count += 1
        rate = max(parameters.rate, 1 / self._frame_count)
        self._quality = MaskQuality(*_blend_values(self._quality, estimator.quality, rate))
        weight = self._compute_weight(box, estimator.mask_box)
        self.weight = weight_scale * weight * min(self._frame_count / parameters.ramp_frame_count, 1)
        self._peak_weight = max(weight, parameters.peak_decay * self._peak_weight)
        if self._frame_count >= parameters.trial_frame_count and self._peak_weight < parameters.min_weight:
            self._pause_frame_count = parameters.pause_frame_count << min(self._failure_count, MAX_DOUBLING_COUNT)
            self._failure_count += 1
            self.stop()
        return box.interpolate(estimator.mask_box, self.weight)

    def weigh_samples(self, patch: Patch, geometry: PatchGeometry) -> float:
        """Lower the `visibility` of the samples of the latest frame's `patch` on which the mask and the box disagree.

        The histograms learn by it, and so the mask reaches the weights of the mean shift step. Return a factor for
        their learning rates.
        """
        if self._estimator is None or self.weight < MIN_VOTING_WEIGHT:
            return 1.0
        left, top, step, values = self._estimator.probability_map
        to_map = (
            geometry.compute_sample_transform(patch.pose, 0.5) - [[0, 0, left + step / 2], [0, 0, top + step / 2]]
        ) / step
        disagreement = warp_samples(values, to_map, (SAMPLE_COUNT, SAMPLE_COUNT), cv2.BORDER_CONSTANT) / np.float32(255)
        inside = slice(*get_sample_span(geometry.target_height)), slice(*get_sample_span(geometry.target_width))
        disagreement[inside] = 1 - disagreement[inside]
        patch.data[0].visibility *= 1 - self._parameters.vote_gain * self.weight * disagreement
        return 1 + self._parameters.histogram_rate_gain * self.weight

    def _start_mask(self, frame: FrameContext, box: Box) -> None:
        if box.w * box.h >= self._min_area:
            self._estimator = MaskEstimator(frame.pixels, box, self._mask_parameters)
            self._frame_count, self._peak_weight = 0, 0.0

    def _compute_weight(self, box: Box, mask_box: Box) -> float:
        """A logistic model: the mask counts when it is of a whole moving object, and the templates fit badly."""
        parameters, quality, fit = self._parameters, self._quality, self._fit
        growth = math.log(mask_box.w * mask_box.h / (box.w * box.h))
        log_odds = (
            parameters.bias
            + parameters.separation_weight * (quality.separation - TYPICAL_QUALITY.separation)
            + parameters.sharpness_weight * (quality.sharpness - TYPICAL_QUALITY.sharpness)
            - parameters.leakage_weight * (quality.leakage - TYPICAL_QUALITY.leakage)
            - parameters.score_weight * (fit.score - TYPICAL_FIT.score)
            - parameters.correlation_weight * (fit.correlation - TYPICAL_FIT.correlation)
            - parameters.initial_weight * (fit.initial_correlation - TYPICAL_FIT.initial_correlation)
            + parameters.aspect_weight * abs(math.log(box.w / box.h / self._initial_aspect))
            - parameters.growth_weight * max(growth, 0)
        )
        return 1 / (1 + math.exp(-log_odds))


def _blend_values(means: tuple[float, ...], values: tuple[float, ...], rate: float) -> list[float]:
    return [mean + rate * (value - mean) for mean, value in zip(means, values, strict=True)]
