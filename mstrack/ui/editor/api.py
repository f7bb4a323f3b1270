"""The editor's HTTP API."""

import mimetypes
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from mstrack.annotation.project import Project, StaleEditError
from mstrack.core.masks import CroppedMask
from mstrack.core.polygons import compute_outlines
from mstrack.io.track_records import check_frame_index
from mstrack.segmentation.foreground.selection import find_object_mask
from mstrack.ui.editor.downloads import BOX_DOWNLOADS, MASK_DOWNLOADS, DownloadStore
from mstrack.ui.editor.edit_routes import FIELD, create_edit_router, serialize_summary
from mstrack.ui.editor.filler import BackgroundFiller
from mstrack.ui.editor.jpeg_cache import JpegCache
from mstrack.ui.editor.timeline import summarize_track

STATIC_DIRECTORY = Path(__file__).parent / "static"
STALE_EDIT_MESSAGE = "another tab or program has edited the project. Check its current state, and repeat the edit."


def create_app(project: Project, jpeg_cache: JpegCache, filler: BackgroundFiller, downloads: DownloadStore) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers will not run
    app = FastAPI(openapi_url=None)
    for router in (
        _create_view_router(project, jpeg_cache, filler),
        create_edit_router(project, filler),
        _create_export_router(project, filler, downloads),
    ):
        app.include_router(router, prefix="/api")
    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    for error_type in ValueError, OverflowError, OSError, RequestValidationError:
        app.add_exception_handler(error_type, _create_error_response)
    return app


def _create_error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, StaleEditError):
        return PlainTextResponse(STALE_EDIT_MESSAGE, 409)
    if isinstance(error, RequestValidationError):
        return PlainTextResponse("; ".join(f"{item['loc'][-1]}: {item['msg']}" for item in error.errors()), 400)
    return PlainTextResponse(str(error), 400)


def _serialize_outlines(mask: CroppedMask) -> list[list[float]]:
    """Return each ring as [x0, y0, x1, y1, ...]."""
    return [ring.ravel().tolist() for ring in compute_outlines(mask)]


def _create_view_router(project: Project, jpeg_cache: JpegCache, filler: BackgroundFiller) -> APIRouter:
    router = APIRouter()

    @router.get("/video")
    def get_video() -> dict[str, Any]:
        properties = {"width": project.width, "height": project.height, "length": project.length, "fps": project.fps}
        formats = {"boxFormats": list(BOX_DOWNLOADS), "maskFormats": list(MASK_DOWNLOADS)}
        return {"name": project.video_name, **formats, **properties}

    @router.get("/status")
    def get_status() -> dict[str, Any]:
        """`dataVersion` differs from an earlier one if any row may differ, whichever process edited or filled it."""
        filler.wake_if_edited()
        fill_status = filler.get_status()
        with project.database.transaction(writing=False):
            revision, external_version = project.revision, project.database.get_external_version()
            pending_ids = {span.track_id for span in project.database.get_pending_spans()}
            return {
                **fill_status,
                "revision": revision,
                "dataVersion": f"{revision}.{external_version}.{fill_status['version']}",
                "tracks": [
                    {"id": track, "label": label, "isFilled": track not in pending_ids}
                    for track, label in project.tracks().items()
                ],
                "hasMasks": project.has_masks,
                "canReplay": {"undo": project.can_undo, "redo": project.can_redo},
            }

    @router.get("/history")
    def get_history() -> dict[str, Any]:
        """Separate from the polled status, because summarizing a large import is slow."""
        with project.database.transaction(writing=False):
            return {
                "revision": project.revision,
                "undo": serialize_summary(project.describe_undo()),
                "redo": serialize_summary(project.describe_redo()),
            }

    @router.post("/fill")
    def retry_fill() -> None:
        filler.wake()

    @router.get("/frames/{frame}/image")
    def get_image(frame: int) -> Response:
        check_frame_index(frame, project.length)
        return Response(jpeg_cache.get_jpeg(frame), media_type="image/jpeg")

    @router.get("/frames/{frame}/object")
    def find_object(frame: int, x: float, y: float) -> dict[str, Any]:
        check_frame_index(frame, project.length)
        mask = find_object_mask(jpeg_cache.decode_image(frame), point=(x, y))
        return {**mask.box._asdict(), "outlines": _serialize_outlines(mask)}

    @router.get("/frames/{frame}")
    def get_rows(frame: int) -> dict[str, Any]:
        check_frame_index(frame, project.length)
        time = float(project.video.times[frame])
        with project.database.transaction(writing=False):
            rows, proposals = filler.scheduler.get_provisional_rows(frame), project.database.get_proposals(frame)
            revision, masks = project.revision, list(project.masks(frame, frame + 1))
        outlines = {track: _serialize_outlines(mask) for _, track, mask in masks}
        return {
            "revision": revision,
            "time": time,
            "rows": [
                {**row.values(), "proposal": proposals.get(row.id), "outlines": outlines.get(row.id)} for row in rows
            ],
        }

    @router.get("/timeline")
    def get_timeline(start: int, stop: int, first_lane: int = 0, stop_lane: int | None = None) -> Any:
        """Return the lanes by track id. They are numbered in the order of their ids."""
        check_frame_index(start, project.length)
        stop = min(max(stop, start + 1), project.length)
        track_ids = list(project.tracks())[first_lane:stop_lane]
        return {track: summarize_track(project, track, start, stop) for track in track_ids}

    @router.get("/tracks/{track}/keyframes")
    def get_keyframe_frames(track: int) -> list[int]:
        return [frame for frame, _ in project.database.get_keyframe_frames(track)]

    @router.get("/doubtful")
    def get_doubtful_frames() -> list[dict[str, int]]:
        return [{"frame": int(doubt.frame), "id": int(doubt.id)} for doubt in project.doubtful()]

    return router


def _create_export_router(project: Project, filler: BackgroundFiller, downloads: DownloadStore) -> APIRouter:
    router = APIRouter()
    export_paths: dict[str, Path] = {}

    @router.post("/exports")
    def create_export(format: Annotated[str, FIELD], images: Annotated[bool, FIELD] = False) -> dict[str, Any]:
        filler.wait_until_idle()  # otherwise the export would track the same frames a second time
        path, warnings = downloads.create_export(format, images)
        export_paths[path.name] = path
        return {"name": path.name, "warnings": warnings}

    @router.get("/exports/{name}")
    def download_export(name: str) -> FileResponse:
        if name not in export_paths:
            raise ValueError("there is no such export: export again")
        return FileResponse(export_paths[name], filename=f"{project.path.stem}-{name}")

    return router
