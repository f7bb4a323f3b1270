"""Filling in the background while the user edits."""

import logging
import threading
from typing import TypedDict

from mstrack.annotation.filling import FillScheduler
from mstrack.annotation.project import Project

log = logging.getLogger(__name__)


class FillStatus(TypedDict):
    busy: bool
    done: int
    pending: int
    error: str | None
    version: int
    """Increases whenever this thread may have changed the project's rows."""


class BackgroundFiller:
    """A thread that fills what is pending at the start, and again after each `wake`, until `stop` is set."""

    def __init__(self, project: Project, stop: threading.Event) -> None:
        self.scheduler, self._stop = FillScheduler(project), stop
        self._project, self._observed_revision = project, project.revision
        self._condition = threading.Condition()
        self._is_requested = self._is_busy = True
        self._completed_count = self._version = 0
        self._error: str | None = None
        self._thread = threading.Thread(target=self._run_loop, name="mstrack-fill", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        with self._condition:
            self._is_requested = self._is_busy = True
            self._error = None
            self._version += 1
            self._condition.notify_all()

    def wake_if_edited(self) -> None:
        """Call `wake` if the project's revision has changed: another process may have left spans pending."""
        revision = self._project.revision
        with self._condition:
            if revision > self._observed_revision:
                self._observed_revision = revision
                self.wake()

    def wait_until_idle(self) -> None:
        """Block until the thread is idle or `stop` is set."""
        with self._condition:
            self._condition.wait_for(lambda: not self._is_busy or self._stop.is_set())

    def get_status(self) -> FillStatus:
        pending = self.scheduler.count_remaining_frames()
        with self._condition:
            return FillStatus(
                busy=self._is_busy,
                done=self._completed_count,
                pending=pending,
                error=self._error,
                version=self._version,
            )

    def close(self) -> None:
        self._stop.set()
        self.wake()
        self._thread.join()

    def _record_progress(self, frame_count: float) -> None:
        with self._condition:
            self._completed_count += int(frame_count)
            self._version += 1

    def _run_loop(self) -> None:
        while not self._stop.is_set():
            with self._condition:
                self._condition.wait_for(lambda: self._is_requested)
                self._is_requested, self._completed_count = False, 0
            error = self._try_fill()
            with self._condition:
                self._is_busy, self._error = self._is_requested, error
                self._version += 1
                self._condition.notify_all()

    def _try_fill(self) -> str | None:
        """Return the error message if filling fails."""
        try:
            self.scheduler.fill_pending_spans(self._record_progress, self._stop)
        except Exception as error:  # the thread must keep running, and the page shows the message
            log.warning("filling failed: %s", error)
            return str(error) or type(error).__name__
        return None
