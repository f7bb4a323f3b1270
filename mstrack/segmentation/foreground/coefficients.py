"""The coefficients of the models of an object in one image. `benchmarks/objects.py --write` generates this file."""

BOX = (
    -2.51,  # bias
    0.58,  # containment
    0.41,  # coarse_containment
    0.83,  # barrier
    0.66,  # blurred_color
    0.76,  # region_color
    0.74,  # diffused_color
    0.52,  # region_texture
)

REFINEMENT = (
    1.13,  # bias
    0.28,  # log_odds
    0.67,  # diffused_color
    0.88,  # region_texture
)

POINT = (
    -0.6,  # log_side
    -0.15,  # squared_log_side
    -0.66,  # log_aspect
    -0.19,  # squared_log_aspect
    -3.78,  # squared_offset
    -0.58,  # clipped_side_count
    2.38,  # containment
    1.43,  # coarse_containment
    0.66,  # point_containment
    0.6,  # point_coverage
    2.51,  # connectivity_contrast
    1.31,  # edge_contrast
    0.86,  # edge_mean
    1.09,  # edge_centrality
)
