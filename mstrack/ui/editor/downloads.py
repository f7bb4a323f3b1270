"""Exports as single files for the browser to save."""

import shutil
import threading
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from mstrack.annotation.export import export
from mstrack.annotation.formats.options import ARCHIVE_SUFFIX, FORMATS, MASK_FORMATS
from mstrack.annotation.project import Project
from mstrack.io.log_capture import collect_warnings

MASK_DOWNLOADS = {"cvat-polygons": "cvat", "coco-segmentation": "coco", "yolo-obb": "yolo-obb"} | {
    format: format for format in MASK_FORMATS
}
"""The format of each download that is exported with `masks`, by its name."""
BOX_DOWNLOADS = {format: format for format in FORMATS if format not in MASK_DOWNLOADS}
_DOWNLOADS = BOX_DOWNLOADS | MASK_DOWNLOADS
_DOWNLOAD_SUFFIXES = FORMATS | {"mot": ARCHIVE_SUFFIX}  # CVAT imports MOT only as an archive


class DownloadStore:
    """Writes exports in `directory`, which holds only the latest of each format."""

    def __init__(self, project: Project, directory: Path, stop: threading.Event) -> None:
        self.directory = directory
        self._project, self._stop = project, stop
        self._lock = threading.Lock()

    def create_export(self, name: str, images: bool) -> tuple[Path, list[str]]:
        """Return the export's one file, or else a zip of all its files, and the warnings that it logged."""
        if name not in _DOWNLOADS:
            raise ValueError(f"unknown format {name!r}: choose from {', '.join(_DOWNLOADS)}")
        format, masks = _DOWNLOADS[name], name in MASK_DOWNLOADS
        with self._lock, TemporaryDirectory(dir=self.directory) as staging_directory, collect_warnings() as warnings:
            output_path = Path(staging_directory, name + _DOWNLOAD_SUFFIXES[format])
            export(self._project, format, output_path, images=images, masks=masks, progress=self._check_stop)
            messages = [warning.replace(str(output_path), output_path.name) for warning in warnings]
            return self._package_output(output_path), messages

    def _package_output(self, output_path: Path) -> Path:
        """Move or archive `output_path` and its sibling files into one file in `self.directory`."""
        files = sorted(path for path in output_path.parent.rglob("*") if path.is_file())
        if files == [output_path]:
            return Path(shutil.move(output_path, self.directory / output_path.name))
        archive_path = self.directory / f"{output_path.stem}.zip"
        with zipfile.ZipFile(archive_path, "w") as archive:
            for path in files:
                self._check_stop()
                archive.write(path, path.relative_to(output_path if output_path.is_dir() else output_path.parent))
        return archive_path

    def _check_stop(self, *_: object) -> None:
        if self._stop.is_set():
            raise ValueError("the editor was stopped before the export was done")
