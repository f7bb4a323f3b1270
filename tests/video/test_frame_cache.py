"""Random access through FrameCursor and FrameCache."""

import errno
import tempfile
from contextlib import closing

import numpy as np
import pytest

import mstrack
from mstrack.video import file, frame_cache, frame_spill, prefetch
from mstrack.video.frame_cache import FrameCache, FrameCursor
from tests.synthetic import BlankVideo, encode_video, make_numbered_frame, read_frame_number


class DamagedVideo(BlankVideo):
    """Omits `damaged_indices`, and records the start index of each read."""

    def __init__(self, damaged_indices=()):
        super().__init__(8, 8, 100)
        self.damaged_indices, self.seeks = damaged_indices, []

    def _read(self, start, stop):
        self.seeks.append(start)
        yield from (frame for frame in super()._read(start, stop) if frame.index not in self.damaged_indices)


def generate_ranges(frame_count, max_length):
    for start, length in np.random.default_rng(0).integers((0, 1), (frame_count, max_length + 1), (60, 2)).tolist():
        yield range(start, min(start + length, frame_count))


def test_random_reads_return_the_right_images_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_cache, "MAX_SKIP_COUNT", 5)
    video = mstrack.open_video(encode_video(tmp_path / "a.mp4", [make_numbered_frame(index) for index in range(40)]))
    with closing(FrameCache(video)) as cache:
        for indices in generate_ranges(40, 7):
            assert [read_frame_number(frame.image) for frame in cache.read_frames(indices)] == list(indices)
            assert len(cache._frames) <= 7


def test_random_reads_omit_only_the_damaged_frames():
    damaged_indices = {*range(0, 100, 7), *range(40, 55), *range(92, 100)}
    with closing(FrameCache(DamagedVideo(damaged_indices))) as cache:
        for indices in generate_ranges(100, 20):
            assert [frame.index for frame in cache.read_frames(indices)] == sorted({*indices} - damaged_indices)


def test_only_a_backward_or_long_jump_seeks():
    video = DamagedVideo({9})
    with closing(FrameCache(video)) as cache:
        for start, stop in (0, 10), (2, 5), (5, 15), (15, 20), (40, 45), (80, 85), (79, 81):
            assert cache.read_frames(range(start, stop))[0].index == start
    assert video.seeks == [0, 80, 79]


def read_backward(video, monkeypatch):
    """Read `video` backward through a cache of 5 frames, check its images, and return the count of decoded frames."""
    expected_images = {frame.index: frame.image for frame in video}
    monkeypatch.setattr(frame_cache, "MAX_CACHE_FRAME_COUNT", 5)
    decoded, decode = [], file.decode_packets
    monkeypatch.setattr(file, "decode_packets", lambda *args: (decoded.append(0) or each for each in decode(*args)))
    images, stop = {}, len(video)
    with closing(FrameCache(video)) as cache:
        while stop:
            chunk = cache.select_last_chunk(range(stop))
            stop = chunk.start
            images |= {frame.index: frame.image for frame in cache.read_frames(chunk, range(stop))}
    np.testing.assert_equal(images, expected_images)
    return len(decoded)


def open_long_gop_video(path, pixel_format="yuv420p", **options):
    images = list(np.random.default_rng(0).integers(256, size=(80, 24, 38, 3), dtype=np.uint8))
    options = {"g": "40", "sc_threshold": "0"} | options
    return mstrack.open_video(encode_video(path, images, pixel_format=pixel_format, options=options))


@pytest.mark.parametrize(
    ("name", "pixel_format", "options"),
    [
        ("a.mp4", "yuv420p", {}),
        ("a.mp4", "yuvj420p", {}),
        ("a.mkv", "yuv444p10le", {"x264-params": "colormatrix=bt2020nc:colorprim=bt2020:transfer=smpte2084"}),
        ("a.mp4", "yuv420p", {"x264-params": "tff=1"}),
        ("a.mp4", "yuv420p", {"x264-params": "tff=1:sar=4/3"}),
        ("a.mp4", "yuv420p10le", {"x264-params": "chromaloc=2:sar=4/3"}),
        ("a.mp4", "yuv420p10le", {}),
        ("a.h264", "yuv420p", {}),
    ],
)
def test_backward_reads_of_long_gops_are_exact_and_decode_once(tmp_path, monkeypatch, name, pixel_format, options):
    video = open_long_gop_video(tmp_path / name, pixel_format, **options)
    assert read_backward(video, monkeypatch) <= 80 + prefetch.DEPTH + 2


def test_damaged_frames_are_not_decoded_again(tmp_path, monkeypatch):
    video, decode = open_long_gop_video(tmp_path / "a.mp4"), file.decode_packets
    damaged_timestamps = set(video.timeline.timestamps[[10, 11, 39, 50]].tolist())
    monkeypatch.setattr(
        file, "decode_packets", lambda *args: (each for each in decode(*args) if each.pts not in damaged_timestamps)
    )
    assert read_backward(video, monkeypatch) <= 80 + prefetch.DEPTH + 2


@pytest.mark.parametrize("max_bytes", [0, 50_000])
def test_frames_past_the_spill_limit_are_decoded_again(tmp_path, monkeypatch, max_bytes):
    monkeypatch.setattr(frame_spill, "MAX_SPILL_BYTES", max_bytes)
    assert read_backward(open_long_gop_video(tmp_path / "a.mp4"), monkeypatch) > 100


def test_frames_are_decoded_again_if_the_disk_is_full(tmp_path, monkeypatch):
    def raise_disk_full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", raise_disk_full)
    assert read_backward(open_long_gop_video(tmp_path / "a.mp4"), monkeypatch) > 100


def test_a_read_can_be_retried_after_an_error(monkeypatch):
    video = DamagedVideo()
    with closing(FrameCursor(video)) as cursor:
        with monkeypatch.context() as patch:
            patch.setattr(video, "damaged_indices", None)
            with pytest.raises(TypeError):
                list(cursor.iterate_frames(range(2)))
        assert [frame.index for frame in cursor.iterate_frames(range(2))] == [0, 1]
