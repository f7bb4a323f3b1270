"""What interactive users rely on: paths as images, and results that describe and display themselves."""

import inspect
import pickle

import cv2
import numpy as np
import pytest
import tifffile

import mstrack
from tests.segmentation.helpers import make_multispectral_image, make_shapes_image
from tests.synthetic import encode_video

IMAGE, BOX = make_shapes_image(), (15, 15, 80, 60)


def decode_preview(segmentation):
    return cv2.imdecode(np.frombuffer(segmentation._repr_png_(), np.uint8), cv2.IMREAD_UNCHANGED)


def test_a_path_gives_the_result_of_its_array(tmp_path):
    cv2.imwrite(path := tmp_path / "a.png", IMAGE)
    np.testing.assert_array_equal(mstrack.segment(str(path), 5).labels, mstrack.segment(IMAGE, 5).labels)
    np.testing.assert_array_equal(mstrack.smooth(image=path), mstrack.smooth(image=IMAGE))
    np.testing.assert_array_equal(mstrack.segment_object(path, BOX), mstrack.segment_object(IMAGE, BOX))
    with pytest.raises(ValueError, match=r"b\.png does not exist"):
        mstrack.segment(tmp_path / "b.png")


def test_a_file_supplies_its_no_data_value_which_is_displayed_as_transparent(tmp_path):
    tags = [(42113, "s", 0, "0", True)]
    tifffile.imwrite(
        tmp_path / "a.tif", make_multispectral_image(), photometric="minisblack", planarconfig="contig", extratags=tags
    )
    result = mstrack.segment(tmp_path / "a.tif")
    assert (result.labels[140:] == -1).all()
    np.testing.assert_array_equal(decode_preview(result)[..., 3] == 0, result.labels == -1)
    assert mstrack.segment(tmp_path / "a.tif", nodata=None).labels.min() == 0


def test_functions_that_take_paths_keep_their_signatures_and_can_be_pickled():
    assert "min_size" in inspect.signature(mstrack.segment).parameters
    for function in mstrack.segment, mstrack.smooth, mstrack.segment_object:
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("image", [IMAGE, IMAGE * np.uint16(16), IMAGE / np.float32(255)], ids=["8", "12", "float"])
def test_a_segmentation_displays_its_regions(image):
    result = mstrack.segment(image)
    preview = decode_preview(result)[..., :3]
    assert preview[45, 55] == pytest.approx(mstrack.segment(IMAGE).painted[45, 55], abs=3)
    assert preview[result.boundaries].max() <= 85


def test_results_describe_themselves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = mstrack.open_video(encode_video("a.mp4", [IMAGE] * 3))
    run, size = mstrack.track_video(video, BOX, "a.csv"), f"{video.width} x {video.height}"
    with mstrack.Project("a.mstrack", video) as project, mstrack.LiveFeed("a.mp4") as feed:
        descriptions = [
            (video, f"<Video 'a.mp4': {size}, 3 frames at 25 fps>"),
            (video.frame(2), f"<Frame 2: 0.080 s, {size}>"),
            (feed, f"<LiveFeed 'a.mp4': {size} at 25 fps>"),
            (feed.read(), "<LiveFrame "),
            (project, f"<Project 'a.mstrack' of 'a.mp4': {size}, 3 frames>"),
            (run, "<TrackingRun: finished, 3 frames, 3 rows, 0 doubts, outputs ['a.csv']>"),
            (run.rows, "<RowTable: 3 rows, frames 0 to 2: frame, time, id, label, x, y, w, h, confidence, state>"),
            (mstrack.segment(IMAGE, regions=2), f"<Segmentation: {size}, 2 regions, color bandwidth 6.5>"),
            (mstrack.CroppedMask(1, 2, np.eye(3, dtype=bool)), "<CroppedMask: 3 pixels in the box 1,2,3,3>"),
            (mstrack.mean_shift([0, 0.1, 9], 1), "<Clusters: 2 clusters of 3 points in 1-D, bandwidth 1, "),
            (mstrack.Tracker(IMAGE, BOX).explain(IMAGE), "<Explanation: scores of shape (64, 64)"),
        ]
    assert [repr(result)[: len(text)] for result, text in descriptions] == [text for _, text in descriptions]
