"""A directory of numbered images as a video."""

import itertools
import logging
import re
from collections import defaultdict
from pathlib import Path

from mstrack.core.arrays import Image
from mstrack.io.images import IMAGE_SUFFIXES, read_image
from mstrack.video.image_sequence import ImageSequence

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"([0-9]+)")


class ImageDirectory(ImageSequence):
    """The images in a directory, ordered by the numbers in their names."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self._files = _find_sequence(path)
        super().__init__(path, len(self._files), fps)

    def files(self) -> list[Path]:
        return self._files

    def _decode_image(self, index: int, *, keep_depth: bool) -> Image:
        return read_image(self._files[index], keep_depth=keep_depth)

    def _get_image_name(self, index: int) -> str:
        return str(self._files[index])


def compute_natural_sort_key(path: Path) -> list[str | int]:
    """Return a sort key that orders frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(path.stem.casefold()))]


def list_images(directory: Path) -> list[Path]:
    """Return the image files in `directory`, in natural order."""
    candidates = (
        file for file in directory.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
    )
    files = [file for file in candidates if not file.info.is_dir()]
    if not files:
        raise ValueError(f"the directory {directory} contains no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return sorted(sorted(files), key=compute_natural_sort_key)


def _find_sequence(directory: Path) -> list[Path]:
    """Return the largest group of images whose names differ only in their numbers. This excludes a cover image."""
    files = list_images(directory)
    groups = defaultdict(list)
    for file in files:
        groups[_NUMBER.sub("#", file.stem.casefold())].append(file)
    frames, *other_groups = sorted(groups.values(), key=len, reverse=True)
    if len(frames) == 1:
        return files
    conflicts = [group[0] for group in other_groups if 2 * len(group) > len(frames)]
    conflicts += [
        file
        for previous, file in itertools.pairwise(frames)
        if compute_natural_sort_key(previous) == compute_natural_sort_key(file)
    ]
    if conflicts:
        raise ValueError(
            f"the directory {directory} contains more than one sequence ({frames[0].name}, {conflicts[0].name}): "
            "move each to its own directory"
        )
    if other_groups:
        ignored_count = len(files) - len(frames)
        log.warning(
            "%s: ignored %d images not named like the frames, such as %s",
            directory,
            ignored_count,
            other_groups[0][0].name,
        )
    return frames
