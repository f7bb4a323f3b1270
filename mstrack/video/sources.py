"""Opening a stored video."""

from os import PathLike
from pathlib import Path

from mstrack.io.images import is_tiff
from mstrack.video.base import Video, check_fps
from mstrack.video.file import VideoFile
from mstrack.video.image_directory import ImageDirectory
from mstrack.video.tiff_stack import TiffStack


def open_video(path: str | PathLike[str], fps: float | None = None) -> Video:
    """Open a video file, a multi-page TIFF or a directory of numbered images.

    `fps` is the rate of a source that has no timestamps: a directory, a TIFF or a raw stream.
    """
    check_fps(fps)
    path = Path(path)
    if path.is_dir():
        return ImageDirectory(path, fps)
    return TiffStack(path, fps) if is_tiff(path) else VideoFile(path, fps)
