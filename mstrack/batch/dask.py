"""Running jobs on a Dask cluster whose workers see the same files."""

import logging
import threading
import time
import uuid
from collections.abc import Generator, Sequence
from typing import Any

from mstrack.batch.manifest import Job
from mstrack.batch.workers import POLL_INTERVAL, Outcome, run_in_subprocess
from mstrack.io.urls import redact_url

log = logging.getLogger(__name__)


def run_on_cluster(jobs: Sequence[Job], address: str, stop: threading.Event) -> Generator[Outcome]:
    """Yield outcomes in order of completion. Dask reschedules the jobs of a lost worker."""
    dask = _import_distributed()
    try:
        client = dask.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"cannot reach a Dask scheduler at {redact_url(address)}: is it running, and is the address "
            "like tcp://host:8786?"
        ) from error
    with client:
        if not client.nthreads():
            log.warning("the cluster has no workers yet: waiting for one")
        batch_id = f"mstrack-{uuid.uuid4().hex}"
        # Closing the client cancels the queued jobs, but running ones must be signaled.
        stop_event = dask.Event(batch_id, client)
        pending_jobs = {client.submit(_run_task, job, batch_id, key=f"{batch_id}-{job.line}"): job for job in jobs}
        try:
            while pending_jobs and not stop.wait(POLL_INTERVAL):
                yield from _pop_outcomes(pending_jobs)
        finally:
            if pending_jobs and client.status == "running":
                stop_event.set()
                while any(batch_id in str(key) for keys in client.processing().values() for key in keys):
                    time.sleep(POLL_INTERVAL)
        yield from _pop_outcomes(pending_jobs)
        yield from (Outcome(job, "stopped") for job in pending_jobs.values())


def _import_distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise ValueError("running on a cluster needs Dask: pip install 'mstrack[dask]'") from None
    return distributed


def _pop_outcomes(pending_jobs: dict[Any, Job]) -> Generator[Outcome]:
    for future in [future for future in pending_jobs if future.status in {"finished", "error", "cancelled"}]:
        try:
            outcome = future.result()
        except Exception as error:
            outcome = Outcome(pending_jobs[future], "failed", f"the cluster could not run it: {error}")
        del pending_jobs[future]
        future.release()  # otherwise Dask reruns the job if the worker that stores its result is lost
        yield outcome


def _run_task(job: Job, stop_event_name: str) -> Outcome:
    return run_in_subprocess(job, _import_distributed().Event(stop_event_name).is_set)
