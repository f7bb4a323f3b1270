"""Every tunable value of the tracker, grouped by stage, with its unit and the range that tuning may search.

Units: a "side" is the geometric mean of the target's width and height, or its width along x and height along y. A
"cell" is 1/32 of the patch. A "score" is relative to the target's baseline score. A "rate" is a fraction per frame.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from mstrack.core.tunable import tunable
from mstrack.segmentation.foreground.parameters import COARSE_MASK, FINE_MASK, MaskParameters
from mstrack.tracking.coefficients import FAST, ROBUST
from mstrack.tracking.evidence import Coefficients


@dataclass(frozen=True)
class FeatureParameters:
    context: float = tunable(1.75, 1.2, 2.5, "sides")  # what the patch adds to the box's width and to its height
    min_patch_size: float = tunable(66.0, 40.0, 100.0, "pixels")  # a tiny target moves by many times its own size
    # The weights of the channels.
    luma_weight: float = tunable(0.8 / 128, 0.002, 0.015, "per gray level")
    chroma_weight: float = tunable(0.7 / 64, 0.004, 0.025, "per gray level")
    probability_weight: float = tunable(1.2, 0.4, 2.5)
    magnitude_weight: float = tunable(0.65, 0.3, 1.2)
    sign_weight: float = tunable(0.46, 0.2, 1.0)
    energy_weight: float = tunable(0.3, 0.1, 0.6)
    gradient_noise: float = tunable(3.1, 1.0, 8.0, "gray levels")  # weaker gradients are not amplified
    magnitude_offset: float = tunable(0.046, 0.01, 0.2)  # magnitudes go through √(this + x), which tames hard edges
    texture_knee: float = tunable(17.0, 6.0, 40.0, "gray levels")  # half of the gradient bins are below it
    texture_weight: float = tunable(0.38, 0.1, 0.6)  # in the foreground probability; color has the rest


@dataclass(frozen=True)
class HistogramParameters:
    response_weight: float = tunable(0.34, 0.15, 0.6)  # of this cue, in the response that mean shift climbs
    score_weight: float = tunable(0.42, 0.15, 0.7)  # and in the score of a mode
    box_taper: float = tunable(0.43, 0.0, 0.9)  # how much less the edge of the box counts than its center
    min_coverage: float = tunable(0.4, 0.1, 1.0)  # a box with less of it in the frame has a lower response
    color_rate: float = tunable(0.018, 0.004, 0.06, "rate")
    texture_rate: float = tunable(0.059, 0.01, 0.15, "rate")
    background_rate: float = tunable(0.09, 0.02, 0.3, "rate")
    initial_weight: float = tunable(0.12, 0.0, 0.5)  # of the first frame's colors, which drift cannot corrupt
    update_interval: float = tunable(1.5, 0.0, 4.0, "frames")  # of learning at the full rates, that one update makes up
    background_prior: float = tunable(7.4e-6, 1e-6, 1e-4)  # so that a color never seen counts as background


@dataclass(frozen=True)
class FilterParameters:
    response_weight: float = tunable(1 - 0.34, 0.4, 0.85)  # as in HistogramParameters
    score_weight: float = tunable(1 - 0.42, 0.3, 0.85)
    label_sigma: float = tunable(0.09, 0.05, 0.15, "sides")  # of the Gaussian response that the filter is fitted to
    min_label_sigma: float = tunable(0.63, 0.4, 1.0, "cells")
    mask_radius: float = tunable(1.18, 0.9, 1.6, "half sides")  # over 1, to include the outline
    regularization: float = tunable(1.33e-3, 3e-4, 6e-3, "per cell")
    template_rate: float = tunable(0.0186, 0.005, 0.06, "rate")
    long_term_rate: float = tunable(0.0067, 0.001, 0.02, "rate")  # in confident frames only, to outlast an occlusion
    long_term_weight: float = tunable(0.33, 0.0, 0.7)
    solve_interval: float = tunable(2.8, 0.0, 6.0, "frames")  # of learning at the full rates, between two solutions
    power_rate: float = tunable(0.026, 0.008, 0.08, "rate")
    reliability_weight: float = tunable(0.55, 0.0, 1.0)  # how far cells that keep changing are masked out


@dataclass(frozen=True)
class LocalizationParameters:
    distance_prior: float = tunable(0.226, 0.05, 0.6, "per side²")  # the response is scaled by exp(−this · distance²)
    sharpness: float = tunable(24.0, 12.0, 35.0)  # w = exp(this · response / best response)
    wide_bandwidth: float = tunable(0.35, 0.25, 0.45, "patches")  # first, to cross the patch
    narrow_bandwidth: float = tunable(3.0, 2.0, 5.0, "half cells")  # then, to settle on one peak
    lobe_radius: float = tunable(0.62, 0.4, 0.9, "sides")  # the response beyond it counts as sidelobes
    shift_offset: float = tunable(5.0, 0.0, 7.0, "cells")  # a mode this near is judged in a shifted copy of the patch
    max_residual: float = tunable(0.08, 0.02, 0.2, "sides")  # unless whole cells miss it by more, as on a thin target
    # The Hann window attenuates a target that is off center, so beyond this offset the patch is sampled again.
    resample_offset: float = tunable(2.7, 1.5, 5.0, "cells")
    max_attenuation: float = tunable(1.5, 1.1, 2.0)
    min_resample_ratio: float = tunable(0.9, 0.7, 1.1)  # of the second mode's height to the first's, to accept it


@dataclass(frozen=True)
class ScoreParameters:
    """score = mode height · absence penalty · correlation^a · Bhattacharyya coefficient^b"""

    absence_correlation: float = tunable(0.15, 0.05, 0.3)  # the penalty starts below it
    absence_exponent: float = tunable(0.44, 0.1, 1.0)
    correlation_exponent: float = tunable(0.18, 0.0, 0.6)
    bhattacharyya_exponent: float = tunable(0.33, 0.0, 0.8)
    # The baseline starts at this fraction of the second frame's score, or of the first's if that is more.
    second_frame_baseline: float = tunable(0.85, 0.6, 1.0)
    first_frame_baseline: float = tunable(0.25, 0.1, 0.5)
    # A box holds nothing to follow if its absolute score in the first frame and correlation in the second are low.
    min_first_score: float = tunable(0.5, 0.2, 0.6)
    min_second_correlation: float = tunable(0.115, 0.05, 0.25)
    min_corrected_baseline: float = tunable(0.5, 0.2, 1.0)  # the fraction of it that a correction leaves at least
    baseline_rate: float = tunable(0.07, 0.02, 0.2, "rate")
    uncertain_baseline_rate: float = tunable(0.0124, 0.002, 0.04, "rate")
    baseline_decay: float = tunable(0.9968, 0.99, 1.0, "per frame")  # while lost, since appearance changes
    min_baseline_fraction: float = tunable(0.7, 0.5, 1.0)


@dataclass(frozen=True)
class StateParameters:
    lost_score: float = tunable(0.325, 0.2, 0.45, "score")
    uncertain_score: float = tunable(0.475, 0.35, 0.65, "score")  # redetection runs below it
    confident_score: float = tunable(0.76, 0.6, 0.9, "score")
    long_loss_frame_count: int = tunable(3, 1, 8, "frames")
    confirmation_frame_count: int = tunable(6, 0, 15, "frames")  # redetection goes on this long after a long loss
    correction_rate_scale: float = tunable(25.0, 10.0, 50.0)  # so that a user's box makes up about half of each model
    learning_rate_exponent: float = tunable(0.66, 0.2, 1.5)  # rates are scaled by the score to this power
    unconfirmed_rate_scale: float = tunable(0.3, 0.05, 0.7)  # and by this during confirmation, or beside another track


@dataclass(frozen=True)
class BorderParameters:
    """A "visibility" is the fraction of the box that is in the frame, relative to that of the first box."""

    min_visibility: float = tunable(0.12, 0.03, 0.4)  # below it, the target is out of view
    exit_visibility: float = tunable(0.85, 0.5, 1.0)  # so is a lost target whose extrapolated box is below this
    exit_frame_count: int = tunable(8, 2, 16, "frames")  # within this time of the loss
    min_shape_visibility: float = tunable(0.7, 0.4, 0.95)  # changes of shape fade out from 1 down to it
    min_outline_visibility: float = tunable(0.97, 0.8, 1.0)  # the frame's border is no edge of the target
    min_trusted_visibility: float = tunable(0.9, 0.7, 1.0)  # for long-term models and snapshots
    learning_exponent: float = tunable(2.0, 0.5, 4.0)  # rates are scaled by the visibility to this power
    score_exponent: float = tunable(0.5, 0.0, 1.0)  # a mode's height is divided by the visibility to this power
    prior_scale: float = tunable(4.0, 0.0, 15.0)  # added to the scale of distance_prior, at a visibility of 0
    lost_score: float = tunable(0.45, 0.3, 0.7, "score")  # replaces that of StateParameters, at a visibility of 0
    # Below this visibility and score, a box whose velocity takes it out within this time moves by that alone.
    coast_visibility: float = tunable(0.5, 0.3, 0.7)
    coast_score: float = tunable(0.76, 0.5, 1.0, "score")
    min_coast_similarity: float = tunable(0.4, 0.2, 0.7)  # of its colors to the target's; it replaces lost_score
    coast_frame_count: int = tunable(12, 4, 24, "frames")
    min_coast_visibility: float = tunable(0.04, 0.02, 0.15)  # replaces min_visibility for such a box
    min_return_visibility: float = tunable(0.6, 0.3, 0.8)  # of a candidate for a lost target
    search_fraction: float = tunable(0.7, 0.5, 1.0)  # of each side of the box to search around, that is kept inside
    min_jump_visibility: float = tunable(0.6, 0.3, 0.9)  # of a candidate elsewhere for an uncertain one
    jump_score: float = tunable(0.8, 0.5, 1.1, "score")  # that it needs, if the target is partly out of the frame


@dataclass(frozen=True)
class MotionParameters:
    momentum: float = tunable(0.35, 0.0, 0.9)
    velocity_rate: float = tunable(0.5, 0.2, 0.9, "rate")
    mean_velocity_rate: float = tunable(0.1, 0.03, 0.3, "rate")
    angular_momentum: float = tunable(0.46, 0.0, 0.9)
    angular_velocity_rate: float = tunable(0.3, 0.1, 0.7, "rate")
    max_angular_velocity: float = tunable(0.3, 0.1, 0.5, "radians per frame")
    max_coast_frame_count: int = tunable(60, 20, 120, "frames")  # of constant velocity, behind another track
    occluded_prior_scale: float = tunable(12.0, 3.0, 25.0)  # of distance_prior, beside another track


@dataclass(frozen=True)
class AlignmentParameters:
    template_rate: float = tunable(0.037, 0.01, 0.1, "rate")
    variance_rate: float = tunable(0.032, 0.01, 0.1, "rate")
    initial_variance: float = tunable(0.02, 0.005, 0.1)
    squared_radius: float = tunable(1.8, 1.0, 2.2, "half sides²")  # out to which cells are compared
    reliability_weight: float = tunable(0.92, 0.0, 1.0)  # how far cells that keep changing are ignored
    outlier_penalty: float = tunable(0.26, 0.05, 1.0)  # a cell counts 1 / (1 + this · (squared error / its mean)²)
    damping: float = tunable(0.05, 0.01, 0.2)
    size_gain: float = tunable(0.45, 0.2, 0.9)
    aspect_gain: float = tunable(0.24, 0.1, 0.7)  # aspect is the noisiest, so it is followed least
    angle_gain: float = tunable(0.93, 0.4, 1.1)
    max_log_scale: float = tunable(0.1, 0.04, 0.2, "per frame")
    max_rotation: float = tunable(0.2, 0.1, 0.3, "radians per frame")


@dataclass(frozen=True)
class OutlineParameters:
    edge_level: float = tunable(0.486, 0.3, 0.7)  # from the background's probability (0) to the box's (1)
    edge_stiffness: float = tunable(0.38, 0.1, 1.0)  # holds each edge near its present position
    blob_threshold: float = tunable(0.5, 0.3, 0.7)  # the probability at which a sample starts to belong to the blob
    blob_ramp: float = tunable(0.25, 0.1, 0.4)  # and the range over which it comes to belong fully
    blob_radius: float = tunable(1.3, 1.0, 1.8, "longer sides")


@dataclass(frozen=True)
class ScaleParameters:
    # The fractions of an alignment's translation that are added to the mean shift position.
    translation_gain: float = tunable(0.5, 0.1, 0.9)
    initial_translation_gain: float = tunable(0.47, 0.1, 0.9)
    score_exponent: float = tunable(0.8, 0.2, 1.6)  # a half-occluded target looks smaller than it is
    rigid_correlation: float = tunable(0.6, 0.4, 0.8)  # below it the target is deforming, and rotation is damped
    # The gain toward the first frame's template, which cannot drift, and the correlations over which it comes in.
    initial_gain: float = tunable(0.62, 0.2, 1.0)
    initial_correlation: float = tunable(0.22, 0.1, 0.5)
    initial_correlation_ramp: float = tunable(0.17, 0.05, 0.4)
    learning_lead: float = tunable(0.57, 0.0, 1.0)  # extra warp for learning, or templates absorb what the gains leave
    edge_gain: float = tunable(0.089, 0.02, 0.25)
    edge_deformation_gain: float = tunable(2.1, 0.0, 4.0)  # color edges count for more when the template fits badly
    edge_calibration: float = tunable(0.6, 0.2, 1.0)  # how much of the first box's offset from its color edges is kept
    blob_translation_gain: float = tunable(0.7, 0.2, 1.0)
    blob_rotation_gain: float = tunable(0.9, 0.3, 1.0)
    blob_size_gain: float = tunable(0.1, 0.02, 0.3)
    blob_solidity_exponent: float = tunable(3.0, 1.5, 5.0)
    aspect_decay: float = tunable(0.0068, 0.0, 0.03, "rate")  # toward the first aspect ratio
    angle_decay: float = tunable(0.01, 0.0, 0.04, "rate")  # most objects stay upright
    angle_friction: float = tunable(0.006, 0.0, 0.02, "radians per frame")
    # When the template's correlation is under size_decay_correlation, the size decays toward its mean.
    size_decay: float = tunable(0.03, 0.0, 0.1, "rate")
    size_decay_correlation: float = tunable(0.8, 0.5, 1.0)
    mean_size_rate: float = tunable(0.043, 0.01, 0.12, "rate")
    deformation_rate_gain: float = tunable(1.8, 0.0, 4.0)  # templates learn faster where only color is confident
    min_side: float = tunable(5.0, 3.0, 10.0, "pixels")  # a first box outside these two sets its own limit
    max_side: float = tunable(1.2, 1.0, 1.5, "frame sides")


@dataclass(frozen=True)
class ShapeParameters:
    rate: float = tunable(0.15, 0.05, 0.4, "rate")  # of the means of the mask's quality and of the templates' fit
    # The mask starts when the correlation with the first template is below this, on a box that is not tiny.
    start_correlation: float = tunable(0.6, 0.3, 0.95)
    min_side: float = tunable(64.0, 40.0, 150.0, "pixels")
    # After its trial, it pauses when the decaying peak of its weight is below min_weight.
    trial_frame_count: int = tunable(4, 2, 12, "frames")
    min_weight: float = tunable(0.33, 0.0, 0.6)
    peak_decay: float = tunable(0.93, 0.7, 1.0)
    pause_frame_count: int = tunable(10, 3, 50, "frames")
    ramp_frame_count: float = tunable(4.0, 1.0, 10.0, "frames")
    # The log odds of its weight.
    bias: float = tunable(-0.4, -4.0, 2.0)
    separation_weight: float = tunable(6.0, 0.0, 20.0)
    sharpness_weight: float = tunable(22.0, 0.0, 30.0)
    leakage_weight: float = tunable(1.5, 0.0, 10.0)
    aspect_weight: float = tunable(6.0, 0.0, 12.0)
    score_weight: float = tunable(2.5, 0.0, 10.0)
    correlation_weight: float = tunable(3.0, 0.0, 12.0)
    initial_weight: float = tunable(3.0, -2.0, 8.0)
    growth_weight: float = tunable(2.5, -1.0, 4.0)
    vote_gain: float = tunable(1.0, 0.0, 1.0)  # how far a mask of full weight decides what the histograms count
    histogram_rate_gain: float = tunable(2.0, 0.0, 4.0)  # and how much faster they then learn


@dataclass(frozen=True)
class ReframingParameters:
    """A "correlation" is with the first frame's template."""

    frame_count: int = tunable(80, 0, 200, "frames")  # after a return, in which larger poses are tried
    interval: int = tunable(8, 3, 20, "frames")
    log_scale: float = tunable(0.25, 0.15, 0.4)
    max_correlation: float = tunable(0.7, 0.5, 0.9)  # above it, the box is taken to hold the whole target
    min_correlation: float = tunable(0.45, 0.3, 0.6)  # of a larger pose
    correlation_margin: float = tunable(0.15, 0.05, 0.25)  # over that of the present one
    rate_scale: float = tunable(3.0, 1.0, 25.0)  # at which the histograms learn it


@dataclass(frozen=True)
class RedetectionParameters:
    min_score: float = tunable(0.55, 0.4, 0.8, "score")  # to accept a candidate elsewhere
    score_margin: float = tunable(1.45, 1.1, 2.0)  # over the score at the predicted position
    min_correlation: float = tunable(0.167, 0.05, 0.4)
    distance_penalty: float = tunable(0.175, 0.05, 0.5, "per side")
    distance_penalty_decay: float = tunable(0.19, 0.05, 0.5, "per frame")
    # While lost, the patch takes the shape of the candidate that it follows, this far from the last one seen.
    max_follow_log_scale: float = tunable(1.2, 0.4, 1.6)
    max_follow_rotation: float = tunable(0.8, 0.3, 1.2, "radians")
    trial_rotation: float = tunable(0.37, 0.2, 0.6, "radians")
    trial_log_scale: float = tunable(0.36, 0.15, 0.5)
    # A search tries this many proposals in its first frame, over the frame number to this power, but at least one.
    first_trial_count: float = tunable(6.0, 2.0, 8.0)
    trial_decay: float = tunable(0.4, 0.0, 1.0)
    shape_frame_count: int = tunable(15, 0, 30, "frames")  # for which one of them is always of another shape
    distractor_frame_count: int = tunable(30, 0, 60, "frames")  # for which one more keeps up with the look-alikes
    idle_frame_count: int = tunable(15, 5, 60, "frames")  # after which the last position is searched only at intervals
    idle_interval: int = tunable(3, 1, 6, "frames")
    border_growth: float = tunable(0.1, 0.0, 0.4, "sides per frame")
    spiral_growth: float = tunable(0.29, 0.1, 0.6, "sides per frame")
    max_spiral_radius: float = tunable(3.0, 1.5, 5.0, "sides")
    extrapolation_frame_count: int = tunable(90, 30, 150, "frames")  # for which the last velocity is followed
    surround_penalty: float = tunable(0.6, 0.3, 0.9)  # a wide field of the target's color is not the target
    min_proposal_distance: float = tunable(0.7, 0.4, 1.2, "sides")  # anything nearer has been searched already


@dataclass(frozen=True)
class BlobParameters:
    """Redetection by color alone. A blob's score is from 0 to 1."""

    min_initial_solidity: float = tunable(0.4, 0.2, 0.7)
    min_score: float = tunable(0.35, 0.2, 0.6)
    late_frame_count: int = tunable(8, 3, 20, "frames")
    min_late_score: float = tunable(0.55, 0.4, 0.8)  # higher, since a target comes out of an occlusion in parts
    size_gain: float = tunable(0.5, 0.2, 0.9)
    size_penalty: float = tunable(4.0, 1.0, 8.0)  # the score is scaled by exp(−this · log size ratio²)
    min_log_size: float = tunable(-1.5, -2.5, -0.8)  # relative to the first blob; below it there is no blob
    min_elongation: float = tunable(0.15, 0.05, 0.4)  # now times at first, for the blob's axis to be used
    assigned_score: float = tunable(0.6, 0.4, 0.8, "score")  # what an accepted blob counts as
    template_rate_scale: float = tunable(3.0, 1.0, 6.0)  # for learning its new shape


@dataclass(frozen=True)
class DistractorParameters:
    scan_interval: int = tunable(8, 4, 16, "frames")
    max_count: int = tunable(4, 2, 8)
    min_score: float = tunable(0.33, 0.2, 0.55, "score")  # under what redetection would accept
    score_margin: float = tunable(1.25, 1.0, 1.8)  # a candidate at a distractor's position must beat it by this
    radius: float = tunable(0.6, 0.3, 1.0, "sides")


@dataclass(frozen=True)
class SceneParameters:
    context: float = tunable(1.3, 1.0, 1.8, "sides")  # of a candidate's template
    exclusion_radius: float = tunable(0.5, 0.3, 0.9, "sides")  # around the target, in a snapshot
    snapshot_interval: int = tunable(8, 4, 16, "frames")
    max_snapshot_interval: int = tunable(60, 16, 120, "frames")  # while the target is at the border
    # A jump is refused if it matches the scene by this much, and better than the target by this.
    veto_match: float = tunable(0.6, 0.4, 0.9)
    veto_margin: float = tunable(0.1, 0.0, 0.3)
    # Below lock_score, the box itself is checked in the same way. A match starts redetection, and slows learning.
    lock_score: float = tunable(0.7, 0.5, 0.85, "score")
    lock_check_interval: int = tunable(3, 1, 6, "frames")
    max_lock_frame_count: int = tunable(30, 10, 90, "frames")  # after which a search that finds nothing better stops
    lock_radius: float = tunable(3.0, 1.5, 6.0, "sides")
    lock_rate_scale: float = tunable(0.3, 0.0, 1.0)


@dataclass(frozen=True)
class IdentityParameters:
    """A "probability" is that of a box being on the target. `coefficients` determine it."""

    lost_probability: float = tunable(0.5, 0.1, 0.7)  # below it, the target is lost and what was learned is undone
    return_probability: float = tunable(0.7, 0.3, 0.8)  # to accept a candidate for a lost target
    entry_probability: float = tunable(0.75, 0.5, 0.9)  # and for one that is out of view
    # A target that is lost inside the frame keeps its probability if it scores this again where it was expected.
    resume_score: float = tunable(0.375, 0.3, 0.6, "score")
    resume_decay: float = tunable(0.95, 0.85, 1.0, "per frame")  # of that probability
    follow_probability: float = tunable(0.04, 0.01, 0.3)  # the search follows a candidate above it
    min_candidate_score: float = tunable(0.2, 0.1, 0.35, "score")  # weaker candidates are not verified
    # What is learned can be undone until the probability has been above this for this long, or this time has passed.
    trusted_probability: float = tunable(0.85, 0.6, 0.98)
    settle_frame_count: int = tunable(16, 4, 40, "frames")
    max_checkpoint_age: int = tunable(60, 20, 150, "frames")
    max_drift: float = tunable(2.0, 1.0, 4.0, "sides")  # if the box has moved farther since, that is undone too
    # Touching a distractor of this score may be a swap. The chance rises to one half over this range, and then decays.
    swap_score: float = tunable(0.5, 0.35, 0.8, "score")
    swap_score_ramp: float = tunable(0.45, 0.2, 0.6, "score")
    swap_decay: float = tunable(0.998, 0.99, 1.0, "per frame")


@dataclass(frozen=True)
class AssociationParameters:
    """For tracks that detections start. A "detection score" is relative to the highest so far."""

    min_score: float = tunable(0.68, 0.3, 0.9, "detection score")  # below it, a detection only continues a track
    start_score: float = tunable(0.92, 0.7, 1.0, "detection score")  # for a new track to be reported at once
    confirmation_frame_count: int = tunable(5, 1, 10, "frames")  # that the matches of any other must span
    min_iou: float = tunable(0.35, 0.15, 0.5)
    duplicate_iou: float = tunable(0.35, 0.2, 0.7)  # with a detection that has a track, above which one starts none
    # A lost track also matches a detection this near, if that resembles its target.
    search_radius: float = tunable(2.0, 0.5, 4.0, "sides")
    min_appearance_score: float = tunable(0.55, 0.4, 0.9, "score")
    appearance_margin: float = tunable(1.6, 1.0, 2.5)  # over the score of any other detection
    position_gain: float = tunable(0.7, 0.3, 1.0)  # of a matched detection in the box
    size_gain: float = tunable(0.65, 0.2, 1.0)
    noise_frame_count: float = tunable(2.0, 0.0, 5.0, "frames")  # the time since the last match that halves the gains
    max_rate_scale: float = tunable(10.0, 1.0, 20.0)  # a match counts as one frame for each since the last
    learning_interval: int = tunable(5, 1, 10, "frames")  # at least, between matches that are learned from
    velocity_rate: float = tunable(0.11, 0.03, 0.3, "rate")
    min_confidence: float = tunable(0.3, 0.0, 0.6)  # below it, a track is hidden
    # So is one that the detector has missed, from this long after its last match, unless it has this confidence.
    grace_frame_count: int = tunable(4, 0, 15, "frames")
    unmatched_confidence: float = tunable(0.8, 0.6, 1.0)
    max_unmatched_frame_count: int = tunable(40, 10, 100, "frames")  # after which two misses end a track


class Tunable(NamedTuple):
    value: float
    low: float
    high: float
    unit: str


@dataclass(frozen=True)
class TrackerParameters:
    """A complete configuration. Each preset is an instance. The method "classic" uses none of the other fields."""

    method: Literal["robust", "classic"] = "robust"
    use_hog: bool = True
    use_color: bool = True
    use_texture: bool = True
    use_alignment: bool = True
    use_outline: bool = True
    use_shape: bool = True
    use_redetection: bool = True

    features: FeatureParameters = FeatureParameters()
    histogram: HistogramParameters = HistogramParameters()
    filter: FilterParameters = FilterParameters()
    localization: LocalizationParameters = LocalizationParameters()
    score: ScoreParameters = ScoreParameters()
    state: StateParameters = StateParameters()
    border: BorderParameters = BorderParameters()
    motion: MotionParameters = MotionParameters()
    alignment: AlignmentParameters = AlignmentParameters()
    outline: OutlineParameters = OutlineParameters()
    scale: ScaleParameters = ScaleParameters()
    shape: ShapeParameters = ShapeParameters()
    coarse_mask: MaskParameters = COARSE_MASK
    mask: MaskParameters = FINE_MASK
    reframing: ReframingParameters = ReframingParameters()
    redetection: RedetectionParameters = RedetectionParameters()
    blob: BlobParameters = BlobParameters()
    distractors: DistractorParameters = DistractorParameters()
    scene: SceneParameters = SceneParameters()
    identity: IdentityParameters = IdentityParameters()
    association: AssociationParameters = AssociationParameters()
    coefficients: Coefficients = ROBUST

    def iterate_tunables(self) -> Iterator[tuple[str, Tunable]]:
        """Yield each tunable value with its name, which has the form "group.field"."""
        for group_name, group in vars(self).items():
            for each in dataclasses.fields(group) if dataclasses.is_dataclass(group) else ():
                if each.metadata:
                    yield f"{group_name}.{each.name}", Tunable(getattr(group, each.name), **each.metadata)

    def replace_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with new `values`, whose keys have the form "field" or "group.field"."""
        changes: dict[str, Any] = {}
        for name, value in values.items():
            group_name, _, field_name = name.partition(".")
            group = changes.get(group_name, getattr(self, group_name, None))
            if group is None or (field_name and not hasattr(group, field_name)):
                raise ValueError(f"unknown tracker parameter {name!r}")
            changes[group_name] = dataclasses.replace(group, **{field_name: value}) if field_name else value
        return dataclasses.replace(self, **changes)


type Preset = Literal["robust", "fast", "classic"]

PRESETS = {
    "robust": TrackerParameters(),
    "fast": TrackerParameters(use_hog=False, use_texture=False, use_shape=False, coefficients=FAST),
    "classic": TrackerParameters(method="classic"),
}


def get_parameters(preset: Preset | TrackerParameters) -> TrackerParameters:
    if isinstance(preset, TrackerParameters):
        return preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise ValueError(f"unknown preset {preset!r}: choose {', '.join(PRESETS)}")
    return PRESETS[preset]
