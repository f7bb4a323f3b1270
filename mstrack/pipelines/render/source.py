"""What is rendered: a project, or a track file with its video."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from mstrack.annotation.project import Project
from mstrack.io.paths import check_input
from mstrack.pipelines.render.track_set import FillProject, TrackSelection, TrackSet, read_project_tracks
from mstrack.ui.effects.masks import EstimatedMasks, MaskSource, StoredMasks
from mstrack.video.base import Video
from mstrack.video.image_sequence import ImageSequence
from mstrack.video.sources import open_video
lazy from mstrack.pipelines.render.track_file import read_track_file

_PROJECT_SIGNATURE = b"SQLite format 3"


class TrackSource:
    """Opens `source` and its `video`. `stack` closes what is opened here."""

    def __init__(
        self, source: Project | str | PathLike[str], video: str | PathLike[str] | Video | None, stack: ExitStack
    ) -> None:
        self.path, self._stack = source.path if isinstance(source, Project) else Path(source), stack
        self._project: Project | None = None
        check_input(self.path)
        if isinstance(source, Project) and video is None:
            self._project = source
        elif _is_project(self.path):
            self._project = stack.enter_context(Project(self.path, video))
        if self._project:
            self.video = self._project.video
            if isinstance(self.video, ImageSequence) and not isinstance(video, Video):  # its images have no rate
                self.video = open_video(self.video.path, self._project.fps)
        elif video is None:
            raise ValueError(f"{self.path} is not a project: give a project, or a track file with its video (--video)")
        else:
            self.video = video if isinstance(video, Video) else open_video(video)

    def read_tracks(self, selection: TrackSelection, fill_project: FillProject) -> TrackSet:
        """Return the tracks as they are now. Later edits of a project affect neither them nor their masks."""
        if self._project:
            selection.select_labels(self._project.tracks(), self.path)  # fail before the work of filling
            fill_project(self._project)
            self._project = self._stack.enter_context(self._project.take_snapshot())
            fill_project(self._project)  # whatever was edited in the meantime
            track_set = read_project_tracks(self._project, selection.select_labels(self._project.tracks(), self.path))
        else:
            track_set = read_track_file(self.path, self.video, selection, fill_project)
        track_set.tracks = [track for track in track_set.tracks if not track.is_lost.all()]
        if not track_set.tracks:
            raise ValueError(f"the selected tracks of {self.path} have no box in any frame: select others")
        return track_set

    def create_mask_source(self, track_set: TrackSet, frames: range) -> MaskSource:
        if not (self._project and self._project.has_masks):
            return EstimatedMasks(self.video, track_set.tracks)
        track_ids = {track.id for track in track_set.tracks}
        return StoredMasks(each for each in self._project.masks(frames.start, frames.stop) if each[1] in track_ids)


def _is_project(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".mstrack" or file.read(len(_PROJECT_SIGNATURE)) == _PROJECT_SIGNATURE
