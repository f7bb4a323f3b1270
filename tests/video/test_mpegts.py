"""Concatenated transport streams, whose continuity counters restart."""

import av
import numpy as np
import pytest

from mstrack import open_video
from tests.synthetic import encode_video, make_numbered_frame, read_frame_number

PART_FRAME_COUNT = 80
PACKET_SIZE = 188


def encode_parts(path, start_frames, **options):
    """Return the bytes of one file for each of `start_frames`, which sets its first timestamp."""
    parts = []
    for part_index, start_frame in enumerate(start_frames):
        indices = np.arange(PART_FRAME_COUNT)
        images = [make_numbered_frame(part_index * PART_FRAME_COUNT + index) for index in indices.tolist()]
        parts.append(encode_video(path, images, timestamps=1000 + 40 * (start_frame + indices), **options).read_bytes())
    return parts


def has_flagged_packet(path):
    with av.open(path) as container:
        return any(packet.is_corrupt for packet in container.demux())


def write_concatenation(path, start_frames, codec="libx264", **options):
    """Write concatenated files that FFmpeg flags. One time in 16, the counter is continuous by chance instead."""
    for gop_size in range(12, 20):
        parts = encode_parts(path, start_frames, codec=codec, options={"g": str(gop_size)} | options)
        path.write_bytes(b"".join(parts))
        if has_flagged_packet(path):
            return path
    pytest.fail("FFmpeg flagged no packet")


def read_frame_numbers(path):
    return [(frame.index, read_frame_number(frame.image)) for frame in open_video(path)]


@pytest.mark.parametrize("start_frames", [(0, 80, 160), (0, 0, 0)], ids=["continuous", "restarting"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.ts", {}), ("a.ts", {"bf": "0"}), ("a.m2ts", {}), ("a.ts", {"codec": "mpeg4"})],
)
def test_concatenated_files_are_not_damaged(tmp_path, caplog, name, options, start_frames):
    path = write_concatenation(tmp_path / name, start_frames, **options)
    assert read_frame_numbers(path) == [(index, index) for index in range(240)]
    assert not caplog.text


@pytest.mark.parametrize("start_frames", [(0, 80), (0, 0)], ids=["continuous", "restarting"])
@pytest.mark.parametrize("fault", ["truncated", "lost-packet", "zeroed-packet"])
def test_damage_in_a_concatenated_file_is_reported(tmp_path, caplog, fault, start_frames):
    path = tmp_path / "a.ts"
    first, second = encode_parts(path, start_frames, options={"qp": "10"})
    offset = 6 * PACKET_SIZE  # inside the first keyframe
    if fault == "truncated":
        first = first + first[:offset]  # a third file, which ends inside its first frame
    else:
        second = second[:offset] + bytes(PACKET_SIZE * (fault == "zeroed-packet")) + second[offset + PACKET_SIZE :]
    path.write_bytes(first + second)
    open_video(path)
    assert "damaged" in caplog.text


def test_frames_missing_between_concatenated_files_keep_their_indices(tmp_path, caplog):
    path = write_concatenation(tmp_path / "a.ts", (0, 90))
    assert read_frame_numbers(path) == [(index + 10 * (index >= 80), index) for index in range(160)]
    assert "skipped frames 80 to 89" in caplog.text
