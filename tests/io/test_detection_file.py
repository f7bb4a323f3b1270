"""Reading detections from MOT text and tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.io.detection_file import estimate_detection_interval, read_detection_file
from tests.fuzzing import mutate_text, try_parse


def read_detections(tmp_path, text):
    (tmp_path / "det.txt").write_text(text, "utf-8")
    return read_detection_file(tmp_path / "det.txt", 50, (320, 240))


@pytest.mark.parametrize(
    "text",
    [
        "3,-1,11.5,21,30,40,0.9\n",
        "3,-1,11.5,21,30,40,0.9,-1,-1,-1\r\n",
        "3,7,11.5,21,30,40,0.9,1,1\n",
        "Camera 2\n\n3;-1;11,5;21;30;40;0,9\n",
        "3.000e+00 -1 11.5 21 30 40 0.9\n",
        "3,−1,11.5,21,30,40,0.9\n",
        "frame,x,y,w,h,score\n2,10.5,20,30,40,0.9\n",
        "\ufeffCamera 2\n\nConfidence;Frame;ID;X (px);Y;Width;Height\n;;;;;;\n0,9;2;-1;10,5;20;30;40\n",
        "frame,x,y,w,h,confidence,state\n2,10.5,20,30,40,0.9,tracked\n2,1,1,9,9,0,Lost\n2,1,1,9,9,,hidden\n2,,,,,,\n",
        "frame,x,y,w,h,conf\n2,10.5,20,30,40,0.9\n2,5,5,0,0,0.9\n2,320,5,9,9,0.9\n",
    ],
)
def test_every_spelling_gives_the_same_detection(tmp_path, text):
    ((index, (boxes, scores, categories)),) = read_detections(tmp_path, text).items()
    assert (index, boxes.tolist(), scores.tolist(), categories[0].label) == (2, [[10.5, 20, 30, 40]], [0.9], "")


@pytest.mark.parametrize("ending", ["", ",-1", ",0", ",-1,-1,-1,-1"])
def test_placeholder_scores_are_ignored(tmp_path, ending):
    assert np.isnan(read_detections(tmp_path, f"1,-1,5,5,9,9{ending}\n")[0].scores).tolist() == [True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frame,label,x,y,w,h\n0,Car,5,5,9,9\n0, car,25,5,9,9\n0,'=a,45,5,9,9\n0,,5,25,9,9", ["Car", "Car", "=a", ""]),
        ("1,-1,5,5,9,9,1,0,-1\n1,-1,25,5,9,9,1,2,-1\n", ["0", "2"]),
    ],
)
def test_labels(tmp_path, text, expected):
    assert [category.label for category in read_detections(tmp_path, text)[0].categories] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,5,5,9,9,1\n1,-1,5,5,9\n", "row 2: each row needs at least 6 numbers"),
        ("1,-1,5,5,9,9,1\n1,-1,nan,5,9,9,1\n", "row 2: x is 'nan'"),
        ("1,-1,5,5,9,9,1\n\n1,-1,5,5,-9,9,1\n", r"row 3: the detection.*\[5.0, 5.0, -9.0.*negative size"),
        ("1,-1,5,5,9,9,1\n1,-1,5,5,9,1e999,1\n", "row 2: .*infinity"),
        ("1,-1,5,5,9,9,1\n51,-1,5,5,9,9,1\n", "row 2: frame 51 is not in the video, which has frames 1 to 50"),
        ("0,-1,5,5,9,9,1\n", "row 1: .*from 1"),
        ("1,-1,5,5,9,9,1\n2,-1,5,5,9,9\n", "row 2: the score is missing"),
        ("frame,x,y,w,h\n50,5,5,9,9\n", "row 2: frame 50 is not in the video, which has frames 0 to 49"),
        ("frame,x,y,w,h\n0,5,5,9,\n", "row 2: h is ''"),
        ("frame,x,y,w,h\n0,0.1,0.2,0.3,0.3\n", "row 2: .*fractions"),
        ("frame,x,y,w,h,label\n0,5,5,9,9,a\x01\n", "row 2: .*control character"),
        ("frame,x1,y1,x2,y2\n0,5,5,9,9\n", "row 1: no column 'x'"),
        ("frame,x,y,w,h\n", "no detections"),
        ("frame,x,y,w,h\n0,900,5,9,9\n", "no detections inside the 320 x 240 frame"),
        pytest.param("1,-1,5,5,9,9,1\n" * 10_001, "row 1: .*limit of 10,000", id="too-many"),
    ],
)
def test_errors_name_the_row(tmp_path, text, cause):
    with pytest.raises(ValueError, match=rf"det\.txt.*{cause}"):
        read_detections(tmp_path, text)


@pytest.mark.parametrize(
    ("frame_indices", "expected"), [([0, 1, 2, 40], 1), ([3, 13, 23, 53], 10), ([0, 7, 15, 22], 14), ([4], 5)]
)
def test_the_interval_is_estimated_from_the_gaps(frame_indices, expected):
    assert estimate_detection_interval(frame_indices, 5) == expected


@given(
    st.sampled_from(
        [
            "3,-1,11.5,21,30,40,0.9,1,1\n4,-1,11,21,30,40,0.8,2,1\n",
            "frame,x,y,w,h,score,class\n2,10.5,20,30,40,0.9,cat\n3,,,,,,\n4,1,2,3,4,0.5,dog\n",
        ]
    ).flatmap(mutate_text)
)
def test_a_mutated_file_gives_valid_detections_or_is_rejected(tmp_path_factory, text):
    detections = try_parse(lambda: read_detections(tmp_path_factory.getbasetemp(), text), "det.txt") or {}
    for index, (boxes, scores, _) in detections.items():
        assert index in range(50)
        assert np.isfinite(boxes).all()
        assert not np.isinf(scores).any()
        assert (boxes[:, 2:] > 0).all()
