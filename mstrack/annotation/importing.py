"""Importing a keyframe file of any supported format."""

import logging
import re
import zipfile
import zlib
from pathlib import Path

from mstrack.annotation.formats import csv, cvat, label_studio, mot, vot
from mstrack.annotation.history import describe_slot
from mstrack.annotation.keyframes import ImportedTracks, Slot
from mstrack.annotation.merging import Merge
from mstrack.io.numbers import NumberParser
from mstrack.io.tables import MAX_BYTES, MAX_HEADER_LINE, check_file_size, decode_text, split_lines
from mstrack.io.track_parsing import split_headerless_rows
from mstrack.video.base import Video

log = logging.getLogger(__name__)

MAX_LISTED_SLOTS = 5  # in one message
_WORKBOOK = 'a workbook: save its sheet as "CSV UTF-8"'
_FOREIGN_FILES = {
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"SQLite format 3": "a project or another database: give it as --project",
    rb"....ftyp|\x1a\x45\xdf\xa3|RIFF": "a video, not a keyframe file",
}


def read_keyframe_file(path: Path, video: Video) -> ImportedTracks:
    """Read a table, CVAT XML, Label Studio JSON, MOT, VOT or OTB text, or a CVAT or MOT archive, for `video`."""
    check_file_size(path)
    content, suffix = path.read_bytes(), path.suffix.lower()
    for signature, description in _FOREIGN_FILES.items():
        if re.match(signature, content, re.DOTALL):
            raise ValueError(f"{path} is {description}")
    if content.startswith(b"PK\x03\x04"):
        return _read_archive(path, video)
    if suffix == ".xml" or content.startswith(b"<?xml"):
        return cvat.read_cvat(path, content, video)
    if suffix == ".json":
        return label_studio.read_label_studio(path, decode_text(path, content), video)
    labels_path = path.with_name(Path(mot.LABELS_NAME).name)
    has_labels = path.name == Path(mot.GROUND_TRUTH_NAME).name and labels_path.is_file()
    return _read_text(path, content, video, decode_text(labels_path, labels_path.read_bytes()) if has_labels else "")


def _read_text(path: Path, content: bytes, video: Video, class_names: str) -> ImportedTracks:
    """`class_names` is the content of MOT's labels.txt."""
    lines = split_lines(decode_text(path, content))
    if (row_iterator := split_headerless_rows(path, lines)) is None:
        return csv.read_csv(path, lines, video)
    if not (rows := list(row_iterator)):
        raise ValueError(f"{path} holds no keyframes")
    if vot.is_vot([cells for _, cells in rows[:MAX_HEADER_LINE]]):
        return vot.read_vot(path, rows, NumberParser.for_lines(lines), video)
    return mot.read_mot(path, rows, NumberParser.for_lines(lines), video, class_names.split("\n"))


def _read_archive(path: Path, video: Video) -> ImportedTracks:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
            if "xl/workbook.xml" in names or "content.xml" in names:
                raise ValueError(f"{path} is {_WORKBOOK}")
            members = [name for name in names if f"/{name}".endswith(("/annotations.xml", f"/{mot.GROUND_TRUTH_NAME}"))]
            if len(members) != 1:
                raise ValueError(
                    f"{path} must hold one annotations.xml or {mot.GROUND_TRUTH_NAME}, and holds {len(members)}: "
                    'export one task, as "CVAT for video" or "MOT"'
                )
            (member,) = members
            labels_member = member.removesuffix(mot.GROUND_TRUTH_NAME) + mot.LABELS_NAME
            content = _read_member(path, archive, member)
            labels = _read_member(path, archive, labels_member) if labels_member in names else b""
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last is for encryption
        raise ValueError(f"{path} is an archive that cannot be read ({error}): export it again") from None
    if member.endswith(".xml"):
        return cvat.read_cvat(path / member, content, video)
    return _read_text(path / member, content, video, decode_text(path / labels_member, labels))


def _read_member(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    if (size := archive.getinfo(name).file_size) > MAX_BYTES:
        raise ValueError(f"{path / name} is past the limit of {MAX_BYTES // 10**6} MB: split it")
    with archive.open(name) as file:
        return file.read(size)


def report_merge(path: Path, merge: Merge) -> None:
    """Warn of each difference between the file and the project that the import decided."""
    if merge.conflicts:
        log.warning(
            "%s conflicts with the project's own edits, which were kept: %s", path, _list_slots(merge.conflicts)
        )
    if merge.overwritten:
        log.warning("%s replaced %s. Undo in the editor reverts this", path, _list_slots(merge.overwritten))
    for track_id in sorted(merge.id_collisions):
        log.warning(
            "%s: a new track was not imported, because it conflicts with track %d, which was added in the project: "
            "give it another id",
            path,
            track_id,
        )


def _list_slots(slots: list[Slot]) -> str:
    rest = f", and {len(slots) - MAX_LISTED_SLOTS} more" if len(slots) > MAX_LISTED_SLOTS else ""
    return ", ".join(map(describe_slot, slots[:MAX_LISTED_SLOTS])) + rest
