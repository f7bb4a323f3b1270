"""The tunable values of masks in video. A sample is one pixel of the patch, and a weight multiplies log odds."""

from dataclasses import dataclass, replace

from mstrack.core.tunable import tunable


@dataclass(frozen=True)
class MaskParameters:
    side_count: float = 80.0  # samples along the box's mean side
    cell_count: int = 3  # along each side of the box, each with color histograms of its own
    flow_level: int = 1  # of the image pyramid, at which the optical flow ends
    flow_stride: int = 4  # samples of that level between the flow's patches
    use_regions: bool = True  # start from mean shift regions, not from colors alone
    start_bias: float = tunable(0.7, -0.5, 2.0)  # of such a start
    padding: float = tunable(0.35, 0.2, 0.5, "sides")
    mask_box_share: float = tunable(0.8, 0.0, 1.0)  # of the last mask's box, against the given one, in the prior

    bias: float = tunable(0.12, -0.7, 1.0)
    radius_weight: float = tunable(-0.2, -0.6, 0.6, "per half side²")
    outside_weight: float = tunable(2.7, 0.0, 6.0, "per half side")
    given_outside_weight: float = tunable(0.33, 0.0, 4.0, "per half side")
    leakage_weight: float = tunable(4.0, 0.0, 12.0, "per half side")  # added to that, times the mean leakage
    area_weight: float = tunable(0.2, 0.0, 2.0)  # raises the bias when the mask fills less of its box than usual
    extent_weight: float = tunable(0.52, 0.0, 1.5)  # and when its box is smaller than the given one
    proximity_weight: float = tunable(0.54, 0.0, 2.5)  # of the last mask, moved by the flow and blurred

    color_weight: float = tunable(0.4, 0.0, 1.0)
    local_color_weight: float = tunable(0.3, 0.0, 1.0)
    foreground_rate: float = tunable(0.16, 0.02, 0.4, "rate")
    background_rate: float = tunable(0.36, 0.1, 0.8, "rate")
    initial_weight: float = tunable(0.23, 0.0, 0.7)  # of the first frames' foreground colors
    neighbor_weight: float = tunable(0.35, 0.0, 0.7)
    neighbor_bandwidth: float = tunable(12.0, 6.0, 30.0, "gray levels")

    flow_weight: float = tunable(0.38, 0.0, 1.2)
    flow_knee: float = tunable(0.7, 0.3, 3.0, "samples")
    warp_error_weight: float = tunable(1.0, 0.0, 2.0)
    mismatch_weight: float = tunable(0.8, 0.0, 2.0)  # where a sample differs from the background image
    match_weight: float = tunable(1.45, 0.0, 3.0)  # and where it does not

    edge_bandwidth: float = tunable(7.9, 4.0, 24.0, "gray levels")
    diffusion_length: float = tunable(5.0, 1.0, 10.0, "samples")
    unary_weight: float = tunable(0.7, 0.0, 1.5)
    diffusion_weight: float = tunable(1.2, 0.0, 2.0)
    smoothness_weight: float = tunable(1.4, 0.0, 3.0)


FINE_MASK = MaskParameters()
"""For the masks that users get."""


def confine_to_box(parameters: MaskParameters) -> MaskParameters:
    """Return `parameters` for a box that is a label or touches another, where a mask could spread to a neighbor."""
    return replace(parameters, mask_box_share=0.4, given_outside_weight=3.0)


COARSE_MASK = MaskParameters(
    side_count=48.0,
    cell_count=1,
    padding=0.42,
    leakage_weight=0.0,
    use_regions=False,
    start_bias=0.9,
    mask_box_share=0.75,
    bias=0.15,
    radius_weight=-0.12,
    outside_weight=3.0,
    given_outside_weight=0.6,
    area_weight=0.74,
    extent_weight=0.72,
    proximity_weight=1.0,
    color_weight=0.45,
    foreground_rate=0.16,
    background_rate=0.19,
    initial_weight=0.21,
    flow_weight=0.38,
    flow_knee=0.8,
    warp_error_weight=1.2,
    mismatch_weight=0.73,
    match_weight=1.7,
    edge_bandwidth=6.9,
    diffusion_length=3.5,
    unary_weight=1.4,
    diffusion_weight=1.3,
    smoothness_weight=1.3,
    neighbor_weight=0.0,
)
"""For the box of a target that deforms."""
