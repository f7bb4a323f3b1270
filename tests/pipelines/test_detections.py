"""`track_video` with a file of detections or a detector, and its result in a project."""

import csv

import numpy as np
import pytest
import supervision as sv

import mstrack
from mstrack.annotation.review import MultiTrackReviewSelector
from mstrack.core.boxes import compute_iou
from mstrack.pipelines.detectors import create_file_source, run_detector
from mstrack.ui.drawing import TrackRenderer
from tests.synthetic import BlankVideo, assert_command_failed, draw_paths, encode_video, make_path, run_mstrack

FIRST_PATH, SECOND_PATH = make_path(80, {0: (20, 30), 79: (180, 40)}), make_path(80, {0: (240, 170), 79: (90, 150)})
FIRST_PATH[40:] = SECOND_PATH[:20] = np.nan
BOX, OTHER_BOX = (10, 20, 30, 40), (100, 20, 30, 40)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("detections") / "clip.mp4", draw_paths(FIRST_PATH, SECOND_PATH))


@pytest.fixture
def detections_path(tmp_path):
    """MOT text for every 5th frame."""
    rows = [
        (index + 1, -1, *(path[index] + (1, 1, 0, 0)), 0.95)
        for index in range(0, 80, 5)
        for path in (FIRST_PATH, SECOND_PATH)
        if not np.isnan(path[index, 0])
    ]
    np.savetxt(tmp_path / "det.txt", rows, "%g", ",")
    return tmp_path / "det.txt"


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def index_boxes(rows):
    return {(int(row["id"]), int(row["frame"])): tuple(float(row[name]) for name in "xywh") for row in rows}


def get_visible_boxes(project):
    return {(row.id, row.frame): row.box for row in project.rows() if row.state in ("keyframe", "tracked")}


def test_the_command_starts_and_ends_tracks(clip, detections_path):
    result = run_mstrack("track", clip, "--detections", detections_path, "--label", "ball")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert {(row["label"], row["state"], row["tracked_from"]) for row in rows} == {("ball", "tracked", "detections")}
    boxes = index_boxes(rows)
    assert compute_iou([boxes[1, index] for index in range(40)], FIRST_PATH[:40]).min() > 0.7
    assert compute_iou([boxes[2, index] for index in range(20, 80)], SECOND_PATH[20:]).min() > 0.7
    assert max(index for track_id, index in boxes if track_id != 2) < 55


def test_a_box_and_a_frame_range_combine_with_detections(clip, detections_path, tmp_path):
    box = ",".join(f"{value:.0f}" for value in FIRST_PATH[10])
    arguments = f"--box=ball={box}", "--start=10", "--end=60", f"--out={tmp_path}/a.csv"
    assert run_mstrack("track", clip, "--detections", detections_path, *arguments).returncode == 0
    rows = read_rows(tmp_path / "a.csv")
    assert {(row["id"], row["label"]) for row in rows} == {("1", "ball"), ("2", "object")}
    assert [int(row["frame"]) for row in rows if row["id"] == "1"] == list(range(10, 60))
    assert index_boxes(rows)[1, 10] == tuple(FIRST_PATH[10].round())


def test_a_bad_row_is_reported_before_any_tracking(clip, detections_path):
    detections_path.write_text(detections_path.read_text() + "81,-1,5,5,9,9,1\n")
    result = run_mstrack("track", clip, "--detections", detections_path)
    assert_command_failed(result, "det.txt, row 21: frame 81")
    assert result.stdout == ""


def test_an_output_cannot_replace_the_detections(clip, detections_path):
    path = detections_path.rename(detections_path.with_suffix(".csv"))
    with pytest.raises(ValueError, match="would replace the input"):
        mstrack.track_video(clip, detections=path, out=path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "nothing to track"),
        ({"detector": "model.pt"}, "detector must be a function"),
        ({"detector": list, "detections": "a.txt"}, "not both"),
        ({"detector": list, "detect_every": 0}, "detect_every must be an integer of at least 1"),
        ({"detector": list, "labels": ["a", "b"]}, "2 labels and no boxes"),
        ({"detections": "a.txt", "detect_every": 2}, "detect_every needs a detector"),
        ({"detections": np.ones((2, 4))}, "detections must be a path"),
    ],
)
def test_invalid_arguments(clip, options, cause):
    with pytest.raises(ValueError, match=cause):
        mstrack.track_video(clip, **options)


def test_a_frame_without_rows_is_empty_only_where_the_detector_was_due(tmp_path):
    (tmp_path / "a.csv").write_text("frame,x,y,w,h\n" + "".join(f"{index},5,5,9,9\n" for index in (12, 22, 42)))
    video = BlankVideo(32, 32, 65)
    get_detections = create_file_source(tmp_path / "a.csv", video)
    counts = {frame.index: len(result.boxes) for frame in video if (result := get_detections(frame)) is not None}
    assert counts == {12: 1, 22: 1, 32: 0, 42: 1, 52: 0, 62: 0}


def test_the_detector_runs_at_its_interval_on_a_copy_of_the_image(clip):
    indices, rows = iter((3, 13, 23)), []

    def detect(image):
        image[:] = 0
        return [FIRST_PATH[next(indices)]], ["ball"]

    mstrack.track_video(
        clip, detector=detect, detect_every=10, start=3, end=33, on_frame=lambda _, new: rows.extend(new)
    )
    assert list(indices) == []
    assert {(row.id, row.label) for row in rows} == {(1, "ball")}
    assert compute_iou([row.box for row in rows], FIRST_PATH[3:33]).min() > 0.7


@pytest.mark.parametrize(
    ("result", "expected_labels"),
    [
        ((BOX, OTHER_BOX), ["", ""]),
        ((np.array(BOX), np.array(OTHER_BOX)), ["", ""]),
        (([BOX, OTHER_BOX], np.array([3, 4])), ["3", "4"]),
        ((np.array([BOX] * 4), (1, 2, 3, 4)), ["1", "2", "3", "4"]),
        (([BOX, OTHER_BOX], "car"), ["car", "car"]),
        ((sv.Detections(np.array([[1.0, 2, 30, 40]])), ["car"]), ["car"]),
        (([], []), []),
        ((), []),
    ],
)
def test_a_pair_with_labels_is_distinguished_from_two_boxes(result, expected_labels):
    detections = run_detector(lambda _: result, BlankVideo().frame(0))
    assert [category.label for category in detections.categories] == expected_labels


@pytest.mark.parametrize(
    ("result", "cause"),
    [(([BOX], [0.9]), "scores are column 5"), (BOX, "shape"), ([(1, 2, np.nan, 4)], "NaN"), (([BOX], "\0"), "control")],
)
def test_an_invalid_result_names_the_frame(result, cause):
    with pytest.raises(mstrack.DetectorError, match=f"frame 7: .*{cause}"):
        run_detector(lambda _: result, BlankVideo().frame(7))


def test_a_failing_detector_keeps_the_results_and_the_earlier_output(clip, tmp_path):
    results = [[FIRST_PATH[5]], [FIRST_PATH[0]]]
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(mstrack.DetectorError, match=r"(?s)frame 10: IndexError.*a\.partial1\.csv") as raised:
        mstrack.track_video(clip, detector=lambda _: results.pop(), out=[tmp_path / "a.csv", tmp_path / "a.mp4"])
    assert (raised.value.frame, type(raised.value.__cause__)) == (10, IndexError)
    assert (tmp_path / "a.csv").read_text() == "old"
    assert len(read_rows(tmp_path / "a.partial1.csv")) == len(list(mstrack.open_video(tmp_path / "a.mp4"))) == 10


def test_a_run_without_tracks_warns(clip, caplog):
    assert mstrack.track_video(clip, detector=lambda _: [], end=6).frames == 6
    assert "no track started" in caplog.text


def test_the_review_selector_keeps_only_the_worst_doubts_of_ended_tracks():
    selector = MultiTrackReviewSelector(2)
    for track_id in range(100):
        selector.add_frame(track_id, track_id, 0.9 - track_id / 1000)
        selector.release_ended_tracks({track_id})
    assert [doubt.id for doubt in selector.get_doubts()] == [0, 1]
    assert list(selector._selectors) == [99]


def test_a_compact_caption_is_no_wider_than_its_box():
    image = np.zeros((200, 320, 3), np.uint8)
    TrackRenderer(compact=True).draw(
        image, [mstrack.Row(0, 0, 12, "person", mstrack.Box(50, 80, 30, 60), 1, "tracked")]
    )
    assert image[:75, 50:80].any()
    assert not image[:, 85:].any()


@pytest.fixture
def project(clip, detections_path, tmp_path):
    mstrack.track_video(clip, detections=detections_path, out=tmp_path / "tracks.csv")
    mstrack.annotate_video(clip, tmp_path / "a.mstrack", tmp_path / "tracks.csv")
    with mstrack.Project(tmp_path / "a.mstrack") as opened_project:
        yield opened_project


def test_a_project_has_exactly_the_tracked_boxes(project, tmp_path):
    assert get_visible_boxes(project) == index_boxes(read_rows(tmp_path / "tracks.csv"))
    assert {row.state for row in project.rows()} == {"keyframe", "hidden"}


@pytest.mark.parametrize(("frame", "expected_frames"), [(50, range(41, 60)), (23, range(21, 33)), (79, range(70, 80))])
def test_a_correction_refills_its_neighbors_and_can_be_undone(project, frame, expected_frames):
    before = get_visible_boxes(project)
    project.set_keyframe(2, frame, SECOND_PATH[frame] + 3)
    mstrack.fill(project)
    after = get_visible_boxes(project)
    assert after.keys() == before.keys()
    assert [key for key in after if after[key] != before[key]] == [(2, index) for index in expected_frames]
    assert project.describe_undo() == (f"the keyframe of track 2 in frame {frame}", 2, frame)
    project.undo()
    mstrack.fill(project)
    assert get_visible_boxes(project) == before


def test_a_track_is_trimmed_in_one_edit_at_each_end(project, clip, tmp_path):
    project.set_keyframe(2, 5, None)  # already hidden there
    project.set_keyframe(2, 60, None)
    project.start_track_at(2, 30, SECOND_PATH[30])
    mstrack.annotate_video(clip, project.path, tmp_path / "tracks.csv")  # importing again keeps the edits
    assert [index for track_id, index in get_visible_boxes(project) if track_id == 2] == list(range(30, 60))
