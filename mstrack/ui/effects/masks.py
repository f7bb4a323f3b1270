"""The masks of each frame: a project's own, or computed along the boxes."""

from collections.abc import Callable, Iterator, Sequence

from av.video.reformatter import VideoReformatter

from mstrack.core.boxes import Box
from mstrack.core.intensity import StreamRange
from mstrack.core.masks import CroppedMask
from mstrack.core.threads import parallel_map
from mstrack.ui.effects.base import Track, tabulate_visible_boxes
from mstrack.video.base import Video
from mstrack.video.planar import PlanarFrame
lazy from mstrack.core.pixels import create_pixel_view
lazy from mstrack.segmentation.foreground.estimator import MaskEstimator
lazy from mstrack.segmentation.foreground.parameters import FINE_MASK, confine_to_box

type MaskSource = Callable[[PlanarFrame], dict[int, CroppedMask]]
"""Returns the masks of a frame by track id, in displayed pixels. Frames come in ascending order."""


class StoredMasks:
    """A MaskSource for `masks`, which are (frame, track id, mask) in the order of their frames."""

    def __init__(self, masks: Iterator[tuple[int, int, CroppedMask]]) -> None:
        self._masks, self._next_mask = masks, next(masks, None)

    def __call__(self, frame: PlanarFrame) -> dict[int, CroppedMask]:
        masks = {}
        while self._next_mask and self._next_mask[0] <= frame.index:
            (index, track_id, mask), self._next_mask = self._next_mask, next(self._masks, None)
            if index == frame.index:
                masks[track_id] = mask
        return masks


class EstimatedMasks:
    """A MaskSource that segments each object in its box. It starts anew after frames in which the object has none."""

    def __init__(self, video: Video, tracks: Sequence[Track]) -> None:
        self._boxes, self._reformatter = tabulate_visible_boxes(tracks), VideoReformatter()
        self._size = video.width, video.height
        self._scaled_size = self._size if video.planar_format.pixel_aspect != 1 else video.planar_format.size
        self._estimators: dict[int, MaskEstimator] = {}

    def __call__(self, frame: PlanarFrame) -> dict[int, CroppedMask]:
        previous, self._estimators = self._estimators, {}
        if not (rows := self._boxes.get_rows(frame.index).tolist()):
            return {}
        image = self._reformatter.reformat(frame.image.frame, *self._scaled_size, "bgr24", threads=1).to_ndarray()
        pixels = create_pixel_view(image[: self._size[1], : self._size[0]], StreamRange())

        def segment_row(row: list[float]) -> tuple[int, CroppedMask]:
            track_id, box = int(row[0]), Box(*row[1:])
            if estimator := previous.get(track_id):
                estimator.update(pixels, box)
            self._estimators[track_id] = estimator = estimator or MaskEstimator(pixels, box, confine_to_box(FINE_MASK))
            return track_id, estimator.compute_mask(pixels)

        return dict(parallel_map(segment_row, rows))
