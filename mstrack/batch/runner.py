"""Annotating and exporting many videos."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path

from mstrack.annotation.formats.options import ExportOptions
from mstrack.batch.dask import run_on_cluster
from mstrack.batch.dataset import export_shared_dataset
from mstrack.batch.manifest import read_manifest
from mstrack.batch.workers import Outcome, run_locally
from mstrack.core.threads import get_thread_count

log = logging.getLogger(__name__)


def run_batch(
    manifest: str | PathLike[str],
    *,
    format: str | None = None,
    out: str | PathLike[str] | None = None,
    images: bool = False,
    masks: bool = False,
    every: int = 1,
    min_confidence: float | None = None,
    val: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    report: Callable[[Outcome, int], None] | None = None,
    stop: threading.Event | None = None,
) -> list[Outcome]:
    """Fill and export each video in a manifest, skipping what an earlier run finished.

    Parameters
    ----------
    manifest : path
        A CSV table with the columns video and keyframes, and optionally project, format and out.
    format, out : optional
        For the rows that have none. Rows with the same directory as `out` are written to one dataset.
    images, every, min_confidence, val
        As for `export`.
    masks : bool
        Fill masks too, and export them in the formats that can hold them.
    workers : int, optional
        How many jobs run at once on this machine. The default is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its cluster instead.
    report : callable
        Called with each outcome as its job ends, and the number of jobs. The jobs of a dataset end together.
    stop : threading.Event
        Set it to end early. The next run resumes from there.

    Returns
    -------
    list of Outcome
        One for each job, in the manifest's order. A job that fails raises nothing: see its `state` and `error`.
    """
    if workers is not None and scheduler is not None:
        raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, got {workers}")
    if scheduler is not None and not scheduler.strip():
        raise ValueError("the scheduler's address is empty: give one like tcp://host:8786")
    options = ExportOptions(images, masks, every, min_confidence, val)
    jobs = read_manifest(Path(manifest), format or "", None if out is None else Path(out).absolute(), options)
    stop, outcomes, shared_outcomes = stop or threading.Event(), list[Outcome](), defaultdict[Path, list[Outcome]](list)

    def add_outcome(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if report:
            report(outcome, len(jobs))

    outcome_iterator = (
        run_on_cluster(jobs, scheduler, stop) if scheduler else run_locally(jobs, get_thread_count(workers), stop)
    )
    with closing(outcome_iterator):
        for count, outcome in enumerate(outcome_iterator, 1):
            if outcome.job.is_shared and outcome.state in ("done", "skipped"):
                shared_outcomes[outcome.job.out].append(outcome)
                if outcome.state == "done":
                    log.info("Filled %s (%d of %d).", outcome.job.video.name, count, len(jobs))
            else:
                add_outcome(outcome)
    for dataset_outcomes in shared_outcomes.values():
        for outcome in export_shared_dataset(dataset_outcomes, stop):
            add_outcome(outcome)
    return sorted(outcomes, key=lambda outcome: outcome.job.line)
