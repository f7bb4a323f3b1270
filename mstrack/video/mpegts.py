"""Detecting packet loss and concatenation in an MPEG transport stream, from its continuity counters."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mstrack.core.arrays import Array

SYNC_BYTE = 0x47
PACKET_SIZE = 188
PACKET_STRIDES = 188, 192, 204  # plain, with a 4-byte timecode prefix (Blu-ray), and with 16 parity bytes
MAX_SCAN_SIZE = 2**24  # bytes checked in each range
PAT_PID = 0  # of the program association table
CHUNK_FRAME_COUNT = 64  # frames whose packets are checked at once


def has_packet_loss(path: Path, pid: int, byte_ranges: Iterable[tuple[int, int]]) -> bool:
    """Return whether packets of stream `pid` are corrupt or missing in any range. FFmpeg does not flag every loss.

    Each of `byte_ranges` is the positions of two transport packets, and includes both.
    """
    for start, end in byte_ranges:
        content = np.fromfile(path, np.uint8, min(end + max(PACKET_STRIDES) - start, MAX_SCAN_SIZE), offset=start)
        if not any(_is_continuous(_split_packets(content, stride), pid) for stride in PACKET_STRIDES):
            return True
    return False


def find_concatenation_points(path: Path, pid: int, frame_positions: Array) -> list[int] | None:
    """Return the byte positions at which stream `pid` restarts because another complete file was appended.

    Return None if the stream has any other discontinuity. `frame_positions` are the increasing byte positions of the
    transport packets that start its frames.
    """
    content, points = np.memmap(path, np.uint8, "r"), []
    boundaries = [*frame_positions[::CHUNK_FRAME_COUNT].tolist(), len(content)]
    for start, end in itertools.pairwise(boundaries):
        for stride in PACKET_STRIDES:
            packets = _split_packets(content[start : end + stride], stride)
            if (packets[:, 0] == SYNC_BYTE).all():
                break
        else:
            return None
        indices = _find_payload_indices(packets, pid)
        for break_index in np.flatnonzero(np.diff(packets[indices, 3]) % 16 != 1):
            before, after = indices[break_index : break_index + 2].tolist()
            if not _is_concatenation(packets[before : after + 1]):
                return None
            points.append(start + after * stride)
    return points


def _is_concatenation(packets: Array) -> bool:
    """Return whether the first of `packets` ends a stream in one file, and the last starts it in the next file.

    A muxer pads the last packet of a frame with stuffing. It starts a file with a PAT, and every counter at 0.
    """
    last_packet, first_packet = packets[0], packets[-1]
    adaptation_field = last_packet[5 : 5 + int(last_packet[4])]
    has_stuffing = last_packet[3] & 0x20 and (len(adaptation_field) <= 1 or adaptation_field[-1] == 0xFF)
    starts_stream = first_packet[1] & 0x40 and first_packet[3] % 16 == 0  # payload_unit_start_indicator
    pat_counters = packets[_find_payload_indices(packets, PAT_PID), 3] % 16
    return bool(has_stuffing and starts_stream and 0 in pat_counters)


def _split_packets(content: Array, stride: int) -> Array:
    """Return the (n, PACKET_SIZE) transport packets of `content`, without timecodes or parity bytes."""
    offset = 4 if stride == 192 else 0
    return content[: len(content) // stride * stride].reshape(-1, stride)[:, offset : offset + PACKET_SIZE]


def _find_payload_indices(packets: Array, pid: int) -> Array:
    """Return the indices of the `packets` of stream `pid` that have a payload, which advances its counter."""
    return np.flatnonzero((packets[:, 1].astype(int) % 32 * 256 + packets[:, 2] == pid) & (packets[:, 3] & 0x10 > 0))


def _is_continuous(packets: Array, pid: int) -> bool:
    counters = packets[_find_payload_indices(packets, pid), 3]
    return bool(len(counters) > 1 and (packets[:, 0] == SYNC_BYTE).all() and (np.diff(counters) % 16 <= 1).all())
