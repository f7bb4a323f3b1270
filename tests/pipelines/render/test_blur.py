"""What the blur covers, and the frames that it names."""

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition

import mstrack
from mstrack.core.boxes import compute_visible_fraction
from tests.pipelines.render.helpers import count_target_pixels, read_images, write_tracks
from tests.synthetic import RETURNING_PATH, draw_paths, encode_video, make_background

FAST = {"preset": "ultrafast", "crf": "12"}


def render_blur(source, video, **options):
    """Return the frames in which the target shows, and the ranges to check."""
    result = mstrack.render_video(source, "blur", source.with_suffix(".out.mp4"), video=video, **options)
    visible = [index for index, image in enumerate(read_images(result.output)) if count_target_pixels(image) > 3]
    return visible, [each[:4] for each in result.review]


def test_the_target_is_covered_and_nothing_else_changes(clip, tmp_path):
    video, boxes, tracks = clip
    result = mstrack.render_video(tracks, "blur", tmp_path / "a.mp4", video=video, crf=1)
    assert (result.frames, result.review) == (60, [])
    for original, image, box in zip(read_images(video), read_images(result.output), boxes, strict=True):
        assert count_target_pixels(original) > 100
        assert count_target_pixels(image) == 0
        x, y, w, h = box.astype(int)
        difference = cv2.absdiff(original, image)
        difference[y - 16 : y + h + 16, x - 16 : x + w + 16] = 0
        assert difference.max() <= 6


@pytest.mark.parametrize("height", [6, 14, 40, 150])
def test_text_of_any_size_is_unreadable(tmp_path, height):
    """Two plates with the same characters in another order differ clearly before the blur, and hardly after it."""
    box, plates, outputs = (20, 20, 4 * height, height), [], []
    for index, text in enumerate(["AB 1740", "BA 7104"]):
        plate = cv2.putText(np.full((100, 400, 3), 255, np.uint8), text, (8, 82), (0, 0, 0), cv2.FontFace("sans"), 90)[
            1
        ]
        image = make_background((640, 200))
        image[20 : 20 + height, 20 : 20 + 4 * height] = cv2.resize(plate, box[2:], interpolation=cv2.INTER_AREA)
        video = encode_video(tmp_path / f"{index}.mp4", [image], options=FAST)
        output = mstrack.render_video(write_tracks(tmp_path / "a.csv", [box]), "blur", tmp_path / "b.mp4", video=video)
        plates += read_images(video)
        outputs += read_images(output.output)
    assert cv2.absdiff(*plates).max() > 80
    assert cv2.absdiff(*outputs).max() < 20


@pytest.mark.parametrize(
    ("missing", "expected_range"), [(range(15, 50), (15, 50, 1, "lost")), (range(25, 60), (25, 60, 1, "lost"))]
)
def test_a_lost_target_is_covered_where_it_moves_to(clip, tmp_path, missing, expected_range):
    video, boxes, _ = clip
    tracks = write_tracks(tmp_path / "a.csv", [None if index in missing else box for index, box in enumerate(boxes)])
    assert render_blur(tracks, video) == ([], [expected_range])


def test_a_doubtful_box_on_something_else_does_not_uncover_the_target(clip, tmp_path):
    video, boxes, _ = clip
    boxes = [(10, 190, 40, 32) if index >= 35 else box for index, box in enumerate(boxes)]
    tracks = write_tracks(tmp_path / "a.csv", boxes, confidences=dict.fromkeys(range(35, 60), 0.3))
    assert render_blur(tracks, video) == ([], [(35, 60, 1, "doubtful")])


def test_a_gap_in_mot_text_is_covered(clip, tmp_path):
    video, boxes, _ = clip
    rows = [(index + 1, 4, x + 1, y + 1, w, h) for index, (x, y, w, h) in enumerate(boxes) if not 3 < index < 57]
    np.savetxt(tmp_path / "a.txt", rows, "%d", ",")
    assert render_blur(tmp_path / "a.txt", video) == ([], [(4, 57, 4, "lost")])


def test_frames_outside_the_tracked_range_are_blurred_entirely_and_named(clip, tmp_path, caplog):
    video, boxes, _ = clip
    tracks = write_tracks(tmp_path / "a.csv", {index: boxes[index] if index < 28 else None for index in range(20, 30)})
    visible, review = render_blur(tracks, video)
    assert visible == []
    assert review == [(0, 20, None, "untracked"), (28, 30, 1, "lost"), (30, 60, None, "untracked")]
    assert "50 frames are blurred entirely" in caplog.text
    visible, _ = render_blur(tracks, video, keep_untracked=True)
    assert visible == [*range(8), *range(42, 60)]  # half a second is covered on each side
    assert render_blur(tracks, video, start=20, end=28) == ([], [])


def test_a_track_that_starts_or_ends_inside_the_image_is_named(clip, tmp_path):
    video, boxes, _ = clip
    tracks = write_tracks(tmp_path / "a.csv", [(0, 0, 9, 9)] * 60, {index: boxes[index] for index in range(20, 30)})
    assert render_blur(tracks, video)[1] == [(19, 20, 2, "appears"), (30, 31, 2, "disappears")]


@pytest.fixture(scope="module")
def returning_video(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("video") / "a.mp4", draw_paths(RETURNING_PATH), options=FAST)


def test_the_border_is_covered_as_the_target_leaves_and_returns(returning_video, tmp_path):
    is_found = compute_visible_fraction(RETURNING_PATH, 320, 240) > 0.6
    tracks = write_tracks(
        tmp_path / "a.csv", [box if found else None for box, found in zip(RETURNING_PATH, is_found, strict=True)]
    )
    assert render_blur(tracks, returning_video)[0] == []
    original, image = (mstrack.open_video(path).frame(45).image for path in (returning_video, tmp_path / "a.out.mp4"))
    assert cv2.absdiff(original, image)[:, :200].mean() < 3


def test_pending_frames_are_filled_and_a_proposed_return_is_covered(returning_video, tmp_path):
    with mstrack.Project(tmp_path / "a.mstrack", returning_video) as project:
        project.add_track("a", 0, RETURNING_PATH[0])
        visible, review = render_blur(project.path, None)
        assert {row.state for row in project.rows(90)} == {"lost"}
    assert visible == []
    assert [reason for *_, reason in review][-2:] == ["out of view", "lost"]


def test_frames_that_the_user_has_hidden_are_left_alone(clip, tmp_path):
    video, boxes, _ = clip
    with mstrack.Project(tmp_path / "a.mstrack", video) as project:
        project.set_keyframe(project.add_track("a", 0, boxes[0]), 20, None)
    assert render_blur(tmp_path / "a.mstrack", None) == (list(range(32, 60)), [(20, 21, 1, "disappears")])


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".webm"])
def test_no_other_stream_or_metadata_is_copied(clip, tmp_path, suffix):
    video, _, tracks = clip
    image = av.VideoFrame.from_ndarray(mstrack.open_video(video).frame(0).image, "bgr24")
    with av.open(video) as source, av.open(tmp_path / "a.mp4", "w") as output:
        output.metadata.update(title="SECRET", location="+48.8577+002.2950/")
        streams = [output.add_stream_from_template(source.streams.video[0]) for _ in range(2)]
        cover, audio = output.add_stream("mjpeg", 25), output.add_stream("aac", 48_000, layout="mono")
        cover.cctx.width, cover.cctx.height, cover.cctx.pix_fmt = 320, 240, "yuvj420p"
        cover.disposition = Disposition.attached_pic
        for stream in *streams, audio:
            stream.metadata.update(handler_name="SECRET", language="fra")
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.float32), "flt", "mono")
        samples.sample_rate, samples.pts = 48_000, 0
        output.mux(cover.encode(image) + cover.encode(None) + audio.encode(samples) + audio.encode(None))
        for original in filter(lambda packet: packet.size, source.demux()):
            for stream in streams:
                packet = av.Packet(bytes(original))
                packet.pts, packet.dts, packet.time_base = original.pts, original.dts, original.time_base
                packet.is_keyframe, packet.stream = original.is_keyframe, stream
                output.mux(packet)
    with av.open(tmp_path / "a.mp4") as container:
        assert (len(container.streams.video), "location" in container.metadata) == (3, True)
    path = mstrack.render_video(tracks, "blur", tmp_path / f"b{suffix}", video=tmp_path / "a.mp4", end=5).output
    with av.open(path) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
        assert container.streams.audio[0].language == "fra"
        assert "location" not in container.metadata
    assert b"SECRET" not in path.read_bytes()
