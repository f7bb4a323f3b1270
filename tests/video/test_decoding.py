"""Frame numbering and color conversion for unusual bitstreams."""

import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from mstrack import open_video
from mstrack.video.display import StreamRenderer
from mstrack.video.file import decode_packets
from tests.synthetic import ROOT, corrupt_file, encode_video, make_numbered_frame, read_frame_number
from tests.video import bitstreams

IMAGES = [make_numbered_frame(index) for index in range(40)]
COLORS = np.array([(0, 0, 0), (128, 128, 128), (40, 60, 170), (50, 160, 60), (170, 90, 30), (255, 255, 255)])
LOSSLESS = {"qp": "0"}


def count_packets(path):
    with av.open(str(path)) as container:
        return sum(packet.size > 0 for packet in container.demux())


def read_images(video):
    """Return the images by index, after checking that seeking gives the same ones."""
    images = {frame.index: frame.image for frame in video}
    for index, image in images.items():
        np.testing.assert_array_equal(video.frame(index).image, image)
    return images


def read_as_stream(path):
    images, renderer = [], None
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        for frame in decode_packets(stream, container.demux(stream)):
            renderer = renderer or StreamRenderer(stream, frame)
            images.append(renderer.render_frame(frame, VideoReformatter()))
    return images


def make_frame(planes, pixel_format):
    frame = av.VideoFrame(planes.shape[2], planes.shape[1], pixel_format)
    for plane, values in zip(frame.planes, planes, strict=True):
        np.frombuffer(plane, values.dtype).reshape(len(values), -1)[:, : values.shape[1]] = values
    return frame


def make_color_bars(colors):
    return np.tile(np.repeat(colors, 16, axis=0), (16, 1, 1))


def read_color_bars(path):
    return open_video(path).frame(0).image[8, 8::16].astype(int)


@pytest.mark.parametrize("layout", ["separate", "paired", "mixed"])
@pytest.mark.parametrize("name", ["a.ts", "a.mp4", "a.mkv", "a.h264"])
def test_two_fields_are_one_frame(tmp_path, caplog, name, layout):
    video = open_video(bitstreams.write_field_coded_h264(tmp_path / name, 30, layout=layout), fps=25)
    expected = (bitstreams.get_field_luma(np.arange(30)) - 16) * 255 / 219
    assert [image.mean() for image in read_images(video).values()] == pytest.approx(expected, abs=2)
    assert video.times == pytest.approx(np.arange(30) / 25)
    assert not caplog.text


def test_interlaced_frame_pictures_are_not_paired(tmp_path):
    video = open_video(
        encode_video(tmp_path / "a.ts", IMAGES, options={"x264-params": "interlaced=1:cqm=jvt:slices=2"})
    )
    assert (
        [read_frame_number(image) for image in read_images(video).values()]
        == list(range(len(video)))
        == list(range(40))
    )


def test_the_legacy_numbering_of_fields(tmp_path):
    video = open_video(bitstreams.write_field_coded_h264(tmp_path / "a.ts", 30))
    legacy = video.match_frame_count(60)
    assert (len(legacy), legacy.missing_frames.tolist()) == (60, list(range(1, 60, 2)))
    np.testing.assert_equal(read_images(legacy), {2 * frame.index: frame.image for frame in video})
    assert video.match_frame_count(30) is video.match_frame_count(31) is video


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_alternate_reference_frames_are_not_counted(tmp_path, caplog, codec):
    path = bitstreams.write_hidden_frame_webm(tmp_path / "a.webm", IMAGES, codec)
    video, packet_count = open_video(path), count_packets(path)
    assert packet_count > len(video) == 40
    assert [read_frame_number(image) for image in read_images(video).values()] == list(range(40))
    assert not caplog.text
    legacy = video.match_frame_count(packet_count)
    assert legacy.missing_frames.tolist() == list(range(40, packet_count))
    np.testing.assert_equal(read_images(legacy), read_images(video))


def test_an_alpha_plane_is_not_damage(tmp_path, caplog):
    timestamps = [*range(20), *range(23, 43)]
    video = open_video(bitstreams.write_alpha_webm(tmp_path / "a.webm", IMAGES, timestamps))
    assert [(frame.index, read_frame_number(frame.image)) for frame in video] == [(index, index) for index in range(40)]
    assert not caplog.text
    legacy = video.match_frame_count(43)
    assert legacy.missing_frames.tolist() == [20, 21, 22]
    assert [frame.index for frame in legacy] == timestamps


def test_lost_frames_are_missing_except_in_the_contiguous_legacy_numbering(tmp_path):
    corrupt_file(path := encode_video(tmp_path / "a.mkv", [make_numbered_frame(index) for index in range(240)]))
    video = open_video(path)
    assert len(video.missing_frames) > 0
    assert not {frame.index for frame in video} & set(video.missing_frames)
    contiguous = video.match_frame_count(240 - len(video.missing_frames))
    assert contiguous.missing_frames.size == 0
    assert read_frame_number(contiguous.frame(len(contiguous) - 1).image) == 239


def test_stored_size_and_display_matrix(tmp_path):
    def set_geometry(stream):
        stream.set_display_rotation(90)
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    video = open_video(encode_video(tmp_path / "a.mp4", IMAGES[:2], configure_stream=set_geometry))
    assert (video.width, video.height, video.stored_size, video.display_matrix) == (96, 240, (160, 96), (0, -1, 1, 0))


@pytest.mark.parametrize(("color_range", "black", "span"), [(ColorRange.MPEG, 16, 219), (ColorRange.JPEG, 0, 255)])
@pytest.mark.parametrize(("pixel_format", "dtype", "scale"), [("yuv444p", np.uint8, 1), ("yuv444p10le", np.uint16, 4)])
def test_ycgco(tmp_path, color_range, black, span, pixel_format, dtype, scale):
    blue, green, red = np.moveaxis(make_color_bars(COLORS) * span / 255 + black, 2, 0)
    planes = np.array([green / 2 + (red + blue) / 4, green / 2 - (red + blue) / 4 + 128, (red - blue) / 2 + 128])
    frame = make_frame(np.rint(planes * scale).astype(dtype), pixel_format)
    tags = {"colorspace": 8, "color_range": color_range}
    path = bitstreams.write_frames(tmp_path / "a.mp4", [frame], "libx264", LOSSLESS, **tags)
    assert read_color_bars(path) == pytest.approx(COLORS, abs=2)


def test_an_unsupported_color_matrix_is_refused(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((3, 16, 16), 128, np.uint8), "yuv444p")
    with pytest.raises(ValueError, match="matrix_coefficients 14"):
        read_color_bars(bitstreams.write_frames(tmp_path / "a.mp4", [frame], "libx264", colorspace=14))


def encode_hdr_signal(nits, transfer):
    """Apply the inverse EOTF of BT.2100 to BT.2020 RGB display light."""
    if transfer == ColorTrc.SMPTE2084:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    luminance = np.maximum(nits @ (0.2627, 0.6780, 0.0593), 1e-9)[..., None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


@pytest.mark.parametrize("transfer", [ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084])
def test_hdr_keeps_sdr_colors_and_compresses_highlights(tmp_path, transfer):
    to_bt2020 = np.array([(0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.0880, 0.8956)])
    nits = np.r_[203 * (COLORS[:, ::-1] / 255) ** 2.4 @ to_bt2020.T, [[400] * 3, [1000] * 3]]
    signal = encode_hdr_signal(make_color_bars(nits), transfer)
    luma = signal @ (0.2627, 0.6780, 0.0593)
    planes = [
        64 + 876 * luma,
        512 + 896 * (signal[..., 2] - luma) / 1.8814,
        512 + 896 * (signal[..., 0] - luma) / 1.4746,
    ]
    frame = make_frame(np.rint(planes).astype(np.uint16), "yuv444p10le")
    tags = {"colorspace": Colorspace.BT2020, "color_primaries": ColorPrimaries.BT2020, "color_trc": transfer}
    colors = read_color_bars(bitstreams.write_frames(tmp_path / "a.mp4", [frame], "libx264", LOSSLESS, **tags))
    assert colors[:5] == pytest.approx(COLORS[:5], abs=4)
    assert colors[5:] == pytest.approx(np.repeat([[226], [241], [250]], 3, axis=1), abs=2)


@pytest.mark.parametrize(
    ("segment", "content_size", "warning"),
    [
        ((96, 96, 1), (96, 96), "160 x 96 to 96 x 96"),
        ((320, 96, 1), (160, 48), "160 x 96 to 320 x 96"),
        ((160, 96, "3/4"), (120, 96), "160 x 96 to 120 x 96"),
        ((80, 96, 2), (160, 96), None),
        ((320, 192, 1), (160, 96), None),
    ],
)
def test_a_change_of_aspect_ratio_is_padded(tmp_path, caplog, segment, content_size, warning):
    video = open_video(bitstreams.write_size_changes(tmp_path / "a.ts", [(160, 96, 1), segment, (160, 96, 1)]))
    masks = [image[..., 1] > 128 for image in read_images(video).values()]
    assert [(mask[48].sum(), mask[:, 80].sum()) for mask in masks] == [
        size for size in ((160, 96), content_size, (160, 96)) for _ in range(12)
    ]
    np.testing.assert_array_equal(masks[12], masks[12][::-1, ::-1])
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])
    np.testing.assert_array_equal(read_as_stream(video.path), [frame.image for frame in video])


def test_a_12_bit_stream_is_scaled_by_its_first_frame_that_is_not_blank(tmp_path):
    images = [
        make_color_bars(np.array(values, np.uint16)[:, None])[..., 0] for values in ([0, 0], [500, 3000], [500, 900])
    ]
    frames = [av.VideoFrame.from_ndarray(image, "gray16le") for image in images]
    decoded = read_as_stream(bitstreams.write_frames(tmp_path / "a.mkv", frames, "ffv1"))
    assert [image[8, 8::16, 0].tolist() for image in decoded] == [[0, 0], [31, 187], [31, 56]]


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_a_truncated_mp4_is_refused_as_cut_short(tmp_path, name):
    content = (path := encode_video(tmp_path / name, IMAGES)).read_bytes()
    for size in 40, len(content) // 2, content.index(b"moov") - 4, content.index(b"moov") + 200:
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"cut short.*moov atom"):
            open_video(path)


def test_an_unfinished_iterator_is_silent_at_exit():
    program = "import mstrack; frames = iter(mstrack.open_video('videos/demo.mp4')); next(frames)"
    result = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, b"")
