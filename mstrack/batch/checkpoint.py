"""Running one job of a batch, with a checkpoint from which a later run resumes."""

import hashlib
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from mstrack.annotation.database import Database, delete_journal
from mstrack.annotation.export import export, export_dataset
from mstrack.annotation.filling import fill
from mstrack.annotation.formats.options import ExportOptions, is_dataset, needs_masks
from mstrack.annotation.formats.source import ExportSource, Projects
from mstrack.annotation.project import Project
from mstrack.batch.manifest import Job
from mstrack.core.progress import Progress
from mstrack.io.atomic import write_atomically
from mstrack.io.paths import check_input
from mstrack.pipelines.annotate import import_keyframes
from mstrack.video.image_directory import list_images

# The file's name and keys are those of released versions, whose checkpoints remain valid.
_FILE_NAME = ".{}.receipt"
_JSON_KEYS = {
    "video_digest": "video",
    "keyframes_digest": "keyframes",
    "unedited_project_digest": "unedited",
    "replacement_project_digest": "upcoming",
    "export_digest": "exported",
    "video_fingerprint": "fingerprint",
    "output_files": "files",
}


class JobCheckpoint(BaseModel):
    """The completed steps of a job. It is stored in a hidden file beside the project."""

    model_config = ConfigDict(alias_generator=_JSON_KEYS.__getitem__, validate_by_name=True, serialize_by_alias=True)

    video_digest: str = ""
    keyframes_digest: str = ""
    unedited_project_digest: str = ""
    """Of the project as a batch created it. While it matches, the project contains only what the inputs do."""
    replacement_project_digest: str = ""
    """Of a project that is about to replace that one, in case the process is killed during the replacement."""
    export_digest: str = ""
    video_fingerprint: str = ""
    """Of the video in the last export, which the job may replace when its video changes."""
    output_files: list[str] = []
    """Relative to the parent directory of `Job.out`."""

    @staticmethod
    def get_path(job: Job) -> Path:
        return job.project.with_name(_FILE_NAME.format(job.project.name))

    @classmethod
    def load(cls, job: Job) -> JobCheckpoint:
        """Return an empty checkpoint if the project is missing, or the file is missing or invalid."""
        try:
            return cls.model_validate_json(cls.get_path(job).read_bytes()) if job.project.exists() else cls()
        except FileNotFoundError, ValueError:
            return cls()

    def save(self, job: Job) -> None:
        with write_atomically([self.get_path(job)], part_of=job.project) as (staged,):
            staged.path.write_text(self.model_dump_json(), "utf-8")


def is_finished(job: Job) -> bool:
    """Return whether all outputs exist, and were made from the current inputs and project."""
    try:
        checkpoint = JobCheckpoint.load(job)
        return (
            bool(checkpoint.export_digest)
            and (checkpoint.video_digest, checkpoint.keyframes_digest) == _compute_input_digests(job)
            and checkpoint.export_digest == _compute_export_digest(job)
            and all((job.out.parent / name).exists() for name in checkpoint.output_files)
        )
    except ValueError, OSError:
        return False  # running the job will report the cause


def run_job(job: Job, stop: threading.Event) -> None:
    """Import, fill and export. Raise CancelledError once `stop` is set, with the filled spans saved in the project.

    A job that shares a dataset is not exported: one process does that for all, with `export_jobs`.
    """

    def check_stop(*_: object) -> None:
        if stop.is_set():
            raise CancelledError

    check_stop()
    _update_project(job).save(job)
    with Project(job.project, job.video) as project:
        if needs_masks(job.format, job.options):
            project.enable_masks()
        fill(project, stop=stop)
        check_stop()
        if job.is_shared:
            ExportSource(project, needs_video=False, needs_masks=False)  # so that an error fails only this job
        else:
            export_jobs([job], check_stop, projects=[project])


def export_jobs(
    jobs: Sequence[Job],
    progress: Progress,
    *,
    projects: Sequence[Project] = (),
    kept_fingerprints: Collection[str] = (),
) -> None:
    """Export filled `jobs` that have one `out`, and save their checkpoints. `projects` are theirs, if they are open.

    The earlier video of each job is removed from a dataset, unless it is among `kept_fingerprints`.
    """
    format, out, options = jobs[0].format, jobs[0].out, jobs[0].export_options
    checkpoints = list(map(JobCheckpoint.load, jobs))
    sources: Projects = [*projects] or [job.project for job in jobs]
    replaced_fingerprints = {checkpoint.video_fingerprint for checkpoint in checkpoints}.difference(kept_fingerprints)
    for job, checkpoint in zip(jobs, checkpoints, strict=True):
        checkpoint.export_digest, checkpoint.video_fingerprint = _compute_export_digest(job), read_fingerprint(job)
    if is_dataset(format, out):
        names = export_dataset(sources, format, out, options, progress, replaced_fingerprints)
        for checkpoint in checkpoints:
            checkpoint.output_files = sorted(f"{out.name}/{name}" for name in names[checkpoint.video_fingerprint])
    else:
        paths = export(sources, format, out, progress=progress, **options._asdict())
        paths += [file for directory in paths[1:] for file in directory.iterdir()]
        checkpoints[0].output_files = sorted(str(path.relative_to(out.parent)) for path in paths)
    for job, checkpoint in zip(jobs, checkpoints, strict=True):
        checkpoint.save(job)


def read_fingerprint(job: Job) -> str:
    with Project(job.project) as project:
        return project.fingerprint


def _update_project(job: Job) -> JobCheckpoint:
    """Create the project, or apply changed inputs to it, keeping the user's edits. Return the new checkpoint."""
    previous = JobCheckpoint.load(job)
    video_digest, keyframes_digest = _compute_input_digests(job)
    inputs_changed = (previous.video_digest, previous.keyframes_digest) != (video_digest, keyframes_digest)
    unedited_digest = previous.unedited_project_digest
    project_digest = _compute_project_digest(job.project) if _is_initialized(job.project) else ""
    if not project_digest:
        import_keyframes(job.video, job.project, job.keyframes).close()
        unedited_digest = _compute_project_digest(job.project)
    elif inputs_changed and project_digest in (unedited_digest, previous.replacement_project_digest):
        unedited_digest = _recreate_project(job, previous, project_digest)
    elif previous.keyframes_digest != keyframes_digest:
        import_keyframes(job.video, job.project, job.keyframes).close()
    return JobCheckpoint(
        video_digest=video_digest,
        keyframes_digest=keyframes_digest,
        unedited_project_digest=unedited_digest,
        video_fingerprint=previous.video_fingerprint,
    )


def _is_initialized(project_path: Path) -> bool:
    """Return False if the file is missing, or empty because a process was killed while creating it."""
    if not project_path.is_file():
        return False
    with closing(Database(project_path)) as database:
        return database.get_format_version() > 0


def _recreate_project(job: Job, checkpoint: JobCheckpoint, project_digest: str) -> str:
    """Replace an unedited project, whose video or keyframe file may now be unrelated to it. Return the new digest."""
    with write_atomically([job.project]) as (staged,):
        import_keyframes(job.video, staged.path, job.keyframes).close()
        new_digest = _compute_project_digest(staged.path)
        digests = {"unedited_project_digest": project_digest, "replacement_project_digest": new_digest}
        checkpoint.model_copy(update={"video_digest": "", **digests}).save(job)
        delete_journal(job.project)
    # An import is recorded by its path relative to the project, and the staged file was in another directory.
    import_keyframes(job.video, job.project, job.keyframes).close()
    return new_digest


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _compute_input_digests(job: Job) -> tuple[str, str]:
    """Return the digests of the video files' names, sizes and modification times, and of the keyframes' content."""
    video_files = list_images(job.video) if job.video.is_dir() else [job.video]
    for path in [job.keyframes] if job.video.is_dir() else [job.video, job.keyframes]:
        check_input(path)
    metadata = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in video_files]
    return _compute_digest(metadata), _compute_digest(job.keyframes.read_bytes())


def _compute_project_digest(path: Path) -> str:
    with Project(path) as project:
        return _compute_digest(project.keyframes())


def _compute_export_digest(job: Job) -> str:
    """With default options and no masks, it equals that of released versions."""
    with Project(job.project) as project:
        values = _compute_digest(project.keyframes()), job.format, str(job.out)
        is_default = job.options == ExportOptions() and not project.has_masks
        return _compute_digest(values if is_default else (*values, job.options, project.has_masks))
