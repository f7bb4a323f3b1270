"""Diagnosing a truncated MP4 or QuickTime file, which FFmpeg reports only as invalid data."""

from pathlib import Path

_FIRST_BOX_TYPES = {b"ftyp", b"mdat", b"wide", b"moov"}
_INDEX_BOX_TYPES = {b"moov", b"meta"}  # HEIF and AVIF images have the latter instead
_MAX_BOX_COUNT = 1000


def check_moov_atom(path: Path) -> None:
    """Raise ValueError if `path` is an MP4 or QuickTime file that ends before its moov atom does."""
    file_size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        for _ in range(_MAX_BOX_COUNT):
            file.seek(offset)
            header = file.read(16)
            box_size, box_type = int.from_bytes(header[:4]), header[4:8]
            if offset == 0 and box_type not in _FIRST_BOX_TYPES:
                return
            if box_size == 1:
                box_size = int.from_bytes(header[8:])
            offset += box_size
            if box_type in _INDEX_BOX_TYPES and offset <= file_size:
                return
            if box_size < 8 or offset >= file_size:  # a size of 0 extends to the end of the file
                raise ValueError(
                    f"{path} was cut short: its index (the moov atom) is missing or incomplete, as after an "
                    "interrupted recording or copy. Copy it again, or rebuild the index with a tool such as untrunc"
                ) from None
