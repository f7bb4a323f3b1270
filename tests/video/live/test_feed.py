"""Frame delivery and open errors of LiveFeed."""

import time
import traceback

import numpy as np
import pytest

import mstrack
from tests.synthetic import (
    assert_command_failed,
    corrupt_file,
    encode_video,
    make_linear_motion_clip,
    make_numbered_frame,
    read_frame_number,
    run_mstrack,
)
from tests.video.live.servers import CameraServer

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))


def test_a_slow_consumer_gets_the_newest_frame_and_none_twice(tmp_path):
    received = []
    with mstrack.LiveFeed(
        encode_video(tmp_path / "a.mp4", [make_numbered_frame(index) for index in range(40)])
    ) as source:
        for frame in source:
            received.append((frame.index, read_frame_number(frame.image), frame.time * 25))
            time.sleep(0.2)
    indices = [index for index, _, _ in received]
    np.testing.assert_allclose(received, np.repeat([indices], 3, 0).T)
    assert (indices[0], indices[-1], sorted(set(indices))) == (0, 39, indices)
    assert source.dropped == 40 - len(received) > 20


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_authentication_failure_is_reported_without_the_password(scheme):
    with CameraServer(FRAMES, scheme) as server:
        url = server.url.replace("s3cret", "hunter2")
        with pytest.raises(ValueError, match="401") as error_info:
            mstrack.LiveFeed(url)
    assert "hunter2" not in "".join(traceback.format_exception(error_info.value))
    for arguments in ("track", url, "--box=1,1,9,9"), ("live", url.replace("//", "/"), "--no-window", "--box=1,1,9,9"):
        result = run_mstrack(*arguments)
        assert_command_failed(result, "127.0.0.1")
        assert "hunter2" not in result.stderr


def test_frame_indices_and_times_after_damage_match_open_video(tmp_path):
    path = encode_video(
        tmp_path / "a.mkv", [make_numbered_frame(index) for index in range(60)], "mjpeg", pixel_format="yuvj420p"
    )
    corrupt_file(path)
    expected = {frame.index: (frame.time, read_frame_number(frame.image)) for frame in mstrack.open_video(path)}
    with mstrack.LiveFeed(path) as source:
        actual = {frame.index: (frame.time, read_frame_number(frame.image)) for frame in source}
    assert len(expected) < 60
    assert max(actual) == 59
    assert actual.items() <= expected.items()
