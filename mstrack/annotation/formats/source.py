"""The projects of an export. Each is open only while it is read, since there can be more than a process may open."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike

from mstrack.annotation.filling import fill
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.project import Project
from mstrack.core.progress import Progress
from mstrack.io.track_records import normalize_label
from mstrack.video.base import Video

MASK_ADVICE = "add them with `mstrack annotate VIDEO --project PROJECT --masks`, or with Project.enable_masks()"

type ProjectLike = Project | str | PathLike[str]
type Projects = ProjectLike | Sequence[ProjectLike]
"""An open project or its file, or several."""


def list_projects(projects: Projects) -> list[ProjectLike]:
    return [projects] if isinstance(projects, Project | str | PathLike) else list(projects)


def open_project(project: ProjectLike) -> AbstractContextManager[Project]:
    """Return a context that closes the project only if it was not open already."""
    return nullcontext(project) if isinstance(project, Project) else Project(project)


class ExportSource:
    """A project that was checked before any work started.

    Attributes
    ----------
    video : Video or None
        None if it is not found.
    files : list of Path
        The project and its video, which no output may replace.
    """

    def __init__(self, project: ProjectLike, *, needs_video: bool, needs_masks: bool) -> None:
        self._project = project
        self.video: Video | None = None
        with open_project(project) as opened:
            self.path, self.info, self.has_masks = opened.path, opened.video_info, opened.has_masks
            self.labels = set(map(normalize_label, opened.tracks().values()))
            if not self.labels:
                raise ValueError(f"{self.path} has no tracks: draw a box with `mstrack annotate` first")
            if needs_masks and not self.has_masks:
                raise ValueError(f"{self.path} has no masks: {MASK_ADVICE}")
            try:
                self.video = opened.video
            except ValueError:
                if needs_video or opened.pending():
                    raise
        self.files = [self.path, *(self.video.files() if self.video else ())]

    @contextmanager
    def take_snapshot(self, progress: Progress, classes: Sequence[str] = ()) -> Generator[Snapshot]:
        """Fill what is pending, and yield the project as it is then. See `Snapshot` for `classes`."""
        with open_project(self._project) as project:
            fill(project, progress)
            with project.take_snapshot() as copy:
                fill(copy)  # whatever was edited in the meantime
                yield Snapshot(copy, classes)
