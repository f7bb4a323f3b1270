"""The API routes that edit the project. Each takes the `revision` that the page expects the project to have."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import FiniteFloat

from mstrack.annotation.history import EditSummary
from mstrack.annotation.project import Project
from mstrack.core.boxes import Box
from mstrack.ui.editor.filler import BackgroundFiller

FIELD = Body(embed=True)

type BoxValues = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
type EditResponse = dict[str, Any]


def serialize_summary(summary: EditSummary | None) -> dict[str, Any] | None:
    return summary._asdict() if summary else None


def create_edit_router(project: Project, filler: BackgroundFiller) -> APIRouter:
    """Each route responds with the project's new `revision` and the edit's `result`."""
    router = APIRouter()

    def run_edit(revision: int, edit: Callable[[], object]) -> EditResponse:
        with project.expect_revision(revision):
            response = {"result": edit(), "revision": project.revision}
        filler.wake_if_edited()
        return response

    @router.post("/tracks")
    def add_track(
        revision: int, label: Annotated[str, FIELD], frame: Annotated[int, FIELD], box: Annotated[BoxValues, FIELD]
    ) -> EditResponse:
        return run_edit(revision, lambda: project.add_track(label, frame, Box(*box)))

    @router.patch("/tracks/{track}")
    def rename_track(revision: int, track: int, label: Annotated[str, FIELD]) -> EditResponse:
        return run_edit(revision, lambda: project.rename_track(track, label))

    @router.delete("/tracks/{track}")
    def remove_track(revision: int, track: int) -> EditResponse:
        return run_edit(revision, lambda: project.remove_track(track))

    @router.post("/tracks/{track}/split/{frame}")
    def split_track(revision: int, track: int, frame: int) -> EditResponse:
        return run_edit(revision, lambda: project.split_track(track, frame))

    @router.post("/tracks/{track}/join/{other}")
    def join_tracks(revision: int, track: int, other: int) -> EditResponse:
        return run_edit(revision, lambda: project.join_tracks(track, other))

    @router.put("/tracks/{track}/keyframes/{frame}")
    def set_keyframe(
        revision: int, track: int, frame: int, box: Annotated[BoxValues | None, FIELD] = None
    ) -> EditResponse:
        return run_edit(revision, lambda: project.set_keyframe(track, frame, Box(*box) if box else None))

    @router.put("/tracks/{track}/start/{frame}")
    def start_track_at(revision: int, track: int, frame: int, box: Annotated[BoxValues, FIELD]) -> EditResponse:
        return run_edit(revision, lambda: project.start_track_at(track, frame, Box(*box)))

    @router.delete("/tracks/{track}/returns/{frame}")
    def reject_return(revision: int, track: int, frame: int) -> EditResponse:
        return run_edit(revision, lambda: project.reject_return(track, frame))

    @router.delete("/tracks/{track}/keyframes/{frame}")
    def remove_keyframe(revision: int, track: int, frame: int) -> EditResponse:
        return run_edit(revision, lambda: project.remove_keyframe(track, frame))

    @router.put("/masks")
    def enable_masks(revision: int) -> EditResponse:
        return run_edit(revision, project.enable_masks)

    @router.post("/undo")
    def undo_edit(revision: int) -> EditResponse:
        return run_edit(revision, lambda: _replay_edit(project.describe_undo(), project.undo))

    @router.post("/redo")
    def redo_edit(revision: int) -> EditResponse:
        return run_edit(revision, lambda: _replay_edit(project.describe_redo(), project.redo))

    return router


def _replay_edit(summary: EditSummary | None, replay: Callable[[], bool]) -> dict[str, Any] | None:
    if summary:
        replay()
    return serialize_summary(summary)
