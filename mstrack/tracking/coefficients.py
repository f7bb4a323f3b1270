"""Written by `benchmarks/calibration.py --write`. `evidence.py` describes the models."""

from mstrack.tracking.evidence import Coefficients, ReturnEvidence, TrackingEvidence

ROBUST = Coefficients(
    failure=TrackingEvidence(bias=-11.96, sidelobe_ratio=11.27, exit_deficit=5.51),
    recovery=TrackingEvidence(bias=-4.47, initial_correlation=2.39),
    overlap=TrackingEvidence(
        bias=5.06,
        log_absolute_score=0.88,
        sidelobe_ratio=-4.52,
        initial_correlation=1.2,
        mask_weight=1.53,
        mask_shift=-6.9,
    ),
    identity=ReturnEvidence(
        bias=7.0,
        log_score=1.18,
        log_clutter_score=-1.9,
        sidelobe_ratio=-4.12,
        correlation=1.95,
        color_similarity=5.38,
        invisibility=-2.14,
        scene_match=-2.43,
        scene_excess=-1.12,
        log_distance=-1.1,
        border_distance=-0.89,
        log_size_change=-1.61,
        log_absence_length=-0.2,
        usual_color_similarity=-6.11,
        usual_sidelobe_ratio=-5.04,
    ),
)
FAST = Coefficients(
    failure=TrackingEvidence(bias=-10.96, sidelobe_ratio=9.96, exit_deficit=7.08),
    recovery=TrackingEvidence(bias=-7.32, initial_correlation=5.87),
    overlap=TrackingEvidence(bias=2.3, log_absolute_score=0.76, sidelobe_ratio=-3.26, initial_correlation=2.88),
    identity=ReturnEvidence(
        bias=5.01,
        log_score=1.09,
        log_clutter_score=-1.12,
        sidelobe_ratio=-1.83,
        correlation=2.66,
        color_similarity=6.47,
        invisibility=-1.8,
        scene_match=-1.33,
        scene_excess=-1.59,
        log_distance=-0.98,
        border_distance=-0.49,
        log_size_change=-1.42,
        usual_color_similarity=-8.94,
        usual_sidelobe_ratio=-3.08,
    ),
)
