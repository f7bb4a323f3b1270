"""Writing MP4 files."""

import av
import cv2
import numpy as np
import pytest

from mstrack import open_video
from mstrack.video.writer import VideoWriter
from tests.synthetic import encode_video, make_numbered_frame

FRAME_COUNT = 60
IMAGES = [make_numbered_frame(index) for index in range(FRAME_COUNT)]
VARIABLE_TIMESTAMPS = np.cumsum([0, *np.random.default_rng(0).choice([20, 40, 130], FRAME_COUNT - 1)])


def test_writer_preserves_timestamps_and_colors_and_pads_odd_sizes(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", (159, 95), 25) as writer:
        for image, timestamp in zip(IMAGES, VARIABLE_TIMESTAMPS, strict=True):
            writer.write(image[:95, :159], 7 + timestamp / 1000)
    video = open_video(tmp_path / "a.mp4")
    assert video.times == pytest.approx(VARIABLE_TIMESTAMPS / 1000)
    assert cv2.absdiff(video.frame(9).image, IMAGES[9]).mean() < 4
    with av.open(video.path) as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.ts", "mp2")])
def test_writer_keeps_audio_synchronized_for_a_frame_range(tmp_path, name, codec):
    video = open_video(encode_video(tmp_path / name, IMAGES, audio_codec=codec))
    with VideoWriter(tmp_path / "b.mp4", (160, 96), 25, audio_source=video) as writer:
        for frame in video.frames(10, 50):
            writer.write(frame.image, frame.time)
    with av.open(tmp_path / "b.mp4") as container:
        chunks = list(container.decode(audio=0))
    assert next(chunk.time for chunk in chunks if abs(chunk.to_ndarray()).max() > 0.2) == pytest.approx(0.6, abs=0.04)
    assert chunks[-1].time == pytest.approx(1.6, abs=0.06)
