"""Reading frames as YUV planes."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, ColorTrc

from mstrack import open_video
from mstrack.video.encoding import select_encoding
from mstrack.video.planar import view_planes
from mstrack.video.writer import PlanarWriter
from tests.synthetic import encode_video, make_numbered_frame

IMAGES = [make_numbered_frame(index) for index in range(3)]


def reencode(path):
    video, output = open_video(path), path.with_name("output.mp4")
    with PlanarWriter(output, video.planar_format, video.fps, select_encoding(".mp4", 1)) as writer:
        for frame in video.read_planar_frames():
            writer.write_planes(frame.image, frame.time)
    return output


def assert_same_images(path, output):
    for frame, copy in zip(open_video(path), open_video(output), strict=True):
        height, width = frame.image.shape[:2]
        assert copy.image.shape[:2] == pytest.approx((height, width), abs=1)
        assert cv2.absdiff(frame.image, copy.image[:height, :width]).mean() < 3


def test_planes_are_copies_of_those_of_the_decoder(tmp_path):
    with av.open(path := encode_video(tmp_path / "a.mp4", IMAGES)) as container:
        decoded = list(container.decode(video=0))
    for frame, expected in zip(open_video(path).read_planar_frames(), decoded, strict=True):
        for plane, expected_plane in zip(frame.image.planes, view_planes(expected), strict=True):
            assert np.array_equal(plane, expected_plane)
            plane.fill(0)  # later frames are predicted from the decoder's own


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("aspect", [Fraction(1), Fraction(3, 2)])
def test_planes_are_upright_and_keep_their_pixel_aspect(tmp_path, degrees, is_mirrored, aspect):
    def set_geometry(stream):
        stream.set_display_rotation(degrees, is_mirrored)
        stream.cctx.sample_aspect_ratio = aspect

    video = open_video(encode_video(tmp_path / "a.mp4", IMAGES, configure_stream=set_geometry))
    (frame,) = video.read_planar_frames(2)
    assert video.planar_format[:2] == (((96, 160 * aspect), 1) if degrees % 180 else ((160, 96), aspect))
    image = frame.image.frame.to_ndarray(width=video.width, height=video.height, format="bgr24")
    assert cv2.absdiff(image, video.frame(2).image).mean() < 3


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "tags"),
    [
        ("a.mp4", "libx264", "yuv420p", {"colorspace": 1}),
        ("a.mp4", "libx264", "yuv420p", {"colorspace": 6, "color_range": ColorRange.JPEG}),
        ("a.avi", "mjpeg", "yuvj422p", {}),
        ("a.mkv", "ffv1", "yuv444p10le", {"colorspace": 9}),
        ("a.mkv", "ffv1", "yuv420p10le", {"colorspace": 9, "color_trc": ColorTrc.ARIB_STD_B67}),
        ("a.mkv", "ffv1", "gray16le", {}),
        ("a.mov", "png", "rgb24", {}),
    ],
)
def test_colors_survive_encoding(tmp_path, name, codec, pixel_format, tags):
    def set_tags(stream):
        for tag, value in tags.items():
            setattr(stream.cctx, tag, value)

    path = encode_video(tmp_path / name, IMAGES, codec, pixel_format=pixel_format, configure_stream=set_tags)
    assert_same_images(path, reencode(path))


def test_odd_and_changing_sizes(tmp_path):
    path = encode_video(tmp_path / "a.mkv", [image[:95, :159] for image in IMAGES], "ffv1")
    assert_same_images(path, reencode(path))
    parts = [
        encode_video(tmp_path / "a.ts", [image[:, :width] for image in IMAGES]).read_bytes() for width in (160, 96)
    ]
    (path := tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert_same_images(path, reencode(path))
