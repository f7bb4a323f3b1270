"""The contract of every stored source, and behavior specific to files and image directories."""

import threading
from fractions import Fraction

import cv2
import numpy as np
import pytest

from mstrack import open_video
from tests.synthetic import corrupt_file, encode_video, make_numbered_frame, read_frame_number

FRAME_COUNT = 60
IMAGES = [make_numbered_frame(index) for index in range(FRAME_COUNT)]
VARIABLE_TIMESTAMPS = np.cumsum([0, *np.random.default_rng(0).choice([20, 40, 130], FRAME_COUNT - 1)])
QUIET_X265 = {"x265-params": "log-level=none"}
SOURCES = {
    "h264.mp4": {},
    "open-gop.mp4": {"options": {"x264-params": "open-gop=1"}},
    "hevc.mp4": {"codec": "libx265", "options": QUIET_X265},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "10-bit.mkv": {"pixel_format": "yuv420p10le"},
    "h264.ts": {},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "late-start.ts": {"timestamps": 90_000 + 40 * np.arange(FRAME_COUNT)},
    "variable.mp4": {"timestamps": VARIABLE_TIMESTAMPS},
    "variable.mkv": {"timestamps": VARIABLE_TIMESTAMPS},
    "raw.h264": {},
    "raw.hevc": {"codec": "libx265", "options": QUIET_X265},
    "dïrectory": {},
}


def write_images(directory, names):
    directory.mkdir(exist_ok=True)
    for name, image in zip(names, IMAGES, strict=False):
        cv2.imencode(".png", image)[1].tofile(directory / name)
    return directory


@pytest.fixture(scope="module", params=SOURCES)
def video(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / request.param
    if path.suffix:
        return open_video(encode_video(path, IMAGES, **SOURCES[request.param]))
    return open_video(write_images(path, [f"frame{index}.png" for index in range(FRAME_COUNT)]), fps=25)


def test_reads_every_frame_in_order(video, caplog):
    frames = list(video)
    assert len(video) == FRAME_COUNT
    assert (
        [frame.index for frame in frames]
        == [read_frame_number(frame.image) for frame in frames]
        == list(range(FRAME_COUNT))
    )
    assert frames[0].image.shape == (video.height, video.width, 3) == (96, 160, 3)
    assert frames[0].image[-8, 8].tolist() == pytest.approx([0, 0, 255], abs=25)
    assert not caplog.text


def test_timestamps_come_from_the_file_and_start_at_zero(video):
    expected = VARIABLE_TIMESTAMPS / 1000 if video.path.stem == "variable" else np.arange(FRAME_COUNT) / 25
    assert [frame.time for frame in video] == pytest.approx(expected, abs=1e-6)
    assert video.index_of(f"{expected[31]:.3f}s") == video.index_of(f"0:{expected[31] - 0.01:.3f}") == 31


def test_seeking_matches_sequential_reading(video):
    frames = list(video)
    for index in np.random.default_rng(0).permutation(FRAME_COUNT).tolist():
        np.testing.assert_array_equal(video.frame(index).image, frames[index].image)
    assert [frame.index for frame in video.frames(23, 40)] == list(range(23, 40))


def test_a_frame_past_the_end_is_refused(video):
    with pytest.raises(ValueError, match="frames 0 to 59"):
        video.frame(FRAME_COUNT)


def test_closing_the_iterator_ends_the_prefetch_thread(video):
    before, frames = threading.active_count(), video.frames()
    next(frames)
    frames.close()
    assert threading.active_count() == before


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation_and_mirroring_are_applied(tmp_path, degrees, mirror):
    path = encode_video(
        tmp_path / "a.mp4", IMAGES[5:8], configure_stream=lambda stream: stream.set_display_rotation(degrees, mirror)
    )
    expected = np.rot90(IMAGES[5], degrees // 90)[:, :: -1 if mirror else 1]
    assert cv2.absdiff(open_video(path).frame(0).image, expected.copy()).mean() < 6


def test_pixel_aspect_ratio_is_applied(tmp_path):
    def set_pixel_aspect(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    assert open_video(encode_video(tmp_path / "a.mp4", IMAGES[:3], configure_stream=set_pixel_aspect)).frame(
        1
    ).image.shape == (
        96,
        240,
        3,
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.m2ts", "a.mkv", "a.flv"])
def test_frames_after_damage_keep_their_indices(tmp_path, caplog, name):
    path = encode_video(tmp_path / name, [make_numbered_frame(index) for index in range(240)])
    original, packet_size = path.read_bytes(), {".ts": 188, ".m2ts": 192}.get(path.suffix)
    for trial, start in enumerate(np.linspace(0.3, 0.5, 20)):  # FFmpeg notices damage at some offsets only
        path.write_bytes(original)
        if packet_size and trial % 2:  # packets lost on a network
            offset = int(start * len(original)) // packet_size * packet_size
            path.write_bytes(original[:offset] + original[offset + 61 * packet_size :])
        else:
            corrupt_file(path, start, start + 0.1)
        caplog.clear()
        frames = list(open_video(path))
        assert "damaged" in caplog.text
        assert len(frames) < 240
        assert [(frame.index, read_frame_number(frame.image)) for frame in frames[-50:]] == [
            (index, index) for index in range(190, 240)
        ]


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts", "a.mkv", "a.flv"])
def test_timestamp_gap_in_an_intact_file_is_not_damage(tmp_path, caplog, name):
    timestamps = np.delete(40 * np.arange(FRAME_COUNT + 4), [20, 21, 22, 40])
    video = open_video(encode_video(tmp_path / name, IMAGES, timestamps=timestamps, audio_codec="aac"))
    assert video.times == pytest.approx(timestamps / 1000)
    assert not caplog.text


def test_stream_cut_in_mid_gop_starts_at_its_first_decodable_frame(tmp_path):
    path = encode_video(tmp_path / "a.ts", IMAGES)
    content = path.read_bytes()
    path.write_bytes(content[len(content) // 188 // 3 * 188 :])
    video = open_video(path)
    assert [read_frame_number(frame.image) - frame.index for frame in video] == [FRAME_COUNT - len(video)] * len(video)


def test_image_directory_ignores_unrelated_files(tmp_path):
    write_images(tmp_path, [f"Shot_{index + 1}.{'PNG' if index % 2 else 'png'}" for index in range(12)])
    write_images(tmp_path, ["cover.png", "._Shot_1.png", "notes.txt"])
    assert [read_frame_number(frame.image) for frame in open_video(tmp_path)] == list(range(12))


@pytest.mark.parametrize("other", ["mask{}.png", "{}.bmp"])
def test_image_directory_with_two_sequences_is_rejected(tmp_path, other):
    for pattern in "{}.png", other:
        write_images(tmp_path, [pattern.format(index) for index in range(4)])
    with pytest.raises(ValueError, match="more than one sequence"):
        open_video(tmp_path)


def test_image_directory_skips_a_corrupt_image(tmp_path, caplog):
    write_images(tmp_path, [f"{index}.png" for index in range(4)]).joinpath("2.png").write_text("no")
    assert [frame.index for frame in open_video(tmp_path)] == [0, 1, 3]
    assert "skipped frame 2" in caplog.text
