"""Mapping frame indices to timestamps, from a file's packets and without decoding them."""

import array
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from mstrack.core.arrays import Array
from mstrack.video.bitstream import create_frame_predicate
from mstrack.video.mpegts import find_concatenation_points, has_packet_loss

MAX_PACKET_OVERHEAD = 512  # bytes that Matroska or FLV may spend between two packets; more means skipped damage
MAX_LOST_FRAME_COUNT = 100_000  # frames; a longer jump is a broken timestamp, not lost time
MAX_FLAG_OFFSET = 2  # packets by which FFmpeg's parser may set the corrupt flag ahead of a discontinuity
COLUMN_COUNT = 5  # of a packet row: PTS, DTS, byte position, is_keyframe, is_discard
UNKNOWN = -(2**63)  # a missing PTS, DTS or byte position


@dataclass(frozen=True)
class Timeline:
    """Timestamps are in the stream's time base."""

    frame_count: int
    timestamps: Array | None
    """The PTS of each frame. None if the file has no usable ones, so that frames can only be counted."""
    keyframes: Array
    """(n, 2): the PTS and DTS of each keyframe."""
    unrepaired: Timeline | None = None
    """For a damaged file: the timeline of its remaining packets, without placeholders for lost frames."""
    missing_frames: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Sorted indices that have no image."""


class _PacketTable(NamedTuple):
    rows: Array
    """(n, COLUMN_COUNT), in decoding order."""
    starts_frame: Array
    """(n,) bool: False for a second field or a hidden reference frame."""
    before_gap: Array
    """(n,) bool: True if bytes that belong to no packet follow."""
    before_skipped_bytes: Array
    """(n,) bool: as `before_gap`, unless the bytes are side data such as an alpha plane."""
    is_corrupt: Array
    """(n,) bool: the demuxer's flag."""
    has_errors: bool
    """Whether demuxing failed, or skipped bytes before the first packet."""


def scan_timeline(
    path: Path, container: InputContainer, stream: av.VideoStream, first_pts: int | None
) -> tuple[Timeline, list[Timeline]]:
    """Return the timeline of `stream` from its first decodable frame, at `first_pts`, and its legacy timelines.

    The legacy timelines are the numberings of mstrack 0.2, which stored projects may use. They count every packet as
    a frame, and large side data as damage.
    """
    table = _read_packet_table(container, stream)
    # AVI stores only the decoding order, so its timestamps are guesses once frames are reordered.
    if container.format.name == "avi" and stream.cctx.has_b_frames:
        first_pts = None
    transport = (path, stream.id) if container.format.name == "mpegts" else None
    frame_rows = table.rows[table.starts_frame]
    has_errors = table.has_errors or bool(table.is_corrupt.any())
    is_damaged = has_errors or bool(table.before_skipped_bytes.any())
    timeline = _build_timeline(
        frame_rows, table.before_skipped_bytes[table.starts_frame], is_damaged, first_pts, transport
    )
    legacy = timeline
    if not table.starts_frame.all() or (table.before_gap != table.before_skipped_bytes).any():
        is_damaged = has_errors or bool(table.before_gap.any())
        legacy = _build_timeline(table.rows, table.before_gap, is_damaged, first_pts, transport)
    legacy_timelines = [_mark_missing_frames(variant, frame_rows) for variant in (legacy, legacy.unrepaired) if variant]
    has_every_frame = not (table.has_errors or len(timeline.missing_frames))
    if transport and timeline.unrepaired and has_every_frame and _is_intact_concatenation(table, *transport):
        timeline = replace(timeline, unrepaired=None)
    return timeline, legacy_timelines


def _is_intact_concatenation(table: _PacketTable, path: Path, pid: int) -> bool:
    """Return whether an MPEG-TS file's packets are flagged as corrupt only because complete files were concatenated."""
    positions = np.maximum.accumulate(table.rows[:, 2])
    points = find_concatenation_points(path, pid, np.unique(positions[positions != UNKNOWN]))
    if not points:
        return False
    explained_indices = positions.searchsorted(points)[:, None] - np.arange(MAX_FLAG_OFFSET + 1)
    return bool(np.isin(np.flatnonzero(table.is_corrupt), explained_indices).all())


def _build_timeline(
    packets: Array, before_gap: Array, is_damaged: bool, first_pts: int | None, transport: tuple[Path, int] | None
) -> Timeline:
    """Number `packets`, with placeholders for lost frames. `transport` is an MPEG-TS file's path and stream id."""
    unrepaired = timeline = _rank_packets(packets, first_pts)
    if unrepaired.timestamps is None and before_gap.any():  # damage that begins in a packet header can corrupt its PTS
        timeline = _rank_packets(packets[~before_gap], first_pts)
    if timeline.timestamps is None:
        return replace(unrepaired, unrepaired=unrepaired) if is_damaged else unrepaired
    timestamps = _with_lost_frames(timeline.timestamps)
    if len(timestamps) > timeline.frame_count and transport:
        is_damaged = is_damaged or has_packet_loss(*transport, _find_timestamp_gaps(packets))
    if not is_damaged:
        return unrepaired
    return Timeline(
        len(timestamps),
        timestamps,
        timeline.keyframes,
        unrepaired,
        np.flatnonzero(~np.isin(timestamps, timeline.timestamps)),
    )


def _mark_missing_frames(timeline: Timeline, frame_rows: Array) -> Timeline:
    """Return `timeline` with the indices that match none of `frame_rows` added to its `missing_frames`."""
    if timeline.timestamps is None:
        missing_frames = np.arange(len(frame_rows), timeline.frame_count)
    else:
        missing_frames = np.flatnonzero(~np.isin(timeline.timestamps, frame_rows[:, 0]))
    return replace(timeline, missing_frames=np.union1d(timeline.missing_frames, missing_frames))


def _read_packet_table(container: InputContainer, stream: av.VideoStream) -> _PacketTable:
    rows, starts_frame, has_errors = array.array("q"), array.array("b"), False
    before_gap, before_skipped_bytes, is_corrupt = [], [], array.array("b")
    packet_starts_frame = create_frame_predicate(stream)
    # These demuxers skip damage silently: it shows only as bytes that belong to no packet of any stream.
    checks_byte_gaps = container.format.name in ("matroska,webm", "flv")
    previous_packet, previous_end = None, 0
    try:
        for packet in container.demux(*(() if checks_byte_gaps else (stream,))):
            if checks_byte_gaps and packet.pos is not None:
                if previous_packet is not None and (excess := packet.pos - previous_end - MAX_PACKET_OVERHEAD) > 0:
                    row_indices = [len(starts_frame) - 1] if starts_frame else []
                    has_errors |= not row_indices
                    before_gap += row_indices
                    if excess > sum(side_data.data_size for side_data in previous_packet.iter_sidedata()):
                        before_skipped_bytes += row_indices
                previous_packet, previous_end = packet, packet.pos + packet.size
            if packet.stream_index == stream.index and packet.size:
                is_corrupt.append(packet.is_corrupt)
                rows.extend(UNKNOWN if value is None else value for value in (packet.pts, packet.dts, packet.pos))
                rows.extend((packet.is_keyframe, packet.is_discard))
                starts_frame.append(packet_starts_frame(packet))
    except av.FFmpegError:
        has_errors = True
    indices = np.arange(len(starts_frame))
    return _PacketTable(
        np.frombuffer(rows, np.int64).reshape(-1, COLUMN_COUNT),
        np.frombuffer(starts_frame, bool),
        np.isin(indices, before_gap),
        np.isin(indices, before_skipped_bytes),
        np.frombuffer(is_corrupt, bool),
        has_errors,
    )


def _rank_packets(packets: Array, first_pts: int | None) -> Timeline:
    """Index the frames of `packets` by the rank of their PTS, or only count them if their timestamps are unusable."""
    pts, dts, _, is_keyframe, is_discard = packets.T
    displayed_pts, has_dts = pts[is_discard == 0], dts != UNKNOWN
    timestamps = np.unique(displayed_pts)
    # Raw streams have no timestamps, and concatenated files restart theirs.
    restarts = (has_dts[1:] & (dts[1:] < dts[:-1])).any()
    if UNKNOWN in pts or restarts or len(timestamps) < len(displayed_pts) or first_pts not in timestamps:
        return Timeline(len(packets), None, np.empty((0, 2), np.int64))
    timestamps, keyframes = (
        timestamps[timestamps >= first_pts],
        np.c_[pts, np.where(has_dts, dts, pts)][is_keyframe == 1],
    )
    return Timeline(len(timestamps), timestamps, keyframes[keyframes[:, 0].argsort()])


def _find_timestamp_gaps(packets: Array) -> list[tuple[int, int]]:
    """Return the byte positions of each two consecutive `packets` whose DTS interval is over 1.5 times the median."""
    dts, positions = packets[(packets[:, 1:3] != UNKNOWN).all(axis=1), 1:3].T
    intervals = np.diff(dts)
    indices = np.flatnonzero(intervals > 1.5 * np.median(intervals)) if len(intervals) else ()
    return [(positions[index], positions[index + 1]) for index in indices]


def _with_lost_frames(timestamps: Array) -> Array:
    """Insert timestamps for lost frames, so that later frames keep their indices. It requires a constant rate."""
    intervals = np.diff(timestamps)
    if len(intervals) == 0:
        return timestamps
    is_regular = np.abs(intervals / np.median(intervals) - 1) < 0.1
    if is_regular.mean() < 0.8:
        return timestamps
    indices = np.r_[0, np.cumsum(np.maximum(np.round(intervals / intervals[is_regular].mean()), 1))]
    if indices[-1] > len(timestamps) + MAX_LOST_FRAME_COUNT:
        return timestamps
    return np.interp(np.arange(indices[-1] + 1), indices, timestamps).round().astype(np.int64)
