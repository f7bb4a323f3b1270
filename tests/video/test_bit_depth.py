"""Data that fills only part of the uint16 range, float frames, and TIFF stacks."""

import av
import cv2
import numpy as np
import pytest
import tifffile

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.core.intensity import FULL_RANGE, estimate_range
from tests.synthetic import make_linear_motion_clip, make_numbered_frame, read_frame_number
from tests.video.bitstreams import write_frames

FRAMES, BOXES = make_linear_motion_clip(20)
GRAY_FRAMES = [frame[..., 2].copy() for frame in FRAMES]
IMAGES = [make_numbered_frame(index) for index in range(5)]
RANGES = {"10-bit": (0, 1023), "12-bit": (0, 4095), "thermal": (8000, 8255), "centikelvin": (29_000, 30_500)}


def convert_to_uint16(image, low, high):
    """Map 0..255 to `low`..`high`, and add hot pixels, a dead pixel and a row of metadata."""
    values = np.rint(low + image * ((high - low) / 255)).astype(np.uint16)
    values[0], values[5::40, 7::40], values[9, 9] = 50_000, 65535, 0
    return values


def compute_min_iou(frames, preset="robust"):
    tracker = mstrack.Tracker(frames[0], BOXES[0], preset)
    return compute_iou(np.array([tracker.update(frame).box for frame in frames[1:]]), BOXES[1:]).min()


def write_sequence(directory, kind, images):
    if kind == "stack":
        tifffile.imwrite(directory / "a.tif", np.array(images), photometric="minisblack")
        return directory / "a.tif"
    if kind == "ffv1":
        frames = [av.VideoFrame.from_ndarray(image, "gray16le" if image.ndim == 2 else "bgr48le") for image in images]
        frames = [frame.reformat(format="gbrp16le") if frame.format.is_rgb else frame for frame in frames]
        return write_frames(directory / "a.mkv", frames, "ffv1")
    for index, image in enumerate(images):
        cv2.imwrite(directory / f"{index}.{kind}", image)
    return directory


@pytest.mark.parametrize("preset", ["robust", "fast", "classic"])
@pytest.mark.parametrize("name", RANGES)
def test_tracking_does_not_depend_on_the_range(name, preset):
    frames = [convert_to_uint16(frame, *RANGES[name]) for frame in FRAMES]
    assert compute_min_iou(frames, preset) > compute_min_iou(FRAMES, preset) - 0.1


def test_tracking_survives_a_dark_first_frame():
    gains = np.minimum(0.04 * 1.25 ** np.arange(len(FRAMES)), 1)
    frames = [convert_to_uint16(frame * gain, 0, 4095) for frame, gain in zip(FRAMES, gains, strict=True)]
    assert compute_min_iou(frames) > 0.6


def test_a_multi_tracker_takes_its_range_from_the_first_target():
    frames = [convert_to_uint16(frame, *RANGES["thermal"]) for frame in GRAY_FRAMES]
    multi, single = mstrack.MultiTracker(), mstrack.Tracker(frames[0], BOXES[0])
    multi.update(np.full_like(frames[0], 65535))
    track_id = multi.add(frames[0], BOXES[0])
    assert [multi.update(frame)[track_id] for frame in frames[1:]] == [single.update(frame) for frame in frames[1:]]
    assert compute_iou(single.estimate.box, BOXES[-1]) > 0.7


def test_dark_upscaled_data_is_full_range():
    assert estimate_range([(FRAMES[0] // 8).astype(np.uint16) * 257]) == FULL_RANGE


@pytest.mark.parametrize(("factor", "cause"), [(255, r"must be in 0\.\.1"), (np.nan, "NaN")])
def test_every_float_frame_is_checked(factor, cause):
    first, multi = FRAMES[0] / 255, mstrack.MultiTracker()
    multi.add(first, BOXES[0])
    for tracker in mstrack.Tracker(first, BOXES[0]), multi:
        with pytest.raises(ValueError, match=cause):
            tracker.update(first * factor)


@pytest.mark.parametrize("kind", ["png", "tif", "stack", "ffv1"])
@pytest.mark.parametrize("name", RANGES)
def test_a_sequence_has_one_range_wherever_reading_starts(tmp_path, kind, name):
    originals = [GRAY_FRAMES[0] // 8, *GRAY_FRAMES[1:6]]
    video = mstrack.open_video(
        write_sequence(tmp_path, kind, [convert_to_uint16(image, *RANGES[name]) for image in originals])
    )
    images = np.array([frame.image for frame in video])
    inputs, outputs = np.array(originals)[:, 10::2, ::2].ravel(), images[:, 10::2, ::2, 0].ravel()
    gain, offset = np.polyfit(inputs, outputs, 1)
    assert gain > 0.8
    assert np.quantile(abs(outputs - (gain * inputs + offset)), 0.999) < 1.5
    np.testing.assert_array_equal(mstrack.open_video(video.path).frame(3).image, images[3])


@pytest.mark.parametrize("kind", ["png", "tif", "ffv1"])
def test_12_bit_color_gives_the_8_bit_image(tmp_path, kind):
    path = write_sequence(tmp_path, kind, [np.rint(image * (4095 / 255)).astype(np.uint16) for image in IMAGES])
    assert cv2.absdiff(mstrack.open_video(path).frame(2).image, IMAGES[2]).max() <= 1


@pytest.mark.parametrize("kind", ["png", "tif"])
def test_full_range_images_are_not_rescaled(tmp_path, kind):
    image = np.random.default_rng(0).integers(9000, 40_000, (32, 32, 3), np.uint16)
    video = mstrack.open_video(write_sequence(tmp_path, kind, [image]))
    np.testing.assert_array_equal(video.frame(0).image, cv2.imread(tmp_path / f"0.{kind}"))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_tiffs_in_the_unit_range(tmp_path, dtype):
    for index, image in enumerate(IMAGES):
        tifffile.imwrite(tmp_path / f"{index}.tif", (image[..., ::-1] / 255).astype(dtype), photometric="rgb")
    np.testing.assert_array_equal([frame.image for frame in mstrack.open_video(tmp_path)], IMAGES)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(np.float32, 293.1, 296), (np.int16, -900, 400), (np.uint32, 0, 1e6)]
)
@pytest.mark.parametrize("kind", ["stack", "directory"])
def test_tiffs_of_measurements(tmp_path, kind, dtype, low, high):
    images = [(low + image[..., 1] / 255 * (high - low)).astype(dtype) for image in IMAGES]
    if dtype == np.float32:
        images[0][40:50, 40:50], images[0][60:70, 40:50] = np.nan, np.inf
    for index, image in enumerate(images if kind == "directory" else []):
        tifffile.imwrite(tmp_path / f"{index}.tif", image)
    video = mstrack.open_video(write_sequence(tmp_path, kind, images) if kind == "stack" else tmp_path)
    assert [read_frame_number(frame.image) for frame in video] == list(range(5))
    assert np.ptp(video.frame(1).image) > 200


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"bigtiff": True, "byteorder": ">"},
        {"tile": (32, 32)},
        {"imagej": True, "truncate": True},
    ],
)
def test_a_multi_page_tiff_is_a_video(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.array(IMAGES)[..., ::-1], photometric="rgb", **options)
    video = mstrack.open_video(tmp_path / "a.tif", fps=10)
    assert video.times == pytest.approx(np.arange(5) / 10)
    np.testing.assert_array_equal([frame.image for frame in video], IMAGES)


def test_tiff_pages_of_each_photometric_interpretation(tmp_path):
    gray = IMAGES[3][..., 1]
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(gray)
        writer.write(gray[::4, ::4], subfiletype=1)  # a thumbnail
        writer.write(~gray, photometric="miniswhite")
        writer.write(~gray, photometric="palette", colormap=np.tile(np.arange(255, -1, -1, np.uint16) * 257, (3, 1)))
        writer.write(np.array([gray] * 3), photometric="rgb", planarconfig="separate")
        writer.write(np.dstack([0 * gray] * 3 + [~gray]), photometric="separated")
        writer.write(gray[::-1, ::-1], extratags=[(274, "H", 1, 3, True)])
    images = [frame.image for frame in mstrack.open_video(tmp_path / "a.tif")]
    np.testing.assert_allclose(images, [np.dstack([gray] * 3)] * 6, atol=1)


def test_a_lab_tiff_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array(IMAGES), photometric="cielab")
    with pytest.raises(ValueError, match="CIELAB is not supported"):
        mstrack.open_video(tmp_path / "a.tif")


def test_a_truncated_stack_keeps_its_complete_pages(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for image in IMAGES:
            writer.write(image[..., ::-1])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    assert [read_frame_number(frame.image) for frame in mstrack.open_video(path)] == [0, 1, 2]


def test_the_legacy_view_of_a_stack_is_its_first_page(tmp_path):
    video = mstrack.open_video(write_sequence(tmp_path, "stack", GRAY_FRAMES[:5]))
    np.testing.assert_array_equal([frame.image for frame in video.match_frame_count(1)], [video.frame(0).image])
    assert video.match_frame_count(5) is video


@pytest.mark.parametrize("name", RANGES)
def test_segmentation_does_not_depend_on_the_range(tmp_path, name):
    clean = np.full((80, 120), 40, np.uint8)
    clean[20:60, 20:50], clean[20:60, 70:100] = 130, 220
    image = convert_to_uint16(clean + np.random.default_rng(0).normal(0, 2, clean.shape), *RANGES[name])
    assert len(set(mstrack.segment(image, merge=0).labels[40, [10, 35, 85]])) == 3
    smoothed = mstrack.smooth(image)
    assert np.abs(smoothed - image.astype(int)).max() < np.ptp(RANGES[name]) / 16  # hot pixels keep their values
    assert smoothed[25:40, 25:45].std() < image[25:40, 25:45].std() / 2

    cv2.imwrite(source := tmp_path / "a.png", image)
    painted, outline, sweep, lossless = (tmp_path / name for name in ("b.jpg", "c.jpg", "d.jpg", "e.png"))
    mstrack.segment_files(source, [painted, lossless], outline=outline, sweep=sweep, merge=0)
    for path, row, columns in (painted, 40, [10, 35, 85]), (outline, 40, [10, 35, 85]), (sweep, 144, [34, 109, 259]):
        assert np.diff(cv2.imread(path)[row, columns, 1].astype(int)).min() > 60
    expected = image[25:40, 75:95].mean()
    assert int(cv2.imread(lossless, cv2.IMREAD_UNCHANGED)[40, 85]) == pytest.approx(expected, abs=5)
