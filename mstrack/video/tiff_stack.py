"""The pages of a TIFF file as a video."""

from contextlib import suppress
from pathlib import Path

lazy import tifffile

from mstrack.core.arrays import Image
from mstrack.io.images import read_tiff_page, translate_decode_errors
from mstrack.video.base import Video
from mstrack.video.file import VideoFile
from mstrack.video.image_sequence import ImageSequence


class TiffStack(ImageSequence):
    """Each page is a frame, except for thumbnails and masks."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        with translate_decode_errors(path), tifffile.TiffFile(path) as file:
            pages = [page for page in file.pages if not (page.is_reduced or page.is_mask)] or [file.pages.first]
            # For each frame: the offset of its page's header, and that of its pixels from the page's own.
            self._offsets = [(page.offset, 0) for page in pages]
            if len(pages) == 1 and (series := file.series[0]).is_truncated:  # as ImageJ writes a stack over 4 GB
                byte_count = min(series.nbytes, path.stat().st_size)
                self._offsets = [(pages[0].offset, offset) for offset in range(0, byte_count, pages[0].nbytes)]
        super().__init__(path, len(self._offsets), fps)

    def match_frame_count(self, frame_count: int) -> Video:
        if frame_count == 1 != len(self):
            with suppress(ValueError):
                return VideoFile(self.path, self.fps)  # FFmpeg decodes only the first page
        return self

    def _decode_image(self, index: int, *, keep_depth: bool) -> Image:
        return read_tiff_page(self.path, *self._offsets[index])

    def _get_image_name(self, index: int) -> str:
        return f"frame {index} of {self.path}"
