"""Mean shift segmentation (Comaniciu and Meer, 2002), followed by hierarchical merging."""

import dataclasses

from mstrack.core.arrays import Image
from mstrack.core.kernels import KernelName
from mstrack.core.progress import Progress
from mstrack.core.validation import as_integer
from mstrack.segmentation.feature_space import create_feature_space
from mstrack.segmentation.regions import label_regions, merge_small_regions
from mstrack.segmentation.result import Oversegmentation, Segmentation, check_cut_arguments
from mstrack.segmentation.smoothing import Bandwidth, JointDomain

DEFAULT_SPATIAL, DEFAULT_COLOR, DEFAULT_MIN_SIZE = 7.0, 6.5, 20
JOIN_DISTANCE = 0.32  # in bandwidths. It exceeds that of `smooth`, because grouping absorbs small errors in modes.


def segment(
    image: Image,
    spatial: float = DEFAULT_SPATIAL,
    color: Bandwidth = DEFAULT_COLOR,
    min_size: int = DEFAULT_MIN_SIZE,
    kernel: KernelName = "uniform",
    *,
    merge: float = 1.0,
    regions: int | None = None,
    adaptive: bool = False,
    exact: bool = False,
    nodata: float | None = None,
    spectral: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Segment an image into regions. Arguments that are not listed here are as for `smooth`.

    Parameters
    ----------
    min_size : int
        M, in pixels. A smaller region joins the neighbor nearest to it in color, if it has a neighbor.
    merge : float
        The merge level: 0 is the classic mean shift result, and each doubling is a step coarser.
    regions : int, optional
        Merge until there are this many instead.
    progress : function, optional
        Called from any thread with each completed fraction of the smoothing. The fractions sum to 1.
    """
    min_size = as_integer(min_size, "min_size", minimum=0)
    check_cut_arguments(merge, regions)
    space = create_feature_space(image, nodata, spectral)
    join_distance = 0.0 if exact else JOIN_DISTANCE
    modes = JointDomain(space, spatial, color, kernel, adaptive, join_distance, threads).find_all_modes(progress)
    (labels, totals), color_bandwidth = label_regions(modes, threads), modes.color
    del modes  # the largest arrays, which merging does not need
    sizes, sums = merge_small_regions(labels, totals, min(min_size, space.image.size))
    del totals
    space_copy = dataclasses.replace(space, image=space.image.copy())  # the caller may reuse its frame
    return Segmentation(Oversegmentation(space_copy, image.shape, labels, sizes, sums, color_bandwidth), merge, regions)
