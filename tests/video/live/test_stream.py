"""Pacing, reconnection and size changes of network streams, from servers on loopback."""

import itertools
import signal
import subprocess
import threading
import time

import av
import numpy as np
import pytest

import mstrack
from mstrack.video.live import stream
from tests.synthetic import encode_video, make_command, make_numbered_frame, read_frame_number
from tests.video.live.servers import CameraServer, SegmentServer

FPS = 25
pytestmark = pytest.mark.filterwarnings("error:The demuxer did not use")


def encode_segments(directory, segment_count, segment_seconds=1):
    """Return MPEG-TS segments of one video, whose frames show their indices."""
    frame_count = segment_seconds * FPS
    images = [make_numbered_frame(index) for index in range(segment_count * frame_count)]
    options = {"g": str(frame_count), "sc_threshold": "0"}
    path = encode_video(directory / "all.ts", images, options=options)
    with av.open(path) as container:
        offsets = [packet.pos for packet in container.demux() if packet.is_keyframe and packet.size]
    content = path.read_bytes()
    tables = content[: offsets[0]]
    return [tables + content[start:stop] for start, stop in itertools.pairwise([*offsets, len(content)])]


def read_stream(url, on_number=lambda _: None):
    """Return the number on each frame, its time and its arrival, with no LiveFeed to drop frames under CPU load."""
    records = []
    for _, seconds, image in stream.StreamReader(url, url, lambda _: None, threading.Event()).read_frames():
        records.append((read_frame_number(image), seconds, time.monotonic()))
        if on_number(records[-1][0]):
            break
    return map(list, zip(*records, strict=True))


@pytest.mark.parametrize("is_live", [True, False])
def test_hls_keeps_its_frames_and_ends_with_the_playlist(tmp_path, caplog, is_live):
    with (
        SegmentServer(encode_segments(tmp_path, 6), 1, is_live=is_live, latency=0.15) as server,
        mstrack.LiveFeed(f"{server.url}/a.m3u8") as source,
    ):
        frames = list(source)
    numbers = [read_frame_number(frame.image) for frame in frames]
    assert numbers == sorted(set(numbers))
    assert (numbers[0], numbers[-1]) == (FPS if is_live else 0, 149)
    assert len(numbers) > 0.95 * (150 - numbers[0])
    assert frames[-1].arrival - frames[0].arrival == pytest.approx((149 - numbers[0]) / FPS, rel=0.2)
    assert "Reconnecting" not in caplog.text
    if not is_live:
        assert [frame.time * FPS for frame in frames] == pytest.approx(numbers)


def test_ctrl_c_exits_cleanly_while_waiting_for_a_segment(tmp_path):
    with SegmentServer(encode_segments(tmp_path, 5), 1, is_live=True) as server:
        server.max_segment_count = 3
        command_line = make_command("live", f"{server.url}/a.m3u8", "--no-window", "--box=40,30,40,32")
        with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=10)
    assert process.returncode == 0, errors


def test_a_finished_playlist_has_continuous_times_when_timestamps_restart(tmp_path):
    with SegmentServer(encode_segments(tmp_path, 2) * 2, 1, is_live=False) as server:
        numbers, times, _ = read_stream(f"{server.url}/a.m3u8")
    assert numbers == [*range(50)] * 2
    assert times == pytest.approx(np.arange(100) / FPS)


def test_a_segment_may_be_longer_than_the_read_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "NETWORK_TIMEOUT", 0.7)
    with SegmentServer(encode_segments(tmp_path, 4, 2), 2, is_live=True) as server:
        numbers, _, arrivals = read_stream(f"{server.url}/a.m3u8")
    assert numbers == list(range(50, 200))
    assert np.diff(arrivals).max() < 0.25


def test_a_reconnected_playlist_repeats_no_frame(tmp_path):
    with SegmentServer(encode_segments(tmp_path, 5), 1, is_live=True) as server:
        server.max_segment_count = 3

        def interrupt_server(number):
            if number == 30:
                server.is_available = False
                threading.Timer(2.5, vars(server).update, [{"is_available": True, "max_segment_count": 4}]).start()
            return number == 90

        numbers, _, _ = read_stream(f"{server.url}/a.m3u8", interrupt_server)
        server.max_segment_count = 5
    assert numbers == list(range(25, 91))


def test_a_bursty_http_stream_is_paced(tmp_path):
    with SegmentServer(encode_segments(tmp_path, 4), 1, is_live=True) as server:
        numbers, _, arrivals = read_stream(f"{server.url}/burst", lambda number: number == 90)
    assert numbers == list(range(91))
    assert np.percentile(np.diff(arrivals), 10) > 0.5 / FPS


@pytest.mark.parametrize(("scheme", "ffmpeg_frame_delay"), [("http", 1), ("rtsp", 2)])
def test_mjpeg_and_rtsp_have_no_added_delay(scheme, ffmpeg_frame_delay):
    with (
        CameraServer([make_numbered_frame(index) for index in range(256)], scheme) as server,
        mstrack.LiveFeed(server.url) as source,
    ):
        time.sleep(0.3)  # for the frames that were buffered while FFmpeg probed the format
        lags = [server.frame_index - read_frame_number(frame.image) for frame in itertools.islice(source, 20)]
    assert np.median(lags) <= ffmpeg_frame_delay


@pytest.mark.parametrize("reconnects", [False, True])
@pytest.mark.parametrize(("shape", "expected_box"), [((120, 120), (40, 0, 240, 240)), ((40, 160), (0, 80, 320, 80))])
def test_a_frame_of_another_aspect_ratio_is_padded(reconnects, shape, expected_box):
    with CameraServer([np.zeros((240, 320, 3), np.uint8)], "http") as server, mstrack.LiveFeed(server.url) as source:
        server.is_available = not reconnects
        time.sleep(0.2)
        server.images, server.is_available = [np.full((*shape, 3), 255, np.uint8)], True
        image = next(frame.image for frame in source if frame.image.max() > 128)
    x, y, width, height = expected_box
    expected = np.zeros((240, 320, 3), np.uint8)
    expected[y : y + height, x : x + width] = 255
    np.testing.assert_allclose(image, expected, atol=3)
