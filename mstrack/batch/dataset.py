"""Writing the jobs that share a dataset. One process does it, because their classes and splits depend on all."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError

from mstrack.annotation.export import count_progress_frames
from mstrack.annotation.project import Project
from mstrack.batch.checkpoint import export_jobs
from mstrack.batch.manifest import Job
from mstrack.batch.workers import Outcome

log = logging.getLogger(__name__)

LOG_INTERVAL = 2000  # frames between two messages of progress


def export_shared_dataset(outcomes: Sequence[Outcome], stop: threading.Event) -> Iterator[Outcome]:
    """Export the projects that were filled, which are "done" among `outcomes`. Yield each job's final outcome."""
    jobs_by_fingerprint: dict[str, Job] = {}
    filled, frame_count, done_count = list[Outcome](), 0, 0.0
    for outcome in sorted(outcomes, key=lambda outcome: (outcome.state == "done", outcome.job.line)):
        job = outcome.job
        with Project(job.project) as project:
            first_job = jobs_by_fingerprint.setdefault(project.fingerprint, job)
            if first_job is not job:
                error = f"its video is the same as that of row {first_job.line}: put all its keyframes in one file"
                yield outcome._replace(state="failed", error=error)
            elif outcome.state == "done":
                filled.append(outcome)
                frame_count += count_progress_frames(project, job.format, job.export_options)
            else:
                yield outcome

    def report_progress(count: float) -> None:
        nonlocal done_count
        if stop.is_set():
            raise CancelledError
        if (done_count + count) // LOG_INTERVAL > done_count // LOG_INTERVAL:
            log.info("Writing %s: %d%%.", filled[0].job.out, 100 * (done_count + count) / max(frame_count, 1))
        done_count += count

    try:
        if filled:
            report_progress(0)
            export_jobs([outcome.job for outcome in filled], report_progress, kept_fingerprints=jobs_by_fingerprint)
    except CancelledError:
        filled = [outcome._replace(state="stopped") for outcome in filled]
    except (ValueError, OSError) as error:
        filled = [outcome._replace(state="failed", error=str(error)) for outcome in filled]
    yield from filled
