"""Boxes, crops and cutouts."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import mstrack
from mstrack.ui.drawing import PALETTE
from mstrack.ui.effects.base import Track
from mstrack.ui.effects.camera import plan_camera_path
from mstrack.ui.effects.crop import _resample_window
from tests.pipelines.render.helpers import count_target_pixels, find_changed_box, read_images, write_tracks
from tests.synthetic import encode_video, make_linear_motion_clip, make_path


def test_boxes_draws_only_the_boxes_of_visible_objects(clip, tmp_path):
    video, boxes, _ = clip
    tracks = write_tracks(tmp_path / "a.csv", {10: boxes[10], 11: None, 12: boxes[12], 14: boxes[14]})
    result = mstrack.render_video(tracks, "boxes", tmp_path / "a.mp4", video=video, crf=1)
    originals, images = read_images(video), read_images(result.output)
    changes = {index: find_changed_box(*pair) for index, pair in enumerate(zip(originals, images, strict=True))}
    assert [index for index, box in changes.items() if box[2]] == [10, 12, 14]
    assert changes[12] == pytest.approx(boxes[12] + (-2, -2, 4, 4), abs=2)
    x, y, _, _ = boxes[12].astype(int)
    assert images[12][y + 9, x - 1].tolist() == pytest.approx(PALETTE[0], abs=40)


@pytest.mark.parametrize(("box", "label"), [((100, 100, 40, 32), "fish"), ((300, -9, 40, 32), "long " * 40)])
def test_a_caption_stays_inside_the_image(clip, tmp_path, box, label):
    tracks = write_tracks(tmp_path / "a.csv", [box] * 2, labels=[label])
    plain, captioned = (
        read_images(
            mstrack.render_video(tracks, "boxes", tmp_path / "a.mp4", video=clip[0], end=1, captions=flag).output
        )
        for flag in (False, True)
    )
    x, y, w, h = find_changed_box(plain[0], captioned[0])
    assert ((x, y + h) == pytest.approx((100, 100), abs=2)) if label == "fish" else ((x, y, w) == (0, 0, 320))
    assert 12 <= h <= 20


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, [0, 1, 2]),
        ({"tracks": 2}, [1]),
        ({"labels": " FACE"}, [0, 2]),
        ({"tracks": [1], "labels": ["car"]}, [0, 1]),
    ],
)
def test_selection(clip, tmp_path, selection, expected):
    boxes = [[(20 + 100 * index, 180, 40, 32)] * 2 for index in range(3)]
    tracks = write_tracks(tmp_path / "a.csv", *boxes, labels=["face", "car", "Face"])
    result = mstrack.render_video(tracks, "boxes", tmp_path / "a.mp4", video=clip[0], end=1, **selection)
    difference = cv2.absdiff(read_images(result.output)[0], mstrack.open_video(clip[0]).frame(0).image)
    assert [index for index in range(3) if difference[195, 20 + 100 * index].max() > 40] == expected


@pytest.mark.parametrize(
    ("options", "size", "zoom"),
    [({}, (134, 240), 1), ({"aspect": 1, "zoom": 3}, (240, 240), 3), ({"aspect": "4:3"}, (320, 240), 2)],
)
def test_crop_has_the_aspect_and_shows_the_whole_target(clip, tmp_path, options, size, zoom):
    video, _, tracks = clip
    result = mstrack.render_video(tracks, "crop", tmp_path / "a.mp4", video=video, **options)
    assert result.review == []
    for image in read_images(result.output):
        assert image.shape[1::-1] == size
        assert cv2.boundingRect(np.uint8(image[..., 2] > 120))[2:] == pytest.approx(
            (40 * zoom, 32 * zoom), abs=zoom + 2
        )


@pytest.mark.parametrize(
    "window", [(10.3, 20.8, 64, 48), (0, 0.5, 32.2, 24.15), (256, 192, 64, 48), (288, 216, 32, 24)]
)
def test_a_window_is_resampled_at_fractions_of_a_pixel(window):
    def compute_values(x, y):
        return 128 + 60 * np.sin(x / 4) + 60 * np.sin(y[:, None] / 5)

    source, target = (
        np.uint8(compute_values(np.arange(320) + 0.5, np.arange(240) + 0.5).round()),
        np.empty((48, 64), np.uint8),
    )
    _resample_window(source, np.array(window), target)
    x, y, w, h = window
    expected = compute_values(x + (np.arange(64) + 0.5) * w / 64, y + (np.arange(48) + 0.5) * h / 48)
    assert abs(target - expected)[3:-3, 3:-3].max() < 3


def plan_path(*paths, zoom=1, times=None):
    count = len(paths[0])
    tracks = [Track(1, "", np.arange(count), path, np.ones(count), np.isnan(path[:, 0])) for path in paths]
    times = np.arange(count) / 30 if times is None else times
    return plan_camera_path(tracks, times, np.array((1920, 1080)), np.array((608, 1080)), zoom)


def assert_contains(windows, boxes):
    assert (windows[:, :2] <= boxes[:, :2] + 1e-6).all()
    assert (windows[:, :2] + windows[:, 2:] >= boxes[:, :2] + boxes[:, 2:] - 1e-6).all()


@pytest.mark.parametrize("zoom", [1, 2])
def test_the_camera_is_smooth_and_keeps_a_jittery_sprinting_target_in_view(zoom):
    boxes = make_path(300, {0: (20, 500), 100: (20, 500), 125: (1750, 100), 299: (1500, 800)}, (120, 200))
    boxes[:, :2] += np.random.default_rng(0).uniform(-8, 8, (300, 2))
    windows, is_cut = plan_path(boxes, zoom=zoom)
    assert_contains(windows, boxes)
    assert_contains(np.tile((0, 0, 1920, 1080), (300, 1)), windows)
    assert not is_cut.any()
    assert abs(np.diff(windows[:, 0], 2)).max() < 0.3 * abs(np.diff(boxes[:, 0], 2)).max()
    assert abs(np.diff(windows[200:, 0], 2)).max() < 0.1


def test_the_camera_moves_evenly_in_time_at_a_variable_rate():
    times = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 0.1], 199)])
    windows, _ = plan_path(np.c_[400 + 80 * times, np.tile((400, 100, 100), (200, 1))], times=times)
    assert (np.diff(windows[:, 0]) / np.diff(times))[50:150] == pytest.approx(80, abs=1)


def test_the_camera_widens_for_a_second_object_and_stays_on_the_first_if_both_do_not_fit():
    first, second = make_path(300, {0: (500, 500)}), make_path(300, {0: (560, 500), 299: (1400, 500)})
    windows, is_cut = plan_path(first, second, zoom=3)
    assert_contains(windows, first)
    assert_contains(windows[~is_cut], second[~is_cut])
    assert is_cut.tolist() == (second[:, 0] + 40 - 500 > 608).tolist()
    assert windows[0, 2] < 300


def read_rgba(path):
    """FFmpeg's own VP9 decoder ignores alpha."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        decoder = av.CodecContext.create("libvpx-vp9", "r") if path.suffix == ".webm" else stream.cctx
        return [
            frame.to_ndarray(format="bgra") for packet in container.demux(stream) for frame in decoder.decode(packet)
        ]


@pytest.mark.parametrize(
    ("suffix", "background", "expected"),
    [
        (".mov", None, (0, 0, 0, 0)),
        (".webm", None, (0, 0, 0, 0)),
        (".mp4", None, (0, 0, 0, 255)),
        (".mov", "00b140", (64, 177, 0, 255)),
    ],
)
def test_cutout_keeps_only_the_object(clip, tmp_path, suffix, background, expected):
    video, boxes, tracks = clip
    result = mstrack.render_video(tracks, "cutout", tmp_path / f"a{suffix}", video=video, end=10, background=background)
    images = read_rgba(result.output)
    assert len(images) == 10
    (x, y, w, h), image, original = boxes[9].astype(int), images[9], mstrack.open_video(video).frame(9).image
    center = np.s_[y + 10 : y + h - 10, x + 10 : x + w - 10]
    assert cv2.absdiff(image[center][..., :3], original[center]).mean() < 10
    assert image[center][..., 3].min() > 240
    image[y - 14 : y + h + 14, x - 14 : x + w + 14] = expected
    assert abs(image - np.array(expected)).max() < 12


@pytest.mark.parametrize("effect", ["boxes", "cutout"])
def test_the_masks_of_a_project_are_used(clip, tmp_path, monkeypatch, effect):
    video, boxes, _ = clip
    with mstrack.Project(tmp_path / "a.mstrack", video) as project:
        project.set_keyframe(project.add_track("a", 0, boxes[0]), 12, None)
        project.set_keyframe(project.add_track("b", 0, (200, 10, 40, 40)), 12, None)
        project.enable_masks()
        mstrack.fill(project)
        ((_, _, mask),) = project.masks(8, 9, 1)
        monkeypatch.setattr("mstrack.ui.effects.masks.MaskEstimator", None)
        options = {"masks": True} if effect == "boxes" else {}
        result = mstrack.render_video(project, effect, tmp_path / "a.mov", tracks=1, start=8, end=9, crf=1, **options)
    (image,), expected = read_rgba(result.output), mask.to_array((320, 240))
    if effect == "cutout":
        assert np.count_nonzero((image[..., 3] > 127) != expected) < 0.03 * expected.sum()
    else:
        is_changed = cv2.absdiff(image[..., :3], mstrack.open_video(video).frame(8).image).max(2) > 20
        assert is_changed[expected & ~cv2.erode(np.uint8(expected), None).astype(bool)].mean() > 0.8


@pytest.mark.parametrize(("degrees", "is_mirrored", "aspect"), [(90, False, 1), (180, True, "4/3"), (270, True, "3/2")])
def test_every_effect_follows_rotated_mirrored_and_anamorphic_video(tmp_path, degrees, is_mirrored, aspect):
    def set_geometry(stream):
        stream.set_display_rotation(degrees, is_mirrored)
        stream.cctx.sample_aspect_ratio = Fraction(aspect)

    frames, _ = make_linear_motion_clip(2, velocity=(0, 0))
    video = encode_video(tmp_path / "a.mp4", frames, options={"crf": "10"}, configure_stream=set_geometry)
    original = read_images(video)[0]
    box = cv2.boundingRect(np.uint8(original[..., 2] > 120))
    tracks = write_tracks(tmp_path / "a.csv", [box] * 2)
    images = {
        effect: read_images(mstrack.render_video(tracks, effect, tmp_path / "b.mp4", video=video, crf=5).output)[0]
        for effect in ("boxes", "blur", "crop", "cutout")
    }
    assert images["boxes"].shape == images["blur"].shape == images["cutout"].shape == original.shape
    assert find_changed_box(original, images["boxes"]) == pytest.approx(np.add(box, (-2, -2, 4, 4)), abs=4)
    assert count_target_pixels(images["blur"]) == 0
    assert cv2.boundingRect(np.uint8(images["crop"][..., 2] > 120))[2:] == pytest.approx(box[2:], abs=3)
    assert cv2.boundingRect(np.uint8(images["cutout"][..., 2] > 90)) == pytest.approx(box, abs=5)


@pytest.mark.parametrize(
    ("size", "tags"),
    [
        ((2, 2), {}),
        ((64, 48), {"colorspace": 6, "color_range": 2}),
        ((64, 48), {"colorspace": 9, "color_primaries": 9}),
        ((64, 48), {"colorspace": 1, "color_primaries": 3, "color_trc": 3}),  # reserved values, as some cameras write
    ],
)
def test_every_effect_takes_one_small_frame_with_any_color_tags(tmp_path, size, tags):
    def set_tags(stream):
        for tag, value in tags.items():
            setattr(stream.cctx, tag, value)

    video = encode_video(tmp_path / "a.mp4", [np.full((*size[::-1], 3), 90, np.uint8)], configure_stream=set_tags)
    tracks, color = write_tracks(tmp_path / "a.csv", [(0, 0, 20, 20)]), read_images(video)[0][0, 0].tolist()
    for effect, options, expected in [
        ("blur", {}, color),
        ("crop", {}, color),
        ("cutout", {"background": "rgb(200,120,40)"}, (40, 120, 200)),
        ("boxes", {"captions": True, "masks": True}, color),
    ]:
        (image,) = read_images(mstrack.render_video(tracks, effect, tmp_path / "b.mp4", video=video, **options).output)
        if size > (20, 20) or effect in ("blur", "crop"):  # or else the box fills the image
            assert image[-1, -1].tolist() == pytest.approx(expected, abs=4)
