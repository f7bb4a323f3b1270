"""The frames of an export, as image files."""

import itertools
import posixpath
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from mstrack.core.progress import Progress
from mstrack.core.threads import get_thread_count, parallel_map
from mstrack.io.images import write_image
from mstrack.video.base import Frame, Video
from mstrack.video.frame_cache import FrameCursor

MAX_STEP = 120  # frames; a seek decodes from a keyframe, which is on average this far back in a default H.264 stream


def read_frames(video: Video, indices: Iterable[int]) -> Generator[Frame]:
    """Yield the decodable frames among the sorted `indices`."""
    with closing(FrameCursor(video)) as cursor:
        previous_index = -MAX_STEP - 1
        for index in indices:
            start = previous_index + 1 if index - previous_index <= MAX_STEP else index
            yield from (frame for frame in cursor.iterate_frames(range(start, index + 1)) if frame.index == index)
            previous_index = index


def write_images(video: Video, names: Mapping[int, str], directory: Path, progress: Progress) -> list[int]:
    """Write the frames that are keys of `names`. Return those of them that cannot be decoded.

    `progress` adds up to the length of the video.
    """
    remaining, position = dict(names), 0
    for parent in set(map(posixpath.dirname, names.values())):
        (directory / parent).mkdir(parents=True, exist_ok=True)
    with closing(read_frames(video, names)) as frames:
        for batch in itertools.batched(frames, get_thread_count(None), strict=False):
            files = [(directory / remaining.pop(frame.index), frame.image) for frame in batch]
            parallel_map(lambda file: write_image(*file), files)
            progress(batch[-1].index + 1 - position)
            position = batch[-1].index + 1
    progress(len(video) - position)
    return list(remaining)
