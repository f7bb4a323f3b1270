"""Valid keyframe files give exact values. Any other file gives valid keyframes, or a ValueError that names it."""

import csv
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.io.numbers import NumberParser
from mstrack.io.track_records import INVALID_XML_CHARACTER
from tests.fuzzing import corrupt_bytes, mutate_text, try_parse, vary_encoding
from tests.synthetic import read_keyframes

HEADER = "frame,id,label,x,y,w,h\n"
BOX = '<box frame="0" keyframe="1" outside="0" xtl="10" ytl="20" xbr="50" ybr="30" rotation="0"/>'
SIZE = "<original_size><width>1920</width><height>1080</height></original_size>"
KEYFRAME_FILES = {
    "a.csv": HEADER + '0,1,"a, b",48,166.5,64,38\n9,1,,,,,\n3,2,crab,1,2,3,4\n',
    "b.csv": "Title\r\nFrame;ID;X (px);Y;Width;Height;state\r\n0;1;1.048,5;166,5;64;38;tracked\r\n",
    "a.txt": "1,3,49,167,64,38,1,1,1\n2,4,1,1,5,5,0,1,1\n",
    "b.txt": "5,105,45,105,45,135,5,135\nnan,nan,nan,nan,nan,nan,nan,nan\n",
    "a.json": '[{"data": {"fps": 30}, "annotations": [{"result": [{"id": "a", "type": "videorectangle", "value": '
    '{"labels": ["a"], "sequence": [{"frame": 2, "x": 5, "y": 5, "width": 9, "height": 9, "rotation": 1}]}}]}]}]',
    "a.xml": f'<?xml version="1.0" encoding="utf-8"?><a>{SIZE}<track id="0" label="a">{BOX}</track></a>',
    "b.xml": '<a><track id="0" label="a"><polygon frame="0" keyframe="1" points="10,20;50,25.5;30,30"/></track></a>',
    "c.csv": "frame,id,x,y,w,h,Tracked From\n0,1,48,166,64,38,detections\n",
}
EXPECTED_KEYFRAMES = {
    "a.csv": [(0, 1, "a, b", (48, 166.5, 64, 38)), (9, 1, "a, b", None), (3, 2, "crab", (1, 2, 3, 4))],
    "b.csv": [(0, 1, "", (1048.5, 166.5, 64, 38))],
    "a.txt": [(0, 3, "", (48, 166, 64, 38)), (1, 3, "", None)],
    "b.txt": [(0, 1, "", (5, 105, 40, 30)), (1, 1, "", None)],
    # 172.8 x 97.2 pixels at (96, 54), rotated by one degree about that corner. It is hidden until then.
    "a.json": [
        (0, 1, "a", None),
        (1, 1, "a", pytest.approx((94.304, 54, 174.470, 100.201), abs=1e-3)),
    ],
    "a.xml": [(0, 1, "a", (10, 20, 40, 10))],
    "b.xml": [(0, 1, "a", (10, 20, 40, 10))],
    "c.csv": [(0, 1, "", (48, 166, 64, 38)), (1, 1, "", None)],
}
COORDINATES = st.integers(4, 2000).map(lambda quarter_pixels: quarter_pixels / 4)
BOXES = st.tuples(*[COORDINATES] * 4)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing")


def parse_keyframes(directory, text, name="a.csv"):
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_keyframes(directory / name, 1920, 1080, 2000)


@pytest.mark.parametrize("name", KEYFRAME_FILES)
@given(st.data())
def test_encoding_variants_give_the_same_keyframes(directory, name, data):
    content = data.draw(vary_encoding(KEYFRAME_FILES[name].replace("\r\n", "\n")))
    assert sorted(parse_keyframes(directory, content, name)) == sorted(EXPECTED_KEYFRAMES[name])


@given(
    boxes=st.dictionaries(st.tuples(st.integers(0, 1999), st.integers(1, 5)), BOXES | st.none(), min_size=1),
    label=st.sampled_from(["fish", "a, b; c", 'the "big" one', "Zoë", "7"]),
    columns=st.permutations(["frame", "id", "label", "x", "y", "w", "h", "note"]),
    dialect=st.sampled_from([(",", "."), ("\t", "."), (";", "."), (";", ",")]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    change_case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_tables_round_trip_in_any_dialect(directory, boxes, label, columns, dialect, quoting, change_case):
    file, (delimiter, decimal_mark) = io.StringIO(), dialect
    writer = csv.DictWriter(file, columns, delimiter=delimiter, quoting=quoting)
    writer.writerow({column: change_case(column) for column in columns})
    for (frame, track_id), box in boxes.items():
        cells = (str(value).replace(".", decimal_mark) for value in box or ())
        writer.writerow({"frame": frame, "id": track_id, "label": label, **dict(zip("xywh", cells, strict=False))})
    expected = {(frame, track_id, label, box) for (frame, track_id), box in boxes.items()}
    assert set(parse_keyframes(directory, file.getvalue())) == expected


@pytest.mark.parametrize("format", ["mot", "vot", "cvat"])
@given(boxes=st.lists(BOXES, min_size=1, max_size=5), separator=st.sampled_from([",", ", ", "\t", " "]))
def test_other_tools_boxes_round_trip(directory, format, boxes, separator):
    lines = []
    for frame, (x, y, w, h) in enumerate(boxes):
        if format == "cvat":
            lines.append(
                f'<box frame="{frame}" keyframe="1" outside="0" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'
            )
        else:
            values = (frame + 1, 1, x + 1, y + 1, w, h, 1) if format == "mot" else (x, y, w, h)
            lines.append(separator.join(map(str, values)))
    name, template = ("a.xml", '<a><track id="0" label="a">{}</track></a>') if format == "cvat" else ("a.txt", "{}")
    keyframes = parse_keyframes(directory, template.format("\n".join(lines)), name)
    assert [(keyframe.frame, keyframe.box) for keyframe in keyframes if keyframe.box] == list(enumerate(boxes))


@pytest.mark.parametrize("name", KEYFRAME_FILES)
@given(st.data())
def test_mutated_files_are_valid_or_rejected(directory, name, data):
    text = data.draw(mutate_text(KEYFRAME_FILES[name]) | corrupt_bytes(KEYFRAME_FILES[name].encode()))
    for frame, track_id, label, box in try_parse(lambda: parse_keyframes(directory, text, name), name) or ():
        assert (0 <= frame < 2000, 0 <= track_id <= 10**15, INVALID_XML_CHARACTER.search(label)) == (True, True, None)
        assert box is None or (all(map(math.isfinite, box)) and box.w > 0 and box.h > 0)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", '"1,921.0",2,"1,266.25",3,4,5,1', (1920, 2, "", (1265.25, 2, 4, 5))),
        ("a.txt", "My results\n\n1,1,1,1,9,9,1", (0, 1, "", (0, 0, 9, 9))),
        ("a.txt", "1.000e+00 2.000e+00 1.1e+01 3 4 5 1", (0, 2, "", (10, 2, 4, 5))),
        ("a.csv", "frame;id;x;y;w;h\n0;1;1,125;1\xa0020;9,5;9", (0, 1, "", (1.125, 1020, 9.5, 9))),
        ("a.csv", "2024 05 survey\nframe,id,x,y,w,h\n0,1,1.125,2,9,9", (0, 1, "", (1.125, 2, 9, 9))),
        ("a.csv", HEADER + "0,1,Zoe\u0308,,,,\n\ufeff" + HEADER + "1,1,Zoë,,,,", (0, 1, "Zoë", None)),
        ("a.xml", KEYFRAME_FILES["a.xml"].replace('n="0"', 'n="90"'), (0, 1, "a", pytest.approx((25, 5, 10, 40)))),
    ],
)
def test_keyframes_that_are_easily_misread(directory, name, text, expected):
    assert expected in parse_keyframes(directory, text, name)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", 'frame,id,x,y,w,h,note\n0,1,1,1,9,9,"big\n1,1,1,1,9,9,', "row 2: a quotation mark is never closed"),
        ("a.csv", "frame;id;x;y;w;h\n0;1;1.197;1;9;9", "row 2: x is '1.197', where '.' could mean thousands"),
        ("a.csv", "frame;id;x;y;w;h\n0;1;1.234.567;1;9;9", "not a number"),
        ("a.csv", "frame,id,x (centre),y (centre),w,h\n0,1,9,9,9,9", "no column 'x'"),
        ("a.csv", HEADER + "0,1,a\x07,1,1,9,9", "row 2: the label .* control character"),
        ("a.txt", "1,1,n/a,1,9,9,1", "row 1: x is 'n/a'"),
        ("a.txt", "1,-1,1,1,9,9,1", "holds detections"),
        ("a.txt", "t,id,x,y,w,h\n1,1,1,1,9,9", "row 1: frame is 't'.* lacks the header"),
        ("a.txt", "1,1,1,1,9", "row 1: each row needs at least 6 numbers"),
        ("a.xml", f'<a><image id="0">{BOX}</image></a>', "CVAT for video"),
        ("a.xml", f"<a>{SIZE}{SIZE}</a>", "several videos"),
        ("a.xml", SIZE.replace("1080", "720"), "height of 720, not 1080"),
    ],
)
def test_ambiguous_keyframes_are_refused(directory, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_keyframes(directory, text, name)


DIALECT_KEYFRAMES = [(0, 1, "fish", (48, 166.5, 64, 38)), (9, 1, "fish", None)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "frame,id,label,x,y,w,h\n0,1,fish,48,166.5,64,38\n9,1,fish,,,,\n"),
        (
            "a.csv",
            "\ufeffMy fish;;\r\n\r\nID; Frame ;Label;X;Y;Width;Height\r\n1;0;fish;48;166,5;64;38\r\n;;;\r\n1;9\r\n",
        ),
        ("a.txt", "frame\tid\tlabel\tx\ty\tw\th\tnote\n0.0\t1\tfish\t48\t166.5\t64\t38\tok\n9\t1\tFish\n"),
        (
            "a.XML",
            '<annotations><track id="0" label="fish"><box frame="0" keyframe="1" outside="0" xtl="48" ytl="166.5" '
            'xbr="112" ybr="204.5"/><box frame="1" keyframe="0"/><box frame="9" keyframe="1" outside="1" xtl="0" '
            'ytl="0" xbr="1" ybr="1"/></track></annotations>',
        ),
    ],
)
def test_keyframe_file_dialects(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_keyframes(tmp_path / name) == DIALECT_KEYFRAMES


@pytest.mark.parametrize("text", ["1480.5", "1480,5", "1,480.5", "1.480,5", "1 480,5"])
def test_locale_specific_numbers(text):
    assert NumberParser(".").read(text, "x", 1) == 1480.5


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " "])
def test_mot_counts_from_one(tmp_path, separator):
    (tmp_path / "gt.txt").write_text("1,3,49,167,64,38,1,1,1\n2,4,1,1,5,5,0,1,1\n".replace(",", separator))
    assert read_keyframes(tmp_path / "gt.txt") == [(0, 3, "", (48, 166, 64, 38)), (1, 3, "", None)]
