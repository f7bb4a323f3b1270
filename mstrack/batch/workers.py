"""Running jobs in child processes, so that a crashed or killed process affects only its current job.

A child reads pickled jobs from its standard input and writes outcomes to its standard output. EOF on its input is the
signal to stop, so it also exits when its parent dies. The pools of the standard library, loky and pebble are all built
on `multiprocessing.Process`, which a Dask worker, being daemonic, cannot start.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

from mstrack.batch.checkpoint import is_finished, run_job
from mstrack.batch.manifest import Job
from mstrack.core.threads import get_thread_count
from mstrack.io.log_capture import collect_warnings

MAX_ATTEMPT_COUNT = 2  # one crash may have an external cause, but a second is attributed to the job
POLL_INTERVAL = 0.2  # seconds between checks for a stop request
_CHILD_COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import serve; serve()")


class Outcome(NamedTuple):
    """How a job ended. "skipped" was finished by an earlier run, and "stopped" is left for the next."""

    job: Job
    state: Literal["done", "skipped", "failed", "stopped"]
    error: str = ""
    warnings: tuple[str, ...] = ()


class WorkerProcess:
    """A child process that runs one job at a time. It starts when first needed, and again if it has died."""

    def __init__(self, core_count: int) -> None:
        self._environment = os.environ | {"PYTHON_CPU_COUNT": str(core_count)}  # limits the child's threads
        self._child: subprocess.Popen[bytes] | None = None

    def execute_job(self, job: Job, should_stop: Callable[[], bool]) -> Outcome:
        if not should_stop() and is_finished(job):
            return Outcome(job, "skipped")
        for _ in range(MAX_ATTEMPT_COUNT):
            if should_stop():
                return Outcome(job, "stopped")
            try:
                return self._request_outcome(job, should_stop)
            except EOFError, OSError, pickle.UnpicklingError:
                status = self.close()
        error = f"its process died {MAX_ATTEMPT_COUNT} times (exit status {status}): check the available memory"
        return Outcome(job, "failed", error)

    def close(self) -> int | None:
        """Wait for the child to end, and return its exit status."""
        child, self._child = self._child, None
        if child is None:
            return None
        with suppress(OSError), child:  # closing flushes, which fails if the child is dead
            pass
        return child.wait()

    def _request_outcome(self, job: Job, should_stop: Callable[[], bool]) -> Outcome:
        # In a session of its own, the child does not get the terminal's Ctrl-C while it is still importing.
        child = self._child = self._child or subprocess.Popen(
            _CHILD_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment, start_new_session=True
        )
        assert child.stdin
        assert child.stdout
        _send_message(job, child.stdin)
        with ThreadPoolExecutor(1) as reader:
            response = reader.submit(pickle.load, child.stdout)
            try:
                while not (wait([response], POLL_INTERVAL).done or should_stop()):
                    pass
            finally:
                if not response.done():
                    child.stdin.close()
        outcome: Outcome = response.result()
        return outcome


def run_locally(jobs: Sequence[Job], max_worker_count: int, stop: threading.Event) -> Generator[Outcome]:
    """Yield outcomes in order of completion, from at most `max_worker_count` processes."""
    worker_count, is_closing = min(max_worker_count, len(jobs)), threading.Event()
    workers = [WorkerProcess(max(get_thread_count(None) // worker_count, 1)) for _ in range(worker_count)]
    idle_workers = workers.copy()

    def dispatch_job(job: Job) -> Outcome:
        worker = idle_workers.pop()
        try:
            return worker.execute_job(job, lambda: stop.is_set() or is_closing.is_set())
        finally:
            idle_workers.append(worker)

    executor = ThreadPoolExecutor(len(workers))
    try:
        yield from (future.result() for future in as_completed([executor.submit(dispatch_job, job) for job in jobs]))
    finally:
        is_closing.set()
        executor.shutdown()
        for worker in workers:
            worker.close()


def run_in_subprocess(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    """Run `job` in a new process that uses one core."""
    with closing(WorkerProcess(1)) as worker:
        return worker.execute_job(job, should_stop)


def serve() -> None:
    """Run jobs from standard input until EOF. This is the entry point of the child process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keeps the output of libraries out of the response stream
    # On Windows, loading a DLL such as OpenBLAS inspects standard input, and blocks while a thread reads that pipe.
    request_descriptor = os.dup(0)
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
    stop = threading.Event()

    def read_requests() -> None:
        try:
            with suppress(EOFError), os.fdopen(request_descriptor, "rb") as requests:
                while True:
                    jobs.put(pickle.load(requests))
        finally:
            stop.set()
            jobs.put(None)

    threading.Thread(target=read_requests, daemon=True).start()
    with suppress(BrokenPipeError), responses:
        while job := jobs.get():
            _send_message(_try_job(job, stop), responses)


def _send_message(message: Job | Outcome, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _try_job(job: Job, stop: threading.Event) -> Outcome:
    with collect_warnings(all_threads=True) as warnings:
        try:
            run_job(job, stop)
            outcome = Outcome(job, "done")
        except CancelledError:
            outcome = Outcome(job, "stopped")
        except (ValueError, OSError) as error:
            outcome = Outcome(job, "failed", str(error))
        except Exception as error:
            outcome = Outcome(job, "failed", f"{type(error).__name__}: {error}")
    return outcome._replace(warnings=tuple(warnings))
