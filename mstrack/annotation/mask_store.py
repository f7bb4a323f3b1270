"""The masks in a project file: their encoding, and the queries of their tables.

A row that has a box, or that had one until it became a duplicate, is either in `masks` or in `pending_masks`. So
resolving duplicates changes no mask, and only reading leaves theirs out.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from mstrack.annotation.database import IS_MASKED, Database, select_frames
from mstrack.annotation.keyframes import Span
from mstrack.core.boxes import Box
from mstrack.core.masks import CroppedMask

_HEADER = struct.Struct("<4I")  # left, top, width, height
_REMEDY = "to have it computed again, edit the track in that frame and undo the edit"


def encode_mask(mask: CroppedMask) -> bytes:
    """Return a zlib stream of the header and one bit a pixel. Each row is XORed with the one above it."""
    rows = np.packbits(mask.pixels, axis=1)
    rows[1:] ^= rows[:-1].copy()
    return zlib.compress(_HEADER.pack(*mask.box) + rows.tobytes())


def decode_mask(blob: bytes, frame_size: tuple[int, int]) -> CroppedMask:
    """Raise zlib.error or ValueError unless `blob` encodes a mask in a frame of `frame_size` (width, height)."""
    frame_width, frame_height = frame_size
    decompressor = zlib.decompressobj()
    content = decompressor.decompress(blob, _HEADER.size + (frame_width // 8 + 1) * frame_height + 1)
    if not decompressor.eof or len(content) < _HEADER.size:
        raise ValueError("the mask is truncated, or is larger than its frame")
    left, top, width, height = _HEADER.unpack_from(content)
    if left + width > frame_width or top + height > frame_height:
        raise ValueError("the mask is outside its frame")
    rows = np.frombuffer(content, np.uint8, offset=_HEADER.size).reshape(height, (width + 7) // 8)
    return CroppedMask(left, top, np.unpackbits(np.bitwise_xor.accumulate(rows), axis=1, count=width).view(bool))


class MaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def is_enabled(self) -> bool:
        return bool(self._database.query("SELECT has_masks FROM video")[0][0])

    def enable(self) -> None:
        """Mark the masks of all filled rows as pending. From then on, saving a span marks its own."""
        with self._database.transaction() as connection:
            connection.execute("UPDATE video SET has_masks = 1")
            connection.execute(f"INSERT INTO pending_masks SELECT track, frame FROM boxes WHERE {IS_MASKED}")

    def iterate_masks(self, frames: range, track_id: int | None) -> Iterator[tuple[int, int, CroppedMask]]:
        """Yield (frame, id, mask) by frame and then id. Each mask is decoded when it is reached."""
        sql = (
            "SELECT frame, track, pixels FROM boxes CROSS JOIN masks USING (track, frame) "
            f"WHERE {select_frames(track_id)} AND state IN ('keyframe', 'tracked') ORDER BY frame, track"
        )
        info = self._database.get_video_info()
        for frame, each_id, blob in self._database.query(sql, frames.start, frames.stop, track_id):
            with self._database.translate_decoding_errors(f"mask of track {each_id} in frame {frame}", _REMEDY):
                mask = decode_mask(blob, (info.width, info.height))
            yield frame, each_id, mask

    def count_pending_masks(self, pending_spans: Iterable[Span]) -> int:
        """Return the number of masks that are pending in filled rows, plus the most that `pending_spans` can add."""
        if not self.is_enabled:
            return 0
        ((count,),) = self._database.query("SELECT count(*) FROM pending_masks")
        return int(count) + sum(len(span.frames) for span in pending_spans if span.has_boxes)

    def find_pending_frame(self, start: int) -> int | None:
        """Return the first frame from `start` on that has a pending mask, or else the first of all."""
        sql = "SELECT coalesce((SELECT min(frame) FROM pending_masks WHERE frame >= ?), "
        frame: int | None = self._database.query(f"{sql}(SELECT min(frame) FROM pending_masks))", start)[0][0]
        return frame

    def get_pending_frames(self, frames: range) -> dict[int, set[int]]:
        """Return, by track id, those of `frames` whose mask is pending."""
        pending_frames: dict[int, set[int]] = {}
        sql = "SELECT track, frame FROM pending_masks WHERE frame >= ? AND frame < ?"
        for track_id, frame in self._database.query(sql, frames.start, frames.stop):
            pending_frames.setdefault(track_id, set()).add(frame)
        return pending_frames

    def get_boxes(self, track_id: int, frames: range) -> dict[int, tuple[Box, bool]]:
        """Return, in order of frame, the box of each row that has or needs a mask, and whether it is a keyframe."""
        sql = (
            "SELECT frame, state = 'keyframe', x, y, w, h FROM boxes "
            f"WHERE track = ? AND frame >= ? AND frame < ? AND {IS_MASKED} ORDER BY frame"
        )
        rows = self._database.query(sql, track_id, frames.start, frames.stop)
        return {frame: (Box(*box), bool(is_keyframe)) for frame, is_keyframe, *box in rows}

    def save_masks(self, track_id: int, blobs: Mapping[int, bytes]) -> None:
        """Store results of `encode_mask`, by frame."""
        rows = [(track_id, frame, blob) for frame, blob in blobs.items()]
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO masks VALUES (?, ?, ?)", rows)
            connection.executemany("DELETE FROM pending_masks WHERE track = ? AND frame = ?", [row[:2] for row in rows])
