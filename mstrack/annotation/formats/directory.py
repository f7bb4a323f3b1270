"""Exporting many files to a directory that may also hold the user's own files and edits.

File names are plain strings: an hour of video has 100,000, and `Path` objects would cost more than the files do.
"""

import logging
import os
import posixpath
import re
import shutil
import zlib
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mstrack.annotation.dataset.record import DatasetRecord
from mstrack.annotation.formats.source import ExportSource
from mstrack.io.atomic import translate_write_errors, write_atomically
from mstrack.io.paths import check_inputs_preserved
from mstrack.io.staging import create_staging_directory

log = logging.getLogger(__name__)

RECORD_NAME = ".mstrack-export.json"
# Every name that we write matches, and no other is used, so that a record cannot point outside its directory.
_VALID_NAME = re.compile(r"([\w-]+/){0,2}[\w-]+\.\w+")
_UNSPLIT_DATA_YAML = re.compile(rb"train: images\r?\nval: images\r?\nnames: \[.*\]\r?\n")


class _Record(BaseModel):
    """What earlier exports wrote, which is all that the next may replace or delete."""

    video: str = ""
    """The fingerprint of the only video, in a record of version 0.3 or earlier."""
    files: list[str] = []
    checksums: dict[str, list[int]] = {}
    """The CRC-32 of each file; two while an export is replacing it. Records of version 0.2 have none."""
    unsettled: list[str] = []
    """The files that an export has started to replace or delete."""
    dataset: DatasetRecord | None = None


@dataclass
class Staging:
    """The next content of an `ExportDirectory`: the files in `path`, and the earlier ones in `kept_names`."""

    path: Path
    kept_names: set[str] = field(default_factory=set)
    dataset: DatasetRecord | None = None


class ExportDirectory:
    """A directory for an export of `sources`, whose files are never touched.

    Attributes
    ----------
    dataset : DatasetRecord or None
    legacy_fingerprint : str
        Of the video that version 0.3 or earlier exported here, if any.
    names : set of str
        The files of earlier exports that still exist.
    settled_names : set of str
        Those of `names` that no interrupted export was about to change.
    """

    def __init__(self, path: Path, sources: Sequence[ExportSource]) -> None:
        if path.exists() and not path.is_dir():
            raise ValueError(f"the output {path} is a file, and this export needs a directory: choose another name")
        self.path = path
        self._record_content = self._read_record()
        try:
            record = _Record.model_validate_json(self._record_content)
        except ValidationError:
            raise ValueError(f"{path / RECORD_NAME} is damaged: export to another directory") from None
        self._checksums = {
            name: record.checksums.get(name, [])
            for name in record.files
            if _VALID_NAME.fullmatch(name) and os.path.lexists(f"{path}/{name}")
        }
        self.names = set(self._checksums)
        self.settled_names = self.names.difference(record.unsettled)
        self.dataset, self.legacy_fingerprint = record.dataset, record.video if self.names else ""
        inputs = (file for source in sources for file in source.files)
        check_inputs_preserved((f"{path}/{name}" for name in self.names), inputs)
        self._video_paths = {source.video.path.resolve() for source in sources if source.video}

    def check_image_name(self, name: str) -> None:
        """Refuse to write images beside `name` if they would become frames of a video."""
        if (parent := (self.path / name).parent.resolve()) in self._video_paths:
            raise ValueError(f"the images would go among the video's own frames, in {parent}: choose another name")

    @contextmanager
    def stage_files(self) -> Generator[Staging]:
        """Yield an empty staging area, which replaces the earlier export only if the whole block succeeds."""
        with translate_write_errors([self.path]), create_staging_directory(self.path) as path:
            yield (staging := Staging(path))
            directories = ((parent.relative_to(path).as_posix(), files) for parent, _, files in path.walk())
            names = [f"{parent}/{name}".removeprefix("./") for parent, files in directories for name in files]
            new_roots = {child.name for child in path.iterdir() if not os.path.lexists(self.path / child.name)}
            for name in names:
                if (
                    name.partition("/")[0] not in new_roots
                    and name not in self.names
                    and os.path.lexists(f"{self.path}/{name}")
                ):
                    raise ValueError(
                        f"{self.path / name} is not from an earlier export: move it, or choose another directory"
                    )
            self._commit(staging, {name: _compute_checksum(f"{path}/{name}") for name in names}, new_roots)

    def _read_record(self) -> bytes:
        return path.read_bytes() if (path := self.path / RECORD_NAME).exists() else b"{}"

    def _commit(self, staging: Staging, staged: dict[str, int], new_roots: set[str]) -> None:
        """`new_roots` are the top-level names that the directory lacks. Each is moved whole."""
        kept_names = (self.names & staging.kept_names) - staged.keys()
        stale_names = self.names - staged.keys() - kept_names
        replaced: dict[str, list[int]] = {}  # the present and the new checksum
        edited_names = []
        for name in sorted(staged.keys() | stale_names):
            present = _compute_checksum(f"{self.path}/{name}") if name in self._checksums else None
            if present == staged.get(name):
                continue  # replacing a file waits for the disk
            if present is None or not self._is_edited(name, present):
                if name in staged:
                    replaced[name] = [checksum for checksum in (present, staged[name]) if checksum is not None]
            elif self._checksums[name] == [staged.get(name)]:
                edited_names.append(name)
            else:
                raise ValueError(
                    f"{self.path / name} was edited after the last export, and this export would change it: "
                    "move it, or choose another directory"
                )
        if self._read_record() != self._record_content:
            raise ValueError(f"another export has changed {self.path} since this one started: run it again")
        moved_names = {root if (root := name.partition("/")[0]) in new_roots else name for name in replaced}
        for parent in set(map(posixpath.dirname, moved_names)):
            (self.path / parent).mkdir(parents=True, exist_ok=True)
        # If the moves are interrupted, the next export still knows what to replace, and what it cannot rely on.
        unsettled_names = (self.names - self.settled_names) | stale_names | replaced.keys()
        self._save_record(staging.dataset, self._checksums | replaced, unsettled_names)
        for name in sorted(moved_names):
            shutil.move(f"{staging.path}/{name}", f"{self.path}/{name}")
        for name in stale_names:
            (self.path / name).unlink(missing_ok=True)
        for parent in set(map(posixpath.dirname, stale_names)) - {""}:
            with suppress(OSError):  # it is not empty
                (self.path / parent).rmdir()
        checksums = {name: self._checksums[name] for name in kept_names}
        checksums |= {name: [checksum] for name, checksum in staged.items()}
        self._save_record(staging.dataset, checksums, kept_names - self.settled_names)
        if edited_names:
            log.warning(
                "%s: kept your edits to %d of its files, such as %s", self.path, len(edited_names), edited_names[0]
            )

    def _is_edited(self, name: str, checksum: int) -> bool:
        if self._checksums[name]:
            return checksum not in self._checksums[name]
        return name == "data.yaml" and not _UNSPLIT_DATA_YAML.fullmatch((self.path / name).read_bytes())

    def _save_record(self, dataset: DatasetRecord | None, checksums: dict[str, list[int]], unsettled: set[str]) -> None:
        checksums = dict(sorted(checksums.items()))
        record = _Record(files=list(checksums), checksums=checksums, unsettled=sorted(unsettled), dataset=dataset)
        with write_atomically([self.path / RECORD_NAME], part_of=self.path) as (staged,):
            staged.path.write_text(record.model_dump_json(), "utf-8")


def _compute_checksum(path: str) -> int:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return zlib.crc32(file.read())
