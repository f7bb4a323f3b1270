"""What a project records of its video: enough to find it, to recognize it, and to export without it."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, PositiveInt

from mstrack.video.base import Video

_SAMPLE_BYTES = 1 << 20


class VideoInfo(NamedTuple):
    relative_path: bytes
    """From the project's directory."""
    absolute_path: bytes
    fingerprint: str
    width: int
    height: int
    frame_count: int
    fps: float

    @classmethod
    def from_video(cls, video: Video, project_path: Path) -> Self:
        paths = os.fsencode(make_relative_path(video.path, project_path)), os.fsencode(video.path.resolve())
        return cls(*paths, compute_fingerprint(video), video.width, video.height, len(video), video.fps)

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.absolute_path))

    def list_candidate_paths(self, project_path: Path) -> list[Path]:
        """Return the relative path, the absolute path, and the video's name in the project's directory."""
        directory = project_path.resolve().parent
        return [directory / os.fsdecode(self.relative_path), self.path, directory / self.path.name]


class StreamLayout(BaseModel, frozen=True):
    """How the stored stream differs from the displayed video. `Video` documents the fields."""

    stored_size: tuple[PositiveInt, PositiveInt]
    display_matrix: tuple[float, float, float, float] = (1, 0, 0, 1)
    missing_frames: tuple[int, ...] = ()

    @classmethod
    def from_video(cls, video: Video) -> Self:
        missing_frames = tuple(video.missing_frames.tolist())
        return cls(stored_size=video.stored_size, display_matrix=video.display_matrix, missing_frames=missing_frames)


def make_relative_path(path: Path, project_path: Path) -> str:
    """Return `path` from the project's directory, or its absolute form if it is on another drive."""
    absolute, directory = path.resolve(), project_path.resolve().parent
    return (
        absolute.relative_to(directory, walk_up=True) if absolute.anchor == directory.anchor else absolute
    ).as_posix()


def compute_fingerprint(video: Video) -> str:
    """Return a digest of the video's size and of samples from all through it. It takes no longer for a long video."""
    files, digest = video.files(), hashlib.sha256(f"{len(video)} {video.width} {video.height}".encode())
    for path in files[:: max(len(files) // 3, 1)]:
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(size // 8, _SAMPLE_BYTES)):
                file.seek(offset)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
