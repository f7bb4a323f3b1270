"""The object in a box of one image, by two logistic models over the samples. The second refines the first."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.core.pixels import PixelView
from mstrack.segmentation.foreground import coefficients
from mstrack.segmentation.foreground.color_model import BIN_COUNT, fit_histograms, look_up_odds
from mstrack.segmentation.foreground.diffusion import compute_conductance, compute_probability, diffuse_values
from mstrack.segmentation.foreground.patch import NEIGHBORHOOD, Grid, sample_patch
from mstrack.segmentation.foreground.probability_map import ProbabilityMap
from mstrack.segmentation.foreground.regions import average_by_region, compute_log_barrier, segment_patch

SIDE_COUNT, PADDING = 100.0, 0.45  # as in MaskParameters
MERGE_LEVELS = 0.0, 0.15, 0.4, 1.0
BAND_COUNT = 5  # horizontal bands of the box. What is behind an object mostly continues to its left and right.
CENTER_WEIGHT = 0.3  # log odds per half side², which decides where nothing else does
MIN_FILL = 0.03  # of the box; if the models find less, the mask is its ellipse
OFFSETS = np.arange(-2, 2.1, 0.5)  # of the log odds; the one whose boundary is on the strongest edges is chosen
OFFSET_PENALTY = 0.02  # per squared offset, against the logarithm of that strength


class BoxEvidence(NamedTuple):
    """The inputs of the first model. Each is an (H, W) plane, and each is higher in the foreground."""

    bias: Array
    containment: Array
    """The log odds of the fraction of the sample's region that is in the box."""
    coarse_containment: Array
    barrier: Array
    """The distance from the outside of the box."""
    blurred_color: Array
    """The color's log odds, inside the box against outside."""
    region_color: Array
    """The same within the sample's band, averaged over its regions."""
    diffused_color: Array
    region_texture: Array


class RefinedEvidence(NamedTuple):
    """The inputs of the second model. Its densities are weighted by the first one's probability."""

    bias: Array
    log_odds: Array
    diffused_color: Array
    region_texture: Array


class BoxModel:
    """The evidence for the object in `box`. `inside` is 1 for the samples of `grid` in the box and in the image."""

    def __init__(self, pixels: PixelView, box: Box) -> None:
        self.grid = grid = Grid.from_box(box, SIDE_COUNT, PADDING)
        self._patch = patch = sample_patch(pixels, grid)
        u, v = grid.compute_offsets(box)
        self._squared_radii, distances = u**2 + v[:, None] ** 2, np.maximum(u, v[:, None])
        self.inside = (distances <= max(distances.min(), 1)) * patch.visibility
        self._regions = [cut.labels for cut in segment_patch(patch, MERGE_LEVELS)]
        self._conductance = compute_conductance(patch.colors, 9.0, 6.0)
        bands = grid.compute_cells(box, BAND_COUNT)[1][:, None] * BIN_COUNT
        self._color_bins, self._texture_bins = bands + patch.bins, bands + _quantize_texture(patch.colors[..., 0])

    def compute_evidence(self) -> BoxEvidence:
        patch, inside = self._patch, self.inside
        fractions = [average_by_region(labels, inside, patch.visibility)[labels] for labels in self._regions[-2:]]
        containment, coarse_containment = (np.log((fraction + 0.05) / (1.05 - fraction)) for fraction in fractions)
        is_outside = patch.visibility > inside
        is_outside = is_outside if is_outside.any() else inside == 0
        color = self._compute_log_odds(self._color_bins, inside)
        return BoxEvidence(
            np.ones_like(inside),
            containment,
            coarse_containment,
            self._standardize(compute_log_barrier(patch, is_outside)),
            self._standardize(cv2.GaussianBlur(self._compute_log_odds(patch.bins, inside, 1), (0, 0), 3.5)),
            self._standardize(self._average_over_regions(color)),
            diffuse_values(color, self._conductance, np.inf),
            self._standardize(self._average_over_regions(self._compute_log_odds(self._texture_bins, inside))),
        )

    def refine_evidence(self, log_odds: Array) -> RefinedEvidence:
        probability = compute_probability(log_odds) * self.inside
        color, texture = (self._compute_log_odds(bins, probability) for bins in (self._color_bins, self._texture_bins))
        diffused = diffuse_values(color, self._conductance, np.inf)
        return RefinedEvidence(np.ones_like(log_odds), log_odds, diffused, self._average_over_regions(texture))

    def compute_map(self, log_odds: Array) -> ProbabilityMap:
        """Return the probability from the second model's `log_odds`, with the best of OFFSETS."""
        log_odds = log_odds + CENTER_WEIGHT * (0.5 - self._squared_radii)
        strengths = np.sqrt(self._patch.compute_edge_strength(5))

        def score_offset(offset: float) -> float:
            is_boundary = cv2.morphologyEx(
                ((log_odds > -offset) * self.inside > 0).view(np.uint8), cv2.MORPH_GRADIENT, NEIGHBORHOOD
            )
            return float(np.log(cv2.mean(strengths, is_boundary)[0] + 0.5) - OFFSET_PENALTY * offset**2)

        probability = compute_probability(log_odds + f32(max(OFFSETS, key=score_offset))) * self.inside
        if np.count_nonzero(probability > 0.5) <= MIN_FILL * self.inside.sum():
            probability = (
                compute_probability(8 * (max(self._squared_radii.min() + 0.1, 1) - self._squared_radii)) * self.inside
            )
        return ProbabilityMap(*self.grid[:3], (255 * probability).round().astype(np.uint8))

    def _compute_log_odds(self, bins: Array, probability: Array, band_count: int = BAND_COUNT) -> Array:
        histograms = fit_histograms(bins, probability, self._patch.visibility, band_count * BIN_COUNT)
        log_odds: Array = np.log(look_up_odds(bins, histograms)[-1])
        return log_odds

    def _average_over_regions(self, values: Array) -> Array:
        """Return the mean, over all merge levels, of each region's mean in the box."""
        means: Array = np.mean(
            [average_by_region(labels, values, self.inside + 0.001)[labels] for labels in self._regions], 0
        )
        return means

    def _standardize(self, values: Array) -> Array:
        mean, deviation = cv2.meanStdDev(values, mask=self.inside.astype(np.uint8))
        return (values - mean.item()) / (deviation.item() + 0.1)


def segment_box(pixels: PixelView, box: Box) -> ProbabilityMap:
    model = BoxModel(pixels, box)
    log_odds = weigh_evidence(model.compute_evidence(), coefficients.BOX)
    return model.compute_map(weigh_evidence(model.refine_evidence(log_odds), coefficients.REFINEMENT))


def weigh_evidence(evidence: tuple[Array, ...], weights: tuple[float, ...]) -> Array:
    return np.tensordot(np.array(weights, f32), evidence, 1)


def _quantize_texture(luma: Array) -> Array:
    """Return uint16 bins of the uint8 `luma`, and of the local means of its absolute gradients along x and y."""
    bins = (luma >> 4).astype(np.uint16)
    for shift, dx in (4, 1), (8, 0):
        gradients = cv2.GaussianBlur(abs(cv2.Sobel(luma, cv2.CV_32F, dx, 1 - dx, ksize=1)), (0, 0), 1.2)
        bins |= (3.5 * np.log1p(gradients / 1.5)).clip(0, 15).astype(np.uint16) << shift
    return bins
